//! Fitting text to a field, and to a terminal.

use alloc::string::String;
use core::fmt;

/// The longest start of `text` that has whole characters in at most `max_len` bytes.
pub(crate) fn cut(text: &str, max_len: usize) -> &str {
    (0..=max_len.min(text.len())).rev().find_map(|len| text.get(..len)).unwrap_or_default()
}

/// Writes a peer's text so that it cannot break a log line or drive a terminal.
pub(super) fn write_escaped(text: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    const QUOTES: [char; 2] = ['\'', '"'];
    let mut escaped = String::new();
    // In runs rather than by characters, which would escape the combining marks of whole scripts.
    for run in text.split_inclusive(QUOTES) {
        let unquoted = run.trim_end_matches(QUOTES);
        escaped.extend(unquoted.escape_debug());
        escaped.push_str(&run[unquoted.len()..]);
    }
    f.pad(&escaped)
}
