use alloc::sync::Arc;
use core::convert::Infallible;
use core::task::Waker;

use super::{Config, Delivery, DeliveryError, Event, Reader, Session, Writer};
use crate::link::{self, Direction, Key, Link, Verdict};
use crate::wire::Packet;
use crate::{Role, Time, WriteBuffer};

/// The server's end of one socket: a [`Reader`] and a [`Writer`] in one hand.
///
/// # Polling
///
/// Go round these steps until the first gives an error. The ordinary end comes only once the last
/// output is written, so the socket can then be closed.
///
/// 1. Call [`poll_event`](Self::poll_event) until it gives `None`, and act on each event.
/// 2. Call [`poll_transmit`](Self::poll_transmit) and write, until it gives `false` or the socket
///    is full. If a write fails, call [`handle_write_error`](Self::handle_write_error).
/// 3. If [`wants_input`](Self::wants_input), read and call [`handle_input`](Self::handle_input) or
///    [`handle_eof`](Self::handle_eof). If not, go back to step 1 as soon as something was written,
///    which may be at once. Wait no longer than [`poll_timeout`](Self::poll_timeout), and then call
///    [`handle_timeout`](Self::handle_timeout).
#[derive(Debug)]
pub struct Connection {
    pub(crate) reader: Reader,
    pub(crate) writer: Writer,
    has_reported_end: bool,
}

impl Connection {
    /// A socket that was just accepted, with a fresh random key.
    pub fn new(config: Arc<Config>, role: Role, key: Key, now: Time) -> Self {
        let (limits, (session, intake)) = (config.link, Session::new(config, role));
        let Link { receiver, sender } =
            Link::new(Direction::ToClient, &limits, key, now, session.status.0.clone());
        let writer = Writer::new(sender, intake, &limits);
        Self { reader: Reader::new(receiver, session), writer, has_reported_end: false }
    }

    /// The session, for the connection's status and texts.
    pub fn session(&self) -> &Session {
        self.reader.session()
    }

    /// The session, to authenticate, enter, leave and relay.
    pub fn session_mut(&mut self) -> &mut Session {
        self.reader.session_mut()
    }

    /// As [`Reader::screen`].
    pub fn screen(&mut self, judge: impl FnMut(Time, &Packet) -> Verdict + Send + Sync + 'static) {
        self.reader.screen(judge);
    }

    /// As [`Writer::trace`].
    pub fn trace(&mut self, tracer: impl FnMut(&[u8]) + Send + Sync + 'static) {
        self.writer.trace(tracer);
    }

    /// Has `waker` woken by each reply and push, which a [`Call`](super::Call) or a
    /// [`Status`](super::Status) may queue from another thread while you wait for the socket.
    pub fn set_waker(&mut self, waker: Waker) {
        self.writer.set_waker(waker);
    }

    /// Takes bytes that arrived at `now`, split anywhere.
    pub fn handle_input(&mut self, now: Time, bytes: &[u8]) {
        self.reader.handle_input(now, bytes);
    }

    /// The socket has no more to give. What it gave is still delivered, and answered.
    pub fn handle_eof(&mut self) {
        self.reader.handle_eof();
    }

    /// As [`Writer::handle_write_error`]. Read on: a broken socket soon gives its end.
    pub fn handle_write_error(&mut self) {
        self.writer.handle_write_error();
    }

    /// Ends the connection gracefully. No more input is parsed, and what is queued is written. Then
    /// [`poll_event`](Self::poll_event) gives [`link::Error::Closed`].
    pub fn finish(&mut self) {
        self.reader.finish();
        self.writer.finish();
    }

    /// As [`Reader::wants_input`].
    pub fn wants_input(&self) -> bool {
        self.reader.wants_input()
    }

    /// When the handshake, or the wait for a socket to take the last output, runs out of time.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.reader.poll_timeout().or(self.writer.poll_timeout()).filter(|_| !self.has_reported_end)
    }

    /// Tells the time. Calling early or often does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        self.reader.handle_timeout(now);
        self.writer.handle_timeout(now);
    }

    /// Parses on to the next event, one frame at a time.
    ///
    /// # Errors
    /// The connection has ended, and every later call says the same. A peer's fault is told at
    /// once, and what was queued before it can still be written.
    pub fn poll_event(&mut self) -> Result<Option<Event>, link::Error> {
        self.reader.poll_event().or_else(|cause| {
            self.writer.finish();
            let is_eof = cause.is_eof();
            if is_eof && !self.has_reported_end {
                // A message that the host relays late can still give an event.
                let event = self.reader.poll_queued_event();
                if event.is_some() || !self.writer.has_finished() {
                    return Ok(event);
                }
            }
            let is_cut_short = is_eof && self.writer.was_abandoned();
            self.has_reported_end = true;
            Err(if is_cut_short { link::Error::OutputAbandoned } else { cause })
        })
    }

    /// As [`Writer::send_game_packet`].
    pub fn send_game_packet(&mut self, packet: Packet) -> Result<(), link::SendError> {
        self.writer.send_game_packet(packet)
    }

    /// As [`Writer::deliver`].
    pub fn deliver(&mut self, delivery: &Delivery) -> Result<(), DeliveryError> {
        self.writer.deliver(delivery)
    }

    /// As [`Writer::needs_turn`].
    pub fn needs_turn(&self) -> bool {
        self.writer.needs_turn()
    }

    /// Refills `out` if it is empty, and tells whether it has bytes to write.
    pub fn poll_transmit(&mut self, out: &mut WriteBuffer) -> bool {
        self.writer.poll_transmit(out)
    }

    /// As [`Writer::poll_transmit_before`].
    pub fn poll_transmit_before(&mut self, out: &mut WriteBuffer, next: Option<&Self>) -> bool {
        self.writer.poll_transmit_before(out, next.map(|next| &next.writer))
    }

    /// Whether [`poll_transmit`](Self::poll_transmit) has something new to give.
    pub fn has_output(&self) -> bool {
        self.writer.has_output()
    }

    /// Gives the two halves, for a reading and a writing task. It works at any time, even before
    /// the handshake: `let Ok((reader, writer)) = connection.split();`
    pub fn split(self) -> Result<(Reader, Writer), Infallible> {
        Ok((self.reader, self.writer))
    }
}
