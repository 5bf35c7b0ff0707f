//! A connection's [`Writer`] behind its own lock, and the task that writes it out.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use archext::link::SendError;
use archext::server::{Delivery, DeliveryError, Reply, Writer};
use archext::wire::Packet;
use archext::WriteBuffer;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use tokio::sync::Notify;

use super::peer::Peer;
use super::stream::write_out;

/// How many deliveries may pile up for a writing task that only waits for its turn to run.
pub(super) const MAX_LEAD: u8 = 64;

struct Queue {
    writer: Writer,
    task: Task,
    is_closing: bool,
    /// How many times the connection has left the world.
    visit: u64,
}

/// What the writing task does.
#[derive(Clone, Copy, PartialEq)]
enum Task {
    /// With the number of deliveries since it went to sleep.
    Asleep {
        lead: u8,
    },
    /// It stays so if the socket fails.
    Writing,
    Ended,
}

/// The way to a connection for as long as one character of it is in the world.
#[derive(Clone)]
pub(super) struct Recipient {
    outbox: Arc<Outbox>,
    visit: u64,
}

pub(super) struct Outbox {
    pub(super) peer: Peer,
    queue: Mutex<Queue>,
    /// Wakes the writing task.
    filled: Notify,
    /// Wakes the reading task, if it waits for room.
    drained: Notify,
}

impl Outbox {
    pub(super) fn new(peer: Peer, writer: Writer) -> Self {
        let (filled, drained) = (Notify::new(), Notify::new());
        let queue = Queue { writer, task: Task::Asleep { lead: 0 }, is_closing: false, visit: 0 };
        Self { peer, queue: Mutex::new(queue), filled, drained }
    }

    pub(super) fn recipient(self: &Arc<Self>) -> Recipient {
        Recipient { outbox: Arc::clone(self), visit: self.queue.lock().visit }
    }

    /// From now on, what was routed to the character that left is passed over.
    pub(super) fn end_visit(&self) {
        self.queue.lock().visit += 1;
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
        self.queue.lock().is_closing = true;
        self.filled.notify_one();
    }

    /// The writing task.
    pub(super) async fn write_to(
        &self,
        mut socket: impl AsyncWrite + Unpin,
        stall_timeout: Duration,
    ) -> io::Result<()> {
        let mut out = WriteBuffer::new();
        loop {
            match self.refill(&mut out) {
                Task::Writing => write_out(&mut socket, &mut out, stall_timeout).await?,
                Task::Asleep { .. } => {
                    // An idle connection keeps no buffer.
                    out = WriteBuffer::new();
                    self.filled.notified().await;
                }
                Task::Ended => return Ok(()),
            }
        }
    }

    fn refill(&self, out: &mut WriteBuffer) -> Task {
        let mut queue = self.queue.lock();
        let task = match queue.writer.poll_transmit(out) {
            true => Task::Writing,
            false if queue.is_closing => Task::Ended,
            false => Task::Asleep { lead: 0 },
        };
        queue.task = task;
        drop(queue);
        if task == Task::Writing {
            self.drained.notify_one();
        }
        task
    }
}

impl Recipient {
    pub(super) fn peer(&self) -> Peer {
        self.outbox.peer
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
        let mut queue = self.outbox.queue.lock();
        if queue.visit != self.visit {
            return Some(Ok(()));
        }
        let task = queue.task;
        match &mut queue.task {
            Task::Asleep { lead: MAX_LEAD } => return None,
            Task::Asleep { lead } => *lead += 1,
            Task::Writing | Task::Ended => {}
        }
        let outcome = queue.writer.deliver(delivery);
        drop(queue);
        if task == (Task::Asleep { lead: 0 }) {
            self.outbox.filled.notify_one();
        }
        Some(outcome)
    }
}
