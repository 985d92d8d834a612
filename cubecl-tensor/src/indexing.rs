//! Reading and adding at indices that a tensor holds.

use cubecl::prelude::*;
use cubecl_runtime::{Feature, Result};
use cubecl_std::layout::{Layout, line_width};

use crate::tensor::require;
use crate::{Axes, Tensor};

/// A line's load waits for its index's, so a unit needs several under way to keep the memory busy.
const GATHERED_LINES: usize = 4;

/// Finds the element of a table that each index names.
#[cube(launch)]
#[derive(Clone)]
struct Lookup {
    /// Where each index is.
    indices: Layout,
    /// Where it would lead if it were 0.
    table: Layout,
    /// The table's size and stride along the indexed axis.
    size: usize,
    stride: usize,
    /// The number of indices.
    count: usize,
}

#[cube]
impl Lookup {
    fn index<I: Int>(&self, indices: &[I], at: usize) -> I {
        indices[self.indices.offset(at)]
    }

    fn offset<I: Int>(&self, index: I, at: usize) -> usize {
        let (place, size) = (usize::cast_from(index), self.size);
        // The round trip fails for an index that is wider than the device's `usize`.
        let is_inside = index >= I::ZERO && I::cast_from(place) == index && place < size;
        assert!(is_inside, "the index is {index}, but the axis has size {size}");
        self.table.offset(at) + place * self.stride
    }
}

impl Lookup {
    /// For a table that is read in lines of `width` along its last axis.
    fn new(table: &TensorHandle, axis: usize, indices: &TensorHandle, width: usize) -> Self {
        let (mut shape, last) = (Axes::from(indices.shape()), indices.rank() - 1);
        let mut strides = Axes::from_iter(table.strides().iter().map(|stride| stride / width));
        (shape[last], strides[last]) = (shape[last] / width, table.strides()[last]);
        let stride = core::mem::take(&mut strides[axis]);
        Self {
            indices: Layout::new(&shape, indices.strides()),
            table: Layout::new(&shape, &strides),
            size: table.shape()[axis],
            stride,
            count: indices.len() / width,
        }
    }
}

#[cube(launch)]
fn gather<T: Element, I: Int>(
    table: &[Line<T>],
    indices: &[I],
    lookup: Lookup,
    output: &mut [Line<T>],
    #[define(T, I)] dtypes: [DType; 2],
) {
    let first = CUBE_POS * CUBE_DIM as usize * GATHERED_LINES + UNIT_POS as usize;
    if first >= output.len() {
        return;
    }
    let positions: [_; GATHERED_LINES] =
        core::array::from_fn(|line| first + line * CUBE_DIM as usize);
    let inside = positions.map(|at| at.min(lookup.count - 1));
    // Each step is taken for all lines before the next, as a check waits for its load.
    let indices = inside.map(|at| (lookup.index(indices, at), at));
    let offsets = indices.map(|(index, at)| lookup.offset(index, at));
    let lines = offsets.map(|offset| table[offset]);
    #[unroll]
    for line in 0..GATHERED_LINES {
        if positions[line] < output.len() {
            output[positions[line]] = lines[line];
        }
    }
}

#[cube(launch)]
fn scatter_atomically<T: Numeric, I: Int>(
    table: &[Atomic<T>],
    indices: &[I],
    lookup: Lookup,
    values: &[T],
    #[define(T, I)] dtypes: [DType; 2],
) {
    if ABSOLUTE_POS < lookup.count {
        table[lookup.offset(lookup.index(indices, ABSOLUTE_POS), ABSOLUTE_POS)]
            .fetch_add(values[ABSOLUTE_POS]);
    }
}

/// For types without atomics. Only indices along the axis can collide, and one unit takes all `run`
/// of those, which are `step` apart.
#[cube(launch)]
fn scatter_in_turn<T: Numeric, I: Int>(
    table: &mut [T],
    indices: &[I],
    lookup: Lookup,
    values: &[T],
    run: usize,
    step: usize,
    #[define(T, I)] dtypes: [DType; 2],
) {
    if ABSOLUTE_POS < lookup.count / run {
        let first = ABSOLUTE_POS / step * step * run + ABSOLUTE_POS % step;
        for turn in 0..run {
            let at = first + turn * step;
            table[lookup.offset(lookup.index(indices, at), at)] += values[at];
        }
    }
}

