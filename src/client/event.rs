//! What a client's machines tell their host.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::num::NonZeroU32;

use super::Agreement;
use crate::extension::{Operation, Record};
use crate::wire::Packet;
use crate::{Channel, Ignored, Language, Name, Payload, Prefix, ResultCode, TextKind};

/// Something that happened on the connection. Each is safe to log with `Debug`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The handshake is complete. Game packets can be sent, without waiting for the negotiation.
    Connected,
    /// A packet of any type but 0x48 and 0xAC, untouched.
    GamePacket(Packet),
    /// HELLO_ACK came in time.
    Negotiated(Agreement),
    /// It did not, or extensions are off: this connection is classic for good.
    Classic,
    /// An AddOn message, of any prefix.
    Message(AddonMessage),
    /// The server applies this language from now on.
    LanguageChanged {
        /// The player's change that this answers. `None` if the server announces the language by
        /// itself, as at entry, or answers a change that has failed already.
        id: Option<RequestId>,
        /// The applied language, which need not be the wish.
        language: Language,
        /// The languages on offer.
        languages: Vec<Language>,
    },
    /// The answer to a text request.
    Texts(Texts),
    /// The answer to a [request](super::Session::request) of the host's own.
    Answered {
        /// What `request` gave.
        id: RequestId,
        /// What was asked.
        operation: Operation,
        /// The answer's fields.
        record: Record,
    },
    /// A message of one of the host's own capabilities, which the server sent unasked.
    Pushed {
        /// What it is.
        operation: Operation,
        /// Its fields.
        record: Record,
    },
    /// A request was refused, or will not get through. Nothing is ever sent again, and no id has a
    /// second outcome.
    Failed(Failure),
    /// A packet was skipped.
    Ignored(Ignored),
}

/// An AddOn message from another player, from this one, or from the server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AddonMessage {
    /// Its prefix.
    pub prefix: Prefix,
    /// Its channel.
    pub channel: Channel,
    /// Who sent it, as the server vouches. `None` for the server itself.
    pub sender: Option<Name>,
    /// The sender's CID, or 0 for the server.
    pub sender_cid: i32,
    /// In a whisper, this character's own name.
    pub target: Option<Name>,
    /// Its content.
    pub payload: Payload,
}

/// The texts that were asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Texts {
    /// What [`request_texts`](super::Session::request_texts) gave, if the server repeats it.
    pub id: Option<RequestId>,
    /// The applied language. A text may come from further down the fallback.
    pub language: Language,
    /// Their kind.
    pub kind: TextKind,
    /// Each id in the order asked, with its text, which is empty if the server has none.
    pub texts: Vec<(u32, String)>,
}

/// The number of a request. Those of all kinds count up from 1, together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(NonZeroU32);

impl RequestId {
    /// The number on the wire.
    pub const fn get(self) -> u32 {
        self.0.get()
    }

    pub(super) fn after(last: Option<Self>) -> Self {
        Self(last.and_then(|last| last.0.checked_add(1)).unwrap_or(NonZeroU32::MIN))
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What was asked of the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    /// To relay an AddOn message with this prefix.
    Message(Prefix),
    /// To give texts of this kind.
    Texts(TextKind),
    /// To change to this language.
    Language(Language),
    /// An operation of the host's own.
    Own(Operation),
}

impl Request {
    pub(super) fn prefix(self) -> Option<Prefix> {
        let Self::Message(prefix) = self else { return None };
        Some(prefix)
    }

    /// Whether the server answers it, rather than only refusing it at times.
    pub(super) fn has_answer(self) -> bool {
        match self {
            Self::Message(_) => false,
            Self::Texts(_) | Self::Language(_) => true,
            Self::Own(operation) => operation.answer().is_some(),
        }
    }
}

/// A request that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a request failed: {cause}")]
#[non_exhaustive]
pub struct Failure {
    /// Its id. `None` if a RESULT had none.
    pub id: Option<RequestId>,
    /// What it was. `None` if a RESULT had no id.
    pub request: Option<Request>,
    /// Why it failed.
    pub cause: Cause,
}

/// Why a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The server sent a RESULT.
    #[error("the server refused it with {0}")]
    Refused(ResultCode),
    /// The connection ended before the message was wholly written, or the request answered.
    #[error("the connection ended")]
    Disconnected,
    /// The character left the world while the message was queued.
    #[error("the character left the world")]
    LeftWorld,
    /// No answer came in time. One that comes later is ignored.
    #[error("the server did not answer")]
    NoAnswer,
    /// The rate is 0 and the burst is spent, so it can never be sent.
    #[error("the rate limit will never let it out")]
    RateExhausted,
}

#[cfg(test)]
mod tests {
    use super::RequestId;

    #[test]
    fn request_ids_skip_0_when_they_wrap() {
        assert_eq!(RequestId::after(Some(RequestId(core::num::NonZeroU32::MAX))).get(), 1);
    }
}
