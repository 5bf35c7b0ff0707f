use alloc::collections::VecDeque;

/// A queue that holds its oldest item itself. It usually has no other, and with thousands of
/// connections a separate buffer would be an allocation and a cache miss for each.
///
/// Once drained it keeps room for at most `KEPT` more.
#[derive(Debug)]
pub(crate) struct Fifo<T, const KEPT: usize = 0> {
    oldest: Option<T>,
    others: VecDeque<T>,
}

impl<T, const KEPT: usize> Fifo<T, KEPT> {
    pub(crate) fn new() -> Self {
        Self { oldest: None, others: VecDeque::new() }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.oldest.is_none()
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.oldest.iter().chain(&self.others)
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, item: T) {
        match self.oldest {
            None => self.oldest = Some(item),
            Some(_) => self.others.push_back(item),
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        // Asked far more often than it has anything, and `take` would move a whole item even then.
        if self.is_empty() {
            return None;
        }
        let oldest = self.oldest.take();
        self.remove(1);
        oldest
    }

    /// Drops the `count` oldest items. There must be that many, and at least one.
    #[inline]
    pub(crate) fn remove(&mut self, count: usize) {
        self.oldest = None;
        if !self.others.is_empty() {
            self.others.drain(..count - 1);
            self.oldest = self.others.pop_front();
            if self.others.is_empty() {
                self.others.shrink_to(KEPT);
            }
        }
    }
}
