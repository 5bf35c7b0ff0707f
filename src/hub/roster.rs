//! A [`World`] for hosts that have none: who is online, where, and in which groups.

use alloc::collections::BTreeSet;
use core::fmt;

use hashbrown::HashMap;

use super::grid::{Grid, Place};
use super::player::{Behind, Player, PlayerId, Presence};
use super::slots::{Slot, Slots};
use crate::server::{Group, Membership, Position, Session, World};
use crate::{Name, Role};

/// CIDs from here on are NPCs' (§6).
const FIRST_NPC_CID: i32 = 0x4000_0000;

/// Why a [`Roster`] is unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RosterError {
    /// The player has left.
    #[error("the player is not in the world")]
    UnknownPlayer,
    /// Another character has that name, in some letter case.
    #[error("the name is in use")]
    NameInUse,
    /// A coordinate is infinite or NaN.
    #[error("a position needs finite coordinates")]
    PositionNotFinite,
    /// The session is of a login connection, or has a character already.
    #[error("the session cannot take a character: it is a login connection, or in the world")]
    SessionBusy,
    /// Over a billion characters have entered, and CIDs are never reused.
    #[error("all CIDs are used up; start a new roster")]
    OutOfCids,
}

/// The characters in the world, indexed by name, by place and by group, so that nothing scans them
/// all. `C` is however the host names a connection.
///
/// It forgets a character that leaves, with its ban, groups and ignore list: storing those is the
/// host's business. Each method that takes a [`PlayerId`] gives [`RosterError::UnknownPlayer`] once
/// that player has left.
#[derive(Clone)]
pub struct Roster<C> {
    view_radius: f64,
    players: Slots<Player<C>>,
    /// It is only looked up, so its order shows nowhere.
    names: HashMap<Name, Slot>,
    grid: Grid,
    groups: BTreeSet<(Group, u64, Slot)>,
    has_groups: bool,
    /// Those that the host has called connected by a [`Presence`], for a hub to find their sessions.
    pub(super) unseated: BTreeSet<PlayerId>,
    last_cid: i32,
}

impl<C> Roster<C> {
    /// An empty world in which SAY reaches `view_radius`; the game's default is 8000. A radius
    /// that is negative or NaN counts as 0.
    pub fn new(view_radius: f64) -> Self {
        let view_radius = if view_radius > 0.0 { view_radius.min(f64::MAX) } else { 0.0 };
        Self {
            view_radius,
            players: Slots::new(),
            names: HashMap::new(),
            grid: Grid::new(view_radius),
            groups: BTreeSet::new(),
            has_groups: true,
            unseated: BTreeSet::new(),
            last_cid: 0,
        }
    }

    /// How many characters are in the world.
    pub fn len(&self) -> usize {
        self.players.len()
    }

    /// Whether nobody is in the world.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A character, unless it has left. [`World::find`] finds one by name.
    pub fn get(&self, player: PlayerId) -> Option<&Player<C>> {
        self.players.get(player.0)
    }

    /// Adds a character at (0, 0), with the next CID.
    ///
    /// # Errors
    /// The name is in use, or the CIDs have run out.
    pub fn enter(&mut self, name: Name, presence: Presence<C>) -> Result<&Player<C>, RosterError> {
        self.ensure_free(&name, None)?;
        let cid = Some(self.last_cid + 1).filter(|&cid| cid < FIRST_NPC_CID);
        self.last_cid = cid.ok_or(RosterError::OutOfCids)?;
        let position = Position::default();
        let slot = self.players.insert(|slot| Player {
            id: PlayerId(slot),
            cid: self.last_cid,
            behind: Behind::Told(Presence::Lingering, None),
            position,
            chat_banned: false,
            ignored: BTreeSet::new(),
            name,
            place: self.grid.insert(slot, position),
            party: None,
            guild: None,
        });
        self.names.insert(name, slot);
        self.set_presence(PlayerId(slot), presence)?;
        self.players.get(slot).ok_or(RosterError::UnknownPlayer)
    }

    /// Adds a character for a client, and has its session [enter the world](Session::enter_world).
    /// From then on the two agree by themselves: the character has the session's grant, lingers
    /// when the session ends, and takes it out of the world when it leaves.
    ///
    /// # Errors
    /// The session cannot take a character, the name is in use, or the CIDs have run out.
    pub fn enter_on(
        &mut self,
        name: Name,
        connection: C,
        session: &mut Session,
    ) -> Result<&Player<C>, RosterError> {
        if session.role() == Role::Login || session.status().is_in_world() {
            return Err(RosterError::SessionBusy);
        }
        let player = self.enter(name, Presence::Lingering)?.id;
        self.resume(player, connection, session)?;
        self.get(player).ok_or(RosterError::UnknownPlayer)
    }

    /// Gives a character to another connection, as [`Session::resume`] does.
    ///
    /// # Errors
    /// The player has left, or the session cannot take a character.
    pub fn resume(
        &mut self,
        player: PlayerId,
        connection: C,
        session: &mut Session,
    ) -> Result<(), RosterError> {
        let behind = &mut self.player_mut(player)?.behind;
        let stay = session.enter(behind.account()).ok_or(RosterError::SessionBusy)?;
        behind.release();
        *behind = Behind::Session(connection, session.status().clone(), stay);
        self.unseated.remove(&player);
        Ok(())
    }

