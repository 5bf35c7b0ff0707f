//! The client's queue: how fast messages leave it, in what order, and how each is accounted for.

use std::time::Duration;

use archext::client::{
    self, Cause, Connection, Event, PlainConnection, Request, SendError, Session, To,
};
use archext::wire::Message;
use archext::{link, Ignored, Rate, ResultCode, Role, TextKind, Time, WriteBuffer};

use crate::script::{
    failures, happened, negotiated, negotiated_with, receive, sent, waiting, Ack, ACK,
};
use crate::sim::{events, game_packet, ms, p, Sim};

fn queue(session: &mut Session, prefix: &str, count: usize) {
    (0..count)
        .for_each(|number| _ = session.send_message(p(prefix), To::Say, &[number as u8]).unwrap());
}

fn try_send(session: &mut Session) -> Result<u32, SendError> {
    session.send_message(p("Demo"), To::Say, b"").map(|id| id.get())
}

fn failed(id: u32, prefix: &str, cause: Cause) -> (u32, Option<Request>, Cause) {
    (id, Some(Request::Message(p(prefix))), cause)
}

fn refuse(
    plain: &mut PlainConnection,
    request_id: u32,
    code: ResultCode,
) -> Vec<(u32, Option<Request>, Cause)> {
    failures(receive(plain, Time::ZERO, Message::Result { request_id, result: code.0 }))
}

fn numbered(count: usize) -> Vec<[u8; 1]> {
    (0..count).map(|number| [number as u8]).collect()
}

#[test]
fn with_the_default_limits_15_leave_at_once_and_then_99_in_10_seconds() {
    let mut plain = negotiated(ACK);
    queue(plain.session_mut(), "Demo", 200);
    assert_eq!(sent(&mut plain, Time::ZERO).len(), 15);
    assert_eq!(plain.poll_timeout(), Some(Time::from_secs_f64(0.101_010_102)));
    assert_eq!((1..=1000).map(|tick| sent(&mut plain, ms(tick * 10)).len()).sum::<usize>(), 99);
    assert_eq!((plain.session().sent_messages(), plain.session().pending_messages()), (114, 86));
}

#[test]
fn a_stall_of_500_ms_at_any_moment_loses_nothing() {
    for stall_at in [0, 1, 101, 450, 2020, 17_900] {
        let mut sim = Sim::new();
        let alix = sim.player("Alix");
        sim.set_stalled(alix, stall_at == 0);
        queue(sim.client(alix), "Demo", 200);
        sim.wait(stall_at);
        sim.set_stalled(alix, true);
        sim.wait(500);
        sim.set_stalled(alix, false);
        sim.wait(20_000);
        assert_eq!(sim.payloads(alix), numbered(200), "stalled at {stall_at} ms");
    }
}

#[test]
fn a_burst_too_small_to_absorb_the_jitter_is_made_up_for_by_a_slower_pace() {
    for (burst, per_second, at_once, in_10_seconds) in
        [(1, 10, 1, 16), (5, 10, 1, 82), (6, 10, 1, 99), (4, 3, 2, 29)]
    {
        let mut sim = Sim::with(|config| config.limits.rate = Rate { burst, per_second });
        let alix = sim.player("Alix");
        queue(sim.client(alix), "Demo", 200);
        sim.set_stalled(alix, true);
        assert_eq!(sim.client(alix).sent_messages(), at_once);
        sim.wait(500);
        sim.set_stalled(alix, false);
        sim.wait(9510);
        assert_eq!(sim.payloads(alix), numbered(at_once as usize + in_10_seconds));
    }
}

#[test]
fn a_stalled_socket_holds_back_the_queue_and_earns_no_more_than_one_burst() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    let (connection, mut out) = (sim.connection(alix), WriteBuffer::new());
    queue(connection.session_mut(), "Demo", 100);
    assert!(connection.poll_transmit(Time::ZERO, &mut out));
    let one_message = out.len();
    connection.handle_timeout(ms(60_000));
    assert!(connection.poll_transmit(ms(60_000), &mut out));
    assert_eq!(
        (out.len(), connection.poll_timeout(), connection.session().pending_messages()),
        (one_message, None, 100)
    );

    while connection.poll_transmit(ms(60_000), &mut out) {
        out.clear();
    }
    assert_eq!(connection.session().sent_messages(), 15);
}

#[test]
fn a_message_that_is_ready_leaves_no_deadline_in_the_past() {
    let mut plain = negotiated(ACK);
    queue(plain.session_mut(), "Demo", 16);
    assert_eq!(plain.poll_timeout(), None);
    sent(&mut plain, Time::ZERO);
    plain.handle_timeout(plain.poll_timeout().unwrap());
    assert_eq!(plain.poll_timeout(), None);
    assert_eq!(sent(&mut plain, Time::ZERO).len(), 1, "the clock may step back meanwhile");
    assert_eq!(plain.poll_timeout(), None);
}

