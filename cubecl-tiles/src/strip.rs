//! Operands that a cube's units read themselves, on devices without tensor maps.

use cubecl::prelude::*;
use cubecl::tile::{Tile, Tiles};

use crate::matrix::Matrix;

/// The lines of a row that neighbouring units read, where there are as many: a line of the cache.
const RUN: usize = 8;

/// Some rows of A or columns of B, which a cube reads a tile at a time along K.
///
/// A tile's rows are those in memory, and its columns are lines. In each *turn* the units move one
/// block of it, a line each. All these sizes are powers of two, and the operand's rows in memory are
/// whole lines.
#[cube]
#[derive(Clone, Copy)]
pub struct Strip<'a, I: Numeric> {
    /// The operand.
    pub data: &'a [Line<I>],
    /// Whether the operand's lines run along K.
    pub is_along_k: bool,
    /// The rows and lines of a tile.
    pub tile: (usize, usize),
    /// Those of a block.
    pub block: (usize, usize),
    /// This unit's row and line in a block.
    pub own: (usize, usize),
    /// Where its first line of the tile is, and the lines from one row to the next.
    first: usize,
    pitch: usize,
    /// The rows and lines that the operand has from the tile's first on.
    left: (usize, usize),
}

#[cube]
impl<'a, I: Numeric> Strip<'a, I> {
    /// `side` rows from `first` on of a matrix with K along its columns, `depth` columns at a time.
    pub fn new(
        data: &'a [Line<I>],
        matrix: Matrix,
        first: usize,
        (side, depth): (usize, usize),
        is_along_k: bool,
    ) -> Self {
        let (matrix, (row, column), (rows, columns)) = if is_along_k {
            (matrix, (first, 0), (side, depth))
        } else {
            (matrix.transposed(), (0, first), (depth, side))
        };
        let (units, width) = (CUBE_DIM as usize, data.line_size());
        let (lines, pitch) = (columns / width, matrix.row_stride / width);
        let run = (units / rows).max(RUN.min(units / 8)).clamp(1, lines);
        let block = ((units / run).min(rows), run);
        let own = (UNIT_POS / run as u32 % block.0 as u32, UNIT_POS % run as u32);
        let own = (own.0 as usize, own.1 as usize);
        let first = (matrix.start + column) / width + (row + own.0) * pitch + own.1;
        let left = (matrix.rows - row, (matrix.columns - column) / width);
        Self { data, is_along_k, tile: (rows, lines), block, own, first, pitch, left }
    }

    /// The turns that a tile takes.
    pub fn turns(&self) -> usize {
        self.tile.0 / self.block.0 * (self.tile.1 / self.block.1)
    }

    /// Whether a block has a line for this unit.
    pub fn takes_part(&self) -> bool {
        (UNIT_POS as usize) < self.block.0 * self.block.1
    }

    /// How many blocks down and across that of a turn is.
    pub fn block_of(&self, turn: usize) -> (usize, usize) {
        let across = self.tile.1 / self.block.1;
        (turn / across, turn % across)
    }

    /// The index of this unit's line of a turn, and whether the operand has it. If not, it is zeros.
    pub fn source(&self, turn: usize) -> (usize, bool) {
        let (down, across) = self.block_of(turn);
        let (row, line) = (down * self.block.0, across * self.block.1);
        // Comparing constants with 32 bits takes the fewest instructions and registers.
        let rows_left = self.left.0.min(self.tile.0) as i32 - self.own.0 as i32;
        let lines_left = self.left.1.min(self.tile.1) as i32 - self.own.1 as i32;
        (
            self.first + row * self.pitch + line,
            (rows_left > row as i32) & (lines_left > line as i32),
        )
    }

    /// Stages for [`Strip::copy`], with K along their columns.
    pub fn tiles(&self, stages: usize) -> Tiles<I> {
        let (rows, columns) = (self.tile.0, self.tile.1 * self.data.line_size());
        match self.is_along_k {
            true => Tiles::<I>::new(stages, rows, columns),
            false => Tiles::<I>::with_layout(stages, columns, rows, true),
        }
    }

    /// Starts one of `shares` shares of the asynchronous copies of the next tile, and moves on after
    /// the last. It needs `Feature::AsyncCopy`.
    pub fn copy(&mut self, to: Tile<I>, share: usize, shares: usize) {
        let to = if self.is_along_k { to } else { to.transposed() };
        let (Self { data, block: (rows, lines), own, .. }, turns) = (*self, self.turns());
        #[unroll]
        for turn in share * turns / shares..(share + 1) * turns / shares {
            let ((down, across), (index, exists)) = (self.block_of(turn), self.source(turn));
            let block = to.block(down, across, rows, lines * data.line_size());
            // The outer condition always holds with the inner, but proves the copy in bounds.
            let lanes = select(index < data.len(), select(exists, data.line_size(), 0), 0);
            if self.takes_part() {
                block.copy_async(own.0, own.1, data, index, lanes);
            }
        }
        if share + 1 == shares {
            self.advance();
        }
    }

    /// Moves on to the next tile.
    pub fn advance(&mut self) {
        if self.is_along_k {
            self.first += self.tile.1;
            self.left.1 = self.left.1.saturating_sub(self.tile.1);
        } else {
            self.first += self.tile.0 * self.pitch;
            self.left.0 = self.left.0.saturating_sub(self.tile.0);
        }
    }
}
