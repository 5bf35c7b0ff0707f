//! Reading from a socket, and writing to it.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{ready, Poll};
use std::time::Duration;

use archext::WriteBuffer;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::time::timeout;

/// What one connection may have parsed before the others get their turn.
const READ_LEN: usize = 4 << 10;

/// Gives `take` the next bytes, or none at the end, and tells how many. The buffer lives only while
/// bytes are there, so a connection that waits has none. If it is cancelled, nothing was read.
pub(super) async fn read(
    socket: &mut (impl AsyncRead + Unpin),
    mut take: impl FnMut(&[u8]),
) -> io::Result<usize> {
    poll_fn(|context| {
        let mut space = [MaybeUninit::uninit(); READ_LEN];
        let mut buffer = ReadBuf::uninit(&mut space);
        ready!(Pin::new(&mut *socket).poll_read(context, &mut buffer))?;
        take(buffer.filled());
        Poll::Ready(Ok(buffer.filled().len()))
    })
    .await
}

/// Lets other connections run after a read that filled the buffer.
pub(super) async fn take_turns(len: usize) {
    if len == READ_LEN {
        tokio::task::yield_now().await;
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
