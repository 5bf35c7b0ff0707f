//! The two sessions over plain packets, as a host with its own framing, cipher and world has them.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use archext::client::{self, Cause, To};
use archext::server::{self, Character, Grant, Output, Position, Status, World};
use archext::text::Catalogue;
use archext::wire::Packet;
use archext::{Language, Name, ResultCode, Role, TextKind, Time};

struct Avatar {
    cid: i32,
    name: Name,
    x: f64,
    status: Status,
    line: usize,
}

/// A world with no groups.
#[derive(Default)]
struct Island(BTreeMap<Name, Avatar>);

impl World for Island {
    type Character = Avatar;

    fn find(&self, name: &Name) -> Option<&Avatar> {
        self.0.get(name)
    }

    fn view_radius(&self) -> f64 {
        100.0
    }

    fn near(&self, _: Position) -> impl Iterator<Item = &Avatar> {
        self.0.values()
    }
}

impl Character for Avatar {
    fn cid(&self) -> i32 {
        self.cid
    }

    fn name(&self) -> Name {
        self.name
    }

    fn position(&self) -> Position {
        Position { x: self.x, z: 0.0 }
    }

    fn grant(&self) -> Grant {
        self.status.grant()
    }

    fn status(&self) -> Option<&Status> {
        Some(&self.status)
    }
}

/// One connection: both its sessions, and the character that it plays.
struct Line {
    client: client::PlainConnection,
    /// `None` once the socket has broken.
    server: Option<server::PlainConnection>,
    name: Name,
}

struct Host {
    config: Arc<server::Config>,
    island: Island,
    lines: Vec<Line>,
    saved: Vec<Language>,
    now: Time,
}

/// Nothing but bytes crosses the host's own framing.
fn carry(bytes: &[u8]) -> Packet {
    Packet::from_bytes(bytes.to_vec()).unwrap()
}

fn parse<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

impl Host {
    fn new() -> Self {
        let mut texts = Catalogue::new();
        texts.insert(TextKind::QuestName, 7, Some(parse("fr")), "La rame perdue").unwrap();
        let mut config = server::Config::default();
        (config.languages, config.texts) = (vec![parse("en"), parse("fr")], Arc::new(texts));
        let (island, now) = (Island::default(), Time::ZERO);
        Self { config: Arc::new(config), island, lines: Vec::new(), saved: Vec::new(), now }
    }

    fn join(&mut self, name: &str, x: f64) -> usize {
        self.join_with(client::Config::default(), name, x)
    }

    /// Connects and enters. A character that lingers is resumed where it stands.
    fn join_with(&mut self, config: client::Config, name: &str, x: f64) -> usize {
        let (line, name) = (self.lines.len(), parse(name));
        let mut client = client::PlainConnection::new(config);
        client.handle_connect(Role::World);
        client.session_mut().enter_world();
        let mut server = server::PlainConnection::new(Arc::clone(&self.config), Role::World);
        let (session, cid) = (server.session_mut(), self.island.0.len() as i32 + 1);
        let status = session.status().clone();
        if let Some(avatar) = self.island.0.get_mut(&name) {
            session.resume(&avatar.status);
            (avatar.status, avatar.line) = (status, line);
        } else {
            session.authenticate(None);
            session.enter_world();
            self.island.0.insert(name, Avatar { cid, name, x, status, line });
        }
        self.lines.push(Line { client, server: Some(server), name });
        self.run();
        line
    }

    /// The socket breaks, and the character stays in the world.
    fn cut(&mut self, line: usize) {
        self.lines[line].client.handle_disconnect();
        self.lines[line].server = None;
    }

    fn server(&mut self, line: usize) -> &mut server::PlainConnection {
        self.lines[line].server.as_mut().expect("the socket is open")
    }

    fn send(&mut self, line: usize, to: To, text: &str) {
        self.lines[line]
            .client
            .session_mut()
            .send_message(parse("Test"), to, text.as_bytes())
            .unwrap();
    }

    /// Carries packets, and lets time pass, until no client has any left.
    fn run(&mut self) {
        loop {
            for line in 0..self.lines.len() {
                self.lines[line].client.handle_timeout(self.now);
                let now = self.now;
                while let Some(packet) = self.lines[line].client.poll_packet(now) {
                    self.server(line).handle_packet(now, carry(packet.as_bytes()));
                    self.answer(line);
                }
            }
            match self.lines.iter().filter_map(|line| line.client.poll_timeout()).min() {
                Some(deadline) => self.now = deadline,
                None => return,
            }
        }
    }

    fn answer(&mut self, line: usize) {
        while let Some(output) = self.server(line).poll_output() {
            match output {
                Output::Reply(reply) => self.transmit(line, reply.into_packet().as_bytes()),
                Output::Event(server::Event::Relay(request)) => self.relay(line, request),
                Output::Event(server::Event::SaveLanguage(wish)) => self.saved.push(wish),
                Output::Event(_) => {}
            }
        }
    }

    fn relay(&mut self, line: usize, request: server::RelayRequest) {
        let Line { server, name, .. } = &mut self.lines[line];
        let (session, mut recipients) = (server.as_mut().unwrap().session_mut(), Vec::new());
        let note = |avatar: &Avatar| recipients.push(avatar.line);
        if let Some(delivery) = session.relay(request, &self.island, &self.island.0[name], note) {
            recipients.into_iter().for_each(|line| self.transmit(line, delivery.as_bytes()));
        }
    }

    fn transmit(&mut self, line: usize, bytes: &[u8]) {
        self.lines[line].client.handle_packet(self.now, carry(bytes));
    }

