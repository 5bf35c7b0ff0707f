//! A row of cells, and how a spreadsheet writes one.

use anyhow::{Context, Result};
use csv::{ReaderBuilder, StringRecord};

#[derive(Default)]
pub(super) struct Record {
    /// How many bytes before the end of the file it starts.
    pub(super) from_end: usize,
    pub(super) cells: StringRecord,
    /// Which cells had quotes or escapes, and so cannot stand for NULL.
    pub(super) literal: Vec<bool>,
}

impl Record {
    pub(super) fn restart(&mut self, rest_of_file: &str) {
        self.from_end = rest_of_file.len();
        self.cells.clear();
        self.literal.clear();
    }

    pub(super) fn is_literal(&self, column: usize) -> bool {
        self.literal.get(column) == Some(&true)
    }

    pub(super) fn is_blank_from(&self, column: usize) -> bool {
        self.cells.iter().skip(column).all(|cell| cell.trim().is_empty())
    }
}

/// One way to read a file's rows.
pub(super) trait Reader {
    /// `false` at the end of the file.
    fn read(&mut self, record: &mut Record) -> Result<bool>;
}

pub(super) struct Spreadsheet<'a> {
    body: &'a str,
    csv: csv::Reader<&'a [u8]>,
}

impl<'a> Spreadsheet<'a> {
    pub(super) fn new(body: &'a str, separator: u8) -> Self {
        Self { body, csv: csv_reader(body, separator) }
    }
}

impl Reader for Spreadsheet<'_> {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        let start = usize::try_from(self.csv.position().byte())?;
        let rest = self.body[start..].trim_start_matches(['\r', '\n']);
        record.restart(rest);
        if !self.csv.read_record(&mut record.cells)? {
            return Ok(false);
        }
        note_quotes(record, rest.as_bytes()).context(
            "a quoted cell does not end at its closing quote; write a quote within it as \"\"",
        )?;
        Ok(true)
    }
}

pub(super) fn csv_reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder.from_reader(text.as_bytes())
}

/// The `csv` crate never rejects: a quote that is left open swallows the rows after it, and a stray
/// one vanishes. So each cell that starts with a quote must be what quoting its value gives.
fn note_quotes(record: &mut Record, mut raw: &[u8]) -> Option<()> {
    for cell in &record.cells {
        let is_quoted = raw.starts_with(b"\"");
        record.literal.push(is_quoted);
        if is_quoted {
            for piece in cell.split('"') {
                raw = raw.strip_prefix(b"\"")?.strip_prefix(piece.as_bytes())?;
                raw = raw.strip_prefix(b"\"")?;
            }
        }
        let with_separator = if is_quoted { 1 } else { cell.len() + 1 };
        raw = raw.get(with_separator..).unwrap_or_default();
    }
    Some(())
}
