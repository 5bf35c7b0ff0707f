//! Times everything in the library but the relay's table, on small and large inputs.
//!
//! ```text
//! cargo bench -p archext --bench operations --features fast-cipher
//! ```
//!
//! Prints `name ns` for each, the best of several rounds.

#[allow(dead_code, reason = "the keys are for the other benchmark")]
mod common;

use std::hint::black_box;
use std::iter;
use std::sync::Arc;
use std::time::{Duration, Instant};

use archext::client::{self, To};
use archext::link::CipherPath;
use archext::server::{self, Hub, Output, Position, Presence, Roster};
use archext::text::Catalogue;
use archext::wire::{texts, Message};
use archext::{Channel, Role, TextKind, Time, WriteBuffer};

const TIME_FOR_A_CASE: Duration = Duration::from_millis(700);

fn main() {
    [100, 10_000].into_iter().for_each(handshakes);
    [32, 255].into_iter().for_each(codec);
    [3_000, 300_000].into_iter().for_each(text_replies);
    [100, 10_000].into_iter().for_each(moves);
    [50, 2_000].into_iter().for_each(one_spot);
    [1, 128].into_iter().for_each(client_sends);
}

/// `round` does the operation `times` times.
fn report(name: &str, times: usize, mut round: impl FnMut()) {
    let (began, mut best) = (Instant::now(), Duration::MAX);
    while began.elapsed() < TIME_FOR_A_CASE {
        let start = Instant::now();
        round();
        best = start.elapsed().min(best);
    }
    println!("{name} {:.1}", best.as_nanos() as f64 / times as f64);
}

/// Numbers below `limit` in no useful order.
fn scattered(limit: u32) -> impl Iterator<Item = u32> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    iter::successors(Some(1), next).map(move |state| (state >> 33) as u32 % limit)
}

/// Connects both sides of a client, and gives what it sent.
fn client_opening(hub: &mut Hub) -> Vec<u8> {
    let id = hub.accept(Role::World, [2; 32].into(), Time::ZERO);
    let (mut client, mut out) = (client::Connection::new(Default::default()), WriteBuffer::new());
    client.connect(Role::World, [1; 32].into(), Time::ZERO);
    let mut sent = Vec::new();
    while client.poll_transmit(Time::ZERO, &mut out) {
        sent.extend_from_slice(&out);
        hub.handle_input(id, Time::ZERO, &out);
        out.clear();
        while hub.poll_event().is_some() {}
        hub.poll_transmit(id, &mut out);
        client.handle_input(Time::ZERO, &out);
        out.clear();
        while client.poll_event().unwrap().is_some() {}
    }
    sent
}

/// The server's share, from accepting to HELLO_ACK and closing, while others await their timers.
fn handshakes(waiting: usize) {
    let (mut hub, mut out) = (Hub::new(Default::default(), 8000.0), WriteBuffer::new());
    let opening = client_opening(&mut hub);
    (0..waiting).for_each(|_| _ = hub.accept(Role::World, [3; 32].into(), Time::ZERO));
    report(&format!("handshake-among-{waiting}"), 1, || {
        let id = hub.accept(Role::World, [2; 32].into(), Time::ZERO);
        hub.handle_input(id, Time::ZERO, &opening);
        hub.handle_timeout(Time::ZERO);
        assert_eq!(iter::from_fn(|| hub.poll_event()).count(), 2);
        assert!(hub.poll_transmit(id, &mut out));
        out.clear();
        hub.close(id);
    });
}

fn say(payload: &[u8]) -> Message<'_> {
    let channel = Channel::Say.code();
    Message::AddonSend { request_id: 1, prefix: b"Demo", channel, target: b"", payload }
}

fn codec(len: usize) {
    let payload = vec![7; len];
    let (message, times) = (say(&payload), 1000);
    let packet = message.to_packet();
    assert_eq!(Message::decode(&packet), Ok(message));
    report(&format!("decode-{len}"), times, || {
        (0..times).for_each(|_| _ = black_box(&Message::decode(black_box(&packet))));
    });
    report(&format!("encode-{len}"), times, || {
        (0..times).for_each(|_| _ = black_box(black_box(&message).to_packet()));
    });
}

