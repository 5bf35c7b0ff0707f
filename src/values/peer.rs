//! What the two ends of a connection say about themselves.

use alloc::string::{String, ToString};
use core::fmt;

use super::{cut, Escaped};

/// Which of the game's two connections this is. Each negotiates on its own (§4).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Negotiation and language only.
    Login,
    /// AddOn messages and texts as well.
    World,
}

/// A version of the extension protocol (§4).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// Peers with different major versions are granted nothing.
    pub major: u16,
    /// A minor version only adds optional fields and operations.
    pub minor: u16,
}

impl Version {
    /// The version that this crate speaks.
    pub const CURRENT: Self = Self { major: 1, minor: 2 };

    /// Whether it has the major version of [`CURRENT`](Self::CURRENT).
    pub fn is_compatible(self) -> bool {
        self.major == Self::CURRENT.major
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// A program's name and version, such as `ArchRust 0.3.0`. The wire carries 64 bytes of it.
///
/// `Display` escapes control characters, since a peer chose them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Software(String);

impl Software {
    const MAX_LEN: usize = 64;

    /// The text, not escaped.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn from_peer(bytes: &[u8]) -> Self {
        let kept = bytes.get(..Self::MAX_LEN).unwrap_or(bytes);
        Self(String::from_utf8_lossy(kept).into_owned())
    }

    pub(crate) fn to_wire(&self) -> &[u8] {
        cut(&self.0, Self::MAX_LEN).as_bytes()
    }
}

impl From<&str> for Software {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Software {
    fn from(text: String) -> Self {
        Self(text)
    }
}

/// This crate's own name and version.
impl Default for Software {
    fn default() -> Self {
        concat!("archext ", env!("CARGO_PKG_VERSION")).into()
    }
}

impl fmt::Display for Software {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Escaped(self.0.as_bytes()).to_string())
    }
}
