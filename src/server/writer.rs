use alloc::boxed::Box;
use alloc::sync::Arc;
use core::mem;
use core::sync::atomic::Ordering::Relaxed;
use core::task::{Context, Poll, Waker};
use core::time::Duration;

use super::debt::Intake;
use super::mailbox::{Mail, Mailbox};
use super::{Delivery, Reply, Reserve, Status};
use crate::link::{self, Outgoing, Sender};
use crate::values::Timer;
use crate::wire::Packet;
use crate::{Time, WriteBuffer};

/// So many packets may wait for a turn. In a crowd every queue grows to this, so it bounds memory.
const MAX_LEAD: usize = 64;

/// What a lagging writer draws for its [`WriteBuffer`], which holds about one batch.
const BUFFER_LEN: usize = 16 << 10;

/// What a waiting packet takes besides its bytes. For a small reply, that is most of its memory.
const PACKET_OVERHEAD: usize = 64;

/// Why a [`Delivery`] was not queued. The connection is unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeliveryError {
    /// The connection was not granted `addon-msg`, or has ended.
    #[error("the connection does not take AddOn messages")]
    NotGranted,
    /// The message was routed to a character that has left this connection since.
    #[error("the character that the message was for has left the world")]
    Left,
    /// The client reads too slowly, so the budget for deliveries is exceeded.
    #[error("the client reads too slowly; {total} AddOn messages for it were dropped so far")]
    Dropped {
        /// How many were dropped on this connection, this one included.
        total: u64,
    },
}

/// The sending half of a [`Connection`](super::Connection). Its session's replies reach it by
/// themselves, and keep their place among the host's packets.
///
/// Put it behind a lock of its own, which whoever has a packet for this client takes. Queueing
/// copies and encrypts nothing. The writing task waits with [`poll_ready`](Self::poll_ready) and
/// calls [`poll_transmit`](Self::poll_transmit), which encrypts about 16 KiB at a time. It releases
/// the lock before it writes.
///
/// It goes on working after its reader has ended, so that the last output can be written.
#[derive(Debug)]
pub struct Writer {
    sender: Sender,
    status: Status,
    state: State,
    /// Given up when the writer takes nothing new.
    intake: Option<Arc<Intake>>,
    /// What the last `poll_transmit` left with the host.
    unwritten: usize,
    /// `poll_ready` has found nothing, so the next packet must wake its caller.
    is_asleep: bool,
    /// The last batch did not catch up within `lag_timeout`.
    is_stalled: bool,
    /// How much of `reserve` is in use here.
    drawn: usize,
    reserve: Option<Reserve>,
    /// Exists while the socket is waited for.
    timer: Option<Box<Timer>>,
    lag_timeout: Duration,
    close_timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Open,
    /// It takes nothing new, and gives what it has.
    Finishing,
    /// The socket is broken.
    Failed,
    /// The socket took too long over the last output.
    Abandoned,
}

impl Writer {
    pub(super) fn new(sender: Sender, intake: Arc<Intake>, config: &link::Config) -> Self {
        Self {
            sender,
            status: intake.0.clone(),
            intake: Some(intake),
            state: State::Open,
            unwritten: 0,
            is_asleep: false,
            is_stalled: false,
            drawn: 0,
            reserve: None,
            timer: None,
            lag_timeout: config.lag_timeout,
            close_timeout: config.close_timeout,
        }
    }

    /// Lets this writer go past its budget for deliveries while its socket is full. It then has
    /// deadlines: see [`poll_timeout`](Self::poll_timeout).
    pub fn draw_on(&mut self, reserve: &Reserve) {
        self.set_drawn(0);
        self.reserve = Some(reserve.clone());
        self.review();
    }

    /// Has `tracer` see each plain packet as it is encrypted. It must not use this connection.
    pub fn trace(&mut self, tracer: impl FnMut(&[u8]) + Send + Sync + 'static) {
        self.sender.tracer = Some(Box::new(tracer));
    }

    /// Takes in the reply of which [`Reader::poll_output`](super::Reader::poll_output) has told.
    /// A writer takes only its own session's replies, so another's does no harm.
    pub fn send_reply(&mut self, _told: Reply) {
        self.collect();
    }

    /// Queues a packet of any type but 0x48 and 0xAC.
    ///
    /// # Errors
    /// The connection is not open, the packet has one of those types or is too large, or too much
    /// output is waiting. Nothing was queued.
    pub fn send_game_packet(&mut self, packet: Packet) -> Result<(), link::SendError> {
        if self.state != State::Open {
            return Err(link::SendError::NotOpen);
        }
        self.collect();
        self.sender.send_game_packet(packet)?;
        self.wake();
        Ok(())
    }

