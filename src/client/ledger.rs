//! The requests that went out: what each was, and which still await an answer.

use alloc::collections::VecDeque;

use super::{Request, RequestId};
use crate::Time;

#[derive(Debug)]
struct Awaited {
    id: RequestId,
    request: Request,
    /// `None` until the request is written.
    deadline: Option<Time>,
}

#[derive(Debug)]
pub(super) struct Ledger {
    remembered: usize,
    recent: VecDeque<(RequestId, Request)>,
    /// In the order of their deadlines. Apart from `recent`, so that no flood of messages makes
    /// the client forget to report one.
    awaited: VecDeque<Awaited>,
}

impl Ledger {
    pub(super) fn new(remembered: usize) -> Self {
        Self { remembered, recent: VecDeque::new(), awaited: VecDeque::new() }
    }

    pub(super) fn record(&mut self, id: RequestId, request: Request) {
        self.recent.push_back((id, request));
        if self.recent.len() > self.remembered {
            self.recent.pop_front();
        }
        // A message gets an answer only if it is refused.
        if !matches!(request, Request::Message(_)) {
            self.awaited.push_back(Awaited { id, request, deadline: None });
        }
    }

    pub(super) fn start_timers(&mut self, deadline: Time) {
        for awaited in
            self.awaited.iter_mut().rev().take_while(|awaited| awaited.deadline.is_none())
        {
            awaited.deadline = Some(deadline);
        }
    }

    /// An answer has come, of a kind that can only be for a request that `answers`.
    pub(super) fn settle(
        &mut self,
        id: RequestId,
        answers: fn(Request) -> bool,
    ) -> Option<Request> {
        let position =
            self.awaited.iter().position(|awaited| awaited.id == id && answers(awaited.request));
        Some(self.awaited.remove(position?)?.request)
    }

    /// A RESULT has come. Gives the request that it refuses, if that is remembered.
    pub(super) fn refuse(&mut self, id: RequestId) -> Option<Request> {
        let awaited = self.settle(id, |_| true);
        let recent =
            || self.recent.iter().rfind(|(recent, _)| *recent == id).map(|&(_, request)| request);
        awaited.or_else(recent)
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        self.awaited.front()?.deadline
    }

    /// Gives up on the oldest request that awaits an answer.
    pub(super) fn abandon_oldest(&mut self) -> Option<(RequestId, Request)> {
        self.awaited.pop_front().map(|awaited| (awaited.id, awaited.request))
    }
}
