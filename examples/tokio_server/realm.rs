//! The host's own world. The relay borrows it through two traits, so nothing is kept twice.

use std::collections::HashMap;
use std::sync::Arc;

use archext::server::{Character, Grant, Position, World};
use archext::Name;

use super::outbox::Outbox;

#[derive(Default)]
pub(super) struct Realm {
    /// `Name` hashes as a whisper must match: without letter case.
    pub(super) players: HashMap<Name, Player>,
    pub(super) last_cid: i32,
}

pub(super) struct Player {
    pub(super) cid: i32,
    pub(super) name: Name,
    pub(super) position: Position,
    pub(super) grant: Grant,
    pub(super) outbox: Arc<Outbox>,
}

impl World for Realm {
    type Character = Player;

    fn find(&self, name: &Name) -> Option<&Player> {
        self.players.get(name)
    }

    fn view_radius(&self) -> f64 {
        8000.0
    }

    /// The relay measures the distances. A large world would give only the cells around `_center`.
    fn near(&self, _center: Position) -> impl Iterator<Item = &Player> {
        self.players.values()
    }
}

impl Character for Player {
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
        self.grant
    }

    fn is_chat_banned(&self) -> bool {
        false
    }
}
