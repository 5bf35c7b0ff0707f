//! The server's side. Take the highest layer that fits your host:
//!
//! | You have | Use |
//! |---|---|
//! | sockets, and nothing else | [`Hub`]: all connections and a [`Roster`] behind one object |
//! | a world of your own | one [`Connection`] for each socket, and [`World`] on your own types |
//! | a reading and a writing task for each socket | [`Connection::split`]: a [`Reader`] and a [`Writer`] |
//! | your own framing and cipher | [`PlainConnection`], which takes and gives plain packets |
//!
//! Whichever carries the packets, what the game knows about the player goes to the [`Session`].

mod config;
mod connection;
mod event;
mod gate;
mod halves;
mod intake;
mod language;
mod negotiation;
mod plain;
mod relay;
mod session;
mod world;

pub use config::Config;
pub use connection::Connection;
pub use event::{Abuse, Event, Negotiated, Output, Reply, Throttled};
pub use gate::DeliveryError;
pub use halves::{Reader, Writer};
pub use negotiation::Grant;
pub use plain::PlainConnection;
pub use relay::{Delivery, InvalidServerMessage, RelayRequest};
pub use session::Session;
pub use world::{Character, Group, Membership, Position, World};

pub use crate::hub::{
    ConnectionId, Hub, HubError, Player, PlayerId, Presence, Roster, RosterError,
};
