//! Fitting text to a field, and to a terminal.

use alloc::string::String;
use core::fmt;

/// The longest start of `text` that has whole characters in at most `max_len` bytes.
pub(crate) fn cut(text: &str, max_len: usize) -> &str {
    (0..=max_len.min(text.len())).rev().find_map(|len| text.get(..len)).unwrap_or_default()
}

/// Writes a peer's text so that it cannot break a log line or drive a terminal.
pub(super) fn write_escaped(
    text: impl Iterator<Item = char>,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let mut escaped = String::new();
    for character in text {
        match character {
            '\'' | '"' => escaped.push(character),
            _ => escaped.extend(character.escape_debug()),
        }
    }
    f.pad(&escaped)
}
