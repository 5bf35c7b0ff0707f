//! Packets and 0xAC messages, to and from bytes (§2, §3). Nothing here has state.
//!
//! A [`Packet`] is the envelope that all of the game's traffic shares. One of type 0xAC holds
//! [`Fields`], which make up a [`Message`]. Decoding borrows and judges nothing: a bad prefix
//! decodes, and earns its refusal from the relay.
//!
//! ```
//! use archext::wire::Message;
//!
//! let sent = Message::SetLanguage { request_id: 2, language: b"pt-BR" };
//! let packet = sent.to_packet();
//! assert_eq!(Message::decode(&packet)?, sent);
//! # Ok::<(), archext::wire::DecodeError>(())
//! ```

mod cursor;
pub(crate) mod fields;
mod message;
pub(crate) mod packet;
pub mod texts;

pub(crate) use cursor::Cursor;
pub use fields::{Field, Fields, Value};
pub use message::Message;
pub use packet::{InvalidPacket, Packet};

/// Why a packet is no 0xAC message. It is skipped, and the connection goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The packet is of another type.
    #[error("the packet has type {0:#04X}, not 0xAC")]
    OtherType(u8),
    /// The packet ends within its field flags.
    #[error("the field flags are cut short")]
    FlagsCutShort,
    /// The packet ends within a field, or `texts` within a text.
    #[error("field `{}` is cut short", .0.name())]
    FieldCutShort(Field),
    /// The packet ends within the reserved field of this number.
    #[error("field {0} is cut short")]
    ReservedCutShort(u8),
    /// The packet has a declared field behind the reserved one of this number, whose size is unknown.
    #[error("field {0} has no declared type, so the fields behind it cannot be read")]
    UndeclaredField(u8),
    /// The operation belongs to a later version.
    #[error("operation {0} is unknown")]
    UnknownOperation(u8),
}
