//! What may enter a connection's output.

use super::{Delivery, Grant, Reply};
use crate::link::{Outgoing, Sender};

/// Why a [`Delivery`] was not queued. The connection is unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeliveryError {
    /// The connection was not granted `addon-msg`, or has ended.
    #[error("the connection does not take AddOn messages")]
    NotGranted,
    /// The client reads too slowly, so the budget for deliveries is exceeded.
    #[error("the client reads too slowly; {total} AddOn messages for it were dropped so far")]
    Dropped {
        /// How many were dropped on this connection, this one included.
        total: u64,
    },
}

/// Learns the grant from its own session's replies as they pass. So however a host keeps track of
/// grants, no delivery reaches a classic client or overtakes HELLO_ACK.
#[derive(Debug, Default)]
pub(super) struct Gate {
    grant: Grant,
    pub(super) dropped: u64,
}

impl Gate {
    pub(super) fn send_reply(&mut self, sender: &mut Sender, reply: Reply) {
        self.grant = reply.grant;
        sender.push(Outgoing::Reply(reply.packet));
    }

    #[inline]
    pub(super) fn deliver(
        &mut self,
        sender: &mut Sender,
        delivery: &Delivery,
    ) -> Result<(), DeliveryError> {
        if !self.grant.addon_messages() {
            return Err(DeliveryError::NotGranted);
        }
        if sender.deliveries.is_exceeded() {
            self.dropped += 1;
            return Err(DeliveryError::Dropped { total: self.dropped });
        }
        sender.push(Outgoing::Delivery(delivery.0.clone()));
        Ok(())
    }
}
