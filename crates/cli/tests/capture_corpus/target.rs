//! The body of the capture reader's fuzz target.

use std::io::{self, Read};

use archext::link::{Config, Link};
use archext::wire::Packet;
use archext::{Time, WriteBuffer};

/// Reads any text as a capture. After a leading NUL, the input is the packets of a sound connection
/// instead, which are encrypted for it so that they get past the cipher.
pub fn run(data: &[u8]) {
    let sound = data.strip_prefix(&[0]).map(capture_of);
    let capture = sound.as_ref().map_or(data, |text| text.as_bytes());
    let show_payloads = data.len() % 2 == 0;

    let (printed, error) = decode(capture, show_payloads);
    assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{printed:?}");
    assert!(!error.contains(char::is_control), "{error:?}");
    assert!(sound.is_none() || error.is_empty(), "{error}");
    assert_eq!(decode(Trickle(capture), show_payloads), (printed, error), "read in pieces");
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

/// Each packet is a byte for its direction and type, a byte for its length, and its body.
fn capture_of(mut script: &[u8]) -> String {
    let mut text = String::from("Follow: tcp,raw\nNode 0: 127.0.0.1:1\nNode 1: 127.0.0.1:2\n");
    let mut ends =
        [Link::client, Link::server].map(|new| new(&Config::default(), [7; 32].into(), Time::ZERO));
    let mut carry = |ends: &mut [Link; 2], from: usize| {
        let mut out = WriteBuffer::new();
        while ends[from].poll_transmit(&mut out) {
            text += &format!("{}{}\n", "\t".repeat(from), const_hex::encode(&out));
            ends[1 - from].handle_input(Time::ZERO, &out);
            while ends[1 - from].poll_event().unwrap().is_some() {}
            out.clear();
        }
    };
    [0, 1, 0, 1].into_iter().for_each(|from| carry(&mut ends, from));
    while let [kind, len, rest @ ..] = script {
        let (from, packet_type) =
            (usize::from(kind & 1), [Packet::EXTENSION, 0x7E][usize::from(kind >> 7)]);
        let body;
        (body, script) = rest.split_at(rest.len().min(usize::from(*len)));
        ends[from].send(Packet::new(packet_type, body)).unwrap();
        carry(&mut ends, from);
    }
    text
}
