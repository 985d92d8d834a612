//! Step 7: attention is two products with a softmax between them. For each block of keys, a
//! consumer scores its queries, turns the scores into weights, and adds the weighted values to its
//! sums.

use cubecl::barrier::{Barrier, Ring};
use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl::tile::{Tile, Tiles};
use cubecl::tma::TensorMap;
use cubecl::wgmma::{self, Accumulator};

use crate::attention::{Attention, DIM, KEYS};
use crate::softmax::{Softmax, as_operand, scale_rows};
use crate::store::{OUT_WIDTH, store};

const QUERIES: usize = wgmma::ROWS;
const STAGES: usize = 2;
pub const PRODUCER_REGISTERS: usize = 24;

/// The blocks of a head's keys, or of its values, on their way through a ring.
#[cube]
#[derive(Clone, Copy)]
pub struct Blocks {
    tiles: Tiles<bf16>,
    ring: Ring,
}

#[cube]
impl Blocks {
    pub fn new(tensor: &TensorMap<bf16>, queries: usize) -> Self {
        Self { tiles: tensor.tiles(STAGES, KEYS, DIM), ring: Ring::new(STAGES, queries / 16) }
    }

    /// For the producer: loads them all, each as soon as it has a stage.
    fn load(mut self, tensor: &TensorMap<bf16>) {
        for block in 0..tensor.shape(1) / KEYS {
            let (tile, at) = (self.tiles.get(self.ring.stage()), (block * KEYS) as i32);
            tensor.load(tile, [CUBE_POS_Y as i32, at, 0], self.ring.fill(tile.bytes()));
            self.ring.advance();
        }
    }

    /// For a consumer: waits for the next block.
    pub fn wait(&self) -> Tile<bf16> {
        self.ring.wait();
        self.tiles.get(self.ring.stage())
    }

    /// For a consumer: waits for the block after that, and keeps its place.
    pub fn wait_ahead(mut self) {
        self.ring.advance();
        self.ring.wait();
    }

    /// For a consumer whose product with that block has ended.
    pub fn release(&mut self) {
        self.ring.release();
        self.ring.advance();
    }
}

/// Loads the cube's queries once, and streams the keys and values past them. Each ring has a plane
/// of its own, so that a full one does not hold up the other.
#[cube]
pub fn produce(
    (q, queries, landed): (&TensorMap<bf16>, Tile<bf16>, Barrier),
    (k, keys): (&TensorMap<bf16>, Blocks),
    (v, values): (&TensorMap<bf16>, Blocks),
) {
    if UNIT_POS == 0 {
        let top = queries.rows() * CUBE_POS_X as usize;
        landed.arrive_expecting(queries.bytes());
        q.load(queries, [CUBE_POS_Y as i32, top as i32, 0], landed);
        keys.load(k);
    } else if UNIT_POS == 32 {
        values.load(v);
    }
}

#[cube]
pub fn zeros() -> Accumulator<f32> {
    let mut sums = Accumulator::<f32>::new(DIM);
    #[unroll]
    for index in 0..DIM / 16 {
        sums.set_fragment(index, Fragment::new(0.0));
    }
    sums
}

/// Writes the 16 rows of a consuming plane. Cubes and their planes are in the order of the rows.
#[cube]
pub fn store_rows(out: &mut [Line<bf16>], queries: usize, plane: usize, sums: &Accumulator<f32>) {
    #[unroll]
    for index in 0..DIM / 16 {
        store(out, DIM, (queries * CUBE_POS + 16 * plane, 16 * index), sums.fragment(index));
    }
}

#[cube(launch, fast_math)]
fn attend(q: &TensorMap<bf16>, k: &TensorMap<bf16>, v: &TensorMap<bf16>, out: &mut [Line<bf16>]) {
    let (queries, landed) = (q.tiles(1, QUERIES, DIM).get(0), Barrier::new(1));
    let (keys, values) = (Blocks::new(k, QUERIES), Blocks::new(v, QUERIES));

    let producer = || produce((q, queries, landed), (k, keys), (v, values));
    wgmma::specialize(PRODUCER_REGISTERS, producer, |plane| {
        let (mut keys, mut values, mut softmax) = (keys, values, Softmax::new());
        let (mut scores, mut sums) = (Accumulator::<f32>::new(KEYS), zeros());
        landed.wait(0);
        for _ in 0..k.shape(1) / KEYS {
            scores.multiply(queries, keys.wait().transposed(), false);
            wgmma::wait(0);
            keys.release();

            let (weights, shrink) = softmax.absorb(&scores);
            scale_rows(&mut sums, shrink);

            sums.multiply_registers(as_operand(weights), values.wait(), true);
            wgmma::wait(0);
            values.release();
        }
        scale_rows(&mut sums, softmax.normalizers());
        store_rows(out, QUERIES, plane, &sums);
    });
}

pub fn launch(client: &ComputeClient, attention: &mut Attention) -> cubecl::Result<()> {
    let grid = attention.grid(QUERIES, CubeDim::new_1d(2 * wgmma::UNITS))?;
    let Attention { q, k, v, out, .. } = attention;
    attend::launch(client, grid, &q.tensor, &k.tensor, &v.tensor, out.lines_mut(OUT_WIDTH))
}
