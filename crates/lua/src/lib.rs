//! The AddOn API of the ArchLord 0xAC extension protocol, for [mlua]: `C_ChatInfo`, `C_ArchCore`,
//! their enums and their five events. The rules are in [`archext::addon`]; this crate converts
//! values.
//!
//! The host keeps its Lua state, its sandbox and its frames. It shares its
//! [`Connection`](archext::client::Connection) or [`PlainConnection`](archext::client::PlainConnection) with a
//! [`Binding`], and once a frame passes events through it:
//!
//! ```
//! use std::sync::{mpsc, Arc, Mutex};
//!
//! use archext::client::{Config, Connection};
//! use archext_lua::Binding;
//!
//! let connection = Arc::new(Mutex::new(Connection::new(Config::default())));
//! // The network thread drives `connection`, and sends its events here.
//! let (_to_frames, events) = mpsc::channel();
//! let wake_network_thread = || { /* unpark it, or use your runtime's waker */ };
//!
//! let lua = mlua::Lua::new();
//! let mut binding = Binding::install(&lua, connection, wake_network_thread)?;
//! lua.load("assert(C_ChatInfo.RegisterAddonMessagePrefix('Demo'))").exec()?;
//! let on_event: mlua::Function = lua.load("function(name, ...) print(name, ...) end").eval()?;
//!
//! // Each frame:
//! events.try_iter().for_each(|event| binding.handle_event(&event));
//! while let Some((name, arguments)) = binding.poll_event()? {
//!     if let Err(error) = on_event.call::<()>((name, arguments)) {
//!         eprintln!("{error}");
//!     }
//! }
//! # Ok::<(), mlua::Error>(())
//! ```
//!
//! The example `threads` is a whole host, with a socket.
//!
//! # Features
//!
//! `lua54` and `vendored` are on by default and only turn on mlua's features of the same names.
//! For another Lua, turn them off and choose in your own dependency on mlua.

mod arch_core;
mod binding;
mod chat_info;
mod events;
mod shared;
mod values;

pub use binding::Binding;
pub use shared::SharedSession;
