//! One end of a connection: the two halves, and the handshake that gives them their keys.

use alloc::boxed::Box;

use super::opening::Opening;
use super::{Config, Direction, Error, Key, Receiver, SendError, Sender, Step, WriteBuffer};
use crate::wire::Packet;
use crate::Time;

/// What a link has read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The handshake is complete, and packets can be sent.
    Connected,
    /// A packet of any type but the handshake's.
    Packet(Packet),
    /// A handshake packet with this unknown operation was skipped.
    UnknownOperation(u8),
}

/// Either end of a connection, from the first byte of the handshake.
///
/// After [`handle_input`](Self::handle_input), [`handle_eof`](Self::handle_eof) or
/// [`handle_timeout`](Self::handle_timeout), call [`poll_event`](Self::poll_event) until it gives
/// `None`. After anything at all, call [`poll_transmit`](Self::poll_transmit) until it gives
/// `false` or the socket is full. Polling late loses nothing.
#[derive(Debug)]
pub struct Link {
    pub(crate) receiver: Receiver,
    pub(crate) sender: Sender,
    /// Gone once `Connected` was polled.
    opening: Option<Box<Opening>>,
}

impl Link {
    /// The client's end of a socket that has just connected. It has its first packet to send.
    pub fn client(config: &Config, key: Key, now: Time) -> Self {
        let mut link = Self::new(Direction::ToServer, Step::SetAlgo, config, key, now);
        link.sender.push_clear(&Step::Request.to_packet(&[]));
        link
    }

    /// The server's end of a socket that was just accepted.
    pub fn server(config: &Config, key: Key, now: Time) -> Self {
        Self::new(Direction::ToClient, Step::Request, config, key, now)
    }

    fn new(outward: Direction, awaited: Step, config: &Config, key: Key, now: Time) -> Self {
        Self {
            receiver: Receiver::new(outward.reversed(), config),
            sender: Sender::new(outward, config),
            opening: Some(Box::new(Opening::new(awaited, config, key, now))),
        }
    }

    /// Takes bytes that arrived at `now`, split anywhere.
    pub fn handle_input(&mut self, now: Time, bytes: &[u8]) {
        self.handle_timeout(now);
        self.receiver.handle_input(bytes);
        if let Some(opening) = &mut self.opening {
            opening.advance(&mut self.receiver, &mut self.sender);
        }
    }

    /// The socket has no more to give. What it gave is still delivered.
    pub fn handle_eof(&mut self) {
        self.receiver.handle_eof();
    }

    /// When the handshake runs out of time. An open link has no deadline.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.opening.as_ref().filter(|_| !self.receiver.has_failed())?.deadline()
    }

    /// Tells the time. Calling early or often does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        if self.poll_timeout().is_some_and(|deadline| deadline <= now) {
            self.receiver.fail(Error::HandshakeTimeout);
        }
    }

    /// Parses on to the next event.
    ///
    /// # Errors
    /// The connection has ended, and every later call says the same.
    #[inline]
    pub fn poll_event(&mut self) -> Result<Option<Event>, Error> {
        let Some(opening) = &mut self.opening else { return self.receiver.poll_event() };
        let event = opening.poll_event();
        if event == Some(Event::Connected) {
            self.opening = None;
        }
        // While the handshake lasts it leaves no whole frame, so this can only give an error.
        event.map_or_else(|| self.receiver.poll_event(), |event| Ok(Some(event)))
    }

    /// Queues a packet of any type but the handshake's.
    ///
    /// # Errors
    /// The link is not open, or [`Sender::send`] refuses. Nothing was queued.
    pub fn send(&mut self, packet: Packet) -> Result<(), SendError> {
        self.open_sender()?.send(packet)
    }

    /// Refills `out` if it is empty, and tells whether it has bytes to write.
    pub fn poll_transmit(&mut self, out: &mut WriteBuffer) -> bool {
        self.sender.poll_transmit(out)
    }

    /// Gives the two halves, for separate tasks. Waiting input and output go with them.
    ///
    /// # Errors
    /// [`Event::Connected`] was not polled yet. The link comes back unchanged.
    pub fn split(self) -> Result<(Receiver, Sender), Box<Self>> {
        match self.opening {
            None => Ok((self.receiver, self.sender)),
            Some(_) => Err(Box::new(self)),
        }
    }

    #[inline]
    pub(crate) fn open_sender(&mut self) -> Result<&mut Sender, SendError> {
        let open = self.opening.is_none() && !self.receiver.has_failed();
        open.then_some(&mut self.sender).ok_or(SendError::NotOpen)
    }
}
