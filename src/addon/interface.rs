//! What belongs to one Lua state: its prefixes, and what it has yet to be told.

use alloc::collections::{BTreeSet, VecDeque};

use super::{Argument, Event, RegisterResult};
use crate::client::{self, Session};
use crate::{Prefix, Role};

/// So many events may wait for a connection's first READY. Past that, the oldest fire without it.
const MAX_HELD: usize = 1024;

/// The AddOns' view of a [`Session`]: the prefixes that they registered, and their events.
///
/// # Polling
///
/// Once a frame, pass all of the session's new events to [`handle_event`](Self::handle_event). Then
/// call [`poll_event`](Self::poll_event) until it gives `None`, even if there were none, and run
/// each event's handlers before the next call. The events may be any number of frames old.
///
/// Do so once between `leave_world` and the next `enter_world` too, or the last character's
/// messages fire for the next.
#[derive(Debug, Default)]
pub struct Interface {
    prefixes: BTreeSet<Prefix>,
    events: VecDeque<Queued>,
    /// How many of `events` are `Negotiated`. READY waits for the last, and so comes after what
    /// earlier connections left and before what its own brings.
    negotiations: usize,
    /// The stay in the world for which READY has fired.
    announced: Option<u64>,
}

#[derive(Debug)]
enum Queued {
    Negotiated,
    Event(Event),
}

impl Interface {
    /// How many prefixes can be registered.
    pub const MAX_PREFIXES: usize = 128;

    /// An interface with no prefixes. It can be made at any time in the session's life.
    pub fn new() -> Self {
        Self::default()
    }

    /// A new Lua state takes over. It has no prefixes, gets READY again, and gets the events that
    /// were not polled yet.
    pub fn reload(&mut self) {
        self.prefixes.clear();
        self.announced = None;
    }

    /// `C_ChatInfo.RegisterAddonMessagePrefix`. It accepts `AC.`, so that AddOns can hear the server.
    pub fn register(&mut self, prefix: Argument<'_>) -> RegisterResult {
        match prefix.prefix() {
            None => RegisterResult::InvalidPrefix,
            Some(prefix) if self.prefixes.contains(&prefix) => RegisterResult::DuplicatePrefix,
            Some(_) if self.prefixes.len() == Self::MAX_PREFIXES => RegisterResult::MaxPrefixes,
            Some(prefix) => {
                self.prefixes.insert(prefix);
                RegisterResult::Success
            }
        }
    }

    /// `C_ChatInfo.IsAddonMessagePrefixRegistered`.
    pub fn is_registered(&self, prefix: Argument<'_>) -> bool {
        prefix.prefix().is_some_and(|prefix| self.prefixes.contains(&prefix))
    }

    /// `C_ChatInfo.GetRegisteredAddonMessagePrefixes`, sorted by their bytes.
    pub fn prefixes(&self) -> impl Iterator<Item = Prefix> + '_ {
        self.prefixes.iter().copied()
    }

    /// Looks at an event of the session, of any kind, and keeps what AddOns may be told of.
    pub fn handle_event(&mut self, event: &client::Event) {
        if let client::Event::Negotiated(_) = event {
            self.negotiations += 1;
            self.events.push_back(Queued::Negotiated);
        } else if let Some(event) = Event::translate(event) {
            self.events.push_back(Queued::Event(event));
        }
    }

    /// The next event for the AddOns.
    ///
    /// READY waits until the character is in the world, since that is when a game client loads its
    /// AddOns. Before a connection's first entry, so does whatever the server sends unasked.
    ///
    /// READY is read from the session as it is now, so it never speaks of a connection that has
    /// ended, and the getters agree with it.
    ///
    /// A message is matched with the prefixes of this moment too, so a prefix that READY's handler
    /// registers misses nothing.
    pub fn poll_event(&mut self, session: &Session) -> Option<Event> {
        loop {
            let is_current = self.negotiations == 0 && session.role() == Some(Role::World);
            let mut next = 0;
            if let Some(agreement) = session.agreement().filter(|_| is_current) {
                let stay = session.stay();
                if session.awaits_first_entry() && self.events.len() <= MAX_HELD {
                    next = self.events.iter().position(Queued::is_answer)?;
                } else if stay.is_some() && stay != self.announced {
                    self.announced = stay;
                    let (software, version) = (agreement.software.clone(), agreement.version);
                    return Some(Event::Ready { software, version });
                }
            }
            match self.events.remove(next)? {
                Queued::Negotiated => self.negotiations -= 1,
                Queued::Event(Event::Message(it)) if !self.prefixes.contains(&it.prefix) => {}
                Queued::Event(event) => return Some(event),
            }
        }
    }
}

impl Queued {
    fn is_answer(&self) -> bool {
        matches!(self, Self::Event(Event::Failed { .. } | Event::Texts(_)))
    }
}
