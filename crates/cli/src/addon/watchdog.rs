//! Measures the processor time that AddOns take, for what counting instructions misses.
//!
//! One instruction can be slow, and one call into Lua's C library, such as a pattern that
//! backtracks, can be endless. Nothing can interrupt that, so the watchdog ends the process.
//! Unlike real time, processor time does not pass while the machine is busy or a pager waits.

use std::sync::Arc;
use std::time::Duration;
use std::{process, thread};

use cpu_time::ProcessTime;
use parking_lot::Mutex;

use crate::output;

const TICK: Duration = Duration::from_millis(50);
const OVERDUE_AFTER: Duration = Duration::from_secs(2);
const EXIT_AFTER: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(super) struct Watchdog(Arc<Mutex<Watch>>);

#[derive(Default)]
struct Watch {
    /// While an AddOn runs, the start of the line to print if it never returns.
    suspect: Option<String>,
    spent: Duration,
}

impl Watchdog {
    pub(super) fn start() -> Self {
        let watch = Arc::<Mutex<Watch>>::default();
        let watched = Arc::downgrade(&watch);
        thread::spawn(move || loop {
            let start = ProcessTime::now();
            thread::sleep(TICK);
            let Some(watch) = watched.upgrade() else { return };
            watch.lock().charge(start.elapsed());
        });
        Self(watch)
    }

    /// Counts the time that `run` takes.
    pub(super) fn watch<T>(&self, suspect: String, run: impl FnOnce() -> T) -> T {
        self.0.lock().suspect = Some(suspect);
        let outcome = run();
        self.0.lock().suspect = None;
        outcome
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.0.lock().spent > OVERDUE_AFTER
    }

    pub(super) fn reset(&self) {
        self.0.lock().spent = Duration::ZERO;
    }
}

impl Watch {
    fn charge(&mut self, time: Duration) {
        let Some(suspect) = &self.suspect else { return };
        self.spent += time;
        if self.spent > EXIT_AFTER {
            let cause = "script ran too long in a call that cannot be interrupted, such as a \
                         string pattern; the run ends here";
            output::error(format_args!("{suspect}: {cause}"));
            process::exit(1);
        }
    }
}
