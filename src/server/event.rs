//! What a server's machines tell their host.

use alloc::boxed::Box;
use core::fmt;

use super::{Grant, RelayRequest};
use crate::wire::Packet;
use crate::{Capabilities, Ignored, Language, Name, Prefix, Software, Version};

/// Something that happened on a connection. Each is safe to log with `Debug`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// The handshake is complete: packets can be sent, and the connection can be split.
    Connected,
    /// A packet of any type but 0x48 and 0xAC, untouched. What you do about it applies to the
    /// next packet, even one of the same read.
    GamePacket(Packet),
    /// HELLO was answered. Keep the grant on the player, now or when they enter.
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
    /// reads too slowly. A [`Writer`](super::Writer) tells its caller instead.
    DeliveriesDropped(u64),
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
        }
    }
}

/// What a [`Reader`](super::Reader) or a [`PlainConnection`](super::PlainConnection) gives, in the
/// order in which to act on it.
#[derive(Debug)]
pub enum Output {
    /// Queue this for the same client, before you act on the next output.
    Reply(Reply),
    /// Something happened.
    Event(Event),
}

/// A session's answer to its own client, for [`Writer::send_reply`](super::Writer::send_reply).
#[derive(Debug)]
#[must_use = "the client is waiting for it"]
pub struct Reply {
    pub(super) packet: Packet,
    /// Travels with the packet, so that a writer delivers nothing ahead of HELLO_ACK.
    pub(super) grant: Grant,
}

impl Reply {
    /// The plain packet, for a host with its own framing.
    pub fn into_packet(self) -> Packet {
        self.packet
    }
}
