//! The server's side of a host's own capabilities.

use alloc::sync::Arc;
use core::fmt;

use super::debt::Debt;
use super::{Event, Session, Status, Throttled};
use crate::extension::{Capability, Flow, InvalidMessage, Operation, Record};
use crate::values::Bucket;
use crate::wire::{DecodeError, Packet};
use crate::{Ignored, ResultCode, Time};

/// A request or a notice of one of the host's own capabilities, which has passed its limits.
///
/// It knows its connection, so any task may settle it at any later time. A request that is dropped
/// is refused with NOT_AVAILABLE, and a notice that is dropped is accepted.
#[must_use = "answer it or refuse it"]
pub struct Call {
    debt: Debt,
    capability: Arc<Capability>,
    operation: Operation,
    record: Record,
}

impl Call {
    /// What the client asks or tells.
    pub fn operation(&self) -> Operation {
        self.operation
    }

    /// The fields that it sent.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The connection that it came on.
    pub fn status(&self) -> &Status {
        self.debt.status()
    }

    /// Answers a request.
    ///
    /// # Errors
    /// This is a notice, or the record does not fit the declaration. It then counts as dropped.
    pub fn answer(mut self, record: Record) -> Result<(), InvalidMessage> {
        let code =
            self.operation.answer().ok_or(InvalidMessage::WrongFlow(self.operation.name()))?;
        let packet = self.capability.encode(code, self.debt.request_id, record)?;
        self.debt.status().ensure_fits_frame(&packet)?;
        self.debt.status().reply(packet);
        self.debt.is_settled = true;
        Ok(())
    }

    /// Sends a RESULT.
    ///
    /// # Errors
    /// The code is OK, or neither of §7 nor declared. The client then gets NOT_AVAILABLE.
    pub fn refuse(mut self, code: ResultCode) -> Result<(), InvalidMessage> {
        let checked = self.capability.check_refusal(code);
        self.debt.refuse(checked.map_or(ResultCode::NOT_AVAILABLE, |()| code));
        checked
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Call").field(&self.operation).field(&self.record).finish()
    }
}

impl Session {
    /// Takes a packet whose operation is not of §3.
    pub(super) fn handle_own(
        &mut self,
        now: Time,
        code: u8,
        packet: &Packet,
    ) -> Result<(), Ignored> {
        // What was granted holds, whatever a later `Config` declares.
        let granted = self.status.own().and_then(|own| own.operation(code));
        let operation = granted.or_else(|| self.config.own.operation(code));
        let operation = operation.ok_or(DecodeError::UnknownOperation(code))?;
        if operation.code != code || operation.flow == Flow::Push {
            return Err(Ignored::WrongSide(operation.name()));
        }
        if !self.status.has_negotiated() {
            return Err(Ignored::NotNegotiated(operation.name()));
        }
        match self.admit(now, operation, packet) {
            Ok(call) => self.events.push_back(Event::Call(call)),
            Err(code) => self.status.refuse(packet.request_id(), code),
        }
        Ok(())
    }

    /// The checks, in the order of those of §5.
    fn admit(
        &mut self,
        now: Time,
        operation: Operation,
        packet: &Packet,
    ) -> Result<Call, ResultCode> {
        let capability = self.status.own().and_then(|own| own.owner(operation));
        let capability = Arc::clone(capability.ok_or(ResultCode::INVALID_REQUEST)?);
        capability.check_len(packet).map_err(|_| ResultCode::MESSAGE_TOO_LONG)?;
        let (_, request_id, record) =
            capability.decode(packet).map_err(|_| ResultCode::INVALID_REQUEST)?;
        let (shared_by, rate) = capability.limit_of(operation);
        let bucket = self.own_buckets.entry(shared_by).or_insert_with(|| Bucket::new(rate));
        bucket.take(now).map_err(|_| self.throttle(Throttled::Own(operation)))?;

        let mut debt = Debt::new(self, request_id);
        debt.is_settled = operation.flow == Flow::Notice;
        Ok(Call { debt, capability, operation, record })
    }
}
