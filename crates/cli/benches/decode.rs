//! `archext decode` on generated captures of 100 MB, from memory to a sink.
//!
//! Each line is `name megabytes_per_second ours_ms reference_ms ratio`, the best of several rounds.
//! The reference is what `const-hex` needs only to turn as many digits into bytes.

use std::hint::black_box;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use archext::link::{Config, Link};
use archext::wire::{Message, Packet};
use archext::{Time, WriteBuffer};

const CAPTURE_LEN: usize = 100_000_000;
const ROUNDS: usize = 3;

fn message(payload_len: usize) -> Packet {
    let (prefix, sender_name) = (b"Bench", b"Alice");
    let payload = &b"some AddOn's data;".repeat(15)[..payload_len];
    Message::AddonRecv { prefix, channel: 2, target: b"", sender_cid: 7, sender_name, payload }
        .to_packet()
}

/// tshark's text for a connection on which the server sends `packet` again and again, and how many
/// packets it holds.
fn followed(packet: &Packet) -> (String, usize) {
    let mut client = Link::client(&Config::default(), [1; 32].into(), Time::ZERO);
    let mut server = Link::server(&Config::default(), [2; 32].into(), Time::ZERO);
    let mut text = String::from("Follow: tcp,raw\nNode 0: client:1\nNode 1: server:2\n");
    for _ in 0..2 {
        server.handle_input(Time::ZERO, &segment(&mut client, "", &mut text));
        client.handle_input(Time::ZERO, &segment(&mut server, "\t", &mut text));
    }
    server.poll_event().unwrap();
    let mut count = 5;
    while text.len() < CAPTURE_LEN {
        server.send(packet.clone()).unwrap();
        segment(&mut server, "\t", &mut text);
        count += 1;
    }
    (text, count)
}

fn segment(link: &mut Link, indentation: &str, text: &mut String) -> WriteBuffer {
    let mut out = WriteBuffer::new();
    link.poll_transmit(&mut out);
    text.extend([indentation, &const_hex::encode(&out), "\n"]);
    out
}

fn spaced(packet: &Packet) -> (String, usize) {
    let digits: Vec<_> = packet.as_bytes().iter().map(|byte| format!("{byte:02X}")).collect();
    let line = digits.join(" ") + "\n";
    let count = CAPTURE_LEN / line.len();
    (line.repeat(count), count)
}

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn measure(name: &str, (capture, count): (String, usize), show_payloads: bool) {
    let decode = |out: &mut dyn Write| archext_cli::decode(capture.as_bytes(), out, show_payloads);
    let mut printed = Vec::new();
    decode(&mut printed).unwrap();
    let lines = printed.split(|&byte| byte == b'\n');
    assert_eq!(lines.filter(|line| line.first().is_some_and(u8::is_ascii_digit)).count(), count);

    let mut digits: Vec<_> = capture.bytes().filter(u8::is_ascii_hexdigit).collect();
    digits.truncate(digits.len() / 2 * 2);
    let mut bytes = vec![0; digits.len() / 2];
    let (mut ours, mut reference) = (Duration::MAX, Duration::MAX);
    for _ in 0..ROUNDS {
        ours = ours.min(time(|| decode(&mut io::sink()).unwrap()));
        reference = reference.min(time(|| {
            const_hex::decode_to_slice(&digits, black_box(&mut bytes)).unwrap();
        }));
    }
    let speed = capture.len() as f64 / 1e6 / ours.as_secs_f64();
    let ratio = reference.div_duration_f64(ours);
    println!("{name} {speed:.0} {} {} {ratio:.2}", ours.as_millis(), reference.as_millis());
}

fn main() {
    measure("messages-32", followed(&message(32)), false);
    measure("messages-255", followed(&message(255)), false);
    measure("messages-255-shown", followed(&message(255)), true);
    measure("game-16k", followed(&Packet::new(0x0F, &[7; 16 << 10])), false);
    measure("pasted-32", spaced(&message(32)), false);
}
