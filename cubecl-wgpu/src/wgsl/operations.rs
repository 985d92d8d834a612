//! The expression of each pure operation and plane operation.

use cubecl_ir::DType::{self, Bool, F16, F64, U32};
use cubecl_ir::{Binary, Compare, Constant, Inst, MathMode, Op, Operand, Plane, Unary};

use super::Printer;
use super::expr::Expr;
use super::types::float_function;
use crate::target::Abilities;

impl Printer<'_> {
    /// The value of an instruction that has one result and needs no statements.
    pub(super) fn expression(&self, inst: &Inst) -> Expr {
        let device = self.device;
        let arg = |index: usize| self.argument(inst, index);
        let ty = self.kernel.type_of(inst.args.first().copied().unwrap_or(inst.results[0].into()));
        match inst.op {
            Op::Param(index) => self.param(index),
            Op::Position(position) => super::interface::position(position),
            Op::Load(id) => self.load_element(id, inst.args[0]),
            Op::Unary(op) if ty.is_float() => self.float_unary(op, arg(0), ty, inst.math),
            Op::Unary(op) => int_unary(op, self.device, arg(0), ty),
            Op::Binary(op) if ty.is_float() => self.float_binary(op, inst, ty),
            Op::Binary(op) if device.flushes_integers && discards_sign(op, &inst.args, ty) => {
                let result = self.int_binary(op, arg(0), inst.args[1], ty);
                result.infix("+", Expr::atom("params_.zero_").pass(ty))
            }
            Op::Binary(op) => self.int_binary(op, arg(0), inst.args[1], ty),
            Op::Compare(op @ (Compare::Eq | Compare::Ne | Compare::Le))
                if device.assumes_no_nan && ty.is_float() && inst.args[0] == inst.args[1] =>
            {
                let is_nan = self.operand(inst.args[0]).pass(float_function("is_nan", ty));
                if op == Compare::Ne { is_nan } else { is_nan.prefix('!') }
            }
            Op::Compare(op) if ty.is_float() && inst.math == MathMode::Strict => {
                self.strict_compare(op, inst, ty)
            }
            Op::Compare(op) => compare(op, arg(0), arg(1), ty),
            Op::MulAdd => {
                let args = [0, 1, 2].map(|index| self.float_operand(inst, index));
                let name = if ty.size() <= 2 { "mul_add_to_odd" } else { "mul_add" };
                self.rounded(Expr::call(float_function(name, ty), args), ty, inst.math)
            }
            Op::AddCarry => Expr::call("add_carry_", [0, 1, 2].map(arg)),
            Op::Select => Expr::call("select", [arg(2), arg(1), arg(0)]),
            // This works on the bits, which hides the operand.
            Op::Cast(to) if device.carrier(to) != to => {
                device.cast(self.operand(inst.args[0]), ty, to)
            }
            Op::Cast(to) => device.cast(arg(0), ty, to),
            Op::RoundToOdd => arg(0).pass(format_args!("{ty}_to_odd_")),
            Op::Bitcast(to) => {
                let bits =
                    if ty == F16 { self.bits(inst.args[0]) } else { device.encode(arg(0), ty) };
                device.decode(bits, to)
            }
            Op::Plane(op) => self.plane(op, inst, ty),
            _ => unreachable!("`{}` is a statement", inst.op.mnemonic()),
        }
    }

    /// An operand, hidden from the driver if strict math needs that.
    pub(super) fn argument(&self, inst: &Inst, index: usize) -> Expr {
        let (x, ty) = (self.operand(inst.args[index]), self.kernel.type_of(inst.args[index]));
        // Only arithmetic hides a narrow float, after widening it.
        let is_wide_float = ty.is_float() && ty.size() > 2;
        if is_wide_float && self.visibility.must_keep(inst, index) { keep(x, ty) } else { x }
    }

    fn int_binary(&self, op: Binary, a: Expr, right: Operand, ty: DType) -> Expr {
        let b = match (op, right.constant().map(|constant| constant.bits())) {
            // Any value will do, and naga rejects the division.
            (Binary::Div | Binary::Rem, Some(0)) => return a,
            (Binary::Shl | Binary::Shr, Some(count)) => Expr::u32(count as u32 % ty.bits()),
            (Binary::Shl | Binary::Shr, None) => self.operand(right).by("&", ty.bits() - 1),
            // NVIDIA's driver can lose the upper half of `if x == 0 { 0 } else { x - 1 }`.
            (Binary::Sub, Some(1)) | (Binary::Add, Some(u64::MAX)) if ty.size() == 8 => {
                self.operand(right).infix("+", Expr::atom("params_.zero_").pass(ty))
            }
            _ => self.operand(right),
        };
        match op {
            Binary::Min => Expr::call("min", [a, b]),
            Binary::Max => Expr::call("max", [a, b]),
            Binary::MulHigh => Expr::call(format_args!("mul_high_{ty}_"), [a, b]),
            Binary::Xor if ty == Bool => a.infix("!=", b),
            _ => a.infix(operator(op), b),
        }
    }

    fn float_unary(&self, op: Unary, x: Expr, ty: DType, math: MathMode) -> Expr {
        let is_fast = math == MathMode::Fast;
        let is_strict = math == MathMode::Strict;
        // Drivers have these approximations only for `f32`.
        let is_approximate = is_fast && ty != F64;
        let library = |name| float_function(name, ty);
        let root = if is_strict { "exact_sqrt_" } else { "sqrt_" };
        let name = match op {
            Unary::Neg => return x.prefix('-'),
            Unary::Abs => return x.pass("abs"),
            Unary::Floor => "floor",
            Unary::Ceil => "ceil",
            Unary::Trunc if ty == F64 => "trunc_f64_",
            Unary::Trunc => "trunc",
            Unary::RoundTiesEven if ty == F64 => "round_even_f64_",
            Unary::RoundTiesEven => "round",
            Unary::Round => &library("round"),
            Unary::Sqrt if is_fast || ty == F64 => "sqrt",
            Unary::Sqrt => root,
            Unary::InverseSqrt if is_fast => "inverseSqrt",
            Unary::InverseSqrt => {
                let root = if ty == F64 { keep(x.pass("sqrt"), ty) } else { x.pass(root) };
                return self.rounded(divide(Expr::atom("1.0"), root, ty, math), ty, math);
            }
            Unary::Exp if is_approximate => "exp",
            Unary::Exp2 if is_approximate => "exp2",
            Unary::Ln if is_approximate => "log",
            Unary::Log2 if is_approximate => "log2",
            Unary::Sin if is_approximate => "sin",
            Unary::Cos if is_approximate => "cos",
            Unary::Cbrt => &library("cbrt"),
            Unary::Exp => &library("exp"),
            Unary::Exp2 => &library("exp2"),
            Unary::ExpM1 => &library("exp_m1"),
            Unary::Ln => &library("ln"),
            Unary::Log2 => &library("log2"),
            Unary::Log10 => &library("log10"),
            Unary::Ln1p => &library("ln_1p"),
            Unary::Sin => &library("sin"),
            Unary::Cos => &library("cos"),
            Unary::Tan => &library("tan"),
            Unary::Asin => &library("asin"),
            Unary::Acos => &library("acos"),
            Unary::Atan => &library("atan"),
            Unary::Sinh => &library("sinh"),
            Unary::Cosh => &library("cosh"),
            Unary::Tanh => &library("tanh"),
            Unary::Asinh => &library("asinh"),
            Unary::Acosh => &library("acosh"),
            Unary::Atanh => &library("atanh"),
            Unary::Erf => &library("erf"),
            Unary::Erfc => &library("erfc"),
            Unary::Not
            | Unary::CountOnes
            | Unary::LeadingZeros
            | Unary::TrailingZeros
            | Unary::ReverseBits => unreachable!("`{}` takes no float", op.name()),
        };
        self.rounded(x.pass(name), ty, math)
    }

    fn float_binary(&self, op: Binary, inst: &Inst, ty: DType) -> Expr {
        let is_basic = matches!(op, Binary::Add | Binary::Sub | Binary::Mul);
        if is_basic && inst.math == MathMode::Strict {
            return self.strict_arithmetic(op, inst, ty);
        }
        let is_plain = || self.keeps(inst, 0) + self.keeps(inst, 1) == 0;
        if is_basic && self.device.carrier(ty) == F16 && is_plain() {
            return self.operand(inst.args[0]).infix(operator(op), self.operand(inst.args[1]));
        }
        let [a, b] = [0, 1].map(|index| self.float_operand(inst, index));
        let call = |name, args| Expr::call(float_function(name, ty), args);
        let result = match op {
            Binary::Div if !inst.args[1].constant().is_some_and(Constant::has_exact_reciprocal) => {
                divide(a, b, ty, inst.math)
            }
            Binary::Pow => call("powf", [a, b]),
            Binary::Atan2 => call("atan2", [a, b]),
            Binary::Hypot => call("hypot", [a, b]),
            // These results need no rounding.
            Binary::Min => return call("min", [a, b]),
            Binary::Max => return call("max", [a, b]),
            Binary::Rem => return call("rem", [a, b]),
            Binary::Copysign => return call("copysign", [a, b]),
            _ => a.infix(operator(op), b),
        };
        self.rounded(result, ty, inst.math)
    }

    /// See [`super::visibility`].
    fn strict_arithmetic(&self, op: Binary, inst: &Inst, ty: DType) -> Expr {
        let [a, b] = [0, 1].map(|index| self.float_operand(inst, index));
        if op == Binary::Mul {
            return Expr::call(float_function("product", ty), [a, b]);
        }
        let b = if op == Binary::Sub { b.prefix('-') } else { b };
        let terms = if self.visibility.shielded(inst) == 0 { [a, b] } else { [b, a] };
        Expr::call(float_function("sum", ty), terms)
    }

    fn strict_compare(&self, op: Compare, inst: &Inst, ty: DType) -> Expr {
        let hidden = usize::from(inst.args[0].constant().is_some());
        let [a, b] = [0, 1].map(|index| match index == hidden {
            true => self.operand(inst.args[index]).pass(float_function("compared", ty)),
            false => self.float_operand(inst, index),
        });
        compare(op, a, b, ty)
    }

    fn float_operand(&self, inst: &Inst, index: usize) -> Expr {
        let ty = self.kernel.type_of(inst.args[index]);
        let x = self.device.widen(self.operand(inst.args[index]), ty);
        (0..self.keeps(inst, index)).fold(x, |x, _| keep(x, ty))
    }

    /// How many times a float operand is hidden. In any mode, a driver must not take `x - x` for 0
    /// or `x / x` for 1.
    fn keeps(&self, inst: &Inst, index: usize) -> usize {
        let cancels = matches!(inst.op, Op::Binary(Binary::Sub | Binary::Div))
            && index == 1
            && inst.args[0] == inst.args[1];
        usize::from(self.visibility.must_keep(inst, index)) + usize::from(cancels)
    }

    fn rounded(&self, result: Expr, ty: DType, math: MathMode) -> Expr {
        self.device.narrow(if math == MathMode::Strict { keep(result, ty) } else { result }, ty)
    }

    fn plane(&self, op: Plane, inst: &Inst, ty: DType) -> Expr {
        let x = self.argument(inst, 0);
        let function = match op {
            Plane::Ballot => "subgroupBallot",
            Plane::Reduce(Binary::And) => "subgroupAll",
            Plane::Reduce(Binary::Or) => "subgroupAny",
            Plane::Reduce(Binary::Add) => "subgroupAdd",
            Plane::Reduce(Binary::Mul) => "subgroupMul",
            Plane::Reduce(Binary::Min) if ty.is_float() => "plane_min_",
            Plane::Reduce(Binary::Max) if ty.is_float() => "plane_max_",
            Plane::Reduce(Binary::Min) => "subgroupMin",
            Plane::Reduce(Binary::Max) => "subgroupMax",
            Plane::InclusiveScan(Binary::Add) => "subgroupInclusiveAdd",
            Plane::InclusiveScan(Binary::Mul) => "subgroupInclusiveMul",
            Plane::ExclusiveScan(Binary::Add) => "subgroupExclusiveAdd",
            Plane::ExclusiveScan(Binary::Mul) => "subgroupExclusiveMul",
            Plane::Reduce(_) | Plane::InclusiveScan(_) | Plane::ExclusiveScan(_) => {
                unreachable!("`{}` is not valid", inst.op.mnemonic())
            }
            Plane::Shuffle => "subgroupShuffle",
            Plane::ShuffleXor => "subgroupShuffleXor",
            Plane::ShuffleUp => "subgroupShuffleUp",
            Plane::ShuffleDown => "subgroupShuffleDown",
        };
        Expr::call(function, [x].into_iter().chain(inst.args.get(1).map(|&it| self.operand(it))))
    }

    /// The bits of an `f16` that was made of an integer, or loaded beside others. A driver sees that
    /// shifts and masks put a word together again, but not that conversions of its halves do.
    pub(super) fn original_bits(&self, operand: Operand) -> Option<Expr> {
        let value = operand.value().filter(|&value| self.kernel[value].ty == F16)?;
        match self.outline.inline(value) {
            Some(inst) if matches!(inst.op, Op::Bitcast(_)) => Some(self.bits(inst.args[0])),
            _ => self.loaded_bits[value.index()].clone(),
        }
    }

    fn bits(&self, operand: Operand) -> Expr {
        let encode = || self.device.encode(self.operand(operand), self.kernel.type_of(operand));
        self.original_bits(operand).unwrap_or_else(encode)
    }

    /// A value's bits as one or two `u32`, the low ones first.
    pub(super) fn words(&self, operand: Operand) -> Vec<Expr> {
        let ty = self.kernel.type_of(operand);
        let half = |shift: u32| match operand.constant() {
            // naga cannot evaluate every conversion.
            Some(constant) => Expr::u32((constant.bits() >> shift) as u32),
            None => {
                let bits = self.bits(operand).by(">>", shift);
                if ty.size() == 8 { bits.pass(U32) } else { bits }
            }
        };
        (0..ty.bits()).step_by(32).map(half).collect()
    }
}

