//! The crate's client, and what it must do with each request and each packet.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use archext::client::{self, Cause, Event, Failure, Mode, Request, To};
use archext::{Language, Name, Role, WriteBuffer};

use crate::reference::language::normalise;
use crate::reference::link::{client_handshake, server_handshake, TO_SERVER};
use crate::reference::relay::check_prefix;
use crate::reference::result::THROTTLED;
use crate::reference::server::{lists, Settings};
use crate::reference::wire::field::*;
use crate::reference::wire::{self, little_endian, op, Ext, EXTENSION};

const HELLO_TIME: Duration = Duration::from_secs(3);
const QUEUE_LEN: usize = 256;

/// What a client tells its host. An event about a message is the message that it stands for.
#[derive(Debug, PartialEq)]
enum Told {
    Connected,
    Game(Vec<u8>),
    Message(Ext),
    Ignored,
}

#[derive(Clone, Debug, PartialEq)]
enum State {
    Offline,
    Waiting { since: Duration },
    Classic,
    Negotiated { capabilities: String },
}

pub struct Player {
    pub client: client::Connection,
    pub out: WriteBuffer,
    /// Its link was held up for longer than the pacing allows for, or the clock stepped back.
    pub may_be_throttled: bool,
    settings: Settings,
    /// `None` with extensions off.
    asks_for: Option<&'static str>,
    state: State,
    keys: usize,
    login: bool,
    in_world: bool,
    last_id: u32,
    /// Requests that were accepted, and are neither written nor reported as failed.
    queued: Vec<Ext>,
    /// Requests that were written on this connection, and had no answer.
    written: Vec<Ext>,
    /// The ids that have had their outcome. A stalled socket may write one that has timed out.
    settled: BTreeSet<u32>,
    pub had_late_answer: bool,
    /// Every language that the host has wished for.
    wishes: BTreeSet<String>,
    expected: VecDeque<Told>,
}

impl Player {
    pub fn new(settings: Settings, asks_for: Option<&'static str>) -> Self {
        let mut config = client::Config::default();
        config.extensions = asks_for.is_some();
        config.capabilities = asks_for.unwrap_or_default().parse().unwrap();
        Self {
            client: client::Connection::new(config),
            out: WriteBuffer::new(),
            may_be_throttled: false,
            settings,
            asks_for,
            state: State::Offline,
            keys: 0,
            login: false,
            in_world: false,
            last_id: 0,
            queued: Vec::new(),
            written: Vec::new(),
            settled: BTreeSet::new(),
            had_late_answer: false,
            wishes: [String::new()].into(),
            expected: VecDeque::new(),
        }
    }

    pub fn connect(&mut self, role: Role, keys: usize, now: Duration) {
        self.client.connect(role, TO_SERVER[keys].key.into(), now.into());
        self.out = WriteBuffer::new();
        (self.keys, self.login) = (keys, role == Role::Login);
        (self.in_world, self.may_be_throttled) = (false, false);
    }

    pub fn disconnect(&mut self, now: Duration) {
        self.client.handle_eof();
        assert!(!self.poll_events(now), "the client outlived its socket");
        assert_eq!(self.queued, [], "requests were neither written nor reported as failed");
        self.written.retain(|request| request.op() != op::ADDON_SEND);
        assert_eq!(self.written, [], "requests were neither answered nor reported as failed");
        self.state = State::Offline;
    }

    pub fn set_in_world(&mut self, in_world: bool) {
        let session = self.client.session_mut();
        if in_world {
            session.enter_world();
        } else {
            session.leave_world();
        }
        self.in_world = in_world;
    }

    pub fn is_connected(&self) -> bool {
        self.state != State::Offline
    }

    fn has(&self, capability: &str) -> bool {
        matches!(&self.state, State::Negotiated { capabilities } if lists(capabilities, capability))
    }

    fn queued_messages(&self) -> usize {
        self.queued.iter().filter(|request| request.op() == op::ADDON_SEND).count()
    }

    /// Asks the client for what a scripted one would send, as far as its types can say it.
    pub fn request(&mut self, request: &Ext) {
        match request.op() {
            op::ADDON_SEND => self.send_message(request),
            op::TEXT_REQUEST => self.request_texts(request),
            op::SET_LANGUAGE => {
                let wish = Language::from_bytes(request.block(LANGUAGE)).ok();
                assert_eq!(wish.map(|code| code.to_string()), normalise(request.block(LANGUAGE)));
                self.wishes.extend(wish.map(|code| code.to_string()));
                self.client.session_mut().set_language(wish);
            }
            _ => {}
        }
    }

