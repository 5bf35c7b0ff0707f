//! The server's side. Take the highest layer that fits your host:
//!
//! | You have | Use |
//! |---|---|
//! | sockets, and nothing else | [`Hub`]: all connections and a [`Roster`] behind one object |
//! | a world of your own | one [`Connection`] for each socket, and [`World`] on your own types |
//! | a reading and a writing task for each socket | [`Connection::split`]: a [`Reader`] and a [`Writer`] |
//! | your own framing and cipher | [`PlainConnection`], which takes and gives plain packets |
//!
//! Whichever carries the packets, what the game knows about the player goes to the [`Session`], and
//! what it needs to know comes from the session's [`Status`].

mod arrivals;
mod call;
mod channel;
mod config;
mod connection;
mod debt;
mod delivery;
mod event;
mod language;
mod mailbox;
mod negotiation;
mod plain;
mod reader;
mod relay;
mod reserve;
mod route;
mod session;
mod status;
mod world;
mod writer;

pub use call::Call;
pub use channel::ChannelMessage;
pub use config::{Config, FixedSetting, LanguageRule};
pub use connection::Connection;
pub use delivery::{Delivery, InvalidDelivery, InvalidServerMessage};
pub use event::{Abuse, Event, Negotiated, Outcome, Output, Reply, Report, Throttled};
pub(crate) use language::Account;
pub use negotiation::Grant;
pub use plain::PlainConnection;
pub use reader::Reader;
pub use relay::RelayRequest;
pub use reserve::Reserve;
pub use session::Session;
pub(crate) use status::Stay;
pub use status::{PushError, Status};
pub use world::{Character, Group, Membership, Position, World};
pub use writer::{DeliveryError, Writer};

pub use crate::hub::{
    ConnectionId, Hub, HubError, Player, PlayerId, Presence, Roster, RosterError,
};
