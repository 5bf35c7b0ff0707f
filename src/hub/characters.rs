//! Which character plays on which of a hub's connections.

use super::{ConnectionId, Hub, HubError, Player, PlayerId, Presence, Roster, RosterError};
use crate::server::{Character, Session, Status, World};
use crate::{Language, Name, Role};

impl Hub {
    /// As [`Session::authenticate`].
    pub fn authenticate(&mut self, id: ConnectionId, stored: Option<Language>) {
        self.update(id, |entry| entry.connection.session_mut().authenticate(stored));
    }

    /// Puts the connection's character in the world, at (0, 0).
    ///
    /// # Errors
    /// The connection has ended, is a login connection or has a character, or the name is in use.
    pub fn enter_world(&mut self, id: ConnectionId, name: Name) -> Result<PlayerId, HubError> {
        // A namesake that stays only for the sake of its last message makes way.
        let has_ended = |player: &&Player<_>| player.status().is_some_and(Status::has_ended);
        if let Some(namesake) = self.roster.find(&name).filter(has_ended).map(Player::id) {
            if !self.lets_linger {
                self.roster.leave(namesake);
            }
        }
        self.seat(id, |roster, session| roster.enter_on(name, id, session).map(Player::id))
    }

    /// Gives the connection a character that lingers, or takes it from another connection, which
    /// then is no longer in the world. The account and its language come along.
    ///
    /// # Errors
    /// The connection has ended, is a login connection or has a character, or the player has left.
    pub fn resume(&mut self, id: ConnectionId, player: PlayerId) -> Result<(), HubError> {
        self.seat(id, |roster, session| roster.resume(player, id, session).map(|()| player))
            .map(drop)
    }

    /// Takes the connection's character out of the world, if it has one.
    pub fn leave_world(&mut self, id: ConnectionId) {
        self.seat_connected_characters();
        if let Some(player) = self.player(id).map(Player::id) {
            self.roster.leave(player);
        }
    }

    /// Says whether a character lingers when its connection ends. It then stays until it is
    /// [resumed](Self::resume) or [taken out](Roster::leave). Default: it leaves, as soon as the
    /// host has settled the connection's last requests.
    pub fn set_lingering(&mut self, lets_linger: bool) {
        self.lets_linger = lets_linger;
    }

    /// A connection's character, while it is in the world.
    pub fn player(&self, id: ConnectionId) -> Option<&Player<ConnectionId>> {
        let entry = self.entries.get(id.0)?;
        let status = entry.connection.session().status();
        self.roster.get(entry.player?).filter(|player| player.status() == Some(status))
    }

    /// Who is in the world.
    pub fn roster(&self) -> &Roster<ConnectionId> {
        &self.roster
    }

    /// The roster, to move, rename, group, ban and take out characters, and to add bots. The
    /// connections follow whatever is done to it.
    pub fn roster_mut(&mut self) -> &mut Roster<ConnectionId> {
        &mut self.roster
    }

    /// The connection is ending.
    pub(super) fn part_from_character(&mut self, id: ConnectionId) {
        self.seat_connected_characters();
        match self.player(id).map(Player::id) {
            Some(player) if self.lets_linger => {
                _ = self.roster.set_presence(player, Presence::Lingering)
            }
            Some(player) => self.roster.leave(player),
            None => {}
        }
    }

    /// Follows a host that has named a character's connection to the roster rather than to the hub.
    pub(super) fn seat_connected_characters(&mut self) {
        while let Some(player) = self.roster.unseated.pop_first() {
            let id = self.roster.get(player).and_then(Player::connection);
            if id.is_some_and(|id| self.resume(id, player).is_err()) {
                _ = self.roster.set_presence(player, Presence::Lingering);
            }
        }
    }

    fn seat(
        &mut self,
        id: ConnectionId,
        place: impl FnOnce(&mut Roster<ConnectionId>, &mut Session) -> Result<PlayerId, RosterError>,
    ) -> Result<PlayerId, HubError> {
        let entry = self.entries.get_mut(id.0).ok_or(HubError::UnknownConnection)?;
        if entry.connection.reader.has_stopped() {
            return Err(HubError::UnknownConnection);
        }
        let session = entry.connection.session_mut();
        if session.role() == Role::Login {
            return Err(HubError::LoginConnection);
        }
        if session.status().is_in_world() {
            return Err(HubError::AlreadyInWorld);
        }
        let player = place(&mut self.roster, session)?;
        self.update(id, |entry| entry.player = Some(player));
        Ok(player)
    }
}
