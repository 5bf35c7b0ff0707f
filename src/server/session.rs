//! One connection's state, and the dispatch of its packets. The rules are in `negotiation`, `relay`,
//! `language` and `call`.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::sync::{Arc, Weak};
use core::sync::atomic::Ordering::SeqCst;

use super::debt::{Debt, Intake};
use super::language::LanguageState;
use super::{
    Abuse, Account, Config, Event, FixedSetting, Grant, RelayRequest, Status, Stay, Throttled,
};
use crate::values::{Bucket, Clock};
use crate::wire::{DecodeError, Message, Packet};
use crate::{link, Channel, Ignored, Limits, Rate, ResultCode, Role, Time};

/// The server's side of the extension protocol for one connection. A
/// [`Connection`](super::Connection), a [`Reader`](super::Reader) or a
/// [`PlainConnection`](super::PlainConnection) holds it and feeds it packets.
///
/// Tell it what the game does with the player: [`authenticate`](Self::authenticate),
/// [`enter_world`](Self::enter_world) or [`resume`](Self::resume), and
/// [`leave_world`](Self::leave_world). Give it the world for each AddOn message, with
/// [`relay`](Self::relay).
#[derive(Debug)]
pub struct Session {
    pub(super) config: Arc<Config>,
    pub(super) role: Role,
    pub(super) status: Status,
    pub(super) intake: Weak<Intake>,
    /// What HELLO_ACK announces, which a new `config` cannot take back.
    pub(super) limits: Limits,
    pub(super) language: LanguageState,
    pub(super) bucket: Bucket,
    /// Those of the host's own operations, each made when it is first used.
    pub(super) own_buckets: BTreeMap<u8, Bucket>,
    pub(crate) is_in_hub: bool,
    clock: Clock,
    throttled: u64,
    pub(super) events: VecDeque<Event>,
}

impl Session {
    /// The intake is for whatever sends its replies.
    pub(super) fn new(config: Arc<Config>, role: Role) -> (Self, Arc<Intake>) {
        let intake = Arc::new(Intake(Status::new(&config)));
        let session = Self {
            role,
            status: intake.0.clone(),
            intake: Arc::downgrade(&intake),
            limits: Limits { max_payload: config.max_payload(), ..config.limits },
            language: LanguageState::new(&config),
            bucket: Bucket::new(config.limits.rate),
            own_buckets: BTreeMap::new(),
            is_in_hub: false,
            clock: Clock::default(),
            throttled: 0,
            events: VecDeque::new(),
            config,
        };
        (session, intake)
    }

    /// The live view of this connection, to keep on the player.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// What the connection has been granted so far, which is nothing before HELLO.
    pub fn grant(&self) -> Grant {
        self.status.grant()
    }

    /// Which of the game's two connections this is.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The player's character enters the world. Until then its AddOn messages are ignored, and no
    /// message that was routed earlier reaches it. On a login connection this does nothing.
    pub fn enter_world(&mut self) {
        self.enter(None);
    }

    /// Takes over the character that was on the connection `previous`, whether that has dropped or
    /// is still open. The account and its language come along, with no need to authenticate.
    ///
    /// For a character of a roster, call [`Roster::resume`](super::Roster::resume) instead.
    pub fn resume(&mut self, previous: &Status) {
        if self.role == Role::World && *previous != self.status {
            self.adopt(previous.account());
            previous.leave_world();
        }
        self.enter_world();
    }

    /// The character has left the world. The connection keeps its grant and its bucket.
    pub fn leave_world(&mut self) {
        self.status.leave_world();
    }

    /// Gives this connection another limit on AddOn messages, as for a game master. The time
    /// since its last message earns tokens at the new rate.
    ///
    /// The protocol announces the limit once. So after HELLO, a client that paces itself goes
    /// faster only if [it is told too](crate::client::Session::set_message_rate).
    pub fn set_message_rate(&mut self, rate: Rate) {
        self.limits.rate = rate;
        self.bucket.resize(&Bucket::new(rate));
    }

    /// Moves to other settings, such as new texts and languages. A client is told if its language
    /// or the offer changes. The connection keeps its limits, and what it was granted.
    ///
    /// # Errors
    /// A setting differs that all of a server's connections must agree on. Nothing has changed.
    pub fn reconfigure(&mut self, config: Arc<Config>) -> Result<(), FixedSetting> {
        config.may_replace(&self.config)?;
        let offer_changes = config.languages != self.config.languages;
        self.config = config;
        self.revise_language(offer_changes);
        Ok(())
    }

