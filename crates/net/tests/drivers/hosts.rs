//! Hosts' own capabilities and channels, and their say over packets, through both drivers.

use std::sync::mpsc;
use std::thread;

use archext::client::{Event as Heard, To};
use archext::extension::{Capability, Field, Operation, Record};
use archext::link::{Error, Verdict};
use archext::server::{Config, Event};
use archext::wire::Packet;
use archext::{Channel, Role};
use archext_net::client;
use archext_net::server::End;

use crate::loopback::*;
use crate::rig::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_capability_of_the_hosts_is_answered_and_pushed_from_another_thread() {
    const HOUR: Field<u8> = Field::reserved(22, "hour");
    const ASK: Operation = Operation::request(9, "ASK", 10);
    const CHIME: Operation = Operation::push(11, "CHIME");
    let clock = Capability::new("clock", 1).field(HOUR).operation(ASK).operation(CHIME);
    let (mut config, mut server_config) = (patient(), Config::default());
    config.declare(clock.clone()).unwrap();
    server_config.declare(clock).unwrap();
    let (client, mut connection) = pair(config, server_config).await;

    let id = client.with_session(|it| it.request(ASK, Record::new().with(HOUR, 1))).unwrap();
    let Ok(Event::Call(call)) = connection.next_event().await else { panic!() };
    assert_eq!(call.record().get(HOUR), 1);
    let handle = connection.handle().clone();
    thread::spawn(move || {
        call.answer(Record::new().with(HOUR, 2)).unwrap();
        handle.status().unwrap().push(CHIME, Record::new().with(HOUR, 3)).unwrap();
    });
    let Heard::Answered { id: answered, record, .. } = heard(&client) else { panic!() };
    assert_eq!((answered, record.get(HOUR)), (id, 2));
    let Heard::Pushed { operation: CHIME, record } = heard(&client) else { panic!() };
    assert_eq!(record.get(HOUR), 3);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_hosts_own_channels_are_answered_and_routed() {
    let own = |it: &mut Config| it.own_channels = vec![Channel::Server, Channel::Raid];
    let ((client, mut connection), town) = (pair(patient(), changed(own)).await, Town::default());
    let id = town.enter("Ada", &mut connection);
    client.with_session(|session| session.enter_world());
    for (to, expected) in [(To::Server, "pong"), (To::Raid, "ping")] {
        client.with_session(|it| it.send_message("Test".parse().unwrap(), to, b"ping")).unwrap();
        let Ok(Event::Relay(request)) = connection.next_event().await else { panic!() };
        {
            let world = town.world.lock().unwrap();
            connection.relay(request, &*world, world.get(id).unwrap());
        }
        let Ok(Event::Channel(mut message)) = connection.next_event().await else { panic!() };
        if message.channel() == Channel::Server {
            message.answer(b"pong").unwrap();
        } else {
            let delivery = message.route(town.world.lock().unwrap().get(id).unwrap(), [], drop);
            connection.handle().deliver(&delivery.unwrap()).unwrap();
        }
        let Heard::Message(message) = heard(&client) else { panic!() };
        assert_eq!(*message.payload, *expected.as_bytes());
    }
}

fn judge(packet: &Packet) -> Verdict {
    match packet.body() {
        b"drop" => Verdict::Drop,
        b"close" => Verdict::Close,
        _ => Verdict::Pass,
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_screens_and_traces_every_packet() {
    let (mut peer, mut connection, _) = Town::default().classic(AMPLE).await;
    let ((incoming, screened), (outgoing, traced)) = (mpsc::channel(), mpsc::channel());
    connection.screen(move |_, packet| {
        incoming.send(describe(packet)).unwrap();
        judge(packet)
    });
    connection.trace(move |bytes| {
        outgoing.send(describe(&Packet::from_bytes(bytes.to_vec()).unwrap())).unwrap();
    });
    peer.send_hello().await;
    for text in ["drop", "pass", "close", "unseen"] {
        peer.send(game(text)).await;
    }
    assert!(matches!(connection.next_event().await, Ok(Event::Negotiated(_))));
    assert_eq!(next_game_packet(&mut connection).await, "pass");
    assert!(matches!(connection.next_event().await, Err(End::Link(Error::Screened))));
    connection.handle().send(game("kicked")).unwrap();
    drop(connection);
    assert_eq!(peer.rest().await, ["HELLO_ACK", "kicked"]);
    assert_eq!(Vec::from_iter(screened.try_iter()), ["HELLO", "drop", "pass", "close"]);
    assert_eq!(Vec::from_iter(traced.try_iter()), ["HELLO_ACK", "kicked"]);
}

#[tokio::test(start_paused = true)]
async fn a_trace_that_panics_ends_only_its_own_connection() {
    let town = Town::default();
    let (_peer, mut connection, _) = town.classic(AMPLE).await;
    connection.trace(|_| std::panic::resume_unwind(Box::new(())));
    connection.handle().send(game("")).unwrap();
    assert!(matches!(end_of(&mut connection).await, End::Io(_)));
    let mut ada = town.join("Ada", AMPLE).await;
    ada.peer.say("hello").await;
    ada.peer.hears(&["Ada: hello"]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_clients_screen_holds_for_later_sockets_too() {
    let (mut listener, address) = listen(Config::default(), Role::World);
    let client = client::Client::new(patient(), Default::default()).unwrap();
    client.screen(|_, packet| judge(packet));
    client.connect(address, Role::World);
    for _ in 0..2 {
        let connection = negotiate(&client, &mut listener).await;
        for text in ["drop", "pass", "close"] {
            connection.handle().send(game(text)).unwrap();
        }
        assert_eq!(heard(&client), Heard::GamePacket(game("pass")));
        let client::Event::Disconnected { cause, .. } = event(&client) else { panic!() };
        assert!(matches!(cause, client::End::Link(Error::Screened)));
    }
}
