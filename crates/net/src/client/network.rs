//! The network thread: one socket after another, as the host orders.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::Arc;
use std::time::{Duration, Instant};

use archext::{link, Role, Time};

use super::state::{Order, Shared};
use super::{End, Event, Options};
use crate::lock;

/// A connection that lasts this long was a success. One that is dropped sooner uses up a retry, or
/// a server that turns the client away would be tried for ever.
const SETTLED: Duration = Duration::from_secs(10);

pub(super) struct Network {
    pub(super) shared: Arc<Shared>,
    pub(super) options: Options,
    pub(super) poll: mio::Poll,
    readiness: mio::Events,
    origin: Instant,
}

impl Network {
    pub(super) fn new(shared: Arc<Shared>, poll: mio::Poll, options: Options) -> Self {
        Self {
            shared,
            options,
            poll,
            readiness: mio::Events::with_capacity(2),
            origin: Instant::now(),
        }
    }

    pub(super) fn run(mut self) {
        loop {
            let mut state = lock(&self.shared.state);
            // What the host still has to say to the old server must not reach the new one.
            if matches!(state.order, Some(Order::Connect(..))) && !state.events.is_empty() {
                drop(state);
                self.wait(None);
                continue;
            }
            let order = state.order.take();
            if order == Some(Order::Close) && state.is_active {
                // It came between two sockets, so no socket's end has answered it.
                let cause = End::Link(link::Error::Closed);
                state.events.push_back(Event::Disconnected { cause, retry_in: None });
            }
            state.is_active = matches!(order, Some(Order::Connect(..)));
            drop(state);
            self.shared.arrived.notify_all();
            match order {
                Some(Order::Connect(address, role)) => self.stay_connected(&address, role),
                Some(Order::Quit) => return,
                Some(Order::Close) => {}
                None => self.wait(None),
            }
        }
    }

    /// Returns at the next order, or after the last retry.
    fn stay_connected(&mut self, address: &str, role: Role) {
        let mut failures = 0;
        loop {
            let began = Instant::now();
            let cause = self.converse(address, role);
            if began.elapsed() >= SETTLED
                && !matches!(cause, End::Unreachable(_) | End::Link(link::Error::HandshakeTimeout))
            {
                failures = 0;
            }
            let mut state = lock(&self.shared.state);
            if let Some(Order::Connect(..)) = state.order {
                return;
            }
            let retry_in =
                self.options.retry_delays.get(failures).copied().filter(|_| state.order.is_none());
            state.events.push_back(Event::Disconnected { cause, retry_in });
            state.is_active = retry_in.is_some();
            drop(state);
            self.shared.arrived.notify_all();
            failures += 1;
            if !retry_in.is_some_and(|delay| self.await_retry(self.now() + delay)) {
                return;
            }
        }
    }

    /// Tells whether the time has come and the host has seen the end, with no new order meanwhile.
    fn await_retry(&mut self, at: Time) -> bool {
        loop {
            let (state, left) = (lock(&self.shared.state), at - self.now());
            match state.order {
                None if state.events.is_empty() && left.is_zero() => return true,
                None => drop(state),
                Some(_) => return false,
            }
            self.wait(Some(left).filter(|left| !left.is_zero()));
        }
    }

    /// Sleeps until the socket is ready, the host has changed something, or the time is up.
    pub(super) fn wait(&mut self, timeout: Option<Duration>) {
        // It fails only when a signal interrupts it, and every caller looks again anyway.
        _ = self.poll.poll(&mut self.readiness, timeout);
        self.shared.is_woken.store(false, SeqCst);
    }

    pub(super) fn now(&self) -> Time {
        self.origin.elapsed().into()
    }
}

/// If the host's screen panics on this thread, nobody must go on waiting for an event.
impl Drop for Network {
    fn drop(&mut self) {
        lock(&self.shared.state).is_active = false;
        self.shared.arrived.notify_all();
    }
}