    /// Gives the new stay, unless this is a login connection or in the world already. An `account`
    /// counts unless the session has its own.
    pub(crate) fn enter(&mut self, account: Option<Account>) -> Option<Stay> {
        if self.role == Role::Login || self.status.is_in_world() {
            return None;
        }
        self.adopt(account);
        self.announce_account_language();
        Some(self.status.begin_stay())
    }

    fn adopt(&mut self, account: Option<Account>) {
        if let Some(account) = account.filter(|_| !self.status.is_authenticated()) {
            self.authenticate(account.stored);
        }
    }

    pub(crate) fn take_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// As [`handle_packet`](Self::handle_packet).
    #[must_use]
    pub(super) fn handle_link_event(&mut self, arrival: Time, event: link::Event) -> Option<Event> {
        match event {
            link::Event::Packet(packet) => self.handle_packet(arrival, packet),
            link::Event::Connected => Some(Event::Connected),
            link::Event::UnknownOperation(code) => {
                Some(Event::Ignored(Ignored::UnknownHandshakeOperation(code)))
            }
            link::Event::ClearPacket(packet_type) => {
                Some(Event::Ignored(Ignored::ClearPacket(packet_type)))
            }
        }
    }

    /// Gives the event that the packet itself is, if it is one. Any that it causes go in `events`.
    /// Passing the first through that queue too would add 5% to a short whisper.
    #[must_use]
    pub(super) fn handle_packet(&mut self, arrival: Time, packet: Packet) -> Option<Event> {
        let now = self.clock.tick(arrival);
        if packet.packet_type() != Packet::EXTENSION {
            return Some(Event::GamePacket(packet));
        }
        self.handle_message(now, packet).unwrap_or_else(|reason| Some(Event::Ignored(reason)))
    }

    fn handle_message(&mut self, now: Time, packet: Packet) -> Result<Option<Event>, Ignored> {
        let message = match Message::decode(&packet) {
            Err(DecodeError::UnknownOperation(code)) => {
                return self.handle_own(now, code, &packet).map(|()| None)
            }
            decoded => decoded?,
        };
        let (request_id, outcome) = match (message, self.status.has_negotiated()) {
            (Message::Hello { .. }, true) => return Err(Ignored::Repeated(message.name())),
            (Message::Hello { .. }, false) => {
                self.answer_hello(message, &packet);
                return Ok(None);
            }
            (Message::AddonSend { request_id, channel, .. }, true) => {
                // Step 1 of the relay's checks.
                if !self.grant().addon_messages() {
                    return Err(Ignored::NotGranted(message.name()));
                }
                let stay = self.status.stay().ok_or(Ignored::NotInWorld)?;
                let has_open_audience = Channel::from_code(channel)
                    .is_some_and(|it| it != Channel::Server && self.config.serves_itself(it));
                let debt = (!self.is_in_hub).then(|| Debt::new(self, request_id));
                let request = RelayRequest { debt, now, stay, has_open_audience, packet };
                return Ok(Some(Event::Relay(request)));
            }
            (Message::SetLanguage { request_id, language }, true) => {
                (request_id, self.set_language(now, request_id, language))
            }
            (Message::TextRequest { request_id, text_kind, text_ids }, true) => {
                (request_id, self.answer_texts(now, request_id, text_kind, text_ids))
            }
            (
                Message::AddonSend { .. }
                | Message::SetLanguage { .. }
                | Message::TextRequest { .. },
                false,
            ) => return Err(Ignored::NotNegotiated(message.name())),
            _ => return Err(Ignored::WrongSide(message.name())),
        };
        if let Err(code) = outcome {
            self.status.refuse(request_id, code);
        }
        Ok(None)
    }

    /// Counts a request that found no token, and gives its refusal.
    pub(super) fn throttle(&mut self, latest: Throttled) -> ResultCode {
        self.throttled += 1;
        let count = self.throttled;
        if count == 1 || count.checked_rem(self.config.abuse_report_interval) == Some(0) {
            self.events.push_back(Event::Abuse(Box::new(Abuse { count, latest })));
        }
        ResultCode::THROTTLED
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.status.0.has_ended.store(true, SeqCst);
    }
}
