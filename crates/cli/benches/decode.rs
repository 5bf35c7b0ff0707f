//! `archext decode` on generated captures of 100 MB, from memory to a sink.
//!
//! Each line is `name megabytes_per_second milliseconds`, the best of several rounds. With
//! `--save FOLDER`, the captures are also written there, to compare other tools on them.

#[path = "../tests/pcap/builder.rs"]
mod builder;

use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;
use std::{env, fs, iter};

use archext::wire::{Message, Packet};
use builder::{Game, Tcp, Turn, CLIENT, SERVER};

const CAPTURE_LEN: usize = 100_000_000;
const ROUNDS: usize = 3;

fn message(payload_len: usize) -> Packet {
    let (prefix, sender_name) = (b"Bench", b"Alice");
    let payload = &b"some AddOn's data;".repeat(15)[..payload_len];
    Message::AddonRecv { prefix, channel: 2, target: b"", sender_cid: 7, sender_name, payload }
        .to_packet()
}

/// A connection on which the server sends `packet` again and again, each time taking
/// `len_of(frame)` bytes of a capture of `len`. Also gives how many packets it holds.
fn repeated(packet: &Packet, len: usize, len_of: fn(usize) -> usize) -> (Vec<Turn>, usize) {
    let game = Game::new();
    let turn = game.frame(SERVER, packet);
    let count = len / len_of(turn.1.len());
    (game.handshake().into_iter().chain(iter::repeat_n(turn, count)).collect(), count + 5)
}

fn followed(packet: &Packet) -> (Vec<u8>, usize) {
    let (turns, count) = repeated(packet, CAPTURE_LEN, |frame| 2 * frame + 2);
    (builder::followed(&turns).into(), count)
}

/// The connections take turns, and each frame has a segment and an acknowledgment of its own.
fn pcap(packet: &Packet, connections: usize) -> (Vec<u8>, usize) {
    let (turns, count) = repeated(packet, CAPTURE_LEN / connections, |frame| frame + 146);
    let mut segments = Vec::new();
    for port in 20_000..20_000 + connections {
        let mut tcp = Tcp::between(&format!("10.0.0.1:{port}"), "10.0.0.2:11008", 0);
        for (speaker, bytes) in &turns {
            tcp.send(*speaker, bytes);
            tcp.send(CLIENT + SERVER - speaker, &[]);
        }
        segments.extend(tcp.segments);
    }
    segments.sort_by_key(|segment| segment.micros);
    (builder::pcap(&segments), count * connections)
}

fn spaced(packet: &Packet) -> (Vec<u8>, usize) {
    let digits: Vec<_> = packet.as_bytes().iter().map(|byte| format!("{byte:02X}")).collect();
    let line = digits.join(" ") + "\n";
    let count = CAPTURE_LEN / line.len();
    (line.repeat(count).into(), count)
}

fn measure(name: &str, (capture, count): (Vec<u8>, usize), show_payloads: bool) {
    if let Some(folder) = env::args().skip_while(|argument| argument != "--save").nth(1) {
        fs::write(Path::new(&folder).join(name), &capture).unwrap();
    }
    let decode =
        |out: &mut dyn Write| archext_cli::decode(&capture[..], out, show_payloads).unwrap();
    let mut printed = Vec::new();
    decode(&mut printed);
    assert_eq!(memchr::memmem::find_iter(&printed, " (0x").count(), count);

    let round = |_| {
        let start = Instant::now();
        decode(&mut io::sink());
        start.elapsed()
    };
    let best = (0..ROUNDS).map(round).min().unwrap();
    let speed = capture.len() as f64 / 1e6 / best.as_secs_f64();
    println!("{name} {speed:.0} {}", best.as_millis());
}

fn main() {
    let large = Packet::new(0x0F, &[7; 16 << 10]);
    measure("messages-32.pcap", pcap(&message(32), 1), false);
    measure("messages-255.pcap", pcap(&message(255), 1), false);
    measure("crowd-255.pcap", pcap(&message(255), 1000), false);
    measure("game-16k.pcap", pcap(&large, 1), false);
    measure("messages-32.txt", followed(&message(32)), false);
    measure("messages-255.txt", followed(&message(255)), false);
    measure("messages-255-shown.txt", followed(&message(255)), true);
    measure("game-16k.txt", followed(&large), false);
    measure("pasted-32.txt", spaced(&message(32)), false);
}
