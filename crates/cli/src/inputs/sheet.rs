//! The rows of a table of texts, as MariaDB or a spreadsheet wrote them, with no guess between the
//! two.

use anyhow::{anyhow, ensure, Context, Error, Result};

use super::header::Header;
use super::mariadb::{has_escape, Mariadb};
use super::record::{Reader, Record, Spreadsheet};
use super::{line_at, Origin, EXPORT};

pub(super) struct Sheet<'a> {
    file: &'a str,
    header: Header,
    origin: Option<Origin>,
}

pub(super) struct Row<'a> {
    pub(super) kind: &'a str,
    pub(super) id: &'a str,
    pub(super) language: &'a str,
    /// `None` for NULL.
    pub(super) text: Option<&'a str>,
}

impl<'a> Sheet<'a> {
    pub(super) fn new(file: &'a str, origin: Option<Origin>) -> Result<Self> {
        Ok(Self { file, header: Header::find(file, origin)?, origin })
    }

    /// Calls `take` for each row that is not empty, and puts the row's line before any error.
    pub(super) fn for_each_row(&self, mut take: impl FnMut(Row<'_>) -> Result<()>) -> Result<()> {
        if self.origin.is_none() {
            self.compare_readings()?;
        }
        let mut rows = self.rows(self.origin.unwrap_or(Origin::Spreadsheet));
        while rows.advance().map_err(|fault| self.explain(&fault, &rows.record))? {
            let (record, row) = (&rows.record, rows.row());
            if self.origin.is_none() && self.has_escape(record, &row) {
                return Err(self.doubt(record, "the backslashes"));
            }
            take(row).with_context(|| self.line(record))?;
        }
        Ok(())
    }

    fn rows(&self, origin: Origin) -> Rows<'_> {
        let Header { body, separator, line_end, columns: [kind, ..], .. } = self.header;
        let body = &self.file[body..];
        let reader: Box<dyn Reader> = match origin {
            Origin::Mariadb => Box::new(Mariadb::new(body, separator, line_end, kind)),
            Origin::Spreadsheet => Box::new(Spreadsheet::new(body, separator)),
        };
        Rows { header: &self.header, reader, record: Record::default() }
    }

    /// Without `ENCLOSED BY`, MariaDB leaves quotes and carriage returns as they are, so the readings
    /// can differ with no backslash at all. A file that it cannot have written leaves no doubt.
    fn compare_readings(&self) -> Result<()> {
        if memchr::memchr2(b'"', b'\r', self.file.as_bytes()).is_none() {
            return Ok(());
        }
        let (mut sheet, mut database) =
            (self.rows(Origin::Spreadsheet), self.rows(Origin::Mariadb));
        loop {
            let is_same = match (sheet.advance(), database.advance()) {
                (Ok(true), Ok(true)) => {
                    sheet.record.from_end == database.record.from_end
                        && sheet.row().text == database.row().text
                }
                (Ok(false), Ok(true)) => false,
                _ => return Ok(()),
            };
            if !is_same {
                let doubt = self.doubt(&database.record, "the backslashes, quotes or line breaks");
                return if database.is_well_formed() { Err(doubt) } else { Ok(()) };
            }
        }
    }

    /// A backslash at the end of any cell may escape the separator or the line break after it.
    fn has_escape(&self, record: &Record, row: &Row<'_>) -> bool {
        record.cells.as_slice().contains('\\')
            && (row.text.is_some_and(|text| has_escape(text, self.header.separator))
                || record.cells.iter().any(|cell| cell.ends_with('\\')))
    }

    fn doubt(&self, record: &Record, signs: &str) -> Error {
        anyhow!(
            "{}: MariaDB and a spreadsheet mean different things by {signs} here; add \
             `--texts-from mariadb` if MariaDB wrote the file, or `--texts-from spreadsheet` if a \
             spreadsheet or a person did",
            self.line(record)
        )
    }

    /// Adds to a malformed row's fault a way that works.
    fn explain(&self, fault: &Error, record: &Record) -> Error {
        let line = self.line(record);
        if self.origin != Some(Origin::Mariadb) && self.rows(Origin::Mariadb).is_well_formed() {
            return anyhow!(
                "{line}: add `--texts-from mariadb` if MariaDB wrote the file; read as by \
                 `--texts-from spreadsheet`, {fault}"
            );
        }
        let holds_rows = record.cells.len() > self.header.width
            && (0..record.cells.len())
                .any(|column| !record.is_literal(column) && record.cells[column].contains('\n'));
        if holds_rows && self.header.line_end == "\r\n" {
            return anyhow!("{line}: some rows end in LF and others in CRLF; make them the same");
        }
        anyhow!("{line}: {fault}; if the file comes from a database, use {EXPORT}")
    }

    fn line(&self, record: &Record) -> String {
        format!("line {}", line_at(self.file, self.file.len() - record.from_end))
    }
}

/// One reading of the file.
struct Rows<'a> {
    header: &'a Header,
    reader: Box<dyn Reader + 'a>,
    record: Record,
}

impl Rows<'_> {
    /// Goes to the next row that is not empty, and checks that it fits the header.
    fn advance(&mut self) -> Result<bool> {
        let Self { header, reader, record } = self;
        loop {
            if !reader.read(record)? {
                return Ok(false);
            }
            if !record.is_blank_from(0) {
                break;
            }
        }
        let cells = &record.cells;
        ensure!(
            !header.padded || !cells.iter().any(|cell| cell.starts_with(" \"")),
            "a space stands between a separator and a quote; remove such spaces"
        );
        ensure!(
            header.columns.iter().all(|&column| column < cells.len())
                && record.is_blank_from(header.width),
            "this row has {} cell(s) and not {}; a text with a separator or a line break needs quotes",
            cells.len(),
            header.width,
        );
        Ok(true)
    }

    fn row(&self) -> Row<'_> {
        let Self { header, record, .. } = self;
        let [kind, id, language, text] = header.columns.map(|column| {
            let cell = &record.cells[column];
            cell.strip_prefix(' ').filter(|_| header.padded && column > 0).unwrap_or(cell)
        });
        let says_null = header.is_null.and_then(|column| record.cells.get(column));
        let is_null = matches!(text, "NULL" | "\\N")
            && !record.is_literal(header.columns[3])
            && !says_null.is_some_and(|cell| cell.starts_with('0'));
        Row { kind, id, language, text: (!is_null).then_some(text) }
    }

    /// Whether the present row and all later ones have as many cells as the header, as an export's do.
    fn is_well_formed(&mut self) -> bool {
        while self.record.cells.is_empty() || self.record.cells.len() == self.header.width {
            match self.advance() {
                Ok(true) => {}
                outcome => return outcome.is_ok(),
            }
        }
        false
    }
}
