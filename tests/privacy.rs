//! No error, event or `Debug` output holds a payload or a key (§9).

use std::fmt::{Debug, Display, Write};
use std::sync::Arc;

use archext::client::{self, To};
use archext::extension::{Capability, Field, Operation, Record};
use archext::link::{self, Cipher, CipherPath, Direction, Key, Link, Tap};
use archext::server::{self, ConnectionId, Delivery, Event, Hub, Roster};
use archext::wire::{Fields, Message, Packet};
use archext::{Bytes, Channel, Limits, Rate, Role, Time, WriteBuffer};

const NOW: Time = Time::ZERO;

/// The payload, the server's key and the client's key.
type Secrets = [[u8; 32]; 3];

const MARKED: Secrets = [
    *b"PAYLOAD:wq8ZkfJx3VbnT7mHdR2yLc5G",
    *b"SKEY:uX4pQj9WzK6tFh1NvB8sMg3YdC7",
    *b"CKEY:eP5rZw2HxJ7kVq4TnD9bLf6GyS1",
];

/// Everything that a host could log, in every way that it could format it.
struct Log {
    secrets: Secrets,
    text: String,
}

impl Log {
    fn show(&mut self, value: &impl Debug) {
        writeln!(self.text, "{value:?}\n{value:02x?}").unwrap();
    }

    fn tell(&mut self, value: &(impl Debug + Display)) {
        self.show(value);
        writeln!(self.text, "{value}").unwrap();
    }

    fn show_packet(&mut self, packet: &Packet) {
        self.show(&(packet, Message::decode(packet), Fields::new(packet)));
        self.show(&Fields::new(packet).map(Iterator::collect::<Vec<_>>));
    }

    fn show_server_event(&mut self, event: &Event) {
        match event {
            Event::Abuse(abuse) => self.tell(abuse),
            Event::Ignored(why) => self.tell(why),
            Event::Report(report) => self.tell(report),
            _ => self.show(event),
        }
    }

    fn key(&self, side: usize) -> Key {
        self.secrets[1 + side].into()
    }

    /// Takes all of a machine's output, and shows the buffer while it is full.
    fn drain(&mut self, mut poll_transmit: impl FnMut(&mut WriteBuffer) -> bool) -> Vec<u8> {
        let (mut out, mut bytes) = (WriteBuffer::new(), Vec::new());
        while poll_transmit(&mut out) {
            self.show(&out);
            bytes.extend_from_slice(&out);
            out.clear();
        }
        bytes
    }

    /// Looks for any six bytes in a row of a secret: as text, as numbers, and in hex.
    fn reveals(&self) -> Option<String> {
        let forms = |piece: &[u8]| {
            let (decimal, spaced_hex) = (format!("{piece:?}"), format!("{piece:02x?}"));
            let text = String::from_utf8_lossy(piece).into_owned();
            [text, decimal, spaced_hex, hex::encode(piece), hex::encode_upper(piece)]
        };
        let pieces = self.secrets.iter().flat_map(|secret| secret.windows(6));
        pieces.flat_map(forms).find(|form| self.text.contains(form.trim_matches(['[', ']'])))
    }
}

fn addon_send(prefix: &[u8], payload: &[u8]) -> Packet {
    Message::AddonSend { request_id: 9, prefix, channel: 2, target: b"", payload }.to_packet()
}

const NOTE: Field<Bytes> = Field::reserved(22, "note");
const ECHO: Operation = Operation::request(20, "ECHO", 21);
const NEWS: Operation = Operation::push(22, "NEWS");

/// A capability that has the payload in every kind of message, the greetings too.
fn notes(payload: &[u8]) -> Capability {
    let note = Bytes::copy_from_slice(payload);
    let capability = Capability::new("notes", 1).field(NOTE).operation(ECHO).operation(NEWS);
    capability.in_hello(NOTE, move || note.clone()).in_hello_ack(NOTE, |hello| hello.get(NOTE))
}

/// Sends back whatever a client addresses to the host, and some of it in ways that are refused.
fn echo(event: Event, log: &mut Log) {
    match event {
        Event::Call(call) => {
            let record = call.record().clone();
            log.show(call.status());
            log.tell(&call.status().push(ECHO, record.clone()).unwrap_err());
            call.status().push(NEWS, record.clone()).unwrap();
            call.answer(record).unwrap();
        }
        Event::Channel(mut message) => {
            let payload = message.payload().to_vec();
            log.tell(&message.answer(&payload.repeat(10)).unwrap_err());
            message.answer(&payload).unwrap();
        }
        _ => {}
    }
}

/// A real client, a hub, and a tap on the line between them.
struct Pair {
    client: client::Connection,
    hub: Hub,
    id: ConnectionId,
    tap: Tap,
}

