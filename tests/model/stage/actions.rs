//! Each action of a history, done to the crate and to the model.

use std::time::Duration;

use archext::server::{Character as _, ConnectionId, Delivery, Group, Position, Presence};
use archext::wire::Packet;
use archext::{Channel, Name, Role};

use super::socket::Socket;
use super::{audit, config, Seat, Stage};
use crate::history::{Action, Ending, Valve, ALL, NAMES};
use crate::reference::link::{KEYS, TO_CLIENT};
use crate::reference::relay::{relayed, same_name, Character};
use crate::reference::server::Traffic;
use crate::reference::wire::field::*;
use crate::reference::wire::{self, op, Ext, EXTENSION};

fn typed(name: &[u8]) -> Name {
    Name::from_windows_1252(name).unwrap()
}

impl Stage {
    pub(super) fn act(&mut self, seat: usize, action: Action) {
        let millis = Duration::from_millis;
        let connect = Action::Connect { login: false, allowance: None };
        let hello = Action::Hello { major: 1, capabilities: ALL, language: "" };
        let enter = Action::Enter(seat);
        match action {
            Action::Join => self.act_all(seat, [connect, hello, enter]),
            Action::Return(stored) => {
                self.act_all(seat, [Action::Leave, Action::Authenticate(stored), enter]);
            }
            Action::LateHello(stored) => {
                self.act_all(seat, [connect, Action::Authenticate(stored), enter, hello]);
            }
            Action::Connect { login, allowance } => self.connect(seat, login, allowance),
            Action::Bot { name, lingers } => self.add_bot(NAMES[name], lingers),
            Action::Wait(span) => self.wait(millis(span)),
            Action::Sleep(span) => self.set_clock(self.now + millis(span)),
            Action::StepBack(span) => {
                let players = self.seats.iter_mut().flat_map(|seat| &mut seat.player);
                players.for_each(|player| player.may_be_throttled = true);
                self.set_clock(self.now.saturating_sub(millis(span)));
            }
            Action::Lag(span) => {
                self.act(seat, Action::Turn(Valve::ServerReads, Some(0)));
                self.wait(millis(span));
                self.act(seat, Action::Turn(Valve::ServerReads, None));
            }
            _ => self.act_on_socket(seat, action),
        }
        self.settle();
    }

    fn act_all<const N: usize>(&mut self, seat: usize, actions: [Action; N]) {
        actions.into_iter().for_each(|action| self.act(seat, action));
    }

    fn connect(&mut self, seat: usize, login: bool, allowance: Option<usize>) {
        self.close(seat);
        let role = if login { Role::Login } else { Role::World };
        let keys = self.model.connections.len() % KEYS;
        let id = self.hub.accept(role, TO_CLIENT[keys].key.into(), self.now.into());
        let mut socket = Socket::new(id, self.model.accept(login, keys, self.now), keys);
        socket.turn(Valve::ServerReads, allowance);
        match &mut self.seats[seat].player {
            Some(player) => player.connect(role, keys, self.now),
            None => socket.script_handshake(),
        }
        self.seats[seat].socket = Some(socket);
    }

    fn act_on_socket(&mut self, seat: usize, action: Action) {
        let Some(socket) = &mut self.seats[seat].socket else { return };
        let (id, number) = (socket.id, socket.number);
        match action {
            Action::Split(len) => socket.piece_len = len,
            Action::Turn(valve, allowance) => socket.turn(valve, allowance),
            Action::End(ending) => self.end(seat, ending),
            Action::Authenticate(stored) => {
                self.hub.authenticate(id, stored.map(|code| code.parse().unwrap()));
                let in_world = self.model.character(number).is_some();
                self.model.connections[number].authenticate(stored, in_world);
            }
            Action::Enter(name) => self.enter(seat, id, number, NAMES[name]),
            Action::Leave => {
                self.hub.leave_world(id);
                self.model.leave(number);
                self.seats[seat].player.iter_mut().for_each(|player| player.set_in_world(false));
            }
            Action::GameToClient(packet_type) => {
                let body = self.next_serial().to_le_bytes();
                let sent = self.hub.send_game_packet(id, Packet::new(packet_type, &body));
                let packet = wire::packet(packet_type, &body);
                assert_eq!(sent.is_ok(), self.model.connections[number].send_game_packet(packet));
            }
            Action::ServerMessage { channel } => self.send_server_message(id, number, channel),
            Action::Rename(_)
            | Action::Move(_)
            | Action::Ban(_)
            | Action::Group { .. }
            | Action::Ignore(..) => self.change_character(id, number, action),
            Action::Send { times, .. }
            | Action::SetLanguage { times, .. }
            | Action::AskTexts { times, .. } => (0..times).for_each(|_| self.speak(seat, action)),
            _ => self.speak(seat, action),
        }
    }

    fn end(&mut self, seat: usize, ending: Ending) {
        let socket = self.seats[seat].socket.as_ref().unwrap();
        // A paused server reads nothing, so it would not learn of the end.
        let paused = self.model.connections[socket.number].is_over_budget(Traffic::Reply);
        match ending {
            Ending::ClientCloses if !paused => self.hub.handle_eof(socket.id),
            Ending::Garbage if !paused && socket.to_server.is_between_frames() => {
                self.hub.handle_input(socket.id, self.now.into(), b"GET / HTTP/1.1");
            }
            _ => return self.close(seat),
        }
        self.model.fail(socket.number);
    }

