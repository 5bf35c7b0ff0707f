//! The sandbox's control packets, on the real binary.

mod common;

use archext::wire::{Message, Packet};
use archext::Channel::{self, Guild, Party, Say, Whisper};
use common::{Client, Server};

const NOTHING: [&str; 0] = [];

#[track_caller]
fn assert_refused(client: &mut Client, command: &str, reason: &str) {
    let reply = client.command(command);
    assert!(reply.starts_with("error ") && reply.contains(reason), "{command:?} gave {reply:?}");
}

/// Sends `hi`, and gives what the sender hears. By then the others have it queued too.
fn greet(sender: &mut Client, channel: Channel, target: &str) -> Vec<String> {
    sender.send_addon(channel, target, b"hi");
    sender.heard()
}

fn ada_and_bob(server: &Server) -> [Client; 2] {
    ["Ada", "Bob"].map(|name| Client::player(server.world, name))
}

#[test]
fn a_control_packet_is_flags_a_length_and_text_both_ways() {
    let server = Server::start(&[]);
    for address in [server.login, server.world] {
        let mut client = Client::classic(address);
        client.send_packet(Packet::new(0x7E, b"\x01\x04\0\0\0ping"));
        assert_eq!(client.next_packet(), Ok(Packet::new(0x7E, b"\x01\x02\0\0\0ok")));
    }
}

#[test]
fn a_malformed_control_packet_gets_an_error_and_another_type_nothing() {
    let server = Server::start(&[]);
    let mut client = Client::classic(server.world);
    for (body, reason) in [
        (&b"\0"[..], "unknown command"),
        (b"\x01\x04\0", "cut short"),
        (b"\x01\xFF\xFF\xFF\xFFping", "cut short"),
        (b"\x01\x01\0\0\0\xC3", "not UTF-8"),
    ] {
        client.send_packet(Packet::new(0x7E, body));
        let reply = client.next_reply();
        assert!(reply.starts_with("error ") && reply.contains(reason), "{reply}");
    }
    client.send_packet(Packet::new(0x02, b"\x01\x04\0\0\0dance"));
    assert_eq!(client.heard(), NOTHING);
}

#[test]
fn bad_arguments_are_errors_that_name_the_cause() {
    let server = Server::start(&[]);
    let mut client = Client::player(server.world, "Ada");
    for (command, reason) in [
        ("dance", "unknown command"),
        ("ping now", "no argument"),
        ("leave now", "no argument"),
        ("auth", "1 to 64"),
        (&format!("auth {}", "a".repeat(65)), "1 to 64"),
        ("enter", "1 to 48"),
        (&format!("enter {}", "a".repeat(49)), "1 to 48"),
        ("enter 日本", "Windows-1252"),
        ("move 1", "two numbers"),
        ("move 1 2 3", "two numbers"),
        ("move NaN 0", "finite"),
        ("move 0 1e999", "finite"),
        ("party -1", "whole number"),
        ("guild", "whole number"),
        ("ban", "1 to 48"),
        ("unban", "1 to 48"),
        ("ignore", "1 to 48"),
        ("npc 4294967296", "id"),
    ] {
        assert_refused(&mut client, command, reason);
    }
    client.ok("  move\t-1.5   1e300\r\n");
}

#[test]
fn commands_are_refused_out_of_their_order() {
    let server = Server::start(&[]);
    let mut login = Client::classic(server.login);
    login.ok("auth ada");
    assert_refused(&mut login, "enter Ada", "login port");

    let mut client = Client::classic(server.world);
    assert_refused(&mut client, "enter Ada", "not authenticated");
    for command in ["leave", "move 0 0", "party 1", "guild 1", "ignore Bob"] {
        assert_refused(&mut client, command, "not in the world");
    }
    client.enter("Ada");
    assert_refused(&mut client, "enter Bob", "already in the world");
    assert_refused(&mut client, "auth bob", "already in the world");
}

#[test]
fn a_name_is_in_use_in_any_case_until_its_player_leaves() {
    let server = Server::start(&[]);
    let [mut first, mut second] = [(); 2].map(|()| Client::extended(server.world, ""));
    let cid = first.enter("Zoé Doe");
    second.ok("auth Zoé Doe");
    assert_refused(&mut second, "enter ZOÉ DOE", "in use");
    first.ok("leave");
    assert_ne!(second.enter("ZOÉ DOE"), cid);
    assert_eq!(greet(&mut first, Say, ""), NOTHING);
    assert_eq!(second.heard(), NOTHING);
}

#[test]
fn a_whisper_carries_the_cid_that_enter_gave() {
    let server = Server::start(&[]);
    let mut bob = Client::player(server.world, "Bob");
    let mut ada = Client::extended(server.world, "");
    let sender_cid = ada.enter("Ada");
    ada.send_addon(Whisper, "BOB", b"\0\xFF");
    let expected = Message::AddonRecv {
        prefix: b"Test",
        channel: Whisper.code(),
        target: b"Bob",
        sender_cid,
        sender_name: b"Ada",
        payload: b"\0\xFF",
    };
    assert_eq!(bob.next_packet(), Ok(expected.to_packet()));
}

#[test]
fn say_reaches_the_view_radius_and_no_further() {
    for (flags, edge) in [(&[][..], "4800 -6400"), (&["--view-radius", "5"], "3 -4")] {
        let server = Server::start(flags);
        let [mut ada, mut bob] = ada_and_bob(&server);
        bob.ok(&format!("move {edge}"));
        assert_eq!(greet(&mut ada, Say, ""), ["Ada: hi"]);
        assert_eq!(bob.heard(), ["Ada: hi"]);
        bob.ok(&format!("move {edge}.01"));
        assert_eq!(greet(&mut ada, Say, ""), ["Ada: hi"]);
        assert_eq!(bob.heard(), NOTHING);
    }
}

