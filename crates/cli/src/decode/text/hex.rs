//! Hex as people paste it: in either case, with any common separators and `0x`, split anywhere.

use super::lines::Piece;

/// More digits in a row than an IPv6 address has, and fewer than the smallest packet.
const TELLING_RUN: usize = 36;

/// A line that is no hex, and why.
pub(super) struct Slip {
    pub(super) line: u64,
    pub(super) cause: String,
}

#[derive(Default)]
pub(super) struct Hex {
    bytes: Vec<u8>,
    /// Those not yet turned into bytes. Between two reads, that is one at most.
    digits: Vec<u8>,
    line_of_last_digit: u64,
    in_comment: bool,
}

impl Hex {
    /// Gives the bytes up to any fault, and the fault.
    pub(super) fn read(&mut self, piece: &Piece<'_>) -> (&[u8], Result<(), Slip>) {
        self.in_comment &= !piece.starts_line;
        let outcome = if self.in_comment { Ok(()) } else { self.gather_digits(piece) };
        self.bytes.resize(self.digits.len() / 2, 0);
        let pairs = self.digits.drain(..self.bytes.len() * 2);
        let decoded = const_hex::decode_to_slice(pairs.as_slice(), &mut self.bytes);
        let decoded = decoded.map_err(|error| Slip { line: piece.line, cause: error.to_string() });
        (&self.bytes, outcome.and(decoded))
    }

    pub(super) fn ensure_whole_bytes(&self) -> Result<(), Slip> {
        if self.digits.is_empty() {
            return Ok(());
        }
        Err(Slip { line: self.line_of_last_digit, cause: "a hex digit is missing".into() })
    }

    fn gather_digits(&mut self, &Piece { text, line, .. }: &Piece<'_>) -> Result<(), Slip> {
        let text = text.trim_ascii();
        // Unbroken digits, as tshark writes them. Taking them whole saves a third to three quarters.
        if !text.is_empty() && const_hex::check_raw(text) {
            self.digits.extend_from_slice(text);
            self.line_of_last_digit = line;
            return Ok(());
        }
        for (at, &symbol) in text.iter().enumerate() {
            match symbol {
                _ if symbol.is_ascii_hexdigit() => {
                    self.digits.push(symbol);
                    self.line_of_last_digit = line;
                }
                b'x' | b'X' if self.digits.len() % 2 == 1 && self.digits.ends_with(b"0") => {
                    self.digits.pop();
                }
                b'#' => {
                    self.in_comment = true;
                    break;
                }
                _ if is_separator(symbol) => {}
                _ => {
                    let symbol = String::from_utf8_lossy(&text[at..]).chars().next();
                    let cause = format!("{:?} is not a hex digit", symbol.unwrap_or_default());
                    return Err(Slip { line, cause });
                }
            }
        }
        Ok(())
    }
}

impl From<Slip> for anyhow::Error {
    fn from(Slip { line, cause }: Slip) -> Self {
        anyhow::anyhow!("line {line}: {cause}")
    }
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
