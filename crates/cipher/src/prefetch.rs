//! Fetches the upcoming key into the cache a little at a time.
//!
//! A processor awaits only a few dozen cache lines at once. Asked for a whole key, it would stall
//! as if nothing had been prefetched.

use core::ptr;

use super::machine;
use super::Blowfish;

const CACHE_LINE: usize = 64;
const PAIR: usize = 2 * CACHE_LINE;
const PAIRS: usize = size_of::<Blowfish>().div_ceil(PAIR);

/// Asks for all of a key that is needed now, which beats missing its lines one lookup at a time.
pub(super) fn whole(key: &Blowfish) {
    let address = ptr::from_ref(key).addr();
    for offset in (0..size_of::<Blowfish>()).step_by(CACHE_LINE) {
        machine::prefetch(address + offset);
    }
}

/// The addresses that are still to be fetched.
pub(super) struct Prefetch {
    next: usize,
    end: usize,
    step_len: usize,
}

impl Prefetch {
    /// Spreads the key over about `steps` calls of [`Self::step`], and never over more.
    pub(super) fn new(key: Option<&Blowfish>, steps: usize) -> Self {
        let (address, len) = key.map_or((0, 0), |key| (ptr::from_ref(key).addr(), PAIRS * PAIR));
        Self { next: address, end: address + len, step_len: PAIRS.div_ceil(steps.max(1)) * PAIR }
    }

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
