//! What a client asks of the server, and the order in which it goes out.

use super::extended::Extended;
use super::outbox::{Outbox, Queued};
use super::session::{failures, Current, Phase, Place};
use super::{Cause, Request, RequestId, Session};
use crate::extension::{Flow, InvalidMessage, Operation, Record};
use crate::link::Direction;
use crate::values::Bucket;
use crate::wire::{texts, Message, Packet};
use crate::{Capabilities, Channel, Language, Limits, Name, Prefix, Rate, TextKind, Time};

/// Where an AddOn message goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum To {
    /// One character.
    Whisper(Name),
    /// Everyone in range.
    Say,
    /// The party.
    Party,
    /// The guild.
    Guild,
    /// The raid. A server answers NOT_AVAILABLE unless its host serves it.
    Raid,
    /// A named channel. A server answers NOT_AVAILABLE unless its host serves it.
    Named(Name),
    /// The server itself. A server answers NOT_AVAILABLE unless its host serves it.
    Server,
}

impl To {
    fn on_the_wire(&self) -> (Channel, &[u8]) {
        match self {
            Self::Whisper(name) => (Channel::Whisper, name.as_bytes()),
            Self::Say => (Channel::Say, &[]),
            Self::Party => (Channel::Party, &[]),
            Self::Guild => (Channel::Guild, &[]),
            Self::Raid => (Channel::Raid, &[]),
            Self::Named(name) => (Channel::Named, name.as_bytes()),
            Self::Server => (Channel::Server, &[]),
        }
    }
}

/// Why a request was not queued. It used no id, and the connection is unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// There is no agreement, or it lacks the capability. [`Session::mode`] tells which.
    #[error("this connection has not negotiated the capability, or not yet; see `Session::mode`")]
    NotGranted,
    /// The host has called `finish`.
    #[error("the connection is closing")]
    Closing,
    /// AddOn messages travel on the world connection.
    #[error("a login connection carries no AddOn messages")]
    LoginConnection,
    /// The burst is 0, or the rate is 0 and the burst is spent.
    #[error("the rate limit will never let this out")]
    RateExhausted,
    /// Prefixes that start with `AC.` are the server's.
    #[error("only the server may send a prefix that starts with `AC.`")]
    ReservedPrefix,
    /// The payload is over `max_payload`.
    #[error("the payload is longer than `max_payload` in the agreement's limits; split it")]
    TooLong,
    /// A text request has no ids, or too many.
    #[error("a text request has 1 to 64 ids")]
    IdCount,
    /// The queue is full.
    #[error("the queue is full; try again when some of it has gone out")]
    QueueFull,
    /// The queue is full, and none of it can go out before [`Session::enter_world`].
    #[error(
        "the queue is full, and waits for the character; call `enter_world` once it has entered"
    )]
    NotInWorld,
    /// A message of the host's own does not fit its declaration.
    #[error(transparent)]
    Invalid(#[from] InvalidMessage),
}

impl Session {
    /// Whether this connection can carry an AddOn message at all, now or after a wait.
    ///
    /// # Errors
    /// `addon-msg` is not granted, the connection is a login one or is closing, or a limit of 0
    /// forbids it.
    pub fn can_send_messages(&self) -> Result<(), SendError> {
        self.message_limits().map(drop)
    }

    /// The limits on a message, if one can be sent at all.
    pub(crate) fn message_limits(&self) -> Result<Limits, SendError> {
        self.ensure_open()?;
        let granted = self.extended().filter(|extended| extended.grants(Capabilities::ADDON_MSG));
        let extended = granted.ok_or(SendError::NotGranted)?;
        if self.place() == Some(Place::Login) {
            return Err(SendError::LoginConnection);
        }
        extended.messages.ensure_would_ever_send()?;
        Ok(extended.agreement.limits)
    }

