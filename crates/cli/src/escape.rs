//! A peer's text, shown so that it cannot end a line, reorder it or drive a terminal.
//!
//! Text of any script stays as it is, with its combining marks and joiners.

use std::fmt::{self, Display, Formatter};

/// Text within a line. Escaping it twice changes nothing more.
pub(crate) struct Escaped<'a>(pub(crate) &'a [u8]);

/// Text in double quotes, from which its bytes can be told exactly.
pub(crate) struct Quoted<'a>(pub(crate) &'a [u8]);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_escaped(self.0, is_unsafe, f)
    }
}

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("\"")?;
        write_escaped(self.0, |symbol| is_unsafe(symbol) || matches!(symbol, '"' | '\\'), f)?;
        f.write_str("\"")
    }
}

impl Quoted<'_> {
    /// A quick test for ASCII that needs no escape. It has no branch, so that it is vectorised.
    pub(crate) fn is_plain(&self) -> bool {
        let is_plain = |byte| matches!(byte, b' '..=b'~') & !matches!(byte, b'"' | b'\\');
        self.0.iter().fold(true, |all, &byte| all & is_plain(byte))
    }
}

/// The same value on one line, with an escape for the unsafe characters that JSON lets stand.
pub(crate) fn json(value: &serde_json::Value) -> String {
    let escape = |symbol: char| match is_unsafe(symbol) {
        true => format!("\\u{:04x}", u32::from(symbol)),
        false => symbol.into(),
    };
    value.to_string().chars().map(escape).collect()
}

/// Controls, the line and paragraph separators, and Unicode's `Bidi_Control` characters.
fn is_unsafe(symbol: char) -> bool {
    symbol.is_control()
        || matches!(symbol, '\u{61C}' | '\u{200E}' | '\u{200F}')
        || matches!(symbol, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

fn write_escaped(
    bytes: &[u8],
    needs_escape: impl Fn(char) -> bool,
    f: &mut Formatter<'_>,
) -> fmt::Result {
    for chunk in bytes.utf8_chunks() {
        let (text, mut written) = (chunk.valid(), 0);
        for (at, symbol) in text.char_indices().filter(|&(_, symbol)| needs_escape(symbol)) {
            f.write_str(&text[written..at])?;
            symbol.escape_default().fmt(f)?;
            written = at + symbol.len_utf8();
        }
        f.write_str(&text[written..])?;
        chunk.invalid().escape_ascii().fmt(f)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_forms(text: &str) -> [String; 3] {
        let bytes = text.as_bytes();
        [format!("\"{}\"", Escaped(bytes)), Quoted(bytes).to_string(), json(&text.into())]
    }

    #[test]
    fn every_script_keeps_its_marks_and_joiners() {
        for text in ["น้ำที่นี่", "हिन्दी", "e\u{301}", "می\u{200C}روم", "👩\u{200D}🚀", "l'été"]
        {
            assert_eq!(all_forms(text), [(); 3].map(|()| format!("\"{text}\"")));
        }
    }

    #[test]
    fn no_form_lets_a_control_a_separator_or_a_bidi_mark_through() {
        let text = "\0\t\n\r\x1B\x7F\u{85}\u{9B}\u{61C}\u{200E}\u{200F}\u{2028}\u{2029}\u{202A}\
                    \u{202E}\u{2066}\u{2069}";
        let forms = all_forms(text);
        assert!(forms.iter().all(|form| form.bytes().all(|it| it.is_ascii_graphic())), "{forms:?}");
        assert_eq!(serde_json::from_str::<String>(&forms[2]).unwrap(), text);
    }

    #[test]
    fn a_plain_byte_is_one_that_quoting_leaves_alone() {
        for byte in 0..=u8::MAX {
            let text = [byte];
            let quoted = Quoted(&text);
            assert_eq!(quoted.is_plain(), quoted.to_string().len() == 3, "{byte}");
        }
    }
}
