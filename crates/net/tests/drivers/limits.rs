//! The limits on one connection, and on all together.

use std::time::Duration;

use archext::server::{Config, Event};
use archext::Role;
use archext_net::server::{End, Options};
use tokio::io::{duplex, AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn the_oldest_that_has_not_authenticated_makes_way_until_all_have() {
    let town = Town::new(Config::default(), changed(|it: &mut Options| it.max_connections = 3));
    let mut ada = town.join("Ada", AMPLE).await;
    let (_older, mut older, _) = town.classic(AMPLE).await;
    let (_newer, mut newer, _) = town.classic(AMPLE).await;
    let (_third, mut third, _) = town.classic(AMPLE).await;
    assert!(matches!(end_of(&mut older).await, End::MadeWay));

    newer.session_mut().authenticate(None);
    third.session_mut().authenticate(None);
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
