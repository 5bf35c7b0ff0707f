//! The envelope of every packet: `D6`, size, type, 13 unused bytes, the body, `6B`.

use alloc::vec::Vec;
use core::fmt;

use bytes::{BufMut, Bytes};

use super::Cursor;

pub(crate) const OPENING: u8 = 0xD6;
pub(crate) const CLOSING: u8 = 0x6B;
const TYPE_OFFSET: usize = 5;
const HEADER_LEN: usize = 19;
/// The header and the closing byte.
pub(crate) const ENVELOPE_LEN: usize = HEADER_LEN + 1;
/// A body has at least one byte of field flags.
pub(crate) const MIN_LEN: usize = ENVELOPE_LEN + 1;

/// One whole plain packet, `D6 … 6B`. It is cheap to clone, and `Debug` shows none of its content.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Packet(Bytes);

/// Why some bytes are no [`Packet`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidPacket {
    /// The first byte is wrong.
    #[error("a packet starts with D6")]
    Opening,
    /// The size is under 21 bytes, or is not the number of bytes given.
    #[error("a packet has at least 21 bytes, and as many as its header says")]
    Size,
    /// The last byte is wrong.
    #[error("a packet ends with 6B")]
    Closing,
}

impl Packet {
    /// The type of the handshake's packets.
    pub const HANDSHAKE: u8 = 0x48;
    /// The type of the extension protocol's packets.
    pub const EXTENSION: u8 = 0xAC;

    /// Takes the bytes of exactly one packet.
    ///
    /// # Errors
    /// The opening byte, the size or the closing byte is wrong.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self, InvalidPacket> {
        let bytes = bytes.into();
        let len = bytes.len();
        let packet = Self::leading(bytes)?;
        if packet.0.len() != len {
            return Err(InvalidPacket::Size);
        }
        Ok(packet)
    }

    /// Puts the envelope around a body: the field flags, then the fields. An empty body stands
    /// for one byte of flags with none set.
    ///
    /// # Panics
    /// The packet would have 4 GiB or more.
    pub fn new(packet_type: u8, body: &[u8]) -> Self {
        Self::build(packet_type, body.len().max(1), |space| {
            space[..body.len()].copy_from_slice(body);
        })
    }

    /// Which part of the game the packet is for.
    pub fn packet_type(&self) -> u8 {
        self.0[TYPE_OFFSET]
    }

    /// What lies between the header and the closing byte: the field flags, then the fields.
    pub fn body(&self) -> &[u8] {
        body(&self.0)
    }

    /// The whole packet.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The packet that `bytes` start with.
    pub(crate) fn leading(mut bytes: Bytes) -> Result<Self, InvalidPacket> {
        let mut header = Cursor(&bytes);
        if header.u8() != Some(OPENING) {
            return Err(InvalidPacket::Opening);
        }
        let size = header.u32().and_then(|size| usize::try_from(size).ok());
        let size = size.filter(|size| (MIN_LEN..=bytes.len()).contains(size));
        bytes.truncate(size.ok_or(InvalidPacket::Size)?);
        if bytes.last() != Some(&CLOSING) {
            return Err(InvalidPacket::Closing);
        }
        Ok(Self(bytes))
    }

    pub(super) fn build(packet_type: u8, body_len: usize, fill: impl FnOnce(&mut [u8])) -> Self {
        // Asking the allocator for zeroed memory would make encoding up to 80% slower.
        let mut bytes = Vec::with_capacity(ENVELOPE_LEN + body_len);
        bytes.put_bytes(0, ENVELOPE_LEN + body_len);
        fill(write_envelope(&mut bytes, packet_type));
        Self(bytes.into())
    }

    /// A copy that keeps no larger buffer alive.
    pub(crate) fn detached(&self) -> Self {
        Self(Bytes::copy_from_slice(&self.0))
    }
}

/// The body of a whole packet.
pub(crate) fn body(packet: &[u8]) -> &[u8] {
    &packet[HEADER_LEN..packet.len() - 1]
}

/// What has arrived of the body, if `bytes` start a packet of this type.
pub(crate) fn peek_body(bytes: &[u8], packet_type: u8) -> Option<&[u8]> {
    let (header, body) = bytes.split_at_checked(HEADER_LEN)?;
    (header[0] == OPENING && header[TYPE_OFFSET] == packet_type).then_some(body)
}

/// Makes a packet of `zeroed`, and gives the space for its body.
pub(super) fn write_envelope(zeroed: &mut [u8], packet_type: u8) -> &mut [u8] {
    let size = u32::try_from(zeroed.len()).expect("a packet is smaller than 4 GiB");
    let last = zeroed.len() - 1;
    zeroed[0] = OPENING;
    zeroed[1..TYPE_OFFSET].copy_from_slice(&size.to_le_bytes());
    zeroed[TYPE_OFFSET] = packet_type;
    zeroed[last] = CLOSING;
    &mut zeroed[HEADER_LEN..last]
}

impl From<Packet> for Bytes {
    fn from(packet: Packet) -> Self {
        packet.0
    }
}

impl AsRef<[u8]> for Packet {
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl fmt::Debug for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Packet(type {:#04X}, {} bytes)", self.packet_type(), self.0.len())
    }
}
