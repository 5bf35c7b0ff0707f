//! One socket and its sending half, which the connection, its handles and a pump share.

use std::cell::Cell;
use std::future::{poll_fn, Future};
use std::io;
use std::mem::{self, MaybeUninit};
use std::pin::{pin, Pin};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::task::{ready, Context, Poll, Wake, Waker};
use std::time::Duration;

use archext::server::{Reader, Status, Writer};
use archext::{Time, WriteBuffer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::task::coop::unconstrained;

use super::shared::{Shared, Urgency};
use super::End;
use crate::lock;

const READ_LEN: usize = 8 << 10;

/// Closing a socket that has unread input resets it, which can destroy the last output on its way.
/// So after that output, input is discarded until the client closes too, but no longer than this.
const FAREWELL: Duration = Duration::from_secs(2);

thread_local! {
    /// Nearly every write is whole, so all sockets share one buffer, which stays in the cache.
    static SCRATCH: Cell<WriteBuffer> = Cell::default();
}

pub(super) trait Stream: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Stream for T {}

pub(super) struct Line {
    pub(super) shared: Arc<Shared>,
    pub(super) status: Status,
    pub(super) serial: u64,
    pub(super) accepted: Time,
    /// The bytes that wait while the socket is full.
    pub(super) backlog: AtomicUsize,
    is_urgent: AtomicBool,
    /// The reader must look at `io` before it parses on.
    has_news: AtomicBool,
    /// Held for queueing, and for calls on the socket that do not block.
    io: Mutex<Io>,
}

pub(super) struct Io {
    pub(super) writer: Writer,
    /// `None` once it is closed.
    stream: Option<Pin<Box<dyn Stream>>>,
    /// Since when the socket is waited for, and what it has not taken.
    waiting: Option<Box<(Time, WriteBuffer)>>,
    /// When what may wait must be written.
    deadline: Option<Time>,
    last_unhurried: Time,
    is_closing: bool,
    is_shut: bool,
    /// The first cause of the end, if it lies on this side.
    end: Option<End>,
    reader: Option<Waker>,
}

/// By a reply, or by a socket that has room again.
impl Wake for Line {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_urgent.swap(true, SeqCst) {
            self.list(None);
        }
    }
}

impl Line {
    pub(super) fn new(
        shared: &Arc<Shared>,
        status: Status,
        mut writer: Writer,
        stream: Pin<Box<dyn Stream>>,
    ) -> Arc<Self> {
        writer.draw_on(&shared.reserve);
        let line = Arc::new(Self {
            shared: Arc::clone(shared),
            status,
            serial: shared.registry.next_serial(),
            accepted: shared.now(),
            backlog: 0.into(),
            is_urgent: false.into(),
            has_news: false.into(),
            io: Mutex::new(Io {
                writer,
                stream: Some(stream),
                waiting: None,
                deadline: None,
                last_unhurried: Time::ZERO,
                is_closing: false,
                is_shut: false,
                end: None,
                reader: None,
            }),
        });
        lock(&line.io).writer.set_waker(Arc::clone(&line).into());
        line
    }

    pub(super) fn is_stranger(&self) -> bool {
        !self.status.is_authenticated() && !self.status.is_in_world()
    }

    pub(super) fn with_writer<T>(&self, action: impl FnOnce(&mut Writer) -> T) -> T {
        action(&mut lock(&self.io).writer)
    }

    /// Queues something, and sees to it that it is written.
    pub(super) fn queue<T, E>(
        self: &Arc<Self>,
        urgency: Urgency,
        push: impl FnOnce(&mut Writer) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut io = lock(&self.io);
        let queued = push(&mut io.writer)?;
        if io.waiting.is_some() {
            self.account(&mut io);
        } else if io.writer.needs_turn() || !io.writer.has_room_for_game_packets() {
            // Whoever fills a queue writes it out. So no queue grows while a pump awaits its turn.
            self.flush(&mut io);
        } else {
            self.schedule(&mut io, urgency);
            return Ok(queued);
        }
        drop(io);
        self.shared.balance();
        Ok(queued)
    }

