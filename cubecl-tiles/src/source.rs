//! Operands that the hardware copies into the stages of a ring.

use cubecl::barrier::Barrier;
use cubecl::mma::depth;
use cubecl::prelude::*;
use cubecl::schedule::{cluster_rank, cluster_size};
use cubecl::tile::{Tile, Tiles};
use cubecl::tma::TensorMap;

use crate::order::{Corner, Tiling};

/// More pieces of a slice take longer to ask for than they save.
const MOST_PIECES: usize = 6;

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
/// The cubes of a cluster that need the same tile each load a slice of it for all of them. Any shape
/// will do: past the end of the sum it is zeros, and past the output's edge it is unspecified.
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

    /// Loads a piece of this cube's slice for all that need it.
    fn share(&self, piece: Tile<T>, at: [u32; 5], landed: Barrier) {
        let at = at.map(|it| it as i32);
        if self.sharers == 1 {
            return self.map.load(piece, at, landed);
        }
        let ranks = ((1u32 << (self.sharers * self.apart)) - 1) / ((1u32 << self.apart) - 1);
        #[unroll]
        for first in 0..cluster_size() {
            let is_own =
                self.sharers == cluster_size() || cluster_rank() - self.own * self.apart == first;
            if (first / self.apart).is_multiple_of(self.sharers) && is_own {
                self.map.load_multicast_to(piece, at, landed, ranks << first);
            }
        }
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
        // From here on both operands have the sum along their columns.
        let turned = |tile: Tile<T>| if self.is_left { tile } else { tile.transposed() };
        let (tile, (slice, down, across)) = (turned(self.tile(stage)), self.slice(stage));
        let (slice, first, term, axis) = match self.is_left {
            true => (slice, corner.row + down, across, self.map.rank() - 2),
            false => (slice.transposed(), corner.column + across, down, self.map.rank() - 1),
        };
        let (term, len) = (step * tile.columns() as u32 + term, self.map.shape(axis) as u32);
        let load = |piece: Tile<T>, first: u32| {
            let (row, column) = if self.is_left { (first, term) } else { (term, first) };
            self.share(turned(piece), corner.coordinates(self.map, row, column), landed);
        };
        let rows = piece_rows(slice.rows(), 32 / depth::<T>(), !slice.is_transposed());
        let is_past = first + (slice.rows() - rows) as u32 >= len;
        if rows == slice.rows() || slice.is_transposed() || is_past {
            // The hardware is slower to fill in zeros than to load. So a piece that lies
            // wholly past the edge gets the operand's first rows.
            #[unroll]
            for piece in 0..slice.rows() / rows {
                let own = first + (piece * rows) as u32;
                load(slice.block(piece, 0, rows, slice.columns()), own * u32::from(own < len));
            }
        } else {
            load(slice, first);
        }
    }
}

/// The rows of the pieces in which a slice of `rows` is loaded if it hangs over an edge.
#[cube]
pub(crate) fn piece_rows(rows: usize, element_bytes: usize, is_along_k: bool) -> usize {
    if !is_along_k {
        // The hardware loads such a slice a panel at a time in any case.
        return (128 / element_bytes).min(1 << rows.trailing_zeros());
    }
    let mut best = rows;
    #[unroll]
    for pieces in 2..=MOST_PIECES {
        if rows.is_multiple_of(8 * pieces) && rows / pieces >= 16 {
            best = rows / pieces;
        }
    }
    best
}
