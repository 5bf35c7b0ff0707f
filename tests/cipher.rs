//! `Cipher` gives the bytes of the `blowfish` crate, whichever code runs behind it.

#[path = "support/seeded.rs"]
mod seeded;

use archext::link::{Cipher, CipherPath};
use blowfish::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use blowfish::BlowfishLE;
use proptest::collection::vec;
use proptest::prelude::*;

const PATHS: [CipherPath; 2] = [CipherPath::Fastest, CipherPath::Portable];

/// The width of a cache line and of the widest vector.
const LINE: usize = 64;

/// Past a pair of vector batches, a single one and every remainder after either.
const MOST_BLOCKS: usize = 260;

/// One key, for the crate and for each of our paths.
struct Rivals {
    theirs: BlowfishLE,
    ours: [Cipher; 2],
}

impl Rivals {
    fn new(key: &[u8]) -> Self {
        Self {
            theirs: BlowfishLE::new_from_slice(key).unwrap(),
            ours: PATHS.map(|path| Cipher::new(key, path).unwrap()),
        }
    }

    /// Compares both directions on `input`, placed `offset` bytes into a cache line.
    fn assert_agree(&self, input: &[u8], offset: usize) {
        let (mut encrypted, mut decrypted) = (input.to_vec(), input.to_vec());
        self.theirs.encrypt_blocks(Array::slice_as_chunks_mut(&mut encrypted).0);
        self.theirs.decrypt_blocks(Array::slice_as_chunks_mut(&mut decrypted).0);

        for (cipher, path) in self.ours.iter().zip(PATHS) {
            let case = format!("{path:?}, {} bytes at {offset}", input.len());
            let encrypt = |bytes| placed(bytes, offset, |b| cipher.encrypt(b));
            let decrypt = |bytes| placed(bytes, offset, |b| cipher.decrypt(b));
            assert_eq!(encrypt(input), encrypted, "encrypting, {case}");
            assert_eq!(decrypt(input), decrypted, "decrypting, {case}");
            assert_eq!(decrypt(&encrypted), input, "going back, {case}");
        }
    }
}

/// Runs `change` on a copy of `input` at `offset`, and checks that it wrote nowhere else.
fn placed(input: &[u8], offset: usize, change: impl FnOnce(&mut [u8])) -> Vec<u8> {
    const MARGIN: u8 = 0x5A;
    let mut buffer = vec![MARGIN; input.len() + 4 * LINE];
    let start = 2 * LINE - buffer.as_ptr().addr() % LINE + offset;
    let place = start..start + input.len();
    buffer[place.clone()].copy_from_slice(input);
    change(&mut buffer[place.clone()]);
    let output = buffer.drain(place).collect();
    assert_eq!(buffer, [MARGIN; 4 * LINE], "wrote outside its bytes");
    output
}

/// Bytes that do not repeat from block to block, so that a mix-up of lanes shows.
fn noise(len: usize) -> Vec<u8> {
    let mut state = len as u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        state.to_be_bytes()[0]
    };
    (0..len).map(|_| next()).collect()
}

fn with_second_block_of_zeros(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.iter_mut().skip(8).take(8).for_each(|byte| *byte = 0);
    bytes
}

proptest! {
    #![proptest_config(seeded::config("cipher", 64))]

    #[test]
    fn any_key_and_input_give_the_crates_bytes(
        key in vec(any::<u8>(), 4..=56),
        input in vec(any::<u8>(), 0..MOST_BLOCKS * 8),
        offset in 0..LINE,
    ) {
        let rivals = Rivals::new(&key);
        rivals.assert_agree(&input, offset);
        rivals.assert_agree(&with_second_block_of_zeros(input), offset);
    }
}

#[test]
fn every_key_length_gives_the_crates_bytes() {
    for len in 4..=56 {
        Rivals::new(&noise(len)).assert_agree(&noise(40 * 8), 0);
    }
}

#[test]
fn every_count_of_blocks_gives_the_crates_bytes() {
    let rivals = Rivals::new(&noise(32));
    for blocks in (0..=MOST_BLOCKS).chain([2048]) {
        rivals.assert_agree(&noise(blocks * 8), 0);
    }
}

#[test]
fn a_second_block_of_zeros_is_no_exception() {
    let rivals = Rivals::new(&noise(32));
    for blocks in 0..=66 {
        rivals.assert_agree(&with_second_block_of_zeros(noise(blocks * 8)), 0);
        rivals.assert_agree(&vec![0; blocks * 8], 0);
    }
}

#[test]
fn every_alignment_and_ragged_end_gives_the_crates_bytes() {
    let rivals = Rivals::new(&noise(32));
    for offset in 0..LINE {
        for blocks in [0, 11, 39] {
            rivals.assert_agree(&noise(blocks * 8 + offset / 8), offset);
        }
    }
}

#[test]
fn a_key_of_another_length_is_refused() {
    for path in PATHS {
        for len in [0, 3, 57] {
            let error = Cipher::new(&noise(len), path).unwrap_err().to_string();
            assert!(error.ends_with(&format!("not {len}")), "{error}");
        }
    }
}

#[test]
fn the_path_that_was_asked_for_is_the_one_that_runs() {
    let names = PATHS.map(CipherPath::implementation);
    #[cfg(not(feature = "fast-cipher"))]
    assert_eq!(names, ["blowfish-crate"; 2]);
    #[cfg(feature = "fast-cipher")]
    assert_eq!(names, [archext_cipher::Path::fastest().name(), "portable"]);
}
