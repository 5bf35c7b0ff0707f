//! Clocks that step back or are coarse, hosts that pause, and answers that come late.

use std::sync::Arc;
use std::time::Duration;

use archext::client::{self, Cause, Event, Request, To};
use archext::server::{self, Hub};
use archext::wire::{texts, Message};
use archext::{link, Ignored, Role, TextKind, Time, WriteBuffer};

use crate::output::wire;
use crate::script::{failures, happened, negotiated, receive, sent, ACK};
use crate::sim::{drain, events, game_packet, key, ms, p, Sim, RADIUS};

const HOUR: u64 = 3_600_000;

/// A client and a hub, each with a clock of its own.
struct Pair {
    client: client::Connection,
    hub: Hub,
    id: server::ConnectionId,
}

impl Pair {
    fn new(now: Time) -> Self {
        let mut hub = Hub::new(Arc::default(), RADIUS);
        let (id, mut client) =
            (hub.accept(Role::World, key(2), now), client::Connection::new(Default::default()));
        client.connect(Role::World, key(1), now);
        hub.enter_world(id, p("Alix")).unwrap();
        client.session_mut().enter_world();
        let mut pair = Self { client, hub, id };
        (0..3).for_each(|_| _ = pair.exchange(now, now));
        pair
    }

    fn say(&mut self, count: usize) {
        for _ in 0..count {
            self.client.session_mut().send_message(p("Demo"), To::Say, b"").unwrap();
        }
    }

    /// Tells how many messages came back.
    fn exchange(&mut self, client_now: Time, server_now: Time) -> usize {
        self.client.handle_timeout(client_now);
        let up = drain(|out| self.client.poll_transmit(client_now, out));
        self.hub.handle_input(self.id, server_now, &up);
        while self.hub.poll_event().map(|(_, event)| event.unwrap()).is_some() {}
        self.client.handle_input(client_now, &drain(|out| self.hub.poll_transmit(self.id, out)));
        let (seen, end) = events(|| self.client.poll_event());
        assert_eq!(end, None);
        seen.iter().filter(|event| matches!(event, Event::Message(_))).count()
    }
}

#[test]
fn a_message_a_second_arrives_after_either_clock_has_stepped_back_an_hour() {
    for (client_step, server_step) in [(HOUR, 0), (0, HOUR), (HOUR, HOUR)] {
        let mut pair = Pair::new(ms(2 * HOUR));
        pair.say(1);
        pair.exchange(ms(2 * HOUR), ms(2 * HOUR));
        let heard = (1..=600).map(|second| {
            let now = 2 * HOUR + second * 1000;
            pair.say(1);
            pair.exchange(ms(now - client_step), ms(now - server_step))
        });
        assert_eq!(heard.sum::<usize>(), 600);
    }
}

#[test]
fn a_step_earns_a_client_no_token_and_costs_it_a_second_at_most() {
    for step in [1, 1000, 1001, HOUR] {
        let mut plain = negotiated(ACK);
        (0..99).for_each(|_| _ = plain.session_mut().send_message(p("A"), To::Say, b"").unwrap());
        assert_eq!(sent(&mut plain, ms(2 * HOUR)).len(), 15);
        let now = ms(2 * HOUR - step);
        assert_eq!(sent(&mut plain, now), []);
        let deadline = plain.poll_timeout().unwrap();
        assert!(deadline > now && deadline - now < Duration::from_millis(1102), "{step}");
        assert_eq!(sent(&mut plain, deadline).len(), 1);
    }
}

#[test]
fn a_step_does_not_lengthen_a_timeout() {
    let mut plain = negotiated(ACK);
    plain.session_mut().request_texts(TextKind::NpcName, &[1]).unwrap();
    sent(&mut plain, ms(HOUR));
    let mut hub = Hub::new(Arc::default(), RADIUS);
    hub.accept(Role::World, key(1), ms(HOUR));
    for (now, has_run_out) in [(HOUR + 4000, false), (0, false), (6000, false), (6001, true)] {
        plain.handle_timeout(ms(now));
        hub.handle_timeout(ms(now));
        assert_eq!(plain.poll_event().is_some(), has_run_out);
        let end = hub.poll_event().map(|(_, event)| event.unwrap_err());
        assert_eq!(end, has_run_out.then_some(link::Error::HandshakeTimeout));
    }
}

