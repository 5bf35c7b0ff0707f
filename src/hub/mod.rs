//! A world and a set of connections, for a server that has none. `server` offers them as its own.
//! They lie outside it so that they can reach nothing of it that a host could not.

mod connections;
mod grid;
mod names;
mod roster;
mod slots;

pub use connections::{ConnectionId, Hub, HubError};
pub use roster::{Player, PlayerId, Presence, Roster, RosterError};