    /// Removes a character, if it is still there.
    pub fn leave(&mut self, player: PlayerId) {
        let Some(left) = self.players.remove(player.0) else { return };
        left.behind.release();
        self.unseated.remove(&player);
        self.names.remove(&left.name);
        self.names.shrink_to(self.names.len() * 4);
        self.vacate(left.place);
        for (group, number) in [(Group::Party, left.party), (Group::Guild, left.guild)] {
            if let Some(number) = number {
                self.groups.remove(&(group, number, player.0));
            }
        }
    }

    /// Says what is behind a character now. A session that had it leaves the world.
    pub fn set_presence(
        &mut self,
        player: PlayerId,
        presence: Presence<C>,
    ) -> Result<(), RosterError> {
        let is_connected = matches!(presence, Presence::Connected(..));
        let behind = &mut self.player_mut(player)?.behind;
        behind.release();
        *behind = Behind::Told(presence, behind.account());
        match is_connected {
            true => self.unseated.insert(player),
            false => self.unseated.remove(&player),
        };
        Ok(())
    }

    /// Gives a character another name, which must not be in use.
    pub fn rename(&mut self, player: PlayerId, name: Name) -> Result<(), RosterError> {
        self.ensure_free(&name, Some(player))?;
        let former = core::mem::replace(&mut self.player_mut(player)?.name, name);
        self.names.remove(&former);
        self.names.insert(name, player.0);
        Ok(())
    }

    /// Moves a character to any finite position.
    pub fn move_to(&mut self, player: PlayerId, position: Position) -> Result<(), RosterError> {
        if !position.x.is_finite() || !position.z.is_finite() {
            return Err(RosterError::PositionNotFinite);
        }
        let moved = self.player_mut(player)?;
        moved.position = position;
        let place = moved.place;
        if !self.grid.is_same_cell(place, position) {
            self.vacate(place);
            self.player_mut(player)?.place = self.grid.insert(player.0, position);
        }
        Ok(())
    }

    /// Puts a character in the party or guild with this number, or in none.
    pub fn set_group(
        &mut self,
        player: PlayerId,
        group: Group,
        number: Option<u64>,
    ) -> Result<(), RosterError> {
        let member = self.player_mut(player)?;
        let own = match group {
            Group::Party => &mut member.party,
            Group::Guild => &mut member.guild,
        };
        if let Some(former) = core::mem::replace(own, number) {
            self.groups.remove(&(group, former, player.0));
        }
        self.groups.extend(number.map(|number| (group, number, player.0)));
        Ok(())
    }

    /// Says whether this world has parties and guilds. Without them, PARTY and GUILD are
    /// NOT_AVAILABLE. Default: it has.
    pub fn set_groups_available(&mut self, available: bool) {
        self.has_groups = available;
    }

    /// Sets or lifts a chat ban.
    pub fn set_chat_banned(&mut self, player: PlayerId, banned: bool) -> Result<(), RosterError> {
        self.player_mut(player).map(|player| player.chat_banned = banned)
    }

    /// Puts a name on a character's ignore list, or takes it off. It applies to whoever has that
    /// name, so leaving and coming back does not get round it.
    pub fn set_ignored(
        &mut self,
        player: PlayerId,
        name: Name,
        ignored: bool,
    ) -> Result<(), RosterError> {
        let list = &mut self.player_mut(player)?.ignored;
        match ignored {
            true => list.insert(name),
            false => list.remove(&name),
        };
        Ok(())
    }

    fn player_mut(&mut self, player: PlayerId) -> Result<&mut Player<C>, RosterError> {
        self.players.get_mut(player.0).ok_or(RosterError::UnknownPlayer)
    }

    fn ensure_free(&self, name: &Name, unless_of: Option<PlayerId>) -> Result<(), RosterError> {
        match self.names.get(name) {
            Some(&holder) if Some(PlayerId(holder)) != unless_of => Err(RosterError::NameInUse),
            _ => Ok(()),
        }
    }

    fn vacate(&mut self, place: Place) {
        if let Some(successor) = self.grid.remove(place).and_then(|slot| self.players.get_mut(slot))
        {
            successor.place = place;
        }
    }
}

impl<C: fmt::Debug> fmt::Debug for Roster<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Roster").field("players", &self.players).finish_non_exhaustive()
    }
}

impl<C> World for Roster<C> {
    type Character = Player<C>;

    fn find(&self, name: &Name) -> Option<&Player<C>> {
        self.players.get(*self.names.get(name)?)
    }

    fn view_radius(&self) -> f64 {
        self.view_radius
    }

    fn near(&self, center: Position) -> impl Iterator<Item = &Player<C>> {
        self.grid
            .near(center)
            .filter_map(|slot| self.players.get(slot).filter(|it| !it.is_remote()))
    }

    fn group<'a>(
        &'a self,
        member: &'a Player<C>,
        group: Group,
    ) -> Membership<impl Iterator<Item = &'a Player<C>>> {
        if !self.has_groups {
            return Membership::NotAvailable;
        }
        let number = match group {
            Group::Party => member.party,
            Group::Guild => member.guild,
        };
        let Some(number) = number else { return Membership::NotInGroup };
        let members = self.groups.range((group, number, Slot::MIN)..=(group, number, Slot::MAX));
        Membership::Members(members.filter_map(|&(_, _, slot)| self.players.get(slot)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::Character;

    #[test]
    fn no_player_gets_the_cid_of_an_npc() {
        let mut roster = Roster::<()> { last_cid: FIRST_NPC_CID - 2, ..Roster::new(1.0) };
        let mut enter =
            |name: &str| roster.enter(name.parse().unwrap(), Presence::Bot).map(Player::cid);
        assert_eq!([enter("Last"), enter("Late")], [Ok(0x3FFF_FFFF), Err(RosterError::OutOfCids)]);
    }
}
