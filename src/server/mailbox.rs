//! The way from a session to its connection's sending half. The host carries nothing between them,
//! so a reply can be neither lost, nor overtaken, nor given to another client.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use core::mem;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicUsize};
use core::task::Waker;

use spin::Mutex;

use crate::link::Setup;
use crate::wire::Packet;

#[derive(Debug)]
pub(super) enum Mail {
    /// Boxed, since thousands of replies can wait and each would take its size.
    Setup(Box<Setup>),
    Reply(Packet),
}

impl Mail {
    fn packet(&self) -> Option<&Packet> {
        match self {
            Self::Setup(setup) => match &**setup {
                Setup::Cipher(_) => None,
                Setup::Clear(packet) | Setup::Complete(_, packet) => Some(packet),
            },
            Self::Reply(packet) => Some(packet),
        }
    }

    /// What it adds to the backlog. Clear steps do not pass through the sender's queue.
    fn len(&self) -> usize {
        match self {
            Self::Setup(setup) if matches!(**setup, Setup::Clear(_)) => 0,
            _ => self.packet().map_or(0, |packet| packet.as_bytes().len()),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Mailbox {
    has_mail: AtomicBool,
    /// The bytes of replies that were posted, and have not yet left the sending half.
    backlog: AtomicUsize,
    budget: usize,
    /// `no_std` has no other lock. It is held for a few moves, and never while anybody is woken.
    inner: Mutex<Inner>,
}

#[derive(Debug, Default)]
struct Inner {
    mail: VecDeque<Mail>,
    /// How much of `mail` the host was told of.
    announced: usize,
    is_closed: bool,
    writer: Option<Waker>,
    paused_reader: Option<Waker>,
}

impl Mailbox {
    pub(super) fn new(budget: usize) -> Self {
        Self { budget, ..Self::default() }
    }

    /// Tells whether there is still a sending half to take it.
    pub(super) fn post(&self, mail: Mail) -> bool {
        self.post_if(mail, || true)
    }

    /// The same, if `condition` holds. Nothing that follows a change to it can overtake the mail.
    pub(super) fn post_if(&self, mail: Mail, condition: impl FnOnce() -> bool) -> bool {
        let mut inner = self.inner.lock();
        // Set before the test. A writer that queues something after `condition` has changed then
        // waits for this lock, and takes the mail first.
        self.has_mail.store(true, SeqCst);
        if inner.is_closed || !condition() {
            self.has_mail.store(!inner.mail.is_empty(), SeqCst);
            return false;
        }
        self.backlog.fetch_add(mail.len(), SeqCst);
        inner.mail.push_back(mail);
        drop(inner);
        self.wake_writer();
        true
    }

    pub(super) fn has_mail(&self) -> bool {
        self.has_mail.load(SeqCst)
    }

    pub(super) fn take_all(&self) -> VecDeque<Mail> {
        let mut inner = self.inner.lock();
        self.has_mail.store(false, SeqCst);
        inner.announced = 0;
        mem::take(&mut inner.mail)
    }

    /// The oldest reply, for a host that sends it by itself.
    pub(super) fn take_reply(&self) -> Option<Packet> {
        let mail = self.inner.lock().mail.pop_front()?;
        self.note_drained(mail.len());
        let Mail::Reply(packet) = mail else { return None };
        Some(packet)
    }

    /// A copy of the next waiting packet that the host was not told of.
    pub(super) fn announce(&self) -> Option<Packet> {
        let mut inner = self.has_mail().then(|| self.inner.lock())?;
        let packet = inner.mail.get(inner.announced)?.packet().cloned();
        inner.announced += 1;
        packet
    }

    /// Whether the client leaves so many replies unread that its requests must wait.
    pub(super) fn is_congested(&self) -> bool {
        self.backlog.load(SeqCst) > self.budget
    }

    /// What the client did not ask for gets half of the budget, so that it pauses no reader.
    pub(super) fn has_room_to_push(&self) -> bool {
        self.backlog.load(SeqCst) <= self.budget / 2
    }

    pub(super) fn note_drained(&self, len: usize) {
        if self.backlog.fetch_sub(len, SeqCst) > self.budget {
            let reader = self.inner.lock().paused_reader.take();
            wake(reader);
        }
    }

    /// What has been posted is still to be sent.
    pub(super) fn stop_taking(&self) {
        self.inner.lock().is_closed = true;
        self.wake_writer();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.inner.lock().is_closed
    }

    /// The sending half takes nothing more. What it has taken, it notes as drained by itself.
    pub(super) fn close(&self) {
        self.inner.lock().is_closed = true;
        self.note_drained(self.take_all().iter().map(Mail::len).sum());
        let writer = self.inner.lock().writer.take();
        wake(writer);
    }

    pub(super) fn set_writer(&self, waker: Waker) {
        // Dropping a waker runs the host's code, so that waits until the lock is free.
        let _earlier = self.inner.lock().writer.replace(waker);
    }

    pub(super) fn set_paused_reader(&self, waker: Waker) {
        let _earlier = self.inner.lock().paused_reader.replace(waker);
    }

    pub(super) fn wake_writer(&self) {
        let writer = self.inner.lock().writer.clone();
        wake(writer);
    }
}

fn wake(waker: Option<Waker>) {
    if let Some(waker) = waker {
        waker.wake();
    }
}
