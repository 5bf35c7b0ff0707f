//! A client's state from one connection to the next, and its timers. What it sends is in `send`,
//! and what it makes of the server's packets in `receive`.

use alloc::boxed::Box;
use alloc::collections::VecDeque;

use super::extended::Extended;
use super::{agreement, Agreement, Cause, Config, Event, Failure, Request, RequestId};
use crate::values::Clock;
use crate::wire::Packet;
use crate::{Language, Role, TextKind, Time};

/// How far a [`Session`] has come on its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// There is no connection, or its handshake is not complete.
    Offline,
    /// HELLO awaits its answer.
    Waiting,
    /// The connection has no extensions.
    Classic,
    /// There is an [`Agreement`].
    Negotiated,
}

/// All that ends with a connection.
#[derive(Debug)]
pub(super) struct Current {
    pub(super) place: Place,
    pub(super) phase: Phase,
    pub(super) clock: Clock,
    /// The steady time of the last `handle_timeout`. No later deadline has run out.
    declared: Time,
    /// It takes no new request, so that what is queued comes to an end.
    pub(super) is_finishing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Login,
    /// On a world connection, before any character has entered.
    Outside,
    InWorld,
    Left,
}

#[derive(Debug)]
pub(super) enum Phase {
    Handshake,
    /// HELLO is made, and the host has not taken it yet.
    Greeting(Packet),
    /// The deadline is `None` until HELLO is written.
    Waiting(Option<Time>),
    Classic,
    Negotiated(Box<Extended>),
}

impl Current {
    pub(super) fn extended_mut(&mut self) -> Option<&mut Extended> {
        let Phase::Negotiated(extended) = &mut self.phase else { return None };
        Some(extended)
    }
}

/// The client's side of the extension protocol. A [`Connection`](super::Connection) or a
/// [`PlainConnection`](super::PlainConnection) holds it and carries its packets.
///
/// Tell it when the character [enters](Self::enter_world) and [leaves](Self::leave_world) the
/// world. Ask it to [send a message](Self::send_message), [fetch texts](Self::request_texts) or
/// [change language](Self::set_language). All of these answer at once, and only queue.
#[derive(Debug)]
pub struct Session {
    pub(super) config: Config,
    pub(super) current: Option<Current>,
    pub(super) wish: Option<Language>,
    /// The wish has changed since HELLO, and the server was not told yet.
    pub(super) wish_is_news: bool,
    pub(super) last_id: Option<RequestId>,
    pub(super) last_message_id: Option<RequestId>,
    pub(super) sent_messages: u64,
    /// How often a character has entered the world, on all connections.
    entries: u64,
    pub(super) events: VecDeque<Event>,
}

impl Session {
    pub(super) fn new(config: Config) -> Self {
        Self {
            current: None,
            wish: config.language,
            wish_is_news: false,
            last_id: None,
            last_message_id: None,
            sent_messages: 0,
            entries: 0,
            events: VecDeque::new(),
            config,
        }
    }

    /// How far the negotiation has come.
    pub fn mode(&self) -> Mode {
        match self.current.as_ref().map(|current| &current.phase) {
            None | Some(Phase::Handshake) => Mode::Offline,
            Some(Phase::Greeting(_) | Phase::Waiting(_)) => Mode::Waiting,
            Some(Phase::Classic) => Mode::Classic,
            Some(Phase::Negotiated(_)) => Mode::Negotiated,
        }
    }

    /// Which connection this is, unless it is offline.
    pub fn role(&self) -> Option<Role> {
        match self.place().filter(|_| self.mode() != Mode::Offline)? {
            Place::Login => Some(Role::Login),
            Place::Outside | Place::InWorld | Place::Left => Some(Role::World),
        }
    }

    /// What the server agreed to, from HELLO_ACK until the connection ends.
    pub fn agreement(&self) -> Option<&Agreement> {
        self.extended().map(|extended| &extended.agreement)
    }

    /// The kind of text with this name, of §6 or of [`Config::text_kinds`].
    pub fn text_kind(&self, name: &str) -> Option<TextKind> {
        TextKind::find(name.as_bytes(), &self.config.text_kinds)
    }

    /// The server has put the character in the world. The server ignores AddOn messages before
    /// that, so until this call they wait. It holds for this connection only.
    pub fn enter_world(&mut self) {
        if let Some(current) = self
            .current
            .as_mut()
            .filter(|current| matches!(current.place, Place::Outside | Place::Left))
        {
            current.place = Place::InWorld;
            self.entries += 1;
        }
    }

