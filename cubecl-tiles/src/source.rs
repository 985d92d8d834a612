//! Operands that the hardware copies into the stages of a ring.

use cubecl::barrier::Barrier;
use cubecl::prelude::*;
use cubecl::schedule::{cluster_rank, cluster_size};
use cubecl::tile::{Tile, Tiles};
use cubecl::tma::TensorMap;

use crate::order::{Corner, Tiling};

/// What [`pipeline::produce`](crate::pipeline::produce()) loads in each step. A pair of sources is one.
#[cube]
pub trait Source {
    /// The bytes that land in a stage of this cube, also those that its neighbours load for it.
    fn bytes(&self) -> usize;

    /// Starts this cube's loads for a step of a tile. One unit calls it.
    fn load(&self, stage: usize, corner: Corner, step: u32, landed: Barrier);
}

#[cube]
impl<A: Source, B: Source> Source for (A, B) {
    fn bytes(&self) -> usize {
        self.0.bytes() + self.1.bytes()
    }

    fn load(&self, stage: usize, corner: Corner, step: u32, landed: Barrier) {
        self.0.load(stage, corner, step, landed);
        self.1.load(stage, corner, step, landed);
    }
}

/// An operand of a product that a tensor map loads, with its stages.
///
/// The cubes of a cluster that need the same tile each load a slice of it for all of them. Past an
/// edge it is zeros, so any shape will do.
#[cube]
#[derive(Clone, Copy)]
pub struct Mapped<'a, T: Element> {
    map: &'a TensorMap<T>,
    tiles: Tiles<T>,
    is_left: bool,
    /// How many cubes need the same tile, the difference between the ranks of two neighbours among
    /// them, and which of them this one is.
    sharers: usize,
    apart: usize,
    own: usize,
}

#[cube]
impl<'a, T: Element> Mapped<'a, T> {
    /// The left operand, of which a step takes `depth` columns.
    pub fn left(map: &'a TensorMap<T>, tiling: Tiling, stages: usize, depth: usize) -> Self {
        let (tiles, own) = (map.tiles(stages, tiling.m, depth), tiling.place().1);
        Self { map, tiles, is_left: true, sharers: tiling.across, apart: tiling.down, own }.hinted()
    }

    /// The right operand, of which a step takes `depth` rows.
    pub fn right(map: &'a TensorMap<T>, tiling: Tiling, stages: usize, depth: usize) -> Self {
        let (tiles, own) = (map.tiles(stages, depth, tiling.n), tiling.place().0);
        Self { map, tiles, is_left: false, sharers: tiling.down, apart: 1, own }.hinted()
    }

    /// What a stage holds of it.
    pub fn tile(&self, stage: usize) -> Tile<T> {
        self.tiles.get(stage)
    }

    fn hinted(self) -> Self {
        if UNIT_POS == 32 {
            self.map.prefetch(self.slice(0).0);
        }
        self
    }

    /// The slice that this cube loads, and its first row and column in the tile.
    fn slice(&self, stage: usize) -> (Tile<T>, u32, u32) {
        // The cut leaves the rows in memory whole.
        let tile = self.tile(stage);
        let (down, across) =
            if tile.is_transposed() { (1, self.sharers) } else { (self.sharers, 1) };
        let (rows, columns) = (tile.rows() / down, tile.columns() / across);
        let (down, across) = (self.own % down, self.own % across);
        (tile.block(down, across, rows, columns), (down * rows) as u32, (across * columns) as u32)
    }
}

#[cube]
impl<T: Element> Source for Mapped<'_, T> {
    fn bytes(&self) -> usize {
        self.tile(0).bytes()
    }

    fn load(&self, stage: usize, corner: Corner, step: u32, landed: Barrier) {
        let (tile, (slice, down, across)) = (self.tile(stage), self.slice(stage));
        let (row, column) = match self.is_left {
            true => (corner.row, step * tile.columns() as u32),
            false => (step * tile.rows() as u32, corner.column),
        };
        let at = corner.coordinates(self.map, row + down, column + across).map(|it| it as i32);
        if self.sharers == 1 {
            return self.map.load(slice, at, landed);
        }
        let ranks = ((1u32 << (self.sharers * self.apart)) - 1) / ((1u32 << self.apart) - 1);
        #[unroll]
        for first in 0..cluster_size() {
            if (first / self.apart).is_multiple_of(self.sharers)
                && cluster_rank() - self.own * self.apart == first
            {
                self.map.load_multicast_to(slice, at, landed, ranks << first);
            }
        }
    }
}
