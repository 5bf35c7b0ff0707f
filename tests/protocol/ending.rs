//! The last output is written before a connection ends, on every layer.

use std::sync::Arc;
use std::time::Duration;

use archext::client::{self, Cause, To};
use archext::link::{self, Error, SendError};
use archext::server::{Connection, DeliveryError, HubError, PlainConnection};
use archext::wire::{texts, Message, Packet};
use archext::{server, Role, TextKind, Time, WriteBuffer};
use archext_testnet::{Event, Network, Side};

use crate::output::{news, open, received, refused, wire};
use crate::script::{failures, negotiated, sent, ACK, ALL};
use crate::sim::{addon_send, drain, events, game_packet, hello, ms, p, Sim};

const BOTH_CLOSED: [(Side, Error); 2] =
    [(Side::Server, Error::Closed), (Side::Client, Error::Closed)];

fn text_request() -> Packet {
    let text_ids = &texts::encode_ids(&[1]);
    Message::TextRequest { request_id: 1, text_kind: b"npc_name", text_ids }.to_packet()
}

#[test]
fn a_hub_answers_a_request_that_comes_with_the_end_of_input() {
    for (cut_frame, cause) in [(&[][..], Error::Closed), (&[0xB1], Error::ClosedMidFrame)] {
        let mut sim = Sim::new();
        let alix = sim.raw_player("Alix");
        let request = wire(sim.link(alix), [text_request()]);
        sim.expect_end(alix);
        sim.hub.handle_input(alix, Time::ZERO, &[&request, cut_frame].concat());
        sim.hub.handle_eof(alix);
        sim.settle();
        assert_eq!(Message::decode(&sim.packets(alix)[0]).unwrap().name(), "TEXT_REPLY");
        assert_eq!(sim.ends(alix)[0], (Side::Server, cause));
    }
}

#[test]
fn a_hub_that_finishes_takes_the_character_at_once_and_writes_what_is_queued() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    sim.set_reads(alix, false);
    let last = vec![game_packet(&[7; 10_000]); 5];
    last.iter().for_each(|packet| sim.hub.send_game_packet(alix, packet.clone()).unwrap());
    sim.hub.finish(alix);
    assert!(sim.hub.roster().is_empty());
    assert_eq!(sim.hub.send_game_packet(alix, game_packet(b"")), Err(SendError::NotOpen.into()));
    assert_eq!(sim.hub.enter_world(alix, p("Eve")), Err(HubError::UnknownConnection));
    sim.wait(9000);

    sim.expect_end(alix);
    sim.set_reads(alix, true);
    assert_eq!((sim.packets(alix), sim.ends(alix)), (last, BOTH_CLOSED.into()));
}

#[test]
fn a_socket_that_takes_none_of_the_last_output_is_given_up_after_10_seconds() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    sim.set_reads(alix, false);
    sim.hub.send_game_packet(alix, game_packet(b"bye")).unwrap();
    sim.hub.finish(alix);
    sim.wait(10_000);
    sim.expect_end(alix);
    sim.wait(1);
    assert_eq!(sim.ends(alix), [(Side::Server, Error::OutputAbandoned)]);
}

#[test]
fn messages_that_wait_in_a_hub_are_relayed_though_their_socket_has_broken() {
    let mut sim = Sim::with(|config| config.link.delivery_budget = 0);
    let (alix, bob) = (sim.raw_player("Alix"), sim.player("Bob"));
    let say = addon_send("Demo", 2, b"", b"last").to_packet();
    let burst = wire(sim.link(alix), vec![say; 15]);
    sim.expect_end(alix);
    sim.hub.handle_input(alix, Time::ZERO, &burst);
    sim.hub.handle_write_error(alix);
    sim.hub.handle_eof(alix);
    sim.settle();
    assert_eq!(sim.payloads(bob), [b"last"; 15]);
    assert_eq!(sim.ends(alix)[0], (Side::Server, Error::Closed));
}

fn write_until_the_end(connection: &mut Connection, mut write: impl FnMut(&mut Connection)) {
    for _ in 0..1000 {
        if events(|| connection.poll_event()).1.is_some() {
            return;
        }
        write(connection);
    }
    panic!("the end is never reported");
}

