//! The bytes of a host's own messages, and peers that do not keep to the declaration.

use std::iter;
use std::sync::Arc;

use archext::client::{self, Cause, Event, To};
use archext::extension::{Field, Record};
use archext::server::{self, Output, Reply};
use archext::wire::{DecodeError, Message, Packet};
use archext::{addon, Channel, Ignored, ResultCode, Role, TextKind, Time};

use crate::extension_pair::*;
use crate::script::{failures, happened, negotiated_with, sent, Ack, ACK, ALL};
use crate::sim::{addon_send, hello, ms, p, Sim};

const ID_1: (u8, &[u8]) = (1, &[1, 0, 0, 0]);
const SLOT_5: (u8, &[u8]) = (22, &[5, 0]);
const NOTE_HI: (u8, &[u8]) = (24, b"\x02\0\0\0hi");

/// A 0xAC packet, from the number and the bytes of each field behind `op`.
fn packet(op: u8, fields: &[(u8, &[u8])]) -> Packet {
    let flags = fields.iter().fold(1u32, |flags, (number, _)| flags | 1 << number);
    let values = fields.iter().flat_map(|(_, bytes)| *bytes).copied();
    let body: Vec<_> = flags.to_le_bytes().into_iter().chain([op]).chain(values).collect();
    Packet::new(Packet::EXTENSION, &body)
}

fn result(request_id: u32, code: ResultCode) -> Packet {
    Message::Result { request_id, result: code.0 }.to_packet()
}

/// What a server with `notes/2` makes of a packet, after a HELLO that asks for `asked`.
fn served(asked: Option<&str>, packet: Packet) -> (Vec<server::Event>, Vec<Packet>) {
    let mut sim = Sim::with(|config| config.declare(notes(2)).unwrap());
    let id = sim.connect_raw(Role::World);
    if let Some(asked) = asked {
        sim.exchange(id, hello(asked, ""));
    }
    sim.server_events(id);
    sim.send_raw(id, packet);
    (sim.server_events(id), sim.packets(id))
}

/// A client with `notes/2`, whose READ number 1 has gone out.
fn reading(granted: &str) -> client::PlainConnection {
    let mut plain = negotiated_with(asking([notes(2)]), Ack { capabilities: granted, ..ACK });
    plain.session_mut().request(READ, slot(5)).unwrap();
    assert_eq!(sent(&mut plain, Time::ZERO), [packet(9, &[ID_1, SLOT_5])]);
    plain
}

fn received(plain: &mut client::PlainConnection, packet: Packet) -> Vec<Event> {
    plain.handle_packet(Time::ZERO, packet);
    happened(plain)
}

#[test]
fn fields_go_in_the_order_of_their_numbers_and_an_empty_block_is_left_out() {
    let mut plain = reading("notes/2");
    let record = Record::new().with(NOTE, "hi".into()).with(COLOUR, 0x0102_0304);
    let record = record.with(Field::SENDER_CID, -2).with(Field::CHANNEL, 7);
    plain.session_mut().request(WRITE, record.clone().with(Field::PAYLOAD, "".into())).unwrap();
    let fields: [(_, &[u8]); 5] =
        [(1, &[2, 0, 0, 0]), (10, &[7]), (12, &[254, 255, 255, 255]), (23, &[4, 3, 2, 1]), NOTE_HI];
    assert_eq!(sent(&mut plain, Time::ZERO), [packet(11, &fields)]);
    assert_eq!(notes(2).decode(&packet(11, &fields)), Ok((11, 2, record)));
    assert_eq!((Record::new().get(SLOT), Record::new().get(NOTE)), (0, "".into()));
}

#[test]
fn an_unknown_field_behind_the_known_ones_is_ignored_on_both_sides() {
    let fields = [ID_1, SLOT_5, NOTE_HI, (30, b"anything")];
    let expected = slot(5).with(NOTE, "hi".into());
    let [server::Event::Call(call)] = &served(Some("notes/2"), packet(9, &fields)).0[..] else {
        panic!()
    };
    assert_eq!(call.record(), &expected);
    let [Event::Answered { record, .. }] =
        &received(&mut reading("notes/2"), packet(10, &fields))[..]
    else {
        panic!()
    };
    assert_eq!(record, &expected);
}

#[test]
fn an_unknown_field_before_a_known_one_is_never_misread() {
    let fields = [ID_1, SLOT_5, (23, &[0; 4]), NOTE_HI];
    let mut sim = Sim::with(|config| config.declare(notes(1)).unwrap());
    let id = sim.connect_raw(Role::World);
    sim.exchange(id, hello("notes/1", ""));
    sim.send_raw(id, packet(9, &fields));
    assert_eq!(sim.packets(id), [result(1, ResultCode::INVALID_REQUEST)]);

    let mut plain = negotiated_with(asking([notes(1)]), Ack { capabilities: "notes/1", ..ACK });
    let hidden = Event::Ignored(DecodeError::UndeclaredField(23).into());
    assert_eq!(received(&mut plain, packet(12, &fields)), [hidden]);
}

#[test]
fn a_request_that_is_not_granted_or_is_cut_short_is_refused_unseen() {
    for (asked, request) in [
        (ALL, packet(9, &[ID_1])),
        ("notes/1", packet(14, &[ID_1])),
        ("notes/2", packet(9, &[ID_1, (22, &[5])])),
        ("notes/2", packet(9, &[ID_1, (24, b"\x09\0\0\0hi")])),
    ] {
        let (events, replies) = served(Some(asked), request);
        assert!(events.is_empty(), "{events:?}");
        assert_eq!(replies, [result(1, ResultCode::INVALID_REQUEST)]);
    }
}

