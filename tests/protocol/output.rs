//! Waiting output: its three budgets, on a whole connection and on its halves.

use std::sync::Arc;

use archext::client::To;
use archext::link::{self, Link, SendError};
use archext::server::{
    Connection, Delivery, DeliveryError, Event, HubError, Output, Reader, Writer,
};
use archext::wire::{Message, Packet};
use archext::{Channel, Limits, Role, Time};

use crate::script::ALL;
use crate::sim::{addon_send, drain, events, game_packet, hello, key, p, server_config, Sim};

/// RESULT takes 30 bytes, so the fourth exceeds this.
const REPLY_BUDGET: usize = 90;

pub(crate) fn news(payload: &[u8]) -> Delivery {
    Delivery::from_server(Limits::default(), p("AC.News"), Channel::Say, None, payload).unwrap()
}

pub(crate) fn refused() -> Packet {
    Message::SetLanguage { request_id: 1, language: b"" }.to_packet()
}

pub(crate) fn wire(client: &mut Link, packets: impl IntoIterator<Item = Packet>) -> Vec<u8> {
    packets.into_iter().for_each(|packet| client.send(packet).unwrap());
    drain(|out| client.poll_transmit(out))
}

pub(crate) fn received(client: &mut Link, bytes: &[u8]) -> Vec<&'static str> {
    client.handle_input(Time::ZERO, bytes);
    let name = |event| match event {
        link::Event::Packet(packet) => {
            Message::decode(&packet).map_or("game", |message| message.name())
        }
        _ => "handshake",
    };
    let (seen, end) = events(|| client.poll_event());
    assert_eq!(end, None);
    seen.into_iter().map(name).collect()
}

/// An open connection with small budgets, and its client, which has sent `first`.
pub(crate) fn open(first: Option<Message<'_>>) -> (Connection, Link) {
    let mut config = server_config();
    (config.link.reply_budget, config.link.delivery_budget, config.link.max_paused_input) =
        (REPLY_BUDGET, 0, 84);
    let mut client = Link::client(&config.link, key(1), Time::ZERO);
    let mut connection = Connection::new(Arc::new(config), Role::World, key(2), Time::ZERO);
    for first in [None, None, first] {
        connection
            .handle_input(Time::ZERO, &wire(&mut client, first.map(|first| first.to_packet())));
        events(|| connection.poll_event());
        received(&mut client, &drain(|out| connection.poll_transmit(out)));
    }
    events(|| connection.poll_event());
    (connection, client)
}

/// Does what a reading task does, and gives the events.
fn read(reader: &mut Reader, writer: &mut Writer) -> Vec<Event> {
    let mut seen = Vec::new();
    while let Some(output) = reader.poll_output().unwrap() {
        match output {
            Output::Reply(reply) => writer.send_reply(reply),
            Output::Event(event) => seen.push(event),
        }
    }
    seen
}

#[test]
fn game_packets_pass_untouched_and_in_order_with_extension_events() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    let mut odd = Packet::new(0xFF, b"\x6B\xD6").as_bytes().to_vec();
    odd[6..19].fill(0x55);
    let odd = Packet::from_bytes(odd).unwrap();

    sim.connection(alix).send_game_packet(odd.clone()).unwrap();
    sim.hub.send_game_packet(alix, odd.clone()).unwrap();
    sim.hub.deliver(alix, &news(b"")).unwrap();
    sim.hub.send_game_packet(alix, odd.clone()).unwrap();
    sim.settle();

    assert!(matches!(&sim.server_events(alix)[..], [Event::GamePacket(got)] if *got == odd));
    let seen = sim.events(alix);
    let game = archext::client::Event::GamePacket(odd);
    assert!(
        matches!(&seen[..], [first, archext::client::Event::Message(_), last] if *first == game && *last == game)
    );
}

#[test]
fn a_hosts_reaction_to_one_packet_applies_to_the_next_of_the_same_read() {
    let (mut connection, mut client) = open(Some(hello(ALL, "")));
    let packets = [game_packet(b"enter"), addon_send("Demo", 2, b"", b"").to_packet()];
    connection.handle_input(Time::ZERO, &wire(&mut client, packets));
    assert!(matches!(connection.poll_event(), Ok(Some(Event::GamePacket(_)))));
    connection.session_mut().enter_world();
    let Ok(Some(Event::Relay(request))) = connection.poll_event() else { panic!() };
    assert_eq!(
        format!("{request:?}"),
        "RelayRequest { request_id: 7, channel: 2, payload_len: 0, .. }"
    );
}

