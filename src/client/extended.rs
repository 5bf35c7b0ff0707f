//! What exists only on a connection that has negotiated.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::iter;

use super::ledger::Ledger;
use super::outbox::{Outbox, Queued};
use super::{Agreement, Config, Request, RequestId};
use crate::extension::Declared;
use crate::values::Bucket;
use crate::wire::Packet;
use crate::Time;

#[derive(Debug)]
pub(super) struct Extended {
    pub(super) agreement: Agreement,
    /// The server's own `max_payload`, which the agreement may have had to lower.
    pub(super) longest_incoming: u16,
    pub(super) own: Declared,
    pub(super) messages: Outbox,
    pub(super) texts: Outbox,
    /// One for each rate limit of the host's own capabilities, made when it is first used.
    pub(super) own_outboxes: BTreeMap<u8, Outbox>,
    pub(super) ledger: Ledger,
}

impl Extended {
    pub(super) fn new(config: &Config, mut agreement: Agreement) -> Self {
        let (longest_incoming, limits) = (agreement.limits.max_payload, &mut agreement.limits);
        limits.max_payload = longest_incoming.min(config.link.longest_payload());
        Self {
            messages: Outbox::new(
                Bucket::staying_under(limits.rate, config.jitter),
                config.message_queue,
            ),
            texts: Outbox::new(Bucket::new(config.text_rate), config.text_queue),
            own_outboxes: BTreeMap::new(),
            own: config.own.among(&agreement.capabilities),
            ledger: Ledger::new(config.remembered_requests),
            longest_incoming,
            agreement,
        }
    }

    pub(super) fn grants(&self, capability: &str) -> bool {
        self.agreement.capabilities.contains(capability)
    }

    /// The outboxes from which a request may go out. AddOn messages wait for the world.
    pub(super) fn open_outboxes(&self, in_world: bool) -> impl Iterator<Item = &Outbox> {
        let messages = in_world.then_some(&self.messages);
        messages.into_iter().chain([&self.texts]).chain(self.own_outboxes.values())
    }

    /// The outbox that a request went through.
    pub(super) fn outbox_of(&mut self, request: Request) -> Option<&mut Outbox> {
        match request {
            Request::Message(_) => Some(&mut self.messages),
            Request::Texts(_) => Some(&mut self.texts),
            Request::Language(_) => None,
            Request::Own(operation) => {
                self.own_outboxes.get_mut(&self.own.owner(operation)?.limit_of(operation).0)
            }
        }
    }

    /// Of the requests that have a token, the oldest goes first, so that no kind starves another.
    pub(super) fn release(&mut self, now: Time, in_world: bool) -> Option<Packet> {
        let mut oldest = &mut self.messages;
        let mut oldest_id = oldest.next_ready(now).filter(|_| in_world);
        for outbox in iter::once(&mut self.texts).chain(self.own_outboxes.values_mut()) {
            let id = outbox.next_ready(now);
            if id.is_some() && (oldest_id.is_none() || id < oldest_id) {
                (oldest, oldest_id) = (outbox, id);
            }
        }
        let Queued { id, request, packet } = oldest_id.and_then(|_| oldest.release())?;
        self.ledger.record(id, request);
        Some(packet)
    }

    /// What was released has been written. Tells whether that was an AddOn message.
    pub(super) fn confirm(&mut self, now: Time) -> bool {
        self.texts.confirm(now);
        self.own_outboxes.values_mut().for_each(|outbox| _ = outbox.confirm(now));
        self.messages.confirm(now)
    }

    /// Every request that is not written or not answered, oldest first.
    pub(super) fn into_lost(mut self) -> Vec<(RequestId, Request)> {
        let mut lost: Vec<_> = iter::from_fn(|| self.ledger.abandon_oldest()).collect();
        for mut outbox in
            [self.messages, self.texts].into_iter().chain(self.own_outboxes.into_values())
        {
            // One that has an answer was in the ledger, unless it has had its outcome already.
            lost.extend(outbox.unwritten().filter(|(_, request)| !request.has_answer()));
            lost.extend(outbox.take_queued());
        }
        lost.sort_by_key(|&(id, _)| id);
        lost
    }
}
