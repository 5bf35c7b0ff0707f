//! The one seam between the link and Blowfish.

use alloc::boxed::Box;
use core::fmt;

/// Blowfish works on blocks of this many bytes.
pub(crate) const BLOCK_LEN: usize = 8;

type Block = [u8; BLOCK_LEN];

const ZEROS: Block = [0; BLOCK_LEN];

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
pub struct Cipher {
    key: Box<backend::Blowfish>,
    encrypted_zeros: Block,
}

impl Cipher {
    /// Expands a key of 4 to 56 bytes.
    ///
    /// # Errors
    /// The key has another length.
    pub fn new(key: &[u8], path: CipherPath) -> Result<Self, InvalidKeyLength> {
        let key = backend::Blowfish::new(key, path.into()).ok_or(InvalidKeyLength(key.len()))?;
        let mut encrypted_zeros = ZEROS;
        key.encrypt(&mut encrypted_zeros, None);
        Ok(Self { key, encrypted_zeros })
    }

    /// Encrypts each whole block of 8 bytes in place, and leaves any bytes after the last.
    pub fn encrypt(&self, blocks: &mut [u8]) {
        self.encrypt_before(blocks, None);
    }

    /// Decrypts each whole block of 8 bytes in place, and leaves any bytes after the last.
    pub fn decrypt(&self, blocks: &mut [u8]) {
        skipping((self.encrypted_zeros, ZEROS), blocks, |blocks| self.key.decrypt(blocks));
    }

    /// Encrypts, and meanwhile fetches the `next` key into the processor's cache.
    pub(super) fn encrypt_before(&self, blocks: &mut [u8], next: Option<&Self>) {
        let next = next.map(|next| &*next.key);
        skipping((ZEROS, self.encrypted_zeros), blocks, |blocks| self.key.encrypt(blocks, next));
    }

    /// A cheap hint that this key is needed before long.
    pub(super) fn expect_use(&self) {
        self.key.expect_use();
    }
}

/// The second block of a packet is zeros, whose result is known. That takes 5% off a short delivery.
/// The first block borrows its place, so that the rest stay in one piece.
fn skipping((input, output): (Block, Block), bytes: &mut [u8], run: impl FnOnce(&mut [u8])) {
    if bytes.get(BLOCK_LEN..2 * BLOCK_LEN) != Some(&input) {
        return run(bytes);
    }
    bytes.copy_within(..BLOCK_LEN, BLOCK_LEN);
    run(&mut bytes[BLOCK_LEN..]);
    bytes.copy_within(BLOCK_LEN..2 * BLOCK_LEN, 0);
    bytes[BLOCK_LEN..2 * BLOCK_LEN].copy_from_slice(&output);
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

        pub(super) fn expect_use(&self) {}
    }
}
