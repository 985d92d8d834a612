//! Joins the parts of a forward pass whose keys were split among cubes, as when few queries read a
//! long cache.

use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl_runtime::Result;
use cubecl_tiles::load_or_zero;

use crate::job::Outputs;
use crate::kernels::cube_of;
use crate::sequences::Span;

/// The parts that a unit loads at once.
const TOGETHER: usize = 5;
/// The units that share a line of the output, if there are many parts.
const WAYS: usize = 16;
const WIDTH: usize = 4;

/// Has `launch` write `splits` parts, and joins them in their order, so that results repeat.
pub(crate) fn parts(
    client: &ComputeClient,
    splits: usize,
    Outputs { output, log_sum_exp }: Outputs,
    launch: impl FnOnce(Outputs) -> Result<()>,
) -> Result<()> {
    let mut shape = output.shape().to_vec();
    shape[0] *= splits;
    let mut parts = TensorHandle::empty(client, DType::F32, &shape)?;
    let mut logs = TensorHandle::empty(client, DType::F32, &shape[..3])?;
    launch(Outputs { output: &mut parts, log_sum_exp: Some(&mut logs) })?;

    let cube = cube_of(client.info(), 256);
    let ways = if splits > 2 * TOGETHER { WAYS.min(cube.x as usize) } else { 1 };
    let (lines, dtype) = (output.len() / WIDTH, output.dtype());
    let grid = Grid::linear_cubes((lines * ways).div_ceil(cube.x as usize), cube);
    let (parts, output) = (parts.lines(WIDTH), output.lines_mut(WIDTH));
    let grid = grid.with_dependent_launch();
    merge::launch(client, grid, parts, &logs, output, log_sum_exp, splits, ways, dtype)
}

/// A weighted sum of some parts. Weights are relative to the greatest log-sum-exp among them.
#[cube]
#[derive(Clone, Copy)]
struct Blend {
    max: f32,
    weight: f32,
    sum: Line<f32>,
}

#[cube(fast_math)]
impl Blend {
    fn join(self, other: Self) -> Self {
        let max = self.max.max(other.max);
        let origin = select(max == f32::NEG_INFINITY, 0.0, max);
        let [own, others] = [self.max, other.max].map(|it| (it - origin).exp());
        let weight = self.weight * own + other.weight * others;
        Self { max, weight, sum: self.sum * own + other.sum * others }
    }
}

/// `ways` units share a line of the output, and take its parts in turn.
#[cube(launch)]
fn merge<O: Float>(
    parts: &[Line<f32>],
    logs: &[f32],
    output: &mut Tensor<Line<O>>,
    log_sum_exp: Option<&mut Tensor<f32>>,
    splits: usize,
    #[comptime] ways: usize,
    #[define(O)] _dtype: DType,
) {
    let (unit, side) = (UNIT_POS as usize, CUBE_DIM as usize / ways);
    let (line, across) = (CUBE_POS * side + unit % side, output.shape(3) / WIDTH);
    let (heads, queries) = (output.shape(1), output.shape(2));
    let (row, rows) = (line / across, output.shape(0) * heads * queries);
    let mut blend = Blend { max: f32::NEG_INFINITY, weight: 0.0, sum: Line::splat(0.0, WIDTH) };
    start_next_launch();
    wait_for_previous_launch();
    for first in (unit / side..splits).step_by(ways * TOGETHER) {
        let loaded: [Blend; TOGETHER] = core::array::from_fn(|turn| {
            let part = first + turn * ways;
            let sum = load_or_zero(parts, part * rows * across + line, true);
            let max = logs.get(part * rows + row).copied().unwrap_or(f32::NEG_INFINITY);
            Blend { max, weight: 1.0, sum }
        });
        #[unroll]
        for turn in 0..TOGETHER {
            blend = blend.join(loaded[turn]);
        }
    }
    if ways > 1 {
        let mut sums = SharedMemory::<f32>::new_lined(CUBE_DIM as usize, WIDTH);
        let mut weights = SharedMemory::<[f32; 2]>::new(CUBE_DIM as usize);
        (sums[unit], weights[unit]) = (blend.sum, [blend.max, blend.weight]);
        sync_cube();
        if unit >= side {
            return;
        }
        #[unroll]
        for way in 1..ways {
            let [max, weight] = weights[way * side + unit];
            blend = blend.join(Blend { max, weight, sum: sums[way * side + unit] });
        }
    }
    if row >= rows {
        return;
    }
    let entry = Span { batch: (row / queries / heads) as u32, start: 0, len: 0, room: 0 };
    let (head, query) = ((row / queries % heads) as u32, (row % queries) as u32);
    let weight = select(blend.weight == 0.0, 1.0, blend.weight);
    let index = entry.line(output, head, query) + line % across;
    output[index] = (blend.sum / weight).cast();
    if let Some(log_sum_exp) = log_sum_exp
        && line % across == 0
    {
        let index = entry.index(log_sum_exp, head, query);
        log_sum_exp[index] = blend.max + weight.ln();
    }
}
