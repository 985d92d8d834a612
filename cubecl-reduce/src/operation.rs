//! The built-in operations, and the types that they work in.

use core::marker::PhantomData;

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::{Error, Result, TensorElement};

use crate::Reduction;
use crate::builtin::{End, Find, Fold, Folding, LogSumExp, Logic, Variance};
use crate::kernel::Job;
use crate::overflow::{CheckedProduct, CheckedSum, FloatMean, IntMean, Whole};

/// A built-in reduction, of any element type.
///
/// Unless it says otherwise, the result has the input's type, a NaN among the elements makes it
/// NaN, and 16-bit floats are accumulated in `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// The sum, or 0. Integers and `bool` give at least 32 bits, or 64 from 2³² elements on. A sum
    /// that this type cannot hold is a kernel panic, unless [`dtype`](crate::Reduce::dtype) named it.
    Sum,
    /// The product, or 1. Its type and its overflow are as for [`Op::Sum`].
    Product,
    /// The mean, or NaN. Integers are summed exactly, and give `f32`.
    Mean,
    /// The least element. It is an error if there is none.
    Min,
    /// The greatest element. It is an error if there is none.
    Max,
    /// The greatest magnitude, which is unsigned for integers. It is an error if there is none.
    MaxAbs,
    /// As [`Op::ArgMax`], for the least element.
    ArgMin,
    /// The index of the first NaN, or else of the first greatest element. It is an error if there
    /// is none. The index counts over the reduced axes, and is a `u32`, or a `u64` if it must be.
    ArgMax,
    /// Whether any element is not zero, as a `bool`.
    Any,
    /// Whether no element is zero, as a `bool`.
    All,
    /// The squared deviations from the mean, summed and divided by `len - correction`, or by 0 if
    /// that is negative. Integers give `f32`.
    Variance {
        /// 0 for a population, and 1 for a sample.
        correction: usize,
    },
    /// `ln(sum(exp(x)))` without overflow, or −∞. Integers give `f32`.
    LogSumExp,
}

/// An [`Op`], or a [`Reduction`] that is `#[cube(launch)]` and `Clone`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a reduction",
    note = "pass an `Op`, or a struct that implements `Reduction` and has `#[cube(launch)]` and \
            `#[derive(Clone)]`"
)]
pub trait Operation: Sealed {}

impl Operation for Op {}
impl<R: Reduction + Argument<R> + Clone> Operation for R {}

pub trait Sealed {
    /// The result's type for `len` elements each, which is `chosen` if that suits.
    fn result_type(&self, input: DType, len: usize, chosen: Option<DType>) -> Result<DType>;

    fn run(&self, job: Job<'_>) -> Result<()>;
}

impl<R: Reduction + Argument<R> + Clone> Sealed for R {
    fn result_type(&self, _: DType, _: usize, chosen: Option<DType>) -> Result<DType> {
        Ok(chosen.unwrap_or(<R::Output as TensorElement>::DTYPE))
    }

    fn run(&self, job: Job<'_>) -> Result<()> {
        job.run(self)
    }
}

/// The integer type of 32 or 64 bits that holds this size, and has the sign of `like`.
fn widened(like: DType, size: usize) -> DType {
    let unsigned = if size > 4 { DType::U64 } else { DType::U32 };
    if like.is_signed_int() { unsigned.to_signed() } else { unsigned }
}

fn holds_indices(dtype: DType, len: usize) -> bool {
    let bits = dtype.bits() - u32::from(dtype.is_signed_int());
    dtype.is_int() && len as u128 <= 1 << bits
}

/// The size of the integers in which a sum of `len` elements can count how often it wraps.
fn sum_size(input: DType, len: usize) -> usize {
    if u32::try_from(len).is_ok() { input.size() } else { 8 }
}

/// Whether `result` holds every sum of `len` elements of `input`, which has the same sign.
fn holds_sums(result: DType, input: DType, len: usize) -> bool {
    let bits = if input == DType::Bool { 1 } else { input.bits() };
    (len as u128) << bits <= 1 << result.bits()
}

impl Op {
    fn default_type(self, input: DType, len: usize) -> DType {
        match self {
            Self::Any | Self::All => DType::Bool,
            Self::ArgMin | Self::ArgMax if holds_indices(DType::U32, len) => DType::U32,
            Self::ArgMin | Self::ArgMax => DType::U64,
            _ if input.is_float() => input,
            Self::Sum | Self::Product => widened(input, sum_size(input, len)),
            Self::Mean | Self::Variance { .. } | Self::LogSumExp => DType::F32,
            Self::MaxAbs if input.is_int() => input.to_unsigned(),
            Self::Min | Self::Max | Self::MaxAbs => input,
        }
    }

    /// The type that elements are converted to.
    fn working_type(self, input: DType, result: DType) -> DType {
        let size = input.size().max(result.size());
        match self {
            // The result is an index, of which the state has room for 64 bits if the value does.
            Self::ArgMin | Self::ArgMax if input.is_float() && result.size() > 4 => DType::F64,
            _ if [input, result].contains(&DType::F64) => DType::F64,
            _ if input.is_float() || result.is_float() => DType::F32,
            _ => widened(input, size),
        }
    }

