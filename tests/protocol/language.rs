//! §6: the connection's language, and how the wish follows the account.

use archext::client::{self, Cause, Event, Request};
use archext::server::{self, ConnectionId, Throttled};
use archext::wire::{Field, Message, Packet};
use archext::{Ignored, Language, ResultCode, Role, Time};

use crate::script::{
    failures, happened, negotiated, negotiated_with, receive, sent, waiting, Ack, ACK, ALL,
};
use crate::sim::{game_packet, hello, ms, p, wishing, Sim};

fn set_language(request_id: u32, code: &str) -> Message<'_> {
    Message::SetLanguage { request_id, language: code.as_bytes() }
}

fn ack(request_id: u32, code: &str) -> Packet {
    Message::LanguageAck {
        request_id,
        language: code.as_bytes(),
        languages: b"en;fr;de;pt-BR;zh-CN",
    }
    .to_packet()
}

/// A bare link after its HELLO.
fn greeted(sim: &mut Sim, capabilities: &str, wish: &str) -> ConnectionId {
    let id = sim.connect_raw(Role::World);
    sim.exchange(id, hello(capabilities, wish));
    id
}

fn applied(sim: &Sim, id: ConnectionId) -> Language {
    sim.hub.session(id).unwrap().language()
}

#[test]
fn the_applied_language_is_the_wish_or_its_base_or_the_default() {
    let mut sim = Sim::new();
    for (wish, expected) in
        [("PT_br", "pt-BR"), ("de-AT", "de"), ("pt", "fr"), ("zh-TW", "fr"), ("ko", "fr")]
    {
        let id = sim.connect(Role::Login, wishing(wish));
        let agreement = sim.client(id).agreement().unwrap();
        assert_eq!(agreement.language, Some(p(expected)), "{wish}");
        assert_eq!(agreement.languages, ["en", "fr", "de", "pt-BR", "zh-CN"].map(p));
    }
}

#[test]
fn archcores_rule_takes_the_first_offered_language_with_the_same_base() {
    let mut sim = Sim::with(|config| {
        config.languages = ["en", "pt-BR", "pt-PT", "zh-CN", "zh"].map(p).into();
        config.language_rule = server::LanguageRule::SameBase;
    });
    for (wish, expected) in [
        ("pt", "pt-BR"),
        ("pt-AO", "pt-BR"),
        ("pt-PT", "pt-PT"),
        ("zh-TW", "zh-CN"),
        ("zh", "zh"),
        ("en-GB", "en"),
        ("ko", "fr"),
    ] {
        let (wished, stored) = (greeted(&mut sim, ALL, wish), greeted(&mut sim, ALL, ""));
        sim.hub.authenticate(stored, Some(p(wish)));
        assert_eq!([wished, stored].map(|id| applied(&sim, id)), [p(expected); 2], "{wish}");
    }
}

#[test]
fn the_exact_language_wins_over_its_base() {
    let mut sim = Sim::with(|config| config.languages = ["pt", "pt-BR"].map(p).into());
    let id = greeted(&mut sim, ALL, "pt-br");
    assert_eq!(applied(&sim, id), p("pt-BR"));
}

#[test]
fn a_malformed_wish_or_one_without_the_capability_is_no_wish() {
    let mut sim = Sim::new();
    for (capabilities, wish) in [(ALL, "english"), ("addon-msg/1", "en")] {
        let id = greeted(&mut sim, capabilities, wish);
        sim.hub.authenticate(id, Some(p("de")));
        assert_eq!((sim.saved(id), applied(&sim, id)), (vec![], p("de")));
    }
}

#[test]
fn set_language_is_answered_on_both_connections_at_any_time_after_hello() {
    let mut sim = Sim::new();
    for role in [Role::Login, Role::World] {
        let id = sim.connect_raw(role);
        sim.exchange(id, hello(ALL, "en"));
        sim.server_events(id);
        assert_eq!(sim.exchange(id, set_language(5, "DE_at")), [ack(5, "de")]);
        assert_eq!(sim.exchange(id, set_language(6, "de")), [ack(6, "de")]);
        assert!(
            matches!(sim.server_events(id)[..], [server::Event::LanguageChanged(to)] if to == p("de"))
        );
        assert_eq!(
            sim.exchange(id, set_language(0, "ko")),
            [ack(0, "fr")],
            "an unknown language is no error"
        );
    }
}

