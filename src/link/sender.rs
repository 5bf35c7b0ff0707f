use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::{fmt, mem};

use super::cipher::BLOCK_LEN;
use super::write_buffer::Owner;
use super::{frame, Cipher, Config, Direction, SendError, WriteBuffer};
use crate::wire::Packet;

/// One drain takes packets until it has this many bytes: enough to keep the cipher at full speed,
/// and little enough that a lock around the sender is soon free again.
const BATCH_LEN: usize = 16 << 10;
/// An idle connection keeps room for this many packets.
const IDLE_CAPACITY: usize = 16;

/// What the handshake has for the sending half.
#[derive(Debug)]
pub(crate) enum Setup {
    /// A step that goes out as it is.
    Clear(Packet),
    /// The client's key.
    Cipher(Cipher),
    /// The server's key, and the step that goes out under it.
    Complete(Cipher, Packet),
}

type Tracer = Box<dyn FnMut(&[u8]) + Send + Sync>;

/// A plain packet in the queue, under one of the three budgets.
pub(crate) enum Outgoing {
    Game(Packet),
    /// What the protocol itself says, and must not lose.
    Reply(Packet),
    Delivery(Arc<[u8]>),
}

impl Outgoing {
    fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Game(packet) | Self::Reply(packet) => packet.as_bytes(),
            Self::Delivery(bytes) => bytes,
        }
    }

    /// Picks the budget that this counts against.
    fn budget<T>(&self, game: T, replies: T, deliveries: T) -> T {
        match self {
            Self::Game(_) => game,
            Self::Reply(_) => replies,
            Self::Delivery(_) => deliveries,
        }
    }
}

pub(crate) struct Budget {
    pub(crate) waiting: usize,
    limit: usize,
}

impl Budget {
    pub(crate) fn is_exceeded(&self) -> bool {
        self.waiting > self.limit
    }

    pub(crate) fn is_within_half(&self) -> bool {
        self.waiting <= self.limit / 2
    }
}

/// The sending half of an open [`Link`](super::Link): plain packets in, encrypted bytes out.
///
/// Packets wait in plain, in one queue, and are encrypted together when they are drained.
pub struct Sender {
    direction: Direction,
    max_frame: usize,
    counter: u32,
    cipher: Option<Cipher>,
    /// The handshake's packets, which go out first and as they are.
    clear: Vec<u8>,
    queue: VecDeque<Outgoing>,
    pub(crate) game: Budget,
    pub(crate) replies: Budget,
    pub(crate) deliveries: Budget,
    me: Arc<dyn Owner>,
    pub(crate) tracer: Option<Tracer>,
}

