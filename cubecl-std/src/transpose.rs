//! Copies in which the input and the output are contiguous along different axes.
//!
//! A cube moves a square tile through shared memory, so that both its loads and its stores are runs.
//! The tile is made of blocks of one line's width squared, which a unit turns over in registers.

use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Result};

use crate::layout::{Axis, Divisor, Layout, line_width, merge_axes};

/// Along a shorter axis, most of a tile would be idle.
const MIN_SIZE: usize = 16;
/// A block of wider lines would not fit in registers.
const MAX_WIDTH: usize = 8;

/// One tensor as a batch of matrices whose rows are runs in memory. Offsets count lines.
#[cube(launch)]
#[derive(Debug)]
struct Matrices {
    batch: Layout,
    row_stride: usize,
    line_stride: usize,
    /// The lines in a row.
    lines: usize,
    /// The tiles along a row.
    tiles: Divisor,
}

#[cube]
impl Matrices {
    fn offset<I: Int>(&self, matrix: usize, row: I, line: I) -> usize {
        let within = row * I::cast_from(self.row_stride) + line * I::cast_from(self.line_stride);
        usize::cast_from(I::cast_from(self.batch.offset(matrix)) + within)
    }
}

/// With narrow lines the offsets are most of the work, so they are as narrow as they can be: `I`.
#[cube(launch)]
fn transpose_tiles<From: Element, To: Element, I: Int>(
    input: &[Line<From>],
    output: &mut [Line<To>],
    from: Matrices,
    to: Matrices,
    tiles: usize,
    #[comptime] side: usize,
    #[define(From, To, I)] dtypes: [DType; 3],
) {
    if CUBE_POS >= tiles {
        return;
    }
    let (rest, tile_y) = to.tiles.div_rem(CUBE_POS);
    let (matrix, tile_x) = from.tiles.div_rem(rest);
    let (width, turns) = (input.line_size(), side * side / CUBE_DIM as usize);
    let block = |turn: usize| {
        let index = turn as u32 * CUBE_DIM + UNIT_POS;
        (index / side as u32, index % side as u32)
    };
    let position = |tile: usize, block: u32| I::cast_from(tile * side) + I::cast_from(block);
    let row_of = |line: I, row: usize| line * I::cast_from(width) + I::cast_from(row);
    let (last_x, last_y) = (I::cast_from(from.lines - 1), I::cast_from(to.lines - 1));
    // The `^` spreads both a row and a column of blocks over all banks.
    let place =
        |x: u32, y: u32, row: usize| row * side * side + (x * side as u32 + (x ^ y)) as usize;
    let mut tile = SharedMemory::<To>::new_lined(side * side * width, width);

    // Past the edge, a unit loads the last block again, so that no branch separates the loads.
    let mut loaded = Array::<From>::new_lined(turns * width, width);
    #[unroll]
    for turn in 0..turns {
        let (y, x) = block(turn);
        let (x, y) = (position(tile_x, x).min(last_x), position(tile_y, y).min(last_y));
        #[unroll]
        for row in 0..width {
            loaded[turn * width + row] = input[from.offset(matrix, row_of(y, row), x)];
        }
    }
    #[unroll]
    for turn in 0..turns {
        let (y, x) = block(turn);
        #[unroll]
        for row in 0..width {
            let line = Line::from_fn(width, |lane| loaded[turn * width + lane][row]);
            tile[place(x, y, row)] = line.cast();
        }
    }
    sync_cube();
    #[unroll]
    for turn in 0..turns {
        let (x, y) = block(turn);
        let (input_line, line) = (position(tile_x, x), position(tile_y, y));
        if input_line <= last_x && line <= last_y {
            #[unroll]
            for row in 0..width {
                output[to.offset(matrix, row_of(input_line, row), line)] = tile[place(x, y, row)];
            }
        }
    }
}

/// A launch of the tiled copy.
pub(crate) struct Transpose {
    from: Matrices,
    to: Matrices,
    tiles: usize,
    /// The blocks along a tile's side.
    side: usize,
    width: usize,
    units: u32,
}

impl Transpose {
    /// The plan for two tensors of one shape, if tiles are quicker than an elementwise copy.
    pub fn plan(device: &DeviceInfo, input: &TensorHandle, output: &TensorHandle) -> Option<Self> {
        if input.len() < MIN_SIZE * MIN_SIZE {
            return None;
        }
        let axes = merge_axes(input.shape(), [input.strides(), output.strides()]);
        let fastest = |tensor: usize| {
            let moving = (0..axes.len()).filter(|&axis| axes[axis].strides[tensor] > 0);
            moving.min_by_key(|&axis| axes[axis].strides[tensor])
        };
        let along = [fastest(0)?, fastest(1)?];
        let is_repeated = axes[along[1]].strides[0] == 0;
        if along[0] == along[1] || is_repeated || along.iter().any(|&at| axes[at].size < MIN_SIZE) {
            return None;
        }

        let shape = Vec::from_iter(axes.iter().map(|axis| axis.size));
        let widest = |index: usize, tensor: &TensorHandle| {
            let strides = Vec::from_iter(axes.iter().map(|axis| axis.strides[index]));
            Some(line_width(
                &tensor.as_strided(&shape, &strides, tensor.offset()).ok()?,
                along[index],
            ))
        };
        let width = widest(0, input)?.min(widest(1, output)?).min(MAX_WIDTH);
        let [first, second] = along.map(|axis| axes[axis].size / width);
        let mut side = (64 / width).max(16).min(first.min(second).next_power_of_two());
        while (side * width).pow(2) * output.dtype().size()
            > device.limits.max_shared_bytes as usize
        {
            side /= 2;
        }
        if side < 2 {
            return None;
        }
        let units = (side * side)
            .min((side * 8).max(256))
            .min(1 << device.limits.max_units_per_cube.ilog2());

        let batch = || (0..axes.len()).filter(|axis| !along.contains(axis)).map(|axis| axes[axis]);
        let tiles = batch().map(|axis| axis.size).product::<usize>()
            * (first.div_ceil(side) * second.div_ceil(side));
        let matrices = |tensor: usize| {
            let in_lines =
                |axis: Axis<2>| Axis { size: axis.size, strides: [axis.strides[tensor] / width] };
            let (row, column) = (axes[along[tensor]], axes[along[1 - tensor]]);
            Matrices {
                batch: Layout::from_axes(&Vec::from_iter(batch().map(in_lines))),
                row_stride: column.strides[tensor] / width,
                line_stride: row.strides[tensor],
                lines: row.size / width,
                tiles: Divisor::new((row.size / width).div_ceil(side), tiles),
            }
        };
        Some(Self { from: matrices(0), to: matrices(1), tiles, side, width, units: units as u32 })
    }

    pub fn launch(
        self,
        client: &ComputeClient,
        input: &TensorHandle,
        output: &mut TensorHandle,
    ) -> Result<()> {
        let Self { from, to, tiles, side, width, units } = self;
        let grid = Grid::linear_cubes(tiles, CubeDim::new_1d(units));
        let is_narrow = u32::try_from(input.extent().max(output.extent())).is_ok();
        let dtypes =
            [input.dtype(), output.dtype(), if is_narrow { DType::U32 } else { DType::U64 }];
        let (input, mut output) = (input.flat_extent(), output.flat_extent());
        let (input, output) = (input.lines(width), output.lines_mut(width));
        transpose_tiles::launch(client, grid, input, output, from, to, tiles, side, dtypes)
    }
}
