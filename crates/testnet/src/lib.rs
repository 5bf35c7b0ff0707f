//! A network in memory, for testing whatever is built on [`archext`].
//!
//! It joins a real [`Hub`](archext::server::Hub) to real clients, with encrypted bytes between
//! them and a virtual clock. Your test is the host of both sides: it gets every event, and can act
//! before the next one is parsed. Here the server answers a game packet over a slow line:
//!
//! ```
//! use std::sync::Arc;
//! use std::time::Duration;
//!
//! use archext::server::{self, Hub};
//! use archext::{client, wire::Packet, Role, Time};
//! use archext_testnet::{Event, Network};
//!
//! let mut net = Network::new(Hub::new(Arc::new(server::Config::default()), 8000.0));
//! let alice = net.connect(Role::World, client::Connection::new(client::Config::default()));
//! net.wait(Duration::ZERO)?; // The handshake and the negotiation.
//! net.enter_world(alice, "Alice".parse()?)?;
//!
//! for pipe in net.pipes(alice) {
//!     pipe.set_lag(Duration::from_millis(150));
//! }
//! net.client(alice).send_game_packet(Packet::new(0x0F, b"ping"))?;
//!
//! let mut answered_at = None;
//! while let Some(event) = net.next_event(Time::from_millis(1000))? {
//!     match event {
//!         Event::Server(id, server::Event::GamePacket(_)) => {
//!             net.hub.send_game_packet(id, Packet::new(0x0F, b"pong"))?;
//!         }
//!         Event::Client(_, client::Event::GamePacket(_)) => answered_at = Some(net.now()),
//!         _ => {}
//!     }
//! }
//! assert_eq!(answered_at, Some(Time::from_millis(300)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A connection that ends is an [`Error`], unless the test ended it or called
//! [`Network::expect_end`]. So "Bob receives nothing" cannot pass because Bob's connection is dead.
//!
//! Each direction of a socket is a [`Pipe`], which can lag, stall, fill up, and cut writes and reads
//! short. A [`Peer`] can also be a bare link, which sends whatever the test likes. Nothing is
//! random, so a test has the same bytes and the same events on every run.

mod event;
mod network;
mod peer;
mod pipe;
mod socket;

pub use event::{Error, Event, Side};
pub use network::Network;
pub use peer::Peer;
pub use pipe::Pipe;
