//! The client driver facing the server driver over TCP, with both hosts played by the test.

use std::net::{Ipv4Addr, SocketAddr};

use archext::client::{self, Event as Heard};
use archext::{server, Role};
use archext_net::client::{Client, Event, Options};
use archext_net::server::{Connection, Listener, Server};
use tokio::task::block_in_place;

use crate::rig::*;

pub(crate) fn listen(config: server::Config, role: Role) -> (Listener, SocketAddr) {
    let server = Server::new(config, Default::default());
    let listener = server.listen((Ipv4Addr::LOCALHOST, 0).into(), role).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Settings under which no timeout comes, however slow the machine is.
pub(crate) fn patient() -> client::Config {
    changed(|it: &mut client::Config| (it.hello_timeout, it.answer_timeout) = (PATIENCE, PATIENCE))
}

pub(crate) fn event(client: &Client) -> Event {
    block_in_place(|| client.wait_event(Some(PATIENCE))).expect("no event came")
}

#[track_caller]
pub(crate) fn heard(client: &Client) -> Heard {
    match event(client) {
        Event::Protocol(event) => event,
        other => panic!("{other:?}"),
    }
}

/// Accepts the client's next socket, and takes both sides' events up to the agreement.
pub(crate) async fn negotiate(client: &Client, listener: &mut Listener) -> Connection {
    let mut connection = timed(listener.accept()).await.0;
    assert!(matches!(connection.next_event().await, Ok(server::Event::Negotiated(_))));
    assert_eq!(heard(client), Heard::Connected);
    assert!(matches!(heard(client), Heard::Negotiated(_)));
    connection
}

/// A client that does not reconnect, and the server's connection to it.
pub(crate) async fn pair(
    config: client::Config,
    server_config: server::Config,
) -> (Client, Connection) {
    let (mut listener, address) = listen(server_config, Role::World);
    let options =
        changed(|it: &mut Options| (it.retry_delays, it.socket_timeout) = (vec![], PATIENCE));
    let client = Client::new(config, options).unwrap();
    client.connect(address, Role::World);
    let connection = negotiate(&client, &mut listener).await;
    (client, connection)
}

mod listener {
    use std::future::{poll_fn, Future};
    use std::pin::pin;
    use std::task::{Context, Poll};

    use archext::link::Error;
    use archext_net::server::End;
    use tokio::io::AsyncWriteExt;
    use tokio::net::TcpStream;
    use tokio::task::yield_now;

    use super::*;

    #[tokio::test]
    async fn accepting_can_be_cancelled_at_every_poll_and_a_silent_peer_holds_up_nobody() {
        let (mut listener, address) = listen(server::Config::default(), Role::Login);
        let _silent = TcpStream::connect(address).await.unwrap();
        let peers = [(); 3].map(|()| {
            tokio::spawn(
                async move { Peer::open(TcpStream::connect(address).await.unwrap()).await },
            )
        });
        let mut accepted = Vec::new();
        timed(async {
            while accepted.len() < peers.len() {
                let once =
                    |context: &mut Context<'_>| Poll::Ready(pin!(listener.accept()).poll(context));
                if let Poll::Ready(connection) = poll_fn(once).await {
                    connection.handle().send(game("welcome")).unwrap();
                    accepted.push(connection);
                }
                yield_now().await;
            }
        })
        .await;
        for peer in peers {
            peer.await.unwrap().hears(&["welcome"]).await;
        }
    }

    #[tokio::test]
    async fn a_failed_attempt_names_its_peer() {
        let (mut listener, address) = listen(server::Config::default(), Role::Login);
        let mut browser = TcpStream::connect(address).await.unwrap();
        browser.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        let failure = timed(listener.next_attempt()).await.0.unwrap_err();
        assert_eq!(failure.peer_addr, browser.local_addr().ok());
        assert!(matches!(failure.cause, End::Link(Error::UnknownGuard(b'G'))));
    }

    /// Only Linux is known to keep what came before a reset.
    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn input_outlives_a_reset_that_a_write_meets_before_the_runtime_does() {
        let (mut listener, address) = listen(server::Config::default(), Role::World);
        let open = async { Peer::open(TcpStream::connect(address).await.unwrap()).await };
        let (mut peer, mut connection) = tokio::join!(open, listener.accept());
        connection.handle().send(game("left unread")).unwrap();
        peer.stream.peek(&mut [0]).await.unwrap();
        peer.send(game("last words")).await;
        drop(peer);
        // So many that they are written within these calls.
        (0..100).for_each(|_| connection.handle().send(game("")).unwrap());
        assert_eq!(next_game_packet(&mut connection).await, "last words");
        assert!(matches!(end_of(&mut connection).await, End::Io(_)));
    }
}
