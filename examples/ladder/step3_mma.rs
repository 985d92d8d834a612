//! Step 3: the matrix units multiply. Each of four planes keeps 64 by 64 outputs as fragments of 16
//! by 16, and loads its operands from swizzled tiles.

use cubecl::mma::{Fragment, Left, Right};
use cubecl::prelude::*;
use cubecl::tile::Tile;

use crate::product::{Product, Shape};
use crate::store::{OUT_WIDTH, store};

pub const TILE: Shape = Shape { m: 128, n: 128, k: 64 };
pub const UNITS: u32 = 128;
/// The width of the operands' lines, which makes 16 bytes.
pub const WIDTH: usize = 8;

/// A plane's quarter of the cube's outputs.
#[cube]
pub struct Sums {
    /// Four rows of four.
    fragments: [Fragment<f32>; 16],
    down: usize,
    across: usize,
}

#[cube]
impl Sums {
    pub fn zeros() -> Self {
        let plane = UNIT_POS as usize / 32;
        Self { fragments: [Fragment::new(0.0); 16], down: plane / 2, across: plane % 2 }
    }

    /// Adds the plane's quarter of `a * b`.
    pub fn multiply_add(&mut self, a: Tile<bf16>, b: Tile<bf16>) {
        let (a, b) = (a.block(self.down, 0, 64, TILE.k), b.block(0, self.across, TILE.k, 64));
        #[unroll]
        for k in 0..TILE.k / 16 {
            let lefts = [0, 1, 2, 3].map(|row| Left::load(a.block(row, k, 16, 16)));
            let rights = [0, 1, 2, 3].map(|column| Right::load(b.block(k, column, 16, 16)));
            #[unroll]
            for index in 0..16 {
                self.fragments[index].multiply_add(lefts[index / 4], rights[index % 4]);
            }
        }
    }

    /// Writes them, given where the cube's tile starts.
    pub fn store(&self, out: &mut [Line<bf16>], columns: usize, (top, left): (usize, usize)) {
        let (top, left) = (top + 64 * self.down, left + 64 * self.across);
        #[unroll]
        for index in 0..16 {
            let corner = (top + 16 * (index / 4), left + 16 * (index % 4));
            store(out, columns, corner, self.fragments[index]);
        }
    }
}

/// Shares out the lines of a tile, which starts at `(top, left)` of a row-major matrix. For each of
/// this unit's it calls `copy(row, line, source, index)`: that line of the tile is `source[index]`.
#[cube]
pub fn for_own_lines(
    tile: Tile<bf16>,
    (matrix, columns): (&[Line<bf16>], usize),
    (top, left): (usize, usize),
    copy: impl Fn(usize, usize, &[Line<bf16>], usize),
) {
    let (lines, pitch) = (tile.columns() / WIDTH, columns / WIDTH);
    let source = &matrix[top * pitch + left / WIDTH..][..(tile.rows() - 1) * pitch + lines];
    let (unit, rows_per_turn) = (UNIT_POS as usize, UNITS as usize / lines);
    #[unroll]
    for turn in 0..tile.rows() / rows_per_turn {
        let (row, line) = (turn * rows_per_turn + unit / lines, unit % lines);
        copy(row, line, source, row * pitch + line);
    }
}

#[cube]
fn copy(tile: Tile<bf16>, matrix: (&[Line<bf16>], usize), corner: (usize, usize)) {
    for_own_lines(tile, matrix, corner, |row, line, source, index| {
        tile.set_line(row, line, source[index]);
    });
}

#[cube(launch)]
fn mma(a: &[Line<bf16>], b: &[Line<bf16>], out: &mut [Line<bf16>], #[comptime] shape: Shape) {
    let (top, left) = (TILE.m * CUBE_POS_Y as usize, TILE.n * CUBE_POS_X as usize);
    let (a_tile, b_tile) = (Tile::new(TILE.m, TILE.k), Tile::new(TILE.k, TILE.n));
    let mut sums = Sums::zeros();
    for start in (0..shape.k).step_by(TILE.k) {
        copy(a_tile, (a, shape.k), (top, start));
        copy(b_tile, (b, shape.n), (start, left));
        sync_cube();
        sums.multiply_add(a_tile, b_tile);
        sync_cube();
    }
    sums.store(out, shape.n, (top, left));
}

pub fn launch(client: &ComputeClient, product: &mut Product) -> cubecl::Result<()> {
    let grid = product.grid(TILE, CubeDim::new_1d(UNITS))?;
    let (a, b) = (product.a.tensor.lines(WIDTH), product.b.tensor.lines(WIDTH));
    mma::launch(client, grid, a, b, product.out.lines_mut(OUT_WIDTH), product.shape)
}
