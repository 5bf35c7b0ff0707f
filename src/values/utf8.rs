/// The longest start of `text` that has whole characters in at most `max_len` bytes.
pub(crate) fn cut(text: &str, max_len: usize) -> &str {
    (0..=max_len.min(text.len())).rev().find_map(|len| text.get(..len)).unwrap_or_default()
}
