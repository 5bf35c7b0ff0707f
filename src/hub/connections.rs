//! All of a server's connections and a roster behind one object.

use alloc::boxed::Box;
use alloc::collections::{BTreeSet, VecDeque};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::{fmt, mem};

use super::slots::{self, Slots};
use super::{Player, PlayerId, Presence, Roster, RosterError};
use crate::link::{self, Key};
use crate::server::{Config, Connection, Delivery, DeliveryError, Event, RelayRequest, Session};
use crate::wire::Packet;
use crate::{Language, Name, Role, Time, WriteBuffer};

/// A connection of a [`Hub`]. It is never reused, so a late call cannot reach another client.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(slots::Key);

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
/// through a [`Roster`]. Nothing in it scans all connections.
///
/// # Polling
///
/// After any call, go round these steps until neither has anything left. Polling late loses nothing.
///
/// 1. Call [`poll_event`](Self::poll_event) until it gives `None`.
/// 2. For each id from [`poll_writable`](Self::poll_writable), call
///    [`poll_transmit`](Self::poll_transmit) and write, until it gives `false`. If the socket fills
///    up first, go on when it has room.
///
/// Then wait until [`poll_timeout`](Self::poll_timeout), for new sockets, and for input on those
/// for which [`wants_input`](Self::wants_input) holds. Go round after each read rather than after
/// all of them: a crowd's messages could fill a recipient's budget before any is written.
#[derive(Debug)]
pub struct Hub {
    config: Arc<Config>,
    roster: Roster<ConnectionId>,
    entries: Slots<Box<Entry>>,
    due: Due,
    deadlines: BTreeSet<(Time, ConnectionId)>,
    /// Kept between messages, so that relaying allocates nothing for it.
    recipients: Vec<ConnectionId>,
}

#[derive(Debug)]
struct Entry {
    connection: Connection,
    role: Role,
    player: Option<PlayerId>,
    /// The handshake's, as listed in `Hub::deadlines`.
    deadline: Option<Time>,
    /// `!connection.wants_input()`, beside the flags that a delivery has just brought into the cache.
    paused: bool,
    due_for_events: bool,
    due_for_writing: bool,
}

/// The connections that may have something for the host, each listed once.
#[derive(Debug, Default)]
struct Due {
    events: VecDeque<ConnectionId>,
    writing: VecDeque<ConnectionId>,
}

impl Due {
    #[inline]
    fn for_events(&mut self, id: ConnectionId, entry: &mut Entry) {
        if !mem::replace(&mut entry.due_for_events, true) {
            self.events.push_back(id);
        }
    }

    #[inline]
    fn for_writing(&mut self, id: ConnectionId, entry: &mut Entry) {
        if entry.connection.has_output() && !mem::replace(&mut entry.due_for_writing, true) {
            self.writing.push_back(id);
        }
    }
}

impl Hub {
    /// A server with no connections, in which SAY reaches `view_radius`; the game's default is 8000.
    pub fn new(config: Arc<Config>, view_radius: f64) -> Self {
        Self {
            config,
            roster: Roster::new(view_radius),
            entries: Slots::new(),
            due: Due::default(),
            deadlines: BTreeSet::new(),
            recipients: Vec::new(),
        }
    }

    /// Adds a socket that was just accepted, with a fresh random key.
    pub fn accept(&mut self, role: Role, key: Key, now: Time) -> ConnectionId {
        let connection = Connection::new(Arc::clone(&self.config), role, key, now);
        let deadline = connection.poll_timeout();
        let entry = Entry {
            connection,
            role,
            player: None,
            deadline,
            paused: false,
            due_for_events: false,
            due_for_writing: false,
        };
        let id = ConnectionId(self.entries.insert(|_| Box::new(entry)));
        self.deadlines.extend(deadline.map(|deadline| (deadline, id)));
        id
    }