    /// What a client has been told since the last call, apart from the negotiation.
    fn news(&mut self, line: usize) -> Vec<String> {
        self.run();
        let describe = |event| match event {
            client::Event::Connected | client::Event::Negotiated(_) => None,
            client::Event::Message(message) => {
                let (name, cid) = (message.sender.unwrap(), message.sender_cid);
                Some(format!("{name} ({cid}): {}", message.payload.escape_ascii()))
            }
            client::Event::Failed(failure) => Some(failure.cause.to_string()),
            client::Event::LanguageChanged { language, .. } => Some(format!("language {language}")),
            client::Event::Texts(reply) => Some(format!("{:?}", reply.texts)),
            other => Some(format!("{other:?}")),
        };
        iter::from_fn(|| self.lines[line].client.poll_event()).filter_map(describe).collect()
    }
}

const NOTHING: [&str; 0] = [];

fn refused(code: ResultCode) -> [String; 1] {
    [Cause::Refused(code).to_string()]
}

#[test]
fn say_reaches_the_hosts_characters_within_its_radius() {
    let mut host = Host::new();
    let [alice, near, far] =
        [("Alice", 0.0), ("Near", 100.0), ("Far", 100.5)].map(|(name, x)| host.join(name, x));
    host.send(alice, To::Say, "hi");
    assert_eq!(host.news(alice), ["Alice (1): hi"]);
    assert_eq!(host.news(near), ["Alice (1): hi"]);
    assert_eq!(host.news(far), NOTHING);
}

#[test]
fn a_world_without_groups_answers_not_available() {
    let mut host = Host::new();
    let alice = host.join("Alice", 0.0);
    for group in [To::Party, To::Guild] {
        host.send(alice, group, "anyone?");
        assert_eq!(host.news(alice), refused(ResultCode::NOT_AVAILABLE));
    }
}

#[test]
fn a_lingering_character_is_offline_and_hears_nothing() {
    let mut host = Host::new();
    let (alice, bob) = (host.join("Alice", 0.0), host.join("Bob", 0.0));
    host.cut(bob);
    host.send(alice, To::Whisper(parse("Bob")), "there?");
    assert_eq!(host.news(alice), refused(ResultCode::TARGET_OFFLINE));
    host.send(alice, To::Say, "hi");
    assert_eq!(host.news(alice), ["Alice (1): hi"]);
    assert_eq!(host.news(bob), NOTHING);
}

#[test]
fn a_resumed_character_speaks_and_hears_on_its_new_session() {
    let mut host = Host::new();
    let (old, bob) = (host.join("Alice", 0.0), host.join("Bob", 0.0));
    host.send(old, To::Say, "lost");
    host.cut(old);
    assert_eq!(host.news(old), [Cause::Disconnected.to_string()]);

    let new = host.join("Alice", 0.0);
    host.send(new, To::Whisper(parse("bob")), "back");
    assert_eq!(host.news(bob), ["Alice (1): back"]);
    host.send(bob, To::Whisper(parse("Alice")), "welcome");
    assert_eq!(host.news(new), ["Bob (2): welcome"]);
}

#[test]
fn a_character_resumed_by_a_classic_client_gets_no_extension_packet() {
    let mut host = Host::new();
    let (old, bob) = (host.join("Alice", 0.0), host.join("Bob", 0.0));
    host.cut(old);
    let mut classic = client::Config::default();
    classic.extensions = false;
    let new = host.join_with(classic, "Alice", 0.0);

    host.send(bob, To::Whisper(parse("Alice")), "there?");
    assert_eq!(host.news(bob), refused(ResultCode::TARGET_NO_EXTENSION));
    host.send(bob, To::Say, "hi");
    assert_eq!(host.news(new), ["Classic"]);
}

#[test]
fn a_wish_is_saved_and_follows_the_account_to_a_new_session() {
    let mut host = Host::new();
    let old = host.join("Alice", 0.0);
    host.lines[old].client.session_mut().set_language(Some(parse("fr-CA")));
    assert_eq!(host.news(old), ["language fr"]);
    assert_eq!(host.saved, [parse("fr-CA")]);
    host.cut(old);

    let new = host.join("Alice", 0.0);
    host.lines[new].client.session_mut().request_texts(TextKind::QuestName, &[7]).unwrap();
    assert_eq!(host.news(new), [r#"[(7, "La rame perdue")]"#]);
    assert_eq!(host.lines[new].client.session().agreement().unwrap().language, Some(parse("fr")));
}

#[test]
fn a_bare_session_paces_a_burst_so_that_all_of_it_arrives_in_order() {
    let mut host = Host::new();
    let (alice, bob) = (host.join("Alice", 0.0), host.join("Bob", 0.0));
    (0..100).for_each(|number| host.send(alice, To::Whisper(parse("Bob")), &number.to_string()));
    let expected: Vec<_> = (0..100).map(|number| format!("Alice (1): {number}")).collect();
    assert_eq!(host.news(bob), expected);
    assert_eq!(host.news(alice), NOTHING);
}

#[test]
fn game_packets_come_back_untouched_from_both_sessions() {
    let mut host = Host::new();
    let alice = host.join("Alice", 0.0);
    assert_eq!(host.news(alice), NOTHING);
    let packet = Packet::new(0x0F, &[1, 42]);
    let Line { client, server, .. } = &mut host.lines[alice];
    let server = server.as_mut().unwrap();

    client.handle_packet(host.now, packet.clone());
    assert_eq!(client.poll_event(), Some(client::Event::GamePacket(packet.clone())));
    server.handle_packet(host.now, packet.clone());
    let output = server.poll_output();
    assert!(matches!(output, Some(Output::Event(server::Event::GamePacket(it))) if it == packet));
}
