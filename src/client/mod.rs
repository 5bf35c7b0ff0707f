//! The client's side. Use a [`Connection`], or with framing and a cipher of your own a bare
//! [`Session`]. Either is made once and outlives its sockets, so that the language wish and the
//! request ids carry over from login to world and across reconnections.

mod agreement;
mod config;
mod connection;
mod event;
mod ledger;
mod outbox;
mod receive;
mod send;
mod session;

pub use agreement::Agreement;
pub use config::Config;
pub use connection::Connection;
pub use event::{AddonMessage, Cause, Event, Failure, Request, RequestId, Texts};
pub use send::{SendError, To};
pub use session::{Mode, Session};
