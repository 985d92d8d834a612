//! The operations on two narrow floats in one register. Their documentation is their specification.

use crate::DType::{self, BF16, F16, F32, U16, U32};
use crate::{Constant, eval};

/// What [`Op::Packed`](crate::Op::Packed) does. A *pair* is an unsigned integer that holds two
/// floats, the first in its low half. All of these are pure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packed {
    /// `(a: u32, b: u32, c: u32) -> u32`: [`Op::MulAdd`](crate::Op::MulAdd) on each half of pairs of
    /// this type, which is `F16` or `BF16`.
    MulAdd(DType),
    /// `(word: u32, mask: u32, base: u32) -> u32`: `word & mask | base`. With two constants, NVIDIA's
    /// assembler would make two instructions of that.
    Masked,
    /// `(u32) -> u32`: the low 16 bits twice, or if true the high ones. As an operand of
    /// [`Packed::MulAdd`], that costs no instruction.
    Splat(bool),
    /// `(u16) -> u32`: a pair of this 8-bit float as a pair of `F16`, which is exact.
    Widen(DType),
    /// `(f32, f32) -> u16`: both converted to this 8-bit float, as a pair. Only legalising adds it.
    Narrow(DType),
}

impl Packed {
    /// The type of the result.
    pub const fn result(self) -> DType {
        if matches!(self, Self::Narrow(_)) { U16 } else { U32 }
    }

    pub(crate) fn accepts(self, args: &[DType]) -> bool {
        match self {
            Self::MulAdd(ty) => matches!(ty, F16 | BF16) && args == [U32; 3],
            Self::Splat(_) => args == [U32],
            Self::Masked => args == [U32; 3],
            Self::Widen(ty) => ty.is_fp8() && args == [U16],
            Self::Narrow(ty) => ty.is_fp8() && args == [F32; 2],
        }
    }

    /// The bits of the result, from those of the operands. Spare operands are ignored.
    pub fn evaluate(self, [a, b, c]: [u32; 3]) -> u32 {
        let half = |ty: DType, pair: u32, at: u32| {
            Constant::from_bits(ty, (pair >> (at * ty.bits())).into())
        };
        let pair = |of: &dyn Fn(u32) -> Constant| {
            let (low, high) = (of(0), of(1));
            (low.bits() | high.bits() << low.ty().bits()) as u32
        };
        match self {
            Self::MulAdd(ty) => {
                pair(&|at| eval::mul_add(half(ty, a, at), half(ty, b, at), half(ty, c, at)))
            }
            Self::Splat(is_high) => (if is_high { a >> 16 } else { a & 0xFFFF }) * 0x1_0001,
            Self::Masked => a & b | c,
            Self::Widen(ty) => pair(&|at| eval::cast(half(ty, a, at), F16)),
            Self::Narrow(ty) => pair(&|at| eval::cast(half(F32, [a, b][at as usize], 0), ty)),
        }
    }
}
