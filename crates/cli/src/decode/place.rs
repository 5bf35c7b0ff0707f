//! Where in a capture something happens.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy)]
pub(super) enum Place {
    /// In a text, counted from 1.
    Line(u64),
    /// In a capture file, whose connections are counted from 1.
    Moment { time: Micros, connection: u64 },
}

/// The time since the capture's first packet. It is negative if the clock has stepped back.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Micros(pub(super) i64);

impl Display for Place {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Moment { time, connection } => write!(f, "connection {connection} at {time} s"),
        }
    }
}

impl Display for Micros {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (sign, micros) = (if self.0 < 0 { "-" } else { "" }, self.0.unsigned_abs());
        write!(f, "{sign}{}.{:06}", micros / 1_000_000, micros % 1_000_000)
    }
}
