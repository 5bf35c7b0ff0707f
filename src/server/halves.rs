//! An open connection in two halves, for a reading and a writing task.

use alloc::sync::Arc;
use core::sync::atomic::{AtomicBool, Ordering};

use super::gate::Gate;
use super::intake::Intake;
use super::{Delivery, DeliveryError, Output, Reply, Session};
use crate::link::{self, Receiver, Sender};
use crate::wire::Packet;
use crate::{Time, WriteBuffer};

pub(super) fn join(
    receiver: Receiver,
    intake: Intake,
    sender: Sender,
    gate: Gate,
) -> (Reader, Writer) {
    let congested = Arc::new(AtomicBool::new(sender.replies.is_exceeded()));
    let reader = Reader { receiver, intake, congested: Arc::clone(&congested) };
    (reader, Writer { sender, gate, congested })
}

/// The receiving half of a [`Connection`](super::Connection), with its session. It decrypts and
/// answers with no lock held.
///
/// # Polling
///
/// 1. Call [`poll_output`](Self::poll_output) until it gives `None`. Hand each reply to the
///    [`Writer`], and act on each event. An error ends the connection.
/// 2. If [`wants_input`](Self::wants_input), read and call [`handle_input`](Self::handle_input) or
///    [`handle_eof`](Self::handle_eof). If not, wait until the writing task has written something,
///    and go back to step 1.
#[derive(Debug)]
pub struct Reader {
    receiver: Receiver,
    intake: Intake,
    congested: Arc<AtomicBool>,
}

impl Reader {
    /// The session, for the connection's language and grant.
    pub fn session(&self) -> &Session {
        &self.intake.session
    }

    /// The session, to authenticate, enter, leave and relay.
    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.intake.session
    }

    /// Takes bytes that arrived at `now`, split anywhere.
    pub fn handle_input(&mut self, now: Time, bytes: &[u8]) {
        self.intake.note_input(now, &mut self.receiver);
        self.receiver.handle_input(bytes);
    }

    /// The socket has no more to give. What it gave is still delivered.
    pub fn handle_eof(&mut self) {
        self.receiver.handle_eof();
    }

    /// `false` if the last poll paused because the client leaves its replies unread.
    pub fn wants_input(&self) -> bool {
        !self.intake.paused
    }

    /// Parses on to the next reply or event, one frame at a time.
    ///
    /// # Errors
    /// The connection has ended, and every later call says the same.
    pub fn poll_output(&mut self) -> Result<Option<Output>, link::Error> {
        let congested = self.congested.load(Ordering::Acquire);
        self.intake.poll_output(congested, &mut self.receiver)
    }

    /// The next reply, without parsing on. After `enter_world`, it lets you queue LANGUAGE_ACK ahead
    /// of your own first packets in that language.
    #[must_use]
    pub fn poll_reply(&mut self) -> Option<Reply> {
        self.intake.session.poll_reply()
    }
}

/// The sending half of a [`Connection`](super::Connection).
///
/// Put it behind a lock of its own, which whoever has a packet for this client takes. Queueing
/// copies and encrypts nothing. The writing task then calls
/// [`poll_transmit`](Self::poll_transmit), which encrypts about 16 KiB at a time, releases the lock,
/// writes, and wakes the reading task in case it was paused.
///
/// It goes on working after its reader has ended, so that last replies can be written. Let the
/// writing task run often: if a crowd fills the budget for deliveries before it has a turn, even a
/// client that reads promptly loses some.
#[derive(Debug)]
pub struct Writer {
    sender: Sender,
    gate: Gate,
    congested: Arc<AtomicBool>,
}

impl Writer {
    /// Queues a reply of this connection's own [`Reader`]. Replies are never dropped: too many of
    /// them pause the reader.
    pub fn send_reply(&mut self, reply: Reply) {
        self.gate.send_reply(&mut self.sender, reply);
        self.publish_backlog();
    }

    /// Queues a packet of any type but 0x48 and 0xAC.
    ///
    /// # Errors
    /// It has one of those types or is too large, or too much output is waiting. Nothing was queued.
    pub fn send_game_packet(&mut self, packet: Packet) -> Result<(), link::SendError> {
        self.sender.send_game_packet(packet)
    }

    /// Queues an AddOn message for this client.
    ///
    /// # Errors
    /// It does not take AddOn messages, or reads too slowly.
    #[inline]
    pub fn deliver(&mut self, delivery: &Delivery) -> Result<(), DeliveryError> {
        self.gate.deliver(&mut self.sender, delivery)
    }

    /// Refills `out` if it is empty, and tells whether it has bytes to write.
    pub fn poll_transmit(&mut self, out: &mut WriteBuffer) -> bool {
        let has_bytes = self.sender.poll_transmit(out);
        self.publish_backlog();
        has_bytes
    }

    /// Whether [`poll_transmit`](Self::poll_transmit) has something to give.
    pub fn has_output(&self) -> bool {
        self.sender.has_output()
    }

    fn publish_backlog(&self) {
        self.congested.store(self.sender.replies.is_exceeded(), Ordering::Release);
    }
}

/// With its writer gone a reader has no backlog to wait for, and reads on to its own end.
impl Drop for Writer {
    fn drop(&mut self) {
        self.congested.store(false, Ordering::Release);
    }
}
