//! Scalars: numbers and `bool`.

use core::fmt::{Debug, Display};

use cubecl_ir::{Constant, DType, eval};
use cubecl_runtime::{bf16, e4m3, e5m2, f16};

use crate::launch::Launch;
use crate::lower::syntax::Operator;
use crate::lower::{Flow, Lowerer, Type, Value};
use crate::{CubeType, cube, mirror};

/// A Rust scalar type, some of which only become a [`DType`] at launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScalarType {
    Fixed(DType),
    Usize,
    Isize,
    /// These have no `DType`.
    Int128 {
        is_signed: bool,
    },
    /// The `#[define]` with this index: as it is (0), or the signed (1) or unsigned (2) integer of
    /// its size.
    Defined(usize, u8),
}

impl ScalarType {
    pub(crate) fn resolve(self, address: DType, defined: &[DType]) -> Option<DType> {
        match self {
            Self::Fixed(dtype) => Some(dtype),
            Self::Usize => Some(address),
            Self::Isize => Some(address.to_signed()),
            Self::Int128 { .. } => None,
            Self::Defined(index, 0) => defined.get(index).copied(),
            Self::Defined(index, 1) => defined.get(index).map(|dtype| dtype.to_signed()),
            Self::Defined(index, _) => defined.get(index).map(|dtype| dtype.to_unsigned()),
        }
    }
}

/// The hidden side of [`Element`], which also seals it.
pub trait Scalar: Copy {
    const TYPE: ScalarType;

    fn to_constant(self) -> Constant;

    /// Converts as `as` does.
    fn from_constant(constant: Constant) -> Self;

    /// `self as T`, also for the types that no `Constant` holds.
    fn convert<T: Scalar>(self) -> T {
        T::from_constant(self.to_constant())
    }

    fn from_int128(bits: u128, is_signed: bool) -> Self {
        Self::from_constant(mirror::number::int128::narrowed(bits, is_signed, Self::TYPE))
    }
}

/// Lowers each operator that another crate defines for one of its types.
pub type Overload = fn(&mut Lowerer, Operator, &[Value]) -> Flow;

/// A type whose operators the lowering knows: scalars, lines, other crates' numbers, and references
/// to them. No user can implement an operator between two of these.
pub trait Builtin {
    /// Whether this is `usize`.
    const IS_ADDRESS: bool = false;
    /// What lowers an operator with this type on the left, or with a scalar there and this on the right.
    const OVERLOAD: Option<Overload> = None;
}

impl<T: Builtin> Builtin for &T {
    const IS_ADDRESS: bool = T::IS_ADDRESS;
    const OVERLOAD: Option<Overload> = T::OVERLOAD;
}

/// A line of `Self` can be combined with a scalar `S`, which is converted first.
#[diagnostic::on_unimplemented(message = "a line of `{Self}` cannot be combined with a `{S}`")]
pub trait Accepts<S> {}

/// A scalar: `bool`, an integer, `e4m3`, `e5m2`, `f16`, `bf16`, `f32` or `f64`.
#[cube(builtin)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a scalar that kernels have",
    note = "kernels have `bool`, integers, `e4m3`, `e5m2`, `f16`, `bf16`, `f32` and `f64`"
)]
pub trait Element:
    CubeType
    + Copy
    + Default
    + Debug
    + Display
    + PartialEq
    + PartialOrd
    + Send
    + Sync
    + 'static
    + Scalar
    + Builtin
    + Accepts<Self>
    + mirror::bounds::Clone
    + mirror::bounds::Default
    + mirror::bounds::PartialEq
    + mirror::bounds::PartialOrd
{
    /// Converts as `as` does. Anything but zero is `true`. A conversion to a float rounds once, and
    /// one to an 8-bit float saturates.
    fn cast_from<S: Element>(value: S) -> Self {
        intrinsic!(|cx, args| cx.convert(&args[0], Self::TYPE), Scalar::convert(value))
    }
}

