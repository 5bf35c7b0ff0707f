//! Blowfish in ECB mode over little-endian words, several times faster than one block at a time.
//! The `fast-cipher` feature of `archext` uses it, and that crate's tests hold it to the bytes of
//! the `blowfish` crate. Its table lookups do not take constant time.
//!
//! One block is a chain of sixteen rounds, each waiting for the table lookups of the one before.
//! ECB blocks are independent, so both paths gain by working on many at once: the portable one on
//! up to eleven, and the one for AVX-512 VBMI on 64 or 128.
//!
//! ```
//! use archext_cipher::{Blowfish, Path};
//!
//! let key = Blowfish::new(b"a key", Path::fastest()).expect("5 bytes are a key");
//! let mut blocks = *b"two whole blocks";
//! key.encrypt(&mut blocks, None);
//! assert_ne!(&blocks, b"two whole blocks");
//! key.decrypt(&mut blocks);
//! assert_eq!(&blocks, b"two whole blocks");
//! ```

#![no_std]

extern crate alloc;

#[cfg(avx512)]
#[clippy::msrv = "1.89"]
mod avx512;
mod machine;
mod portable;
mod prefetch;

use alloc::boxed::Box;
use core::ops::RangeInclusive;
use core::{array, fmt};

#[cfg(avx512)]
use machine::vbmi::Vbmi;

const BLOCK_LEN: usize = 8;
const KEY_LENS: RangeInclusive<usize> = 4..=56;
const ROUNDS: usize = 16;

type Block = [u8; BLOCK_LEN];
type SBoxes = [[u32; 256]; 4];
/// Blowfish's P-array. Decryption is encryption with these in reverse.
type Subkeys = [u32; ROUNDS + 2];

/// The fraction of pi, from the build script.
static PI: [u32; ROUNDS + 2 + 4 * 256] = include!(concat!(env!("OUT_DIR"), "/pi.rs"));

/// Which code runs. Every path gives the same bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Path {
    #[cfg(avx512)]
    vbmi: Option<Vbmi>,
}

impl Path {
    /// The path for every processor.
    pub fn portable() -> Self {
        Self::default()
    }

    /// The fastest path that this processor has. AVX-512 also needs Rust 1.89 to compile.
    pub fn fastest() -> Self {
        Self {
            #[cfg(avx512)]
            vbmi: Vbmi::detect(),
        }
    }

    /// `portable` or `avx512-vbmi`.
    pub fn name(self) -> &'static str {
        #[cfg(avx512)]
        if self.vbmi.is_some() {
            return "avx512-vbmi";
        }
        "portable"
    }
}

/// An expanded key of about 4 KiB.
#[derive(Clone)]
pub struct Blowfish {
    sboxes: SBoxes,
    subkeys: Subkeys,
    path: Path,
}

impl Blowfish {
    /// Expands a key, or gives `None` unless it has 4 to 56 bytes.
    pub fn new(key: &[u8], path: Path) -> Option<Box<Self>> {
        if !KEY_LENS.contains(&key.len()) {
            return None;
        }
        let key_word = |i| u32::from_be_bytes(array::from_fn(|j| key[(4 * i + j) % key.len()]));
        let subkeys = array::from_fn(|i| PI[i] ^ key_word(i));
        let mut schedule = Box::new(Self { sboxes: [[0; 256]; 4], subkeys, path });
        let sboxes = schedule.sboxes.as_flattened_mut();
        sboxes.copy_from_slice(&PI[ROUNDS + 2..]);
        schedule.expand();
        Some(schedule)
    }

    /// Encrypts one block again and again, and replaces the tables with the results as it goes.
    fn expand(&mut self) {
        let mut halves = [0; 2];
        for i in (0..self.subkeys.len()).step_by(2) {
            halves = portable::one_block(&self.sboxes, &self.subkeys, halves);
            self.subkeys[i..i + 2].copy_from_slice(&halves);
        }
        for i in (0..self.sboxes.as_flattened().len()).step_by(2) {
            halves = portable::one_block(&self.sboxes, &self.subkeys, halves);
            self.sboxes.as_flattened_mut()[i..i + 2].copy_from_slice(&halves);
        }
    }

    /// Encrypts each whole block of 8 bytes in place. Meanwhile it fetches `next`, a key that will
    /// be used soon, into the processor's cache.
    pub fn encrypt(&self, bytes: &mut [u8], next: Option<&Self>) {
        self.run(&self.subkeys, bytes, next);
    }

    /// Decrypts each whole block of 8 bytes in place.
    pub fn decrypt(&self, bytes: &mut [u8]) {
        self.run(&array::from_fn(|i| self.subkeys[ROUNDS + 1 - i]), bytes, None);
    }

    fn run(&self, subkeys: &Subkeys, bytes: &mut [u8], next: Option<&Self>) {
        // With no key to come, this one was probably not announced either. Fetching it whole takes 8%
        // off a delivery over TCP among 10,000 players.
        if next.is_none() {
            prefetch::whole(self);
        }
        let blocks = machine::whole_blocks(bytes);
        #[cfg(avx512)]
        if let (Some(vbmi), share @ 1..) = (self.path.vbmi, avx512::share_of(blocks.len())) {
            let (batches, rest) = blocks.split_at_mut(share);
            vbmi.run(&self.sboxes, subkeys, batches, next);
            return portable::run(&self.sboxes, subkeys, rest, None);
        }
        portable::run(&self.sboxes, subkeys, blocks, next);
    }
}

impl fmt::Debug for Blowfish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blowfish").field("path", &self.path).finish_non_exhaustive()
    }
}

#[cfg(all(test, avx512))]
mod tests {
    extern crate std;

    #[test]
    fn a_processor_with_vbmi_gets_the_vector_path() {
        let has_vbmi = std::is_x86_feature_detected!("avx512vbmi");
        let expected = if has_vbmi { "avx512-vbmi" } else { "portable" };
        assert_eq!(super::Path::fastest().name(), expected);
    }
}
