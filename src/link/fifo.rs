use alloc::collections::VecDeque;
use core::mem;

/// Once drained, a queue keeps room for at most so many items behind the first.
const KEPT: usize = 15;

/// A queue that holds its oldest item itself. It usually has no other, and with thousands of
/// connections a separate buffer is a cache miss for each: 9% of a delivery among 10,000 players.
pub(super) struct Fifo<T> {
    oldest: Option<T>,
    others: VecDeque<T>,
}

impl<T> Default for Fifo<T> {
    fn default() -> Self {
        Self { oldest: None, others: VecDeque::new() }
    }
}

impl<T> Fifo<T> {
    pub(super) fn is_empty(&self) -> bool {
        self.oldest.is_none()
    }

    pub(super) fn len(&self) -> usize {
        usize::from(!self.is_empty()) + self.others.len()
    }

    pub(super) fn push(&mut self, item: T) {
        match self.oldest {
            None => self.oldest = Some(item),
            Some(_) => self.others.push_back(item),
        }
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        let next = self.others.pop_front();
        if next.is_some() && self.others.is_empty() {
            self.others.shrink_to(KEPT);
        }
        mem::replace(&mut self.oldest, next)
    }
}
