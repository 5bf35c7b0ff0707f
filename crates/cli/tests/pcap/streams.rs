//! Finding connections, and putting their segments in order.

use crate::builder::{followed, pcap, pcap_of, Game, Segment, Tcp, CLIENT, ETHERNET, SERVER};
use crate::{connection, dialogue, game_packet, ok, request_ids, run};

/// Where the segment of request 1 lies, after the handshakes of TCP and of the game.
const FIRST_REQUEST: usize = 6;

fn in_pieces(segments: &[Segment], len: usize, overlap: usize) -> Vec<Segment> {
    let pieces = |segment: &Segment| {
        let total = segment.payload.len();
        let starts = (0..total.max(1)).step_by(len);
        starts
            .map(|start| segment.part(start, total.min(start + len + overlap)))
            .collect::<Vec<_>>()
    };
    segments.iter().flat_map(pieces).collect()
}

#[test]
fn segments_may_be_split_repeated_overlapping_and_in_any_order() {
    let turns = dialogue(6);
    let (expected, segments) = (ok(followed(&turns)), Tcp::new().play(&turns).closed().segments);
    for (len, overlap) in [(1000, 0), (1, 0), (7, 0), (7, 9), (30, 1)] {
        let mut pieces = in_pieces(&segments, len, overlap);
        assert_eq!(connection(&ok(pcap(&pieces)), 1), expected);
        pieces.extend(in_pieces(&segments[2..], 11, 3));
        for step in 1..20 {
            let mut shuffled: Vec<_> = (0..).zip(pieces.split_off(2)).collect();
            shuffled.sort_by_key(|(at, _)| (at + 1) * step * 7919 % 1009);
            pieces.extend(shuffled.into_iter().map(|(_, piece)| piece));
            let printed = ok(pcap(&pieces));
            assert_eq!(connection(&printed, 1), expected, "pieces of {len}, shuffle {step}");
            assert_eq!((printed.matches(" closes").count(), printed.contains("[2]")), (2, false));
        }
    }
}

#[test]
fn a_packet_has_the_time_at_which_it_could_first_be_read() {
    let mut tcp = Tcp::new().play(&dialogue(0));
    let (_, frame) = Game::new().frame(SERVER, &game_packet(1));
    (0..2).for_each(|_| tcp.send(SERVER, &frame));
    // The first is lost on the way, and is sent again much later.
    let repeated = Segment { micros: 5_000_000, ..tcp.segments.remove(FIRST_REQUEST) };
    tcp.segments.push(repeated);
    assert_eq!(ok(pcap(&tcp.segments)).matches("\n5.000000 [1] ").count(), 2);
}

#[test]
fn clear_game_packets_may_come_before_and_during_the_handshake() {
    let clear = (CLIENT, game_packet(9).as_bytes().to_vec());
    let mut turns = dialogue(2);
    for at in [4, 3, 2, 1, 0, 0] {
        turns.insert(at, clear.clone());
    }
    let expected = ok(followed(&turns));
    assert!(expected.contains("\n1 client: game packet (0x0F, 29 bytes, in clear)\n"));
    assert_eq!(request_ids(&expected), [1, 2]);
    let segments = Tcp::new().play(&turns).segments;
    for capture in [&segments, &segments[2..], &in_pieces(&segments, 3, 0)] {
        assert_eq!(connection(&ok(pcap(capture)), 1), expected);
    }
}

#[test]
fn the_client_is_told_by_the_content_or_else_by_who_connected() {
    let first_line = |segments: &[Segment]| ok(pcap(segments)).lines().next().unwrap().to_owned();
    let usual = "client 10.0.0.1:50000, server 10.0.0.2:7";
    assert!(first_line(&Tcp::new().play(&dialogue(2)).segments[3..]).ends_with(usual));
    let greeting = [(SERVER, game_packet(1).as_bytes().to_vec())];
    assert!(first_line(&Tcp::new().play(&greeting).segments).ends_with(usual));
}

#[test]
fn other_protocols_are_passed_over_even_if_they_carry_frames() {
    let game = Tcp::new().play(&dialogue(2)).segments;
    let mut download = vec![(CLIENT, b"GET /".to_vec()), (SERVER, b"HTTP/1.1 200".to_vec())];
    download.extend(dialogue(2).into_iter().skip(1).map(|(_, bytes)| (SERVER, bytes)));
    let near_misses =
        [vec![0xD6; 99], [&game_packet(5).as_bytes()[..24], &[0]].concat(), vec![0xA1]];
    let mut segments = Tcp::between("10.0.0.1:1", "10.0.0.2:80", 0).play(&download).segments;
    let late =
        Tcp::between("10.0.0.1:2", "10.0.0.2:7", 0).play(&near_misses.map(|it| (CLIENT, it)));
    segments.extend_from_slice(&late.segments[2..]);
    segments.extend_from_slice(&game);
    let frames = segments.iter().map(|it| (it.micros, it.on_link(ETHERNET)));
    let not_tcp = [(0, vec![]), (0, vec![0xFF; 60])];
    assert_eq!(ok(pcap_of(ETHERNET, frames.chain(not_tcp))), ok(pcap(&game)));
}

#[test]
fn a_connection_is_found_after_a_proxys_preamble() {
    let preamble = [(CLIENT, b"PROXY TCP4 10.0.0.3 10.0.0.2 5 7\r\n".to_vec())];
    let printed = ok(pcap(&Tcp::new().play(&preamble).play(&dialogue(2)).segments));
    assert_eq!(connection(&printed, 1), ok(followed(&dialogue(2))));
}

