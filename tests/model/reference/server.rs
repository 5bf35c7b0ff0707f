//! A server: its connections, what they wait to send, and the negotiation of §4.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::bucket::{Bucket, Rate};
use super::language::normalise;
use super::link::server_handshake;
use super::relay::Character;
use super::result::THROTTLED;
use super::wire::field::*;
use super::wire::{self, op, Ext, EXTENSION, HANDSHAKE};

pub const SOFTWARE_NAME: &str = "Model 1.0";
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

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
}

#[derive(Clone, Copy, PartialEq)]
pub enum Traffic {
    Game,
    Reply,
    Delivery,
}

/// What the server tells its host.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    Connected,
    Game(Vec<u8>),
    Negotiated(String),
    Save(String),
    Abuse(u64),
    Dropped,
    Ignored,
    Ended,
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
    accepted_at: Duration,
    handshake_steps: u8,
    pub ended: bool,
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
    /// Packets that have arrived and are not parsed yet, with the time of their arrival.
    pub input: VecDeque<(Duration, Vec<u8>)>,
    /// The handshake's packets count towards no budget.
    pub output: Vec<(Option<Traffic>, Vec<u8>)>,
    pub notes: Vec<Note>,
    /// The rules that applied, so that a test can tell that its histories are not idle.
    pub reached: BTreeSet<&'static str>,
}

impl Connection {
    pub fn is_open(&self) -> bool {
        self.handshake_steps == 2 && !self.ended
    }

    pub fn has(&self, capability: &str) -> bool {
        !self.ended && self.granted.as_ref().is_some_and(|list| lists(list, capability))
    }

    pub fn is_over_budget(&self, traffic: Traffic) -> bool {
        let waiting = self.output.iter().filter(|entry| entry.0 == Some(traffic));
        waiting.map(|entry| entry.1.len()).sum::<usize>() > self.settings.budgets[traffic as usize]
    }

    pub fn reply(&mut self, message: Ext) {
        self.output.push((Some(Traffic::Reply), message.encode()));
    }

    /// Tells whether it was queued.
    pub fn deliver(&mut self, message: &Ext) -> bool {
        if !self.has("addon-msg") {
            return false;
        }
        if self.is_over_budget(Traffic::Delivery) {
            self.reached.insert("dropped delivery");
            self.notes.push(Note::Dropped);
            return false;
        }
        self.output.push((Some(Traffic::Delivery), message.encode()));
        true
    }

    /// Tells whether it was queued.
    pub fn send_game_packet(&mut self, packet: Vec<u8>) -> bool {
        let reserved = [HANDSHAKE, EXTENSION].contains(&wire::type_of(&packet));
        let admitted = self.is_open() && !reserved && !self.is_over_budget(Traffic::Game);
        if admitted {
            self.output.push((Some(Traffic::Game), packet));
        }
        admitted
    }

    pub fn throttle(&mut self) -> u8 {
        self.throttled += 1;
        if self.throttled == 1 || self.throttled % self.settings.abuse_interval == 0 {
            self.notes.push(Note::Abuse(self.throttled));
        }
        THROTTLED
    }

    fn shake_hands(&mut self) {
        let [set_algo, public_key, complete] = server_handshake(self.keys);
        self.handshake_steps += 1;
        if self.is_open() {
            self.output.push((Some(Traffic::Reply), complete));
            self.notes.push(Note::Connected);
        } else {
            self.output.extend([(None, set_algo), (None, public_key)]);
        }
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
        self.notes.push(Note::Negotiated(granted.clone()));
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
}

impl Server {
    pub fn new(settings: Settings) -> Self {
        Self { settings, connections: Vec::new(), characters: Vec::new() }
    }

    pub fn accept(&mut self, login: bool, keys: usize, now: Duration) -> usize {
        self.connections.push(Connection {
            settings: self.settings,
            keys,
            accepted_at: now,
            handshake_steps: 0,
            ended: false,
            login,
            granted: None,
            wish: None,
            authenticated: false,
            stored: None,
            message_bucket: Bucket::new(self.settings.message_rate),
            language_bucket: Bucket::new(self.settings.language_rate),
            text_bucket: Bucket::new(self.settings.text_rate),
            throttled: 0,
            input: VecDeque::new(),
            output: Vec::new(),
            notes: Vec::new(),
            reached: BTreeSet::new(),
        });
        self.connections.len() - 1
    }

    pub fn close(&mut self, number: usize) {
        self.leave(number);
        self.connections[number].ended = true;
        self.connections[number].output.clear();
    }

    pub fn fail(&mut self, number: usize) {
        self.close(number);
        self.connections[number].notes.push(Note::Ended);
    }

    pub fn tell_time(&mut self, now: Duration) {
        for number in 0..self.connections.len() {
            let connection = &mut self.connections[number];
            let is_late = now > connection.accepted_at + HANDSHAKE_TIME;
            if is_late && !connection.is_open() && !connection.ended {
                connection.reached.insert("handshake timeout");
                self.fail(number);
            }
        }
    }

    /// Works through a connection's input, for as long as its replies leave room.
    pub fn parse(&mut self, number: usize) {
        loop {
            let connection = &mut self.connections[number];
            if connection.is_over_budget(Traffic::Reply) {
                connection.reached.insert("paused input");
                return;
            }
            let Some((arrival, packet)) = connection.input.pop_front() else { return };
            match wire::type_of(&packet) {
                HANDSHAKE => connection.shake_hands(),
                EXTENSION => self.handle_extension(number, arrival, &packet),
                _ => connection.notes.push(Note::Game(packet)),
            }
        }
    }

    fn handle_extension(&mut self, number: usize, now: Duration, packet: &[u8]) {
        let connection = &mut self.connections[number];
        let Some(message) = Ext::decode(packet) else {
            return connection.notes.push(Note::Ignored);
        };
        let outcome = match (message.op(), connection.granted.is_some()) {
            (op::HELLO, false) => return connection.answer_hello(&message),
            (op::SET_LANGUAGE, true) => connection.set_language(now, &message),
            (op::TEXT_REQUEST, true) => connection.answer_texts(now, &message),
            (op::ADDON_SEND, true) => self.relay(number, now, &message),
            _ => return connection.notes.push(Note::Ignored),
        };
        if let Err(code) = outcome {
            let refusal = Ext::new(op::RESULT).with_number(REQUEST_ID, message.number(REQUEST_ID));
            self.connections[number].reply(refusal.with_number(RESULT, code));
        }
    }
}
