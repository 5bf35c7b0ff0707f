//! What a network tells its test.

use std::fmt;

use archext::server::ConnectionId;
use archext::{client, link, server, Time};

/// Something that happened at one end of a socket.
#[derive(Debug)]
pub enum Event {
    /// An event of the hub.
    Server(ConnectionId, server::Event),
    /// An event of a real client.
    Client(ConnectionId, client::Event),
    /// An event of a bare link.
    Raw(ConnectionId, link::Event),
    /// One side has seen the end of a connection whose end was expected.
    Ended(ConnectionId, Side, link::Error),
}

/// One end of a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The end that connected.
    Client,
    /// The end that accepted.
    Server,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Client => "client",
            Self::Server => "server",
        })
    }
}

/// Why a test should fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A connection ended, and the test did not expect it. Each side reports this once, and the
    /// other connections go on.
    #[error("connection {id} ended unexpectedly for the {side}: {cause}")]
    UnexpectedEnd {
        /// The connection.
        id: ConnectionId,
        /// The side that saw it end.
        side: Side,
        /// What that side's machine reported.
        cause: link::Error,
    },
    /// A machine kept a deadline after it was told of that time, so a real host would spin.
    #[error("a machine keeps the deadline {0:?}, which has passed")]
    StaleDeadline(Time),
}
