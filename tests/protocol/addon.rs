//! The rules of the AddOn API (§8), without Lua.

use std::iter;

use archext::addon::Argument::{self, Nil, Other, Text};
use archext::addon::{send_message, Event, Interface, RegisterResult, SendResult};
use archext::client::{self, PlainConnection, To};
use archext::server::ConnectionId;
use archext::wire::{Message, Packet};
use archext::{Channel, ResultCode, Role, TextKind, Time, Version};

use crate::sim::{p, Sim};

const DEMO: Argument<'_> = Text(b"Demo");
const SAY: Argument<'_> = Text(b"SAY");
const WHISPER: Argument<'_> = Text(b"WHISPER");
const READY: &str = "ARCHCORE_EXTENSIONS_READY";
const FAILED: &str = "ARCHCORE_ADDON_MESSAGE_FAILED";
const MESSAGE: &str = "CHAT_MSG_ADDON";

/// A plain connection in the world, whose server granted everything.
fn negotiated(role: Role, max_payload: u16, rate_burst: u16) -> PlainConnection {
    let mut plain = PlainConnection::new(client::Config::default());
    negotiate(&mut plain, role, max_payload, rate_burst);
    plain
}

fn negotiate(plain: &mut PlainConnection, role: Role, max_payload: u16, rate_burst: u16) {
    greet(plain, role, max_payload, rate_burst);
    plain.session_mut().enter_world();
}

fn greet(plain: &mut PlainConnection, role: Role, max_payload: u16, rate_burst: u16) {
    plain.handle_connect(role);
    plain.poll_packet(Time::ZERO).unwrap();
    let ack = Message::HelloAck {
        version_major: 1,
        version_minor: 7,
        software: b"Core",
        capabilities: b"addon-msg/1;language/1",
        max_payload,
        rate_burst,
        rate_per_sec: 10,
        language: b"fr",
        languages: b"en;fr",
        tables_fingerprint: b"",
    };
    plain.handle_packet(Time::ZERO, ack.to_packet());
}

fn online() -> PlainConnection {
    negotiated(Role::World, 255, 20)
}

fn receive(plain: &mut PlainConnection, message: Message<'_>) {
    plain.handle_packet(Time::ZERO, message.to_packet());
}

fn hear(plain: &mut PlainConnection, prefix: &[u8]) {
    let (target, sender_name, payload) = (&b""[..], &b"Bob"[..], &b"hi"[..]);
    let message =
        Message::AddonRecv { prefix, channel: 2, target, sender_cid: 2, sender_name, payload };
    receive(plain, message);
}

fn hand_over(interface: &mut Interface, plain: &mut PlainConnection) {
    iter::from_fn(|| plain.poll_event()).for_each(|event| interface.handle_event(&event));
}

fn frame(interface: &mut Interface, plain: &mut PlainConnection) -> Vec<Event> {
    hand_over(interface, plain);
    iter::from_fn(|| interface.poll_event(plain.session())).take(1000).collect()
}

fn names(interface: &mut Interface, plain: &mut PlainConnection) -> Vec<&'static str> {
    frame(interface, plain).iter().map(Event::name).collect()
}

/// An interface that listens to `Demo` and has had its READY.
fn listening(plain: &mut PlainConnection) -> Interface {
    let mut interface = Interface::new();
    assert_eq!(interface.register(DEMO), RegisterResult::Success);
    assert_eq!(names(&mut interface, plain), [READY]);
    interface
}

fn failures(
    interface: &mut Interface,
    plain: &mut PlainConnection,
) -> Vec<(String, ResultCode, u32)> {
    let failure = |event| match event {
        Event::Failed { prefix, result, id } => (prefix, result, id.map_or(0, |id| id.get())),
        other => panic!("not a failure: {other:?}"),
    };
    frame(interface, plain).into_iter().map(failure).collect()
}

