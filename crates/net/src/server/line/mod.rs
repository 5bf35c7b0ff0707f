//! One socket and its sending half, which the connection, its handles and a pump share.

mod input;

use std::future::{poll_fn, Future};
use std::io;
use std::mem::{self, MaybeUninit};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::pin::{pin, Pin};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::task::{ready, Context, Poll, Wake, Waker};
use std::time::Duration;

use archext::server::{Status, Writer};
use archext::{Time, WriteBuffer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::task::coop::unconstrained;

use super::shared::{Shared, Urgency};
use super::End;
use crate::lock;
pub(super) use input::Input;

const READ_LEN: usize = 8 << 10;

/// Closing a socket that has unread input resets it, which can destroy the last output on its way.
/// So after that output, input is discarded until the client closes too, but no longer than this.
const FAREWELL: Duration = Duration::from_secs(2);

pub(super) trait Stream: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Stream for T {}

pub(super) struct Line {
    pub(super) shared: Arc<Shared>,
    pub(super) status: Status,
    pub(super) serial: u64,
    pub(super) accepted: Time,
    /// The memory that output takes while the socket is full.
    pub(super) backlog: AtomicUsize,
    is_urgent: AtomicBool,
    /// The reader must look at `io` before it parses on.
    has_news: AtomicBool,
    /// Held for queueing, and for calls on the socket that do not block.
    io: Mutex<Io>,
}

struct Io {
    writer: Writer,
    /// `None` once it is closed.
    stream: Option<Pin<Box<dyn Stream>>>,
    /// Exists while the socket is waited for.
    waiting: Option<Box<Waiting>>,
    /// When what may wait must be written.
    deadline: Option<Time>,
    last_unhurried: Time,
    is_closing: bool,
    is_shut: bool,
    /// The first cause of the end, if it lies on this side.
    end: Option<End>,
    reader: Option<Waker>,
}

struct Waiting {
    /// When the socket last took anything.
    since: Time,
    batch: Batch,
}

/// Encrypted bytes on their way out.
#[derive(Default)]
struct Batch {
    out: WriteBuffer,
    /// What is written of it takes memory until the rest is.
    written: usize,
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
        !self.status.is_authenticated() && !self.status.has_entered_world()
    }

    pub(super) fn is_closing(&self) -> bool {
        lock(&self.io).is_closing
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
        if io.waiting.is_some() {
            // If the process was paused, the socket may have had room for a long time.
            self.flush(&mut io);
        }
        let Some(waited) = io.waiting.as_ref().map(|waiting| now - waiting.since) else { return };
        io.writer.handle_timeout(now);
        if io.writer.was_abandoned() || io.is_shut && waited >= FAREWELL {
            self.release(&mut io, End::Closed);
        } else if waited >= self.shared.options.stall_timeout {
            self.release(&mut io, End::Stalled(self.shared.options.stall_timeout));
        } else {
            self.account(&mut io);
            // It may have drops to report.
            if let Some(reader) = &io.reader {
                reader.wake_by_ref();
            }
        }
    }

    pub(super) fn wake_reader(&self) {
        self.tell_reader(&mut lock(&self.io));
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
        io.writer.set_frugal(self.shared.is_short_of_room());
        let before = io.waiting.take();
        let since = before.as_ref().map(|waiting| waiting.since);
        let (mut batch, mut has_moved) = (before.map(|it| it.batch).unwrap_or_default(), false);
        let waker = Waker::from(Arc::clone(self));
        // Outside the task's budget, so that `Pending` can only come from the socket.
        let write = poll_fn(|context| io.poll_write(context, &mut batch, &mut has_moved));
        let write = || pin!(unconstrained(write)).poll(&mut Context::from_waker(&waker));
        // The host's trace and stream run here, in a task that writes for other connections too.
        let outcome = catch_unwind(AssertUnwindSafe(write))
            .unwrap_or_else(|_| Poll::Ready(Err(io::Error::other("writing has panicked"))));
        if outcome.is_pending() {
            let since = since.filter(|_| !has_moved).unwrap_or_else(|| self.shared.now());
            // Its room may date from a larger batch, and no limit counts that.
            batch.out.shrink_to_fit();
            io.waiting = Some(Box::new(Waiting { since, batch }));
        }
        let waiting_since = io.waiting.as_ref().map(|waiting| waiting.since);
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
        let backlog =
            io.waiting.as_ref().map_or(0, |it| io.writer.waiting_memory() + it.batch.written);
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
        self.shared.registry.watch(self, io.waiting.take().map(|waiting| waiting.since), None);
        self.shared.registry.remove(self);
        self.account(io);
        self.tell_reader(io);
    }

    fn tell_reader(&self, io: &mut Io) {
        self.has_news.store(true, SeqCst);
        if let Some(reader) = io.reader.take() {
            reader.wake();
        }
    }
}

impl Io {
    /// Ready once all is written and, on a line that is closing, the client has closed too.
    fn poll_write(
        &mut self,
        context: &mut Context<'_>,
        Batch { out, written }: &mut Batch,
        has_moved: &mut bool,
    ) -> Poll<io::Result<()>> {
        let Some(stream) = &mut self.stream else { return Poll::Ready(Ok(())) };
        if !self.is_shut {
            while self.writer.poll_transmit(out) {
                let len = ready!(stream.as_mut().poll_write(context, out))?;
                if len == 0 {
                    return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
                }
                out.advance(len);
                (*written, *has_moved) = (if out.is_empty() { 0 } else { *written + len }, true);
            }
            ready!(stream.as_mut().poll_flush(context))?;
            if !self.is_closing {
                return Poll::Ready(Ok(()));
            }
            // The answer that the host still owes will wake this line.
            if !self.writer.has_finished() {
                return Poll::Pending;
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
