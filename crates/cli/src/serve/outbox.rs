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

/// How many deliveries may pile up for a writing task that only waits for its turn to run.
const MAX_LEAD: u8 = 64;

struct Queue {
    writer: Writer,
    /// Deliveries since the writing task went to sleep. `None` while it writes, and once it ended.
    lead: Option<u8>,
}

pub(super) struct Outbox {
    pub(super) peer: Peer,
    queue: Mutex<Queue>,
    closing: AtomicBool,
    /// Wakes the writing task.
    filled: Notify,
    /// Wakes the reading task, if it waits for room.
    drained: Notify,
}

impl Outbox {
    pub(super) fn new(peer: Peer, writer: Writer) -> Self {
        let (filled, drained) = (Notify::new(), Notify::new());
        let queue = Mutex::new(Queue { writer, lead: Some(0) });
        Self { peer, queue, closing: AtomicBool::new(false), filled, drained }
    }

    /// Queues a message from any connection's task.
    ///
    /// When a crowd speaks at once, its reading tasks could fill the budget before the writing task
    /// gets a turn, and a client that reads promptly would lose messages. So they let it run first.
    /// They never wait for a socket.
    pub(super) async fn deliver(&self, delivery: &Delivery) -> Result<(), DeliveryError> {
        loop {
            if let Some(outcome) = self.try_deliver(delivery) {
                return outcome;
            }
            tokio::task::yield_now().await;
        }
    }

    fn try_deliver(&self, delivery: &Delivery) -> Option<Result<(), DeliveryError>> {
        let mut queue = self.queue.lock();
        let lead = queue.lead;
        if lead == Some(MAX_LEAD) {
            return None;
        }
        queue.lead = lead.map(|lead| lead + 1);
        let outcome = queue.writer.deliver(delivery);
        drop(queue);
        if lead == Some(0) {
            self.filled.notify_one();
        }
        Some(outcome)
    }

    /// Queues a reply, which leaves with the others of its read at the next [`flush`](Self::flush).
    pub(super) fn send_reply(&self, reply: Reply) {
        self.queue.lock().writer.send_reply(reply);
    }

    /// The same for a game packet. It waits for room, so that none is ever dropped.
    pub(super) async fn send_game_packet(&self, packet: Packet) -> Result<(), SendError> {
        loop {
            let outcome = self.queue.lock().writer.send_game_packet(packet.clone());
            match outcome {
                Err(SendError::Full) => self.wait_for_room().await,
                outcome => return outcome,
            }
        }
    }

    pub(super) fn flush(&self) {
        if self.queue.lock().writer.has_output() {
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
            while self.refill(&mut out, is_last_round) {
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

    fn refill(&self, out: &mut WriteBuffer, is_last_round: bool) -> bool {
        let mut queue = self.queue.lock();
        let has_bytes = queue.writer.poll_transmit(out);
        queue.lead = (!has_bytes && !is_last_round).then_some(0);
        drop(queue);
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use archext::server::{Config, Connection, Event};
    use archext::{client, Channel, Limits, Role, Time};

    use super::*;

    fn negotiated_writer() -> Writer {
        let (now, mut out) = (Time::ZERO, WriteBuffer::new());
        let mut server =
            Connection::new(Config::default().into(), Role::World, [1; 32].into(), now);
        let mut client = client::Connection::new(client::Config::default());
        client.connect(Role::World, [2; 32].into(), now);
        loop {
            client.poll_transmit(now, &mut out);
            server.handle_input(now, &out);
            out.clear();
            while let Some(event) = server.poll_event().unwrap() {
                if let Event::Negotiated(_) = event {
                    return server.split().unwrap().1;
                }
            }
            server.poll_transmit(&mut out);
            client.handle_input(now, &out);
            out.clear();
            while client.poll_event().unwrap().is_some() {}
        }
    }

    /// Delivers many times the budget, on one thread, and counts what was dropped.
    async fn drops(socket: impl AsyncWrite + Unpin + Send + 'static) -> usize {
        let peer = Peer { address: ([127, 0, 0, 1], 1).into(), role: Role::World };
        let outbox = Arc::new(Outbox::new(peer, negotiated_writer()));
        let shared = Arc::clone(&outbox);
        tokio::spawn(async move { shared.write_to(socket, Duration::MAX).await });
        let prefix = "AC.Test".parse().unwrap();
        let delivery =
            Delivery::from_server(Limits::default(), prefix, Channel::Say, None, &[0; 255])
                .unwrap();
        let mut drops = 0;
        for _ in 0..2000 {
            drops += usize::from(outbox.deliver(&delivery).await.is_err());
        }
        drops
    }

    #[tokio::test]
    async fn senders_wait_for_the_writing_task_but_never_for_its_socket() {
        assert_eq!(drops(tokio::io::sink()).await, 0);
        let (socket, other_end) = tokio::io::duplex(1);
        assert!(drops(socket).await > 1000, "the other end never reads");
        drop(other_end);
        assert!(drops(tokio::io::duplex(1).0).await > 1000, "the other end is gone");
    }
}
