//! Lists the tiles of groups whose sizes only the device knows.

use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl_runtime::{Error, Result};
use cubecl_std::cube_scan;

use crate::order::Bands;

#[cube(launch)]
#[derive(Clone, Copy)]
pub(crate) struct Numbers {
    /// The length of the axis that the groups lie along, and a tile's side along it.
    pub len: u32,
    pub side: u32,
    /// The tiles along the other axis.
    pub others: u32,
    /// The height of a band, in tiles.
    pub band: u32,
}

pub(crate) fn check(sizes: &TensorHandle) -> Result<()> {
    if sizes.rank() == 1 && sizes.dtype().is_int() {
        return Ok(());
    }
    let (dtype, shape) = (sizes.dtype(), sizes.shape());
    let message = format!("the groups' sizes need one axis of integers, and are {dtype} {shape:?}");
    Err(Error::invalid_argument("sizes", message))
}

/// For each of `count` tiles, its group, its start, its group's end, and its place along the other
/// axis. Those that the groups do not need get zeros. A last entry starts with the number that they need.
pub(crate) fn list_tiles(
    client: &ComputeClient,
    sizes: &TensorHandle,
    numbers: Numbers,
    count: usize,
) -> Result<TensorHandle> {
    let mut table = TensorHandle::empty(client, DType::U32, &[count + 1, 4])?;
    let grid = Grid::linear(count + 1).with_dependent_launch();
    list::launch(client, grid, sizes, table.lines_mut(4), numbers, sizes.dtype())?;
    Ok(table)
}

/// A unit lists one tile. Each cube adds up the sizes for itself, a cube's worth at a time.
#[cube(launch)]
fn list<I: Numeric>(
    sizes: &Tensor<I>,
    table: &mut Tensor<Line<u32>>,
    numbers: Numbers,
    #[define(I)] _dtype: DType,
) {
    wait_for_previous_launch();
    start_next_launch();
    let (units, unit, tile) = (CUBE_DIM as usize, UNIT_POS as usize, ABSOLUTE_POS as u32);
    // Where each group starts: along the axis, and among the tiles. The last is where all end.
    let mut starts = SharedMemory::<(u32, u32)>::new(units + 1);
    let add = |a: (u32, u32), b: (u32, u32)| (a.0.saturating_add(b.0), a.1.saturating_add(b.1));
    let (mut before, mut entry) = ((0u32, 0u32), [0u32; 4]);
    for first in (0..sizes.shape(0)).step_by(units) {
        let size = if first + unit < sizes.shape(0) { sizes[[first + unit]] } else { I::ZERO };
        // As a float, a size of any type keeps its sign and about its magnitude.
        let fits = (0.0..2e9).contains(&f32::cast_from(size));
        assert!(fits, "group {} has the size {}", first + unit, f32::cast_from(size));
        let size = u32::cast_from(size);
        let tiles = size.div_ceil(numbers.side).saturating_mul(numbers.others);
        let scanned = cube_scan((size, tiles), (0, 0), add);
        starts[unit + 1] = add(before, scanned.inclusive);
        if unit == 0 {
            starts[0] = before;
        }
        sync_cube();
        before = starts[units];
        if (starts[0].1..before.1).contains(&tile) {
            let group = starts.partition_point(|start| start.1 <= tile) - 1;
            let ((start, first_tile), (end, _)) = (starts[group], starts[group + 1]);
            let rows = (end - start).div_ceil(numbers.side);
            let bands = Bands { rows, columns: numbers.others, height: numbers.band };
            let (row, column) = bands.place(tile - first_tile);
            entry = [(first + group) as u32, start + row * numbers.side, end, column];
        }
        sync_cube();
    }
    let (total, len) = (before.0, numbers.len);
    assert!(total <= len, "the groups' sizes add up to {total}, and there are only {len} rows");
    if ABSOLUTE_POS + 1 == table.len() {
        entry = [before.1, 0, 0, 0];
    }
    if ABSOLUTE_POS < table.len() {
        table[ABSOLUTE_POS] = Line::from(entry);
    }
}
