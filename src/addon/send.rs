//! `SendAddonMessage`: from whatever a script passed to a queued message.

use core::fmt;

use super::SendResult;
use crate::client::{SendError, Session, To};
use crate::{Channel, Name, Prefix};

/// A value that a script passed where text is expected. `Debug` hides the text, which may be a
/// payload (§9).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Argument<'a> {
    /// Nothing.
    Nil,
    /// A string, or a number as text. A whole number has all its digits, and no `.0`.
    Text(&'a [u8]),
    /// Anything else.
    Other,
}

impl<'a> Argument<'a> {
    pub(super) fn prefix(self) -> Option<Prefix> {
        Prefix::from_bytes(self.text_or(b"")?).ok()
    }

    fn text_or(self, default: &'a [u8]) -> Option<&'a [u8]> {
        match self {
            Self::Nil => Some(default),
            Self::Text(text) => Some(text),
            Self::Other => None,
        }
    }
}

impl fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("Nil"),
            Self::Text(text) => write!(f, "Text(<{} bytes>)", text.len()),
            Self::Other => f.write_str("Other"),
        }
    }
}

/// `C_ChatInfo.SendAddonMessage`. Only [`SendResult::Success`] queues anything.
///
/// `chat_type` is a [`Channel`]'s name in any letter case, `OFFICER` for the guild, or nothing for
/// the party. `target` is UTF-8, and counts for `WHISPER` and `CHANNEL` alone.
pub fn send_message(
    session: &mut Session,
    prefix: Argument<'_>,
    text: Argument<'_>,
    chat_type: Argument<'_>,
    target: Argument<'_>,
) -> SendResult {
    let mut check_and_queue = || {
        let limits = session.message_limits().map_err(refusal)?;
        let prefix = prefix.prefix().filter(|prefix| !prefix.is_reserved());
        let prefix = prefix.ok_or(SendResult::InvalidPrefix)?;
        let payload = text.text_or(b"").ok_or(SendResult::InvalidMessage)?;
        let channel = channel(chat_type).ok_or(SendResult::InvalidChatType)?;
        limits.check_payload(payload).map_err(|_| SendResult::InvalidMessage)?;
        let to = destination(channel, target)?;
        session.send_message(prefix, to, payload).map_err(refusal)
    };
    check_and_queue().err().unwrap_or(SendResult::Success)
}

fn channel(chat_type: Argument<'_>) -> Option<Channel> {
    let name = chat_type.text_or(Channel::Party.name().as_bytes())?;
    let named = Channel::ALL.iter().map(|&channel| (channel.name(), channel));
    let mut known = named.chain([("OFFICER", Channel::Guild)]);
    known.find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes())).map(|(_, channel)| channel)
}

fn destination(channel: Channel, target: Argument<'_>) -> Result<To, SendResult> {
    Ok(match channel {
        Channel::Whisper => To::Whisper(name(target, SendResult::TargetRequired)?),
        Channel::Say => To::Say,
        Channel::Party => To::Party,
        Channel::Guild => To::Guild,
        Channel::Raid => To::Raid,
        Channel::Named => To::Named(name(target, SendResult::InvalidChannel)?),
        Channel::Server => To::Server,
    })
}

fn name(target: Argument<'_>, if_missing: SendResult) -> Result<Name, SendResult> {
    let trimmed = target.text_or(b"").map(<[u8]>::trim_ascii);
    let utf8 = core::str::from_utf8(trimmed.filter(|name| !name.is_empty()).ok_or(if_missing)?);
    utf8.ok().and_then(|name| name.parse().ok()).ok_or(SendResult::TargetOffline)
}

fn refusal(error: SendError) -> SendResult {
    match error {
        SendError::QueueFull | SendError::NotInWorld => SendResult::AddonMessageThrottle,
        _ => SendResult::GeneralError,
    }
}
