//! Joins the parts of a forward pass whose keys were split among cubes, as when few queries read a
//! long cache.

use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl_runtime::Result;
use cubecl_tiles::load_or_zero;

use crate::job::Outputs;
use crate::kernels::cube_of;
use crate::rules::Denominator;
use crate::sequences::Span;

/// The parts that a unit loads at once.
const TOGETHER: usize = 5;
/// The most units that share a line of the output.
const MOST_WAYS: usize = 16;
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
    shape[3] = 2;
    let mut denominators = TensorHandle::empty(client, DType::F32, &shape)?;
    launch(Outputs { output: &mut parts, log_sum_exp: Some(&mut denominators) })?;

    let cube = cube_of(client.info(), 256);
    let ways = splits.div_ceil(TOGETHER).next_power_of_two().min(MOST_WAYS).min(cube.x as usize);
    let (lines, dtype) = (output.len() / WIDTH, output.dtype());
    let grid = Grid::linear_cubes((lines * ways).div_ceil(cube.x as usize), cube);
    merge::launch(
        client,
        grid.with_dependent_launch(),
        (parts.lines(WIDTH), denominators.lines(2)),
        output.lines_mut(WIDTH),
        log_sum_exp,
        splits,
        cube.x / ways as u32,
        dtype,
    )
}

/// Some parts together: their denominator, and the sum of their outputs, each times its share of that.
#[cube]
#[derive(Clone, Copy)]
struct Blend {
    denominator: Denominator,
    sum: Line<f32>,
}

/// Joins blends, of which some may be empty.
#[cube(fast_math)]
fn join<const N: usize>(blends: [Blend; N]) -> Blend {
    let mut max = f32::NEG_INFINITY;
    #[unroll]
    for index in 0..N {
        max = max.max(blends[index].denominator.max);
    }
    let origin = select(max == f32::NEG_INFINITY, 0.0, max);
    let mut joined =
        Blend { denominator: Denominator { max, sum: 0.0 }, sum: Line::splat(0.0, WIDTH) };
    #[unroll]
    for index in 0..N {
        let factor = (blends[index].denominator.max - origin).exp();
        joined.denominator.sum += factor * blends[index].denominator.sum;
        joined.sum += blends[index].sum * factor;
    }
    joined
}

/// A cube takes `side` lines of the output. The units that share one take its parts in turn.
#[cube(launch)]
fn merge<O: Float>(
    (parts, denominators): (&[Line<f32>], &[Line<f32>]),
    output: &mut Tensor<Line<O>>,
    log_sum_exp: Option<&mut Tensor<f32>>,
    splits: usize,
    side: u32,
    #[define(O)] _dtype: DType,
) {
    start_next_launch();
    let (way, ways) = (UNIT_POS / side.max(1), (CUBE_DIM / side.max(1)).max(1));
    let line = CUBE_POS * side as usize + (UNIT_POS - way * side) as usize;
    let (heads, queries, across) = (output.shape(1), output.shape(2), output.shape(3) / WIDTH);
    let (row, rows) = (line / across.max(1), output.shape(0) * heads * queries);
    let (matrix, query) = (row as u32 / queries.max(1) as u32, row as u32 % queries.max(1) as u32);
    let (batch, head) = (matrix / heads.max(1) as u32, matrix % heads.max(1) as u32);
    let empty = Blend {
        denominator: Denominator { max: f32::NEG_INFINITY, sum: 0.0 },
        sum: Line::splat(0.0, WIDTH),
    };
    let mut blend = empty;
    wait_for_previous_launch();
    for first in (way as usize..splits).step_by(ways as usize * TOGETHER) {
        let loaded: [Blend; TOGETHER] = core::array::from_fn(|turn| {
            let part = (first + turn * ways as usize) * rows + row;
            let [max, sum] = load_or_zero(denominators, part, true).to_array();
            let values = load_or_zero(parts, part * across + line - row * across, true);
            let max = select(sum == 0.0, f32::NEG_INFINITY, max);
            Blend { denominator: Denominator { max, sum }, sum: values * sum }
        });
        blend = join([blend, join(loaded)]);
    }

    let mut sums = SharedMemory::<f32>::new_lined(CUBE_DIM as usize, WIDTH);
    let mut shares = SharedMemory::<[f32; 2]>::new(CUBE_DIM as usize);
    let unit = UNIT_POS as usize;
    (sums[unit], shares[unit]) = (blend.sum, [blend.denominator.max, blend.denominator.sum]);
    sync_cube();
    if way > 0 || row >= rows {
        return;
    }
    let Blend { denominator, sum } = join::<MOST_WAYS>(core::array::from_fn(|way| {
        let other = (way as u32 * side + UNIT_POS) % CUBE_DIM;
        let ([max, sum], exists) = (shares[other as usize], (way as u32) < ways);
        let max = select(exists, max, f32::NEG_INFINITY);
        let values = if exists { sums[other as usize] } else { empty.sum };
        Blend { denominator: Denominator { max, sum: select(exists, sum, 0.0) }, sum: values }
    }));
    let (entry, column) = (Span { batch, start: 0, len: 0, room: 0 }, line - row * across);
    let index = entry.line(output, head, query) + column;
    output[index] = (sum * denominator.inverse()).cast();
    if let Some(log_sum_exp) = log_sum_exp
        && column == 0
    {
        let index = entry.index(log_sum_exp, head, query);
        log_sum_exp[index] = denominator.ln();
    }
}
