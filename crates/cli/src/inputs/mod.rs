//! A server's languages and files, from the command line to a [`Config`].

mod foreign;
mod header;
mod mariadb;
mod record;
mod sheet;
mod texts;
mod titles;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{bail, Context, Result};
use archext::server::Config;
use archext::text::{Catalogue, Titles};
use archext::{Fingerprint, Language};

use texts::Texts;

/// How far SAY reaches in the game.
pub(crate) const VIEW_RADIUS: f64 = 8000.0;

/// Where messages send those whose own export falls short.
const EXPORT: &str = "the query export-texts.sql (see docs/texts.md)";

const SAMPLE_TEXTS: &str = include_str!("sample/texts.csv");
const SAMPLE_TITLES: &str = include_str!("sample/npc-titles-fr.json");

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Inputs {
    /// The server's language, for players who wish for none that is offered
    #[arg(long, value_name = "CODE", default_value = "fr")]
    language: Language,
    /// The languages that the server offers, separated by `;` or `,`
    #[arg(long, value_name = "CODES", default_value = "en;fr;de;es;pt-BR;ko;ja;zh-CN")]
    #[arg(value_parser = parse_languages)]
    languages: Box<[Language]>,
    /// An export of `localized_text`, as CSV or tab-separated [default: a small sample]
    #[arg(long, value_name = "FILE")]
    texts: Option<PathBuf>,
    /// What wrote that file, where its backslashes or quotes leave a doubt
    #[arg(long, value_name = "PROGRAM", requires = "texts", ignore_case = true)]
    texts_from: Option<Origin>,
    /// A folder that holds npc-titles-<language>.json
    #[arg(long, value_name = "DIR")]
    #[allow(rustdoc::invalid_html_tags, reason = "this is the help text")]
    titles: Option<PathBuf>,
    /// A folder that holds tables.toml, whose fingerprint the server announces
    #[arg(long, value_name = "DIR")]
    tables: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Origin {
    /// `mariadb --batch` or `INTO OUTFILE`: a backslash starts an escape
    Mariadb,
    /// A spreadsheet or an editor: a backslash is itself, and quotes enclose a cell
    Spreadsheet,
}

impl Inputs {
    /// Reads the files. `warn` gets one line for each thing that was left out.
    pub(crate) fn load(&self, mut warn: impl FnMut(String)) -> Result<Config> {
        let mut config = Config::default();
        config.default_language = self.language;
        config.languages = self.languages.to_vec();
        config.texts = Arc::new(self.catalogue(&mut warn)?);
        config.tables_fingerprint =
            self.tables.as_deref().and_then(|folder| fingerprint_or_warn(folder, warn));
        Ok(config)
    }

    fn catalogue(&self, warn: &mut impl FnMut(String)) -> Result<Catalogue> {
        let applied = self.languages.iter().chain([&self.language]);
        let read = applied.flat_map(|&language| [language, language.base()]).collect();
        let mut texts = match &self.texts {
            Some(path) => {
                let texts = read_bytes(path, |bytes| {
                    foreign::refuse(bytes)?;
                    Texts::parse(&decode(bytes)?, self.texts_from)
                })?;
                texts.warn(&read, |warning| warn(format!("{}: {warning}", path.display())));
                texts
            }
            None => Texts::parse(SAMPLE_TEXTS, None)?,
        };
        match (&self.titles, &self.texts) {
            (Some(folder), _) => titles::read_folder(folder, &mut texts, &read, warn)?,
            (None, None) => {
                texts.catalogue.set_titles("fr".parse()?, Titles::from_json(SAMPLE_TITLES)?);
            }
            (None, Some(_)) => {}
        }
        Ok(texts.catalogue)
    }
}

/// Counts the cases for one warning, and keeps the first few as examples.
#[derive(Default)]
struct Tally {
    count: usize,
    examples: BTreeSet<String>,
}

impl Tally {
    const EXAMPLES: usize = 5;

    fn add(&mut self, example: impl FnOnce() -> String) {
        self.count += 1;
        if self.examples.len() < Self::EXAMPLES {
            self.examples.insert(example());
        }
    }

    fn summary(&self) -> Option<(usize, String)> {
        let examples = Vec::from_iter(self.examples.iter().map(String::as_str));
        (self.count > 0).then(|| (self.count, examples.join(", ")))
    }
}

/// A file's own words, short and escaped enough for a one-line message.
fn excerpt(words: &str) -> String {
    format!("{:?}", words.chars().take(40).collect::<String>())
}

/// The fingerprint in a folder's `tables.toml`. A warning names the file, the line and the cause.
pub(crate) fn fingerprint_or_warn(folder: &Path, warn: impl FnOnce(String)) -> Option<Fingerprint> {
    let found = read(&folder.join("tables.toml"), |text| Ok(Fingerprint::from_tables_toml(text)?));
    found.map_err(|error| warn(format!("{error:#}; going on with no fingerprint"))).ok()
}

/// Parses a file of Unicode text, and puts its name before any error.
pub(crate) fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    read_bytes(path, |bytes| parse(&decode(bytes)?))
}

fn read_bytes<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = fs::read(path).map_err(Into::into);
    bytes.and_then(|bytes| parse(&bytes)).with_context(|| path.display().to_string())
}

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let damage = if malformed { text.find(char::REPLACEMENT_CHARACTER) } else { None };
    if let Some(offset) = damage {
        let line = line_at(&text, offset);
        bail!("line {line}: the text is not Unicode; save the file as UTF-8");
    }
    // UTF-16 with no byte order mark is well-formed UTF-8, full of NULs.
    if let Some(offset) = text.find('\0') {
        let line = line_at(&text, offset);
        bail!("line {line}: there is a NUL character; remove it, or save the file as UTF-8");
    }
    Ok(text)
}

/// The line of a byte, from 1, whether lines end in LF, CRLF or CR.
fn line_at(text: &str, offset: usize) -> usize {
    let before = &text[..offset];
    1 + before.matches(['\r', '\n']).count() - before.matches("\r\n").count()
}

fn parse_languages(list: &str) -> Result<Box<[Language]>, String> {
    let mut languages = Vec::new();
    for code in list.split([';', ',']).filter(|code| !code.trim().is_empty()) {
        let language = code.parse().map_err(|cause| format!("{code:?}: {cause}"))?;
        if !languages.contains(&language) {
            languages.push(language);
        }
    }
    if languages.is_empty() {
        return Err("name at least one language".into());
    }
    Ok(languages.into())
}
