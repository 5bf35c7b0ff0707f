//! The open sockets, in the orders in which the limits pick among them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use archext::Time;
use tokio::sync::Notify;

use super::line::Line;
use crate::lock;

/// Its lock may be taken under a line's, and so no line's is taken under it.
#[derive(Default)]
pub(super) struct Registry {
    last_serial: AtomicU64,
    /// The sum of all lines' backlogs.
    backlog: AtomicUsize,
    lists: Mutex<Lists>,
    removal: Notify,
}

#[derive(Default)]
struct Lists {
    /// By serial number, which is by age.
    open: BTreeMap<u64, Arc<Line>>,
    /// All lines before this one have authenticated or entered the world.
    first_stranger: u64,
    /// Those whose socket is waited for, by when it last moved.
    watched: BTreeMap<(Time, u64), Arc<Line>>,
}

impl Registry {
    pub(super) fn next_serial(&self) -> u64 {
        self.last_serial.fetch_add(1, Relaxed)
    }

    /// Tells whether there was room.
    pub(super) fn insert(&self, line: &Arc<Line>, limit: usize) -> bool {
        let mut lists = lock(&self.lists);
        let has_room = lists.open.len() < limit;
        if has_room {
            lists.open.insert(line.serial, Arc::clone(line));
            lists.first_stranger = lists.first_stranger.min(line.serial);
        }
        has_room
    }

    pub(super) fn remove(&self, line: &Line) {
        lock(&self.lists).open.remove(&line.serial);
        self.removal.notify_waiters();
    }

    pub(super) async fn until_removed(&self, line: &Line) {
        loop {
            let removal = self.removal.notified();
            if !lock(&self.lists).open.contains_key(&line.serial) {
                return;
            }
            removal.await;
        }
    }

    /// Moves a line's entry among those that are waited for.
    pub(super) fn watch(&self, line: &Arc<Line>, before: Option<Time>, since: Option<Time>) {
        let watched = &mut lock(&self.lists).watched;
        if let Some(before) = before {
            watched.remove(&(before, line.serial));
        }
        watched.extend(since.map(|since| ((since, line.serial), Arc::clone(line))));
    }

    pub(super) fn backlog(&self) -> usize {
        self.backlog.load(Relaxed)
    }

    pub(super) fn change_backlog(&self, before: usize, after: usize) {
        self.backlog.fetch_add(after.wrapping_sub(before), Relaxed);
    }

    pub(super) fn all(&self) -> Vec<Arc<Line>> {
        lock(&self.lists).open.values().cloned().collect()
    }

    pub(super) fn watched(&self) -> Vec<Arc<Line>> {
        lock(&self.lists).watched.values().cloned().collect()
    }

    pub(super) fn oldest_stranger(&self) -> Option<Arc<Line>> {
        let lists = &mut *lock(&self.lists);
        let mut later = lists.open.range(lists.first_stranger..).map(|(_, line)| line);
        let stranger = later.find(|line| line.is_stranger()).cloned();
        lists.first_stranger = stranger.as_ref().map_or(u64::MAX, |line| line.serial);
        stranger
    }

    /// While the backlogs add up to more than `limit`: of the lines that have at least their share
    /// of it, the one whose socket has not moved for the longest.
    pub(super) fn worst_backlog(&self, limit: usize) -> Option<Arc<Line>> {
        let total = Some(self.backlog()).filter(|&total| total > limit)?;
        let watched = &lock(&self.lists).watched;
        let share = total.checked_div(watched.len())?.max(1);
        watched.values().find(|line| line.backlog.load(Relaxed) >= share).cloned()
    }
}
