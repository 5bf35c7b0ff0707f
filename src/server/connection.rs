use alloc::boxed::Box;
use alloc::sync::Arc;

use super::gate::Gate;
use super::halves;
use super::intake::Intake;
use super::{Config, Delivery, DeliveryError, Event, Output, Reader, Session, Writer};
use crate::link::{self, Key, Link};
use crate::wire::Packet;
use crate::{Role, Time, WriteBuffer};

/// The server's end of one socket: a [`Link`] and a [`Session`] joined.
///
/// # Polling
///
/// Go round these steps for as long as the socket lives. Polling late loses nothing.
///
/// 1. Call [`poll_event`](Self::poll_event) until it gives `None`, and act on each event. An error
///    ends the connection.
/// 2. Call [`poll_transmit`](Self::poll_transmit) and write, until it gives `false` or the socket
///    is full. If a write fails, drop the connection.
/// 3. If [`wants_input`](Self::wants_input), read and call [`handle_input`](Self::handle_input) or
///    [`handle_eof`](Self::handle_eof). Wait no longer than [`poll_timeout`](Self::poll_timeout),
///    and then call [`handle_timeout`](Self::handle_timeout). If not, go back to step 1 as soon as
///    something was written, which may be at once.
#[derive(Debug)]
pub struct Connection {
    link: Link,
    intake: Intake,
    gate: Gate,
    reported_drops: u64,
}

impl Connection {
    /// A socket that was just accepted, with a fresh random key.
    pub fn new(config: Arc<Config>, role: Role, key: Key, now: Time) -> Self {
        Self {
            link: Link::server(&config.link, key, now),
            intake: Intake::new(Session::new(config, role)),
            gate: Gate::default(),
            reported_drops: 0,
        }
    }

    /// The session, for the connection's language and grant.
    pub fn session(&self) -> &Session {
        &self.intake.session
    }

    /// The session, to authenticate, enter, leave and relay.
    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.intake.session
    }

    /// Takes bytes that arrived at `now`, split anywhere.
    pub fn handle_input(&mut self, now: Time, bytes: &[u8]) {
        self.intake.note_input(now, &mut self.link.receiver);
        self.link.handle_input(now, bytes);
    }

    /// The socket has no more to give. What it gave is still delivered.
    pub fn handle_eof(&mut self) {
        self.link.handle_eof();
    }

    /// `false` while parsing is paused because the client leaves its replies unread. Stop reading,
    /// write, and poll events again.
    pub fn wants_input(&self) -> bool {
        !self.intake.paused
    }

    /// When the handshake runs out of time. An open connection has no deadline.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.link.poll_timeout()
    }

    /// Tells the time. Calling early or often does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        self.link.handle_timeout(now);
    }

    /// Parses on to the next event, one frame at a time.
    ///
    /// # Errors
    /// The connection has ended, and every later call says the same. What was queued before can
    /// still be written.
    pub fn poll_event(&mut self) -> Result<Option<Event>, link::Error> {
        let unreported = self.gate.dropped - self.reported_drops;
        if unreported > 0 {
            self.reported_drops = self.gate.dropped;
            return Ok(Some(Event::DeliveriesDropped(unreported)));
        }
        loop {
            let congested = self.link.sender.replies.is_exceeded();
            match self.intake.poll_output(congested, &mut self.link)? {
                Some(Output::Reply(reply)) => self.gate.send_reply(&mut self.link.sender, reply),
                Some(Output::Event(event)) => return Ok(Some(event)),
                None => return Ok(None),
            }
        }
    }

    /// Queues a packet of any type but 0x48 and 0xAC.
    ///
    /// # Errors
    /// The connection is not open, the packet has one of those types or is too large, or too much
    /// output is waiting. Nothing was queued.
    pub fn send_game_packet(&mut self, packet: Packet) -> Result<(), link::SendError> {
        self.queue_replies();
        self.link.open_sender()?.send_game_packet(packet)
    }

    /// Queues an AddOn message for this client.
    ///
    /// # Errors
    /// It does not take AddOn messages, or reads too slowly. Drops also come as
    /// [`Event::DeliveriesDropped`].
    #[inline]
    pub fn deliver(&mut self, delivery: &Delivery) -> Result<(), DeliveryError> {
        self.queue_replies();
        let sender = self.link.open_sender().map_err(|_| DeliveryError::NotGranted)?;
        self.gate.deliver(sender, delivery)
    }

    /// Refills `out` if it is empty, and tells whether it has bytes to write.
    #[inline]
    pub fn poll_transmit(&mut self, out: &mut WriteBuffer) -> bool {
        self.queue_replies();
        self.link.poll_transmit(out)
    }

    /// Whether [`poll_transmit`](Self::poll_transmit) has something to give.
    #[inline]
    pub fn has_output(&self) -> bool {
        self.link.sender.has_output() || self.session().has_replies()
    }

    /// A hint for a host that drains many connections in a row: this one comes soon. While `out` is
    /// next refilled, the `fast-cipher` kernel fetches this one's key into the processor's cache.
    #[inline]
    pub fn prefetch(&self, out: &mut WriteBuffer) {
        self.link.sender.prefetch(out);
    }

    /// Gives the two halves, for a reading and a writing task. Waiting input and output go with them.
    ///
    /// # Errors
    /// [`Event::Connected`] was not polled yet. The connection comes back unchanged.
    pub fn split(self) -> Result<(Reader, Writer), Box<Self>> {
        match self.link.split() {
            Ok((receiver, sender)) => Ok(halves::join(receiver, self.intake, sender, self.gate)),
            Err(link) => Err(Box::new(Self { link: *link, ..self })),
        }
    }

    /// What the host's calls on the session left goes out ahead of whatever it sends next.
    #[inline]
    fn queue_replies(&mut self) {
        while let Some(reply) = self.intake.session.poll_reply() {
            self.gate.send_reply(&mut self.link.sender, reply);
        }
    }
}
