//! Anything a client can send, into a server's connection, whole or split into its halves.

use std::collections::BTreeMap;
use std::sync::{mpsc, Arc};
use std::time::Duration;

use arbitrary::Unstructured;
use archext::link::{self, Verdict};
use archext::server::{
    Call, Connection, Event, Output, PlayerId, Presence, Reader, Reserve, Roster, Session, Writer,
};
use archext::{Channel, ResultCode, Role, Time, WriteBuffer};

use super::own;
use super::peer::{assert_safe_to_log, later, Peer};
use crate::history::{byte, pick, Setup};
use crate::reference::link::{Listener, TO_CLIENT};
use crate::reference::server::lists;
use crate::reference::wire::field::*;
use crate::reference::wire::{self, op, Ext, EXTENSION};
use crate::stage::config::server_config;

enum Machine {
    Whole(Box<Connection>),
    Halves(Box<(Reader, Writer)>),
}

/// Calls a method that the whole connection shares with its reader (0) or its writer (1).
macro_rules! either {
    ($machine:expr, $half:tt => $($call:tt)*) => {
        match $machine {
            Machine::Whole(whole) => whole.$($call)*,
            Machine::Halves(halves) => halves.$half.$($call)*,
        }
    };
}

impl Machine {
    fn split(self) -> Self {
        match self {
            Self::Whole(whole) => {
                let Ok((reader, mut writer)) = whole.split();
                writer.draw_on(&Reserve::new(1000));
                Self::Halves((reader, writer).into())
            }
            halves => halves,
        }
    }

    fn poll_event(&mut self) -> Result<Option<Event>, link::Error> {
        match self {
            Self::Whole(whole) => whole.poll_event(),
            Self::Halves(halves) => loop {
                match halves.0.poll_output()? {
                    Some(Output::Reply(reply)) => halves.1.send_reply(reply),
                    Some(Output::Event(event)) => return Ok(Some(event)),
                    None => return Ok(None),
                }
            },
        }
    }

    fn tell_time(&mut self, now: Time) {
        either!(&mut *self, 0 => handle_timeout(now));
        either!(&mut *self, 1 => handle_timeout(now));
        let deadlines = [either!(&*self, 0 => poll_timeout()), either!(self, 1 => poll_timeout())];
        assert!(deadlines.iter().flatten().all(|&deadline| deadline > now));
    }

    fn session(&mut self) -> &mut Session {
        either!(self, 0 => session_mut())
    }
}

struct Host {
    roster: Roster<()>,
    alice: PlayerId,
    listener: Listener,
    out: WriteBuffer,
    /// What HELLO_ACK has granted.
    granted: Option<String>,
    /// How the host settles its next call or message of its own channels.
    manner: u8,
    kept: Vec<Call>,
    /// It kept a call past the end, or let time pass over the last output. Answers may then be lost.
    was_too_slow: bool,
    /// How many outcomes were written under each request id.
    outcomes: BTreeMap<u32, usize>,
    has_relayed: bool,
    error: Option<link::Error>,
}

/// Tells whether the input got as far as a message that was relayed.
pub fn run(data: &[u8]) -> bool {
    let input = &mut Unstructured::new(data);
    let settings = Setup::from_bytes(input.bytes(6).unwrap_or_default()).settings;
    let mut config = server_config(&settings);
    config.declare(own::capability()).unwrap();
    config.own_channels = vec![Channel::Server, Channel::Named];
    config.link.allow_clear_game_packets = pick(input, &[false, true]);
    config.link.max_paused_input = pick(input, &[1 << 20, 100]);
    let role = pick(input, &[Role::World, Role::World, Role::Login]);
    let mut connection =
        Connection::new(Arc::new(config), role, TO_CLIENT[0].key.into(), Time::ZERO);
    let (mut peer, mut now, mut host) = (Peer::client(), Duration::ZERO, Host::new());
    let (note, parsed) = mpsc::channel();
    connection.screen(move |_, packet| {
        note.send(packet.as_bytes().to_vec()).unwrap();
        Verdict::Pass
    });
    connection.session_mut().enter_world();
    let mut machine = Machine::Whole(Box::new(connection));
    if pick(input, &[false, true]) {
        machine = machine.split();
    }
    either!(&mut machine, 0 => handle_input(Time::ZERO, &peer.opening(input)));

    while !input.is_empty() {
        match (byte(input) % 19, &mut machine) {
            (0..=7, machine) => {
                let piece_len = pick(input, &[usize::MAX, usize::MAX, 1, 7]);
                for piece in peer.next_bytes(input).chunks(piece_len) {
                    either!(machine, 0 => handle_input(now.into(), piece));
                    host.poll(machine);
                }
            }
            (8, machine) => {
                either!(machine, 0 => handle_input(now.into(), &peer.next_bytes(input)))
            }
            (9 | 10, machine) => _ = host.write(machine, byte(input).into()),
            (11, machine) => {
                now = later(now, input);
                machine.tell_time(now.into());
                host.was_too_slow |= host.error.is_some();
            }
            (12, machine) => machine.session().authenticate(pick(input, &["fr", ""]).parse().ok()),
            (13, machine) => machine.session().enter_world(),
            (14, machine) => machine.session().leave_world(),
            (15, _) => host.manner = byte(input),
            (16, machine) => _ = machine.session().status().push(own::CHANGED, own::record(3)),
            (17, _) => host.kept.drain(..).for_each(|call| _ = call.answer(own::record(3))),
            _ => machine = machine.split(),
        }
    }
    host.wind_up(&mut machine);
    host.check_outcomes(parsed.try_iter());
    host.has_relayed
}

