//! Delimited text as database clients and spreadsheets write it: finds the header and the
//! separator, and gives the wanted cells of each row.

use anyhow::{anyhow, bail, ensure, Context, Result};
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
    /// Where each wanted column is.
    columns: [usize; N],
    width: usize,
}

impl<'a, const N: usize> Sheet<'a, N> {
    /// Finds the first line that names all these columns.
    pub(super) fn new(text: &'a str, names: [&str; N]) -> Result<Self> {
        let (mut start, mut nearest) = (0, (0, names.to_vec()));
        for line in text.split_inclusive(['\r', '\n']).take(2 * HEADER_LINES) {
            for separator in SEPARATORS {
                let header = reader(line, separator, true).records().next().transpose()?;
                let header = header.unwrap_or_default();
                let places = names.map(|name| places(&header, name));
                let absent = names.iter().zip(&places).filter(|(_, places)| places.is_empty());
                let missing: Vec<_> = absent.map(|(name, _)| *name).collect();
                if missing.is_empty() {
                    if let Some(twice) = places.iter().position(|places| places.len() > 1) {
                        let (line, name) = (line_at(text, start), names[twice]);
                        bail!("line {line}: the header has two columns named `{name}`");
                    }
                    let (body, columns) = (start + line.len(), places.map(|places| places[0]));
                    let width = header.len();
                    let mut sheet = Self { text, body, separator, quoting: true, columns, width };
                    sheet.quoting = !sheet.has_literal_quotes();
                    return Ok(sheet);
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
            if record.iter().all(|cell| cell.trim().is_empty()) {
                return Ok(());
            }
            let is_short = self.columns.iter().any(|&column| column >= record.len());
            let is_long = record.iter().skip(self.width).any(|cell| !cell.trim().is_empty());
            ensure!(
                !is_short && !is_long,
                "the header has {} cells and this row has {}; \
                 a text with a separator or a line break needs quotes",
                self.width,
                record.len(),
            );
            take(self.columns.map(|column| &record[column]))
        })
    }

    /// Database clients quote nothing in a tab-separated file, so `"Halt!" he cried` is the text
    /// itself. That reading is taken only if no cell could be a spreadsheet's quoted one.
    fn has_literal_quotes(&self) -> bool {
        let is_literal = |cell: &str| !(cell.starts_with('"') && cell.ends_with('"'));
        let all_records = |quoting, holds: &dyn Fn(&StringRecord, &str) -> bool| {
            let check = |record: &_, raw: &_| holds(record, raw).then_some(()).ok_or(anyhow!(""));
            self.for_each_record(quoting, check).is_ok()
        };
        self.is_tab_separated()
            && self.text.contains("\t\"")
            && !all_records(true, &is_well_quoted)
            && all_records(false, &|record, _| record.iter().all(is_literal))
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

fn places(header: &StringRecord, name: &str) -> Vec<usize> {
    (0..header.len()).filter(|&place| header[place].trim().eq_ignore_ascii_case(name)).collect()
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