impl Pair {
    /// Shows each machine while bytes wait in it, and then everything that it gives.
    fn exchange(&mut self, log: &mut Log) {
        log.show(&self.client);
        let up = log.drain(|out| self.client.poll_transmit(NOW, out));
        self.hub.handle_input(self.id, NOW, &up);
        log.show(&self.hub);
        while let Some((_, event)) = self.hub.poll_event() {
            let event = event.unwrap();
            log.show_server_event(&event);
            echo(event, log);
        }
        log.show(&self.hub);
        let down = log.drain(|out| self.hub.poll_transmit(self.id, out));
        self.client.handle_input(NOW, &down);
        self.client.handle_timeout(NOW);
        log.show(&self.client);
        while let Some(event) = self.client.poll_event().unwrap() {
            log.show(&event);
        }
        for (direction, bytes) in [(Direction::ToServer, up), (Direction::ToClient, down)] {
            self.tap.handle_input(direction, &bytes);
            log.show(&self.tap);
            while let Some(tapped) = self.tap.poll_packet(direction).unwrap() {
                log.show(&tapped);
                log.show_packet(&tapped.packet);
            }
        }
    }
}

fn play_a_session(log: &mut Log) {
    let payload = log.secrets[0];
    let (mut ours, mut theirs) = (server::Config::default(), client::Config::default());
    (ours.own_channels, ours.report_messages) = (vec![Channel::Server], true);
    ours.declare(notes(&payload)).unwrap();
    theirs.declare(notes(&payload)).unwrap();
    log.show(&(notes(&payload), &ours, &theirs));
    let mut hub = Hub::new(Arc::new(ours), 8000.0);
    let id = hub.accept(Role::World, log.key(0), NOW);
    let mut client = client::Connection::new(theirs);
    client.connect(Role::World, log.key(1), NOW);
    let mut pair = Pair { client, hub, id, tap: Tap::new(&link::Config::default()) };
    (0..3).for_each(|_| pair.exchange(log));

    pair.hub.enter_world(id, "Alice".parse().unwrap()).unwrap();
    let session = pair.client.session_mut();
    session.enter_world();
    for to in [To::Say, To::Party, To::Server] {
        session.send_message("A".parse().unwrap(), to, &payload).unwrap();
    }
    let note = |bytes: &[u8]| Record::new().with(NOTE, Bytes::copy_from_slice(bytes));
    session.request(ECHO, note(&payload)).unwrap();
    log.tell(&session.request(ECHO, note(&payload.repeat(3000))).unwrap_err());
    let too_long = payload.repeat(10);
    log.tell(&session.send_message("A".parse().unwrap(), To::Say, &too_long).unwrap_err());
    pair.client.send_game_packet(Packet::new(0x7E, &payload)).unwrap();
    log.tell(&pair.client.send_game_packet(addon_send(b"A", &payload)).unwrap_err());

    let news = |payload: &[u8]| {
        Delivery::from_server(
            Limits::default(),
            "AC.x".parse().unwrap(),
            Channel::Say,
            None,
            payload,
        )
    };
    log.tell(&news(&too_long).unwrap_err());
    log.show(&news(&payload));
    log.tell(&Delivery::from_bytes(Limits::default(), payload.to_vec()).unwrap_err());
    pair.hub.deliver(id, &news(&payload).unwrap()).unwrap();
    pair.hub.send_game_packet(id, Packet::new(0x7E, &payload)).unwrap();
    log.tell(&pair.hub.send_game_packet(id, addon_send(b"A", &payload)).unwrap_err());
    pair.exchange(log);

    pair.client.session_mut().send_message("A".parse().unwrap(), To::Say, &payload).unwrap();
    pair.client.handle_eof();
    log.show(&(pair.client.poll_event(), pair.client.poll_event()));
}

