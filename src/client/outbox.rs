//! Requests that wait for their turn, and the pacing that lets them out (§5).

use alloc::collections::VecDeque;

use super::{Request, RequestId, SendError};
use crate::values::Bucket;
use crate::wire::Packet;
use crate::{Prefix, Time};

/// A request, encoded and ready to go.
#[derive(Debug)]
pub(super) struct Queued {
    pub(super) id: RequestId,
    pub(super) request: Request,
    pub(super) packet: Packet,
}

/// Each prefix has a lane. Other requests share one, so that they keep their order.
#[derive(Debug)]
struct Lane {
    prefix: Option<Prefix>,
    queue: VecDeque<Queued>,
}

/// A bounded queue behind a token bucket. Order is strict within a lane, and lanes take turns.
///
/// A request is paid for when the host has written it, not when it is handed over. So time that it
/// spends in front of a stalled socket earns no tokens for those behind it.
#[derive(Debug)]
pub(super) struct Outbox {
    bucket: Bucket,
    capacity: usize,
    /// None is empty. The one in front has the next turn.
    lanes: VecDeque<Lane>,
    len: usize,
    /// Handed over, and not yet known to be written.
    unwritten: Option<(RequestId, Request)>,
}

impl Outbox {
    pub(super) fn new(bucket: Bucket, capacity: usize) -> Self {
        Self { bucket, capacity, lanes: VecDeque::new(), len: 0, unwritten: None }
    }

    /// How many requests are not yet written.
    pub(super) fn pending(&self) -> usize {
        self.len + usize::from(self.unwritten.is_some())
    }

    pub(super) fn ensure_would_ever_send(&self) -> Result<(), SendError> {
        self.bucket.will_ever_have(self.pending() + 1).then_some(()).ok_or(SendError::RateExhausted)
    }

    /// A full queue still takes from a lane that has less than its share, so that one AddOn cannot
    /// lock the others out.
    pub(super) fn ensure_room(&self, request: Request) -> Result<(), SendError> {
        let has_less_than_its_share = || match self.lane_of(request) {
            Some(lane) => self.lanes[lane].queue.len() < self.capacity / self.lanes.len(),
            None => true,
        };
        let has_room = self.len < self.capacity
            || self.len < self.capacity.saturating_mul(2) && has_less_than_its_share();
        has_room.then_some(()).ok_or(SendError::QueueFull)
    }

    pub(super) fn push(&mut self, queued: Queued) {
        self.len += 1;
        match self.lane_of(queued.request) {
            Some(lane) => self.lanes[lane].queue.push_back(queued),
            None => self
                .lanes
                .push_back(Lane { prefix: queued.request.prefix(), queue: [queued].into() }),
        }
    }

    fn lane_of(&self, request: Request) -> Option<usize> {
        let prefix = request.prefix();
        self.lanes.iter().position(|lane| lane.prefix == prefix)
    }

    pub(super) fn set_pace(&mut self, like: &Bucket) {
        self.bucket.resize(like);
    }

    /// From when `release` gives a request, if one is waiting for a token.
    pub(super) fn ready_at(&self) -> Option<Time> {
        self.bucket.next_token().filter(|_| self.len > 0 && self.unwritten.is_none())
    }

    /// The id of what `release` would give, if it has a token by `now`.
    pub(super) fn next_ready(&self, now: Time) -> Option<RequestId> {
        let next = self.lanes.front()?.queue.front()?.id;
        (self.ready_at()? <= now).then_some(next)
    }

    pub(super) fn release(&mut self) -> Option<Queued> {
        let lane = &mut self.lanes.front_mut()?.queue;
        let queued = lane.pop_front()?;
        if lane.is_empty() {
            self.lanes.pop_front();
        } else if self.lanes.len() > 1 {
            self.lanes.rotate_left(1);
        }
        self.len -= 1;
        self.unwritten = Some((queued.id, queued.request));
        Some(queued)
    }

    /// What was released has been written. Tells whether there was anything.
    pub(super) fn confirm(&mut self, now: Time) -> bool {
        let was_released = self.unwritten.take().is_some();
        if was_released {
            // THROTTLED may have emptied the bucket meanwhile, which leaves nothing to pay with.
            _ = self.bucket.take(now);
        }
        was_released
    }

    /// The server said THROTTLED, so its bucket is empty whatever ours holds. Tells whether the
    /// queue can still drain.
    pub(super) fn throttle(&mut self, now: Time) -> bool {
        self.bucket.empty(now);
        self.bucket.will_ever_have(1)
    }

    pub(super) fn unwritten(&self) -> Option<(RequestId, Request)> {
        self.unwritten
    }

    /// Empties the queue, oldest first.
    pub(super) fn take_queued(&mut self) -> impl Iterator<Item = (RequestId, Request)> {
        self.len = 0;
        let mut all: alloc::vec::Vec<_> =
            self.lanes.drain(..).flat_map(|lane| lane.queue).collect();
        all.sort_by_key(|queued| queued.id);
        all.into_iter().map(|queued| (queued.id, queued.request))
    }
}
