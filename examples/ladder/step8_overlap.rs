//! Step 8: the matrix units work during the softmax. A consumer's product with the values runs one
//! block late, beside the next block's softmax, and a second consumer fills the gaps that remain.

use cubecl::barrier::Barrier;
use cubecl::prelude::*;
use cubecl::tma::TensorMap;
use cubecl::wgmma::{self, Accumulator};

use crate::attention::{Attention, DIM, KEYS};
use crate::softmax::{Softmax, as_operand, scale_rows};
use crate::step7_attention::{Blocks, PRODUCER_REGISTERS, produce, store_rows, zeros};
use crate::store::OUT_WIDTH;

const QUERIES: usize = 2 * wgmma::ROWS;

#[cube(launch, fast_math)]
fn overlap(q: &TensorMap<bf16>, k: &TensorMap<bf16>, v: &TensorMap<bf16>, out: &mut [Line<bf16>]) {
    let (queries, landed) = (q.tiles(1, QUERIES, DIM).get(0), Barrier::new(1));
    let (keys, values) = (Blocks::new(k, QUERIES), Blocks::new(v, QUERIES));

    let producer = || produce((q, queries, landed), (k, keys), (v, values));
    wgmma::specialize(PRODUCER_REGISTERS, producer, |plane| {
        let (mut keys, mut values, mut softmax) = (keys, values, Softmax::new());
        let (mut scores, mut sums) = (Accumulator::<f32>::new(KEYS), zeros());
        let queries = queries.block(plane / 4, 0, wgmma::ROWS, DIM);
        landed.wait(0);

        // The first block's softmax has no product to run beside.
        scores.multiply(queries, keys.wait().transposed(), false);
        wgmma::wait(0);
        keys.release();
        let mut previous = as_operand(softmax.absorb(&scores).0);

        for _ in 1..k.shape(1) / KEYS {
            scores.multiply(queries, keys.wait().transposed(), false);
            sums.multiply_registers(previous, values.wait(), true);
            wgmma::wait(1); // The scores are there, and the second product goes on.
            keys.release();

            let (weights, shrink) = softmax.absorb(&scores);
            // The assembler would lift the `wait(0)` above the exponentials, and end the overlap.
            // A wait at a barrier is a loop, which stops that. These values are needed next anyway.
            values.wait_ahead();

            wgmma::wait(0); // Only now may its sums and its left operand change.
            values.release();
            previous = as_operand(weights);
            scale_rows(&mut sums, shrink);
        }
        sums.multiply_registers(previous, values.wait(), true);
        wgmma::wait(0);
        scale_rows(&mut sums, softmax.normalizers());
        store_rows(out, QUERIES, plane, &sums);
    });
}

pub fn launch(client: &ComputeClient, attention: &mut Attention) -> cubecl::Result<()> {
    let grid = attention.grid(QUERIES, CubeDim::new_1d(3 * wgmma::UNITS))?;
    let Attention { q, k, v, out, .. } = attention;
    overlap::launch(client, grid, &q.tensor, &k.tensor, &v.tensor, out.lines_mut(OUT_WIDTH))
}
