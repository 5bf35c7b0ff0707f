//! The client's side. Use a [`Connection`], or with framing and a cipher of your own a
//! [`PlainConnection`]. Either is made once and outlives its sockets, so that its [`Session`]
//! carries the language wish and the request ids from login to world and across reconnections.

mod agreement;
mod config;
mod connection;
mod event;
mod extended;
mod ledger;
mod outbox;
mod plain;
mod receive;
mod send;
mod session;

pub use agreement::Agreement;
pub use config::Config;
pub use connection::Connection;
pub use event::{AddonMessage, Cause, Event, Failure, Request, RequestId, Texts};
pub use plain::PlainConnection;
pub use send::{SendError, To};
pub use session::{Mode, Session};
