use alloc::borrow::Cow;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;

/// One language's translations of the parts of NPC and monster names, as
/// `npc-titles-<language>.json` holds them.
///
/// Matching is exact, on the original text. A whole name in `names` wins. Otherwise, in
/// `<Title> Rest`, `Title` is looked up in `titles` and `Rest` in `suffixes`, and a part that is
/// not found stays as it is. An entry that changes nothing counts as missing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Titles {
    /// Whole names.
    pub names: BTreeMap<String, String>,
    /// What stands between `<` and `>`.
    pub titles: BTreeMap<String, String>,
    /// What follows the title, trimmed.
    pub suffixes: BTreeMap<String, String>,
}

impl Titles {
    /// `None` if no part changes, so that the fallback goes on.
    pub(super) fn translate(&self, original: &str) -> Option<Cow<'_, str>> {
        if let Some(name) = find(&self.names, original) {
            return Some(name.into());
        }
        let (title, rest) = original.strip_prefix('<')?.split_once('>')?;
        let rest = rest.trim();
        let (title, rest) = match (find(&self.titles, title), find(&self.suffixes, rest)) {
            (None, None) => return None,
            (new_title, new_rest) => (new_title.unwrap_or(title), new_rest.unwrap_or(rest)),
        };
        let space = if rest.is_empty() { "" } else { " " };
        Some(format!("<{title}>{space}{rest}").into())
    }
}

fn find<'a>(section: &'a BTreeMap<String, String>, key: &str) -> Option<&'a str> {
    section.get(key).map(String::as_str).filter(|&text| !text.is_empty() && text != key)
}
