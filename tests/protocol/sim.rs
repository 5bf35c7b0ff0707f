//! The test network, with a log of what each side saw and short ways to say common steps.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::mem;
use std::ops::{Deref, DerefMut};
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use archext::client::{self, To};
use archext::link::{self, Direction, Key};
use archext::server::{self, ConnectionId, Hub, PlayerId, Position};
use archext::wire::{Message, Packet};
use archext::{Language, ResultCode, Role, Time, WriteBuffer};
use archext_testnet::{Event, Network, Side};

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

/// A waker that counts.
#[derive(Default)]
pub(crate) struct Bell(AtomicUsize);

impl Bell {
    /// How often it was woken since the last call.
    pub(crate) fn rings(&self) -> usize {
        self.0.swap(0, SeqCst)
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

#[derive(Default)]
struct Log {
    events: Vec<client::Event>,
    packets: Vec<Packet>,
    server_events: Vec<server::Event>,
    ends: Vec<(Side, link::Error)>,
}

/// Peers go by their connection's id. A connection that ends fails the test, unless the test
/// closed it or called `expect_end`.
pub(crate) struct Sim {
    net: Network,
    logs: BTreeMap<ConnectionId, Log>,
}

impl Deref for Sim {
    type Target = Network;

    fn deref(&self) -> &Network {
        &self.net
    }
}

impl DerefMut for Sim {
    fn deref_mut(&mut self) -> &mut Network {
        &mut self.net
    }
}

impl Sim {
    pub(crate) fn new() -> Self {
        Self::with(|_| ())
    }

    pub(crate) fn with(change: impl FnOnce(&mut server::Config)) -> Self {
        let mut config = server_config();
        change(&mut config);
        Self { net: Network::new(Hub::new(Arc::new(config), RADIUS)), logs: BTreeMap::new() }
    }

    /// A real client, after its negotiation.
    pub(crate) fn connect(&mut self, role: Role, config: client::Config) -> ConnectionId {
        self.open(|net| net.connect(role, client::Connection::new(config)))
    }

    /// A real client on a world connection, which does `early` before its handshake.
    pub(crate) fn connect_after(&mut self, early: fn(&mut client::Connection)) -> ConnectionId {
        self.open(|net| {
            let id = net.connect(Role::World, client::Connection::new(client::Config::default()));
            early(net.client(id));
            id
        })
    }

    /// A bare link after its handshake. It has sent no HELLO.
    pub(crate) fn connect_raw(&mut self, role: Role) -> ConnectionId {
        self.open(|net| net.connect_raw(role))
    }

    /// Takes a real client to a new socket.
    pub(crate) fn reconnect(&mut self, old: ConnectionId, role: Role) -> ConnectionId {
        self.open(|net| net.reconnect(old, role))
    }

    fn open(&mut self, connect: impl FnOnce(&mut Network) -> ConnectionId) -> ConnectionId {
        let id = connect(&mut self.net);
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
        self.net.enter_world(id, p(name)).unwrap();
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
        self.net.client(id)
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
        self.net.link(id).send(packet).unwrap();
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
        mem::take(&mut self.log(id).packets)
    }

    pub(crate) fn events(&mut self, id: ConnectionId) -> Vec<client::Event> {
        mem::take(&mut self.log(id).events)
    }

    pub(crate) fn server_events(&mut self, id: ConnectionId) -> Vec<server::Event> {
        mem::take(&mut self.log(id).server_events)
    }

    /// The languages that the server has asked its host to store.
    pub(crate) fn saved(&mut self, id: ConnectionId) -> Vec<Language> {
        self.settle();
        let wish =
            |event| if let server::Event::SaveLanguage(wish) = event { Some(wish) } else { None };
        self.server_events(id).into_iter().filter_map(wish).collect()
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
        self.net.pipe(id, Direction::ToServer).set_stalled(stalled);
        self.settle();
    }

    /// For a client that does not read, the hub fills one `WriteBuffer` and can write none of it.
    pub(crate) fn set_reads(&mut self, id: ConnectionId, reads: bool) {
        self.net.pipe(id, Direction::ToClient).set_full(!reads);
        self.settle();
    }

    /// Which sides have seen an expected end of the connection, and its cause.
    pub(crate) fn ends(&mut self, id: ConnectionId) -> Vec<(Side, link::Error)> {
        mem::take(&mut self.log(id).ends)
    }

    /// Lets time pass, waking the machines at their own deadlines only.
    pub(crate) fn wait(&mut self, millis: u64) {
        for event in self.net.wait(Duration::from_millis(millis)).unwrap() {
            match event {
                Event::Server(id, event) => self.log(id).server_events.push(event),
                Event::Client(id, event) => self.log(id).events.push(event),
                Event::Raw(id, link::Event::Packet(packet)) => self.log(id).packets.push(packet),
                Event::Raw(..) => {}
                Event::Ended(id, side, cause) => self.log(id).ends.push((side, cause)),
            }
        }
    }

    /// Carries bytes both ways until nothing moves. No time passes.
    pub(crate) fn settle(&mut self) {
        self.wait(0);
    }

    fn log(&mut self, id: ConnectionId) -> &mut Log {
        self.logs.entry(id).or_default()
    }
}
