//! From the files that a `.toc` or an `.xml` lists to the Lua that is loaded.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure, Context, Result};
use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::{BytesStart, Event};
use quick_xml::Reader;

use crate::output;

/// Includes that fan out could otherwise list more files than any disk has.
const MAX_FILES: usize = 10_000;
const MAX_INCLUDE_DEPTH: usize = 100;

pub(super) struct Script {
    pub(super) name: String,
    pub(super) source: Vec<u8>,
}

impl Script {
    /// The bytes that the file has, in whatever encoding, but for a byte order mark.
    pub(super) fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let bytes = fs::read(path).with_context(|| name.clone())?;
        let source = match Encoding::for_bom(&bytes) {
            None => bytes,
            Some((encoding, mark)) if encoding == UTF_8 => bytes[mark..].into(),
            Some((encoding, _)) => {
                output::warn(format_args!(
                    "{name}: the game does not read UTF-16; save it as UTF-8"
                ));
                encoding.decode(&bytes).0.into_owned().into()
            }
        };
        Ok(Self { name, source })
    }
}

/// Collects one AddOn's scripts.
pub(super) struct Collector<'a> {
    /// The folders that a listed file must be in, with links resolved.
    roots: &'a [PathBuf],
    /// The `.xml` files that are being read, outermost first, each with its links resolved.
    includes: Vec<(PathBuf, PathBuf)>,
    listed: usize,
    pub(super) scripts: Vec<Script>,
}

impl<'a> Collector<'a> {
    pub(super) fn new(roots: &'a [PathBuf]) -> Self {
        Self { roots, includes: Vec::new(), listed: 0, scripts: Vec::new() }
    }

    /// Adds a file as `list` names it: relative to its own folder, as on Windows.
    pub(super) fn add_listed(&mut self, list: &Path, entry: &str) -> Result<()> {
        self.listed += 1;
        ensure!(self.listed <= MAX_FILES, "it lists over {MAX_FILES} files");
        let found = self.resolve(folder_of(list), entry);
        self.add(&found.with_context(|| format!("{} lists {entry}", list.display()))?)
    }

    pub(super) fn add(&mut self, path: &Path) -> Result<()> {
        if has_extension(path, "xml") {
            return self.add_xml(path);
        }
        self.scripts.push(Script::read(path)?);
        Ok(())
    }

    fn resolve(&self, folder: &Path, entry: &str) -> Result<PathBuf> {
        const OUTSIDE: &str = "it is outside the folders that were named";
        ensure!(!entry.starts_with(['/', '\\']) && !entry.contains(':'), OUTSIDE);
        let mut path = folder.to_owned();
        for part in entry.split(['/', '\\']).filter(|part| !["", "."].contains(part)) {
            path = child(&path, part.as_ref()).context("there is no such file")?;
        }
        let real = path.canonicalize()?;
        ensure!(self.roots.iter().any(|root| real.starts_with(root)), OUTSIDE);
        ensure!(real.is_file(), "it is no file");
        Ok(path)
    }

    fn add_xml(&mut self, path: &Path) -> Result<()> {
        let (text, real) = (read_text(path)?, path.canonicalize()?);
        if let Some(start) = self.includes.iter().position(|(_, other)| *other == real) {
            let chain = self.includes[start..].iter().map(|(path, _)| path.as_path()).chain([path]);
            let chain: Vec<_> = chain.map(Path::to_string_lossy).collect();
            bail!("its includes form a cycle: {}", chain.join(" > "));
        }
        ensure!(
            self.includes.len() < MAX_INCLUDE_DEPTH,
            "its includes are over {MAX_INCLUDE_DEPTH} deep"
        );
        self.includes.push((path.into(), real));
        for entry in xml_entries(path, &text)? {
            self.add_listed(path, &entry)?;
        }
        self.includes.pop();
        Ok(())
    }
}

/// The `file` of each `<Script>` and `<Include>`.
fn xml_entries(path: &Path, text: &str) -> Result<Vec<String>> {
    let (mut reader, mut entries) = (Reader::from_str(text), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    let place = |offset: u64| {
        let before = text.get(..offset as usize).unwrap_or(text).replace("\r\n", "\n");
        format!("{}:{}", path.display(), 1 + before.matches(['\r', '\n']).count())
    };
    // `None` until the first element.
    let mut depth = None;
    loop {
        let event = reader.read_event();
        let at = reader.buffer_position();
        match event.map_err(|cause| anyhow!("{}: {cause}", place(reader.error_position())))? {
            Event::Start(tag) => {
                *depth.get_or_insert(0) += 1;
                let name = tag.local_name();
                if [&b"Script"[..], b"Include"]
                    .iter()
                    .any(|it| it.eq_ignore_ascii_case(name.as_ref()))
                {
                    match file_attribute(&tag).with_context(|| place(at))? {
                        Some(file) => entries.push(file),
                        None => output::warn(
                            place(at) + ": this element has no `file`, so it is skipped",
                        ),
                    }
                }
            }
            Event::End(_) => depth = depth.map(|depth| depth - 1),
            Event::Eof if depth == Some(0) => return Ok(entries),
            Event::Eof => bail!("{}: the file ends with no whole XML document", place(at)),
            _ => {}
        }
    }
}

fn file_attribute(tag: &BytesStart<'_>) -> Result<Option<String>> {
    for attribute in tag.attributes() {
        let attribute = attribute?;
        if attribute.key.as_ref().eq_ignore_ascii_case(b"file") {
            let raw = String::from_utf8_lossy(&attribute.value);
            return Ok(Some(quick_xml::escape::unescape(&raw)?.trim().into()));
        }
    }
    Ok(None)
}

/// A title or a comment in another encoding than Unicode does no harm.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| path.display().to_string())?;
    Ok(UTF_8.decode(&bytes).0.into())
}

/// The entry of a folder that has this name, in this letter case or else in another.
pub(super) fn child(folder: &Path, name: &OsStr) -> Option<PathBuf> {
    let folded = |name: &OsStr| name.to_string_lossy().to_lowercase();
    let is_named = |path: &PathBuf| path.file_name().is_some_and(|it| folded(it) == folded(name));
    let exact = Some(folder.join(name)).filter(|path| path.exists());
    exact.or_else(|| children(folder).ok()?.into_iter().find(is_named))
}

/// In alphabetical order, whatever their letter case.
pub(super) fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(Path::new(".").join(folder))?;
    let paths = entries.map(|entry| Ok(folder.join(entry?.file_name())));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.sort_by_cached_key(|path| (path.to_string_lossy().to_lowercase(), path.clone()));
    Ok(paths)
}

/// Empty for a file of the working folder, so that messages show paths as they were given.
pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

pub(super) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
}
