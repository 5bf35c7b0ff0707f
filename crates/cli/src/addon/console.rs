//! What a run prints. Whatever a script's text holds, it stays on one line under its owner's name.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::rc::Rc;

use anyhow::{bail, Result};

use archext::Escaped;

use crate::output::{self, Stdout};

/// What the consoles of one run share.
#[derive(Default)]
pub(super) struct Report {
    errors: Cell<u64>,
    shown_errors: RefCell<BTreeSet<String>>,
    warned_of: RefCell<BTreeSet<Vec<u8>>>,
    write_failure: Cell<Option<io::Error>>,
    /// The run is being ended from outside the scripts, so the errors that unwind them do not count.
    pub(super) is_ending: Cell<bool>,
    /// An AddOn has printed or sent something, or a scenario has checked something.
    pub(super) has_substance: Cell<bool>,
}

impl Report {
    pub(super) fn print(&self, line: impl Display) {
        if let Err(failure) = writeln!(Stdout, "{line}") {
            self.write_failure.set(Some(failure));
        }
    }

    /// Fails if something could not be printed since the last call.
    pub(super) fn check_output(&self) -> io::Result<()> {
        self.write_failure.take().map_or(Ok(()), Err)
    }

    pub(super) fn check_errors(&self) -> Result<()> {
        match self.errors.get() {
            0 => Ok(()),
            errors => bail!("the run had {}", counted(errors, "error")),
        }
    }
}

/// The output of one player, or of the scenario.
#[derive(Clone)]
pub(super) struct Console {
    pub(super) label: Rc<str>,
    pub(super) report: Rc<Report>,
}

impl Console {
    pub(super) fn new(label: &str, report: &Rc<Report>) -> Self {
        Self { label: label.into(), report: Rc::clone(report) }
    }

    pub(super) fn print(&self, text: &[u8]) {
        self.report.has_substance.set(true);
        self.report.print(self.line(text));
    }

    /// One that was shown before, as one in `OnUpdate` would be, is only counted.
    pub(super) fn error(&self, text: &[u8], traceback: &[String]) {
        if self.report.is_ending.get() {
            return;
        }
        self.report.errors.set(self.report.errors.get() + 1);
        let line = self.line(text);
        if self.report.shown_errors.borrow_mut().insert(line.clone()) {
            output::error(line);
            for call in traceback {
                _ = writeln!(io::stderr(), "    {}", Escaped(call.as_bytes()));
            }
        }
    }

    /// Only a run's first warning on a topic is shown, whichever player it comes from.
    pub(super) fn warn(&self, topic: &[u8], text: &[u8]) {
        if self.report.warned_of.borrow_mut().insert(topic.into()) {
            output::warn(self.line(text));
        }
    }

    pub(super) fn connection_ended(&self, cause: impl Display) {
        self.error(format!("the connection ended: {cause}").as_bytes(), &[]);
    }

    pub(super) fn line(&self, text: &[u8]) -> String {
        format!("[{}] {}", Escaped(self.label.as_bytes()), Escaped(text))
    }
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
