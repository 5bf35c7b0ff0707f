//! However a connection ends, no input and no output is lost, and nothing is left behind.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::Arc;
use std::time::Duration;

use archext::link::Error;
use archext::server::{Config, Event};
use archext::{Channel, Role};
use archext_net::server::{End, Options};
use tokio::io::{duplex, AsyncReadExt, AsyncWriteExt, BufStream};
use tokio::time::{sleep, timeout};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn closing_or_dropping_writes_what_was_sent_and_nothing_later() {
    for drops in [false, true] {
        let (mut peer, mut connection, _) = Town::default().classic(TIGHT).await;
        let handle = connection.handle().clone();
        handle.send(bulk(100_000)).unwrap();
        handle.send(game("bye")).unwrap();
        if drops {
            drop(connection);
        } else {
            handle.close();
            for _ in 0..2 {
                assert!(matches!(connection.next_event().await, Err(End::Closed)));
            }
        }
        handle.send(game("late")).unwrap();
        assert_eq!(peer.rest().await, ["100000 bytes", "bye"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_half_closes_gets_its_replies_and_a_last_packet() {
    let town = Town::new(with_npc_name(&"n".repeat(60_000)), Options::default());
    let (mut peer, mut connection, _) = town.extended(TIGHT).await;
    let requests = peer.frame(ask_texts(1)).repeat(10);
    peer.stream.write_all(&requests).await.unwrap();
    peer.stream.shutdown().await.unwrap();
    tokio::spawn(async move {
        assert!(matches!(end_of(&mut connection).await, End::Closed));
        connection.handle().send(game("bye")).unwrap();
    });
    peer.hears(&["TEXT_REPLY"; 10]).await;
    assert_eq!(peer.rest().await, ["bye"]);
}

#[tokio::test(start_paused = true)]
async fn input_that_has_arrived_outlives_a_failed_write() {
    let (mut peer, mut connection, probe) = Town::default().classic(AMPLE).await;
    for number in 0..1000 {
        peer.send(game(number)).await;
    }
    probe.fails_writes.store(true, SeqCst);
    probe.blind_reads.store(3, SeqCst);
    connection.handle().send(game("unwritable")).unwrap();
    // The host may be slow to come for it.
    sleep(Duration::from_secs(30)).await;
    for number in 0..1000 {
        assert_eq!(next_game_packet(&mut connection).await, number.to_string());
    }
    // The client's side never closes, and the connection ends all the same.
    assert!(matches!(timed(connection.next_event()).await.0, Err(End::Io(_))));
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_an_event_can_be_cancelled_at_every_byte() {
    let (mut peer, mut connection, _) = Town::default().classic(AMPLE).await;
    let mut heard = Vec::new();
    for byte in ["one", "two", "three"].map(|text| peer.frame(game(text))).concat() {
        peer.stream.write_u8(byte).await.unwrap();
        heard.extend(timeout(millis(1), next_game_packet(&mut connection)).await);
    }
    assert_eq!(heard, ["one", "two", "three"]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_buffers_is_flushed() {
    let (town, (near, far)) = (Town::default(), duplex(64));
    let accept = town.server.accept(BufStream::new(near), Role::World);
    let (mut peer, connection) = tokio::join!(Peer::open(far), accept);
    let connection = connection.unwrap();
    for len in [1, 1000, 100_000] {
        connection.handle().send(bulk(len)).unwrap();
        let heard = timed(peer.hears(&[&format!("{len} bytes")])).await;
        assert_eq!(heard, ((), Duration::ZERO));
    }
    connection.handle().send(bulk(1000)).unwrap();
    drop(connection);
    assert_eq!(peer.rest().await, ["1000 bytes"]);
}

#[tokio::test(start_paused = true)]
async fn a_handshake_that_fails_tells_why_and_closes_the_stream() {
    let town = Town::default();
    let cases =
        [(&[][..], Error::HandshakeTimeout, 10), (&[0x47; 32], Error::UnknownGuard(0x47), 0)];
    for (input, fault, seconds) in cases {
        let (near, mut far) = duplex(TIGHT);
        far.write_all(input).await.unwrap();
        let (outcome, waited) = timed(town.server.accept(near, Role::Login)).await;
        assert!(matches!(outcome, Err(End::Link(cause)) if cause == fault), "{outcome:?}");
        assert_eq!(waited.as_secs(), seconds);
        assert_eq!(timed(far.read(&mut [0])).await.0.unwrap(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn close_all_waits_for_the_last_output_but_not_for_ever_nor_for_newcomers() {
    let town = Town::default();
    let (mut ada, deaf) = (town.join("Ada", TIGHT).await, town.join("Deaf", TIGHT).await);
    [&ada, &deaf].iter().for_each(|citizen| citizen.handle.send(bulk(100_000)).unwrap());
    let meanwhile = async { (ada.peer.rest().await, town.join("Late", AMPLE).await) };
    let (((), waited), (heard, mut late)) = tokio::join!(timed(town.server.close_all()), meanwhile);

    assert_eq!(heard, ["100000 bytes"]);
    assert_eq!(waited.as_secs(), Config::default().link.close_timeout.as_secs());
    assert!(matches!(deaf.attendant.await.unwrap().1, End::Closed));
    late.peer.say("still here").await;
    late.peer.hears(&["Late: still here"]).await;
}

#[tokio::test(start_paused = true)]
async fn no_stream_no_task_and_no_settings_outlive_a_server_and_its_connections() {
    let config = Config::default();
    let texts = Arc::downgrade(&config.texts);
    let town = Town::new(config, Options::default());
    let mut ends = Vec::new();
    for (len, fails) in [(1, false), (100_000, false), (1, true)] {
        let (peer, connection, probe) = town.extended(TIGHT).await;
        probe.fails_writes.store(fails, SeqCst);
        connection.handle().send(bulk(len)).unwrap();
        ends.push((peer, probe));
    }
    drop(town);
    sleep(Duration::from_secs(11)).await;
    assert!(ends.iter().all(|(_, probe)| Arc::strong_count(probe) == 1));
    drop(ends);
    settle().await;
    assert_eq!(texts.strong_count(), 0);
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_half_closes_gets_the_answer_that_the_host_still_owes() {
    let config = changed(|it: &mut Config| it.own_channels = vec![Channel::Server]);
    let town = Town::new(config, Options::default());
    let (mut peer, mut connection, _) = town.extended(AMPLE).await;
    let id = town.enter("Ada", &mut connection);
    peer.send(addon(Channel::Server, "", "ping")).await;
    peer.stream.shutdown().await.unwrap();
    let Ok(Event::Relay(request)) = connection.next_event().await else { panic!() };
    {
        let world = town.world.lock().unwrap();
        connection.relay(request, &*world, world.get(id).unwrap());
    }
    let Ok(Event::Channel(mut message)) = connection.next_event().await else { panic!() };
    assert!(matches!(end_of(&mut connection).await, End::Closed));
    drop(connection);

    sleep(Duration::from_secs(5)).await;
    message.answer(b"pong").unwrap();
    drop(message);
    assert_eq!(peer.rest().await, [": pong"]);
}

#[tokio::test(start_paused = true)]
async fn a_whisper_to_a_closed_handle_is_target_offline() {
    let town = Town::default();
    let mut ada = town.join("Ada", AMPLE).await;
    // Bob's task is busy, as with the database, when he is kicked.
    let (_peer, mut bob, _) = town.extended(AMPLE).await;
    town.enter("Bob", &mut bob);
    bob.handle().close();
    settle().await;
    ada.peer.send(addon(archext::Channel::Whisper, "Bob", "x")).await;
    ada.peer.say("after").await;
    ada.peer.hears(&["TARGET_OFFLINE"]).await;
}
