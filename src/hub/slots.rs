//! A table with constant-time lookup, in which no two values ever have the same [`Slot`].

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

/// Where a value is. The serial number makes it unique for good, and sorts slots by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Slot {
    pub(super) serial: u64,
    index: usize,
}

impl Slot {
    pub(super) const MIN: Self = Self { serial: 0, index: 0 };
    pub(super) const MAX: Self = Self { serial: u64::MAX, index: usize::MAX };
}

#[derive(Clone, Debug)]
pub(super) struct Slots<T> {
    cells: Vec<Option<(u64, T)>>,
    /// The lowest is filled first, so that the table can shrink from its end.
    vacant: BTreeSet<usize>,
    last_serial: u64,
}

impl<T> Slots<T> {
    pub(super) fn new() -> Self {
        Self { cells: Vec::new(), vacant: BTreeSet::new(), last_serial: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.cells.len() - self.vacant.len()
    }

    pub(super) fn insert(&mut self, value: impl FnOnce(Slot) -> T) -> Slot {
        self.last_serial += 1;
        let index = self.vacant.pop_first().unwrap_or_else(|| {
            self.cells.push(None);
            self.cells.len() - 1
        });
        let slot = Slot { serial: self.last_serial, index };
        self.cells[index] = Some((slot.serial, value(slot)));
        slot
    }

    pub(super) fn get(&self, slot: Slot) -> Option<&T> {
        let (serial, value) = self.cells.get(slot.index)?.as_ref()?;
        (*serial == slot.serial).then_some(value)
    }

    pub(super) fn get_mut(&mut self, slot: Slot) -> Option<&mut T> {
        let (serial, value) = self.cells.get_mut(slot.index)?.as_mut()?;
        (*serial == slot.serial).then_some(value)
    }

    /// One value to change, and another to look at if it is there.
    pub(super) fn get_mut_beside(
        &mut self,
        slot: Slot,
        other: Slot,
    ) -> Option<(&mut T, Option<&T>)> {
        let (before, rest) = self.cells.split_at_mut_checked(slot.index)?;
        let (cell, after) = rest.split_first_mut()?;
        let (_, value) = cell.as_mut().filter(|(serial, _)| *serial == slot.serial)?;
        let cell = before.get(other.index).or(after.get(other.index.wrapping_sub(slot.index + 1)));
        let other = cell.and_then(Option::as_ref).filter(|(serial, _)| *serial == other.serial);
        Some((value, other.map(|(_, other)| other)))
    }

    pub(super) fn occupied(&self) -> impl Iterator<Item = Slot> + '_ {
        let cells = self.cells.iter().enumerate();
        cells.filter_map(|(index, cell)| Some(Slot { serial: cell.as_ref()?.0, index }))
    }

    pub(super) fn remove(&mut self, slot: Slot) -> Option<T> {
        let (_, value) =
            self.cells.get_mut(slot.index)?.take_if(|(serial, _)| *serial == slot.serial)?;
        self.vacant.insert(slot.index);
        while let Some(None) = self.cells.last() {
            self.cells.pop();
            self.vacant.pop_last();
        }
        if self.cells.len() <= self.cells.capacity() / 4 {
            self.cells.shrink_to(self.cells.len() * 2);
        }
        Some(value)
    }
}
