//! A folder of `npc-titles-<language>.json`.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{bail, Context, Result};
use archext::text::{self, Catalogue, TextSource, Titles};
use archext::{Language, TextKind};
use serde_json::{Map, Value};

use super::texts::Texts;
use super::{excerpt, Tally, EXPORT};

/// `read` holds the languages whose titles the fallback can reach.
pub(super) fn read_folder(
    folder: &Path,
    texts: &mut Texts,
    read: &BTreeSet<Language>,
    warn: &mut impl FnMut(String),
) -> Result<()> {
    for (language, path) in find_files(folder, warn)? {
        let mut warn = |warning: String| warn(format!("{}: {warning}", path.display()));
        let titles = super::read(&path, |json| {
            let titles = Titles::from_json(json)?;
            if let Some((count, keys)) = unknown_keys(json).summary() {
                warn(format!("skipped {count} key(s) that name no section, such as {keys}"));
            }
            Ok(titles)
        })?;
        if !read.contains(&language) {
            warn(format!("nobody will read it until {language} is added to `--languages`"));
        } else if !change_a_name(&titles, language, texts) {
            warn(format!(
                "it changes no original name of an NPC or a monster; keys must match exactly, a \
                 title has no `<` or `>`, and the originals come with {EXPORT}"
            ));
        }
        texts.catalogue.set_titles(language, titles);
    }
    Ok(())
}

fn find_files(folder: &Path, warn: &mut impl FnMut(String)) -> Result<BTreeMap<Language, PathBuf>> {
    let mut files = BTreeMap::new();
    for path in list(folder).with_context(|| folder.display().to_string())? {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let code = name.strip_prefix("npc-titles-").and_then(|rest| rest.strip_suffix(".json"));
        match code.map(str::parse::<Language>) {
            Some(Ok(language)) => {
                if let Some(other) = files.insert(language, path.clone()) {
                    bail!("{} and {} are both for {language}", other.display(), path.display());
                }
            }
            Some(Err(cause)) => warn(format!("{} is skipped: {cause}", path.display())),
            None if name.contains("title") && name.contains(".json") => warn(format!(
                "{} is skipped: it is not named npc-titles-<language>.json",
                path.display()
            )),
            None => {}
        }
    }
    if files.is_empty() {
        warn(format!("{} holds no npc-titles-<language>.json", folder.display()));
    }
    Ok(files)
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

/// The top-level keys that are neither a section nor, by their leading `_`, a note.
fn unknown_keys(json: &str) -> Tally {
    let is_section =
        |key: &str| ["titles", "names", "suffixes"].iter().any(|it| it.eq_ignore_ascii_case(key));
    let object: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
    let mut unknown = Tally::default();
    for key in object.keys().filter(|key| !is_section(key) && !key.starts_with('_')) {
        unknown.add(|| excerpt(key));
    }
    unknown
}

fn change_a_name(titles: &Titles, language: Language, texts: &Texts) -> bool {
    let source = Untranslated { originals: &texts.catalogue, titles };
    let is_changed = |&(kind, id): &(TextKind, u32)| {
        Some(text::resolve(&source, language, kind, id)) != source.original(kind, id)
    };
    texts.named.iter().any(is_changed)
}

/// A source in which only the titles can change a name.
struct Untranslated<'a> {
    originals: &'a Catalogue,
    titles: &'a Titles,
}

impl TextSource for Untranslated<'_> {
    fn translation(&self, _: TextKind, _: u32, _: Language) -> Option<Cow<'_, str>> {
        None
    }

    fn original(&self, kind: TextKind, id: u32) -> Option<Cow<'_, str>> {
        self.originals.original(kind, id)
    }

    fn titles(&self, _: Language) -> Option<&Titles> {
        Some(self.titles)
    }
}