fn sent(text: Argument<'_>, chat_type: Argument<'_>, target: Argument<'_>) -> Packet {
    let mut plain = online();
    assert_eq!(
        send_message(plain.session_mut(), DEMO, text, chat_type, target),
        SendResult::Success
    );
    plain.poll_packet(Time::ZERO).unwrap()
}

fn on_the_wire(channel: Channel, target: &[u8], payload: &[u8]) -> Packet {
    let channel = channel.code();
    Message::AddonSend { request_id: 1, prefix: b"Demo", channel, target, payload }.to_packet()
}

#[test]
fn results_have_the_names_and_numbers_that_addons_know() {
    let send = "Success InvalidPrefix InvalidMessage AddonMessageThrottle InvalidChatType \
        NotInGroup TargetRequired InvalidChannel ChannelThrottle GeneralError NotInGuild \
        AddOnMessageLockdown TargetOffline";
    let register = "Success DuplicatePrefix InvalidPrefix MaxPrefixes";
    let numbered = |names: &'static str| (0..).zip(names.split(' '));
    assert!(SendResult::ALL.iter().map(|it| (it.code(), it.name())).eq(numbered(send)));
    assert!(RegisterResult::ALL.iter().map(|it| (it.code(), it.name())).eq(numbered(register)));
    let registered = RegisterResult::ALL.iter().map(|result| result.is_registered());
    assert!(registered.eq([true, true, false, false]));
}

#[test]
fn a_connection_that_cannot_send_is_reported_before_any_argument() {
    let offline = PlainConnection::new(client::Config::default());
    for mut plain in [offline, negotiated(Role::Login, 255, 20), negotiated(Role::World, 255, 0)] {
        let result = send_message(plain.session_mut(), Other, Other, Other, Other);
        assert_eq!(result, SendResult::GeneralError);
    }
}

#[test]
fn each_check_comes_before_the_next_and_a_full_queue_is_last() {
    let mut plain = online();
    for _ in 0..256 {
        assert_eq!(send_message(plain.session_mut(), DEMO, Nil, SAY, Nil), SendResult::Success);
    }
    let (long, fitting) = (Text(&[0; 256]), Text(&[0; 255]));
    let cases = [
        ([Nil, Other, Other, Nil], SendResult::InvalidPrefix),
        ([Other, Other, Other, Nil], SendResult::InvalidPrefix),
        ([Text(b"a b"), Other, Other, Nil], SendResult::InvalidPrefix),
        ([Text(b"AC.x"), Other, Other, Nil], SendResult::InvalidPrefix),
        ([DEMO, Other, Other, Nil], SendResult::InvalidMessage),
        ([DEMO, long, Other, Nil], SendResult::InvalidChatType),
        ([DEMO, long, Text(b"YELL"), Nil], SendResult::InvalidChatType),
        ([DEMO, long, Text(b""), Nil], SendResult::InvalidChatType),
        ([DEMO, long, WHISPER, Nil], SendResult::InvalidMessage),
        ([DEMO, fitting, WHISPER, Nil], SendResult::TargetRequired),
        ([DEMO, fitting, WHISPER, Other], SendResult::TargetRequired),
        ([DEMO, fitting, WHISPER, Text(b" \t")], SendResult::TargetRequired),
        ([DEMO, fitting, Text(b"CHANNEL"), Nil], SendResult::InvalidChannel),
        ([DEMO, fitting, WHISPER, Text("日本".as_bytes())], SendResult::TargetOffline),
        ([DEMO, fitting, WHISPER, Text(b"Zo\xE9")], SendResult::TargetOffline),
        ([DEMO, fitting, WHISPER, Text(b"Bob\0by")], SendResult::TargetOffline),
        ([DEMO, fitting, WHISPER, Text(&[b'a'; 49])], SendResult::TargetOffline),
        ([DEMO, fitting, WHISPER, Text(&[b'a'; 48])], SendResult::AddonMessageThrottle),
    ];
    for (arguments @ [prefix, text, chat_type, target], expected) in cases {
        let result = send_message(plain.session_mut(), prefix, text, chat_type, target);
        assert_eq!(result, expected, "{arguments:?}");
    }
    assert_eq!(plain.session().pending_messages(), 256);
}

