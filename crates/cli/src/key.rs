//! The key of a connection that leaves the process.

use anyhow::{anyhow, Result};
use archext::link::Key;

pub(crate) fn random() -> Result<Key> {
    let mut key = [0; 32];
    getrandom::fill(&mut key)
        .map_err(|cause| anyhow!("the system gives no random key: {cause}"))?;
    Ok(key.into())
}