#[test]
fn a_malformed_code_or_no_capability_is_invalid_request_and_changes_nothing() {
    let mut sim = Sim::new();
    for (capabilities, code, kept) in
        [(ALL, "", "en"), (ALL, "german", "en"), ("addon-msg/1", "de", "fr")]
    {
        let id = greeted(&mut sim, capabilities, "en");
        assert_eq!(sim.refusal(id, set_language(1, code)), Some(ResultCode::INVALID_REQUEST));
        assert_eq!(applied(&sim, id), p(kept));
    }
}

#[test]
fn set_language_has_a_bucket_of_20_and_2_a_second() {
    let mut sim = Sim::new();
    let id = sim.raw_player("Alix");
    let passing = |sim: &mut Sim| {
        (0..99).take_while(|_| sim.refusal(id, set_language(1, "fr")).is_none()).count()
    };
    assert_eq!(passing(&mut sim), 20);
    assert_eq!(sim.refusal(id, set_language(1, "de")), Some(ResultCode::THROTTLED));
    assert!(
        matches!(&sim.server_events(id)[..], [server::Event::Abuse(abuse)] if abuse.latest == Throttled::SetLanguage)
    );
    sim.wait(1000);
    assert_eq!(passing(&mut sim), 2);
}

#[test]
fn authentication_saves_the_normalised_wish_if_it_differs() {
    let mut sim = Sim::new();
    for (stored, expected) in
        [(None, vec![p("ko-KR")]), (Some("de"), vec![p("ko-KR")]), (Some("ko-KR"), vec![])]
    {
        let id = greeted(&mut sim, ALL, "KO_kr");
        assert_eq!(sim.saved(id), []);
        sim.hub.authenticate(id, stored.map(p));
        assert_eq!((sim.saved(id), applied(&sim, id)), (expected, p("fr")));
    }
}

#[test]
fn each_set_language_after_authentication_is_saved() {
    let mut sim = Sim::new();
    let id = greeted(&mut sim, ALL, "");
    sim.exchange(id, set_language(1, "en"));
    assert_eq!(sim.saved(id), []);
    sim.hub.authenticate(id, None);
    for code in ["de-AT", "de-AT", "?"] {
        sim.exchange(id, set_language(2, code));
    }
    assert_eq!(sim.saved(id), ["en", "de-AT", "de-AT"].map(p));
}

#[test]
fn a_hello_after_authentication_is_saved_or_answered_with_the_accounts_language() {
    let mut sim = Sim::new();
    for (wish, expected, saves) in [("en", "en", vec![p("en")]), ("", "de", vec![])] {
        let id = sim.connect_raw(Role::World);
        sim.hub.authenticate(id, Some(p("de")));
        let answer = sim.exchange(id, hello(ALL, wish));
        assert!(
            matches!(Message::decode(&answer[0]), Ok(Message::HelloAck { language, .. }) if language == expected.as_bytes())
        );
        assert_eq!(sim.saved(id), saves);
    }
}

#[test]
fn entry_is_acknowledged_when_the_accounts_language_applies() {
    let cases = [
        (ALL, "", Some("de-AT"), vec![ack(0, "de")]),
        (ALL, "", Some("fr"), vec![ack(0, "fr")]),
        (ALL, "", None, vec![]),
        (ALL, "en", Some("de"), vec![]),
        ("addon-msg/1", "", Some("de"), vec![]),
    ];
    for (capabilities, wish, stored, expected) in cases {
        let mut sim = Sim::new();
        let id = greeted(&mut sim, capabilities, wish);
        sim.hub.authenticate(id, stored.map(p));
        sim.settle();
        assert_eq!(sim.packets(id), []);
        sim.hub.enter_world(id, p("Alix")).unwrap();
        sim.hub.send_game_packet(id, game_packet(b"entered")).unwrap();
        sim.settle();
        assert_eq!(sim.packets(id), [expected, vec![game_packet(b"entered")]].concat());
    }
}

#[test]
fn an_account_that_loads_after_entry_is_acknowledged_if_it_changes_the_language() {
    for (capabilities, stored, expected) in
        [(ALL, "de", vec![ack(0, "de")]), (ALL, "fr", vec![]), ("", "de", vec![])]
    {
        let mut sim = Sim::new();
        let id = greeted(&mut sim, capabilities, "");
        sim.enter(id, "Alix");
        sim.hub.authenticate(id, Some(p(stored)));
        sim.settle();
        assert_eq!(sim.packets(id), expected);
    }
}

#[test]
fn a_classic_client_gets_the_accounts_language() {
    let mut sim = Sim::new();
    let id = sim.connect_raw(Role::World);
    assert_eq!(applied(&sim, id), p("fr"));
    sim.hub.authenticate(id, Some(p("de")));
    assert_eq!(applied(&sim, id), p("de"));
}

