//! A peer's bytes as text that cannot break a line or drive a terminal.

use std::fmt::{self, Display, Formatter};

/// Shows UTF-8 as it is, and escapes what is invisible, what is not UTF-8, `"` and `\`.
pub(super) struct Escaped<'a>(pub(super) &'a [u8]);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            let mut text = chunk.valid();
            loop {
                let plain = text.bytes().take_while(|&byte| needs_no_escape(byte)).count();
                f.write_str(&text[..plain])?;
                let mut rest = text[plain..].chars();
                let Some(character) = rest.next() else { break };
                character.escape_debug().fmt(f)?;
                text = rest.as_str();
            }
            chunk.invalid().escape_ascii().fmt(f)?;
        }
        Ok(())
    }
}

pub(super) fn needs_no_escape(byte: u8) -> bool {
    matches!(byte, b' '..=b'~') & !matches!(byte, b'"' | b'\\')
}