#[test]
fn a_gap_is_named_and_costs_only_the_packets_that_it_touches() {
    let turns = dialogue(6);
    let whole = Tcp::new().play(&turns).closed().segments;
    for id in 1..=6 {
        let at = FIRST_REQUEST + id as usize - 1;
        let (lost, len) = (&whole[at], whole[at].payload.len());
        let sender = ["server", "client"][id as usize % 2];
        for (start, end) in [(0, len), (0, 3), (12, 20), (len - 2, len)] {
            let kept = [lost.part(0, start), lost.part(end, len)];
            let (printed, error) = run(pcap(&[&whole[..at], &kept, &whole[at + 1..]].concat()));
            let cause = format!("the capture misses {} bytes from the {sender}", end - start);
            assert!(error.as_ref().unwrap().ends_with(&cause), "{error:?}");
            assert!(printed.contains(&format!("[1] broken: {cause}\n")));
            assert_eq!(request_ids(&printed), Vec::from_iter((1..=6).filter(|&it| it != id)));
        }
    }
}

#[test]
fn a_gap_is_named_a_second_after_it_was_acknowledged_even_if_the_connection_is_silent() {
    let mut segments = Tcp::new().play(&dialogue(4)).segments;
    segments.remove(FIRST_REQUEST);
    for (micros, expected) in [(900_000, [1, 2, 3, 4]), (1_100_000, [2, 3, 4, 1])] {
        let mut other = Tcp::between("10.0.0.1:1", "10.0.0.2:7", 0);
        other.micros = micros;
        let other = other.play(&dialogue(1)).segments;
        let (printed, _) = run(pcap(&[&segments[..], &other].concat()));
        assert_eq!(request_ids(&printed), expected);
    }
}

#[test]
fn a_gap_in_the_handshake_leaves_what_has_a_key() {
    let without = |at| {
        let mut segments = Tcp::new().play(&dialogue(4)).segments;
        segments.remove(at);
        let (printed, error) = run(pcap(&segments));
        assert!(error.unwrap().contains("the capture misses"), "{printed}");
        request_ids(&printed)
    };
    assert_eq!([2, 3, 4, 5].map(without), [&[1, 2, 3, 4][..], &[], &[2, 4], &[1, 2, 3, 4]]);
}

#[test]
fn a_missed_closing_flag_and_a_keepalive_are_no_gap() {
    let mut segments = Tcp::new().play(&dialogue(2)).closed().segments;
    let len = segments[FIRST_REQUEST].payload.len();
    segments[FIRST_REQUEST + 2] = segments[FIRST_REQUEST].part(len - 1, len);
    assert_eq!(request_ids(&ok(pcap(&segments))), [1, 2]);
}

#[test]
fn one_direction_alone_is_read_if_it_is_the_servers() {
    let mut segments = Tcp::new().play(&dialogue(4)).segments;
    segments.retain(|segment| segment.header.source_port == 7);
    assert_eq!(request_ids(&ok(pcap(&segments))), [2, 4]);
}

#[test]
fn a_broken_connection_gets_one_line_and_hides_no_other() {
    let bad = |turns: &[_]| Tcp::between("10.0.0.1:1", "10.0.0.2:7", 0).play(turns).segments;
    let after_handshake = |bytes: &[u8]| bad(&[dialogue(0), vec![(CLIENT, bytes.into())]].concat());
    let late = bad(&dialogue(6)).split_off(FIRST_REQUEST);
    let within_a_frame = [&[late[0].part(5, late[0].payload.len())], &late[1..]].concat();
    let legacy = const_hex::decode("d610004800000000000000000001006b").unwrap();
    let cases = [
        (late, "no handshake before it"),
        (within_a_frame, "no handshake before it"),
        (after_handshake(b"oops"), "no frame starts with 6F"),
        (after_handshake(&[0xB1, 34, 0]), "cut short in the middle of a frame"),
        (bad(&[(CLIENT, legacy)]), "the older 32-bit"),
    ];
    let good = Tcp::new().play(&dialogue(6)).segments;
    for (bad, cause) in cases {
        let (printed, error) = run(pcap(&[&good[..4], &bad, &good[4..]].concat()));
        let error = error.unwrap();
        assert!(error.starts_with("connection 2 at 0.00") && error.contains(cause), "{error}");
        assert_eq!(printed.matches("broken: ").count(), 1, "{printed}");
        assert_eq!(connection(&printed, 1), ok(followed(&dialogue(6))));
    }
}

#[test]
fn the_same_ports_may_serve_one_connection_after_another() {
    let open = |sequence| Tcp::between("10.0.0.1:50000", "10.0.0.2:7", sequence).play(&dialogue(2));
    let mut reset = open(100);
    reset.flag(SERVER, |header| header.rst = true);
    let without_opening = open(1 << 30).segments.split_off(2);
    let segments = [
        open(0).closed().segments,
        reset.segments,
        open(100).segments,
        open(9).segments,
        without_opening,
    ];
    let printed = ok(pcap(&segments.concat()));
    assert!((1..=5).all(|number| connection(&printed, number) == ok(followed(&dialogue(2)))));
    assert!(printed.contains("[1] client closes\n") && printed.contains("[2] server resets\n"));
}
