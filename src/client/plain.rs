use super::{Config, Event, Session};
use crate::wire::Packet;
use crate::{Role, Time};

/// A [`Session`] over plain packets, for a host that keeps its own framing and cipher.
///
/// Like a [`Connection`](super::Connection) it is made once, and serves one socket after another.
///
/// # Polling
///
/// After any call, here or on the session, call [`poll_event`](Self::poll_event) and
/// [`poll_packet`](Self::poll_packet) until each gives `None`. Then wait for a packet, no longer
/// than [`poll_timeout`](Self::poll_timeout).
#[derive(Debug)]
pub struct PlainConnection(Session);

impl PlainConnection {
    /// A client with no socket yet.
    pub fn new(config: Config) -> Self {
        Self(Session::new(config))
    }

    /// The session, for the agreement and the counts.
    pub fn session(&self) -> &Session {
        &self.0
    }

    /// The session, to enter and leave the world, send messages, ask for texts and set the language.
    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.0
    }

    /// A socket's handshake is complete. Any earlier socket counts as closed.
    pub fn handle_connect(&mut self, role: Role) {
        self.0.begin(role);
        self.0.handle_connect();
    }

    /// The socket is closed or broken. Each request that is not written or not answered fails.
    pub fn handle_disconnect(&mut self) {
        self.0.handle_disconnect();
    }

    /// Takes a plain packet that arrived at `now`. It counts however late that is, until
    /// [`handle_timeout`](Self::handle_timeout) declares that time has run out. One that is not 0xAC
    /// comes back as an event.
    pub fn handle_packet(&mut self, now: Time, packet: Packet) {
        self.0.handle_packet(now, packet);
    }

    /// `false` once 1,024 events wait to be polled. Stop reading until they are.
    pub fn wants_input(&self) -> bool {
        self.0.events.len() < 1024
    }

    /// Begins a graceful end, after which the session takes no new request. Go on polling while it
    /// [has more to send](Self::has_more_to_send), and then close the socket.
    pub fn finish(&mut self) {
        self.0.finish();
    }

    /// Whether [`poll_packet`](Self::poll_packet) has more to give, now or after a wait.
    pub fn has_more_to_send(&self) -> bool {
        self.0.has_more_to_send()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) and poll again.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.0.poll_timeout()
    }

    /// Tells the time. Calling early or often does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        self.0.declare_time(now);
        self.0.expire();
    }

    /// The next event.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.0.poll_event()
    }

    /// The next plain packet to send. Call it only when the one before is wholly written, and
    /// until it gives `None`: that is how the session paces itself by the socket, and knows which
    /// message a dropped connection cost.
    pub fn poll_packet(&mut self, now: Time) -> Option<Packet> {
        self.0.poll_packet(now, 0)
    }
}

impl AsMut<Session> for PlainConnection {
    fn as_mut(&mut self) -> &mut Session {
        self.session_mut()
    }
}
