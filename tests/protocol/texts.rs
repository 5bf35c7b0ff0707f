//! §6: TEXT_REQUEST and TEXT_REPLY, on both sides.

use std::sync::Arc;

use archext::client::{Cause, Event, Request, SendError};
use archext::server::{self, Throttled};
use archext::text::Catalogue;
use archext::wire::{texts, Field, Message};
use archext::{Ignored, ResultCode, Role, TextKind, Time};

use crate::script::{failures, happened, negotiated, receive, sent, Ack, ACK, ALL};
use crate::sim::{hello, ms, p, Sim};

fn request<'a>(kind: &'a str, text_ids: &'a [u8]) -> Message<'a> {
    Message::TextRequest { request_id: 1, text_kind: kind.as_bytes(), text_ids }
}

/// Id 1 of each kind is called by its kind in French, and `Ein` in German.
fn sim() -> Sim {
    let mut texts = Catalogue::new();
    for &kind in TextKind::ALL {
        texts.insert(kind, 1, Some(p("fr")), kind.as_str()).unwrap();
        texts.insert(kind, 1, Some(p("de")), "Ein").unwrap();
    }
    texts.insert(TextKind::QuestDesc, 2, None, &"x".repeat(70_000)).unwrap();
    Sim::with(|config| config.texts = Arc::new(texts))
}

#[test]
fn every_id_of_every_kind_is_answered_in_order_and_an_unknown_one_is_empty() {
    let mut sim = sim();
    let alix = sim.player("Alix");
    for &kind in TextKind::ALL {
        let id = sim.client(alix).request_texts(kind, &[1, 9, 1]).unwrap();
        sim.wait(20_000);
        let [Event::Texts(reply)] = &sim.events(alix)[..] else { panic!() };
        assert_eq!((reply.id, reply.language, reply.kind), (Some(id), p("fr"), kind));
        assert_eq!(reply.texts, [(1, kind.to_string()), (9, String::new()), (1, kind.to_string())]);
    }
}

#[test]
fn a_change_of_language_applies_to_later_requests_and_to_the_hosts_own_packets() {
    let mut sim = sim();
    let alix = sim.player("Alix");
    sim.client(alix).set_language(Some(p("de")));
    sim.client(alix).request_texts(TextKind::NpcName, &[1]).unwrap();
    sim.settle();
    assert!(
        matches!(sim.events(alix).pop(), Some(Event::Texts(reply)) if reply.texts[0].1 == "Ein")
    );
    assert_eq!(sim.hub.session(alix).unwrap().text(TextKind::NpcName, 1), "Ein");
}

#[test]
fn the_largest_reply_fits_the_clients_frame() {
    let mut sim = sim();
    let alix = sim.player("Alix");
    sim.client(alix).request_texts(TextKind::QuestDesc, &[2; 64]).unwrap();
    sim.settle();
    let [Event::Texts(reply)] = &sim.events(alix)[..] else { panic!() };
    assert_eq!(reply.texts.iter().map(|(_, text)| text.len()).collect::<Vec<_>>(), [65_535; 64]);
}

#[test]
fn an_unknown_kind_or_a_wrong_number_of_ids_is_invalid_request() {
    let mut sim = sim();
    let alix = sim.raw_player("Alix");
    for (kind, len) in [("npc", 4), ("", 4), ("npc_name", 0), ("npc_name", 5), ("npc_name", 65 * 4)]
    {
        assert_eq!(
            sim.refusal(alix, request(kind, &vec![0; len])),
            Some(ResultCode::INVALID_REQUEST)
        );
    }
}

#[test]
fn texts_need_the_capability_and_the_world_connection_but_no_character() {
    let cases = [
        (Role::World, "addon-msg/1", "npc_name", ResultCode::INVALID_REQUEST),
        (Role::Login, ALL, "npc_name", ResultCode::NOT_AVAILABLE),
        (Role::Login, "", "nonsense", ResultCode::NOT_AVAILABLE),
    ];
    let mut sim = sim();
    for (role, capabilities, kind, expected) in cases {
        let id = sim.connect_raw(role);
        sim.exchange(id, hello(capabilities, ""));
        assert_eq!(sim.refusal(id, request(kind, &[0; 4])), Some(expected));
    }
    let id = sim.connect_raw(Role::World);
    sim.exchange(id, hello(ALL, ""));
    let [reply] = &sim.exchange(id, request("npc_name", &[0; 4]))[..] else { panic!() };
    assert_eq!(Message::decode(reply).unwrap().name(), "TEXT_REPLY");
}

#[test]
fn text_requests_have_a_bucket_of_500_and_150_a_second() {
    let mut sim = sim();
    let alix = sim.raw_player("Alix");
    let passing = |sim: &mut Sim| {
        (0..999).take_while(|_| sim.refusal(alix, request("npc_name", &[0; 4])).is_none()).count()
    };
    assert_eq!(passing(&mut sim), 500);
    assert!(
        matches!(&sim.server_events(alix)[..], [server::Event::Abuse(abuse)] if abuse.latest == Throttled::TextRequest)
    );
    sim.wait(1000);
    assert_eq!(passing(&mut sim), 150);
}

