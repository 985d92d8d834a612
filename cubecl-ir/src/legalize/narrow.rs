//! Computes narrow types in 32 bits, where a target has no operation for them.
//!
//! Afterwards a value of such a type is only loaded, stored, selected, bit-cast, or converted to and
//! from its [wide type](DType::widened). How it is held in the meantime is up to the back end.

use core::ops::Index;

use crate::DType::{self, BF16, Bool, F32, I32, U32};
use crate::rewrite::Rewriter;
use crate::{Binary, Constant, Inst, Kernel, MathMode, Op, Operand, Plane, Unary, holds, walk};

/// The operations that a target has for one type.
#[derive(Clone, Copy, Debug)]
pub enum Support {
    /// All of them.
    Full,
    /// These, each from a math mode on. A narrow float always has [`Op::MulAdd`], which would
    /// otherwise round twice.
    Only(&'static [(Op, MathMode)]),
}

macro_rules! types {
    ($($field:ident $variant:ident)*) => {
        /// What a target has for each type. A new type is a new field, which every target must fill.
        #[derive(Clone, Copy, Debug)]
        #[allow(missing_docs)]
        pub struct Types {
            $(pub $field: Support,)*
        }

        impl Index<DType> for Types {
            type Output = Support;

            fn index(&self, ty: DType) -> &Support {
                match ty {
                    $(DType::$variant => &self.$field,)*
                }
            }
        }
    };
}

types!(bool Bool i8 I8 i16 I16 i32 I32 i64 I64 u8 U8 u16 U16 u32 U32 u64 U64 f16 F16 bf16 BF16 f32 F32 f64 F64 e4m3 E4M3 e5m2 E5M2);

impl Types {
    fn has(&self, ty: DType, inst: &Inst) -> bool {
        match self[ty] {
            Support::Full => true,
            Support::Only(ops) => ops.iter().any(|(op, from)| *op == inst.op && inst.math >= *from),
        }
    }

    fn is_narrow(&self, ty: DType) -> bool {
        matches!(self[ty], Support::Only(_))
    }
}

pub(super) fn widen(kernel: &mut Kernel, types: &Types) {
    let mut is_needed = holds(&kernel.body, |op| matches!(op, Op::Plane(_)));
    walk(&kernel.body, &mut |inst| {
        let mut values =
            inst.args.first().copied().into_iter().chain(inst.results.first().map(|&it| it.into()));
        is_needed |= values.any(|value| types.is_narrow(kernel.type_of(value)));
    });
    if !is_needed {
        return;
    }
    Rewriter::each(kernel, &mut |out, inst| {
        let Some(ty) = inst.args.first().map(|&x| out.kernel.type_of(x)) else {
            return out.push(inst);
        };
        let result = match inst.op {
            Op::Cast(to) if types.is_narrow(ty) || types.is_narrow(to) => {
                cast(out, inst.args[0], to)
            }
            Op::Plane(
                Plane::Shuffle | Plane::ShuffleXor | Plane::ShuffleUp | Plane::ShuffleDown,
            ) if ty.size() < 4 => {
                let bits = zero_extended(out, inst.args[0]);
                let bits = out.compute(inst.op, &[bits, inst.args[1]], U32);
                let bits = out.cast(bits, if ty == Bool { Bool } else { ty.to_unsigned() });
                out.bitcast(bits, ty)
            }
            _ if types.has(ty, &inst) => return out.push(inst),
            Op::Unary(op) if ty.is_int() && op != Unary::Abs => on_bits(out, op, inst.args[0]),
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Plane(_) => {
                arithmetic(out, &inst, ty)
            }
            _ => return out.push(inst),
        };
        out.replace(inst.results[0], result);
    });
}

fn arithmetic(out: &mut Rewriter<'_>, inst: &Inst, ty: DType) -> Operand {
    let (wide, result) = (ty.widened(), out.kernel[inst.results[0]].ty);
    let first = out.cast(inst.args[0], wide);
    // A back end must still see it if the operands are the same.
    let args = inst.args.iter().map(|&arg| match arg == inst.args[0] {
        true => first,
        false => out.cast(arg, out.kernel.type_of(arg).widened()),
    });
    let args: smallvec::SmallVec<[_; 2]> = args.collect();
    let value = match inst.op {
        Op::Binary(op @ (Binary::Shl | Binary::Shr)) => {
            let count = out.binary(Binary::And, args[1], ty.bits() - 1);
            out.binary(op, args[0], count)
        }
        Op::Binary(Binary::MulHigh) => {
            let product = out.binary(Binary::Mul, args[0], args[1]);
            out.binary(Binary::Shr, product, ty.bits())
        }
        _ => out.compute(inst.op.clone(), &args, if result == ty { wide } else { result }),
    };
    out.cast(value, result)
}

fn zero_extended(out: &mut Rewriter<'_>, x: Operand) -> Operand {
    let ty = out.kernel.type_of(x);
    let bits = if ty == Bool { x } else { out.bitcast(x, ty.to_unsigned()) };
    out.cast(bits, U32)
}

/// An operation on an integer whose sign does not matter.
fn on_bits(out: &mut Rewriter<'_>, op: Unary, x: Operand) -> Operand {
    let (ty, mut bits) = (out.kernel.type_of(x), zero_extended(out, x));
    let padding = U32.bits() - ty.bits();
    if op == Unary::TrailingZeros {
        bits = out.binary(Binary::Or, bits, 1 << ty.bits());
    }
    let result = out.compute(Op::Unary(op), &[bits], U32);
    let result = match op {
        Unary::LeadingZeros => out.binary(Binary::Sub, result, padding),
        Unary::ReverseBits => out.binary(Binary::Shr, result, padding),
        _ => result,
    };
    cast(out, result, op.result(ty).unwrap_or(ty))
}

fn cast(out: &mut Rewriter<'_>, x: Operand, to: DType) -> Operand {
    let from = out.kernel.type_of(x);
    if from == to {
        return x;
    }
    let mut x = out.cast(x, from.widened());
    let is_narrow = to != to.widened();
    if is_narrow && to.is_int() && from.is_float() {
        x = out.cast(x, I32);
        for (op, end) in [(Binary::Max, Constant::min(to)), (Binary::Min, Constant::max(to))] {
            x = out.binary(op, x, Constant::from_int(I32, end.to_int()));
        }
    } else if is_narrow && to.is_float() && from.size() >= 4 && from != F32 {
        // An integer that `f32` cannot hold overflows the others either way.
        if from.is_float() || to == BF16 {
            x = out.compute(Op::RoundToOdd, &[x], F32);
        }
    }
    let wide = out.cast(x, to.widened());
    out.cast(wide, to)
}