    /// The character is leaving the world. Queued messages fail, so that none goes out under
    /// another character's name.
    pub fn leave_world(&mut self) {
        let Some(current) = self.current.as_mut().filter(|current| current.place != Place::Login)
        else {
            return;
        };
        if current.place == Place::InWorld {
            current.place = Place::Left;
        }
        if let Some(extended) = current.extended_mut() {
            self.events.extend(failures(extended.messages.take_queued(), Cause::LeftWorld));
        }
    }

    /// A socket begins its handshake. Any earlier one counts as closed.
    pub(super) fn begin(&mut self, role: Role) {
        self.handle_disconnect();
        let place = match role {
            Role::Login => Place::Login,
            Role::World => Place::Outside,
        };
        let (clock, declared, is_finishing) = Default::default();
        self.current =
            Some(Current { place, phase: Phase::Handshake, clock, declared, is_finishing });
    }

    /// The handshake is complete.
    pub(super) fn handle_connect(&mut self) {
        let Some(current) = &mut self.current else { return };
        self.wish_is_news = false;
        self.events.push_back(Event::Connected);
        current.phase = if self.config.extensions {
            Phase::Greeting(agreement::hello(&self.config, self.wish))
        } else {
            self.events.push_back(Event::Classic);
            Phase::Classic
        };
    }

    pub(super) fn finish(&mut self) {
        if let Some(current) = &mut self.current {
            current.is_finishing = true;
        }
    }

    pub(super) fn is_finishing(&self) -> bool {
        self.current.as_ref().is_some_and(|current| current.is_finishing)
    }

    /// Each request that is not written or not answered fails.
    pub(super) fn handle_disconnect(&mut self) {
        if let Some(Current { phase: Phase::Negotiated(extended), .. }) = self.current.take() {
            self.events.extend(failures(extended.into_lost(), Cause::Disconnected));
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        let Current { place, phase, clock, declared, .. } = self.current.as_ref()?;
        let deadline = match phase {
            Phase::Waiting(deadline) => *deadline,
            Phase::Negotiated(extended) => {
                let outboxes = extended.open_outboxes(*place == Place::InWorld);
                // What is ready already waits for the socket, not for the clock.
                let paced =
                    outboxes.filter_map(|outbox| outbox.ready_at()).filter(|&at| at > clock.now());
                paced.chain(extended.ledger.next_deadline()).min()
            }
            _ => None,
        };
        deadline.filter(|deadline| deadline > declared).map(|deadline| clock.reading_at(deadline))
    }

    /// The host declares that the time up to `now` has run out.
    pub(super) fn declare_time(&mut self, now: Time) {
        if let Some(current) = &mut self.current {
            current.declared = current.clock.tick(now);
        }
    }

    /// Acts on the declared time. All input that was handed in before it must have been parsed.
    pub(super) fn expire(&mut self) {
        let Some(Current { phase, declared, .. }) = &mut self.current else { return };
        let has_passed = |deadline: Option<Time>| deadline.is_some_and(|it| it <= *declared);
        match phase {
            Phase::Waiting(deadline) if has_passed(*deadline) => {
                *phase = Phase::Classic;
                self.events.push_back(Event::Classic);
            }
            Phase::Negotiated(extended) => {
                while has_passed(extended.ledger.next_deadline()) {
                    self.events.extend(failures(extended.ledger.abandon_oldest(), Cause::NoAnswer));
                }
            }
            _ => {}
        }
    }

    pub(super) fn poll_event(&mut self) -> Option<Event> {
        let event = self.events.pop_front();
        if event.is_none() {
            self.events.shrink_to(4);
        }
        event
    }

    /// A number that tells this stay in the world from all others, if there is one.
    pub(crate) fn stay(&self) -> Option<u64> {
        (self.place() == Some(Place::InWorld)).then_some(self.entries)
    }

    pub(crate) fn awaits_first_entry(&self) -> bool {
        self.place() == Some(Place::Outside)
    }

    pub(super) fn place(&self) -> Option<Place> {
        self.current.as_ref().map(|current| current.place)
    }

    pub(super) fn extended(&self) -> Option<&Extended> {
        let Phase::Negotiated(extended) = &self.current.as_ref()?.phase else { return None };
        Some(extended)
    }
}

pub(super) fn failures(
    requests: impl IntoIterator<Item = (RequestId, Request)>,
    cause: Cause,
) -> impl Iterator<Item = Event> {
    let failure = move |(id, request)| Failure { id: Some(id), request: Some(request), cause };
    requests.into_iter().map(failure).map(Event::Failed)
}
