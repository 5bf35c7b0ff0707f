//! From the paths that were named to AddOns.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{bail, ensure, Context, Result};

use super::files::{child, children, folder_of, has_extension, read_text, Collector, Script};
use crate::output;

pub(super) struct AddOn {
    pub(super) name: String,
    /// Lua and XML files that were named one after another, with no `.toc`.
    pub(super) is_loose: bool,
    /// The `##` lines, by their keys in lower case.
    pub(super) fields: BTreeMap<String, String>,
    /// An AddOn whose files cannot be read fails when it is loaded, and the others go on.
    pub(super) scripts: Result<Vec<Script>>,
}

enum Source {
    Toc(PathBuf),
    Loose(PathBuf),
}

impl AddOn {
    /// The entries of these fields, which are separated by commas.
    pub(super) fn list(&self, keys: &[&str]) -> Vec<&str> {
        let values = keys.iter().filter_map(|&key| self.fields.get(key));
        let entries = values.flat_map(|value| value.split(',')).map(str::trim);
        entries.filter(|entry| !entry.is_empty()).collect()
    }

    fn from_toc(toc: &Path, roots: &[PathBuf]) -> Result<Self> {
        let (text, mut fields, mut entries) = (read_text(toc)?, BTreeMap::new(), Vec::new());
        for line in text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()) {
            if let Some((key, value)) = line.strip_prefix("##").and_then(|it| it.split_once(':')) {
                let field: &mut String = fields.entry(key.trim().to_lowercase()).or_default();
                // A list may go on over several lines.
                field.extend([if field.is_empty() { "" } else { ", " }, value.trim()]);
            } else if !line.starts_with('#') {
                entries.push(line);
            }
        }
        let mut collector = Collector::new(roots);
        let listed = entries.iter().try_for_each(|entry| collector.add_listed(toc, entry));
        // The game calls an AddOn as its folder is spelled.
        let folder = folder_name(folder_of(toc))?;
        let name = Some(folder).filter(|it| it.to_lowercase() == stem(toc).to_lowercase());
        let scripts = listed.map(|()| collector.scripts);
        Ok(Self { name: name.unwrap_or(stem(toc)), is_loose: false, fields, scripts })
    }
}

/// The AddOns at these paths, in their order.
pub(super) fn read(paths: &[PathBuf]) -> Result<Rc<[AddOn]>> {
    let (mut sources, mut roots) = (Vec::new(), Vec::new());
    for path in paths {
        let mut add = || {
            let found = sources_at(path)?;
            let files = found.iter().map(|(Source::Toc(file) | Source::Loose(file))| file);
            for folder in files.map(|file| folder_of(file)).chain(path.is_dir().then_some(&**path))
            {
                roots.push(Path::new(".").join(folder).canonicalize()?);
            }
            sources.extend(found);
            anyhow::Ok(())
        };
        add().with_context(|| path.display().to_string())?;
    }

    let (mut addons, mut tocs) = (Vec::<AddOn>::new(), BTreeMap::new());
    for source in sources {
        match source {
            Source::Toc(toc) => {
                let (addon, real) = (AddOn::from_toc(&toc, &roots)?, toc.canonicalize()?);
                match tocs.insert(addon.name.to_lowercase(), real.clone()) {
                    None => addons.push(addon),
                    Some(other) => ensure!(other == real, "two AddOns are called {}", addon.name),
                }
            }
            Source::Loose(file) => {
                let mut collector = Collector::new(&roots);
                collector.add(&file).with_context(|| format!("cannot load {}", file.display()))?;
                match addons.last_mut() {
                    Some(AddOn { is_loose: true, scripts: Ok(scripts), .. }) => {
                        scripts.extend(collector.scripts);
                    }
                    _ => {
                        let (fields, scripts) = (BTreeMap::new(), Ok(collector.scripts));
                        addons.push(AddOn { name: stem(&file), is_loose: true, fields, scripts });
                    }
                }
            }
        }
    }
    Ok(addons.into())
}

fn sources_at(path: &Path) -> Result<Vec<Source>> {
    if !path.metadata()?.is_dir() {
        let source = if has_extension(path, "toc") { Source::Toc } else { Source::Loose };
        return Ok(vec![source(path.into())]);
    }
    if let Some(toc) = own_toc(path)? {
        return Ok(vec![Source::Toc(toc)]);
    }
    if let Some(advice) = misnamed_toc(path)? {
        bail!(advice);
    }
    let mut sources = Vec::new();
    for folder in children(path)?.into_iter().filter(|child| child.is_dir()) {
        if let Some(toc) = own_toc(&folder)? {
            sources.push(Source::Toc(toc));
        } else if let Some(advice) = misnamed_toc(&folder)? {
            output::warn(format_args!("{} is skipped: {advice}", folder.display()));
        }
    }
    ensure!(!sources.is_empty(), "it holds no AddOn, which is a folder Name with a file Name.toc");
    Ok(sources)
}

fn own_toc(folder: &Path) -> Result<Option<PathBuf>> {
    Ok(child(folder, format!("{}.toc", folder_name(folder)?).as_ref()).filter(|toc| toc.is_file()))
}

fn misnamed_toc(folder: &Path) -> Result<Option<String>> {
    let name = folder_name(folder)?;
    Ok(children(folder)?.into_iter().find(|child| has_extension(child, "toc")).map(|toc| {
        format!("the game looks for {name}.toc; rename the folder, or name {}", toc.display())
    }))
}

/// Also for a path such as `.`, which does not spell it.
fn folder_name(folder: &Path) -> Result<String> {
    let real = Path::new(".").join(folder).canonicalize()?;
    Ok(folder.file_name().or(real.file_name()).unwrap_or_default().to_string_lossy().into())
}

fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into()
}
