//! `archext decode` on text. `captures/login.txt` is what tshark 4.0 printed for `archext login` against
//! `archext serve` on loopback.

#[path = "../common/mod.rs"]
mod common;
mod fields;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use archext::link::Direction;
use archext::wire::{Message, Packet};
use common::{archext, Scratch};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/captures/login.txt");
/// The lines of the capture that hold its segments, counted from 1.
const SEGMENTS: std::ops::RangeInclusive<usize> = 7..=12;

fn capture() -> String {
    include_str!("../captures/login.txt").replace("\r\n", "\n")
}

fn decoded() -> String {
    include_str!("../captures/login.decoded.txt").replace("\r\n", "\n")
}

/// What was printed, and the error if there was one.
fn run(input: impl Read, show_payloads: bool) -> (String, Option<String>) {
    let mut printed = Vec::new();
    let outcome = archext_cli::decode(input, &mut printed, show_payloads);
    (String::from_utf8(printed).unwrap(), outcome.err().map(|error| format!("{error:#}")))
}

#[track_caller]
fn ok(input: impl AsRef<[u8]>) -> String {
    let (printed, error) = run(input.as_ref(), false);
    assert_eq!(error, None);
    printed
}

/// Checks how many packets were printed before the break, and how its message starts.
#[track_caller]
fn breaks(input: impl AsRef<[u8]>, packets: usize, message: &str) {
    let (printed, error) = run(input.as_ref(), false);
    let error = error.expect("the input is broken");
    assert!(error.starts_with(message), "{error}");
    assert_eq!(printed.matches(" (0x").count(), packets, "{printed}");
}

/// The capture with each segment's line changed, or left out for `None`.
fn edited(edit: impl Fn(usize, &str) -> Option<String>) -> String {
    let capture = capture();
    let lines = (1..).zip(capture.lines()).filter_map(|(number, line)| {
        if SEGMENTS.contains(&number) {
            edit(number, line)
        } else {
            Some(line.into())
        }
    });
    lines.map(|line| line + "\n").collect()
}

fn with_line(number: usize, edit: impl Fn(&str) -> String) -> String {
    edited(|at, line| Some(if at == number { edit(line) } else { line.into() }))
}

fn other_node(line: &str) -> String {
    line.strip_prefix('\t').map_or_else(|| format!("\t{line}"), String::from)
}

fn in_hex(message: Message<'_>) -> String {
    const_hex::encode(message.to_packet())
}

fn whisper(payload: &[u8]) -> String {
    let (prefix, target) = (b"Demo", b"Zo\xE9");
    in_hex(Message::AddonSend { request_id: 1, prefix, channel: 1, target, payload })
}

fn spawn(args: &[&str]) -> Child {
    let mut command = archext();
    command.arg("decode").args(args);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_real_capture_is_decoded_from_a_file_and_from_standard_input() {
    for (args, input) in [(&[FIXTURE][..], String::new()), (&[], capture()), (&["-"], capture())] {
        let mut child = spawn(args);
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), decoded());
        assert!(output.status.success() && output.stderr.is_empty());
    }
}

#[test]
fn either_node_may_be_the_client() {
    let swapped = edited(|_, line| Some(other_node(line)));
    let swapped = swapped.replace("Node 0", "Node ?").replace("Node 1", "Node 0").replace('?', "1");
    assert_eq!(ok(swapped), decoded());
}

#[test]
fn the_server_is_recognised_when_the_capture_misses_the_request() {
    let printed = ok(edited(|number, line| (number > 7).then(|| other_node(line))));
    assert!(printed.contains("\n1 server: SET_ALGO"), "{printed}");
    assert!(printed.contains("\n6 server: HELLO_ACK"), "{printed}");
}

