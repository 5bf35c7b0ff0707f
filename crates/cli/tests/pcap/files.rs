//! File formats, link types, times and pipes.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::builder::{followed, pcap, pcap_of, Tcp, ETHERNET};
use crate::{connection, dialogue, ok, request_ids, run};

const LO: &[u8] = include_bytes!("../captures/lo.pcapng");
const ANY: &[u8] = include_bytes!("../captures/any.pcap");
const ANY_OLD: &[u8] = include_bytes!("../captures/any-old.pcap");

#[test]
fn real_captures_give_the_same_packets_as_tsharks_text() {
    let expected = ok(include_str!("../captures/lo.followed.txt"));
    assert_eq!(expected.matches(" (0x").count(), 51);
    for capture in [LO, ANY, ANY_OLD] {
        let printed = ok(capture);
        assert_eq!([1, 2, 3, 4].map(|number| connection(&printed, number)).concat(), expected);
        assert_eq!(printed.matches(" closes\n").count(), 6);
    }
}

#[test]
fn times_are_tsharks() {
    let printed = ok(LO);
    let packets = printed.lines().filter(|line| line.contains(" (0x"));
    let ours: BTreeSet<_> = packets.map(|line| line.split_once(' ').unwrap().0).collect();
    let theirs = include_str!("../captures/lo.times.txt").lines();
    assert_eq!(ours, theirs.map(|nanos| &nanos[..nanos.len() - 3]).collect());
}

#[test]
fn the_manuals_sample_is_of_a_real_capture() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/decode.md");
    let page = std::fs::read_to_string(page).unwrap().replace("\r\n", "\n");
    let (_, sample) = page.split_once("$ archext decode login.pcapng\n").unwrap();
    for part in sample.split_once("```").unwrap().0.split("…\n") {
        assert!(ok(LO).contains(part), "{part}");
    }
}

#[test]
fn every_link_type_carries_both_kinds_of_address() {
    for [client, server] in [["10.0.0.9:1", "10.0.0.2:7"], ["[fd00::1]:1", "[fd00::2]:7"]] {
        let segments = Tcp::between(client, server, 5).play(&dialogue(2)).closed().segments;
        let expected = ok(pcap(&segments));
        assert!(expected.starts_with(&format!("0.002000 [1] client {client}, server {server}\n")));
        assert_eq!(request_ids(&expected), [1, 2]);
        let on = |link, edit: fn(&mut Vec<u8>)| {
            let frames = segments.iter().map(|segment| {
                let mut frame = segment.on_link(link);
                edit(&mut frame);
                (segment.micros, frame)
            });
            ok(pcap_of(link, frames))
        };
        for link in [0, 101, 108] {
            assert_eq!(on(link, |_| {}), expected, "link type {link}");
        }
        assert_eq!(on(ETHERNET, |it| drop(it.splice(12..12, [0x81, 0, 0, 5]))), expected, "VLAN");
        assert_eq!(on(ETHERNET, |it| it.extend([0xD6; 4])), expected, "a checksum at the end");
        let offloaded = |ip: &mut Vec<u8>| {
            let at = if ip[0] >> 4 == 4 { 2 } else { 4 };
            ip[at..at + 2].fill(0);
        };
        assert_eq!(on(101, offloaded), expected, "an IP length of 0");
    }
}

/// A section with two interfaces: one that cannot be read, and one of 1,024 ticks a second.
fn pcapng(word: fn(u32) -> [u8; 4], half: fn(u16) -> [u8; 2], tcp: &Tcp) -> Vec<u8> {
    let block = |kind, parts: &[&[u8]]| {
        let mut body = parts.concat();
        body.resize(body.len().next_multiple_of(4), 0);
        let len = word(body.len() as u32 + 12);
        [&word(kind)[..], &len, &body, &len].concat()
    };
    let name_in_latin_1 = [&half(3)[..], &half(4), b"r\xE9s0"].concat();
    let resolution = [&half(9)[..], &half(1), &[0x8A, 0, 0, 0]].concat();
    let mut file = [
        block(0x0A0D_0D0A, &[&word(0x1A2B_3C4D), &half(1), &half(0), &[0xFF; 8]]),
        block(1, &[&half(147), &[0; 6]]),
        block(1, &[&half(0), &[0; 6], &name_in_latin_1, &resolution]),
        block(0x77, &[b"of a later version"]),
    ]
    .concat();
    for (ticks, segment) in (0..).step_by(512).zip(&tcp.segments) {
        let frame = segment.on_link(0);
        let header = [1, 0, ticks, frame.len() as u32, frame.len() as u32].map(word).concat();
        file.extend(block(6, &[&header, &frame]));
    }
    file
}

