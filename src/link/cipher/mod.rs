//! The one seam between the link and Blowfish.

#[cfg(feature = "fast-cipher")]
mod kernel;
#[cfg(not(feature = "fast-cipher"))]
mod library;

use alloc::boxed::Box;
use core::fmt;

#[cfg(feature = "fast-cipher")]
use kernel::Schedule;
#[cfg(not(feature = "fast-cipher"))]
use library::Schedule;

/// Blowfish works on blocks of this many bytes.
pub(crate) const BLOCK_LEN: usize = 8;

/// Which code the `fast-cipher` feature may run. Every choice gives the same bytes, and without
/// the feature none has any effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CipherPath {
    /// The fastest that this processor has.
    #[default]
    Fastest,
    /// Never AVX-512. For tests and benchmarks.
    Portable,
}

impl CipherPath {
    /// Names the code that this choice runs in this build on this processor: `blowfish-crate`,
    /// `portable` or `avx512-vbmi`.
    #[must_use]
    pub fn implementation(self) -> &'static str {
        Schedule::implementation(self)
    }
}

/// A key that Blowfish cannot take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a Blowfish key has 4 to 56 bytes, not {0}")]
pub struct InvalidKeyLength(usize);

/// Where a key lies that will be used soon, so that its tables can be fetched meanwhile.
#[derive(Clone, Copy, Default)]
#[cfg_attr(not(feature = "fast-cipher"), allow(dead_code, reason = "only the kernel prefetches"))]
pub(crate) struct Upcoming(usize);

impl Upcoming {
    fn of(schedule: &Schedule) -> Self {
        Self(core::ptr::from_ref(schedule).addr())
    }
}

/// Blowfish in ECB mode over little-endian words, as the link uses it.
#[derive(Clone)]
pub struct Cipher(Box<Schedule>);

impl Cipher {
    /// Expands a key of 4 to 56 bytes.
    ///
    /// # Errors
    /// The key has another length.
    pub fn new(key: &[u8], path: CipherPath) -> Result<Self, InvalidKeyLength> {
        Schedule::new(key, path).map(Self).ok_or(InvalidKeyLength(key.len()))
    }

    /// Encrypts each whole block of 8 bytes in place, and leaves any bytes after the last.
    pub fn encrypt(&self, blocks: &mut [u8]) {
        self.encrypt_before(blocks, Upcoming::default());
    }

    /// Decrypts each whole block of 8 bytes in place, and leaves any bytes after the last.
    pub fn decrypt(&self, blocks: &mut [u8]) {
        self.0.decrypt(blocks);
    }

    pub(crate) fn encrypt_before(&self, blocks: &mut [u8], upcoming: Upcoming) {
        self.0.encrypt(blocks, upcoming);
    }

    #[inline]
    pub(crate) fn as_upcoming(&self) -> Upcoming {
        Upcoming::of(&self.0)
    }

    /// A cheap hint that this key is needed before long.
    #[inline]
    pub(crate) fn expect_use(&self) {
        self.0.expect_use();
    }
}

impl fmt::Debug for Cipher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cipher").finish_non_exhaustive()
    }
}
