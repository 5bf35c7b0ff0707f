use alloc::sync::Arc;

use super::debt::Intake;
use super::{Config, Output, Reply, Session};
use crate::wire::Packet;
use crate::{Role, Time};

/// A [`Session`] over plain packets, for a host that keeps its own framing and cipher.
///
/// # Polling
///
/// After any call, here or on the session, call [`poll_output`](Self::poll_output) until it gives
/// `None`. There are no timers. The host sees each packet first, so it needs no screen, and
/// bounding the output is its business. To end gracefully, send the last replies and drop this.
///
/// If other tasks deliver to this client, queue its replies under the lock that they take. Otherwise
/// an AddOn message could overtake HELLO_ACK.
#[derive(Debug)]
pub struct PlainConnection {
    session: Session,
    _intake: Arc<Intake>,
}

impl PlainConnection {
    /// A connection that has sent nothing yet.
    pub fn new(config: Arc<Config>, role: Role) -> Self {
        let (session, _intake) = Session::new(config, role);
        Self { session, _intake }
    }

    /// The session, for the connection's status and texts.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The session, to authenticate, enter, leave and relay.
    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.session
    }

    /// Takes a plain packet that arrived at `now`. One that is not 0xAC comes back as an event.
    pub fn handle_packet(&mut self, now: Time, packet: Packet) {
        let event = self.session.handle_packet(now, packet);
        self.session.events.extend(event);
    }

    /// The next reply to send, or else the next event.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.poll_reply()
            .map(Output::Reply)
            .or_else(|| self.session.events.pop_front().map(Output::Event))
    }

    /// The next reply to send, leaving the events for later.
    #[must_use]
    pub fn poll_reply(&mut self) -> Option<Reply> {
        self.session.status.0.mailbox.take_reply().map(Reply)
    }

    /// Has `waker` woken by each reply, which a [`Call`](super::Call) or a
    /// [`Status`](super::Status) may queue from another task.
    pub fn set_waker(&mut self, waker: core::task::Waker) {
        self.session.status.0.mailbox.set_writer(waker);
    }
}

impl Drop for PlainConnection {
    fn drop(&mut self) {
        self.session.status.0.mailbox.close();
    }
}
