//! A hub full of players, each connected through a real handshake.

use std::sync::Arc;

use archext::link::{self, CipherPath, Link};
use archext::server::{Config, ConnectionId, Hub, Position};
use archext::wire::{Message, Packet};
use archext::{Role, Time, WriteBuffer};

const VIEW_RADIUS: f64 = 8000.0;

/// A client in the world, which was granted AddOn messages.
pub(crate) struct Player {
    pub(crate) id: ConnectionId,
    pub(crate) name: String,
    pub(crate) client_key: [u8; 32],
    pub(crate) server_key: [u8; 32],
    link: Link,
}

impl Player {
    /// The bytes that this client sends for `packet`.
    pub(crate) fn encrypt(&mut self, packet: Packet) -> Vec<u8> {
        self.link.send(packet).unwrap();
        let mut out = WriteBuffer::new();
        self.link.poll_transmit(&mut out);
        out.to_vec()
    }

    /// Carries bytes both ways until neither side has any.
    fn settle(&mut self, hub: &mut Hub) {
        let mut out = WriteBuffer::new();
        while self.link.poll_transmit(&mut out) {
            hub.handle_input(self.id, Time::ZERO, &out);
            out.clear();
            while let Some((_, event)) = hub.poll_event() {
                event.unwrap();
            }
            while hub.poll_writable().is_some() && hub.poll_transmit(self.id, &mut out) {
                self.link.handle_input(Time::ZERO, &out);
                out.clear();
            }
            while self.link.poll_event().unwrap().is_some() {}
        }
    }
}

/// Makes a world of `crowds` that are out of each other's sight. Player `i` is in crowd
/// `i % crowds`, so that neighbours in the world are not neighbours in memory.
pub(crate) fn populate(players: usize, crowds: usize, path: CipherPath) -> (Hub, Vec<Player>) {
    let mut config = Config::default();
    config.link.cipher_path = path;
    let mut hub = Hub::new(Arc::new(config), VIEW_RADIUS);
    let players = (0..players).map(|i| join(&mut hub, i, place(i % crowds, i / crowds))).collect();
    (hub, players)
}

fn place(crowd: usize, rank: usize) -> Position {
    let spaced = |index: usize| index as f64 * 4.0 * VIEW_RADIUS;
    Position { x: spaced(crowd % 16) + rank as f64, z: spaced(crowd / 16) }
}

fn join(hub: &mut Hub, number: usize, position: Position) -> Player {
    let [client_key, server_key] = [0xC1, 0x5E].map(|side| {
        let mut key = [side; 32];
        key[..size_of::<usize>()].copy_from_slice(&number.to_le_bytes());
        key
    });
    let mut player = Player {
        id: hub.accept(Role::World, server_key.into(), Time::ZERO),
        name: format!("Player{number:04}"),
        client_key,
        server_key,
        link: Link::client(&link::Config::default(), client_key.into(), Time::ZERO),
    };
    player.settle(hub);

    let hello = Message::Hello {
        version_major: 1,
        version_minor: 2,
        software: b"bench",
        capabilities: b"addon-msg/1",
        language: b"",
    };
    player.link.send(hello.to_packet()).unwrap();
    let character = hub.enter_world(player.id, player.name.parse().unwrap()).unwrap();
    hub.roster_mut().move_to(character, position).unwrap();
    player.settle(hub);
    player
}
