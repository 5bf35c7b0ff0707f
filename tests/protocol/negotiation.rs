//! §4: HELLO, HELLO_ACK, classic mode and the tables fingerprint.

use std::sync::Arc;
use std::time::Duration;

use archext::client::{self, Event, Mode, SendError, To};
use archext::server::{self, Delivery, DeliveryError, Grant, HubError};
use archext::wire::{DecodeError, Field, Fields, Message, Packet};
use archext::{link, Capabilities, Channel, Ignored, Limits, Role, Tables, Time, Version};

use crate::script::{happened, negotiated, negotiated_with, receive, waiting, Ack, ACK, ALL};
use crate::sim::{addon_send, drain, events, game_packet, hello, key, ms, p, server_config, Sim};

fn fields(packet: &Packet) -> Vec<u8> {
    Fields::new(packet).unwrap().map(|field| field.unwrap().0 as u8).collect()
}

fn ignored(events: Vec<server::Event>) -> Vec<Ignored> {
    let reason =
        |event| if let server::Event::Ignored(reason) = event { Some(reason) } else { None };
    events.into_iter().filter_map(reason).collect()
}

/// A client whose HELLO went out at time zero, and the bytes of the server's answer.
fn awaiting_ack() -> (client::Connection, Vec<u8>) {
    let mut server =
        server::Connection::new(Arc::new(server_config()), Role::World, key(2), Time::ZERO);
    let mut client = client::Connection::new(client::Config::default());
    client.connect(Role::World, key(1), Time::ZERO);
    let mut down = Vec::new();
    for _ in 0..3 {
        client.handle_input(Time::ZERO, &down);
        events(|| client.poll_event());
        server.handle_input(Time::ZERO, &drain(|out| client.poll_transmit(Time::ZERO, out)));
        events(|| server.poll_event());
        down = drain(|out| server.poll_transmit(out));
    }
    (client, down)
}

#[test]
fn each_connection_negotiates_on_its_own() {
    let mut sim = Sim::with(|config| config.software = "Server 9".into());
    for role in [Role::Login, Role::World] {
        let id = sim.connect(role, client::Config::default());
        let [Event::Connected, Event::Negotiated(agreement)] = &sim.events(id)[..] else {
            panic!()
        };
        assert_eq!(
            (agreement.software.as_str(), agreement.version),
            ("Server 9", Version::CURRENT)
        );
        assert_eq!(
            (&agreement.capabilities, agreement.limits),
            (&Capabilities::default(), Limits::default())
        );
        assert_eq!(sim.client(id).agreement(), Some(agreement));
        assert_eq!((sim.client(id).mode(), sim.client(id).role()), (Mode::Negotiated, Some(role)));

        let [server::Event::Connected, server::Event::Negotiated(said)] =
            &sim.server_events(id)[..]
        else {
            panic!()
        };
        assert!(said.grant.addon_messages() && said.grant.language());
        assert_eq!(
            (said.software.as_str(), said.version),
            (concat!("archext ", env!("CARGO_PKG_VERSION")), Version::CURRENT)
        );
    }
}

#[test]
fn an_unknown_capability_is_ignored_and_the_lower_version_is_granted() {
    let mut sim = Sim::new();
    let id = sim.connect_raw(Role::World);
    let ack = sim.exchange(id, hello("saved-vars/1;addon-msg/7", ""));
    assert!(matches!(
        Message::decode(&ack[0]),
        Ok(Message::HelloAck { capabilities: b"addon-msg/1", .. })
    ));
}

#[test]
fn hello_ack_always_has_the_versions_and_limits_and_the_rest_only_if_granted() {
    let cases = [
        ("", &[0, 2, 3, 4, 6, 7, 8][..]),
        ("addon-msg/1", &[0, 2, 3, 4, 5, 6, 7, 8]),
        ("language/1", &[0, 2, 3, 4, 5, 6, 7, 8, 16, 17]),
        ("client-tables/1", &[0, 2, 3, 4, 5, 6, 7, 8, 21]),
    ];
    let mut sim = Sim::with(|config| config.tables_fingerprint = Some(p("sha256:00")));
    for (asked, expected) in cases {
        let id = sim.connect_raw(Role::World);
        assert_eq!(fields(&sim.exchange(id, hello(asked, "fr"))[0]), expected);
    }
}

