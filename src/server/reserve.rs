use alloc::sync::Arc;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

/// How far the messages that cannot wait may take a reserve past its size.
const MAX_OVERDRAFT: usize = 128 << 20;

/// Memory that a server's connections share, so that a burst costs no client a message just
/// because its socket is full for a moment. A [`Hub`](super::Hub) has one of its own.
///
/// A [`Writer`](super::Writer) that [draws on it](super::Writer::draw_on) goes past its budget for
/// deliveries while its socket is full. If it has not caught up within `lag_timeout`, it counts as
/// stalled, and falls back to its budget. While all of the reserve is in use, a message for a writer
/// that draws on it [must wait](super::RelayRequest::must_wait_for).
#[derive(Clone, Debug)]
pub struct Reserve {
    drawn: Arc<AtomicUsize>,
    pub(super) size: usize,
}

impl Reserve {
    /// A reserve of `size` bytes. Clones share it.
    pub fn new(size: usize) -> Self {
        Self { drawn: Arc::default(), size }
    }

    /// Whether all of it is in use. One of size 0 is not spent until a writer lags.
    pub(crate) fn is_spent(&self) -> bool {
        self.drawn.load(Relaxed) >= self.size.max(1)
    }

    /// Whether at most half of it is in use, so that waking the messages that wait is worthwhile.
    pub fn has_recovered(&self) -> bool {
        self.drawn.load(Relaxed) <= self.size / 2
    }

    pub(super) fn is_far_overdrawn(&self) -> bool {
        self.drawn.load(Relaxed).saturating_sub(self.size) > MAX_OVERDRAFT
    }

    pub(super) fn redraw(&self, before: usize, after: usize) {
        self.drawn.fetch_add(after.wrapping_sub(before), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::Reserve;

    /// A hub would hold and release the same message for ever.
    #[test]
    fn it_is_never_both_spent_and_recovered() {
        for (size, drawn) in (0..4).flat_map(|size| (0..4).map(move |drawn| (size, drawn))) {
            let reserve = Reserve::new(size);
            reserve.redraw(0, drawn);
            assert!(!(reserve.is_spent() && reserve.has_recovered()), "{drawn} of {size}");
        }
    }
}
