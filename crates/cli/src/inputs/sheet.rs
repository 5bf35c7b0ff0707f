//! Delimited text as database clients and spreadsheets write it: finds the header and the
//! separator, and gives the wanted cells of each row.

use anyhow::{bail, ensure, Context, Result};
use csv::{Reader, ReaderBuilder, StringRecord};

use super::line_at;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// How far down the header may be, below a title or notes.
const HEADER_LINES: usize = 100;

pub(super) struct Sheet<'a, const N: usize> {
    text: &'a str,
    /// Where the rows start in `text`.
    body: usize,
    separator: u8,
    quoting: bool,
    /// Whether a space follows each separator, as in a file typed by hand.
    padded: bool,
    /// Where each wanted column is.
    columns: [usize; N],
    width: usize,
}

impl<'a, const N: usize> Sheet<'a, N> {
    /// Finds the first line that names all these columns.
    pub(super) fn new(text: &'a str, names: [&str; N]) -> Result<Self> {
        let (mut start, mut nearest) = (0, (0, names.to_vec()));
        // CRLF ends two pieces.
        for line in text.split_inclusive(['\r', '\n']).take(2 * HEADER_LINES) {
            for separator in SEPARATORS {
                let header = reader(line, separator, true).records().next().transpose()?;
                let header = header.unwrap_or_default();
                let is_missing = |name: &&str| places(&header, name).next().is_none();
                let missing: Vec<_> = names.into_iter().filter(is_missing).collect();
                if missing.is_empty() {
                    return Self::below(text, start + line.len(), separator, &header, names)
                        .with_context(|| format!("line {}", line_at(text, start)));
                }
                if missing.len() < nearest.1.len() {
                    nearest = (start, missing);
                }
            }
            start += line.len();
        }
        bail!(
            "line {}: the header lacks `{}`; it needs {}, separated by commas, semicolons or tabs",
            line_at(text, nearest.0),
            nearest.1.join("`, `"),
            names.join(", "),
        )
    }

    fn below(
        text: &'a str,
        body: usize,
        separator: u8,
        header: &StringRecord,
        names: [&str; N],
    ) -> Result<Self> {
        let mut columns = [0; N];
        for (column, name) in columns.iter_mut().zip(names) {
            let [place] = places(header, name).collect::<Vec<_>>()[..] else {
                bail!("the header has two columns named `{name}`");
            };
            *column = place;
        }
        let padded = header.iter().skip(1).all(|name| name.starts_with(' '));
        let width = header.len();
        let sheet = Self { text, body, separator, quoting: true, padded, columns, width };
        Ok(Self { quoting: !sheet.has_literal_quotes(), ..sheet })
    }

    pub(super) fn is_tab_separated(&self) -> bool {
        self.separator == b'\t'
    }

    /// Calls `take` for each row that is not empty, and puts the row's line before any error.
    pub(super) fn for_each_row(&self, mut take: impl FnMut([&str; N]) -> Result<()>) -> Result<()> {
        self.for_each_record(self.quoting, |record, raw| {
            ensure!(
                !self.quoting || is_well_quoted(record, raw),
                "a quoted cell does not end at its closing quote; write a quote within it as \"\""
            );
            ensure!(
                !self.padded || !record.iter().any(|cell| cell.starts_with(" \"")),
                "a space stands between a separator and a quote; remove such spaces"
            );
            if self.has_cells(record)? {
                take(self.columns.map(|column| match record[column].strip_prefix(' ') {
                    Some(cell) if self.padded && column > 0 => cell,
                    _ => &record[column],
                }))?;
            }
            Ok(())
        })
    }

    /// `false` for an empty row, and an error for one that does not fit the header.
    fn has_cells(&self, record: &StringRecord) -> Result<bool> {
        let is_filled_from =
            |column| record.iter().skip(column).any(|cell| !cell.trim().is_empty());
        if !is_filled_from(0) {
            return Ok(false);
        }
        ensure!(
            self.columns.iter().all(|&column| column < record.len()) && !is_filled_from(self.width),
            "the header has {} cells and this row has {}; \
             a text with a separator or a line break needs quotes",
            self.width,
            record.len(),
        );
        Ok(true)
    }

    /// Database clients quote nothing in a tab-separated file, so `"Halt!" he cried` is the text
    /// itself. That reading is taken if every row fits it and no cell looks like a quoted one.
    fn has_literal_quotes(&self) -> bool {
        let fits = |record: &StringRecord, _: &str| {
            ensure!(!record.iter().any(|cell| cell.starts_with('"') && cell[1..].ends_with('"')));
            self.has_cells(record).map(drop)
        };
        self.is_tab_separated()
            && self.text.contains('"')
            && self.for_each_record(false, fits).is_ok()
    }

    /// Gives each record with the text that it was read from.
    fn for_each_record(
        &self,
        quoting: bool,
        mut take: impl FnMut(&StringRecord, &str) -> Result<()>,
    ) -> Result<()> {
        let mut reader = reader(&self.text[self.body..], self.separator, quoting);
        let (mut record, mut start) = (StringRecord::new(), self.body);
        while reader.read_record(&mut record)? {
            let end = self.body + usize::try_from(reader.position().byte())?;
            let raw = self.text[start..end].trim_start_matches(['\r', '\n']);
            let line = || format!("line {}", line_at(self.text, end - raw.len()));
            take(&record, raw).with_context(line)?;
            start = end;
        }
        Ok(())
    }
}

fn reader(text: &str, separator: u8, quoting: bool) -> Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).quoting(quoting).has_headers(false).flexible(true);
    builder.from_reader(text.as_bytes())
}

/// The columns with this name, for which `Ref ID` does as well as `ref_id`.
fn places<'a>(header: &'a StringRecord, name: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_named =
        move |cell: &str| cell.trim().replace([' ', '-'], "_").eq_ignore_ascii_case(name);
    (0..header.len()).filter(move |&place| is_named(&header[place]))
}

/// The `csv` crate never rejects: a quote that is left open swallows the rows after it, and a stray
/// one vanishes. So each cell that starts with a quote must be what quoting its value gives.
fn is_well_quoted(record: &StringRecord, raw: &str) -> bool {
    let skip_cell = |raw: &'_ str, cell: &str| -> Option<usize> {
        let Some(mut rest) = raw.strip_prefix('"') else { return Some(cell.len()) };
        for (index, piece) in cell.split('"').enumerate() {
            rest = if index == 0 { rest } else { rest.strip_prefix("\"\"")? };
            rest = rest.strip_prefix(piece)?;
        }
        Some(raw.len() - rest.strip_prefix('"')?.len())
    };
    let next_cell = |start, cell| Some(start + skip_cell(raw.get(start..)?, cell)? + 1);
    !raw.contains('"') || record.iter().try_fold(0, next_cell).is_some()
}
