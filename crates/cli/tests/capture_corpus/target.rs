//! The body of the capture reader's fuzz target.

#[path = "../pcap/builder.rs"]
mod builder;

use std::io::{self, Read};

use archext::wire::Packet;
use builder::{followed, pcap, Game, Segment, Tcp, Turn};

/// Reads any bytes as a capture. After a first byte of 0, 1 or 2, the rest is a script for a
/// connection instead, which is encrypted so that it gets past the cipher.
pub fn run(data: &[u8]) {
    let show_payloads = data.len() % 2 == 0;
    match data {
        [0, script @ ..] => {
            let (_, error) = check(followed(&turns(script)).as_bytes(), show_payloads);
            assert_eq!(error, "");
        }
        [1, script @ ..] => {
            let (script, cuts) = script.split_at(script.len() / 2);
            let turns = turns(script);
            let (printed, error) = check(&pcap(&disordered(&turns, cuts)), show_payloads);
            let (expected, _) = decode(followed(&turns).as_bytes(), show_payloads);
            assert_eq!((unstamped(&printed), error), (expected, String::new()));
        }
        [2, script @ ..] => _ = check(&pcap(&forged(script)), show_payloads),
        capture => _ = check(capture, show_payloads),
    }
}

fn check(capture: &[u8], show_payloads: bool) -> (String, String) {
    let (printed, error) = decode(capture, show_payloads);
    assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{printed:?}");
    assert!(!error.contains(char::is_control), "{error:?}");
    let outcome = (printed, error);
    assert_eq!(decode(Trickle(capture), show_payloads), outcome, "read in pieces");
    outcome
}

fn decode(input: impl Read, show_payloads: bool) -> (String, String) {
    let mut output = Vec::new();
    let error = archext_cli::decode(input, &mut output, show_payloads).err();
    (String::from_utf8(output).unwrap(), error.map_or(String::new(), |error| format!("{error:#}")))
}

struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Read::take(&mut self.0, 13).read(buffer)
    }
}

fn unstamped(printed: &str) -> String {
    let lines = printed.split_inclusive('\n');
    lines.map(|it| if it.starts_with(' ') { it } else { it.split_once("] ").unwrap().1 }).collect()
}

/// Each packet is a byte for its direction and type, a byte for its length, and its body.
fn turns(mut script: &[u8]) -> Vec<Turn> {
    let game = Game::new();
    let mut turns = game.handshake();
    while let [kind, len, rest @ ..] = script {
        let packet_type = [Packet::EXTENSION, 0x7E][usize::from(kind >> 7)];
        let body;
        (body, script) = rest.split_at(rest.len().min(usize::from(*len)));
        turns.push(game.frame(usize::from(kind & 1), &Packet::new(packet_type, body)));
    }
    turns
}

/// Each three bytes pick a part of some segment, to come early. All segments follow, backwards.
fn disordered(turns: &[Turn], cuts: &[u8]) -> Vec<Segment> {
    let mut segments = Tcp::new().play(turns).segments;
    let whole = segments.split_off(2);
    segments.extend(cuts.chunks_exact(3).map(|cut| {
        let segment = &whole[usize::from(cut[0]) % whole.len()];
        let [a, b] = [cut[1], cut[2]].map(|at| segment.payload.len().min(at.into()));
        segment.part(a.min(b), a.max(b))
    }));
    segments.extend(whole.into_iter().rev());
    // No time passes, so nothing is given up as a gap.
    segments.into_iter().map(|segment| Segment { micros: 0, ..segment }).collect()
}

/// Each five bytes pick a segment of a sound connection, and falsify its flags, numbers and time.
fn forged(script: &[u8]) -> Vec<Segment> {
    let sound = Tcp::new().play(&turns(&[0, 1, 0, 1, 1, 0, 0, 0, 1, 0])).closed().segments;
    let shift = |number: u32, by: u8| match by {
        0x80 => number ^ 1 << 31,
        _ => number.wrapping_add_signed((by as i8).into()),
    };
    let forge = |edit: &[u8]| {
        let mut segment = sound[usize::from(edit[0]) % sound.len()].clone();
        let (header, bit) = (&mut segment.header, |at: u8| edit[1] >> at & 1 == 1);
        (header.syn, header.fin) = (header.syn ^ bit(0), header.fin ^ bit(1));
        (header.rst, header.ack) = (bit(2), header.ack ^ bit(3));
        header.sequence_number = shift(header.sequence_number, edit[2]);
        header.acknowledgment_number = shift(header.acknowledgment_number, edit[3]);
        segment.payload.truncate(segment.payload.len() >> (edit[1] >> 5));
        Segment { micros: u64::from(edit[4]) * 20_000, ..segment }
    };
    script.chunks_exact(5).map(forge).collect()
}
