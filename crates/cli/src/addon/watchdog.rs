//! Measures the processor time that scripts take, and ends the process for one that never returns.
//!
//! Unlike real time, processor time does not pass while the machine is busy or a pager waits.

use std::sync::Arc;
use std::time::Duration;
use std::{process, thread};

use cpu_time::ProcessTime;
use parking_lot::Mutex;

use crate::output;

const TICK: Duration = Duration::from_millis(20);
/// How long an overdue script has to reach Lua's hook, which can tell where it is. It never does
/// from a finaliser, or from within one call of Lua's library, such as a pattern that backtracks.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Watchdog {
    running: Arc<Mutex<Option<Arc<Meter>>>>,
    limit: Duration,
}

/// The time that one Lua state has taken in this frame.
#[derive(Default)]
pub(super) struct Meter {
    pub(super) spent: Mutex<Duration>,
    /// The start of the line to print if it never returns.
    pub(super) suspect: Mutex<String>,
}

impl Watchdog {
    pub(super) fn start(limit: Duration) -> Self {
        let watchdog = Self { running: Arc::default(), limit };
        let watching = watchdog.clone();
        thread::spawn(move || loop {
            let start = ProcessTime::now();
            thread::sleep(TICK);
            watching.charge(start.elapsed());
        });
        watchdog
    }

    /// Charges the time that `run` takes to `meter`, apart from what a nested call charges.
    pub(super) fn watch<T>(&self, meter: &Arc<Meter>, run: impl FnOnce() -> T) -> T {
        let outer = self.running.lock().replace(Arc::clone(meter));
        let outcome = run();
        *self.running.lock() = outer;
        outcome
    }

    /// The error to end the run with, if the meter is past the limit.
    pub(super) fn overdue(&self, meter: &Meter) -> Option<String> {
        (*meter.spent.lock() > self.limit).then(|| self.cause())
    }

    fn cause(&self) -> String {
        format!(
            "script ran for over {} s in one frame (see --script-timeout)",
            self.limit.as_secs_f64()
        )
    }

    fn charge(&self, time: Duration) {
        let Some(meter) = self.running.lock().clone() else { return };
        let mut spent = meter.spent.lock();
        *spent += time;
        if spent.saturating_sub(GRACE) > self.limit {
            output::error(format_args!("{}: {}", meter.suspect.lock(), self.cause()));
            process::exit(1);
        }
    }
}