#[test]
fn a_full_queue_refuses_and_the_refused_message_can_be_sent_later() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    queue(sim.client(alix), "Demo", 256);
    assert_eq!(try_send(sim.client(alix)), Err(SendError::QueueFull));
    sim.settle();
    assert_eq!(try_send(sim.client(alix)), Ok(257));
    sim.wait(30_000);
    let payloads = sim.payloads(alix);
    assert_eq!(payloads[..256], numbered(256));
    assert_eq!(payloads[256..], [b""]);
}

#[test]
fn prefixes_take_turns_so_urgent_data_does_not_wait_behind_bulk() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    queue(sim.client(alix), "A", 200);
    sim.settle();
    sim.messages(alix);
    queue(sim.client(alix), "B", 2);
    sim.wait(510);
    let order: Vec<_> =
        sim.messages(alix).iter().map(|got| format!("{}{}", got.prefix, got.payload[0])).collect();
    assert_eq!(order, ["A15", "B0", "A16", "B1", "A17"]);
}

#[test]
fn a_message_sent_before_entry_arrives_after_it() {
    let mut sim = Sim::new();
    let alix = sim.connect(Role::World, client::Config::default());
    sim.events(alix);
    sim.send(alix, To::Say, b"hello");
    sim.wait(60_000);
    assert_eq!(sim.client(alix).pending_messages(), 1);
    sim.enter(alix, "Alix");
    assert_eq!(sim.payloads(alix), [b"hello"]);
}

#[test]
fn entry_may_come_before_hello_ack_but_holds_for_one_connection_only() {
    let mut plain = waiting(client::Config::default());
    plain.session_mut().enter_world();
    for expected in [1, 0] {
        plain.handle_packet(Time::ZERO, ACK.to_packet());
        queue(plain.session_mut(), "Demo", 1);
        assert_eq!(sent(&mut plain, Time::ZERO).len(), expected);
        plain.handle_connect(Role::World);
        sent(&mut plain, Time::ZERO);
    }
}

#[test]
fn leaving_fails_what_is_queued_so_that_no_other_character_sends_it() {
    let mut plain = negotiated(ACK);
    queue(plain.session_mut(), "A", 16);
    sent(&mut plain, Time::ZERO);
    queue(plain.session_mut(), "B", 1);
    queue(plain.session_mut(), "A", 1);
    plain.session_mut().leave_world();
    let expected =
        [(16, "A"), (17, "B"), (18, "A")].map(|(id, prefix)| failed(id, prefix, Cause::LeftWorld));
    assert_eq!(failures(happened(&mut plain)), expected);

    queue(plain.session_mut(), "C", 1);
    assert_eq!((plain.poll_timeout(), sent(&mut plain, ms(5000)).len()), (None, 0));
    plain.session_mut().enter_world();
    assert_eq!(sent(&mut plain, ms(5000)).len(), 1);
}

#[test]
fn at_disconnection_whatever_is_not_written_or_not_answered_fails_before_the_error() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    sim.set_stalled(alix, true);
    sim.client(alix).request_texts(TextKind::NpcName, &[1]).unwrap();
    sim.send(alix, To::Say, b"written");
    let (connection, mut out) = (sim.connection(alix), WriteBuffer::new());
    queue(connection.session_mut(), "Demo", 2);
    connection.session_mut().request_texts(TextKind::ItemName, &[1]).unwrap();
    connection.poll_transmit(Time::ZERO, &mut out);
    out.advance(3);

    connection.handle_eof();
    assert_eq!(connection.send_game_packet(game_packet(b"")), Err(link::SendError::NotOpen));
    assert!(!connection.poll_transmit(Time::ZERO, &mut WriteBuffer::new()));
    let (seen, error) = events(|| connection.poll_event());
    let texts = |id, kind| (id, Some(Request::Texts(kind)), Cause::Disconnected);
    let message = |id| failed(id, "Demo", Cause::Disconnected);
    assert_eq!(
        failures(seen),
        [texts(1, TextKind::NpcName), message(3), message(4), texts(5, TextKind::ItemName)]
    );
    assert_eq!([error, connection.poll_event().err()], [Some(link::Error::Closed); 2]);
    assert_eq!(
        (connection.session().mode(), connection.session().agreement()),
        (client::Mode::Offline, None)
    );
}

