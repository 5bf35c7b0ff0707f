//! Records as `mariadb --batch` and `SELECT … INTO OUTFILE` write them. The `csv` crate has no
//! escapes outside quotes, and none that stand for another character.

use anyhow::{ensure, Result};

use super::record::{Reader, Record};

pub(super) struct Mariadb<'a> {
    rest: &'a str,
    separator: char,
    /// The other kind of line break is not escaped, and belongs to the text.
    line_end: &'static str,
    /// Whether the export had `ENCLOSED BY '"'`. Without it, a quote is a character like any other.
    enclosed: bool,
    cell: String,
}

impl<'a> Mariadb<'a> {
    pub(super) fn new(body: &'a str, separator: u8, line_end: &'static str, kind: usize) -> Self {
        let separator = separator.into();
        let reader =
            |enclosed| Self { rest: body, separator, line_end, enclosed, cell: String::new() };
        // No kind holds a quote, so the first one shows whether cells are enclosed.
        let (mut trial, mut first) = (reader(true), Record::default());
        while trial.read(&mut first).unwrap_or(false) && first.is_blank_from(0) {}
        reader(first.is_literal(kind))
    }

    /// Reads up to the cell's end, and tells whether it had quotes or escapes.
    fn read_cell(&mut self) -> Result<bool> {
        self.cell.clear();
        let is_quoted = self.enclosed && self.skip("\"");
        let mut is_literal = is_quoted;
        loop {
            let is_special = |byte| {
                matches!(byte, b'\\' | b'"' | b'\r' | b'\n') || char::from(byte) == self.separator
            };
            let plain = self.rest.bytes().position(is_special).unwrap_or(self.rest.len());
            self.cell.push_str(&self.rest[..plain]);
            self.rest = &self.rest[plain..];

            if !is_quoted && self.is_at_cell_end() {
                return Ok(is_literal);
            }
            let mut ahead = self.rest.chars();
            let (next, after) = (ahead.next(), ahead.next());
            let escaped = after.and_then(|after| unescape(after, self.separator));
            let (character, len) = match (next, escaped) {
                (Some('\\'), Some(character)) => (character, 2),
                (Some('"'), _) if is_quoted && after == Some('"') => ('"', 2),
                (Some('"'), _) if is_quoted => break,
                (Some(character), _) => (character, 1),
                (None, _) => break,
            };
            is_literal |= len == 2;
            self.cell.push(character);
            self.rest = &self.rest[len..];
        }
        ensure!(
            self.skip("\"") && self.is_at_cell_end(),
            "a quoted cell does not end at its closing quote"
        );
        Ok(true)
    }

    fn is_at_cell_end(&self) -> bool {
        self.rest.is_empty()
            || self.rest.starts_with(self.separator)
            || self.rest.starts_with(self.line_end)
            || (self.enclosed && self.rest.starts_with(['\r', '\n']))
    }

    fn skip(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }
}

impl Reader for Mariadb<'_> {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        record.restart(self.rest);
        if self.rest.is_empty() {
            return Ok(false);
        }
        loop {
            let is_literal = self.read_cell()?;
            record.cells.push_field(&self.cell);
            record.literal.push(is_literal);
            let Some(rest) = self.rest.strip_prefix(self.separator) else { break };
            self.rest = rest;
        }
        _ = self.skip(self.line_end) || self.skip("\n") || self.skip("\r");
        Ok(true)
    }
}

/// Whether MariaDB would mean something else by a cell that a spreadsheet's reading gave.
pub(super) fn has_escape(cell: &str, separator: u8) -> bool {
    let is_escape = |(place, _): (usize, _)| {
        let after = cell[place + 1..].chars().next();
        after.is_none_or(|after| unescape(after, separator.into()).is_some())
    };
    cell.match_indices('\\').any(is_escape)
}

/// What a character means after a backslash. No export has any other there, save in `\N`.
fn unescape(after: char, separator: char) -> Option<char> {
    Some(match after {
        '0' => '\0',
        'b' => '\x08',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'Z' => '\x1A',
        '\\' | '"' | '\'' | '\r' | '\n' => after,
        _ if after == separator => after,
        _ => return None,
    })
}
