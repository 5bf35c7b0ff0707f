//! A crowd on a hub: who can lose a message, whatever the host's habits.

use std::sync::Arc;
use std::time::Duration;

use archext::link::{self, Link};
use archext::server::{Config, ConnectionId, Event, Hub};
use archext::wire::Message;
use archext::{Role, Time, WriteBuffer};
use proptest::prelude::*;

use crate::script::ALL;
use crate::sim::{addon_send, drain, hello, key, p, RADIUS};

const BURST: u8 = 15;
const ROOMY: usize = usize::MAX;

struct Socket {
    id: ConnectionId,
    client: Link,
    out: WriteBuffer,
    /// How many bytes it takes before it is full.
    room: usize,
    /// The number of the next message that is due from each sender.
    due: Vec<u8>,
    heard: usize,
    dropped: u64,
}

struct Crowd {
    hub: Hub,
    sockets: Vec<Socket>,
    /// The one buffer of a host that shares it.
    shared: Option<WriteBuffer>,
    now: Time,
}

/// Budgets that a dozen players exceed as a large crowd does the defaults.
fn tight() -> Config {
    let mut config = Config::default();
    (config.link.delivery_budget, config.reserve) = (2 << 10, 200 << 10);
    config
}

impl Crowd {
    /// Everybody stands on one spot, and has a burst ready to be read.
    fn new(config: Config, players: usize, shares_buffer: bool) -> Self {
        let (hub, shared) =
            (Hub::new(Arc::new(config), RADIUS), shares_buffer.then(Default::default));
        let mut crowd = Self { hub, sockets: Vec::new(), shared, now: Time::ZERO };
        for number in 0..players {
            let id = crowd.hub.accept(Role::World, key(number as u8), Time::ZERO);
            let client = Link::client(&link::Config::default(), key(0), Time::ZERO);
            let (out, due) = (WriteBuffer::new(), vec![0; players]);
            crowd.sockets.push(Socket { id, client, out, room: ROOMY, due, heard: 0, dropped: 0 });
            for step in 0..3 {
                if step == 2 {
                    crowd.sockets[number].client.send(hello(ALL, "").to_packet()).unwrap();
                }
                crowd.read(number);
                crowd.poll();
                crowd.write(number);
            }
            crowd.hub.enter_world(id, p(&format!("P{number}"))).unwrap();
        }
        for (number, socket) in crowd.sockets.iter_mut().enumerate() {
            for index in 0..BURST {
                let mut payload = [index; 255];
                payload[0] = number as u8;
                socket.client.send(addon_send("Demo", 2, b"", &payload).to_packet()).unwrap();
            }
        }
        crowd
    }

    fn read(&mut self, number: usize) {
        let Socket { id, client, .. } = &mut self.sockets[number];
        if self.hub.wants_input(*id) {
            self.hub.handle_input(*id, self.now, &drain(|out| client.poll_transmit(out)));
        }
    }

    fn poll(&mut self) {
        while let Some((id, event)) = self.hub.poll_event() {
            if let Event::DeliveriesDropped(count) = event.unwrap() {
                self.sockets.iter_mut().find(|socket| socket.id == id).unwrap().dropped += count;
            }
        }
    }

    /// One write of at most `most` bytes. Tells whether the socket took any.
    fn write_once(&mut self, number: usize, most: usize) -> bool {
        let socket = &mut self.sockets[number];
        let out = self.shared.as_mut().unwrap_or(&mut socket.out);
        if !self.hub.poll_transmit(socket.id, out) {
            return false;
        }
        let len = out.len().min(most).min(socket.room);
        socket.client.handle_input(self.now, &out[..len]);
        out.advance(len);
        socket.room -= len;
        while let Some(event) = socket.client.poll_event().unwrap() {
            let link::Event::Packet(packet) = event else { continue };
            if let Message::AddonRecv { payload, .. } = Message::decode(&packet).unwrap() {
                let due = &mut socket.due[usize::from(payload[0])];
                assert!(payload[1] >= *due, "a message came twice, or out of order");
                (*due, socket.heard) = (payload[1] + 1, socket.heard + 1);
            }
        }
        len > 0
    }