/// A host scalar in the kernel. The extremes of `usize` and `isize` are those of the device.
fn scalar_to_kernel(host: Constant, ty: ScalarType, cx: &mut Lowerer) -> Flow {
    let ty = cx.dtype(ty)?;
    let narrowed = eval::cast(host, ty);
    Ok(match host {
        _ if host.ty() == ty || narrowed.to_int() == host.to_int() => narrowed,
        _ if host == Constant::max(host.ty()) => Constant::max(ty),
        _ if host == Constant::min(host.ty()) => Constant::min(ty),
        _ => {
            return cx.refuse(format!(
                "{} does not fit the 32-bit `usize` of this device",
                host.to_int()
            ));
        }
    }
    .into())
}

macro_rules! elements {
    ($($ty:ident: $scalar:expr, $dtype:ident, $to_bits:expr, $from_bits:expr;)*) => {$(
        impl Scalar for $ty {
            const TYPE: ScalarType = $scalar;

            #[inline]
            fn to_constant(self) -> Constant {
                let to_bits: fn(Self) -> u64 = $to_bits;
                Constant::from_bits(DType::$dtype, to_bits(self))
            }

            #[inline]
            fn from_constant(constant: Constant) -> Self {
                let from_bits: fn(u64) -> Self = $from_bits;
                from_bits(eval::cast(constant, DType::$dtype).bits())
            }
        }

        impl Builtin for $ty {
            const IS_ADDRESS: bool = matches!(Self::TYPE, ScalarType::Usize);
        }

        impl Accepts<Self> for $ty {}

        #[cube(builtin)]
        impl Element for $ty {}

        impl CubeType for $ty {
            fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
                scalar_to_kernel(self.to_constant(), Self::TYPE, cx)
            }

            #[inline]
            fn distinguish<'a>(&'a self, launch: &mut Launch<'a>) {
                launch.identify(self.to_constant().bits());
            }

            fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
                cx.known(value, "this value").map(Self::from_constant)
            }

            fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
                describe::<Self>(cx, in_buffer).map(Type::Scalar)
            }
        }
    )*};
}

/// The type of a scalar in memory.
pub(crate) fn describe<T: Scalar>(cx: &Lowerer, in_buffer: bool) -> Flow<DType> {
    if in_buffer && matches!(T::TYPE, ScalarType::Usize | ScalarType::Isize) {
        return cx.refuse("`usize` and `isize` differ in size between devices, so buffers cannot hold them; use `u32` or `u64`");
    }
    cx.dtype(T::TYPE)
}

use ScalarType::Fixed;

elements! {
    bool: Fixed(DType::Bool), Bool, u64::from, |bits| bits != 0;
    i8: Fixed(DType::I8), I8, |x| x as u64, |bits| bits as Self;
    i16: Fixed(DType::I16), I16, |x| x as u64, |bits| bits as Self;
    i32: Fixed(DType::I32), I32, |x| x as u64, |bits| bits as Self;
    i64: Fixed(DType::I64), I64, |x| x as u64, |bits| bits as Self;
    isize: ScalarType::Isize, I64, |x| x as u64, |bits| bits as Self;
    u8: Fixed(DType::U8), U8, u64::from, |bits| bits as Self;
    u16: Fixed(DType::U16), U16, u64::from, |bits| bits as Self;
    u32: Fixed(DType::U32), U32, u64::from, |bits| bits as Self;
    u64: Fixed(DType::U64), U64, |x| x, |bits| bits;
    usize: ScalarType::Usize, U64, |x| x as u64, |bits| bits as Self;
    e4m3: Fixed(DType::E4M3), E4M3, |x| x.to_bits().into(), |bits| Self::from_bits(bits as u8);
    e5m2: Fixed(DType::E5M2), E5M2, |x| x.to_bits().into(), |bits| Self::from_bits(bits as u8);
    f16: Fixed(DType::F16), F16, |x| x.to_bits().into(), |bits| Self::from_bits(bits as u16);
    bf16: Fixed(DType::BF16), BF16, |x| x.to_bits().into(), |bits| Self::from_bits(bits as u16);
    f32: Fixed(DType::F32), F32, |x| x.to_bits().into(), |bits| Self::from_bits(bits as u32);
    f64: Fixed(DType::F64), F64, Self::to_bits, Self::from_bits;
}
