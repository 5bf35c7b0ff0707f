//! One module for each fuzz target, whose `run` takes the fuzzer's bytes and panics at a fault.

pub mod cipher;
pub mod client;
pub mod decode;
pub mod history;
pub mod messages;
mod own;
mod peer;
pub mod server;
