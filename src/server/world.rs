//! What the relay borrows from the host.

use core::iter;

use super::{Grant, Status};
use crate::Name;

/// The host's world, as far as the relay needs to see it.
///
/// The host only finds candidates. Distance, grants, ignore lists and including the sender are
/// the relay's rules, and it applies them itself.
pub trait World {
    /// The host's own type for a character in the world.
    type Character: Character;

    /// The character with this name. [`Name`]'s own `Eq`, `Ord` and `Hash` match as a whisper must.
    fn find(&self, name: &Name) -> Option<&Self::Character>;

    /// How far SAY reaches: the radius of ordinary chat, `World.ViewRadius`.
    fn view_radius(&self) -> f64;

    /// At least every character within the view radius of `center`, each once. More do no harm,
    /// so a grid's neighbouring cells will do, or in a small world everybody.
    fn near(&self, center: Position) -> impl Iterator<Item = &Self::Character>;

    /// The members of a character's party or guild, each once. Default: there are no groups.
    fn group<'a>(
        &'a self,
        member: &'a Self::Character,
        group: Group,
    ) -> Membership<impl Iterator<Item = &'a Self::Character>> {
        let _ = (member, group);
        Membership::<iter::Empty<_>>::NotAvailable
    }

    /// Whether a character is under `/chatban`, which silences its AddOns too (§9). Default: what
    /// the [character itself says](Character::is_chat_banned).
    fn is_chat_banned(&self, character: &Self::Character) -> bool {
        character.is_chat_banned()
    }
}

/// A character in the host's world.
///
/// The relay runs while the sender's session is borrowed, so answer from the character and its
/// [`Status`], which need no lock. It never asks for the sender's own grant, or whether it lingers.
pub trait Character {
    /// Its id on the wire, which no other character in the world has.
    fn cid(&self) -> i32;

    /// Its name now.
    fn name(&self) -> Name;

    /// Where it stands.
    fn position(&self) -> Position;

    /// What its connection is granted now: [`Status::grant`], or for a bot [`Grant::NONE`].
    fn grant(&self) -> Grant;

    /// The status of its connection. With it, the relay sees by itself when the character lingers,
    /// and refuses to take it for the sender of another connection's message. Default: `None`.
    ///
    /// A status follows its connection to the next character. So a character that stays in your
    /// world after `leave_world` must give its status up, and say that it [lingers](Self::is_lingering).
    fn status(&self) -> Option<&Status> {
        None
    }

    /// Whether it may be the sender of a message from the connection of `status`. Default: it may,
    /// unless it has another [status](Self::status).
    fn plays_on(&self, status: &Status) -> bool {
        self.status().is_none_or(|own| own == status)
    }

    /// Whether it is under `/chatban`. A world that keeps bans elsewhere implements
    /// [`World::is_chat_banned`] instead. Default: it is not.
    fn is_chat_banned(&self) -> bool {
        false
    }

    /// Whether it stays in the world with no client behind it. Default: it does once the connection
    /// of its [`status`](Self::status) has ended, is closing or has left the world.
    fn is_lingering(&self) -> bool {
        self.status().is_some_and(|status| !status.is_listening())
    }

    /// Whether `sender` is on its ignore list. Default: nobody is.
    fn ignores(&self, sender: &Self) -> bool {
        let _ = sender;
        false
    }
}

/// A place on the ground. Height plays no part in SAY.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    /// East to west.
    pub x: f64,
    /// North to south.
    pub z: f64,
}

impl Position {
    pub(super) fn is_within(self, radius: f64, of: Self) -> bool {
        let (dx, dz) = (self.x - of.x, self.z - of.z);
        dx * dx + dz * dz <= radius * radius
    }
}

/// A kind of group that has a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Group {
    /// The PARTY channel's.
    Party,
    /// The GUILD channel's.
    Guild,
}

/// What a [`World`] says of a character's party or guild.
#[derive(Clone, Debug)]
pub enum Membership<I> {
    /// This server has no such groups: NOT_AVAILABLE.
    NotAvailable,
    /// The character is in none: NOT_IN_GROUP.
    NotInGroup,
    /// The members, with or without the character itself.
    Members(I),
}
