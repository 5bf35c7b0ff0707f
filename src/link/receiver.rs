use core::fmt;

use super::inbox::{Arrived, Inbox};
use super::{Cipher, Config, Direction, Error, Event, Step};
use crate::wire::Packet;

/// The receiving half of an open [`Link`](super::Link): bytes in, plain packets out.
pub struct Receiver {
    direction: Direction,
    max_frame: usize,
    allow_clear_game_packets: bool,
    inbox: Inbox,
    pub(super) cipher: Option<Cipher>,
    failure: Option<Error>,
}

impl Receiver {
    pub(super) fn new(direction: Direction, config: &Config) -> Self {
        Self {
            direction,
            max_frame: config.max_frame(direction),
            allow_clear_game_packets: config.allow_clear_game_packets,
            inbox: Inbox::default(),
            cipher: None,
            failure: None,
        }
    }

    /// Takes bytes from the socket, split anywhere. They are parsed as events are polled.
    pub fn handle_input(&mut self, bytes: &[u8]) {
        self.inbox.push(bytes);
    }

    /// The socket has no more to give. What it gave is still delivered.
    pub fn handle_eof(&mut self) {
        self.inbox.end();
    }

    /// How many bytes were parsed since the connection began.
    pub(crate) fn parsed_len(&self) -> u64 {
        self.inbox.parsed_len
    }

    pub(crate) fn unparsed_len(&self) -> usize {
        self.inbox.len()
    }

    /// Decrypts the next frame, if all of it has arrived.
    ///
    /// # Errors
    /// The connection has ended, and every later call says the same.
    #[inline]
    pub fn poll_event(&mut self) -> Result<Option<Event>, Error> {
        let Some(Arrived { packet, encrypted }) = self.next(self.max_frame)? else {
            return Ok(None);
        };
        if encrypted && packet.packet_type() != Packet::HANDSHAKE {
            return Ok(Some(Event::Packet(packet)));
        }
        self.admit_unusual(&packet).map(Some).map_err(|error| self.fail(error))
    }

    /// A packet that came in clear, or is of the handshake's type.
    #[cold]
    fn admit_unusual(&self, packet: &Packet) -> Result<Event, Error> {
        match Step::decode(packet)? {
            Some((Step::Unknown(code), _)) => return Ok(Event::UnknownOperation(code)),
            Some((step, _)) => return Err(Error::UnexpectedStep(step)),
            None => {}
        }
        let packet_type = packet.packet_type();
        if self.allow_clear_game_packets && packet_type != Packet::EXTENSION {
            return Ok(Event::Packet(packet.clone()));
        }
        Err(Error::ClearPacket(packet_type))
    }

    #[inline(always)]
    pub(super) fn next(&mut self, limit: usize) -> Result<Option<Arrived>, Error> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        self.inbox
            .next(self.direction, limit, self.cipher.as_ref())
            .map_err(|error| self.fail(error))
    }

    /// Ends the connection for good, and frees what it had buffered.
    pub(crate) fn fail(&mut self, error: Error) -> Error {
        self.inbox = Inbox::default();
        self.inbox.end();
        *self.failure.get_or_insert(error)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }
}

impl fmt::Debug for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").field("failure", &self.failure).finish_non_exhaustive()
    }
}
