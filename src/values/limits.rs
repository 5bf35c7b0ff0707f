use super::ResultCode;

/// The size of a token bucket, and how fast it refills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rate {
    /// How many may pass at once.
    pub burst: u16,
    /// How many more may pass each second.
    pub per_second: u16,
}

/// What a server allows of AddOn messages, as it announces in HELLO_ACK (§5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    /// The most bytes in one payload. Default: 255.
    pub max_payload: u16,
    /// Messages for each connection. Default: 20 at once and 10 a second.
    pub rate: Rate,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_payload: 255, rate: Rate { burst: 20, per_second: 10 } }
    }
}

impl Limits {
    /// Step 4 of the relay's checks.
    pub(crate) fn check_payload(self, payload: &[u8]) -> Result<(), ResultCode> {
        if payload.len() > usize::from(self.max_payload) {
            return Err(ResultCode::MESSAGE_TOO_LONG);
        }
        Ok(())
    }
}