    fn find(end: End, working: DType, job: Job<'_>) -> Result<()> {
        match working {
            DType::F32 => job.run(&Find::<f32, u32>(end, PhantomData)),
            DType::I32 => job.run(&Find::<i32, u32>(end, PhantomData)),
            DType::U32 => job.run(&Find::<u32, u32>(end, PhantomData)),
            DType::F64 => job.run(&Find::<f64, u64>(end, PhantomData)),
            DType::I64 => job.run(&Find::<i64, u64>(end, PhantomData)),
            _ => job.run(&Find::<u64, u64>(end, PhantomData)),
        }
    }

    /// A sum, product or mean of integers that does not wrap.
    fn exact(self, job: Job<'_>) -> Result<()> {
        let input = job.input.dtype();
        match widened(input, sum_size(input, job.len())) {
            DType::I32 => self.exact_in::<i32>(job),
            DType::U32 => self.exact_in::<u32>(job),
            DType::I64 => self.exact_in::<i64>(job),
            _ => self.exact_in::<u64>(job),
        }
    }

    fn exact_in<I: Whole>(self, job: Job<'_>) -> Result<()> {
        match self {
            Self::Sum => job.run(&CheckedSum::<I>(PhantomData)),
            Self::Product => job.run(&CheckedProduct::<I>(PhantomData)),
            _ if job.output.dtype() == DType::F64 => job.run(&IntMean::<I, f64>(PhantomData)),
            _ => job.run(&IntMean::<I, f32>(PhantomData)),
        }
    }

    fn fold(folding: Folding, working: DType, job: Job<'_>) -> Result<()> {
        match working {
            DType::F32 => job.run(&Fold::<f32>(folding, PhantomData)),
            DType::I32 => job.run(&Fold::<i32>(folding, PhantomData)),
            DType::U32 => job.run(&Fold::<u32>(folding, PhantomData)),
            DType::F64 => job.run(&Fold::<f64>(folding, PhantomData)),
            DType::I64 => job.run(&Fold::<i64>(folding, PhantomData)),
            _ => job.run(&Fold::<u64>(folding, PhantomData)),
        }
    }
}

impl Sealed for Op {
    fn result_type(&self, input: DType, len: usize, chosen: Option<DType>) -> Result<DType> {
        let is_index = matches!(self, Self::ArgMin | Self::ArgMax);
        if len == 0 && (is_index || matches!(self, Self::Min | Self::Max | Self::MaxAbs)) {
            let message = format!("they hold 0 elements, of which there is no {self:?}");
            return Err(Error::invalid_argument("axes", message));
        }
        let default = self.default_type(input, len);
        let chosen = chosen.unwrap_or(default);
        let (suits, kind) = match default {
            _ if is_index => (holds_indices(chosen, len), "an integer type that holds each index"),
            _ if matches!(self, Self::Any | Self::All) => (true, ""),
            _ if default.is_float() => (chosen.is_float(), "a float"),
            _ => (chosen == default || chosen != DType::Bool, "a number"),
        };
        if suits {
            return Ok(chosen);
        }
        let message = format!("{self:?} of {len} {input} gives {kind}, and {chosen} is none");
        Err(Error::invalid_argument("dtype", message))
    }

    fn run(&self, job: Job<'_>) -> Result<()> {
        let input = job.input.dtype();
        let result = match self {
            // A wide index is made from a narrow one where that is enough.
            Self::ArgMin | Self::ArgMax => self.default_type(input, job.len()),
            _ => job.output.dtype(),
        };
        let working = self.working_type(input, result);
        let is_double = working == DType::F64;
        let must_fit = !input.is_float() && !job.is_dtype_named;
        match *self {
            Self::Sum if must_fit && !holds_sums(result, input, job.len()) => self.exact(job),
            Self::Sum => Self::fold(Folding::Sum, working, job),
            Self::Product if must_fit => self.exact(job),
            Self::Product => Self::fold(Folding::Product, working, job),
            Self::Mean if !input.is_float() => self.exact(job),
            Self::Mean if is_double => job.run(&FloatMean::<f64>(PhantomData)),
            Self::Mean => job.run(&FloatMean::<f32>(PhantomData)),
            Self::Min => Self::fold(Folding::Extreme(End::Least), working, job),
            Self::MaxAbs if working.is_float() || working.is_signed_int() => {
                Self::fold(Folding::MaxAbs, working, job)
            }
            Self::Max | Self::MaxAbs => Self::fold(Folding::Extreme(End::Greatest), working, job),
            Self::ArgMin => Self::find(End::Least, working, job),
            Self::ArgMax => Self::find(End::Greatest, working, job),
            Self::Any | Self::All => job.run(&Logic { sought: *self == Self::Any }),
            Self::Variance { correction } => {
                let correction = correction.min(job.len());
                match is_double {
                    true => job.run(&Variance::<f64> { correction, float: PhantomData }),
                    false => job.run(&Variance::<f32> { correction, float: PhantomData }),
                }
            }
            Self::LogSumExp if is_double => job.run(&LogSumExp::<f64>(PhantomData)),
            Self::LogSumExp => job.run(&LogSumExp::<f32>(PhantomData)),
        }
    }
}
