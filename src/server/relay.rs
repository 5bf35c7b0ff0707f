//! The relay of §5: its checks in their order, and who receives a message.

use alloc::sync::Arc;
use core::fmt;

use super::{Character, Group, Membership, Session, Throttled, World};
use crate::wire::packet::Span;
use crate::wire::{Message, Packet};
use crate::{Channel, Limits, Name, Prefix, ResultCode, Time};

/// An AddOn message as a client sent it, not yet checked. Only [`Session::relay`] can open it.
#[must_use = "pass it to `Session::relay`"]
pub struct RelayRequest {
    pub(super) now: Time,
    pub(super) stay: u32,
    pub(super) request_id: u32,
    pub(super) packet: Packet,
    pub(super) prefix: Span,
    pub(super) channel: u8,
    pub(super) target: Span,
    pub(super) payload: Span,
}

impl RelayRequest {
    #[inline]
    fn payload(&self) -> &[u8] {
        self.packet.part(self.payload)
    }
}

impl fmt::Debug for RelayRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RelayRequest")
            .field("request_id", &self.request_id)
            .field("channel", &self.channel)
            .field("payload_len", &self.payload().len())
            .finish_non_exhaustive()
    }
}

/// One ADDON_RECV, encoded once for all its recipients. It is cheap to clone.
#[derive(Clone, PartialEq, Eq)]
pub struct Delivery(pub(super) Arc<[u8]>);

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

impl Delivery {
    /// A message from the server itself (§9), with CID 0 and no sender's name. `target` is carried
    /// in a whisper only. Deliver it to whichever connections you like.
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
        Ok(Self::new(0, &[], &prefix, channel.code(), target.as_ref(), payload))
    }

    /// The plain packet, for a host with its own framing. Such a host must itself send it only to
    /// connections whose [`Grant`](super::Grant) has AddOn messages.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    fn new(
        sender_cid: i32,
        sender_name: &[u8],
        prefix: &Prefix,
        channel: u8,
        target: Option<&Name>,
        payload: &[u8],
    ) -> Self {
        let (prefix, target) = (prefix.as_bytes(), target.map_or(&[][..], Name::as_bytes));
        Self(
            Message::AddonRecv { prefix, channel, target, sender_cid, sender_name, payload }
                .to_shared(),
        )
    }
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Delivery({} bytes)", self.0.len())
    }
}

impl Session {
    /// Checks an AddOn message from `sender`, this connection's character, and finds who gets it.
    ///
    /// If it passes, `recipient` is called once for each of them, and the result is the packet to
    /// deliver. Delivering needs no world, so its lock can be released first. If it is refused,
    /// `recipient` is never called, and the session has the RESULT to send.
    #[must_use = "deliver it to each recipient"]
    pub fn relay<'w, W: World>(
        &mut self,
        request: RelayRequest,
        world: &'w W,
        sender: &'w W::Character,
        recipient: impl FnMut(&'w W::Character),
    ) -> Option<Delivery> {
        // Step 1, again: the host may have held the request while the character left.
        if !self.grant().addon_messages() || !self.in_world || request.stay != self.stay {
            return None;
        }
        let outcome = self.check_and_route(&request, world, sender, recipient);
        outcome.map_err(|code| self.refuse(request.request_id, code)).ok()
    }

    /// Steps 2 to 6.
    fn check_and_route<'w, W: World>(
        &mut self,
        request: &RelayRequest,
        world: &'w W,
        sender: &'w W::Character,
        recipient: impl FnMut(&'w W::Character),
    ) -> Result<Delivery, ResultCode> {
        ensure_may_chat(sender)?;
        let prefix = Prefix::from_player(request.packet.part(request.prefix))?;
        self.config.limits.check_payload(request.payload())?;
        self.take_token(request, sender, prefix)?;
        let target = request.packet.part(request.target);
        let target = route(world, sender, request.channel, target, recipient)?.map(Character::name);

        let name = sender.name();
        Ok(Delivery::new(
            sender.cid(),
            name.as_bytes(),
            &prefix,
            request.channel,
            target.as_ref(),
            request.payload(),
        ))
    }

    fn take_token(
        &mut self,
        request: &RelayRequest,
        sender: &impl Character,
        prefix: Prefix,
    ) -> Result<(), ResultCode> {
        self.bucket.take(request.now).inspect_err(|_| {
            self.count_throttled(Throttled::Message {
                sender: sender.name(),
                prefix,
                channel: request.channel,
                payload_len: request.payload().len(),
            });
        })
    }
}

fn ensure_may_chat(sender: &impl Character) -> Result<(), ResultCode> {
    if sender.is_chat_banned() {
        return Err(ResultCode::NOT_ALLOWED);
    }
    Ok(())
}

/// Step 6. For a whisper it gives the target, whose own spelling of its name goes in the packet.
fn route<'w, W: World>(
    world: &'w W,
    sender: &'w W::Character,
    channel: u8,
    target: &[u8],
    recipient: impl FnMut(&'w W::Character),
) -> Result<Option<&'w W::Character>, ResultCode> {
    let members_of = |group| match world.group(sender, group) {
        Membership::NotAvailable => Err(ResultCode::NOT_AVAILABLE),
        Membership::NotInGroup => Err(ResultCode::NOT_IN_GROUP),
        Membership::Members(members) => Ok(members),
    };
    match Channel::from_code(channel) {
        Some(Channel::Whisper) => return whisper(world, sender, target, recipient).map(Some),
        Some(Channel::Say) => broadcast(sender, in_earshot(world, sender), recipient),
        Some(Channel::Party) => broadcast(sender, members_of(Group::Party)?, recipient),
        Some(Channel::Guild) => broadcast(sender, members_of(Group::Guild)?, recipient),
        _ => return Err(ResultCode::NOT_AVAILABLE),
    }
    Ok(None)
}

fn whisper<'w, W: World>(
    world: &'w W,
    sender: &W::Character,
    target: &[u8],
    mut recipient: impl FnMut(&'w W::Character),
) -> Result<&'w W::Character, ResultCode> {
    let found = Name::from_windows_1252(target).as_ref().ok().and_then(|name| world.find(name));
    let target = found.filter(|target| !target.is_lingering()).ok_or(ResultCode::TARGET_OFFLINE)?;
    if !target.grant().addon_messages() {
        return Err(ResultCode::TARGET_NO_EXTENSION);
    }
    // The sender is not told, or it could find out who ignores it.
    if target.cid() == sender.cid() || !target.ignores(sender) {
        recipient(target);
    }
    Ok(target)
}

fn in_earshot<'w, W: World>(
    world: &'w W,
    sender: &W::Character,
) -> impl Iterator<Item = &'w W::Character> {
    let (center, radius) = (sender.position(), world.view_radius());
    world.near(center).filter(move |other| other.position().is_within(radius, center))
}

/// The sender always hears itself, once, whether or not `audience` has it.
fn broadcast<'w, C: Character>(
    sender: &'w C,
    audience: impl Iterator<Item = &'w C>,
    mut recipient: impl FnMut(&'w C),
) {
    let sender_cid = sender.cid();
    recipient(sender);
    audience
        .filter(|other| other.cid() != sender_cid)
        .filter(|other| {
            other.grant().addon_messages() && !other.is_lingering() && !other.ignores(sender)
        })
        .for_each(recipient);
}
