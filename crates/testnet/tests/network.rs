//! What the network does to bytes, and when it fails a test.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use archext::link::{self, Direction};
use archext::server::{self, ConnectionId, Hub};
use archext::wire::Packet;
use archext::{client, Role, Time};
use archext_testnet::{Error, Event, Network, Side};

const SECOND: Duration = Duration::from_secs(1);

fn client() -> client::Connection {
    client::Connection::new(client::Config::default())
}

fn connected() -> (Network, ConnectionId) {
    let mut net = Network::new(Hub::new(Arc::default(), 8000.0));
    let id = net.connect(Role::World, client());
    net.wait(Duration::ZERO).unwrap();
    (net, id)
}

fn send(net: &mut Network, id: ConnectionId, number: u8) {
    net.client(id).send_game_packet(Packet::new(0x0F, &[number])).unwrap();
    assert!(net.poll_event().unwrap().is_none());
}

/// The milliseconds at which game packets reach either side within ten seconds, and their numbers.
fn arrivals(net: &mut Network) -> Vec<(u128, u8)> {
    let (until, mut seen) = (net.now() + 10 * SECOND, Vec::new());
    while let Some(event) = net.next_event(until).unwrap() {
        if let Event::Server(_, server::Event::GamePacket(packet))
        | Event::Client(_, client::Event::GamePacket(packet)) = event
        {
            seen.push((net.now().since_origin().as_millis(), packet.body()[0]));
        }
    }
    seen
}

fn ends(events: Vec<Event>) -> Vec<Side> {
    let end = |event| if let Event::Ended(_, side, _) = event { Some(side) } else { None };
    events.into_iter().filter_map(end).collect()
}

#[test]
fn bytes_keep_their_order_when_the_lag_shrinks() {
    let (mut net, id) = connected();
    for (lag, number) in [(2, 1), (1, 2), (3, 3)] {
        net.pipe(id, Direction::ToServer).set_lag(lag * SECOND);
        send(&mut net, id, number);
    }
    assert_eq!(arrivals(&mut net), [(2000, 1), (2000, 2), (3000, 3)]);
}

#[test]
fn a_stall_holds_bytes_until_its_end() {
    let (mut net, id) = connected();
    net.pipe(id, Direction::ToServer).stall_until(Time::from_millis(1500));
    send(&mut net, id, 1);
    assert_eq!(arrivals(&mut net), [(1500, 1)]);
}

#[test]
fn a_full_pipe_keeps_output_in_the_hub_and_loses_none() {
    let (mut net, id) = connected();
    net.pipe(id, Direction::ToClient).set_full(true);
    for number in [1, 2] {
        net.hub.send_game_packet(id, Packet::new(0x0F, &[number])).unwrap();
        assert_eq!(arrivals(&mut net), []);
    }
    net.pipe(id, Direction::ToClient).set_full(false);
    assert_eq!(arrivals(&mut net), [(20_000, 1), (20_000, 2)]);
}

#[test]
fn a_client_negotiates_through_short_writes_and_short_reads() {
    for (write, read) in [(1, 0), (0, 1), (3, 7)] {
        let (mut net, _) = connected();
        let id = net.connect(Role::World, client());
        for pipe in net.pipes(id) {
            pipe.set_max_write(NonZeroUsize::new(write));
            pipe.set_max_read(NonZeroUsize::new(read));
        }
        net.wait(Duration::ZERO).unwrap();
        assert_eq!(net.client(id).session().mode(), client::Mode::Negotiated);
    }
}

#[test]
fn an_unexpected_end_is_an_error_once_for_each_side() {
    let (mut net, id) = connected();
    net.hub.handle_input(id, Time::ZERO, &[0; 32]);
    let ended = |side, cause| Some(Error::UnexpectedEnd { id, side, cause });
    assert_eq!(net.wait(SECOND).err(), ended(Side::Server, link::Error::UnknownGuard(0)));
    assert_eq!(net.wait(SECOND).err(), ended(Side::Client, link::Error::Closed));
    assert!(net.wait(SECOND).unwrap().is_empty());
}

#[test]
fn an_expected_end_is_an_event() {
    let (mut net, id) = connected();
    net.expect_end(id);
    net.client(id).handle_input(Time::ZERO, &[0; 32]);
    assert_eq!(ends(net.wait(SECOND).unwrap()), [Side::Client, Side::Server]);

    let (mut net, id) = connected();
    net.hub.close(id);
    assert_eq!(ends(net.wait(SECOND).unwrap()), [Side::Client]);
}

#[test]
fn what_either_side_sent_before_finishing_arrives_through_lag_and_short_writes() {
    for side in [Side::Client, Side::Server] {
        let (mut net, id) = connected();
        net.expect_end(id);
        for pipe in net.pipes(id) {
            pipe.set_lag(SECOND);
            pipe.set_max_write(NonZeroUsize::new(3));
        }
        if side == Side::Client {
            net.client(id).send_game_packet(Packet::new(0x0F, &[1])).unwrap();
            net.client(id).finish();
        } else {
            net.hub.send_game_packet(id, Packet::new(0x0F, &[1])).unwrap();
            net.hub.finish(id);
        }
        assert_eq!(arrivals(&mut net), [(1000, 1)]);
        assert!(net.hub.session(id).is_none());
        assert_eq!(net.client(id).session().mode(), client::Mode::Offline);
    }
}

#[test]
fn a_drop_loses_what_was_on_its_way() {
    let (mut net, id) = connected();
    net.pipe(id, Direction::ToServer).set_lag(SECOND);
    send(&mut net, id, 1);
    net.disconnect(id);
    let events = net.wait(2 * SECOND).unwrap();
    assert_eq!((events.len(), ends(events)), (2, vec![Side::Client, Side::Server]));
}

#[test]
fn the_hub_times_out_a_handshake_that_never_arrives() {
    let (mut net, _) = connected();
    let id = net.connect_raw(Role::World);
    net.pipe(id, Direction::ToServer).set_stalled(true);
    let cause = link::Error::HandshakeTimeout;
    assert_eq!(
        net.wait(60 * SECOND).err(),
        Some(Error::UnexpectedEnd { id, side: Side::Client, cause })
    );
    assert_eq!(
        net.wait(60 * SECOND).err(),
        Some(Error::UnexpectedEnd { id, side: Side::Server, cause })
    );
}

#[test]
fn a_classic_server_leaves_hello_unanswered() {
    let (mut net, _) = connected();
    let id = net.connect_to_classic_server(Role::World, client());
    net.wait(4 * SECOND).unwrap();
    assert_eq!(net.client(id).session().mode(), client::Mode::Classic);
}
