use core::cmp::Ordering;
use core::num::NonZeroU8;

/// 1 to `N` bytes held inline, so that prefixes, names and languages are `Copy`. With `tinyvec` in
/// its place, a message through a client's queue of 128 prefixes takes 40% longer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Short<const N: usize> {
    bytes: [u8; N],
    len: NonZeroU8,
}

impl<const N: usize> Short<N> {
    /// `None` unless there are 1 to `N` bytes.
    pub(super) fn new(source: &[u8]) -> Option<Self> {
        let mut bytes = [0; N];
        bytes.get_mut(..source.len())?.copy_from_slice(source);
        let len = NonZeroU8::new(source.len().try_into().ok()?)?;
        Some(Self { bytes, len })
    }

    pub(super) const fn pair([first, second]: [u8; 2]) -> Self {
        let mut bytes = [0; N];
        (bytes[0], bytes[1]) = (first, second);
        Self { bytes, len: NonZeroU8::MIN.saturating_add(1) }
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.get().into()]
    }

    pub(super) fn as_bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len.get().into()]
    }

    /// For the owners that admit ASCII only.
    pub(super) fn as_str(&self) -> &str {
        core::str::from_utf8(self.as_bytes()).unwrap_or_default()
    }
}

impl<const N: usize> Ord for Short<N> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl<const N: usize> PartialOrd for Short<N> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Gives a type with `from_bytes` and `as_str` the standard traits for text.
macro_rules! ascii_text {
    ($type:ident, $error:ident) => {
        impl core::str::FromStr for $type {
            type Err = $error;

            fn from_str(text: &str) -> Result<Self, $error> {
                Self::from_bytes(text.as_bytes())
            }
        }

        impl AsRef<str> for $type {
            fn as_ref(&self) -> &str {
                self.as_str()
            }
        }

        impl core::fmt::Display for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl core::fmt::Debug for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                core::fmt::Debug::fmt(self.as_str(), f)
            }
        }
    };
}
pub(super) use ascii_text;