#[test]
fn a_capture_reads_the_same_however_it_was_saved() {
    let clean = capture();
    let one_byte_a_segment = edited(|_, line| {
        let digits = line.trim_start();
        let indentation = &line[..line.len() - digits.len()];
        let bytes = (0..digits.len()).step_by(2).map(|at| &digits[at..at + 2]);
        Some(bytes.map(|byte| format!("{indentation}{byte}\n")).collect())
    });
    let utf16 = format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        format!("\u{FEFF}{}", clean.replace('\n', "\r\n")).into_bytes(),
        utf16,
        clean.replace('\n', "\r").into(),
        clean.to_uppercase().into(),
        clean.replace('\t', "    ").into(),
        clean.replace('\n', "\n    ").into(),
        clean.replace('\n', " \n\n").into(),
        format!("$ tshark -r a.pcap\nRunning as user \"root\"\n{clean}$ exit\n").into(),
        clean.trim_end().trim_end_matches('=').into(),
        one_byte_a_segment.into(),
    ];
    for form in forms {
        assert_eq!(ok(&form), decoded(), "{}", form.escape_ascii());
    }
}

#[test]
fn each_of_several_streams_has_its_own_keys_and_numbers() {
    assert_eq!(ok(capture().repeat(2)), decoded().repeat(2));
}

#[test]
fn frames_pasted_without_their_direction_are_decrypted_too() {
    let capture = capture();
    let frames: String = capture.lines().skip(6).take(6).map(str::trim).collect();
    assert_eq!(ok(frames), decoded().split_once('\n').unwrap().1);
}

#[test]
fn only_guards_and_handshake_steps_tell_a_direction() {
    let handshake = |operation| Packet::new(Packet::HANDSHAKE, &[1, operation]);
    let of = |packet: Packet| Direction::of_frame(packet.as_bytes());
    assert_eq!([0, 2].map(handshake).map(of), [Some(Direction::ToServer); 2]);
    assert_eq!([1, 3, 6].map(handshake).map(of), [Some(Direction::ToClient); 3]);
    assert_eq!([handshake(4), Packet::new(0x0F, &[1, 0])].map(of), [None; 2]);
    assert_eq!(Direction::of_frame(&[]), None);
}

#[test]
fn hex_reads_the_same_however_it_was_pasted() {
    let packet = whisper(b"hi");
    let expected = ok(format!("{packet}\n{packet}\n"));
    let both = packet.repeat(2);
    let every = |len: usize| {
        (0..both.len())
            .step_by(len)
            .map(|at| &both[at..])
            .map(move |rest| &rest[..len.min(rest.len())])
            .collect::<Vec<_>>()
    };
    let forms = [
        both.clone(),
        every(2).join(" ").to_uppercase(),
        every(2).join(":"),
        every(2).join("-"),
        every(2).join("\u{A0}"),
        format!("[0x{}]", every(2).join(", 0x")),
        every(32).join("\r\n"),
        every(79).join("\n"),
        format!("\u{FEFF}Packets from Monday\n\n# first\n{packet} # a whisper\n\n\"{packet}\""),
    ];
    for form in forms {
        assert_eq!(ok(&form), expected, "{form}");
    }
}

#[test]
fn a_line_may_be_longer_than_any_buffer() {
    let large = const_hex::encode(Packet::new(0x0F, &[1; 100_000]));
    let printed = ok(format!(" {large}{}", whisper(b"hi").repeat(2000)));
    assert!(printed.starts_with("1 game packet (0x0F, 100020 bytes, in clear)"));
    assert_eq!(printed.matches("ADDON_SEND").count(), 2000);
}