    /// Forgets a connection at once, with its character and whatever it had waiting.
    pub fn close(&mut self, id: ConnectionId) {
        let Some(entry) = self.entries.remove(id.0) else { return };
        entry.player.inspect(|&player| self.roster.leave(player));
        entry.deadline.inspect(|&deadline| _ = self.deadlines.remove(&(deadline, id)));
        let room = self.entries.len().next_power_of_two() * 2;
        for due in [&mut self.due.events, &mut self.due.writing] {
            // Polling drops closed connections from these, but a host need not poll both.
            if due.len() > room {
                due.retain(|id| self.entries.get(id.0).is_some());
            }
            due.shrink_to(room * 2);
        }
        self.recipients.shrink_to(room);
    }

    /// Takes bytes that arrived at `now`, split anywhere.
    pub fn handle_input(&mut self, id: ConnectionId, now: Time, bytes: &[u8]) {
        self.update(id, |connection| connection.handle_input(now, bytes));
    }

    /// The socket has no more to give. What it gave is still delivered.
    pub fn handle_eof(&mut self, id: ConnectionId) {
        self.update(id, Connection::handle_eof);
    }

    /// As [`Connection::wants_input`].
    pub fn wants_input(&self, id: ConnectionId) -> bool {
        self.entries.get(id.0).is_some_and(|entry| entry.connection.wants_input())
    }