#[test]
fn a_connection_that_has_failed_writes_nothing_more() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    let connection = sim.connection(alix);
    connection.send_game_packet(game_packet(b"")).unwrap();
    connection.handle_input(Time::ZERO, &[0]);
    assert_eq!(connection.poll_event(), Err(link::Error::UnknownGuard(0)));
    assert!(!connection.poll_transmit(Time::ZERO, &mut WriteBuffer::new()));
}

#[test]
fn request_ids_and_failures_carry_over_to_the_next_connection() {
    let mut sim = Sim::new();
    let first = sim.player("Alix");
    assert_eq!(sim.client(first).last_message_id(), None);
    queue(sim.client(first), "Demo", 1);
    let second = sim.reconnect(first, Role::World);
    let mut seen = sim.events(second);
    assert!(matches!(seen.split_off(1)[..], [Event::Connected, Event::Negotiated(_)]));
    assert_eq!(failures(seen), [failed(1, "Demo", Cause::Disconnected)]);
    assert_eq!(sim.client(second).request_texts(TextKind::NpcName, &[1]).unwrap().to_string(), "2");
    assert_eq!(sim.client(second).last_message_id().map(|id| id.get()), Some(1));
}

#[test]
fn the_client_refuses_at_once_what_the_server_would_refuse_or_ignore() {
    let mut plain = negotiated(Ack { max_payload: 10, ..ACK });
    assert_eq!(
        plain.session_mut().send_message(p("AC.x"), To::Say, b""),
        Err(SendError::ReservedPrefix)
    );
    assert_eq!(
        plain.session_mut().send_message(p("Demo"), To::Say, &[0; 11]),
        Err(SendError::TooLong)
    );
    assert_eq!(try_send(plain.session_mut()), Ok(1), "a refusal uses no id");

    let mut plain = negotiated(Ack { max_payload: u16::MAX, ..ACK });
    assert_eq!(plain.session().agreement().unwrap().limits.max_payload, 65_414);
    assert_eq!(
        plain.session_mut().send_message(p("Demo"), To::Say, &[0; 65_415]),
        Err(SendError::TooLong)
    );
    assert!(plain.session_mut().send_message(p("Demo"), To::Say, &[0; 65_414]).is_ok());

    assert_eq!(
        negotiated(Ack { capabilities: "language/1", ..ACK }).session().can_send_messages(),
        Err(SendError::NotGranted)
    );
    let mut sim = Sim::new();
    let login = sim.connect(Role::Login, client::Config::default());
    assert_eq!(try_send(sim.client(login)), Err(SendError::LoginConnection));
}

#[test]
fn reserved_channels_go_to_the_server() {
    let mut plain = negotiated(ACK);
    for (to, channel, target) in
        [(To::Raid, 5, &b""[..]), (To::Named(p("Trade")), 6, b"Trade"), (To::Server, 7, b"")]
    {
        let request_id = plain.session_mut().send_message(p("P"), to, b"").unwrap().get();
        let expected =
            Message::AddonSend { request_id, prefix: b"P", channel, target, payload: b"" };
        assert_eq!(sent(&mut plain, Time::ZERO), [expected.to_packet()]);
    }
}

#[test]
fn a_burst_of_0_refuses_every_send() {
    for per_second in [0, 10] {
        let mut plain = negotiated(Ack { burst: 0, per_second, ..ACK });
        assert_eq!(
            (try_send(plain.session_mut()), plain.poll_timeout()),
            (Err(SendError::RateExhausted), None)
        );
    }
}

#[test]
fn a_rate_of_0_refuses_sends_once_the_burst_is_spoken_for() {
    let mut plain = negotiated(Ack { burst: 3, per_second: 0, ..ACK });
    queue(plain.session_mut(), "Demo", 2);
    plain.poll_packet(Time::ZERO);
    assert_eq!(
        [(); 2].map(|()| try_send(plain.session_mut())),
        [Ok(3), Err(SendError::RateExhausted)]
    );
    assert_eq!((sent(&mut plain, ms(1)).len(), plain.poll_timeout()), (2, None));
    assert_eq!(try_send(plain.session_mut()), Err(SendError::RateExhausted));
}

#[test]
fn throttled_empties_the_clients_own_bucket_and_nothing_is_sent_again() {
    for (request_id, code, then_sent) in [
        (1, ResultCode::THROTTLED, 0),
        (0, ResultCode::THROTTLED, 0),
        (1, ResultCode::TARGET_OFFLINE, 3),
    ] {
        let mut plain = negotiated(ACK);
        queue(plain.session_mut(), "Demo", 1);
        sent(&mut plain, Time::ZERO);
        queue(plain.session_mut(), "Demo", 3);
        assert_eq!(refuse(&mut plain, request_id, code).len(), 1);
        assert_eq!(sent(&mut plain, Time::ZERO).len(), then_sent);
        assert_eq!(sent(&mut plain, ms(5000)).len(), 3 - then_sent);
    }
}