    /// Writes, unless what was waiting until `deadline` has left with something else.
    pub(super) fn take_turn(self: &Arc<Self>, deadline: Option<Time>) {
        if deadline.is_none() {
            self.is_urgent.store(false, SeqCst);
        }
        let mut io = lock(&self.io);
        if deadline.is_none() || deadline == io.deadline {
            self.flush(&mut io);
        }
        drop(io);
        self.shared.balance();
    }

    /// Closes after what was sent.
    pub(super) fn close(self: &Arc<Self>) {
        let mut io = lock(&self.io);
        if !mem::replace(&mut io.is_closing, true) {
            io.writer.finish();
            self.tell_reader(&mut io);
            self.wake_by_ref();
        }
    }

    /// Closes at once.
    pub(super) fn cut(self: &Arc<Self>, cause: End) {
        self.release(&mut lock(&self.io), cause);
    }

    pub(super) fn sweep(self: &Arc<Self>) {
        let (mut io, now) = (lock(&self.io), self.shared.now());
        let Some(waited) = io.waiting.as_ref().map(|waiting| now - waiting.0) else { return };
        io.writer.handle_timeout(now);
        if io.writer.was_abandoned() || io.is_shut && waited >= FAREWELL {
            self.release(&mut io, End::Closed);
        } else if waited >= self.shared.options.stall_timeout {
            self.release(&mut io, End::Stalled(self.shared.options.stall_timeout));
        } else {
            self.account(&mut io);
            // It may have drops to report.
            io.reader.iter().for_each(Waker::wake_by_ref);
        }
    }

    pub(super) fn wake_reader(&self) {
        self.tell_reader(&mut lock(&self.io));
    }

    /// Ready once the reader may parse on. A client that leaves the game's answers unread waits as
    /// one does that leaves the protocol's.
    pub(super) fn poll_news(&self, context: &mut Context<'_>, reader: &mut Reader) -> Poll<()> {
        if !self.has_news.load(SeqCst) {
            return Poll::Ready(());
        }
        let mut io = lock(&self.io);
        if io.is_closing {
            reader.finish();
        } else if !io.writer.has_room_for_game_packets() {
            io.note_reader(context);
            return Poll::Pending;
        }
        self.has_news.store(false, SeqCst);
        Poll::Ready(())
    }

    /// Gives the reader the socket's next bytes, or its end, if it wants any.
    pub(super) fn poll_read(&self, context: &mut Context<'_>, reader: &mut Reader) -> Poll<()> {
        let mut space = [MaybeUninit::uninit(); READ_LEN];
        let (mut buffer, mut io) = (ReadBuf::uninit(&mut space), lock(&self.io));
        io.note_reader(context);
        if self.has_news.load(SeqCst) {
            return Poll::Ready(());
        }
        let has_failed = io.end.is_some();
        let Some(stream) = io.stream.as_mut().filter(|_| reader.wants_input()) else {
            return Poll::Pending;
        };
        let mut read = |context: &mut Context<'_>| stream.as_mut().poll_read(context, &mut buffer);
        // After a failed write, what has arrived is still read, and nothing more is waited for.
        let outcome =
            if has_failed { poll_now(context, read) } else { ready!(read(context)).into() };
        if let Poll::Ready(Err(error)) = outcome {
            io.end.get_or_insert(error.into());
        }
        drop(io);
        match buffer.filled() {
            [] => reader.handle_eof(),
            bytes => reader.handle_input(self.shared.now(), bytes),
        }
        Poll::Ready(())
    }

    /// Why the connection has ended, if that was not the input's doing.
    pub(super) fn end(&self) -> Option<End> {
        lock(&self.io).end.clone()
    }

    fn list(self: &Arc<Self>, deadline: Option<Time>) {
        let pumps = &self.shared.pumps;
        pumps[self.serial as usize % pumps.len()].list(self, deadline);
    }

    fn schedule(self: &Arc<Self>, io: &mut Io, urgency: Urgency) {
        let Urgency::MayWait(now) = urgency else { return self.wake_by_ref() };
        let (max_wait, last) =
            (self.shared.options.max_wait, mem::replace(&mut io.last_unhurried, now));
        if io.deadline.is_some() {
            return;
        }
        // A client that hears little would wait for company that does not come.
        if now - last > max_wait.saturating_mul(4) {
            return self.wake_by_ref();
        }
        io.deadline = Some(now + max_wait);
        self.list(io.deadline);
    }

