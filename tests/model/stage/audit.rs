//! The promises that hold in every history. They are checked on the real traffic alone, so they
//! would catch a mistake that the crate and the model share.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::reference::bucket::Rate;
use crate::reference::relay::same_name;
use crate::reference::server::lists;
use crate::reference::wire::field::*;
use crate::reference::wire::{self, little_endian, op, Ext, EXTENSION};

/// A payload starts with its serial number, if it has room for one.
pub fn payload(serial: u32, len: usize) -> Vec<u8> {
    let binary = [0x00, 0x09, 0x7C, 0x80, 0xFF, 0xC3, 0x6B].into_iter().cycle();
    serial.to_le_bytes().into_iter().chain(binary).take(len).collect()
}

fn serial(message: &Ext) -> Option<u32> {
    message.block(PAYLOAD).get(..4).map(little_endian)
}

/// What is known of one connection.
#[derive(Default)]
struct Record {
    said_hello: bool,
    takes_messages: bool,
    /// Each CID and name that its characters have had.
    identities: Vec<(i32, Vec<u8>)>,
    /// When each of its messages arrived that reached somebody, by serial number.
    passed: BTreeMap<u32, Duration>,
    /// The last serial number that it got from each connection under each prefix.
    last_heard: BTreeMap<(usize, Vec<u8>), u32>,
}

#[derive(Default)]
pub struct Audit {
    records: BTreeMap<usize, Record>,
    /// Each ADDON_SEND by serial number, with its connection and its time of arrival.
    sent: BTreeMap<u32, (usize, Duration, Ext)>,
}

impl Audit {
    pub fn plays(&mut self, connection: usize, cid: i32, name: &[u8]) {
        self.records.entry(connection).or_default().identities.push((cid, name.to_vec()));
    }

    pub fn server_read(&mut self, connection: usize, now: Duration, packet: &[u8]) {
        let record = self.records.entry(connection).or_default();
        let Some(message) = Ext::decode(packet) else { return };
        record.said_hello |= message.op() == op::HELLO;
        if let Some(serial) = serial(&message) {
            let earlier = self.sent.insert(serial, (connection, now, message));
            assert!(earlier.is_none(), "a client sent a message twice");
        }
    }

    pub fn server_wrote(&mut self, connection: usize, packet: &[u8]) {
        if wire::type_of(packet) != EXTENSION {
            return;
        }
        let record = self.records.entry(connection).or_default();
        assert!(record.said_hello, "0xAC reached a connection that sent no HELLO");
        let message = Ext::decode(packet).expect("the server wrote a malformed message");
        match message.op() {
            op::HELLO_ACK => {
                record.takes_messages = lists(&message.text(CAPABILITIES), "addon-msg")
            }
            op::ADDON_RECV => {
                assert!(record.takes_messages, "ADDON_RECV reached a client without addon-msg");
                self.check_delivery(connection, &message);
            }
            _ => {}
        }
    }

    fn check_delivery(&mut self, recipient: usize, message: &Ext) {
        let sender = (message.number(SENDER_CID) as i32, message.block(SENDER_NAME).to_vec());
        let from_server = sender == (0, Vec::new());
        assert_eq!(message.block(PREFIX).starts_with(b"AC."), from_server, "the server is forged");
        let Some(serial) = serial(message).filter(|_| !from_server) else { return };

        let (origin, arrival, sent) = self.sent.get(&serial).expect("nobody sent this message");
        let mut played = self.records[&recipient].identities.iter();
        let is_target = played.any(|(_, name)| same_name(name, sent.block(TARGET)));
        assert!(is_target || sent.number(CHANNEL) != 1, "a whisper reached another character");
        for field in [PREFIX, CHANNEL, PAYLOAD] {
            assert_eq!(message.block(field), sent.block(field), "a message was changed");
        }
        let record = self.records.get_mut(origin).unwrap();
        assert!(record.identities.contains(&sender), "a sender is forged");
        record.passed.insert(serial, *arrival);

        let last_heard = &mut self.records.get_mut(&recipient).unwrap().last_heard;
        let before = last_heard.insert((*origin, message.block(PREFIX).to_vec()), serial);
        assert!(before < Some(serial), "a message was repeated or reordered");
    }

    pub fn check_rate(&self, rate: Rate) {
        for record in self.records.values() {
            let mut times: Vec<_> = record.passed.values().collect();
            times.sort();
            for (first, &start) in times.iter().enumerate() {
                for (count, &end) in (1..).zip(&times[first..]) {
                    assert!(count <= rate.allows(*end - *start), "too many messages passed");
                }
            }
        }
    }
}
