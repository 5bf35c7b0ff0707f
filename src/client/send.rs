//! What a client asks of the server, and the order in which it goes out.

use super::outbox::{Outbox, Queued};
use super::session::{Extended, State};
use super::{Request, RequestId, Session};
use crate::wire::{texts, Message, Packet};
use crate::{Capabilities, Channel, Language, Limits, Name, Prefix, Role, TextKind, Time};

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
    /// The raid. A server of this version answers NOT_AVAILABLE.
    Raid,
    /// A named channel. A server of this version answers NOT_AVAILABLE.
    Named(Name),
    /// The server itself. A server of this version answers NOT_AVAILABLE.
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
    /// AddOn messages travel on the world connection.
    #[error("a login connection carries no AddOn messages")]
    LoginConnection,
    /// The burst is 0, or the rate is 0 and the burst is spent.
    #[error("the rate limit will never let this out")]
    RateExhausted,
    /// Prefixes that start with `AC.` are the server's.
    #[error("only the server may send a prefix that starts with `AC.`")]
    ReservedPrefix,
    /// The payload is over `max_payload`, or too long for a frame.
    #[error("the payload is longer than `max_payload` in the agreement's limits; split it")]
    TooLong,
    /// A text request has no ids, or too many.
    #[error("a text request has 1 to 64 ids")]
    IdCount,
    /// The queue is full.
    #[error("the queue is full; try again when some of it has gone out")]
    QueueFull,
}

impl Session {
    /// Whether this connection can carry an AddOn message at all, now or after a wait.
    ///
    /// # Errors
    /// `addon-msg` is not granted, this is a login connection, or a limit of 0 forbids it.
    pub fn can_send_messages(&self) -> Result<(), SendError> {
        self.message_limits().map(drop)
    }

    /// The limits on a message, if one can be sent at all.
    pub(crate) fn message_limits(&self) -> Result<Limits, SendError> {
        let granted = self.extended().filter(|extended| extended.grants(Capabilities::ADDON_MSG));
        let extended = granted.ok_or(SendError::NotGranted)?;
        if self.role == Some(Role::Login) {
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
        self.can_send_messages()?;
        let extended = self.state.granting(Capabilities::ADDON_MSG)?;
        if prefix.is_reserved() {
            return Err(SendError::ReservedPrefix);
        }
        extended.agreement.limits.check_payload(payload).map_err(|_| SendError::TooLong)?;
        extended.messages.ensure_room()?;

        let id = RequestId::after(self.last_id);
        let (channel, target) = to.on_the_wire();
        let (request_id, channel) = (id.get(), channel.code());
        let packet =
            Message::AddonSend { request_id, prefix: prefix.as_bytes(), channel, target, payload }
                .to_packet();
        if !self.config.link.fits_to_server(packet.as_bytes().len()) {
            return Err(SendError::TooLong);
        }
        extended.messages.push(Queued { id, request: Request::Message(prefix), packet });
        (self.last_id, self.last_message_id) = (Some(id), Some(id));
        Ok(id)
    }

    /// Asks for 1 to 64 texts. [`Event::Texts`](super::Event::Texts) or
    /// [`Event::Failed`](super::Event::Failed) follows, with the id that this gives.
    ///
    /// # Errors
    /// `language` is not granted, there are no ids or too many, or the queue is full.
    pub fn request_texts(&mut self, kind: TextKind, ids: &[u32]) -> Result<RequestId, SendError> {
        let outbox = &mut self.state.granting(Capabilities::LANGUAGE)?.texts;
        if !(1..=texts::MAX_IDS).contains(&ids.len()) {
            return Err(SendError::IdCount);
        }
        outbox.ensure_would_ever_send()?;
        outbox.ensure_room()?;

        let id = *self.last_id.insert(RequestId::after(self.last_id));
        let (text_kind, text_ids) = (kind.as_str().as_bytes(), &texts::encode_ids(ids));
        let packet = Message::TextRequest { request_id: id.get(), text_kind, text_ids }.to_packet();
        outbox.push(Queued { id, request: Request::Texts(kind), packet });
        Ok(id)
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
        (self.wish, self.wish_is_news) = (wish, true);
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

    /// Being asked again says that the packet before is written.
    pub(super) fn poll_packet(&mut self, now: Time) -> Option<Packet> {
        let now = self.advance_clock(now);
        self.confirm_written(now);
        // Timers start here, for what was given before and is now written.
        match &mut self.state {
            State::Waiting { hello: None, deadline } => {
                deadline.get_or_insert(now.first_after(self.config.hello_timeout));
            }
            State::Negotiated(extended) => {
                extended.ledger.start_timers(now.first_after(self.config.answer_timeout));
            }
            _ => {}
        }
        self.poll_unpaced().or_else(|| self.poll_paced(now))
    }

    /// HELLO and SET_LANGUAGE, which keep their place among the game's packets.
    pub(super) fn poll_unpaced(&mut self) -> Option<Packet> {
        if let State::Waiting { hello, .. } = &mut self.state {
            return hello.take();
        }
        let extended = self.state.granting(Capabilities::LANGUAGE).ok()?;
        let wish = self.wish.filter(|_| core::mem::take(&mut self.wish_is_news))?;
        let id = *self.last_id.insert(RequestId::after(self.last_id));
        extended.ledger.record(id, Request::Language(wish));
        Some(Message::SetLanguage { request_id: id.get(), language: wish.as_bytes() }.to_packet())
    }

    fn poll_paced(&mut self, now: Time) -> Option<Packet> {
        let State::Negotiated(extended) = &mut self.state else { return None };
        let release = |outbox: &mut Outbox| outbox.release(now);
        let message = self.in_world.then_some(&mut extended.messages).and_then(release);
        let Queued { id, request, packet } = message.or_else(|| release(&mut extended.texts))?;
        extended.ledger.record(id, request);
        Some(packet)
    }

    pub(super) fn confirm_written(&mut self, now: Time) {
        if let State::Negotiated(extended) = &mut self.state {
            self.sent_messages += u64::from(extended.messages.confirm(now));
            extended.texts.confirm(now);
        }
    }
}

impl Extended {
    pub(super) fn grants(&self, capability: &str) -> bool {
        self.agreement.capabilities.contains(capability)
    }
}

impl State {
    fn granting(&mut self, capability: &str) -> Result<&mut Extended, SendError> {
        match self {
            Self::Negotiated(extended) if extended.grants(capability) => Ok(extended),
            _ => Err(SendError::NotGranted),
        }
    }
}
