use alloc::sync::Arc;
use alloc::vec::Vec;
use core::{fmt, mem};

use super::cipher::BLOCK_LEN;
use super::{frame, Cipher, Config, Direction, SendError, WriteBuffer};
use crate::fifo::Fifo;
use crate::wire::Packet;

/// One drain takes packets until it has this many bytes: enough to keep the cipher at full speed,
/// and little enough that a lock around the sender is soon free again.
const BATCH_LEN: usize = 16 << 10;
/// An idle connection keeps room for this many packets behind the first.
const IDLE_CAPACITY: usize = 15;

/// A plain packet in the queue, under one of the three budgets.
pub(crate) enum Outgoing {
    Game(Packet),
    /// What the protocol itself says, and must not lose.
    Reply(Packet),
    Delivery(Arc<[u8]>),
}

impl Outgoing {
    #[inline]
    fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Game(packet) | Self::Reply(packet) => packet.as_bytes(),
            Self::Delivery(bytes) => bytes,
        }
    }

    /// Picks the budget that this counts against.
    #[inline]
    fn budget<T>(&self, game: T, replies: T, deliveries: T) -> T {
        match self {
            Self::Game(_) => game,
            Self::Reply(_) => replies,
            Self::Delivery(_) => deliveries,
        }
    }
}

pub(crate) struct Budget {
    waiting: usize,
    limit: usize,
}

impl Budget {
    #[inline]
    pub(crate) fn is_exceeded(&self) -> bool {
        self.waiting > self.limit
    }
}

/// The sending half of an open [`Link`](super::Link): plain packets in, encrypted bytes out.
///
/// Packets wait in plain, in one queue, and are encrypted together when they are drained.
pub struct Sender {
    direction: Direction,
    max_frame: usize,
    counter: u32,
    pub(super) cipher: Option<Cipher>,
    /// The handshake's packets, which go out first and as they are.
    clear: Vec<u8>,
    queue: Fifo<Outgoing, IDLE_CAPACITY>,
    game: Budget,
    pub(crate) replies: Budget,
    pub(crate) deliveries: Budget,
}

impl Sender {
    pub(super) fn new(direction: Direction, config: &Config) -> Self {
        let budget = |limit| Budget { waiting: 0, limit };
        Self {
            direction,
            max_frame: config.max_frame(direction),
            counter: 0,
            cipher: None,
            clear: Vec::new(),
            queue: Fifo::new(),
            game: budget(config.game_budget),
            replies: budget(config.reply_budget),
            deliveries: budget(config.delivery_budget),
        }
    }

    /// Queues a packet of any type but the handshake's.
    ///
    /// # Errors
    /// It is a handshake packet or too large, or too much output is waiting. Nothing was queued.
    pub fn send(&mut self, packet: Packet) -> Result<(), SendError> {
        let size = frame::len_for(packet.as_bytes().len());
        if packet.packet_type() == Packet::HANDSHAKE {
            return Err(SendError::ReservedType(Packet::HANDSHAKE));
        }
        if size > self.max_frame {
            return Err(SendError::TooLarge { size, limit: self.max_frame });
        }
        if self.game.is_exceeded() {
            return Err(SendError::Full);
        }
        self.push(Outgoing::Game(packet));
        Ok(())
    }

    /// As `send`, for the layers that write 0xAC themselves and let nobody else do so.
    pub(crate) fn send_game_packet(&mut self, packet: Packet) -> Result<(), SendError> {
        if packet.packet_type() == Packet::EXTENSION {
            return Err(SendError::ReservedType(Packet::EXTENSION));
        }
        self.send(packet)
    }

    /// Refills `out` if it is empty, and tells whether it has bytes to write.
    #[inline]
    pub fn poll_transmit(&mut self, out: &mut WriteBuffer) -> bool {
        if out.is_empty() && self.has_output() {
            self.drain(out);
        }
        !out.is_empty()
    }

    /// Appends every waiting packet to `out`, and tells whether it has bytes to write.
    pub(crate) fn transmit_all(&mut self, out: &mut WriteBuffer) -> bool {
        while self.has_output() {
            self.drain(out);
        }
        !out.is_empty()
    }

