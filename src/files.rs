//! The two files that the protocol names, read from strings.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;

use serde_core::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use toml::de::DeTable;

use crate::text::Titles;
use crate::Fingerprint;

/// Why the text of a file cannot be used. `Display` gives the line and the cause, on one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct InvalidFile {
    line: Option<usize>,
    cause: String,
}

impl InvalidFile {
    /// The line at fault, from 1. `None` if the fault is something that the file lacks.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    fn at(text: &str, offset: Option<usize>, cause: impl ToString) -> Self {
        let breaks = |offset| text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Self { line: offset.map(|offset| breaks(offset) + 1), cause: cause.to_string() }
    }

    fn from_json(error: &serde_json::Error) -> Self {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let cause = if error.is_data() { cause.into() } else { format!("not plain JSON: {cause}") };
        Self { line: Some(error.line()), cause }
    }
}

impl fmt::Display for InvalidFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl Fingerprint {
    /// Reads the top-level `fingerprint` of a `tables.toml`. Needs the feature `files`.
    ///
    /// ```
    /// let fingerprint = archext::Fingerprint::from_tables_toml("fingerprint = 'sha256:0a1b'")?;
    /// assert_eq!(fingerprint.as_str(), "sha256:0a1b");
    /// # Ok::<(), archext::InvalidFile>(())
    /// ```
    ///
    /// # Errors
    /// It is not TOML, or has no valid fingerprint. §4 has a server go on without one.
    pub fn from_tables_toml(text: &str) -> Result<Self, InvalidFile> {
        let table = DeTable::parse(text).map_err(|error| {
            InvalidFile::at(text, error.span().map(|span| span.start), error.message())
        })?;
        let Some(value) = table.get_ref().get("fingerprint") else {
            return Err(InvalidFile::at(text, None, "there is no top-level `fingerprint`"));
        };
        let offset = Some(value.span().start);
        let Some(fingerprint) = value.get_ref().as_str() else {
            return Err(InvalidFile::at(text, offset, "`fingerprint` must be a string"));
        };
        Self::from_bytes(fingerprint.as_bytes())
            .map_err(|cause| InvalidFile::at(text, offset, cause))
    }
}

impl Titles {
    /// Reads an `npc-titles-<language>.json`. Needs the feature `files`.
    ///
    /// Each section is optional and may be named in any letter case. Other keys are ignored,
    /// unless the file has nothing else.
    ///
    /// ```
    /// let titles = archext::text::Titles::from_json(r#"{"titles": {"Smith": "Forgeron"}}"#)?;
    /// assert_eq!(titles.titles["Smith"], "Forgeron");
    /// # Ok::<(), archext::InvalidFile>(())
    /// ```
    ///
    /// # Errors
    /// It is not a JSON object, none of its keys is a section, a section is no object of strings,
    /// or a key has two translations.
    pub fn from_json(text: &str) -> Result<Self, InvalidFile> {
        let mut json = serde_json::Deserializer::from_str(text.trim_start_matches('\u{FEFF}'));
        let titles = json.deserialize_map(Sections).and_then(|titles| json.end().map(|()| titles));
        let cause =
            "there is no section; put the translations in `titles`, `names` or `suffixes`, \
                     as in {\"titles\": {\"Guard\": \"Garde\"}}";
        let titles = titles.map_err(|error| InvalidFile::from_json(&error))?;
        titles.ok_or_else(|| InvalidFile::at(text, None, cause))
    }
}

struct Sections;

impl<'de> Visitor<'de> for Sections {
    /// `None` if there are keys, and none is a section.
    type Value = Option<Titles>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with `titles`, `names` or `suffixes`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut titles = Titles::default();
        let (mut has_section, mut has_other_key) = (false, false);
        while let Some(key) = map.next_key::<String>()? {
            let section = match key.to_ascii_lowercase().as_str() {
                "names" => &mut titles.names,
                "titles" => &mut titles.titles,
                "suffixes" => &mut titles.suffixes,
                _ => {
                    has_other_key = true;
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            has_section = true;
            map.next_value_seed(Section(section))?;
        }
        Ok((has_section || !has_other_key).then_some(titles))
    }
}

/// Serde's own maps let the last of two equal keys win, which would lose a translation unseen.
struct Section<'a>(&'a mut BTreeMap<String, String>);

impl<'de> DeserializeSeed<'de> for Section<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Section<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object that gives each original its translation")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((original, translation)) = map.next_entry::<String, String>()? {
            if self.0.get(&original).is_some_and(|earlier| *earlier != translation) {
                return Err(A::Error::custom(format!("{original:?} has two translations")));
            }
            self.0.insert(original, translation);
        }
        Ok(())
    }
}
