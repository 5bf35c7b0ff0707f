//! All of a server's connections behind one object: their input, events and output.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::task::Waker;

use super::agenda::{Agenda, ConnectionId, Entry, Listed};
use super::slots::Slots;
use super::{Roster, RosterError};
use crate::link::{self, Key, Verdict};
use crate::server::{Config, Connection, DeliveryError, Event, FixedSetting, Reserve, Session};
use crate::wire::Packet;
use crate::{Rate, Role, Time, WriteBuffer};

/// Why a [`Hub`] did not do as asked. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HubError {
    /// The connection has ended, or was closed.
    #[error("the connection has ended")]
    UnknownConnection,
    /// A character enters on a world connection only.
    #[error("a login connection cannot enter the world")]
    LoginConnection,
    /// The connection has a character already.
    #[error("the connection is in the world already; leave first")]
    AlreadyInWorld,
    /// The roster refuses.
    #[error(transparent)]
    Roster(#[from] RosterError),
    /// The game packet was not queued.
    #[error(transparent)]
    Send(#[from] link::SendError),
    /// The AddOn message was not queued.
    #[error(transparent)]
    Delivery(#[from] DeliveryError),
}

/// A whole server but for its sockets: it routes AddOn messages between its connections itself,
/// through a [`Roster`].
///
/// # Polling
///
/// After any call, go round these steps until neither has anything left.
///
/// 1. Call [`poll_event`](Self::poll_event) until it gives `None`.
/// 2. For each id from [`poll_writable`](Self::poll_writable), call
///    [`poll_transmit`](Self::poll_transmit) and write, until it gives `false`. If the socket fills
///    up first, go on when it has room.
///
/// Then wait until [`poll_timeout`](Self::poll_timeout), for new sockets, and for input on those
/// for which [`wants_input`](Self::wants_input) holds.
///
/// Any other order, however late, loses nothing either. A message waits inside the hub until its
/// recipients have had their turn to write. One whose socket is full draws on a [`Reserve`], and
/// loses messages only once it has stalled.
#[derive(Debug)]
pub struct Hub {
    pub(super) config: Arc<Config>,
    pub(super) roster: Roster<ConnectionId>,
    pub(super) entries: Slots<Box<Entry>>,
    pub(super) agenda: Agenda,
    pub(super) reserve: Reserve,
    pub(super) lets_linger: bool,
    /// Kept between messages, so that relaying stays within its bound of one allocation.
    pub(super) recipients: Vec<ConnectionId>,
    /// The latest time given to `handle_timeout`, to notice a clock that steps back.
    told: Time,
}

impl Hub {
    /// A server with no connections, in which SAY reaches `view_radius`; the game's default is 8000.
    pub fn new(config: Arc<Config>, view_radius: f64) -> Self {
        Self {
            reserve: Reserve::new(config.reserve),
            config,
            roster: Roster::new(view_radius),
            entries: Slots::new(),
            agenda: Agenda::default(),
            lets_linger: false,
            recipients: Vec::new(),
            told: Time::ZERO,
        }
    }

    /// Adds a socket that was just accepted, with a fresh random key.
    pub fn accept(&mut self, role: Role, key: Key, now: Time) -> ConnectionId {
        let mut connection = Connection::new(Arc::clone(&self.config), role, key, now);
        connection.writer.draw_on(&self.reserve);
        connection.session_mut().is_in_hub = true;
        self.told = self.told.max(now);
        ConnectionId(self.entries.insert(|slot| {
            connection.writer.set_waker(self.agenda.bell(ConnectionId(slot)));
            let mut entry =
                Entry { connection, player: None, held: None, listed: Listed::default() };
            self.agenda.review(ConnectionId(slot), &mut entry);
            Box::new(entry)
        }))
    }

    /// Ends a connection gracefully. Its character goes at once, and what is queued for it is
    /// written. Then [`poll_event`](Self::poll_event) gives [`link::Error::Closed`].
    pub fn finish(&mut self, id: ConnectionId) {
        self.part_from_character(id);
        self.update(id, |entry| {
            if let Some(request) = entry.held.take() {
                entry.connection.session_mut().decline(request);
            }
            entry.connection.finish();
        });
    }

    /// Forgets a connection at once, with whatever it had waiting in either direction.
    pub fn close(&mut self, id: ConnectionId) {
        self.part_from_character(id);
        let Some(mut entry) = self.entries.remove(id.0) else { return };
        entry.connection.handle_write_error();
        let is_open = |id: &ConnectionId| self.entries.get(id.0).is_some();
        self.agenda.forget(id, &mut entry, self.entries.len(), is_open);
        self.recipients.shrink_to(self.entries.len().next_power_of_two() * 2);
    }

    /// Takes bytes that arrived at `now`, split anywhere.
    pub fn handle_input(&mut self, id: ConnectionId, now: Time, bytes: &[u8]) {
        self.update(id, |entry| entry.connection.handle_input(now, bytes));
    }

    /// The socket has no more to give. What it gave is still delivered, and answered.
    pub fn handle_eof(&mut self, id: ConnectionId) {
        self.update(id, |entry| entry.connection.handle_eof());
    }

    /// As [`Connection::handle_write_error`].
    pub fn handle_write_error(&mut self, id: ConnectionId) {
        self.update(id, |entry| entry.connection.handle_write_error());
    }

    /// As [`Connection::wants_input`].
    pub fn wants_input(&self, id: ConnectionId) -> bool {
        self.entries.get(id.0).is_some_and(|entry| entry.connection.wants_input())
    }

    /// The earliest deadline of any connection.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.agenda.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// Tells the time. Calling early or often does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        // A held sender's recipients may have caught up while others keep the reserve spent, so
        // each deadline lets it try again.
        if self.poll_timeout().is_some_and(|deadline| deadline <= now) {
            self.agenda.released.extend(self.agenda.short_of_reserve.drain(..));
        }
        // After a step back every deadline moves, and not only those that are due.
        let before = core::mem::replace(&mut self.told, now);
        let has_stepped = now < before;
        let due = self.agenda.deadlines.iter().take_while(|(at, _)| has_stepped || *at <= now);
        for id in due.map(|&(_, id)| id).collect::<Vec<_>>() {
            self.update(id, |entry| {
                if has_stepped {
                    entry.connection.handle_timeout(before);
                }
                entry.connection.handle_timeout(now);
            });
        }
    }

    /// The next event of any connection. [`Event::Relay`] never comes, since the hub relays.
    ///
    /// An error is a connection's last: the hub has [closed](Self::close) it, and so should the
    /// host. After the end of its input or [`finish`](Self::finish), it comes only once the last
    /// output is written.
    pub fn poll_event(&mut self) -> Option<(ConnectionId, Result<Event, link::Error>)> {
        self.seat_connected_characters();
        loop {
            if let Some((id, event)) = self.relay_released() {
                return Some((id, Ok(event)));
            }
            let id = *self.agenda.events.front()?;
            let Some(entry) = self.entries.get_mut(id.0) else {
                self.agenda.events.pop_front();
                continue;
            };
            let polled =
                if entry.held.is_some() { Ok(None) } else { entry.connection.poll_event() };
            match polled {
                Ok(Some(Event::Relay(request))) => self.relay(id, request),
                Ok(Some(event)) => {
                    self.agenda.review(id, entry);
                    return Some((id, Ok(event)));
                }
                Ok(None) => self.rest(id),
                Err(error) => {
                    self.close(id);
                    return Some((id, Err(error)));
                }
            }
        }
    }

    /// The next connection that has new output.
    pub fn poll_writable(&mut self) -> Option<ConnectionId> {
        loop {
            let listed = self.agenda.writing.pop_front();
            let id = listed.or_else(|| self.agenda.rung.pop())?;
            let Some(entry) = self.entries.get_mut(id.0) else { continue };
            entry.listed.for_writing = false;
            if listed.is_some() || entry.connection.has_output() || entry.listed.behind_output {
                return Some(id);
            }
        }
    }

    /// Refills `out` with a connection's bytes if it is empty, and tells whether it has any to write.
    pub fn poll_transmit(&mut self, id: ConnectionId, out: &mut WriteBuffer) -> bool {
        let Some(mut entry) = self.entries.get_mut(id.0) else { return false };
        let mut after_next = None;
        if let Some(other) = self.agenda.writing.get(1).filter(|_| entry.connection.has_output()) {
            // Fetching its key meanwhile takes a third off a delivery among 10,000 players.
            let Some(both) = self.entries.get_mut_beside(id.0, other.0) else { return false };
            (entry, after_next) = (both.0, both.1.map(|other| &other.connection));
        }
        let has_bytes = entry.connection.poll_transmit_before(out, after_next);
        self.agenda.review_output(id, entry);
        if entry.listed.behind_output {
            self.agenda.for_events(id, entry);
        }
        has_bytes
    }

    /// As [`Connection::send_game_packet`].
    pub fn send_game_packet(&mut self, id: ConnectionId, packet: Packet) -> Result<(), HubError> {
        let entry = self.entries.get_mut(id.0).ok_or(HubError::UnknownConnection)?;
        let sent = entry.connection.send_game_packet(packet);
        // Even a refused packet has moved the waiting replies into the queue.
        self.agenda.review_output(id, entry);
        sent?;
        self.agenda.for_writing(id, entry);
        Ok(())
    }

    /// A connection's session, for its status and texts.
    pub fn session(&self, id: ConnectionId) -> Option<&Session> {
        Some(self.entries.get(id.0)?.connection.session())
    }

    /// As [`Connection::set_waker`], for all connections. When it is woken, go round the steps.
    pub fn set_waker(&mut self, waker: Waker) {
        *self.agenda.rung.host.lock() = Some(waker);
    }

    /// As [`Connection::screen`].
    pub fn screen(
        &mut self,
        id: ConnectionId,
        judge: impl FnMut(Time, &Packet) -> Verdict + Send + Sync + 'static,
    ) {
        self.update(id, |entry| entry.connection.screen(judge));
    }

    /// As [`Connection::trace`].
    pub fn trace(&mut self, id: ConnectionId, tracer: impl FnMut(&[u8]) + Send + Sync + 'static) {
        self.update(id, |entry| entry.connection.trace(tracer));
    }

    /// As [`Session::set_message_rate`].
    pub fn set_message_rate(&mut self, id: ConnectionId, rate: Rate) {
        self.update(id, |entry| entry.connection.session_mut().set_message_rate(rate));
    }

    /// As [`Session::reconfigure`], for every open connection and all later ones.
    pub fn reconfigure(&mut self, config: Arc<Config>) -> Result<(), FixedSetting> {
        config.may_replace(&self.config)?;
        for id in self.entries.occupied().map(ConnectionId).collect::<Vec<_>>() {
            self.update(id, |entry| {
                _ = entry.connection.session_mut().reconfigure(Arc::clone(&config));
            });
        }
        self.config = config;
        Ok(())
    }

    /// Changes a connection, and keeps the agenda in step with it.
    pub(super) fn update(&mut self, id: ConnectionId, change: impl FnOnce(&mut Entry)) {
        let Some(entry) = self.entries.get_mut(id.0) else { return };
        change(entry);
        self.agenda.for_events(id, entry);
        self.agenda.review(id, entry);
    }

    /// The connection at the head of the agenda has no event for now.
    fn rest(&mut self, id: ConnectionId) {
        self.agenda.events.pop_front();
        let Some(entry) = self.entries.get_mut(id.0) else { return };
        entry.listed.for_events = false;
        self.agenda.review(id, entry);
        let was_behind = entry.listed.behind_output;
        entry.listed.behind_output = !entry.connection.wants_input();
        let status = entry.connection.session().status();
        if status.has_ended() {
            // The host may still route or answer this character's last message.
            let may_part = !status.takes_replies();
            // Only a last turn can show that the host has written all that it was given.
            if !was_behind {
                self.agenda.for_writing(id, entry);
            }
            if may_part {
                self.part_from_character(id);
            }
        }
    }
}
