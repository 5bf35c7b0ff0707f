//! The two packets that stand for the game, and the world that both servers have.

use archext::server::{Player, PlayerId, Position, Roster, Session, World};
use archext::wire::Packet;

/// It holds the player's number and its crowd's, and the server sends it back.
pub(crate) const ENTER: u8 = 1;
/// The server sends it on to everybody in view.
pub(crate) const MOVE: u8 = 2;
/// The same, and it may wait.
pub(crate) const UNHURRIED_MOVE: u8 = 3;

pub(crate) const VIEW_RADIUS: f64 = 8000.0;

pub(crate) fn name(number: usize) -> String {
    format!("Player{number}")
}

pub(crate) fn enter_packet(number: usize, crowd: usize) -> Packet {
    Packet::new(ENTER, [number, crowd].map(|it| (it as u32).to_le_bytes()).as_flattened())
}

pub(crate) fn enter<C: Clone>(
    world: &mut Roster<C>,
    connection: C,
    session: &mut Session,
    packet: &Packet,
) -> PlayerId {
    let [number, crowd] =
        [0, 4].map(|at| u32::from_le_bytes(*packet.body()[at..].first_chunk().unwrap()));
    let player =
        world.enter_on(name(number as usize).parse().unwrap(), connection, session).unwrap().id();
    world.move_to(player, Position { x: f64::from(crowd) * 4.0 * VIEW_RADIUS, z: 0.0 }).unwrap();
    player
}

pub(crate) fn in_view<C: Clone>(world: &Roster<C>, player: PlayerId) -> impl Iterator<Item = &C> {
    let position = archext::server::Character::position(world.get(player).unwrap());
    world.near(position).filter_map(Player::connection_ref)
}