    fn enter(&mut self, seat: usize, id: ConnectionId, number: usize, name: &[u8]) {
        let allowed = !self.model.connections[number].login
            && self.model.character(number).is_none()
            && self.model.named(name).is_none();
        assert_eq!(self.hub.enter_world(id, typed(name)).is_ok(), allowed);
        if allowed {
            let cid = self.hub.player(id).unwrap().cid();
            self.add_character(cid, name).connection = Some(number);
            self.model.connections[number].announce_account_language();
            self.audit.plays(number, cid, name);
            self.seats[seat].player.iter_mut().for_each(|player| player.set_in_world(true));
        }
    }

    fn add_bot(&mut self, name: &[u8], lingers: bool) {
        let presence = if lingers { Presence::Lingering } else { Presence::Bot };
        let cid = self.hub.roster_mut().enter(typed(name), presence).map(|bot| bot.cid());
        assert_eq!(cid.is_ok(), self.model.named(name).is_none());
        if let Ok(cid) = cid {
            self.add_character(cid, name).lingers = lingers;
        }
    }

    /// The specification leaves CIDs to the server, so the model takes the roster's.
    fn add_character(&mut self, cid: i32, name: &[u8]) -> &mut Character {
        assert!(cid != 0 && self.cids.insert(cid), "CID {cid} is the server's, or was used");
        self.model.characters.push(Character { cid, name: name.to_vec(), ..Character::default() });
        self.model.characters.last_mut().unwrap()
    }

    fn change_character(&mut self, id: ConnectionId, number: usize, action: Action) {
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
            _ => unreachable!("{action:?} changes no character"),
        }
    }

    fn send_server_message(&mut self, id: ConnectionId, number: usize, channel: u8) {
        let (prefix, target, payload) = ("AC.news", NAMES[0], b"dusk");
        let delivery = Delivery::from_server(
            config::limits(&self.model.settings),
            prefix.parse().unwrap(),
            Channel::from_code(channel).unwrap(),
            Some(typed(target)),
            payload,
        );
        let message = relayed(&addon_send(prefix, channel, payload), &Character::default(), target);
        let queued = self.hub.deliver(id, &delivery.unwrap()).is_ok();
        assert_eq!(queued, self.model.connections[number].deliver(&message));
    }

    fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    /// The seat's client sends a packet, or is asked to.
    fn speak(&mut self, seat: usize, action: Action) {
        let packet = packet_for(action, self.next_serial());
        let Seat { player, socket } = &mut self.seats[seat];
        match (player, Ext::decode(&packet)) {
            (None, _) => socket.as_mut().unwrap().script(&packet),
            (Some(player), Some(request)) => player.request(&request),
            (Some(player), None) => {
                let allowed = player.is_connected() && wire::type_of(&packet) != EXTENSION;
                let sent = player.client.send_game_packet(Packet::from_bytes(packet).unwrap());
                assert_eq!(sent.is_ok(), allowed);
            }
        }
    }
}

fn addon_send(prefix: &str, channel: u8, payload: &[u8]) -> Ext {
    let message = Ext::new(op::ADDON_SEND).with_block(PREFIX, prefix);
    message.with_number(CHANNEL, channel).with_block(PAYLOAD, payload)
}

fn packet_for(action: Action, serial: u32) -> Vec<u8> {
    let message = match action {
        Action::Hello { major, capabilities, language } => Ext::new(op::HELLO)
            .with_number(MAJOR, major)
            .with_number(MINOR, serial % 4)
            .with_block(CAPABILITIES, capabilities)
            .with_block(LANGUAGE, language),
        // Each claims to come from somebody else, and has a target whatever its channel.
        Action::Send { prefix, channel, target, len, .. } => {
            addon_send(prefix, channel, &audit::payload(serial, len))
                .with_block(TARGET, target)
                .with_number(SENDER_CID, serial % 4)
                .with_block(SENDER_NAME, "Mallory")
        }
        Action::SetLanguage { code, .. } => Ext::new(op::SET_LANGUAGE).with_block(LANGUAGE, code),
        Action::AskTexts { kind, first, bytes, .. } => {
            let ids = (0..).flat_map(|nth: u32| ((first + 19 * (nth % 60)) % 140).to_le_bytes());
            let ids: Vec<u8> = ids.take(bytes).collect();
            Ext::new(op::TEXT_REQUEST).with_block(TEXT_KIND, kind).with_block(TEXT_IDS, ids)
        }
        Action::Stray { operation, whole } => {
            let flags = if whole { 0b01 } else { 0b11 };
            return wire::packet(EXTENSION, &[flags, 0, 0, 0, operation]);
        }
        Action::GameToServer => return wire::packet(0x7E, &serial.to_le_bytes()),
        _ => unreachable!("{action:?} is no packet"),
    };
    // Some have no id.
    if serial % 5 == 0 { message } else { message.with_number(REQUEST_ID, serial) }.encode()
}