/// A client that breaks the rules, against a connection in halves.
fn play_an_abuser(log: &mut Log) {
    let payload = log.secrets[0];
    let mut config = server::Config::default();
    config.limits.rate = Rate { burst: 2, per_second: 0 };
    config.link.delivery_budget = 0;
    let mut server = server::Connection::new(Arc::new(config), Role::World, log.key(0), NOW);
    let mut abuser = Link::client(&link::Config::default(), log.key(1), NOW);
    for _ in 0..2 {
        server.handle_input(NOW, &log.drain(|out| abuser.poll_transmit(out)));
        log.show(&(&server, &abuser));
        abuser.handle_input(NOW, &log.drain(|out| server.poll_transmit(out)));
    }
    log.show(&(server.poll_event(), abuser.poll_event()));
    let Ok((mut reader, mut writer)) = server.split();
    let (receiver, mut sender) = abuser.split().unwrap();

    let (software, capabilities, language) = (b"", b"addon-msg/1", b"");
    let hello =
        Message::Hello { version_major: 1, version_minor: 2, software, capabilities, language };
    let message = addon_send(b"A", &payload);
    let cut_short = Packet::new(Packet::EXTENSION, &message.body()[..message.body().len() - 1]);
    let refused = [addon_send(b"AC.", &payload), addon_send(b"A", &payload.repeat(10)), cut_short];
    let packets =
        [message.clone(), hello.to_packet(), message.clone(), message.clone(), message.clone()];
    packets.into_iter().chain(refused).for_each(|packet| sender.send(packet).unwrap());
    log.show(&(&receiver, &sender));
    reader.handle_input(NOW, &log.drain(|out| sender.poll_transmit(out)));
    reader.handle_input(NOW, message.as_bytes());

    let mut roster = Roster::new(8000.0);
    let alice = roster.enter_on("Alice".parse().unwrap(), (), reader.session_mut());
    let alice = alice.unwrap().clone();
    while let Ok(Some(output)) = reader.poll_output() {
        log.show(&(&output, &reader, &writer));
        match output {
            server::Output::Reply(reply) => writer.send_reply(reply),
            server::Output::Event(Event::Relay(request)) => {
                let delivery = reader.session_mut().relay(request, &roster, &alice, drop);
                if let Some(Err(error)) = delivery.map(|delivery| writer.deliver(&delivery)) {
                    log.tell(&error);
                }
            }
            server::Output::Event(event) => log.show_server_event(&event),
        }
    }
    log.tell(&reader.poll_output().unwrap_err());
}

fn misuse_the_parts(log: &mut Log) {
    let [payload, key, _] = log.secrets;
    log.show(&(log.key(0), Cipher::new(&key, CipherPath::Fastest)));
    log.tell(&Cipher::new(&key.repeat(2), CipherPath::Fastest).unwrap_err());
    log.tell(&Packet::from_bytes(payload.to_vec()).unwrap_err());

    // A shared buffer keeps what one link has left unwritten, which here is its key.
    let mut out = WriteBuffer::new();
    let mut client = Link::client(&link::Config::default(), log.key(1), NOW);
    let request = log.drain(|out| client.poll_transmit(out));
    for _ in 0..2 {
        let mut server = Link::server(&link::Config::default(), log.key(0), NOW);
        server.handle_input(NOW, &request);
        assert!(server.poll_transmit(&mut out));
        log.show(&out);
    }

    // Replies wait in a session until they are polled.
    let mut config = server::Config::default();
    config.declare(notes(&payload)).unwrap();
    let mut plain = server::PlainConnection::new(Arc::new(config), Role::World);
    let mut config = client::Config::default();
    config.declare(notes(&payload)).unwrap();
    let mut client = client::PlainConnection::new(config);
    client.handle_connect(Role::World);
    log.show(&client);
    plain.handle_packet(NOW, client.poll_packet(NOW).unwrap());
    log.show(&plain);
    log.show(&plain.poll_reply());

    // A key where none is due, and one that is too long.
    for (step, block) in [(2, key.to_vec()), (1, key.repeat(2))] {
        let body = [&[3, step, block.len() as u8, 0, 0, 0], &block[..]].concat();
        let mut link = Link::client(&link::Config::default(), log.key(1), NOW);
        link.handle_input(NOW, Packet::new(Packet::HANDSHAKE, &body).as_bytes());
        log.tell(&link.poll_event().unwrap_err());
    }
}

fn log_of(secrets: Secrets) -> Log {
    let mut log = Log { secrets, text: String::new() };
    play_a_session(&mut log);
    play_an_abuser(&mut log);
    misuse_the_parts(&mut log);
    log
}

#[test]
fn no_log_holds_a_payload_or_a_key() {
    let log = log_of(MARKED);
    assert_eq!(log.reveals(), None);
    let covered =
        "AddonMessage ADDON_SEND ADDON_RECV GamePacket Relay( Abuse Failed( FieldCutShort \
                   Dropped ClearPacket UnusableKey UnexpectedStep PublicKey Call( ChannelMessage \
                   Report Answered Pushed Status Reserve WrongFlow TooLong Malformed";
    for word in covered.split(' ') {
        assert!(log.text.contains(word), "the log has no {word}");
    }
}

/// This finds what no search would, such as an expanded key or a hash of a payload.
#[test]
fn the_log_is_the_same_whatever_the_payload_and_the_keys() {
    let other = log_of(MARKED.map(|secret| secret.map(|byte| !byte)));
    let marked = log_of(MARKED);
    for (line, other_line) in marked.text.lines().zip(other.text.lines()) {
        assert_eq!(line, other_line);
    }
    assert_eq!(marked.text.len(), other.text.len());
}

#[test]
fn the_search_finds_a_secret_that_is_logged() {
    let [payload, key, _] = MARKED;
    let as_bytes = Bytes::copy_from_slice(&payload[3..20]);
    for text in [format!("{as_bytes:?}"), format!("{key:?}"), format!("{key:x?}"), hex::encode(key)]
    {
        assert_ne!(Log { secrets: MARKED, text }.reveals(), None);
    }
}
