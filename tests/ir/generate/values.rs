//! Constants and pure operations.

use cubecl_ir::{Binary, Compare, Constant, DType, Op, Operand, Unary};

use super::{APPROXIMATE, Generator, Known};
use crate::accuracy::{edge_values, is_approximate, is_ieee, operations};
use crate::writer::operand_types;

/// Where floats are not IEEE's, they are whole numbers up to this size, whose sums and products
/// are exact in every type and in any order.
const TAME: i128 = 15;

impl Generator<'_> {
    pub(super) fn any_type(&mut self) -> DType {
        let common = [DType::U32, DType::I32, DType::F32];
        self.rng.pick(if self.rng.0.is_multiple_of(3) { &common } else { &self.types })
    }

    pub(super) fn constant(&mut self, ty: DType) -> Constant {
        let small = Constant::from_int(ty, i128::from(self.rng.below(2 * TAME as u32 + 1)) - TAME);
        match self.rng.below(3) {
            _ if ty == DType::Bool => self.rng.one_in(2).into(),
            _ if ty.is_float() && !is_ieee(self.device) => small,
            0 => small,
            1 => self.rng.pick(&edge_values(ty)),
            _ => Constant::from_bits(ty, self.rng.next()),
        }
    }

    pub(super) fn learn(&mut self, operand: Operand, uniform: bool) {
        self.known.push(Known { operand, uniform });
    }

    /// Makes a value available, and most often part of the result.
    pub(super) fn keep(&mut self, value: Operand, uniform: bool) {
        self.learn(value, uniform);
        if !self.rng.one_in(4) {
            let value = self.canonical(value);
            let mut digest = self.w.get(self.digest);
            let count = self.w.kernel.type_of(value).size().div_ceil(4);
            for word in self.w.words(value).into_iter().take(count) {
                digest = self.w.affine(digest, 0x0100_0193, word);
            }
            self.w.store(self.digest, 0, &[digest]);
        }
    }

    /// The value without the bits that devices may differ in: those of a NaN, and where floats are
    /// not IEEE's, the sign of zero.
    pub(super) fn canonical(&mut self, x: Operand) -> Operand {
        let ty = self.w.kernel.type_of(x);
        if !ty.is_float() {
            x
        } else if is_ieee(self.device) {
            let is_nan = self.w.compare(Compare::Ne, x, x);
            self.w.select(is_nan, Constant::from_int(ty, 7), x)
        } else {
            self.without_zero(x)
        }
    }

    fn without_zero(&mut self, x: Operand) -> Operand {
        let ty = self.w.kernel.type_of(x);
        let is_zero = self.w.compare(Compare::Eq, x, Constant::from_int(ty, 0));
        self.w.select(is_zero, Constant::from_int(ty, 5), x)
    }

    /// A value from around here, of any type.
    fn nearby(&mut self, uniform: bool) -> Known {
        let fit: Vec<_> = self.known.iter().filter(|known| known.uniform || !uniform).collect();
        let recent = if self.rng.one_in(3) { 0 } else { fit.len().saturating_sub(6) };
        *self.rng.pick(&fit[recent..])
    }

    fn known_value(&mut self, ty: DType, uniform: bool) -> Known {
        if self.rng.one_in(6) {
            return Known { operand: self.constant(ty).into(), uniform: true };
        }
        let mut tries = (0..4).map(|_| self.nearby(uniform)).collect::<Vec<_>>().into_iter();
        let other = self.nearby(uniform);
        tries.find(|known| self.w.kernel.type_of(known.operand) == ty).unwrap_or_else(|| Known {
            operand: self.apply(Op::Cast(ty), &[other.operand]),
            ..other
        })
    }

    pub(super) fn value(&mut self, ty: DType) -> Operand {
        self.known_value(ty, false).operand
    }

    /// A `u32` below `end`.
    pub(super) fn below(&mut self, end: u32, uniform: bool) -> Operand {
        if self.rng.one_in(3) {
            return self.rng.below(end).into();
        }
        let mut x = self.known_value(DType::U32, uniform).operand;
        if !uniform && self.rng.one_in(2) {
            x = self.w.affine(self.global, self.rng.below(8) | 1, x);
        }
        self.w.binary(Binary::Rem, x, end)
    }

    pub(super) fn condition(&mut self, uniform: bool) -> Operand {
        if self.rng.one_in(3) {
            return self.known_value(DType::Bool, uniform).operand;
        }
        let (x, bound) = (self.below(5, uniform), 1 + self.rng.below(4));
        self.w.compare(Compare::Lt, x, bound)
    }

    fn operation(&mut self, ty: DType, approximate: bool) -> Op {
        let mut ops = operations(self.device, ty);
        ops.retain(|op| is_approximate(self.device, op, ty) == approximate);
        if !is_ieee(self.device) {
            ops.retain(|op| !matches!(op, Op::Bitcast(to) if to.is_float()));
        }
        self.rng.pick(&ops)
    }

    pub(super) fn compute(&mut self) {
        let (ty, uniform) = (self.any_type(), self.rng.one_in(5));
        let op = self.operation(ty, false);
        let args: Vec<_> =
            (operand_types(&op, ty).into_iter()).map(|ty| self.known_value(ty, uniform)).collect();
        let result = self.apply(op, &args.iter().map(|arg| arg.operand).collect::<Vec<_>>());
        self.keep(result, args.iter().all(|arg| arg.uniform));
    }

    /// Emits an exact operation, steering clear of what the IR leaves unspecified.
    fn apply(&mut self, op: Op, args: &[Operand]) -> Operand {
        let (mut args, ty) = (args.to_vec(), self.w.kernel.type_of(args[0]));
        match op {
            Op::Cast(to) if to == ty => return args[0],
            Op::Binary(Binary::Div | Binary::Rem) if ty.is_int() => {
                for unfit in [0, -1] {
                    let is_unfit =
                        self.w.compare(Compare::Eq, args[1], Constant::from_int(ty, unfit));
                    args[1] = self.w.select(is_unfit, Constant::from_int(ty, 3), args[1]);
                }
            }
            Op::Binary(Binary::Min | Binary::Max) if ty.is_float() => {
                args = vec![self.without_zero(args[0]), args[1]];
                // C leaves the minimum of a signalling NaN open.
                args = args.into_iter().map(|x| self.quiet(x)).collect();
            }
            Op::Binary(Binary::Copysign) => args[1] = self.canonical(args[1]),
            Op::Bitcast(_) => args[0] = self.canonical(args[0]),
            _ => {}
        }
        let mut result = self.w.pure(op, &args);
        let ty = self.w.kernel.type_of(result);
        if ty.is_float() && !is_ieee(self.device) {
            result = self.w.binary(Binary::Max, result, Constant::from_int(ty, -TAME));
            result = self.w.binary(Binary::Min, result, Constant::from_int(ty, TAME));
        }
        result
    }

    fn quiet(&mut self, x: Operand) -> Operand {
        if !is_ieee(self.device) {
            return x;
        }
        let is_nan = self.w.compare(Compare::Ne, x, x);
        self.w.select(is_nan, Constant::from_float(self.w.kernel.type_of(x), f64::NAN), x)
    }

    /// Applies an approximate operation to arguments at which it is well conditioned.
    pub(super) fn approximate(&mut self) {
        let op = self.operation(DType::F32, true);
        let offset = if op == Op::Unary(Unary::Acosh) { 1.25 } else { 0.0625 };
        let mut args = Vec::new();
        for _ in operand_types(&op, DType::F32) {
            let steps = self.below(14, false);
            let steps = self.w.cast(steps, DType::F32);
            let [step, offset] = [0.0625, offset].map(|x| Constant::from_float(DType::F32, x));
            args.push(self.w.affine(steps, step, offset));
        }
        // A remainder jumps where its quotient is whole.
        if op == Op::Binary(Binary::Rem) {
            args[1] = Constant::from_float(DType::F32, 0.29).into();
        }
        let result = self.w.pure(op, &args);
        self.w.store(APPROXIMATE, self.global, &[result]);
    }
}
