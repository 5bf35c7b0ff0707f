//! One socket's life: the handshake, then the reading task.

use std::future::poll_fn;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{ready, Poll};
use std::{fmt, io};

use anyhow::{anyhow, Result};
use archext::server::{
    Connection, DeliveryError, Event, Negotiated, Output, Reader, RelayRequest, Writer,
};
use archext::wire::Packet;
use archext::{link, Role, WriteBuffer};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::tcp::OwnedReadHalf;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tracing::{debug, enabled, info, warn, Level};

use super::command::{Command, Refusal};
use super::outbox::{write_out, Outbox};
use super::repeats::{Allowance, Topic};
use super::sandbox::Seat;
use super::Server;
use crate::control;

/// What one connection may have parsed before the others get their turn.
const READ_LEN: usize = 4 << 10;

/// How the log names a connection.
#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub(super) address: SocketAddr,
    pub(super) role: Role,
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = if self.role == Role::Login { "login" } else { "world" };
        write!(f, "{port}/{}", self.address)
    }
}

pub(super) async fn run(socket: TcpStream, address: SocketAddr, role: Role, server: Arc<Server>) {
    let peer = Peer { address, role };
    if server.repeats.admit(Topic::Connection) {
        info!(%peer, "connected");
    }
    let ending = converse(socket, peer, &server).await.err();
    match ending.filter(|cause| cause.downcast_ref() != Some(&link::Error::Closed)) {
        Some(cause) if server.repeats.admit(Topic::Fault) => warn!(%peer, "closed: {cause}"),
        None if server.repeats.admit(Topic::Connection) => info!(%peer, "closed"),
        _ => {}
    }
}

async fn converse(mut socket: TcpStream, peer: Peer, server: &Server) -> Result<()> {
    // Boxed, so that the task does not keep room for the handshake all its life.
    let (reader, writer) = Box::pin(shake_hands(&mut socket, peer, server)).await?;
    let (mut input, output) = socket.into_split();
    let outbox = Arc::new(Outbox::new(peer, writer));
    let mut writing = tokio::spawn({
        let (outbox, stall_timeout) = (Arc::clone(&outbox), server.stall_timeout);
        async move { outbox.write_to(output, stall_timeout).await }
    });

    let seat = Seat::new(Arc::clone(&outbox), peer.role);
    let mut client = Client { server, reader, outbox, seat, allowance: Allowance::default() };
    let ending = tokio::select! {
        biased;
        ending = client.read_from(&mut input) => ending,
        failed = &mut writing => return Ok(failed??),
    };
    // A client that has only closed its sending side is still owed its replies.
    drop(client);
    let written = writing.await?;
    ending.and(Ok(written?))
}

async fn shake_hands(
    socket: &mut TcpStream,
    peer: Peer,
    server: &Server,
) -> Result<(Reader, Writer)> {
    socket.set_nodelay(true)?;
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(|cause| anyhow!("the system gives no key: {cause}"))?;
    let config = Arc::clone(&server.config);
    let mut connection = Connection::new(config, peer.role, key.into(), server.now());
    let (mut out, mut allowance) = (WriteBuffer::new(), Allowance::default());
    loop {
        while let Some(event) = connection.poll_event()? {
            match event {
                Event::Connected => {
                    return connection.split().map_err(|_| anyhow!("the handshake is not over"));
                }
                Event::Ignored(reason) => log_ignored(server, &mut allowance, peer, reason),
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
            Ok(read) => read?,
            Err(_) => connection.handle_timeout(server.now()),
        }
    }
}

/// Gives `take` the next bytes, or none at the end. The buffer lives only while bytes are there, so
/// a connection that waits has none.
async fn read(
    socket: &mut (impl AsyncRead + Unpin),
    mut take: impl FnMut(&[u8]),
) -> io::Result<()> {
    let len = poll_fn(|context| {
        let mut space = [MaybeUninit::uninit(); READ_LEN];
        let mut buffer = ReadBuf::uninit(&mut space);
        ready!(Pin::new(&mut *socket).poll_read(context, &mut buffer))?;
        take(buffer.filled());
        Poll::Ready(io::Result::Ok(buffer.filled().len()))
    });
    if len.await? == READ_LEN {
        tokio::task::yield_now().await;
    }
    Ok(())
}

fn log_ignored(server: &Server, allowance: &mut Allowance, peer: Peer, reason: impl fmt::Display) {
    if server.repeats.admit_from(allowance, Topic::Ignored) {
        info!(%peer, "ignored a packet: {reason}");
    }
}

/// The reading task's state. However the task ends, dropping this takes the character out of the
/// world and lets the writing task finish.
struct Client<'a> {
    server: &'a Server,
    reader: Reader,
    outbox: Arc<Outbox>,
    seat: Seat<Arc<Outbox>>,
    allowance: Allowance,
}

