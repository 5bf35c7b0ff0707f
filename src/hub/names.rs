//! The roster's index of names.

use alloc::collections::BTreeMap;
use core::hash::{Hash, Hasher};

use super::slots::Key;
use crate::Name;

/// Sorted by hash first, since comparing two names without case is slow. Names that were chosen to
/// collide only fall back on that comparison, so a search stays logarithmic.
#[derive(Clone, Debug, Default)]
pub(super) struct Names(BTreeMap<(u64, Name), Key>);

impl Names {
    pub(super) fn get(&self, name: &Name) -> Option<Key> {
        self.0.get(&hashed(name)).copied()
    }

    pub(super) fn insert(&mut self, name: Name, holder: Key) {
        self.0.insert(hashed(&name), holder);
    }

    pub(super) fn remove(&mut self, name: &Name) {
        self.0.remove(&hashed(name));
    }
}

fn hashed(name: &Name) -> (u64, Name) {
    let mut hasher = Polynomial(0);
    name.hash(&mut hasher);
    (hasher.finish(), *name)
}

/// `core` has no hasher of its own.
struct Polynomial(u64);

impl Hasher for Polynomial {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0 = self.0.wrapping_mul(257).wrapping_add(byte.into());
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