    fn send_message(&mut self, message: &Ext) {
        let target = Name::from_windows_1252(message.block(TARGET));
        let (to, target) = match (message.number(CHANNEL), &target) {
            (1, Ok(name)) => (To::Whisper(*name), name.as_bytes()),
            (2, _) => (To::Say, &[][..]),
            (3, _) => (To::Party, &[][..]),
            (4, _) => (To::Guild, &[][..]),
            (5, _) => (To::Raid, &[][..]),
            (7, _) => (To::Server, &[][..]),
            _ => return,
        };
        let Ok(prefix) = message.text(PREFIX).parse() else { return };
        let (rate, payload) = (self.settings.message_rate, message.block(PAYLOAD));
        let allowed = self.has("addon-msg")
            && !self.login
            && check_prefix(message.block(PREFIX)).is_ok()
            && payload.len() <= usize::from(self.settings.max_payload)
            && rate.burst > 0;
        // A message that is half written has left the queue, and is not on the wire yet.
        let has_room = self.queued_messages() < QUEUE_LEN && rate.per_second > 0;
        match self.client.session_mut().send_message(prefix, to, payload) {
            Ok(id) if allowed => self.accept(id.get(), message.clone().with_block(TARGET, target)),
            outcome => assert!(outcome.is_err() && !(allowed && has_room), "{outcome:?}"),
        }
    }

    fn request_texts(&mut self, request: &Ext) {
        let Ok(kind) = request.text(TEXT_KIND).parse() else { return };
        let block = request.block(TEXT_IDS);
        let ids: Vec<_> = block.chunks_exact(4).map(little_endian).collect();
        let outcome = self.client.session_mut().request_texts(kind, &ids);
        assert_eq!(outcome.is_ok(), self.has("language") && (1..=64).contains(&ids.len()));
        if let Ok(id) = outcome {
            self.accept(id.get(), request.clone().with_block(TEXT_IDS, &block[..4 * ids.len()]));
        }
    }

    fn accept(&mut self, id: u32, request: Ext) {
        assert!(id > self.last_id, "a request id was used again");
        self.last_id = id;
        self.queued.push(request.with_number(REQUEST_ID, id).canonical());
    }

    /// Checks a packet whose last byte the client has just written.
    pub fn wrote(&mut self, packet: &[u8]) {
        if wire::type_of(packet) == wire::HANDSHAKE {
            return assert!(client_handshake(self.keys).contains(&packet.to_vec()));
        }
        let Some(request) = Ext::decode(packet) else { return };
        let asks_for = self.asks_for.expect("a classic client sent 0xAC");
        assert_eq!(packet, request.canonical().encode());
        assert!(self.wishes.contains(&request.text(LANGUAGE)), "nobody wished for {request:?}");
        match request.op() {
            op::HELLO => return assert_eq!(request.text(CAPABILITIES), asks_for),
            _ if self.settled.contains(&request.number(REQUEST_ID)) => return,
            op::SET_LANGUAGE => assert!(self.has("language")),
            _ => {
                let same_line = |other: &Ext| other.block(PREFIX) == request.block(PREFIX);
                let oldest = self.queued.iter().position(same_line).expect("it was never queued");
                assert_eq!(request, self.queued.remove(oldest), "changed or out of turn");
            }
        }
        self.written.push(request);
    }

    /// Notes what a packet must bring about, whose last byte the client is about to read.
    pub fn will_read(&mut self, now: Duration, packet: Vec<u8>) {
        if packet == server_handshake(self.keys)[2] {
            self.state = self.asks_for.map_or(State::Classic, |_| State::Waiting { since: now });
            return self.expected.push_back(Told::Connected);
        }
        let told = match (wire::type_of(&packet), &self.state) {
            (wire::HANDSHAKE, _) => return,
            (EXTENSION, State::Classic) => Told::Ignored,
            (EXTENSION, _) => {
                let message = Ext::decode(&packet).unwrap();
                if message.op() == op::HELLO_ACK {
                    self.state = State::Negotiated { capabilities: message.text(CAPABILITIES) };
                }
                Told::Message(message)
            }
            _ => Told::Game(packet),
        };
        self.expected.push_back(told);
    }

    /// Checks each event, and tells whether the connection goes on.
    pub fn poll_events(&mut self, now: Duration) -> bool {
        let goes_on = loop {
            match self.client.poll_event() {
                Ok(Some(event)) => self.check(event, now),
                outcome => break outcome.is_ok(),
            }
        };
        assert_eq!(self.expected, [], "events are missing");
        goes_on
    }

    fn check(&mut self, event: Event, now: Duration) {
        let told = match event {
            Event::Connected => Told::Connected,
            Event::GamePacket(packet) => Told::Game(packet.as_bytes().to_vec()),
            Event::Ignored(_) => Told::Ignored,
            Event::Classic => return self.fall_back(now),
            Event::Failed(failure) => match self.fail(failure) {
                Some(refusal) => Told::Message(refusal),
                None => return,
            },
            event => Told::Message(message_of(event)),
        };
        let mut expected = self.expected.pop_front().unwrap_or_else(|| panic!("{told:?} is extra"));
        if let Told::Message(message) = &mut expected {
            let id = message.number(REQUEST_ID);
            self.written.retain(|request| request.number(REQUEST_ID) != id);
            // No id has a second outcome, but a late LANGUAGE_ACK still changes the language.
            if id != 0 && !self.settled.insert(id) {
                self.had_late_answer = true;
                expected = match message.op() {
                    op::LANGUAGE_ACK => {
                        Told::Message(message.clone().with_number(REQUEST_ID, 0_u32))
                    }
                    _ => Told::Ignored,
                };
            }
        }
        assert_eq!(told, expected);
    }