impl Host {
    fn new() -> Self {
        let mut roster = Roster::new(8000.0);
        roster.enter("Bob".parse().unwrap(), Presence::Bot).unwrap();
        let alice = roster.enter("Alice".parse().unwrap(), Presence::Bot).unwrap().id();
        let (listener, out) = (Listener::new(&TO_CLIENT[0]), WriteBuffer::new());
        let (granted, manner, kept, was_too_slow, outcomes, has_relayed, error) =
            Default::default();
        Self {
            roster,
            alice,
            listener,
            out,
            granted,
            manner,
            kept,
            was_too_slow,
            outcomes,
            has_relayed,
            error,
        }
    }

    fn poll(&mut self, machine: &mut Machine) {
        loop {
            let polled = machine.poll_event();
            assert_safe_to_log(&polled);
            let error = polled.as_ref().err().copied();
            assert!(self.error.is_none() || self.error == error, "an error did not last");
            self.error = error;
            self.was_too_slow |= error.is_some() && !self.kept.is_empty();
            let Ok(Some(event)) = polled else { return };
            self.act(event, machine);
        }
    }

    fn act(&mut self, event: Event, machine: &mut Machine) {
        let (alice, len) = (self.roster.get(self.alice).unwrap(), self.manner);
        let mut echo = None;
        match (event, self.manner % 5) {
            (Event::Negotiated(deal), _) => {
                self.roster.set_presence(self.alice, Presence::Connected((), deal.grant)).unwrap();
            }
            (Event::Relay(request), _) => {
                echo = machine.session().relay(request, &self.roster, alice, drop);
            }
            (Event::Call(call), 0) => _ = call.answer(own::record(len)),
            (Event::Call(call), 1) => _ = call.refuse(own::MISSING),
            (Event::Call(call), 2) => self.kept.push(call),
            (Event::Channel(mut message), 0) => _ = message.answer(&vec![0; len.into()]),
            (Event::Channel(message), 1) => message.refuse(ResultCode::NOT_ALLOWED),
            (Event::Channel(message), 2) => echo = message.route(alice, [], drop),
            (Event::Channel(message), 3) => message.accept(),
            _ => {}
        }
        if let Some(echo) = echo {
            self.has_relayed |= either!(machine, 1 => deliver(&echo)).is_ok();
        }
    }

    /// Writes up to so many bytes, and tells whether there were any.
    fn write(&mut self, machine: &mut Machine, most: usize) -> bool {
        let has_bytes = either!(machine, 1 => poll_transmit(&mut self.out));
        let count = self.out.len().min(most);
        let packets = self.listener.hear(&self.out[..count]);
        self.out.advance(count);
        for packet in packets.iter().filter(|packet| wire::type_of(packet) == EXTENSION) {
            self.check_message(packet);
        }
        has_bytes
    }

    fn check_message(&mut self, packet: &[u8]) {
        let message = Ext::read(packet, &own::WIDTHS).unwrap();
        assert_eq!(message.op() == op::HELLO_ACK, self.granted.is_none(), "HELLO_ACK comes first");
        let granted = self.granted.get_or_insert_with(|| message.text(CAPABILITIES));
        let is_standard = Ext::decode(packet).is_some_and(|it| packet == it.canonical().encode());
        let may_be_own = message.op() == op::HELLO_ACK || own::CODES.contains(&message.op());
        assert!(is_standard || may_be_own && lists(granted, own::NAME), "it wrote {message:?}");
        if message.op() == op::ADDON_RECV {
            let is_answer = message.number(CHANNEL) >= 6 && message.block(SENDER_NAME).is_empty();
            assert!(is_answer || message.text(SENDER_NAME) == "Alice");
            assert!(!message.block(PREFIX).starts_with(b"AC."));
        }
        *self.outcomes.entry(message.number(REQUEST_ID)).or_default() += 1;
    }

    /// Ends the input and writes the rest.
    fn wind_up(&mut self, machine: &mut Machine) {
        self.kept.clear();
        self.manner = 0;
        either!(machine, 0 => handle_eof());
        // A paused connection comes to its end once its replies are read.
        for round in 0.. {
            self.poll(machine);
            while self.write(machine, usize::MAX) {}
            if self.error.is_some() {
                break;
            }
            assert!(round < 10_000, "the connection is stuck");
        }
    }

    /// No request has two outcomes, and each that awaits an answer has one.
    fn check_outcomes(&self, parsed: impl Iterator<Item = Vec<u8>>) {
        let is_hello = |packet: &[u8]| Ext::decode(packet).is_some_and(|it| it.op() == op::HELLO);
        let negotiated = parsed.skip_while(|packet| !is_hello(packet));
        let all: Vec<_> = negotiated.map(|it| Ext::read(&it, &Default::default())).collect();
        let unreadable = all.iter().filter(|request| request.is_none()).count();
        let ids = all.iter().flatten().map(|request| request.number(REQUEST_ID));
        for id in ids.chain(self.outcomes.keys().copied()).filter(|&id| id != 0) {
            let asked = all.iter().flatten().filter(|request| request.number(REQUEST_ID) == id);
            let answered = [op::SET_LANGUAGE, op::TEXT_REQUEST, own::FETCH_CODE];
            let awaited = asked.clone().filter(|request| answered.contains(&request.op())).count();
            let outcomes = self.outcomes.get(&id).copied().unwrap_or(0);
            assert!(outcomes <= asked.count() + unreadable, "a request had a second outcome");
            assert!(outcomes >= awaited || self.was_too_slow, "a request had no outcome");
        }
    }
}
