#![doc = include_str!("front_page.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod addon;
pub mod client;
pub mod extension;
#[cfg(feature = "files")]
mod files;
mod hub;
mod ignored;
pub mod link;
pub mod server;
pub mod text;
mod values;
pub mod wire;

pub use bytes::Bytes;
#[cfg(feature = "files")]
pub use files::InvalidFile;
pub use ignored::Ignored;
pub use link::write_buffer::WriteBuffer;
pub use values::{
    Capabilities, Channel, Escaped, Fingerprint, InvalidCapabilities, InvalidFingerprint,
    InvalidLanguage, InvalidName, InvalidPrefix, Language, Limits, Name, Payload, Prefix, Rate,
    ResultCode, Role, Software, Tables, TextKind, Time, UnknownTextKind, Version,
};

/// Has `cargo test` run the manual's samples.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/extending.md")]
struct Manual;
