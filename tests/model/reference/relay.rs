//! The world, and the relay of §5.

use std::time::Duration;

use super::result::*;
use super::server::{Note, Server};
use super::wire::field::*;
use super::wire::{op, Ext};

pub const VIEW_RADIUS: f64 = 8000.0;

#[derive(Clone, Default)]
pub struct Character {
    pub cid: i32,
    pub name: Vec<u8>,
    /// `None` for a bot, or a character that lingers.
    pub connection: Option<usize>,
    pub lingers: bool,
    /// The language on the account of its last connection, if that was authenticated.
    pub account: Option<Option<String>>,
    pub position: [f64; 2],
    pub banned: bool,
    /// Its party and its guild.
    pub groups: [Option<u64>; 2],
    pub ignores: Vec<Vec<u8>>,
}

/// An AddOn message that has passed step 1, and is not relayed yet.
pub struct Held {
    pub now: Duration,
    pub entry: u64,
    pub message: Ext,
}

fn before_nul(name: &[u8]) -> &[u8] {
    name.split(|&byte| byte == 0).next().unwrap()
}

pub fn same_name(one: &[u8], other: &[u8]) -> bool {
    let plain = |name: &[u8]| {
        encoding_rs::WINDOWS_1252.decode_without_bom_handling(before_nul(name)).0.to_lowercase()
    };
    plain(one) == plain(other)
}

fn squared_distance(one: &Character, other: &Character) -> f64 {
    let [dx, dz] = [0, 1].map(|axis| one.position[axis] - other.position[axis]);
    dx * dx + dz * dz
}

pub fn check_prefix(prefix: &[u8]) -> Result<(), u8> {
    if !(1..=16).contains(&prefix.len()) || prefix.iter().any(|b| !(0x21..=0x7E).contains(b)) {
        Err(INVALID_PREFIX)
    } else if prefix.starts_with(b"AC.") {
        Err(NOT_ALLOWED)
    } else {
        Ok(())
    }
}

/// The ADDON_RECV for an ADDON_SEND.
pub fn relayed(sent: &Ext, sender: &Character, target: &[u8]) -> Ext {
    Ext::new(op::ADDON_RECV)
        .with_block(PREFIX, sent.block(PREFIX))
        .with_number(CHANNEL, sent.number(CHANNEL))
        .with_block(TARGET, if sent.number(CHANNEL) == 1 { target } else { &[] })
        .with_number(SENDER_CID, sender.cid as u32)
        .with_block(SENDER_NAME, &sender.name)
        .with_block(PAYLOAD, sent.block(PAYLOAD))
}

/// The ADDON_RECV that another world process means by this message, if a server could make it.
pub fn from_another_process(message: &Ext, max_payload: u16) -> Option<Ext> {
    let [sender, target] = [SENDER_NAME, TARGET].map(|field| before_nul(message.block(field)));
    let is_name =
        |field, name: &[u8]| message.block(field).is_empty() || (1..=48).contains(&name.len());
    let is_rightly_signed = match check_prefix(message.block(PREFIX)) {
        Ok(()) => !sender.is_empty(),
        Err(code) => code == NOT_ALLOWED && sender.is_empty() && message.number(SENDER_CID) == 0,
    };
    let is_rightly_addressed = match message.number(CHANNEL) {
        1 => !target.is_empty() || sender.is_empty(),
        6 => true,
        channel => (2..=7).contains(&channel) && target.is_empty(),
    };
    let is_valid = message.op() == op::ADDON_RECV
        && is_name(SENDER_NAME, sender)
        && is_name(TARGET, target)
        && is_rightly_signed
        && is_rightly_addressed
        && message.block(PAYLOAD).len() <= usize::from(max_payload);
    is_valid.then(|| message.canonical().with_block(SENDER_NAME, sender).with_block(TARGET, target))
}

impl Server {
    pub fn character(&mut self, connection: usize) -> Option<&mut Character> {
        self.characters.iter_mut().find(|character| character.connection == Some(connection))
    }

    pub fn named(&self, name: &[u8]) -> Option<&Character> {
        self.characters.iter().find(|character| same_name(&character.name, name))
    }

    pub fn leave(&mut self, connection: usize) {
        self.characters.retain(|character| character.connection != Some(connection));
    }

    pub fn linger(&mut self, number: usize) {
        let connection = &self.connections[number];
        let account = connection.authenticated.then(|| connection.stored.clone());
        if let Some(character) = self.character(number) {
            (character.connection, character.lingers, character.account) = (None, true, account);
        }
    }

    pub fn may_enter(&mut self, number: usize) -> bool {
        let connection = &self.connections[number];
        !connection.login && !connection.ended && self.character(number).is_none()
    }