    fn fall_back(&mut self, now: Duration) {
        match self.state {
            State::Waiting { since } => assert!(now > since + HELLO_TIME, "it gave up early"),
            _ => assert_eq!(self.asks_for, None, "it fell back out of turn"),
        }
        self.state = State::Classic;
    }

    /// Gives the RESULT that a failure stands for, unless the client itself gave up.
    fn fail(&mut self, failure: Failure) -> Option<Ext> {
        let id = failure.id.expect("a failure has no id").get();
        let remove = |list: &mut Vec<Ext>| {
            let found = list.iter().position(|request| request.number(REQUEST_ID) == id);
            found.map(|at| list.remove(at))
        };
        let (queued, written) = (remove(&mut self.queued), remove(&mut self.written));
        let request = queued.as_ref().or(written.as_ref());
        let is_message = matches!(failure.request, Some(Request::Message(_)));
        match (failure.request, request) {
            (Some(Request::Message(prefix)), Some(request)) => {
                assert_eq!(prefix.as_str(), request.text(PREFIX));
            }
            (Some(Request::Texts(kind)), Some(request)) => {
                assert_eq!(kind.as_str(), request.text(TEXT_KIND));
            }
            // A language change has no id until it goes out.
            (Some(Request::Language(_)), _) => {}
            _ => panic!("{failure:?} is of no open request"),
        }
        let Cause::Refused(code) = failure.cause else {
            assert!(!(is_message && written.is_some()), "a written message failed: {failure:?}");
            let never_refills = self.settings.message_rate.per_second == 0;
            assert!(
                failure.cause != Cause::RateExhausted || never_refills,
                "it should have waited"
            );
            assert!(failure.cause != Cause::NoAnswer || !is_message, "a message has no answer");
            assert!(self.settled.insert(id), "a second outcome: {failure:?}");
            return None;
        };
        let throttled = is_message && code.0 == THROTTLED;
        assert!(!throttled || self.may_be_throttled, "a paced client was THROTTLED");
        Some(Ext::new(op::RESULT).with_number(REQUEST_ID, id).with_number(RESULT, code.0))
    }

    /// With every link open and every timer served, nothing is left to wait for.
    pub fn check_at_rest(&self) {
        assert_ne!(self.client.session().mode(), Mode::Waiting);
        let held_back = if self.in_world { 0 } else { self.queued_messages() };
        assert_eq!(self.queued.len(), held_back, "requests are stuck: {:?}", self.queued);
        assert_eq!(self.client.session().pending_messages(), held_back);
    }
}

fn message_of(event: Event) -> Ext {
    let list =
        |codes: &[Language]| codes.iter().map(Language::as_str).collect::<Vec<_>>().join(";");
    let name = |name: Option<Name>| name.map_or(Vec::new(), |name| name.as_bytes().to_vec());
    match event {
        Event::Negotiated(deal) => Ext::new(op::HELLO_ACK)
            .with_number(MAJOR, deal.version.major)
            .with_number(MINOR, deal.version.minor)
            .with_block(SOFTWARE, deal.software.as_str())
            .with_block(CAPABILITIES, deal.capabilities.to_string())
            .with_number(MAX_PAYLOAD, deal.limits.max_payload)
            .with_number(BURST, deal.limits.rate.burst)
            .with_number(PER_SECOND, deal.limits.rate.per_second)
            .with_block(LANGUAGE, list(deal.language.as_slice()))
            .with_block(LANGUAGES, list(&deal.languages))
            .with_block(FINGERPRINT, deal.tables_fingerprint.as_ref().map_or("", |f| f.as_str())),
        Event::Message(message) => Ext::new(op::ADDON_RECV)
            .with_block(PREFIX, message.prefix.as_str())
            .with_number(CHANNEL, message.channel.code())
            .with_block(TARGET, name(message.target))
            .with_number(SENDER_CID, message.sender_cid as u32)
            .with_block(SENDER_NAME, name(message.sender))
            .with_block(PAYLOAD, message.payload),
        Event::LanguageChanged { id, language, languages } => Ext::new(op::LANGUAGE_ACK)
            .with_number(REQUEST_ID, id.map_or(0, |id| id.get()))
            .with_block(LANGUAGE, language.as_str())
            .with_block(LANGUAGES, list(&languages)),
        Event::Texts(reply) => {
            let texts = reply.texts.into_iter().flat_map(|(id, text)| wire::write_text(id, text));
            Ext::new(op::TEXT_REPLY)
                .with_number(REQUEST_ID, reply.id.map_or(0, |id| id.get()))
                .with_block(LANGUAGE, reply.language.as_str())
                .with_block(TEXT_KIND, reply.kind.as_str())
                .with_block(TEXTS, texts.collect::<Vec<_>>())
        }
        event => panic!("the model knows nothing of {event:?}"),
    }
}