    /// The earliest deadline of any connection.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// Tells the time. Calling early or often does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        while let Some(&(_, id)) = self.deadlines.first().filter(|(deadline, _)| *deadline <= now) {
            self.update(id, |connection| connection.handle_timeout(now));
        }
    }

    /// The next event of any connection. [`Event::Relay`] never comes, since the hub relays.
    ///
    /// An error is a connection's last: the hub has [closed](Self::close) it, and so should the host.
    /// Output that it still had goes with it, so write what you can before you report its end.
    pub fn poll_event(&mut self) -> Option<(ConnectionId, Result<Event, link::Error>)> {
        loop {
            let id = *self.due.events.front()?;
            let Some(entry) = self.entries.get_mut(id.0) else {
                self.due.events.pop_front();
                continue;
            };
            let polled = entry.connection.poll_event();
            entry.paused = !entry.connection.wants_input();
            self.due.for_writing(id, entry);
            match polled {
                Ok(None) => {
                    entry.due_for_events = false;
                    self.due.events.pop_front();
                }
                Ok(Some(Event::Relay(request))) => self.relay(id, request),
                Ok(Some(event)) => {
                    if let (Event::Negotiated(late), Some(player)) = (&event, entry.player) {
                        // The host may have taken the character out of the roster itself.
                        _ = self.roster.set_presence(player, Presence::Connected(id, late.grant));
                    }
                    return Some((id, Ok(event)));
                }
                Err(error) => {
                    self.close(id);
                    return Some((id, Err(error)));
                }
            }
        }
    }

    /// The next connection that has new output.
    #[inline]
    pub fn poll_writable(&mut self) -> Option<ConnectionId> {
        loop {
            let id = self.due.writing.pop_front()?;
            if let Some(entry) = self.entries.get_mut(id.0) {
                entry.due_for_writing = false;
                return Some(id);
            }
        }
    }

    /// Refills `out` with a connection's bytes if it is empty, and tells whether it has any to write.
    #[inline]
    pub fn poll_transmit(&mut self, id: ConnectionId, out: &mut WriteBuffer) -> bool {
        if let Some(after_next) = self.due.writing.get(1).and_then(|id| self.entries.get(id.0)) {
            after_next.connection.prefetch(out);
        }
        let Some(entry) = self.entries.get_mut(id.0) else { return false };
        if entry.paused {
            self.due.for_events(id, entry);
        }
        entry.connection.poll_transmit(out)
    }

    /// As [`Connection::send_game_packet`].
    pub fn send_game_packet(&mut self, id: ConnectionId, packet: Packet) -> Result<(), HubError> {
        let entry = self.entries.get_mut(id.0).ok_or(HubError::UnknownConnection)?;
        entry.connection.send_game_packet(packet)?;
        self.due.for_writing(id, entry);
        Ok(())
    }

    /// As [`Connection::deliver`], for the server's own messages.
    #[inline]
    pub fn deliver(&mut self, id: ConnectionId, delivery: &Delivery) -> Result<(), HubError> {
        let entry = self.entries.get_mut(id.0).ok_or(HubError::UnknownConnection)?;
        entry.connection.deliver(delivery).inspect_err(|_| self.due.for_events(id, entry))?;
        self.due.for_writing(id, entry);
        Ok(())
    }

    /// As [`Session::authenticate`].
    pub fn authenticate(&mut self, id: ConnectionId, stored: Option<Language>) {
        self.update(id, |connection| connection.session_mut().authenticate(stored));
    }

    /// Puts the connection's character in the world, at (0, 0).
    ///
    /// # Errors
    /// The connection has ended, is a login connection or has a character, or the name is in use.
    pub fn enter_world(&mut self, id: ConnectionId, name: Name) -> Result<PlayerId, HubError> {
        if self.player(id).is_some() {
            return Err(HubError::AlreadyInWorld);
        }
        let entry = self.entries.get_mut(id.0).ok_or(HubError::UnknownConnection)?;
        if entry.role == Role::Login {
            return Err(HubError::LoginConnection);
        }
        let presence = Presence::Connected(id, entry.connection.session().grant());
        let player = self.roster.enter(name, presence)?.id();
        entry.player = Some(player);
        self.update(id, |connection| connection.session_mut().enter_world());
        Ok(player)
    }

    /// Takes the connection's character out of the world, if it has one.
    pub fn leave_world(&mut self, id: ConnectionId) {
        let Some(entry) = self.entries.get_mut(id.0) else { return };
        entry.connection.session_mut().leave_world();
        entry.player.take().inspect(|&player| self.roster.leave(player));
    }

    /// A connection's session, for its language, texts and grant.
    pub fn session(&self, id: ConnectionId) -> Option<&Session> {
        Some(self.entries.get(id.0)?.connection.session())
    }

    /// A connection's character, while it is in the world.
    pub fn player(&self, id: ConnectionId) -> Option<&Player<ConnectionId>> {
        self.roster.get(self.entries.get(id.0)?.player?)
    }

    /// Who is in the world.
    pub fn roster(&self) -> &Roster<ConnectionId> {
        &self.roster
    }

    /// The roster, to move, rename, group and ban characters, and to add bots.
    pub fn roster_mut(&mut self) -> &mut Roster<ConnectionId> {
        &mut self.roster
    }

    /// Changes a connection, and keeps the hub's lists in step with it.
    fn update(&mut self, id: ConnectionId, change: impl FnOnce(&mut Connection)) {
        let Some(entry) = self.entries.get_mut(id.0) else { return };
        change(&mut entry.connection);
        if let Some(deadline) =
            entry.deadline.take_if(|_| entry.connection.poll_timeout().is_none())
        {
            self.deadlines.remove(&(deadline, id));
        }
        self.due.for_events(id, entry);
        self.due.for_writing(id, entry);
    }

    fn relay(&mut self, id: ConnectionId, request: RelayRequest) {
        let Some(entry) = self.entries.get_mut(id.0) else { return };
        let Some(sender) = entry.player.and_then(|player| self.roster.get(player)) else { return };
        let mut recipients = mem::take(&mut self.recipients);
        let note = |recipient: &Player<_>| recipients.extend(recipient.connection());
        if let Some(delivery) =
            entry.connection.session_mut().relay(request, &self.roster, sender, note)
        {
            // A drop is reported as an event of the connection that suffers it.
            recipients.drain(..).for_each(|recipient| _ = self.deliver(recipient, &delivery));
        }
        self.recipients = recipients;
    }
}