#[test]
fn throttled_at_a_rate_of_0_fails_what_can_no_longer_leave() {
    let mut plain = negotiated(Ack { per_second: 0, ..ACK });
    queue(plain.session_mut(), "Demo", 2);
    plain.poll_packet(Time::ZERO);
    let expected = [
        failed(1, "Demo", Cause::Refused(ResultCode::THROTTLED)),
        failed(2, "Demo", Cause::RateExhausted),
    ];
    assert_eq!(refuse(&mut plain, 1, ResultCode::THROTTLED), expected);
}

#[test]
fn a_result_proves_that_its_own_message_was_written() {
    for (refused, lost) in [(2, vec![]), (1, vec![failed(2, "Demo", Cause::Disconnected)])] {
        let mut plain = negotiated(ACK);
        queue(plain.session_mut(), "Demo", 2);
        (0..2).for_each(|_| _ = plain.poll_packet(Time::ZERO));
        refuse(&mut plain, refused, ResultCode::NOT_ALLOWED);
        plain.handle_disconnect();
        assert_eq!(failures(happened(&mut plain)), lost);
    }
}

#[test]
fn a_result_names_what_it_refuses_among_the_last_1024_requests() {
    let mut config = client::Config::default();
    config.message_queue = 2000;
    let mut plain = negotiated_with(config, Ack { burst: 5000, ..ACK });
    plain.session_mut().request_texts(TextKind::NpcName, &[1]).unwrap();
    sent(&mut plain, Time::ZERO);
    for (prefix, count) in [("Old", 1), ("Edge", 1), ("Demo", 1023)] {
        queue(plain.session_mut(), prefix, count);
        sent(&mut plain, Time::ZERO);
    }
    let code = ResultCode(77);
    let forgotten = Message::Result { request_id: 2, result: code.0 };
    assert_eq!(receive(&mut plain, Time::ZERO, forgotten), [Event::Ignored(Ignored::Unawaited(2))]);
    assert_eq!(refuse(&mut plain, 3, code), [failed(3, "Edge", Cause::Refused(code))]);
    let awaited = Some(Request::Texts(TextKind::NpcName));
    assert_eq!(
        refuse(&mut plain, 1, code),
        [(1, awaited, Cause::Refused(code))],
        "no flood pushes out one that awaits its answer"
    );
    assert_eq!(plain.poll_timeout(), None);
}

#[test]
fn entry_may_come_before_the_handshake_is_complete() {
    let mut sim = Sim::new();
    let id = sim.connect_after(|connection| connection.session_mut().enter_world());
    sim.client(id).send_message(p("Demo"), To::Say, b"").unwrap();
    sim.settle();
    assert_eq!(sim.client(id).sent_messages(), 1);
}

#[test]
fn a_message_that_fails_at_disconnection_is_not_written_after_all() {
    for end in [Connection::handle_eof, |c: &mut Connection| c.handle_input(Time::ZERO, b"?")] {
        let mut sim = Sim::new();
        let alix = sim.player("Alix");
        let (connection, mut out) = (sim.connection(alix), WriteBuffer::new());
        queue(connection.session_mut(), "Demo", 1);
        assert!(connection.poll_transmit(Time::ZERO, &mut out));

        end(connection);
        let (seen, _) = events(|| connection.poll_event());
        assert_eq!(failures(seen), [failed(1, "Demo", Cause::Disconnected)]);
        assert!(!connection.poll_transmit(Time::ZERO, &mut out) && out.is_empty());
    }
}

#[test]
fn the_default_pace_of_texts_stays_within_a_budget_of_150_a_second() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    let (mut second_began, mut count) = (Time::ZERO, 0);
    sim.hub.screen(alix, move |arrival, _packet| {
        if arrival < second_began || arrival - second_began >= Duration::from_secs(1) {
            (second_began, count) = (arrival, 0);
        }
        count += 1;
        if count <= 150 {
            archext::link::Verdict::Pass
        } else {
            archext::link::Verdict::Drop
        }
    });
    (0..300).for_each(|id| _ = sim.client(alix).request_texts(TextKind::NpcName, &[id]).unwrap());
    sim.wait(20_000);
    let is_answer = |it: &&_| matches!(it, client::Event::Texts(_));
    assert_eq!(sim.events(alix).iter().filter(is_answer).count(), 300);
}
