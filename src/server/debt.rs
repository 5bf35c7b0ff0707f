//! The requests whose outcome the host owes a client, and for which a graceful end waits.

use alloc::sync::Arc;

use super::{Session, Status};
use crate::ResultCode;

/// Keeps a connection's mailbox open. The sending half shares it until it finishes, and each
/// [`Debt`] until it is settled.
#[derive(Debug)]
pub(super) struct Intake(pub(super) Status);

impl Drop for Intake {
    fn drop(&mut self) {
        self.0 .0.mailbox.stop_taking();
    }
}

/// A request that the host has taken on. If it is dropped unsettled, the client is refused with
/// NOT_AVAILABLE, so that every request has one outcome.
pub(super) struct Debt {
    intake: Arc<Intake>,
    pub(super) request_id: u32,
    pub(super) is_settled: bool,
}

impl Debt {
    pub(super) fn new(session: &Session, request_id: u32) -> Self {
        // Once the mailbox has closed, it stays closed.
        let closed = || Arc::new(Intake(session.status.clone()));
        Self {
            intake: session.intake.upgrade().unwrap_or_else(closed),
            request_id,
            is_settled: false,
        }
    }

    pub(super) fn status(&self) -> &Status {
        &self.intake.0
    }

    pub(super) fn refuse(&mut self, code: ResultCode) {
        self.is_settled = true;
        self.status().refuse(self.request_id, code);
    }
}

impl Drop for Debt {
    fn drop(&mut self) {
        if !self.is_settled {
            self.refuse(ResultCode::NOT_AVAILABLE);
        }
    }
}
