//! One direction of a socket.

use std::collections::VecDeque;
use std::mem;
use std::num::NonZeroUsize;
use std::time::Duration;

use archext::{Time, WriteBuffer};

/// The way from one end of a socket to the other. Like TCP, it keeps bytes in order.
///
/// A new pipe takes any amount at once and has no delay.
#[derive(Debug, Default)]
pub struct Pipe {
    lag: Duration,
    stall: Stall,
    is_full: bool,
    max_write: Option<NonZeroUsize>,
    max_read: Option<NonZeroUsize>,
    /// What the writer has taken from its machine, and the pipe has not accepted yet.
    out: WriteBuffer,
    /// Each with the time at which it arrives.
    in_flight: VecDeque<(Time, Arrival)>,
    is_shut: bool,
    /// The reader has gone, so whatever is written is lost.
    is_broken: bool,
}

#[derive(Clone, Copy, Debug)]
enum Stall {
    Until(Time),
    UntilReleased,
}

impl Default for Stall {
    fn default() -> Self {
        Self::Until(Time::ZERO)
    }
}

#[derive(Debug)]
pub(crate) enum Arrival {
    Bytes(VecDeque<u8>),
    End,
}

impl Pipe {
    /// Delays whatever is written from now on.
    pub fn set_lag(&mut self, lag: Duration) {
        self.lag = lag;
    }

    /// While it is stalled, the pipe delivers nothing, and then it delivers all at once. The writer
    /// does not notice.
    pub fn set_stalled(&mut self, is_stalled: bool) {
        self.stall = if is_stalled { Stall::UntilReleased } else { Stall::default() };
    }

    /// Stalls the pipe, and releases it at `end`.
    pub fn stall_until(&mut self, end: Time) {
        self.stall = Stall::Until(end);
    }

    /// While it is full, the pipe accepts nothing, like a socket whose peer has stopped reading.
    /// The writer is left with a [`WriteBuffer`] that it cannot empty.
    pub fn set_full(&mut self, is_full: bool) {
        self.is_full = is_full;
    }

    /// Accepts at most so many bytes in one write.
    pub fn set_max_write(&mut self, bytes: Option<NonZeroUsize>) {
        self.max_write = bytes;
    }

    /// Delivers at most so many bytes in one read.
    pub fn set_max_read(&mut self, bytes: Option<NonZeroUsize>) {
        self.max_read = bytes;
    }

    /// Writes until the machine has no more or the pipe is full. Tells whether anything moved.
    pub(crate) fn write(
        &mut self,
        now: Time,
        mut poll_transmit: impl FnMut(&mut WriteBuffer) -> bool,
    ) -> bool {
        let (was_empty, mut has_moved) = (self.out.is_empty(), false);
        while poll_transmit(&mut self.out) && (self.is_broken || !self.is_full) {
            let accepted = &self.out[..at_most(self.max_write, self.out.len())];
            match self.in_flight.back_mut() {
                _ if self.is_broken => {}
                Some((time, Arrival::Bytes(bytes))) if *time == now + self.lag => {
                    bytes.extend(accepted);
                }
                _ => self
                    .in_flight
                    .push_back((now + self.lag, Arrival::Bytes(accepted.to_vec().into()))),
            }
            self.out.advance(accepted.len());
            has_moved = true;
        }
        has_moved || was_empty != self.out.is_empty()
    }

    /// The writer's machine has ended. What it left in the buffer goes out, and then the end.
    pub(crate) fn shut(&mut self, now: Time) -> bool {
        let has_moved = self.write(now, |out| !out.is_empty());
        let is_new = self.out.is_empty() && !mem::replace(&mut self.is_shut, true);
        if is_new {
            self.in_flight.push_back((now + self.lag, Arrival::End));
        }
        has_moved || is_new
    }

    /// Loses all that is on its way or still to be written. The reader gets the end at once.
    pub(crate) fn cut(&mut self) {
        self.in_flight = [(Time::ZERO, Arrival::End)].into();
        (self.stall, self.is_shut, self.is_broken) = (Stall::default(), true, true);
    }

    pub(crate) fn next_arrival(&self) -> Option<Time> {
        let Stall::Until(released) = self.stall else { return None };
        Some(released.max(self.in_flight.front()?.0))
    }

    pub(crate) fn read(&mut self, now: Time) -> Option<Arrival> {
        let mut read = VecDeque::new();
        while self.next_arrival().is_some_and(|time| time <= now) {
            let Some((_, Arrival::Bytes(bytes))) = self.in_flight.front_mut() else {
                if read.is_empty() {
                    return self.in_flight.pop_front().map(|(_, end)| end);
                }
                break;
            };
            let count = at_most(self.max_read, read.len() + bytes.len()) - read.len();
            read.extend(bytes.drain(..count));
            if !bytes.is_empty() {
                break;
            }
            self.in_flight.pop_front();
        }
        (!read.is_empty()).then_some(Arrival::Bytes(read))
    }
}

fn at_most(limit: Option<NonZeroUsize>, len: usize) -> usize {
    limit.map_or(len, |limit| len.min(limit.get()))
}
