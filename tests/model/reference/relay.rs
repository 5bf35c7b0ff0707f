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
    pub position: [f64; 2],
    pub banned: bool,
    /// Its party and its guild.
    pub groups: [Option<u64>; 2],
    pub ignores: Vec<Vec<u8>>,
}

pub fn same_name(one: &[u8], other: &[u8]) -> bool {
    let plain = |name: &[u8]| {
        let name = name.split(|&byte| byte == 0).next().unwrap();
        encoding_rs::WINDOWS_1252.decode_without_bom_handling(name).0.to_lowercase()
    };
    plain(one) == plain(other)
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

    pub fn relay(&mut self, from: usize, now: Duration, message: &Ext) -> Result<(), u8> {
        let sender = self.character(from).cloned();
        let connection = &mut self.connections[from];
        let Some(sender) = sender.filter(|_| connection.has("addon-msg")) else {
            connection.notes.push(Note::Ignored);
            return Ok(());
        };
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
        let (channel, audience) = self.audience(&sender, message)?;
        self.connections[from].reached.insert(channel);

        for listener in audience {
            let ignores = listener.ignores.iter().any(|name| same_name(name, &sender.name));
            let Some(to) = listener.connection else { continue };
            if ignores && to != from {
                self.connections[to].reached.insert("ignored sender");
            } else {
                self.connections[to].deliver(&relayed(message, &sender, &listener.name));
            }
        }
        Ok(())
    }

    fn audience(
        &self,
        sender: &Character,
        message: &Ext,
    ) -> Result<(&'static str, Vec<Character>), u8> {
        let everyone = self.characters.iter().cloned();
        match message.number(CHANNEL) {
            1 => {
                let target = self.named(message.block(TARGET)).filter(|target| !target.lingers);
                let target = target.ok_or(TARGET_OFFLINE)?;
                if !target.connection.is_some_and(|to| self.connections[to].has("addon-msg")) {
                    return Err(TARGET_NO_EXTENSION);
                }
                Ok(("WHISPER", vec![target.clone()]))
            }
            2 => {
                let in_range = everyone.filter(|other| {
                    let [dx, dz] = [0, 1].map(|axis| other.position[axis] - sender.position[axis]);
                    dx * dx + dz * dz <= VIEW_RADIUS * VIEW_RADIUS
                });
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
