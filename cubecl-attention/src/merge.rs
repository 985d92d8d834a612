//! Joins the parts of a forward pass whose keys were split among cubes, as when few queries read a
//! long cache.

use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl_runtime::Result;
use cubecl_tiles::load_or_zero;

use crate::denominators::{self, Denominator};
use crate::job::Outputs;
use crate::kernels::cube_of;
use crate::sequences::Span;

/// The parts that a unit loads at once.
const TOGETHER: usize = 5;
/// The most units that share a line of the output.
const MOST_WAYS: usize = 16;
const WIDTH: usize = 4;

/// Has `launch` write `splits` parts, and joins them in their order, so that results repeat. `unit` is
/// that of the denominators.
pub(crate) fn parts(
    client: &ComputeClient,
    (splits, unit): (usize, f32),
    Outputs { output, denominators: joined }: Outputs,
    launch: impl FnOnce(Outputs) -> Result<()>,
) -> Result<()> {
    let mut shape = output.shape().to_vec();
    shape[0] *= splits;
    let mut parts = TensorHandle::empty(client, DType::F32, &shape)?;
    let mut denominators = denominators::empty(client, &shape)?;
    launch(Outputs { output: &mut parts, denominators: Some(&mut denominators) })?;

    let cube = cube_of(client.info(), 256);
    let ways = splits.div_ceil(TOGETHER).next_power_of_two().min(MOST_WAYS).min(cube.x as usize);
    let (lines, dtype) = (output.len() / WIDTH, output.dtype());
    let grid = Grid::linear_cubes((lines * ways).div_ceil(cube.x as usize), cube);
    merge::launch(
        client,
        grid.with_dependent_launch(),
        (parts.lines(WIDTH), &denominators, unit),
        output.lines_mut(WIDTH),
        joined,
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
    let (origin, unit) = (select(max == f32::NEG_INFINITY, 0.0, max), blends[0].denominator.unit);
    let mut joined =
        Blend { denominator: Denominator { max, sum: 0.0, unit }, sum: Line::splat(0.0, WIDTH) };
    #[unroll]
    for index in 0..N {
        let factor = ((blends[index].denominator.max - origin) * unit).exp();
        joined.denominator.sum += factor * blends[index].denominator.sum;
        joined.sum += blends[index].sum * factor;
    }
    joined
}

/// A cube takes `side` lines of the output. The units that share one take its parts in turn.
#[cube(launch)]
fn merge<O: Float>(
    (parts, denominators, unit): (&[Line<f32>], &Tensor<f32>, f32),
    output: &mut Tensor<Line<O>>,
    joined: Option<&mut Tensor<f32>>,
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
        denominator: Denominator { max: f32::NEG_INFINITY, sum: 0.0, unit },
        sum: Line::splat(0.0, WIDTH),
    };
    let mut blend = empty;
    wait_for_previous_launch();
    for first in (way as usize..splits).step_by(ways as usize * TOGETHER) {
        let loaded: [Blend; TOGETHER] = core::array::from_fn(|turn| {
            let part = first + turn * ways as usize;
            let (index, exists) = (part * rows + row, part < splits);
            let denominator = Denominator::load(denominators, (index, exists), unit);
            let values = load_or_zero(parts, part * rows * across + line, exists);
            Blend { denominator, sum: values * denominator.sum }
        });
        blend = join([blend, join(loaded)]);
    }

    let mut sums = SharedMemory::<f32>::new_lined(CUBE_DIM as usize, WIDTH);
    let mut shares = SharedMemory::<[f32; 2]>::new(CUBE_DIM as usize);
    let Denominator { max, sum, .. } = blend.denominator;
    (sums[UNIT_POS as usize], shares[UNIT_POS as usize]) = (blend.sum, [max, sum]);
    sync_cube();
    if way > 0 || row >= rows {
        return;
    }
    let Blend { denominator, sum } = join::<MOST_WAYS>(core::array::from_fn(|way| {
        if way as u32 >= ways {
            return empty;
        }
        let other = ((way as u32 * side + UNIT_POS) % CUBE_DIM) as usize;
        let [max, sum] = shares[other];
        Blend { denominator: Denominator { max, sum, unit }, sum: sums[other] }
    }));
    let tokens = queries as u32;
    let (entry, column) =
        (Span { batch, start: 0, len: tokens, room: tokens }, line - row * across);
    let index = entry.line(output, head, query) + column;
    output[index] = (sum * denominator.inverse()).cast();
    if let Some(tensor) = joined
        && column == 0
    {
        denominator.store(tensor, entry, head, query);
    }
}
