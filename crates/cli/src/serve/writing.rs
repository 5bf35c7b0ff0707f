//! The writing task, as the reading task sees it.

use std::future::Future;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWrite;
use tokio::task::JoinHandle;

use super::outbox::Outbox;

/// `None` once its failure has been told.
pub(super) struct Writing(Option<JoinHandle<io::Result<()>>>);

impl Writing {
    pub(super) fn start(
        outbox: Arc<Outbox>,
        socket: impl AsyncWrite + Unpin + Send + 'static,
        stall_timeout: Duration,
    ) -> Self {
        Self(Some(tokio::spawn(async move { outbox.write_to(socket, stall_timeout).await })))
    }

    /// Gives up on `work` if it has to wait and the writing task has ended.
    pub(super) async fn unless_failed<T>(
        &mut self,
        work: impl Future<Output = T>,
    ) -> io::Result<T> {
        tokio::select! {
            biased;
            outcome = work => Ok(outcome),
            ended = self.finish() => ended.and(Err(io::ErrorKind::NotConnected.into())),
        }
    }

    /// Waits until the task has failed, or has written the last of a closed outbox.
    pub(super) async fn finish(&mut self) -> io::Result<()> {
        let Some(task) = &mut self.0 else { return Ok(()) };
        let outcome = task.await;
        self.0 = None;
        outcome?
    }
}
