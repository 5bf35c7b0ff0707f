use alloc::boxed::Box;
use core::fmt;

use super::inbox::{Arrived, Inbox};
use super::opening::Opening;
use super::{Cipher, Config, Direction, Error, Event, Setup, Step, Verdict};
use crate::wire::Packet;
use crate::Time;

/// So much input may wait to be polled before the host is asked to stop reading.
const READ_AHEAD: usize = 64 << 10;

/// The receiving half of an open [`Link`](super::Link): bytes in, plain packets out.
pub struct Receiver {
    direction: Direction,
    max_frame: usize,
    max_paused_input: usize,
    allow_clear_game_packets: bool,
    has_decrypted: bool,
    inbox: Inbox,
    pub(super) cipher: Option<Cipher>,
    /// Gone once `Connected` was polled.
    pub(super) opening: Option<Box<Opening>>,
    failure: Option<Error>,
}

impl Receiver {
    pub(super) fn new(direction: Direction, config: &Config) -> Self {
        Self {
            direction,
            max_frame: config.max_frame(direction),
            max_paused_input: config.max_paused_input,
            allow_clear_game_packets: config.allow_clear_game_packets,
            has_decrypted: false,
            inbox: Inbox::default(),
            cipher: None,
            opening: None,
            failure: None,
        }
    }

    /// Takes bytes from the socket, split anywhere. They are parsed as events are polled.
    pub fn handle_input(&mut self, bytes: &[u8]) {
        if self.inbox.fresh_len
            > self.max_frame.max(READ_AHEAD).saturating_add(self.max_paused_input)
        {
            self.fail(Error::NotReading);
        }
        self.inbox.push(bytes);
    }

    /// `false` once 64 KiB of input wait to be polled. Stop reading, and poll events.
    pub fn wants_input(&self) -> bool {
        self.inbox.fresh_len < READ_AHEAD
    }

    /// Whether input has come since the last poll that gave `None`.
    pub(crate) fn has_fresh_input(&self) -> bool {
        self.inbox.fresh_len > 0
    }

    /// Takes the steps of the handshake that have arrived, and tells the sending half its part.
    pub(crate) fn shake_hands(&mut self, now: Time, sender: impl FnMut(Setup)) {
        if let Some(mut opening) = self.opening.take() {
            opening.advance(now, self, sender);
            self.opening = Some(opening);
        }
    }

    pub(crate) fn poll_timeout(&self) -> Option<Time> {
        self.opening.as_ref().filter(|_| !self.has_failed())?.deadline()
    }

    pub(crate) fn handle_timeout(&mut self, now: Time) {
        if self.opening.as_mut().is_some_and(|opening| opening.has_run_out(now)) {
            self.fail(Error::HandshakeTimeout);
        }
    }

    /// The socket has no more to give. What it gave is still delivered.
    pub fn handle_eof(&mut self) {
        self.inbox.end(Error::ClosedMidFrame);
    }

    /// Ends the input after its last whole frame, as the ordinary end.
    pub(crate) fn hang_up(&mut self) {
        self.inbox.end(Error::Closed);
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
    pub fn poll_event(&mut self) -> Result<Option<Event>, Error> {
        self.poll_screened(|_, _| Verdict::Pass)
    }

    /// The same, but `judge` first has its say over each packet after the handshake.
    pub(super) fn poll_screened(
        &mut self,
        mut judge: impl FnMut(&Self, &Packet) -> Verdict,
    ) -> Result<Option<Event>, Error> {
        if let Some(event) = self.opening.as_mut().and_then(|opening| opening.poll_event()) {
            if event == Event::Connected {
                self.opening = None;
            }
            return Ok(Some(event));
        }
        // The handshake takes each whole frame as it arrives, so until it is over none is found here.
        while let Some(Arrived { packet, encrypted }) = self.next(self.max_frame)? {
            self.has_decrypted |= encrypted;
            let admitted = match judge(self, &packet) {
                Verdict::Pass if encrypted && packet.packet_type() != Packet::HANDSHAKE => {
                    return Ok(Some(Event::Packet(packet)));
                }
                Verdict::Pass => self.admit_unusual(&packet),
                Verdict::Drop => continue,
                Verdict::Close => Err(Error::Screened),
            };
            return admitted.map(Some).map_err(|error| self.fail(error));
        }
        Ok(None)
    }

    /// A packet that came in clear, or is of the handshake's type.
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
        self.skip_clear(packet).ok_or(Error::ClearPacket(packet_type))
    }

    /// The original client sends as soon as TCP is up, and encrypts only once it has handled
    /// COMPLETE. Gives the report, if this clear packet may be one of those.
    pub(super) fn skip_clear(&self, packet: &Packet) -> Option<Event> {
        let is_early = self.direction == Direction::ToServer && !self.has_decrypted;
        let packet_type = packet.packet_type();
        (is_early && packet_type != Packet::EXTENSION).then_some(Event::ClearPacket(packet_type))
    }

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
        self.inbox.end(error);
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
