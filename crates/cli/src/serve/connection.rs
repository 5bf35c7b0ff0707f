//! One socket's life: the handshake, its two tasks, and how it ended.

use std::future::Future;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use archext::server::{Reader, Writer};
use archext::{link, Role};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tracing::{info, warn};

use super::client::Client;
use super::handshake::shake_hands;
use super::outbox::Outbox;
use super::peer::Peer;
use super::repeats::Topic;
use super::writing::Writing;
use super::Server;

pub(super) async fn run(socket: TcpStream, address: SocketAddr, role: Role, server: Arc<Server>) {
    let peer = Peer { address, role };
    if server.repeats.admit(Topic::Connection) {
        info!(%peer, "connected");
    }
    let ending = attend(socket, peer, &server).await.err();
    match ending.filter(|cause| !is_ordinary(cause)) {
        Some(cause) if server.repeats.admit(Topic::Fault) => warn!(%peer, "closed: {cause}"),
        None if server.repeats.admit(Topic::Connection) => info!(%peer, "closed"),
        _ => {}
    }
}

async fn attend(mut socket: TcpStream, peer: Peer, server: &Server) -> Result<()> {
    // Boxed, so that the task does not keep room for the handshake all its life.
    let conversation = {
        let halves = Box::pin(shake_hands(&mut socket, peer, server)).await?;
        converse(socket.into_split(), halves, peer, server)
    };
    conversation.await
}

pub(super) fn converse<'a>(
    (input, output): (impl AsyncRead + Unpin + 'a, impl AsyncWrite + Unpin + Send + 'static),
    (reader, writer): (Reader, Writer),
    peer: Peer,
    server: &'a Server,
) -> impl Future<Output = Result<()>> + 'a {
    let outbox = Arc::new(Outbox::new(peer, writer));
    let mut writing = Writing::start(Arc::clone(&outbox), output, server.stall_timeout);
    let mut client = Client::new(server, reader, outbox);
    // Not an `async fn`, which would keep room for both halves beside their new owners.
    async move {
        let ending = client.read_from(input, &mut writing).await;
        drop(client);
        // A client that has only closed its sending side is still owed its replies.
        let written = writing.finish().await;
        match ending {
            Err(fault) if !is_ordinary(&fault) => Err(fault),
            _ => Ok(written?),
        }
    }
}

fn is_ordinary(ending: &anyhow::Error) -> bool {
    ending.downcast_ref() == Some(&link::Error::Closed)
}
