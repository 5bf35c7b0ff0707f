use alloc::string::String;
use core::fmt;

use super::short::ascii_text;

/// Identifies one export of the client's value tables (§4): 1 to 128 printable ASCII characters,
/// no space. Fingerprints compare without letter case.
#[derive(Clone)]
pub struct Fingerprint(String);

/// Text that is no [`Fingerprint`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a fingerprint has 1 to 128 printable ASCII characters and no space")]
#[non_exhaustive]
pub struct InvalidFingerprint;

impl Fingerprint {
    /// Checks a fingerprint. For a `&str` there is also [`str::parse`].
    ///
    /// # Errors
    /// It is empty, too long, or has a byte outside `0x21..=0x7E`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, InvalidFingerprint> {
        if !(1..=128).contains(&bytes.len()) || !bytes.iter().all(u8::is_ascii_graphic) {
            return Err(InvalidFingerprint);
        }
        Ok(Self(bytes.iter().copied().map(char::from).collect()))
    }

    /// The fingerprint as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl PartialEq for Fingerprint {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl Eq for Fingerprint {}

ascii_text!(Fingerprint, InvalidFingerprint);

/// How the client's value tables compare with the server's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tables {
    /// Both have the same fingerprint.
    Same,
    /// The client's tables are out of date, which §4 asks it to log.
    Different,
    /// The server announced no fingerprint.
    NoneAnnounced,
    /// The server announced one, and the client has none.
    NoneLocal,
}

impl Tables {
    pub(crate) fn compare(announced: Option<&Fingerprint>, local: Option<&Fingerprint>) -> Self {
        match (announced, local) {
            (None, _) => Self::NoneAnnounced,
            (_, None) => Self::NoneLocal,
            _ if announced == local => Self::Same,
            _ => Self::Different,
        }
    }
}

impl fmt::Display for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Same => "same",
            Self::Different => "different",
            Self::NoneAnnounced => "none announced",
            Self::NoneLocal => "none local",
        })
    }
}