    /// Writes until the hub has no more or the socket is full.
    fn write(&mut self, number: usize) -> bool {
        (0..).take_while(|_| self.write_once(number, ROOMY)).count() > 0
    }

    fn pass(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        self.hub.handle_timeout(self.now);
    }

    /// The front page's loop, in which each round takes `millis`, until nothing moves.
    fn run(&mut self, millis: u64, mut write: impl FnMut(&mut Self, usize) -> bool) {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            (0..self.sockets.len()).for_each(|number| self.read(number));
            self.pass(millis);
            self.poll();
            (0..self.sockets.len()).for_each(|number| has_moved |= write(self, number));
        }
    }

    fn said(&self) -> usize {
        self.sockets.len() * usize::from(BURST)
    }

    #[track_caller]
    fn assert_all_heard_by(&self, sockets: impl Iterator<Item = usize>) {
        for number in sockets {
            let socket = &self.sockets[number];
            assert_eq!((socket.heard, socket.dropped), (self.said(), 0), "socket {number}");
        }
    }
}

/// The bursts of sixty players exceed the default budget.
#[test]
fn a_host_that_reads_everything_then_polls_then_writes_loses_nothing() {
    let players = if crate::seeded::effort() > 1 { 200 } else { 60 };
    let mut crowd = Crowd::new(Config::default(), players, true);
    crowd.run(5, Crowd::write);
    crowd.assert_all_heard_by(0..players);
}

#[test]
fn a_host_that_writes_only_what_is_listed_as_writable_loses_nothing() {
    let mut crowd = Crowd::new(tight(), 12, true);
    (0..12).for_each(|number| crowd.read(number));
    crowd.poll();
    while let Some(id) = crowd.hub.poll_writable() {
        crowd.write(crowd.sockets.iter().position(|socket| socket.id == id).unwrap());
        crowd.poll();
    }
    crowd.assert_all_heard_by(0..12);
}

#[test]
fn a_slow_host_that_writes_one_batch_in_each_round_loses_nothing() {
    for (millis, shares_buffer) in [(4000, true), (60_000, false)] {
        let mut config = tight();
        config.reserve = Config::default().reserve;
        let mut crowd = Crowd::new(config, 24, shares_buffer);
        crowd.run(millis, |crowd, number| crowd.write_once(number, ROOMY));
        crowd.assert_all_heard_by(0..24);
    }
}

#[test]
fn sockets_that_are_all_full_for_a_moment_lose_nothing() {
    for shares_buffer in [false, true] {
        let mut crowd = Crowd::new(tight(), 12, shares_buffer);
        crowd.sockets.iter_mut().for_each(|socket| socket.room = 1000);
        crowd.run(5, Crowd::write);
        crowd.pass(4900);
        crowd.sockets.iter_mut().for_each(|socket| socket.room = ROOMY);
        crowd.run(5, Crowd::write);
        crowd.assert_all_heard_by(0..12);
    }
}

#[test]
fn a_pause_of_the_host_is_not_held_against_a_socket_that_was_full_just_before() {
    let mut crowd = Crowd::new(tight(), 12, true);
    crowd.sockets[0].room = 0;
    crowd.run(5, Crowd::write);
    crowd.sockets[0].room = ROOMY;
    crowd.run(60_000, Crowd::write);
    crowd.assert_all_heard_by(0..12);
}

#[test]
fn a_stalled_client_holds_up_nobody_and_its_losses_are_counted() {
    for millis in [1000, 60_000] {
        let mut crowd = Crowd::new(tight(), 12, true);
        crowd.sockets[0].room = 0;
        crowd.run(0, Crowd::write);
        crowd.assert_all_heard_by(1..12);

        (0..7).for_each(|_| crowd.run(millis, Crowd::write));
        assert_eq!(crowd.hub.poll_timeout(), None);
        crowd.sockets[0].room = ROOMY;
        crowd.run(0, Crowd::write);
        let Socket { heard, dropped, .. } = crowd.sockets[0];
        assert!(dropped > 0 && heard + dropped as usize == crowd.said(), "{heard}, {dropped}");
    }
}

