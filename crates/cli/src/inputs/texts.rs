//! An export of the `localized_text` table.

use std::collections::BTreeSet;

use anyhow::{anyhow, Context, Result};
use archext::text::Catalogue;
use archext::{Language, TextKind};

use super::sheet::{Row, Sheet};
use super::{excerpt, Origin, Tally, EXPORT};

/// The most bytes of one text that a TEXT_REPLY holds.
const MAX_TEXT: usize = u16::MAX as usize;

/// A file's texts, and what is needed to say which of them no player will read.
#[derive(Default)]
pub(super) struct Texts {
    pub(super) catalogue: Catalogue,
    /// The NPCs and monsters that have an original name, to which titles apply.
    pub(super) named: Vec<(TextKind, u32)>,
    has_originals: bool,
    languages: BTreeSet<Language>,
    unknown_kinds: Tally,
    nulls: Tally,
    too_long: Tally,
}

impl Texts {
    pub(super) fn parse(file: &str, origin: Option<Origin>) -> Result<Self> {
        let mut texts = Self::default();
        Sheet::new(file, origin)?.for_each_row(|row| texts.add(&row))?;
        Ok(texts)
    }

    fn add(&mut self, row: &Row<'_>) -> Result<()> {
        let Some(kind) = parse_kind(row.kind) else {
            self.unknown_kinds.add(|| excerpt(row.kind));
            return Ok(());
        };
        let (id, language) = (parse_id(row.id)?, parse_language(row.language)?);
        let Some(text) = row.text else {
            self.nulls.add(|| format!("{kind} {id}"));
            return Ok(());
        };
        if text.len() > MAX_TEXT {
            self.too_long.add(|| format!("{kind} {id}"));
        }
        match language {
            _ if text.is_empty() => {}
            Some(language) => _ = self.languages.insert(language),
            None => {
                self.has_originals = true;
                if [TextKind::NpcName, TextKind::MonsterName].contains(&kind) {
                    self.named.push((kind, id));
                }
            }
        }
        self.catalogue.insert(kind, id, language, text).with_context(|| match language {
            Some(language) => format!("{kind} {id} in {language} has two different texts"),
            None => format!("{kind} {id} has two different original texts"),
        })
    }

    /// `read` holds the languages whose texts the fallback can reach before it tries English.
    pub(super) fn warn(&self, read: &BTreeSet<Language>, mut warn: impl FnMut(String)) {
        if let Some((count, kinds)) = self.unknown_kinds.summary() {
            warn(format!("skipped {count} row(s) of an unknown kind, such as {kinds}"));
        }
        if let Some((count, rows)) = self.nulls.summary() {
            warn(format!("{count} text(s) are NULL and count as missing, such as {rows}"));
        }
        if let Some((count, rows)) = self.too_long.summary() {
            warn(format!("{count} text(s) will be cut to {MAX_TEXT} bytes, such as {rows}"));
        }
        let mut unread = Tally::default();
        for language in self.languages.difference(read).filter(|&&it| it != Language::ENGLISH) {
            unread.add(|| language.to_string());
        }
        if let Some((count, languages)) = unread.summary() {
            warn(format!(
                "nobody will read the rows in {count} language(s) that the server does not offer, \
                 such as {languages}; change their `lang`, or add it to `--languages`"
            ));
        }
        match (self.has_originals, self.languages.is_empty()) {
            (true, _) => {}
            (false, true) => warn("there is no text below the header".into()),
            (false, false) => warn(format!(
                "there are no original texts, which are rows with an empty `lang`, so titles do \
                 nothing and an id with no translation is empty; they come with {EXPORT}"
            )),
        }
    }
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
