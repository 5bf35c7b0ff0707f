//! The requests that went out and have had no outcome yet. Each leaves at its first.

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
    /// The latest of those that get an answer only if they are refused.
    unconfirmed: VecDeque<(RequestId, Request)>,
    /// In the order of their deadlines.
    awaited: VecDeque<Awaited>,
}

impl Ledger {
    pub(super) fn new(remembered: usize) -> Self {
        Self { remembered, unconfirmed: VecDeque::new(), awaited: VecDeque::new() }
    }

    pub(super) fn record(&mut self, id: RequestId, request: Request) {
        if request.has_answer() {
            return self.awaited.push_back(Awaited { id, request, deadline: None });
        }
        self.unconfirmed.push_back((id, request));
        if self.unconfirmed.len() > self.remembered {
            self.unconfirmed.pop_front();
        }
    }

    /// All requests are written now, but for the last `unwritten`.
    pub(super) fn start_timers(&mut self, deadline: Time, unwritten: usize) {
        let written = self.awaited.iter_mut().rev().skip(unwritten);
        for awaited in written.take_while(|awaited| awaited.deadline.is_none()) {
            awaited.deadline = Some(deadline);
        }
    }

    /// The request that awaits an answer under this id.
    pub(super) fn awaiting(&self, id: u32) -> Option<Request> {
        self.awaited.iter().find(|awaited| awaited.id.get() == id).map(|awaited| awaited.request)
    }

    /// Takes out the request that has this id, since it has had its outcome.
    pub(super) fn settle(&mut self, id: u32) -> Option<(RequestId, Request)> {
        if let Some(position) = self.awaited.iter().position(|awaited| awaited.id.get() == id) {
            return self.awaited.remove(position).map(|awaited| (awaited.id, awaited.request));
        }
        let position = self.unconfirmed.iter().rposition(|(sent, _)| sent.get() == id)?;
        self.unconfirmed.remove(position)
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        self.awaited.front()?.deadline
    }

    /// Gives up on the oldest request that awaits an answer.
    pub(super) fn abandon_oldest(&mut self) -> Option<(RequestId, Request)> {
        self.awaited.pop_front().map(|awaited| (awaited.id, awaited.request))
    }
}
