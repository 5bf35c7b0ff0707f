//! Made-up traffic as capture files, for the tests, the fuzz target and the benchmark.

#![allow(dead_code, unreachable_pub, reason = "each user needs a part")]

use std::net::{IpAddr, SocketAddr};

use archext::link::{Cipher, CipherPath};
use archext::wire::Packet;
use etherparse::{PacketBuilder, TcpHeader};

pub const CLIENT: usize = 0;
pub const SERVER: usize = 1;
pub const ETHERNET: u16 = 1;
const KEYS: [[u8; 32]; 2] = [[1; 32], [2; 32]];

/// Some bytes, and who sends them.
pub type Turn = (usize, Vec<u8>);

/// The frames of an ArchLord connection.
pub struct Game([Cipher; 2]);

impl Game {
    pub fn new() -> Self {
        Self(KEYS.map(|key| Cipher::new(&key, CipherPath::default()).unwrap()))
    }

    /// Five packets, in four turns.
    pub fn handshake(&self) -> Vec<Turn> {
        let step = |body: &[u8]| Packet::new(Packet::HANDSHAKE, body);
        let with_key = |code, key: &[u8]| step(&[&[3, code, 32, 0, 0, 0], key].concat());
        let mut wrapped = KEYS[CLIENT];
        self.0[SERVER].encrypt(&mut wrapped);
        vec![
            (CLIENT, step(&[1, 0]).as_bytes().into()),
            (SERVER, [step(&[1, 6]).as_bytes(), with_key(1, &KEYS[SERVER]).as_bytes()].concat()),
            (CLIENT, with_key(2, &wrapped).as_bytes().into()),
            self.frame(SERVER, &step(&[1, 3])),
        ]
    }

    pub fn frame(&self, speaker: usize, packet: &Packet) -> Turn {
        let mut blocks = packet.as_bytes().to_vec();
        blocks.resize(blocks.len().next_multiple_of(8), 0);
        self.0[speaker].encrypt(&mut blocks);
        let (guard, size) = ([0xB1, 0xA1][speaker], blocks.len() as u32 + 10);
        (
            speaker,
            [&[guard][..], &size.to_le_bytes(), &[1, 0, 0, 0], &blocks, &[guard + 14]].concat(),
        )
    }
}

/// What tshark prints when it follows the stream.
pub fn followed(turns: &[Turn]) -> String {
    let mut text = String::from("Follow: tcp,raw\nNode 0: 10.0.0.1:50000\nNode 1: 10.0.0.2:7\n");
    for (speaker, bytes) in turns {
        text.extend([["", "\t"][*speaker], &const_hex::encode(bytes), "\n"]);
    }
    text
}

#[derive(Clone)]
pub struct Segment {
    pub micros: u64,
    pub addresses: [IpAddr; 2],
    pub header: TcpHeader,
    pub payload: Vec<u8>,
}

impl Segment {
    /// The same, with only a part of its payload.
    pub fn part(&self, start: usize, end: usize) -> Self {
        let mut part = Self { payload: self.payload[start..end].into(), ..self.clone() };
        part.header.sequence_number = self.header.sequence_number.wrapping_add(start as u32);
        part
    }

    pub fn on_link(&self, link: u16) -> Vec<u8> {
        let (ip, ether_type, family) = match self.addresses {
            [IpAddr::V4(from), IpAddr::V4(to)] => {
                (PacketBuilder::ipv4(from.octets(), to.octets(), 64), [0x08, 0x00], 2)
            }
            [IpAddr::V6(from), IpAddr::V6(to)] => {
                (PacketBuilder::ipv6(from.octets(), to.octets(), 64), [0x86, 0xDD], 24)
            }
            _ => panic!("the addresses are of two families"),
        };
        let mut bytes = match link {
            0 => vec![family, 0, 0, 0],
            108 => vec![0, 0, 0, family],
            ETHERNET => [&[0; 12][..], &ether_type].concat(),
            _ => Vec::new(),
        };
        ip.tcp_header(self.header.clone()).write(&mut bytes, &self.payload).unwrap();
        if link == ETHERNET {
            bytes.resize(bytes.len().max(60), 0);
        }
        bytes
    }
}

/// A TCP connection, with a millisecond between its segments.
pub struct Tcp {
    ends: [SocketAddr; 2],
    next: [u32; 2],
    pub micros: u64,
    pub segments: Vec<Segment>,
}

impl Tcp {
    /// Between the addresses that [`followed`] names. Both sequence numbers soon wrap.
    pub fn new() -> Self {
        Self::between("10.0.0.1:50000", "10.0.0.2:7", u32::MAX - 50)
    }

    pub fn between(client: &str, server: &str, first_sequence: u32) -> Self {
        let ends = [client, server].map(|end| end.parse().unwrap());
        let mut tcp = Self { ends, next: [first_sequence; 2], micros: 0, segments: Vec::new() };
        tcp.flag(CLIENT, |header| (header.syn, header.ack) = (true, false));
        tcp.flag(SERVER, |header| header.syn = true);
        tcp
    }

    pub fn play(mut self, turns: &[Turn]) -> Self {
        turns.iter().for_each(|(speaker, bytes)| self.send(*speaker, bytes));
        self
    }

    pub fn closed(mut self) -> Self {
        self.flag(CLIENT, |header| header.fin = true);
        self.flag(SERVER, |header| header.fin = true);
        self.send(CLIENT, &[]);
        self
    }

    pub fn send(&mut self, speaker: usize, bytes: &[u8]) {
        let (from, to) = (self.ends[speaker], self.ends[1 - speaker]);
        let mut header = TcpHeader::new(from.port(), to.port(), self.next[speaker], u16::MAX);
        (header.ack, header.acknowledgment_number) = (true, self.next[1 - speaker]);
        let addresses = [from.ip(), to.ip()];
        self.segments.push(Segment {
            micros: self.micros,
            addresses,
            header,
            payload: bytes.into(),
        });
        self.next[speaker] = self.next[speaker].wrapping_add(bytes.len() as u32);
        self.micros += 1000;
    }

    /// Sends an empty segment with flags.
    pub fn flag(&mut self, speaker: usize, set: impl FnOnce(&mut TcpHeader)) {
        self.send(speaker, &[]);
        let header = &mut self.segments.last_mut().unwrap().header;
        set(header);
        self.next[speaker] = self.next[speaker].wrapping_add((header.syn || header.fin).into());
    }
}

pub fn pcap(segments: &[Segment]) -> Vec<u8> {
    pcap_of(ETHERNET, segments.iter().map(|it| (it.micros, it.on_link(ETHERNET))))
}

/// A pcap file of frames, each with its time in microseconds.
pub fn pcap_of(link: u16, frames: impl IntoIterator<Item = (u64, Vec<u8>)>) -> Vec<u8> {
    let mut file =
        [0xA1B2_C3D4, 0x4_0002, 0, 0, 1 << 18, link.into()].map(u32::to_le_bytes).concat();
    for (micros, frame) in frames {
        let (seconds, len) = (1_700_000_000 + (micros / 1_000_000) as u32, frame.len() as u32);
        file.extend(
            [seconds, (micros % 1_000_000) as u32, len, len].map(u32::to_le_bytes).concat(),
        );
        file.extend(frame);
    }
    file
}
