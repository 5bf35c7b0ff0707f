//! The channels that a host serves, and messages that cross to another world process.

use std::thread;

use archext::client::{self, Cause, Event, To};
use archext::extension::InvalidMessage;
use archext::server::{
    self, ChannelMessage, Delivery, Group, InvalidDelivery, Presence, PushError,
};
use archext::wire::{Field, Message};
use archext::{Channel, Limits, ResultCode};

use crate::extension_pair::*;
use crate::script::failures;
use crate::sim::{addon_send, game_packet, hello, p, Sim};

const OWN: [Channel; 3] = [Channel::Server, Channel::Raid, Channel::Named];

fn open(layer: Layer, channels: &[Channel]) -> Pair {
    let mut config = serving([]);
    config.own_channels = channels.into();
    Pair::new(layer, config, client::Config::default())
}

fn only_message(events: Vec<server::Event>) -> ChannelMessage {
    let Ok([server::Event::Channel(message)]) = <[_; 1]>::try_from(events) else { panic!() };
    *message
}

fn taken(pair: &mut Pair, to: To) -> ChannelMessage {
    pair.client().send_message(p("Demo"), to, b"ping").unwrap();
    only_message(pair.server_events())
}

fn causes(pair: &mut Pair) -> Vec<Cause> {
    failures(pair.events()).into_iter().map(|(.., cause)| cause).collect()
}

#[test]
fn the_host_reads_a_message_and_answers_as_the_server_from_any_thread() {
    for layer in layers() {
        let mut pair = open(layer, &OWN);
        for (to, channel) in [To::Server, To::Raid, To::Named(p("Trade"))].into_iter().zip(OWN) {
            let mut message = taken(&mut pair, to);
            let target = (channel == Channel::Named).then(|| p("Trade"));
            assert_eq!(
                (message.channel(), message.target(), message.payload()),
                (channel, target, &b"ping"[..])
            );
            assert_eq!((message.sender(), message.prefix()), (p("Alix"), p("Demo")));
            let too_long = InvalidMessage::TooLong { len: 256, limit: 255 };
            assert_eq!(message.answer(&[0; 256]), Err(too_long.into()));
            thread::spawn(move || [b"po", b"ng"].map(|part| message.answer(part).unwrap()))
                .join()
                .unwrap();

            let [Event::Message(first), Event::Message(second)] = &pair.events()[..] else {
                panic!()
            };
            assert_eq!([&first.payload[..], &second.payload[..]], [b"po", b"ng"]);
            assert_eq!((first.sender, first.sender_cid), (None, 0));
            assert_eq!((first.prefix, first.channel, first.target), (p("Demo"), channel, target));
        }
    }
}

#[test]
fn a_message_is_accepted_refused_dropped_or_routed() {
    for layer in layers() {
        let mut pair = open(layer, &OWN);
        taken(&mut pair, To::Server).accept();
        taken(&mut pair, To::Server).refuse(ResultCode::OK);
        assert_eq!(pair.events(), []);
        taken(&mut pair, To::Raid).refuse(ResultCode::NOT_IN_GROUP);
        drop(taken(&mut pair, To::Raid));
        assert_eq!(
            causes(&mut pair),
            [ResultCode::NOT_IN_GROUP, ResultCode::NOT_AVAILABLE].map(Cause::Refused)
        );

        let message = taken(&mut pair, To::Raid);
        assert!(pair.route(message));
        let [Event::Message(echo)] = &pair.events()[..] else { panic!() };
        assert_eq!(
            (echo.channel, echo.sender, &echo.payload[..]),
            (Channel::Raid, Some(p("Alix")), &b"ping"[..])
        );
    }
}

#[test]
fn only_the_reserved_channels_that_are_listed_are_the_hosts() {
    for layer in layers() {
        let mut pair = open(layer, &[Channel::Raid, Channel::Say]);
        pair.client().send_message(p("Demo"), To::Server, b"").unwrap();
        assert_eq!(causes(&mut pair), [Cause::Refused(ResultCode::NOT_AVAILABLE)]);
        pair.client().send_message(p("Demo"), To::Say, b"").unwrap();
        assert!(matches!(pair.events()[..], [Event::Message(_)]));
        assert!(pair.server_events().is_empty());
    }
}

