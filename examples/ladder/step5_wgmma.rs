//! Step 5: the loop of step 4 with Hopper's instructions, which take whole tiles. One unit loads
//! them through tensor maps, and two warpgroups multiply them straight from shared memory.

use cubecl::barrier::Barriers;
use cubecl::prelude::*;
use cubecl::tma::TensorMap;
use cubecl::wgmma::{self, Accumulator};

use crate::product::{Product, Shape};
use crate::store::{OUT_WIDTH, store};

pub const TILE: Shape = Shape { m: 128, n: 128, k: 64 };
const STAGES: usize = 3;

#[cube(launch)]
fn warpgroups(a: &TensorMap<bf16>, b: &TensorMap<bf16>, out: &mut [Line<bf16>]) {
    let (top, left) = (TILE.m * CUBE_POS_Y as usize, TILE.n * CUBE_POS_X as usize);
    let (a_tiles, b_tiles) = (a.tiles(STAGES, TILE.m, TILE.k), b.tiles(STAGES, TILE.k, TILE.n));
    // A stage's barrier ends a phase each time that both its tiles have landed.
    let landed = Barriers::new(STAGES, 1);
    let steps = a.shape(1) / TILE.k;
    let start_loading = |step: usize| {
        if UNIT_POS == 0 && step < steps {
            let (a_tile, b_tile) = (a_tiles.get(step % STAGES), b_tiles.get(step % STAGES));
            let (barrier, start) = (landed.get(step % STAGES), (step * TILE.k) as i32);
            barrier.arrive_expecting(a_tile.bytes() + b_tile.bytes());
            a.load(a_tile, [top as i32, start], barrier);
            b.load(b_tile, [start, left as i32], barrier);
        }
    };

    #[unroll]
    for step in 0..STAGES {
        start_loading(step);
    }
    let (plane, mut sums) = (wgmma::plane(), Accumulator::<f32>::new(TILE.n));
    for step in 0..steps {
        let stage = step % STAGES;
        landed.get(stage).wait((step / STAGES) as u32);
        let own_rows = a_tiles.get(stage).block(plane / 4, 0, wgmma::ROWS, TILE.k);
        sums.multiply(own_rows, b_tiles.get(stage), step > 0);
        wgmma::wait(0);
        sync_cube(); // Neither warpgroup reads the stage any more.
        start_loading(step + STAGES);
    }
    #[unroll]
    for index in 0..TILE.n / 16 {
        store(out, b.shape(1), (top + 16 * plane, left + 16 * index), sums.fragment(index));
    }
}

pub fn launch(client: &ComputeClient, product: &mut Product) -> cubecl::Result<()> {
    let grid = product.grid(TILE, CubeDim::new_1d(2 * wgmma::UNITS))?;
    let out = product.out.lines_mut(OUT_WIDTH);
    warpgroups::launch(client, grid, &product.a.tensor, &product.b.tensor, out)
}
