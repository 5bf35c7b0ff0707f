//! Drivers that put the state machines of [`archext`] on sockets.
//!
//! | Module and feature | For | Runs on |
//! |---|---|---|
//! | [`server`] | a game server with a world of its own | tokio, and any async stream |
//! | [`client`] | a game client with a frame loop | one network thread, and no runtime |
//!
//! Both features are on by default, and so is `fast-cipher`, which is that of `archext`. A client
//! that wants no tokio takes `default-features = false, features = ["client"]`.

#![forbid(unsafe_code)]
#![cfg(any(feature = "client", feature = "server"))]

#[cfg(feature = "client")]
pub mod client;
#[cfg(feature = "server")]
pub mod server;

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Has `cargo test` run the manual's samples.
#[cfg(all(doctest, feature = "client", feature = "server"))]
#[doc = include_str!("../../../docs/embedding.md")]
struct Manual;

fn random_key() -> io::Result<archext::link::Key> {
    let mut key = [0; 32];
    getrandom::fill(&mut key)?;
    Ok(key.into())
}

/// The machines are whole between any two calls, so one thread's panic need not spread.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
