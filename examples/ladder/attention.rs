//! The problem of steps 7 and 8: `out = softmax(q * kᵀ / √DIM) * v` for each head, with no mask.
//!
//! The tensors are `bf16`, of `[heads, length, DIM]`. The heads of a whole batch share the first
//! axis.

use cubecl::Result;
use cubecl::prelude::*;

use crate::problem::{Input, Problem, unwritten, whole_tiles};

/// The elements of a query, a key or a value.
pub const DIM: usize = 128;
/// The keys in a block, which a cube takes at a time.
pub const KEYS: usize = 128;

pub struct Attention {
    heads: usize,
    length: usize,
    pub q: Input,
    pub k: Input,
    pub v: Input,
    pub out: TensorHandle,
}

impl Attention {
    /// A large problem on a GPU, and one of a few blocks on any other device.
    pub fn new(client: &ComputeClient) -> Result<Self> {
        // Three blocks of keys make the kernels use a stage again.
        let (heads, length) = if client.info().is_gpu { (4 * 16, 4096) } else { (2, 3 * KEYS) };
        let shape = [heads, length, DIM];
        let [q, k, v] = [1, 2, 3].map(|seed| Input::random(client, &shape, seed));
        Ok(Self { heads, length, q: q?, k: k?, v: v?, out: unwritten(client, &shape)? })
    }

    /// A cube for every so many queries. Neighbours share a head, and so find its keys in the
    /// cache.
    pub fn grid(&self, queries: usize, cube_dim: CubeDim) -> Result<Grid> {
        whole_tiles("keys", self.length, KEYS)?;
        let tiles = whole_tiles("queries", self.length, queries)?;
        Ok(Grid::new(CubeCount::new_2d(tiles, self.heads as u32), cube_dim))
    }
}

impl Problem for Attention {
    fn operations(&self) -> f64 {
        4.0 * (self.heads * self.length * DIM) as f64 * self.length as f64
    }

    fn output(&self) -> &TensorHandle {
        &self.out
    }

    fn expected(&self, index: usize) -> f64 {
        let (query, column) = (index / DIM, index % DIM);
        let first_key = query / self.length * self.length;
        let (mut sum, mut total) = (0.0, 0.0);
        for key in first_key..first_key + self.length {
            let terms =
                (0..DIM).map(|at| self.q.get(query * DIM + at) * self.k.get(key * DIM + at));
            let weight = (terms.sum::<f64>() / (DIM as f64).sqrt()).exp();
            sum += weight * self.v.get(key * DIM + column);
            total += weight;
        }
        sum / total
    }
}
