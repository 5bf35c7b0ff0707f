use alloc::collections::VecDeque;

use crate::link::Receiver;
use crate::wire::packet;
use crate::Time;

/// When the unparsed input came. Messages that were paced on the wire must not look bunched to the
/// bucket because the host polled late.
#[derive(Debug, Default)]
pub(super) struct Arrivals {
    /// `None` when no whole frame is waiting, so a host that polls after each read lists nothing.
    latest: Option<Time>,
    /// Where in the stream each read before the latest ended, and its time.
    earlier: VecDeque<(u64, Time)>,
}

impl Arrivals {
    /// To be called just before `receiver` gets bytes.
    pub(super) fn note(&mut self, now: Time, receiver: &Receiver) {
        let Some(previous) = self.latest.replace(now) else { return };
        let end = receiver.parsed_len() + receiver.unparsed_len() as u64;
        let start = self.earlier.back().map_or(receiver.parsed_len(), |&(end, _)| end);
        // A read too small for any packet counts with the next, so dripped bytes cost nothing here.
        if end.saturating_sub(start) >= packet::MIN_LEN as u64 {
            self.earlier.push_back((end, previous));
        }
    }

    pub(super) fn of_last_frame(&mut self, receiver: &Receiver) -> Time {
        while let Some(&(end, time)) = self.earlier.front() {
            if receiver.parsed_len() <= end {
                return time;
            }
            self.earlier.pop_front();
        }
        self.latest.unwrap_or_default()
    }
}