#[test]
fn a_slow_reader_loses_deliveries_past_256_kib_and_the_others_lose_nothing() {
    let mut sim = Sim::new();
    let [alix, slow] = ["Alix", "Slow"].map(|name| sim.player(name));
    sim.set_reads(slow, false);
    for _ in 0..900 {
        sim.send(alix, To::Say, &[0; 255]);
        sim.wait(110);
    }
    sim.set_reads(slow, true);
    // One is in the `WriteBuffer`, and one takes the queue over its budget.
    let admitted = (256 << 10) / 305 + 2;
    assert_eq!([alix, slow].map(|id| sim.messages(id).len()), [900, admitted]);
    let count = |event| if let Event::DeliveriesDropped(count) = event { count } else { 0 };
    assert_eq!(sim.server_events(slow).into_iter().map(count).sum::<u64>(), 900 - admitted as u64);

    sim.send(alix, To::Say, b"again");
    assert_eq!(sim.payloads(slow), [b"again"]);
}

#[test]
fn game_packets_past_1_mib_are_the_callers_error_and_starve_nothing_else() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    sim.set_reads(alix, false);
    let kib = game_packet(&[0; 1004]);
    assert_eq!(
        (0..2000).take_while(|_| sim.hub.send_game_packet(alix, kib.clone()).is_ok()).count(),
        1025
    );
    assert_eq!(sim.hub.send_game_packet(alix, kib.clone()), Err(HubError::Send(SendError::Full)));
    sim.hub.deliver(alix, &news(b"")).unwrap();
    sim.send_raw(alix, refused());
    sim.set_reads(alix, true);
    assert_eq!(sim.packets(alix).len(), 1025 + 2);
    assert_eq!(sim.hub.send_game_packet(alix, kib), Ok(()));
}

#[test]
fn the_default_budget_for_replies_is_256_kib() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    sim.set_reads(alix, false);
    let answered = (0..9000).take_while(|_| {
        sim.send_raw(alix, refused());
        sim.hub.wants_input(alix)
    });
    // The first reply is in the `WriteBuffer`.
    assert_eq!(answered.count(), (256 << 10) / 30 + 1);
    (0..10).for_each(|_| sim.send_raw(alix, refused()));
    sim.set_reads(alix, true);
    assert_eq!(sim.packets(alix).len(), (256 << 10) / 30 + 12);
}

#[test]
fn unread_replies_pause_parsing_until_they_are_drained() {
    let (mut connection, mut client) = open(Some(hello(ALL, "")));
    connection.handle_input(Time::ZERO, &wire(&mut client, vec![refused(); 10]));
    for (answered, wants_input) in [(4, false), (4, false), (2, true)] {
        events(|| connection.poll_event());
        let replies = drain(|out| connection.poll_transmit(out));
        assert_eq!(received(&mut client, &replies).len(), answered);
        assert_eq!(
            connection.wants_input(),
            wants_input,
            "not while whole frames wait to be parsed"
        );
    }
}

#[test]
fn a_host_that_reads_on_regardless_cannot_be_filled_up() {
    let (mut connection, mut client) = open(Some(hello(ALL, "")));
    // A frame has 42 bytes. Three are answered before the pause. The largest frame and 84 bytes
    // more may wait, and the next frame is the last taken.
    let taken = 3 + ((64 << 10) + 84) / 42 + 1;
    let mut ends = (0..2000).map(|_| {
        connection.handle_input(Time::ZERO, &wire(&mut client, [refused()]));
        events(|| connection.poll_event()).1
    });
    assert_eq!(ends.position(|end| end == Some(link::Error::NotReading)), Some(taken));
    assert_eq!(received(&mut client, &drain(|out| connection.poll_transmit(out))).len(), 4);
    assert_eq!(connection.deliver(&news(b"")), Err(DeliveryError::NotGranted));
}

#[test]
fn drops_are_counted_and_reported_once() {
    let (mut connection, _) = open(Some(hello(ALL, "")));
    connection.deliver(&news(b"")).unwrap();
    for (totals, reported) in [(1..3, 2), (3..4, 1)] {
        totals.for_each(|total| {
            assert_eq!(connection.deliver(&news(b"")), Err(DeliveryError::Dropped { total }))
        });
        assert!(
            matches!(events(|| connection.poll_event()).0[..], [Event::DeliveriesDropped(count)] if count == reported)
        );
    }
}

#[test]
fn what_a_call_on_the_session_leaves_is_output_at_once() {
    let (mut connection, mut client) = open(Some(hello(ALL, "")));
    connection.session_mut().authenticate(Some(p("de")));
    assert!(!connection.has_output());
    connection.session_mut().enter_world();
    connection.session_mut().enter_world();
    assert!(connection.has_output());
    assert_eq!(
        received(&mut client, &drain(|out| connection.poll_transmit(out))),
        ["LANGUAGE_ACK"]
    );
}

