//! New kinds of text, and changes while connections are open.

use std::ops::DerefMut;
use std::sync::Arc;

use archext::client::{self, Cause, Event, To};
use archext::text::{Catalogue, Titles};
use archext::{server, Rate, ResultCode, Role, TextKind};

use crate::extension_pair::*;
use crate::script::failures;
use crate::sim::{p, wishing, Sim};

const FEAT: TextKind = TextKind::Own("feat_name");

/// Each row is an id, a language or `""` for the original, and a text.
fn with_feats(rows: &[(u32, &str, &str)]) -> server::Config {
    let mut texts = Catalogue::new();
    for &(id, language, text) in rows {
        texts.insert(FEAT, id, language.parse().ok(), text).unwrap();
    }
    let titles = [("Guide".into(), "Guia".into())].into();
    texts.set_titles(p("pt"), Titles { titles, ..Titles::default() });
    let mut config = serving([]);
    (config.texts, config.text_kinds) = (Arc::new(texts), vec![FEAT]);
    config
}

fn feats(pair: &mut Pair, ids: &[u32]) -> Vec<String> {
    let id = pair.client().request_texts(FEAT, ids).unwrap();
    let [Event::Texts(reply)] = &pair.events()[..] else { panic!() };
    assert_eq!((reply.id, reply.kind), (Some(id), FEAT));
    reply.texts.iter().map(|(_, text)| text.clone()).collect()
}

#[test]
fn a_new_kind_of_text_has_the_same_fallback_but_for_the_titles() {
    let rows = [
        (1, "pt-BR", "exact"),
        (1, "pt", "no"),
        (2, "pt", "base"),
        (2, "en", "no"),
        (3, "en", "English"),
        (3, "", "no"),
        (4, "", "<Guide> Eloi"),
    ];
    for layer in layers() {
        let mut pair = Pair::new(layer, with_feats(&rows), wishing("pt-BR"));
        assert_eq!(
            feats(&mut pair, &[1, 2, 3, 4, 5]),
            ["exact", "base", "English", "<Guide> Eloi", ""]
        );
    }
}

#[test]
fn a_kind_of_text_that_the_server_does_not_list_is_invalid() {
    let mut config = with_feats(&[(1, "", "Hidden")]);
    config.text_kinds.clear();
    let mut pair = Pair::new(Layer::Plain, config, client::Config::default());
    pair.client().request_texts(FEAT, &[1]).unwrap();
    let refusal =
        (1, Some(client::Request::Texts(FEAT)), Cause::Refused(ResultCode::INVALID_REQUEST));
    assert_eq!(failures(pair.events()), [refusal]);
}

#[test]
fn new_texts_and_languages_reach_an_open_connection() {
    for layer in layers() {
        let mut pair = Pair::new(layer, with_feats(&[(1, "fr", "Ancien")]), wishing("it"));
        assert_eq!(feats(&mut pair, &[1]), ["Ancien"]);

        let mut config = with_feats(&[(1, "fr", "Nouveau"), (1, "it", "Nuovo")]);
        pair.reconfigure(config.clone());
        assert_eq!(pair.events(), []);
        assert_eq!(feats(&mut pair, &[1]), ["Nouveau"]);

        for (offer, applied) in [(&["fr", "es"][..], "fr"), (&["fr", "it"], "it"), (&["fr"], "fr")]
        {
            config.languages = offer.iter().map(|code| p(code)).collect();
            pair.reconfigure(config.clone());
            let (language, languages) = (p(applied), config.languages.clone());
            assert_eq!(pair.events(), [Event::LanguageChanged { id: None, language, languages }]);
            assert_eq!(feats(&mut pair, &[1]), [if applied == "it" { "Nuovo" } else { "Nouveau" }]);
        }
        let changes = pair.server_events();
        assert!(matches!(
            changes[..],
            [server::Event::LanguageChanged(_), server::Event::LanguageChanged(_)]
        ));
    }
}

#[test]
fn a_hub_reconfigures_classic_connections_in_silence_and_later_ones_too() {
    let mut sim = Sim::new();
    let classic = sim.classic_player("Carl");
    let mut config = serving([notes(1)]);
    config.default_language = p("de");
    sim.hub.reconfigure(Arc::new(config)).unwrap();
    let later = sim.connect(Role::World, asking([notes(1)]));
    assert_eq!(sim.packets(classic), []);
    assert_eq!(sim.hub.session(classic).unwrap().language(), p("de"));
    assert_eq!(sim.hub.session(later).unwrap().status().own_version("notes"), Some(1));
}

