//! Packets, and the fields and operations of 0xAC (§2, §3).

use std::collections::BTreeMap;

/// The numbers of the fields.
pub mod field {
    pub const OP: usize = 0;
    pub const REQUEST_ID: usize = 1;
    pub const MAJOR: usize = 2;
    pub const MINOR: usize = 3;
    pub const SOFTWARE: usize = 4;
    pub const CAPABILITIES: usize = 5;
    pub const MAX_PAYLOAD: usize = 6;
    pub const BURST: usize = 7;
    pub const PER_SECOND: usize = 8;
    pub const PREFIX: usize = 9;
    pub const CHANNEL: usize = 10;
    pub const TARGET: usize = 11;
    pub const SENDER_CID: usize = 12;
    pub const SENDER_NAME: usize = 13;
    pub const PAYLOAD: usize = 14;
    pub const RESULT: usize = 15;
    pub const LANGUAGE: usize = 16;
    pub const LANGUAGES: usize = 17;
    pub const TEXT_KIND: usize = 18;
    pub const TEXT_IDS: usize = 19;
    pub const TEXTS: usize = 20;
    pub const FINGERPRINT: usize = 21;
}

/// The numbers of the operations.
pub mod op {
    pub const HELLO: u32 = 0;
    pub const HELLO_ACK: u32 = 1;
    pub const ADDON_SEND: u32 = 2;
    pub const ADDON_RECV: u32 = 3;
    pub const RESULT: u32 = 4;
    pub const SET_LANGUAGE: u32 = 5;
    pub const LANGUAGE_ACK: u32 = 6;
    pub const TEXT_REQUEST: u32 = 7;
    pub const TEXT_REPLY: u32 = 8;
}

/// How many bytes each field has, with 0 for a memory block.
pub const WIDTHS: [usize; 22] = [1, 4, 2, 2, 0, 0, 2, 2, 2, 0, 1, 0, 4, 0, 0, 1, 0, 0, 0, 0, 0, 0];

/// The same for the fields 22 to 31, with `None` for one that nobody has declared.
pub type Declared = [Option<usize>; 10];

fn width(field: usize, declared: &Declared) -> Option<usize> {
    WIDTHS.get(field).copied().or_else(|| declared[field - WIDTHS.len()])
}

/// The fields of each operation.
pub const OPERATIONS: [&[usize]; 9] = [
    &[2, 3, 4, 5, 16],
    &[2, 3, 4, 5, 6, 7, 8, 16, 17, 21],
    &[1, 9, 10, 11, 14],
    &[9, 10, 11, 12, 13, 14],
    &[1, 15],
    &[1, 16],
    &[1, 16, 17],
    &[1, 18, 19],
    &[1, 16, 18, 20],
];

pub const HANDSHAKE: u8 = 0x48;
pub const EXTENSION: u8 = 0xAC;

pub fn little_endian(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte))
}

pub fn length(len: usize) -> [u8; 4] {
    u32::try_from(len).unwrap().to_le_bytes()
}

pub fn packet(packet_type: u8, body: &[u8]) -> Vec<u8> {
    [&[0xD6][..], &length(body.len() + 20), &[packet_type], &[0; 13], body, &[0x6B]].concat()
}

pub fn is_packet(bytes: &[u8]) -> bool {
    bytes.len() >= 21
        && bytes[0] == 0xD6
        && bytes[1..5] == length(bytes.len())
        && bytes.ends_with(&[0x6B])
}

pub fn type_of(packet: &[u8]) -> u8 {
    packet[5]
}

pub fn body_of(packet: &[u8]) -> &[u8] {
    &packet[19..packet.len() - 1]
}

fn take<'a>(rest: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    let (taken, left) = rest.split_at_checked(count)?;
    *rest = left;
    Some(taken)
}

/// The content of field 20, or `None` if it is cut short.
pub fn read_texts(mut rest: &[u8]) -> Option<Vec<(u32, Vec<u8>)>> {
    let mut texts = Vec::new();
    while !rest.is_empty() {
        let id = little_endian(take(&mut rest, 4)?);
        let len = little_endian(take(&mut rest, 2)?);
        texts.push((id, take(&mut rest, len as usize)?.to_vec()));
    }
    Some(texts)
}

