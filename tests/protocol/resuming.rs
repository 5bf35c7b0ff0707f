//! A character lingers, is resumed and is taken out, and its connection follows.

use std::sync::Arc;

use archext::client::{self, To};
use archext::server::{
    Character, Connection, ConnectionId, Event, HubError, PlainConnection, PlayerId, Presence,
    Roster, RosterError, Session,
};
use archext::{Ignored, ResultCode, Role, Time};

use crate::output::{open, received};
use crate::script::ALL;
use crate::sim::{addon_send, drain, events, hello, p, server_config, wishing, Sim, RADIUS};

/// Alix, whose account is in German, and Bob. Their characters linger.
fn two_players() -> (Sim, ConnectionId, PlayerId, ConnectionId) {
    let mut sim = Sim::new();
    sim.hub.set_lingering(true);
    let (alix, bob) = (sim.player("Alix"), sim.raw_player("Bob"));
    sim.hub.authenticate(alix, Some(p("de")));
    sim.settle();
    let player = sim.id(alix);
    (sim, alix, player, bob)
}

/// The client on `id` plays Alix: it hears, sends, and is served and saved in her language.
fn assert_plays_alix(sim: &mut Sim, id: ConnectionId, bob: ConnectionId) {
    sim.client(id).enter_world();
    sim.settle();
    assert_eq!(sim.client(id).agreement().unwrap().language, Some(p("de")));
    sim.events(id);
    assert_eq!(sim.refusal(bob, addon_send("Demo", 1, b"Alix", b"welcome")), None);
    sim.send(id, To::Say, b"back");
    let heard: Vec<_> =
        sim.messages(id).iter().map(|it| (it.sender_cid, it.payload.to_vec())).collect();
    assert_eq!(heard, [(2, b"welcome".to_vec()), (1, b"back".to_vec())]);
    assert_eq!(sim.packets(bob).len(), 1);

    sim.client(id).set_language(Some(p("en")));
    sim.settle();
    assert_eq!(sim.saved(id), [p("en")]);
}

#[test]
fn one_call_resumes_a_character_that_lingers() {
    let (mut sim, old, player, bob) = two_players();
    sim.disconnect(old);
    sim.settle();
    let whisper = addon_send("Demo", 1, b"Alix", b"");
    assert_eq!(sim.refusal(bob, whisper), Some(ResultCode::TARGET_OFFLINE));

    let new = sim.connect(Role::World, client::Config::default());
    sim.hub.resume(new, player).unwrap();
    assert_plays_alix(&mut sim, new, bob);
}

#[test]
fn a_character_is_taken_from_an_open_connection_whose_end_then_leaves_it_alone() {
    let (mut sim, old, player, bob) = two_players();
    sim.hub.set_lingering(false);
    let new = sim.connect(Role::World, client::Config::default());
    sim.hub.resume(new, player).unwrap();
    sim.server_events(old);
    sim.send(old, To::Say, b"ghost");
    assert!(matches!(sim.server_events(old)[..], [Event::Ignored(Ignored::NotInWorld)]));
    sim.hub.leave_world(old);
    sim.hub.close(old);
    assert_plays_alix(&mut sim, new, bob);
}

#[test]
fn naming_the_new_connection_to_the_roster_resumes_as_well() {
    let (mut sim, old, player, bob) = two_players();
    sim.hub.roster_mut().set_presence(player, Presence::Lingering).unwrap();
    let new = sim.connect(Role::World, client::Config::default());
    let grant = sim.hub.session(new).unwrap().grant();
    sim.hub.roster_mut().set_presence(player, Presence::Connected(new, grant)).unwrap();
    sim.hub.close(old);
    assert_plays_alix(&mut sim, new, bob);
}

#[test]
fn the_latest_language_follows_a_character_through_each_resume() {
    let (mut sim, first, player, _) = two_players();
    sim.disconnect(first);
    let second = sim.connect(Role::World, wishing("pt-BR"));
    sim.hub.resume(second, player).unwrap();
    sim.settle();
    assert_eq!(sim.saved(second), [p("pt-BR")]);

    sim.disconnect(second);
    let classic = sim.connect_raw(Role::World);
    sim.hub.resume(classic, player).unwrap();
    sim.settle();
    assert_eq!(sim.hub.session(classic).unwrap().language(), p("pt-BR"));
    assert_eq!((sim.packets(classic), sim.saved(classic)), (vec![], vec![]));
}

#[test]
fn a_resume_that_is_refused_changes_nothing() {
    let (mut sim, alix, player, bob) = two_players();
    let (login, world) = (sim.connect_raw(Role::Login), sim.connect_raw(Role::World));
    assert_eq!(sim.hub.resume(login, player), Err(HubError::LoginConnection));
    assert_eq!(sim.hub.resume(bob, player), Err(HubError::AlreadyInWorld));
    assert_plays_alix(&mut sim, alix, bob);

    sim.hub.leave_world(alix);
    assert_eq!(sim.hub.resume(world, player), Err(RosterError::UnknownPlayer.into()));
    assert!(!sim.hub.session(world).unwrap().status().is_authenticated());
}

