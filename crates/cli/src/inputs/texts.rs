//! An export of the `localized_text` table.

use std::collections::BTreeSet;

use anyhow::{anyhow, ensure, Context, Result};
use archext::text::Catalogue;
use archext::{Language, TextKind};

use super::sheet::Sheet;

/// How many unknown kinds the warning names.
const KINDS_NAMED: usize = 5;

pub(super) fn parse(export: &str, mut warn: impl FnMut(String)) -> Result<Catalogue> {
    let sheet = Sheet::new(export, ["kind", "ref_id", "lang", "text"])?;
    let mut catalogue = Catalogue::new();
    let (mut skipped, mut unknown_kinds) = (0, BTreeSet::new());
    sheet.for_each_row(|[kind, id, language, text]| {
        let Some(kind) = parse_kind(kind) else {
            skipped += 1;
            if unknown_kinds.len() < KINDS_NAMED {
                unknown_kinds.insert(excerpt(kind));
            }
            return Ok(());
        };
        let (id, language) = (parse_id(id)?, parse_language(language)?);
        ensure!(
            !(sheet.is_tab_separated() && has_escape(text)),
            "the text has a backslash escape, which database clients and spreadsheets mean \
             differently in a tab-separated file; export it as CSV"
        );
        catalogue.insert(kind, id, language, text).with_context(|| match language {
            Some(language) => format!("{kind} {id} in {language} has two different texts"),
            None => format!("{kind} {id} has two different original texts"),
        })
    })?;
    if skipped > 0 {
        let kinds = Vec::from_iter(unknown_kinds).join(", ");
        warn(format!("skipped {skipped} row(s) of an unknown kind, such as {kinds}"));
    } else if catalogue == Catalogue::new() {
        warn("there is no text below the header".into());
    }
    Ok(catalogue)
}

fn parse_kind(cell: &str) -> Option<TextKind> {
    TextKind::ALL.iter().copied().find(|kind| kind.as_str().eq_ignore_ascii_case(cell.trim()))
}

fn parse_id(cell: &str) -> Result<u32> {
    // A column formatted as decimals. `1.000` may mean a thousand, so it is refused.
    let digits =
        [".0", ".00", ",0", ",00"].iter().find_map(|zeros| cell.trim().strip_suffix(zeros));
    digits.unwrap_or(cell.trim()).parse().map_err(|_| {
        anyhow!("ref_id {} is not a number from 0 to {} in plain digits", excerpt(cell), u32::MAX)
    })
}

fn parse_language(cell: &str) -> Result<Option<Language>> {
    let code = cell.trim();
    if code.is_empty() || code == "\\N" || code.eq_ignore_ascii_case("NULL") {
        return Ok(None);
    }
    code.parse().map(Some).with_context(|| format!("lang {}", excerpt(cell)))
}

/// What MySQL or PostgreSQL would have written for another character. A backslash at the end is
/// one before a tab or a line break.
fn has_escape(text: &str) -> bool {
    let escaped = ['0', 'b', 'f', 'n', 'r', 't', 'v', 'N', 'Z', '"', '\''];
    text.split('\\').skip(1).any(|after| after.is_empty() || after.starts_with(escaped))
}

/// A cell, short and escaped enough for a one-line message.
fn excerpt(cell: &str) -> String {
    format!("{:?}", cell.chars().take(40).collect::<String>())
}
