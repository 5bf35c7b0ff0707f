//! §5, §7 and §9: the server's checks, and who receives a message.

use archext::client::{self, To};
use archext::server::{
    self, Character, Delivery, Group, InvalidServerMessage, Presence, Throttled,
};
use archext::wire::{Field, Message, Packet};
use archext::{Channel, Ignored, Limits, ResultCode, Role, Time};

use crate::script::{negotiated, receive, ACK};
use crate::sim::{addon_send, hello, p, Sim};

const SAY: Message<'_> =
    Message::AddonSend { request_id: 7, prefix: b"Demo", channel: 2, target: b"", payload: b"" };

fn whisper(target: &[u8]) -> Message<'_> {
    addon_send("Demo", 1, target, b"")
}

fn join(sim: &mut Sim, id: server::ConnectionId, group: Group, number: u64) {
    let player = sim.id(id);
    sim.hub.roster_mut().set_group(player, group, Some(number)).unwrap();
}

fn set_banned(sim: &mut Sim, id: server::ConnectionId, banned: bool) {
    let player = sim.id(id);
    sim.hub.roster_mut().set_chat_banned(player, banned).unwrap();
}

/// How many messages pass before the first refusal.
fn tokens(sim: &mut Sim, id: server::ConnectionId) -> usize {
    (0..100).take_while(|_| sim.refusal(id, SAY).is_none()).count()
}

#[test]
fn a_whisper_reaches_its_target_alone_and_is_not_confirmed() {
    let mut sim = Sim::new();
    let [alix, zoe, other] = ["Alix", "Zoé", "Other"].map(|name| sim.player(name));
    sim.send(alix, To::Whisper(p("ZOÉ")), b"hi");

    let [message] = &sim.messages(zoe)[..] else { panic!() };
    assert_eq!(
        (message.prefix, message.channel, &message.payload[..]),
        (p("Demo"), Channel::Whisper, &b"hi"[..])
    );
    assert_eq!(
        (message.sender, message.sender_cid),
        (Some(p("Alix")), sim.hub.player(alix).unwrap().cid())
    );
    assert_eq!(message.target.unwrap().as_bytes(), b"Zo\xE9", "the recipient's own spelling");
    assert_eq!((sim.events(alix), sim.events(other)), (vec![], vec![]));
}

#[test]
fn a_whisper_to_oneself_arrives_once() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    sim.send(alix, To::Whisper(p("alix")), b"me");
    assert_eq!(sim.payloads(alix), [b"me"]);
}

#[test]
fn any_bytes_arrive_unchanged() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    let payloads: [&[u8]; 4] = [b"\x00\x09\x7C\x80\xFF", b"\xC3", b"", &[0x6B; 255]];
    payloads.iter().for_each(|payload| sim.send(alix, To::Say, payload));
    assert_eq!(sim.payloads(alix), payloads);
}

#[test]
fn say_reaches_the_view_radius_inclusive_and_the_sender() {
    let mut sim = Sim::new();
    let [alix, edge, beyond, corner] =
        ["Alix", "Edge", "Beyond", "Corner"].map(|name| sim.player(name));
    let (x, z) = (50_000.0, -70_000.0);
    sim.move_to(alix, x, z);
    sim.move_to(edge, x - 4800.0, z + 6400.0);
    sim.move_to(beyond, x + 8000.001, z);
    sim.move_to(corner, x + 6000.0, z - 6000.0);
    sim.send(alix, To::Say, b"");
    assert_eq!([alix, edge, beyond, corner].map(|id| sim.messages(id).len()), [1, 1, 0, 0]);
}

#[test]
fn party_and_guild_reach_their_members_at_any_distance() {
    let mut sim = Sim::new();
    let [alix, party, guild, rival] =
        ["Alix", "Party", "Guild", "Rival"].map(|name| sim.player(name));
    for (id, group, number) in [
        (alix, Group::Party, 1),
        (alix, Group::Guild, 1),
        (party, Group::Party, 1),
        (guild, Group::Guild, 1),
        (rival, Group::Party, 2),
    ] {
        join(&mut sim, id, group, number);
    }
    sim.move_to(alix, 1e9, 1e9);
    sim.send(alix, To::Party, b"p");
    sim.send(alix, To::Guild, b"g");
    assert_eq!(
        [alix, party, guild, rival].map(|id| sim.payloads(id).concat()),
        [&b"pg"[..], b"p", b"g", b""]
    );
}

#[test]
fn a_recipient_who_ignores_the_sender_gets_nothing_and_the_sender_is_not_told() {
    let mut sim = Sim::new();
    let [alix, zoe] = ["Alix", "Zoé"].map(|name| sim.player(name));
    for player in [sim.id(zoe), sim.id(alix)] {
        sim.hub.roster_mut().set_ignored(player, p("ALIX"), true).unwrap();
    }
    for to in [To::Whisper(p("Zoé")), To::Say, To::Whisper(p("Alix"))] {
        sim.send(alix, to, b"");
    }
    assert_eq!([alix, zoe].map(|id| sim.messages(id).len()), [2, 0]);

    let player = sim.id(zoe);
    sim.hub.roster_mut().set_ignored(player, p("Alix"), false).unwrap();
    sim.send(alix, To::Say, b"");
    assert_eq!(sim.messages(zoe).len(), 1);
}

