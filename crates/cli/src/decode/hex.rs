//! Hex as people paste it: in either case, with any common separators and `0x`, split anywhere.

use anyhow::{anyhow, ensure, Result};

use super::lines::Piece;

/// `C2 A0` is the no-break space of text copied from a web page.
const SEPARATORS: &[u8] = b" \t\r\n,;:-[]\"'\xC2\xA0";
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
        let outcome = self.read_digits(piece);
        (&self.bytes, outcome)
    }

    pub(super) fn ensure_whole_bytes(&self) -> Result<()> {
        self.half.map_or(Ok(()), |(_, line)| Err(anyhow!("line {line}: a hex digit is missing")))
    }

    fn read_digits(&mut self, &Piece { mut text, line, .. }: &Piece<'_>) -> Result<()> {
        while let Some((&symbol, rest)) = text.split_first().filter(|_| !self.in_comment) {
            match (char::from(symbol).to_digit(16), self.half) {
                (Some(high), None) => self.half = Some((high as u8, line)),
                (Some(low), Some((high, _))) => {
                    self.bytes.push(high << 4 | low as u8);
                    self.half = None;
                }
                (None, Some((0, _))) if symbol.eq_ignore_ascii_case(&b'x') => self.half = None,
                (None, _) if symbol == b'#' => self.in_comment = true,
                (None, _) => ensure!(
                    SEPARATORS.contains(&symbol),
                    "line {line}: {:?} is not a hex digit",
                    String::from_utf8_lossy(text).chars().next().unwrap_or_default()
                ),
            }
            text = rest;
        }
        Ok(())
    }
}

/// Whether a line was meant as hex. One with a slip in it was, and must not pass for a title.
pub(super) fn resembles(text: &[u8]) -> bool {
    let mut hex = Hex::default();
    let (bytes, outcome) = hex.read(&Piece { text, line: 0, starts_line: true });
    let digits = |run: &[u8]| run.iter().filter(|symbol| symbol.is_ascii_hexdigit()).count();
    let mut runs = text.split(|symbol| !symbol.is_ascii_hexdigit() && !SEPARATORS.contains(symbol));
    match outcome {
        Ok(()) => !bytes.is_empty(),
        Err(_) => bytes.starts_with(&[0xD6]) || runs.any(|run| digits(run) >= TELLING_RUN),
    }
}