    /// Queues an AddOn message for this client.
    ///
    /// # Errors
    /// It does not take AddOn messages, its character has left, or it reads too slowly. Drops also
    /// come as [`Event::DeliveriesDropped`](super::Event::DeliveriesDropped).
    pub fn deliver(&mut self, delivery: &Delivery) -> Result<(), DeliveryError> {
        if self.state != State::Open || !self.status.grant().addon_messages() {
            return Err(DeliveryError::NotGranted);
        }
        if !self.status.is_within(delivery.reach) {
            return Err(DeliveryError::Left);
        }
        if self.sender.deliveries.is_exceeded() && !self.may_overdraw(delivery)
            || self.is_stalled && self.sender.is_frugal
        {
            return Err(DeliveryError::Dropped { total: self.count_dropped(1) });
        }
        self.collect();
        self.sender.push(Outgoing::Delivery(Arc::clone(&delivery.packet)));
        self.review();
        self.wake();
        Ok(())
    }

    /// Saves memory, for a host that has many full sockets. Output is then encrypted about 2 KiB at
    /// a time. [There is no room](Self::has_room_for_game_packets) past 16 KiB of game packets and
    /// replies. A client that has lagged past `lag_timeout` gets no AddOn messages until it has
    /// caught up.
    pub fn set_frugal(&mut self, is_frugal: bool) {
        self.sender.is_frugal = is_frugal;
    }

    /// Whether much has been queued since the socket last took everything. Give this writer its
    /// turn at [`poll_transmit`](Self::poll_transmit) before you deliver more, and then only a
    /// client whose socket is full can lose a message.
    pub fn needs_turn(&self) -> bool {
        self.unwritten == 0
            && (self.sender.queue_len() >= MAX_LEAD || self.sender.deliveries.is_exceeded())
    }

    /// Whether at most half of the budget for game packets is in use. A host that answers game
    /// packets stops reading while this is `false`, and so never runs out of that budget.
    pub fn has_room_for_game_packets(&self) -> bool {
        let Sender { game, replies, is_frugal, .. } = &self.sender;
        game.is_within_half() && !(*is_frugal && game.waiting + replies.waiting > BUFFER_LEN)
    }

    /// Whether it is drawing on its [`Reserve`].
    pub fn is_lagging(&self) -> bool {
        self.drawn > 0
    }

    /// Whether [`poll_transmit`](Self::poll_transmit) has something new to give.
    pub fn has_output(&self) -> bool {
        self.sender.has_output() || self.mailbox().has_mail()
    }

    /// About how much memory its unwritten output takes, apart from the deliveries that the
    /// [`Reserve`] counts.
    pub fn waiting_memory(&self) -> usize {
        let in_reserve = if self.is_lagging() { self.sender.deliveries.waiting } else { 0 };
        self.sender.waiting_len() + self.unwritten - in_reserve
            + self.sender.queue_len() * PACKET_OVERHEAD
    }

    /// Ready once there is output, or this writer [has finished](Self::has_finished).
    pub fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.set_waker(context.waker().clone());
        self.is_asleep = !self.has_output() && !self.mailbox().is_closed();
        if self.is_asleep {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }

    /// Has `waker` woken by each reply and push, for a host that keeps track of what it queues here
    /// by itself and so has no use for [`poll_ready`](Self::poll_ready).
    pub fn set_waker(&mut self, waker: Waker) {
        self.mailbox().set_writer(waker);
    }

    /// Refills `out` if it is empty, and tells whether it has bytes to write.
    pub fn poll_transmit(&mut self, out: &mut WriteBuffer) -> bool {
        self.poll_transmit_before(out, None)
    }

    /// The same, for a host that drains many writers in a row. The `fast-cipher` kernel meanwhile
    /// fetches the key of `next` into the processor's cache.
    pub fn poll_transmit_before(&mut self, out: &mut WriteBuffer, next: Option<&Self>) -> bool {
        if matches!(self.state, State::Failed | State::Abandoned) {
            return false;
        }
        self.collect();
        let replies = self.sender.replies.waiting;
        if self.state == State::Finishing && self.sender.unwritten(out) != self.unwritten {
            self.timer = None;
        }
        let has_bytes = self.sender.poll_transmit_before(out, next.map(|next| &next.sender));
        if replies != self.sender.replies.waiting {
            self.mailbox().note_drained(replies - self.sender.replies.waiting);
        }
        self.unwritten = out.len();
        if has_bytes {
            self.status.0.is_written.store(false, Relaxed);
        }
        self.is_stalled &= self.sender.has_output();
        self.review();
        has_bytes
    }

    /// Ends the output after what is queued, and after the outcomes of the requests and AddOn
    /// messages that the host still holds. Write on until it [has finished](Self::has_finished).
    pub fn finish(&mut self) {
        if self.state == State::Open {
            self.status.0.has_closed_output.store(true, Relaxed);
            self.intake = None;
            self.wake();
            // The wait for the last output is not cut short by a timer that began with a lag.
            (self.state, self.timer) = (State::Finishing, None);
            self.review();
        }
    }

