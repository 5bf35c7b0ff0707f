//! Capability lists, and how each side of §4 narrows them.

use alloc::collections::BTreeMap;
use alloc::string::String;
use core::fmt;
use core::str::FromStr;

/// Named capabilities, each with the highest version known. Knowing version N means knowing 1 to N.
///
/// The default is all that this crate implements. `Display` writes the list as the wire has it.
///
/// ```
/// use archext::Capabilities;
///
/// let relay_only = "addon-msg/1".parse::<Capabilities>()?;
/// assert_eq!(relay_only.version(Capabilities::ADDON_MSG), Some(1));
/// assert_eq!(relay_only.version(Capabilities::LANGUAGE), None);
/// assert_eq!(Capabilities::default().to_string(), "addon-msg/1;client-tables/1;language/1");
/// # Ok::<(), archext::InvalidCapabilities>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Capabilities(BTreeMap<String, u32>);

/// Text that is no list of [`Capabilities`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("capabilities are `name/version` entries joined by `;`, as in `addon-msg/1;language/1`")]
#[non_exhaustive]
pub struct InvalidCapabilities;

impl Capabilities {
    /// AddOn messages (§5).
    pub const ADDON_MSG: &str = "addon-msg";
    /// The tables fingerprint (§4).
    pub const CLIENT_TABLES: &str = "client-tables";
    /// The connection's language and localised texts (§6).
    pub const LANGUAGE: &str = "language";

    /// No capability at all.
    pub const NONE: Self = Self(BTreeMap::new());

    /// The version of the capability, if it is in the list.
    pub fn version(&self, name: &str) -> Option<u32> {
        self.0.get(name).copied()
    }

    /// Whether the capability is in the list, at any version.
    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The names and versions, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u32)> {
        self.0.iter().map(|(name, &version)| (name.as_str(), version))
    }

    pub(crate) fn insert(&mut self, name: &str, version: u32) {
        self.0.insert(name.into(), version);
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// What a server with these capabilities grants: those of both, at the lower version.
    pub(crate) fn grant(&self, asked: &[u8]) -> Self {
        let lower = |(name, version): (_, u32)| Some((name, version.min(self.version(name)?)));
        Self::highest(entries(asked).filter_map(lower))
    }

    /// What a client that asked for these keeps of an answer. A version that it does not know is
    /// dropped rather than lowered, since the server will behave as it said.
    pub(crate) fn accept(&self, granted: &[u8]) -> Self {
        let mut kept = Self::highest(entries(granted).filter(|(name, _)| self.contains(name)));
        kept.0.retain(|name, version| Some(*version) <= self.version(name));
        kept
    }

    fn highest<'a>(entries: impl Iterator<Item = (&'a str, u32)>) -> Self {
        let mut versions = BTreeMap::new();
        for (name, version) in entries {
            let highest = versions.entry(name).or_insert(version);
            *highest = version.max(*highest);
        }
        Self(versions.into_iter().map(|(name, version)| (name.into(), version)).collect())
    }
}

/// The well-formed entries of a peer's list.
fn entries(list: &[u8]) -> impl Iterator<Item = (&str, u32)> {
    list.split(|&byte| byte == b';').filter_map(entry)
}

fn entry(text: &[u8]) -> Option<(&str, u32)> {
    let (name, digits) = core::str::from_utf8(text.trim_ascii()).ok()?.split_once('/')?;
    let version = digits.parse().ok().filter(|&version| version > 0)?;
    let printable = name.bytes().all(|byte| byte.is_ascii_graphic());
    (printable && !name.is_empty() && !digits.starts_with('+')).then_some((name, version))
}

/// A peer's malformed entry is ignored, but a host's would silently turn a capability off.
impl FromStr for Capabilities {
    type Err = InvalidCapabilities;

    fn from_str(list: &str) -> Result<Self, InvalidCapabilities> {
        if list.split_terminator(';').any(|text| entry(text.as_bytes()).is_none()) {
            return Err(InvalidCapabilities);
        }
        Ok(Self::highest(entries(list.as_bytes())))
    }
}

impl Default for Capabilities {
    fn default() -> Self {
        Self::highest(
            [(Self::ADDON_MSG, 1), (Self::CLIENT_TABLES, 1), (Self::LANGUAGE, 1)].into_iter(),
        )
    }
}

impl fmt::Display for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for (name, version) in self.iter() {
            write!(f, "{separator}{name}/{version}")?;
            separator = ";";
        }
        Ok(())
    }
}
