//! The relay of §5: its checks in their order.

use alloc::boxed::Box;
use core::fmt;
use core::ops::ControlFlow;

use super::debt::Debt;
use super::route::{each, route};
use super::{ChannelMessage, Character, Delivery, Event, Outcome, Report};
use super::{Reserve, Session, Stay, Throttled, World};
use crate::wire::{Message, Packet};
use crate::{Channel, Ignored, Name, Prefix, ResultCode, Time};

/// An AddOn message as a client sent it, not yet checked. Only [`Session::relay`] can open it. If it
/// is dropped instead, it is refused with NOT_AVAILABLE.
#[must_use = "pass it to `Session::relay`"]
pub struct RelayRequest {
    /// `None` within a hub, which drops no request and parses nothing behind one. That takes about
    /// 5% off a short whisper.
    pub(super) debt: Option<Debt>,
    pub(super) now: Time,
    pub(super) stay: Stay,
    /// It is on a channel that the host routes, and so may reach anybody.
    pub(crate) has_open_audience: bool,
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
    /// Whether to hold it back until `reserve` [has recovered](Reserve::has_recovered). That is so
    /// while the reserve is spent, if it may reach a character whose writer
    /// [is lagging](super::Writer::is_lagging).
    pub fn must_wait_for<W: World>(
        &self,
        reserve: &Reserve,
        world: &W,
        sender: &W::Character,
        is_lagging: impl FnMut(&W::Character) -> bool,
    ) -> bool {
        reserve.is_spent()
            && (self.has_open_audience || self.find_recipient(world, sender, is_lagging).is_some())
    }

    /// The first character that the relay would route it to now, and for which `is_wanted` holds.
    pub(crate) fn find_recipient<'w, W: World>(
        &self,
        world: &'w W,
        sender: &'w W::Character,
        mut is_wanted: impl FnMut(&W::Character) -> bool,
    ) -> Option<&'w W::Character> {
        let (sent, mut found) = (self.sent(), None);
        let routed =
            route(world, sender, Channel::from_code(sent.channel)?, sent.target, |recipient| {
                found = is_wanted(recipient).then_some(recipient);
                found.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
            });
        routed.ok().and(found)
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
    /// `sender` does not [play on](Character::plays_on) this connection. Each gives
    /// [`Ignored::WrongSender`], and its client gets NOT_AVAILABLE.
    #[must_use = "deliver it to each recipient"]
    pub fn relay<'w, W: World>(
        &mut self,
        request: RelayRequest,
        world: &'w W,
        sender: &'w W::Character,
        mut recipient: impl FnMut(&'w W::Character),
    ) -> Option<Delivery> {
        if !sender.plays_on(&self.status) || self.status.stay() != Some(request.stay) {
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
        if let Some(mut debt) = request.debt {
            debt.is_settled = true;
        }
        routed.ok().flatten()
    }

    /// Refuses and reports a request that is not from this connection's present character.
    pub(crate) fn disown(&mut self, request: RelayRequest) {
        self.events.push_back(Event::Ignored(Ignored::WrongSender));
        self.decline(request);
    }

    /// Refuses a request that will never be relayed.
    pub(crate) fn decline(&mut self, request: RelayRequest) {
        // A debt does so by itself, and knows whose request it is.
        if request.debt.is_none() {
            self.status.refuse(request.sent().request_id, ResultCode::NOT_AVAILABLE);
        }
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

        let encode = |target: Option<&Name>| {
            Delivery::new(
                Some((sender.cid(), &sender.name())),
                &prefix,
                channel,
                target,
                sent.payload,
            )
        };
        if self.config.serves_itself(channel) {
            let name =
                Name::from_windows_1252(sent.target).ok().filter(|_| channel == Channel::Named);
            self.events.push_back(Event::Channel(Box::new(ChannelMessage {
                debt: Debt::new(self, sent.request_id),
                stay: request.stay,
                limits: self.limits,
                prefix,
                sender: sender.name(),
                delivery: encode(name.as_ref()),
            })));
            return Ok(None);
        }
        let target = route(world, sender, channel, sent.target, each(recipient))?;
        Ok(Some(encode(target.map(Character::name).as_ref())))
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
