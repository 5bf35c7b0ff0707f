//! Finds a table's header, and with it the separator and the columns.

use anyhow::{anyhow, bail, ensure, Context, Result};
use csv::StringRecord;

use super::mariadb::Mariadb;
use super::record::{csv_reader, Reader, Record};
use super::{line_at, Origin, EXPORT};

const NAMES: [&str; 4] = ["kind", "ref_id", "lang", "text"];
const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// How far down the header may be, below a title or notes.
const HEADER_LINES: usize = 100;

pub(super) struct Header {
    /// Where the rows start in the file.
    pub(super) body: usize,
    pub(super) separator: u8,
    pub(super) line_end: &'static str,
    /// Whether a space follows each separator, as in a file typed by hand.
    pub(super) padded: bool,
    /// Where `kind`, `ref_id`, `lang` and `text` are.
    pub(super) columns: [usize; 4],
    /// Where the shipped query says whether the text is NULL.
    pub(super) is_null: Option<usize>,
    pub(super) width: usize,
}

impl Header {
    /// Finds the first line that names all the columns.
    pub(super) fn find(file: &str, origin: Option<Origin>) -> Result<Self> {
        ensure!(!file.trim().is_empty(), "the file is empty");
        let (mut start, mut nearest) = (0, (0, NAMES.to_vec()));
        // CRLF ends two pieces.
        for line in file.split_inclusive(['\r', '\n']).take(2 * HEADER_LINES) {
            let place = || format!("line {}", line_at(file, start));
            for separator in SEPARATORS {
                let cells = csv_reader(line, separator).records().next().transpose()?;
                let cells = cells.unwrap_or_default();
                let is_missing = |name: &&str| places(&cells, name).next().is_none();
                let missing: Vec<_> = NAMES.into_iter().filter(is_missing).collect();
                if missing.is_empty() {
                    let end = start + line.trim_end_matches(['\r', '\n']).len();
                    return Self::named(&cells, separator, file, end).with_context(place);
                }
                // Passing over it as a title would lose a text.
                if is_row_of_texts(&cells) && nearest.1.len() == NAMES.len() {
                    return Self::implied(separator, file, origin).with_context(place);
                }
                if missing.len() < nearest.1.len() {
                    nearest = (start, missing);
                }
            }
            start += line.len();
        }
        Err(anyhow!(
            "line {}: the header lacks `{}`; it needs {}, separated by commas, semicolons or tabs",
            line_at(file, nearest.0),
            nearest.1.join("`, `"),
            NAMES.join(", "),
        ))
    }

    fn named(cells: &StringRecord, separator: u8, file: &str, end: usize) -> Result<Self> {
        let mut columns = [0; 4];
        for (column, name) in columns.iter_mut().zip(NAMES) {
            let [place] = places(cells, name).collect::<Vec<_>>()[..] else {
                bail!("the header has two columns named `{name}`");
            };
            *column = place;
        }
        // A header that was added by hand may end otherwise than the rows.
        let line_end = match file[end..].strip_prefix("\r\n") {
            Some(rows) if rows.contains("\r\n") => "\r\n",
            None if file[end..].starts_with('\r') => "\r",
            _ => "\n",
        };
        Ok(Self {
            body: end,
            separator,
            line_end,
            padded: cells.iter().skip(1).all(|name| name.starts_with(' ')),
            columns,
            is_null: places(cells, "is_null").next(),
            width: cells.len(),
        })
    }

    /// `INTO OUTFILE` writes no header. Its columns are taken in the table's order.
    fn implied(separator: u8, file: &str, origin: Option<Origin>) -> Result<Self> {
        let names = NAMES.join(", ");
        ensure!(
            origin == Some(Origin::Mariadb),
            "there is no header above this row; add `--texts-from mariadb` if MariaDB wrote the \
             columns {names} in that order; `--texts-from spreadsheet` needs a header too"
        );
        let line_end = if file.ends_with("\r\n") { "\r\n" } else { "\n" };
        let mut first = Record::default();
        Mariadb::new(file, separator, line_end, 0).read(&mut first)?;
        let width = first.cells.len();
        ensure!(
            matches!(width, 4 | 5),
            "with no header, a row has {names} and at most one more cell, but the first has \
             {width}; use {EXPORT}"
        );
        let columns = [0, 1, 2, 3];
        Ok(Self { body: 0, separator, line_end, padded: false, columns, is_null: None, width })
    }
}

/// The columns with this name, for which `Ref ID` does as well as `ref_id`.
fn places<'a>(header: &'a StringRecord, name: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_named =
        move |cell: &str| cell.trim().replace([' ', '-'], "_").eq_ignore_ascii_case(name);
    (0..header.len()).filter(move |&place| is_named(&header[place]))
}

fn is_row_of_texts(cells: &StringRecord) -> bool {
    cells.len() >= NAMES.len()
        && cells[0].bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        && cells[0].contains('_')
        && cells[1].parse::<u32>().is_ok()
}
