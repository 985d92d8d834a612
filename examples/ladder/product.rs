//! The problem of steps 1 to 6: `out = a * b`, for row-major matrices of `bf16` with sums in `f32`.

use cubecl::Result;
use cubecl::prelude::*;

use crate::problem::{Input, Problem, unwritten, whole_tiles};

/// The sizes of a product: `m` by `k` times `k` by `n`.
#[cube]
#[derive(Clone, Copy, Debug, Hash)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

pub struct Product {
    pub shape: Shape,
    pub a: Input,
    pub b: Input,
    pub out: TensorHandle,
}

impl Product {
    /// A large problem on a GPU, and one of a few of these tiles on any other device.
    pub fn new(client: &ComputeClient, tile: Shape) -> Result<Self> {
        let shape @ Shape { m, n, k } = match client.info().is_gpu {
            true => Shape { m: 4096, n: 4096, k: 4096 },
            // Five tiles along K make every kernel use a stage again.
            false => Shape { m: 2 * tile.m, n: 2 * tile.n, k: 5 * tile.k },
        };
        let (a, b) = (Input::random(client, &[m, k], 1)?, Input::random(client, &[k, n], 2)?);
        Ok(Self { shape, a, b, out: unwritten(client, &[m, n])? })
    }

    /// A cube for each tile of the output, with x along its rows.
    pub fn grid(&self, tile: Shape, cube_dim: CubeDim) -> Result<Grid> {
        let Shape { m, n, k } = self.shape;
        whole_tiles("k", k, tile.k)?;
        let cubes = CubeCount::new_2d(whole_tiles("n", n, tile.n)?, whole_tiles("m", m, tile.m)?);
        Ok(Grid::new(cubes, cube_dim))
    }
}

impl Problem for Product {
    fn operations(&self) -> f64 {
        2.0 * (self.shape.m * self.shape.n) as f64 * self.shape.k as f64
    }

    fn output(&self) -> &TensorHandle {
        &self.out
    }

    fn expected(&self, index: usize) -> f64 {
        let Shape { n, k, .. } = self.shape;
        let (row, column) = (index / n, index % n);
        (0..k).map(|at| self.a.get(row * k + at) * self.b.get(at * n + column)).sum()
    }
}