#[test]
fn taking_a_character_out_through_the_roster_is_the_same_as_leaving() {
    let ways: [fn(&mut Sim, ConnectionId, PlayerId); 2] =
        [|sim, id, _| sim.hub.leave_world(id), |sim, _, player| sim.hub.roster_mut().leave(player)];
    for take_out in ways {
        let (mut sim, alix, player, bob) = two_players();
        take_out(&mut sim, alix, player);
        sim.server_events(alix);
        sim.send(alix, To::Say, b"");
        assert!(matches!(sim.server_events(alix)[..], [Event::Ignored(Ignored::NotInWorld)]));
        assert!(sim.hub.player(alix).is_none() && sim.packets(bob).is_empty());

        sim.enter(alix, "Eve");
        sim.send(alix, To::Say, b"");
        assert_eq!(sim.packets(bob).len(), 1);
    }
}

fn in_german(session: &mut Session) {
    session.authenticate(Some(p("de")));
    session.enter_world();
}

#[test]
fn a_connection_and_a_reader_resume_from_the_status_of_one_that_is_gone() {
    let mut old = open(None).0;
    in_german(old.session_mut());
    let first = old.session().status().clone();
    drop(old);

    let (mut connection, mut client) = open(Some(hello(ALL, "")));
    connection.session_mut().resume(&first);
    let written = drain(|out| connection.poll_transmit(out));
    assert_eq!(received(&mut client, &written), ["LANGUAGE_ACK"]);
    let second = connection.session().status().clone();

    let Ok((mut reader, _writer)) = open(None).0.split();
    reader.session_mut().resume(&second);
    let (seen, _) = events(|| reader.poll_event());
    assert!(matches!(seen[..], [Event::LanguageChanged(language)] if language == p("de")));
    let third = reader.session().status();
    assert_eq!([&first, &second, third].map(|it| it.is_in_world()), [false, false, true]);
}

#[test]
fn a_session_that_cannot_resume_leaves_the_character_where_it_is() {
    let mut old = open(None).0;
    in_german(old.session_mut());
    let status = old.session().status().clone();
    old.session_mut().resume(&status);
    PlainConnection::new(Arc::default(), Role::Login).session_mut().resume(&status);
    assert!(status.is_in_world());
}

#[test]
fn a_roster_follows_the_hosts_own_connections() {
    let mut roster = Roster::new(RADIUS);
    let mut first: Connection = open(Some(hello(ALL, ""))).0;
    first.session_mut().authenticate(Some(p("de")));
    let player = roster.enter_on(p("Alix"), 1, first.session_mut()).unwrap().id();
    let busy = roster.enter_on(p("Eve"), 1, first.session_mut()).map(drop);
    assert_eq!((busy, roster.len()), (Err(RosterError::SessionBusy), 1));
    let seen = |roster: &Roster<u8>| {
        let alix = roster.get(player).unwrap();
        (alix.connection(), alix.grant().addon_messages(), alix.is_lingering())
    };
    assert_eq!(seen(&roster), (Some(1), true, false));

    first.handle_eof();
    events(|| first.poll_event());
    assert_eq!(seen(&roster), (None, false, true));

    let mut second = PlainConnection::new(Arc::new(server_config()), Role::World);
    roster.resume(player, 2, second.session_mut()).unwrap();
    assert_eq!((seen(&roster), second.session().language()), ((Some(2), false, false), p("de")));
    second.handle_packet(Time::ZERO, hello(ALL, "").to_packet());
    assert_eq!(seen(&roster), (Some(2), true, false));

    roster.leave(player);
    assert!(!second.session().status().is_in_world());
}

#[test]
fn a_session_that_has_entered_already_still_takes_over_the_account() {
    let mut config = archext::server::Config::default();
    config.languages.push(p("de"));
    let config = std::sync::Arc::new(config);
    let [mut old, mut new] = [(); 2]
        .map(|()| archext::server::PlainConnection::new(config.clone(), archext::Role::World));
    old.session_mut().authenticate(Some(p("de")));
    old.session_mut().enter_world();
    new.session_mut().enter_world();
    new.session_mut().resume(old.session().status());
    assert_eq!(new.session().language(), p("de"));
    assert_eq!([old, new].map(|it| it.session().status().is_in_world()), [false, true]);
}

#[test]
fn a_clone_of_a_roster_takes_nobody_out_of_the_world() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    sim.hub.roster().clone().leave(sim.hub.player(alix).unwrap().id());
    assert!(sim.hub.session(alix).unwrap().status().is_in_world());
}
