use core::fmt::{self, Display, Formatter, Write};

/// Shows a peer's text so that it cannot end a line of a log, reorder it or drive a terminal.
///
/// Text of any script stays as it is, with its combining marks and joiners. Control characters,
/// line separators, marks that reorder text and bytes that are not UTF-8 are escaped.
///
/// ```
/// assert_eq!(archext::Escaped(b"caf\xC3\xA9\n\xFF").to_string(), r"café\n\xff");
/// ```
#[derive(Clone, Copy)]
pub struct Escaped<'a>(pub &'a [u8]);

impl Escaped<'_> {
    /// Whether this character is one that gets an escape.
    pub fn escapes(symbol: char) -> bool {
        symbol.is_control()
            || matches!(symbol, '\u{61C}' | '\u{200E}' | '\u{200F}')
            || matches!(symbol, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    }

    fn write(self, also: &[char], f: &mut Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            let (text, mut written) = (chunk.valid(), 0);
            let needs_escape =
                |&(_, symbol): &(_, char)| Self::escapes(symbol) || also.contains(&symbol);
            for (at, symbol) in text.char_indices().filter(needs_escape) {
                f.write_str(&text[written..at])?;
                write!(f, "{}", symbol.escape_default())?;
                written = at + symbol.len_utf8();
            }
            f.write_str(&text[written..])?;
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

/// The text within a line. Escaping it twice changes nothing more.
impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(&[], f)
    }
}

/// The text in double quotes, from which its bytes can be told exactly.
impl fmt::Debug for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.write(&['"', '\\'], f)?;
        f.write_char('"')
    }
}
