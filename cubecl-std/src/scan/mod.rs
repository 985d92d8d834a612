//! Running sums and other scans along an axis.
//!
//! Along the axis that is contiguous in the output, cubes scan tiles of each row ([`rows`]). Along
//! any other, and along short rows, each unit walks down a line of columns ([`columns`]).
//!
//! Either may cut the axis into pieces. A first pass then writes each piece's total, those are
//! scanned, and the last pass starts each piece from its carry. Where cubes can wait for each other,
//! tiles pass their totals on within one pass instead ([`relay`]).

mod columns;
mod overflow;
mod relay;
mod rows;

use core::any::TypeId;
use core::cmp::Reverse;
use core::marker::PhantomData;

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};

use self::overflow::Arithmetic;
use crate::elementwise::Domain;
use crate::layout::max_line_width;
use crate::{AnyNumber, Binary, check, ops};

/// A cube has nothing to share in a row this short.
const MAX_SHORT_ROW: usize = 32;

/// The value that a scan's operation leaves any other unchanged with.
///
/// A scan takes any associative [`Binary`] operation that has one. It need not be commutative.
#[cube]
pub trait Identity {
    /// How a running result of integers is checked for overflow.
    #[doc(hidden)]
    const ARITHMETIC: Option<Arithmetic> = None;

    /// The value, in the type that the scan accumulates in.
    fn identity<T: Numeric>(&self) -> T;
}

/// Applies a scan's operation. The user's keeps its own math mode.
#[cube]
fn apply<D: Domain, O: Binary<D>, T: AnyNumber>(operation: &O, a: Line<T>, b: Line<T>) -> Line<T> {
    if comptime!(TypeId::of::<O>() == TypeId::of::<ops::Add>()) {
        add(a, b)
    } else {
        operation.call(a, b)
    }
}

/// A scan chooses its own order of terms, so it need not pay wgpu's price for keeping one.
#[cube(fused_math)]
fn add<T: AnyNumber>(a: Line<T>, b: Line<T>) -> Line<T> {
    a + b
}

macro_rules! identities {
    ($($operation:ident $value:expr, $arithmetic:expr;)*) => {$(
        #[cube]
        impl Identity for ops::$operation {
            const ARITHMETIC: Option<Arithmetic> = $arithmetic;

            fn identity<T: Numeric>(&self) -> T {
                T::cast_from($value)
            }
        }
    )*};
}

// An infinity converts to an integer type's extreme.
identities! {
    Add 0.0f32, Some(Arithmetic::Add);
    Mul 1.0f32, Some(Arithmetic::Mul);
    Min f32::INFINITY, None;
    Max f32::NEG_INFINITY, None;
}

/// Each element combined with all those before it along an axis: with [`ops::Add`], a running sum.
pub fn scan<D: Domain, O: Binary<D> + Identity>(
    client: &ComputeClient,
    input: &TensorHandle,
    operation: impl Argument<O> + Copy,
    axis: usize,
) -> Result<TensorHandle> {
    Scan::new(operation, axis).run(client, input)
}

/// As [`scan`], leaving each element out of its own result.
pub fn exclusive_scan<D: Domain, O: Binary<D> + Identity>(
    client: &ComputeClient,
    input: &TensorHandle,
    operation: impl Argument<O> + Copy,
    axis: usize,
) -> Result<TensorHandle> {
    Scan::new(operation, axis).exclusive(true).run(client, input)
}

/// A scan with options.
///
/// The input can have any type, `bool` too. It is converted to the output's type and accumulated in
/// that, or in `f32` for a 16-bit float.
///
/// ```
/// use cubecl::prelude::*;
/// use cubecl::std::{Scan, download, ops};
///
/// # let client = cubecl::default_client()?;
/// let mask = TensorHandle::upload(&client, &[true, false, true, true], &[4])?;
/// let places = Scan::new(ops::Add, 0).exclusive(true).dtype(DType::U32).run(&client, &mask)?;
/// assert_eq!(download::<u32>(&client, &places)?, [0, 1, 1, 2]);
/// # Ok::<(), cubecl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing happens until `run` or `run_into`"]
pub struct Scan<A> {
    operation: A,
    axis: usize,
    dtype: Option<DType>,
    options: Options,
}

#[derive(Clone, Copy, Debug, Default)]
struct Options {
    is_exclusive: bool,
    is_multi_pass: bool,
    tile: Option<(u32, usize)>,
}

