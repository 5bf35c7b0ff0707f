//! The path for every processor: a few blocks side by side in ordinary registers.

use core::array;

use super::machine::opaque;
use super::prefetch::Prefetch;
use super::{Block, Blowfish, SBoxes, Subkeys, ROUNDS};

/// This many blocks at once keep the processor busy.
const LANES: usize = 8;

/// The last group takes up to this many, since fewer than four would mostly wait for lookups.
/// With more, the compiler stops unrolling.
const MAX_LANES: usize = 11;

type Group = fn(&SBoxes, &Subkeys, &mut [Block], &mut Prefetch);

/// The code for each size of group, from one block up.
const GROUPS: [Group; MAX_LANES] = [
    group::<1>,
    group::<2>,
    group::<3>,
    group::<4>,
    group::<5>,
    group::<6>,
    group::<7>,
    group::<8>,
    group::<9>,
    group::<10>,
    group::<11>,
];

pub(super) fn run(
    sboxes: &SBoxes,
    subkeys: &Subkeys,
    mut blocks: &mut [Block],
    next: Option<&Blowfish>,
) {
    let groups = 1 + blocks.len().saturating_sub(MAX_LANES).div_ceil(LANES);
    let mut prefetch = Prefetch::new(next, groups * ROUNDS / 2);
    while blocks.len() > MAX_LANES {
        group::<LANES>(sboxes, subkeys, blocks, &mut prefetch);
        blocks = &mut blocks[LANES..];
    }
    if !blocks.is_empty() {
        GROUPS[blocks.len() - 1](sboxes, subkeys, blocks, &mut prefetch);
    }
}

/// Runs the cipher on the first `N` blocks.
fn group<const N: usize>(
    sboxes: &SBoxes,
    subkeys: &Subkeys,
    blocks: &mut [Block],
    prefetch: &mut Prefetch,
) {
    let blocks = &mut blocks[..N];
    let mut left: [u32; N] = array::from_fn(|i| opaque(split(blocks[i])[0]) ^ subkeys[0]);
    let mut right: [u32; N] = array::from_fn(|i| opaque(split(blocks[i])[1]));
    // Two rounds at a time, so that the halves need not change places. That saves a fifth.
    for pair in 0..ROUNDS / 2 {
        let (first, second) = (subkeys[2 * pair + 1], subkeys[2 * pair + 2]);
        prefetch.step();
        for i in 0..N {
            right[i] = opaque(right[i] ^ first ^ feistel(sboxes, left[i]));
        }
        for i in 0..N {
            left[i] = opaque(left[i] ^ second ^ feistel(sboxes, right[i]));
        }
    }
    for i in 0..N {
        blocks[i] = join([right[i] ^ subkeys[ROUNDS + 1], left[i]]);
    }
}

/// Encrypts the halves of one block, for the key schedule, where each waits for the one before.
pub(super) fn one_block(sboxes: &SBoxes, subkeys: &Subkeys, halves: [u32; 2]) -> [u32; 2] {
    let [mut left, mut right] = [halves[0] ^ subkeys[0], halves[1]];
    for subkey in &subkeys[1..=ROUNDS] {
        (left, right) = (right ^ *subkey ^ feistel(sboxes, left), left);
    }
    [right ^ subkeys[ROUNDS + 1], left]
}

/// Blowfish's F.
fn feistel(sboxes: &SBoxes, half: u32) -> u32 {
    let high = opaque(half >> 16);
    let a = sboxes[0][(high >> 8) as u8 as usize];
    let b = sboxes[1][high as u8 as usize];
    let c = sboxes[2][(half >> 8) as u8 as usize];
    let d = sboxes[3][half as u8 as usize];
    (a.wrapping_add(b) ^ c).wrapping_add(d)
}

fn split([a, b, c, d, e, f, g, h]: Block) -> [u32; 2] {
    [[a, b, c, d], [e, f, g, h]].map(u32::from_le_bytes)
}

fn join([left, right]: [u32; 2]) -> Block {
    (u64::from(left) | u64::from(right) << 32).to_le_bytes()
}
