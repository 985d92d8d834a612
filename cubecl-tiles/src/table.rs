//! Values that units load into a stage themselves.

use cubecl::prelude::*;
use cubecl::tile::Tiles;

/// The elements in a row of the tiles that hold a table: 16 bytes, which are not swizzled.
const ROW: usize = 4;

/// A short list of 32-bit values in each stage, such as scales. Units load it, so it may come from
/// anywhere. This is a handle, and its copies mean the same memory.
#[cube]
#[derive(Clone, Copy)]
pub struct Table<T: Numeric> {
    tiles: Tiles<T>,
    len: usize,
    /// How many consecutive units load it, from a multiple of that.
    units: usize,
}

#[cube]
impl<T: Numeric> Table<T> {
    /// The shared memory that one stage of a table takes.
    pub fn bytes(len: usize) -> usize {
        4 * len.next_multiple_of(8 * ROW)
    }

    /// `len` values in each stage, which `units` units load together. All are comptime values.
    pub fn new(stages: usize, len: usize, units: usize) -> Self {
        Self { tiles: Tiles::<T>::new(stages, Self::bytes(len) / (4 * ROW), ROW), len, units }
    }

    /// Starts to load this unit's share into registers. `value` gives the one at an index.
    pub fn fetch(&self, value: impl Fn(usize) -> T) -> Array<T> {
        let mut fetched = Array::<T>::new(self.len.div_ceil(self.units));
        #[unroll]
        for turn in 0..fetched.len() {
            fetched[turn] = value(self.index(turn).min(self.len - 1));
        }
        fetched
    }

    /// Writes what [`Table::fetch`] gave into a stage.
    pub fn stash(&self, stage: usize, fetched: &Array<T>) {
        #[unroll]
        for turn in 0..fetched.len() {
            let index = self.index(turn);
            if index < self.len {
                self.tiles.get(stage).set_nth(index, fetched[turn]);
            }
        }
    }

    /// One of a stage's values.
    pub fn get(&self, stage: usize, index: usize) -> T {
        self.tiles.get(stage).get_nth(index)
    }

    fn index(&self, turn: usize) -> usize {
        turn * self.units + UNIT_POS as usize % self.units
    }
}
