//! One connection: from the bytes of each side to printed packets, or to a break in a reader's words.

use std::fmt::Display;
use std::io::{self, Write};

use archext::link::{Config, Direction, Error, Step, Tap};

use super::place::Place;
use super::print::{Label, Printer};

pub(super) const DIRECTIONS: [Direction; 2] = [Direction::ToServer, Direction::ToClient];

pub(super) struct Conversation {
    tap: Tap,
    packets: u64,
    has_key: bool,
    /// For each direction, whether nothing more can be read of it.
    is_broken: [bool; 2],
}

/// Which of a connection's two ends is the client.
#[derive(Clone, Copy)]
pub(super) struct Client(pub(super) usize);

impl Client {
    /// From the first frame that `speaker` was seen to send, if that tells.
    pub(super) fn told_by(frame: &[u8], speaker: usize) -> Option<Self> {
        let is_server = Direction::of_frame(frame)? == Direction::ToClient;
        Some(Self(speaker ^ usize::from(is_server)))
    }

    pub(super) fn direction(self, speaker: usize) -> Direction {
        DIRECTIONS[speaker ^ self.0]
    }

    pub(super) fn introduce(self, ends: [impl Display; 2]) -> String {
        format!("client {}, server {}", ends[self.0], ends[self.0 ^ 1])
    }
}

impl Conversation {
    pub(super) fn new() -> Self {
        Self {
            tap: Tap::new(&Config::default()),
            packets: 0,
            has_key: false,
            is_broken: [false; 2],
        }
    }

    pub(super) fn packets(&self) -> u64 {
        self.packets
    }

    pub(super) fn unparsed_len(&self, direction: Direction) -> usize {
        self.tap.unparsed_len(direction)
    }

    /// Prints each packet that `bytes` complete, and any break.
    pub(super) fn hear(
        &mut self,
        direction: Direction,
        bytes: &[u8],
        place: Place,
        out: &mut Printer<impl Write>,
    ) -> io::Result<()> {
        if self.is_broken[direction as usize] {
            return Ok(());
        }
        let Some(cause) = self.print(Some(direction), bytes, place, out)? else { return Ok(()) };
        self.is_broken[direction as usize] = true;
        if !self.has_key && self.is_broken == [true; 2] {
            // Without a key, both sides break for one reason.
            return Ok(());
        }
        out.broken(place, cause)
    }

    /// Names a gap, and makes ready to go on after it.
    pub(super) fn miss(
        &mut self,
        direction: Direction,
        cause: impl Display,
        place: Place,
        out: &mut Printer<impl Write>,
    ) -> io::Result<()> {
        self.tap.handle_gap(direction);
        if self.is_broken[direction as usize] {
            return Ok(());
        }
        out.broken(place, cause)
    }

    /// Nothing more comes from either side. [`Self::hear`] then names a frame that is cut short.
    pub(super) fn end(&mut self) {
        self.tap.handle_eof();
    }

    /// Prints each packet that `bytes` complete, and gives the cause of any break.
    pub(super) fn print(
        &mut self,
        direction: Option<Direction>,
        bytes: &[u8],
        place: Place,
        out: &mut Printer<impl Write>,
    ) -> io::Result<Option<String>> {
        // A packet that could go either way takes the way that allows the larger frames.
        let lane = direction.unwrap_or(Direction::ToClient);
        self.tap.handle_input(lane, bytes);
        loop {
            let tapped = match self.tap.poll_packet(lane) {
                Ok(Some(tapped)) => tapped,
                Ok(None) | Err(Error::Closed) => return Ok(None),
                Err(error) => return Ok(Some(explain(error))),
            };
            self.packets += 1;
            self.has_key |= tapped.step == Some(Step::PublicKey);
            out.packet(&Label { place, number: self.packets, direction }, &tapped)?;
        }
    }
}

fn explain(error: Error) -> String {
    match error {
        Error::ClosedMidFrame => "the capture is cut short in the middle of a frame".into(),
        Error::EncryptedTooEarly => "an encrypted frame, but no handshake before it to give the \
                                     keys; start the capture before the client connects"
            .into(),
        Error::UnknownGuard(guard) => format!(
            "no frame starts with {guard:02X}; the capture misses bytes, starts after the \
             handshake, or is of another protocol"
        ),
        error => error.to_string(),
    }
}
