//! What a connection waits to send, and which of it may be lost.

use std::collections::VecDeque;

#[derive(Clone, Copy, PartialEq)]
pub enum Traffic {
    Game,
    Reply,
    Delivery,
}

struct Waiting {
    /// The handshake's clear packets count towards no budget.
    traffic: Option<Traffic>,
    packet: Vec<u8>,
    may_be_lost: bool,
}

#[derive(Default)]
pub struct Output {
    /// For each kind of [`Traffic`].
    budgets: [usize; 3],
    queue: VecDeque<Waiting>,
    /// It takes nothing new.
    pub is_closed: bool,
    pub is_stalled: bool,
    /// How many deliveries are known to be lost.
    pub lost: u64,
}

impl Output {
    pub fn new(budgets: [usize; 3]) -> Self {
        Self { budgets, ..Self::default() }
    }

    pub fn push(&mut self, traffic: Option<Traffic>, packet: Vec<u8>) {
        let may_be_lost = self.is_stalled && traffic == Some(Traffic::Delivery);
        if !self.is_closed {
            self.queue.push_back(Waiting { traffic, packet, may_be_lost });
        }
    }

    pub fn backlog(&self, traffic: Traffic) -> usize {
        let waiting = self.queue.iter().filter(|entry| entry.traffic == Some(traffic));
        waiting.map(|entry| entry.packet.len()).sum()
    }

    pub fn is_over_budget(&self, traffic: Traffic) -> bool {
        self.backlog(traffic) > self.budgets[traffic as usize]
    }

    /// The socket has stalled, so deliveries may be lost from the end of their budget on.
    pub fn stall(&mut self) {
        self.is_stalled = true;
        let mut before = 0;
        for entry in self.queue.iter_mut().filter(|it| it.traffic == Some(Traffic::Delivery)) {
            entry.may_be_lost |= before > self.budgets[Traffic::Delivery as usize];
            before += entry.packet.len();
        }
    }

    /// The packet that has to go out next, given that `written` did.
    pub fn next(&mut self, written: Option<&[u8]>) -> Option<Vec<u8>> {
        while let Some(entry) = self.queue.pop_front() {
            if !entry.may_be_lost || written == Some(&entry.packet) {
                return Some(entry.packet);
            }
            self.lost += 1;
        }
        None
    }

    /// Whether all that must go out has.
    pub fn is_done(&self) -> bool {
        self.queue.iter().all(|entry| entry.may_be_lost)
    }

    pub fn discard(&mut self) {
        self.is_closed = true;
        self.queue.clear();
    }
}
