//! Feeding a session from a link, no faster than its client reads the replies.

use alloc::collections::VecDeque;

use super::{Output, Session};
use crate::link::{self, Receiver};
use crate::wire::packet;
use crate::Time;

/// The link before a connection is split, and its receiving half after.
pub(super) trait Source {
    fn receiver(&self) -> &Receiver;
    fn poll_event(&mut self) -> Result<Option<link::Event>, link::Error>;
}

impl Source for link::Link {
    fn receiver(&self) -> &Receiver {
        &self.receiver
    }

    fn poll_event(&mut self) -> Result<Option<link::Event>, link::Error> {
        self.poll_event()
    }
}

impl Source for Receiver {
    fn receiver(&self) -> &Receiver {
        self
    }

    fn poll_event(&mut self) -> Result<Option<link::Event>, link::Error> {
        self.poll_event()
    }
}

#[derive(Debug)]
pub(super) struct Intake {
    pub(super) session: Session,
    /// Stays set until the next poll, also when the backlog has gone. So a host never waits on its
    /// socket while whole frames lie unparsed.
    pub(super) paused: bool,
    arrivals: Arrivals,
    /// The host was given an error. Nothing follows it, whatever the host tells the session.
    ended: bool,
}

impl Intake {
    pub(super) fn new(session: Session) -> Self {
        Self { session, paused: false, arrivals: Arrivals::default(), ended: false }
    }

    /// To be called just before `receiver` gets bytes.
    pub(super) fn note_input(&mut self, now: Time, receiver: &mut Receiver) {
        if self.paused && receiver.unparsed_len() > self.session.config.link.max_paused_input {
            receiver.fail(link::Error::NotReading);
        }
        self.arrivals.note(now, receiver);
    }

    #[inline]
    pub(super) fn poll_output(
        &mut self,
        congested: bool,
        source: &mut impl Source,
    ) -> Result<Option<Output>, link::Error> {
        if self.ended {
            // The link repeats its error.
            source.poll_event()?;
        }
        loop {
            if let Some(output) = self.session.poll_output() {
                return Ok(Some(output));
            }
            self.paused = congested && !source.receiver().has_failed();
            if self.paused {
                return Ok(None);
            }
            let parsed = source.poll_event().inspect_err(|_| self.ended = true);
            let Some(event) = parsed? else {
                self.arrivals = Arrivals::default();
                return Ok(None);
            };
            let now = self.arrivals.of_last_frame(source.receiver());
            if let Some(event) = self.session.handle_link_event(now, event) {
                return Ok(Some(Output::Event(event)));
            }
        }
    }
}

/// When the unparsed input came. Messages that were paced on the wire must not look bunched to the
/// bucket because the host polled late.
#[derive(Debug, Default)]
struct Arrivals {
    /// `None` when no whole frame is waiting, so a host that polls after each read lists nothing.
    latest: Option<Time>,
    /// Where in the stream each read before the latest ended, and its time.
    earlier: VecDeque<(u64, Time)>,
}

impl Arrivals {
    fn note(&mut self, now: Time, receiver: &Receiver) {
        let Some(previous) = self.latest.replace(now) else { return };
        let end = receiver.parsed_len() + receiver.unparsed_len() as u64;
        let start = self.earlier.back().map_or(receiver.parsed_len(), |&(end, _)| end);
        // A read too small for any packet counts with the next, so dripped bytes cost nothing here.
        if end.saturating_sub(start) >= packet::MIN_LEN as u64 {
            self.earlier.push_back((end, previous));
        }
    }

    #[inline]
    fn of_last_frame(&mut self, receiver: &Receiver) -> Time {
        while let Some(&(end, time)) = self.earlier.front() {
            if receiver.parsed_len() <= end {
                return time;
            }
            self.earlier.pop_front();
        }
        self.latest.unwrap_or_default()
    }
}
