//! The hub and the roster.

use std::collections::BTreeSet;
use std::iter;
use std::time::Duration;

use archext::client::{self, To};
use archext::server::{
    Character, Group, HubError, Membership, PlayerId, Position, Presence, Roster, RosterError,
    World,
};
use archext::wire::Message;
use archext::{link, Role, WriteBuffer};
use archext_testnet::Side;
use proptest::prelude::*;

use crate::script::ALL;
use crate::sim::{game_packet, hello, key, ms, p, Bell, Sim, RADIUS};

fn enter(roster: &mut Roster<()>, name: &str) -> PlayerId {
    roster.enter(p(name), Presence::Bot).unwrap().id()
}

fn party_of(roster: &Roster<()>, player: PlayerId) -> Option<Vec<PlayerId>> {
    let Membership::Members(members) = roster.group(roster.get(player)?, Group::Party) else {
        return None;
    };
    Some(members.map(|member| member.id()).collect())
}

#[test]
fn an_id_is_never_reused_so_a_late_call_reaches_nobody() {
    let mut sim = Sim::new();
    let old = sim.player("Alix");
    let (old_player, old_cid) = (sim.id(old), sim.hub.player(old).unwrap().cid());
    sim.hub.close(old);
    let new = sim.player("Alix");
    assert_eq!((old.to_string(), format!("{new:?}")), ("1".into(), "ConnectionId(2)".into()));
    assert_eq!((old_cid, sim.hub.player(new).unwrap().cid()), (1, 2));

    assert_eq!(sim.hub.send_game_packet(old, game_packet(b"")), Err(HubError::UnknownConnection));
    assert_eq!(sim.hub.enter_world(old, p("Other")), Err(HubError::UnknownConnection));
    assert_eq!(
        sim.hub.roster_mut().set_chat_banned(old_player, true),
        Err(RosterError::UnknownPlayer)
    );
    assert!(sim.hub.session(old).is_none() && !sim.hub.wants_input(old));
    sim.hub.handle_eof(old);
    sim.hub.leave_world(old);
    sim.hub.close(old);
    sim.hub.roster_mut().leave(old_player);
    sim.send(new, To::Say, b"still here");
    assert_eq!(sim.payloads(new), [b"still here"]);
}

#[test]
fn a_character_enters_once_on_a_world_connection_under_a_free_name() {
    let mut sim = Sim::new();
    let (alix, login, world) =
        (sim.player("Alix"), sim.connect_raw(Role::Login), sim.connect_raw(Role::World));
    assert_eq!(sim.hub.enter_world(alix, p("Other")), Err(HubError::AlreadyInWorld));
    assert_eq!(sim.hub.enter_world(login, p("Other")), Err(HubError::LoginConnection));
    assert_eq!(sim.hub.enter_world(world, p("ALIX")), Err(RosterError::NameInUse.into()));
    assert_eq!((sim.hub.roster().len(), sim.hub.roster().is_empty()), (1, false));
}

#[test]
fn a_connection_that_ends_is_reported_once_and_takes_its_character_along() {
    let mut sim = Sim::new();
    let alix = sim.player("Alix");
    sim.disconnect(alix);
    sim.settle();
    assert_eq!(sim.ends(alix), [Side::Client, Side::Server].map(|it| (it, link::Error::Closed)));
    assert!(sim.hub.roster().is_empty());
}

#[test]
fn the_hub_times_each_handshake_and_no_open_connection() {
    let mut sim = Sim::new();
    sim.connect(Role::World, client::Config::default());
    assert_eq!(sim.hub.poll_timeout(), None);
    let [closed, first, second] =
        [0, 1000, 2000].map(|now| sim.hub.accept(Role::World, key(1), ms(now)));
    sim.hub.close(closed);
    sim.hub.handle_input(first, ms(1000), &[0xD6]);
    for (id, end) in [(first, 11_000), (second, 12_000)] {
        let deadline = ms(end) + Duration::from_nanos(1);
        assert_eq!(sim.hub.poll_timeout(), Some(deadline));
        sim.hub.handle_timeout(deadline);
        assert!(
            matches!(sim.hub.poll_event(), Some((ended, Err(link::Error::HandshakeTimeout))) if ended == id)
        );
    }
    assert_eq!(sim.hub.poll_timeout(), None);
}

#[test]
fn only_connections_with_new_output_are_writable_each_once() {
    let mut sim = Sim::new();
    let [first, idle, closed, last] = ["A", "B", "C", "D"].map(|name| sim.player(name));
    while sim.hub.poll_writable().is_some() {}
    for _ in 0..2 {
        for id in [last, closed, first, last] {
            _ = sim.hub.send_game_packet(id, game_packet(b""));
        }
        sim.hub.authenticate(idle, None);
        sim.hub.close(closed);
        assert_eq!(iter::from_fn(|| sim.hub.poll_writable()).collect::<Vec<_>>(), [last, first]);
    }
    assert!(!sim.hub.poll_transmit(closed, &mut WriteBuffer::new()));
}

#[test]
fn connections_that_were_closed_meanwhile_do_not_push_another_off_the_writable_list() {
    let mut sim = Sim::new();
    let stays = sim.player("Alix");
    let others = [(); 100].map(|()| sim.connect_raw(Role::World));
    sim.hub.send_game_packet(stays, game_packet(b"")).unwrap();
    for id in others {
        sim.hub.send_game_packet(id, game_packet(b"")).unwrap();
        sim.hub.close(id);
    }
    assert_eq!([(); 2].map(|()| sim.hub.poll_writable()), [Some(stays), None]);
}