#[test]
fn a_text_that_fits_the_limit_but_no_frame_is_invalid() {
    let mut plain = negotiated(Role::World, u16::MAX, 20);
    let result = send_message(plain.session_mut(), DEMO, Text(&[0; 65_535]), SAY, Nil);
    assert_eq!(result, SendResult::InvalidMessage);
}

#[test]
fn chat_types_ignore_case_and_only_two_keep_their_target() {
    let cases: [(_, _, &[u8]); 9] = [
        (Text(b"whisper"), Channel::Whisper, b"Zo\xE9"),
        (Text(b"Say"), Channel::Say, b""),
        (Text(b"PARTY"), Channel::Party, b""),
        (Nil, Channel::Party, b""),
        (Text(b"GUILD"), Channel::Guild, b""),
        (Text(b"officer"), Channel::Guild, b""),
        (Text(b"RAID"), Channel::Raid, b""),
        (Text(b"CHANNEL"), Channel::Named, b"Zo\xE9"),
        (Text(b"SERVER"), Channel::Server, b""),
    ];
    for (chat_type, channel, target) in cases {
        let packet = sent(Text(b" \0\xFF "), chat_type, Text(" Zoé\n".as_bytes()));
        assert_eq!(packet, on_the_wire(channel, target, b" \0\xFF "), "{channel}");
    }
}

#[test]
fn no_text_is_an_empty_payload() {
    assert_eq!(sent(Nil, SAY, Other), on_the_wire(Channel::Say, b"", b""));
}

#[test]
fn an_argument_is_logged_without_its_text() {
    assert_eq!(format!("{:?}", [Nil, DEMO, Other]), "[Nil, Text(<4 bytes>), Other]");
}

#[test]
fn prefixes_are_checked_sorted_and_case_sensitive() {
    let mut interface = Interface::new();
    for prefix in [Nil, Other, Text(b""), Text(b"a b"), Text(&[b'a'; 17])] {
        assert_eq!(interface.register(prefix), RegisterResult::InvalidPrefix);
        assert!(!interface.is_registered(prefix));
    }
    for prefix in [Text(b"b"), DEMO, Text(b"AC.News")] {
        assert_eq!(interface.register(prefix), RegisterResult::Success);
        assert!(interface.is_registered(prefix));
    }
    assert!(!interface.is_registered(Text(b"demo")));
    assert!(interface.prefixes().eq(["AC.News", "Demo", "b"].map(p)));
}

#[test]
fn the_129th_prefix_is_refused_and_a_duplicate_never_is() {
    let mut interface = Interface::new();
    let mut register = |number: u32| interface.register(Text(number.to_string().as_bytes()));
    assert!((1..=128).all(|number| register(number) == RegisterResult::Success));
    assert_eq!(register(129), RegisterResult::MaxPrefixes);
    assert_eq!(register(128), RegisterResult::DuplicatePrefix);
    assert_eq!(interface.prefixes().count(), 128);
}

#[test]
fn only_registered_prefixes_are_delivered() {
    let mut plain = online();
    let mut interface = listening(&mut plain);
    hear(&mut plain, b"Other");
    hear(&mut plain, b"Demo");
    let events = frame(&mut interface, &mut plain);
    assert!(matches!(&events[..], [Event::Message(message)] if message.prefix == p("Demo")));
}

#[test]
fn a_prefix_registered_on_ready_gets_the_messages_of_the_same_frame() {
    let (mut plain, mut interface) = (online(), Interface::new());
    hear(&mut plain, b"Demo");
    hand_over(&mut interface, &mut plain);
    let ready = Event::Ready { software: "Core".into(), version: Version { major: 1, minor: 7 } };
    assert_eq!(interface.poll_event(plain.session()), Some(ready));
    assert_eq!(interface.register(DEMO), RegisterResult::Success);
    assert_eq!(names(&mut interface, &mut plain), [MESSAGE]);
}