#[test]
fn the_wish_carries_over_to_later_connections_with_a_change_made_on_the_way() {
    let mut sim = Sim::new();
    let login = sim.connect(Role::Login, wishing("en"));
    sim.events(login);
    sim.client(login).set_language(Some(p("de-AT")));
    sim.wait(20_000);
    assert!(
        matches!(&sim.events(login)[..], [Event::LanguageChanged { language, languages, .. }] if *language == p("de") && languages.len() == 5)
    );
    assert_eq!(sim.client(login).agreement().unwrap().language, Some(p("de")));

    let world = sim.reconnect(login, Role::World);
    assert_eq!((sim.client(world).wish(), applied(&sim, world)), (Some(p("de-AT")), p("de")));
    assert!(matches!(sim.events(world)[..], [Event::Connected, Event::Negotiated(_)]));
}

#[test]
fn automatic_sends_nothing_and_clears_the_wish_for_later_connections() {
    let mut sim = Sim::new();
    let first = sim.connect(Role::World, wishing("en"));
    sim.events(first);
    sim.client(first).set_language(None);
    sim.settle();
    assert_eq!((sim.events(first), applied(&sim, first)), (vec![], p("en")));
    let second = sim.reconnect(first, Role::World);
    assert_eq!(applied(&sim, second), p("fr"));
}

#[test]
fn a_change_made_while_hello_awaits_its_answer_is_sent_after_it_if_granted() {
    for (capabilities, expected) in
        [(ALL, vec![set_language(1, "de").to_packet()]), ("addon-msg/1", vec![])]
    {
        let mut plain = waiting(wishing("en"));
        plain.session_mut().set_language(Some(p("ko")));
        plain.session_mut().set_language(Some(p("DE")));
        assert_eq!(sent(&mut plain, Time::ZERO), []);
        plain.handle_packet(Time::ZERO, Ack { capabilities, ..ACK }.to_packet());
        assert_eq!(sent(&mut plain, Time::ZERO), expected);
    }
}

#[test]
fn a_change_keeps_its_place_among_game_packets() {
    let mut sim = Sim::new();
    let id = sim.player("Alix");
    sim.client(id).set_language(Some(p("de")));
    sim.connection(id).send_game_packet(game_packet(b"")).unwrap();
    sim.settle();
    assert!(matches!(
        sim.server_events(id)[..],
        [server::Event::LanguageChanged(_), server::Event::GamePacket(_)]
    ));
}

#[test]
fn a_client_that_does_not_ask_for_language_sends_no_wish() {
    let mut config = wishing("en");
    config.capabilities = "addon-msg/1".parse().unwrap();
    let mut plain = client::PlainConnection::new(config);
    plain.handle_connect(Role::World);
    assert!(matches!(
        Message::decode(&sent(&mut plain, Time::ZERO)[0]),
        Ok(Message::Hello { language: b"", .. })
    ));
}

#[test]
fn a_change_that_is_refused_or_unanswered_is_reported() {
    let mut plain = negotiated_with(wishing("en"), ACK);
    for code in ["de", "ko"] {
        plain.session_mut().set_language(Some(p(code)));
        sent(&mut plain, ms(1000));
    }
    let refused = receive(&mut plain, ms(11_000), Message::Result { request_id: 1, result: 3 });
    assert_eq!(
        failures(refused),
        [(1, Some(Request::Language(p("de"))), Cause::Refused(ResultCode::THROTTLED))]
    );
    plain.handle_timeout(ms(11_001));
    assert_eq!(
        failures(happened(&mut plain)),
        [(2, Some(Request::Language(p("ko"))), Cause::NoAnswer)]
    );
}

#[test]
fn the_client_leaves_out_malformed_languages() {
    let mut plain = negotiated(ACK);
    assert_eq!(plain.session().agreement().unwrap().languages, ["fr", "en"].map(p));
    let broken = Message::LanguageAck { request_id: 0, language: b"?", languages: b"de" };
    assert_eq!(
        receive(&mut plain, Time::ZERO, broken),
        [Event::Ignored(Ignored::Invalid(Field::Language))]
    );
    plain.handle_packet(Time::ZERO, ack(0, "de"));
    assert_eq!(plain.session().agreement().unwrap().languages.len(), 5);
    let languages = &b"de;".repeat(1000);
    receive(
        &mut plain,
        Time::ZERO,
        Message::LanguageAck { request_id: 0, language: b"de", languages },
    );
    assert_eq!(plain.session().agreement().unwrap().languages.len(), 256);
}
