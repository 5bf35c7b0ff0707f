//! A hub whose every allocation is counted, and clients whose allocations are not.

use std::sync::Arc;
use std::time::Duration;

use archext::link::{self, Link};
use archext::server::{Config, ConnectionId, Event, Group, Hub, Position};
use archext::wire::{Message, Packet};
use archext::{Role, Time, WriteBuffer};

pub(crate) const KIB: u64 = 1 << 10;
pub(crate) const MIB: u64 = 1 << 20;

/// How much a host reads from a socket at once.
const READ_LEN: usize = 16 << 10;

/// A reallocation counts as a new block beside the old one, so peaks are the worst case.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Meter {
    pub(crate) held: u64,
    pub(crate) peak: u64,
    pub(crate) total: u64,
    pub(crate) allocations: u64,
}

impl Meter {
    pub(crate) fn watch<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let mut outcome = None;
        let seen = allocation_counter::measure(|| outcome = Some(work()));
        self.peak = self.peak.max(self.held + seen.bytes_max);
        self.held = self.held.checked_add_signed(seen.bytes_current).unwrap();
        self.total += seen.bytes_total;
        self.allocations += seen.count_total;
        outcome.unwrap()
    }
}

pub(crate) struct Rig {
    pub(crate) hub: Hub,
    pub(crate) meter: Meter,
    pub(crate) now: Time,
    /// The latest error of any connection.
    pub(crate) error: Option<link::Error>,
    /// The host sends each game packet on to this connection.
    pub(crate) forward_to: Option<ConnectionId>,
}

pub(crate) struct Client {
    pub(crate) id: ConnectionId,
    pub(crate) link: Link,
    /// The server's buffer for this socket.
    pub(crate) out: WriteBuffer,
}

impl Client {
    /// A receiver checks no counter, so the bytes can be sent any number of times.
    pub(crate) fn frame(&mut self, packet: Packet) -> Vec<u8> {
        self.link.send(packet).unwrap();
        self.output()
    }

    pub(crate) fn output(&mut self) -> Vec<u8> {
        let mut out = WriteBuffer::new();
        self.link.poll_transmit(&mut out);
        out.to_vec()
    }
}

pub(crate) fn hello() -> Packet {
    let (software, capabilities, language) = (b"", b"addon-msg/1;language/1", b"fr");
    Message::Hello { version_major: 1, version_minor: 2, software, capabilities, language }
        .to_packet()
}

pub(crate) fn addon_send(prefix: &[u8], channel: u8, payload: &[u8]) -> Packet {
    Message::AddonSend { request_id: 1, prefix, channel, target: b"0", payload }.to_packet()
}

impl Rig {
    pub(crate) fn new(config: Config) -> Self {
        let hub = Hub::new(Arc::new(config), 8000.0);
        Self { hub, meter: Meter::default(), now: Time::ZERO, error: None, forward_to: None }
    }

    pub(crate) fn with_hub<T>(&mut self, work: impl FnOnce(&mut Hub) -> T) -> T {
        self.meter.watch(|| work(&mut self.hub))
    }

    pub(crate) fn accept(&mut self) -> Client {
        let now = self.now;
        let id = self.with_hub(|hub| hub.accept(Role::World, [1; 32].into(), now));
        let link = Link::client(&link::Config::default(), [2; 32].into(), now);
        Client { id, link, out: WriteBuffer::new() }
    }

    pub(crate) fn connect(&mut self) -> Client {
        let mut client = self.accept();
        for _ in 0..2 {
            self.feed(client.id, &client.output());
            let mut answer = Vec::with_capacity(256);
            self.write(&mut client, usize::MAX, |bytes| answer.extend_from_slice(bytes));
            client.link.handle_input(self.now, &answer);
        }
        assert_eq!(client.link.poll_event(), Ok(Some(link::Event::Connected)));
        client
    }

    /// An extended client whose character has this number for a name.
    pub(crate) fn join(&mut self, number: usize) -> Client {
        let (mut client, name) = (self.connect(), number.to_string().parse().unwrap());
        self.feed(client.id, &client.frame(hello()));
        self.with_hub(|hub| hub.enter_world(client.id, name)).unwrap();
        self.drain(&mut client);
        client
    }

    /// Gives a character a place, a party and an ignore list of its own.
    pub(crate) fn scatter(&mut self, id: ConnectionId, number: usize) {
        let (player, name) = (self.hub.player(id).unwrap().id(), "Bore".parse().unwrap());
        self.with_hub(|hub| {
            let roster = hub.roster_mut();
            roster.move_to(player, Position { x: number as f64 * 5000.0, z: 0.0 }).unwrap();
            roster.set_group(player, Group::Party, Some(number as u64)).unwrap();
            roster.set_ignored(player, name, true).unwrap();
        });
    }

    /// One read, whether or not the connection wants it, and then all its events.
    pub(crate) fn feed(&mut self, id: ConnectionId, bytes: &[u8]) {
        self.meter.watch(|| self.hub.handle_input(id, self.now, bytes));
        self.poll();
    }

    /// Reads for as long as the connection wants input, and gives what is left.
    pub(crate) fn offer<'a>(&mut self, id: ConnectionId, mut bytes: &'a [u8]) -> &'a [u8] {
        while !bytes.is_empty() && self.hub.wants_input(id) {
            let read;
            (read, bytes) = bytes.split_at(bytes.len().min(READ_LEN));
            self.feed(id, read);
        }
        bytes
    }

    pub(crate) fn poll(&mut self) {
        self.meter.watch(|| {
            while let Some((_, event)) = self.hub.poll_event() {
                match (event, self.forward_to) {
                    (Ok(Event::GamePacket(packet)), Some(to)) => {
                        self.hub.send_game_packet(to, packet).unwrap();
                    }
                    (event, _) => self.error = event.err().or(self.error),
                }
            }
            while self.hub.poll_writable().is_some() {}
        });
    }

    /// The client reads all that waits for it. Tells how many bytes that was.
    pub(crate) fn drain(&mut self, client: &mut Client) -> usize {
        let count = self.write(client, usize::MAX, |_| {});
        self.poll();
        count
    }

    /// Makes at most so many whole writes, and tells how many bytes they had.
    pub(crate) fn write(
        &mut self,
        client: &mut Client,
        writes: usize,
        mut socket: impl FnMut(&[u8]),
    ) -> usize {
        self.meter.watch(|| {
            let write = |_| {
                self.hub.poll_transmit(client.id, &mut client.out).then(|| {
                    let len = client.out.len();
                    socket(&client.out);
                    client.out.clear();
                    len
                })
            };
            (0..writes).map_while(write).sum()
        })
    }

    pub(crate) fn close(&mut self, client: Client) {
        let Client { id, out, .. } = client;
        self.with_hub(|hub| {
            hub.close(id);
            drop(out);
        });
    }

    pub(crate) fn wait(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
    }
}
