//! What waits for company, and for how long.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use archext::server::Config;
use archext::Channel::{Guild, Party, Say, Server, Whisper};
use archext_net::server::Options;
use tokio::time::sleep;

use crate::rig::*;

const MAX_WAIT: Duration = millis(50);

/// Has the server carry 20,000 packets a second for a while, to a bystander and a few to `citizen`.
async fn bustle(town: &Town, citizen: &mut Citizen) {
    let (_peer, bystander, _) = town.classic(AMPLE).await;
    for _ in 0..25 {
        (0..200).for_each(|_| bystander.handle().send_unhurried(game("")).unwrap());
        sleep(millis(10)).await;
    }
    citizen.handle.send_unhurried(game("first")).unwrap();
    citizen.peer.hears(&["first"]).await;
    citizen.probe.writes.store(0, SeqCst);
}

async fn on_a_busy_server(options: Options) -> Citizen {
    let town = Town::new(Config::default(), options);
    let mut ada = town.join("Ada", AMPLE).await;
    bustle(&town, &mut ada).await;
    ada
}

async fn delay(citizen: &mut Citizen, expected: &[&str]) -> Duration {
    timed(citizen.peer.hears(expected)).await.1
}

#[tokio::test(start_paused = true)]
async fn a_quiet_server_holds_nothing_back() {
    let mut ada = Town::default().join("Ada", AMPLE).await;
    for _ in 0..20 {
        ada.peer.say("hello").await;
        assert_eq!(delay(&mut ada, &["Ada: hello"]).await, Duration::ZERO);
        (0..100).for_each(|_| ada.handle.send_unhurried(game("move")).unwrap());
        assert_eq!(delay(&mut ada, &["move"; 100]).await, Duration::ZERO);
        sleep(millis(20)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_server_has_one_write_carry_all_that_came_within_the_wait() {
    let mut ada = on_a_busy_server(Options::default()).await;
    ada.peer.say("say").await;
    sleep(millis(10)).await;
    ada.handle.deliver(&from_server(Party, "party")).unwrap();
    sleep(millis(10)).await;
    ada.handle.send_unhurried(game("move")).unwrap();
    ada.handle.deliver(&from_server(Guild, "guild")).unwrap();
    let waited = delay(&mut ada, &["Ada: say", ": party", "move", ": guild"]).await;
    assert_eq!((waited, ada.probe.writes.load(SeqCst)), (MAX_WAIT - millis(20), 1));
}

#[tokio::test(start_paused = true)]
async fn what_never_waits_takes_along_what_does() {
    for urgent in ["Ada: psst", "TEXT_REPLY", "TARGET_OFFLINE", "game", ": own"] {
        let mut ada = on_a_busy_server(Options::default()).await;
        ada.peer.say("say").await;
        settle().await;
        assert_eq!(ada.probe.writes.load(SeqCst), 0);
        match urgent {
            "Ada: psst" => ada.peer.send(addon(Whisper, "Ada", "psst")).await,
            "TEXT_REPLY" => ada.peer.send(ask_texts(1)).await,
            "TARGET_OFFLINE" => ada.peer.send(addon(Whisper, "Nobody", "")).await,
            "game" => ada.handle.send(game("game")).unwrap(),
            _ => ada.handle.deliver(&from_server(Server, "own")).unwrap(),
        }
        let waited = delay(&mut ada, &["Ada: say", urgent]).await;
        assert_eq!((waited, ada.probe.writes.load(SeqCst)), (Duration::ZERO, 1), "{urgent}");

        // The deadline of what has left is not that of what comes next.
        sleep(millis(10)).await;
        ada.peer.say("next").await;
        assert_eq!(delay(&mut ada, &["Ada: next"]).await, MAX_WAIT);
    }
}

#[tokio::test(start_paused = true)]
async fn closing_takes_along_what_waits() {
    let mut ada = on_a_busy_server(Options::default()).await;
    ada.handle.send_unhurried(game("move")).unwrap();
    ada.handle.close();
    assert_eq!(timed(ada.peer.rest()).await, (vec!["move".into()], Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn the_host_sets_the_longest_wait_or_turns_it_off() {
    for max_wait in [Duration::ZERO, millis(5), millis(30)] {
        let mut ada = on_a_busy_server(changed(|it: &mut Options| it.max_wait = max_wait)).await;
        ada.handle.send_unhurried(game("move")).unwrap();
        assert_eq!(delay(&mut ada, &["move"]).await, max_wait);
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_has_calmed_down_stops_waiting() {
    let mut ada = on_a_busy_server(Options::default()).await;
    let mut delays = Vec::new();
    for _ in 0..10 {
        ada.handle.send_unhurried(game("move")).unwrap();
        delays.push(delay(&mut ada, &["move"]).await);
    }
    assert_eq!((delays[0], delays[9]), (MAX_WAIT, Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn order_never_changes() {
    let mut random = fastrand::Rng::with_seed(1);
    let town = Town::new(Config::default(), changed(|it: &mut Options| it.busy_rate = 0));
    let Citizen { mut peer, handle, .. } = town.join("Ada", 300).await;
    tokio::spawn(async move {
        for number in 0..3000 {
            let text = number.to_string();
            match random.u8(..40) {
                0 => handle.send(game(text)).unwrap(),
                1 => handle.deliver(&from_server(Whisper, &text)).unwrap(),
                2..20 => handle.deliver(&from_server(Say, &text)).unwrap(),
                _ => handle.send_unhurried(game(text)).unwrap(),
            }
            if random.u8(..50) == 0 {
                sleep(millis(random.u64(..70))).await;
            }
        }
    });
    for number in 0..3000 {
        let heard = describe(&peer.next().await.unwrap());
        assert_eq!(heard.trim_start_matches(": "), number.to_string());
    }
}
