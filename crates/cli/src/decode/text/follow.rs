//! One TCP stream as tshark follows it: a header, then a line of hex for each segment, indented
//! for node 1, then a rule.

use std::io::{self, Write};

use archext::Escaped;

use super::hex::{Hex, Slip};
use super::lines::Piece;
use crate::decode::conversation::{Client, Conversation};
use crate::decode::place::Place;
use crate::decode::print::Printer;

/// How the segment ends that tshark makes up where it sees a gap.
const GAP: &[u8] = b" bytes missing in capture file]\0";

pub(super) struct Follow {
    conversation: Conversation,
    hex: Hex,
    first_line: u64,
    /// The header's indentation, which a capture quoted in a report has on every line.
    margin: usize,
    nodes: [Node; 2],
    /// Whose line is being read.
    speaker: usize,
    /// Known from the first segment on.
    client: Option<Client>,
    /// The text itself is wrong, so the rest of this stream is passed over.
    is_abandoned: bool,
}

#[derive(Default)]
struct Node {
    address: Vec<u8>,
    last_line: u64,
}

/// Whether this is the line of `=` after a stream, or the start of the next one.
pub(super) fn ends_stream(piece: &Piece<'_>) -> bool {
    piece.starts_line
        && (piece.text.trim_ascii_start().starts_with(b"====")
            || value_of("Follow:", piece).is_some())
}

impl Follow {
    /// `None` unless this is the first line of a header.
    pub(super) fn start(
        piece: &Piece<'_>,
        out: &mut Printer<impl Write>,
    ) -> io::Result<Option<Self>> {
        let Some(format) = value_of("Follow:", piece) else { return Ok(None) };
        let mut follow = Self {
            conversation: Conversation::new(),
            hex: Hex::default(),
            first_line: piece.line,
            margin: indentation(piece),
            nodes: Default::default(),
            speaker: 0,
            client: None,
            is_abandoned: false,
        };
        if !format.eq_ignore_ascii_case(b"tcp,raw") {
            let cause = format!(
                "tshark was run with `follow,{}`; give the capture itself, or run it with \
                 `follow,tcp,raw`",
                Escaped(format)
            );
            follow.abandon(Slip { line: piece.line, cause }, out)?;
        }
        Ok(Some(follow))
    }

    pub(super) fn read(
        &mut self,
        piece: &Piece<'_>,
        out: &mut Printer<impl Write>,
    ) -> io::Result<()> {
        if self.is_abandoned || self.client.is_none() && self.read_header(piece) {
            return Ok(());
        }
        if piece.starts_line {
            if let Err(slip) = self.hex.ensure_whole_bytes() {
                return self.abandon(slip, out);
            }
            self.speaker = usize::from(indentation(piece) > self.margin);
        }
        let (place, speaker) = (Place::Line(piece.line), self.speaker);
        let (bytes, outcome) = self.hex.read(piece);
        if !bytes.is_empty() {
            let client = match self.client {
                Some(client) => client,
                None => {
                    // The client speaks first, but the capture may have missed that.
                    let client = Client::told_by(bytes, speaker).unwrap_or(Client(speaker));
                    let ends = self.nodes.each_ref().map(|node| Escaped(&node.address));
                    out.remark(place, client.introduce(ends))?;
                    *self.client.insert(client)
                }
            };
            let direction = client.direction(speaker);
            self.nodes[speaker].last_line = piece.line;
            match bytes.strip_suffix(GAP).and_then(|gap| gap.strip_prefix(b"[")).map(Escaped) {
                Some(count) => {
                    let cause = format!("tshark found {count} bytes missing from the capture");
                    self.conversation.miss(direction, cause, place, out)?;
                }
                None => self.conversation.hear(direction, bytes, place, out)?,
            }
        }
        outcome.or_else(|slip| self.abandon(slip, out))
    }

    pub(super) fn finish(&mut self, out: &mut Printer<impl Write>) -> io::Result<()> {
        if self.is_abandoned {
            return Ok(());
        }
        if let Err(slip) = self.hex.ensure_whole_bytes() {
            return self.abandon(slip, out);
        }
        let Some(client) = self.client else {
            let cause = "the stream has no data; check N in `follow,tcp,raw,N`";
            return out.broken(Place::Line(self.first_line), cause);
        };
        self.conversation.end();
        self.nodes.iter().enumerate().try_for_each(|(index, node)| {
            self.conversation.hear(client.direction(index), &[], Place::Line(node.last_line), out)
        })
    }

    fn abandon(&mut self, slip: Slip, out: &mut Printer<impl Write>) -> io::Result<()> {
        self.is_abandoned = true;
        out.broken(Place::Line(slip.line), slip.cause)
    }

    /// Tells whether the line is one of the header's.
    fn read_header(&mut self, piece: &Piece<'_>) -> bool {
        for (label, node) in ["Node 0:", "Node 1:"].into_iter().zip(&mut self.nodes) {
            if let Some(address) = value_of(label, piece) {
                node.address = address.to_vec();
                return true;
            }
        }
        value_of("Filter:", piece).is_some()
    }
}

fn indentation(piece: &Piece<'_>) -> usize {
    piece.text.iter().take_while(|symbol| b" \t\xC2\xA0".contains(symbol)).count()
}

fn value_of<'a>(label: &str, piece: &Piece<'a>) -> Option<&'a [u8]> {
    let (start, value) = piece.text[indentation(piece)..].split_at_checked(label.len())?;
    start.eq_ignore_ascii_case(label.as_bytes()).then(|| value.trim_ascii())
}
