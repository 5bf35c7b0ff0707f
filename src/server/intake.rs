//! Feeding a session from a link, no faster than its client reads the replies.

use super::{Output, Session};
use crate::link::{self, Receiver};
use crate::Time;

#[derive(Debug)]
pub(super) struct Intake {
    pub(super) session: Session,
    /// Stays set until the next poll, also when the backlog has gone. So a host never waits on its
    /// socket while whole frames lie unparsed.
    pub(super) paused: bool,
    arrival: Time,
    /// The error that the host was given. Nothing follows it, whatever the host tells the session.
    reported_end: Option<link::Error>,
}

impl Intake {
    pub(super) fn new(session: Session) -> Self {
        Self { session, paused: false, arrival: Time::ZERO, reported_end: None }
    }

    /// To be called just before `receiver` gets bytes.
    pub(super) fn note_input(&mut self, now: Time, receiver: &mut Receiver) {
        self.arrival = now;
        if self.paused {
            receiver.limit_backlog(self.session.config.link.max_paused_input);
        }
    }

    #[inline]
    pub(super) fn poll_output(
        &mut self,
        congested: bool,
        mut parse: impl FnMut() -> Result<Option<link::Event>, link::Error>,
    ) -> Result<Option<Output>, link::Error> {
        self.reported_end.map_or(Ok(()), Err)?;
        loop {
            if let Some(output) = self.session.poll_output() {
                return Ok(Some(output));
            }
            self.paused = congested;
            let parsed = if congested { Ok(None) } else { parse() };
            let event = parsed.inspect_err(|&error| self.reported_end = Some(error))?;
            let Some(event) = event else { return Ok(None) };
            if let Some(event) = self.session.handle_link_event(self.arrival, event) {
                return Ok(Some(Output::Event(event)));
            }
        }
    }
}
