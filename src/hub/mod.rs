//! A world and a set of connections, for a server that has none. `server` offers them as its own.

mod agenda;
mod characters;
mod connections;
mod grid;
mod player;
mod relaying;
mod roster;
mod slots;

pub use agenda::ConnectionId;
pub use connections::{Hub, HubError};
pub use player::{Player, PlayerId, Presence};
pub use roster::{Roster, RosterError};
