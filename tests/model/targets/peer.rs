//! A peer that the fuzzer steers. It has the keys, so that its input gets past the cipher.

use std::fmt::Debug;
use std::time::Duration;

use arbitrary::Unstructured;

use super::own;
use crate::history::{byte, pick, ALL};
use crate::reference::link::{client_handshake, server_handshake, Way, TO_CLIENT, TO_SERVER};
use crate::reference::wire::field::*;
use crate::reference::wire::{self, Ext, EXTENSION, HANDSHAKE, OPERATIONS, WIDTHS};

pub struct Peer {
    way: &'static Way,
    /// The steps of a right handshake that are still to come.
    handshake: std::vec::IntoIter<Vec<u8>>,
}

impl Peer {
    pub fn client() -> Self {
        Self { way: &TO_SERVER[0], handshake: client_handshake(0).to_vec().into_iter() }
    }

    pub fn server() -> Self {
        let [set_algo, public_key, complete] = server_handshake(0);
        let steps = vec![set_algo, public_key, TO_CLIENT[0].frame(1, &complete)];
        Self { way: &TO_CLIENT[0], handshake: steps.into_iter() }
    }

    /// Half of the inputs start after the handshake, and the others at the first byte.
    pub fn opening(&mut self, input: &mut Unstructured<'_>) -> Vec<u8> {
        let count = pick(input, &[usize::MAX, 0]);
        self.handshake.by_ref().take(count).flatten().collect()
    }

    pub fn next_bytes(&mut self, input: &mut Unstructured<'_>) -> Vec<u8> {
        match byte(input) % 16 {
            0 => self.handshake.next().unwrap_or_default(),
            1 => raw(input).to_vec(),
            2 => any_packet(input),
            3 => self.way.frame(byte(input).into(), raw(input)),
            4 | 5 => self.way.frame(byte(input).into(), &any_packet(input)),
            6 => {
                let mut frame = self.way.frame(0, &any_message(input));
                let at = usize::from(byte(input)) % frame.len();
                frame[at] ^= byte(input);
                frame
            }
            _ => {
                let frame = self.way.frame(0, &any_message(input));
                frame.repeat(pick(input, &[1, 1, 1, 4]))
            }
        }
    }
}

pub fn raw<'a>(input: &mut Unstructured<'a>) -> &'a [u8] {
    let len = usize::from(byte(input)).min(input.len());
    input.bytes(len).unwrap()
}

fn any_packet(input: &mut Unstructured<'_>) -> Vec<u8> {
    wire::packet(pick(input, &[EXTENSION, HANDSHAKE, 0x7E]), raw(input))
}

/// Each field has a value that gets it far, or else whatever the fuzzer likes.
fn any_message(input: &mut Unstructured<'_>) -> Vec<u8> {
    let operation = u32::from(byte(input)) % (own::CODES.end() + 1);
    let mut message = Ext::new(operation);
    for &field in *OPERATIONS.get(operation as usize).unwrap_or(&&[REQUEST_ID, PAYLOAD][..]) {
        let usual: &[&[u8]] = match field {
            CAPABILITIES => &[own::LISTS[0], own::LISTS[1], ALL.as_bytes()],
            PREFIX => &[b"A", b"AC.x"],
            TARGET | SENDER_NAME => &[b"alice", b"BOB", b"Carol"],
            LANGUAGE => &[b"fr-CA", b"pt_br"],
            LANGUAGES => &[b"en;fr"],
            TEXT_KIND => &[b"npc_name", b"item_name"],
            TEXT_IDS => &[b"\x20\0\0\0\x40\0\0\0\x58\0\0\0"],
            TEXTS => &[b"\x01\0\0\0\x02\0ok"],
            _ => &[b"x", b""],
        };
        message = match (WIDTHS[field], byte(input)) {
            (0, 0..=191) => message.with_block(field, pick(input, usual)),
            (0, _) => message.with_block(field, raw(input)),
            (_, 0..=127) => message.with_number(field, 1_u32),
            (_, small @ 128..=239) => message.with_number(field, small % 16),
            _ => message.with_number(field, input.arbitrary::<u32>().unwrap_or_default()),
        };
    }
    let flags = if operation <= 1 || own::CODES.contains(&operation) { byte(input) } else { 0 };
    for field in (22..=24).filter(|field| flags >> (field - 22) & 1 == 1) {
        message = message.with_block(field, b"ok");
    }
    message.encode_with(&own::WIDTHS)
}

/// The clock goes on, back, or to the end of its range.
pub fn later(now: Duration, input: &mut Unstructured<'_>) -> Duration {
    let span = Duration::from_millis(pick(input, &[1, 100, 1000, 3001, 10_001, u64::MAX]));
    if byte(input) % 4 == 1 {
        now.saturating_sub(span)
    } else {
        now.saturating_add(span)
    }
}

/// Nothing that a peer sends can break a log line or drive a terminal.
pub fn assert_safe_to_log(event: &impl Debug) {
    let line = format!("{event:?}");
    assert!(!line.contains(char::is_control), "{line:?}");
}
