//! A small host on the server driver, and a client that paces nothing and shows every packet.

use std::future::Future;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use archext::link::{self, Link};
use archext::server::{Config, Delivery, Event, PlayerId, Roster};
use archext::text::Catalogue;
use archext::wire::{texts, Message, Packet};
use archext::{Channel, Limits, ResultCode, Role, TextKind, Time, WriteBuffer};
use archext_net::server::{Connection, End, Handle, Options, Server};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout, Instant};

use crate::stream::{probed, Probe};

/// Reached only by a test that fails.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);
/// A stream with so much room never fills.
pub(crate) const AMPLE: usize = 64 << 20;
/// And one with so little fills at once.
pub(crate) const TIGHT: usize = 4 << 10;

pub(crate) const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// On the paused clock, this returns once every other task has done all that it can.
pub(crate) async fn settle() {
    sleep(millis(1)).await;
}

pub(crate) async fn timed<T>(future: impl Future<Output = T>) -> (T, Duration) {
    let began = Instant::now();
    (timeout(PATIENCE, future).await.expect("it never happened"), began.elapsed())
}

pub(crate) fn changed<T: Default>(change: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    change(&mut value);
    value
}

pub(crate) fn game(text: impl ToString) -> Packet {
    Packet::new(0x02, text.to_string().as_bytes())
}

pub(crate) fn bulk(len: usize) -> Packet {
    Packet::new(0x03, &vec![0; len])
}

pub(crate) fn addon(channel: Channel, target: &str, payload: &str) -> Packet {
    let (channel, target, payload) = (channel.code(), target.as_bytes(), payload.as_bytes());
    Message::AddonSend { request_id: 1, prefix: b"Test", channel, target, payload }.to_packet()
}

pub(crate) fn from_server(channel: Channel, payload: &str) -> Delivery {
    let prefix = "AC.Test".parse().unwrap();
    Delivery::from_server(Limits::default(), prefix, channel, None, payload.as_bytes()).unwrap()
}

/// Asks for the name of NPC 1, so many times over.
pub(crate) fn ask_texts(count: usize) -> Packet {
    let text_ids = &texts::encode_ids(&vec![1; count]);
    Message::TextRequest { request_id: 1, text_kind: b"npc_name", text_ids }.to_packet()
}

pub(crate) fn with_npc_name(name: &str) -> Config {
    let mut catalogue = Catalogue::new();
    catalogue.insert(TextKind::NpcName, 1, None, name).unwrap();
    changed(|config: &mut Config| config.texts = Arc::new(catalogue))
}

/// A packet in a few words, such as `Ada: hello` or `TEXT_REPLY`.
pub(crate) fn describe(packet: &Packet) -> String {
    match Message::decode(packet) {
        _ if packet.packet_type() == 0x02 => packet.body().escape_ascii().to_string(),
        _ if packet.packet_type() == 0x03 => format!("{} bytes", packet.body().len()),
        Ok(Message::AddonRecv { sender_name, payload, .. }) => {
            format!("{}: {}", sender_name.escape_ascii(), payload.trim_ascii().escape_ascii())
        }
        Ok(Message::Result { result, .. }) => ResultCode(result).to_string(),
        other => other.unwrap().name().into(),
    }
}

