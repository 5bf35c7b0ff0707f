//! Clients that say 255 bytes at a steady pace. They share one thread, so a delay includes
//! the wait for that thread, and counts from when the message was due.

use std::time::Duration;

use archext::link::Event;
use archext::wire::Message;
use archext::{Channel, Time, WriteBuffer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep_until, Instant};

use crate::common::{Client, Server};
use crate::{peak_mebibytes, processor_time, show, summary};

/// How long after the last message a missing one counts as lost.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
struct Plan {
    clients: u32,
    /// How many clients hear each other.
    audience: u32,
    /// How many messages each client sends in `span`.
    messages: u32,
    span: Duration,
}

pub(super) fn run() {
    // The third is the most that the rate limit allows for long. In the last, all speak at once.
    let plans = [
        (2000, 50, 1, 5),
        (2000, 50, 5, 5),
        (2000, 50, 50, 5),
        (2000, 2000, 1, 5),
        (200, 200, 8, 0),
    ];
    for (clients, audience, messages, seconds) in plans {
        measure(Plan { clients, audience, messages, span: Duration::from_secs(seconds) });
    }
}

fn measure(plan: Plan) {
    let server = Server::start(&[]);
    let enter = |number| {
        let mut client = Client::player(server.world, &format!("P{number}"));
        client.ok(&format!("move {} 0", number % (plan.clients / plan.audience) * 100_000));
        client
    };
    let clients: Vec<_> = (0..plan.clients).map(enter).collect();
    let (idle, busy_before) = (peak_mebibytes(&server), processor_time(&server));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let start = Instant::now() + Duration::from_millis(200);
    let start_task = |(client, number)| runtime.spawn(converse(client, number, plan, start));
    let tasks: Vec<_> = clients.into_iter().zip(0..).map(start_task).collect();
    let finished: Vec<_> = tasks.into_iter().map(|task| runtime.block_on(task).unwrap()).collect();
    let seconds = start.elapsed().as_secs_f64();

    let busy = processor_time(&server).zip(busy_before).map(|(after, before)| after - before);
    let delays: Vec<_> = finished.iter().flat_map(|(delays, _)| delays).copied().collect();
    let (delivered, due) = (delays.len() as f64, plan.clients * plan.audience * plan.messages);
    println!(
        "crowd of {}, audience {}, {} each in {:?}: {:.0} deliveries/s, {delivered} of {due}, {}, \
         server {} a delivery, idle {}, peak {}",
        plan.clients,
        plan.audience,
        plan.messages,
        plan.span,
        delivered / seconds,
        summary(delays),
        show(busy.map(|busy| busy.as_secs_f64() * 1e6 / delivered), "µs"),
        show(idle, "MiB"),
        show(peak_mebibytes(&server), "MiB"),
    );
}

/// Gives each delivery's delay, and the socket, so that it stays open while others finish.
async fn converse(
    Client { socket, mut link, .. }: Client,
    number: u32,
    plan: Plan,
    start: Instant,
) -> (Vec<Duration>, TcpStream) {
    socket.set_nonblocking(true).unwrap();
    let mut socket = TcpStream::from_std(socket).unwrap();
    let due = |sent| match sent < plan.messages {
        true => plan.span * (sent * plan.clients + number) / (plan.messages * plan.clients),
        false => plan.span + GRACE,
    };
    let (mut sent, mut delays) = (0, Vec::new());
    let (mut buffer, mut out) = (vec![0; 16 << 10], WriteBuffer::new());
    let mut timer = std::pin::pin!(sleep_until(start + due(0)));
    while delays.len() < (plan.audience * plan.messages) as usize {
        tokio::select! {
            biased;
            () = &mut timer => {
                if sent == plan.messages {
                    break;
                }
                let mut payload = [0; 255];
                payload[..16].copy_from_slice(&due(sent).as_nanos().to_le_bytes());
                link.send(Client::addon_message(Channel::Say, "", &payload).to_packet()).unwrap();
                link.poll_transmit(&mut out);
                socket.write_all(&out).await.unwrap();
                out.clear();
                sent += 1;
                timer.as_mut().reset(start + due(sent));
            }
            len = socket.read(&mut buffer) => {
                let len = len.unwrap();
                assert_ne!(len, 0, "the server closed a connection");
                link.handle_input(Time::ZERO, &buffer[..len]);
                let now = start.elapsed();
                while let Some(Event::Packet(packet)) = link.poll_event().unwrap() {
                    if let Ok(Message::AddonRecv { payload, .. }) = Message::decode(&packet) {
                        let due = u64::from_le_bytes(*payload.first_chunk().unwrap());
                        delays.push(now - Duration::from_nanos(due));
                    }
                }
            }
        }
    }
    (delays, socket)
}
