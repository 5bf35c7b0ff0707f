//! The rate limit of §5.

use std::time::Duration;

const TOKEN: u128 = 1_000_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub burst: u16,
    pub per_second: u16,
}

impl Rate {
    /// The most messages that may pass within `span`.
    pub fn allows(self, span: Duration) -> u128 {
        u128::from(self.burst) + u128::from(self.per_second) * span.as_nanos() / TOKEN
    }
}

/// A connection's own time. A reading up to a second back is waited out. One further back is a
/// step of the host's clock, from which the time runs on.
#[derive(Default)]
pub struct Clock {
    latest: Duration,
    steady: Duration,
}

impl Clock {
    pub fn read(&mut self, reading: Duration) -> Duration {
        self.steady += reading.saturating_sub(self.latest);
        if reading > self.latest || self.latest - reading > Duration::from_secs(1) {
            self.latest = reading;
        }
        self.steady
    }
}

pub struct Bucket {
    rate: Rate,
    /// What is missing from a full bucket, in billionths of a token.
    spent: u128,
    latest: Duration,
}

impl Bucket {
    pub fn new(rate: Rate) -> Self {
        Self { rate, spent: 0, latest: Duration::ZERO }
    }

    pub fn take(&mut self, now: Duration) -> bool {
        let earned = now.saturating_sub(self.latest).as_nanos() * u128::from(self.rate.per_second);
        self.spent = self.spent.saturating_sub(earned);
        self.latest = self.latest.max(now);
        let has_token = self.spent + TOKEN <= u128::from(self.rate.burst) * TOKEN;
        if has_token {
            self.spent += TOKEN;
        }
        has_token
    }
}
