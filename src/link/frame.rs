//! The shape of a frame: guard, size, counter, the padded and encrypted packet, closing guard.

use super::cipher::BLOCK_LEN;
use super::{Error, Step};
use crate::wire::{packet, Cursor};

/// The guard, the size and the counter.
pub(super) const HEADER_LEN: usize = 9;
/// What a frame adds to its padded packet.
pub(super) const OVERHEAD: usize = HEADER_LEN + 1;

/// How the older 32-bit client opens: its size has two bytes, so its type lies where ours goes on.
const LEGACY_OPENING: &[u8] = &[packet::OPENING, 0x10, 0x00, 0x48, 0x00];

/// Which way bytes travel. Each way has its own guards and its own key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From the client, in frames `B1 … BF`.
    ToServer,
    /// From the server, in frames `A1 … AF`.
    ToClient,
}

impl Direction {
    /// Which way the frame travels that `bytes` start with, for a capture that does not say. The
    /// first 21 bytes are enough. An encrypted frame and a handshake step tell; other packets do not.
    pub fn of_frame(bytes: &[u8]) -> Option<Self> {
        if bytes.starts_with(LEGACY_OPENING) {
            return Some(Self::ToServer);
        }
        let guarded = |direction: &Self| bytes.first() == Some(&direction.guard());
        let by_guard = [Self::ToServer, Self::ToClient].into_iter().find(guarded);
        by_guard.or_else(|| Step::peek(bytes)?.direction())
    }

    pub(super) fn reversed(self) -> Self {
        match self {
            Self::ToServer => Self::ToClient,
            Self::ToClient => Self::ToServer,
        }
    }

    fn guard(self) -> u8 {
        match self {
            Self::ToServer => 0xB1,
            Self::ToClient => 0xA1,
        }
    }

    fn closing_guard(self) -> u8 {
        match self {
            Self::ToServer => 0xBF,
            Self::ToClient => 0xAF,
        }
    }
}

pub(super) fn padded(packet_len: usize) -> usize {
    packet_len.next_multiple_of(BLOCK_LEN)
}

pub(super) fn len_for(packet_len: usize) -> usize {
    padded(packet_len) + OVERHEAD
}

/// The most bytes that a packet can have in a frame of at most `frame_len`.
pub(super) fn longest_packet(frame_len: usize) -> usize {
    frame_len.saturating_sub(OVERHEAD) / BLOCK_LEN * BLOCK_LEN
}

/// Writes all of `frame` but its encrypted packet.
pub(super) fn write_guards(frame: &mut [u8], direction: Direction, counter: u32) {
    let len = frame.len();
    frame[0] = direction.guard();
    frame[1..5].copy_from_slice(&(len as u32).to_le_bytes());
    frame[5..HEADER_LEN].copy_from_slice(&counter.to_le_bytes());
    frame[len - 1] = direction.closing_guard();
}

/// A frame that has wholly arrived.
#[derive(Clone, Copy)]
pub(super) struct Whole {
    pub(super) len: usize,
    /// If not, the frame is a bare packet.
    pub(super) encrypted: bool,
}

/// Looks at the frame that `input` starts with. A wrong guard or size is refused as soon as it is
/// there, so that nothing is ever buffered on the strength of it.
pub(super) fn first(
    input: &[u8],
    direction: Direction,
    limit: usize,
) -> Result<Option<Whole>, Error> {
    let mut header = Cursor(input);
    let (encrypted, closing) = match header.u8() {
        None => return Ok(None),
        Some(packet::OPENING) => (false, packet::CLOSING),
        Some(guard) if guard == direction.guard() => (true, direction.closing_guard()),
        Some(guard) if guard == direction.reversed().guard() => return Err(Error::WrongDirection),
        Some(guard) => return Err(Error::UnknownGuard(guard)),
    };
    let Some(size) = header.u32() else { return Ok(None) };
    let len = size as usize;
    if len > limit {
        let legacy = direction == Direction::ToServer && input.starts_with(LEGACY_OPENING);
        return Err(if legacy {
            Error::LegacyClient
        } else {
            Error::FrameTooLarge { size, limit }
        });
    }
    let possible = match encrypted {
        true => len >= len_for(packet::MIN_LEN) && len % BLOCK_LEN == OVERHEAD % BLOCK_LEN,
        false => len >= packet::MIN_LEN,
    };
    if !possible {
        return Err(Error::ImpossibleSize(size));
    }
    match input.get(len - 1) {
        None => Ok(None),
        Some(&last) if last == closing => Ok(Some(Whole { len, encrypted })),
        Some(_) => Err(Error::WrongClosingByte),
    }
}
