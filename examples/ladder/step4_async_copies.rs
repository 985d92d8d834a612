//! Step 4: shared memory holds three stages of tiles. While the planes multiply one as in step 3,
//! asynchronous copies fill the other two.

use cubecl::prelude::*;
use cubecl::tile::{Tile, Tiles, commit_copies, wait_copies};

use crate::product::{Product, Shape};
use crate::step3_mma::{Sums, TILE, UNITS, WIDTH, for_own_lines};
use crate::store::OUT_WIDTH;

const STAGES: usize = 3;

#[cube]
fn start_copy(tile: Tile<bf16>, matrix: (&[Line<bf16>], usize), corner: (usize, usize)) {
    for_own_lines(tile, matrix, corner, |row, line, source, index| {
        tile.copy_async(row, line, source, index, WIDTH);
    });
}

#[cube(launch)]
fn async_copies(
    a: &[Line<bf16>],
    b: &[Line<bf16>],
    out: &mut [Line<bf16>],
    #[comptime] shape: Shape,
) {
    let (top, left) = (TILE.m * CUBE_POS_Y as usize, TILE.n * CUBE_POS_X as usize);
    let a_tiles = Tiles::<bf16>::new(STAGES, TILE.m, TILE.k);
    let b_tiles = Tiles::<bf16>::new(STAGES, TILE.k, TILE.n);
    let steps = shape.k / TILE.k;
    let start_loading = |step: usize| {
        if step < steps {
            start_copy(a_tiles.get(step % STAGES), (a, shape.k), (top, step * TILE.k));
            start_copy(b_tiles.get(step % STAGES), (b, shape.n), (step * TILE.k, left));
        }
        // Past the end the group is empty, which keeps the count of `wait_copies` right.
        commit_copies();
    };

    #[unroll]
    for step in 0..STAGES - 1 {
        start_loading(step);
    }
    let mut sums = Sums::zeros();
    for step in 0..steps {
        wait_copies(STAGES - 2); // This unit's share of the stage has landed.
        sync_cube(); // So has everyone's, and nobody reads the stage before it any more.
        start_loading(step + STAGES - 1);
        sums.multiply_add(a_tiles.get(step % STAGES), b_tiles.get(step % STAGES));
    }
    sums.store(out, shape.n, (top, left));
}

pub fn launch(client: &ComputeClient, product: &mut Product) -> cubecl::Result<()> {
    let grid = product.grid(TILE, CubeDim::new_1d(UNITS))?;
    let (a, b) = (product.a.tensor.lines(WIDTH), product.b.tensor.lines(WIDTH));
    async_copies::launch(client, grid, a, b, product.out.lines_mut(OUT_WIDTH), product.shape)
}
