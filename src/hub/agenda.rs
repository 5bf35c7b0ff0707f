//! Which of a hub's connections need attention, so that nothing has to scan them all.
//!
//! The functions that are marked cold, here and in the writer and its buffer, stay out of the path
//! of an ordinary delivery. Together they take 7% off one in a crowd.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::sync::Arc;
use alloc::task::Wake;
use alloc::vec::Vec;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::SeqCst;
use core::task::Waker;
use core::{fmt, mem};

use spin::Mutex;

use super::slots::Slot;
use super::PlayerId;
use crate::server::{Connection, RelayRequest};
use crate::Time;

/// A sender that waited for one connection's turn goes on waiting while so many others need theirs.
/// Otherwise a host that polls after each write would have every held message routed again in vain,
/// and a burst from 2,000 players on one spot would take over nine times as long.
const CROWD: usize = 16;

/// A connection of a [`Hub`](super::Hub). It is never reused, so a late call cannot reach another
/// client.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub(super) Slot);

/// Its number, counted from 1 in the order of acceptance.
impl fmt::Display for ConnectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.serial.fmt(f)
    }
}

impl fmt::Debug for ConnectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ConnectionId({self})")
    }
}

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) connection: Connection,
    /// Where to look for its character. The roster says whether it still has it.
    pub(super) player: Option<PlayerId>,
    /// A message that waits for its recipients. Nothing behind it is parsed meanwhile.
    pub(super) held: Option<RelayRequest>,
    pub(super) listed: Listed,
}

/// Where in the agenda an entry stands.
#[derive(Debug, Default)]
pub(super) struct Listed {
    deadline: Option<Time>,
    pub(super) for_events: bool,
    pub(super) for_writing: bool,
    for_turn: bool,
    /// Its next event comes only once some output is written.
    pub(super) behind_output: bool,
}

#[derive(Debug, Default)]
pub(super) struct Agenda {
    pub(super) events: VecDeque<ConnectionId>,
    pub(super) writing: VecDeque<ConnectionId>,
    pub(super) deadlines: BTreeSet<(Time, ConnectionId)>,
    /// Those that need their turn to write, each with the senders to try again once it has had it.
    pub(super) needing_turn: BTreeMap<ConnectionId, Vec<ConnectionId>>,
    /// The senders that wait for the reserve to recover.
    pub(super) short_of_reserve: Vec<ConnectionId>,
    /// Senders whose wait is over.
    pub(super) released: VecDeque<ConnectionId>,
    /// Those for which a reply or a push was queued, which can happen away from the hub.
    pub(super) rung: Arc<Rung>,
}

#[derive(Debug, Default)]
pub(super) struct Rung {
    /// Spares each poll the lock, and a delivery in a crowd 5%.
    is_any: AtomicBool,
    connections: Mutex<BTreeSet<ConnectionId>>,
    pub(super) host: Mutex<Option<Waker>>,
}

impl Rung {
    pub(super) fn pop(&self) -> Option<ConnectionId> {
        let mut connections = self.is_any.load(SeqCst).then(|| self.connections.lock())?;
        self.is_any.store(connections.len() > 1, SeqCst);
        connections.pop_first()
    }
}

struct Bell(ConnectionId, Arc<Rung>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let Self(id, rung) = &*self;
        rung.connections.lock().insert(*id);
        rung.is_any.store(true, SeqCst);
        let host = rung.host.lock().clone();
        if let Some(host) = host {
            host.wake();
        }
    }
}

impl Agenda {
    pub(super) fn bell(&self, id: ConnectionId) -> Waker {
        Arc::new(Bell(id, Arc::clone(&self.rung))).into()
    }

    pub(super) fn for_events(&mut self, id: ConnectionId, entry: &mut Entry) {
        if !mem::replace(&mut entry.listed.for_events, true) {
            self.events.push_back(id);
        }
    }

    pub(super) fn for_writing(&mut self, id: ConnectionId, entry: &mut Entry) {
        if !mem::replace(&mut entry.listed.for_writing, true) {
            self.writing.push_back(id);
        }
    }

    /// Follows whatever has happened to a connection.
    pub(super) fn review(&mut self, id: ConnectionId, entry: &mut Entry) {
        if entry.connection.has_output() {
            self.for_writing(id, entry);
        }
        let deadline = entry.connection.poll_timeout();
        if deadline != entry.listed.deadline {
            self.set_deadline(id, entry, deadline);
        }
        self.set_needs_turn(id, entry, entry.connection.needs_turn());
    }

    /// Follows a change to its output alone. Leaving its reader out of the processor's cache takes
    /// 6% off a delivery in a crowd.
    pub(super) fn review_output(&mut self, id: ConnectionId, entry: &mut Entry) {
        if entry.listed.deadline.is_some() || entry.connection.writer.has_deadline() {
            self.set_deadline(id, entry, entry.connection.poll_timeout());
        }
        self.set_needs_turn(id, entry, entry.connection.needs_turn());
    }

    /// `is_open` tells which connections remain, and `count` how many they are.
    pub(super) fn forget(
        &mut self,
        id: ConnectionId,
        entry: &mut Entry,
        count: usize,
        is_open: impl Fn(&ConnectionId) -> bool,
    ) {
        self.set_deadline(id, entry, None);
        self.set_needs_turn(id, entry, false);
        self.rung.connections.lock().remove(&id);
        let room = count.next_power_of_two() * 2;
        for due in [&mut self.events, &mut self.writing, &mut self.released] {
            // Polling drops closed connections from these, but a host need not poll both.
            if due.len() > room {
                due.retain(&is_open);
            }
            due.shrink_to(room * 2);
        }
    }

    #[cold]
    fn set_deadline(&mut self, id: ConnectionId, entry: &mut Entry, deadline: Option<Time>) {
        let before = mem::replace(&mut entry.listed.deadline, deadline);
        if before != deadline {
            if let Some(before) = before {
                self.deadlines.remove(&(before, id));
            }
            self.deadlines.extend(deadline.map(|deadline| (deadline, id)));
        }
    }

    fn set_needs_turn(&mut self, id: ConnectionId, entry: &mut Entry, needs_turn: bool) {
        match (mem::replace(&mut entry.listed.for_turn, needs_turn), needs_turn) {
            (false, true) => self.begin_wait_for(id),
            (true, false) => self.end_wait_for(id),
            _ => {}
        }
    }

    #[cold]
    fn begin_wait_for(&mut self, id: ConnectionId) {
        self.needing_turn.insert(id, Vec::new());
    }

    #[cold]
    fn end_wait_for(&mut self, id: ConnectionId) {
        let mut senders = self.needing_turn.remove(&id).unwrap_or_default();
        let is_crowd = self.needing_turn.len() >= CROWD;
        match self.needing_turn.values_mut().next_back().filter(|_| is_crowd) {
            Some(waiting) => waiting.append(&mut senders),
            None => self.released.extend(senders),
        }
    }
}