#[test]
fn the_next_character_gets_neither_the_answer_nor_the_routed_message() {
    for layer in layers() {
        let mut pair = open(layer, &OWN);
        let mut message = taken(&mut pair, To::Raid);
        pair.enter("Eve");
        assert_eq!(message.answer(b"late"), Err(PushError::Left));
        assert!(!pair.route(message));
        assert_eq!(causes(&mut pair), [Cause::Refused(ResultCode::NOT_AVAILABLE)]);
    }
}

#[test]
fn the_host_sees_nothing_that_fails_steps_1_to_5() {
    let mut sim =
        Sim::with(|config| (config.own_channels, config.limits.rate.burst) = (OWN.into(), 1));
    let ungranted = sim.classic_player("Bob");
    sim.exchange(ungranted, hello("language/1", ""));
    assert_eq!(sim.refusal(ungranted, addon_send("Demo", 7, b"", b"")), None);

    let alix = sim.raw_player("Alix");
    let player = sim.id(alix);
    for (is_banned, prefix, payload, refusal) in [
        (true, "Demo", &[][..], Some(ResultCode::NOT_ALLOWED)),
        (false, "a b", &[], Some(ResultCode::INVALID_PREFIX)),
        (false, "AC.Demo", &[], Some(ResultCode::NOT_ALLOWED)),
        (false, "Demo", &[0; 256], Some(ResultCode::MESSAGE_TOO_LONG)),
        (false, "Demo", b"passes", None),
        (false, "Demo", &[], Some(ResultCode::THROTTLED)),
    ] {
        sim.hub.roster_mut().set_chat_banned(player, is_banned).unwrap();
        assert_eq!(sim.refusal(alix, addon_send(prefix, 7, b"", payload)), refusal);
    }
    let mut events: Vec<_> =
        [ungranted, alix].into_iter().flat_map(|id| sim.server_events(id)).collect();
    events.retain(|event| matches!(event, server::Event::Channel(_)));
    assert_eq!(only_message(events).payload(), b"passes");
}

#[test]
fn a_raid_is_routed_by_the_rules_of_a_party() {
    let mut sim = Sim::with(|config| config.own_channels = OWN.into());
    let [alix, bob, ignoring, outsider] =
        ["Alix", "Bob", "Ida", "Otto"].map(|name| sim.player(name));
    let classic = sim.classic_player("Carl");
    let ida = sim.id(ignoring);
    sim.hub.roster_mut().set_ignored(ida, p("Alix"), true).unwrap();
    let remote = sim.hub.roster_mut().enter(p("Remi"), Presence::Remote).unwrap().id();
    let members = [alix, bob, ignoring, classic].map(|id| sim.id(id));

    sim.send(alix, To::Raid, b"not Bob's");
    let message = only_message(sim.server_events(alix));
    assert!(sim.hub.route(bob, message, members).is_err());
    sim.settle();
    assert_eq!(failures(sim.events(alix)).len(), 1);

    sim.send(alix, To::Raid, b"pull");
    let message = only_message(sim.server_events(alix));
    sim.hub.route(alix, message, members.into_iter().chain([remote])).unwrap();
    sim.settle();
    assert_eq!([alix, bob, ignoring, outsider].map(|id| sim.payloads(id).len()), [1, 1, 0, 0]);
    assert_eq!(sim.packets(classic), []);
    assert!(
        matches!(&sim.server_events(alix)[..], [server::Event::Forward { to, .. }] if *to == [p("Remi")])
    );
}

