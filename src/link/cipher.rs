//! The one seam between the link and Blowfish.

use alloc::boxed::Box;
use core::fmt;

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
        backend::Path::from(self).name()
    }
}

/// A key that Blowfish cannot take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a Blowfish key has 4 to 56 bytes, not {0}")]
pub struct InvalidKeyLength(usize);

/// Blowfish in ECB mode over little-endian words, as the link uses it.
#[derive(Clone)]
pub struct Cipher(Box<backend::Blowfish>);

impl Cipher {
    /// Expands a key of 4 to 56 bytes.
    ///
    /// # Errors
    /// The key has another length.
    pub fn new(key: &[u8], path: CipherPath) -> Result<Self, InvalidKeyLength> {
        backend::Blowfish::new(key, path.into()).map(Self).ok_or(InvalidKeyLength(key.len()))
    }

    /// Encrypts each whole block of 8 bytes in place, and leaves any bytes after the last.
    pub fn encrypt(&self, blocks: &mut [u8]) {
        self.encrypt_before(blocks, None);
    }

    /// Decrypts each whole block of 8 bytes in place, and leaves any bytes after the last.
    pub fn decrypt(&self, blocks: &mut [u8]) {
        self.0.decrypt(blocks);
    }

    /// Encrypts, and meanwhile fetches the `next` key into the processor's cache.
    pub(super) fn encrypt_before(&self, blocks: &mut [u8], next: Option<&Self>) {
        self.0.encrypt(blocks, next.map(|next| &*next.0));
    }
}

impl fmt::Debug for Cipher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cipher").finish_non_exhaustive()
    }
}

#[cfg(feature = "fast-cipher")]
mod backend {
    pub(super) use archext_cipher::{Blowfish, Path};

    use super::CipherPath;

    impl From<CipherPath> for Path {
        fn from(path: CipherPath) -> Self {
            match path {
                CipherPath::Fastest => Self::fastest(),
                CipherPath::Portable => Self::portable(),
            }
        }
    }
}

/// The `blowfish` crate, in the shape of the kernel.
#[cfg(not(feature = "fast-cipher"))]
mod backend {
    use alloc::boxed::Box;

    use blowfish::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};

    pub(super) struct Path;

    impl From<super::CipherPath> for Path {
        fn from(_: super::CipherPath) -> Self {
            Self
        }
    }

    impl Path {
        pub(super) fn name(self) -> &'static str {
            "blowfish-crate"
        }
    }

    #[derive(Clone)]
    pub(super) struct Blowfish(blowfish::BlowfishLE);

    impl Blowfish {
        pub(super) fn new(key: &[u8], _: Path) -> Option<Box<Self>> {
            KeyInit::new_from_slice(key).ok().map(Self).map(Box::new)
        }

        pub(super) fn encrypt(&self, blocks: &mut [u8], _: Option<&Self>) {
            self.0.encrypt_blocks(Array::slice_as_chunks_mut(blocks).0);
        }

        pub(super) fn decrypt(&self, blocks: &mut [u8]) {
            self.0.decrypt_blocks(Array::slice_as_chunks_mut(blocks).0);
        }
    }
}
