//! A host on the driver, with its default settings and ArchCore's asynchronous lock over the world.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use archext::server::{Config, Event, Roster};
use archext::Role;
use archext_net::server::{Connection, Handle, Options, Server};
use tokio::sync::Mutex;

use crate::game;

pub(crate) fn start() -> io::Result<SocketAddr> {
    let server = Server::new(Config::default(), Options::default());
    let mut listener = server.listen((Ipv4Addr::LOCALHOST, 0).into(), Role::World)?;
    let (address, world) =
        (listener.local_addr(), Arc::new(Mutex::new(Roster::new(game::VIEW_RADIUS))));
    tokio::spawn(async move {
        loop {
            tokio::spawn(attend(listener.accept().await, Arc::clone(&world)));
        }
    });
    address
}

async fn attend(mut connection: Connection, world: Arc<Mutex<Roster<Handle>>>) {
    let mut player = None;
    while let Ok(event) = connection.next_event().await {
        let mut world = world.lock().await;
        match (event, player) {
            (Event::Relay(request), Some(player)) => {
                connection.relay(request, &*world, world.get(player).unwrap());
            }
            (Event::GamePacket(packet), Some(player)) => {
                let send = if packet.packet_type() == game::MOVE {
                    Handle::send
                } else {
                    Handle::send_unhurried
                };
                game::in_view(&world, player)
                    .for_each(|other| send(other, packet.clone()).unwrap());
            }
            (Event::GamePacket(packet), None) => {
                let handle = connection.handle().clone();
                player = Some(game::enter(&mut world, handle, connection.session_mut(), &packet));
                connection.handle().send(packet).unwrap();
            }
            _ => {}
        }
    }
}
