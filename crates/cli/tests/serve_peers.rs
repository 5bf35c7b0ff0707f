//! What `archext serve` does about peers that vanish, stall or flood, and what it logs of them.

mod common;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Instant;

use archext::link::Error;
use archext::wire::{Message, Packet};
use archext::Channel::{Say, Whisper};
use common::{control, Client, Scratch, Server, PATIENCE};

/// A server whose NPC 1 has a name of 60 kB, so that a few requests fill a socket's buffers.
fn server_with_a_long_name(flags: &[&str]) -> Server {
    let scratch = Scratch::new();
    let texts = format!("kind,ref_id,lang,text\nnpc_name,1,,{}\n", "n".repeat(60_000));
    Server::start(&[&["--texts", &scratch.write("texts.csv", texts)], flags].concat())
}

fn long_name_request() -> Packet {
    Message::TextRequest { request_id: 1, text_kind: b"npc_name", text_ids: &[1, 0, 0, 0] }
        .to_packet()
}

fn send_many(client: &mut Client, packet: Packet, count: usize) {
    let frames = client.frame(packet).repeat(count);
    client.socket.write_all(&frames).unwrap();
}

#[test]
fn a_client_that_vanishes_mid_frame_leaves_the_world_after_its_whole_packets() {
    let mut server = Server::start(&[]);
    let [mut ada, mut bob] = ["Ada", "Bob"].map(|name| Client::player(server.world, name));
    let frame = ada.frame(Client::addon_message(Whisper, "Bob", b"bye").to_packet());
    ada.socket.write_all(&[&frame[..], &frame[..20]].concat()).unwrap();
    drop(ada);

    server.wait_for_log("in the middle of a frame");
    bob.send_addon(Whisper, "Ada", b"hi");
    assert_eq!(bob.heard(), ["Ada: bye", "TARGET_OFFLINE"]);
    Client::player(server.world, "Ada");
}

#[test]
fn a_client_that_floods_and_half_closes_gets_every_reply_in_order() {
    let server = server_with_a_long_name(&[]);
    let mut client = Client::extended(server.world, "");
    let round = [control::to_packet("npc 1"), long_name_request(), control::to_packet("ping")];
    let frames = round.map(|packet| client.frame(packet)).concat();
    client.socket.write_all(&frames.repeat(8)).unwrap();
    client.socket.shutdown(Shutdown::Write).unwrap();
    Client::classic(server.world).ok("ping");

    for _ in 0..8 {
        assert_eq!(control::to_text(&client.next_packet().unwrap()).unwrap().len(), 60_003);
        assert_eq!(Message::decode(&client.next_packet().unwrap()).unwrap().name(), "TEXT_REPLY");
        assert_eq!(control::to_text(&client.next_packet().unwrap()), Ok("ok"));
    }
    assert_eq!(client.next_packet(), Err(Error::Closed));
}

#[test]
fn a_client_that_reads_nothing_is_closed_and_an_idle_one_is_not() {
    for request in [control::to_packet("npc 1"), long_name_request()] {
        let mut server = server_with_a_long_name(&["--stall-timeout", "0.2"]);
        let [mut ada, mut idle] = ["Ada", "Bob"].map(|name| Client::player(server.world, name));
        send_many(&mut ada, request, 200);
        server.wait_for_log("closed: the socket took no output for 200ms");
        idle.send_addon(Whisper, "Ada", b"hi");
        assert_eq!(idle.heard(), ["TARGET_OFFLINE"]);
    }
}

#[test]
fn a_recipient_that_never_reads_loses_messages_and_the_others_none() {
    let mut server = server_with_a_long_name(&[]);
    let [mut deaf, mut bob] = ["Deaf", "Bob"].map(|name| Client::player(server.world, name));
    send_many(&mut deaf, control::to_packet("npc 1"), 200);
    // Its socket's buffers are full of names, and this is twice the budget for deliveries.
    for number in 0..80 {
        let mut talker = Client::player(server.world, &format!("Talker{number}"));
        send_many(&mut talker, Client::addon_message(Say, "", &[7; 255]).to_packet(), 20);
        assert_eq!((talker.received().len(), bob.received().len()), (20, 20));
    }
    let line = server.wait_for_log("reads too slowly");
    assert!(line.contains(&deaf.socket.local_addr().unwrap().to_string()), "{line}");
}

