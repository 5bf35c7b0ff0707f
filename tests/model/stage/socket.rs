//! One connection's bytes on their way, with a listener at each end of each direction.

use std::time::Duration;

use archext::server::ConnectionId;

use crate::history::Valve;
use crate::reference::link::{client_handshake, Listener, TO_CLIENT, TO_SERVER};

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
    /// The hub has named it in `poll_writable`.
    pub writable: bool,
    pub piece_len: usize,
    allowances: [Option<usize>; 4],
    keys: usize,
    scripted_frames: u32,
}

impl Socket {
    pub fn new(id: ConnectionId, number: usize, keys: usize) -> Self {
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
            writable: false,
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
