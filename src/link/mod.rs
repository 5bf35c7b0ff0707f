//! The base layer: bytes to and from plain packets, through framing, cipher and handshake.
//!
//! [`Link`] is either end of one connection, and knows nothing of 0xAC. Most hosts meet it only
//! through its [`Config`] and its errors, since the client's and the server's `Connection` each
//! have one inside.
//!
//! The cipher is there for compatibility and protects nothing: the server's key crosses the
//! network in clear, so whoever sees a connection can read it and change it. [`Tap`] does just that.

mod cipher;
mod config;
mod endpoint;
mod error;
mod fifo;
mod frame;
mod handshake;
mod inbox;
mod opening;
mod receiver;
mod repeat;
mod screen;
mod sender;
mod tap;
pub(crate) mod write_buffer;

pub use cipher::{Cipher, CipherPath, InvalidKeyLength};
pub use config::Config;
pub use endpoint::{Event, Link};
pub use error::{Error, SendError};
pub use frame::Direction;
pub use handshake::{Key, Step};
pub use receiver::Receiver;
pub(crate) use screen::Screen;
pub use screen::Verdict;
pub use sender::Sender;
pub(crate) use sender::{Outgoing, Setup};
pub use tap::{Tap, Tapped};
use write_buffer::WriteBuffer;
