//! What the `mma` and `cmma` kernels share: which tile of the output a cube computes, and how its
//! units read the strip of each operand that goes with that tile.

use cubecl::prelude::*;
use cubecl_runtime::DeviceInfo;

use super::multiprocessors;
use crate::epilogue::Position;
use crate::matrices::{LINE_BYTES, Major, Matrix};
use crate::problem::Problem;
use crate::repack::Need;
use crate::split;

/// The rows of tiles that are walked together, so that cubes that run at once share their operands.
const BAND: usize = 8;

/// The lines of a row that neighbouring units read, where there are as many: a line of the cache.
const RUN: usize = 8;

/// What a strip needs of its operand: whole, aligned lines.
pub(crate) fn need(problem: &Problem) -> Need {
    Need { alignment: LINE_BYTES, major: None, multiples: [width(problem), 1] }
}

/// The elements in such a line.
pub(crate) fn width(problem: &Problem) -> usize {
    LINE_BYTES / problem.input.size()
}

/// Whether the lines of A, and those of B, run along K.
pub(crate) fn are_along_k(problem: &Problem) -> [bool; 2] {
    [problem.a.major == Major::Row, problem.b.major == Major::Column]
}

/// Whether tiles of `m × n` are small, or else mostly full and enough for most multiprocessors.
pub(crate) fn suits(problem: &Problem, device: &DeviceInfo, m: usize, n: usize) -> bool {
    let are_full = problem.m * 2 > m && problem.n * 2 > n;
    m <= 64 || are_full && problem.tiles(m, n) >= multiprocessors(device) * 3 / 4
}

/// The parts of K that give the multiprocessors without a tile of `m × n` some work.
pub(crate) fn splits(problem: &Problem, device: &DeviceInfo, m: usize, n: usize) -> usize {
    split::even(problem, multiprocessors(device) / problem.tiles(m, n), 512)
}

/// Where this cube's tile starts, in outputs of these sides. A cube without a tile ends here.
#[cube]
pub(crate) fn corner(batches: usize, sides: (usize, usize), m: usize, n: usize) -> Position {
    let (down, across) = (sides.0.div_ceil(m).max(1), sides.1.div_ceil(n).max(1));
    let (tiles, band_tiles) = ((down * across).max(1), (BAND * across).max(1));
    if CUBE_POS / tiles >= batches {
        terminate!();
    }
    let (band, within) = (CUBE_POS % tiles / band_tiles, CUBE_POS % tiles % band_tiles);
    let height = (down - band * BAND).clamp(1, BAND);
    Position::new(CUBE_POS / tiles, (band * BAND + within % height) * m, within / height * n)
}

/// Some rows of A or columns of B, which a cube reads a tile at a time along K.
///
/// A tile's rows are those in memory, and its columns are lines. In each *turn* the units move one
/// block of it, a line each. All these sizes are powers of two.
#[cube]
pub(crate) struct Strip<'a, I: Numeric> {
    pub data: &'a [Line<I>],
    /// Whether the operand's lines run along K.
    pub is_along_k: bool,
    /// The rows and lines of a tile, and of a block.
    pub tile: (usize, usize),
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
