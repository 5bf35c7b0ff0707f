//! Opening a port, and accepting its connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use archext::Role;
use tokio::net::{TcpListener, TcpSocket};

use super::repeats::Topic;
use super::{connection, Server};

const BACKLOG: u32 = 4096;
/// Left alone, the system buffers megabytes for a client that does not read. That hides a stall, and
/// makes a slow reader look like one.
const SEND_BUFFER: u32 = 256 << 10;
/// After a failure, such as running out of file descriptors, that trying at once would only repeat.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub(super) fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // Allows a restart at once. Windows allows it anyway, and would share a port in use.
        socket.set_reuseaddr(!cfg!(windows))?;
        socket.set_send_buffer_size(SEND_BUFFER)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    open().with_context(|| format!("cannot listen on {address} (--bind, {flag})"))
}

pub(super) async fn accept(listener: TcpListener, role: Role, server: Arc<Server>) {
    loop {
        match listener.accept().await {
            Ok((socket, address)) => {
                tokio::spawn(connection::run(socket, address, role, Arc::clone(&server)));
            }
            Err(error) => {
                if server.repeats.admit(Topic::Accept) {
                    tracing::warn!(port = ?role, "cannot accept a connection for now: {error}");
                }
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }
}
