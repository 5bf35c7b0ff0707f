//! Our own Blowfish, behind the `fast-cipher` feature.
//!
//! One block is a chain of sixteen rounds, each waiting for the table lookups of the one before.
//! ECB blocks are independent, so both paths gain by working on many at once: [`portable`] on up
//! to eleven, and `avx512` on 64 or 128.

#[cfg(avx512)]
#[clippy::msrv = "1.89"]
mod avx512;
mod machine;
mod portable;
mod prefetch;

use alloc::boxed::Box;
use core::array;
use core::ops::RangeInclusive;

use super::{CipherPath, Upcoming, BLOCK_LEN};
#[cfg(avx512)]
use machine::vbmi::Vbmi;

const KEY_LENS: RangeInclusive<usize> = 4..=56;
const ROUNDS: usize = 16;

type Block = [u8; BLOCK_LEN];
type SBoxes = [[u32; 256]; 4];
/// Blowfish's P-array. Decryption is encryption with these in reverse.
type Subkeys = [u32; ROUNDS + 2];

/// The fraction of pi, from the build script.
static PI: [u32; ROUNDS + 2 + 4 * 256] = include!(concat!(env!("OUT_DIR"), "/pi.rs"));

/// An expanded key, aligned so that no vector load straddles two cache lines.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Schedule {
    sboxes: SBoxes,
    subkeys: Subkeys,
    encrypted_zeros: Block,
    #[cfg(avx512)]
    vbmi: Option<Vbmi>,
}

// A connection holds two, and must stay within 10 KiB.
const _: () = assert!(size_of::<Schedule>() <= 4224);

impl Schedule {
    pub(super) fn new(key: &[u8], path: CipherPath) -> Option<Box<Self>> {
        if !KEY_LENS.contains(&key.len()) {
            return None;
        }
        #[cfg(not(avx512))]
        let _ = path;
        let key_word = |i| u32::from_be_bytes(array::from_fn(|j| key[(4 * i + j) % key.len()]));
        let mut schedule = Box::new(Self {
            sboxes: [[0; 256]; 4],
            subkeys: array::from_fn(|i| PI[i] ^ key_word(i)),
            encrypted_zeros: Block::default(),
            #[cfg(avx512)]
            vbmi: vbmi_for(path),
        });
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
        let zeros = portable::one_block(&self.sboxes, &self.subkeys, [0; 2]);
        self.encrypted_zeros = portable::join(zeros);
    }

    pub(super) fn implementation(path: CipherPath) -> &'static str {
        match path {
            #[cfg(avx512)]
            _ if vbmi_for(path).is_some() => "avx512-vbmi",
            _ => "portable",
        }
    }

    #[inline]
    pub(super) fn expect_use(&self) {
        prefetch::ends(Upcoming::of(self));
    }

    pub(super) fn encrypt(&self, bytes: &mut [u8], upcoming: Upcoming) {
        let known = (Block::default(), self.encrypted_zeros);
        self.run_packet(&self.subkeys, known, bytes, upcoming);
    }

    pub(super) fn decrypt(&self, bytes: &mut [u8]) {
        let reversed = array::from_fn(|i| self.subkeys[ROUNDS + 1 - i]);
        let known = (self.encrypted_zeros, Block::default());
        self.run_packet(&reversed, known, bytes, Upcoming::default());
    }

    /// The second block of a packet is zeros, whose result is known: a tenth of a short packet's
    /// work. The first block borrows its place, so that the rest stay in one piece.
    fn run_packet(
        &self,
        subkeys: &Subkeys,
        (known_input, known_output): (Block, Block),
        bytes: &mut [u8],
        upcoming: Upcoming,
    ) {
        // With no key to come, this one was probably not announced either.
        if upcoming.0 == 0 {
            prefetch::whole(Upcoming::of(self));
        }
        let blocks = machine::whole_blocks(bytes);
        if blocks.get(1) == Some(&known_input) {
            blocks[1] = blocks[0];
            self.run(subkeys, &mut blocks[1..], upcoming);
            (blocks[0], blocks[1]) = (blocks[1], known_output);
        } else {
            self.run(subkeys, blocks, upcoming);
        }
    }

    fn run(&self, subkeys: &Subkeys, blocks: &mut [Block], upcoming: Upcoming) {
        #[cfg(avx512)]
        if let (Some(vbmi), share @ 1..) = (self.vbmi, avx512::share_of(blocks.len())) {
            let (batches, rest) = blocks.split_at_mut(share);
            vbmi.run(&self.sboxes, subkeys, batches, upcoming);
            return portable::run(&self.sboxes, subkeys, rest, Upcoming::default());
        }
        portable::run(&self.sboxes, subkeys, blocks, upcoming);
    }
}

#[cfg(avx512)]
fn vbmi_for(path: CipherPath) -> Option<Vbmi> {
    match path {
        CipherPath::Fastest => Vbmi::detect(),
        CipherPath::Portable => None,
    }
}
