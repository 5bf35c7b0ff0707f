//! A folder of `npc-titles-<language>.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{bail, Context, Result};
use archext::text::{Catalogue, Titles};
use archext::Language;

pub(super) fn read_folder(
    folder: &Path,
    catalogue: &mut Catalogue,
    warn: &mut impl FnMut(String),
) -> Result<()> {
    let mut files = BTreeMap::new();
    for path in list(folder).with_context(|| folder.display().to_string())? {
        let Some(code) = language_code(&path) else { continue };
        match code.parse::<Language>() {
            Ok(language) => {
                if let Some(other) = files.insert(language, path.clone()) {
                    bail!("{} and {} are both for {language}", other.display(), path.display());
                }
            }
            Err(cause) => warn(format!("{} is skipped: {cause}", path.display())),
        }
    }
    if files.is_empty() {
        warn(format!("{} holds no npc-titles-<language>.json", folder.display()));
    }
    for (language, path) in files {
        catalogue.set_titles(language, super::read(&path, |text| Ok(Titles::from_json(text)?))?);
    }
    Ok(())
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

fn language_code(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    Some(name.strip_prefix("npc-titles-")?.strip_suffix(".json")?.to_owned())
}