    /// Writes as much as the socket takes.
    fn flush(self: &Arc<Self>, io: &mut Io) {
        io.deadline = None;
        if io.stream.is_none() {
            return;
        }
        let before = io.waiting.take();
        let since = before.as_ref().map(|waiting| waiting.0);
        let (mut out, mut has_moved) =
            (before.map_or_else(|| SCRATCH.take(), |waiting| waiting.1), false);
        let waker = Waker::from(Arc::clone(self));
        let context = &mut Context::from_waker(&waker);
        let outcome = poll_now(context, |context| io.poll_write(context, &mut out, &mut has_moved));
        if outcome.is_pending() {
            let since = since.filter(|_| !has_moved).unwrap_or_else(|| self.shared.now());
            io.waiting = Some(Box::new((since, out)));
        } else {
            out.clear();
            SCRATCH.set(out);
        }
        let waiting_since = io.waiting.as_ref().map(|waiting| waiting.0);
        if since != waiting_since {
            self.shared.registry.watch(self, since, waiting_since);
        }
        match outcome {
            Poll::Ready(_) if io.is_closing => self.release(io, End::Closed),
            Poll::Ready(Err(error)) => {
                io.writer.handle_write_error();
                io.end.get_or_insert(error.into());
                self.tell_reader(io);
            }
            _ => {}
        }
        if since.or(waiting_since).is_some() {
            self.account(io);
        }
    }

    /// Follows a change to the queue of a socket that is full, or has just been.
    fn account(&self, io: &mut Io) {
        let backlog = if io.waiting.is_some() { io.writer.waiting_len() } else { 0 };
        self.shared.registry.change_backlog(self.backlog.swap(backlog, Relaxed), backlog);
        if !io.writer.has_room_for_game_packets() {
            self.has_news.store(true, SeqCst);
        } else if self.has_news.load(SeqCst) {
            self.tell_reader(io);
        }
    }

    fn release(self: &Arc<Self>, io: &mut Io, cause: End) {
        (io.stream, io.is_closing) = (None, true);
        io.end.get_or_insert(cause);
        io.writer.handle_write_error();
        self.shared.registry.watch(self, io.waiting.take().map(|waiting| waiting.0), None);
        self.shared.registry.remove(self);
        self.account(io);
        self.tell_reader(io);
    }

    fn tell_reader(&self, io: &mut Io) {
        self.has_news.store(true, SeqCst);
        io.reader.take().into_iter().for_each(Waker::wake);
    }
}

impl Io {
    fn note_reader(&mut self, context: &Context<'_>) {
        if !self.reader.as_ref().is_some_and(|reader| reader.will_wake(context.waker())) {
            self.reader = Some(context.waker().clone());
        }
    }

    /// Ready once all is written and, on a line that is closing, the client has closed too.
    fn poll_write(
        &mut self,
        context: &mut Context<'_>,
        out: &mut WriteBuffer,
        has_moved: &mut bool,
    ) -> Poll<io::Result<()>> {
        let Some(stream) = &mut self.stream else { return Poll::Ready(Ok(())) };
        if !self.is_shut {
            while self.writer.poll_transmit(out) {
                match ready!(stream.as_mut().poll_write(context, out))? {
                    0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                    written => out.advance(written),
                }
                *has_moved = true;
            }
            if !self.is_closing {
                return stream.as_mut().poll_flush(context);
            }
            ready!(stream.as_mut().poll_shutdown(context))?;
            (self.is_shut, *has_moved) = (true, true);
        }
        let mut space = [MaybeUninit::uninit(); READ_LEN];
        let mut buffer = ReadBuf::uninit(&mut space);
        ready!(stream.as_mut().poll_read(context, &mut buffer))?;
        if buffer.filled().is_empty() {
            return Poll::Ready(Ok(()));
        }
        // One read in each turn, so that a client that floods holds up no other.
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

/// Polls outside the task's budget, so that `Pending` can only come from the socket.
fn poll_now<T>(
    context: &mut Context<'_>,
    poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    pin!(unconstrained(poll_fn(poll))).poll(context)
}