/// A reply of 64 scattered ids. Each falls back from `fr-CA` through `fr` to English.
fn text_replies(rows: u32) {
    let languages =
        [None, Some("en"), Some("de")].map(|code| code.map(|code| code.parse().unwrap()));
    let ids = rows / languages.len() as u32;
    let mut catalogue = Catalogue::new();
    for id in 0..ids {
        for language in languages {
            catalogue
                .insert(
                    TextKind::ItemName,
                    id,
                    language,
                    &format!("A rather fine item, number {id}"),
                )
                .unwrap();
        }
    }
    let mut config = server::Config::default();
    (config.texts, config.default_language) = (Arc::new(catalogue), "fr-CA".parse().unwrap());
    let (mut session, _) = negotiate(config);

    let (times, mut ids, mut now) = (500, scattered(ids), Time::ZERO);
    let request = |_| {
        let text_ids = &texts::encode_ids(&ids.by_ref().take(64).collect::<Vec<_>>());
        Message::TextRequest { request_id: 1, text_kind: b"item_name", text_ids }.to_packet()
    };
    let requests: Vec<_> = (0..times).map(request).collect();
    report(&format!("text-reply-from-{rows}"), times, || {
        for request in &requests {
            now += Duration::from_secs(1);
            session.handle_packet(now, request.clone());
            assert!(session.poll_reply().unwrap().into_packet().body().len() > 64 * 30);
        }
    });
}

fn negotiate(config: server::Config) -> (server::PlainConnection, client::PlainConnection) {
    let mut server = server::PlainConnection::new(Arc::new(config), Role::World);
    let mut client = client::PlainConnection::new(Default::default());
    client.handle_connect(Role::World);
    server.handle_packet(Time::ZERO, client.poll_packet(Time::ZERO).unwrap());
    let Some(Output::Reply(ack)) = server.poll_output() else { panic!("HELLO has no answer") };
    client.handle_packet(Time::ZERO, ack.into_packet());
    (server, client)
}

/// Steps within one cell of the grid, and jumps across a map of 32 by 32 cells.
fn moves(players: usize) {
    let mut roster = Roster::<()>::new(8000.0);
    let enter = |number| {
        roster.enter(format!("Player{number}").parse().unwrap(), Presence::Bot).unwrap().id()
    };
    let ids: Vec<_> = (0..players).map(enter).collect();
    for (name, width) in [("step", 8000), ("jump", 256_000)] {
        let mut numbers = scattered(width * 100).map(f64::from);
        let mut coordinate = || numbers.next().unwrap() / 100.0;
        let plan = |player| (ids[player as usize], Position { x: coordinate(), z: coordinate() });
        let moves: Vec<_> = scattered(players as u32).take(100_000).map(plan).collect();
        report(&format!("{name}-among-{players}"), moves.len(), || {
            moves.iter().for_each(|&(player, to)| roster.move_to(player, to).unwrap());
        });
    }
}

/// One delivery of a 32-byte SAY that everybody hears, from encrypted bytes to encrypted bytes.
fn one_spot(count: usize) {
    let (mut hub, mut players) = common::populate(count, 1, CipherPath::Fastest);
    let (id, bytes) = (players[0].id, players[0].encrypt(say(&[7; 32]).to_packet()));
    let (mut now, mut out) = (Time::ZERO, WriteBuffer::new());
    report(&format!("delivery-on-a-spot-of-{count}"), count, || {
        now += Duration::from_secs(1);
        hub.handle_input(id, now, &bytes);
        assert!(hub.poll_event().is_none());
        let mut heard = 0;
        while let Some(id) = hub.poll_writable() {
            heard += usize::from(hub.poll_transmit(id, &mut out));
            out.clear();
        }
        assert_eq!(heard, count);
    });
}

/// A message into a client's full queue and out again.
fn client_sends(prefixes: usize) {
    let (_, mut client) = negotiate(server::Config::default());
    client.session_mut().enter_world();
    let prefixes: Vec<_> =
        (0..prefixes).map(|number| format!("Addon{number}").parse().unwrap()).collect();
    let (times, mut now) = (256, Time::ZERO);
    report(&format!("client-send-on-{}-prefixes", prefixes.len()), times, || {
        for &prefix in prefixes.iter().cycle().take(times) {
            client.session_mut().send_message(prefix, To::Say, &[7; 255]).unwrap();
        }
        while client.session().pending_messages() > 0 {
            now += Duration::from_secs(1);
            black_box(client.poll_packet(now));
        }
    });
}