#[test]
fn a_second_hello_is_ignored() {
    let mut sim = Sim::new();
    let id = sim.connect_raw(Role::World);
    sim.exchange(id, hello("", ""));
    assert_eq!(sim.exchange(id, hello(ALL, "de")), []);
    assert_eq!(ignored(sim.server_events(id)), [Ignored::Repeated("HELLO")]);
    assert_eq!(sim.hub.session(id).unwrap().grant(), Grant::NONE);
}

#[test]
fn a_connection_that_sent_no_hello_never_receives_0xac() {
    let mut sim = Sim::new();
    let (alix, classic) = (sim.player("Alix"), sim.connect_raw(Role::World));
    sim.hub.authenticate(classic, Some(p("de")));
    sim.enter(classic, "Old");
    sim.send(alix, To::Say, b"");
    sim.send(alix, To::Whisper(p("Old")), b"");
    let own = Delivery::from_server(Limits::default(), p("AC.x"), Channel::Say, None, b"").unwrap();
    assert_eq!(sim.hub.deliver(classic, &own), Err(HubError::Delivery(DeliveryError::NotGranted)));
    let smuggled = sim.hub.send_game_packet(classic, ACK.to_packet());
    assert_eq!(smuggled, Err(HubError::Send(link::SendError::ReservedType(0xAC))));

    sim.send_raw(classic, addon_send("", 1, b"", b"").to_packet());
    sim.send_raw(classic, Message::SetLanguage { request_id: 1, language: b"?" }.to_packet());
    sim.send_raw(
        classic,
        Message::TextRequest { request_id: 2, text_kind: b"", text_ids: b"" }.to_packet(),
    );
    assert_eq!(sim.packets(classic), []);
    assert_eq!(
        ignored(sim.server_events(classic)),
        ["ADDON_SEND", "SET_LANGUAGE", "TEXT_REQUEST"].map(Ignored::NotNegotiated)
    );
}

#[test]
fn a_hello_after_entry_is_attached_to_the_character() {
    let mut sim = Sim::new();
    let (alix, late) = (sim.player("Alix"), sim.classic_player("Late"));
    sim.exchange(late, hello(ALL, ""));
    sim.send(alix, To::Whisper(p("Late")), b"hi");
    assert!(matches!(
        Message::decode(&sim.packets(late)[0]),
        Ok(Message::AddonRecv { payload: b"hi", .. })
    ));
}

#[test]
fn a_packet_that_makes_no_sense_is_reported_and_the_connection_goes_on() {
    let mut sim = Sim::new();
    let id = sim.raw_player("Alix");
    for packet in [Packet::new(0xAC, &[1]), Packet::new(0xAC, &[1, 0, 0, 0, 200]), ACK.to_packet()]
    {
        sim.send_raw(id, packet);
    }
    let expected = [
        DecodeError::FlagsCutShort.into(),
        DecodeError::UnknownOperation(200).into(),
        Ignored::WrongSide("HELLO_ACK"),
    ];
    assert_eq!(ignored(sim.server_events(id)), expected);
    assert_eq!(sim.exchange(id, addon_send("Demo", 2, b"", b"")).len(), 1);
}

#[test]
fn the_client_reports_what_makes_no_sense_too() {
    let mut plain = negotiated(Ack { capabilities: "", ..ACK });
    let cases = [
        (hello("", "").to_packet(), Ignored::WrongSide("HELLO")),
        (ACK.to_packet(), Ignored::Repeated("HELLO_ACK")),
        (Packet::new(0xAC, &[1]), DecodeError::FlagsCutShort.into()),
        (Packet::new(0xAC, &[1, 0, 0, 0, 3]), Ignored::NotGranted("ADDON_RECV")),
        (Packet::new(0xAC, &[1, 0, 0, 0, 4]), Ignored::Invalid(Field::Result)),
        (Packet::new(0xAC, &[1, 0, 0, 0, 6]), Ignored::NotGranted("LANGUAGE_ACK")),
        (Packet::new(0xAC, &[1, 0, 0, 0, 8]), Ignored::NotGranted("TEXT_REPLY")),
    ];
    for (packet, reason) in cases {
        plain.handle_packet(Time::ZERO, packet);
        assert_eq!(happened(&mut plain), [Event::Ignored(reason)]);
    }
}

