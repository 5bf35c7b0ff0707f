//! Frames, the cipher and the handshake's packets.

use std::sync::LazyLock;

use blowfish::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use blowfish::BlowfishLE;

use super::wire::{self, length, little_endian, HANDSHAKE};

/// One direction of a connection. Histories use several keys, so that a mix-up shows.
pub struct Way {
    pub key: [u8; 32],
    guards: [u8; 2],
    cipher: BlowfishLE,
}

pub const KEYS: usize = 6;
pub static TO_CLIENT: LazyLock<[Way; KEYS]> = LazyLock::new(|| Way::all([0xA1, 0xAF]));
pub static TO_SERVER: LazyLock<[Way; KEYS]> = LazyLock::new(|| Way::all([0xB1, 0xBF]));

impl Way {
    fn all(guards: [u8; 2]) -> [Self; KEYS] {
        std::array::from_fn(|number| {
            let key = std::array::from_fn(|at| guards[0] ^ (at * KEYS + number) as u8);
            Self { key, guards, cipher: BlowfishLE::new_from_slice(&key).unwrap() }
        })
    }

    fn encrypt(&self, plain: &[u8]) -> Vec<u8> {
        let mut bytes = padded(plain);
        self.cipher.encrypt_blocks(Array::slice_as_chunks_mut(&mut bytes).0);
        bytes
    }

    pub fn frame(&self, counter: u32, packet: &[u8]) -> Vec<u8> {
        let secret = self.encrypt(packet);
        let (opening, closing) = self.guards.split_at(1);
        [opening, &length(secret.len() + 10), &counter.to_le_bytes(), &secret, closing].concat()
    }
}

fn padded(bytes: &[u8]) -> Vec<u8> {
    [bytes, &[0; 8][..bytes.len().wrapping_neg() % 8]].concat()
}

fn handshake(operation: u8, block: &[u8]) -> Vec<u8> {
    match block {
        [] => wire::packet(HANDSHAKE, &[1, operation]),
        _ => wire::packet(HANDSHAKE, &[&[3, operation][..], &length(block.len()), block].concat()),
    }
}

/// REQUEST and PRIVATE_KEY, under the keys with this number.
pub fn client_handshake(keys: usize) -> [Vec<u8>; 2] {
    [handshake(0, &[]), handshake(2, &TO_CLIENT[keys].encrypt(&TO_SERVER[keys].key))]
}

/// SET_ALGO, PUBLIC_KEY and COMPLETE, in plain.
pub fn server_handshake(keys: usize) -> [Vec<u8>; 3] {
    [handshake(6, &[]), handshake(1, &TO_CLIENT[keys].key), handshake(3, &[])]
}

/// Reads what a correct peer writes, and panics at the least departure from it.
pub struct Listener {
    way: &'static Way,
    /// How many packets are still to come in clear. Each side's first two do.
    clear: u32,
    counter: u32,
    unread: Vec<u8>,
}

impl Listener {
    pub fn new(way: &'static Way) -> Self {
        Self { way, clear: 2, counter: 0, unread: Vec::new() }
    }

    /// The plain packets that these bytes complete.
    pub fn hear(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.unread.extend_from_slice(bytes);
        let mut packets = Vec::new();
        while let Some(size) = self.unread.get(1..5).map(|size| little_endian(size) as usize) {
            if self.unread.len() < size {
                break;
            }
            let rest = self.unread.split_off(size);
            let frame = std::mem::replace(&mut self.unread, rest);
            let packet = self.open(frame);
            assert!(wire::is_packet(&packet), "no packet: {packet:02X?}");
            packets.push(packet);
        }
        packets
    }

    pub fn is_between_frames(&self) -> bool {
        self.unread.is_empty()
    }

    fn open(&mut self, frame: Vec<u8>) -> Vec<u8> {
        if self.clear > 0 {
            self.clear -= 1;
            return frame;
        }
        self.counter += 1;
        assert_eq!([frame[0], frame[frame.len() - 1]], self.way.guards, "the guards");
        assert_eq!(little_endian(&frame[5..9]), self.counter, "the counter");
        let mut plain = frame[9..frame.len() - 1].to_vec();
        self.way.cipher.decrypt_blocks(Array::slice_as_chunks_mut(&mut plain).0);
        let packet = plain[..little_endian(&plain[1..5]) as usize].to_vec();
        assert_eq!(plain, padded(&packet), "the padding");
        packet
    }
}
