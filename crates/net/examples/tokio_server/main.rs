//! A server on tokio with a login port, a world port and a world of its own. This file is all that
//! concerns the protocol, and `realm.rs` stands for the game.
//!
//! ```text
//! cargo run --example tokio_server
//! ```

#[path = "../game/mod.rs"]
mod game;
mod realm;

use std::net::SocketAddr;
use std::sync::Arc;

use archext::server::{Config, Event};
use archext::Role;
use archext_net::server::{Connection, Listener, Options, Server};
use realm::{Realm, Visitor};
use tokio::sync::Mutex;

#[tokio::main]
async fn main() -> game::Result<()> {
    serve(listen("127.0.0.1:11002".parse()?, "127.0.0.1:11008".parse()?)?).await
}

pub(crate) fn listen(login: SocketAddr, world: SocketAddr) -> game::Result<[Listener; 2]> {
    let mut config = Config::default();
    config.software = "Example 1.0".into();
    config.languages = vec!["en".parse()?, "fr".parse()?, "de".parse()?];
    let server = Server::new(config, Options::default());
    Ok([server.listen(login, Role::Login)?, server.listen(world, Role::World)?])
}

pub(crate) async fn serve([mut login, mut world]: [Listener; 2]) -> game::Result<()> {
    let realm = Arc::default();
    loop {
        let connection = tokio::select! { it = login.accept() => it, it = world.accept() => it };
        tokio::spawn(attend(connection, Arc::clone(&realm)));
    }
}

async fn attend(mut connection: Connection, realm: Arc<Mutex<Realm>>) {
    let mut visitor = Visitor::default();
    while let Ok(event) = connection.next_event().await {
        let mut realm = realm.lock().await;
        match (event, realm.character_of(&visitor)) {
            (Event::Relay(request), Some(sender)) => connection.relay(request, &*realm, sender),
            (Event::GamePacket(packet), _) => realm.play(&mut visitor, &mut connection, &packet),
            (Event::SaveLanguage(wish), _) => realm.save_language(&visitor, wish),
            (other, _) => eprintln!("{other:?}"),
        }
    }
    realm.lock().await.leave(&visitor);
}
