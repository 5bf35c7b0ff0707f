//! The rules of the AddOn API (§8), with no Lua in them. The crate `archext-lua` binds them to
//! mlua, and a binding to another engine has only values to convert.
//!
//! | What | Lives in | Survives a reload | Survives a reconnection |
//! |---|---|---|---|
//! | registered prefixes | [`Interface`] | no | yes |
//! | queued messages, the bucket | [`Session`](crate::client::Session) | yes | no: each message fails |
//! | request ids, the count of sent messages | [`Session`](crate::client::Session) | yes | yes |
//!
//! ```
//! use archext::addon::{self, Argument, Interface, RegisterResult, SendResult};
//! use archext::client::{Config, PlainConnection};
//!
//! let (mut connection, mut interface) = (PlainConnection::new(Config::default()), Interface::new());
//! let (prefix, text) = (Argument::Text(b"Demo"), Argument::Text(b"hello"));
//!
//! // Offline, an AddOn can register its prefix but not send.
//! assert_eq!(interface.register(prefix), RegisterResult::Success);
//! let session = connection.session_mut();
//! let result = addon::send_message(session, prefix, text, Argument::Nil, Argument::Nil);
//! assert_eq!(result, SendResult::GeneralError);
//! ```

mod event;
mod interface;
mod results;
mod send;

pub use event::Event;
pub use interface::Interface;
pub use results::{RegisterResult, SendResult};
pub use send::{send_message, Argument};