#[test]
fn draining_a_paused_connection_has_the_hub_parse_on() {
    let mut sim = Sim::with(|config| config.link.reply_budget = 0);
    let id = sim.connect_raw(Role::World);
    sim.set_stalled(id, true);
    sim.exchange(id, hello(ALL, ""));
    (0..3).for_each(|_| {
        _ = sim.exchange(id, Message::SetLanguage { request_id: 1, language: b"de" })
    });
    sim.set_stalled(id, false);
    assert_eq!(sim.packets(id).len(), 4);
}

#[test]
fn a_renamed_character_is_found_and_speaks_under_its_new_name() {
    let mut sim = Sim::new();
    let [alix, _] = ["Alix", "Zoé"].map(|name| sim.player(name));
    let player = sim.id(alix);
    let roster = sim.hub.roster_mut();
    assert_eq!(roster.rename(player, p("zoé")), Err(RosterError::NameInUse));
    for name in ["ALIX", "Lou", "lou"] {
        roster.rename(player, p(name)).unwrap();
    }
    assert!(roster.find(&p("Alix")).is_none());
    sim.send(alix, To::Whisper(p("LOU")), b"");
    assert_eq!(sim.messages(alix)[0].sender.unwrap().as_bytes(), b"lou");
}

#[test]
fn a_group_has_those_who_joined_and_have_not_left() {
    let mut roster = Roster::new(RADIUS);
    let [stays, moves, quits, leaves] = ["A", "B", "C", "D"].map(|name| enter(&mut roster, name));
    for player in [stays, moves, quits, leaves] {
        roster.set_group(player, Group::Party, Some(1)).unwrap();
    }
    roster.set_group(moves, Group::Party, Some(2)).unwrap();
    roster.set_group(quits, Group::Party, None).unwrap();
    roster.leave(leaves);
    assert_eq!(
        [stays, moves, quits].map(|player| party_of(&roster, player)),
        [Some(vec![stays]), Some(vec![moves]), None]
    );
    roster.leave(moves);
    assert_eq!(roster.len(), 2);
}

#[test]
fn a_position_must_be_finite() {
    let mut roster = Roster::new(RADIUS);
    let player = enter(&mut roster, "Alix");
    for (x, z) in [(f64::NAN, 0.0), (0.0, f64::INFINITY)] {
        assert_eq!(roster.move_to(player, Position { x, z }), Err(RosterError::PositionNotFinite));
    }
}

#[test]
fn a_radius_that_makes_no_sense_is_made_finite_and_not_negative() {
    assert_eq!(
        [-1.0, f64::NAN, f64::INFINITY].map(|radius| Roster::<()>::new(radius).view_radius()),
        [0.0, 0.0, f64::MAX]
    );
}

#[test]
fn the_grid_leaves_out_those_who_are_far_away() {
    let mut roster = Roster::new(10.0);
    for (number, step) in (-50..50).enumerate() {
        let player = enter(&mut roster, &number.to_string());
        roster.move_to(player, Position { x: 5.0 + f64::from(step) * 10.0, z: 5.0 }).unwrap();
    }
    assert_eq!([-5.0, 5.0, 305.0].map(|x| roster.near(Position { x, z: 5.0 }).count()), [3; 3]);
}

fn coordinate() -> impl Strategy<Value = f64> {
    let far = prop::sample::select(vec![f64::MAX, f64::MIN, 1e19, -1e19, 1e-300, -1e-20]);
    prop_oneof![6 => (-6..6).prop_map(|step| f64::from(step) * 5.0), 3 => -30.0..30.0, 1 => far]
}

proptest! {
    #![proptest_config(crate::seeded::config("roster", 128))]

    #[test]
    fn the_grid_finds_everyone_in_range_once_whatever_they_did(
        radius in prop::sample::select(vec![0.0, 0.5, 10.0, 1e150]),
        steps in prop::collection::vec((0..8usize, prop::option::weighted(0.9, (coordinate(), coordinate()))), 1..60),
    ) {
        let mut roster = Roster::new(radius);
        let mut players: Vec<_> = (0..8).map(|number| enter(&mut roster, &number.to_string())).collect();
        for (number, place) in steps {
            if let Some((x, z)) = place {
                roster.move_to(players[number], Position { x, z }).unwrap();
            } else {
                roster.leave(players[number]);
                players[number] = enter(&mut roster, &number.to_string());
            }
            let position = |player| roster.get(player).unwrap().position();
            let center = position(players[number]);
            let near: BTreeSet<_> = roster.near(center).map(|player| player.id()).collect();
            prop_assert_eq!(near.len(), roster.near(center).count());
            for &other in &players {
                let (dx, dz) = (position(other).x - center.x, position(other).z - center.z);
                prop_assert!(near.contains(&other) || dx * dx + dz * dz > radius * radius);
            }
        }
    }
}

#[test]
fn a_reply_wakes_the_hosts_waker() {
    let (mut sim, bell) = (Sim::new(), std::sync::Arc::<Bell>::default());
    let alix = sim.player("Alix");
    sim.hub.set_waker(bell.clone().into());
    sim.hub.authenticate(alix, None);
    assert_eq!(bell.rings(), 0);
    sim.hub.reconfigure(Default::default()).unwrap();
    assert_eq!((bell.rings(), sim.hub.poll_writable()), (1, Some(alix)));
}
