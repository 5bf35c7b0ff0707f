//! The packets of type 0x48, and the keys that they carry.

use alloc::vec;
use core::fmt;

use super::cipher::BLOCK_LEN;
use super::{Cipher, CipherPath, Direction, Error};
use crate::wire::{packet, Cursor, Packet};

const OPERATION_FLAG: u8 = 1;
const BLOCK_FLAG: u8 = 2;

/// The 32 bytes that one side encrypts with. Draw them at random for each connection.
#[derive(Clone)]
pub struct Key([u8; 32]);

impl From<[u8; 32]> for Key {
    fn from(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl Key {
    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The client's key as PRIVATE_KEY carries it.
    pub(super) fn wrapped(&self, server: &Cipher) -> [u8; 32] {
        let mut bytes = self.0;
        server.encrypt(&mut bytes);
        bytes
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").finish_non_exhaustive()
    }
}

/// The client's cipher, from the block of its PRIVATE_KEY.
pub(super) fn unwrap_key(block: &[u8], server: &Cipher, path: CipherPath) -> Result<Cipher, Error> {
    if block.len() % BLOCK_LEN != 0 {
        return Err(Error::RaggedKey(block.len()));
    }
    let mut key = block.to_vec();
    server.decrypt(&mut key);
    Ok(Cipher::new(&key, path)?)
}

/// An operation of the handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Step {
    /// The client opens.
    Request,
    /// The server names the cipher. Some leave this out.
    SetAlgo,
    /// The server gives its key, in clear.
    PublicKey,
    /// The client gives its key, encrypted with the server's.
    PrivateKey,
    /// The server confirms.
    Complete,
    /// An operation with any other number. It is reported and skipped.
    Unknown(u8),
}

impl Step {
    const KNOWN: [Self; 5] =
        [Self::Request, Self::SetAlgo, Self::PublicKey, Self::PrivateKey, Self::Complete];

    fn code(self) -> u8 {
        match self {
            Self::Request => 0,
            Self::PublicKey => 1,
            Self::PrivateKey => 2,
            Self::Complete => 3,
            Self::SetAlgo => 6,
            Self::Unknown(code) => code,
        }
    }

    /// The step and its block, or `None` for a packet of another type.
    pub(super) fn decode(packet: &Packet) -> Result<Option<(Self, &[u8])>, Error> {
        if packet.packet_type() != Packet::HANDSHAKE {
            return Ok(None);
        }
        Self::read(&mut Cursor(packet.body())).map(Some).ok_or(Error::HandshakeCutShort)
    }

    /// The step of a packet that may have arrived only in part.
    pub(super) fn peek(bytes: &[u8]) -> Option<Self> {
        let body = packet::peek_body(bytes, Packet::HANDSHAKE)?;
        Self::read_operation(&mut Cursor(body)).map(|(step, _)| step)
    }

    pub(super) fn direction(self) -> Option<Direction> {
        match self {
            Self::Request | Self::PrivateKey => Some(Direction::ToServer),
            Self::SetAlgo | Self::PublicKey | Self::Complete => Some(Direction::ToClient),
            Self::Unknown(_) => None,
        }
    }

    fn read<'a>(body: &mut Cursor<'a>) -> Option<(Self, &'a [u8])> {
        let (step, flags) = Self::read_operation(body)?;
        // An unknown operation's other fields may be anything.
        let has_block = flags & BLOCK_FLAG != 0 && !matches!(step, Self::Unknown(_));
        Some((step, if has_block { body.block()? } else { &[] }))
    }

    /// The step, and the packet's field flags.
    fn read_operation(body: &mut Cursor<'_>) -> Option<(Self, u8)> {
        let flags = body.u8()?;
        let code = if flags & OPERATION_FLAG == 0 { 0 } else { body.u8()? };
        let known = Self::KNOWN.into_iter().find(|step| step.code() == code);
        Some((known.unwrap_or(Self::Unknown(code)), flags))
    }

    pub(super) fn to_packet(self, block: &[u8]) -> Packet {
        let mut body = vec![OPERATION_FLAG, self.code()];
        if !block.is_empty() {
            body[0] += BLOCK_FLAG;
            body.extend_from_slice(&(block.len() as u32).to_le_bytes());
            body.extend_from_slice(block);
        }
        Packet::new(Packet::HANDSHAKE, &body)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request => f.pad("REQUEST"),
            Self::SetAlgo => f.pad("SET_ALGO"),
            Self::PublicKey => f.pad("PUBLIC_KEY"),
            Self::PrivateKey => f.pad("PRIVATE_KEY"),
            Self::Complete => f.pad("COMPLETE"),
            Self::Unknown(code) => write!(f, "unknown operation {code}"),
        }
    }
}