#[test]
fn a_writer_delivers_nothing_ahead_of_hello_ack() {
    let (connection, mut client) = open(None);
    let Ok((mut reader, mut writer)) = connection.split();
    reader.handle_input(Time::ZERO, &wire(&mut client, [hello(ALL, "").to_packet()]));
    assert_eq!(writer.deliver(&news(b"")), Err(DeliveryError::NotGranted));
    assert_eq!(writer.send_game_packet(refused()), Err(SendError::ReservedType(0xAC)));
    assert!(!writer.has_output());

    assert!(matches!(reader.poll_event(), Ok(Some(Event::Negotiated(_)))));
    writer.deliver(&news(b"")).unwrap();
    writer.send_game_packet(game_packet(b"")).unwrap();
    assert_eq!(
        received(&mut client, &drain(|out| writer.poll_transmit(out))),
        ["HELLO_ACK", "ADDON_RECV", "game"]
    );
}

#[test]
fn a_reader_pauses_on_its_writers_backlog_and_draining_lets_it_go_on() {
    let (connection, mut client) = open(Some(hello(ALL, "")));
    let (mut reader, mut writer) = connection.split().unwrap();
    reader.handle_input(Time::ZERO, &wire(&mut client, vec![refused(); 6]));
    for (answered, wants_input) in [(4, false), (2, true)] {
        read(&mut reader, &mut writer);
        assert_eq!(reader.wants_input(), wants_input);
        assert_eq!(received(&mut client, &drain(|out| writer.poll_transmit(out))).len(), answered);
    }
    reader.handle_eof();
    assert_eq!(reader.poll_output().err(), Some(link::Error::Closed));
}

#[test]
fn no_event_follows_an_error_though_the_database_answers_late() {
    let (mut connection, _) = open(None);
    connection.handle_eof();
    assert_eq!(connection.poll_event().unwrap_err(), link::Error::Closed);
    connection.session_mut().authenticate(Some(p("en")));
    assert_eq!(connection.poll_event().unwrap_err(), link::Error::Closed);

    let (mut reader, _) = open(None).0.split().unwrap();
    reader.handle_eof();
    assert_eq!(reader.poll_output().unwrap_err(), link::Error::Closed);
    reader.session_mut().authenticate(Some(p("en")));
    assert_eq!(reader.poll_output().unwrap_err(), link::Error::Closed);
}

#[test]
fn a_reader_whose_writer_is_gone_reads_on_to_its_end() {
    let (connection, mut client) = open(Some(hello(ALL, "")));
    let (mut reader, mut writer) = connection.split().unwrap();
    reader.handle_input(Time::ZERO, &wire(&mut client, vec![refused(); 6]));
    read(&mut reader, &mut writer);
    drop(writer);
    reader.handle_eof();
    assert_eq!(events(|| reader.poll_output()).1, Some(link::Error::Closed));
}

#[test]
fn requests_are_charged_by_when_they_arrived_however_late_the_host_polls() {
    // SET_LANGUAGE has 20 tokens, and gains one every 500 ms.
    for (interval, throttled) in [(500, 0), (250, 5)] {
        let (mut connection, mut client) = open(Some(hello(ALL, "")));
        let request = Message::SetLanguage { request_id: 1, language: b"fr" }.to_packet();
        connection.handle_input(Time::ZERO, &wire(&mut client, vec![request.clone(); 20]));
        for step in 1..=10 {
            connection.handle_input(
                Time::from_millis(step * interval),
                &wire(&mut client, [request.clone()]),
            );
        }
        connection.handle_input(Time::from_millis(60_000), &[]);
        let mut answers = Vec::new();
        for _ in 0..30 {
            events(|| connection.poll_event());
            answers.extend(received(&mut client, &drain(|out| connection.poll_transmit(out))));
        }
        assert_eq!(answers.iter().filter(|&&name| name == "RESULT").count(), throttled);
        assert_eq!(answers.len(), 30);
    }
}

#[test]
fn a_host_can_take_a_reply_ahead_of_the_events() {
    let (mut reader, _writer) = open(Some(hello(ALL, ""))).0.split().unwrap();
    reader.session_mut().authenticate(Some(p("de")));
    reader.session_mut().enter_world();
    assert_eq!(
        Message::decode(&reader.poll_reply().unwrap().into_packet()).unwrap().name(),
        "LANGUAGE_ACK"
    );
    assert!(matches!(reader.poll_output(), Ok(Some(Output::Event(Event::LanguageChanged(_))))));
}
