use alloc::string::String;
use alloc::vec::Vec;

use super::short::{ascii_text, Short};

/// A BCP 47 language code in normal form (§6).
///
/// ```
/// let language: archext::Language = " ZH_hans_cn ".parse()?;
/// assert_eq!(language.as_str(), "zh-Hans-CN");
/// assert_eq!(language.base().as_str(), "zh");
/// # Ok::<(), archext::InvalidLanguage>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Language(Short<16>);

/// Text that is no [`Language`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a language is a code of at most 16 bytes such as `fr`, `pt-BR` or `zh-Hans-CN`")]
#[non_exhaustive]
pub struct InvalidLanguage;

impl Language {
    /// `en`, the last translation that the fallback tries.
    pub const ENGLISH: Self = Self(Short::pair(*b"en"));

    /// Checks and normalises a code. For a `&str` there is also [`str::parse`].
    ///
    /// # Errors
    /// Once trimmed it is not 2 or 3 letters and then subtags of 2 to 8 letters or digits, joined
    /// by `-` or `_`, in at most 16 bytes.
    pub fn from_bytes(code: &[u8]) -> Result<Self, InvalidLanguage> {
        let mut code = Short::new(code.trim_ascii()).ok_or(InvalidLanguage)?;
        for byte in code.as_bytes_mut() {
            *byte = if *byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
        }
        for (position, subtag) in code.as_bytes_mut().split_mut(|&byte| byte == b'-').enumerate() {
            let letters = subtag.iter().all(u8::is_ascii_alphabetic);
            let alphanumeric = subtag.iter().all(u8::is_ascii_alphanumeric);
            match (position, subtag.len()) {
                (0, 2..=3) if letters => {}
                (1.., 2) if letters => subtag.make_ascii_uppercase(),
                (1.., 4) if letters => subtag[0].make_ascii_uppercase(),
                (1.., 2..=8) if alphanumeric => {}
                _ => return Err(InvalidLanguage),
            }
        }
        Ok(Self(code))
    }

    /// The first subtag: `fr` for `fr-CA`.
    #[must_use]
    pub fn base(self) -> Self {
        let first = self.as_bytes().split(|&byte| byte == b'-').next();
        first.and_then(Short::new).map_or(self, Self)
    }

    /// The code as text.
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// Reads field 17, leaving out malformed codes. No server offers more than 256, and a longer
    /// list would take several times its bytes in memory.
    pub(crate) fn parse_list(list: &[u8]) -> Vec<Self> {
        list.split(|&byte| byte == b';').flat_map(Self::from_bytes).take(256).collect()
    }

    /// Writes field 17.
    pub(crate) fn join(list: &[Self]) -> String {
        list.iter().map(Self::as_str).collect::<Vec<_>>().join(";")
    }
}

ascii_text!(Language, InvalidLanguage);
