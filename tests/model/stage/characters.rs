//! What the host does with characters, done to the hub and to the model.

use archext::server::{Character as _, ConnectionId, Grant, Group, PlayerId, Position, Presence};
use archext::Name;

use super::Stage;
use crate::history::{Action, Through, NAMES};
use crate::reference::relay::{same_name, Character};

pub fn typed(name: &[u8]) -> Name {
    Name::from_windows_1252(name).unwrap()
}

impl Stage {
    pub(super) fn enter(&mut self, id: ConnectionId, number: usize, name: &[u8]) {
        let allowed = self.model.may_enter(number) && self.model.named(name).is_none();
        let entered = self.hub.enter_world(id, typed(name));
        assert_eq!(entered.is_ok(), allowed, "whether it may enter");
        if let Ok(player) = entered {
            let cid = self.add_character(player, name).cid;
            self.seat(number, cid, name);
        }
    }

    pub(super) fn resume(&mut self, id: ConnectionId, number: usize, name: &[u8], way: Through) {
        let Some(Character { cid, name, connection: former, .. }) = self.model.named(name).cloned()
        else {
            return;
        };
        let player = self.players[&cid];
        if way == Through::Roster {
            let presence = Presence::Connected(id, Grant::NONE);
            self.hub.roster_mut().set_presence(player, presence).unwrap();
        } else if self.hub.resume(id, player).is_err() {
            return assert!(!self.model.may_enter(number), "it may resume");
        } else {
            assert!(self.model.may_enter(number), "it may not resume");
        }
        if let Some(former) = former {
            self.model.linger(former);
            self.tell_client(former, false);
        }
        if self.model.may_enter(number) {
            self.outcome.reached.insert(if former.is_some() { "takeover" } else { "resume" });
            self.seat(number, cid, &name);
        } else {
            self.model.characters.iter_mut().for_each(|it| it.lingers |= it.cid == cid);
        }
        if way == Through::Roster {
            // The hub follows its roster when it is next polled.
            self.server_polls();
        }
    }

    fn seat(&mut self, number: usize, cid: i32, name: &[u8]) {
        self.model.seat(number, cid);
        self.audit.plays(number, cid, name);
        self.tell_client(number, true);
    }

    pub(super) fn leave(&mut self, id: ConnectionId, number: usize, way: Through) {
        match self.hub.player(id).map(|player| player.id()) {
            Some(player) if way == Through::Roster => self.hub.roster_mut().leave(player),
            _ => self.hub.leave_world(id),
        }
        self.model.leave(number);
        self.tell_client(number, false);
    }

    fn tell_client(&mut self, number: usize, in_world: bool) {
        for seat in &mut self.seats {
            if seat.socket.as_ref().is_some_and(|socket| socket.number == number) {
                seat.player.iter_mut().for_each(|player| player.set_in_world(in_world));
            }
        }
    }

    pub(super) fn add_bot(&mut self, name: &[u8], lingers: bool) {
        let presence = if lingers { Presence::Lingering } else { Presence::Bot };
        let bot = self.hub.roster_mut().enter(typed(name), presence).map(|bot| bot.id());
        assert_eq!(bot.is_ok(), self.model.named(name).is_none());
        if let Ok(bot) = bot {
            self.add_character(bot, name).lingers = lingers;
        }
    }

    /// The specification leaves CIDs to the server, so the model takes the roster's.
    fn add_character(&mut self, player: PlayerId, name: &[u8]) -> &mut Character {
        let cid = self.hub.roster().get(player).unwrap().cid();
        let is_new = self.players.insert(cid, player).is_none();
        assert!(cid != 0 && is_new, "CID {cid} is the server's, or was used");
        self.model.characters.push(Character { cid, name: name.to_vec(), ..Character::default() });
        self.model.characters.last_mut().unwrap()
    }

    pub(super) fn change_character(&mut self, id: ConnectionId, number: usize, action: Action) {
        let player = self.hub.player(id).map(|player| player.id());
        assert_eq!(player.is_some(), self.model.character(number).is_some());
        let Some(player) = player else { return };
        let roster = self.hub.roster_mut();
        if let Action::Rename(name) = action {
            let owner = self.model.named(NAMES[name]);
            let is_free = owner.is_none_or(|owner| owner.connection == Some(number));
            assert_eq!(roster.rename(player, typed(NAMES[name])).is_ok(), is_free);
            if !is_free {
                return;
            }
        }
        let character = self.model.character(number).unwrap();
        match action {
            Action::Rename(name) => {
                character.name = NAMES[name].to_vec();
                self.audit.plays(number, character.cid, &character.name);
            }
            Action::Move([x, z]) => {
                roster.move_to(player, Position { x, z }).unwrap();
                character.position = [x, z];
            }
            Action::Ban(banned) => {
                roster.set_chat_banned(player, banned).unwrap();
                character.banned = banned;
            }
            Action::Group { kind, number } => {
                roster.set_group(player, [Group::Party, Group::Guild][kind], number).unwrap();
                character.groups[kind] = number;
            }
            Action::Ignore(name, ignored) => {
                roster.set_ignored(player, typed(NAMES[name]), ignored).unwrap();
                character.ignores.retain(|listed| !same_name(listed, NAMES[name]));
                character.ignores.extend(ignored.then(|| NAMES[name].to_vec()));
            }
            Action::Linger => {
                roster.set_presence(player, Presence::Lingering).unwrap();
                self.model.linger(number);
                self.tell_client(number, false);
            }
            _ => unreachable!("{action:?} changes no character"),
        }
    }
}
