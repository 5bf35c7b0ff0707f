//! A hub and its clients on a virtual clock, with real encrypted bytes between them.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::mem;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use archext::client::{self, To};
use archext::link::{self, Key, Link};
use archext::server::{self, ConnectionId, Hub, PlayerId, Position};
use archext::wire::{Message, Packet};
use archext::{ResultCode, Role, Time, WriteBuffer};

pub(crate) const RADIUS: f64 = 8000.0;

/// Reads a name, a prefix, a language or a fingerprint.
pub(crate) fn p<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub(crate) fn ms(millis: u64) -> Time {
    Time::from_millis(millis)
}

pub(crate) fn key(seed: u8) -> Key {
    [seed; 32].into()
}

pub(crate) fn game_packet(content: &[u8]) -> Packet {
    Packet::new(0x0F, content)
}

/// Everything that a `poll_transmit` has to give.
pub(crate) fn drain(mut poll_transmit: impl FnMut(&mut WriteBuffer) -> bool) -> Vec<u8> {
    let (mut out, mut bytes) = (WriteBuffer::new(), Vec::new());
    while poll_transmit(&mut out) {
        bytes.extend_from_slice(&out);
        out.clear();
    }
    bytes
}

/// Every event that a `poll_event` has to give, and the error that ends them.
pub(crate) fn events<T>(
    mut poll_event: impl FnMut() -> Result<Option<T>, link::Error>,
) -> (Vec<T>, Option<link::Error>) {
    let mut all = Vec::new();
    loop {
        match poll_event() {
            Ok(Some(event)) => all.push(event),
            end => return (all, end.err()),
        }
    }
}

pub(crate) fn hello<'a>(capabilities: &'a str, language: &'a str) -> Message<'a> {
    Message::Hello {
        version_major: 1,
        version_minor: 2,
        software: b"test",
        capabilities: capabilities.as_bytes(),
        language: language.as_bytes(),
    }
}

pub(crate) fn addon_send<'a>(
    prefix: &'a str,
    channel: u8,
    target: &'a [u8],
    payload: &'a [u8],
) -> Message<'a> {
    Message::AddonSend { request_id: 7, prefix: prefix.as_bytes(), channel, target, payload }
}

/// The defaults, with French as the server's language and a few more on offer.
pub(crate) fn server_config() -> server::Config {
    let mut config = server::Config::default();
    config.default_language = p("fr");
    config.languages = ["en", "fr", "de", "pt-BR", "zh-CN"].map(p).into();
    config
}

pub(crate) fn wishing(language: &str) -> client::Config {
    let mut config = client::Config::default();
    config.language = Some(p(language));
    config
}

enum End {
    Client(Box<client::Connection>),
    /// Sends whatever a test likes, as fast as it likes.
    Raw(Box<Link>),
}

struct Peer {
    end: End,
    events: Vec<client::Event>,
    packets: Vec<Packet>,
    server_events: Vec<server::Event>,
    /// What the client wrote and the network has not delivered.
    in_flight: Vec<u8>,
    stalled: bool,
    reads: bool,
}

/// Peers go by their connection's id.
pub(crate) struct Sim {
    pub(crate) hub: Hub,
    pub(crate) now: Time,
    peers: BTreeMap<ConnectionId, Peer>,
}

impl Sim {
    pub(crate) fn new() -> Self {
        Self::with(|_| ())
    }

    pub(crate) fn with(change: impl FnOnce(&mut server::Config)) -> Self {
        let mut config = server_config();
        change(&mut config);
        Self { hub: Hub::new(Arc::new(config), RADIUS), now: Time::ZERO, peers: BTreeMap::new() }
    }

    /// A real client, after its negotiation.
    pub(crate) fn connect(&mut self, role: Role, config: client::Config) -> ConnectionId {
        let mut connection = client::Connection::new(config);
        connection.connect(role, key(1), self.now);
        self.add(role, End::Client(Box::new(connection)))
    }