#[test]
fn the_client_refuses_a_request_that_the_server_would() {
    let mut plain = negotiated(ACK);
    assert_eq!(plain.session_mut().request_texts(TextKind::NpcName, &[]), Err(SendError::IdCount));
    assert_eq!(
        plain.session_mut().request_texts(TextKind::NpcName, &[0; 65]),
        Err(SendError::IdCount)
    );
    let mut plain = negotiated(Ack { capabilities: "addon-msg/1", ..ACK });
    assert_eq!(
        plain.session_mut().request_texts(TextKind::NpcName, &[1]),
        Err(SendError::NotGranted)
    );
}

#[test]
fn the_client_sends_40_requests_at_once_and_60_a_second_in_order_from_a_queue_of_1024() {
    let mut plain = negotiated(ACK);
    let kinds = (0..1024).map(|turn| if turn < 2 { TextKind::NpcName } else { TextKind::ItemName });
    kinds.for_each(|kind| _ = plain.session_mut().request_texts(kind, &[1]).unwrap());
    assert_eq!(
        plain.session_mut().request_texts(TextKind::NpcName, &[1]),
        Err(SendError::QueueFull)
    );
    let first = sent(&mut plain, Time::ZERO);
    assert!(matches!(Message::decode(&first[1]), Ok(Message::TextRequest { request_id: 2, .. })));
    assert_eq!((first.len(), plain.poll_timeout()), (40, Some(Time::from_secs_f64(1.0 / 60.0))));
    assert_eq!(sent(&mut plain, ms(500)).len(), 30);
}

#[test]
fn a_request_with_no_answer_10_seconds_after_it_went_out_fails_once() {
    let mut plain = negotiated(ACK);
    for now in [5000, 6000] {
        plain.session_mut().request_texts(TextKind::NpcName, &[1]).unwrap();
        sent(&mut plain, ms(now));
    }
    plain.handle_timeout(ms(15_000));
    assert_eq!(happened(&mut plain), []);
    for id in [1, 2] {
        let deadline = plain.poll_timeout().unwrap();
        plain.handle_timeout(deadline);
        assert_eq!(
            failures(happened(&mut plain)),
            [(id, Some(Request::Texts(TextKind::NpcName)), Cause::NoAnswer)]
        );
    }
    assert_eq!(plain.poll_timeout(), None);
}

#[test]
fn throttled_empties_the_bucket_of_the_kind_of_request_that_it_refuses() {
    let mut plain = negotiated(ACK);
    plain.session_mut().request_texts(TextKind::NpcName, &[1]).unwrap();
    sent(&mut plain, Time::ZERO);
    receive(&mut plain, Time::ZERO, Message::Result { request_id: 1, result: 3 });
    plain.session_mut().request_texts(TextKind::NpcName, &[1]).unwrap();
    plain.session_mut().send_message(p("Demo"), archext::client::To::Say, b"").unwrap();
    assert!(
        matches!(&sent(&mut plain, Time::ZERO)[..], [only] if Message::decode(only).unwrap().name() == "ADDON_SEND")
    );
}

#[test]
fn the_client_reads_texts_lossily_and_skips_a_reply_that_no_server_may_send() {
    let reply = |language, text_kind, texts: &[u8]| {
        receive(
            &mut negotiated(ACK),
            Time::ZERO,
            Message::TextReply { request_id: 0, language, text_kind, texts },
        )
    };
    let lossy = reply(b"fr", b"npc_name", b"\x01\0\0\0\x01\0\xC3");
    assert!(
        matches!(&lossy[..], [Event::Texts(got)] if got.id.is_none() && got.texts == [(1, "\u{FFFD}".into())])
    );

    let invalid = |field| [Event::Ignored(Ignored::Invalid(field))];
    assert_eq!(reply(b"", b"npc_name", b""), invalid(Field::Language));
    assert_eq!(reply(b"fr", b"npc", b""), invalid(Field::TextKind));
    assert_eq!(reply(b"fr", b"npc_name", &texts::encode([(1, ""); 65])), invalid(Field::Texts));
}

#[test]
fn only_an_answer_of_its_own_kind_settles_a_request_and_its_time_runs_once_it_is_written() {
    let mut plain = negotiated(ACK);
    plain.session_mut().request_texts(TextKind::NpcName, &[1]).unwrap();
    plain.poll_packet(Time::ZERO);
    assert_eq!(plain.poll_timeout(), None);
    plain.session_mut().set_language(Some(p("de")));
    sent(&mut plain, ms(60_000));
    let (language, text_kind) = (b"de", b"npc_name");
    receive(
        &mut plain,
        ms(70_000),
        Message::LanguageAck { request_id: 1, language, languages: b"" },
    );
    receive(
        &mut plain,
        ms(70_000),
        Message::TextReply { request_id: 2, language, text_kind, texts: b"" },
    );
    plain.handle_timeout(ms(70_001));
    assert_eq!(failures(happened(&mut plain)).len(), 2);
}

#[test]
fn a_client_whose_own_text_burst_is_0_refuses_every_request() {
    let mut config = archext::client::Config::default();
    config.text_rate.burst = 0;
    let mut plain = crate::script::negotiated_with(config, ACK);
    assert_eq!(
        plain.session_mut().request_texts(TextKind::NpcName, &[1]),
        Err(SendError::RateExhausted)
    );
}
