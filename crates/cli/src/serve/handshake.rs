//! From an accepted socket to the two halves of a connection.

use std::sync::Arc;

use anyhow::{anyhow, Result};
use archext::server::{Connection, Event, Reader, Writer};
use archext::WriteBuffer;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::peer::Peer;
use super::repeats::Allowance;
use super::stream::{read, take_turns, write_out};
use super::Server;
use crate::key;

pub(super) async fn shake_hands(
    socket: &mut TcpStream,
    peer: Peer,
    server: &Server,
) -> Result<(Reader, Writer)> {
    socket.set_nodelay(true)?;
    let config = Arc::clone(&server.config);
    let mut connection = Connection::new(config, peer.role, key::random()?, server.now());
    let (mut out, mut allowance) = (WriteBuffer::new(), Allowance::default());
    loop {
        while let Some(event) = connection.poll_event()? {
            match event {
                Event::Connected => {
                    return connection.split().map_err(|_| anyhow!("the handshake is not over"));
                }
                Event::Ignored(reason) => server.log_ignored(&mut allowance, peer, reason),
                _ => {}
            }
        }
        while connection.poll_transmit(&mut out) {
            write_out(socket, &mut out, server.stall_timeout).await?;
        }
        let patience = connection.poll_timeout().unwrap_or_default() - server.now();
        let reading = read(socket, |bytes| match bytes {
            [] => connection.handle_eof(),
            bytes => connection.handle_input(server.now(), bytes),
        });
        match timeout(patience, reading).await {
            Ok(len) => take_turns(len?).await,
            Err(_) => connection.handle_timeout(server.now()),
        }
    }
}
