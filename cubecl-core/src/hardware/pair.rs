//! Two 16-bit floats in one register.

use core::marker::PhantomData;

use cubecl_ir::{DType, Packed};

use crate::lower::{Flow, Lowerer, Value};
use crate::{Line, Numeric, cube};

/// Two `f16` or two `bf16` in one 32-bit register, as the matrix units take them.
///
/// It is for expanding quantised weights: [`Pair::from_masked`] puts two small integers into the
/// fractions of two floats, [`Pair::mul_add`] shifts and scales them, and
/// [`Left::from_pairs`](super::mma::Left::from_pairs) makes an operand of four pairs. The first two
/// are one instruction each, and need `Feature::Mma`. Each unit calls them on its own.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Pair<T: Numeric> {
    bits: u32,
    element: PhantomData<T>,
}

const TYPES: &str = "a `Pair` holds `f16` or `bf16`";

fn half_type<T: Numeric>(cx: &Lowerer) -> Flow<DType> {
    match cx.dtype(T::TYPE)? {
        ty @ (DType::F16 | DType::BF16) => Ok(ty),
        ty => cx.refuse(format!("{TYPES}, not `{ty}`")),
    }
}

fn half_type_on_host<T: Numeric>() -> DType {
    let ty = T::ZERO.to_constant().ty();
    assert!(matches!(ty, DType::F16 | DType::BF16), "{TYPES}, not `{ty}`");
    ty
}

pub(super) fn packed(cx: &mut Lowerer, op: Packed, args: &[Value]) -> Flow {
    let operands = args.iter().map(|arg| cx.scalar(arg)).collect::<Flow<Vec<_>>>()?;
    Ok(cx.ir.packed(op, &operands).into())
}

#[cube(builtin)]
fn require_half<T: Numeric>() {
    intrinsic!(|cx, _| half_type::<T>(cx).map(|_| Value::unit()), {
        half_type_on_host::<T>();
    })
}

#[cube(builtin)]
fn masked(word: u32, mask: u32, base: u32) -> u32 {
    intrinsic!(|cx, args| packed(cx, Packed::Masked, args), word & mask | base)
}

#[cube(builtin)]
fn splat_half(pair: u32, is_high: bool) -> u32 {
    intrinsic!(
        |cx, args| {
            let is_high = cx.known(&args[1], "")?.bits() != 0;
            packed(cx, Packed::Splat(is_high), &args[..1])
        },
        Packed::Splat(is_high).evaluate([pair, 0, 0])
    )
}

#[cube(builtin)]
fn mul_add<T: Numeric>(a: u32, b: u32, c: u32) -> u32 {
    intrinsic!(
        |cx, args| packed(cx, Packed::MulAdd(half_type::<T>(cx)?), args),
        Packed::MulAdd(half_type_on_host::<T>()).evaluate([a, b, c])
    )
}

#[cube(builtin)]
impl<T: Numeric> Pair<T> {
    /// These two elements.
    pub fn new(low: T, high: T) -> Self {
        require_half::<T>();
        Self::from_bits(Line::from([low, high]).reinterpret::<u32>()[0])
    }

    /// The same element twice.
    pub fn splat(value: T) -> Self {
        Self::new(value, value)
    }

    /// The elements whose representations are the low and the high 16 bits.
    pub fn from_bits(bits: u32) -> Self {
        require_half::<T>();
        Self { bits, element: PhantomData }
    }

    /// `Pair::from_bits(word & mask | base)` in one instruction. NVIDIA's assembler makes two of
    /// that expression if `mask` and `base` are constants.
    pub fn from_masked(word: u32, mask: u32, base: u32) -> Self {
        Self::from_bits(masked(word, mask, base))
    }

    /// Undoes [`Pair::from_bits`].
    pub fn to_bits(self) -> u32 {
        self.bits
    }

    /// The first element.
    pub fn low(self) -> T {
        Line::from([self.bits]).reinterpret::<T>()[0]
    }

    /// The second element.
    pub fn high(self) -> T {
        Line::from([self.bits]).reinterpret::<T>()[1]
    }

    /// The first element twice. As an operand of [`Pair::mul_add`], that costs no instruction.
    pub fn splat_low(self) -> Self {
        Self::from_bits(splat_half(self.bits, false))
    }

    /// The same for the second.
    pub fn splat_high(self) -> Self {
        Self::from_bits(splat_half(self.bits, true))
    }

    /// `self * factor + addend` in each half, rounded once.
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::from_bits(mul_add::<T>(self.bits, factor.bits, addend.bits))
    }
}
