//! One player's output. Whatever it holds, each call gives one line that starts with their name.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::io::{self, Write};

use archext::Name;

use crate::escape::Escaped;
use crate::output::{self, Stdout};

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
        if let Err(failure) = writeln!(Stdout, "{}", self.line(text)) {
            self.write_failure.set(Some(failure));
        }
    }

    /// An error that repeats the last, as one in `OnUpdate` does, is counted and not printed.
    pub(super) fn error(&self, text: &[u8]) {
        self.errors.set(self.errors.get() + 1);
        let line = self.line(text);
        if self.last_error.replace(line.clone()) != line {
            output::error(line);
        }
    }

    pub(super) fn connection_ended(&self, cause: impl Display) {
        self.error(format!("the connection ended: {cause}").as_bytes());
    }

    pub(super) fn line(&self, text: &[u8]) -> String {
        format!("{} {}", self.label, Escaped(text))
    }

    pub(super) fn errors(&self) -> u64 {
        self.errors.get()
    }

    /// Fails if something could not be printed since the last call.
    pub(super) fn check_output(&self) -> io::Result<()> {
        self.write_failure.take().map_or(Ok(()), Err)
    }
}
