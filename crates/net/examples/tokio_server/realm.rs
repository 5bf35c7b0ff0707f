//! The host's own game. The relay borrows its world through traits, so nothing is kept twice.

use std::collections::HashMap;

use archext::server::{Character, Grant, Position, Status, World};
use archext::wire::Packet;
use archext::{Language, Name, Role};
use archext_net::server::{Connection, Handle, Reachable};

use super::game::{self, Result};

#[derive(Default)]
pub(super) struct Realm {
    /// `Name` hashes as a whisper must match: without letter case.
    players: HashMap<Name, Player>,
    /// Stands for `account.language` in the database.
    languages: HashMap<String, Language>,
    last_cid: i32,
}

pub(super) struct Player {
    cid: i32,
    name: Name,
    position: Position,
    handle: Handle,
}

/// How far one connection has come in the game.
#[derive(Default)]
pub(super) struct Visitor {
    account: Option<String>,
    name: Option<Name>,
}

impl Realm {
    pub(super) fn character_of(&self, visitor: &Visitor) -> Option<&Player> {
        self.players.get(&visitor.name?)
    }

    pub(super) fn play(
        &mut self,
        visitor: &mut Visitor,
        connection: &mut Connection,
        packet: &Packet,
    ) {
        let answer = match game::text(packet).and_then(|text| text.split_once(' ')) {
            Some(("auth", account)) => {
                connection.session_mut().authenticate(self.languages.get(account).copied());
                visitor.account = Some(account.into());
                Ok("ok".into())
            }
            Some(("enter", name)) => self.enter(visitor, connection, name),
            _ => Err("unknown command".into()),
        };
        let answer = answer.unwrap_or_else(|reason| format!("error {reason}"));
        connection.handle().send(game::packet(&answer)).expect("it is a small game packet");
    }

    pub(super) fn save_language(&mut self, visitor: &Visitor, wish: Language) {
        self.languages.extend(visitor.account.clone().zip(Some(wish)));
    }

    pub(super) fn leave(&mut self, visitor: &Visitor) {
        if let Some(name) = visitor.name {
            self.players.remove(&name);
        }
    }

    fn enter(
        &mut self,
        visitor: &mut Visitor,
        connection: &mut Connection,
        name: &str,
    ) -> Result<String> {
        let is_world = connection.session().role() == Role::World;
        if !is_world || visitor.account.is_none() || visitor.name.is_some() {
            return Err("enter once, on the world port, after auth".into());
        }
        let name = name.parse()?;
        if self.players.contains_key(&name) {
            return Err("the name is in use".into());
        }
        connection.session_mut().enter_world();
        self.last_cid += 1;
        let (cid, handle) = (self.last_cid, connection.handle().clone());
        self.players.insert(name, Player { cid, name, position: Position::default(), handle });
        visitor.name = Some(name);
        Ok(format!("ok {cid}"))
    }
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
        self.handle.grant()
    }

    fn status(&self) -> Option<&Status> {
        self.handle.status()
    }
}

impl Reachable for Player {
    fn handle(&self) -> Option<&Handle> {
        Some(&self.handle)
    }
}
