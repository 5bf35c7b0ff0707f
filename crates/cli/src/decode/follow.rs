//! One TCP stream as tshark follows it: a header, then a line of hex for each segment, indented
//! for node 1, then a rule.

use std::io::Write;

use anyhow::{bail, ensure, Context, Result};
use archext::link::{Config, Direction, Tap};

use super::hex::Hex;
use super::lines::Piece;
use super::print::Printer;
use super::tap;
use crate::escape::Escaped;

/// How the segment ends that tshark makes up where it sees a gap.
const GAP: &[u8] = b" bytes missing in capture file]\0";

pub(super) struct Follow {
    tap: Tap,
    hex: Hex,
    first_line: u64,
    /// The header's indentation, which a capture quoted in a report has on every line.
    margin: usize,
    nodes: [Node; 2],
    /// Whose line is being read.
    speaker: usize,
    /// Known from the first segment on.
    client: Option<usize>,
}

#[derive(Default)]
struct Node {
    address: Vec<u8>,
    last_line: u64,
}

/// Whether this is the line of `=` that ends a stream.
pub(super) fn is_rule(piece: &Piece<'_>) -> bool {
    piece.starts_line && piece.text.trim_ascii_start().starts_with(b"====")
}

impl Follow {
    /// `None` unless this is the first line of a header.
    pub(super) fn start(piece: &Piece<'_>) -> Result<Option<Self>> {
        let Some(format) = value_of("Follow:", piece) else { return Ok(None) };
        ensure!(
            format.eq_ignore_ascii_case(b"tcp,raw"),
            "line {}: tshark was run with `follow,{}`; run it with `follow,tcp,raw`",
            piece.line,
            Escaped(format)
        );
        Ok(Some(Self {
            tap: Tap::new(&Config::default()),
            hex: Hex::default(),
            first_line: piece.line,
            margin: indentation(piece),
            nodes: Default::default(),
            speaker: 0,
            client: None,
        }))
    }

    pub(super) fn read(&mut self, piece: &Piece<'_>, out: &mut Printer<impl Write>) -> Result<()> {
        if self.client.is_none() && self.read_header(piece) {
            return Ok(());
        }
        if piece.starts_line {
            self.hex.ensure_whole_bytes()?;
            self.speaker = usize::from(indentation(piece) > self.margin);
        }
        let (line, speaker) = (piece.line, self.speaker);
        let (bytes, outcome) = self.hex.read(piece);
        if bytes.is_empty() {
            return outcome;
        }
        if let Some(count) = bytes.strip_suffix(GAP).and_then(|gap| gap.strip_prefix(b"[")) {
            bail!("line {line}: tshark found {} bytes missing from the capture", Escaped(count));
        }
        let client = match self.client {
            Some(client) => client,
            None => {
                // The client speaks first, but the capture may have missed that.
                let is_server = Direction::of_frame(bytes) == Some(Direction::ToClient);
                let client = speaker ^ usize::from(is_server);
                out.connection(&self.nodes[client].address, &self.nodes[client ^ 1].address)?;
                *self.client.insert(client)
            }
        };
        let direction = direction(speaker, client);
        self.nodes[speaker].last_line = line;
        self.tap.handle_input(direction, bytes);
        tap::drain(&mut self.tap, direction, true, line, out)?;
        outcome
    }

    pub(super) fn finish(&mut self, out: &mut Printer<impl Write>) -> Result<()> {
        self.hex.ensure_whole_bytes()?;
        let client = self.client.with_context(|| {
            let line = self.first_line;
            format!("line {line}: the stream has no data; check N in `follow,tcp,raw,N`")
        })?;
        self.tap.handle_eof();
        self.nodes.iter().enumerate().try_for_each(|(index, node)| {
            tap::drain(&mut self.tap, direction(index, client), true, node.last_line, out)
        })
    }

    /// Tells whether the line is one of the header's.
    fn read_header(&mut self, piece: &Piece<'_>) -> bool {
        for (label, node) in ["Node 0:", "Node 1:"].into_iter().zip(&mut self.nodes) {
            if let Some(address) = value_of(label, piece) {
                node.address = address.to_vec();
                return true;
            }
        }
        piece.line == self.first_line || value_of("Filter:", piece).is_some()
    }
}

fn direction(speaker: usize, client: usize) -> Direction {
    if speaker == client {
        Direction::ToServer
    } else {
        Direction::ToClient
    }
}

fn indentation(piece: &Piece<'_>) -> usize {
    piece.text.iter().take_while(|symbol| b" \t\xC2\xA0".contains(symbol)).count()
}

fn value_of<'a>(label: &str, piece: &Piece<'a>) -> Option<&'a [u8]> {
    let (start, value) = piece.text[indentation(piece)..].split_at_checked(label.len())?;
    start.eq_ignore_ascii_case(label.as_bytes()).then(|| value.trim_ascii())
}