fn int_unary(op: Unary, device: &Abilities, x: Expr, ty: DType) -> Expr {
    let on_bits =
        |x, names: [&str; 2]| device.encode(x, ty).pass(names[usize::from(ty.size() == 8)]);
    match op {
        Unary::Not if ty == Bool => x.prefix('!'),
        Unary::Not => x.prefix('~'),
        Unary::Neg if ty.is_signed_int() => x.prefix('-'),
        Unary::Neg => Expr::atom(0).infix("-", x),
        Unary::Abs if ty.is_signed_int() => x.pass(format_args!("abs_{}_", device.carrier(ty))),
        Unary::Abs => x,
        Unary::CountOnes => on_bits(x, ["countOneBits", "count_ones_u64_"]),
        Unary::LeadingZeros => on_bits(x, ["countLeadingZeros", "leading_zeros_u64_"]),
        Unary::TrailingZeros => on_bits(x, ["countTrailingZeros", "trailing_zeros_u64_"]),
        Unary::ReverseBits => device.decode(on_bits(x, ["reverseBits", "reverse_bits_u64_"]), ty),
        // `float_unary` lists the others.
        _ => unreachable!("`{}` takes no integer", op.name()),
    }
}

fn keep(x: Expr, ty: DType) -> Expr {
    x.pass(float_function("keep", ty))
}

