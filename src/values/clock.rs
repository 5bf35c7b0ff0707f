//! Steady time from a host's clock, which may step back.

use core::time::Duration;

use super::Time;

/// Readings that are out of order by up to this much are waited out. Taking them for steps would
/// count the same time twice.
const DISORDER: Duration = Duration::from_secs(1);

/// A host that misses a deadline by more than this was paused, and then gets this long to catch up.
const LENIENCE: Duration = Duration::from_secs(1);

/// Turns the host's readings into a time that never goes back, and deadlines into the host's time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Clock {
    latest: Time,
    /// The sum of all steps back.
    stepped: Duration,
}

impl Clock {
    /// Takes a reading, and gives the steady time.
    pub(crate) fn tick(&mut self, reading: Time) -> Time {
        if reading >= self.latest {
            self.latest = reading;
        } else if self.latest - reading > DISORDER {
            self.stepped = self.stepped.saturating_add(self.latest - reading);
            self.latest = reading;
        }
        self.now()
    }

    /// As `tick`, for a reading that may be old, and so tells of no step.
    pub(crate) fn tick_forward(&mut self, reading: Time) -> Time {
        self.tick(reading.max(self.latest))
    }

    pub(crate) fn now(&self) -> Time {
        self.latest + self.stepped
    }

    /// What the host's clock will read at a steady time.
    pub(crate) fn reading_at(&self, steady: Time) -> Time {
        Time::from(steady.since_origin().saturating_sub(self.stepped)).reachable()
    }
}

/// A limit on a wait. It runs from when it is first told the time, and until then is due at once.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timer {
    clock: Clock,
    end: Option<Time>,
    was_extended: bool,
}

impl Timer {
    pub(crate) fn started(reading: Time, allowed: Duration) -> Self {
        let mut clock = Clock::default();
        Self { end: Some(clock.tick(reading).first_after(allowed)), clock, was_extended: false }
    }

    pub(crate) fn tick(&mut self, reading: Time) {
        self.clock.tick(reading);
    }

    pub(crate) fn deadline(&self) -> Time {
        self.end.map_or(Time::ZERO, |end| self.clock.reading_at(end))
    }

    pub(crate) fn has_run_out(&mut self, reading: Time, allowed: Duration) -> bool {
        let now = self.clock.tick(reading);
        now >= *self.end.get_or_insert(now.first_after(allowed))
    }

    /// The same for a wait on a socket, which may have had room all through a pause of the host.
    /// Such a pause extends the wait once, so that the host can try to write.
    pub(crate) fn has_run_out_fairly(&mut self, reading: Time, allowed: Duration) -> bool {
        let (has_run_out, now) = (self.has_run_out(reading, allowed), self.clock.now());
        let was_paused = self.end.is_some_and(|end| now - end > LENIENCE);
        // At the end of the clock's range no deadline can lie ahead.
        if was_paused && now + LENIENCE > now && !self.was_extended {
            (self.end, self.was_extended) = (Some(now + LENIENCE), true);
            return false;
        }
        has_run_out
    }
}
