//! Hands the scores' gradients `dS` from the planes that find them to the warpgroups that multiply them
//! by the keys.

use cubecl::barrier::Barriers;
use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl::tile::{Tile, Tiles};
use cubecl::tma;
use cubecl::wgmma::Accumulator;

use super::query_sums::SIDE;
use super::{KEYS, PLANES};

/// Two stages, which the steps take in turn.
#[cube]
#[derive(Clone, Copy)]
pub(super) struct Exchange<T: Numeric> {
    tiles: Tiles<T>,
    full: Barriers,
    free: Barriers,
}

#[cube]
impl<T: Numeric> Exchange<T> {
    pub fn new(queries: usize) -> Self {
        let (full, free) = (Barriers::new(2, PLANES), Barriers::new(2, PLANES));
        Self { tiles: Tiles::<T>::new(2, KEYS, queries), full, free }
    }

    /// Waits until a step's stage may be written. The first two pass at once.
    pub fn claim(self, step: u32) {
        self.free.get(step as usize % 2).wait(step / 2 + 1);
    }

    pub fn store<const F: usize>(self, step: u32, plane: usize, d_scores: [Fragment<T>; F]) {
        #[unroll]
        for index in 0..F {
            d_scores[index].store(self.tiles.get(step as usize % 2).block(plane, index, 16, 16));
        }
    }

    pub fn publish(self, step: u32) {
        tma::fence();
        sync_plane();
        if UNIT_POS % 32 == 0 {
            self.full.get(step as usize % 2).arrive();
        }
    }

    /// Starts a warpgroup's half of a step's `dQ`: by queries or by columns, whichever are 128.
    pub fn multiply(self, step: u32, group: usize, keys: Tile<T>, d_query: &mut Accumulator<f32>) {
        self.full.get(step as usize % 2).wait(step / 2);
        let d_scores = self.tiles.get(step as usize % 2);
        let half = |tile: Tile<T>| tile.block(0, group % (tile.columns() / SIDE), KEYS, SIDE);
        d_query.multiply(half(d_scores).transposed(), half(keys), false);
    }

    pub fn release(self, step: u32) {
        if UNIT_POS % 32 == 0 {
            self.free.get(step as usize % 2).arrive();
        }
    }
}
