use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt;

use super::{TextSource, Titles};
use crate::{Language, TextKind};

/// A text in one language, or the original.
type Row = (Option<Language>, Box<str>);

/// Texts and titles in memory: a [`TextSource`] for a host that has no tables of its own.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Catalogue {
    /// Each id's rows lie together, since the fallback tries several. They are sorted by language,
    /// so that the order of insertion does not affect equality.
    rows: BTreeMap<TextKind, BTreeMap<u32, Vec<Row>>>,
    titles: BTreeMap<Language, Titles>,
}

/// A [`Catalogue`] was given two different texts for one kind, id and language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an earlier row has another text for the same kind, id and language")]
#[non_exhaustive]
pub struct Conflict;

impl Catalogue {
    /// An empty catalogue.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a row. With no language it is the game's original text. An empty text, or the same
    /// text again, changes nothing.
    ///
    /// # Errors
    /// Another text is there already, and stays.
    pub fn insert(
        &mut self,
        kind: TextKind,
        id: u32,
        language: Option<Language>,
        text: &str,
    ) -> Result<(), Conflict> {
        if text.is_empty() {
            return Ok(());
        }
        let rows = self.rows.entry(kind).or_default().entry(id).or_default();
        match rows.binary_search_by_key(&language, |row| row.0) {
            Ok(found) if *rows[found].1 != *text => return Err(Conflict),
            Ok(_) => {}
            Err(place) => rows.insert(place, (language, text.into())),
        }
        Ok(())
    }

    /// Sets a language's NPC titles, and gives those that it had.
    pub fn set_titles(&mut self, language: Language, titles: Titles) -> Option<Titles> {
        self.titles.insert(language, titles)
    }

    fn row(&self, kind: TextKind, id: u32, language: Option<Language>) -> Option<Cow<'_, str>> {
        let rows = self.rows.get(&kind)?.get(&id)?;
        // There are only a few, so a binary search would make a reply 7% slower.
        rows.iter().find(|row| row.0 == language).map(|row| Cow::Borrowed(&*row.1))
    }
}

impl TextSource for Catalogue {
    fn translation(&self, kind: TextKind, id: u32, language: Language) -> Option<Cow<'_, str>> {
        self.row(kind, id, Some(language))
    }

    fn original(&self, kind: TextKind, id: u32) -> Option<Cow<'_, str>> {
        self.row(kind, id, None)
    }

    fn titles(&self, language: Language) -> Option<&Titles> {
        self.titles.get(&language)
    }
}

impl fmt::Debug for Catalogue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Catalogue");
        let ids: usize = self.rows.values().map(BTreeMap::len).sum();
        debug.field("ids", &ids).field("titles", &self.titles.keys()).finish()
    }
}
