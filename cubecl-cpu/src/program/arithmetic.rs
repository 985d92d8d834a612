//! Expresses each pure operation in the types that the processor computes in. A narrower operand is
//! widened first, and the result is narrowed again.

use cubecl_ir::DType::{self, BF16, Bool, F16, F32, I8, I16, I32, U8, U16, U32};
use cubecl_ir::{Binary, Compare, Constant, Inst, Op, Unary};
use cubecl_runtime::Result;

use super::Action;
use super::lower::Lowering;
use crate::lanes;
use crate::registers::Reg;

fn native_type(ty: DType) -> DType {
    match ty {
        Bool | U8 | U16 => U32,
        I8 | I16 => I32,
        F16 | BF16 => F32,
        _ => ty,
    }
}

impl Lowering<'_> {
    /// The register that holds the result of a pure instruction.
    pub fn pure(&mut self, inst: &Inst, args: &[Reg]) -> Result<Reg> {
        let result = self.kernel[inst.results[0]].ty;
        let ty = self.kernel.type_of(inst.args[0]);
        match inst.op {
            Op::Bitcast(_) => Ok(args[0]),
            Op::Select => self.native(Op::Select, native_type(result).to_unsigned(), args),
            Op::Cast(to) => self.cast(args[0], ty, to),
            // By way of `f32`, it would round twice.
            Op::MulAdd if ty.size() == 2 => self.native(Op::MulAdd, ty, args),
            Op::Unary(op) if !ty.is_float() && ty.size() < 4 => self.narrow_unary(op, ty, args[0]),
            Op::Binary(op @ (Binary::Shl | Binary::Shr)) if ty.size() < 4 => {
                let count = self.with_constant(Binary::And, U32, args[1], ty.bits() - 1)?;
                let (value, native) = self.widen(args[0], ty)?;
                let shifted = self.native(Op::Binary(op), native, &[value, count])?;
                self.narrow(shifted, ty)
            }
            _ => {
                let wide = args.iter().map(|&arg| Ok(self.widen(arg, ty)?.0));
                let wide = wide.collect::<Result<Vec<_>>>()?;
                let value = self.widened(inst, ty, &wide)?;
                self.narrow(value, result)
            }
        }
    }

    fn widened(&mut self, inst: &Inst, ty: DType, args: &[Reg]) -> Result<Reg> {
        let native = native_type(ty);
        let power_of_two = (inst.args.get(1).and_then(|arg| arg.constant()))
            .filter(|by| ty.is_int() && !ty.is_signed_int() && by.bits().is_power_of_two())
            .map(Constant::bits);
        match (&inst.op, power_of_two) {
            (Op::Binary(Binary::MulHigh), _) if ty != native => {
                let product = self.native(Op::Binary(Binary::Mul), native, args)?;
                self.with_constant(Binary::Shr, native, product, ty.bits())
            }
            // Index arithmetic is full of these, and processors divide one lane at a time.
            (Op::Binary(Binary::Div), Some(by)) => {
                self.with_constant(Binary::Shr, native, args[0], by.ilog2())
            }
            (Op::Binary(Binary::Rem), Some(by)) => {
                self.with_constant(Binary::And, native, args[0], Constant::from_bits(ty, by - 1))
            }
            (op, _) => self.native(op.clone(), native, args),
        }
    }

    fn narrow_unary(&mut self, op: Unary, ty: DType, x: Reg) -> Result<Reg> {
        if ty == Bool {
            return self.with_constant(Binary::Xor, U32, x, 1);
        }
        let x = if op == Unary::Abs { self.widen(x, ty)?.0 } else { x };
        let result = self.native(Op::Unary(op), U32, &[x])?;
        match op {
            Unary::CountOnes => Ok(result),
            Unary::LeadingZeros => self.with_constant(Binary::Sub, U32, result, 32 - ty.bits()),
            Unary::TrailingZeros => self.with_constant(Binary::Min, U32, result, ty.bits()),
            Unary::ReverseBits => self.with_constant(Binary::Shr, U32, result, 32 - ty.bits()),
            _ => self.narrow(result, ty),
        }
    }

    pub fn cast(&mut self, x: Reg, from: DType, to: DType) -> Result<Reg> {
        if from == to {
            return Ok(x);
        }
        let (mut x, source) = self.widen(x, from)?;
        if to == Bool {
            let zero = self.constant(Constant::from_bits(source, 0));
            return self.native(Op::Compare(Compare::Ne), source, &[x, zero]);
        }
        // An `f32` cannot hold these, so they would be rounded twice.
        if matches!(to, F16 | BF16) && from != F32 && from.size() >= 4 {
            return self.native(Op::Cast(to), source, &[x]);
        }
        let target = native_type(to);
        if (source.size(), source.is_float()) != (target.size(), target.is_float()) {
            x = self.native(Op::Cast(target), source, &[x])?;
        }
        if from.is_float() && to.is_int() && to != target {
            for (op, bound) in [(Binary::Max, Constant::min(to)), (Binary::Min, Constant::max(to))]
            {
                x =
                    self.with_constant(op, target, x, Constant::from_int(target, bound.to_int()))?;
            }
        }
        self.narrow(x, to)
    }

    /// The same value in a type of 32 or 64 bits, and that type.
    pub fn widen(&mut self, x: Reg, ty: DType) -> Result<(Reg, DType)> {
        let wide = match ty {
            F16 | BF16 => self.native(Op::Cast(F32), ty, &[x])?,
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
            F16 | BF16 => self.native(Op::Cast(ty), F32, &[x]),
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
            Op::Compare(_) => Bool,
            Op::Unary(op) => op.result(ty).unwrap_or(ty),
            _ => ty,
        };
        Ok(self.produce(Action::Compute(function), inputs, result))
    }
}
