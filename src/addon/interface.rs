//! What belongs to one Lua state: its prefixes, and what it has yet to be told.

use alloc::collections::{BTreeSet, VecDeque};

use super::{Argument, Event, RegisterResult};
use crate::client::{self, Session};
use crate::{Language, Prefix, Role};

/// The AddOns' view of a [`Session`]: the prefixes that they registered, and their events.
///
/// # Polling
///
/// Once a frame, pass all of the session's new events to [`handle_event`](Self::handle_event). Then
/// call [`poll_event`](Self::poll_event) until it gives `None`, even if there were none, and run
/// each event's handlers before the next call. The events may be any number of frames old.
#[derive(Debug, Default)]
pub struct Interface {
    prefixes: BTreeSet<Prefix>,
    events: VecDeque<client::Event>,
    /// How many of `events` are `Negotiated`. READY waits for the last, and so comes after what
    /// earlier connections left and before what its own brings.
    negotiations: usize,
    /// The connection for which READY has fired.
    announced: Option<u64>,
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

    /// Takes an event of the session, of any kind.
    pub fn handle_event(&mut self, event: client::Event) {
        self.negotiations += usize::from(matches!(event, client::Event::Negotiated(_)));
        self.events.push_back(event);
    }

    /// The next event for the AddOns.
    ///
    /// READY is read from the session as it is now, so it never speaks of a connection that has
    /// ended, and the getters agree with it. A message is matched with the prefixes of this moment
    /// too, so one that READY's handler registers misses nothing.
    pub fn poll_event(&mut self, session: &Session) -> Option<Event> {
        loop {
            if let Some(ready) = self.poll_ready(session) {
                return Some(ready);
            }
            let next = self.events.pop_front()?;
            if let Some(event) = self.translate(next) {
                return Some(event);
            }
        }
    }

    fn poll_ready(&mut self, session: &Session) -> Option<Event> {
        let is_due = self.negotiations == 0 && session.role() == Some(Role::World);
        let agreement = session.agreement().filter(|_| is_due)?;
        let connection = Some(session.connections());
        (core::mem::replace(&mut self.announced, connection) != connection).then(|| Event::Ready {
            software: agreement.software.clone(),
            version: agreement.version,
        })
    }

    fn translate(&mut self, event: client::Event) -> Option<Event> {
        match event {
            client::Event::Negotiated(_) => {
                self.negotiations -= 1;
                None
            }
            client::Event::Message(message) if self.prefixes.contains(&message.prefix) => {
                Some(Event::Message(message))
            }
            client::Event::LanguageChanged { language, languages } => {
                Some(Event::LanguageChanged { language, languages: Language::join(&languages) })
            }
            client::Event::Texts(texts) => Some(Event::Texts(texts)),
            client::Event::Failed(failure) => Event::from_failure(failure),
            _ => None,
        }
    }
}
