//! The traits for code that is generic over numbers.
//!
//! Their methods are written once, in the language, and serve the host and every device. They also
//! stand for std's inherent methods of the same names in kernels.

mod defined;
mod float;
mod int;
pub(crate) mod int128;

use core::iter::{Product, Sum};
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Rem, RemAssign, Sub, SubAssign};

use cubecl_ir::{Binary, Unary, eval};
use cubecl_runtime::{e4m3, e5m2};
pub use defined::Defined;
pub use float::{Float, ImportFloat, InherentFloat};
pub use int::{ImportInt, InherentInt, Int};

use crate::{Element, cube, mirror, select};

/// An integer or a float.
///
/// Beside these methods it has `min`, `max` and `clamp`, as the primitive types do.
#[cube(builtin, decoys = ImportNumeric, inherent = InherentNumeric)]
pub trait Numeric:
    Element
    + Extremes
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
    + Sum
    + Product
    + mirror::bounds::Add
    + mirror::bounds::Sub
    + mirror::bounds::Mul
    + mirror::bounds::Div
    + mirror::bounds::Rem
    + mirror::bounds::AddAssign
    + mirror::bounds::SubAssign
    + mirror::bounds::MulAssign
    + mirror::bounds::DivAssign
    + mirror::bounds::RemAssign
{
    /// 0
    const ZERO: Self;
    /// 1
    const ONE: Self;
    /// The lowest finite value.
    const MIN: Self;
    /// The highest finite value.
    const MAX: Self;

    /// `value as Self`
    fn from_int(value: i64) -> Self {
        Self::cast_from(value)
    }

    /// The lowest finite value.
    fn min_value() -> Self {
        Self::MIN
    }

    /// The highest finite value.
    fn max_value() -> Self {
        Self::MAX
    }

    /// The magnitude. A signed integer's `MIN` stays as it is.
    fn abs(self) -> Self {
        intrinsic!(|cx, args| cx.unary(Unary::Abs, args), on_host(Unary::Abs, self))
    }
}

/// The methods that would clash with `Ord`'s if they were in the prelude. Generic code finds them
/// through its bound.
#[cube(builtin)]
pub trait Extremes: Element {
    /// The lesser. A NaN is ignored.
    fn min(self, other: Self) -> Self {
        intrinsic!(|cx, args| cx.binary(Binary::Min, args), on_host_with(Binary::Min, self, other))
    }

    /// The greater. A NaN is ignored.
    fn max(self, other: Self) -> Self {
        intrinsic!(|cx, args| cx.binary(Binary::Max, args), on_host_with(Binary::Max, self, other))
    }

    /// The nearest value from `min` to `max`. A NaN stays.
    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max, "min > max, or either was NaN. min = {min:?}, max = {max:?}");
        clamped(self, min, max)
    }
}

/// A NaN has a test of its own, as in fused math a wgpu driver may turn a comparison and a select
/// into `min` or `max`.
#[cube(builtin)]
#[allow(clippy::eq_op)]
fn clamped<T: Element>(x: T, min: T, max: T) -> T {
    select(x != x, x, select(x < min, min, select(x > max, max, x)))
}

fn on_host<T: Element, R: Element>(op: Unary, x: T) -> R {
    R::from_constant(eval::unary(op, x.to_constant()))
}

fn on_host_with<T: Element, U: Element>(op: Binary, a: T, b: U) -> T {
    T::from_constant(eval::binary(op, a.to_constant(), b.to_constant()))
}

/// Whether a value is known while lowering, so that a loop over it can be unrolled.
#[cube(builtin)]
fn is_constant<T: Element>(value: T) -> bool {
    intrinsic!(|_, args| Ok(args[0].constant().is_some().into()), false)
}

/// `base` to a power, by squaring.
#[cube(builtin)]
pub(super) fn power<T: Copy>(
    one: T,
    mut base: T,
    mut exponent: u32,
    mut multiply: impl FnMut(T, T) -> T,
) -> T {
    let mut result = one;
    #[unroll(is_constant(exponent))]
    for _ in 0..32 {
        if exponent & 1 == 1 {
            result = multiply(result, base);
        }
        exponent >>= 1;
        if exponent == 0 {
            break;
        }
        base = multiply(base, base);
    }
    result
}

macro_rules! numeric {
    ($($ty:ty: $zero:expr, $one:expr;)*) => {$(
        #[cube(builtin)]
        impl Numeric for $ty {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const MIN: Self = <$ty>::MIN;
            const MAX: Self = <$ty>::MAX;
        }

        #[cube(builtin)]
        impl Extremes for $ty {}
    )*};
}

numeric! {
    i8: 0, 1; i16: 0, 1; i32: 0, 1; i64: 0, 1; isize: 0, 1;
    u8: 0, 1; u16: 0, 1; u32: 0, 1; u64: 0, 1; usize: 0, 1;
    f32: 0.0, 1.0; f64: 0.0, 1.0;
    e4m3: e4m3::ZERO, e4m3::ONE;
    e5m2: e5m2::ZERO, e5m2::ONE;
    half::f16: half::f16::ZERO, half::f16::ONE;
    half::bf16: half::bf16::ZERO, half::bf16::ONE;
}
