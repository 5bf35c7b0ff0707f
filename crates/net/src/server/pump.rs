//! The task that writes for many sockets, so that none needs a task of its own.

use std::collections::VecDeque;
use std::future::{poll_fn, Future};
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Poll, Waker};

use archext::Time;
use tokio::time::{sleep_until, Instant};

use super::line::Line;
use crate::lock;

/// After so many sockets the readers get a turn, and what is urgent goes ahead again.
const TURN_LEN: usize = 32;

#[derive(Default)]
pub(super) struct Pump(Mutex<Lists>);

#[derive(Default)]
struct Lists {
    urgent: VecDeque<Weak<Line>>,
    /// All wait equally long, so these are in the order of their deadlines.
    later: VecDeque<(Time, Weak<Line>)>,
    sleeper: Option<Waker>,
}

impl Pump {
    /// Has a line written at once, or else at `deadline`.
    pub(super) fn list(&self, line: &Arc<Line>, deadline: Option<Time>) {
        let (mut lists, line) = (lock(&self.0), Arc::downgrade(line));
        match deadline {
            None => lists.urgent.push_back(line),
            Some(deadline) => lists.later.push_back((deadline, line)),
        }
        let is_news = deadline.is_none() || lists.later.len() == 1;
        if let Some(sleeper) = lists.sleeper.take_if(|_| is_news) {
            drop(lists);
            sleeper.wake();
        }
    }

    pub(super) async fn run(self: Arc<Self>, origin: Instant) {
        let (mut timer, mut due) = (pin!(sleep_until(origin)), Vec::new());
        loop {
            poll_fn(|context| loop {
                let mut lists = lock(&self.0);
                lists.take_due(origin, &mut due);
                if !due.is_empty() {
                    return Poll::Ready(());
                }
                lists.sleeper = Some(context.waker().clone());
                let Some(&(deadline, _)) = lists.later.front() else { return Poll::Pending };
                drop(lists);
                let deadline = origin + deadline.since_origin();
                if timer.deadline() != deadline {
                    timer.as_mut().reset(deadline);
                }
                std::task::ready!(timer.as_mut().poll(context));
            })
            .await;
            let has_more = due.len() >= TURN_LEN;
            for (deadline, line) in due.drain(..) {
                if let Some(line) = line.upgrade() {
                    line.take_turn(deadline);
                }
            }
            if has_more {
                tokio::task::yield_now().await;
            } else {
                tokio::task::coop::consume_budget().await;
            }
        }
    }
}

impl Lists {
    /// Takes of both kinds, so that neither starves the other.
    fn take_due(&mut self, origin: Instant, due: &mut Vec<(Option<Time>, Weak<Line>)>) {
        let urgent = self.urgent.len().min(TURN_LEN);
        due.extend(self.urgent.drain(..urgent).map(|line| (None, line)));
        if !self.later.is_empty() {
            let now = Time::from(origin.elapsed());
            let ripe = self.later.iter().take(TURN_LEN).take_while(|(at, _)| *at <= now).count();
            due.extend(self.later.drain(..ripe).map(|(deadline, line)| (Some(deadline), line)));
        }
    }
}
