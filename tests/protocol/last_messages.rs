//! AddOn messages that meet the end of their sender's connection, or of their recipient's.

use std::sync::Arc;
use std::task::Context;

use archext::server::{self, Roster};
use archext::wire::Message;
use archext::{Channel, ResultCode, Role, Time};

use crate::output::{open, received, wire};
use crate::script::ALL;
use crate::sim::{
    addon_send, drain, events, game_packet, hello, p, server_config, Bell, Sim, RADIUS,
};

/// A raw client's last message, with the end of its input, on a hub that is then polled dry.
fn last_on_a_hub(channel: Channel) -> (Sim, [server::ConnectionId; 2], server::ChannelMessage) {
    let mut sim = Sim::with(|config| config.own_channels = vec![Channel::Raid, Channel::Server]);
    let (alix, bob) = (sim.raw_player("Alix"), sim.raw_player("Bob"));
    sim.expect_end(alix);
    let bytes =
        wire(sim.link(alix), [addon_send("Demo", channel.code(), b"", b"last").to_packet()]);
    sim.hub.handle_input(alix, Time::ZERO, &bytes);
    sim.hub.handle_eof(alix);
    let polled: Vec<_> = std::iter::from_fn(|| sim.hub.poll_event()).collect();
    let Ok([(_, Ok(server::Event::Channel(message)))]) = <[_; 1]>::try_from(polled) else {
        panic!()
    };
    (sim, [alix, bob], *message)
}

#[test]
fn a_hub_routes_a_raid_message_that_came_with_the_end_of_input() {
    let (mut sim, [alix, bob], message) = last_on_a_hub(Channel::Raid);
    let member = sim.id(bob);
    assert_eq!(sim.hub.route(alix, message, [member]), Ok(()));
    sim.settle();
    assert_eq!((sim.packets(bob).len(), sim.hub.roster().len()), (1, 1));
}

#[test]
fn a_hub_answers_a_server_message_that_came_with_the_end_of_input() {
    let (mut sim, [alix, _], mut message) = last_on_a_hub(Channel::Server);
    assert_eq!(message.answer(b"reply"), Ok(()));
    drop(message);
    sim.settle();
    let [answer] = &sim.packets(alix)[..] else { panic!() };
    assert!(matches!(Message::decode(answer), Ok(Message::AddonRecv { payload: b"reply", .. })));
}

/// Polls until `None`, and only then takes the world's lock and relays. Gives the later events
/// and the packets that were written.
fn relayed_in_a_batch(
    message: Message<'_>,
    with_eof: bool,
) -> (Vec<server::Event>, Vec<&'static str>) {
    let (mut connection, mut client) = open(Some(hello(ALL, "")));
    let mut config = server_config();
    config.own_channels = vec![Channel::Server];
    connection.session_mut().reconfigure(Arc::new(config)).unwrap();
    let mut roster = Roster::new(RADIUS);
    let alix = roster.enter_on(p("Alix"), (), connection.session_mut()).unwrap().id();
    events(|| connection.poll_event());
    drain(|out| connection.poll_transmit(out));
    connection.send_game_packet(game_packet(b"move")).unwrap();

    connection.handle_input(Time::ZERO, &wire(&mut client, [message.to_packet()]));
    if with_eof {
        connection.handle_eof();
    }
    let (mut batch, end) = events(|| connection.poll_event());
    assert_eq!(end, None, "the host has not been told of any end");
    let Some(server::Event::Relay(request)) = batch.pop() else { panic!() };
    _ = connection.session_mut().relay(request, &roster, roster.get(alix).unwrap(), |_| ());
    let later = events(|| connection.poll_event()).0;
    (later, received(&mut client, &drain(|out| connection.poll_transmit(out))))
}

#[test]
fn a_last_message_on_an_own_channel_reaches_a_host_that_relays_in_batches() {
    for with_eof in [false, true] {
        let (later, _) = relayed_in_a_batch(addon_send("Demo", 7, b"", b"save"), with_eof);
        assert!(matches!(later[..], [server::Event::Channel(_)]), "eof {with_eof}: {later:?}");
    }
}

#[test]
fn a_last_refusal_is_written_for_a_host_that_relays_in_batches() {
    let written = |eof| relayed_in_a_batch(addon_send("Demo", 1, b"Nobody", b""), eof).1;
    assert_eq!([false, true].map(written), [["game", "RESULT"]; 2]);
}

#[test]
fn a_message_that_the_host_drops_is_refused() {
    let mut plain = server::PlainConnection::new(Arc::default(), Role::World);
    plain.session_mut().enter_world();
    plain.handle_packet(Time::ZERO, hello(ALL, "").to_packet());
    while plain.poll_output().is_some() {}
    plain.handle_packet(Time::ZERO, addon_send("Demo", 2, b"", b"").to_packet());
    drop(plain.poll_output());
    let refusal = Message::Result { request_id: 7, result: ResultCode::NOT_AVAILABLE.0 };
    assert_eq!(plain.poll_reply().unwrap().into_packet(), refusal.to_packet());
}

#[test]
fn a_whisper_to_a_broken_socket_is_target_offline() {
    let mut sim = Sim::new();
    let (alix, bob) = (sim.raw_player("Alix"), sim.raw_player("Bob"));
    sim.hub.handle_write_error(bob);
    let refusal = sim.refusal(alix, addon_send("Demo", 1, b"Bob", b""));
    assert_eq!(refusal, Some(ResultCode::TARGET_OFFLINE));
}

#[test]
fn a_last_raid_message_is_forwarded_to_remote_members() {
    let (mut sim, [alix, _], message) = last_on_a_hub(Channel::Raid);
    let far = sim.hub.roster_mut().enter(p("Far"), server::Presence::Remote).unwrap().id();
    sim.hub.route(alix, message, [far]).unwrap();
    sim.settle();
    assert!(matches!(sim.server_events(alix)[..], [server::Event::Forward { .. }]));
}

#[test]
fn a_player_can_enter_again_while_the_host_holds_its_last_message() {
    let (mut sim, _, _held) = last_on_a_hub(Channel::Raid);
    let again = sim.connect_raw(Role::World);
    assert_eq!(sim.hub.enter_world(again, p("Alix")).map(drop), Ok(()));
}

#[test]
fn a_writer_that_finishes_behind_a_held_message_is_woken_for_its_deadline() {
    let (mut connection, mut client) = open(Some(hello(ALL, "")));
    connection.session_mut().enter_world();
    let message = addon_send("Demo", 2, b"", b"").to_packet();
    connection.handle_input(Time::ZERO, &wire(&mut client, [message]));
    let _held = events(|| connection.poll_event());
    drain(|out| connection.poll_transmit(out));

    let (Ok((_reader, mut writer)), bell) = (connection.split(), Arc::<Bell>::default());
    assert!(writer.poll_ready(&mut Context::from_waker(&bell.clone().into())).is_pending());
    writer.finish();
    assert!(writer.poll_timeout().is_some() && bell.rings() > 0);
}
