//! A stream in memory that a test can watch and break.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::Arc;
use std::task::{ready, Context, Poll};

use tokio::io::{duplex, AsyncRead, AsyncWrite, DuplexStream, ReadBuf};

#[derive(Default)]
pub(crate) struct Probe {
    pub(crate) writes: AtomicUsize,
    pub(crate) fails_writes: AtomicBool,
    /// So many reads find nothing, as when the runtime has not yet heard of what has arrived.
    pub(crate) blind_reads: AtomicUsize,
}

pub(crate) struct Probed {
    stream: DuplexStream,
    probe: Arc<Probe>,
    ends_read: usize,
}

/// The server's end, the client's, and the probe on the first. Each way holds `room` bytes.
pub(crate) fn probed(room: usize) -> (Probed, DuplexStream, Arc<Probe>) {
    let ((stream, far), probe) = (duplex(room), Arc::default());
    (Probed { stream, probe: Arc::clone(&probe), ends_read: 0 }, far, probe)
}

impl AsyncRead for Probed {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.probe.blind_reads.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok() {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.ends_read += usize::from(buffer.filled().is_empty());
        assert!(self.ends_read <= 2, "the driver reads on past the end");
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Probed {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.probe.fails_writes.load(SeqCst) {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        let written = ready!(Pin::new(&mut self.stream).poll_write(context, bytes));
        self.probe.writes.fetch_add(1, SeqCst);
        Poll::Ready(written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
