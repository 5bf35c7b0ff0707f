//! One end of a connection: the two halves, and the handshake that gives them their keys.

use alloc::boxed::Box;
use alloc::sync::Arc;

use super::opening::Opening;
use super::write_buffer::Owner;
use super::{Config, Direction, Error, Key, Receiver, SendError, Sender, Setup, Step, WriteBuffer};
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
    /// A server skipped a game packet of this type, which came in clear before the client's first
    /// encrypted frame. The original client sends such packets.
    ClearPacket(u8),
}

/// Either end of a connection, from the first byte of the handshake.
///
/// After [`handle_input`](Self::handle_input), [`handle_eof`](Self::handle_eof) or
/// [`handle_timeout`](Self::handle_timeout), call [`poll_event`](Self::poll_event) until it gives
/// `None`. After anything at all, call [`poll_transmit`](Self::poll_transmit) until it gives
/// `false` or the socket is full. Read only while [`wants_input`](Self::wants_input) holds.
#[derive(Debug)]
pub struct Link {
    pub(crate) receiver: Receiver,
    pub(crate) sender: Sender,
}

impl Link {
    /// The client's end of a socket that has just connected. It has its first packet to send.
    pub fn client(config: &Config, key: Key, now: Time) -> Self {
        let mut link = Self::new(Direction::ToServer, config, key, now, Arc::new(()));
        link.sender.set_up(Setup::Clear(Step::Request.to_packet(&[])));
        link
    }

    /// The server's end of a socket that was just accepted.
    pub fn server(config: &Config, key: Key, now: Time) -> Self {
        Self::new(Direction::ToClient, config, key, now, Arc::new(()))
    }

    pub(crate) fn new(
        outward: Direction,
        config: &Config,
        key: Key,
        now: Time,
        me: Arc<dyn Owner>,
    ) -> Self {
        let mut receiver = Receiver::new(outward.reversed(), config);
        receiver.opening = Some(Box::new(Opening::new(outward, config, key, now)));
        Self { receiver, sender: Sender::new(outward, config, me) }
    }

    /// Takes bytes from the socket, split anywhere. They count even if `now` is past the deadline,
    /// since only [`handle_timeout`](Self::handle_timeout) declares that time has run out.
    pub fn handle_input(&mut self, now: Time, bytes: &[u8]) {
        self.receiver.handle_input(bytes);
        self.receiver.shake_hands(now, |setup| self.sender.set_up(setup));
    }

    /// The socket has no more to give. What it gave is still delivered.
    pub fn handle_eof(&mut self) {
        self.receiver.handle_eof();
    }

    /// As [`Receiver::wants_input`].
    pub fn wants_input(&self) -> bool {
        self.receiver.wants_input()
    }

    /// When the handshake runs out of time. An open link has no deadline.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.receiver.poll_timeout()
    }

    /// Tells the time. Calling early or often does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        self.receiver.handle_timeout(now);
    }

    /// Parses on to the next event.
    ///
    /// # Errors
    /// The connection has ended, and every later call says the same.
    pub fn poll_event(&mut self) -> Result<Option<Event>, Error> {
        self.receiver.poll_event()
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
        match self.receiver.opening {
            None => Ok((self.receiver, self.sender)),
            Some(_) => Err(Box::new(self)),
        }
    }

    pub(crate) fn open_sender(&mut self) -> Result<&mut Sender, SendError> {
        let open = self.receiver.opening.is_none() && !self.receiver.has_failed();
        open.then_some(&mut self.sender).ok_or(SendError::NotOpen)
    }
}
