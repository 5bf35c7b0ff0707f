//! The host's say over each incoming packet.

use alloc::boxed::Box;
use core::fmt;

use super::{Error, Event, Receiver};
use crate::wire::Packet;
use crate::Time;

/// What a host's screen decides about an incoming packet, before the session sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// The packet goes on.
    Pass,
    /// It is as if the packet had never come.
    Drop,
    /// The connection ends, with [`Error::Screened`].
    Close,
}

type Judge = Box<dyn FnMut(Time, &Packet) -> Verdict + Send + Sync>;

#[derive(Default)]
pub(crate) struct Screen(pub(crate) Option<Judge>);

impl Screen {
    /// The next event of `receiver` that the host lets through. `arrival` tells when the frame came
    /// that was parsed last.
    pub(crate) fn poll_event(
        &mut self,
        receiver: &mut Receiver,
        mut arrival: impl FnMut(&Receiver) -> Time,
    ) -> Result<Option<Event>, Error> {
        let Some(judge) = &mut self.0 else { return receiver.poll_event() };
        receiver.poll_screened(|receiver, packet| judge(arrival(receiver), packet))
    }
}

impl fmt::Debug for Screen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Screen").finish_non_exhaustive()
    }
}
