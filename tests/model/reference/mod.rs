//! The specification written a second time, as plainly as possible: lists and linear scans.
//! Nothing in this folder uses the crate.

pub mod bucket;
pub mod language;
pub mod link;
pub mod output;
pub mod relay;
pub mod server;
pub mod texts;
pub mod wire;

/// The results of §7.
pub mod result {
    pub const INVALID_PREFIX: u8 = 1;
    pub const MESSAGE_TOO_LONG: u8 = 2;
    pub const THROTTLED: u8 = 3;
    pub const TARGET_OFFLINE: u8 = 4;
    pub const NOT_AVAILABLE: u8 = 5;
    pub const NOT_IN_GROUP: u8 = 6;
    pub const NOT_ALLOWED: u8 = 7;
    pub const TARGET_NO_EXTENSION: u8 = 8;
    pub const INVALID_REQUEST: u8 = 9;
}