pub fn write_text(id: u32, mut text: String) -> Vec<u8> {
    while text.len() > 65_535 {
        text.pop();
    }
    [&id.to_le_bytes(), &length(text.len())[..2], text.as_bytes()].concat()
}

/// A 0xAC message: the bytes of each field that it has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ext(BTreeMap<usize, Vec<u8>>);

impl Ext {
    pub fn new(operation: u32) -> Self {
        Self::default().with_number(field::OP, operation)
    }

    pub fn with_number(mut self, field: usize, number: impl Into<u32>) -> Self {
        self.0.insert(field, number.into().to_le_bytes()[..WIDTHS[field]].to_vec());
        self
    }

    pub fn with_block(mut self, field: usize, bytes: impl AsRef<[u8]>) -> Self {
        self.0.remove(&field);
        if !bytes.as_ref().is_empty() {
            self.0.insert(field, bytes.as_ref().to_vec());
        }
        self
    }

    pub fn op(&self) -> u32 {
        self.number(field::OP)
    }

    pub fn number(&self, field: usize) -> u32 {
        little_endian(self.block(field))
    }

    pub fn block(&self, field: usize) -> &[u8] {
        self.0.get(&field).map_or(&[], |bytes| bytes)
    }

    pub fn text(&self, field: usize) -> String {
        String::from_utf8_lossy(self.block(field)).into_owned()
    }

    /// The message as its sender must write it: its operation's fields, and no others.
    pub fn canonical(&self) -> Self {
        let from_client = [op::HELLO, op::ADDON_SEND, op::SET_LANGUAGE, op::TEXT_REQUEST];
        let mut message = Self::new(self.op());
        for &number in OPERATIONS[self.op() as usize] {
            let no_id = number == field::REQUEST_ID && self.number(number) == 0;
            if WIDTHS[number] == 0 {
                message = message.with_block(number, self.block(number));
            } else if !(no_id && from_client.contains(&self.op())) {
                message = message.with_number(number, self.number(number));
            }
        }
        message
    }

    pub fn encode(&self) -> Vec<u8> {
        self.encode_with(&Declared::default())
    }

    pub fn encode_with(&self, declared: &Declared) -> Vec<u8> {
        let flags: u32 = self.0.keys().map(|field| 1 << field).sum();
        let mut body = flags.to_le_bytes().to_vec();
        for (&field, bytes) in &self.0 {
            if width(field, declared) == Some(0) {
                body.extend(length(bytes.len()));
            }
            body.extend_from_slice(bytes);
        }
        packet(EXTENSION, &body)
    }

    /// `None` if the packet has another type, is cut short, or has an unknown operation.
    pub fn decode(packet: &[u8]) -> Option<Self> {
        let message = Self::read(packet, &Declared::default())?;
        if message.op() == op::TEXT_REPLY {
            read_texts(message.block(field::TEXTS))?;
        }
        (message.op() <= op::TEXT_REPLY).then_some(message)
    }

    /// The fields of any operation. An undeclared one is ignored, unless a declared one lies behind.
    pub fn read(packet: &[u8], declared: &Declared) -> Option<Self> {
        if type_of(packet) != EXTENSION {
            return None;
        }
        let mut rest = body_of(packet);
        let flags = little_endian(take(&mut rest, 4)?);
        let (mut message, mut is_hidden) = (Self::default(), false);
        for field in (0..32).filter(|field| flags >> field & 1 == 1) {
            let len = match width(field, declared) {
                None => {
                    is_hidden = true;
                    continue;
                }
                Some(_) if is_hidden => return None,
                Some(0) => little_endian(take(&mut rest, 4)?) as usize,
                Some(width) => width,
            };
            message.0.insert(field, take(&mut rest, len)?.to_vec());
        }
        Some(message)
    }
}