impl Drop for Client<'_> {
    fn drop(&mut self) {
        self.server.sandbox.lock().leave(&mut self.seat);
        self.outbox.close();
    }
}

impl Client<'_> {
    /// Always ends in an error, of which [`link::Error::Closed`] is the ordinary one.
    async fn read_from(&mut self, socket: &mut OwnedReadHalf) -> Result<()> {
        loop {
            while let Some(output) = self.reader.poll_output()? {
                match output {
                    Output::Reply(reply) => self.outbox.send_reply(reply),
                    Output::Event(Event::Relay(request)) => self.relay(request).await,
                    Output::Event(Event::GamePacket(packet))
                        if packet.packet_type() == control::PACKET_TYPE =>
                    {
                        let answer = self.answer(&packet);
                        self.outbox.send_game_packet(answer).await?;
                    }
                    Output::Event(event) => self.handle(event),
                }
            }
            if !self.reader.wants_input() {
                self.outbox.wait_for_room().await;
                continue;
            }
            self.outbox.flush();
            let take = |bytes: &[u8]| match bytes {
                [] => self.reader.handle_eof(),
                bytes => self.reader.handle_input(self.server.now(), bytes),
            };
            read(socket, take).await?;
        }
    }

    fn handle(&mut self, event: Event) {
        let (server, peer) = (self.server, self.outbox.peer);
        match event {
            Event::Negotiated(negotiated) => self.agree(&negotiated),
            Event::SaveLanguage(wish) => server.sandbox.lock().save_language(&self.seat, wish),
            Event::Abuse(abuse) if self.may_log(Topic::Abuse) => warn!(%peer, "abuse: {abuse}"),
            Event::Ignored(reason) => log_ignored(server, &mut self.allowance, peer, reason),
            Event::GamePacket(packet) => {
                let reason = format!("the sandbox has no type {:#04X}", packet.packet_type());
                log_ignored(server, &mut self.allowance, peer, reason);
            }
            _ => {}
        }
    }

    fn agree(&mut self, Negotiated { software, version, capabilities, .. }: &Negotiated) {
        self.server.sandbox.lock().update_grant(&self.seat, self.reader.session());
        if self.may_log(Topic::Agreement) {
            let (peer, language) = (self.outbox.peer, self.reader.session().language());
            let software = software.as_str();
            info!(%peer, ?software, %version, %capabilities, %language, "agreed");
        }
    }

    async fn relay(&mut self, request: RelayRequest) {
        let (session, mut recipients) = (self.reader.session_mut(), Vec::new());
        let routed =
            self.server.sandbox.lock().route(&self.seat, session, request, &mut recipients);
        let Some(delivery) = routed else { return };
        for outbox in recipients {
            let Err(drops @ DeliveryError::Dropped { total }) = outbox.deliver(&delivery).await
            else {
                continue;
            };
            if total.is_power_of_two() && self.server.repeats.admit(Topic::Drop) {
                warn!(peer = %outbox.peer, "{drops}");
            }
        }
    }

    fn answer(&mut self, packet: &Packet) -> Packet {
        let outcome = self.execute(packet);
        // What entering the world has to say comes before the `ok`.
        while let Some(reply) = self.reader.poll_reply() {
            self.outbox.send_reply(reply);
        }
        match outcome {
            Ok(value) if value.is_empty() => control::to_packet("ok"),
            Ok(value) => control::to_packet(&format!("ok {value}")),
            Err(Refusal(reason)) => control::to_packet(&format!("error {reason}")),
        }
    }

    fn execute(&mut self, packet: &Packet) -> Result<String, Refusal> {
        let command = Command::parse(control::to_text(packet)?)?;
        let session = self.reader.session_mut();
        let outcome = self.server.sandbox.lock().execute(&mut self.seat, session, command);
        if enabled!(Level::DEBUG) && self.may_log(Topic::Command) {
            debug!(peer = %self.outbox.peer, ?command, ?outcome, "control packet");
        }
        outcome
    }

    fn may_log(&mut self, topic: Topic) -> bool {
        self.server.repeats.admit_from(&mut self.allowance, topic)
    }
}