#[test]
fn a_server_skips_what_no_client_may_send_and_tells_a_classic_one_nothing() {
    for (asked, op, reason) in [
        (None, 9, Ignored::NotNegotiated("READ")),
        (Some("notes/2"), 10, Ignored::WrongSide("READ")),
        (Some("notes/2"), 12, Ignored::WrongSide("CHANGED")),
        (Some("notes/2"), 99, DecodeError::UnknownOperation(99).into()),
    ] {
        let (events, replies) = served(asked, packet(op, &[ID_1]));
        assert!(
            matches!(events[..], [server::Event::Ignored(given)] if given == reason),
            "{events:?}"
        );
        assert_eq!(replies, []);
    }
}

#[test]
fn a_client_skips_what_no_server_may_send_and_its_request_still_has_one_outcome() {
    let mut plain = reading("notes/1");
    for (packet, reason) in [
        (packet(9, &[ID_1]), Ignored::WrongSide("READ")),
        (packet(15, &[]), Ignored::NotGranted("PAINTED")),
        (packet(10, &[]), Ignored::Unawaited(0)),
        (packet(10, &[ID_1, (22, &[5])]), DecodeError::ReservedCutShort(22).into()),
        (packet(99, &[ID_1]), DecodeError::UnknownOperation(99).into()),
    ] {
        assert_eq!(received(&mut plain, packet), [Event::Ignored(reason)]);
    }
    assert!(matches!(received(&mut plain, packet(12, &[ID_1]))[..], [Event::Pushed { .. }]));
    plain.handle_timeout(ms(11_000));
    assert_eq!(
        failures(happened(&mut plain)),
        [(1, Some(client::Request::Own(READ)), Cause::NoAnswer)]
    );
}

#[test]
fn a_second_answer_is_no_second_outcome() {
    let mut plain = reading("notes/2");
    assert!(matches!(received(&mut plain, packet(10, &[ID_1]))[..], [Event::Answered { .. }]));
    for again in [packet(10, &[ID_1]), result(1, EMPTY_SLOT)] {
        assert_eq!(received(&mut plain, again), [Event::Ignored(Ignored::Unawaited(1))]);
    }
}

#[test]
fn no_addon_is_blamed_for_the_hosts_own_request() {
    let (mut plain, mut interface) = (reading("notes/2"), addon::Interface::new());
    let mut told = |plain: &client::PlainConnection, events: &[Event]| {
        events.iter().for_each(|event| interface.handle_event(event));
        let all = iter::from_fn(|| interface.poll_event(plain.session()));
        all.filter(|event| matches!(event, addon::Event::Failed { .. })).count()
    };
    for (request_id, blamed) in [(1, 0), (0, 1)] {
        let events = received(&mut plain, result(request_id, ResultCode::THROTTLED));
        assert_eq!((events.len(), told(&plain, &events)), (1, blamed));
    }
}

#[test]
fn with_nothing_declared_hello_is_that_of_1_2() {
    let mut config = client::Config::default();
    config.software = "test".into();
    let mut plain = client::PlainConnection::new(config);
    plain.handle_connect(Role::World);
    let capabilities = [&[ALL.len() as u8, 0, 0, 0], ALL.as_bytes()].concat();
    let fields: [(_, &[u8]); 4] =
        [(2, &[1, 0]), (3, &[2, 0]), (4, b"\x04\0\0\0test"), (5, &capabilities)];
    assert_eq!(sent(&mut plain, Time::ZERO), [packet(0, &fields)]);
}

#[test]
fn a_plain_client_gets_the_same_bytes_whatever_the_server_has_declared() {
    let replies = |config| {
        let mut plain = server::PlainConnection::new(Arc::new(config), Role::World);
        let texts =
            Message::TextRequest { request_id: 2, text_kind: b"npc_name", text_ids: &[1; 4] };
        for message in
            [hello(ALL, "de"), texts, Message::SetLanguage { request_id: 3, language: b"en" }]
        {
            plain.handle_packet(Time::ZERO, message.to_packet());
        }
        let reply = |output| if let Output::Reply(reply) = output { Some(reply) } else { None };
        iter::from_fn(|| plain.poll_output())
            .filter_map(reply)
            .map(Reply::into_packet)
            .collect::<Vec<_>>()
    };
    let mut extended = serving([notes(2).in_hello_ack(SLOT, |_| 5)]);
    extended.text_kinds = vec![TextKind::Own("title")];
    (extended.own_channels, extended.report_messages) = (vec![Channel::Server], true);
    let plain = replies(serving([]));
    assert_eq!((plain.len(), &replies(extended)), (3, &plain));
    assert!(matches!(Message::decode(&plain[0]), Ok(Message::HelloAck { version_minor: 2, .. })));
}

#[test]
fn with_nothing_declared_all_that_is_reserved_stays_closed() {
    let mut sim = Sim::new();
    let id = sim.classic_player("Alix");
    let asked = "addon-msg/1;addon-data/1;saved-vars/1;server-script/1";
    let ack = sim.exchange(id, hello(asked, ""));
    assert!(matches!(
        Message::decode(&ack[0]),
        Ok(Message::HelloAck { capabilities: b"addon-msg/1", .. })
    ));
    sim.send_raw(id, packet(9, &[ID_1, SLOT_5]));
    assert_eq!(sim.packets(id), []);
    for channel in 5..=7 {
        assert_eq!(
            sim.refusal(id, addon_send("Demo", channel, b"Trade", b"")),
            Some(ResultCode::NOT_AVAILABLE)
        );
    }
    let bob = sim.player("Bob");
    sim.send(bob, To::Whisper(p("Alix")), b"");
    assert!(sim.server_events(bob).is_empty());
}
