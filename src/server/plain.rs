use alloc::sync::Arc;

use super::{Config, Output, Reply, Session};
use crate::wire::Packet;
use crate::{Role, Time};

/// A [`Session`] over plain packets, for a host that keeps its own framing and cipher.
///
/// # Polling
///
/// After any call, here or on the session, call [`poll_output`](Self::poll_output) until it gives
/// `None`. There are no timers. Bounding the output is the host's business.
#[derive(Debug)]
pub struct PlainConnection(Session);

impl PlainConnection {
    /// A connection that has sent nothing yet.
    pub fn new(config: Arc<Config>, role: Role) -> Self {
        Self(Session::new(config, role))
    }

    /// The session, for the connection's language and grant.
    pub fn session(&self) -> &Session {
        &self.0
    }

    /// The session, to authenticate, enter, leave and relay.
    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.0
    }

    /// Takes a plain packet that arrived at `now`. One that is not 0xAC comes back as an event.
    pub fn handle_packet(&mut self, now: Time, packet: Packet) {
        if let Some(event) = self.0.receive(now, packet) {
            self.0.events.push(event);
        }
    }

    /// The next reply to send, or else the next event.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.0.poll_output()
    }

    /// As [`Reader::poll_reply`](super::Reader::poll_reply).
    #[must_use]
    pub fn poll_reply(&mut self) -> Option<Reply> {
        self.0.poll_reply()
    }
}