#[test]
fn an_unknown_handshake_operation_reaches_either_host_as_an_event() {
    let unknown = Packet::new(0x48, &[1, 9]);
    let mut server =
        server::Connection::new(Arc::new(server_config()), Role::World, key(2), Time::ZERO);
    server.handle_input(Time::ZERO, unknown.as_bytes());
    assert_eq!(ignored(events(|| server.poll_event()).0), [Ignored::UnknownHandshakeOperation(9)]);
    let (mut client, _) = awaiting_ack();
    client.handle_input(Time::ZERO, unknown.as_bytes());
    assert_eq!(
        client.poll_event(),
        Ok(Some(Event::Ignored(Ignored::UnknownHandshakeOperation(9))))
    );
}

#[test]
fn without_an_answer_in_3_seconds_the_client_is_classic_for_good() {
    let (mut client, ack) = awaiting_ack();
    client.handle_timeout(ms(3000));
    assert_eq!((client.poll_event(), client.session().mode()), (Ok(None), Mode::Waiting));
    let deadline = client.poll_timeout().unwrap();
    assert_eq!(deadline - ms(3000), Duration::from_nanos(1));
    client.handle_timeout(deadline);
    assert_eq!(client.session().mode(), Mode::Classic);
    client.handle_input(deadline, &ack);
    assert_eq!(
        events(|| client.poll_event()).0,
        [Event::Classic, Event::Ignored(Ignored::NotNegotiated("HELLO_ACK"))]
    );
    assert_eq!((client.session().mode(), client.poll_timeout()), (Mode::Classic, None));
    assert_eq!(
        client.session_mut().send_message(p("Demo"), To::Say, b""),
        Err(SendError::NotGranted)
    );
}

#[test]
fn a_hello_ack_counts_if_it_is_handed_in_before_the_timeout_is_declared() {
    let late_calls: [fn(&mut client::Connection); 3] = [
        |client| client.handle_timeout(ms(9000)),
        |client| client.handle_input(ms(9000), &[]),
        |client| _ = drain(|out| client.poll_transmit(ms(9000), out)),
    ];
    for late_call in late_calls {
        for (told, expected) in [(3000, Mode::Negotiated), (3001, Mode::Classic)] {
            let (mut client, ack) = awaiting_ack();
            client.handle_timeout(ms(told));
            drain(|out| client.poll_transmit(ms(3500), out));
            client.handle_input(ms(3500), &ack);
            late_call(&mut client);
            events(|| client.poll_event());
            assert_eq!(client.session().mode(), expected);
        }
    }
}

#[test]
fn the_3_seconds_start_when_hello_is_written() {
    let mut plain = client::PlainConnection::new(client::Config::default());
    assert_eq!(plain.session().mode(), Mode::Offline);
    plain.handle_connect(Role::World);
    plain.handle_timeout(ms(4000));
    [4000, 5000, 6000].into_iter().for_each(|now| _ = plain.poll_packet(ms(now)));
    assert_eq!(plain.poll_timeout(), Some(ms(8000) + Duration::from_nanos(1)));
}

#[test]
fn game_traffic_does_not_wait_for_hello_ack() {
    let (mut client, _) = awaiting_ack();
    client.send_game_packet(game_packet(b"up")).unwrap();
    assert_eq!(drain(|out| client.poll_transmit(Time::ZERO, out)).len(), 34);

    let mut plain = waiting(client::Config::default());
    plain.handle_packet(ms(1), game_packet(b"down"));
    assert_eq!(happened(&mut plain), [Event::GamePacket(game_packet(b"down"))]);
    let early = receive(&mut plain, ms(2), Message::Result { request_id: 1, result: 3 });
    assert_eq!(
        (early, plain.session().mode()),
        (vec![Event::Ignored(Ignored::NotNegotiated("RESULT"))], Mode::Waiting)
    );
}

