//! The real `archext serve` on free loopback ports, and a blocking client for it.

#![allow(dead_code, unused_imports, unreachable_pub, reason = "each test file uses a part")]

mod bench;
mod client;
mod scratch;
mod server;

use std::process::Command;
use std::time::Duration;

pub use archext_cli::control;
pub use bench::BenchRun;
pub use client::Client;
pub use scratch::Scratch;
pub use server::{refusal, Server};

/// How long to wait for what must come. Only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// The command under test.
pub fn archext() -> Command {
    Command::new(env!("CARGO_BIN_EXE_archext"))
}

/// Sends a signal, such as `INT`, to a process of this test.
#[cfg(unix)]
pub fn signal(process: &std::process::Child, name: &str) {
    let kill = format!("kill -{name} {}", process.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}
