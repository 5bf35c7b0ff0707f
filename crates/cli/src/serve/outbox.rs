//! A connection's [`Writer`] behind its own lock, and the task that writes it out.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use archext::link::SendError;
use archext::server::{Delivery, DeliveryError, Reply, Writer};
use archext::wire::Packet;
use archext::WriteBuffer;
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::connection::Peer;

pub(super) struct Outbox {
    pub(super) peer: Peer,
    writer: Mutex<Writer>,
    closing: AtomicBool,
    /// Wakes the writing task.
    filled: Notify,
    /// Wakes the reading task, if it waits for room.
    drained: Notify,
}

impl Outbox {
    pub(super) fn new(peer: Peer, writer: Writer) -> Self {
        let (filled, drained) = (Notify::new(), Notify::new());
        Self { peer, writer: Mutex::new(writer), closing: AtomicBool::new(false), filled, drained }
    }

    /// Queues a message from any connection's task.
    pub(super) fn deliver(&self, delivery: &Delivery) -> Result<(), DeliveryError> {
        let mut writer = self.writer.lock();
        // Whoever queued what is waiting sees to the waking.
        let was_idle = !writer.has_output();
        writer.deliver(delivery)?;
        drop(writer);
        if was_idle {
            self.filled.notify_one();
        }
        Ok(())
    }

    /// Queues a reply, which leaves with the others of its read at the next [`flush`](Self::flush).
    pub(super) fn send_reply(&self, reply: Reply) {
        self.writer.lock().send_reply(reply);
    }

    /// The same for a game packet. It waits for room, so that none is ever dropped.
    pub(super) async fn send_game_packet(&self, packet: Packet) -> Result<(), SendError> {
        loop {
            let outcome = self.writer.lock().send_game_packet(packet.clone());
            match outcome {
                Err(SendError::Full) => self.wait_for_room().await,
                outcome => return outcome,
            }
        }
    }

    pub(super) fn flush(&self) {
        if self.writer.lock().has_output() {
            self.filled.notify_one();
        }
    }

    /// Waits until some output has left the queue. It may end early.
    pub(super) async fn wait_for_room(&self) {
        self.flush();
        self.drained.notified().await;
    }

    /// Has the writing task end once it has written what is queued.
    pub(super) fn close(&self) {
        self.closing.store(true, Ordering::Release);
        self.filled.notify_one();
    }

    /// The writing task.
    pub(super) async fn write_to(
        &self,
        mut socket: impl AsyncWrite + Unpin,
        stall_timeout: Duration,
    ) -> io::Result<()> {
        loop {
            let is_last_round = self.closing.load(Ordering::Acquire);
            let mut out = WriteBuffer::new();
            while self.refill(&mut out) {
                write_out(&mut socket, &mut out, stall_timeout).await?;
            }
            if is_last_round {
                return Ok(());
            }
            // An idle connection keeps no buffer.
            drop(out);
            self.filled.notified().await;
        }
    }

    fn refill(&self, out: &mut WriteBuffer) -> bool {
        let has_bytes = self.writer.lock().poll_transmit(out);
        if has_bytes {
            self.drained.notify_one();
        }
        has_bytes
    }
}

/// Writes all of `out`, unless the client takes none of it for `stall_timeout`.
pub(super) async fn write_out(
    socket: &mut (impl AsyncWrite + Unpin),
    out: &mut WriteBuffer,
    stall_timeout: Duration,
) -> io::Result<()> {
    let stalled = |_| io::Error::other(format!("the client read nothing for {stall_timeout:?}"));
    while !out.is_empty() {
        match timeout(stall_timeout, socket.write(out)).await.map_err(stalled)?? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => out.advance(written),
        }
    }
    Ok(())
}