#[test]
fn a_connection_reports_its_end_only_once_the_last_byte_is_written() {
    for end in [Connection::handle_eof, Connection::finish] {
        let (mut connection, mut client) = open(Some(hello(ALL, "")));
        connection.send_game_packet(game_packet(b"bye")).unwrap();
        end(&mut connection);
        let (mut out, mut written, mut now) = (WriteBuffer::new(), Vec::new(), 0);
        // Each byte takes 9 s, and any progress starts the 10 s anew.
        write_until_the_end(&mut connection, |connection| {
            if connection.poll_transmit(&mut out) {
                for _ in 0..2 {
                    connection.handle_timeout(ms(now));
                    now += 4500;
                }
                written.push(out[0]);
                out.advance(1);
            }
        });
        assert_eq!(received(&mut client, &written), ["game"]);
        assert_eq!(connection.poll_event().unwrap_err(), Error::Closed);
        assert_eq!(connection.poll_timeout(), None);
    }
}

#[test]
fn requests_that_are_paused_at_the_end_of_input_are_all_answered() {
    let (mut connection, mut client) = open(Some(hello(ALL, "")));
    connection.handle_input(Time::ZERO, &wire(&mut client, vec![refused(); 10]));
    connection.handle_eof();
    let mut written = Vec::new();
    write_until_the_end(&mut connection, |connection| {
        written.extend(drain(|out| connection.poll_transmit(out)));
    });
    assert_eq!(received(&mut client, &written), ["RESULT"; 10]);
}

#[test]
fn a_writer_outlives_its_reader_and_finishes_with_its_replies() {
    let (connection, mut client) = open(Some(hello(ALL, "")));
    let Ok((mut reader, mut writer)) = connection.split();
    reader.handle_input(Time::ZERO, &wire(&mut client, [text_request()]));
    reader.handle_eof();
    assert_eq!(events(|| reader.poll_event()).1, Some(Error::Closed));
    drop(reader);

    writer.send_game_packet(game_packet(b"bye")).unwrap();
    writer.finish();
    assert_eq!(writer.deliver(&news(b"")), Err(DeliveryError::NotGranted));
    assert!(!writer.has_finished());
    let written = drain(|out| writer.poll_transmit(out));
    assert_eq!(received(&mut client, &written), ["TEXT_REPLY", "game"]);
    assert!(writer.has_finished() && !writer.was_abandoned());
}

#[test]
fn a_plain_connection_gives_its_last_reply_and_ends_when_it_is_dropped() {
    let mut plain = PlainConnection::new(Arc::default(), Role::World);
    let status = plain.session().status().clone();
    for packet in [hello(ALL, "").to_packet(), text_request()] {
        plain.handle_packet(Time::ZERO, packet);
    }
    let name = |reply: server::Reply| Message::decode(&reply.into_packet()).unwrap().name();
    let replies = [(); 3].map(|()| plain.poll_reply().map(name));
    assert_eq!(replies, [Some("HELLO_ACK"), Some("TEXT_REPLY"), None]);
    assert!(!status.has_ended());
    drop(plain);
    assert!(status.has_ended());
}

#[test]
fn a_client_that_finishes_sends_its_queue_at_its_pace_first() {
    let mut sim = Sim::new();
    let [alix, bob] = ["Alix", "Bob"].map(|name| sim.player(name));
    for number in 0..40 {
        sim.client(alix).send_message(p("Demo"), To::Whisper(p("Bob")), &[number]).unwrap();
    }
    sim.connection(alix).send_game_packet(game_packet(b"bye")).unwrap();
    sim.connection(alix).finish();
    assert_eq!(sim.connection(alix).send_game_packet(game_packet(b"")), Err(SendError::NotOpen));
    sim.wait(2000);
    sim.expect_end(alix);
    sim.wait(1000);

    assert_eq!(sim.payloads(bob), (0..40).map(|number| [number]).collect::<Vec<_>>());
    assert!(matches!(sim.server_events(alix)[..], [server::Event::GamePacket(_)]));
    assert_eq!(sim.events(alix), []);
    assert_eq!(sim.ends(alix), [BOTH_CLOSED[1], BOTH_CLOSED[0]]);
}

