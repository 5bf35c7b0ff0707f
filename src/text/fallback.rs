use alloc::borrow::Cow;
use core::iter;

use super::Titles;
use crate::{Language, TextKind};

/// Where texts come from. An empty text counts as missing.
///
/// It is called while a connection is polled, so it should answer from memory.
pub trait TextSource {
    /// The row of `localized_text` in exactly this language.
    fn translation(&self, kind: TextKind, id: u32, language: Language) -> Option<Cow<'_, str>>;

    /// The text that the game's own files have.
    fn original(&self, kind: TextKind, id: u32) -> Option<Cow<'_, str>>;

    /// The NPC titles for exactly this language. Default: there are none.
    fn titles(&self, language: Language) -> Option<&Titles> {
        let _ = language;
        None
    }
}

/// The text that a player who reads `language` gets (§6), which is the first there is of:
///
/// 1. the row in that language, then in its base language;
/// 2. for an NPC or a monster, the original put through the titles of either;
/// 3. the row in English;
/// 4. the original;
/// 5. the empty text.
pub fn resolve<S: TextSource + ?Sized>(
    source: &S,
    language: Language,
    kind: TextKind,
    id: u32,
) -> Cow<'_, str> {
    let base = Some(language.base()).filter(|&base| base != language);
    let own_languages = || iter::once(language).chain(base);
    let row = |language| source.translation(kind, id, language).filter(|text| !text.is_empty());
    let titled = || {
        let has_titles = matches!(kind, TextKind::NpcName | TextKind::MonsterName);
        let original = has_titles.then(|| source.original(kind, id))??;
        own_languages().find_map(|language| source.titles(language)?.translate(&original))
    };

    own_languages()
        .find_map(row)
        .or_else(titled)
        .or_else(|| row(Language::ENGLISH))
        .or_else(|| source.original(kind, id))
        .unwrap_or_default()
}
