//! The driver for servers. It does the handshake, replies, backpressure, timeouts and half-closes,
//! and leaves you the events.
//!
//! This server puts each client in the world at once, and relays between them:
//!
//! ```
//! use std::sync::{Arc, Mutex};
//!
//! use archext::server::{Config, Event, Roster};
//! use archext_net::server::{Connection, Handle, Listener, Options, Server};
//!
//! type World = Arc<Mutex<Roster<Handle>>>;
//!
//! async fn serve(mut listener: Listener) {
//!     let world = Arc::new(Mutex::new(Roster::new(8000.0)));
//!     for number in 1.. {
//!         tokio::spawn(attend(listener.accept().await, format!("Guest{number}"), world.clone()));
//!     }
//! }
//!
//! async fn attend(mut connection: Connection, name: String, world: World) -> Option<()> {
//!     let (handle, session) = (connection.handle().clone(), connection.session_mut());
//!     let player = world.lock().ok()?.enter_on(name.parse().ok()?, handle, session).ok()?.id();
//!     while let Ok(event) = connection.next_event().await {
//!         match event {
//!             Event::Relay(request) => {
//!                 let world = world.lock().ok()?;
//!                 connection.relay(request, &*world, world.get(player)?);
//!             }
//!             other => println!("{name}: {other:?}"),
//!         }
//!     }
//!     let mut world = world.lock().ok()?;
//!     // This is false if another connection has resumed the character.
//!     connection.session().status().is_in_world().then(|| world.leave(player))
//! }
//!
//! #[tokio::main]
//! async fn main() -> std::io::Result<()> {
//!     let server = Server::new(Config::default(), Options::default());
//!     let listener = server.listen(([127, 0, 0, 1], 0).into(), archext::Role::World)?;
//!     # let address = listener.local_addr()?;
//!     let serving = tokio::spawn(serve(listener));
//!     # use archext::client::{Event as Heard, To};
//!     # use archext_net::client::{Client, Event::Protocol};
//!     # let client = Client::new(Default::default(), Default::default())?;
//!     # client.connect(address, archext::Role::World);
//!     # while !matches!(client.wait_event(None), Some(Protocol(Heard::Negotiated(_)))) {}
//!     # client.with_session(|it| { it.enter_world(); it.send_message("Demo".parse().unwrap(), To::Say, b"") }).unwrap();
//!     # let Some(Protocol(Heard::Message(message))) = client.wait_event(None) else { panic!() };
//!     # assert_eq!(message.sender, "Guest1".parse().ok());
//!     # serving.abort();
//!     _ = serving.await;
//!     Ok(())
//! }
//! ```
//!
//! # How output is written
//!
//! A write costs ten times as much as encrypting a message, so the driver makes few of them. No
//! socket has a task for writing. One task for each of the runtime's threads writes to all that
//! have output. On a busy server, messages to a crowd [wait briefly](Options::max_wait) so that one
//! write carries many. Whispers, replies and game packets go at once, and take along what was
//! waiting, so the order never changes.

mod connection;
mod end;
mod handle;
mod line;
mod listener;
mod options;
mod pump;
mod registry;
mod shared;
mod traffic;

use std::sync::Arc;
use std::{fmt, io};

use archext::server::{Config, FixedSetting};
use archext::Role;
use tokio::io::{AsyncRead, AsyncWrite};

pub use connection::{Connection, Reachable};
pub use end::End;
pub use handle::Handle;
pub use listener::{Listener, NotAccepted};
pub use options::Options;
use shared::Shared;

/// What a server's connections share: their settings, their limits in all, and the tasks that write
/// for them. It is cheap to clone. The login and the world port may use the same one.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

impl Server {
    /// A server with no connections.
    ///
    /// # Panics
    /// It is called outside a tokio runtime. The runtime also needs its timers enabled.
    pub fn new(config: impl Into<Arc<Config>>, options: Options) -> Self {
        Self(Shared::start(config.into(), options))
    }

    /// Opens a TCP port.
    ///
    /// # Errors
    /// The system refuses the address.
    pub fn listen(&self, address: std::net::SocketAddr, role: Role) -> io::Result<Listener> {
        Listener::bind(self.clone(), address, role)
    }

    /// Shakes hands over any stream, such as one of TLS. Call it in the connection's own task, since
    /// a peer can make it last as long as `handshake_timeout`.
    ///
    /// # Errors
    /// The handshake failed, or the server is full.
    pub async fn accept(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        role: Role,
    ) -> Result<Connection, End> {
        Connection::new(&self.0, Box::pin(stream), role)?.shake_hands().await
    }

    /// Gives new settings to all later connections, and to each open one
    /// [as its session takes them](archext::server::Session::reconfigure).
    ///
    /// # Errors
    /// They differ in a setting that is fixed. Nothing has changed.
    pub fn reconfigure(&self, config: impl Into<Arc<Config>>) -> Result<(), FixedSetting> {
        self.0.reconfigure(config.into())
    }

    /// Closes every connection after what was sent, and waits until their sockets are closed.
    /// Those that come later are left alone, so drop your listeners first.
    pub async fn close_all(&self) {
        let lines = self.0.registry.all();
        lines.iter().for_each(|line| line.close());
        for line in lines {
            self.0.registry.until_removed(&line).await;
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("options", &self.0.options).finish_non_exhaustive()
    }
}
