//! The one kernel that fills tensors.

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};
use cubecl_std::Elementwise;
use cubecl_std::layout::{ViewMut, max_line_width};

use crate::{Generator, Philox};

/// Philox alone nearly fills a GPU's arithmetic units, so in a large tensor several blocks share a
/// unit's set-up and round keys.
const BLOCKS_PER_UNIT: usize = 4;
const MANY_LINES: usize = 1 << 13;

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
    #[comptime] lines_per_unit: usize,
    #[define(T)] dtype: DType,
) {
    let (width, per_block) = (output.line_size(), sampler.per_block());
    let first = CUBE_POS * lines_per_unit * CUBE_DIM as usize + UNIT_POS as usize;
    #[unroll]
    for step in 0..lines_per_unit {
        let index = first + step * CUBE_DIM as usize;
        if index >= output.len() {
            return;
        }
        let mut line = Line::splat(T::default(), width);
        if width == 1 {
            let element = start + index;
            line[0] = sampler.sample::<T>(philox, element / per_block)[element % per_block];
        }
        #[unroll]
        for block in 0..width / per_block {
            let values = sampler.sample::<T>(philox, index * (width / per_block) + block);
            #[unroll]
            for lane in 0..per_block {
                line[block * per_block + lane] = values[lane];
            }
        }
        output.write(index, line);
    }
}

/// Fills a tensor, and moves the generator on if that succeeds.
pub(crate) fn fill<S: Sampler + Argument<S>>(
    client: &ComputeClient,
    generator: &mut Generator,
    output: &mut TensorHandle,
    sampler: S,
) -> Result<()> {
    let (dtype, per_block) = (output.dtype(), sampler.per_block());
    let blocks = output.len().div_ceil(per_block);
    let philox = generator.clone().reserve(blocks);
    let width = max_line_width(dtype).max(per_block);
    let units = client.info().limits.max_units_per_cube.min(256);
    Elementwise::new().in_order(true).line_width(width).run(client, &[], output, |pass| {
        let lines = pass.output.line_count();
        let per_unit = if lines < MANY_LINES { 1 } else { BLOCKS_PER_UNIT * per_block / width };
        let cubes = lines.div_ceil(per_unit * units as usize);
        let (grid, output) =
            (Grid::linear_cubes(cubes, CubeDim::new_1d(units)), pass.output.view_mut());
        fill_random::launch::<S>(client, grid, output, pass.start, philox, sampler, per_unit, dtype)
    })?;
    generator.reserve(blocks);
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
