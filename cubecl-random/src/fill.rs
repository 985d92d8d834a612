//! The one kernel that fills tensors.

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};
use cubecl_std::Elementwise;
use cubecl_std::layout::{ViewMut, max_line_width};

use crate::{Generator, Philox};

/// A distribution.
#[cube]
pub(crate) trait Sampler: Copy + 'static {
    /// The values that a block gives: 4, or 2 that each take 64 bits.
    fn per_block(&self) -> usize;

    /// The values of one block.
    fn sample<T: Element>(&self, philox: Philox, block: usize) -> Line<T>;
}

/// Lines are whole blocks, or single elements that begin at element `start`.
#[cube(launch)]
fn fill_random<T: Element, S: Sampler>(
    mut output: ViewMut<'_, T>,
    start: usize,
    philox: Philox,
    sampler: S,
    #[define(T)] dtype: DType,
) {
    if ABSOLUTE_POS >= output.len() {
        return;
    }
    let (width, per_block) = (output.line_size(), sampler.per_block());
    let mut line = Line::splat(T::default(), width);
    if width == 1 {
        let index = start + ABSOLUTE_POS;
        line[0] = sampler.sample::<T>(philox, index / per_block)[index % per_block];
    }
    #[unroll]
    for block in 0..width / per_block {
        let values = sampler.sample::<T>(philox, ABSOLUTE_POS * (width / per_block) + block);
        #[unroll]
        for lane in 0..per_block {
            line[block * per_block + lane] = values[lane];
        }
    }
    output.write(ABSOLUTE_POS, line);
}

/// Fills a tensor, and moves the generator on if that succeeds.
pub(crate) fn fill<S: Sampler + Argument<S>>(
    client: &ComputeClient,
    generator: &mut Generator,
    output: &mut TensorHandle,
    sampler: S,
) -> Result<()> {
    let (dtype, per_block, mut next) = (output.dtype(), sampler.per_block(), generator.clone());
    let philox = next.reserve(output.len().div_ceil(per_block));
    let plan = Elementwise::new().in_order().line_width(max_line_width(dtype).max(per_block));
    plan.run(client, &[], output, |pass| {
        let output = pass.output.view_mut();
        fill_random::launch::<S>(client, pass.grid, output, pass.start, philox, sampler, dtype)
    })?;
    *generator = next;
    Ok(())
}

/// A new contiguous tensor, which `fill` writes.
pub(crate) fn allocate(
    client: &ComputeClient,
    dtype: DType,
    shape: &[usize],
    fill: impl FnOnce(&mut TensorHandle) -> Result<()>,
) -> Result<TensorHandle> {
    let mut output = TensorHandle::empty(client, dtype, shape)?;
    fill(&mut output)?;
    Ok(output)
}

/// Refuses the argument `name` unless `holds`.
pub(crate) fn require(holds: bool, name: &str, message: core::fmt::Arguments<'_>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid_argument(name, message.to_string())) }
}
