//! One connection's bytes on their way, with a listener at each end of each direction.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use archext::server::ConnectionId;
use archext::{Time, WriteBuffer};

use crate::history::Valve;
use crate::reference::language;
use crate::reference::link::{client_handshake, Listener, TO_CLIENT, TO_SERVER};

/// What the host's clock reads, and the time that has really passed.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub now: Duration,
    pub elapsed: Duration,
}

/// Why the server's input ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Graceful,
    Garbage,
}

/// Bytes that the hub has given to its host, and the socket has not taken.
pub struct Full {
    /// Since when the host has had bytes left, and since when the socket has taken none.
    pub since: Duration,
    pub stuck_since: Duration,
    pub unwritten: Vec<u8>,
}

pub struct Pipe {
    bytes: Vec<u8>,
    entrance: Listener,
    exit: Listener,
}

impl Pipe {
    /// Gives the packets that are now wholly written.
    pub fn write(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.bytes.extend_from_slice(bytes);
        self.entrance.hear(bytes)
    }

    /// Gives the next bytes, and the packets that they complete.
    pub fn read(&mut self, count: usize) -> (Vec<u8>, Vec<Vec<u8>>) {
        let rest = self.bytes.split_off(count);
        let bytes = std::mem::replace(&mut self.bytes, rest);
        let packets = self.exit.hear(&bytes);
        (bytes, packets)
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_between_frames(&self) -> bool {
        self.bytes.is_empty() && self.exit.is_between_frames()
    }
}

pub struct Socket {
    pub id: ConnectionId,
    /// The connection's place in the model.
    pub number: usize,
    pub to_server: Pipe,
    pub to_client: Pipe,
    /// When the oldest bytes in `to_server` were written.
    pub waiting_since: Duration,
    pub accepted: Moment,
    /// The time and size of each of the server's reads.
    pub reads: Vec<(Moment, usize)>,
    /// What the hub was given and has not parsed, each with the read that completed it.
    pub unparsed: VecDeque<(usize, Vec<u8>)>,
    /// The time of arrival that the hub's screen is told, for each packet as it is parsed.
    pub parsed: Receiver<Time>,
    pub end: Option<End>,
    /// The handshake's time has really passed, and has passed by the host's clock too.
    pub is_late: bool,
    pub is_overdue: bool,
    /// It has taken none of its last output for as long as the hub waits.
    pub may_be_abandoned: bool,
    /// The hub has said that the input has ended, so it tells of nothing more but the end.
    pub is_mute: bool,
    /// The held message was for a socket that was full.
    pub may_wait: bool,
    pub reported_drops: u64,
    pub reported_language: String,
    /// The hub has named it in `poll_writable`, and has not run out of bytes for it since.
    pub writable: bool,
    pub out: WriteBuffer,
    /// Hears the hub's bytes as the host gets them.
    pub handed: Listener,
    pub full: Option<Full>,
    pub piece_len: usize,
    allowances: [Option<usize>; 4],
    keys: usize,
    scripted_frames: u32,
}

impl Socket {
    pub fn new(
        id: ConnectionId,
        number: usize,
        keys: usize,
        accepted: Moment,
        parsed: Receiver<Time>,
    ) -> Self {
        let pipe = |way| Pipe {
            bytes: Vec::new(),
            entrance: Listener::new(way),
            exit: Listener::new(way),
        };
        Self {
            id,
            number,
            to_server: pipe(&TO_SERVER[keys]),
            to_client: pipe(&TO_CLIENT[keys]),
            waiting_since: Duration::ZERO,
            accepted,
            reads: Vec::new(),
            unparsed: VecDeque::new(),
            parsed,
            end: None,
            is_late: false,
            is_overdue: false,
            may_be_abandoned: false,
            is_mute: false,
            may_wait: false,
            reported_drops: 0,
            reported_language: language::DEFAULT.into(),
            writable: false,
            out: WriteBuffer::new(),
            handed: Listener::new(&TO_CLIENT[keys]),
            full: None,
            piece_len: usize::MAX,
            allowances: [None; 4],
            keys,
            scripted_frames: 0,
        }
    }

    pub fn turn(&mut self, valve: Valve, allowance: Option<usize>) {
        self.allowances[valve as usize] = allowance;
    }

    pub fn open_all_valves(&mut self) {
        self.allowances = [None; 4];
    }

    /// How many of the waiting bytes go through in the next piece.
    pub fn admit(&mut self, valve: Valve, waiting: usize) -> usize {
        let allowance = &mut self.allowances[valve as usize];
        let count = waiting.min(self.piece_len).min(allowance.unwrap_or(usize::MAX));
        *allowance = allowance.map(|left| left - count);
        count
    }

    /// A scripted client knows the server's key, so it need not wait for it.
    pub fn script_handshake(&mut self) {
        self.to_server.write(&client_handshake(self.keys).concat());
    }

    pub fn script(&mut self, packet: &[u8]) {
        self.scripted_frames += 1;
        self.to_server.write(&TO_SERVER[self.keys].frame(self.scripted_frames, packet));
    }
}
