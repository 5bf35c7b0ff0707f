//! What the network thread and the host's threads share.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex};
use std::{io, mem};

use archext::client::{Connection, Session};
use archext::Role;

use super::Event;
use crate::lock;

/// So much input may lie behind the events that the host has not taken.
const READ_AHEAD: usize = 256 << 10;

#[derive(Debug)]
pub(super) struct Shared {
    /// Never held across IO.
    pub(super) state: Arc<Mutex<State>>,
    /// Signals a new event, or that none will come.
    pub(super) arrived: Condvar,
    waker: mio::Waker,
    /// The network thread is due to look again, so waking it would be a wasted system call.
    pub(super) is_woken: AtomicBool,
}

/// A [`Client`](super::Client)'s session, behind its lock.
#[derive(Debug)]
pub struct State {
    pub(super) connection: Connection,
    pub(super) events: VecDeque<Event>,
    /// The host's latest wish, until the network thread takes it.
    pub(super) order: Option<Order>,
    /// The network thread has a socket, or is about to try for one.
    pub(super) is_active: bool,
    /// The bytes read since the host last had taken every event.
    pub(super) unseen_input: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Order {
    Connect(String, Role),
    Close,
    Quit,
}

impl Shared {
    pub(super) fn new(connection: Connection, registry: &mio::Registry) -> io::Result<Self> {
        let state = State {
            connection,
            events: VecDeque::new(),
            order: None,
            is_active: false,
            unseen_input: 0,
        };
        Ok(Self {
            state: Arc::new(Mutex::new(state)),
            arrived: Condvar::new(),
            waker: mio::Waker::new(registry, mio::Token(0))?,
            is_woken: false.into(),
        })
    }

    /// Changes the state, and has the network thread look at it.
    pub(super) fn change<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let outcome = action(&mut lock(&self.state));
        self.wake();
        outcome
    }

    pub(super) fn wake(&self) {
        if !self.is_woken.swap(true, SeqCst) && self.waker.wake().is_err() {
            self.is_woken.store(false, SeqCst);
        }
    }
}

impl State {
    /// Every order ends the present socket.
    pub(super) fn give(&mut self, order: Order) {
        self.connection.finish();
        self.is_active |= matches!(order, Order::Connect(..));
        self.order = Some(order);
    }

    pub(super) fn expects_event(&self) -> bool {
        self.events.is_empty() && self.is_active
    }

    pub(super) fn wants_input(&self) -> bool {
        self.events.is_empty() || self.unseen_input < READ_AHEAD
    }

    /// The host has taken the `last` event. Tells whether the network thread was waiting for that.
    pub(super) fn note_all_taken(&mut self, last: &Event) -> bool {
        mem::take(&mut self.unseen_input) >= READ_AHEAD
            || self.order.is_some()
            || matches!(last, Event::Disconnected { .. })
    }
}

impl AsMut<Session> for State {
    fn as_mut(&mut self) -> &mut Session {
        self.connection.session_mut()
    }
}
