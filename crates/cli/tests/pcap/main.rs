//! `archext decode` on pcap and pcapng.
//!
//! The real captures are of one run on loopback: `archext login` over IPv4, a web request, and two
//! players of `archext addon` over IPv6. dumpcap 4.0 wrote `lo.pcapng`, and tcpdump 4.99 wrote
//! `any.pcap` and, with `-y LINUX_SLL` and nanoseconds, `any-old.pcap`. tshark made
//! `lo.followed.txt` of the first, and `lo.times.txt` has its times of the segments with new data.

mod builder;
mod files;
mod limits;
mod streams;

use archext::wire::{Message, Packet};
use builder::{Game, Turn, CLIENT, SERVER};

/// What was printed, and the error if there was one.
fn run(input: impl AsRef<[u8]>) -> (String, Option<String>) {
    let mut printed = Vec::new();
    let outcome = archext_cli::decode(input.as_ref(), &mut printed, false);
    (String::from_utf8(printed).unwrap(), outcome.err().map(|error| format!("{error:#}")))
}

#[track_caller]
fn ok(input: impl AsRef<[u8]>) -> String {
    let (printed, error) = run(input);
    assert_eq!(error, None, "{printed}");
    printed
}

/// One connection's lines as its text form gives them: without times, and without its end.
fn connection(printed: &str, number: usize) -> String {
    let (mut lines, mut is_wanted) = (String::new(), false);
    for mut line in printed.split_inclusive('\n') {
        if !line.starts_with(' ') {
            let (stamp, rest) = line.split_once("] ").unwrap();
            let is_end = rest.ends_with(" closes\n") || rest.ends_with(" resets\n");
            (is_wanted, line) = (stamp.ends_with(&format!("[{number}")) && !is_end, rest);
        }
        lines += if is_wanted { line } else { "" };
    }
    lines
}

fn request_ids(printed: &str) -> Vec<u32> {
    printed.lines().filter_map(|line| line.strip_prefix("    request_id: ")?.parse().ok()).collect()
}

/// The handshake, then the client's requests 1, 3, 5 … and the server's answers 2, 4, 6 …
fn dialogue(len: u32) -> Vec<Turn> {
    let game = Game::new();
    let turn = |request_id| match request_id % 2 {
        1 => game.frame(CLIENT, &Message::SetLanguage { request_id, language: b"fr" }.to_packet()),
        _ => game.frame(SERVER, &Message::Result { request_id, result: 3 }.to_packet()),
    };
    game.handshake().into_iter().chain((1..=len).map(turn)).collect()
}

fn game_packet(len: usize) -> Packet {
    Packet::new(0x0F, &vec![7; len])
}
