use core::ops::{Add, AddAssign, Sub};
use core::time::Duration;

/// A moment on the host's clock, counted from any origin that the host likes.
///
/// Arithmetic saturates, and the machines tolerate a clock that steps back.
///
/// ```
/// use archext::Time;
///
/// let start = std::time::Instant::now();
/// let from_an_instant = Time::from(start.elapsed());
/// let from_a_frame_clock = Time::from_secs_f64(12.5);
/// assert_eq!(from_a_frame_clock, Time::from_millis(12_500));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time {
    nanos: u64,
}

impl Time {
    /// The clock's origin.
    pub const ZERO: Self = Self { nanos: 0 };

    /// So many milliseconds after the origin.
    pub const fn from_millis(millis: u64) -> Self {
        Self { nanos: millis.saturating_mul(1_000_000) }
    }

    /// So many seconds after the origin. A negative number or NaN is the origin itself.
    pub fn from_secs_f64(seconds: f64) -> Self {
        Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX).into()
    }

    /// How long after the origin this is.
    pub const fn since_origin(self) -> Duration {
        Duration::from_nanos(self.nanos)
    }

    /// The first moment at which `allowed`, counted from now and its end included, has run out.
    pub(crate) fn first_after(self, allowed: Duration) -> Self {
        self + allowed + Duration::from_nanos(1)
    }

    /// The first moment from this one on that comes back unchanged through `f64` seconds. Far from
    /// the origin those skip many nanoseconds, and a host's clock could never reach a deadline.
    pub(super) fn reachable(self) -> Self {
        let seconds = self.since_origin().as_secs_f64();
        match Self::from_secs_f64(seconds) {
            nearest if nearest >= self => nearest,
            _ => Self::from_secs_f64(f64::from_bits(seconds.to_bits() + 1)),
        }
    }

    pub(super) fn nanos_since(self, earlier: Self) -> u64 {
        self.nanos.saturating_sub(earlier.nanos)
    }
}

impl From<Duration> for Time {
    fn from(since_origin: Duration) -> Self {
        Self { nanos: u64::try_from(since_origin.as_nanos()).unwrap_or(u64::MAX) }
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self::from(self.since_origin().saturating_add(span))
    }
}

impl AddAssign<Duration> for Time {
    fn add_assign(&mut self, span: Duration) {
        *self = *self + span;
    }
}

/// `deadline - now` is how long to wait, and zero once the deadline has passed.
impl Sub for Time {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos_since(earlier))
    }
}
