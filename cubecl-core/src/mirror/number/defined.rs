//! The type that stands in for one that `#[define]` chooses at launch.

use core::cmp::Ordering;
use core::fmt;
use core::iter::{Product, Sum};
use core::ops;

use cubecl_ir::{Constant, DType, eval};

use super::{Extremes, Float, Int, Numeric};
use crate::lower::{Flow, Lowerer, Type, Value};
use crate::mirror::element::{Accepts, Builtin, Scalar, ScalarType};
use crate::{CubeType, Element, cube};

/// The `INDEX`th defined type, or an integer of its size: see `ScalarType::Defined`.
///
/// On the host its values can be named, converted and compared, but arithmetic would need the type.
#[derive(Clone, Copy, Debug)]
pub struct Defined<const INDEX: usize, const SIGN: u8 = 0>(Symbol);

#[derive(Clone, Copy, Debug)]
enum Symbol {
    Exact(Constant),
    Min,
    Max,
    Epsilon,
    MinPositive,
}

fn needs_the_type() -> ! {
    panic!("`comptime!` cannot compute with a `#[define]` type; compute outside it, or in `f64`")
}

impl<const INDEX: usize, const SIGN: u8> Defined<INDEX, SIGN> {
    const fn exact(value: f64) -> Self {
        Self(Symbol::Exact(Constant::from_bits(DType::F64, value.to_bits())))
    }
}

impl<const INDEX: usize, const SIGN: u8> Scalar for Defined<INDEX, SIGN> {
    const TYPE: ScalarType = ScalarType::Defined(INDEX, SIGN);

    fn to_constant(self) -> Constant {
        let Symbol::Exact(constant) = self.0 else { needs_the_type() };
        constant
    }

    fn from_constant(constant: Constant) -> Self {
        Self(Symbol::Exact(constant))
    }
}

impl<const INDEX: usize, const SIGN: u8> CubeType for Defined<INDEX, SIGN> {
    fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
        let ty = cx.dtype(Self::TYPE)?;
        let one = Constant::from_int(ty, 1);
        let mantissa_bits = one.bits().trailing_zeros();
        Ok(match self.0 {
            Symbol::Exact(constant) => eval::cast(constant, ty),
            Symbol::Min => Constant::min(ty),
            Symbol::Max => Constant::max(ty),
            Symbol::Epsilon => Constant::from_float(ty, 0.5f64.powi(mantissa_bits as i32)),
            Symbol::MinPositive => Constant::from_bits(ty, 1 << mantissa_bits),
        }
        .into())
    }

    fn to_host(value: &Value, cx: &mut Lowerer) -> Flow<Self> {
        cx.known(value, "this value").map(Self::from_constant)
    }

    fn describe(cx: &Lowerer, _: bool) -> Flow<Type> {
        cx.dtype(Self::TYPE).map(Type::Scalar)
    }
}

/// Implements traits for every `Defined`.
macro_rules! implement {
    ($($(#[$attribute:meta])? [$($implemented:tt)*] { $($items:tt)* })*) => {$(
        $(#[$attribute])?
        impl<const INDEX: usize, const SIGN: u8> $($implemented)* for Defined<INDEX, SIGN> { $($items)* }
    )*};
}

implement! {
    [Builtin] {}
    [Accepts<Self>] {}
    [Accepts<f32>] {}
    [Accepts<f64>] {}
    #[cube(builtin)] [Element] {}
    #[cube(builtin)] [Extremes] {}
    #[cube(builtin)] [Numeric] {
        const ZERO: Self = Self::exact(0.0);
        const ONE: Self = Self::exact(1.0);
        const MIN: Self = Self(Symbol::Min);
        const MAX: Self = Self(Symbol::Max);
    }
    #[cube(builtin)] [Int] {
        type Signed = Defined<INDEX, 1>;
        type Unsigned = Defined<INDEX, 2>;
    }
    #[cube(builtin)] [Float] {
        type Bits = Defined<INDEX, 2>;

        const INFINITY: Self = Self::exact(f64::INFINITY);
        const NEG_INFINITY: Self = Self::exact(f64::NEG_INFINITY);
        const NAN: Self = Self::exact(f64::NAN);
        const EPSILON: Self = Self(Symbol::Epsilon);
        const MIN_POSITIVE: Self = Self(Symbol::MinPositive);
    }
    [Default] {
        fn default() -> Self {
            Self::ZERO
        }
    }
    [fmt::Display] {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            match self.0 {
                Symbol::Exact(value) if value.ty().is_float() => value.to_float().fmt(f),
                Symbol::Exact(value) => value.to_int().fmt(f),
                symbol => fmt::Debug::fmt(&symbol, f),
            }
        }
    }
    [PartialEq] {
        fn eq(&self, other: &Self) -> bool {
            self.partial_cmp(other) == Some(Ordering::Equal)
        }
    }
    [PartialOrd] {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            self.to_constant().to_float().partial_cmp(&other.to_constant().to_float())
        }
    }
    [Sum] { fn sum<I>(_: I) -> Self { needs_the_type() } }
    [Product] { fn product<I>(_: I) -> Self { needs_the_type() } }
    [ops::Neg] { type Output = Self; fn neg(self) -> Self { needs_the_type() } }
    [ops::Not] { type Output = Self; fn not(self) -> Self { needs_the_type() } }
}

macro_rules! operators {
    ($($operator:ident $method:ident $assignment:ident $assign:ident $right:ty,)*) => {$(
        implement! {
            [ops::$operator<$right>] { type Output = Self; fn $method(self, _: $right) -> Self { needs_the_type() } }
            [ops::$assignment<$right>] { fn $assign(&mut self, _: $right) { needs_the_type() } }
        }
    )*};
}

operators! {
    Add add AddAssign add_assign Self,
    Sub sub SubAssign sub_assign Self,
    Mul mul MulAssign mul_assign Self,
    Div div DivAssign div_assign Self,
    Rem rem RemAssign rem_assign Self,
    BitAnd bitand BitAndAssign bitand_assign Self,
    BitOr bitor BitOrAssign bitor_assign Self,
    BitXor bitxor BitXorAssign bitxor_assign Self,
    Shl shl ShlAssign shl_assign u32,
    Shr shr ShrAssign shr_assign u32,
}
