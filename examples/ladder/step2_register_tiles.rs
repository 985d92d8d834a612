//! Step 2: each unit keeps 8 by 8 outputs in registers, so that a value from shared memory serves
//! eight multiplications and not one.

use cubecl::prelude::*;

use crate::product::{Product, Shape};

pub const TILE: Shape = Shape { m: 128, n: 128, k: 16 };
/// The width of all lines, which makes 16 bytes of `f32`.
const WIDTH: usize = 4;
/// A cube has this many units along x and along y.
const SIDE: usize = 16;
/// A unit's outputs: every `SIDE`th row of the tile, and every `SIDE`th line of those. Neighbouring
/// units then read neighbouring lines, which lie in different banks of shared memory.
const ROWS: usize = TILE.m / SIDE;
const LINES: usize = TILE.n / WIDTH / SIDE;

/// Fills a tile from `(top, left)` on of a row-major matrix. Each unit copies a few lines.
#[cube]
fn copy(
    (tile, tile_columns): (&mut [Line<f32>], usize),
    (matrix, columns): (&[Line<bf16>], usize),
    (top, left): (usize, usize),
) {
    let (lines, pitch) = (tile_columns / WIDTH, columns / WIDTH);
    // Slicing checks the bounds once for all the loads, which can then overlap.
    let block = &matrix[top * pitch + left / WIDTH..][..(tile.len() / lines - 1) * pitch + lines];
    #[unroll]
    for turn in 0..tile.len() / CUBE_DIM as usize {
        let index = turn * CUBE_DIM as usize + UNIT_POS as usize;
        tile[index] = block[index / lines * pitch + index % lines].cast();
    }
}

#[cube(launch, fused_math)]
fn register_tiles(
    a: &[Line<bf16>],
    b: &[Line<bf16>],
    out: &mut [Line<bf16>],
    #[comptime] shape: Shape,
) {
    let (top, left) = (TILE.m * CUBE_POS_Y as usize, TILE.n * CUBE_POS_X as usize);
    let (y, x) = (UNIT_POS_Y as usize, UNIT_POS_X as usize);
    let mut a_tile = SharedMemory::<f32>::new_lined(TILE.m * TILE.k / WIDTH, WIDTH);
    let mut b_tile = SharedMemory::<f32>::new_lined(TILE.k * TILE.n / WIDTH, WIDTH);
    // An array stays in registers while its indices are constants, so the loops over it unroll.
    let mut sums = [Line::from([0.0f32; WIDTH]); ROWS * LINES];
    let place = |index: usize| (y + index / LINES * SIDE, x + index % LINES * SIDE);

    for start in (0..shape.k).step_by(TILE.k) {
        copy((&mut a_tile, TILE.k), (a, shape.k), (top, start));
        copy((&mut b_tile, TILE.n), (b, shape.n), (start, left));
        sync_cube();
        #[unroll]
        for k in 0..TILE.k {
            #[unroll]
            for index in 0..ROWS * LINES {
                // The compiler loads each line once, however often it is named here.
                let (row, line) = place(index);
                let factor = a_tile[row * (TILE.k / WIDTH) + k / WIDTH][k % WIDTH];
                sums[index] += b_tile[k * (TILE.n / WIDTH) + line] * factor;
            }
        }
        sync_cube();
    }
    let pitch = shape.n / WIDTH;
    let block = &mut out[top * pitch + left / WIDTH..][..(TILE.m - 1) * pitch + TILE.n / WIDTH];
    #[unroll]
    for index in 0..ROWS * LINES {
        let (row, line) = place(index);
        block[row * pitch + line] = sums[index].cast();
    }
}

pub fn launch(client: &ComputeClient, product: &mut Product) -> cubecl::Result<()> {
    // With registers left for a second cube, one multiplies while the other waits for memory.
    let grid =
        product.grid(TILE, CubeDim::new_2d(SIDE as u32, SIDE as u32))?.with_resident_cubes(2);
    let (a, b) = (product.a.tensor.lines(WIDTH), product.b.tensor.lines(WIDTH));
    register_tiles::launch(client, grid, a, b, product.out.lines_mut(WIDTH), product.shape)
}