#[test]
fn ready_does_not_fire_on_a_login_connection_or_before_the_agreement() {
    let (mut plain, mut interface) = (negotiated(Role::Login, 255, 20), Interface::new());
    assert_eq!(frame(&mut interface, &mut plain), []);
    plain.handle_connect(Role::World);
    plain.session_mut().enter_world();
    assert_eq!(frame(&mut interface, &mut plain), []);
}

#[test]
fn before_the_first_entry_only_answers_fire_and_the_rest_follows_ready() {
    let (mut interface, mut plain) = (Interface::new(), PlainConnection::new(Default::default()));
    greet(&mut plain, Role::World, 255, 20);
    plain.session_mut().send_message(p("Demo"), To::Say, b"").unwrap();
    hear(&mut plain, b"Demo");
    plain.session_mut().leave_world();
    assert_eq!(names(&mut interface, &mut plain), [FAILED]);
    plain.session_mut().enter_world();
    assert!(interface.register(DEMO).is_registered());
    assert_eq!(names(&mut interface, &mut plain), [READY, MESSAGE]);
}

#[test]
fn only_so_many_events_wait_for_the_first_entry() {
    let (mut interface, mut plain) = (Interface::new(), PlainConnection::new(Default::default()));
    greet(&mut plain, Role::World, 255, 20);
    assert!(interface.register(DEMO).is_registered());
    (0..1030).for_each(|_| hear(&mut plain, b"Demo"));
    assert_eq!(names(&mut interface, &mut plain), [MESSAGE; 6]);
}

#[test]
fn a_message_for_a_character_that_has_left_is_not_kept_for_the_next() {
    let (mut interface, mut plain) = (Interface::new(), online());
    assert!(interface.register(DEMO).is_registered());
    assert_eq!(names(&mut interface, &mut plain), [READY]);
    plain.session_mut().leave_world();
    hear(&mut plain, b"Demo");
    assert_eq!(names(&mut interface, &mut plain), [MESSAGE]);
    for _ in 0..2 {
        plain.session_mut().enter_world();
        assert_eq!(names(&mut interface, &mut plain), [READY]);
        plain.session_mut().leave_world();
    }
}

#[test]
fn ready_fires_once_though_it_outruns_the_sessions_event() {
    let (mut plain, mut interface) = (online(), Interface::new());
    assert_eq!(interface.poll_event(plain.session()).map(|event| event.name()), Some(READY));
    assert_eq!(frame(&mut interface, &mut plain), []);
}

#[test]
fn ready_never_speaks_of_a_connection_that_has_ended() {
    let (mut plain, mut interface) = (online(), Interface::new());
    plain.handle_disconnect();
    assert_eq!(frame(&mut interface, &mut plain), []);
}

#[test]
fn ready_stands_between_the_old_connections_events_and_the_new_ones() {
    let (mut plain, mut interface) = (online(), Interface::new());
    assert_eq!(interface.register(DEMO), RegisterResult::Success);
    assert_eq!(send_message(plain.session_mut(), DEMO, Nil, SAY, Nil), SendResult::Success);
    negotiate(&mut plain, Role::World, 255, 20);
    hear(&mut plain, b"Demo");
    assert_eq!(names(&mut interface, &mut plain), [FAILED, READY, MESSAGE]);
}

#[test]
fn a_reload_forgets_prefixes_repeats_ready_and_loses_no_failure() {
    let mut plain = online();
    let mut interface = listening(&mut plain);
    hear(&mut plain, b"Demo");
    assert_eq!(send_message(plain.session_mut(), DEMO, Nil, SAY, Nil), SendResult::Success);
    plain.poll_packet(Time::ZERO).unwrap();
    receive(&mut plain, Message::Result { request_id: 1, result: 4 });
    hand_over(&mut interface, &mut plain);
    interface.reload();
    assert_eq!(names(&mut interface, &mut plain), [READY, FAILED]);
}

