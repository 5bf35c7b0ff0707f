//! The client driver.

use std::io::ErrorKind;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use archext::client::{Event as Heard, Mode, To};
use archext::link::{Error, SendError, Verdict};
use archext::{server, Role};
use archext_net::client::{Client, End, Event, Options};
use archext_net::server::End as ServerEnd;
use tokio::net::TcpSocket;
use tokio::time::sleep;

use crate::loopback::*;
use crate::rig::*;

fn retrying_after(delays: &[Duration]) -> Client {
    Client::new(patient(), changed(|it: &mut Options| it.retry_delays = delays.into())).unwrap()
}

#[track_caller]
fn disconnection(client: &Client) -> (End, Option<Duration>) {
    match event(client) {
        Event::Disconnected { cause, retry_in } => (cause, retry_in),
        other => panic!("{other:?}"),
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn it_gives_up_on_a_server_that_is_out_of_reach() {
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let client = retrying_after(&[millis(1), millis(2)]);
    assert!(client.wait_event(None).is_none());
    client.connect(not_listening.local_addr().unwrap(), Role::Login);
    for expected in [Some(millis(1)), Some(millis(2)), None] {
        assert!(
            matches!(disconnection(&client), (End::Unreachable(_), retry) if retry == expected)
        );
    }
    assert!(client.wait_event(None).is_none());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn it_reconnects_only_once_the_host_has_seen_the_end() {
    let (mut listener, address) = listen(server::Config::default(), Role::World);
    let client = retrying_after(&[Duration::ZERO]);
    client.connect(address, Role::World);
    let first = negotiate(&client, &mut listener).await;
    first.handle().send(game("bye")).unwrap();
    drop(first);
    assert!(tokio::time::timeout(millis(200), listener.accept()).await.is_err());

    assert_eq!(heard(&client), Heard::GamePacket(game("bye")));
    assert!(matches!(disconnection(&client), (End::Link(Error::Closed), Some(Duration::ZERO))));
    let mut second = negotiate(&client, &mut listener).await;
    client.send(game("again")).unwrap();
    assert_eq!(next_game_packet(&mut second).await, "again");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn closing_while_it_waits_to_retry_is_the_end() {
    let (mut listener, address) = listen(server::Config::default(), Role::World);
    let client = retrying_after(&[2 * PATIENCE]);
    for connects_first in [false, true] {
        client.connect(address, Role::World);
        drop(negotiate(&client, &mut listener).await);
        assert!(disconnection(&client).1.is_some());
        if connects_first {
            client.connect(address, Role::World);
        }
        client.close();
        assert_eq!(disconnection(&client).1, None);
        assert!(client.wait_event(None).is_none());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn it_goes_from_login_to_the_world_after_its_last_packet() {
    let (mut login, login_address) = listen(server::Config::default(), Role::Login);
    let (mut world, world_address) = listen(server::Config::default(), Role::World);
    let client = retrying_after(&[]);
    client.connect(login_address, Role::Login);
    let mut first = negotiate(&client, &mut login).await;
    client.send(game("leaving")).unwrap();
    client.connect(world_address, Role::World);
    assert_eq!(next_game_packet(&mut first).await, "leaving");
    assert!(matches!(end_of(&mut first).await, ServerEnd::Closed));
    drop(first);

    let _second = negotiate(&client, &mut world).await;
    assert_eq!(client.with_session(|session| session.role()), Some(Role::World));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn closing_or_dropping_writes_what_was_sent_and_what_waits_for_its_pace() {
    for drops in [false, true] {
        let fast = |it: &mut server::Config| it.limits.rate.per_second = 100;
        let (client, mut connection) = pair(patient(), changed(fast)).await;
        connection.session_mut().enter_world();
        client.with_session(|session| {
            session.enter_world();
            (0..30).for_each(|_| {
                _ = session.send_message("T".parse().unwrap(), To::Say, b"").unwrap()
            });
        });
        (0..10).for_each(|_| client.send(bulk(60_000)).unwrap());
        let kept = (!drops).then_some(client);
        if let Some(client) = &kept {
            client.close();
        }
        let (mut messages, mut packets) = (0, 0);
        while let Ok(event) = timed(connection.next_event()).await.0 {
            messages += usize::from(matches!(event, server::Event::Relay(_)));
            packets += usize::from(matches!(event, server::Event::GamePacket(_)));
        }
        assert_eq!((messages, packets), (30, 10));
        drop(connection);
        if let Some(client) = kept {
            assert_eq!(client.send(game("late")), Err(SendError::NotOpen));
            // This server relays nothing, so some refusals come first.
            let last = std::iter::from_fn(|| client.wait_event(Some(PATIENCE))).last();
            let Some(Event::Disconnected { cause, retry_in: None }) = last else {
                panic!("{last:?}")
            };
            assert!(matches!(cause, End::Link(Error::Closed)), "{cause}");
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_server_that_stops_reading_is_given_up() {
    let (mut listener, address) = listen(server::Config::default(), Role::World);
    let options = changed(|it: &mut Options| it.socket_timeout = millis(200));
    let client = Client::new(patient(), options).unwrap();
    client.connect(address, Role::World);
    let _never_polled = negotiate(&client, &mut listener).await;
    timed(async {
        while client.send(bulk(60_000)) != Err(SendError::NotOpen) {
            sleep(millis(1)).await;
        }
    })
    .await;
    let (cause, retry_in) = disconnection(&client);
    assert!(matches!(cause, End::Io(error) if error.kind() == ErrorKind::TimedOut));
    assert!(retry_in.is_some());
}

/// Has a host be `busy` from before HELLO is answered until after its timeout, and gives the events
/// up to the verdict. If the machine is too slow to set that up in time, the timeout is doubled.
async fn busy_past_the_hello_timeout(
    busy: impl AsyncFn(&Client, archext_net::server::Connection, Instant) -> bool,
) -> Vec<Heard> {
    for timeout in (0..10).map(|doublings| millis(200 << doublings)) {
        let (mut listener, address) = listen(server::Config::default(), Role::World);
        let mut config = patient();
        config.hello_timeout = timeout;
        let (client, deadline) = (Client::new(config, Options::default()).unwrap(), Instant::now());
        client.connect(address, Role::World);
        if busy(&client, listener.accept().await, deadline + timeout).await {
            let mut events = Vec::new();
            while !matches!(events.last(), Some(Heard::Negotiated(_) | Heard::Classic)) {
                events.push(heard(&client));
            }
            return events;
        }
    }
    panic!("the machine is too slow");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_hello_ack_that_waits_in_the_socket_counts() {
    let events = busy_past_the_hello_timeout(async |client, mut connection, deadline| {
        let (written, is_written) = mpsc::channel();
        connection.trace(move |_| _ = written.send(()));
        while client.with_session(|session| session.mode()) == Mode::Offline {
            sleep(millis(1)).await;
        }
        sleep(millis(20)).await;
        // The network thread stands still while its session is lent.
        client.with_session(|session| {
            let left = deadline.saturating_duration_since(Instant::now());
            tokio::spawn(async move { end_of(&mut connection).await });
            is_written.recv().unwrap();
            std::thread::sleep(2 * left + millis(200));
            !left.is_zero() && session.mode() == Mode::Waiting
        })
    });
    assert!(matches!(events.await[..], [Heard::Connected, Heard::Negotiated(_)]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_host_that_takes_no_events_holds_little_and_is_not_made_classic() {
    const PACKETS: usize = 16;
    let events = busy_past_the_hello_timeout(async |client, mut connection, deadline| {
        let (parsed, was_parsed) = mpsc::channel();
        client.screen(move |_, _| {
            _ = parsed.send(());
            Verdict::Pass
        });
        (0..PACKETS).for_each(|_| connection.handle().send(bulk(30_000)).unwrap());
        tokio::spawn(async move { end_of(&mut connection).await });
        // Eight of them fit in the 256 KiB that the driver reads ahead.
        was_parsed.iter().nth(7).unwrap();
        let left = deadline.saturating_duration_since(Instant::now());
        sleep(2 * left + millis(200)).await;
        assert!(was_parsed.try_iter().count() <= 1);
        left > millis(100)
    });
    let events = events.await;
    assert!(matches!(events.last(), Some(Heard::Negotiated(_))));
    assert_eq!(events.len(), 1 + PACKETS + 1);
}
