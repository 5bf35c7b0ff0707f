//! All connections of a capture, within bounded memory.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::net::SocketAddr;

use lru::LruCache;

use super::connection::{Connection, Report};
use super::reassembly::has_waited_enough;
use super::segment::Segment;
use crate::decode::place::Micros;

/// How many of ArchLord's connections are followed at once, and how many others are remembered.
const MAX_CONNECTIONS: usize = 16_384;
/// How many bytes may wait in all connections together.
const MAX_HELD: usize = 32 << 20;

type Ends = [SocketAddr; 2];

pub(super) struct Table {
    followed: LruCache<Ends, Box<Connection>>,
    /// Unknown and ended ones are kept apart, so that no flood of them pushes the first kind out.
    others: LruCache<Ends, Box<Connection>>,
    /// Those to look at again even if they stay silent, each with the start of its wait.
    overdue: LruCache<Ends, Micros>,
    held_len: usize,
}

impl Table {
    pub(super) fn new() -> Self {
        Self {
            followed: LruCache::unbounded(),
            others: LruCache::unbounded(),
            overdue: LruCache::unbounded(),
            held_len: 0,
        }
    }

    pub(super) fn take(
        &mut self,
        segment: &Segment<'_>,
        report: &mut Report<'_, impl Write>,
    ) -> io::Result<()> {
        self.wait_until(segment.time, report)?;
        let known = self.remove(&segment.ends);
        let mut connection = known.unwrap_or_else(|| Box::new(Connection::new(segment)));
        if connection.is_replaced_by(segment) {
            connection.finish(report)?;
            *connection = Connection::new(segment);
        }
        connection.take(segment, report)?;
        self.insert(segment.ends, connection, segment.time, report)?;
        if self.held_len > MAX_HELD {
            self.release_largest(report)?;
        }
        Ok(())
    }

    pub(super) fn finish(self, report: &mut Report<'_, impl Write>) -> io::Result<()> {
        let mut all = self.followed.into_iter().chain(self.others);
        all.try_for_each(|(_, mut connection)| connection.finish(report))
    }

    fn wait_until(&mut self, now: Micros, report: &mut Report<'_, impl Write>) -> io::Result<()> {
        while let Some((&ends, &since)) = self.overdue.peek_lru() {
            if !has_waited_enough(since, now) {
                break;
            }
            self.overdue.pop_lru();
            if let Some(mut connection) = self.remove(&ends) {
                connection.wait_until(now, report)?;
                self.insert(ends, connection, now, report)?;
            }
        }
        Ok(())
    }

    fn remove(&mut self, ends: &Ends) -> Option<Box<Connection>> {
        let connection = self.followed.pop(ends).or_else(|| self.others.pop(ends))?;
        self.held_len -= connection.held_len();
        Some(connection)
    }

    fn insert(
        &mut self,
        ends: Ends,
        connection: Box<Connection>,
        now: Micros,
        report: &mut Report<'_, impl Write>,
    ) -> io::Result<()> {
        self.held_len += connection.held_len();
        if connection.is_overdue() && !self.overdue.contains(&ends) {
            self.overdue.put(ends, now);
        }
        let pool = if connection.is_found() { &mut self.followed } else { &mut self.others };
        pool.put(ends, connection);
        let excess = if pool.len() > MAX_CONNECTIONS { pool.pop_lru() } else { None };
        let Some((ends, mut idlest)) = excess else { return Ok(()) };
        self.overdue.pop(&ends);
        self.held_len -= idlest.held_len();
        idlest.evict("it is no longer followed, since too many connections are open", report)
    }

    /// Frees half of the allowance, so that the sorting is rare.
    fn release_largest(&mut self, report: &mut Report<'_, impl Write>) -> io::Result<()> {
        let all = self.followed.iter_mut().chain(&mut self.others);
        let mut connections: Vec<_> = all.map(|(_, connection)| connection).collect();
        connections.sort_by_key(|connection| Reverse(connection.held_len()));
        for connection in connections {
            if self.held_len <= MAX_HELD / 2 {
                break;
            }
            self.held_len -= connection.held_len();
            connection.release(report)?;
            self.held_len += connection.held_len();
        }
        Ok(())
    }
}
