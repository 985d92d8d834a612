//! Step 6: warpgroups specialize. A producer only loads and two consumers only multiply, each at
//! its own pace around a ring of stages. The consumers get the producer's registers, and a wider
//! tile.

use cubecl::barrier::Ring;
use cubecl::prelude::*;
use cubecl::tma::TensorMap;
use cubecl::wgmma::{self, Accumulator};

use crate::product::{Product, Shape};
use crate::store::{OUT_WIDTH, store};

pub const TILE: Shape = Shape { m: 128, n: 256, k: 64 };
const STAGES: usize = 4;
const PRODUCER_REGISTERS: usize = 40;

#[cube(launch)]
fn specialized(a: &TensorMap<bf16>, b: &TensorMap<bf16>, out: &mut [Line<bf16>]) {
    let (top, left) = (TILE.m * CUBE_POS_Y as usize, TILE.n * CUBE_POS_X as usize);
    let (a_tiles, b_tiles) = (a.tiles(STAGES, TILE.m, TILE.k), b.tiles(STAGES, TILE.k, TILE.n));
    let ring = Ring::new(STAGES, TILE.m / 16); // A consuming plane has 16 rows.
    let steps = a.shape(1) / TILE.k;

    let produce = || {
        let mut ring = ring;
        if UNIT_POS == 0 {
            for step in 0..steps {
                let (a_tile, b_tile) = (a_tiles.get(ring.stage()), b_tiles.get(ring.stage()));
                let landed = ring.fill(a_tile.bytes() + b_tile.bytes());
                a.load(a_tile, [top as i32, (step * TILE.k) as i32], landed);
                b.load(b_tile, [(step * TILE.k) as i32, left as i32], landed);
                ring.advance();
            }
        }
    };
    wgmma::specialize(PRODUCER_REGISTERS, produce, |plane| {
        let (mut ring, mut sums) = (ring, Accumulator::<f32>::new(TILE.n));
        let mut start_product = |ring: Ring, accumulate: bool| {
            ring.wait();
            let own_rows = a_tiles.get(ring.stage()).block(plane / 4, 0, wgmma::ROWS, TILE.k);
            sums.multiply(own_rows, b_tiles.get(ring.stage()), accumulate);
        };
        start_product(ring, false);
        for _ in 1..steps {
            let previous = ring;
            ring.advance();
            start_product(ring, true);
            // Waiting only for the product before this one leaves the matrix units with work.
            wgmma::wait(1);
            previous.release();
        }
        wgmma::wait(0);
        #[unroll]
        for index in 0..TILE.n / 16 {
            store(out, b.shape(1), (top + 16 * plane, left + 16 * index), sums.fragment(index));
        }
    });
}

pub fn launch(client: &ComputeClient, product: &mut Product) -> cubecl::Result<()> {
    let grid = product.grid(TILE, CubeDim::new_1d(3 * wgmma::UNITS))?;
    let out = product.out.lines_mut(OUT_WIDTH);
    specialized::launch(client, grid, &product.a.tensor, &product.b.tensor, out)
}
