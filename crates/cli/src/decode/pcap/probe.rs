//! Whether what one end of a connection sends is ArchLord's.
//!
//! It is if a segment starts a whole frame: a guard, a possible size, and the closing guard where
//! that size puts it. Random bytes do that less than once in three billion segments.

use archext::link::{Config, Direction, Error, Step, Tap};

/// Keeps other protocols from being buffered on the strength of one byte.
const MAX_FIRST_FRAME: usize = 64 << 10;
const PACKET_GUARD: u8 = 0xD6;

#[derive(Default)]
pub(super) struct Probe {
    pub(super) origin: Origin,
    /// How many bytes the capture has missed so far.
    pub(super) missing: u64,
    attempt: Option<Box<Attempt>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Origin {
    /// The capture may have joined in the middle of a frame.
    #[default]
    Unseen,
    Seen,
    /// The connection began with another protocol, which may be a proxy's. Only a lone REQUEST
    /// counts from then on, since a file that it carries may hold frames.
    Foreign,
}

struct Attempt {
    tap: Tap,
    lane: Direction,
    bytes: Vec<u8>,
}

impl Probe {
    /// Tells whether a first frame is now whole.
    pub(super) fn hear(&mut self, bytes: &[u8]) -> bool {
        if self.attempt.is_none() {
            self.attempt = Attempt::start(bytes);
        }
        let verdict = self.attempt.as_mut().map_or(Some(false), |it| it.hear(bytes, self.origin));
        if verdict == Some(false) {
            self.attempt = None;
            if self.origin == Origin::Seen {
                self.origin = Origin::Foreign;
            }
        }
        verdict == Some(true)
    }

    pub(super) fn miss(&mut self, len: u64) {
        self.missing += len;
        self.attempt = None;
        if self.origin == Origin::Seen {
            self.origin = Origin::Unseen;
        }
    }

    /// All from the start of what is or may become the first frame.
    pub(super) fn bytes(&self) -> &[u8] {
        self.attempt.as_ref().map_or(&[], |attempt| &attempt.bytes)
    }
}

impl Attempt {
    fn start(bytes: &[u8]) -> Option<Box<Self>> {
        let clear = bytes.starts_with(&[PACKET_GUARD]).then_some(Direction::ToServer);
        let lane = Direction::of_frame(bytes).or(clear)?;
        let mut config = Config::default();
        (config.max_frame_to_server, config.max_frame_to_client) =
            (MAX_FIRST_FRAME, MAX_FIRST_FRAME);
        Some(Box::new(Self { tap: Tap::new(&config), lane, bytes: Vec::new() }))
    }

    /// `None` until it is known.
    fn hear(&mut self, bytes: &[u8], origin: Origin) -> Option<bool> {
        self.bytes.extend_from_slice(bytes);
        self.tap.handle_input(self.lane, bytes);
        Some(match (self.tap.poll_packet(self.lane).transpose()?, origin) {
            (Ok(first), Origin::Foreign) => {
                first.step == Some(Step::Request) && first.packet.as_bytes() == self.bytes
            }
            (Err(_), Origin::Foreign) => false,
            (Ok(_) | Err(Error::EncryptedTooEarly | Error::LegacyClient), _) => true,
            (Err(_), _) => false,
        })
    }
}