#[test]
fn a_client_with_extensions_off_is_classic_at_once_and_sends_no_hello() {
    let mut config = client::Config::default();
    config.extensions = false;
    let mut sim = Sim::new();
    let id = sim.connect(Role::World, config);
    assert_eq!(sim.events(id), [Event::Connected, Event::Classic]);
    assert!(matches!(sim.server_events(id)[..], [server::Event::Connected]));
    assert_eq!(
        sim.connection(id).send_game_packet(ACK.to_packet()),
        Err(link::SendError::ReservedType(0xAC))
    );
}

#[test]
fn the_client_keeps_only_what_it_asked_for_at_a_version_it_knows() {
    let plain = negotiated(Ack {
        capabilities: "saved-vars/1;language/2;addon-msg/1",
        fingerprint: "x",
        ..ACK
    });
    let agreement = plain.session().agreement().unwrap();
    assert_eq!(agreement.capabilities.to_string(), "addon-msg/1");
    assert_eq!(
        (agreement.language, &agreement.languages[..], &agreement.tables_fingerprint),
        (None, &[][..], &None)
    );
}

#[test]
fn a_peers_software_is_cut_to_64_bytes_and_read_lossily() {
    let software = [b"a".repeat(63), "é".into()].concat();
    let plain = negotiated(Ack { software: &software, ..ACK });
    assert_eq!(plain.session().agreement().unwrap().software.as_str(), "a".repeat(63) + "\u{FFFD}");
}

#[test]
fn our_own_software_is_cut_at_a_character() {
    let mut sim = Sim::with(|config| config.software = ("a".repeat(63) + "é").as_str().into());
    let id = sim.connect(Role::Login, client::Config::default());
    assert_eq!(sim.client(id).agreement().unwrap().software.as_str(), "a".repeat(63));
}

#[test]
fn fingerprints_are_the_same_different_not_announced_or_not_local() {
    let cases = [
        ("sha256:AB", Some("SHA256:ab"), Tables::Same),
        ("sha256:ab", Some("sha256:ac"), Tables::Different),
        ("", Some("sha256:ab"), Tables::NoneAnnounced),
        ("not valid", Some("sha256:ab"), Tables::NoneAnnounced),
        ("", None, Tables::NoneAnnounced),
        ("sha256:ab", None, Tables::NoneLocal),
    ];
    for (fingerprint, local, expected) in cases {
        let mut config = client::Config::default();
        config.tables_fingerprint = local.map(p);
        assert_eq!(
            negotiated_with(config, Ack { fingerprint, ..ACK })
                .session()
                .agreement()
                .unwrap()
                .tables,
            expected
        );
    }
}

#[test]
fn a_server_with_no_fingerprint_still_grants_client_tables() {
    let mut sim = Sim::new();
    let id = sim.connect(Role::World, client::Config::default());
    let agreement = sim.client(id).agreement().unwrap();
    assert!(agreement.capabilities.contains(Capabilities::CLIENT_TABLES));
    assert_eq!(agreement.tables, Tables::NoneAnnounced);
}

#[test]
fn a_new_connection_may_start_its_clock_anew() {
    let mut plain = waiting(client::Config::default());
    plain.handle_timeout(ms(3_600_000));
    plain.handle_connect(Role::World);
    crate::script::sent(&mut plain, Time::ZERO);
    plain.handle_timeout(ms(3001));
    assert_eq!(plain.session().mode(), Mode::Classic);
}

#[test]
fn what_an_earlier_socket_left_unwritten_is_not_sent_on_the_next() {
    let (mut client, mut out) = (awaiting_ack().0, archext::WriteBuffer::new());
    client.send_game_packet(game_packet(b"")).unwrap();
    client.poll_transmit(Time::ZERO, &mut out);
    client.connect(Role::World, key(1), Time::ZERO);
    client.poll_transmit(Time::ZERO, &mut out);
    assert_eq!(out.len(), 22, "REQUEST alone");
}
