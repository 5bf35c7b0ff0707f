//! The relay of §5: its checks in their order, and who receives a message.

use alloc::boxed::Box;
use core::{fmt, iter};

use super::call::Debt;
use super::{ChannelMessage, Character, Delivery, Event, Group, Membership, Outcome, Report};
use super::{Session, Stay, Throttled, World};
use crate::wire::{Message, Packet};
use crate::{Channel, Ignored, Name, Prefix, ResultCode, Time};

/// An AddOn message as a client sent it, not yet checked. Only [`Session::relay`] can open it.
#[must_use = "pass it to `Session::relay`"]
pub struct RelayRequest {
    pub(super) now: Time,
    pub(super) stay: Stay,
    /// An ADDON_SEND.
    pub(super) packet: Packet,
}

/// The fields of an ADDON_SEND.
#[derive(Clone, Copy, Default)]
struct Sent<'a> {
    request_id: u32,
    prefix: &'a [u8],
    channel: u8,
    target: &'a [u8],
    payload: &'a [u8],
}

impl RelayRequest {
    /// Its channel, if §5 has one of that number.
    pub fn channel(&self) -> Option<Channel> {
        Channel::from_code(self.sent().channel)
    }

    /// Whom it would reach if it passed the checks now, for a host that holds it back until these
    /// have room. On the host's own channels that is nobody.
    pub fn audience<'w, W: World>(
        &self,
        world: &'w W,
        sender: &'w W::Character,
    ) -> impl Iterator<Item = &'w W::Character> + use<'w, W> {
        let sent = self.sent();
        let target = Name::from_windows_1252(sent.target).ok();
        let route = Channel::from_code(sent.channel)
            .and_then(|channel| find_route(world, sender, channel, target).ok());
        route.into_iter().flat_map(|(_, recipients)| recipients)
    }

    fn sent(&self) -> Sent<'_> {
        match Message::decode(&self.packet) {
            Ok(Message::AddonSend { request_id, prefix, channel, target, payload }) => {
                Sent { request_id, prefix, channel, target, payload }
            }
            _ => Sent::default(),
        }
    }
}

impl fmt::Debug for RelayRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sent = self.sent();
        f.debug_struct("RelayRequest")
            .field("request_id", &sent.request_id)
            .field("channel", &sent.channel)
            .field("payload_len", &sent.payload.len())
            .finish_non_exhaustive()
    }
}

impl Session {
    /// Checks an AddOn message from `sender`, this connection's character, and finds who gets it.
    ///
    /// If it passes, `recipient` is called once for each of them, and the result is the packet to
    /// deliver. Delivering needs no world, so its lock can be released first. If it is refused,
    /// `recipient` is never called, and the RESULT is queued. A message on one of the host's own
    /// channels comes back as [`Event::Channel`].
    ///
    /// A request of another connection or of an earlier character is not relayed, nor is one whose
    /// `sender` has another connection's status. Each gives [`Ignored::WrongSender`].
    #[must_use = "deliver it to each recipient"]
    pub fn relay<'w, W: World>(
        &mut self,
        request: RelayRequest,
        world: &'w W,
        sender: &'w W::Character,
        mut recipient: impl FnMut(&'w W::Character),
    ) -> Option<Delivery> {
        let is_own_character = sender.status().is_none_or(|status| *status == self.status);
        if !is_own_character || self.status.stay() != Some(request.stay) {
            self.disown(request);
            return None;
        }
        let (sent, mut recipients) = (request.sent(), 0);
        let routed = self.check_and_route(&request, sent, world, sender, |character| {
            recipients += 1;
            recipient(character);
        });
        let outcome = match routed {
            Ok(Some(_)) => Outcome::Relayed { recipients },
            Ok(None) => Outcome::Taken,
            Err(code) => {
                self.status.refuse(sent.request_id, code);
                Outcome::Refused(code)
            }
        };
        if self.config.report_messages {
            self.events.push_back(Event::Report(Box::new(Report {
                sender: sender.name(),
                prefix: Prefix::from_bytes(sent.prefix).ok(),
                channel: sent.channel,
                payload_len: sent.payload.len(),
                outcome,
            })));
        }
        routed.ok().flatten()
    }

    /// Reports a request that is not from this connection's present character.
    pub(crate) fn disown(&mut self, _: RelayRequest) {
        self.events.push_back(Event::Ignored(Ignored::WrongSender));
    }

