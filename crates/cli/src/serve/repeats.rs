//! Limits on log lines, so that neither one peer nor many can fill a disk.
//!
//! Each topic has its own allowance, so that a storm of connections hides no abuse. Each connection
//! has a smaller one, so that one noisy peer hides no other.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const PERIOD: Duration = Duration::from_secs(10);
const LINES_FOR_ALL: u64 = 100;
const LINES_FOR_ONE: u8 = 10;

#[derive(Clone, Copy, Debug)]
pub(super) enum Topic {
    Accept,
    Connection,
    Fault,
    Agreement,
    Ignored,
    Abuse,
    Drop,
    Command,
}

const TOPICS: [Topic; 8] = {
    use Topic::{Abuse, Accept, Agreement, Command, Connection, Drop, Fault, Ignored};
    [Accept, Connection, Fault, Agreement, Ignored, Abuse, Drop, Command]
};

impl Topic {
    /// At the level of the lines themselves, so that whoever sees them sees their count.
    fn log_left_out(self, lines: u64) {
        const LEFT_OUT: &str = "repeats left out of the log";
        match self {
            Self::Accept | Self::Fault | Self::Abuse | Self::Drop => {
                tracing::warn!(topic = ?self, lines, "{LEFT_OUT}");
            }
            Self::Connection | Self::Agreement | Self::Ignored => {
                tracing::info!(topic = ?self, lines, "{LEFT_OUT}");
            }
            Self::Command => tracing::debug!(topic = ?self, lines, "{LEFT_OUT}"),
        }
    }
}

/// The lines of this period, for the whole server.
#[derive(Default)]
pub(super) struct Repeats {
    period: AtomicU64,
    asked: [AtomicU64; TOPICS.len()],
    left_out: [AtomicU64; TOPICS.len()],
}

/// The lines of this period, for one connection.
#[derive(Default)]
pub(super) struct Allowance {
    period: u64,
    used: [u8; TOPICS.len()],
}

impl Repeats {
    /// Whether a line may be logged. If not, it is counted.
    pub(super) fn admit(&self, topic: Topic) -> bool {
        self.asked[topic as usize].fetch_add(1, Relaxed) < LINES_FOR_ALL || self.leave_out(topic)
    }

    /// The same for a line that one connection can cause again and again.
    pub(super) fn admit_from(&self, own: &mut Allowance, topic: Topic) -> bool {
        let period = self.period.load(Relaxed);
        if own.period != period {
            *own = Allowance { period, ..Allowance::default() };
        }
        let used = &mut own.used[topic as usize];
        if *used == LINES_FOR_ONE {
            return self.leave_out(topic);
        }
        *used += 1;
        self.admit(topic)
    }

    pub(super) async fn keep_time(&self) {
        loop {
            tokio::time::sleep(PERIOD).await;
            self.end_period();
        }
    }

    /// Says what was left out, and renews the allowances.
    pub(super) fn end_period(&self) {
        self.period.fetch_add(1, Relaxed);
        for topic in TOPICS {
            self.asked[topic as usize].store(0, Relaxed);
            if let lines @ 1.. = self.left_out[topic as usize].swap(0, Relaxed) {
                topic.log_left_out(lines);
            }
        }
    }

    fn leave_out(&self, topic: Topic) -> bool {
        self.left_out[topic as usize].fetch_add(1, Relaxed);
        false
    }
}
