//! The path for AVX-512 VBMI: 64 blocks to a batch, and no lookup in memory.
//!
//! A byte permute looks up 64 bytes at once in a table of 128, so everything is held as byte
//! planes: one vector has the lowest bytes of 64 words, the next their second bytes, and so on.
//! The planes of a half block are then the four S-box indices as they stand. The price is that
//! additions must carry from plane to plane by hand.

use core::arch::x86_64::{
    __m512i as Vector, __mmask64 as Mask, _mm512_add_epi8, _mm512_cmpeq_epi8_mask,
    _mm512_cmplt_epu8_mask, _mm512_mask_blend_epi8, _mm512_mask_sub_epi8, _mm512_movepi8_mask,
    _mm512_permutex2var_epi8, _mm512_set1_epi64, _mm512_set1_epi8, _mm512_setzero_si512,
    _mm512_xor_si512,
};
use core::hint::black_box;
use core::mem::MaybeUninit;

use super::machine::vbmi::{fill, from_bytes, from_words, load, opaque, store};
use super::prefetch::Prefetch;
use super::{Block, Blowfish, SBoxes, Subkeys, ROUNDS};

/// Blocks in a batch. A batch takes the same time however few of them are used.
const BATCH: usize = 64;

/// From this many blocks on, a batch beats the portable path.
const WORTH_A_BATCH: usize = 26;

/// The same for a batch that runs beside another, and fills the time in which that one waits.
const WORTH_A_SECOND: usize = 10;

/// 64 words as four planes, lowest byte first.
type Words = [Vector; 4];

/// The four S-boxes one after another, each in four quarters of 64 words.
type Tables = [Words; 16];