#[test]
fn pcapng_may_have_either_byte_order_any_clock_and_several_sections() {
    let tcp = Tcp::new().play(&dialogue(2)).closed();
    let little = pcapng(u32::to_le_bytes, u16::to_le_bytes, &tcp);
    let big = pcapng(u32::to_be_bytes, u16::to_be_bytes, &tcp);
    assert!(ok(&little).contains("\n3.500000 [1] 7 server: RESULT"));
    assert_eq!(ok(&big), ok(&little));
    let both = ok([big, little].concat());
    assert_eq!(
        [1, 2].map(|it| connection(&both, it)),
        [(); 2].map(|()| ok(followed(&dialogue(2))))
    );
}

#[test]
fn a_big_endian_pcap_reads_the_same() {
    let segments = Tcp::new().play(&dialogue(2)).segments;
    let mut file = [0xA1B2_C3D4, 0x2_0004, 0, 0, 1 << 18, 1].map(u32::to_be_bytes).concat();
    for segment in &segments {
        let frame = segment.on_link(ETHERNET);
        let len = frame.len() as u32;
        file.extend([9, segment.micros as u32, len, len].map(u32::to_be_bytes).concat());
        file.extend(frame);
    }
    assert_eq!(ok(file), ok(pcap(&segments)));
}

#[test]
fn a_clock_that_steps_back_gives_negative_times() {
    let mut segments = Tcp::new().play(&dialogue(1)).segments;
    segments[..6].iter_mut().for_each(|segment| segment.micros += 500_000);
    assert!(ok(pcap(&segments)).contains("\n-0.494000 [1] 6 client: SET_LANGUAGE"));
}

#[test]
fn a_file_that_is_cut_or_damaged_is_read_up_to_there() {
    let segments = Tcp::new().play(&dialogue(2)).segments;
    let (whole, at) = (pcap(&segments), pcap(&segments[..7]).len());
    let (printed, error) = run(&whole[..whole.len() - 1]);
    assert_eq!(error, Some(format!("the file is cut short after byte {at}")));
    assert_eq!(request_ids(&printed), [1]);
    let (printed, error) = run([&whole[..at], &[0xEE; 40]].concat());
    assert_eq!(error, Some(format!("the file is damaged at byte {at}")));
    assert_eq!(request_ids(&printed), [1]);

    let (printed, error) = run([LO, &[6, 0, 0, 0, 12, 0, 0, 0, 12, 0, 0, 0]].concat());
    assert_eq!(
        (printed, error),
        (ok(LO), Some(format!("the file is damaged at byte {}", LO.len())))
    );
}

#[test]
fn a_capture_without_a_connection_says_why() {
    let error = |file: Vec<u8>| run(file).1.unwrap();
    assert_eq!(error(pcap(&[])), "no ArchLord connection is among the capture's 0 packets");
    let (printed, advice) = run(pcap_of(127, [(0, vec![0; 80]), (1, vec![0; 80])]));
    assert_eq!(printed, "packets of link type 127 cannot be read, and are skipped\n");
    assert!(advice.unwrap().ends_with("on loopback or with `-i any`"));

    let mut cut = pcap_of(ETHERNET, [(0, Tcp::new().segments[0].on_link(ETHERNET))]);
    cut[36] += 1;
    assert!(error(cut).ends_with("capture with `-s 0`"));
}

#[test]
fn a_pipe_is_printed_as_it_comes() {
    for capture in [LO, ANY] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_archext"));
        command.arg("decode").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut input, (start, rest)) = (child.stdin.take().unwrap(), capture.split_at(3001));
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        input.write_all(start).unwrap();
        assert!(lines.any(|line| line.contains("[1] 7 server: HELLO_ACK")));
        input.write_all(rest).unwrap();
        assert!(lines.any(|line| line.ends_with("[3] server closes")));
        drop(input);
        assert!(child.wait().unwrap().success());
    }
}