fn divide(a: Expr, b: Expr, ty: DType, math: MathMode) -> Expr {
    match math {
        MathMode::Fast => a.infix("/", b),
        _ if ty == F64 => keep(a, ty).infix("/", keep(keep(b, ty), ty)),
        MathMode::Strict => Expr::call("exact_div_", [a, b]),
        MathMode::Fused => Expr::call("div_", [a, b]),
    }
}

/// Whether an operation on a 32-bit integer discards its sign bit and no other.
fn discards_sign(op: Binary, args: &[Operand], ty: DType) -> bool {
    const SIGN: u32 = 1 << 31;
    let constant = |arg: &Operand| arg.constant().map(|constant| constant.bits() as u32);
    let either = args.iter().find_map(constant);
    ty.size() == 4
        && match op {
            Binary::Add => args[0] == args[1],
            Binary::Mul => either.is_some_and(|factor| factor.trailing_zeros() == 1),
            Binary::And => either == Some(!SIGN),
            Binary::Or => either == Some(SIGN),
            Binary::Shl => constant(&args[1]).is_some_and(|count| count % 32 == 1),
            Binary::Rem => constant(&args[1]) == Some(SIGN),
            _ => false,
        }
}

fn compare(op: Compare, a: Expr, b: Expr, ty: DType) -> Expr {
    match op {
        Compare::Eq => a.infix("==", b),
        // WGSL's `!=` is false for NaN.
        Compare::Ne if ty.is_float() => a.infix("==", b).prefix('!'),
        Compare::Ne => a.infix("!=", b),
        Compare::Lt if ty == Bool => a.prefix('!').infix("&", b),
        Compare::Le if ty == Bool => a.prefix('!').infix("|", b),
        Compare::Lt => a.infix("<", b),
        Compare::Le => a.infix("<=", b),
    }
}

fn operator(op: Binary) -> &'static str {
    match op {
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::Div => "/",
        Binary::Rem => "%",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
        Binary::Shl => "<<",
        Binary::Shr => ">>",
        Binary::MulHigh
        | Binary::Min
        | Binary::Max
        | Binary::Pow
        | Binary::Atan2
        | Binary::Hypot
        | Binary::Copysign => unreachable!("`{}` has no operator", op.name()),
    }
}
