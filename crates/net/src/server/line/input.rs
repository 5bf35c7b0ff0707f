//! The reading side of a line, which only its connection's task uses.

use std::future::Future;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::Arc;
use std::task::{ready, Context, Poll};
use std::time::Duration;

use archext::server::Reader;
use tokio::io::ReadBuf;
use tokio::time::{sleep, Sleep};

use super::{Io, Line, READ_LEN};
use crate::lock;

/// After a failed write, what has arrived is still read. The runtime may not have heard of it yet,
/// and the stream may never report an end of its own, so the input ends after this long.
const LAST_CALL: Duration = Duration::from_millis(250);

pub(in crate::server) enum Input {
    Open,
    /// Writing has failed.
    Ending(Pin<Box<Sleep>>),
    /// The stream is not read again.
    Ended,
}

impl Input {
    /// Ready once the reader may parse on. A client that leaves the game's answers unread waits as
    /// one does that leaves the protocol's.
    pub(in crate::server) fn poll_news(
        &mut self,
        context: &mut Context<'_>,
        line: &Line,
        reader: &mut Reader,
    ) -> Poll<()> {
        if !line.has_news.load(SeqCst) {
            return Poll::Ready(());
        }
        let mut io = lock(&line.io);
        if io.is_closing {
            reader.finish();
            *self = Self::Ended;
        } else if !io.writer.has_room_for_game_packets() {
            io.note_reader(context);
            return Poll::Pending;
        } else if io.end.is_some() && matches!(self, Self::Open) {
            *self = Self::Ending(Box::pin(sleep(LAST_CALL)));
        }
        line.has_news.store(false, SeqCst);
        Poll::Ready(())
    }

    /// Gives the reader the socket's next bytes, or its end, if it wants any. Also ready with news.
    pub(in crate::server) fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        line: &Arc<Line>,
        reader: &mut Reader,
    ) -> Poll<()> {
        let mut space = [MaybeUninit::uninit(); READ_LEN];
        let (mut buffer, mut io) = (ReadBuf::uninit(&mut space), lock(&line.io));
        io.note_reader(context);
        if line.has_news.load(SeqCst) {
            return Poll::Ready(());
        }
        let is_wanted = reader.wants_input() && !matches!(self, Self::Ended);
        let Some(stream) = io.stream.as_mut().filter(|_| is_wanted) else { return Poll::Pending };
        match (stream.as_mut().poll_read(context, &mut buffer), &mut *self) {
            (Poll::Ready(Ok(())), _) => {}
            (Poll::Ready(Err(error)), _) => _ = io.end.get_or_insert(error.into()),
            (Poll::Pending, Self::Ending(last_call)) => ready!(last_call.as_mut().poll(context)),
            (Poll::Pending, _) => return Poll::Pending,
        }
        drop(io);
        if buffer.filled().is_empty() {
            reader.handle_eof();
            *self = Self::Ended;
        } else {
            reader.handle_input(line.shared.now(), buffer.filled());
        }
        if buffer.remaining() == 0 {
            // The answers to a flood must not pile up unseen while a pump awaits its turn.
            line.take_turn(None);
        }
        Poll::Ready(())
    }
}

impl Io {
    fn note_reader(&mut self, context: &Context<'_>) {
        if !self.reader.as_ref().is_some_and(|reader| reader.will_wake(context.waker())) {
            self.reader = Some(context.waker().clone());
        }
    }
}