pub(crate) struct Peer<S = DuplexStream> {
    pub(crate) stream: S,
    link: Link,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Peer<S> {
    pub(crate) async fn open(stream: S) -> Self {
        let link = Link::client(&link::Config::default(), [7; 32].into(), Time::ZERO);
        let mut peer = Self { stream, link };
        assert_eq!(peer.next_event().await, Ok(link::Event::Connected));
        peer
    }

    pub(crate) async fn send_hello(&mut self) {
        let hello = Message::Hello {
            version_major: 1,
            version_minor: 2,
            software: b"test",
            capabilities: b"addon-msg/1;language/1",
            language: b"",
        };
        self.send(hello.to_packet()).await;
    }

    pub(crate) async fn send(&mut self, packet: Packet) {
        let frame = self.frame(packet);
        self.stream.write_all(&frame).await.unwrap();
    }

    pub(crate) async fn say(&mut self, payload: &str) {
        self.send(addon(Channel::Say, "", payload)).await;
    }

    pub(crate) fn frame(&mut self, packet: Packet) -> Vec<u8> {
        self.link.send(packet).unwrap();
        self.output()
    }

    pub(crate) async fn next(&mut self) -> Result<Packet, link::Error> {
        match self.next_event().await? {
            link::Event::Packet(packet) => Ok(packet),
            other => panic!("{other:?}"),
        }
    }

    pub(crate) async fn hears(&mut self, expected: &[&str]) {
        for expected in expected {
            assert_eq!(describe(&self.next().await.unwrap()), *expected);
        }
    }

    /// All that comes until the server closes.
    pub(crate) async fn rest(&mut self) -> Vec<String> {
        let mut heard = Vec::new();
        loop {
            match self.next().await {
                Ok(packet) => heard.push(describe(&packet)),
                Err(link::Error::Closed) => return heard,
                Err(fault) => panic!("{fault}"),
            }
        }
    }

    async fn next_event(&mut self) -> Result<link::Event, link::Error> {
        let mut buffer = vec![0; 4096];
        loop {
            if let Some(event) = self.link.poll_event()? {
                return Ok(event);
            }
            let handshake = self.output();
            if !handshake.is_empty() {
                self.stream.write_all(&handshake).await.unwrap();
            }
            match timed(self.stream.read(&mut buffer)).await.0.unwrap() {
                0 => self.link.handle_eof(),
                len => self.link.handle_input(Time::ZERO, &buffer[..len]),
            }
        }
    }

    fn output(&mut self) -> Vec<u8> {
        let mut out = WriteBuffer::new();
        self.link.poll_transmit(&mut out);
        out.to_vec()
    }
}

#[derive(Clone)]
pub(crate) struct Town {
    pub(crate) server: Server,
    pub(crate) world: Arc<Mutex<Roster<Handle>>>,
}

/// Gives the events that were no messages, and the end.
pub(crate) type Attendant = JoinHandle<(Vec<Event>, End)>;

/// A character with a task that relays for it.
pub(crate) struct Citizen {
    pub(crate) peer: Peer,
    pub(crate) id: PlayerId,
    pub(crate) handle: Handle,
    pub(crate) probe: Arc<Probe>,
    pub(crate) attendant: Attendant,
}

impl Default for Town {
    fn default() -> Self {
        Self::new(Config::default(), Options::default())
    }
}

impl Town {
    pub(crate) fn new(config: Config, options: Options) -> Self {
        let world = Arc::new(Mutex::new(Roster::new(8000.0)));
        Self { server: Server::new(config, options), world }
    }

    /// Shakes hands, and no more.
    pub(crate) async fn classic(&self, room: usize) -> (Peer, Connection, Arc<Probe>) {
        let (near, far, probe) = probed(room);
        let (peer, accepted) = tokio::join!(Peer::open(far), self.server.accept(near, Role::World));
        (peer, accepted.unwrap(), probe)
    }

    pub(crate) async fn extended(&self, room: usize) -> (Peer, Connection, Arc<Probe>) {
        let (mut peer, mut connection, probe) = self.classic(room).await;
        peer.send_hello().await;
        assert!(matches!(connection.next_event().await, Ok(Event::Negotiated(_))));
        peer.hears(&["HELLO_ACK"]).await;
        (peer, connection, probe)
    }

    pub(crate) fn enter(&self, name: &str, connection: &mut Connection) -> PlayerId {
        let (name, handle) = (name.parse().unwrap(), connection.handle().clone());
        self.world.lock().unwrap().enter_on(name, handle, connection.session_mut()).unwrap().id()
    }

    pub(crate) async fn join(&self, name: &str, room: usize) -> Citizen {
        let (peer, mut connection, probe) = self.extended(room).await;
        let (id, handle) = (self.enter(name, &mut connection), connection.handle().clone());
        Citizen { peer, id, handle, probe, attendant: self.attend(connection, id) }
    }

    pub(crate) fn attend(&self, mut connection: Connection, id: PlayerId) -> Attendant {
        let (world, mut others) = (Arc::clone(&self.world), Vec::new());
        tokio::spawn(async move {
            loop {
                match connection.next_event().await {
                    Ok(Event::Relay(request)) => {
                        let world = world.lock().unwrap();
                        connection.relay(request, &*world, world.get(id).unwrap());
                    }
                    Ok(other) => others.push(other),
                    Err(end) => return (others, end),
                }
            }
        })
    }
}

/// Takes events until the connection ends.
pub(crate) async fn end_of(connection: &mut Connection) -> End {
    loop {
        if let Err(end) = timed(connection.next_event()).await.0 {
            return end;
        }
    }
}

pub(crate) async fn next_game_packet(connection: &mut Connection) -> String {
    match timed(connection.next_event()).await.0 {
        Ok(Event::GamePacket(packet)) => describe(&packet),
        other => panic!("{other:?}"),
    }
}
