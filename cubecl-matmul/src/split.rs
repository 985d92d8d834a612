//! Splits K, for any kernel, when there are too few outputs to keep the device busy.
//!
//! The parts become a batch axis. A second kernel adds their sums in order, so results repeat bit
//! for bit.

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl_runtime::Result;
use cubecl_tiles::{Matrix, load_or_zero};

use crate::epilogue::{Epilogue, NoEpilogue, Position};
use crate::finish::{Coefficients, Finish};
use crate::job::{Job, Shortcuts};
use crate::matrices::{Axes, LINE_BYTES, Layout, Major, view};
use crate::operands::Operands;
use crate::plan::Plan;
use crate::problem::Problem;

/// Parts start at multiples of this, which keeps the operands' alignment and most tiles whole.
const GRAIN: usize = 64;

/// How many parts a unit asks memory for before it waits for any.
const TOGETHER: usize = 8;

/// The problem that a kernel gets when K is cut into at most `splits` parts. A shorter last part
/// is a launch of its own.
pub(crate) fn parts(problem: &Problem, splits: usize) -> Problem {
    let k = problem.k.div_ceil(splits).next_multiple_of(GRAIN).min(problem.k).max(1);
    let output = problem.accumulator();
    let width = 1 << (problem.n | (LINE_BYTES / output.size())).trailing_zeros();
    Problem {
        batch: problem.batch * (problem.k / k),
        batch_axes: problem.batch_axes + usize::from(problem.batch > 1),
        k,
        output,
        out: Layout { width, ..Layout::aligned(Major::Row) },
        reads_output: false,
        ..*problem
    }
}

/// The most splits up to `wanted` that leave each part `least` terms, or slightly fewer if those
/// are all of one size.
pub(crate) fn even(problem: &Problem, wanted: usize, least: usize) -> usize {
    let most = if problem.is_plain() { wanted.min(problem.k / least).max(1) } else { 1 };
    let is_even = |splits: &usize| problem.k.is_multiple_of(splits * GRAIN);
    (most.div_ceil(2)..=most).rev().find(is_even).unwrap_or(most)
}

/// Queues the parts with `plan`, and then their sum.
pub(crate) fn run<E: Epilogue + 'static>(
    client: &ComputeClient,
    job: &Job,
    plan: Plan,
    splits: usize,
    epilogue: impl Argument<E>,
) -> Result<()> {
    let (problem, mut out) = (&job.problem, job.operands.out.clone());
    let partials = multiply_parts(client, job, plan, splits)?;
    let width = problem.out.width.min(Layout::of(&partials).width);
    let [_, _, accumulator, output, bias] = job.dtypes();
    add_parts::launch::<E>(
        client,
        Grid::linear(out.len() / width)
            .with_units_per_cube(client.info().limits.max_units_per_cube.min(128))
            .with_dependent_launch(),
        partials.lines(width),
        out.lines_mut(width),
        job.finish::<E>(),
        epilogue,
        [accumulator, output, bias],
    )
}

/// The sums of each part, as `[batch, part, m, n]`.
fn multiply_parts(
    client: &ComputeClient,
    job: &Job,
    plan: Plan,
    splits: usize,
) -> Result<TensorHandle> {
    let Problem { batch, m, n, k, tf32, fast_sums, .. } = job.problem;
    let Problem { k: length, output, batch_axes, .. } = parts(&job.problem, splits);
    let (count, pitch) = (k.div_ceil(length), n.next_multiple_of(LINE_BYTES / output.size()));
    let partials = TensorHandle::empty(client, output, &[batch, count, m, pitch])?;

    let Operands { a, b, out, origin, .. } = &job.operands;
    let outer = &out.shape()[..batch_axes - 1];
    let sums =
        partials.reshape(&[outer, &[count, m, pitch]].concat())?.slice(batch_axes + 1, ..n)?;
    for (first, count, length) in [(0, k / length, length), (k / length, 1, k % length)] {
        if length == 0 {
            continue;
        }
        // K is the axis that is `back` from the end.
        let cut = |tensor: &TensorHandle, back: usize, sides: [usize; 2]| {
            let (strides, rank) = (tensor.strides(), tensor.rank());
            let step = strides[rank - back] * parts(&job.problem, splits).k;
            let shape = Axes::from_iter(outer.iter().copied().chain([count]).chain(sides));
            let strides = [&strides[..outer.len()], &[step], &strides[rank - 2..]].concat();
            view(
                &tensor.as_strided(&shape, &strides, tensor.offset() + first * step)?,
                &shape,
                &strides,
            )
        };
        let (a, b) = (cut(a, 1, [m, length])?, cut(b, 2, [length, n])?);
        let out = sums.slice(outer.len(), first..first + count)?;
        let operands =
            Operands { a, b, out, bias: None, scales: [None, None], groups: None, origin: *origin };
        Job::new(operands, Coefficients::plain(output), Shortcuts { tf32, fast_sums })
            .run(client, plan, NoEpilogue)?;
    }
    partials.slice(3, ..n)
}

#[cube(launch, fused_math)]
fn add_parts<A: Numeric, O: Numeric, B: Numeric, E: Epilogue>(
    partials: &Tensor<Line<A>>,
    out: &mut Tensor<Line<O>>,
    finish: Finish<'_, B>,
    epilogue: E,
    #[define(A, O, B)] _dtypes: [DType; 3],
) {
    let (width, rows) = (out.line_size(), finish.sides.0.max(1));
    let lines = (finish.sides.1 / width).max(1);
    let row = ABSOLUTE_POS / lines;
    let at = Position::new(row / rows, row % rows, ABSOLUTE_POS % lines * width);
    if at.batch < partials.shape(0) {
        let matrix = Matrix::of(out, at.batch);
        let first = at.batch * partials.stride(0) + at.row * partials.stride(2) + at.column;
        let mut sum = Line::splat(A::ZERO, width);
        wait_for_previous_launch();
        start_next_launch();
        for round in 0..partials.shape(1).div_ceil(TOGETHER) {
            #[unroll]
            for part in 0..TOGETHER {
                let part = round * TOGETHER + part;
                let index = (first + part * partials.stride(1)) / width;
                sum += load_or_zero(partials, index, part < partials.shape(1));
            }
        }
        finish.store(&epilogue, (out, matrix), at, sum);
    }
}