    /// Queues an AddOn message. It goes out once the character is in the world, as fast as the
    /// server's limit safely allows, in order within its prefix. It is either wholly written or
    /// reported with [`Event::Failed`](super::Event::Failed); success is not confirmed (§7).
    ///
    /// # Errors
    /// [`can_send_messages`](Self::can_send_messages) says no, the prefix is reserved, the payload
    /// is too long, or the queue is full.
    pub fn send_message(
        &mut self,
        prefix: Prefix,
        to: To,
        payload: &[u8],
    ) -> Result<RequestId, SendError> {
        let limits = self.message_limits()?;
        if prefix.is_reserved() {
            return Err(SendError::ReservedPrefix);
        }
        limits.check_payload(payload).map_err(|_| SendError::TooLong)?;
        let (request, in_world) = (Request::Message(prefix), self.place() == Some(Place::InWorld));
        let outbox = &mut negotiated(&mut self.current)?.messages;
        outbox
            .ensure_room(request)
            .map_err(|full| if in_world { full } else { SendError::NotInWorld })?;

        let id = RequestId::after(self.last_id);
        let (channel, target) = to.on_the_wire();
        let (request_id, channel) = (id.get(), channel.code());
        let packet =
            Message::AddonSend { request_id, prefix: prefix.as_bytes(), channel, target, payload }
                .to_packet();
        outbox.push(Queued { id, request, packet });
        (self.last_id, self.last_message_id) = (Some(id), Some(id));
        Ok(id)
    }

    /// Asks for 1 to 64 texts. [`Event::Texts`](super::Event::Texts) or
    /// [`Event::Failed`](super::Event::Failed) follows, with the id that this gives.
    ///
    /// # Errors
    /// `language` is not granted, there are no ids or too many, or the queue is full.
    pub fn request_texts(&mut self, kind: TextKind, ids: &[u32]) -> Result<RequestId, SendError> {
        self.ensure_open()?;
        let outbox = &mut granting_language(&mut self.current)?.texts;
        if !(1..=texts::MAX_IDS).contains(&ids.len()) {
            return Err(SendError::IdCount);
        }
        outbox.ensure_would_ever_send()?;
        outbox.ensure_room(Request::Texts(kind))?;

        let id = RequestId::after(self.last_id);
        let (text_kind, text_ids) = (kind.as_str().as_bytes(), &texts::encode_ids(ids));
        let packet = Message::TextRequest { request_id: id.get(), text_kind, text_ids }.to_packet();
        outbox.push(Queued { id, request: Request::Texts(kind), packet });
        self.last_id = Some(id);
        Ok(id)
    }

    /// Queues a request or a notice of a capability that was [declared](super::Config::declare).
    ///
    /// A request gets [`Event::Answered`](super::Event::Answered) or
    /// [`Event::Failed`](super::Event::Failed), with the id that this gives. A notice gets only the
    /// second, if it fails. Neither waits for the character to enter the world.
    ///
    /// # Errors
    /// The operation is not granted, the record does not fit its declaration, or the queue is full.
    pub fn request(
        &mut self,
        operation: Operation,
        record: Record,
    ) -> Result<RequestId, SendError> {
        if operation.flow == Flow::Push {
            return Err(InvalidMessage::WrongFlow(operation.name()).into());
        }
        if !self.config.own.declares(operation) {
            return Err(InvalidMessage::UndeclaredOperation(operation.name()).into());
        }
        self.ensure_open()?;
        let (config, extended) = (&self.config, negotiated(&mut self.current)?);
        let capability = extended.own.owner(operation).ok_or(SendError::NotGranted)?;
        let (id, request) = (RequestId::after(self.last_id), Request::Own(operation));
        let packet = capability.encode(operation.code, id.get(), record)?;
        let (len, limit) =
            (packet.as_bytes().len(), config.link.longest_packet(Direction::ToServer));
        if len > limit {
            return Err(InvalidMessage::TooLong { len, limit }.into());
        }
        let (shared_by, rate) = capability.limit_of(operation);
        let paced =
            || Outbox::new(Bucket::staying_under(rate, config.jitter), config.message_queue);
        let outbox = extended.own_outboxes.entry(shared_by).or_insert_with(paced);
        outbox.ensure_would_ever_send()?;
        outbox.ensure_room(request)?;
        outbox.push(Queued { id, request, packet });
        self.last_id = Some(id);
        Ok(id)
    }

    /// Paces AddOn messages on this connection by another limit than HELLO_ACK announced. Call it
    /// when the server has said, in some way of the hosts' own, that it has
    /// [changed the limit](crate::server::Session::set_message_rate).
    pub fn set_message_rate(&mut self, rate: Rate) {
        let Ok(Extended { agreement, messages, .. }) = negotiated(&mut self.current) else {
            return;
        };
        agreement.limits.rate = rate;
        messages.set_pace(&Bucket::staying_under(rate, self.config.jitter));
        if rate.burst == 0 || rate.per_second == 0 {
            self.events.extend(failures(messages.take_queued(), Cause::RateExhausted));
        }
    }

