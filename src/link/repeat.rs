//! A shortcut through the cipher for the part of a packet that seldom changes.

use core::ops::Range;

use super::cipher::BLOCK_LEN;

/// The second and third blocks of a packet hold its unused header and its field flags, so they are
/// mostly those of the packet before.
const REPEATED: Range<usize> = BLOCK_LEN..3 * BLOCK_LEN;

/// What one key last made of those blocks. It takes a tenth off a short delivery.
#[derive(Default)]
pub(super) struct Repeat(Option<([u8; 2 * BLOCK_LEN], [u8; 2 * BLOCK_LEN])>);

impl Repeat {
    /// Does to `bytes` what `cipher` does, which must be the same at each call.
    pub(super) fn run(&mut self, bytes: &mut [u8], cipher: impl FnOnce(&mut [u8])) {
        let repeated = |bytes: &[u8]| bytes.get(REPEATED)?.try_into().ok();
        let input = repeated(bytes);
        match self.0 {
            Some((known, output)) if input == Some(known) => {
                // The first block moves up, so that the cipher gets the rest in one piece.
                let start = REPEATED.end - BLOCK_LEN;
                bytes.copy_within(..BLOCK_LEN, start);
                cipher(&mut bytes[start..]);
                bytes.copy_within(start..REPEATED.end, 0);
                bytes[REPEATED].copy_from_slice(&output);
            }
            _ => {
                cipher(bytes);
                self.0 = input.zip(repeated(bytes));
            }
        }
    }
}