#[test]
fn the_server_fills_in_the_sender_and_forwards_a_target_in_whispers_only() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    let forged = Message::AddonRecv {
        prefix: b"P",
        channel: 2,
        target: b"Zed",
        sender_cid: 666,
        sender_name: b"GM",
        payload: b"",
    };
    let mut body = forged.to_packet().body().to_vec();
    body[4] = 2; // ADDON_SEND
    sim.send_raw(alix, Packet::new(0xAC, &body));
    let honest = Message::AddonRecv {
        prefix: b"P",
        channel: 2,
        target: b"",
        sender_cid: 1,
        sender_name: b"Alix",
        payload: b"",
    };
    assert_eq!(sim.packets(alix), [honest.to_packet()]);
}

#[test]
fn a_message_without_the_capability_or_from_outside_the_world_is_ignored() {
    let mut sim = Sim::new();
    let cases = [
        (sim.classic_player("Alix"), "language/1", Ignored::NotGranted("ADDON_SEND")),
        (sim.connect_raw(Role::World), "addon-msg/1", Ignored::NotInWorld),
        (sim.connect_raw(Role::Login), "addon-msg/1", Ignored::NotInWorld),
    ];
    for (id, asked, reason) in cases {
        sim.exchange(id, hello(asked, ""));
        assert_eq!(sim.exchange(id, addon_send("", 0, b"", b"")), []);
        assert!(
            matches!(sim.server_events(id).pop(), Some(server::Event::Ignored(got)) if got == reason)
        );
    }
}

#[test]
fn a_refusal_carries_the_request_id() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    for request_id in [0, u32::MAX] {
        let refused =
            Message::AddonSend { request_id, prefix: b"", channel: 2, target: b"", payload: b"" };
        assert_eq!(
            sim.exchange(alix, refused),
            [Message::Result { request_id, result: 1 }.to_packet()]
        );
    }
}

#[test]
fn the_checks_come_in_the_order_of_the_specification() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    tokens(&mut sim, alix);
    set_banned(&mut sim, alix, true);
    assert_eq!(
        sim.refusal(alix, addon_send("a b", 9, b"", &[0; 256])),
        Some(ResultCode::NOT_ALLOWED)
    );
    set_banned(&mut sim, alix, false);
    assert_eq!(
        sim.refusal(alix, addon_send("a b", 9, b"", &[0; 256])),
        Some(ResultCode::INVALID_PREFIX)
    );
    assert_eq!(
        sim.refusal(alix, addon_send("AC.", 9, b"", &[0; 256])),
        Some(ResultCode::NOT_ALLOWED)
    );
    assert_eq!(
        sim.refusal(alix, addon_send("Demo", 9, b"", &[0; 256])),
        Some(ResultCode::MESSAGE_TOO_LONG)
    );
    assert_eq!(
        sim.refusal(alix, addon_send("Demo", 9, b"", &[0; 255])),
        Some(ResultCode::THROTTLED)
    );
    sim.wait(100);
    assert_eq!(
        sim.refusal(alix, addon_send("Demo", 9, b"", &[0; 255])),
        Some(ResultCode::NOT_AVAILABLE)
    );
}

#[test]
fn a_prefix_both_malformed_and_reserved_is_invalid_and_lower_case_is_not_reserved() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    assert_eq!(
        sim.refusal(alix, addon_send("AC. x", 2, b"", b"")),
        Some(ResultCode::INVALID_PREFIX)
    );
    let [echo] = &sim.exchange(alix, addon_send("ac.x", 2, b"", b""))[..] else { panic!() };
    assert!(matches!(Message::decode(echo), Ok(Message::AddonRecv { prefix: b"ac.x", .. })));
}

#[test]
fn refusals_before_the_bucket_cost_no_token_and_those_after_it_cost_one() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    set_banned(&mut sim, alix, true);
    sim.exchange(alix, SAY);
    set_banned(&mut sim, alix, false);
    for message in [
        addon_send("", 2, b"", b""),
        addon_send("Demo", 2, b"", &[0; 256]),
        whisper(b"Nobody"),
        addon_send("Demo", 5, b"", b""),
    ] {
        sim.exchange(alix, message);
    }
    assert_eq!(tokens(&mut sim, alix), 18);
}

#[test]
fn leaving_and_entering_again_does_not_refill_the_bucket() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    assert_eq!(tokens(&mut sim, alix), 20);
    sim.hub.leave_world(alix);
    assert_eq!(sim.exchange(alix, SAY), []);
    sim.enter(alix, "Other");
    assert_eq!(tokens(&mut sim, alix), 0);
}