#[test]
fn a_client_that_finishes_fails_what_waits_for_the_world_or_for_an_answer() {
    let mut sim = Sim::new();
    let alix = sim.connect(Role::World, client::Config::default());
    sim.events(alix);
    sim.set_stalled(alix, true);
    sim.client(alix).send_message(p("Demo"), To::Say, b"").unwrap();
    sim.client(alix).request_texts(TextKind::NpcName, &[1]).unwrap();
    sim.expect_end(alix);
    sim.connection(alix).finish();
    sim.settle();
    let failed: Vec<_> =
        failures(sim.events(alix)).into_iter().map(|(id, _, cause)| (id, cause)).collect();
    assert_eq!(failed, [(1, Cause::Disconnected), (2, Cause::Disconnected)]);
    assert_eq!(sim.ends(alix), [(Side::Client, Error::Closed)]);
}

#[test]
fn a_plain_client_has_more_to_send_until_its_last_packet_is_written() {
    let mut plain = negotiated(ACK);
    (0..16).for_each(|_| _ = plain.session_mut().send_message(p("Demo"), To::Say, b"").unwrap());
    assert_eq!(sent(&mut plain, Time::ZERO).len(), 15);
    assert!(plain.poll_packet(ms(200)).is_some() && plain.has_more_to_send());
    assert!(plain.poll_packet(ms(200)).is_none() && !plain.has_more_to_send());
}

#[test]
fn the_end_waits_for_an_answer_that_the_host_owes_but_not_for_ever() {
    for (delay, cause) in [(9000, Error::Closed), (10_001, Error::OutputAbandoned)] {
        let mut config = server::Config::default();
        config.own_channels = vec![archext::Channel::Server];
        let mut net = Network::new(server::Hub::new(Arc::new(config), 8000.0));
        let alix = net.connect_raw(Role::World);
        net.wait(Duration::ZERO).unwrap();
        net.enter_world(alix, p("Alix")).unwrap();
        let asked = [
            hello(ALL, ""),
            Message::AddonSend {
                request_id: 9,
                prefix: b"Demo",
                channel: 7,
                target: b"",
                payload: b"?",
            },
        ]
        .map(|it| it.to_packet());
        let asked = wire(net.link(alix), asked);
        net.hub.handle_input(alix, Time::ZERO, &asked);
        net.hub.handle_eof(alix);
        net.expect_end(alix);

        let mut happened = net.wait(Duration::from_millis(delay)).unwrap();
        let is_query = |event: &_| matches!(event, Event::Server(_, server::Event::Channel(_)));
        let query = happened.remove(happened.iter().position(is_query).unwrap());
        let Event::Server(_, server::Event::Channel(query)) = query else { unreachable!() };
        query.refuse(archext::ResultCode::NOT_ALLOWED);
        happened.extend(net.wait(Duration::ZERO).unwrap());

        let refusal = link::Event::Packet(Message::Result { request_id: 9, result: 7 }.to_packet());
        let is_refusal = |event: &_| matches!(event, Event::Raw(_, heard) if *heard == refusal);
        assert_eq!(happened.iter().any(is_refusal), cause == Error::Closed);
        assert!(happened
            .iter()
            .any(|it| matches!(it, Event::Ended(_, Side::Server, end) if *end == cause)));
    }
}

#[test]
fn a_client_that_finishes_takes_nothing_new_and_so_comes_to_an_end() {
    let mut sim = Sim::new();
    let (alix, bob) = (sim.player("Alix"), sim.player("Bob"));
    sim.expect_end(alix);
    let say = |sim: &mut Sim| sim.client(alix).send_message(p("Big"), To::Say, b"");
    (0..20).for_each(|_| _ = say(&mut sim).unwrap());
    sim.connection(alix).finish();
    assert_eq!(say(&mut sim), Err(client::SendError::Closing));
    let asked = sim.client(alix).request_texts(archext::TextKind::NpcName, &[1]);
    assert_eq!(asked, Err(client::SendError::Closing));
    sim.wait(1000);
    assert_eq!((sim.ends(alix).len(), sim.messages(bob).len()), (2, 20));
}