    /// The socket takes no more, so all output is dropped from now on. The reader is not held up,
    /// and still gives what has arrived.
    pub fn handle_write_error(&mut self) {
        self.give_up(State::Failed);
    }

    /// Whether the output has ended, and nothing more will be written.
    pub fn has_finished(&self) -> bool {
        self.state != State::Open
            && self.mailbox().is_closed()
            && self.unwritten == 0
            && !self.has_output()
    }

    /// Whether it ended because the socket took none of the last output, or the host kept a call,
    /// for `close_timeout`.
    pub fn was_abandoned(&self) -> bool {
        self.state == State::Abandoned
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). There is a deadline only while the
    /// writer is lagging, or waits to finish.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.timer.as_ref().map(|timer| timer.deadline())
    }

    /// Tells the time. Calling early or often does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        self.review();
        let Some(timer) = &mut self.timer else { return };
        match self.state {
            State::Finishing if timer.has_run_out_fairly(now, self.close_timeout) => {
                self.give_up(State::Abandoned);
            }
            State::Open if timer.has_run_out_fairly(now, self.lag_timeout) => {
                self.is_stalled = true;
                let shed = self.sender.shed_deliveries();
                self.count_dropped(shed as u64);
                self.review();
            }
            _ => {}
        }
    }

    /// Asks the processor for the memory that a delivery needs, without waiting for it.
    pub(crate) fn expect_use(&self) {
        core::hint::black_box((self.state, self.needs_turn(), self.mailbox().has_mail()));
        self.sender.expect_use();
    }

    pub(crate) fn has_deadline(&self) -> bool {
        self.timer.is_some()
    }

    fn mailbox(&self) -> &Mailbox {
        &self.status.0.mailbox
    }

    /// What the session has said goes out ahead of whatever the host sends next.
    fn collect(&mut self) {
        if self.mailbox().has_mail() {
            self.take_mail();
        }
    }

    #[cold]
    fn take_mail(&mut self) {
        for mail in self.mailbox().take_all() {
            match mail {
                Mail::Setup(setup) => self.sender.set_up(*setup),
                Mail::Reply(packet) => self.sender.push(Outgoing::Reply(packet)),
            }
        }
    }

    fn wake(&mut self) {
        if mem::take(&mut self.is_asleep) {
            self.mailbox().wake_writer();
        }
    }

    /// A relayed message has waited for the reserve already. The host's own cannot wait, so they
    /// are the ones that must be refused before memory runs out.
    fn may_overdraw(&self, delivery: &Delivery) -> bool {
        let fits = |reserve: &Reserve| {
            self.sender.deliveries.waiting < reserve.size
                && (delivery.was_relayed || !reserve.is_far_overdrawn())
        };
        !self.is_stalled && self.reserve.as_ref().is_some_and(fits)
    }

    fn count_dropped(&self, count: u64) -> u64 {
        self.status.0.dropped.fetch_add(count, Relaxed) + count
    }

    /// Brings the draw on the reserve and the timer into line with the queue. Skipping the usual
    /// case takes 5% off a delivery in a crowd.
    fn review(&mut self) {
        let is_ordinary = self.state == State::Open && self.drawn == 0;
        let deliveries = &self.sender.deliveries;
        let has_none_behind =
            deliveries.waiting == 0 || self.unwritten == 0 && !deliveries.is_exceeded();
        if !(is_ordinary && has_none_behind) {
            self.reckon();
        }
    }

    #[cold]
    fn reckon(&mut self) {
        if self.status.0.is_written.load(Relaxed) {
            self.unwritten = 0;
        }
        let (deliveries, is_writing) = (&self.sender.deliveries, self.unwritten > 0);
        let is_behind = deliveries.is_exceeded() || is_writing && deliveries.waiting > 0;
        let may_draw = self.state == State::Open && !self.is_stalled;
        self.set_drawn(if is_behind && may_draw { deliveries.waiting + BUFFER_LEN } else { 0 });
        let awaits_end =
            self.state == State::Finishing && (is_writing || !self.mailbox().is_closed());
        if is_writing && self.is_lagging() || awaits_end {
            self.timer.get_or_insert_default();
        } else {
            self.timer = None;
        }
    }

    fn set_drawn(&mut self, drawn: usize) {
        if let Some(reserve) = self.reserve.as_ref().filter(|_| drawn != self.drawn) {
            reserve.redraw(mem::replace(&mut self.drawn, drawn), drawn);
        }
    }

    fn give_up(&mut self, state: State) {
        self.status.0.has_closed_output.store(true, Relaxed);
        self.mailbox().close();
        self.mailbox().note_drained(self.sender.replies.waiting);
        self.sender.discard();
        (self.state, self.unwritten) = (state, 0);
        self.review();
    }
}

/// With its writer gone a reader has no backlog to wait for, and reads on to its own end.
impl Drop for Writer {
    fn drop(&mut self) {
        self.give_up(State::Failed);
    }
}