#[test]
fn a_whisper_to_nobody_or_to_a_lingering_character_is_target_offline() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    let zoe = sim.player("Zoé");
    sim.player(&"a".repeat(48));
    sim.hub.roster_mut().enter(p("Ghost"), Presence::Lingering).unwrap();
    for target in [&b""[..], b"Nobody", b"Zoe", b"Ghost", &[b'a'; 49]] {
        assert_eq!(sim.refusal(alix, whisper(target)), Some(ResultCode::TARGET_OFFLINE));
    }
    assert_eq!(sim.exchange(alix, whisper(b"zo\xC9\0junk")), []);
    assert_eq!(sim.messages(zoe).len(), 1);
}

#[test]
fn a_whisper_to_a_bot_or_a_client_without_addon_msg_is_target_no_extension() {
    let mut sim = Sim::new();
    let (alix, partial) = (sim.raw_player("Alix"), sim.classic_player("Partial"));
    sim.exchange(partial, hello("language/1", ""));
    sim.classic_player("Old");
    sim.hub.roster_mut().enter(p("Bot"), Presence::Bot).unwrap();
    for target in [&b"Partial"[..], b"Old", b"Bot"] {
        assert_eq!(sim.refusal(alix, whisper(target)), Some(ResultCode::TARGET_NO_EXTENSION));
    }
    sim.exchange(alix, SAY);
    assert_eq!(sim.packets(partial), []);
}

#[test]
fn a_player_in_no_group_is_told_so_and_other_channels_are_not_available() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    let refusals = [3, 4, 0, 5, 6, 7, 8, 255]
        .map(|channel| sim.refusal(alix, addon_send("Demo", channel, b"Alix", b"")));
    assert_eq!(refusals[..2], [Some(ResultCode::NOT_IN_GROUP); 2]);
    assert_eq!(refusals[2..], [Some(ResultCode::NOT_AVAILABLE); 6]);
}

#[test]
fn the_servers_own_messages_have_a_reserved_prefix_and_no_sender() {
    let own = |prefix, channel, payload: &[u8]| {
        Delivery::from_server(Limits::default(), p(prefix), channel, Some(p("Alix")), payload)
    };
    assert_eq!(own("Demo", Channel::Say, b""), Err(InvalidServerMessage::PrefixNotReserved));
    assert_eq!(own("AC.News", Channel::Say, &[0; 256]), Err(InvalidServerMessage::TooLong));

    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    for (channel, target) in [(Channel::Whisper, Some(p("Alix"))), (Channel::Server, None)] {
        let delivery = own("AC.News", channel, b"news").unwrap();
        assert!(delivery.as_bytes().ends_with(b"news\x6B"));
        sim.hub.deliver(alix, &delivery).unwrap();
        sim.settle();
        let [message] = &sim.messages(alix)[..] else { panic!() };
        assert_eq!(
            (message.sender, message.sender_cid, message.channel, message.target),
            (None, 0, channel, target)
        );
    }
}

#[test]
fn abuse_is_reported_at_the_first_throttled_and_every_50th() {
    let mut sim = Sim::new();
    let alix = sim.raw_player("Alix");
    (0..20 + 149).for_each(|_| _ = sim.exchange(alix, addon_send("Demo", 2, b"", b"secret")));
    let abuse =
        |event| if let server::Event::Abuse(abuse) = event { abuse } else { panic!("{event:?}") };
    let reports: Vec<_> = sim.server_events(alix).into_iter().map(abuse).collect();
    assert_eq!(reports.iter().map(|report| report.count).collect::<Vec<_>>(), [1, 50, 100]);
    assert_eq!(
        reports[0].latest,
        Throttled::Message { sender: p("Alix"), prefix: p("Demo"), channel: 2, payload_len: 6 }
    );
    assert_eq!(
        reports[1].to_string(),
        "50 THROTTLED so far, the latest ADDON_SEND from Alix, prefix Demo, channel 2, 6 bytes"
    );
}

#[test]
fn the_client_skips_a_delivery_that_no_server_may_send() {
    let long = &[b'a'; 49][..];
    let cases = [
        (&b"a b"[..], 2, &b""[..], &b""[..], Field::Prefix),
        (b"P", 0, b"", b"", Field::Channel),
        (b"P", 1, long, b"", Field::Target),
        (b"P", 1, b"", long, Field::SenderName),
    ];
    for (prefix, channel, target, sender_name, field) in cases {
        let message = Message::AddonRecv {
            prefix,
            channel,
            target,
            sender_cid: 1,
            sender_name,
            payload: b"",
        };
        assert_eq!(
            receive(&mut negotiated(ACK), Time::ZERO, message),
            [client::Event::Ignored(Ignored::Invalid(field))]
        );
    }
}
