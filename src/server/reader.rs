use alloc::boxed::Box;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::task::{Context, Poll};

use super::arrivals::Arrivals;
use super::mailbox::{Mail, Mailbox};
use super::{Event, Output, Reply, Session};
use crate::link::{self, Receiver, Screen, Verdict};
use crate::wire::Packet;
use crate::Time;

/// The receiving half of a [`Connection`](super::Connection), with its session. It shakes hands,
/// decrypts and answers with no lock of the host's held, and queues its own replies.
///
/// # Polling
///
/// 1. Call [`poll_event`](Self::poll_event) until it gives `None`, and act on each event. An error
///    ends the input; then [finish](super::Writer::finish) the writer.
/// 2. If [`wants_input`](Self::wants_input), read and call [`handle_input`](Self::handle_input) or
///    [`handle_eof`](Self::handle_eof). Wait no longer than [`poll_timeout`](Self::poll_timeout).
///    If not, wait with [`poll_ready`](Self::poll_ready), and go back to step 1.
///
/// A host that wakes its writing task by other means than a `Waker` takes
/// [`poll_output`](Self::poll_output) in step 1, which also tells when there is a reply to write.
#[derive(Debug)]
pub struct Reader {
    receiver: Receiver,
    session: Session,
    screen: Screen,
    arrivals: Arrivals,
    /// Stays set until the next poll, also when the backlog has gone. So a host never waits on its
    /// socket while whole frames lie unparsed.
    is_paused: bool,
    reported_drops: u64,
}

impl Reader {
    pub(super) fn new(receiver: Receiver, session: Session) -> Self {
        let (screen, arrivals) = Default::default();
        Self { receiver, session, screen, arrivals, is_paused: false, reported_drops: 0 }
    }

    /// The session, for the connection's status and texts.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The session, to authenticate, enter, leave and relay.
    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.session
    }

    /// Gives `judge` a say over each packet after the handshake, 0xAC too, before the session acts
    /// on it. It is told when the packet arrived.
    pub fn screen(&mut self, judge: impl FnMut(Time, &Packet) -> Verdict + Send + Sync + 'static) {
        self.screen.0 = Some(Box::new(judge));
    }

    /// Takes bytes that arrived at `now`, split anywhere.
    pub fn handle_input(&mut self, now: Time, bytes: &[u8]) {
        self.arrivals.note(now, &self.receiver);
        self.receiver.handle_input(bytes);
        let mailbox = &self.session.status.0.mailbox;
        self.receiver.shake_hands(now, |setup| _ = mailbox.post(Mail::Setup(Box::new(setup))));
    }

    /// The socket has no more to give. What it gave is still delivered.
    pub fn handle_eof(&mut self) {
        self.receiver.handle_eof();
    }

    /// Ends the input here, with [`link::Error::Closed`]. What was not yet parsed is dropped.
    pub fn finish(&mut self) {
        self.receiver.fail(link::Error::Closed);
    }

    /// `false` while the client leaves its replies unread, while 64 KiB of input wait to be polled,
    /// and after the end.
    pub fn wants_input(&self) -> bool {
        !self.is_paused && !self.session.status.has_ended() && self.receiver.wants_input()
    }

    /// Ready once polling can go on, which is when the client has read enough of its replies.
    pub fn poll_ready(&self, context: &mut Context<'_>) -> Poll<()> {
        self.mailbox().set_paused_reader(context.waker().clone());
        if self.must_pause() {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }

    /// When the handshake runs out of time. After it there is no deadline.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.receiver.poll_timeout()
    }

    /// Tells the time. Calling early or often does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        self.receiver.handle_timeout(now);
    }

    /// Parses on to the next event, one frame at a time.
    ///
    /// # Errors
    /// The input has ended, and every later call says the same.
    pub fn poll_event(&mut self) -> Result<Option<Event>, link::Error> {
        if self.session.status.has_ended() {
            // The link repeats its error. Nothing follows it, whatever the host tells the session.
            self.receiver.poll_event()?;
        }
        loop {
            if let Some(event) = self.poll_queued_event() {
                return Ok(Some(event));
            }
            self.is_paused = self.must_pause();
            if self.is_paused {
                return Ok(None);
            }
            let arrival = |receiver: &Receiver| self.arrivals.of_last_frame(receiver);
            match self.screen.poll_event(&mut self.receiver, arrival) {
                Ok(Some(event)) => {
                    let arrival = self.arrivals.of_last_frame(&self.receiver);
                    if let Some(event) = self.session.handle_link_event(arrival, event) {
                        return Ok(Some(event));
                    }
                }
                Ok(None) => {
                    self.arrivals = Arrivals::default();
                    return Ok(None);
                }
                Err(error) => {
                    self.session.status.0.has_ended.store(true, SeqCst);
                    return Err(error);
                }
            }
        }
    }

    /// The next event that needs no further packet, for a host that is holding the input back.
    pub fn poll_queued_event(&mut self) -> Option<Event> {
        let event = self.session.take_event();
        event.or_else(|| self.take_unreported_drops().map(Event::DeliveriesDropped))
    }

    /// As [`poll_event`](Self::poll_event), and it also tells of each reply that was queued for the
    /// writer, which is then due for its turn.
    ///
    /// # Errors
    /// The input has ended, and every later call says the same.
    pub fn poll_output(&mut self) -> Result<Option<Output>, link::Error> {
        if let Some(reply) = self.poll_reply() {
            return Ok(Some(Output::Reply(reply)));
        }
        let polled = self.poll_event();
        let Some(reply) = self.poll_reply() else { return Ok(polled?.map(Output::Event)) };
        if let Ok(Some(event)) = polled {
            self.session.events.push_front(event);
        }
        Ok(Some(Output::Reply(reply)))
    }

    /// The next reply that [`poll_output`](Self::poll_output) would tell of, without parsing on.
    #[must_use]
    pub fn poll_reply(&mut self) -> Option<Reply> {
        self.mailbox().announce().map(Reply)
    }

    /// Whether the input has ended, though the host may not have polled that yet.
    pub(crate) fn has_stopped(&self) -> bool {
        self.receiver.has_failed()
    }

    fn mailbox(&self) -> &Mailbox {
        &self.session.status.0.mailbox
    }

    fn must_pause(&self) -> bool {
        self.mailbox().is_congested() && !self.has_stopped()
    }

    fn take_unreported_drops(&mut self) -> Option<u64> {
        let unreported = self.session.status.0.dropped.load(Relaxed) - self.reported_drops;
        self.reported_drops += unreported;
        (unreported > 0).then_some(unreported)
    }
}