#[test]
fn a_whisper_crosses_to_another_world_as_bytes() {
    let (mut here, mut there) = (Sim::new(), Sim::new());
    let (alix, bob) = (here.player("Alix"), there.player("Bob"));
    here.hub.roster_mut().enter(p("Bob"), Presence::Remote).unwrap();
    here.send(alix, To::Whisper(p("BOB")), b"\0psst");
    let [server::Event::Forward { delivery, to }] = &here.server_events(alix)[..] else { panic!() };
    assert_eq!((&to[..], here.events(alix)), (&[p("Bob")][..], vec![]));

    let carried = Delivery::from_bytes(Limits::default(), delivery.as_bytes().to_vec()).unwrap();
    assert_eq!(&carried, delivery);
    assert_eq!(
        (carried.channel(), carried.sender(), carried.target()),
        (Channel::Whisper, Some(p("Alix")), Some(p("Bob")))
    );
    there.hub.deliver(bob, &carried).unwrap();
    there.settle();
    assert_eq!(there.payloads(bob), [b"\0psst"]);

    there.hub.leave_world(bob);
    there.enter(bob, "Eve");
    assert!(there.hub.deliver(bob, &carried).is_err());
    let classic = there.classic_player("Carl");
    let again = Delivery::from_bytes(Limits::default(), carried.as_bytes().to_vec()).unwrap();
    assert!(there.hub.deliver(classic, &again).is_err());
}

#[test]
fn a_character_of_another_world_hears_its_party_and_is_never_near() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    let remote = sim.hub.roster_mut().enter(p("Remi"), Presence::Remote).unwrap().id();
    let bot = sim.hub.roster_mut().enter(p("Bot"), Presence::Bot).unwrap().id();
    for player in [sim.id(alix), remote, bot] {
        sim.hub.roster_mut().set_group(player, Group::Party, Some(1)).unwrap();
    }
    sim.send(alix, To::Say, b"near");
    assert!(sim.server_events(alix).is_empty());
    sim.send(alix, To::Party, b"far");
    assert!(
        matches!(&sim.server_events(alix)[..], [server::Event::Forward { to, .. }] if *to == [p("Remi")])
    );
    assert_eq!(sim.payloads(alix).len(), 2);
}

#[test]
fn bytes_that_no_relay_makes_are_no_delivery() {
    let limits = Limits::default();
    let recv = |prefix: &str, channel, target: &str, sender_cid, sender: &str, len| {
        let (prefix, target, sender_name) =
            (prefix.as_bytes(), target.as_bytes(), sender.as_bytes());
        let payload = &vec![0; len];
        let message =
            Message::AddonRecv { prefix, channel, target, sender_cid, sender_name, payload };
        message.to_packet().as_bytes().to_vec()
    };
    let long = &"x".repeat(49);
    for (bytes, field) in [
        (recv("a b", 2, "", 1, "Alix", 0), Field::Prefix),
        (recv("AC.News", 2, "", 1, "Alix", 0), Field::Prefix),
        (recv("Demo", 2, "", 0, "", 0), Field::Prefix),
        (recv("AC.News", 2, "", 1, "", 0), Field::SenderCid),
        (recv("Demo", 2, "", 1, long, 0), Field::SenderName),
        (recv("Demo", 2, "", 1, "Alix", 256), Field::Payload),
        (recv("Demo", 8, "", 1, "Alix", 0), Field::Channel),
        (recv("Demo", 1, "", 1, "Alix", 0), Field::Target),
        (recv("Demo", 1, long, 1, "Alix", 0), Field::Target),
        (recv("Demo", 2, "Bob", 1, "Alix", 0), Field::Target),
    ] {
        assert_eq!(Delivery::from_bytes(limits, bytes), Err(InvalidDelivery::Invalid(field)));
    }

    let whole = recv("Demo", 6, "Trade", 1, "Alix", 255);
    let news = Delivery::from_server(limits, p("AC.News"), Channel::Whisper, None, b"hi").unwrap();
    for bytes in [&whole[..], news.as_bytes()] {
        assert_eq!(Delivery::from_bytes(limits, bytes.to_vec()).unwrap().as_bytes(), bytes);
    }
    let others = [addon_send("Demo", 2, b"", b"").to_packet(), game_packet(b"move")];
    let others = others.iter().map(|packet| packet.as_bytes().to_vec());
    let cuts = (0..whole.len()).map(|len| whole[..len].to_vec());
    for bytes in others.chain(cuts).chain([whole.repeat(2)]) {
        assert_eq!(Delivery::from_bytes(limits, bytes), Err(InvalidDelivery::Malformed));
    }
}
