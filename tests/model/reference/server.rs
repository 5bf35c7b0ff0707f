//! A server: its connections, and the negotiation of §4.
//!
//! It says what must become of each packet. When that happens is the hub's choice, so the stage
//! calls `parse` and `relay` as the hub gets to them.

use super::result::NOT_AVAILABLE;
use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::bucket::{Bucket, Clock, Rate};
use super::language::normalise;
use super::link::server_handshake;
use super::output::{Output, Traffic};
use super::relay::{Character, Held};
use super::result::THROTTLED;
use super::wire::field::*;
use super::wire::{self, op, Ext, EXTENSION, HANDSHAKE};

pub const SOFTWARE_NAME: &str = "Model 1.0";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub capabilities: &'static str,
    pub fingerprint: &'static str,
    pub max_payload: u16,
    pub message_rate: Rate,
    pub language_rate: Rate,
    pub text_rate: Rate,
    pub abuse_interval: u64,
    /// For each kind of [`Traffic`].
    pub budgets: [usize; 3],
    pub reserve: usize,
}

/// What the server tells its host.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    Connected,
    Game(Vec<u8>),
    Negotiated(String),
    Save(String),
    Abuse(u64),
    /// How many characters a message was routed to, or its refusal.
    Report(Result<usize, u8>),
    Ignored,
}

/// The capabilities of both lists at the lower version, sorted by name.
pub fn common(ours: &str, theirs: &str) -> String {
    let entries = |list: &str| -> Vec<(String, u32)> {
        let pairs = list.split(';').filter_map(|entry| entry.trim().split_once('/'));
        pairs.filter_map(|(name, version)| Some((name.to_owned(), version.parse().ok()?))).collect()
    };
    let mut both = Vec::new();
    for (name, known) in entries(ours) {
        let asked = entries(theirs).into_iter().filter(|entry| entry.0 == name);
        if let Some(asked @ 1..) = asked.map(|entry| entry.1).max() {
            both.push(format!("{name}/{}", known.min(asked)));
        }
    }
    both.sort();
    both.join(";")
}

pub fn lists(capabilities: &str, name: &str) -> bool {
    capabilities.split(';').any(|entry| entry.split('/').next() == Some(name))
}

pub struct Connection {
    settings: Settings,
    keys: usize,
    clock: Clock,
    handshake_steps: u8,
    /// It takes no more input, and no character.
    pub ended: bool,
    /// How many entries into the world there had been with its latest, or 0.
    pub entry: u64,
    pub login: bool,
    /// `None` until HELLO.
    granted: Option<String>,
    pub wish: Option<String>,
    pub authenticated: bool,
    pub stored: Option<String>,
    pub message_bucket: Bucket,
    pub language_bucket: Bucket,
    pub text_bucket: Bucket,
    throttled: u64,
    pub held: Option<Held>,
    pub output: Output,
    pub notes: VecDeque<Note>,
    /// The rules that applied, so that a test can tell that its histories are not idle.
    pub reached: BTreeSet<&'static str>,
}

impl Connection {
    pub fn has_shaken_hands(&self) -> bool {
        self.handshake_steps == 2
    }

    pub fn has(&self, capability: &str) -> bool {
        self.granted.as_ref().is_some_and(|list| lists(list, capability))
    }

    /// Its replies leave no room to parse on.
    pub fn is_paused(&self) -> bool {
        self.output.is_over_budget(Traffic::Reply)
    }

    pub fn reply(&mut self, message: Ext) {
        self.output.push(Some(Traffic::Reply), message.encode());
    }

    pub fn deliver(&mut self, message: &Ext) {
        self.output.push(Some(Traffic::Delivery), message.encode());
    }

    /// Tells whether it was queued.
    pub fn send_game_packet(&mut self, packet: Vec<u8>) -> bool {
        let reserved = [HANDSHAKE, EXTENSION].contains(&wire::type_of(&packet));
        let is_open = self.has_shaken_hands() && !self.output.is_closed;
        let admitted = is_open && !reserved && !self.output.is_over_budget(Traffic::Game);
        if admitted {
            self.output.push(Some(Traffic::Game), packet);
        }
        admitted
    }

    pub fn throttle(&mut self) -> u8 {
        self.throttled += 1;
        if self.throttled == 1 || self.throttled % self.settings.abuse_interval == 0 {
            self.notes.push_back(Note::Abuse(self.throttled));
        }
        THROTTLED
    }