impl Tensor {
    /// The elements that `indices` name along an axis, in the shape of `indices`. For axis 1 of a
    /// matrix, `output[i][j]` is `self[i][indices[i][j]]`.
    ///
    /// The indices are of any integer type. They have this tensor's rank, and are no larger along
    /// its other axes. One that is negative or too large is a kernel panic.
    pub fn gather(&self, axis: usize, indices: &Self) -> Result<Self> {
        self.check_indices(axis, indices)?;
        let (client, table, places) = (self.client(), self.handle()?, indices.handle()?);
        let mut output = TensorHandle::empty(client, self.dtype(), indices.shape())?;
        if !output.is_empty() {
            // Neighbours that share an index are neighbours in the table too.
            let last = self.rank() - 1;
            let width = match axis != last && places.strides()[last] == 0 {
                true => line_width(table, last).min(line_width(&output, last)),
                false => 1,
            };
            let lookup = Lookup::new(table, axis, places, width);
            gather::launch(
                client,
                Grid::linear(lookup.count.div_ceil(GATHERED_LINES)),
                table.flat_extent().lines(width),
                &places.flat_extent(),
                lookup,
                output.lines_mut(width),
                [self.dtype(), indices.dtype()],
            )?;
        }
        Ok(self.sibling(output).with_sparse_rule(self, [indices], move |g, [indices], total| {
            scatter(g.client(), total, axis, indices, g)
        }))
    }

    /// The slices that `indices` name along an axis, which their shape replaces. With a table of
    /// `[words, width]` and indices of `[batch, tokens]`, axis 0 gives `[batch, tokens, width]`.
    pub fn index_select(&self, axis: usize, indices: &Self) -> Result<Self> {
        self.size(axis)?;
        let (mut shape, mut along) = (Axes::from(self.shape()), Axes::from_elem(1, self.rank()));
        (shape[axis], along[axis]) = (indices.len(), indices.len());
        let spread = indices.sibling(indices.reshape(&along)?.handle()?.broadcast(&shape)?);
        shape.remove(axis);
        shape.insert_from_slice(axis, indices.shape());
        self.gather(axis, &spread)?.reshape(&shape)
    }

    /// This tensor with each of `values` added at its index along an axis. For axis 1 of a matrix,
    /// `output[i][indices[i][j]] += values[i][j]`.
    ///
    /// The indices are as for [`gather`](Self::gather), and have the shape of `values`. Floats
    /// with the same index are added in an order that may vary between runs.
    pub fn scatter_add(&self, axis: usize, indices: &Self, values: &Self) -> Result<Self> {
        self.check_indices(axis, indices)?;
        self.check_alike("values", values)?;
        require(values.shape() == indices.shape(), "values", || {
            format!("{values} must have the shape of the indices {indices}")
        })?;
        require(self.dtype() != DType::Bool, "tensor", || format!("{self} holds no numbers"))?;
        // Atomics have at least 32 bits.
        let wide = match self.dtype() {
            dtype if dtype.size() >= 4 => dtype,
            dtype if dtype.is_float() => DType::F32,
            _ => DType::I32,
        };
        let client = self.client();
        let mut table = TensorHandle::empty(client, wide, self.shape())?;
        self.detach().cast(wide)?.value.write_to(client, &mut table)?;
        scatter(client, &mut table, axis, indices, values)?;
        let output = self.sibling(table).cast(self.dtype())?;
        let output = output.with_rule(self, [], |g, []| Ok(g.clone()));
        Ok(output.with_rule(values, [indices], move |g, [indices]| g.gather(axis, indices)))
    }

    fn check_indices(&self, axis: usize, indices: &Self) -> Result<()> {
        self.check_device("indices", indices)?;
        require(self.size(axis)? > 0 || indices.is_empty(), "indices", || {
            format!("{indices} cannot index the empty axis {axis} of {self}")
        })?;
        require(indices.dtype().is_int(), "indices", || format!("{indices} must hold integers"))?;
        let fits = |other| other == axis || indices.shape()[other] <= self.shape()[other];
        require(indices.rank() == self.rank() && (0..self.rank()).all(fits), "indices", || {
            format!("{indices} must have the rank of {self}, and be larger only along axis {axis}")
        })
    }
}

/// `table` is contiguous, and its type has at least 32 bits.
fn scatter(
    client: &ComputeClient,
    table: &mut TensorHandle,
    axis: usize,
    indices: &Tensor,
    values: &Tensor,
) -> Result<()> {
    if indices.is_empty() {
        return Ok(());
    }
    let (indices, values) = (indices.handle()?, values.detach().cast(table.dtype())?);
    let values = &cubecl_std::contiguous(client, values.handle()?)?;
    let (lookup, dtype) = (Lookup::new(table, axis, indices, 1), table.dtype());
    let (places, dtypes) = (&indices.flat_extent(), [dtype, indices.dtype()]);
    if dtype.size() == 4 || dtype.is_int() && client.supports(Feature::AtomicInt64) {
        let grid = Grid::linear(lookup.count);
        return scatter_atomically::launch(client, grid, table, places, lookup, values, dtypes);
    }
    let (run, step) = (indices.shape()[axis], indices.shape()[axis + 1..].iter().product());
    let grid = Grid::linear(lookup.count / run);
    scatter_in_turn::launch(client, grid, table, places, lookup, values, run, step, dtypes)
}
