//! Pure operations. A register holds the bits of a narrow type, and a `bool` as 0 or 1.

use cubecl_ir::DType::{self, BF16, Bool, E4M3, E5M2, F16, F32, I8, I16, I32, U8, U16, U32};
use cubecl_ir::legalize::Support::{Full, Only};
use cubecl_ir::legalize::Types;
use cubecl_ir::{Binary, Compare, Constant, Inst, Op, Unary};
use cubecl_runtime::Result;

use super::Action;
use super::lower::Lowering;
use crate::lanes;
use crate::registers::Reg;

/// The types that the processor computes in.
pub(super) const TYPES: Types = Types {
    bool: Full,
    i8: Only(&[]),
    i16: Only(&[]),
    i32: Full,
    i64: Full,
    u8: Only(&[]),
    u16: Only(&[]),
    u32: Full,
    u64: Full,
    f16: Only(&[]),
    bf16: Only(&[]),
    f32: Full,
    f64: Full,
    e4m3: Only(&[]),
    e5m2: Only(&[]),
};

fn native_type(ty: DType) -> DType {
    if ty == Bool { U32 } else { ty.widened() }
}

impl Lowering<'_> {
    /// The register that holds the result of a pure instruction.
    pub fn pure(&mut self, inst: &Inst, args: &[Reg]) -> Result<Reg> {
        let result = self.kernel[inst.results[0]].ty;
        let ty = self.kernel.type_of(inst.args[0]);
        let power_of_two = (inst.args.get(1).and_then(|arg| arg.constant()))
            .filter(|by| ty.is_int() && !ty.is_signed_int() && by.bits().is_power_of_two())
            .map(Constant::bits);
        match (&inst.op, power_of_two) {
            (Op::Bitcast(_), _) => Ok(args[0]),
            (Op::Select, _) => self.native(Op::Select, native_type(result).to_unsigned(), args),
            (&Op::Cast(to), _) => self.cast(args[0], ty, to),
            (Op::Unary(Unary::Not), _) if ty == Bool => {
                self.with_constant(Binary::Xor, U32, args[0], 1)
            }
            // Index arithmetic is full of these, and processors divide one lane at a time.
            (Op::Binary(Binary::Div), Some(by)) => {
                self.with_constant(Binary::Shr, ty, args[0], by.ilog2())
            }
            (Op::Binary(Binary::Rem), Some(by)) => {
                self.with_constant(Binary::And, ty, args[0], Constant::from_bits(ty, by - 1))
            }
            (op, _) => self.native(op.clone(), if ty == Bool { U32 } else { ty }, args),
        }
    }

    /// A conversion that is right if it rounds at most once, and gives no narrow integer of a float.
    pub fn cast(&mut self, x: Reg, from: DType, to: DType) -> Result<Reg> {
        let ((mut x, source), target) = (self.widen(x, from)?, native_type(to));
        if to == Bool {
            let zero = self.constant(Constant::from_bits(source, 0));
            return self.native(Op::Compare(Compare::Ne), source, &[x, zero]);
        }
        if (source.size(), source.is_float()) != (target.size(), target.is_float()) {
            x = self.native(Op::Cast(target), source, &[x])?;
        }
        self.narrow(x, to)
    }

    /// The same value in a type of 32 or 64 bits, and that type.
    pub fn widen(&mut self, x: Reg, ty: DType) -> Result<(Reg, DType)> {
        let wide = match ty {
            E4M3 | E5M2 | F16 | BF16 => self.native(Op::Cast(F32), ty, &[x])?,
            I8 | I16 => {
                let at_top = self.with_constant(Binary::Shl, I32, x, 32 - ty.bits())?;
                self.with_constant(Binary::Shr, I32, at_top, 32 - ty.bits())?
            }
            _ => x,
        };
        Ok((wide, native_type(ty)))
    }

    /// Undoes [`Self::widen`], rounding or wrapping.
    pub fn narrow(&mut self, x: Reg, ty: DType) -> Result<Reg> {
        match ty {
            E4M3 | E5M2 | F16 | BF16 => self.native(Op::Cast(ty), F32, &[x]),
            I8 | I16 | U8 | U16 => self.with_constant(Binary::And, U32, x, (1 << ty.bits()) - 1),
            _ => Ok(x),
        }
    }

    pub fn with_constant(
        &mut self,
        op: Binary,
        ty: DType,
        left: Reg,
        right: impl Into<Constant>,
    ) -> Result<Reg> {
        let right = self.constant(right);
        self.native(Op::Binary(op), ty, &[left, right])
    }

    /// Emits an operation that [`lanes::function`] has.
    pub fn native(&mut self, op: Op, ty: DType, inputs: &[Reg]) -> Result<Reg> {
        let function = lanes::function(&op, ty).ok_or_else(|| self.unsupported(&op, ty))?;
        let result = match op {
            Op::Cast(to) => to,
            Op::RoundToOdd => F32,
            Op::Packed(op) => op.result(),
            Op::Compare(_) => Bool,
            Op::Unary(op) => op.result(ty).unwrap_or(ty),
            _ => ty,
        };
        Ok(self.produce(Action::Compute(function), inputs, result))
    }
}
