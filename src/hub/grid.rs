//! A spatial index: square cells as wide as the view radius, of which only the occupied exist.

use alloc::collections::{btree_map::Entry, BTreeMap};
use alloc::vec::Vec;

use super::slots::Slot;
use crate::server::Position;

type Cell = (i64, i64);

/// Where in the grid an occupant is listed, so that moving it searches nothing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    cell: Cell,
    index: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Grid {
    cell_width: f64,
    cells: BTreeMap<Cell, Vec<Slot>>,
}

impl Grid {
    pub(super) fn new(radius: f64) -> Self {
        Self { cell_width: radius.max(1.0), cells: BTreeMap::new() }
    }

    pub(super) fn insert(&mut self, occupant: Slot, position: Position) -> Place {
        let cell = self.cell_at(position, 0.0);
        let occupants = self.cells.entry(cell).or_default();
        occupants.push(occupant);
        Place { cell, index: occupants.len() - 1 }
    }

    /// Gives the occupant that has taken over `place`, if any.
    pub(super) fn remove(&mut self, place: Place) -> Option<Slot> {
        let Entry::Occupied(mut entry) = self.cells.entry(place.cell) else { return None };
        let occupants = entry.get_mut();
        occupants.swap_remove(place.index);
        occupants.shrink_to(occupants.len().next_power_of_two() * 2);
        let successor = occupants.get(place.index).copied();
        if occupants.is_empty() {
            entry.remove();
        }
        successor
    }

    pub(super) fn is_same_cell(&self, place: Place, position: Position) -> bool {
        place.cell == self.cell_at(position, 0.0)
    }

    /// Everyone in the cells that the radius around `center` touches.
    pub(super) fn near(&self, center: Position) -> impl Iterator<Item = Slot> + '_ {
        // A hair more than the radius, since the relay's own distance is rounded.
        let reach = self.cell_width * (1.0 + 1e-9);
        let (low, high) = (self.cell_at(center, -reach), self.cell_at(center, reach));
        let rows = (low.0..=high.0).flat_map(move |x| self.cells.range((x, low.1)..=(x, high.1)));
        rows.flat_map(|(_, occupants)| occupants.iter().copied())
    }

    fn cell_at(&self, position: Position, offset: f64) -> Cell {
        let index = |coordinate: f64| {
            floor((coordinate + offset).clamp(f64::MIN, f64::MAX) / self.cell_width)
        };
        (index(position.x), index(position.z))
    }
}

/// `f64::floor` needs `std`. Beyond the range of `i64`, all places share the outermost cell.
fn floor(value: f64) -> i64 {
    let truncated = value as i64;
    truncated.saturating_sub(i64::from(value < truncated as f64))
}
