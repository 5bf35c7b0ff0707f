//! What a server's machines tell their host.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;

use super::{Call, ChannelMessage, Delivery, Grant, RelayRequest};
use crate::extension::{Operation, Record};
use crate::wire::Packet;
use crate::{
    Capabilities, Channel, Ignored, Language, Name, Prefix, ResultCode, Software, Version,
};

/// Something that happened on a connection. Each is safe to log with `Debug`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// The handshake is complete, and packets can be sent.
    Connected,
    /// A packet of any type but 0x48 and 0xAC, untouched. What you do about it applies to the
    /// next packet, even one of the same read.
    GamePacket(Packet),
    /// HELLO was answered.
    Negotiated(Negotiated),
    /// An AddOn message. Pass it to [`Session::relay`](super::Session::relay) with your world.
    /// A [`Hub`](super::Hub) does so itself.
    Relay(RelayRequest),
    /// [`Session::language`](super::Session::language) is now this. It may come before entry.
    LanguageChanged(Language),
    /// Store this wish in `account.language`. Saves for one account must land in their order.
    SaveLanguage(Language),
    /// The client keeps going over a rate limit, which §9 asks to be logged.
    Abuse(Box<Abuse>),
    /// So many AddOn messages for this client were dropped since the last such event, because it
    /// reads too slowly.
    DeliveriesDropped(u64),
    /// A request or a notice of a capability that the host has declared.
    Call(Call),
    /// An AddOn message on a channel that the host serves by itself.
    Channel(Box<ChannelMessage>),
    /// A [`Hub`](super::Hub) has routed this connection's message to characters that are
    /// [in another process](super::Presence::Remote). Carry it there.
    Forward {
        /// The message, of which [`Delivery::as_bytes`] gives the bytes.
        delivery: Delivery,
        /// Those characters.
        to: Vec<Name>,
    },
    /// What became of an AddOn message, if `Config::report_messages` is on.
    Report(Box<Report>),
    /// A packet was skipped.
    Ignored(Ignored),
}

/// What a client said in HELLO, and what it was granted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Negotiated {
    /// What the relay needs to know of it.
    pub grant: Grant,
    /// The capabilities granted.
    pub capabilities: Capabilities,
    /// The client's name for itself.
    pub software: Software,
    /// The client's version of the protocol.
    pub version: Version,
    /// The fields of HELLO, if the client asked for any of the host's own capabilities.
    pub fields: Record,
}

/// All that §5 lets a server log of an AddOn message. `Display` gives a line for the log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Who sent it.
    pub sender: Name,
    /// Its prefix, unless that is malformed.
    pub prefix: Option<Prefix>,
    /// Its channel's number, which [`Channel::from_code`] may not know.
    pub channel: u8,
    /// How many bytes its payload has.
    pub payload_len: usize,
    /// What became of it.
    pub outcome: Outcome,
}

/// What became of an AddOn message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It passed every check.
    Relayed {
        /// How many characters it was routed to, the sender included.
        recipients: usize,
    },
    /// It went to the host, as [`Event::Channel`].
    Taken,
    /// The sender got this RESULT.
    Refused(ResultCode),
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = self.prefix.as_ref().map_or("(malformed prefix)", Prefix::as_str);
        write!(f, "{} {prefix} ", self.sender)?;
        match Channel::from_code(self.channel) {
            Some(channel) => write!(f, "{channel}")?,
            None => write!(f, "(channel {})", self.channel)?,
        }
        write!(f, " {} bytes: ", self.payload_len)?;
        match self.outcome {
            Outcome::Relayed { recipients } => write!(f, "relayed to {recipients}"),
            Outcome::Taken => f.write_str("taken by the host"),
            Outcome::Refused(code) => write!(f, "{code}"),
        }
    }
}

/// A report for the game masters. `Display` gives a line for the log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Abuse {
    /// How many of this connection's requests were THROTTLED so far.
    pub count: u64,
    /// The latest of them.
    pub latest: Throttled,
}

/// A request that was THROTTLED, in as much detail as §5 lets a server log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Throttled {
    /// ADDON_SEND.
    Message {
        /// Who sent it.
        sender: Name,
        /// Its prefix.
        prefix: Prefix,
        /// Its channel's number, which was not checked yet.
        channel: u8,
        /// How many bytes its payload has.
        payload_len: usize,
    },
    /// SET_LANGUAGE.
    SetLanguage,
    /// TEXT_REQUEST.
    TextRequest,
    /// An operation of the host's own.
    Own(Operation),
}

impl fmt::Display for Abuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} THROTTLED so far, the latest ", self.count)?;
        match &self.latest {
            Throttled::Message { sender, prefix, channel, payload_len } => write!(
                f,
                "ADDON_SEND from {sender}, prefix {prefix}, channel {channel}, {payload_len} bytes"
            ),
            Throttled::SetLanguage => f.write_str("SET_LANGUAGE"),
            Throttled::TextRequest => f.write_str("TEXT_REQUEST"),
            Throttled::Own(operation) => f.write_str(operation.name()),
        }
    }
}

/// What a [`Reader`](super::Reader) or a [`PlainConnection`](super::PlainConnection) gives, in the
/// order in which to act on it.
#[derive(Debug)]
pub enum Output {
    /// From a plain connection: send this to the same client, before you act on the next output.
    /// From a reader: this was queued for its writer, which is now due for a turn.
    Reply(Reply),
    /// Something happened.
    Event(Event),
}

/// A session's answer to its own client.
#[derive(Debug)]
#[must_use = "the client is waiting for it"]
pub struct Reply(pub(super) Packet);

impl Reply {
    /// The plain packet.
    pub fn into_packet(self) -> Packet {
        self.0
    }
}
