//! The input line by line, in bounded memory however long a line is.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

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

    /// Calls `before_waiting` first if all input so far was given out.
    pub(super) fn next(
        &mut self,
        before_waiting: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<Option<Piece<'_>>> {
        if self.input.buffer().is_empty() {
            before_waiting()?;
        }
        let starts_line = self.text.last().is_none_or(|&last| last == b'\n');
        self.line += u64::from(starts_line);
        self.text.clear();
        let len = (&mut self.input).take(PIECE_LEN as u64).read_until(b'\n', &mut self.text)?;
        Ok((len > 0).then_some(Piece { text: &self.text, line: self.line, starts_line }))
    }
}
