//! A hub full of players, each connected through a real handshake.

use std::sync::Arc;
use std::time::Duration;

use archext::link::{CipherPath, Direction, Link};
use archext::server::{Config, ConnectionId, Hub, Position};
use archext::wire::{Message, Packet};
use archext::{Role, WriteBuffer};
use archext_testnet::{Network, Peer};

const VIEW_RADIUS: f64 = 8000.0;
const HELLO: Message<'_> = Message::Hello {
    version_major: 1,
    version_minor: 2,
    software: b"bench",
    capabilities: b"addon-msg/1",
    language: b"",
};

/// A client in the world, which was granted AddOn messages.
pub(crate) struct Player {
    pub(crate) id: ConnectionId,
    pub(crate) name: String,
    pub(crate) client_key: [u8; 32],
    pub(crate) server_key: [u8; 32],
    link: Box<Link>,
}

impl Player {
    /// The bytes that this client sends for `packet`.
    pub(crate) fn encrypt(&mut self, packet: Packet) -> Vec<u8> {
        self.link.send(packet).unwrap();
        let mut out = WriteBuffer::new();
        self.link.poll_transmit(&mut out);
        out.to_vec()
    }
}

/// Makes a world of `crowds` that are out of each other's sight. Player `i` is in crowd
/// `i % crowds`, so that neighbours in the world are not neighbours in memory.
pub(crate) fn populate(players: usize, crowds: usize, path: CipherPath) -> (Hub, Vec<Player>) {
    let mut config = Config::default();
    config.link.cipher_path = path;
    let mut net = Network::new(Hub::new(Arc::new(config), VIEW_RADIUS));
    let ids: Vec<_> = (0..players).map(|_| net.connect_raw(Role::World)).collect();
    net.wait(Duration::ZERO).unwrap();

    let name = |number: usize| format!("Player{number:04}");
    let mut keys = Vec::new();
    for (number, &id) in ids.iter().enumerate() {
        net.link(id).send(HELLO.to_packet()).unwrap();
        let character = net.enter_world(id, name(number).parse().unwrap()).unwrap();
        net.hub.roster_mut().move_to(character, place(number % crowds, number / crowds)).unwrap();
        keys.push([Direction::ToServer, Direction::ToClient].map(|way| net.key(id, way)));
    }
    net.wait(Duration::ZERO).unwrap();

    let (hub, mut peers) = net.into_parts();
    let player = |(number, id)| {
        let Some(Peer::Raw(link)) = peers.remove(&id) else { unreachable!() };
        let [client_key, server_key] = keys[number];
        Player { id, name: name(number), client_key, server_key, link }
    };
    (hub, ids.into_iter().enumerate().map(player).collect())
}

fn place(crowd: usize, rank: usize) -> Position {
    let spaced = |index: usize| index as f64 * 4.0 * VIEW_RADIUS;
    Position { x: spaced(crowd % 16) + rank as f64, z: spaced(crowd / 16) }
}
