//! A server on tokio that keeps a world of its own, and lends it to the relay.
//!
//! Each connection reads and writes side by side. The world's lock is held only to find a message's
//! recipients, never for the cipher or a socket.
//!
//! ```text
//! cargo run --example tokio_server
//! ```

mod client;
mod database;
#[path = "../game/mod.rs"]
mod game;
mod outbox;
mod realm;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use archext::server::{Config, Connection, Event, Reader, Writer};
use archext::{Role, Time, WriteBuffer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use self::client::Client;
use self::database::Query;
use self::game::Result;
use self::outbox::Outbox;
use self::realm::Realm;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let login = TcpListener::bind("127.0.0.1:11002").await?;
    let world = TcpListener::bind("127.0.0.1:11008").await?;
    println!("listening login={} world={}", login.local_addr()?, world.local_addr()?);
    serve(login, world).await
}

pub(crate) async fn serve(login: TcpListener, world: TcpListener) -> Result<()> {
    let mut config = Config::default();
    config.software = "Example 1.0".into();
    config.languages = vec!["en".parse()?, "fr".parse()?, "de".parse()?];
    let (database, queries) = mpsc::channel(1024);
    tokio::spawn(database::run(queries));
    let server = Arc::new(Server {
        config: Arc::new(config),
        realm: Mutex::default(),
        database,
        origin: Instant::now(),
    });

    loop {
        let (role, accepted) = tokio::select! {
            accepted = login.accept() => (Role::Login, accepted),
            accepted = world.accept() => (Role::World, accepted),
        };
        let Ok((stream, peer)) = accepted else {
            // Most likely out of file descriptors, until some connection ends.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let server = Arc::clone(&server);
        tokio::spawn(async move {
            if let Err(end) = server.attend(stream, role).await {
                eprintln!("{peer}: {end}");
            }
        });
    }
}

struct Server {
    config: Arc<Config>,
    realm: Mutex<Realm>,
    database: mpsc::Sender<Query>,
    origin: Instant,
}

impl Server {
    async fn attend(&self, mut stream: TcpStream, role: Role) -> Result<()> {
        stream.set_nodelay(true)?;
        let patience = self.config.link.handshake_timeout;
        let (reader, writer) = timeout(patience, self.shake_hands(&mut stream, role)).await??;

        let outbox = Arc::new(Outbox::new(writer));
        let mut client =
            Client { server: self, role, reader, outbox: &outbox, account: None, name: None };
        let (input, output) = stream.split();
        let end = tokio::select! {
            end = client.read(input) => end,
            end = outbox.write(output) => end,
        };
        if let Some(name) = client.name {
            self.realm.lock().unwrap().players.remove(&name);
        }
        end
    }

    async fn shake_hands(&self, stream: &mut TcpStream, role: Role) -> Result<(Reader, Writer)> {
        let config = Arc::clone(&self.config);
        let mut connection = Connection::new(config, role, game::random_key()?, self.now());
        let (mut out, mut buffer) = (WriteBuffer::new(), [0; 256]);
        loop {
            while let Some(event) = connection.poll_event()? {
                if let Event::Connected = event {
                    return Ok(connection.split().expect("it splits once it is connected"));
                }
            }
            while connection.poll_transmit(&mut out) {
                stream.write_all(&out).await?;
                out.clear();
            }
            match stream.read(&mut buffer).await? {
                0 => connection.handle_eof(),
                len => connection.handle_input(self.now(), &buffer[..len]),
            }
        }
    }

    fn now(&self) -> Time {
        self.origin.elapsed().into()
    }
}
