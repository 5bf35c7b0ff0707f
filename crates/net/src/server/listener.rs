use std::future::{poll_fn, Future};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{ready, Context, Poll};
use std::time::Duration;

use archext::Role;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio::time::{sleep, Sleep};

use super::{Connection, End, Server};

const BACKLOG: u32 = 4096;

/// The wait after a failure that trying again at once would only repeat.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// When descriptors run out, newcomers wait in the system's queue. So each connection can have this
/// long to log in before it makes way.
const TIME_TO_LOG_IN: Duration = Duration::from_secs(1);

/// A TCP port. It shakes hands with many clients at once, so a slow one holds up no other.
#[derive(Debug)]
pub struct Listener {
    server: Server,
    socket: TcpListener,
    role: Role,
    handshakes: JoinSet<Result<(Connection, SocketAddr), NotAccepted>>,
    pause: Option<Pin<Box<Sleep>>>,
}

/// A connection that did not open. The listener goes on.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct NotAccepted {
    /// The client's address, unless the system could not even accept it.
    pub peer_addr: Option<SocketAddr>,
    /// Why.
    pub cause: End,
}

impl Listener {
    pub(super) fn bind(server: Server, address: SocketAddr, role: Role) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // Allows a restart at once. Windows allows it anyway, and would share a port in use.
        socket.set_reuseaddr(!cfg!(windows))?;
        socket.set_send_buffer_size(server.0.options.send_buffer)?;
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        Ok(Self { server, socket, role, handshakes: JoinSet::new(), pause: None })
    }

    /// The address that it listens on.
    ///
    /// # Errors
    /// The system does not tell.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Waits for the next client whose handshake is complete. It is safe to cancel.
    pub async fn accept(&mut self) -> Connection {
        loop {
            if let Ok((connection, _)) = self.next_attempt().await {
                return connection;
            }
        }
    }

    /// As [`accept`](Self::accept), for a host that wants addresses, and failures too.
    ///
    /// # Errors
    /// One connection did not open. Call again.
    pub async fn next_attempt(&mut self) -> Result<(Connection, SocketAddr), NotAccepted> {
        poll_fn(|context| loop {
            if let Poll::Ready(Some(joined)) = self.handshakes.poll_join_next(context) {
                // Only the end of the runtime cancels one of these tasks.
                let failed =
                    |error| NotAccepted { peer_addr: None, cause: io::Error::from(error).into() };
                return Poll::Ready(joined.map_err(failed)?);
            }
            let accepted = ready!(self.poll_socket(context));
            accepted.map_err(|error| NotAccepted { peer_addr: None, cause: error.into() })?;
        })
        .await
    }

    /// Starts the handshake of the next socket.
    fn poll_socket(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Some(pause) = &mut self.pause {
            ready!(pause.as_mut().poll(context));
            self.pause = None;
        }
        let (stream, peer) = match ready!(self.socket.poll_accept(context)) {
            Ok(accepted) => accepted,
            // That client has given up already.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset
                ) =>
            {
                return Poll::Ready(Ok(()));
            }
            Err(error) if lacks_descriptors(&error) && self.server.0.make_way(TIME_TO_LOG_IN) => {
                return Poll::Ready(Ok(()))
            }
            Err(error) => {
                self.pause = Some(Box::pin(sleep(RETRY_PAUSE)));
                return Poll::Ready(Err(error));
            }
        };
        let (server, role, peer_addr) = (self.server.clone(), self.role, Some(peer));
        self.handshakes.spawn(async move {
            let failed = |cause| NotAccepted { peer_addr, cause };
            stream.set_nodelay(true).map_err(|error| failed(error.into()))?;
            Ok((server.accept(stream, role).await.map_err(failed)?, peer))
        });
        Poll::Ready(Ok(()))
    }
}

/// ENFILE and EMFILE on Unix and WSAEMFILE on Windows, which have no `ErrorKind`.
fn lacks_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(23 | 24 | 10024))
}
