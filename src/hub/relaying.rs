//! How a hub relays, and when a sender has to wait.

use alloc::vec::Vec;
use core::mem;

use super::player::Behind;
use super::{ConnectionId, Hub, HubError, Player, PlayerId, Presence, RosterError};
use crate::server::{ChannelMessage, Character, Delivery, Event, RelayRequest, Writer};
use crate::Name;

/// About so many connections fit the processor's cache.
const CACHED: usize = 256;

/// What a message waits for.
enum Obstacle {
    /// This recipient's turn to write.
    Turn(ConnectionId),
    Reserve,
}

impl Hub {
    /// As [`Connection::deliver`](crate::server::Connection::deliver), for the server's own
    /// messages and those of other world processes.
    pub fn deliver(&mut self, id: ConnectionId, delivery: &Delivery) -> Result<(), HubError> {
        let entry = self.entries.get_mut(id.0).ok_or(HubError::UnknownConnection)?;
        if let Err(error) = entry.connection.deliver(delivery) {
            self.agenda.for_events(id, entry);
            return Err(error.into());
        }
        self.agenda.for_writing(id, entry);
        self.agenda.review_output(id, entry);
        Ok(())
    }

    /// As [`ChannelMessage::route`], and it delivers too. `id` is the connection that the message
    /// came on.
    ///
    /// # Errors
    /// The sender is not that connection's character any more. The message is refused.
    pub fn route(
        &mut self,
        id: ConnectionId,
        message: ChannelMessage,
        members: impl IntoIterator<Item = PlayerId>,
    ) -> Result<(), HubError> {
        let sender = self.player(id).filter(|sender| sender.status() == Some(message.status()));
        let sender = sender.map(Player::id).and_then(|sender| self.roster.get(sender));
        let sender = sender.ok_or(RosterError::UnknownPlayer)?;
        let members = members.into_iter().filter_map(|member| self.roster.get(member));
        let mut remote = Vec::new();
        let delivery =
            message.route(sender, members, |to| note(to, &mut self.recipients, &mut remote));
        self.hand_out(id, delivery.ok_or(RosterError::UnknownPlayer)?, remote);
        Ok(())
    }

    pub(super) fn relay(&mut self, id: ConnectionId, request: RelayRequest) {
        let obstacle = self.obstacle(id, &request);
        let Some(entry) = self.entries.get_mut(id.0) else { return };
        if let Some(obstacle) = obstacle {
            entry.held = Some(request);
            return match obstacle {
                Obstacle::Turn(other) => {
                    self.agenda.needing_turn.entry(other).or_default().push(id)
                }
                Obstacle::Reserve => self.agenda.short_of_reserve.push(id),
            };
        }
        let session = entry.connection.session_mut();
        let Some(sender) = entry.player.and_then(|player| self.roster.get(player)) else {
            return session.disown(request);
        };
        let mut remote = Vec::new();
        let note = |to| note(to, &mut self.recipients, &mut remote);
        if let Some(delivery) = session.relay(request, &self.roster, sender, note) {
            self.hand_out(id, delivery, remote);
        }
    }

    /// Tries the held messages again whose obstacle has gone, one for each sender. It stops at one
    /// that gives an event, so that reports come in the order in which messages were relayed.
    pub(super) fn relay_released(&mut self) -> Option<(ConnectionId, Event)> {
        if !self.agenda.short_of_reserve.is_empty() && self.reserve.has_recovered() {
            self.agenda.released.extend(mem::take(&mut self.agenda.short_of_reserve));
        }
        while let Some(id) = self.agenda.released.pop_front() {
            let Some(entry) = self.entries.get_mut(id.0) else { continue };
            let Some(request) = entry.held.take() else { continue };
            self.agenda.for_events(id, entry);
            self.relay(id, request);
            let relayed = self.entries.get_mut(id.0).filter(|entry| entry.held.is_none());
            if let Some(event) = relayed.and_then(|it| it.connection.session_mut().take_event()) {
                return Some((id, event));
            }
        }
        None
    }

    fn obstacle(&self, id: ConnectionId, request: &RelayRequest) -> Option<Obstacle> {
        if self.agenda.needing_turn.is_empty() && !self.reserve.is_spent() {
            return None;
        }
        let (sender, roster) = (self.player(id)?, &self.roster);
        let writer_of = |recipient: &Player<ConnectionId>| {
            Some(&self.entries.get(recipient.connection()?.0)?.connection.writer)
        };
        let needs_turn = |recipient: &_| writer_of(recipient).is_some_and(Writer::needs_turn);
        let is_lagging = |recipient: &_| writer_of(recipient).is_some_and(Writer::is_lagging);
        // A turn comes first. It may be all that a recipient needs, whoever has spent the reserve.
        let turn = match request.has_open_audience {
            true => self.agenda.needing_turn.keys().next_back().copied(),
            false => {
                request.find_recipient(roster, sender, needs_turn).and_then(Player::connection)
            }
        };
        let must_wait = || request.must_wait_for(&self.reserve, roster, sender, is_lagging);
        turn.map(Obstacle::Turn).or_else(|| must_wait().then_some(Obstacle::Reserve))
    }

    /// Delivers to the noted recipients, and leaves the `remote` ones to the host.
    fn hand_out(&mut self, sender: ConnectionId, delivery: Delivery, remote: Vec<Name>) {
        let mut recipients = mem::take(&mut self.recipients);
        // Queueing waits for each connection's memory in turn. Asking for all of it first takes
        // 18% off a delivery among 10,000 players.
        let uncached = if self.entries.len() > CACHED { &recipients[..] } else { &[] };
        for entry in uncached.iter().filter_map(|id| self.entries.get(id.0)) {
            core::hint::black_box(entry.listed.for_writing);
            entry.connection.writer.expect_use();
        }
        // A drop is reported as an event of the connection that suffers it.
        recipients.drain(..).for_each(|recipient| _ = self.deliver(recipient, &delivery));
        self.recipients = recipients;
        if !remote.is_empty() {
            self.update(sender, |entry| entry.connection.session_mut().forward(delivery, remote));
        }
    }
}

fn note(recipient: &Player<ConnectionId>, local: &mut Vec<ConnectionId>, remote: &mut Vec<Name>) {
    match recipient.behind {
        Behind::Session(id, ..) | Behind::Told(Presence::Connected(id, _), _) => local.push(id),
        Behind::Told(Presence::Remote, _) => remote.push(recipient.name()),
        Behind::Told(Presence::Bot | Presence::Lingering, _) => {}
    }
}
