//! Step 1: the tutorial's tiled product. A cube copies a square of each operand into shared memory,
//! and each of its units computes one output from them.

use cubecl::prelude::*;

use crate::product::{Product, Shape};

const SIDE: usize = 16;
pub const TILE: Shape = Shape { m: SIDE, n: SIDE, k: SIDE };

#[cube(launch, fused_math)]
fn shared_tiles(a: &Tensor<bf16>, b: &Tensor<bf16>, out: &mut Tensor<bf16>) {
    let (row, column) = (ABSOLUTE_POS_Y as usize, ABSOLUTE_POS_X as usize);
    let (y, x) = (UNIT_POS_Y as usize, UNIT_POS_X as usize);
    let mut a_tile = SharedMemory::<f32>::new(SIDE * SIDE);
    let mut b_tile = SharedMemory::<f32>::new(SIDE * SIDE);
    let mut sum = 0.0;
    for start in (0..a.shape(1)).step_by(SIDE) {
        a_tile[y * SIDE + x] = f32::cast_from(a[[row, start + x]]);
        b_tile[y * SIDE + x] = f32::cast_from(b[[start + y, column]]);
        sync_cube(); // The tiles are full.
        #[unroll]
        for k in 0..SIDE {
            sum += a_tile[y * SIDE + k] * b_tile[k * SIDE + x];
        }
        sync_cube(); // Nobody reads them any more.
    }
    out[[row, column]] = bf16::cast_from(sum);
}

pub fn launch(client: &ComputeClient, product: &mut Product) -> cubecl::Result<()> {
    let grid = product.grid(TILE, CubeDim::new_2d(SIDE as u32, SIDE as u32))?;
    shared_tiles::launch(client, grid, &product.a.tensor, &product.b.tensor, &mut product.out)
}
