//! The driver for clients. A network thread connects, reads, writes and reconnects, and your frame
//! loop takes the events and uses the session. No call of yours waits for the socket.
//!
//! ```no_run
//! use archext::client::{Config, Event::*, To};
//! use archext_net::client::{Client, Event, Options};
//!
//! let client = Client::new(Config::default(), Options::default())?;
//! client.connect("127.0.0.1:11008", archext::Role::World);
//! let prefix = "Demo".parse()?;
//! // A frame loop calls `poll_event` instead, until it gives `None`.
//! while let Some(event) = client.wait_event(None) {
//!     match event {
//!         // Here any game packet stands for the one that puts the character in the world.
//!         Event::Protocol(GamePacket(_)) => client.with_session(|session| {
//!             session.enter_world();
//!             session.send_message(prefix, To::Say, b"hello").map(drop)
//!         })?,
//!         Event::Protocol(other) => println!("{other:?}"),
//!         Event::Disconnected { cause, .. } => println!("disconnected: {cause}"),
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! For AddOns, `archext_lua::Binding::install(&lua, client.session(), client.waker())` is all that
//! it takes. That crate's example `threads` is a whole host.

mod network;
mod socket;
mod state;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{io, thread};

use archext::client::{self, Config, Connection, Session};
use archext::link::{self, SendError, Verdict};
use archext::wire::Packet;
use archext::{Role, Time};

use crate::lock;
pub use state::State;
use state::{Order, Shared};

/// The driver's settings. Start from `Options::default()` and change what you need.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The wait before each new try when a connection fails or drops. After the last, the client
    /// gives up. A connection that has lasted 10 s starts the list anew. Default: 0.1, 0.3, 1, 3 and
    /// 10 s.
    pub retry_delays: Vec<Duration>,
    /// How long connecting may take, and how long the socket may take no output. Default: 10 s.
    pub socket_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        let retry_delays = [100, 300, 1000, 3000, 10_000].map(Duration::from_millis).into();
        Self { retry_delays, socket_timeout: Duration::from_secs(10) }
    }
}

/// Something that happened, in order.
#[derive(Debug)]
pub enum Event {
    /// An event of the connection. Each socket's first is `Connected`, upon which you log in.
    Protocol(client::Event),
    /// A socket has ended, or could not be opened. All that it lost was reported before this.
    Disconnected {
        /// Why.
        cause: End,
        /// How soon the client tries again, if it does. It waits until you have taken this event,
        /// so nothing that you meant for the old socket reaches the new one.
        retry_in: Option<Duration>,
    },
}

/// Why a socket has ended.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum End {
    /// It could not be opened.
    #[error(transparent)]
    Unreachable(io::Error),
    /// Reading or writing failed.
    #[error(transparent)]
    Io(io::Error),
    /// It was closed, which is [`link::Error::Closed`], or the server broke the base protocol.
    #[error(transparent)]
    Link(link::Error),
}

/// A client for the life of the program, with its network thread. Any thread may use it by `&`.
///
/// Dropping it [closes](Self::close) the connection, and the thread then ends by itself.
#[derive(Debug)]
pub struct Client(Arc<Shared>);

impl Client {
    /// A client with no socket yet.
    ///
    /// # Errors
    /// The system gives no thread, or no means to wait on a socket.
    pub fn new(config: Config, options: Options) -> io::Result<Self> {
        let poll = mio::Poll::new()?;
        let shared = Arc::new(Shared::new(Connection::new(config), poll.registry())?);
        let network = network::Network::new(Arc::clone(&shared), poll, options);
        thread::Builder::new().name("archext network".into()).spawn(|| network.run())?;
        Ok(Self(shared))
    }

    /// Connects to `host:port`, and reconnects as the options say. A socket that is open is closed
    /// first, after the game packets that were sent, and gives no [`Event::Disconnected`]. The new one
    /// opens once you have taken all events of the old.
    pub fn connect(&self, address: impl ToString, role: Role) {
        self.0.change(|state| {
            state.connection.session_mut().leave_world();
            state.give(Order::Connect(address.to_string(), role));
        });
    }

    /// Closes the connection after what was sent, and does not reconnect. Wait for
    /// [`Event::Disconnected`] if the program is about to end.
    pub fn close(&self) {
        self.0.change(|state| state.give(Order::Close));
    }

    /// The next event, if there is one. While many wait, the network thread stops reading.
    pub fn poll_event(&self) -> Option<Event> {
        self.wait_event(Some(Duration::ZERO))
    }

    /// Waits for the next event, for at most `timeout`. It gives `None` at once when no event can
    /// come any more, because the client has given up, was closed or was never connected.
    pub fn wait_event(&self, timeout: Option<Duration>) -> Option<Event> {
        let (state, is_due) = (lock(&self.0.state), |state: &mut State| state.expects_event());
        let waited =
            self.0.arrived.wait_timeout_while(state, timeout.unwrap_or(Duration::MAX), is_due);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let event = state.events.pop_front()?;
        if state.events.is_empty() && state.note_all_taken(&event) {
            self.0.wake();
        }
        Some(event)
    }

    /// Sends a game packet.
    ///
    /// # Errors
    /// As for [`Connection::send_game_packet`].
    pub fn send(&self, packet: Packet) -> Result<(), SendError> {
        self.0.change(|state| state.connection.send_game_packet(packet))
    }

    /// Lends the session, to enter the world, send messages and make requests. The network thread
    /// waits meanwhile, so keep `action` brief.
    ///
    /// `action` must not use this client, or run Lua that is bound to it. Either would wait for ever
    /// for the lock that this call holds.
    pub fn with_session<T>(&self, action: impl FnOnce(&mut Session) -> T) -> T {
        self.0.change(|state| action(state.as_mut()))
    }

    /// As [`Connection::screen`]. `judge` runs on the network thread, and must not use this client.
    pub fn screen(&self, judge: impl FnMut(Time, &Packet) -> Verdict + Send + Sync + 'static) {
        lock(&self.0.state).connection.screen(judge);
    }

    /// The session in the form that `archext_lua::Binding::install` takes.
    pub fn session(&self) -> Arc<Mutex<State>> {
        Arc::clone(&self.0.state)
    }

    /// What tells the network thread that something was queued through [`session`](Self::session).
    pub fn waker(&self) -> impl Fn() + Clone + Send + Sync + 'static {
        let shared = Arc::clone(&self.0);
        move || shared.wake()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.0.change(|state| state.give(Order::Quit));
    }
}