    /// Sets the wish, for this connection and all later ones, at any time.
    ///
    /// If HELLO was made already and `language` is granted, the latest wish goes out in
    /// SET_LANGUAGE, and then [`Event::LanguageChanged`](super::Event::LanguageChanged) or
    /// [`Event::Failed`](super::Event::Failed) follows. Otherwise the next HELLO carries it.
    ///
    /// `None` is "automatic": later connections make no wish, and this one is left as it is. The
    /// protocol cannot clear an account's language, so they get the last one that was wished for.
    pub fn set_language(&mut self, wish: Option<Language>) {
        self.wish = wish;
        self.wish_is_news |= !self.is_finishing();
    }

    /// The language that the next connection will wish for.
    pub fn wish(&self) -> Option<Language> {
        self.wish
    }

    /// How many accepted AddOn messages are not yet written.
    pub fn pending_messages(&self) -> usize {
        self.extended().map_or(0, |extended| extended.messages.pending())
    }

    /// How many AddOn messages were written, on all connections.
    pub fn sent_messages(&self) -> u64 {
        self.sent_messages
    }

    /// The id of the last AddOn message that was accepted.
    pub fn last_message_id(&self) -> Option<RequestId> {
        self.last_message_id
    }

    fn ensure_open(&self) -> Result<(), SendError> {
        (!self.is_finishing()).then_some(()).ok_or(SendError::Closing)
    }

    /// Whether anything is yet to be written, but for messages that wait for the world.
    pub(super) fn has_more_to_send(&self) -> bool {
        let Some(current) = &self.current else { return false };
        match &current.phase {
            Phase::Greeting(_) => true,
            Phase::Negotiated(extended) => {
                let mut outboxes = extended.open_outboxes(current.place == Place::InWorld);
                let has_wish = self.wish_is_news && self.wish.is_some();
                outboxes.any(|outbox| outbox.pending() > 0)
                    || has_wish && extended.grants(Capabilities::LANGUAGE)
            }
            _ => false,
        }
    }

    /// Being asked again says that all earlier packets are written, but for the last `queued` that
    /// `poll_unpaced` gave.
    pub(super) fn poll_packet(&mut self, now: Time, queued: usize) -> Option<Packet> {
        let current = self.current.as_mut()?;
        let (now, in_world) = (current.clock.tick(now), current.place == Place::InWorld);
        // Timers start here, for what was given before and is now written.
        match &mut current.phase {
            Phase::Waiting(deadline) if queued == 0 => {
                deadline.get_or_insert(now.first_after(self.config.hello_timeout));
            }
            Phase::Negotiated(extended) => {
                self.sent_messages += u64::from(extended.confirm(now));
                extended.ledger.start_timers(now.first_after(self.config.answer_timeout), queued);
            }
            _ => {}
        }
        let unpaced = self.poll_unpaced();
        unpaced.or_else(|| negotiated(&mut self.current).ok()?.release(now, in_world))
    }

    /// HELLO and SET_LANGUAGE, which keep their place among the game's packets.
    pub(super) fn poll_unpaced(&mut self) -> Option<Packet> {
        let phase = &mut self.current.as_mut()?.phase;
        if let Phase::Greeting(hello) = phase {
            let hello = hello.clone();
            *phase = Phase::Waiting(None);
            return Some(hello);
        }
        if !self.wish_is_news {
            return None;
        }
        let extended = granting_language(&mut self.current).ok()?;
        self.wish_is_news = false;
        let wish = self.wish?;
        let id = RequestId::after(self.last_id);
        self.last_id = Some(id);
        extended.ledger.record(id, Request::Language(wish));
        Some(Message::SetLanguage { request_id: id.get(), language: wish.as_bytes() }.to_packet())
    }
}

fn negotiated(current: &mut Option<Current>) -> Result<&mut Extended, SendError> {
    current.as_mut().and_then(Current::extended_mut).ok_or(SendError::NotGranted)
}

fn granting_language(current: &mut Option<Current>) -> Result<&mut Extended, SendError> {
    let extended = negotiated(current)?;
    extended.grants(Capabilities::LANGUAGE).then_some(extended).ok_or(SendError::NotGranted)
}
