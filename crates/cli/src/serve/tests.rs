//! Orders of events that real sockets give too rarely to test. All tasks share one thread.

use archext::server::{Connection, Delivery, Event, Reader, Writer};
use archext::wire::Message;
use archext::{link, Channel, Limits, WriteBuffer};
use tokio::io::{duplex, sink, AsyncReadExt, AsyncWrite};

use super::command::Command;
use super::outbox::{Outbox, MAX_LEAD};
use super::sandbox::Seat;
use super::writing::Writing;
use super::*;
use crate::control;

const NOW: Time = Time::ZERO;

fn peer() -> Peer {
    Peer { address: (Ipv4Addr::LOCALHOST, 1).into(), role: Role::World }
}

/// A bare client that has said HELLO, and the server's side of it.
fn negotiated() -> (link::Link, (Reader, Writer)) {
    let mut out = WriteBuffer::new();
    let mut server = Connection::new(Config::default().into(), Role::World, [1; 32].into(), NOW);
    let mut client = link::Link::client(&link::Config::default(), [2; 32].into(), NOW);
    loop {
        client.poll_transmit(&mut out);
        server.handle_input(NOW, &out);
        out.clear();
        while let Some(event) = server.poll_event().unwrap() {
            if let Event::Negotiated(_) = event {
                return (client, server.split().unwrap());
            }
        }
        server.poll_transmit(&mut out);
        client.handle_input(NOW, &out);
        out.clear();
        while client.poll_event().unwrap().is_some() {
            let hello = Message::Hello {
                version_major: 1,
                version_minor: 2,
                software: b"",
                capabilities: b"addon-msg/1",
                language: b"",
            };
            client.send(hello.to_packet()).unwrap();
        }
    }
}

fn delivery() -> Delivery {
    let prefix = "AC.Test".parse().unwrap();
    Delivery::from_server(Limits::default(), prefix, Channel::Say, None, &[0; 255]).unwrap()
}

/// A character in the world, whose writing task has yet to start.
struct Listener {
    client: link::Link,
    reader: Reader,
    outbox: Arc<Outbox>,
    seat: Seat,
}

impl Listener {
    fn enter(sandbox: &mut Sandbox) -> Self {
        let (client, (reader, writer)) = negotiated();
        let outbox = Arc::new(Outbox::new(peer(), writer));
        let mut listener = Self { client, reader, seat: Seat::new(Arc::clone(&outbox)), outbox };
        listener.execute(sandbox, &["auth bob", "enter Bob"]);
        listener
    }

    fn execute(&mut self, sandbox: &mut Sandbox, commands: &[&str]) {
        for command in commands.iter().map(|text| Command::parse(text).unwrap()) {
            sandbox.execute(&mut self.seat, self.reader.session_mut(), command).unwrap();
        }
    }

    /// Writes out all that is queued, and counts the AddOn messages in it.
    async fn messages(mut self) -> usize {
        let mut bytes = Vec::new();
        let closing = async {
            let_others_run().await;
            self.outbox.close();
        };
        tokio::join!(self.outbox.write_to(&mut bytes, Duration::MAX), closing).0.unwrap();
        self.client.handle_input(NOW, &bytes);
        let is_message = |event: &link::Event| {
            matches!(event, link::Event::Packet(packet)
                if matches!(Message::decode(packet), Ok(Message::AddonRecv { .. })))
        };
        std::iter::from_fn(|| self.client.poll_event().unwrap()).filter(is_message).count()
    }
}

async fn let_others_run() {
    for _ in 0..10 {
        tokio::task::yield_now().await;
    }
}

/// Delivers many times the budget, and counts what was dropped.
async fn drops(socket: impl AsyncWrite + Unpin + Send + 'static) -> usize {
    let outbox = Arc::new(Outbox::new(peer(), negotiated().1 .1));
    let (recipient, delivery) = (outbox.recipient(), delivery());
    Writing::start(outbox, socket, Duration::MAX);
    let mut drops = 0;
    for _ in 0..2000 {
        drops += usize::from(recipient.deliver(&delivery).await.is_err());
    }
    drops
}

#[tokio::test]
async fn senders_wait_for_the_writing_task_but_never_for_its_socket() {
    assert_eq!(drops(sink()).await, 0);
    let (socket, other_end) = duplex(1);
    assert!(drops(socket).await > 1000, "the other end never reads");
    drop(other_end);
    assert!(drops(duplex(1).0).await > 1000, "the other end is gone");
}

#[tokio::test]
async fn a_message_for_one_character_never_reaches_the_connections_next() {
    let mut sandbox = Sandbox::new(VIEW_RADIUS);
    let mut listener = Listener::enter(&mut sandbox);
    let bob = listener.outbox.recipient();
    listener.execute(&mut sandbox, &["leave", "enter Eve"]);
    for recipient in [bob, listener.outbox.recipient()] {
        recipient.deliver(&delivery()).await.unwrap();
    }
    assert_eq!(listener.messages().await, 1);
}

#[tokio::test]
async fn a_broken_pipe_neither_cuts_a_broadcast_short_nor_hides_the_clients_fault() {
    let server = Server {
        config: Arc::default(),
        sandbox: Mutex::new(Sandbox::new(VIEW_RADIUS)),
        repeats: Repeats::default(),
        stall_timeout: Duration::MAX,
        started: Instant::now(),
    };
    let bob = Listener::enter(&mut server.sandbox.lock());
    for _ in 0..MAX_LEAD {
        bob.outbox.recipient().deliver(&delivery()).await.unwrap();
    }

    let ((mut ada, halves), mut out) = (negotiated(), WriteBuffer::new());
    let channel = Channel::Say.code();
    let say =
        Message::AddonSend { request_id: 1, prefix: b"Demo", channel, target: b"", payload: b"" };
    for packet in [control::to_packet("auth ada"), control::to_packet("enter Ada"), say.to_packet()]
    {
        ada.send(packet).unwrap();
    }
    ada.poll_transmit(&mut out);
    let socket = (AsyncReadExt::chain(&out[..], &[0; 32][..]), duplex(1).0);

    // Ada's broadcast waits for Bob's writing task, and meanwhile her own fails.
    let bob_reads_late = async {
        let_others_run().await;
        bob.messages().await
    };
    let (ending, heard) =
        tokio::join!(connection::converse(socket, halves, peer(), &server), bob_reads_late);
    assert_eq!(ending.unwrap_err().downcast_ref(), Some(&link::Error::UnknownGuard(0)));
    assert_eq!(heard, usize::from(MAX_LEAD) + 1);
}