    /// Gives the connection a character that has none: a new one, a bot, or one that lingers.
    pub fn seat(&mut self, number: usize, cid: i32) {
        let character = self.characters.iter_mut().find(|it| it.cid == cid).unwrap();
        let connection = &mut self.connections[number];
        if let Some(stored) = character.account.take().filter(|_| !connection.authenticated) {
            connection.reached.extend(stored.as_ref().map(|_| "resumed language"));
            connection.authenticate(stored.as_deref(), false);
        }
        connection.announce_account_language();
        self.entries += 1;
        (character.connection, character.lingers) = (Some(number), false);
        connection.entry = self.entries;
    }

    /// The connections that a held message would reach now.
    pub fn awaited(&self, from: usize) -> Vec<usize> {
        let sender = self.characters.iter().find(|it| it.connection == Some(from));
        let route = sender.zip(self.connections[from].held.as_ref());
        let audience = route.and_then(|(sender, held)| self.audience(sender, &held.message).ok());
        audience.into_iter().flat_map(|(_, all)| all).filter_map(|it| it.connection).collect()
    }

    /// Relays the connection's held message, if it has one.
    pub fn relay(&mut self, from: usize) {
        let Some(Held { now, entry, message }) = self.connections[from].held.take() else { return };
        let sender = self.character(from).cloned();
        let connection = &mut self.connections[from];
        let Some(sender) = sender.filter(|_| connection.entry == entry) else {
            connection.reached.insert("sender gone");
            connection.refuse(&message, NOT_AVAILABLE);
            return connection.notes.push_back(Note::Ignored);
        };
        let outcome = self.check_and_deliver(from, &sender, now, &message);
        if let Err(code) = outcome {
            self.connections[from].refuse(&message, code);
        }
        self.connections[from].notes.push_back(Note::Report(outcome));
    }

    fn check_and_deliver(
        &mut self,
        from: usize,
        sender: &Character,
        now: Duration,
        message: &Ext,
    ) -> Result<usize, u8> {
        let connection = &mut self.connections[from];
        if sender.banned {
            return Err(NOT_ALLOWED);
        }
        check_prefix(message.block(PREFIX))?;
        if message.block(PAYLOAD).len() > usize::from(self.settings.max_payload) {
            return Err(MESSAGE_TOO_LONG);
        }
        if !connection.message_bucket.take(now) {
            return Err(connection.throttle());
        }
        let (channel, audience) = self.audience(sender, message)?;
        self.connections[from].reached.insert(channel);

        let mut recipients = 0;
        for listener in audience {
            let ignores = listener.ignores.iter().any(|name| same_name(name, &sender.name));
            let Some(to) = listener.connection else { continue };
            let connection = &mut self.connections[to];
            if ignores && to != from {
                connection.reached.insert("ignored sender");
            } else if connection.has("addon-msg") {
                if channel == "SAY"
                    && squared_distance(&listener, sender) == VIEW_RADIUS * VIEW_RADIUS
                {
                    connection.reached.insert("edge of the view");
                }
                connection.deliver(&relayed(message, sender, &listener.name));
                recipients += 1;
            }
        }
        Ok(recipients)
    }

    /// Nothing can be written to it any more. A sender is not told that of itself.
    fn is_deaf_to(&self, listener: &Character, sender: &Character) -> bool {
        let is_closed = |to: usize| self.connections[to].output.is_closed;
        listener.cid != sender.cid && listener.connection.is_some_and(is_closed)
    }

    fn audience(
        &self,
        sender: &Character,
        message: &Ext,
    ) -> Result<(&'static str, Vec<Character>), u8> {
        let everyone = self.characters.iter().filter(|it| !self.is_deaf_to(it, sender)).cloned();
        match message.number(CHANNEL) {
            1 => {
                let is_online =
                    |target: &&Character| !target.lingers && !self.is_deaf_to(target, sender);
                let target = self.named(message.block(TARGET)).filter(is_online);
                let target = target.ok_or(TARGET_OFFLINE)?;
                if !target.connection.is_some_and(|to| self.connections[to].has("addon-msg")) {
                    return Err(TARGET_NO_EXTENSION);
                }
                Ok(("WHISPER", vec![target.clone()]))
            }
            2 => {
                let in_range = everyone
                    .filter(|other| squared_distance(other, sender) <= VIEW_RADIUS * VIEW_RADIUS);
                Ok(("SAY", in_range.collect()))
            }
            channel @ (3 | 4) => {
                let kind = channel as usize - 3;
                let group = sender.groups[kind].ok_or(NOT_IN_GROUP)?;
                let members = everyone.filter(|other| other.groups[kind] == Some(group));
                Ok((["PARTY", "GUILD"][kind], members.collect()))
            }
            _ => Err(NOT_AVAILABLE),
        }
    }
}