impl<A: Copy> Scan<A> {
    /// The scan that [`scan`] computes, with a plan that suits the device.
    pub fn new(operation: A, axis: usize) -> Self {
        Self { operation, axis, dtype: None, options: Options::default() }
    }

    /// Leaves each element out of its own result, so that the first is the identity.
    pub fn exclusive(mut self, is_on: bool) -> Self {
        self.options.is_exclusive = is_on;
        self
    }

    /// Gives the result this type, and not the input's. [`Scan::run_into`] takes it from the output.
    ///
    /// Integers wrap in a type that is named so. Otherwise a second pass checks a sum or a product,
    /// and one that overflows is a kernel panic.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// Lets no cube wait for another, even on a device that allows it.
    pub fn multi_pass(mut self, is_on: bool) -> Self {
        self.options.is_multi_pass = is_on;
        self
    }

    /// Scans long rows in cubes of `units` units, at least 2, that each hold 1 to 32 `lines`.
    pub fn tile(mut self, units: u32, lines: usize) -> Self {
        self.options.tile = Some((units, lines));
        self
    }

    /// The result, as a new contiguous tensor.
    pub fn run<D: Domain, O: Binary<D> + Identity>(
        &self,
        client: &ComputeClient,
        input: &TensorHandle,
    ) -> Result<TensorHandle>
    where
        A: Argument<O>,
    {
        let dtype = self.dtype.unwrap_or(input.dtype());
        let mut output = TensorHandle::empty(client, dtype, input.shape())?;
        self.run_into(client, input, &mut output)?;
        if let (Some(arithmetic), None) = (O::ARITHMETIC, self.dtype)
            && dtype.is_int()
            && !input.is_empty()
        {
            let is_exclusive = self.options.is_exclusive;
            overflow::check(client, input, &mut output, self.axis, arithmetic, is_exclusive)?;
        }
        Ok(output)
    }

    /// Writes the result to a tensor of the input's shape, with any strides.
    pub fn run_into<D: Domain, O: Binary<D> + Identity>(
        &self,
        client: &ComputeClient,
        input: &TensorHandle,
        output: &mut TensorHandle,
    ) -> Result<()>
    where
        A: Argument<O>,
    {
        let Self { operation, axis, dtype, options } = *self;
        check::axis(input, axis)?;
        check::output(output, dtype.unwrap_or(output.dtype()), input.shape(), &[input])?;
        D::check("output", output.dtype())?;
        if let Some((units, lines)) = options.tile
            && (units < 2 || !(1..=32).contains(&lines))
        {
            let message =
                format!("it has 2 or more units of 1 to 32 lines, not {units} of {lines}");
            return Err(Error::invalid_argument("tile", message));
        }
        if input.is_empty() {
            return Ok(());
        }

        let mut order = Vec::from_iter(0..input.rank());
        order.sort_by_key(|&axis| Reverse(output.strides()[axis]));
        let inner = order.iter().rev().take_while(|&&other| other != axis);
        let (len, columns) =
            (input.shape()[axis], inner.map(|&axis| input.shape()[axis]).product());
        let job = Job {
            client,
            input: input.permute(&order)?,
            output: output.permute(&order)?,
            len,
            operation,
            options,
            types: PhantomData,
        };
        if columns == 1 && len > MAX_SHORT_ROW { job.rows() } else { job.columns(columns) }
    }
}

/// A checked scan, with its tensors' axes in the order of the output's memory.
struct Job<'a, D, O, A> {
    client: &'a ComputeClient,
    input: TensorHandle,
    output: TensorHandle,
    /// The size of the axis.
    len: usize,
    operation: A,
    options: Options,
    types: PhantomData<fn(D, O)>,
}

impl<D: Domain, O: Binary<D> + Identity, A: Argument<O> + Copy> Job<'_, D, O, A> {
    /// The types of the input, the accumulator and the output.
    fn dtypes(&self) -> [DType; 3] {
        let output = self.output.dtype();
        let is_narrow = output.is_float() && output.size() < 4;
        [self.input.dtype(), if is_narrow { DType::F32 } else { output }, output]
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
        let mut totals = TensorHandle::empty(self.client, self.dtypes()[1], shape)?;
        write_totals(&mut totals)?;
        let scan = Scan { options: self.options, ..Scan::new(self.operation, 1) };
        scan.exclusive(true).dtype(totals.dtype()).run::<D, O>(self.client, &totals)
    }
}
