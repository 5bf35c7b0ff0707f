//! A character in a roster, and what is behind it.

use alloc::collections::BTreeSet;

use super::grid::Place;
use super::slots::Slot;
use crate::server::{Account, Character, Grant, Position, Status, Stay};
use crate::Name;

/// One stay of a character in a [`Roster`](super::Roster). It is never reused, so a late call
/// cannot reach another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PlayerId(pub(super) Slot);

/// What is behind a character. `C` is however the host names a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence<C> {
    /// A client whose session is elsewhere, such as in another task. For one whose session is at
    /// hand, [`Roster::enter_on`](super::Roster::enter_on) keeps the grant up to date by itself.
    Connected(C, Grant),
    /// It plays in another world process, and takes AddOn messages. Whispers and its groups reach
    /// it, and SAY does not. A hub hands these over as [`Event::Forward`](crate::server::Event::Forward).
    Remote,
    /// The server plays it.
    Bot,
    /// Its connection has dropped.
    Lingering,
}

#[derive(Debug)]
pub(super) enum Behind<C> {
    /// A session, which alone knows whether that stay still lasts.
    Session(C, Status, Stay),
    /// What the host has said, and the account of the last session.
    Told(Presence<C>, Option<Account>),
}

/// A clone of a roster is a snapshot, through which no session can be taken out of the world.
impl<C: Clone> Clone for Behind<C> {
    fn clone(&self) -> Self {
        let presence = match (self, self.client()) {
            (Self::Told(presence, _), _) => presence.clone(),
            (_, Some((connection, grant))) => Presence::Connected(connection.clone(), grant),
            (_, None) => Presence::Lingering,
        };
        Self::Told(presence, self.account())
    }
}

impl<C> Behind<C> {
    pub(super) fn account(&self) -> Option<Account> {
        match self {
            Self::Session(_, status, _) => status.account(),
            Self::Told(_, account) => *account,
        }
    }

    /// Takes the session out of the world, if it still plays this character.
    pub(super) fn release(&self) {
        if let Self::Session(_, status, stay) = self {
            status.end_stay(*stay);
        }
    }

    /// The connection and its grant, if there is a client.
    fn client(&self) -> Option<(&C, Grant)> {
        match self {
            Self::Session(connection, status, stay) => {
                let is_there = status.stay() == Some(*stay) && !status.has_ended();
                is_there.then(|| (connection, status.grant()))
            }
            Self::Told(Presence::Connected(connection, grant), _) => Some((connection, *grant)),
            Self::Told(Presence::Remote | Presence::Bot | Presence::Lingering, _) => None,
        }
    }
}

/// A character in a [`Roster`](super::Roster). Its name, CID and position come through [`Character`].
#[derive(Clone, Debug)]
pub struct Player<C> {
    pub(super) id: PlayerId,
    pub(super) cid: i32,
    pub(super) behind: Behind<C>,
    pub(super) position: Position,
    pub(super) chat_banned: bool,
    pub(super) ignored: BTreeSet<Name>,
    pub(super) name: Name,
    pub(super) place: Place,
    pub(super) party: Option<u64>,
    pub(super) guild: Option<u64>,
}

impl<C: Clone> Player<C> {
    /// Its id in the roster.
    pub fn id(&self) -> PlayerId {
        self.id
    }

    /// Its connection, if it has one.
    pub fn connection(&self) -> Option<C> {
        self.connection_ref().cloned()
    }

    /// The same, without a clone.
    pub fn connection_ref(&self) -> Option<&C> {
        self.behind.client().map(|(connection, _)| connection)
    }

    /// The names that it ignores. The roster sets no limit on them, so a host should.
    pub fn ignore_list(&self) -> &BTreeSet<Name> {
        &self.ignored
    }
}

impl<C> Player<C> {
    pub(super) fn is_remote(&self) -> bool {
        matches!(self.behind, Behind::Told(Presence::Remote, _))
    }
}

impl<C> Character for Player<C> {
    fn cid(&self) -> i32 {
        self.cid
    }

    fn name(&self) -> Name {
        self.name
    }

    fn position(&self) -> Position {
        self.position
    }

    fn grant(&self) -> Grant {
        match self.behind.client() {
            Some((_, grant)) => grant,
            None if self.is_remote() => Grant::REMOTE,
            None => Grant::NONE,
        }
    }

    fn status(&self) -> Option<&Status> {
        let Behind::Session(_, status, _) = &self.behind else { return None };
        Some(status)
    }

    fn plays_on(&self, status: &Status) -> bool {
        match &self.behind {
            Behind::Session(_, _, stay) => status.stay() == Some(*stay),
            Behind::Told(Presence::Connected(..), _) => true,
            // A connection's last messages may be relayed after its end.
            Behind::Told(Presence::Lingering, _) => status.has_ended(),
            Behind::Told(Presence::Bot | Presence::Remote, _) => false,
        }
    }

    fn is_chat_banned(&self) -> bool {
        self.chat_banned
    }

    fn is_lingering(&self) -> bool {
        match &self.behind {
            Behind::Session(_, status, stay) => {
                status.stay() != Some(*stay) || !status.is_listening()
            }
            Behind::Told(presence, _) => matches!(presence, Presence::Lingering),
        }
    }

    fn ignores(&self, sender: &Self) -> bool {
        self.ignored.contains(&sender.name)
    }
}
