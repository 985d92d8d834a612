//! Running sums and other scans along an axis.
//!
//! Along the axis that is contiguous in the output, cubes scan tiles of each row ([`rows`]). Along
//! any other, and along short rows, each unit walks down a line of columns ([`columns`]).
//!
//! Either may cut the axis into pieces. A first pass then writes each piece's total, those are
//! scanned, and the last pass starts each piece from its carry. Where cubes can wait for each other,
//! tiles pass their totals on within one pass instead ([`relay`]).

mod columns;
mod relay;
mod rows;

use core::cmp::Reverse;
use core::marker::PhantomData;

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};

use crate::elementwise::Domain;
use crate::layout::max_line_width;
use crate::{Binary, check, ops};

/// A cube has nothing to share in a row this short.
const MAX_SHORT_ROW: usize = 32;

/// The value that a scan's operation leaves any other unchanged with.
///
/// A scan takes any associative [`Binary`] operation that has one. It need not be commutative.
#[cube]
pub trait Identity {
    /// The value, in the type that the scan accumulates in.
    fn identity<T: Numeric>(&self) -> T;
}

macro_rules! identities {
    ($($operation:ident $value:expr;)*) => {$(
        #[cube]
        impl Identity for ops::$operation {
            fn identity<T: Numeric>(&self) -> T {
                T::cast_from($value)
            }
        }
    )*};
}

// An infinity converts to an integer type's extreme.
identities!(Add 0.0f32; Mul 1.0f32; Min f32::INFINITY; Max f32::NEG_INFINITY;);

/// How [`scan_into`] scans. The default is an inclusive scan, with a plan that suits the device.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScanOptions {
    is_exclusive: bool,
    is_multi_pass: bool,
    tile: Option<(u32, usize)>,
}

impl ScanOptions {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves each element out of its own result, so that the first is the identity.
    #[must_use]
    pub fn exclusive(self) -> Self {
        Self { is_exclusive: true, ..self }
    }

    /// Lets no cube wait for another, even on a device that allows it.
    #[must_use]
    pub fn multi_pass(self) -> Self {
        Self { is_multi_pass: true, ..self }
    }

    /// Scans long rows in cubes of `units` units, at least 2, that each hold 1 to 32 `lines`.
    #[must_use]
    pub fn tile(self, units: u32, lines: usize) -> Self {
        Self { tile: Some((units, lines)), ..self }
    }
}

/// Each element combined with all those before it along an axis: with [`ops::Add`], a running sum.
pub fn scan<D: Domain, O: Binary<D> + Identity>(
    client: &ComputeClient,
    input: &TensorHandle,
    axis: usize,
    operation: impl Argument<O> + Copy,
) -> Result<TensorHandle> {
    let mut output = TensorHandle::empty(client, input.dtype(), input.shape())?;
    scan_into(client, input, &mut output, axis, operation, ScanOptions::new())?;
    Ok(output)
}

/// As [`scan`], leaving each element out of its own result.
pub fn exclusive_scan<D: Domain, O: Binary<D> + Identity>(
    client: &ComputeClient,
    input: &TensorHandle,
    axis: usize,
    operation: impl Argument<O> + Copy,
) -> Result<TensorHandle> {
    let mut output = TensorHandle::empty(client, input.dtype(), input.shape())?;
    scan_into(client, input, &mut output, axis, operation, ScanOptions::new().exclusive())?;
    Ok(output)
}

/// [`scan`] into a tensor of the input's shape.
///
/// The input can have any type, `bool` too. It is converted to the output's type and accumulated in
/// that, or in `f32` for a 16-bit float.
pub fn scan_into<D: Domain, O: Binary<D> + Identity>(
    client: &ComputeClient,
    input: &TensorHandle,
    output: &mut TensorHandle,
    axis: usize,
    operation: impl Argument<O> + Copy,
    options: ScanOptions,
) -> Result<()> {
    check::axis(input, axis)?;
    check::output(output, output.dtype(), input.shape(), &[input])?;
    D::check("output", output.dtype())?;
    if let Some((units, lines)) = options.tile
        && (units < 2 || !(1..=32).contains(&lines))
    {
        let message =
            format!("a tile has 2 or more units of 1 to 32 lines, not {units} of {lines}");
        return Err(Error::invalid_argument("options", message));
    }
    if input.is_empty() {
        return Ok(());
    }

    let mut order = Vec::from_iter(0..input.rank());
    order.sort_by_key(|&axis| Reverse(output.strides()[axis]));
    let inner = order.iter().rev().take_while(|&&other| other != axis);
    let (len, columns) = (input.shape()[axis], inner.map(|&axis| input.shape()[axis]).product());
    let scan = Scan {
        client,
        input: input.permute(&order)?,
        output: output.permute(&order)?,
        len,
        operation,
        options,
        types: PhantomData,
    };
    if columns == 1 && len > MAX_SHORT_ROW { scan.rows() } else { scan.columns(columns) }
}

/// A checked scan, with its tensors' axes in the order of the output's memory.
struct Scan<'a, D, O, A> {
    client: &'a ComputeClient,
    input: TensorHandle,
    output: TensorHandle,
    /// The size of the axis.
    len: usize,
    operation: A,
    options: ScanOptions,
    types: PhantomData<fn(D, O)>,
}

impl<D: Domain, O: Binary<D> + Identity, A: Argument<O> + Copy> Scan<'_, D, O, A> {
    /// The types of the input, the accumulator and the output.
    fn dtypes(&self) -> [DType; 3] {
        let output = self.output.dtype();
        let is_half = matches!(output, DType::F16 | DType::BF16);
        [self.input.dtype(), if is_half { DType::F32 } else { output }, output]
    }

    /// The widest lines that divide a run of elements.
    fn width(&self, run: usize) -> usize {
        let widths = max_line_width(self.input.dtype()) | max_line_width(self.output.dtype());
        1 << (run | widths).trailing_zeros()
    }

    /// What each piece starts from. The shape's axis 1 counts the pieces, and `write_totals` is the
    /// first pass.
    fn carries(
        &self,
        shape: &[usize],
        write_totals: impl FnOnce(&mut TensorHandle) -> Result<()>,
    ) -> Result<TensorHandle> {
        let empty = || TensorHandle::empty(self.client, self.dtypes()[1], shape);
        let (mut totals, mut carries) = (empty()?, empty()?);
        write_totals(&mut totals)?;
        let options = self.options.exclusive();
        scan_into::<D, O>(self.client, &totals, &mut carries, 1, self.operation, options)?;
        Ok(carries)
    }
}
