//! All of the crate's unsafe code, each piece behind a function that is safe for every argument.

#![allow(unsafe_code)]

use super::{Block, BLOCK_LEN};

/// The whole blocks at the start of `bytes`. From Rust 1.88 on, this is `as_chunks_mut`.
pub(super) fn whole_blocks(bytes: &mut [u8]) -> &mut [Block] {
    // SAFETY: a block is plain bytes with an alignment of 1. The count rounds down, so the result
    // lies within `bytes`, whose borrow it takes over.
    unsafe { core::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len() / BLOCK_LEN) }
}

/// Asks for the cache line at `address`, on x86-64.
pub(super) fn prefetch(address: usize) {
    #[cfg(sse2)]
    // SAFETY: a prefetch is a hint that neither faults nor reads on the program's behalf, so any
    // address will do. Every x86-64 processor has it.
    unsafe {
        use core::arch::x86_64 as x86;
        let line = core::ptr::without_provenance(address);
        x86::_mm_prefetch::<{ x86::_MM_HINT_T0 }>(line);
    }
    #[cfg(not(sse2))]
    let _ = address;
}

/// Returns `value`, but hides from the x86-64 optimiser where it came from.
///
/// It would otherwise spend an instruction more on taking a word apart, which costs 10% or more.
/// With `target-cpu=native` it would merge the lanes into gathers, which run at half the speed.
pub(super) fn opaque(value: u32) -> u32 {
    #[cfg(all(sse2, not(miri)))]
    let mut value = value;
    #[cfg(all(sse2, not(miri)))]
    // SAFETY: the assembly is a comment, so it does nothing at all.
    unsafe {
        core::arch::asm!(
            "/* {0:e} */",
            inout(reg) value,
            options(nomem, nostack, preserves_flags),
        );
    }
    value
}

#[cfg(avx512)]
#[clippy::msrv = "1.89"]
pub(super) mod vbmi {
    use core::arch::x86_64::{__m512i, _mm512_mask_storeu_epi64, _mm512_maskz_loadu_epi64};
    use core::mem::{transmute, MaybeUninit};

    use crate::{avx512, Block, Blowfish, SBoxes, Subkeys};

    cpufeatures::new!(cpu, "avx512f", "avx512bw", "avx512vbmi");

    /// Proof that the processor and the operating system support AVX-512 VBMI.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Vbmi(());

    impl Vbmi {
        pub(crate) fn detect() -> Option<Self> {
            cpu::get().then_some(Self(()))
        }

        pub(crate) fn run(
            self,
            sboxes: &SBoxes,
            subkeys: &Subkeys,
            blocks: &mut [Block],
            next: Option<&Blowfish>,
        ) {
            // SAFETY: only `detect` makes a `Vbmi`, after it found the features that `run` enables.
            unsafe { avx512::run(sboxes, subkeys, blocks, next) }
        }
    }

    pub(crate) const fn from_bytes(bytes: [u8; 64]) -> __m512i {
        // SAFETY: both types have 64 bytes, and every bit pattern is a vector.
        unsafe { transmute(bytes) }
    }

    pub(crate) fn from_words(words: [u32; 64]) -> [__m512i; 4] {
        // SAFETY: both types have 256 bytes, and every bit pattern is a vector.
        unsafe { transmute(words) }
    }

    /// Fills an array in place. `array::from_fn` would copy it, which makes a single batch 13%
    /// slower. Without link-time optimisation, leaving out the attribute costs as much.
    #[inline(always)]
    pub(crate) fn fill<T, const N: usize>(
        room: &mut MaybeUninit<[T; N]>,
        item: impl Fn(usize) -> T,
    ) -> &[T; N] {
        for i in 0..N {
            // SAFETY: `i` is below `N`, so the place is within `room`.
            unsafe { room.as_mut_ptr().cast::<T>().add(i).write(item(i)) };
        }
        // SAFETY: the loop wrote every item.
        unsafe { room.assume_init_ref() }
    }

    /// Returns `vector`, but hides from the optimiser where it came from. Such calls keep their order.
    #[target_feature(enable = "avx512f")]
    pub(crate) fn opaque(mut vector: __m512i) -> __m512i {
        // SAFETY: the assembly is a comment, so it does nothing at all.
        unsafe {
            core::arch::asm!("/* {0} */", inout(zmm_reg) vector, options(nostack, preserves_flags))
        };
        vector
    }

    /// Reads the first eight blocks, with zeros for any that are missing.
    #[target_feature(enable = "avx512f")]
    pub(crate) fn load(blocks: &[Block]) -> __m512i {
        // SAFETY: only blocks within the slice are in the mask, and the others are not touched.
        unsafe { _mm512_maskz_loadu_epi64(present(blocks), blocks.as_ptr().cast()) }
    }

    /// Writes the first eight blocks, or as many as there are.
    #[target_feature(enable = "avx512f")]
    pub(crate) fn store(blocks: &mut [Block], vector: __m512i) {
        let mask = present(blocks);
        // SAFETY: as in `load`, and the slice is borrowed exclusively.
        unsafe { _mm512_mask_storeu_epi64(blocks.as_mut_ptr().cast(), mask, vector) }
    }

    /// A bit for each of the first eight blocks that exists.
    fn present(blocks: &[Block]) -> u8 {
        ((1_u32 << blocks.len().min(8)) - 1) as u8
    }
}
