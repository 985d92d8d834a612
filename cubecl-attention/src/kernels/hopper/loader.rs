//! A plane that fills the stages of one ring with tokens.

use cubecl::barrier::{Barrier, Ring};
use cubecl::prelude::*;
use cubecl::tile::Tile;
use cubecl::tma::{self, TensorMap};

use crate::sequences::Span;

/// Some consecutive tokens of one head.
#[cube]
#[derive(Clone, Copy)]
pub(super) struct Tokens {
    pub span: Span,
    pub head: u32,
    pub first: u32,
}

#[cube]
impl Tokens {
    fn coordinates(self) -> [i32; 4] {
        [self.span.batch, self.head, self.span.start + self.first, 0].map(|it| it as i32)
    }

    /// Starts to bring them into the L2 cache, for a tile like this one.
    pub fn prefetch<T: Numeric>(self, map: &TensorMap<T>, like: Tile<T>) {
        map.prefetch_elements(like, self.coordinates());
    }

    /// Starts to load them into a tile.
    pub fn load<T: Numeric>(self, map: &TensorMap<T>, tile: Tile<T>, landed: Barrier) {
        map.load(tile, self.coordinates(), landed);
    }
}

#[cube]
#[derive(Clone, Copy)]
pub(super) struct Loader {
    ring: Ring,
    /// Where a tile lands if it must be trimmed, and the number of those so far.
    landed: Option<Barrier>,
    trimmed: u32,
}

#[cube]
impl Loader {
    /// If it `trims`, a tile gets zeros after the end of its sequence. What follows there in a ragged
    /// tensor may be NaN, which no weight of zero would hide. All units call this together.
    pub fn new(ring: Ring, trims: bool) -> Self {
        Self { ring, landed: trims.then(|| Barrier::new(1)), trimmed: 0 }
    }

    /// Whether this unit of the plane takes part in what follows.
    pub fn is_needed(&self) -> bool {
        self.landed.is_some() || tma::elect()
    }

    /// Whether this is the one among those units that starts copies. They call it together.
    pub fn leads(&self) -> bool {
        self.landed.is_none() || tma::elect()
    }

    pub fn stage(&self) -> usize {
        self.ring.stage()
    }

    /// Fills the stage and moves on. `load` starts the loads of `tokens` into `tiles`, and of `more` bytes.
    pub fn fill<T: Numeric, const N: usize>(
        &mut self,
        (tiles, more): ([Tile<T>; N], usize),
        tokens: Tokens,
        load: impl Fn(Barrier),
    ) {
        let (bytes, rows) = (N * tiles[0].bytes() + more, tiles[0].rows() as u32);
        let kept = tokens.span.len.saturating_sub(tokens.first);
        match self.landed {
            None => load(self.ring.fill(bytes)),
            Some(_) if kept >= rows => {
                if tma::elect() {
                    load(self.ring.fill(bytes));
                }
            }
            Some(landed) => {
                if tma::elect() {
                    self.ring.wait_until_empty();
                    landed.arrive_expecting(bytes);
                    load(landed);
                }
                landed.wait(self.trimmed);
                self.trimmed += 1;
                #[unroll]
                for index in 0..N {
                    clear_from(tiles[index], kept);
                }
                tma::fence();
                sync_plane();
                if tma::elect() {
                    self.ring.publish();
                }
            }
        }
        self.ring.advance();
    }
}

/// The plane sets a tile's rows from `first` on to zero.
#[cube]
fn clear_from<T: Numeric>(tile: Tile<T>, first: u32) {
    let (rows, width) = (tile.rows() as u32, 16 / size_of::<T>());
    let lines = (tile.columns() / width) as u32;
    let mut line = first * lines + UNIT_POS % 32;
    while line < rows * lines {
        let (row, column) = (line / lines % rows, line % lines);
        tile.set_line(row as usize, column as usize, Line::splat(T::ZERO, width));
        line += 32;
    }
}