/// How many of `len` blocks this path should take.
pub(super) fn share_of(len: usize) -> usize {
    let enough = if len % (2 * BATCH) < BATCH { WORTH_A_BATCH } else { WORTH_A_SECOND };
    match len % BATCH {
        rest if rest < enough => len - rest,
        _ => len,
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
pub(super) fn run(
    sboxes: &SBoxes,
    subkeys: &Subkeys,
    blocks: &mut [Block],
    next: Option<&Blowfish>,
) {
    // Made for each call: kept with the key, the planes would double its size.
    let quarters = sboxes.as_flattened().as_chunks().0;
    let mut room = MaybeUninit::uninit();
    let tables = fill(&mut room, |i| to_planes(from_words(quarters[i])));

    let mut prefetch = Prefetch::new(next, blocks.len().div_ceil(2 * BATCH) * ROUNDS);
    for blocks in blocks.chunks_mut(2 * BATCH) {
        if blocks.len() > BATCH {
            batches::<2>(tables, subkeys, blocks, &mut prefetch);
        } else {
            batches::<1>(tables, subkeys, blocks, &mut prefetch);
        }
    }
}

/// Runs the cipher on `N` batches side by side, which share each load from the tables. Two take
/// 30% less time than one after the other.
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
fn batches<const N: usize>(
    tables: &Tables,
    subkeys: &Subkeys,
    blocks: &mut [Block],
    prefetch: &mut Prefetch,
) {
    let len = blocks.len();
    let from = |batch: usize, vector: usize| len.min(batch * BATCH + vector * 8)..;
    let on_first_halves = |subkey: u32| _mm512_set1_epi64(subkey.into());

    let mut left = [[_mm512_setzero_si512(); 4]; N];
    let mut right = left;
    for n in 0..N {
        let mut vectors = [on_first_halves(subkeys[0]); 8];
        for (i, vector) in vectors.iter_mut().enumerate() {
            *vector = _mm512_xor_si512(*vector, load(&blocks[from(n, i)]));
        }
        let [a, b, c, d, e, f, g, h] = to_planes(vectors);
        (left[n], right[n]) = ([a, b, c, d], [e, f, g, h]);
    }

    // Left to itself, the optimiser copies the tables before the loop and spends two operations on
    // adding each carry. Each would cost about 6%.
    let minus_one = opaque(_mm512_set1_epi8(-1));
    for subkey in &subkeys[1..=ROUNDS] {
        prefetch.step();
        let mixed = feistel(black_box(tables), &left, minus_one);
        for n in 0..N {
            for (plane, byte) in subkey.to_le_bytes().into_iter().enumerate() {
                let keyed = _mm512_xor_si512(right[n][plane], _mm512_set1_epi8(byte.cast_signed()));
                right[n][plane] = _mm512_xor_si512(keyed, mixed[n][plane]);
            }
        }
        (left, right) = (right, left);
    }

    for n in 0..N {
        let ([a, b, c, d], [e, f, g, h]) = (right[n], left[n]);
        let vectors = from_planes([a, b, c, d, e, f, g, h]);
        for (i, &vector) in vectors.iter().enumerate() {
            let vector = _mm512_xor_si512(vector, on_first_halves(subkeys[ROUNDS + 1]));
            store(&mut blocks[from(n, i)], vector);
        }
    }
}

/// Blowfish's F, on one half of each batch.
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
fn feistel<const N: usize>(tables: &Tables, halves: &[Words; N], minus_one: Vector) -> [Words; N] {
    let plus = |a, b, carry: &mut Mask| add(a, b, carry, minus_one);
    let mut f = *halves;
    fold(&mut f, tables, 0, halves, |_, found, _| found);
    fold(&mut f, tables, 1, halves, plus);
    fold(&mut f, tables, 2, halves, |f, found, _| _mm512_xor_si512(f, found));
    fold(&mut f, tables, 3, halves, plus);
    f
}

/// Combines `so_far` with what one S-box holds. `combine` may keep a carry from plane to plane.
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
fn fold<const N: usize>(
    so_far: &mut [Words; N],
    tables: &Tables,
    sbox: usize,
    halves: &[Words; N],
    combine: impl Fn(Vector, Vector, &mut Mask) -> Vector,
) {
    let mut carries = [0; N];
    for plane in 0..4 {
        for n in 0..N {
            let found = look_up(&tables[4 * sbox..], plane, halves[n][3 - sbox]);
            so_far[n][plane] = combine(so_far[n][plane], found, &mut carries[n]);
        }
        // The optimiser's own order spills registers, which costs two batches 12%.
        for words in so_far.iter_mut() {
            words[plane] = opaque(words[plane]);
        }
    }
}

/// Looks up one plane of an S-box, in both its halves at once. One after the other would make a
/// batch 10% slower.
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
fn look_up(quarters: &[Words], plane: usize, indices: Vector) -> Vector {
    let quarter = |i: usize| quarters[i][plane];
    let lower = _mm512_permutex2var_epi8(quarter(0), indices, quarter(1));
    let upper = _mm512_permutex2var_epi8(quarter(2), indices, quarter(3));
    _mm512_mask_blend_epi8(_mm512_movepi8_mask(indices), lower, upper)
}

/// Adds one plane of two words. `carry` comes from the plane below and goes to the one above.
#[target_feature(enable = "avx512f,avx512bw")]
fn add(a: Vector, b: Vector, carry: &mut Mask, minus_one: Vector) -> Vector {
    // Both comparisons are of the sum without the carry, so that no plane waits for another. That
    // takes 13% off a batch.
    let sum = _mm512_add_epi8(a, b);
    let with_carry = _mm512_mask_sub_epi8(sum, *carry, sum, minus_one);
    *carry = _mm512_cmplt_epu8_mask(sum, a) | *carry & _mm512_cmpeq_epi8_mask(sum, minus_one);
    with_carry
}

/// The indices for a permute of two vectors, from an expression for the `i`th.
macro_rules! indices {
    (|$i:ident| $index:expr) => {
        const {
            let mut bytes = [0; 64];
            let mut $i = 0;
            while $i < 64 {
                bytes[$i as usize] = $index;
                $i += 1;
            }
            from_bytes(bytes)
        }
    };
}

/// Turns 64 values of `N` bytes into `N` planes, by parting even bytes from odd ones repeatedly.
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
fn to_planes<const N: usize>(mut vectors: [Vector; N]) -> [Vector; N] {
    let (even, odd) = (indices!(|i| 2 * i), indices!(|i| 2 * i + 1));
    for _ in 0..N.ilog2() {
        let before = vectors;
        for i in 0..N / 2 {
            let (a, b) = (before[2 * i], before[2 * i + 1]);
            vectors[i] = _mm512_permutex2var_epi8(a, even, b);
            vectors[i + N / 2] = _mm512_permutex2var_epi8(a, odd, b);
        }
    }
    vectors
}

/// The reverse of [`to_planes`].
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
fn from_planes<const N: usize>(mut vectors: [Vector; N]) -> [Vector; N] {
    let lower = indices!(|i| i % 2 * 64 + i / 2);
    let upper = indices!(|i| i % 2 * 64 + i / 2 + 32);
    for _ in 0..N.ilog2() {
        let before = vectors;
        for i in 0..N / 2 {
            let (even, odd) = (before[i], before[i + N / 2]);
            vectors[2 * i] = _mm512_permutex2var_epi8(even, lower, odd);
            vectors[2 * i + 1] = _mm512_permutex2var_epi8(even, upper, odd);
        }
    }
    vectors
}
