//! Where a sender's packets wait.

use alloc::collections::VecDeque;

/// An idle connection keeps room for this many packets.
const IDLE_CAPACITY: usize = 16;

/// A queue that holds its oldest item itself. Most drains find one packet, and with thousands of
/// connections a separate buffer would be a cache miss for each.
pub(super) struct Queue<T> {
    oldest: Option<T>,
    others: VecDeque<T>,
}

impl<T> Queue<T> {
    pub(super) fn new() -> Self {
        Self { oldest: None, others: VecDeque::new() }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.oldest.is_none()
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.oldest.iter().chain(&self.others)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, item: T) {
        match self.oldest {
            None => self.oldest = Some(item),
            Some(_) => self.others.push_back(item),
        }
    }

    /// Shows each of the `count` oldest items to `visit`, and drops it. There must be that
    /// many, and at least one.
    #[inline]
    pub(super) fn remove(&mut self, count: usize, visit: impl FnMut(&T)) {
        self.iter().take(count).for_each(visit);
        self.oldest = None;
        if !self.others.is_empty() {
            self.others.drain(..count - 1);
            self.oldest = self.others.pop_front();
            if self.others.is_empty() {
                self.others.shrink_to(IDLE_CAPACITY);
            }
        }
    }
}
