//! Hex as people paste it: in either case, with any common separators and `0x`, split anywhere.

use std::array;

use anyhow::{anyhow, ensure, Result};

use super::lines::Piece;

/// More digits in a row than an IPv6 address has, and fewer than the smallest packet.
const TELLING_RUN: usize = 36;

#[derive(Default)]
pub(super) struct Hex {
    bytes: Vec<u8>,
    /// The first digit of a byte, and its line.
    half: Option<(u8, u64)>,
    in_comment: bool,
}

impl Hex {
    /// Gives the bytes up to any fault, and the fault.
    pub(super) fn read(&mut self, piece: &Piece<'_>) -> (&[u8], Result<()>) {
        self.bytes.clear();
        self.in_comment &= !piece.starts_line;
        let outcome = if self.in_comment { Ok(()) } else { self.read_digits(piece) };
        (&self.bytes, outcome)
    }

    pub(super) fn ensure_whole_bytes(&self) -> Result<()> {
        self.half.map_or(Ok(()), |(_, line)| Err(anyhow!("line {line}: a hex digit is missing")))
    }

    fn read_digits(&mut self, &Piece { text, line, .. }: &Piece<'_>) -> Result<()> {
        let mut text = self.read_blocks(text.trim_ascii_start());
        while let Some((&symbol, rest)) = text.split_first() {
            match (symbol, self.half) {
                _ if symbol.is_ascii_hexdigit() => match self.half.take() {
                    Some((high, _)) => self.bytes.push((value(high) << 4) | value(symbol)),
                    None => self.half = Some((symbol, line)),
                },
                (b'x' | b'X', Some((b'0', _))) => self.half = None,
                (b'#', _) => {
                    self.in_comment = true;
                    break;
                }
                _ => ensure!(
                    is_separator(symbol),
                    "line {line}: {:?} is not a hex digit",
                    String::from_utf8_lossy(text).chars().next().unwrap_or_default()
                ),
            }
            text = rest;
        }
        Ok(())
    }

    /// Takes unbroken digits, as tshark writes them, in blocks that the compiler can vectorise.
    /// Gives what is left.
    fn read_blocks<'a>(&mut self, mut text: &'a [u8]) -> &'a [u8] {
        while let Some((block, rest)) = text.split_first_chunk::<32>() {
            if !block.iter().fold(self.half.is_none(), |all, it| all & it.is_ascii_hexdigit()) {
                break;
            }
            let values = block.map(value);
            let bytes: [u8; 16] = array::from_fn(|at| (values[2 * at] << 4) | values[2 * at + 1]);
            self.bytes.extend_from_slice(&bytes);
            text = rest;
        }
        text
    }
}

/// The value of a hex digit. Bit 6 is set in letters only, whose low bits count from 1.
fn value(digit: u8) -> u8 {
    (digit & 0x0F) + 9 * (digit >> 6)
}

fn is_separator(symbol: u8) -> bool {
    // `C2 A0` is the no-break space of text copied from a web page.
    symbol.is_ascii_whitespace()
        || matches!(symbol, b',' | b';' | b':' | b'-' | b'[' | b']' | b'"' | b'\'' | 0xC2 | 0xA0)
}

/// Whether a line was meant as hex. One with a slip in it was, and must not pass for a title.
pub(super) fn resembles(text: &[u8]) -> bool {
    let mut hex = Hex::default();
    let (bytes, outcome) = hex.read(&Piece { text, line: 0, starts_line: true });
    let digits = |run: &[u8]| run.iter().filter(|symbol| symbol.is_ascii_hexdigit()).count();
    let mut runs = text.split(|symbol| !symbol.is_ascii_hexdigit() && !is_separator(*symbol));
    match outcome {
        Ok(()) => !bytes.is_empty(),
        Err(_) => bytes.starts_with(&[0xD6]) || runs.any(|run| digits(run) >= TELLING_RUN),
    }
}
