use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use super::status::Reach;
use super::{Event, Session};
use crate::wire::{packet, Field, Message, Packet};
use crate::{Bytes, Channel, Limits, Name, Prefix};

/// One ADDON_RECV, encoded once for all its recipients. It is cheap to clone.
///
/// A player's message does not reach a character that entered after it was routed. So however late
/// it is delivered, the next character on the same connection does not read it.
#[derive(Clone)]
pub struct Delivery {
    pub(super) packet: Arc<[u8]>,
    pub(super) channel: Channel,
    pub(super) reach: Reach,
    /// It comes from a connection of this server, which can be held back.
    pub(super) was_relayed: bool,
}

/// Why the server cannot send a message of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidServerMessage {
    /// A player could send the same prefix, so no AddOn could trust it.
    #[error("the server's own messages need a prefix that starts with `AC.`")]
    PrefixNotReserved,
    /// The payload is longer than clients were told to expect.
    #[error("the payload is longer than `max_payload`")]
    TooLong,
}

/// Why some bytes are no [`Delivery`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidDelivery {
    /// They are not exactly one whole ADDON_RECV.
    #[error("the bytes are not one whole ADDON_RECV packet")]
    Malformed,
    /// The relay would never have given this field its value.
    #[error("field `{}` has a value that is not allowed", .0.name())]
    Invalid(Field),
}

/// The fields of an ADDON_RECV.
#[derive(Clone, Copy, Default)]
pub(super) struct Parts<'a> {
    pub(super) prefix: &'a [u8],
    pub(super) channel: u8,
    pub(super) target: &'a [u8],
    pub(super) sender_cid: i32,
    pub(super) sender_name: &'a [u8],
    pub(super) payload: &'a [u8],
}

impl<'a> Parts<'a> {
    fn of(message: Message<'a>) -> Option<Self> {
        let Message::AddonRecv { prefix, channel, target, sender_cid, sender_name, payload } =
            message
        else {
            return None;
        };
        Some(Self { prefix, channel, target, sender_cid, sender_name, payload })
    }

    pub(super) fn to_message(self) -> Message<'a> {
        let Self { prefix, channel, target, sender_cid, sender_name, payload } = self;
        Message::AddonRecv { prefix, channel, target, sender_cid, sender_name, payload }
    }
}

impl Delivery {
    /// A message from the server itself (§9), with CID 0 and no sender's name. `target` is carried
    /// in a whisper only. Deliver it to whichever connections you like, at any time.
    ///
    /// # Errors
    /// The prefix does not start with `AC.`, or the payload is over `limits`.
    pub fn from_server(
        limits: Limits,
        prefix: Prefix,
        channel: Channel,
        target: Option<Name>,
        payload: &[u8],
    ) -> Result<Self, InvalidServerMessage> {
        if !prefix.is_reserved() {
            return Err(InvalidServerMessage::PrefixNotReserved);
        }
        limits.check_payload(payload).map_err(|_| InvalidServerMessage::TooLong)?;
        let target = target.filter(|_| channel == Channel::Whisper);
        Ok(Self::new(None, &prefix, channel, target.as_ref(), payload))
    }

    /// Takes back what [`as_bytes`](Self::as_bytes) gave, as from another world process, and checks
    /// it as the relay would. Find its recipients after this call.
    ///
    /// # Errors
    /// The bytes are no ADDON_RECV, or one that no server with these `limits` makes.
    pub fn from_bytes(limits: Limits, bytes: impl Into<Bytes>) -> Result<Self, InvalidDelivery> {
        use InvalidDelivery::{Invalid, Malformed};
        let packet = Packet::from_bytes(bytes).map_err(|_| Malformed)?;
        let parts = Message::decode(&packet).ok().and_then(Parts::of).ok_or(Malformed)?;
        let name = |bytes, field| Name::optional(bytes).map_err(|_| Invalid(field));

        let sender = name(parts.sender_name, Field::SenderName)?;
        if sender.is_none() && parts.sender_cid != 0 {
            return Err(Invalid(Field::SenderCid));
        }
        let prefix = Prefix::from_bytes(parts.prefix).ok();
        let prefix = prefix.filter(|prefix| prefix.is_reserved() == sender.is_none());
        let prefix = prefix.ok_or(Invalid(Field::Prefix))?;
        limits.check_payload(parts.payload).map_err(|_| Invalid(Field::Payload))?;
        let channel = Channel::from_code(parts.channel).ok_or(Invalid(Field::Channel))?;
        let target = name(parts.target, Field::Target)?;
        match (channel, target, sender) {
            (Channel::Whisper, None, Some(_)) => return Err(Invalid(Field::Target)),
            (Channel::Whisper | Channel::Named, ..) | (_, None, _) => {}
            _ => return Err(Invalid(Field::Target)),
        }
        let sender = sender.as_ref().map(|name| (parts.sender_cid, name));
        let delivery = Self::new(sender, &prefix, channel, target.as_ref(), parts.payload);
        Ok(Self { was_relayed: false, ..delivery })
    }

    /// The plain packet, for a message bus or for a host with its own framing. Such a host first
    /// asks [`is_for`](Self::is_for) of each connection.
    pub fn as_bytes(&self) -> &[u8] {
        &self.packet
    }

    /// Whether this connection takes AddOn messages, and has not changed its character since this
    /// one was routed.
    pub fn is_for(&self, status: &super::Status) -> bool {
        status.grant().addon_messages() && status.is_within(self.reach)
    }

    /// Its channel.
    pub fn channel(&self) -> Channel {
        self.channel
    }

    /// Who sent it. `None` for the server itself.
    pub fn sender(&self) -> Option<Name> {
        Name::from_windows_1252(self.parts().sender_name).ok()
    }

    /// A whisper's recipient, or a named channel's name.
    pub fn target(&self) -> Option<Name> {
        Name::from_windows_1252(self.parts().target).ok()
    }

    /// `sender` is a CID and a name, or `None` for the server.
    pub(super) fn new(
        sender: Option<(i32, &Name)>,
        prefix: &Prefix,
        channel: Channel,
        target: Option<&Name>,
        payload: &[u8],
    ) -> Self {
        let parts = Parts {
            prefix: prefix.as_bytes(),
            channel: channel.code(),
            target: target.map_or(&[], Name::as_bytes),
            sender_cid: sender.map_or(0, |(cid, _)| cid),
            sender_name: sender.map_or(&[], |(_, name)| name.as_bytes()),
            payload,
        };
        let reach = if sender.is_some() { Reach::present() } else { Reach::ANYBODY };
        Self {
            packet: parts.to_message().to_shared(),
            channel,
            reach,
            was_relayed: sender.is_some(),
        }
    }

    pub(super) fn parts(&self) -> Parts<'_> {
        let message = Message::from_body(packet::body(&self.packet));
        message.ok().and_then(Parts::of).unwrap_or_default()
    }
}

impl Session {
    /// Leaves a message of this connection to the host, for those `to` whom a hub cannot deliver.
    pub(crate) fn forward(&mut self, delivery: Delivery, to: Vec<Name>) {
        self.events.push_back(Event::Forward { delivery, to });
    }
}

/// The same bytes.
impl PartialEq for Delivery {
    fn eq(&self, other: &Self) -> bool {
        self.packet == other.packet
    }
}

impl Eq for Delivery {}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Delivery({} bytes)", self.packet.len())
    }
}