#[test]
fn a_host_that_jumps_to_each_deadline_in_f64_seconds_reaches_it() {
    for origin in [0.0, 1.8e9, 1.8e9 + 0.3, 1.7e10] {
        let mut seconds: f64 = origin;
        let mut pair = Pair::new(Time::from_secs_f64(seconds));
        pair.say(200);
        let mut heard = 0;
        loop {
            let now = Time::from_secs_f64(seconds);
            heard += pair.exchange(now, now);
            let Some(deadline) = pair.client.poll_timeout() else { break };
            let next = deadline.since_origin().as_secs_f64();
            assert!(next > seconds, "the host would spin");
            seconds = next;
        }
        assert_eq!(heard, 200);
    }
}

#[test]
fn an_answer_that_is_handed_in_after_a_pause_counts_whatever_is_called_before_polling() {
    let mut pair = Pair::new(Time::ZERO);
    let session = pair.client.session_mut();
    session.set_language(Some(p("en")));
    session.request_texts(TextKind::NpcName, &[1]).unwrap();
    let up = drain(|out| pair.client.poll_transmit(Time::ZERO, out));
    pair.hub.handle_input(pair.id, Time::ZERO, &up);
    while pair.hub.poll_event().is_some() {}

    drain(|out| pair.client.poll_transmit(ms(60_000), out));
    pair.client.handle_input(ms(60_000), &drain(|out| pair.hub.poll_transmit(pair.id, out)));
    pair.client.handle_timeout(ms(60_000));
    assert_eq!(pair.client.poll_timeout(), None);
    let (seen, _) = events(|| pair.client.poll_event());
    assert!(matches!(seen[..], [Event::LanguageChanged { id: Some(_), .. }, Event::Texts(_)]));
}

#[test]
fn a_request_has_one_outcome_whatever_comes_after_the_first() {
    let refusal = Message::Result { request_id: 1, result: 4 };
    let texts = &texts::encode([(1, "text")]);
    let reply =
        Message::TextReply { request_id: 1, language: b"fr", text_kind: b"npc_name", texts };
    for first in [None, Some(refusal), Some(reply)] {
        let mut plain = negotiated(ACK);
        plain.session_mut().request_texts(TextKind::NpcName, &[1]).unwrap();
        sent(&mut plain, Time::ZERO);
        first.into_iter().for_each(|first| plain.handle_packet(ms(1), first.to_packet()));
        plain.handle_timeout(ms(11_000));
        assert_eq!(happened(&mut plain).len(), 1);
        for late in [refusal, reply] {
            assert_eq!(
                receive(&mut plain, ms(11_000), late),
                [Event::Ignored(Ignored::Unawaited(1))]
            );
        }
        plain.handle_disconnect();
        assert_eq!(happened(&mut plain), []);
    }
}

#[test]
fn the_language_event_has_the_id_of_the_change_unless_that_has_failed_already() {
    let changed = |id, language| (id, p(language));
    let mut sim = Sim::new();
    let alix = sim.connect(Role::World, client::Config::default());
    sim.events(alix);
    let outcome = |sim: &mut Sim| match sim.events(alix)[..] {
        [Event::LanguageChanged { id, language, .. }] => (id.map(|id| id.get()), language),
        ref other => panic!("not one change: {other:?}"),
    };
    sim.hub.authenticate(alix, Some(p("de")));
    sim.enter(alix, "Alix");
    assert_eq!(outcome(&mut sim), changed(None, "de"));
    sim.client(alix).set_language(Some(p("en")));
    sim.settle();
    assert_eq!(outcome(&mut sim), changed(Some(1), "en"));

    sim.set_stalled(alix, true);
    sim.client(alix).set_language(Some(p("fr")));
    sim.wait(11_000);
    assert_eq!(
        failures(sim.events(alix)),
        [(2, Some(Request::Language(p("fr"))), Cause::NoAnswer)]
    );
    sim.set_stalled(alix, false);
    assert_eq!(outcome(&mut sim), changed(None, "fr"));
    assert_eq!(sim.client(alix).agreement().unwrap().language, Some(p("fr")));
}

/// A client whose handshake is complete and whose HELLO is not yet taken, and a bare server.
fn shaken(now: Time) -> (client::Connection, link::Link) {
    let mut client = client::Connection::new(Default::default());
    let mut server = link::Link::server(&link::Config::default(), key(1), now);
    client.connect(Role::World, key(2), now);
    for _ in 0..2 {
        server.handle_input(now, &drain(|out| client.poll_transmit(now, out)));
        client.handle_input(now, &drain(|out| server.poll_transmit(out)));
    }
    events(|| server.poll_event());
    assert_eq!(events(|| client.poll_event()).0, [Event::Connected]);
    (client, server)
}

