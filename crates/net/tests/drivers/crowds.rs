//! Bursts that fill the sockets.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use archext::server::{Config, Event};
use archext::Channel::{Named, Raid, Say};
use archext_net::server::{End, Options};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::rig::*;

const EACH: usize = 20;

/// Its budgets are so small that a few players spend them.
fn small_town() -> Town {
    let small =
        |config: &mut Config| (config.reserve, config.link.delivery_budget) = (64 << 10, 2048);
    Town::new(changed(small), Options::default())
}

/// Has `count` players say their burst at once and read, each pausing so long after a message.
async fn burst(town: &Town, count: usize, pause: Duration) {
    let mut crowd = Vec::new();
    for number in 0..count {
        crowd.push(town.join(&number.to_string(), 8 << 10).await.peer);
    }
    let play = |mut peer: Peer| async move {
        for number in 0..EACH {
            peer.say(&format!("{number:255}")).await;
        }
        let mut next = vec![0; count];
        for _ in 0..count * EACH {
            let heard = describe(&peer.next().await.unwrap());
            let (sender, number) = heard.split_once(": ").unwrap();
            let next = &mut next[sender.parse::<usize>().unwrap()];
            assert_eq!(number, next.to_string());
            *next += 1;
            sleep(pause).await;
        }
        peer
    };
    crowd.into_iter().map(play).collect::<JoinSet<_>>().join_all().await;
}

#[tokio::test(start_paused = true)]
async fn prompt_readers_lose_nothing_while_their_sockets_fill() {
    burst(&small_town(), 12, millis(1)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn prompt_readers_lose_nothing_on_several_threads() {
    let patient = |config: &mut Config| {
        (config.reserve, config.link.delivery_budget) = (64 << 10, 2048);
        config.link.lag_timeout = PATIENCE;
    };
    burst(&Town::new(changed(patient), Options::default()), 12, Duration::ZERO).await;
}

#[tokio::test(start_paused = true)]
async fn a_stalled_reader_holds_up_nobody_and_alone_loses_messages() {
    let town = Town::new(
        changed(|config: &mut Config| config.link.delivery_budget = 2048),
        Options::default(),
    );
    let deaf = town.join("Deaf", TIGHT).await;
    let ((), took) = timed(burst(&town, 12, Duration::ZERO)).await;
    assert_eq!(took, Duration::ZERO);

    let (events, end) = deaf.attendant.await.unwrap();
    assert!(matches!(events[..], [Event::DeliveriesDropped(200..240)]), "{events:?}");
    assert!(matches!(end, End::Stalled(_)));
}

#[tokio::test(start_paused = true)]
async fn a_stalled_reader_that_spends_the_reserve_holds_up_its_crowd_only_until_it_is_found_out() {
    let town = small_town();
    let _deaf = town.join("Deaf", TIGHT).await;
    let ((), took) = timed(burst(&town, 16, Duration::ZERO)).await;
    assert_eq!(took.as_secs(), Config::default().link.lag_timeout.as_secs());
}

/// A character that reads nothing, and has drawn the whole reserve.
async fn spend_reserve(town: &Town) -> Citizen {
    let laggard = town.join("Laggard", TIGHT).await;
    while laggard.handle.deliver(&from_server(Say, &" ".repeat(255))).is_ok() {}
    laggard
}

#[tokio::test(start_paused = true)]
async fn held_messages_outlive_their_senders_input_and_socket() {
    for fails_writes in [false, true] {
        let town = small_town();
        let _laggard = spend_reserve(&town).await;
        let (mut ada, mut bob) = (town.join("Ada", AMPLE).await, town.join("Bob", AMPLE).await);
        ada.peer.say("one").await;
        ada.peer.say("two").await;
        ada.peer.stream.shutdown().await.unwrap();
        ada.probe.fails_writes.store(fails_writes, SeqCst);
        ada.handle.send(game("")).unwrap();
        let ((), waited) = timed(bob.peer.hears(&["Ada: one", "Ada: two"])).await;
        assert!(!waited.is_zero());
        ada.attendant.await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_reserve_holds_a_message_only_on_a_channel_that_the_host_routes() {
    let with_raids = |config: &mut Config| {
        (config.reserve, config.link.delivery_budget) = (64 << 10, 2048);
        config.own_channels = vec![Raid];
    };
    let town = Town::new(changed(with_raids), Options::default());
    let _laggard = spend_reserve(&town).await;
    let (mut peer, mut connection, _) = town.extended(AMPLE).await;
    let id = town.enter("Ada", &mut connection);
    let mut relay_on = async |channel| {
        peer.send(addon(channel, "Trade", "")).await;
        while let Event::Relay(request) = connection.next_event().await.unwrap() {
            let world = town.world.lock().unwrap();
            connection.relay(request, &*world, world.get(id).unwrap());
            if channel == Named {
                break;
            }
        }
        timed(peer.hears(&["NOT_AVAILABLE"])).await;
    };
    assert_eq!(timed(relay_on(Named)).await.1, Duration::ZERO);
    assert_eq!(timed(relay_on(Raid)).await.1.as_secs(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_host_that_relays_in_batches_keeps_the_order_behind_a_held_message() {
    let town = small_town();
    let _laggard = spend_reserve(&town).await;
    let (mut peer, mut connection, _) = town.extended(AMPLE).await;
    let (id, mut batch) = (town.enter("Ada", &mut connection), Vec::new());
    for text in ["one", "two"] {
        peer.say(text).await;
        let Ok(Event::Relay(request)) = connection.next_event().await else { panic!() };
        batch.push(request);
    }
    for request in batch {
        let world = town.world.lock().unwrap();
        connection.relay(request, &*world, world.get(id).unwrap());
    }
    town.attend(connection, id);
    peer.hears(&["Ada: one", "Ada: two"]).await;
}

#[tokio::test(start_paused = true)]
async fn closing_refuses_a_held_message_and_does_not_wait_for_it() {
    let town = small_town();
    let _laggard = spend_reserve(&town).await;
    let mut ada = town.join("Ada", AMPLE).await;
    ada.peer.say("held").await;
    settle().await;
    ada.handle.close();
    assert_eq!(timed(ada.peer.rest()).await, (vec!["NOT_AVAILABLE".into()], Duration::ZERO));
}