    /// Steps 2 to 6. Gives `None` if the host takes the last.
    fn check_and_route<'w, W: World>(
        &mut self,
        request: &RelayRequest,
        sent: Sent<'_>,
        world: &'w W,
        sender: &'w W::Character,
        recipient: impl FnMut(&'w W::Character),
    ) -> Result<Option<Delivery>, ResultCode> {
        ensure_may_chat(world, sender)?;
        let prefix = Prefix::from_player(sent.prefix)?;
        self.limits.check_payload(sent.payload)?;
        self.take_token(request.now, sent, sender, prefix)?;
        let channel = Channel::from_code(sent.channel).ok_or(ResultCode::NOT_AVAILABLE)?;

        let (name, target) = (sender.name(), Name::from_windows_1252(sent.target).ok());
        let encode = |target| {
            Delivery::new(Some((sender.cid(), name)), prefix, channel, target, sent.payload)
        };
        if self.config.serves_itself(channel) {
            let debt = Debt {
                status: self.status.clone(),
                request_id: sent.request_id,
                is_settled: false,
            };
            let delivery = encode(target.filter(|_| channel == Channel::Named));
            let (stay, limits) = (request.stay, self.limits);
            let message = ChannelMessage { debt, stay, limits, prefix, sender: name, delivery };
            self.events.push_back(Event::Channel(Box::new(message)));
            return Ok(None);
        }
        let (target, recipients) = find_route(world, sender, channel, target)?;
        recipients.for_each(recipient);
        Ok(Some(encode(target.map(Character::name))))
    }

    fn take_token(
        &mut self,
        now: Time,
        Sent { channel, payload, .. }: Sent<'_>,
        sender: &impl Character,
        prefix: Prefix,
    ) -> Result<(), ResultCode> {
        self.bucket.take(now).map_err(|_| {
            let (sender, payload_len) = (sender.name(), payload.len());
            self.throttle(Throttled::Message { sender, prefix, channel, payload_len })
        })
    }
}

fn ensure_may_chat<W: World>(world: &W, sender: &W::Character) -> Result<(), ResultCode> {
    if world.is_chat_banned(sender) {
        return Err(ResultCode::NOT_ALLOWED);
    }
    Ok(())
}

/// Step 6. Gives a whisper's target, whose own spelling goes in the packet, and the recipients.
fn find_route<'w, W: World>(
    world: &'w W,
    sender: &'w W::Character,
    channel: Channel,
    target: Option<Name>,
) -> Result<(Option<&'w W::Character>, impl Iterator<Item = &'w W::Character>), ResultCode> {
    let members_of = |group| match world.group(sender, group) {
        Membership::NotAvailable => Err(ResultCode::NOT_AVAILABLE),
        Membership::NotInGroup => Err(ResultCode::NOT_IN_GROUP),
        Membership::Members(members) => Ok(hearers(sender, members)),
    };
    let (mut whispered, mut near, mut group) = (None, None, None);
    match channel {
        Channel::Whisper => whispered = Some(whisper_target(world, sender, target)?),
        Channel::Say => near = Some(hearers(sender, in_earshot(world, sender))),
        Channel::Party => group = Some(members_of(Group::Party)?),
        Channel::Guild => group = Some(members_of(Group::Guild)?),
        _ => return Err(ResultCode::NOT_AVAILABLE),
    }
    // The sender is not told, or it could find out who ignores it.
    let heeded = whispered.filter(|target| target.cid() == sender.cid() || !target.ignores(sender));
    let recipients = heeded.into_iter().chain(near.into_iter().flatten());
    Ok((whispered, recipients.chain(group.into_iter().flatten())))
}

fn whisper_target<'w, W: World>(
    world: &'w W,
    sender: &W::Character,
    name: Option<Name>,
) -> Result<&'w W::Character, ResultCode> {
    let target = name.and_then(|name| world.find(&name)).ok_or(ResultCode::TARGET_OFFLINE)?;
    // The host is never asked about the sender's connection, whose lock it may be holding.
    if target.cid() == sender.cid() {
        return Ok(target);
    }
    if target.is_lingering() {
        return Err(ResultCode::TARGET_OFFLINE);
    }
    if !target.grant().addon_messages() {
        return Err(ResultCode::TARGET_NO_EXTENSION);
    }
    Ok(target)
}

fn in_earshot<'w, W: World>(
    world: &'w W,
    sender: &'w W::Character,
) -> impl Iterator<Item = &'w W::Character> {
    let (center, radius) = (sender.position(), world.view_radius());
    world.near(center).filter(move |other| other.position().is_within(radius, center))
}

/// The sender always hears itself, once, whether or not `audience` has it.
pub(super) fn hearers<'w, C: Character>(
    sender: &'w C,
    audience: impl Iterator<Item = &'w C>,
) -> impl Iterator<Item = &'w C> {
    let sender_cid = sender.cid();
    iter::once(sender).chain(audience.filter(move |other| {
        other.cid() != sender_cid
            && other.grant().addon_messages()
            && !other.is_lingering()
            && !other.ignores(sender)
    }))
}