#[test]
fn the_hello_timeout_runs_from_the_write_also_behind_a_game_packet() {
    for logs_in_at_once in [false, true] {
        let (mut client, _server) = shaken(ms(0));
        if logs_in_at_once {
            client.send_game_packet(game_packet(b"login")).unwrap();
        }
        let mut out = WriteBuffer::new();
        assert!(client.poll_transmit(ms(0), &mut out));
        out.clear(); // The write ends 3.5 s later.
        assert!(!client.poll_transmit(ms(3500), &mut out));
        client.handle_timeout(ms(3500));
        assert_eq!(events(|| client.poll_event()).0, [], "game packet first: {logs_in_at_once}");
        assert_eq!(client.poll_timeout(), Some(ms(6500) + Duration::from_nanos(1)));
    }
}

#[test]
fn poll_transmit_does_not_declare_a_timeout() {
    let (mut client, mut server) = shaken(ms(0));
    drain(|out| client.poll_transmit(ms(0), out));
    client.handle_input(ms(100), &wire(&mut server, [game_packet(b"hi")]));
    client.handle_timeout(ms(100)); // Early, which "does no harm".
    let ack = wire(&mut server, [ACK.to_packet()]); // In the socket from 0.3 s on.
    drain(|out| client.poll_transmit(ms(3600), out));
    let mut seen = events(|| client.poll_event()).0;
    client.handle_input(ms(3600), &ack);
    seen.extend(events(|| client.poll_event()).0);
    assert_eq!(client.session().mode(), client::Mode::Negotiated, "{seen:?}");
}

#[test]
fn a_result_from_before_a_step_back_is_no_jump_forward() {
    let hour = ms(3_600_000);
    let (mut client, mut server) = shaken(hour);
    drain(|out| client.poll_transmit(hour, out));
    client.handle_input(hour, &wire(&mut server, [ACK.to_packet()]));
    events(|| client.poll_event());
    client.session_mut().enter_world();
    client.session_mut().request_texts(TextKind::NpcName, &[1]).unwrap();
    (0..60).for_each(|_| _ = client.session_mut().send_message(p("Demo"), To::Say, b""));
    drain(|out| client.poll_transmit(hour, out));
    let offline = Message::Result { request_id: 2, result: 4 }.to_packet();
    client.handle_input(hour, &wire(&mut server, [offline]));
    // The clock steps back an hour. No time passes.
    drain(|out| client.poll_transmit(ms(0), out));
    events(|| client.poll_event());
    client.handle_timeout(ms(0));
    drain(|out| client.poll_transmit(ms(0), out));
    assert_eq!((client.session().sent_messages(), events(|| client.poll_event()).0), (15, vec![]));
}

fn in_the_world() -> client::Connection {
    let (mut client, mut server) = shaken(ms(0));
    drain(|out| client.poll_transmit(ms(0), out));
    client.handle_input(ms(0), &wire(&mut server, [ACK.to_packet()]));
    events(|| client.poll_event());
    client.session_mut().enter_world();
    client
}

/// One packet is wholly written. During that write the render thread changes language and moves.
fn write_one_then_stall(client: &mut client::Connection) {
    let mut out = WriteBuffer::new();
    assert!(client.poll_transmit(ms(0), &mut out));
    client.session_mut().set_language(Some(p("en")));
    client.send_game_packet(game_packet(b"move")).unwrap();
    out.clear();
    assert!(client.poll_transmit(ms(1), &mut out)); // The empty `out` says: written.
}

#[test]
fn a_written_message_does_not_fail_with_the_change_of_language_behind_it() {
    let mut client = in_the_world();
    client.session_mut().send_message(p("Demo"), To::Say, b"").unwrap();
    write_one_then_stall(&mut client);
    client.handle_eof();
    let change = (2, Some(Request::Language(p("en"))), Cause::Disconnected);
    assert_eq!(failures(events(|| client.poll_event()).0), [change]);
    assert_eq!(client.session().sent_messages(), 1);
}

#[test]
fn only_the_request_that_was_written_runs_out_of_time() {
    let mut client = in_the_world();
    client.session_mut().request_texts(TextKind::NpcName, &[1]).unwrap();
    write_one_then_stall(&mut client);
    client.handle_timeout(ms(60_000));
    let texts = (1, Some(Request::Texts(TextKind::NpcName)), Cause::NoAnswer);
    assert_eq!(failures(events(|| client.poll_event()).0), [texts]);
}

#[test]
fn a_finishing_client_takes_no_new_language_request() {
    let mut client = in_the_world();
    client.finish();
    client.session_mut().set_language(Some(p("en")));
    assert_eq!(drain(|out| client.poll_transmit(ms(0), out)).len(), 0);
}
