use std::fmt;
use std::sync::Arc;

use archext::link::SendError;
use archext::server::{Delivery, DeliveryError, Grant, Status};
use archext::wire::Packet;
use archext::{Channel, Language};

use super::line::Line;
use super::shared::{Shared, Urgency};
use super::End;

/// The way to one client, for any task or thread. It is cheap to clone.
///
/// No call waits for a socket or for another task, and the only code of the host's that one
/// can run is a trace and a write to the stream.
/// So each is safe under the world's lock. Two handles are equal if they are of one connection, or
/// both of bots.
#[derive(Clone)]
pub struct Handle(pub(super) Option<Arc<Line>>);

impl Handle {
    /// A handle with no socket. It is granted nothing, and takes every game packet.
    pub const fn bot() -> Self {
        Self(None)
    }

    /// Sends a game packet now, behind all that was sent before it.
    ///
    /// What happens to the client is no error here. If it has gone, the packet goes nowhere. If it
    /// reads so slowly that the budget is exceeded, its connection ends with [`End::Overrun`].
    ///
    /// # Errors
    /// The packet is of type 0x48 or 0xAC, or too large for a frame.
    pub fn send(&self, packet: Packet) -> Result<(), SendError> {
        self.send_as(packet, |_| Urgency::Now)
    }

    /// As [`send`](Self::send), for a packet such as a move that may wait as SAY does.
    ///
    /// # Errors
    /// As for `send`.
    pub fn send_unhurried(&self, packet: Packet) -> Result<(), SendError> {
        self.send_as(packet, |shared| shared.patience(1))
    }

    /// Sends an AddOn message of the server's own, of its own channels or of another process.
    ///
    /// # Errors
    /// The client takes no AddOn messages, its character has left, or its socket has stalled.
    pub fn deliver(&self, delivery: &Delivery) -> Result<(), DeliveryError> {
        let line = self.0.as_ref().ok_or(DeliveryError::NotGranted)?;
        line.queue(urgency_of(delivery, &line.shared, 1), |writer| writer.deliver(delivery))
    }

    /// Closes the connection after what was sent. Its next event is [`End::Closed`].
    pub fn close(&self) {
        if let Some(line) = &self.0 {
            line.close();
        }
    }

    /// The live view of the connection, which also pushes messages of the host's own capabilities.
    /// A bot has none.
    pub fn status(&self) -> Option<&Status> {
        self.0.as_ref().map(|line| &line.status)
    }

    /// What the connection is granted now, which is nothing once it has ended.
    pub fn grant(&self) -> Grant {
        self.status().filter(|status| !status.has_ended()).map_or(Grant::NONE, Status::grant)
    }

    /// The language applied to the connection now. A bot has none.
    pub fn language(&self) -> Option<Language> {
        self.status().map(Status::language)
    }

    fn send_as(&self, packet: Packet, urgency: fn(&Shared) -> Urgency) -> Result<(), SendError> {
        let Some(line) = &self.0 else { return Ok(()) };
        match line.queue(urgency(&line.shared), |writer| writer.send_game_packet(packet)) {
            Err(SendError::Full) => line.cut(End::Overrun),
            Err(SendError::NotOpen) => {}
            outcome => return outcome,
        }
        Ok(())
    }
}

/// Only a message to a crowd may wait.
pub(super) fn urgency_of(delivery: &Delivery, shared: &Shared, recipients: usize) -> Urgency {
    match delivery.channel() {
        Channel::Whisper | Channel::Server => Urgency::Now,
        _ => shared.patience(recipients),
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        self.status() == other.status()
    }
}

impl Eq for Handle {}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.status()).finish()
    }
}