#[test]
fn a_reconnection_keeps_the_prefixes_and_repeats_ready() {
    fn sim_frame(sim: &mut Sim, id: ConnectionId, interface: &mut Interface) -> Vec<&'static str> {
        sim.events(id).into_iter().for_each(|event| interface.handle_event(&event));
        let session = sim.connection(id).as_mut();
        iter::from_fn(|| interface.poll_event(session)).map(|event| event.name()).collect()
    }
    let mut sim = Sim::new();
    let alice = sim.player("Alice");
    let mut interface = Interface::new();
    assert_eq!(interface.register(DEMO), RegisterResult::Success);
    assert_eq!(sim_frame(&mut sim, alice, &mut interface), [READY]);
    let alice = sim.reconnect(alice, Role::World);
    sim.enter(alice, "Alice");
    sim.send(alice, To::Say, b"back");
    assert_eq!(sim_frame(&mut sim, alice, &mut interface), [READY, MESSAGE]);
    assert!(sim_frame(&mut sim, alice, &mut interface).is_empty());
}

#[test]
fn a_refusal_names_its_request_or_nothing_if_that_is_unknown() {
    let mut plain = online();
    let mut interface = listening(&mut plain);
    assert_eq!(send_message(plain.session_mut(), DEMO, Nil, SAY, Nil), SendResult::Success);
    plain.session_mut().request_texts(TextKind::QuestName, &[1]).unwrap();
    while plain.poll_packet(Time::ZERO).is_some() {}
    for (request_id, result) in [(1, 7), (2, 9), (0, 200)] {
        receive(&mut plain, Message::Result { request_id, result });
    }
    let expected = [
        ("Demo".into(), ResultCode::NOT_ALLOWED, 1),
        ("<texts:quest_name>".into(), ResultCode::INVALID_REQUEST, 2),
        (String::new(), ResultCode(200), 0),
    ];
    assert_eq!(failures(&mut interface, &mut plain), expected);
}

#[test]
fn a_failure_that_the_server_did_not_send_is_not_available() {
    let mut plain = online();
    let mut interface = listening(&mut plain);
    assert_eq!(send_message(plain.session_mut(), DEMO, Nil, SAY, Nil), SendResult::Success);
    plain.handle_disconnect();
    let expected = [("Demo".into(), ResultCode::NOT_AVAILABLE, 1)];
    assert_eq!(failures(&mut interface, &mut plain), expected);
}

#[test]
fn a_refused_language_change_is_not_an_addons_business() {
    let mut plain = online();
    let mut interface = listening(&mut plain);
    plain.session_mut().set_language(Some(p("en")));
    plain.poll_packet(Time::ZERO).unwrap();
    receive(&mut plain, Message::Result { request_id: 1, result: 3 });
    assert_eq!(frame(&mut interface, &mut plain), []);
}

#[test]
fn language_changes_and_texts_reach_the_addons() {
    let mut plain = online();
    let mut interface = listening(&mut plain);
    let (request_id, language) = (0, &b"en"[..]);
    receive(&mut plain, Message::LanguageAck { request_id, language, languages: b"fr;en" });
    let text_kind = b"item_name";
    receive(&mut plain, Message::TextReply { request_id, language, text_kind, texts: b"" });
    let events = frame(&mut interface, &mut plain);
    assert!(events.iter().map(Event::name).eq(["ARCHCORE_LANGUAGE_CHANGED", "ARCHCORE_TEXTS"]));
    assert_eq!(events[0], Event::LanguageChanged { language: p("en"), languages: "fr;en".into() });
}

#[test]
fn an_interface_keeps_nothing_of_what_is_no_addons_business() {
    use archext::client::Event::{Classic, Connected, GamePacket};
    let mut interface = Interface::new();
    for event in [Connected, Classic, GamePacket(archext::wire::Packet::new(0x02, &[0; 100]))] {
        interface.handle_event(&event);
    }
    assert_eq!(format!("{interface:?}"), format!("{:?}", Interface::new()));
}
