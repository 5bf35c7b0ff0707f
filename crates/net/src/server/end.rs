use std::io;
use std::sync::Arc;
use std::time::Duration;

use archext::link;

/// Why a connection has ended. `Display` gives a line for the log.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum End {
    /// The ordinary end, by the client or by [`Handle::close`](super::Handle::close).
    #[error("the connection was closed")]
    Closed,
    /// The client broke the base protocol, or the host's screen closed the connection.
    #[error(transparent)]
    Link(link::Error),
    /// Reading or writing failed.
    #[error(transparent)]
    Io(Arc<io::Error>),
    /// The socket stayed full for this long. The system frees room only in large steps, so the
    /// client may have been reading very slowly.
    #[error("the socket took no output for {0:?}: the client reads too slowly, or not at all")]
    Stalled(Duration),
    /// The budget for game packets was exceeded, and these are never dropped.
    #[error("the client reads too slowly for the game packets that it is sent")]
    Overrun,
    /// The server was past `max_waiting_output`, and this client held much of it.
    #[error("too much output was waiting on this server, and this client had left its own unread the longest")]
    OutOfRoom,
    /// The server needed room for a new connection.
    #[error("the connection had not authenticated, and made way for a new one")]
    MadeWay,
    /// The server has `max_connections`, and all of them have authenticated.
    #[error("the server is full")]
    ServerFull,
}

impl From<link::Error> for End {
    fn from(error: link::Error) -> Self {
        match error {
            link::Error::Closed => Self::Closed,
            fault => Self::Link(fault),
        }
    }
}

impl From<io::Error> for End {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}
