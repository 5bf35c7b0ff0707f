//! A client's state from one connection to the next, and its timers. What it sends is in `send`,
//! and what it makes of the server's packets in `receive`.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use core::{iter, mem};

use super::ledger::Ledger;
use super::outbox::Outbox;
use super::{agreement, Agreement, Cause, Config, Event, Failure, Request, RequestId};
use crate::wire::Packet;
use crate::{Language, Role, Time};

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

#[derive(Debug)]
pub(super) enum State {
    Offline,
    Waiting {
        /// `None` once the host has taken it.
        hello: Option<Packet>,
        deadline: Option<Time>,
    },
    Classic,
    Negotiated(Box<Extended>),
}

/// What exists only on a connection that has negotiated.
#[derive(Debug)]
pub(super) struct Extended {
    pub(super) agreement: Agreement,
    pub(super) messages: Outbox,
    pub(super) texts: Outbox,
    pub(super) ledger: Ledger,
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
    pub(super) state: State,
    pub(super) role: Option<Role>,
    pub(super) in_world: bool,
    pub(super) wish: Option<Language>,
    /// The wish has changed since HELLO, and the server was not told yet.
    pub(super) wish_is_news: bool,
    pub(super) last_id: Option<RequestId>,
    pub(super) last_message_id: Option<RequestId>,
    pub(super) sent_messages: u64,
    connections: u64,
    /// The latest time seen on this connection, so that a clock that steps back reorders no timers.
    now: Time,
    pub(super) events: VecDeque<Event>,
}

impl Session {
    pub(super) fn new(config: Config) -> Self {
        Self {
            state: State::Offline,
            role: None,
            in_world: false,
            wish: config.language,
            wish_is_news: false,
            last_id: None,
            last_message_id: None,
            sent_messages: 0,
            connections: 0,
            now: Time::ZERO,
            events: VecDeque::new(),
            config,
        }
    }

    /// How far the negotiation has come.
    pub fn mode(&self) -> Mode {
        match self.state {
            State::Offline => Mode::Offline,
            State::Waiting { .. } => Mode::Waiting,
            State::Classic => Mode::Classic,
            State::Negotiated(_) => Mode::Negotiated,
        }
    }

    /// Which connection this is, unless it is offline.
    pub fn role(&self) -> Option<Role> {
        self.role
    }

    /// What the server agreed to, from HELLO_ACK until the connection ends.
    pub fn agreement(&self) -> Option<&Agreement> {
        self.extended().map(|extended| &extended.agreement)
    }

    /// The server has put the character in the world. The server ignores AddOn messages before
    /// that, so until this call they wait. It holds for this connection only.
    pub fn enter_world(&mut self) {
        self.in_world = true;
    }

    /// The character is leaving the world. Queued messages fail, so that none goes out under
    /// another character's name.
    pub fn leave_world(&mut self) {
        self.in_world = false;
        if let State::Negotiated(extended) = &mut self.state {
            self.events.extend(failures(extended.messages.take_queued(), Cause::LeftWorld));
        }
    }

    /// The handshake is complete. Any earlier connection was ended with `handle_disconnect`.
    pub(super) fn handle_connect(&mut self, role: Role) {
        self.connections += 1;
        self.role = Some(role);
        (self.wish_is_news, self.now) = (false, Time::ZERO);
        self.events.push_back(Event::Connected);
        if self.config.extensions {
            let hello = Some(agreement::hello(&self.config, self.wish));
            self.state = State::Waiting { hello, deadline: None };
        } else {
            self.fall_back();
        }
    }

    /// Each request that is not written or not answered fails.
    pub(super) fn handle_disconnect(&mut self) {
        (self.role, self.in_world) = (None, false);
        let State::Negotiated(mut extended) = mem::replace(&mut self.state, State::Offline) else {
            return;
        };
        let Extended { messages, texts, ledger, .. } = &mut *extended;
        let lost = (messages.take_unwritten().into_iter().chain(messages.take_queued()))
            .chain(iter::from_fn(|| ledger.abandon_oldest()))
            .chain(texts.take_queued());
        self.events.extend(failures(lost, Cause::Disconnected));
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        match &self.state {
            State::Offline | State::Classic => None,
            State::Waiting { deadline, .. } => *deadline,
            State::Negotiated(extended) => {
                let message = extended.messages.ready_at().filter(|_| self.in_world);
                // What is ready already waits for the socket, not for the clock.
                let paced = [message, extended.texts.ready_at()].into_iter().flatten();
                paced.filter(|&ready| ready > self.now).chain(extended.ledger.next_deadline()).min()
            }
        }
    }

    pub(super) fn handle_timeout(&mut self, now: Time) {
        self.advance_clock(now);
        // By `now` and not the latest time seen: a packet may be handled long after it arrived.
        let has_passed = |deadline: Option<Time>| deadline.is_some_and(|deadline| deadline <= now);
        match &mut self.state {
            State::Waiting { deadline, .. } if has_passed(*deadline) => self.fall_back(),
            State::Negotiated(extended) => {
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

    pub(crate) fn is_in_world(&self) -> bool {
        self.in_world
    }

    /// How many connections there were so far, which tells the present one from all others.
    pub(crate) fn connections(&self) -> u64 {
        self.connections
    }

    pub(super) fn advance_clock(&mut self, now: Time) -> Time {
        self.now = self.now.max(now);
        self.now
    }

    pub(super) fn extended(&self) -> Option<&Extended> {
        let State::Negotiated(extended) = &self.state else { return None };
        Some(extended)
    }

    fn fall_back(&mut self) {
        self.state = State::Classic;
        self.events.push_back(Event::Classic);
    }
}

pub(super) fn failures(
    requests: impl IntoIterator<Item = (RequestId, Request)>,
    cause: Cause,
) -> impl Iterator<Item = Event> {
    let failure = move |(id, request)| Failure { id: Some(id), request: Some(request), cause };
    requests.into_iter().map(failure).map(Event::Failed)
}