    /// A real client on a world connection, which does `early` before its handshake.
    pub(crate) fn connect_after(&mut self, early: fn(&mut client::Connection)) -> ConnectionId {
        let mut connection = client::Connection::new(client::Config::default());
        connection.connect(Role::World, key(1), self.now);
        early(&mut connection);
        self.add(Role::World, End::Client(Box::new(connection)))
    }

    /// A bare link after its handshake. It has sent no HELLO.
    pub(crate) fn connect_raw(&mut self, role: Role) -> ConnectionId {
        self.add(role, End::Raw(Box::new(Link::client(&link::Config::default(), key(1), self.now))))
    }

    /// Takes a real client to a new socket.
    pub(crate) fn reconnect(&mut self, old: ConnectionId, role: Role) -> ConnectionId {
        self.hub.close(old);
        let now = self.now;
        self.connection(old).connect(role, key(3), now);
        let end = self.peers.remove(&old).unwrap().end;
        self.add(role, end)
    }

    fn add(&mut self, role: Role, end: End) -> ConnectionId {
        let id = self.hub.accept(role, key(2 + self.peers.len() as u8), self.now);
        let (events, packets, server_events, in_flight) = Default::default();
        let peer =
            Peer { end, events, packets, server_events, in_flight, stalled: false, reads: true };
        self.peers.insert(id, peer);
        self.settle();
        id
    }

    /// A real client in the world, with nothing left to read.
    pub(crate) fn player(&mut self, name: &str) -> ConnectionId {
        let id = self.connect(Role::World, client::Config::default());
        self.enter(id, name);
        self.events(id);
        self.server_events(id);
        id
    }

    /// A bare link in the world that was granted everything, with nothing left to read.
    pub(crate) fn raw_player(&mut self, name: &str) -> ConnectionId {
        let id = self.classic_player(name);
        self.exchange(id, hello("addon-msg/1;language/1", ""));
        self.server_events(id);
        id
    }

    pub(crate) fn classic_player(&mut self, name: &str) -> ConnectionId {
        let id = self.connect_raw(Role::World);
        self.enter(id, name);
        id
    }

    pub(crate) fn enter(&mut self, id: ConnectionId, name: &str) {
        self.hub.enter_world(id, p(name)).unwrap();
        if let End::Client(connection) = &mut self.peer(id).end {
            connection.session_mut().enter_world();
        }
        self.settle();
    }

    pub(crate) fn id(&self, id: ConnectionId) -> PlayerId {
        self.hub.player(id).unwrap().id()
    }

    pub(crate) fn move_to(&mut self, id: ConnectionId, x: f64, z: f64) {
        let player = self.id(id);
        self.hub.roster_mut().move_to(player, Position { x, z }).unwrap();
    }

    pub(crate) fn connection(&mut self, id: ConnectionId) -> &mut client::Connection {
        let End::Client(connection) = &mut self.peer(id).end else { panic!("a bare link") };
        connection
    }

    pub(crate) fn client(&mut self, id: ConnectionId) -> &mut client::Session {
        self.connection(id).session_mut()
    }

    /// A real client sends a message with the prefix `Demo`.
    pub(crate) fn send(&mut self, id: ConnectionId, to: To, payload: &[u8]) {
        self.client(id).send_message(p("Demo"), to, payload).unwrap();
        self.settle();
    }

    pub(crate) fn send_raw(&mut self, id: ConnectionId, packet: Packet) {
        let End::Raw(link) = &mut self.peer(id).end else { panic!("a real client") };
        link.send(packet).unwrap();
        self.settle();
    }

    /// A bare link sends a message. Gives all that it has received since it last looked.
    pub(crate) fn exchange(&mut self, id: ConnectionId, message: Message<'_>) -> Vec<Packet> {
        self.send_raw(id, message.to_packet());
        self.packets(id)
    }

    /// A bare link sends a message. Gives the RESULT that it earns, if any.
    pub(crate) fn refusal(&mut self, id: ConnectionId, message: Message<'_>) -> Option<ResultCode> {
        self.exchange(id, message).iter().find_map(|packet| match Message::decode(packet) {
            Ok(Message::Result { result, .. }) => Some(ResultCode(result)),
            _ => None,
        })
    }

