//! Anything a client can send, into a server's connection, whole or split into its halves.

use std::sync::Arc;
use std::time::Duration;

use arbitrary::Unstructured;
use archext::server::{
    Connection, Event, Output, PlayerId, Presence, Reader, Roster, Session, Writer,
};
use archext::{link, Role, Time, WriteBuffer};

use super::peer::{assert_safe_to_log, later, Peer};
use crate::history::{byte, pick, Setup};
use crate::reference::link::{Listener, TO_CLIENT};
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
                let Ok(halves) = whole.split();
                Self::Halves(halves.into())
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

    fn session(&mut self) -> &mut Session {
        either!(self, 0 => session_mut())
    }
}

struct Host {
    roster: Roster<()>,
    alice: PlayerId,
    listener: Listener,
    out: WriteBuffer,
    acknowledged: bool,
    error: Option<link::Error>,
}

pub fn run(data: &[u8]) {
    let input = &mut Unstructured::new(data);
    let settings = Setup::from_bytes(input.bytes(6).unwrap_or_default()).settings;
    let mut config = server_config(&settings);
    config.link.allow_clear_game_packets = pick(input, &[false, true]);
    config.link.max_paused_input = pick(input, &[1 << 20, 100]);
    let role = pick(input, &[Role::World, Role::World, Role::Login]);
    let mut connection =
        Connection::new(Arc::new(config), role, TO_CLIENT[0].key.into(), Time::ZERO);
    let (mut peer, mut now, mut host) = (Peer::client(), Duration::ZERO, Host::new());
    connection.session_mut().enter_world();
    connection.handle_input(Time::ZERO, &peer.opening(input));
    let mut machine = Machine::Whole(Box::new(connection));

    while !input.is_empty() {
        match (byte(input) % 16, &mut machine) {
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
            (11, Machine::Whole(whole)) => {
                now = later(now, input);
                whole.handle_timeout(now.into());
                assert!(whole.poll_timeout().is_none_or(|deadline| deadline > now.into()));
            }
            (11, _) => now = later(now, input),
            (12, machine) => machine.session().authenticate(pick(input, &["fr", ""]).parse().ok()),
            (13, machine) => machine.session().enter_world(),
            (14, machine) => machine.session().leave_world(),
            _ => machine = machine.split(),
        }
    }
    either!(&mut machine, 0 => handle_eof());
    // A paused connection comes to its end once its replies are read.
    while host.error.is_none() {
        host.poll(&mut machine);
        let written = host.write(&mut machine, usize::MAX);
        assert!(written || host.error.is_some(), "the connection is stuck");
    }
}

impl Host {
    fn new() -> Self {
        let mut roster = Roster::new(8000.0);
        roster.enter("Bob".parse().unwrap(), Presence::Bot).unwrap();
        let alice = roster.enter("Alice".parse().unwrap(), Presence::Bot).unwrap().id();
        let (listener, out) = (Listener::new(&TO_CLIENT[0]), WriteBuffer::new());
        Self { roster, alice, listener, out, acknowledged: false, error: None }
    }

    fn poll(&mut self, machine: &mut Machine) {
        loop {
            let polled = machine.poll_event();
            assert_safe_to_log(&polled);
            let error = polled.as_ref().err().copied();
            assert!(self.error.is_none() || self.error == error, "an error did not last");
            self.error = error;
            match polled {
                Ok(Some(Event::Negotiated(deal))) => {
                    let presence = Presence::Connected((), deal.grant);
                    self.roster.set_presence(self.alice, presence).unwrap();
                }
                Ok(Some(Event::Relay(request))) => {
                    let alice = self.roster.get(self.alice).unwrap();
                    if let Some(echo) = machine.session().relay(request, &self.roster, alice, drop)
                    {
                        assert_safe_to_log(&either!(machine, 1 => deliver(&echo)));
                    }
                }
                Ok(Some(_)) => {}
                Ok(None) | Err(_) => return,
            }
        }
    }

    /// Writes up to so many bytes, and tells whether there were any.
    fn write(&mut self, machine: &mut Machine, most: usize) -> bool {
        let has_bytes = either!(machine, 1 => poll_transmit(&mut self.out));
        let count = self.out.len().min(most);
        let packets = self.listener.hear(&self.out[..count]);
        self.out.advance(count);
        for packet in packets.iter().filter(|packet| wire::type_of(packet) == EXTENSION) {
            let message = Ext::decode(packet).unwrap();
            assert_eq!(*packet, message.canonical().encode());
            assert_eq!(message.op() == op::HELLO_ACK, !self.acknowledged, "HELLO_ACK comes first");
            self.acknowledged = true;
            if message.op() == op::ADDON_RECV {
                assert_eq!(message.text(SENDER_NAME), "Alice");
                assert!(!message.block(PREFIX).starts_with(b"AC."));
            }
        }
        has_bytes
    }
}