#[test]
fn a_declared_size_of_four_gibibytes_ends_only_that_connection() {
    let mut server = Server::start(&[]);
    let [mut liar, mut other] = [(); 2].map(|()| Client::classic(server.world));
    let ping = liar.frame(control::to_packet("ping"));
    liar.socket.write_all(&[&ping[..], b"\xB1\xF2\xFF\xFF\xFF"].concat()).unwrap();
    assert_eq!(liar.next_reply(), "ok");
    assert_eq!(liar.next_packet(), Err(Error::Closed));
    server.wait_for_log("4294967282");
    other.ok("ping");
}

#[test]
fn a_handshake_that_never_ends_is_closed() {
    let mut server = Server::start(&["--handshake-timeout", "0.1"]);
    let mut silent = TcpStream::connect(server.login).unwrap();
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(silent.read_to_end(&mut Vec::new()).unwrap(), 0);
    server.wait_for_log("not complete in time");
}

#[test]
fn abuse_is_logged_by_default_with_the_agreement_and_ignored_packets() {
    let mut server = Server::start(&[]);
    let mut ada = Client::player(server.world, "Ada");
    ada.send(Message::Result { request_id: 1, result: 1 });
    send_many(&mut ada, Client::addon_message(Say, "", b"spam").to_packet(), 40);
    assert!(server.wait_for_log("abuse").contains("from Ada, prefix Test, channel"));
    assert!(server.wait_for_log("agreed").contains("test client"));
    server.wait_for_log("RESULT is meant for the other side");
    server.wait_for_log(&format!("connected peer=world/{}", ada.socket.local_addr().unwrap()));
}

#[test]
fn the_most_verbose_log_has_no_payload_no_key_and_no_raw_text_of_a_peer() {
    let mut server = Server::start(&["--log-level", "trace"]);
    let mut client = Client::classic(server.world);
    let (payload, unruly) = (b"MARKED-PAYLOAD", "A\x1B[2J\nforged");
    client.send_addon(Say, "", payload);
    client.send(Message::Hello {
        version_major: 1,
        version_minor: 2,
        software: unruly.as_bytes(),
        capabilities: format!("addon-msg/1;{unruly}/1").as_bytes(),
        language: unruly.as_bytes(),
    });
    client.enter(unruly);
    client.send_packet(Packet::new(0x02, payload));
    client.send_packet(Packet::new(0xAC, payload));
    send_many(&mut client, Client::addon_message(Say, "", payload).to_packet(), 40);
    client.received();
    drop(client);
    for expected in ["control packet", "abuse", "closed"] {
        server.wait_for_log(expected);
    }

    let log = server.stop();
    assert!(!log.contains('\x1B') && !log.contains("\nforged"), "{log}");
    let squeezed = log.to_lowercase().replace([' ', ','], "");
    for secret in [&payload[..6], &Client::KEY[..6]] {
        let spell = |spell: fn(&u8) -> String| secret.iter().map(spell).collect::<String>();
        for spelling in [
            spell(|byte| char::from(*byte).to_lowercase().to_string()),
            spell(|byte| format!("{byte:02x}")),
            spell(u8::to_string),
        ] {
            assert!(!squeezed.contains(&spelling), "{spelling} is in {log}");
        }
    }
}

#[test]
fn repeats_are_limited_for_one_connection_and_for_all_and_hide_no_abuse() {
    let mut server = Server::start(&[]);
    let started = Instant::now();
    let mut first = None;
    for _ in 0..100 {
        let mut client = Client::classic(server.world);
        first.get_or_insert(client.socket.local_addr().unwrap().to_string());
        send_many(&mut client, Packet::new(0x02, &[]), 50);
        client.ok("ping");
    }
    let mut ada = Client::player(server.world, "Ada");
    send_many(&mut ada, Client::addon_message(Say, "", b"").to_packet(), 40);
    server.wait_for_log("abuse");

    let log = server.stop();
    let periods = 2 + (started.elapsed().as_secs() / 10) as usize;
    let ignored = || log.lines().filter(|line| line.contains("ignored a packet"));
    let first = first.unwrap();
    assert!((100..=100 * periods).contains(&ignored().count()), "{log}");
    assert!((10..=20).contains(&ignored().filter(|line| line.ends_with(&first)).count()), "{log}");
}

#[test]
fn the_servers_key_differs_for_each_connection() {
    let server = Server::start(&[]);
    let [first, second] = [(); 2].map(|()| {
        let mut client = Client::classic(server.world);
        client.send_packet(control::to_packet("ping"));
        let mut encrypted_reply = [0; 32];
        client.socket.read_exact(&mut encrypted_reply).unwrap();
        encrypted_reply
    });
    assert_ne!(first, second);
}
