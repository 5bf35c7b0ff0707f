//! The channels that a host serves by itself.

use core::fmt;

use super::debt::Debt;
use super::delivery::Parts;
use super::route::{broadcast, each};
use super::status::Reach;
use super::{Character, Delivery, PushError, Status, Stay};
use crate::extension::InvalidMessage;
use crate::{Channel, Limits, Name, Prefix, ResultCode};

/// An AddOn message on one of the host's [own channels](super::Config::own_channels), which has
/// passed steps 1 to 5 of §5. [Answer](Self::answer), [route](Self::route),
/// [accept](Self::accept) or [refuse](Self::refuse) it, from any task. If it is dropped without
/// any of these, it is refused with NOT_AVAILABLE.
#[must_use = "answer, route, accept or refuse it"]
pub struct ChannelMessage {
    pub(super) debt: Debt,
    pub(super) stay: Stay,
    pub(super) limits: Limits,
    pub(super) prefix: Prefix,
    pub(super) sender: Name,
    pub(super) delivery: Delivery,
}

impl ChannelMessage {
    /// SERVER, RAID or CHANNEL.
    pub fn channel(&self) -> Channel {
        self.delivery.channel()
    }

    /// Its prefix.
    pub fn prefix(&self) -> Prefix {
        self.prefix
    }

    /// The character that sent it.
    pub fn sender(&self) -> Name {
        self.sender
    }

    /// On CHANNEL, the name of the channel, if the client gave a valid one.
    pub fn target(&self) -> Option<Name> {
        self.delivery.target()
    }

    /// Its content. §5 lets a server read only what is addressed to it, and log none of it.
    pub fn payload(&self) -> &[u8] {
        self.delivery.parts().payload
    }

    /// The connection that it came on.
    pub fn status(&self) -> &Status {
        self.debt.status()
    }

    /// Sends the sender a message from the server, with the same prefix and channel. A long answer
    /// can go in several.
    ///
    /// # Errors
    /// The payload is over `max_payload`, the character has left, or the client reads too slowly.
    pub fn answer(&mut self, payload: &[u8]) -> Result<(), PushError> {
        let (len, limit) = (payload.len(), self.limits.max_payload.into());
        self.limits.check_payload(payload).map_err(|_| InvalidMessage::TooLong { len, limit })?;
        let answer = Parts { sender_cid: 0, sender_name: &[], payload, ..self.delivery.parts() };
        self.status().push_packet(answer.to_message().to_packet(), Some(self.stay))?;
        self.debt.is_settled = true;
        Ok(())
    }

    /// Relays it as PARTY would be relayed: `recipient` is called for `sender`, and for each of
    /// `members` that takes AddOn messages and does not ignore it. Deliver the result to those.
    ///
    /// If `sender` is not the character that sent it, or has left the world since, nobody gets it.
    /// The result is then `None`, and the message counts as dropped.
    #[must_use = "deliver it to each recipient"]
    pub fn route<'w, C: Character>(
        mut self,
        sender: &'w C,
        members: impl IntoIterator<Item = &'w C>,
        recipient: impl FnMut(&'w C),
    ) -> Option<Delivery> {
        if self.sender_has_left() || sender.cid() != self.delivery.parts().sender_cid {
            return None;
        }
        self.debt.is_settled = true;
        broadcast(sender, members.into_iter(), each(recipient));
        Some(Delivery { reach: Reach::present(), ..self.delivery })
    }

    /// Takes it without a word, which is how §7 says that all went well.
    pub fn accept(mut self) {
        self.debt.is_settled = true;
    }

    /// Sends a RESULT. OK is never sent (§7), so that code accepts the message.
    pub fn refuse(mut self, code: ResultCode) {
        match code {
            ResultCode::OK => self.accept(),
            _ => self.debt.refuse(code),
        }
    }

    fn sender_has_left(&self) -> bool {
        self.status().stay() != Some(self.stay)
    }
}

impl fmt::Debug for ChannelMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChannelMessage")
            .field("sender", &self.sender)
            .field("prefix", &self.prefix)
            .field("channel", &self.channel())
            .field("payload_len", &self.payload().len())
            .finish_non_exhaustive()
    }
}