    pub(crate) fn packets(&mut self, id: ConnectionId) -> Vec<Packet> {
        mem::take(&mut self.peer(id).packets)
    }

    pub(crate) fn events(&mut self, id: ConnectionId) -> Vec<client::Event> {
        mem::take(&mut self.peer(id).events)
    }

    pub(crate) fn server_events(&mut self, id: ConnectionId) -> Vec<server::Event> {
        mem::take(&mut self.peer(id).server_events)
    }

    /// A real client's events, which must all be AddOn messages.
    pub(crate) fn messages(&mut self, id: ConnectionId) -> Vec<client::AddonMessage> {
        let message = |event| match event {
            client::Event::Message(message) => message,
            other => panic!("not a message: {other:?}"),
        };
        self.events(id).into_iter().map(message).collect()
    }

    pub(crate) fn payloads(&mut self, id: ConnectionId) -> Vec<Vec<u8>> {
        self.messages(id).iter().map(|message| message.payload.to_vec()).collect()
    }

    /// While stalled, the network holds what the client writes. Then it delivers all at once.
    pub(crate) fn set_stalled(&mut self, id: ConnectionId, stalled: bool) {
        self.peer(id).stalled = stalled;
        self.settle();
    }

    pub(crate) fn set_reads(&mut self, id: ConnectionId, reads: bool) {
        self.peer(id).reads = reads;
        self.settle();
    }

    /// Lets time pass, waking the machines at their own deadlines only.
    pub(crate) fn wait(&mut self, millis: u64) {
        let end = self.now + Duration::from_millis(millis);
        self.settle();
        while self.now < end {
            let deadlines = self.clients().filter_map(|client| client.poll_timeout());
            let now = deadlines.fold(end, Time::min);
            assert!(now > self.now, "a deadline was left in the past");
            self.now = now;
            self.clients().for_each(|client| client.handle_timeout(now));
            self.settle();
        }
    }

    /// Carries bytes both ways until nothing moves. No time passes.
    pub(crate) fn settle(&mut self) {
        for _ in 0..1000 {
            while let Some((id, event)) = self.hub.poll_event() {
                self.peer(id).server_events.extend(event);
            }
            let (hub, now) = (&mut self.hub, self.now);
            if self.peers.iter_mut().map(|(&id, peer)| peer.carry(hub, id, now)).sum::<usize>() == 0
            {
                return;
            }
        }
        panic!("the machines never fall silent");
    }

    fn clients(&mut self) -> impl Iterator<Item = &mut client::Connection> {
        self.peers.values_mut().filter_map(|peer| match &mut peer.end {
            End::Client(connection) => Some(&mut **connection),
            End::Raw(_) => None,
        })
    }

    fn peer(&mut self, id: ConnectionId) -> &mut Peer {
        self.peers.get_mut(&id).unwrap()
    }
}

impl Peer {
    /// Gives how many bytes moved.
    fn carry(&mut self, hub: &mut Hub, id: ConnectionId, now: Time) -> usize {
        let down = drain(|out| self.reads && hub.poll_transmit(id, out));
        match &mut self.end {
            End::Client(connection) => {
                connection.handle_input(now, &down);
                self.events.extend(events(|| connection.poll_event()).0);
                self.in_flight.extend(drain(|out| connection.poll_transmit(now, out)));
            }
            End::Raw(link) => {
                link.handle_input(now, &down);
                for event in events(|| link.poll_event()).0 {
                    if let link::Event::Packet(packet) = event {
                        self.packets.push(packet);
                    }
                }
                self.in_flight.extend(drain(|out| link.poll_transmit(out)));
            }
        }
        if self.stalled || self.in_flight.is_empty() || !hub.wants_input(id) {
            return down.len();
        }
        let up = mem::take(&mut self.in_flight);
        hub.handle_input(id, now, &up);
        down.len() + up.len()
    }
}
