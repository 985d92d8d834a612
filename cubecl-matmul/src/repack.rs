//! Copies of operands in the layout that a kernel needs.

use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Result};
use cubecl_tiles::{Matrix, load_or_zero};

use crate::matrices::{Axes, CACHE_LINE_BYTES, LINE_BYTES, Layout, Major, sides, transposed, view};

/// What a kernel needs of one tensor. One that falls short is repacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Need {
    /// The least [`Layout::alignment`].
    pub alignment: usize,
    /// `None` takes either.
    pub major: Option<Major>,
    /// What the size along the lines, and that across them, must be multiples of. A repacked
    /// tensor's shape grows to match, with zeros.
    pub multiples: [usize; 2],
}

impl Need {
    pub const NOTHING: Self = Self { alignment: 0, major: None, multiples: [1, 1] };

    /// Whether a tensor with this layout, and these rows and columns, will do as it is.
    pub fn is_met(&self, layout: Layout, [rows, columns]: [usize; 2]) -> bool {
        let sizes = if layout.major == Major::Row { [columns, rows] } else { [rows, columns] };
        layout.alignment >= self.alignment
            && self.major.is_none_or(|major| major == layout.major)
            && (0..2).all(|axis| sizes[axis].is_multiple_of(self.multiples[axis]))
    }

    /// A copy of a tensor that meets the need.
    pub fn stand_in(&self, client: &ComputeClient, tensor: &TensorHandle) -> Result<TensorHandle> {
        let is_upright = self.major.unwrap_or(Layout::of(tensor).major) == Major::Row;
        let upright = |it: &TensorHandle| if is_upright { Ok(it.clone()) } else { transposed(it) };
        let (mut source, axes) = (upright(tensor)?, tensor.rank() - 2);
        // A matrix that the batch repeats is copied once.
        for axis in (0..axes).filter(|&axis| tensor.strides()[axis] == 0) {
            source = source.slice(axis, ..1)?;
        }
        let [rows, columns] = sides(&source);
        let rows = rows.next_multiple_of(self.multiples[1]);
        let columns = columns.next_multiple_of(self.multiples[0]);
        // Rows that start on a cache line are read with the fewest transactions.
        let size = tensor.dtype().size();
        let pitch = columns.next_multiple_of(
            if columns * size > 512 { CACHE_LINE_BYTES } else { LINE_BYTES } / size,
        );

        let mut shape = Axes::from(source.shape());
        shape[axes..].copy_from_slice(&[rows, pitch]);
        let packed = TensorHandle::empty(client, tensor.dtype(), &shape)?;
        copy(client, &source, &packed)?;
        shape[..axes].copy_from_slice(&tensor.shape()[..axes]);
        let packed = packed.broadcast(&shape)?;
        shape[axes + 1] = columns;
        let mut strides = Axes::from(packed.strides());
        (0..axes).filter(|&axis| shape[axis] == 1).for_each(|axis| strides[axis] = 0);
        upright(&packed.as_strided(&shape, &strides, 0)?)
    }
}

/// Copies the matrices of `from` into the row-major ones of `to`, padding them with zeros.
fn copy(client: &ComputeClient, from: &TensorHandle, to: &TensorHandle) -> Result<()> {
    let mut to = view(to, to.shape(), to.strides())?;
    if Layout::of(from).major == Major::Column {
        return transpose(client, from, &mut to);
    }
    let (width, [rows, columns]) = (Layout::of(&to).width, sides(&to));
    let units = units(client.info());
    let steps = (2 * LINE_BYTES / (width * to.dtype().size())).min(8);
    let across = columns.div_ceil(width * steps).next_power_of_two().min(units);
    let cubes = (rows.div_ceil(units / across), columns.div_ceil(across * width * steps));
    let batch = to.len() / (rows * columns);
    let grid = Grid::linear_cubes(batch * cubes.0 * cubes.1, CubeDim::new_1d(units as u32));
    let (dtype, shift) = (to.dtype(), across.ilog2());
    repack::launch(
        client,
        grid,
        from.lines(1),
        to.lines_mut(width),
        batch,
        cubes,
        shift,
        steps,
        dtype,
    )
}

/// [`copy`] between different majors, which needs tiles in shared memory to be fast.
fn transpose(client: &ComputeClient, from: &TensorHandle, to: &mut TensorHandle) -> Result<()> {
    let (axes, [rows, columns]) = (to.rank() - 2, sides(from));
    cubecl_std::fill(client, &mut to.slice(axes, rows..)?, 0)?;
    cubecl_std::fill(client, &mut to.slice(axes + 1, columns..)?, 0)?;
    cubecl_std::copy_into(client, from, &mut to.slice(axes, ..rows)?.slice(axes + 1, ..columns)?)
}

fn units(device: &DeviceInfo) -> usize {
    1 << device.limits.max_units_per_cube.min(256).ilog2()
}

/// A cube has `1 << shift` units along a row, each of which writes `steps` lines.
#[cube(launch)]
#[allow(clippy::too_many_arguments)]
fn repack<T: Numeric>(
    from: &Tensor<Line<T>>,
    to: &mut Tensor<Line<T>>,
    batches: usize,
    cubes: (usize, usize),
    shift: u32,
    #[comptime] steps: usize,
    #[define(T)] _dtype: DType,
) {
    let (down, along) = (cubes.0.max(1), cubes.1.max(1));
    let (batch, width) = (CUBE_POS / along / down, to.line_size());
    let row = CUBE_POS / along % down * (CUBE_DIM >> shift) as usize + (UNIT_POS >> shift) as usize;
    let first = ((CUBE_POS % along * steps) << shift) + (UNIT_POS & ((1 << shift) - 1)) as usize;
    let column = |step: usize| (first + (step << shift)) * width;
    let (source, target) = (Matrix::of(from, batch), Matrix::of(to, batch));
    if batch >= batches {
        terminate!();
    }
    let mut lines = Array::<T>::new_lined(steps, width);
    #[unroll]
    for step in 0..steps {
        lines[step] = Line::from_fn(width, |lane| {
            let column = column(step) + lane;
            load_or_zero(from, source.index(row, column), source.contains(row, column))[0]
        });
    }
    #[unroll]
    for step in 0..steps {
        if target.contains(row, column(step)) {
            to[target.index(row, column(step)) / width] = lines[step];
        }
    }
}
