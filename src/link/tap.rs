use alloc::vec::Vec;
use core::fmt;

use super::cipher::BLOCK_LEN;
use super::frame::{self, HEADER_LEN};
use super::handshake::unwrap_key;
use super::inbox::Arrived;
use super::{Cipher, Config, Direction, Error, Receiver, Step};
use crate::wire::{packet, Cursor, Packet};

/// A frame's header and its first cipher block, which holds the size of its packet.
const FRAME_START_LEN: usize = HEADER_LEN + BLOCK_LEN;

/// Reads both directions of a captured connection, with the keys that its handshake gives away.
///
/// It checks framing but not the order of things, so that a peer's mistakes can be seen. Give it
/// the bytes in the order in which they were captured, and poll after each piece.
pub struct Tap {
    config: Config,
    to_server: Receiver,
    to_client: Receiver,
    /// For each direction that has had a gap, the bytes among which its next frame may yet start.
    searched: [Option<Vec<u8>>; 2],
}

/// One packet of a captured connection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tapped {
    /// The packet, in plain.
    pub packet: Packet,
    /// Whether it travelled encrypted.
    pub encrypted: bool,
    /// Which step of the handshake it is, if any.
    pub step: Option<Step>,
}

impl Tap {
    /// A tap at the first byte of a connection, with the frame limits of `config`.
    pub fn new(config: &Config) -> Self {
        // A capture cannot be asked to wait.
        let config = &Config { max_paused_input: usize::MAX, ..*config };
        Self {
            config: *config,
            to_server: Receiver::new(Direction::ToServer, config),
            to_client: Receiver::new(Direction::ToClient, config),
            searched: [None, None],
        }
    }

    /// Takes captured bytes, split anywhere.
    pub fn handle_input(&mut self, direction: Direction, bytes: &[u8]) {
        let Some(mut searched) = self.searched[direction as usize].take() else {
            return self.receiver(direction).handle_input(bytes);
        };
        searched.extend_from_slice(bytes);
        let receiver = self.receiver(direction);
        let is_start = |bytes| starts_frame(bytes, direction, receiver.cipher.as_ref());
        match searched.windows(FRAME_START_LEN).position(is_start) {
            Some(start) => receiver.handle_input(&searched[start..]),
            None => {
                let tail = &searched[searched.len().saturating_sub(FRAME_START_LEN)..];
                self.searched[direction as usize] = Some(tail.to_vec());
            }
        }
    }

    /// The capture misses some bytes at this point. What was not yet polled in that direction is
    /// dropped, and reading goes on at its next encrypted frame. If its key is not known yet,
    /// reading goes on at the next byte.
    pub fn handle_gap(&mut self, direction: Direction) {
        let mut fresh = Receiver::new(direction, &self.config);
        fresh.cipher = self.receiver(direction).cipher.take();
        self.searched[direction as usize] = fresh.cipher.is_some().then(Vec::new);
        *self.receiver(direction) = fresh;
    }

    /// How many bytes wait in one direction, to be polled or for the rest of their frame.
    pub fn unparsed_len(&self, direction: Direction) -> usize {
        match direction {
            Direction::ToServer => self.to_server.unparsed_len(),
            Direction::ToClient => self.to_client.unparsed_len(),
        }
    }

    /// The capture has ended. Each direction ends in [`Error::Closed`], unless it was cut short.
    pub fn handle_eof(&mut self) {
        self.to_server.handle_eof();
        self.to_client.handle_eof();
    }

    /// The next whole packet in one direction.
    ///
    /// # Errors
    /// That direction cannot be read any further.
    pub fn poll_packet(&mut self, direction: Direction) -> Result<Option<Tapped>, Error> {
        let limit = self.config.max_frame(direction);
        let Some(Arrived { packet, encrypted }) = self.receiver(direction).next(limit)? else {
            return Ok(None);
        };
        let step =
            self.learn(direction, &packet).map_err(|error| self.receiver(direction).fail(error))?;
        Ok(Some(Tapped { packet, encrypted, step }))
    }

    fn learn(&mut self, direction: Direction, packet: &Packet) -> Result<Option<Step>, Error> {
        let Some((step, block)) = Step::decode(packet)? else { return Ok(None) };
        let path = self.config.cipher_path;
        match (direction, step, &self.to_client.cipher, &self.to_server.cipher) {
            (Direction::ToClient, Step::PublicKey, None, _) => {
                self.to_client.cipher = Some(Cipher::new(block, path)?);
            }
            (Direction::ToServer, Step::PrivateKey, Some(server), None) => {
                self.to_server.cipher = Some(unwrap_key(block, server, path)?);
            }
            _ => {}
        }
        Ok(Some(step))
    }

    fn receiver(&mut self, direction: Direction) -> &mut Receiver {
        match direction {
            Direction::ToServer => &mut self.to_server,
            Direction::ToClient => &mut self.to_client,
        }
    }
}

/// Whether the first block decrypts to the start of a packet that fits the frame's own size.
fn starts_frame(bytes: &[u8], direction: Direction, cipher: Option<&Cipher>) -> bool {
    let has_guard = Direction::of_frame(&bytes[..1]) == Some(direction);
    let (true, Some(cipher), Some(mut block)) =
        (has_guard, cipher, bytes.last_chunk::<BLOCK_LEN>().copied())
    else {
        return false;
    };
    cipher.decrypt(&mut block);
    let size = |bytes: &[u8]| Cursor(&bytes[1..]).u32();
    let padded = size(&block).and_then(|size| size.checked_next_multiple_of(BLOCK_LEN as u32));
    let framed = padded.and_then(|padded| padded.checked_add(frame::OVERHEAD as u32));
    block[0] == packet::OPENING && framed == size(bytes)
}

impl fmt::Debug for Tap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tap").finish_non_exhaustive()
    }
}