    /// Whether packets are waiting for [`poll_transmit`](Self::poll_transmit).
    #[inline]
    pub fn has_output(&self) -> bool {
        !self.queue.is_empty() || !self.clear.is_empty()
    }

    /// Has the next drain into `out` fetch this sender's key into the processor's cache.
    #[inline]
    pub(crate) fn prefetch(&self, out: &mut WriteBuffer) {
        out.upcoming = self.cipher.as_ref().map(Cipher::as_upcoming).unwrap_or_default();
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, outgoing: Outgoing) {
        if let Some(cipher) = self.cipher.as_ref().filter(|_| self.queue.is_empty()) {
            cipher.expect_use();
        }
        outgoing.budget(&mut self.game, &mut self.replies, &mut self.deliveries).waiting +=
            outgoing.as_bytes().len();
        self.queue.push(outgoing);
    }

    pub(super) fn push_clear(&mut self, packet: &Packet) {
        self.clear.extend_from_slice(packet.as_bytes());
    }

    /// Lays a batch of packets end to end so that the cipher gets them in one call, then spreads
    /// them out into frames. The last packet already lies where its frame needs it, so a batch of
    /// one is never moved.
    fn drain(&mut self, WriteBuffer { bytes: out, upcoming, .. }: &mut WriteBuffer) {
        if !self.clear.is_empty() {
            out.append(&mut mem::take(&mut self.clear));
        }
        let (count, blocks_len) = self.next_batch();
        let Some(cipher) = self.cipher.as_ref().filter(|_| count > 0) else { return };

        let mut frame_at = out.len();
        let mut blocks_at = frame_at + count * frame::OVERHEAD - 1;
        let blocks_end = blocks_at + blocks_len;
        out.reserve(blocks_end + BLOCK_LEN - frame_at);
        out.resize(blocks_at, 0);
        self.queue.iter().take(count).map(Outgoing::as_bytes).for_each(|packet| {
            let end = out.len() + frame::padded(packet.len());
            out.extend_from_slice(packet);
            // A whole block and a cut cost less than a fill of varying length.
            out.extend_from_slice(&[0; BLOCK_LEN]);
            out.truncate(end);
        });
        cipher.encrypt_before(&mut out[blocks_at..], mem::take(upcoming));
        out.push(0);

        self.queue.iter().take(count).for_each(|outgoing| {
            let packet_len = outgoing.as_bytes().len();
            outgoing.budget(&mut self.game, &mut self.replies, &mut self.deliveries).waiting -=
                packet_len;
            let blocks = blocks_at..blocks_at + frame::padded(packet_len);
            let frame = frame_at..frame_at + frame::len_for(packet_len);
            (blocks_at, frame_at) = (blocks.end, frame.end);
            if blocks.end != blocks_end {
                out.copy_within(blocks, frame.start + frame::HEADER_LEN);
            }
            self.counter = self.counter.wrapping_add(1);
            frame::write_guards(&mut out[frame], self.direction, self.counter);
        });
        self.queue.remove(count);
    }

    /// How many packets the next batch has, and their length once padded.
    #[inline]
    fn next_batch(&self) -> (usize, usize) {
        let (mut count, mut len) = (0, 0);
        for outgoing in self.queue.iter() {
            if len >= BATCH_LEN {
                break;
            }
            count += 1;
            len += frame::padded(outgoing.as_bytes().len());
        }
        (count, len)
    }
}

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender")
            .field("waiting_packets", &self.queue.iter().count())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counter_wraps() {
        let config = Config::default();
        let mut sender = Sender::new(Direction::ToClient, &config);
        (sender.cipher, sender.counter) = (Cipher::new(b"key!", config.cipher_path).ok(), u32::MAX);
        sender.send(Packet::new(1, &[])).unwrap();
        let mut out = WriteBuffer::new();
        sender.poll_transmit(&mut out);
        assert_eq!(out[5..frame::HEADER_LEN], [0; 4]);
    }
}
