//! What happens at the limits on memory.

use crate::builder::{pcap, Game, Segment, Tcp, CLIENT, SERVER};
use crate::{dialogue, game_packet, ok, request_ids, run};

const MAX_CONNECTIONS: usize = 16_384;

/// A good connection, with `crowd` in the middle of it.
fn around(crowd: impl Iterator<Item = Segment>) -> Vec<u8> {
    let mut segments = Tcp::new().play(&dialogue(2)).segments;
    segments.splice(7..7, crowd);
    pcap(&segments)
}

fn stranger(port: usize) -> Tcp {
    Tcp::between(&format!("10.0.0.3:{port}"), "10.0.0.2:7", 0)
}

#[test]
fn neither_other_traffic_nor_ended_connections_count_as_open() {
    let request = [(CLIENT, game_packet(1).as_bytes().to_vec())];
    let crowd = (0..=MAX_CONNECTIONS).flat_map(|port| {
        [stranger(port).play(&request).closed().segments, stranger(port + 20_000).segments].concat()
    });
    assert_eq!(request_ids(&ok(around(crowd))), [1, 2]);
}

#[test]
fn with_too_many_open_connections_the_idlest_is_given_up() {
    let request = [(CLIENT, game_packet(1).as_bytes().to_vec())];
    let crowd = |len| (0..len).map(|port| stranger(port).play(&request).segments.remove(2));
    assert_eq!(request_ids(&ok(around(crowd(MAX_CONNECTIONS - 1)))), [1, 2]);
    let error = run(around(crowd(MAX_CONNECTIONS))).1.unwrap();
    assert!(error.starts_with("connection 1 at 0.006000 s: it is no longer followed"), "{error}");
}

#[test]
fn when_too_many_bytes_wait_the_largest_holders_are_given_up() {
    let (_, frame) = Game::new().frame(SERVER, &game_packet(8_000_000));
    let mut turns = dialogue(0);
    turns.extend(frame[..frame.len() - 1].chunks(60_000).map(|piece| (SERVER, piece.to_vec())));
    let unfinished = |port| stranger(port).play(&turns).segments;
    let behind_a_hole = |port| {
        let mut segments = unfinished(port);
        segments.remove(6);
        segments
    };
    let (printed, _) =
        run(around((0..2).flat_map(unfinished).chain((2..5).flat_map(behind_a_hole))));
    let (before, _) = printed.split_once("[1] 7 server: RESULT").unwrap();
    assert_eq!(before.matches("broken: ").count(), 3, "{printed}");
    assert!(before.contains("broken: a frame from the server is skipped"), "{printed}");
    assert!(before.contains("broken: the capture misses 60000 bytes"), "{printed}");
}
