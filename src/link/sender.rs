use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::{fmt, mem};

use super::fifo::Fifo;
use super::repeat::Repeat;
use super::write_buffer::{Claimant, Owner};
use super::{frame, Cipher, Config, Direction, SendError, WriteBuffer};
use crate::wire::Packet;

/// One drain takes packets until it has this many bytes: enough to keep the cipher at full speed,
/// and little enough that a lock around the sender is soon free again.
const BATCH_LEN: usize = 16 << 10;
/// A full socket keeps its last batch, which unlike a plain delivery is shared with nobody.
const FRUGAL_BATCH_LEN: usize = 2 << 10;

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
    repeat: Repeat,
    /// The handshake's packets, which go out first and as they are.
    clear: Vec<u8>,
    queue: Fifo<Outgoing>,
    pub(crate) game: Budget,
    pub(crate) replies: Budget,
    pub(crate) deliveries: Budget,
    me: Claimant,
    pub(crate) tracer: Option<Tracer>,
    pub(crate) is_frugal: bool,
}

impl Sender {
    pub(super) fn new(direction: Direction, config: &Config, me: Arc<dyn Owner>) -> Self {
        let budget = |limit| Budget { waiting: 0, limit };
        Self {
            direction,
            max_frame: config.max_frame(direction),
            counter: 0,
            cipher: None,
            repeat: Repeat::default(),
            clear: Vec::new(),
            queue: Fifo::default(),
            game: budget(config.game_budget),
            replies: budget(config.reply_budget),
            deliveries: budget(config.delivery_budget),
            me: me.into(),
            tracer: None,
            is_frugal: false,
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
        out.claim(&mut self.me);
        if out.is_empty() && self.has_output() {
            self.drain(out, next.and_then(|next| next.cipher.as_ref()));
        } else if out.is_empty() {
            out.release(&mut self.me);
        }
        !out.is_empty()
    }

    /// Makes `out` this sender's, and tells how many of its bytes are still to be written.
    pub(crate) fn unwritten(&mut self, out: &mut WriteBuffer) -> usize {
        out.claim(&mut self.me);
        out.len()
    }

    /// Appends every waiting packet to `out`, and tells whether it has bytes to write.
    pub(crate) fn transmit_all(&mut self, out: &mut WriteBuffer) -> bool {
        out.claim(&mut self.me);
        while self.has_output() {
            self.drain(out, None);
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
        outgoing.budget(&mut self.game, &mut self.replies, &mut self.deliveries).waiting +=
            outgoing.as_bytes().len();
        self.queue.push(outgoing);
    }

    /// Asks the processor for the memory that a drain needs first.
    pub(crate) fn expect_use(&self) {
        core::hint::black_box((
            self.counter,
            self.is_frugal,
            self.clear.len(),
            self.me.has_spare(),
        ));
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
        let (before, mut queue) = (self.queue.len(), mem::take(&mut self.queue));
        (self.game.waiting, self.replies.waiting, self.deliveries.waiting) = (0, 0, 0);
        while let Some(outgoing) = queue.pop() {
            if !(matches!(outgoing, Outgoing::Delivery(_)) && self.deliveries.is_exceeded()) {
                self.push(outgoing);
            }
        }
        before - self.queue.len()
    }

    /// Appends the clear steps, and a batch of frames. The packets are laid end to end so that the
    /// cipher gets them in one call, and then spread out into their frames. That takes 44% off a
    /// short delivery in a crowd.
    fn drain(
        &mut self,
        WriteBuffer { bytes: out, lens, .. }: &mut WriteBuffer,
        next: Option<&Cipher>,
    ) {
        if !self.clear.is_empty() {
            out.append(&mut mem::take(&mut self.clear));
        }
        let Some(cipher) = self.cipher.as_ref().filter(|_| !self.queue.is_empty()) else { return };
        let first = out.len() + frame::HEADER_LEN;
        let enough = if self.is_frugal { FRUGAL_BATCH_LEN } else { BATCH_LEN };
        out.reserve(self.waiting_len().min(enough) * 5 / 4);
        out.extend_from_slice(&[0; frame::HEADER_LEN]);
        while out.len() - first < enough {
            let Some(outgoing) = self.queue.pop() else { break };
            let packet = outgoing.as_bytes();
            outgoing.budget(&mut self.game, &mut self.replies, &mut self.deliveries).waiting -=
                packet.len();
            if let Some(tracer) = &mut self.tracer {
                tracer(packet);
            }
            let (start, len) = (out.len(), frame::padded(packet.len()));
            // With room for the closing guard, or a huge packet would make the buffer grow twice.
            out.reserve(len + 1);
            out.extend_from_slice(packet);
            out.resize(start + len, 0);
            lens.push(len);
        }
        self.repeat.run(&mut out[first..], |blocks| cipher.encrypt_before(blocks, next));

        let (mut blocks_end, counter) = (out.len(), self.counter);
        self.counter = counter.wrapping_add(lens.len() as u32);
        out.push(0);
        out.resize(out.len() + (lens.len() - 1) * frame::OVERHEAD, 0);
        while let Some(len) = lens.pop() {
            let (blocks, shift) = (blocks_end - len..blocks_end, lens.len() * frame::OVERHEAD);
            let frame = blocks.start + shift - frame::HEADER_LEN..blocks.end + shift + 1;
            blocks_end = blocks.start;
            if shift > 0 {
                out.copy_within(blocks, frame.start + frame::HEADER_LEN);
            }
            frame::write_guards(
                &mut out[frame],
                self.direction,
                counter.wrapping_add(lens.len() as u32 + 1),
            );
        }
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