#[test]
fn a_group_hears_its_own_channel_and_zero_leaves_it() {
    let server = Server::start(&[]);
    let [mut ada, mut bob] = ada_and_bob(&server);
    for (group, channel, other) in [("party", Party, Guild), ("guild", Guild, Party)] {
        ada.ok(&format!("{group} 7"));
        for (number, expected) in [(7, &["Ada: hi"][..]), (8, &[])] {
            bob.ok(&format!("{group} {number}"));
            assert_eq!(greet(&mut ada, channel, ""), ["Ada: hi"]);
            assert_eq!(bob.heard(), expected);
        }
        assert_eq!(greet(&mut ada, other, ""), ["NOT_IN_GROUP"]);
        ada.ok(&format!("{group} 0"));
        assert_eq!(greet(&mut ada, channel, ""), ["NOT_IN_GROUP"]);
    }
}

#[test]
fn a_ban_holds_until_unban_whoever_comes_and_goes() {
    let server = Server::start(&[]);
    let [mut ada, mut bob] = ada_and_bob(&server);
    bob.ok("ban ADA");
    assert_eq!(greet(&mut ada, Say, ""), ["NOT_ALLOWED"]);
    ada.ok("leave");
    let mut ada = Client::player(server.world, "Ada");
    assert_eq!(greet(&mut ada, Say, ""), ["NOT_ALLOWED"]);
    bob.ok("unban ada");
    assert_eq!(greet(&mut ada, Say, ""), ["Ada: hi"]);
    ada.ok("leave");
    ada.enter("Ada");
    assert_eq!(greet(&mut ada, Say, ""), ["Ada: hi"]);
}

#[test]
fn ignoring_works_one_way_and_the_sender_is_not_told() {
    let server = Server::start(&[]);
    let [mut ada, mut bob] = ada_and_bob(&server);
    bob.ok("ignore ada");
    assert_eq!(greet(&mut ada, Whisper, "Bob"), NOTHING);
    assert_eq!(greet(&mut bob, Whisper, "Ada"), NOTHING);
    assert_eq!(ada.heard(), ["Bob: hi"]);
}

#[test]
fn a_full_list_refuses_only_new_names() {
    let server = Server::start(&[]);
    let mut client = Client::player(server.world, "Ada");
    for (verb, limit) in [("ignore", 256), ("ban", 10_000)] {
        for batch in Vec::from_iter(0..limit).chunks(250) {
            for number in batch {
                client.send_packet(common::control::to_packet(&format!("{verb} n{number}")));
            }
            batch.iter().for_each(|_| assert_eq!(client.next_reply(), "ok"));
        }
        assert_refused(&mut client, &format!("{verb} Bob"), "full");
        client.ok(&format!("{verb} n0"));
    }
    client.ok("unban n0");
    client.ok("ban Bob");
}

#[test]
fn npc_names_follow_the_language() {
    let server = Server::start(&[]);
    assert_eq!(Client::classic(server.world).command("npc 1"), "ok <Passeur> Odo");
    assert_eq!(Client::extended(server.world, "en").command("npc 1"), "ok <Ferryman> Odo");
    assert_eq!(Client::extended(server.world, "ko").command("npc 4"), "ok 등불지기");
    assert_eq!(Client::classic(server.world).command("npc 999"), "ok");
}

#[test]
fn an_account_keeps_its_language_across_ports_and_clients() {
    let server = Server::start(&[]);
    let mut login = Client::extended(server.login, "de");
    login.ok("auth Ada");

    let mut ada = Client::extended(server.world, "");
    ada.ok("auth Ada");
    ada.send_packet(common::control::to_packet("enter Ada"));
    assert_eq!(Message::decode(&ada.next_packet().unwrap()).unwrap().name(), "LANGUAGE_ACK");
    assert_eq!(ada.next_reply(), "ok 1");
    assert_eq!(ada.text("quest_name", 1), "Das verlorene Ruder");

    ada.send(Message::SetLanguage { request_id: 5, language: b"ja" });
    assert_eq!(ada.heard(), ["language 5 ja"]);
    let mut classic = Client::classic(server.world);
    classic.enter("ada2");
    assert_eq!(classic.command("npc 4"), "ok Gardienne des lanternes");
    classic.ok("leave");
    classic.ok("auth Ada");
    assert_eq!(classic.command("npc 4"), "ok 灯籠守");
    assert_eq!(classic.heard(), NOTHING);
}

#[test]
fn a_classic_client_gets_no_extension_packet_until_it_says_hello() {
    let server = Server::start(&[]);
    let [mut ada, mut bob] = ada_and_bob(&server);
    let mut classic = Client::classic(server.world);
    classic.enter("Cy");
    assert_eq!(greet(&mut ada, Say, ""), ["Ada: hi"]);
    assert_eq!(greet(&mut ada, Whisper, "Cy"), ["TARGET_NO_EXTENSION"]);
    assert_eq!(greet(&mut classic, Say, ""), NOTHING);
    assert_eq!(bob.heard(), ["Ada: hi"]);

    classic.hello("");
    assert_eq!(classic.heard(), NOTHING);
    assert_eq!(greet(&mut ada, Whisper, "Cy"), NOTHING);
    assert_eq!(classic.heard(), ["Ada: hi"]);
}
