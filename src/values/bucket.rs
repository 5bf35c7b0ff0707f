//! The token bucket of §5, in integers.

use core::time::Duration;

use super::{Rate, ResultCode, Time};

/// Levels count in these parts of a token, so that nanoseconds times thousandths of a token a
/// second is exact. 65,535 tokens still fit a `u64`.
const TOKEN: u64 = 1_000_000_000_000;

#[derive(Clone, Debug)]
pub(crate) struct Bucket {
    capacity: u64,
    millitokens_per_second: u64,
    level: u64,
    /// The latest time seen. It never goes back, so a clock that does earns nothing twice.
    filled_at: Time,
}

impl Bucket {
    /// A full bucket.
    pub(crate) fn new(rate: Rate) -> Self {
        Self::full(rate.burst.into(), u64::from(rate.per_second) * 1000)
    }

    /// A sender's bucket that never overdraws a receiver's of `rate`, though the network delays
    /// some packets by up to `jitter` and the two clocks drift apart by 1%.
    pub(crate) fn staying_under(rate: Rate, jitter: Duration) -> Self {
        let (burst, per_second) = (u64::from(rate.burst), u64::from(rate.per_second));
        let jitter_nanos = Time::from(jitter).nanos_since(Time::ZERO);
        let bunched = jitter_nanos.saturating_mul(per_second * 1000).div_ceil(TOKEN);
        let own_burst = burst.saturating_sub(bunched).max(1).min(burst);
        // A burst too small to hold back that much is made up for by sending more slowly.
        let slowdown = (bunched + 1).max(burst);
        Self::full(own_burst, (per_second * 990 * burst).div_ceil(slowdown))
    }

    fn full(burst: u64, millitokens_per_second: u64) -> Self {
        let capacity = burst * TOKEN;
        Self { capacity, millitokens_per_second, level: capacity, filled_at: Time::ZERO }
    }

    /// Step 5 of the relay's checks.
    pub(crate) fn take(&mut self, now: Time) -> Result<(), ResultCode> {
        self.fill(now);
        self.level = self.level.checked_sub(TOKEN).ok_or(ResultCode::THROTTLED)?;
        Ok(())
    }

    /// Takes on another size and pace. The tokens that were spent stay spent.
    pub(crate) fn resize(&mut self, like: &Self) {
        self.level = like.capacity.saturating_sub(self.capacity - self.level);
        (self.capacity, self.millitokens_per_second) = (like.capacity, like.millitokens_per_second);
    }

    pub(crate) fn empty(&mut self, now: Time) {
        self.fill(now);
        self.level = 0;
    }

    /// From when `take` succeeds, if ever.
    pub(crate) fn next_token(&self) -> Option<Time> {
        let missing = TOKEN.saturating_sub(self.level);
        if missing == 0 {
            return Some(Time::ZERO);
        }
        let wait = || Duration::from_nanos(missing.div_ceil(self.millitokens_per_second));
        self.refills().then(|| self.filled_at + wait())
    }

    /// Whether `count` tokens can be had, however long it takes.
    pub(crate) fn will_ever_have(&self, count: usize) -> bool {
        self.refills() || self.level / TOKEN >= count as u64
    }

    fn refills(&self) -> bool {
        self.capacity > 0 && self.millitokens_per_second > 0
    }

    fn fill(&mut self, now: Time) {
        let gained = now.nanos_since(self.filled_at).saturating_mul(self.millitokens_per_second);
        self.level = self.level.saturating_add(gained).min(self.capacity);
        self.filled_at = self.filled_at.max(now);
    }
}
