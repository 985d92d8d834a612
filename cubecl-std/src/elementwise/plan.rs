//! Launching a kernel that gives each unit one line of the output.

use core::cmp::Reverse;
use core::ops::Range;

use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};
use smallvec::SmallVec;

use crate::layout::{Operand, max_line_width};
use crate::transpose::Transpose;
use crate::{check, contiguous};

/// Below this many elements, one launch without lines is quicker than a second for the odd ones.
const MIN_LEN_TO_SPLIT: usize = 1 << 14;
/// From this many, a tiled copy of a transposed input costs less than reading it against the grain.
const MIN_LEN_TO_TRANSPOSE: usize = 1 << 18;

/// Runs a kernel of your own over tensors of any layouts and types, as [`map`](crate::map) and
/// [`zip`](crate::zip) run theirs.
///
/// It broadcasts the inputs to the output's shape, orders the axes as the output's memory is, and
/// picks a line width. Odd lengths and offsets become further passes of width 1.
///
/// ```
/// use cubecl::prelude::*;
/// use cubecl::std::Elementwise;
/// use cubecl::std::layout::{View, ViewMut};
///
/// #[cube(launch)]
/// fn dequantize(codes: View<'_, i8>, scales: View<'_, f32>, mut output: ViewMut<'_, f32>) {
///     let at = ABSOLUTE_POS;
///     if at < output.len() {
///         output.write(at, codes.read(at).cast::<f32>() * scales.read(at));
///     }
/// }
///
/// # let client = cubecl::default_client()?;
/// let codes = TensorHandle::upload(&client, &[1i8, -2, 3, 4], &[2, 2])?;
/// let scales = TensorHandle::upload(&client, &[0.5f32, 2.0], &[2, 1])?;
/// let mut output = TensorHandle::empty(&client, DType::F32, &[2, 2])?;
/// Elementwise::new().run(&client, &[&codes, &scales], &mut output, |pass| {
///     let (codes, scales) = (pass.inputs[0].view(), pass.inputs[1].view());
///     dequantize::launch(&client, pass.grid, codes, scales, pass.output.view_mut())
/// })?;
/// assert_eq!(client.download(output.as_slice::<f32>()?)?, [0.5, -1.0, 6.0, 8.0]);
/// # Ok::<(), cubecl::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use = "nothing happens until `run`"]
pub struct Elementwise {
    line_width: Option<usize>,
    units_per_cube: Option<u32>,
    in_order: bool,
}

/// One launch of an [`Elementwise`] kernel.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pass<'a> {
    /// At least one unit for each line.
    pub grid: Grid,
    /// The inputs, in the order given.
    pub inputs: &'a [Operand],
    /// The output.
    pub output: &'a mut Operand,
    /// The number of elements that come before this pass's first.
    pub start: usize,
}

impl Elementwise {
    /// The plan that suits the tensors and the device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses lines of this width, from 1 to 16, in place of 16 bytes of the largest type.
    pub fn line_width(self, width: usize) -> Self {
        Self { line_width: Some(width), ..self }
    }

    /// Uses cubes of this many units.
    pub fn units_per_cube(self, units: u32) -> Self {
        Self { units_per_cube: Some(units), ..self }
    }

    /// Keeps the axes in their order, for a kernel that needs each element's index: line `i` then
    /// starts at element `pass.start + i * width`, a multiple of the width.
    pub fn in_order(self, is_on: bool) -> Self {
        Self { in_order: is_on, ..self }
    }

    /// Calls `launch` for each pass: at most three times, and never for an empty output.
    ///
    /// It is an error if an input does not broadcast to the output's shape, or if the output
    /// overlaps itself or an input.
    pub fn run(
        self,
        client: &ComputeClient,
        inputs: &[&TensorHandle],
        output: &mut TensorHandle,
        mut launch: impl FnMut(Pass<'_>) -> Result<()>,
    ) -> Result<()> {
        self.run_passes(client, inputs, output, &mut launch)
    }

    fn run_passes(
        self,
        client: &ComputeClient,
        inputs: &[&TensorHandle],
        output: &TensorHandle,
        launch: &mut dyn FnMut(Pass<'_>) -> Result<()>,
    ) -> Result<()> {
        check::writable(output, inputs)?;
        let mut order = SmallVec::<[usize; 6]>::from_iter(0..output.rank());
        if !self.in_order {
            order.sort_by_key(|&axis| Reverse(output.strides()[axis]));
        }
        let inputs = inputs.iter().map(|input| input.broadcast(output.shape())?.permute(&order));
        let mut inputs = inputs.collect::<Result<SmallVec<[_; 3]>>>()?;
        let output = output.permute(&order)?;
        for input in inputs.iter_mut().filter(|_| output.len() >= MIN_LEN_TO_TRANSPOSE) {
            if !input.overlaps_itself() && Transpose::plan(client.info(), input, &output).is_some()
            {
                *input = contiguous(client, input)?;
            }
        }

        let widths = inputs.iter().map(|input| max_line_width(input.dtype()));
        let width =
            self.line_width.unwrap_or(widths.fold(max_line_width(output.dtype()), Ord::min));
        if !(1..=Line::<u8>::MAX_SIZE).contains(&width) {
            return Err(Error::invalid_argument(
                "line_width",
                format!("{width} is not from 1 to 16"),
            ));
        }
        let units = self.units_per_cube.unwrap_or(client.info().limits.max_units_per_cube.min(256));

        let body = self.whole_lines(&output, width);
        let passes = [(body.clone(), width), (0..body.start, 1), (body.end..output.len(), 1)];
        for (elements, width) in passes.into_iter().filter(|(elements, _)| !elements.is_empty()) {
            let operand = |tensor| Operand::new(tensor, elements.clone(), width);
            launch(Pass {
                grid: Grid::linear(elements.len() / width).with_units_per_cube(units),
                inputs: &inputs.iter().map(operand).collect::<Result<SmallVec<[_; 3]>>>()?,
                output: &mut operand(&output)?,
                start: elements.start,
            })?;
        }
        Ok(())
    }

    /// The elements to take as lines, which start where the output's memory is aligned.
    fn whole_lines(self, output: &TensorHandle, width: usize) -> Range<usize> {
        let len = output.len();
        let can_align = !self.in_order && output.is_contiguous();
        let start =
            if can_align { ((width - output.offset() % width) % width).min(len) } else { 0 };
        let body = start..len - (len - start) % width;
        let is_worth_it = body.len() == len || len >= MIN_LEN_TO_SPLIT || self.line_width.is_some();
        if is_worth_it { body } else { 0..0 }
    }
}
