//! A small game's texts, and the fallback of §6 over them.

use super::language::base;

pub const KINDS: [&str; 9] = [
    "npc_name",
    "monster_name",
    "item_name",
    "item_desc",
    "quest_name",
    "quest_desc",
    "skill_name",
    "region_name",
    "npc_dialog",
];

/// Ids from here on have no text at all.
pub const IDS: u32 = 128;

/// The four low bits of an id say which of these it has a row in.
pub const TRANSLATED: [&str; 4] = ["fr-CA", "fr", "pt", "en"];

/// The next three bits pick its original.
const ORIGINALS: [&str; 8] = [
    "",
    "Old Well",
    "<Ferryman>Eloi",
    "<Ferryman>  North Gate ",
    "<Smith> North Gate",
    "<Smith> Eloi",
    "<Ferryman North Gate",
    "<Guard> North Gate",
];

/// Language, section, key and translation.
pub const TITLES: [[&str; 4]; 7] = [
    ["fr", "names", "Old Well", "Vieux puits"],
    ["fr", "names", "<Guard> North Gate", "Le guet"],
    ["fr", "titles", "Ferryman", "Passeur"],
    ["fr", "titles", "Guard", "Garde"],
    ["fr", "suffixes", "North Gate", "Porte nord"],
    ["fr-CA", "titles", "Ferryman", "Traversier"],
    ["pt", "suffixes", "Eloi", "Elói"],
];

pub fn row(kind: &str, id: u32, language: &str) -> Option<String> {
    let bit = TRANSLATED.iter().position(|&code| code == language)?;
    (id < IDS && id >> bit & 1 == 1).then(|| format!("{kind} nº{id} in {language}"))
}

pub fn original(id: u32) -> &'static str {
    ORIGINALS.get(id as usize / 16).unwrap_or(&"")
}

fn titled(original: &str, language: &str) -> Option<String> {
    let find = |section, key| {
        TITLES.iter().find(|entry| entry[..3] == [language, section, key]).map(|entry| entry[3])
    };
    if let Some(name) = find("names", original) {
        return Some(name.to_owned());
    }
    let (title, rest) = original.strip_prefix('<')?.split_once('>')?;
    let rest = rest.trim();
    match (find("titles", title), find("suffixes", rest)) {
        (None, None) => None,
        (new, suffix) => Some(format!("<{}> {}", new.unwrap_or(title), suffix.unwrap_or(rest))),
    }
}

/// The step of the fallback that has the text, and the text.
pub fn resolve(language: &str, kind: &str, id: u32) -> (&'static str, String) {
    let has_titles = kind == "npc_name" || kind == "monster_name";
    let titled = |language| titled(original(id), language).filter(|_| has_titles);
    let steps = [
        ("exact row", row(kind, id, language)),
        ("base row", row(kind, id, base(language))),
        ("exact titles", titled(language)),
        ("base titles", titled(base(language))),
        ("English row", row(kind, id, "en")),
        ("original", Some(original(id).to_owned()).filter(|text| !text.is_empty())),
    ];
    let found = steps.into_iter().find_map(|(step, text)| Some((step, text?)));
    found.unwrap_or(("no text", String::new()))
}
