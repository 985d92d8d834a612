//! The methods of scalars that `Int` and `Float` do not have.

use core::cmp::Ordering;
use core::num::FpCategory;

use cubecl_ir::DType;
use cubecl_runtime::{bf16, e4m3, e5m2, f16};

use crate::lower::{Flow, Kind, Lowerer, Type, Value};
use crate::mirror::number::Extremes;
use crate::{Element, Float, Int, cube, select};

#[cube(extension = BoolMethods: Sized)]
impl bool {
    fn then<T, F: FnOnce() -> T>(self, value: F) -> Option<T> {
        if self { Some(value()) } else { None }
    }

    fn then_some<T>(self, value: T) -> Option<T> {
        intrinsic!(|cx, args| Ok(Value::some_if(cx.scalar(&args[0])?, args[1].clone())))
    }
}

/// Generic code cannot name this. There the host finds these methods only in a user's own trait.
pub trait ConcreteFloat: Float {}

impl<H: Narrow + Float> ConcreteFloat for H {}

impl ConcreteFloat for f32 {}

impl ConcreteFloat for f64 {}

#[cube(inherent = InherentConcreteFloat, extension = FloatMethods: Sized)]
impl<F: ConcreteFloat> F {
    fn min(self, other: Self) -> Self {
        <F as Extremes>::min(self, other)
    }

    fn max(self, other: Self) -> Self {
        <F as Extremes>::max(self, other)
    }

    fn clamp(self, min: Self, max: Self) -> Self {
        <F as Extremes>::clamp(self, min, max)
    }

    fn total_cmp(&self, other: &Self) -> Ordering {
        let key =
            |x: F| select(x.is_sign_negative(), !x.to_bits(), x.to_bits() | !(F::Bits::MAX >> 1));
        key(*self).partial_cmp(&key(*other)).unwrap_or(Ordering::Equal)
    }
}

/// `f32` and `f64`, which have more methods than `f16`.
pub trait StdFloat: ConcreteFloat {}

impl StdFloat for f32 {}

impl StdFloat for f64 {}

#[cube(inherent = InherentStdFloat, extension = StdFloatMethods: Sized)]
impl<F: StdFloat> F {
    fn next_up(self) -> Self {
        let bits = self.to_bits();
        let next = select(
            self.is_sign_negative(),
            bits.wrapping_sub(F::Bits::ONE),
            bits.wrapping_add(F::Bits::ONE),
        );
        let next = select(bits << 1 == F::Bits::ZERO, F::Bits::ONE, next);
        select(self.is_nan() | (self == F::INFINITY), self, F::from_bits(next))
    }

    fn next_down(self) -> Self {
        -(-self).next_up()
    }

    /// The bits tell zero from a subnormal number, as a comparison may not.
    fn classify(self) -> FpCategory {
        let small = select(self.is_subnormal(), FpCategory::Subnormal, FpCategory::Zero);
        let finite = select(self.is_normal(), FpCategory::Normal, small);
        select(
            self.is_nan(),
            FpCategory::Nan,
            select(self.is_infinite(), FpCategory::Infinite, finite),
        )
    }

    fn to_int_unchecked<I: Int>(self) -> I {
        I::cast_from(self)
    }
}

/// The floats that are narrower than `f32`.
pub trait Narrow: Element {}

impl Narrow for e4m3 {}

impl Narrow for e5m2 {}

impl Narrow for f16 {}

impl Narrow for bf16 {}

#[cube(extension = NarrowMethods: Sized)]
impl<H: Narrow> H {
    fn from_f32(value: f32) -> Self {
        H::cast_from(value)
    }

    fn to_f32(self) -> f32 {
        f32::cast_from(self)
    }

    fn to_f64(self) -> f64 {
        f64::cast_from(self)
    }
}

/// `e4m3` and `e5m2`. The `half` crate's `from_f64` may round twice, so kernels have none for its types.
pub trait Fp8: Element {}

impl Fp8 for e4m3 {}

impl Fp8 for e5m2 {}

#[cube(extension = Fp8Methods: Sized)]
impl<F: Fp8> F {
    fn from_f64(value: f64) -> Self {
        F::cast_from(value)
    }
}

/// A number of this many bytes.
pub trait Bytes<const N: usize>: Element {}

macro_rules! bytes {
    ($($ty:ident)*) => {$(impl Bytes<{ size_of::<$ty>() }> for $ty {})*};
}

bytes!(i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f16 bf16 f32 f64);

fn byte_array<T>() -> Type {
    Type::Array(size_of::<T>(), 1, Box::new(Type::Scalar(DType::U8)))
}

fn to_bytes<T: Element>(cx: &mut Lowerer, number: &Value, is_big_endian: bool) -> Flow {
    let array = cx.transmute(number, &T::describe(cx, false)?, &byte_array::<T>())?;
    let mut bytes = array.parts().to_vec();
    if is_big_endian {
        bytes.reverse();
    }
    Ok(Value::node(Kind::Array, bytes))
}

fn from_bytes<T: Element>(cx: &mut Lowerer, array: &Value, is_big_endian: bool) -> Flow {
    let mut bytes = array.parts().to_vec();
    if is_big_endian {
        bytes.reverse();
    }
    cx.transmute(&Value::node(Kind::Array, bytes), &byte_array::<T>(), &T::describe(cx, false)?)
}

#[cube(inherent = InherentBytes, extension = ByteMethods<const N: usize>: Sized)]
impl<T: Bytes<N>, const N: usize> T {
    fn to_le_bytes(self) -> [u8; N] {
        intrinsic!(|cx, args| to_bytes::<T>(cx, &args[0], false))
    }

    fn to_be_bytes(self) -> [u8; N] {
        intrinsic!(|cx, args| to_bytes::<T>(cx, &args[0], true))
    }

    fn to_ne_bytes(self) -> [u8; N] {
        intrinsic!(|cx, args| to_bytes::<T>(cx, &args[0], false))
    }

    fn from_ne_bytes(bytes: [u8; N]) -> Self {
        intrinsic!(|cx, args| from_bytes::<T>(cx, &args[0], false))
    }

    fn from_le_bytes(bytes: [u8; N]) -> Self {
        intrinsic!(|cx, args| from_bytes::<T>(cx, &args[0], false))
    }

    fn from_be_bytes(bytes: [u8; N]) -> Self {
        intrinsic!(|cx, args| from_bytes::<T>(cx, &args[0], true))
    }
}