    pub fn shake_hands(&mut self) {
        let [set_algo, public_key, complete] = server_handshake(self.keys);
        self.handshake_steps += 1;
        if self.has_shaken_hands() {
            self.output.push(Some(Traffic::Reply), complete);
            self.notes.push_back(Note::Connected);
        } else {
            self.output.push(None, set_algo);
            self.output.push(None, public_key);
        }
    }

    pub fn refuse(&mut self, request: &Ext, code: u8) {
        let refusal = Ext::new(op::RESULT).with_number(REQUEST_ID, request.number(REQUEST_ID));
        self.reply(refusal.with_number(RESULT, code));
    }

    fn answer_hello(&mut self, hello: &Ext) {
        let asked = if hello.number(MAJOR) == 1 { hello.text(CAPABILITIES) } else { String::new() };
        let granted = common(self.settings.capabilities, &asked);
        let mut ack = Ext::new(op::HELLO_ACK)
            .with_number(MAJOR, 1_u16)
            .with_number(MINOR, 2_u16)
            .with_block(SOFTWARE, SOFTWARE_NAME)
            .with_block(CAPABILITIES, &granted)
            .with_number(MAX_PAYLOAD, self.settings.max_payload)
            .with_number(BURST, self.settings.message_rate.burst)
            .with_number(PER_SECOND, self.settings.message_rate.per_second);
        self.notes.push_back(Note::Negotiated(granted.clone()));
        self.granted = Some(granted);
        if self.has("language") {
            self.wish = normalise(hello.block(LANGUAGE));
            self.save_wish_if_new();
            ack = self.with_languages(ack);
        }
        if self.has("client-tables") {
            ack = ack.with_block(FINGERPRINT, self.settings.fingerprint);
        }
        self.reply(ack);
    }
}

pub struct Server {
    pub settings: Settings,
    pub connections: Vec<Connection>,
    pub characters: Vec<Character>,
    pub lets_linger: bool,
    /// How often a character has entered or was resumed.
    pub entries: u64,
}

impl Server {
    pub fn new(settings: Settings) -> Self {
        let (connections, characters) = Default::default();
        Self { settings, connections, characters, lets_linger: false, entries: 0 }
    }

    pub fn accept(&mut self, login: bool, keys: usize) -> usize {
        self.connections.push(Connection {
            settings: self.settings,
            keys,
            clock: Clock::default(),
            handshake_steps: 0,
            ended: false,
            entry: 0,
            login,
            granted: None,
            wish: None,
            authenticated: false,
            stored: None,
            message_bucket: Bucket::new(self.settings.message_rate),
            language_bucket: Bucket::new(self.settings.language_rate),
            text_bucket: Bucket::new(self.settings.text_rate),
            throttled: 0,
            held: None,
            output: Output::new(self.settings.budgets),
            notes: VecDeque::new(),
            reached: BTreeSet::new(),
        });
        self.connections.len() - 1
    }

    /// The connection's character goes, and what it has queued is still to be written.
    pub fn end(&mut self, number: usize) {
        if self.lets_linger {
            self.linger(number);
        } else {
            self.leave(number);
        }
        let connection = &mut self.connections[number];
        if let Some(held) = connection.held.take() {
            connection.refuse(&held.message, NOT_AVAILABLE);
        }
        (connection.ended, connection.output.is_closed) = (true, true);
    }

    pub fn parse(&mut self, number: usize, arrival: Duration, packet: Vec<u8>) {
        let in_world = self.character(number).is_some();
        let connection = &mut self.connections[number];
        let now = connection.clock.read(arrival);
        if wire::type_of(&packet) != EXTENSION {
            return connection.notes.push_back(Note::Game(packet));
        }
        let Some(message) = Ext::decode(&packet) else {
            return connection.notes.push_back(Note::Ignored);
        };
        let outcome = match (message.op(), connection.granted.is_some()) {
            (op::HELLO, false) => return connection.answer_hello(&message),
            (op::SET_LANGUAGE, true) => connection.set_language(now, &message),
            (op::TEXT_REQUEST, true) => connection.answer_texts(now, &message),
            (op::ADDON_SEND, _) if in_world && connection.has("addon-msg") => {
                connection.held = Some(Held { now, entry: connection.entry, message });
                return;
            }
            _ => return connection.notes.push_back(Note::Ignored),
        };
        if let Err(code) = outcome {
            connection.refuse(&message, code);
        }
    }
}
