//! What game code does with a handle.

use std::thread;

use archext::link::SendError;
use archext::server::{DeliveryError, Event, Grant, Presence, World};
use archext::wire::Packet;
use archext::{Channel, Ignored, Language};
use archext_net::server::{End, Handle, Reachable};

use crate::rig::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn threads_send_with_and_without_the_worlds_lock_while_a_player_whispers_to_itself() {
    const EACH: usize = 500;
    let town = Town::default();
    let mut ada = town.join("Ada", TIGHT).await;
    let senders = [0, 1, 2].map(|sender| {
        let (world, handle) = (town.world.clone(), ada.handle.clone());
        thread::spawn(move || {
            for number in 0..EACH {
                let _held = (sender > 0).then(|| world.lock().unwrap());
                let send = if number % 2 == 0 { Handle::send } else { Handle::send_unhurried };
                send(&handle, game(format!("{sender} {number}"))).unwrap();
            }
        })
    });
    for number in 0..20 {
        ada.peer.send(addon(Channel::Whisper, "Ada", &number.to_string())).await;
    }
    let mut next = [0; 4];
    while next != [EACH, EACH, EACH, 20] {
        let heard = describe(&ada.peer.next().await.unwrap());
        let (sender, number) = heard.split_once(' ').unwrap();
        let next = &mut next[sender.parse().unwrap_or(3)];
        assert_eq!(number, next.to_string());
        *next += 1;
    }
    senders.into_iter().for_each(|sender| sender.join().unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_handle_shows_the_present_grant_and_language_and_writes_with_nobody_polling() {
    let town = Town::default();
    let (mut peer, mut connection, _) = town.classic(AMPLE).await;
    let (handle, news) = (connection.handle().clone(), from_server(Channel::Server, "news"));
    assert_eq!((handle.grant(), handle.language()), (Grant::NONE, Some(Language::ENGLISH)));
    assert_eq!(handle.deliver(&news), Err(DeliveryError::NotGranted));

    peer.send_hello().await;
    connection.next_event().await.unwrap();
    assert!(handle.grant().addon_messages());
    handle.deliver(&news).unwrap();
    peer.hears(&["HELLO_ACK", ": news"]).await;
}

#[tokio::test(start_paused = true)]
async fn only_the_hosts_own_mistake_is_an_error_of_send() {
    let town = Town::default();
    let ada = town.join("Ada", AMPLE).await;
    assert_eq!(ada.handle.send(Packet::new(0xAC, &[])), Err(SendError::ReservedType(0xAC)));
    assert!(matches!(ada.handle.send(bulk(9 << 20)), Err(SendError::TooLarge { .. })));
    drop(ada.peer);
    assert!(matches!(ada.attendant.await.unwrap().1, End::Closed));
    assert_eq!(ada.handle.send(game("late")), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_bot_takes_game_packets_and_no_messages() {
    let (bot, town) = (Handle::bot(), Town::default());
    assert_eq!(bot.send(game("move")), Ok(()));
    assert_eq!(bot.deliver(&from_server(Channel::Say, "")), Err(DeliveryError::NotGranted));
    assert_eq!((bot.grant(), bot.language(), bot.status()), (Grant::NONE, None, None));

    let presence = Presence::Connected(bot.clone(), bot.grant());
    town.world.lock().unwrap().enter("Bot".parse().unwrap(), presence).unwrap();
    let mut ada = town.join("Ada", AMPLE).await;
    assert_ne!(ada.handle, bot);
    ada.peer.say("hello").await;
    ada.peer.hears(&["Ada: hello"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_message_relayed_as_another_connections_character_goes_nowhere() {
    let town = Town::default();
    let mut bob = town.join("Bob", AMPLE).await;
    let (mut peer, mut connection, _) = town.extended(AMPLE).await;
    town.enter("Ada", &mut connection);
    peer.say("forged").await;
    let Ok(Event::Relay(request)) = connection.next_event().await else { panic!() };
    {
        let world = town.world.lock().unwrap();
        connection.relay(request, &*world, world.get(bob.id).unwrap());
    }
    assert!(matches!(connection.next_event().await, Ok(Event::Ignored(Ignored::WrongSender))));
    bob.handle.close();
    assert_eq!(bob.peer.rest().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_character_lingers_and_is_resumed_by_a_new_connection() {
    let town = Town::default();
    let (ada, mut bob) = (town.join("Ada", AMPLE).await, town.join("Bob", AMPLE).await);
    drop(ada.peer);
    ada.attendant.await.unwrap();
    bob.peer.say("anybody?").await;
    bob.peer.hears(&["Bob: anybody?"]).await;

    let (mut peer, mut connection, _) = town.extended(AMPLE).await;
    let handle = connection.handle().clone();
    town.world.lock().unwrap().resume(ada.id, handle.clone(), connection.session_mut()).unwrap();
    town.attend(connection, ada.id);
    ada.handle.close();
    peer.say("back").await;
    bob.peer.hears(&["Ada: back"]).await;
    bob.peer.send(addon(Channel::Whisper, "Ada", "welcome")).await;
    peer.hears(&["Ada: back", "Bob: welcome"]).await;
    let world = town.world.lock().unwrap();
    assert_eq!(world.find(&"Ada".parse().unwrap()).unwrap().handle(), Some(&handle));
}

#[tokio::test(start_paused = true)]
async fn a_whisper_to_another_process_is_forwarded_and_delivered_there() {
    let (here, there) = (Town::default(), Town::default());
    let (mut ada, mut bob) = (here.join("Ada", AMPLE).await, there.join("Bob", AMPLE).await);
    here.world.lock().unwrap().enter("Bob".parse().unwrap(), Presence::Remote).unwrap();
    ada.peer.send(addon(Channel::Whisper, "Bob", "far")).await;
    drop(ada.peer);

    let (events, _) = ada.attendant.await.unwrap();
    let [Event::Forward { delivery, to }] = &events[..] else { panic!("{events:?}") };
    assert_eq!(*to, ["Bob".parse().unwrap()]);
    bob.handle.deliver(delivery).unwrap();
    bob.peer.hears(&["Ada: far"]).await;
}

#[tokio::test(start_paused = true)]
async fn new_settings_reach_an_idle_connection_and_later_ones() {
    let town = Town::default();
    let mut ada = town.join("Ada", AMPLE).await;
    settle().await;
    let (mut config, french) = (with_npc_name("Garde"), "fr".parse().unwrap());
    (config.default_language, config.languages) = (french, vec![french]);
    town.server.reconfigure(config).unwrap();

    ada.peer.hears(&["LANGUAGE_ACK"]).await;
    ada.peer.send(ask_texts(1)).await;
    assert!(ada.peer.next().await.unwrap().body().windows(5).any(|text| text == b"Garde"));
    let bob = town.join("Bob", AMPLE).await;
    assert_eq!([ada.handle.language(), bob.handle.language()], [Some(french); 2]);
}