#[test]
fn a_broken_capture_is_decoded_up_to_the_break_which_is_named() {
    let cut = |line: &str, digits| line[..line.len() - digits].to_owned();
    breaks(with_line(12, |line| cut(line, 20)), 6, "line 12: the capture is cut short");
    breaks(with_line(11, |line| cut(line, 1)), 5, "line 11: a hex digit is missing");
    breaks(with_line(11, |line| cut(line, 2) + "00"), 6, "line 11: a frame has the wrong closing");
    breaks(with_line(11, |line| format!("{line}é")), 6, "line 11: 'é' is not a hex digit");
    breaks(with_line(11, other_node), 5, "line 11: a frame has the other direction's guard");
    let garble = |line: &str| format!("{}0000{}", &line[..18], &line[22..]);
    breaks(with_line(11, garble), 6, "line 11: a frame does not decrypt");
    let gap = |_: &str| const_hex::encode("[114 bytes missing in capture file]\0");
    breaks(with_line(11, gap), 6, "line 11: tshark found 114 bytes missing");
}

#[test]
fn a_capture_that_starts_after_the_handshake_says_so() {
    let late = edited(|number, line| (number > 10).then(|| line.into()));
    breaks(&late, 0, "line 7: an encrypted frame, but no handshake before it");
    breaks(late.replace("\nb1", "\n"), 0, "line 7: no frame starts with 72");
}

#[test]
fn broken_hex_is_blamed_on_the_line_where_its_packet_starts() {
    let packet = whisper(b"hi");
    let short = &packet[..packet.len() - 2];
    breaks(format!("{packet}\n{short}\n{packet}"), 1, "line 2: a frame has the wrong closing");
    breaks(format!("{packet}\n{short}\n\n"), 1, "line 2: the capture is cut short");
    breaks(format!("{packet}\nd616"), 1, "line 2: the capture is cut short");
    breaks(format!("{packet}\n0"), 1, "line 2: a hex digit is missing");
    breaks("d6 ff ff ff ff", 0, "line 1: a frame declares 4294967295 bytes");
    breaks("d610004800000000000000000001006b", 0, "line 1: the peer is the older 32-bit");
}

#[test]
fn each_kind_of_line_end_counts_once_wherever_a_read_ends() {
    let packet = whisper(b"hi");
    let input = format!("{packet}\r\n\r\n{packet}\r{packet}\n\nz");
    for at in 0..input.len() {
        let (start, rest) = input.as_bytes().split_at(at);
        let (printed, error) = run(start.chain(rest), false);
        assert_eq!(printed.matches("ADDON_SEND").count(), 3);
        assert_eq!(error.as_deref(), Some("line 6: 'z' is not a hex digit"));
    }
}

#[test]
fn a_first_line_with_a_slip_does_not_pass_for_a_title() {
    let packet = whisper(b"hi");
    breaks(format!("sent {packet}\n{packet}"), 0, "line 1: 's' is not a hex digit");
    breaks(format!("d6 1o\n{packet}"), 0, "line 1: 'o' is not a hex digit");
}

#[test]
fn input_that_holds_no_capture_says_what_to_give() {
    breaks("", 0, "the input is empty");
    breaks("\u{FEFF} \r\n", 0, "the input is empty");
    breaks("hello\n", 0, "this is no capture; give a pcapng or pcap file");
    breaks(edited(|_, _| None), 0, "line 3: the stream has no data");
    breaks(
        capture().replace("tcp,raw", "tcp,hex"),
        0,
        "line 3: tshark was run with `follow,tcp,hex`",
    );
}

#[test]
fn a_bad_stream_gets_a_line_and_hides_no_other() {
    let bad_streams = [
        (edited(|_, _| None), "the stream has no data"),
        (capture().replace("tcp,raw", "tcp,hex"), "tshark was run with"),
        (edited(|_, _| Some(const_hex::encode("GET /"))), "no frame starts with 47"),
        (edited(|number, line| (number > 10).then(|| line.into())), "no handshake before it"),
        (with_line(7, |_| "oops".into()), "is not a hex digit"),
        (with_line(7, |_| "d".into()), "a hex digit is missing"),
        (capture().lines().take(7).collect::<Vec<_>>().join("\n") + "d6\n", "cut short"),
    ];
    for (bad, cause) in &bad_streams {
        for at in 0..=3 {
            let input = [capture().repeat(at), bad.clone(), capture().repeat(3 - at)].concat();
            let (printed, error) = run(input.as_bytes(), false);
            assert_eq!(printed.matches(&decoded()).count(), 3, "{printed}");
            let error = error.unwrap();
            assert!(error.contains(cause) && printed.contains(&format!("broken: {error}\n")));
        }
    }
    let (_, error) = run(bad_streams.map(|(bad, _)| bad).concat().as_bytes(), false);
    assert!(error.unwrap().ends_with("(and 6 more; look for `broken:`)"));
}

