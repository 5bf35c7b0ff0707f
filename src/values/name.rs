use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::str::FromStr;

use super::short::Short;
use super::Escaped;

/// What Windows-1252 has at 0x80 to 0x9F. Every other byte is its own code point.
const WINDOWS_1252_UPPER: [char; 32] = [
    '€', '\u{81}', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\u{8D}', 'Ž', '\u{8F}',
    '\u{90}', '‘', '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\u{9D}', 'ž', 'Ÿ',
];

/// A character's name: 1 to 48 bytes of Windows-1252.
///
/// Names compare, sort and hash as whispers match them, without letter case but with accents, so
/// a map keyed by `Name` is a correct name index. `Display` escapes control characters.
///
/// ```
/// use archext::Name;
///
/// let name: Name = "Zoé".parse()?;
/// assert_eq!(name.as_bytes(), b"Zo\xE9");
/// assert_eq!(name, "ZOÉ".parse()?);
/// assert_ne!(name, "Zoe".parse()?);
/// # Ok::<(), archext::InvalidName>(())
/// ```
#[derive(Clone, Copy)]
pub struct Name(Short<48>);

/// Text that no character can be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidName {
    /// It is empty or too long.
    #[error("a name has 1 to 48 characters")]
    Length,
    /// It has a NUL, or a character that Windows-1252 lacks.
    #[error("a name is written in Windows-1252 and cannot hold {0:?}")]
    Character(char),
}

impl Name {
    /// Reads Windows-1252 bytes, up to the first NUL. For UTF-8 text use [`str::parse`].
    ///
    /// # Errors
    /// There are none, or more than 48.
    pub fn from_windows_1252(bytes: &[u8]) -> Result<Self, InvalidName> {
        let before_nul = bytes.split(|&byte| byte == 0).next();
        before_nul.and_then(Short::new).map(Self).ok_or(InvalidName::Length)
    }

    /// Reads a field that may be empty. An overlong name must not pass for none, which would be the
    /// server speaking.
    pub(crate) fn optional(bytes: &[u8]) -> Result<Option<Self>, InvalidName> {
        (!bytes.is_empty()).then(|| Self::from_windows_1252(bytes)).transpose()
    }

    /// The name in Windows-1252, as its owner spells it.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// The name in UTF-8, not escaped.
    pub fn to_utf8(&self) -> String {
        self.as_bytes().iter().map(|&byte| decode(byte)).collect()
    }

    fn without_case(&self) -> impl Iterator<Item = u8> + '_ {
        self.as_bytes().iter().map(|&byte| lowercase(byte))
    }
}

fn decode(byte: u8) -> char {
    match byte {
        0x80..=0x9F => WINDOWS_1252_UPPER[usize::from(byte - 0x80)],
        _ => char::from(byte),
    }
}

fn encode(character: char) -> Result<u8, InvalidName> {
    let own_code_point = u8::try_from(character).ok().filter(|&byte| byte != 0);
    own_code_point
        .into_iter()
        .chain(0x80..=0x9F)
        .find(|&byte| decode(byte) == character)
        .ok_or(InvalidName::Character(character))
}

/// Each byte in lower case. Matching a name by this table, and first by its exact bytes, takes 7%
/// off a short whisper.
const LOWERCASE: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < table.len() {
        table[index] = match index as u8 {
            byte @ (b'A'..=b'Z' | 0xC0..=0xD6 | 0xD8..=0xDE) => byte + 0x20,
            byte @ (0x8A | 0x8C | 0x8E) => byte + 0x10, // Š Œ Ž
            0x9F => 0xFF,                               // Ÿ
            byte => byte,
        };
        index += 1;
    }
    table
};

fn lowercase(byte: u8) -> u8 {
    LOWERCASE[usize::from(byte)]
}

impl FromStr for Name {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        // One more than fits is enough to refuse a text of any length.
        let bytes = text.chars().take(49).map(encode).collect::<Result<Vec<_>, _>>()?;
        Self::from_windows_1252(&bytes)
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.without_case().eq(other.without_case())
    }
}

impl Eq for Name {}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.without_case().cmp(other.without_case())
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.as_bytes().len());
        self.without_case().for_each(|byte| state.write_u8(byte));
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Escaped(self.to_utf8().as_bytes()).to_string())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_utf8().fmt(f)
    }
}
