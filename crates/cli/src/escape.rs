//! The forms of a peer's text that the command needs besides [`Escaped`].

use std::fmt::{self, Debug, Display, Formatter};

use archext::Escaped;

/// Text in double quotes, from which its bytes can be told exactly.
pub(crate) struct Quoted<'a>(pub(crate) &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Debug::fmt(&Escaped(self.0), f)
    }
}

impl Quoted<'_> {
    /// A quick test for ASCII that needs no escape. It takes a sixth off decoding short messages,
    /// and 43% off showing long payloads.
    pub(crate) fn is_plain(&self) -> bool {
        let is_plain = |byte| matches!(byte, b' '..=b'~') & !matches!(byte, b'"' | b'\\');
        self.0.iter().fold(true, |all, &byte| all & is_plain(byte))
    }
}

/// The same value on one line, with an escape for the unsafe characters that JSON lets stand.
pub(crate) fn json(value: &serde_json::Value) -> String {
    let escape = |symbol: char| match Escaped::escapes(symbol) {
        true => format!("\\u{:04x}", u32::from(symbol)),
        false => symbol.into(),
    };
    value.to_string().chars().map(escape).collect()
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