#[test]
fn another_kind_of_file_is_named_with_what_to_give_instead() {
    let digits = whisper(b"hi");
    let json = format!("[\n{{\n\"_source\": {{\n\"tcp.payload\": \"{digits}\"\n");
    let yaml = format!("peers:\n  - peer: 0\n    data: !!binary |\n      1hY{}\n", "A".repeat(40));
    let cases: [(&[u8], _); 14] = [
        (b"00000000  d6 16 00 00 00 48 00 00  00 00   .....H.. ..\r\n", "a hex dump"),
        (b"    00000016  d6 16 00 00\n", "a hex dump"),
        (b"Packet 4\n0000   d6 16 00 00\n", "a hex dump"),
        (b"00000000: d616 0000  ....\n", "a hex dump"),
        (b"\t0x0000:  4500 003c\n", "a hex dump"),
        (b"char peer0_0[] = { /* Packet 4 */\n0xd6, 0x16 };\n", "a listing of C arrays"),
        (b"/* Frame (2 bytes) */\nstatic const unsigned char pkt4[2] = {\n", "a listing of C"),
        (json.as_bytes(), "a capture exported as JSON"),
        (yaml.as_bytes(), "a stream exported as YAML"),
        (b"\"No.\",\"Time\",\"Source\"\n\"1\",\"0.000000\",\"::1\"\n", "a list of packets"),
        (b"    1   0.000000 ::1 > ::1 TCP 74 1 > 2 [SYN] Seq=0 Win=1\n", "a list of packets"),
        (b"\x1F\x8B\x08\x08abcd", "a compressed file (.gz); unpack it"),
        (b"\xD6\x16\0\0\0\x48\0\0", "a stream's raw bytes; give what `xxd -p`"),
        (b"snoop\0\0\0", "neither text nor a pcap or pcapng file; give the capture"),
    ];
    for (input, kind) in cases {
        let (printed, error) = run(input, false);
        let error = error.unwrap();
        assert!(printed.is_empty() && error.contains(&format!("this is {kind}")), "{error}");
    }
    assert_eq!(ok(format!("Taken from the packet with Seq=23\n{digits}")), ok(digits));
}

#[test]
fn a_break_or_a_missing_file_is_one_line_and_a_failing_exit() {
    let scratch = Scratch::new();
    let broken = scratch.write("broken.txt", whisper(b"hi") + "\nzz");
    let missing = format!("{}/missing.txt", scratch.path());
    for (file, packets) in [(broken, 1), (missing, 0)] {
        let output = archext().args(["decode", &file]).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(error.starts_with(&format!("error: {file}: ")), "{error}");
        assert_eq!((error.lines().count(), output.status.code()), (1, Some(1)));
        assert_eq!(
            String::from_utf8(output.stdout).unwrap().matches("ADDON_SEND").count(),
            packets
        );
    }
}

#[test]
fn packets_are_printed_as_they_come_until_the_output_is_closed() {
    let mut child = spawn(&[]);
    let (mut input, packet) = (child.stdin.take().unwrap(), whisper(b"hi") + "\n");
    input.write_all(packet.as_bytes()).unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(first.starts_with("1 ADDON_SEND"));

    while input.write_all(packet.as_bytes()).is_ok() {}
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let error = archext_cli::decode(capture().as_bytes(), &mut [0; 100][..], false).unwrap_err();
    assert_eq!(error.downcast_ref().map(io::Error::kind), Some(io::ErrorKind::WriteZero));
}
