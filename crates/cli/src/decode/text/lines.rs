//! The input line by line, in bounded memory however long a line is.

use std::io::{self, BufRead, BufReader, Read};
use std::mem;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::memchr2;

const PIECE_LEN: usize = 64 << 10;

/// A line, or a part of a very long one.
pub(super) struct Piece<'a> {
    pub(super) text: &'a [u8],
    /// Counted from 1.
    pub(super) line: u64,
    pub(super) starts_line: bool,
}

pub(super) struct Lines<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    text: Vec<u8>,
    line: u64,
}

impl<R: Read> Lines<R> {
    pub(super) fn new(input: R) -> Self {
        // Windows PowerShell saves redirected output as UTF-16, with a byte order mark.
        let input =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        Self { input: BufReader::with_capacity(PIECE_LEN, input), text: Vec::new(), line: 0 }
    }

    /// Calls `before_waiting` whenever it must read more. A line ends in LF, CRLF or CR.
    pub(super) fn next(
        &mut self,
        mut before_waiting: impl FnMut() -> io::Result<()>,
    ) -> io::Result<Option<Piece<'_>>> {
        let previous_end = self.text.last().copied();
        self.text.clear();
        let mut after_cr = previous_end == Some(b'\r');
        while self.text.len() < PIECE_LEN && !self.text.last().is_some_and(ends_line) {
            if self.input.buffer().is_empty() {
                before_waiting()?;
            }
            let unread = self.input.fill_buf()?;
            if unread.is_empty() {
                break;
            }
            let len = memchr2(b'\n', b'\r', unread).map_or(unread.len(), |end| end + 1);
            if !(mem::take(&mut after_cr) && unread[0] == b'\n') {
                self.text.extend_from_slice(&unread[..len]);
            }
            self.input.consume(len);
        }
        let starts_line = previous_end.as_ref().is_none_or(ends_line);
        self.line += u64::from(starts_line);
        let piece = Piece { text: &self.text, line: self.line, starts_line };
        Ok((!self.text.is_empty()).then_some(piece))
    }
}

fn ends_line(symbol: &u8) -> bool {
    matches!(symbol, b'\n' | b'\r')
}
