//! One player's output. Whatever it holds, each call gives one line that starts with their name.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};

use archext::Name;

pub(super) struct Console {
    label: String,
    errors: Cell<u64>,
    last_error: RefCell<String>,
    write_failure: Cell<Option<io::Error>>,
}

impl Console {
    pub(super) fn new(player: Name) -> Self {
        let (errors, last_error, write_failure) = Default::default();
        Self { label: format!("[{player}]"), errors, last_error, write_failure }
    }

    pub(super) fn print(&self, text: &[u8]) {
        if let Err(failure) = writeln!(io::stdout(), "{} {}", self.label, escape(text)) {
            self.write_failure.set(Some(failure));
        }
    }

    /// An error that repeats the last, as one in `OnUpdate` does, is counted and not printed.
    pub(super) fn error(&self, text: &[u8]) {
        self.errors.set(self.errors.get() + 1);
        let line = self.error_line(text);
        if self.last_error.replace(line.clone()) != line {
            _ = writeln!(io::stderr(), "{line}");
        }
    }

    pub(super) fn error_line(&self, text: &[u8]) -> String {
        format!("error: {} {}", self.label, escape(text))
    }

    pub(super) fn errors(&self) -> u64 {
        self.errors.get()
    }

    /// Fails if something could not be printed since the last call.
    pub(super) fn check_output(&self) -> io::Result<()> {
        self.write_failure.take().map_or(Ok(()), Err)
    }
}

/// Leaves text of any script as it is, but for what could end a line, reorder it or drive a terminal.
pub(super) fn escape(text: &[u8]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            let is_layout = matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
            if is_layout || (character.is_control() && character != '\t') {
                escaped.extend(character.escape_default());
            } else {
                escaped.push(character);
            }
        }
        escaped.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    escaped
}
