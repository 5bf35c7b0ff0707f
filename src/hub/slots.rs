//! A table with constant-time lookup whose keys are never reused.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

/// The serial number makes a key unique for good, and sorts keys by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub(super) serial: u64,
    index: usize,
}

impl Key {
    pub(super) const MIN: Self = Self { serial: 0, index: 0 };
    pub(super) const MAX: Self = Self { serial: u64::MAX, index: usize::MAX };
}

#[derive(Clone, Debug)]
pub(super) struct Slots<T> {
    slots: Vec<Option<(u64, T)>>,
    /// The lowest is filled first, so that the table can shrink from its end.
    vacant: BTreeSet<usize>,
    last_serial: u64,
}

impl<T> Slots<T> {
    pub(super) fn new() -> Self {
        Self { slots: Vec::new(), vacant: BTreeSet::new(), last_serial: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    pub(super) fn insert(&mut self, value: impl FnOnce(Key) -> T) -> Key {
        self.last_serial += 1;
        let index = self.vacant.pop_first().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        let key = Key { serial: self.last_serial, index };
        self.slots[index] = Some((key.serial, value(key)));
        key
    }

    pub(super) fn get(&self, key: Key) -> Option<&T> {
        let (serial, value) = self.slots.get(key.index)?.as_ref()?;
        (*serial == key.serial).then_some(value)
    }

    pub(super) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        let (serial, value) = self.slots.get_mut(key.index)?.as_mut()?;
        (*serial == key.serial).then_some(value)
    }

    /// One value to change, and another to look at if it is there.
    pub(super) fn get_mut_beside(&mut self, key: Key, other: Key) -> Option<(&mut T, Option<&T>)> {
        let (before, rest) = self.slots.split_at_mut_checked(key.index)?;
        let (slot, after) = rest.split_first_mut()?;
        let (_, value) = slot.as_mut().filter(|(serial, _)| *serial == key.serial)?;
        let slot = before.get(other.index).or(after.get(other.index.wrapping_sub(key.index + 1)));
        let other = slot.and_then(Option::as_ref).filter(|(serial, _)| *serial == other.serial);
        Some((value, other.map(|(_, other)| other)))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = Key> + '_ {
        let slots = self.slots.iter().enumerate();
        slots.filter_map(|(index, slot)| Some(Key { serial: slot.as_ref()?.0, index }))
    }

    pub(super) fn remove(&mut self, key: Key) -> Option<T> {
        let (_, value) =
            self.slots.get_mut(key.index)?.take_if(|(serial, _)| *serial == key.serial)?;
        self.vacant.insert(key.index);
        while let Some(None) = self.slots.last() {
            self.slots.pop();
            self.vacant.pop_last();
        }
        if self.slots.len() <= self.slots.capacity() / 4 {
            self.slots.shrink_to(self.slots.len() * 2);
        }
        Some(value)
    }
}
