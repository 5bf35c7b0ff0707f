//! A connection's sending half, which anyone with a packet for its client can reach.

use std::sync::Mutex;
use std::time::Duration;

use archext::server::Writer;
use archext::WriteBuffer;
use tokio::io::AsyncWriteExt;
use tokio::net::tcp::WriteHalf;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::game::Result;

pub(super) struct Outbox {
    writer: Mutex<Writer>,
    queued: Notify,
    pub(super) written: Notify,
}

impl Outbox {
    pub(super) fn new(writer: Writer) -> Self {
        Self { writer: Mutex::new(writer), queued: Notify::new(), written: Notify::new() }
    }

    pub(super) fn queue<T>(&self, push: impl FnOnce(&mut Writer) -> T) -> T {
        let outcome = push(&mut self.writer.lock().unwrap());
        self.queued.notify_one();
        outcome
    }

    pub(super) async fn write(&self, mut socket: WriteHalf<'_>) -> Result<()> {
        loop {
            let mut out = WriteBuffer::new();
            // The lock is free again before the write.
            while self.writer.lock().unwrap().poll_transmit(&mut out) {
                timeout(Duration::from_secs(60), socket.write_all(&out)).await??;
                out.clear();
                self.written.notify_one();
            }
            // An idle connection keeps no buffer.
            drop(out);
            self.queued.notified().await;
        }
    }
}
