//! Standard output for results, and standard error for one-line warnings and errors.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind, Write};

use archext::Escaped;

/// Standard output. Its errors are marked, so that a socket's broken pipe cannot pass for its own.
pub(crate) struct Stdout;

#[derive(Debug)]
struct Unwritable(io::Error);

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).map_err(mark)
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        io::stdout().write_all(bytes).map_err(mark)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().map_err(mark)
    }
}

impl Display for Unwritable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot write to standard output: {}", self.0)
    }
}

impl std::error::Error for Unwritable {}

fn mark(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), Unwritable(error))
}

/// Whether the error only says that nobody reads [`Stdout`] any more.
pub(crate) fn is_closed(error: &anyhow::Error) -> bool {
    let marked = error.downcast_ref().and_then(io::Error::get_ref);
    let unwritable = marked.and_then(|inner| inner.downcast_ref());
    unwritable.is_some_and(|Unwritable(cause)| cause.kind() == ErrorKind::BrokenPipe)
}

pub(crate) fn warn(message: impl Display) {
    tell("warning", &message);
}

pub(crate) fn error(message: impl Display) {
    tell("error", &message);
}

fn tell(label: &str, message: &dyn Display) {
    let line = format!("{label}: {}\n", Escaped(message.to_string().as_bytes()));
    // With standard error closed, there is nowhere to say so.
    _ = io::stderr().write_all(line.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_standard_outputs_own_broken_pipe_is_a_closed_output() {
        let closed = |error: io::Error| is_closed(&anyhow::Error::from(error).context("a file"));
        assert!(closed(mark(ErrorKind::BrokenPipe.into())));
        assert!(!closed(mark(ErrorKind::StorageFull.into())));
        assert!(!closed(ErrorKind::BrokenPipe.into()));
    }
}
