//! Each action of a history, done to the crate and to the model.

use std::sync::mpsc;
use std::time::Duration;

use archext::link::Verdict;
use archext::server::{ConnectionId, Delivery, DeliveryError, HubError};
use archext::wire::Packet;
use archext::{Channel, Role};

use super::characters::typed;
use super::socket::{End, Socket};
use super::{audit, config, Seat, Stage};
use crate::history::{Action, Chore, Ending, Through, Valve, ALL, NAMES, SEATS};
use crate::reference::link::{KEYS, TO_CLIENT};
use crate::reference::output::Traffic;
use crate::reference::relay::{relayed, Character};
use crate::reference::wire::field::*;
use crate::reference::wire::{self, op, Ext, EXTENSION};

impl Stage {
    pub(super) fn act(&mut self, seat: usize, action: Action) {
        let millis = Duration::from_millis;
        let connect = Action::Connect { login: false, allowance: None };
        let hello = Action::Hello { major: 1, capabilities: ALL, language: "" };
        let enter = Action::Enter(seat);
        let say = Action::Send { prefix: "A", channel: 2, target: b"", len: 8, times: 5 };
        let [choke, unchoke] = [Some(7), None].map(|room| Action::Turn(Valve::ServerWrites, room));
        match action {
            Action::Join => self.act_all(seat, [connect, hello, enter]),
            Action::Return(stored) => {
                self.act_all(
                    seat,
                    [Action::Leave(Through::Hub), Action::Authenticate(stored), enter],
                );
            }
            Action::LateHello(stored) => {
                self.act_all(seat, [connect, Action::Authenticate(stored), enter, hello]);
            }
            Action::Reconnect => {
                self.act_all(seat, [connect, hello, Action::Resume(seat, Through::Hub)]);
            }
            Action::Choke(span) => {
                self.act_all(seat, [choke, say]);
                self.act_all((seat + 1) % SEATS, [say, say, Action::Wait(span)]);
                self.act(seat, unchoke);
            }
            Action::Farewell(ending, span) => {
                let (end, wait) = (Action::End(ending), Action::Wait(span));
                self.act_all(seat, [choke, say, Action::Wait(1), end, wait, unchoke]);
            }
            Action::Hurry => {
                let (before, writing) = (self.neglected, 1 << Chore::Write as u8);
                self.act_all(seat, [Action::Neglect(writing), say, Action::Return(None)]);
                self.neglected = before;
            }
            Action::Neglect(chores) => self.neglected = chores,
            Action::Once(Chore::Read) => _ = self.server_reads(seat),
            Action::Once(Chore::Poll) => _ = self.server_polls(),
            Action::Once(Chore::Write) => _ = self.server_writes(seat, true),
            Action::Connect { login, allowance } => self.connect(seat, login, allowance),
            Action::Bot { name, lingers } => self.add_bot(NAMES[name], lingers),
            Action::Wait(span) => self.wait(millis(span)),
            Action::Sleep(span) => self.set_clock(self.now + millis(span)),
            Action::Pause(span) => {
                self.move_clock(self.now + millis(span));
                self.seats[seat].socket.iter_mut().for_each(Socket::open_all_valves);
                self.settle();
                self.set_clock(self.now);
            }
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
        let (note, parsed) = mpsc::channel();
        self.hub.screen(id, move |arrival, _| {
            note.send(arrival).unwrap();
            Verdict::Pass
        });
        let mut socket =
            Socket::new(id, self.model.accept(login, keys), keys, self.moment(), parsed);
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
            // The hub may or may not know by now that such a connection is lost.
            Action::Enter(_) | Action::Resume(..)
                if socket.is_late || socket.end == Some(End::Garbage) => {}
            Action::Enter(name) => self.enter(id, number, NAMES[name]),
            Action::Resume(name, way) => self.resume(id, number, NAMES[name], way),
            Action::Leave(way) => self.leave(id, number, way),
            Action::GameToClient(packet_type) => {
                let body = self.next_serial().to_le_bytes();
                let sent = self.hub.send_game_packet(id, Packet::new(packet_type, &body));
                let packet = wire::packet(packet_type, &body);
                assert_eq!(sent.is_ok(), self.model.connections[number].send_game_packet(packet));
            }
            Action::ServerMessage { channel } => self.send_server_message(id, number, channel),
            Action::RemoteMessage => self.send_remote_message(id, number),
            Action::Linger
            | Action::Rename(_)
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
        let moment = self.moment();
        let socket = self.seats[seat].socket.as_mut().unwrap();
        match (ending, socket.end) {
            (Ending::HalfClose, None) => {
                self.hub.handle_eof(socket.id);
                socket.end = Some(End::Graceful);
            }
            (Ending::Garbage, None) if socket.to_server.is_between_frames() => {
                let garbage = b"GET / HTTP/1.1";
                self.hub.handle_input(socket.id, self.now.into(), garbage);
                socket.reads.push((moment, garbage.len()));
                socket.end = Some(End::Garbage);
            }
            (Ending::ServerFinishes, None | Some(End::Graceful)) => {
                self.hub.finish(socket.id);
                self.model.end(socket.number);
                socket.unparsed.clear();
                socket.end = Some(End::Graceful);
            }
            (Ending::WriteError, _) => {
                self.hub.handle_write_error(socket.id);
                self.model.connections[socket.number].output.discard();
                socket.full = None;
            }
            _ => self.close(seat),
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
        self.deliver(id, number, &delivery.unwrap(), &message, true);
    }

    fn send_remote_message(&mut self, id: ConnectionId, number: usize) {
        let sender = Character { cid: -1, name: b"Far".to_vec(), ..Character::default() };
        let message = relayed(&addon_send("A", 4, b"hi"), &sender, &[]);
        let next = Delivery::from_bytes(config::limits(&self.model.settings), message.encode());
        let Some((delivery, entries)) = self.remote.replace((next.unwrap(), self.model.entries))
        else {
            return;
        };
        let entry = self.model.connections[number].entry;
        let is_for_it = entry == 0 || entry <= entries && self.model.character(number).is_some();
        self.outcome.reached.extend((entry > entries).then_some("late delivery"));
        self.deliver(id, number, &delivery, &message, is_for_it);
    }

    /// The host's own messages cannot be held, so they are refused when there is no room.
    fn deliver(
        &mut self,
        id: ConnectionId,
        number: usize,
        delivery: &Delivery,
        message: &Ext,
        is_for_it: bool,
    ) {
        let connection = &mut self.model.connections[number];
        let allowed = is_for_it && connection.has("addon-msg") && !connection.output.is_closed;
        let output = &mut connection.output;
        let has_reserve = output.backlog(Traffic::Delivery) < self.model.settings.reserve;
        let has_room =
            !output.is_over_budget(Traffic::Delivery) || has_reserve && !output.is_stalled;
        match self.hub.deliver(id, delivery) {
            Ok(()) if allowed => connection.deliver(message),
            Err(HubError::Delivery(DeliveryError::Dropped { .. })) if !has_room => output.lost += 1,
            outcome => assert!(outcome.is_err() && !allowed, "a delivery gave {outcome:?}"),
        }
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
