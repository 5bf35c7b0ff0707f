//! Whether the server is busy enough for waiting to pay.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use archext::Time;

/// The rate is measured over at least this long.
const WINDOW: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Traffic {
    window_began_nanos: AtomicU64,
    count: AtomicU64,
    was_busy: AtomicBool,
}

impl Traffic {
    /// Counts packets, and tells whether the last whole window had `busy_rate` a second. So the
    /// first burst on a quiet server is never held back, however large it is.
    pub(super) fn note(&self, now: Time, packets: usize, busy_rate: u32) -> bool {
        let (nanos, began) =
            (now.since_origin().as_nanos() as u64, self.window_began_nanos.load(Relaxed));
        let span = Duration::from_nanos(nanos.saturating_sub(began));
        if span >= WINDOW
            && self.window_began_nanos.compare_exchange(began, nanos, Relaxed, Relaxed).is_ok()
        {
            let rate = self.count.swap(0, Relaxed) as f64 / span.as_secs_f64();
            // After a silence, what came before it says nothing about the present.
            self.was_busy.store(span < 2 * WINDOW && rate >= busy_rate.into(), Relaxed);
        }
        self.count.fetch_add(packets as u64, Relaxed);
        busy_rate == 0 || self.was_busy.load(Relaxed)
    }
}
