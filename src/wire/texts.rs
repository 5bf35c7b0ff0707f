//! The content of the blocks `text_ids` and `texts` (§2, fields 19 and 20).

use alloc::vec::Vec;
use core::iter;

use super::{Cursor, DecodeError, Field};
use crate::values::cut;

/// The most ids that one TEXT_REQUEST may hold (§6).
pub const MAX_IDS: usize = 64;

/// Writes `text_ids`.
pub fn encode_ids(ids: &[u32]) -> Vec<u8> {
    ids.iter().flat_map(|id| id.to_le_bytes()).collect()
}

/// Reads `text_ids`, or gives `None` if its length is no multiple of 4.
pub fn decode_ids(block: &[u8]) -> Option<impl ExactSizeIterator<Item = u32> + '_> {
    let ids = block.chunks_exact(4);
    let whole = ids.remainder().is_empty();
    whole.then(|| ids.map(|id| u32::from_le_bytes([id[0], id[1], id[2], id[3]])))
}

/// Writes `texts`. A text is cut to 65,535 bytes, at a character boundary.
pub fn encode<T: AsRef<str>>(texts: impl IntoIterator<Item = (u32, T)>) -> Vec<u8> {
    let mut block = Vec::new();
    for (id, text) in texts {
        let text = cut(text.as_ref(), u16::MAX.into());
        block.extend_from_slice(&id.to_le_bytes());
        block.extend_from_slice(&(text.len() as u16).to_le_bytes());
        block.extend_from_slice(text.as_bytes());
    }
    block
}

/// Reads `texts`: each id with its text, which should be UTF-8. It ends with an error if the
/// block is cut short.
pub fn decode(block: &[u8]) -> impl Iterator<Item = Result<(u32, &[u8]), DecodeError>> {
    let mut unread = Some(Cursor(block));
    iter::from_fn(move || {
        let mut cursor = unread.take().filter(|cursor| !cursor.0.is_empty())?;
        let text = read_text(&mut cursor);
        unread = text.and(Some(cursor));
        Some(text.ok_or(DecodeError::FieldCutShort(Field::Texts)))
    })
}

fn read_text<'a>(cursor: &mut Cursor<'a>) -> Option<(u32, &'a [u8])> {
    let (id, len) = (cursor.u32()?, cursor.u16()?);
    Some((id, cursor.bytes(len.into())?))
}
