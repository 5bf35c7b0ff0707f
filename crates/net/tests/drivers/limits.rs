//! The limits on one connection, and on all together.

use std::time::Duration;

use archext::server::{Config, Event};
use archext::{Channel, Role};
use archext_net::server::{End, Options};
use tokio::io::{duplex, AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Builder;
use tokio::time::{sleep, timeout};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn the_oldest_that_has_neither_authenticated_nor_entered_makes_way() {
    let town = Town::new(Config::default(), changed(|it: &mut Options| it.max_connections = 3));
    let mut ada = town.join("Ada", AMPLE).await;
    let (_older, mut older, _) = town.classic(AMPLE).await;
    let (_newer, mut newer, _) = town.classic(AMPLE).await;
    let (_third, mut third, _) = town.classic(AMPLE).await;
    assert!(matches!(end_of(&mut older).await, End::MadeWay));

    newer.session_mut().authenticate(None);
    // A guest between two characters stays too.
    third.session_mut().enter_world();
    third.session_mut().leave_world();
    let refused = timed(town.server.accept(duplex(TIGHT).0, Role::World)).await;
    assert!(matches!(refused, (Err(End::ServerFull), Duration::ZERO)), "{refused:?}");
    ada.peer.say("untouched").await;
    ada.peer.hears(&["Ada: untouched"]).await;

    drop(ada.peer);
    settle().await;
    town.join("Bob", AMPLE).await;
}

#[tokio::test(start_paused = true)]
async fn huge_replies_that_nobody_reads_have_a_limit_in_all_and_a_good_client_gets_its_own() {
    const REPLY_LEN: usize = 4 * 65_535;
    // What a peer has read of a reply frees no memory until it has read the rest.
    for read_len in [0, REPLY_LEN - 2 * TIGHT] {
        let options = changed(|it: &mut Options| it.max_waiting_output = 9 * REPLY_LEN / 2);
        let (town, mut greedy) = (Town::new(with_npc_name(&"n".repeat(65_535)), options), vec![]);
        for number in 0..8 {
            let mut citizen = town.join(&number.to_string(), TIGHT).await;
            citizen.peer.send(ask_texts(4)).await;
            citizen.peer.stream.read_exact(&mut vec![0; read_len]).await.unwrap();
            greedy.push(citizen);
            settle().await;
        }
        let mut good = town.join("Good", TIGHT).await;
        good.peer.send(ask_texts(4)).await;
        good.peer.hears(&["TEXT_REPLY"]).await;

        let ended: Vec<_> = greedy.iter().map(|citizen| citizen.attendant.is_finished()).collect();
        assert_eq!(ended, [true, true, true, true, true, false, false, false]);
        assert!(matches!(greedy.remove(0).attendant.await.unwrap().1, End::OutOfRoom));
    }
}

#[tokio::test(start_paused = true)]
async fn small_packets_count_for_the_memory_that_they_take() {
    let town =
        Town::new(Config::default(), changed(|it: &mut Options| it.max_waiting_output = 200_000));
    let deaf = town.join("Deaf", TIGHT).await;
    (0..5000).for_each(|_| deaf.handle.send(game("")).unwrap());
    assert!(matches!(deaf.attendant.await.unwrap().1, End::OutOfRoom));
}

#[tokio::test(start_paused = true)]
async fn a_crowd_of_full_sockets_takes_little_memory_each_and_loses_nothing() {
    let town =
        Town::new(Config::default(), changed(|it: &mut Options| it.max_waiting_output = 120_000));
    let (news, mut crowd) = (from_server(Channel::Say, &" ".repeat(255)), Vec::new());
    for number in 0..12 {
        crowd.push(town.join(&number.to_string(), 100).await);
    }
    for _ in 0..80 {
        crowd.iter().for_each(|citizen| citizen.handle.deliver(&news).unwrap());
    }
    for mut citizen in crowd {
        citizen.peer.hears(&[": "; 80]).await;
    }
}

#[test]
fn a_small_batch_that_waits_keeps_none_of_the_room_of_a_large_one() {
    const ROOM: usize = 60_100;
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let (mut peer, connection, _) = runtime.block_on(async { Town::default().classic(ROOM).await });
    let change = allocation_counter::measure(|| {
        [60_000, 200].into_iter().for_each(|len| connection.handle().send(bulk(len)).unwrap());
        runtime.block_on(settle());
    });
    // The stream is in memory too, and has grown to twice its room.
    assert!(change.bytes_current < 5 * ROOM as i64 / 2, "{change:?}");
    runtime.block_on(peer.hears(&["60000 bytes", "200 bytes"]));
}

#[tokio::test(start_paused = true)]
async fn when_room_is_short_stalled_clients_lose_messages_rather_than_their_connections() {
    let town =
        Town::new(Config::default(), changed(|it: &mut Options| it.max_waiting_output = 400_000));
    let (news, mut crowd) = (from_server(Channel::Say, &" ".repeat(255)), Vec::new());
    for number in 0..4 {
        crowd.push(town.join(&number.to_string(), TIGHT).await);
    }
    let mut accepted = [0; 4];
    for _ in 0..1000 {
        for (citizen, accepted) in crowd.iter().zip(&mut accepted) {
            *accepted += usize::from(citizen.handle.deliver(&news).is_ok());
        }
        sleep(millis(50)).await;
    }
    for (mut citizen, accepted) in crowd.into_iter().zip(accepted) {
        citizen.handle.close();
        assert_eq!(citizen.peer.rest().await.len(), accepted);
        let (events, end) = citizen.attendant.await.unwrap();
        assert!(matches!((&events[0], end), (Event::DeliveriesDropped(_), End::Closed)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_leaves_answers_unread_is_not_read_and_then_gets_them_all() {
    for request in [ask_texts(1), game("ask")] {
        let town = Town::new(with_npc_name(&"n".repeat(10_000)), Options::default());
        let (mut peer, mut connection, _) = town.extended(TIGHT).await;
        tokio::spawn(async move {
            while let Ok(Event::GamePacket(_)) = connection.next_event().await {
                connection.handle().send(bulk(10_000)).unwrap();
            }
        });
        let (frame, mut sent) = (peer.frame(request), 0);
        while timeout(millis(1), peer.stream.write_all(&frame)).await.is_ok() {
            sent += 1;
            assert!(sent < 500, "the server reads on");
        }
        for _ in 0..sent {
            assert!(peer.next().await.unwrap().body().len() >= 10_000);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn when_room_is_short_a_flood_of_small_requests_is_paused_rather_than_closed() {
    let town =
        Town::new(Config::default(), changed(|it: &mut Options| it.max_waiting_output = 300_000));
    let mut citizen = town.join("Flood", 64 << 10).await;
    let flood = citizen.peer.frame(addon(Channel::Whisper, "Nobody", "")).repeat(20_000);
    assert!(timeout(millis(1), citizen.peer.stream.write_all(&flood)).await.is_err());
    assert!(!citizen.attendant.is_finished());
}

#[tokio::test(start_paused = true)]
async fn game_packets_past_their_budget_end_the_connection() {
    let deaf = Town::default().join("Deaf", TIGHT).await;
    (0..20).for_each(|_| deaf.handle.send(bulk(60_000)).unwrap());
    assert!(matches!(timed(deaf.attendant).await, (Ok((_, End::Overrun)), Duration::ZERO)));
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_and_an_idle_one_stay_and_one_that_stops_is_closed() {
    let town = Town::default();
    let (mut slow, idle) = (town.join("Slow", TIGHT).await, town.join("Idle", TIGHT).await);
    slow.handle.send(bulk(500_000)).unwrap();
    for _ in 0..150 {
        sleep(Duration::from_secs(1)).await;
        slow.peer.stream.read_exact(&mut [0; 2000]).await.unwrap();
    }
    let (ended, waited) = timed(slow.attendant).await;
    assert!(matches!(ended.unwrap().1, End::Stalled(_)));
    assert_eq!(waited.as_secs(), Options::default().stall_timeout.as_secs());
    assert!(!idle.attendant.is_finished());
}
