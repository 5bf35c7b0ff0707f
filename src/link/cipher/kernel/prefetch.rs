//! Fetches the upcoming key into the cache a little at a time.
//!
//! A processor awaits only a few dozen cache lines at once. Asked for a whole key, it would stall
//! as if nothing had been prefetched.

use super::{machine, Schedule, Upcoming};

const CACHE_LINE: usize = 64;
const PAIR: usize = 2 * CACHE_LINE;
const PAIRS: usize = size_of::<Schedule>().div_ceil(PAIR);

/// The addresses that are still to be fetched.
pub(super) struct Prefetch {
    next: usize,
    end: usize,
    step_len: usize,
}

impl Prefetch {
    /// Spreads the key over about `steps` calls of [`Self::step`], and never over more.
    #[inline]
    pub(super) fn new(Upcoming(address): Upcoming, steps: usize) -> Self {
        let len = if address == 0 { 0 } else { PAIRS * PAIR };
        Self { next: address, end: address + len, step_len: PAIRS.div_ceil(steps.max(1)) * PAIR }
    }

    #[inline(always)]
    pub(super) fn step(&mut self) {
        if self.next < self.end {
            let stop = self.end.min(self.next + self.step_len);
            while self.next < stop {
                machine::prefetch(self.next);
                machine::prefetch(self.next + CACHE_LINE);
                self.next += PAIR;
            }
        }
    }
}
