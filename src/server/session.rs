//! One connection's state, and the dispatch of its packets. The rules are in `negotiation`, `relay`
//! and `language`.

use alloc::boxed::Box;
use alloc::sync::Arc;

use super::language::LanguageState;
use super::{Abuse, Config, Event, Grant, Output, Reply, Throttled};
use crate::fifo::Fifo;
use crate::values::Bucket;
use crate::wire::{Message, Packet};
use crate::{link, Ignored, ResultCode, Role, Time};

/// The server's side of the extension protocol for one connection. A
/// [`Connection`](super::Connection), a [`Reader`](super::Reader) or a
/// [`PlainConnection`](super::PlainConnection) holds it and feeds it packets.
///
/// Tell it what the game does with the player: [`authenticate`](Self::authenticate),
/// [`enter_world`](Self::enter_world) and [`leave_world`](Self::leave_world). Give it the world
/// for each AddOn message, with [`relay`](Self::relay). Any of these may leave output, so poll
/// afterwards.
#[derive(Debug)]
pub struct Session {
    pub(super) config: Arc<Config>,
    pub(super) role: Role,
    /// `None` until HELLO.
    pub(super) grant: Option<Grant>,
    pub(super) in_world: bool,
    /// Counts entries into the world, so that a request cannot pass to the next character.
    pub(super) stay: u32,
    pub(super) language: LanguageState,
    pub(super) bucket: Bucket,
    throttled: u64,
    replies: Fifo<Reply>,
    pub(super) events: Fifo<Event>,
}

impl Session {
    pub(super) fn new(config: Arc<Config>, role: Role) -> Self {
        Self {
            role,
            grant: None,
            in_world: false,
            stay: 0,
            language: LanguageState::new(&config),
            bucket: Bucket::new(config.limits.rate),
            throttled: 0,
            replies: Fifo::new(),
            events: Fifo::new(),
            config,
        }
    }

    /// The player's character has entered the world, or was resumed on this connection. Until
    /// then its AddOn messages are ignored. On a login connection this does nothing.
    pub fn enter_world(&mut self) {
        if self.role == Role::World && !self.in_world {
            (self.in_world, self.stay) = (true, self.stay.wrapping_add(1));
            self.announce_account_language();
        }
    }

    /// The character has left the world. The connection keeps its grant and its bucket.
    pub fn leave_world(&mut self) {
        self.in_world = false;
    }

    /// What the connection was granted, which is nothing before HELLO.
    pub fn grant(&self) -> Grant {
        self.grant.unwrap_or(Grant::NONE)
    }

    #[inline]
    pub(super) fn poll_output(&mut self) -> Option<Output> {
        // Replies first, so that HELLO_ACK is queued before its grant is known.
        self.poll_reply().map(Output::Reply).or_else(|| self.events.pop().map(Output::Event))
    }

    #[inline]
    pub(super) fn poll_reply(&mut self) -> Option<Reply> {
        self.replies.pop()
    }

    #[inline]
    pub(super) fn has_replies(&self) -> bool {
        !self.replies.is_empty()
    }

    /// As `receive`.
    #[inline]
    pub(super) fn handle_link_event(&mut self, now: Time, event: link::Event) -> Option<Event> {
        match event {
            link::Event::Packet(packet) => self.receive(now, packet),
            link::Event::Connected => Some(Event::Connected),
            link::Event::UnknownOperation(code) => {
                Some(Event::Ignored(Ignored::UnknownHandshakeOperation(code)))
            }
        }
    }

    /// Gives the event if that is all that the packet causes, which spares the usual packets a
    /// trip through the queue. Otherwise it queues whatever there is.
    #[inline]
    pub(super) fn receive(&mut self, now: Time, packet: Packet) -> Option<Event> {
        if packet.packet_type() != Packet::EXTENSION {
            return Some(Event::GamePacket(packet));
        }
        self.handle_message(now, packet).unwrap_or_else(|reason| Some(Event::Ignored(reason)))
    }

    #[inline]
    fn handle_message(&mut self, now: Time, packet: Packet) -> Result<Option<Event>, Ignored> {
        let message = Message::decode(&packet)?;
        match (message, self.grant) {
            (
                Message::Hello { version_major, version_minor, software, capabilities, language },
                None,
            ) => {
                let version = crate::Version { major: version_major, minor: version_minor };
                self.answer_hello(version, software, capabilities, language);
            }
            (Message::Hello { .. }, Some(_)) => return Err(Ignored::Repeated(message.name())),

            (Message::AddonSend { request_id, prefix, channel, target, payload }, Some(grant)) => {
                if !grant.addon_messages() {
                    return Err(Ignored::NotGranted(message.name()));
                }
                if !self.in_world {
                    return Err(Ignored::NotInWorld);
                }
                let (prefix, target, payload) =
                    (packet.span_of(prefix), packet.span_of(target), packet.span_of(payload));
                let request = super::RelayRequest {
                    now,
                    stay: self.stay,
                    request_id,
                    packet,
                    prefix,
                    channel,
                    target,
                    payload,
                };
                return Ok(Some(Event::Relay(request)));
            }
            (Message::SetLanguage { request_id, language }, Some(_)) => {
                let outcome = self.set_language(now, request_id, language);
                outcome.unwrap_or_else(|code| self.refuse(request_id, code));
            }
            (Message::TextRequest { request_id, text_kind, text_ids }, Some(_)) => {
                let outcome = self.answer_texts(now, request_id, text_kind, text_ids);
                outcome.unwrap_or_else(|code| self.refuse(request_id, code));
            }
            (
                Message::AddonSend { .. }
                | Message::SetLanguage { .. }
                | Message::TextRequest { .. },
                None,
            ) => {
                return Err(Ignored::NotNegotiated(message.name()));
            }

            _ => return Err(Ignored::WrongSide(message.name())),
        }
        Ok(None)
    }

    /// The only way out for a session's 0xAC packets, and it is shut until HELLO (§1).
    pub(super) fn reply(&mut self, message: Message<'_>) {
        if let Some(grant) = self.grant {
            self.replies.push(Reply { packet: message.to_packet(), grant });
        }
    }

    pub(super) fn refuse(&mut self, request_id: u32, code: ResultCode) {
        self.reply(Message::Result { request_id, result: code.0 });
    }

    pub(super) fn count_throttled(&mut self, latest: Throttled) {
        self.throttled += 1;
        let count = self.throttled;
        if count == 1 || count.checked_rem(self.config.abuse_report_interval) == Some(0) {
            self.events.push(Event::Abuse(Box::new(Abuse { count, latest })));
        }
    }
}