#[test]
fn stalled_clients_that_spend_the_reserve_delay_the_others_by_the_lag_timeout_at_most() {
    let mut crowd = Crowd::new(tight(), 12, true);
    crowd.sockets[..9].iter_mut().for_each(|socket| socket.room = 0);
    crowd.run(0, Crowd::write);
    assert!(crowd.sockets[9].heard < crowd.said(), "the reserve should be spent");
    crowd.pass(5001);
    crowd.run(0, Crowd::write);
    crowd.assert_all_heard_by(9..12);
}

#[test]
fn a_recipient_that_goes_before_its_turn_holds_up_nobody() {
    for go in [Hub::close, Hub::handle_write_error] {
        let mut crowd = Crowd::new(tight(), 12, true);
        let gone = crowd.sockets.pop().unwrap().id;
        crowd.run(0, Crowd::write);
        assert!(crowd.sockets[0].heard < crowd.said(), "the senders should wait for it");
        go(&mut crowd.hub, gone);
        crowd.run(0, Crowd::write);
        crowd.assert_all_heard_by(0..11);
    }
}

#[derive(Clone, Copy, Debug)]
enum Act {
    Read(usize),
    Poll,
    WriteOnce(usize, usize),
    Fill(usize),
    Empty(usize),
}

fn act() -> impl Strategy<Value = Act> {
    let (socket, len) = (0..6usize, prop::sample::select(vec![1, 100, 1000, ROOMY]));
    prop_oneof![
        2 => socket.clone().prop_map(Act::Read),
        2 => Just(Act::Poll),
        6 => (socket.clone(), len).prop_map(|(socket, len)| Act::WriteOnce(socket, len)),
        1 => socket.clone().prop_map(Act::Fill),
        1 => socket.prop_map(Act::Empty),
    ]
}

proptest! {
    #![proptest_config(crate::seeded::config("crowd", 24))]

    #[test]
    fn no_order_of_reads_polls_and_partial_writes_loses_anything(
        shares_buffer: bool,
        reserve in prop::sample::select(vec![0, 1000, 40 << 10, 16 << 20]),
        acts in prop::collection::vec(act(), 0..150),
    ) {
        let mut config = tight();
        config.reserve = reserve;
        let mut crowd = Crowd::new(config, 6, shares_buffer);
        for act in acts {
            match act {
                Act::Read(number) => crowd.read(number),
                Act::Poll => crowd.poll(),
                Act::WriteOnce(number, most) => _ = crowd.write_once(number, most),
                Act::Fill(number) => crowd.sockets[number].room = 0,
                Act::Empty(number) => crowd.sockets[number].room = ROOMY,
            }
            crowd.pass(10);
        }
        crowd.sockets.iter_mut().for_each(|socket| socket.room = ROOMY);
        (0..2).for_each(|_| crowd.run(0, Crowd::write));
        crowd.assert_all_heard_by(0..6);
    }
}

#[test]
fn the_hosts_own_messages_to_full_sockets_have_a_limit_in_all() {
    let mut sim = crate::sim::Sim::with(|config| config.limits.max_payload = 60_000);
    let players: Vec<_> = (0..12).map(|number| sim.raw_player(&format!("P{number}"))).collect();
    let limits = archext::Limits { max_payload: 60_000, ..Default::default() };
    let news = archext::server::Delivery::from_server(
        limits,
        p("AC.News"),
        archext::Channel::Say,
        None,
        &[0; 60_000],
    );
    let (news, mut admitted) = (news.unwrap(), 0);
    for id in players.iter().cycle().take(12 * 280) {
        admitted += sim.hub.deliver(*id, &news).map_or(0, |()| news.as_bytes().len());
    }
    assert_eq!((admitted + (1 << 19)) >> 20, 16 + 128);
}