impl Sender {
    pub(super) fn new(direction: Direction, config: &Config, me: Arc<dyn Owner>) -> Self {
        let budget = |limit| Budget { waiting: 0, limit };
        Self {
            direction,
            max_frame: config.max_frame(direction),
            counter: 0,
            cipher: None,
            clear: Vec::new(),
            queue: VecDeque::new(),
            game: budget(config.game_budget),
            replies: budget(config.reply_budget),
            deliveries: budget(config.delivery_budget),
            me,
            tracer: None,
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
        if self.cipher.is_none() {
            return Err(SendError::NotOpen);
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
    pub fn poll_transmit(&mut self, out: &mut WriteBuffer) -> bool {
        self.poll_transmit_before(out, None)
    }

    /// The same, while the key of the `next` sender to be drained is fetched into the cache.
    pub(crate) fn poll_transmit_before(
        &mut self,
        out: &mut WriteBuffer,
        next: Option<&Self>,
    ) -> bool {
        if self.unwritten(out) == 0 && self.has_output() {
            self.drain(&mut out.bytes, next.and_then(|next| next.cipher.as_ref()));
        }
        !out.is_empty()
    }

    /// Makes `out` this sender's, and tells how many of its bytes are still to be written.
    pub(crate) fn unwritten(&self, out: &mut WriteBuffer) -> usize {
        out.claim(&self.me);
        out.len()
    }

    /// Appends every waiting packet to `out`, and tells whether it has bytes to write.
    pub(crate) fn transmit_all(&mut self, out: &mut WriteBuffer) -> bool {
        out.claim(&self.me);
        while self.has_output() {
            self.drain(&mut out.bytes, None);
        }
        !out.is_empty()
    }

    /// Whether packets are waiting for [`poll_transmit`](Self::poll_transmit).
    pub fn has_output(&self) -> bool {
        !self.queue.is_empty() || !self.clear.is_empty()
    }

    pub(crate) fn queue_len(&self) -> usize {
        self.queue.len()
    }

    pub(crate) fn waiting_len(&self) -> usize {
        self.game.waiting + self.replies.waiting + self.deliveries.waiting
    }

    pub(crate) fn push(&mut self, outgoing: Outgoing) {
        if let Some(cipher) = self.cipher.as_ref().filter(|_| self.queue.is_empty()) {
            cipher.expect_use();
        }
        outgoing.budget(&mut self.game, &mut self.replies, &mut self.deliveries).waiting +=
            outgoing.as_bytes().len();
        self.queue.push_back(outgoing);
    }

    pub(crate) fn set_up(&mut self, setup: Setup) {
        match setup {
            Setup::Clear(step) => self.clear.extend_from_slice(step.as_bytes()),
            Setup::Cipher(cipher) => self.cipher = Some(cipher),
            Setup::Complete(cipher, step) => {
                self.cipher = Some(cipher);
                self.push(Outgoing::Reply(step));
            }
        }
    }

    /// Drops all that is waiting.
    pub(crate) fn discard(&mut self) {
        (self.clear, self.queue) = Default::default();
        (self.game.waiting, self.replies.waiting, self.deliveries.waiting) = (0, 0, 0);
    }

    /// Drops the deliveries that their budget would not have admitted, and tells how many.
    pub(crate) fn shed_deliveries(&mut self) -> usize {
        let (before, budget) = (self.queue.len(), &mut self.deliveries);
        budget.waiting = 0;
        self.queue.retain(|outgoing| match outgoing {
            Outgoing::Delivery(_) if budget.is_exceeded() => false,
            Outgoing::Delivery(bytes) => {
                budget.waiting += bytes.len();
                true
            }
            _ => true,
        });
        self.queue.shrink_to_fit();
        before - self.queue.len()
    }

    /// Lays a batch of packets end to end so that the cipher gets them in one call, then spreads
    /// them out into frames. The last packet already lies where its frame needs it, so a batch of
    /// one is never moved.
    fn drain(&mut self, out: &mut Vec<u8>, next: Option<&Cipher>) {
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
            if let Some(tracer) = &mut self.tracer {
                tracer(packet);
            }
            out.extend_from_slice(packet);
            // A whole block and a cut cost less than a fill of varying length.
            out.extend_from_slice(&[0; BLOCK_LEN]);
            out.truncate(end);
        });
        cipher.encrypt_before(&mut out[blocks_at..], next);
        out.push(0);

        self.queue.drain(..count).for_each(|outgoing| {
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
        if self.queue.is_empty() {
            self.queue.shrink_to(IDLE_CAPACITY);
        }
    }

    /// How many packets the next batch has, and their length once padded.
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
        f.debug_struct("Sender").field("waiting_packets", &self.queue.len()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counter_wraps() {
        let config = Config::default();
        let mut sender = Sender::new(Direction::ToClient, &config, Arc::new(()));
        (sender.cipher, sender.counter) = (Cipher::new(b"key!", config.cipher_path).ok(), u32::MAX);
        sender.send(Packet::new(1, &[])).unwrap();
        let mut out = WriteBuffer::new();
        sender.poll_transmit(&mut out);
        assert_eq!(out[5..frame::HEADER_LEN], [0; 4]);
    }
}
