//! The server's side. Take the highest layer that fits your host:
//!
//! | You have | Use |
//! |---|---|
//! | sockets, and nothing else | [`Hub`]: all connections and a [`Roster`] behind one object |
//! | a world of your own | one [`Connection`] for each socket, and [`World`] on your own types |
//! | a reading and a writing task for each socket | [`Connection::split`]: a [`Reader`] and a [`Writer`] |
//! | your own framing and cipher | [`Session`], which takes and gives plain packets |
//!
//! Whichever moves the bytes, what the game knows about the player goes to the [`Session`].

mod config;
mod connection;
mod event;
mod gate;
mod grid;
mod halves;
mod hub;
mod intake;
mod language;
mod names;
mod negotiation;
mod relay;
mod roster;
mod session;
mod slots;
mod world;

pub use config::Config;
pub use connection::Connection;
pub use event::{Abuse, Event, Negotiated, Output, Reply, Throttled};
pub use gate::DeliveryError;
pub use halves::{Reader, Writer};
pub use hub::{ConnectionId, Hub, HubError};
pub use negotiation::Grant;
pub use relay::{Delivery, InvalidServerMessage, RelayRequest};
pub use roster::{Player, PlayerId, Presence, Roster, RosterError};
pub use session::Session;
pub use world::{Character, Group, Membership, Position, World};