#[test]
fn what_all_connections_must_agree_on_cannot_change_while_running() {
    use server::FixedSetting::{MaxPayload, Reserve};
    let changes: [(fn(&mut server::Config), _); 3] = [
        (|config| config.limits.max_payload = 1000, MaxPayload),
        (|config| config.link.max_frame_to_server = 256, MaxPayload),
        (|config| config.reserve = 1, Reserve),
    ];
    for (change, error) in changes {
        let (mut sim, mut config) = (Sim::new(), server::Config::default());
        change(&mut config);
        let mut plain = server::PlainConnection::new(Arc::default(), Role::World);
        assert_eq!(plain.session_mut().reconfigure(Arc::new(config.clone())), Err(error));
        assert_eq!(sim.hub.reconfigure(Arc::new(config)), Err(error));
        let later = sim.connect(Role::World, client::Config::default());
        let agreement = sim.client(later).agreement().unwrap();
        assert_eq!((agreement.limits.max_payload, agreement.language), (255, Some(p("fr"))));
    }
}

#[test]
fn an_open_connection_keeps_its_limits_and_its_grant() {
    for layer in layers() {
        let mut pair = Pair::with_notes(layer);
        let mut config = serving([]);
        config.limits.rate.burst = 0;
        config.capabilities = archext::Capabilities::NONE;
        pair.reconfigure(config);

        pair.client().send_message(p("Demo"), To::Say, &[0; 255]).unwrap();
        pair.client().request(READ, slot(1)).unwrap();
        pair.call().answer(slot(1)).unwrap();
        pair.status().push(CHANGED, slot(1)).unwrap();
        assert!(matches!(
            pair.events()[..],
            [Event::Message(_), Event::Answered { .. }, Event::Pushed { .. }]
        ));
    }
}

const GAME_MASTER: Rate = Rate { burst: 200, per_second: 100 };

/// How many of 100 messages are heard at once, and how many are refused.
fn say_a_hundred(pair: &mut Pair) -> (usize, usize) {
    for _ in 0..100 {
        pair.client().send_message(p("Demo"), To::Say, b"").unwrap();
    }
    let events = pair.events();
    let heard = events.iter().filter(|event| matches!(event, Event::Message(_))).count();
    (heard, events.len() - heard)
}

#[test]
fn a_raised_rate_takes_effect_once_both_sides_are_told() {
    for layer in layers() {
        let told = |server: bool, client: bool| {
            let mut pair = Pair::with_notes(layer);
            if server {
                pair.set_server_rate(GAME_MASTER);
            }
            if client {
                pair.client().set_message_rate(GAME_MASTER);
                assert_eq!(pair.client().agreement().unwrap().limits.rate, GAME_MASTER);
            }
            say_a_hundred(&mut pair)
        };
        assert_eq!(told(true, true), (100, 0));
        assert_eq!(told(false, true), (20, 80));
        assert_eq!(told(true, false), told(false, false));
    }
}

#[test]
fn a_rate_that_is_raised_before_hello_is_announced_to_that_connection_alone() {
    let mut sim = Sim::new();
    let master = sim.deref_mut().connect(Role::World, client::Connection::new(Default::default()));
    sim.hub.set_message_rate(master, GAME_MASTER);
    let alix = sim.player("Alix");
    let rates = [master, alix].map(|id| sim.client(id).agreement().unwrap().limits.rate);
    assert_eq!(rates, [GAME_MASTER, archext::Limits::default().rate]);
}

#[test]
fn a_client_whose_rate_falls_to_nothing_fails_what_it_had_queued() {
    let mut pair = Pair::with_notes(Layer::Plain);
    let (heard, _) = say_a_hundred(&mut pair);
    pair.client().set_message_rate(Rate { burst: 0, per_second: 0 });
    let failed = failures(pair.events());
    assert!(failed.iter().all(|&(.., cause)| cause == Cause::RateExhausted));
    assert_eq!(heard + failed.len(), 100);
}
