use super::short::{ascii_text, Short};
use super::ResultCode;

/// What an AddOn's messages are filed under (§5): 1 to 16 printable ASCII characters, no space.
/// Letter case counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Prefix(Short<16>);

/// Text that is no [`Prefix`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a prefix has 1 to 16 printable ASCII characters and no space")]
#[non_exhaustive]
pub struct InvalidPrefix;

impl Prefix {
    /// Checks a prefix. For a `&str` there is also [`str::parse`].
    ///
    /// # Errors
    /// It is empty, too long, or has a byte outside `0x21..=0x7E`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, InvalidPrefix> {
        Short::new(bytes)
            .filter(|_| bytes.iter().all(u8::is_ascii_graphic))
            .map(Self)
            .ok_or(InvalidPrefix)
    }

    /// Step 3 of the relay's checks.
    pub(crate) fn from_player(bytes: &[u8]) -> Result<Self, ResultCode> {
        let prefix = Self::from_bytes(bytes).map_err(|_| ResultCode::INVALID_PREFIX)?;
        if prefix.is_reserved() {
            return Err(ResultCode::NOT_ALLOWED);
        }
        Ok(prefix)
    }

    /// Whether it starts with `AC.`, which only the server may send.
    pub fn is_reserved(&self) -> bool {
        self.as_bytes().starts_with(b"AC.")
    }

    /// The prefix as text.
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

ascii_text!(Prefix, InvalidPrefix);
