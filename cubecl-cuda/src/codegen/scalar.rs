//! The pure operations, with Rust's meaning.

use cubecl_ir::DType::{self, BF16, Bool, F32, F64, I32, U16, U32, U64};
use cubecl_ir::{Binary, Compare, Constant, Inst, MathMode, Op, Operand, Position, Unary};

use super::Generator;
use super::expr::{Expr, is_half};

impl Generator<'_> {
    /// The expression of a pure instruction.
    pub(super) fn pure(&self, inst: &Inst) -> Expr {
        let arg = |index: usize| self.operand(inst.args[index]);
        let ty = inst.args.first().map_or(U32, |&first| self.kernel.type_of(first));
        match inst.op {
            Op::Param(index) => Expr::atom(&self.params[index as usize]),
            Op::Position(which) => position(which),
            Op::Unary(op) if ty.is_float() => float_unary(op, ty, inst.math, arg(0)),
            Op::Unary(Unary::Not) if ty == Bool => self.negation(inst.args[0]),
            Op::Unary(op) => int_unary(op, ty, arg(0)),
            // The assembler would carry out `__fdiv_rn(x, 2.0f)` as a division.
            Op::Binary(Binary::Div)
                if ty.is_float()
                    && inst.math == MathMode::Strict
                    && let Some(by) = inst.args[1].constant()
                    && by.has_exact_reciprocal() =>
            {
                in_c_float(ty, [arg(0)], |wide, [x]| {
                    let factor = Constant::from_float(wide, by.to_float().recip());
                    float_binary(Binary::Mul, wide, inst.math, x, factor.into())
                })
            }
            Op::Binary(op) if ty.is_float() => float_binary(op, ty, inst.math, arg(0), arg(1)),
            Op::Binary(op @ (Binary::Shl | Binary::Shr)) => self.shift(op, ty, inst),
            // Any value will do, but the compiler would take the code for unreachable.
            Op::Binary(Binary::Div | Binary::Rem) if is_zero(inst.args[1]) => arg(1),
            Op::Binary(op) => int_binary(op, ty, arg(0), arg(1)),
            Op::Compare(op) => self.compare(inst, comparison(op).0),
            Op::MulAdd if is_half(ty) => Expr::call(format_args!("fma_{ty}"), [0, 1, 2].map(arg)),
            Op::MulAdd => libm("fma", ty, [0, 1, 2].map(arg)),
            Op::Select => Expr::call("select", [arg(0), arg(1), arg(2)]),
            Op::Cast(to) => cast(arg(0), ty, to),
            Op::Bitcast(to) if ty.is_int() && to.is_int() => arg(0).convert(ty, to),
            Op::Bitcast(to) => arg(0).bit_cast(to),
            _ => unreachable!("`{}` is not pure", inst.op.mnemonic()),
        }
    }

    /// The opposite of a condition.
    pub(super) fn negation(&self, condition: Operand) -> Expr {
        match self.inlined(condition) {
            Some(Inst { op: Op::Unary(Unary::Not), args, .. }) => self.operand(args[0]),
            // With NaN, `!(a < b)` is not `a >= b`.
            Some(inst @ &Inst { op: Op::Compare(op), .. })
                if matches!(op, Compare::Eq | Compare::Ne)
                    || !self.kernel.type_of(inst.args[0]).is_float() =>
            {
                self.compare(inst, comparison(op).1)
            }
            _ => self.operand(condition).prefix("!"),
        }
    }

    fn compare(&self, inst: &Inst, operator: &str) -> Expr {
        let ty = self.kernel.type_of(inst.args[0]);
        let side = |index: usize| self.operand(inst.args[index]).convert(ty, c_float(ty));
        let orders = !is_half(ty) && matches!(inst.op, Op::Compare(Compare::Lt | Compare::Le));
        let may_be_zero = |operand: Operand| match operand.constant() {
            Some(constant) => constant.to_float() == 0.0,
            None => {
                inst.math == MathMode::Strict && inst.args.iter().all(|it| it.value().is_some())
            }
        };
        let hidden =
            (0..2).rfind(|&index| ty.is_float() && orders && may_be_zero(inst.args[index]));
        let [a, b] =
            [0, 1].map(|at| if hidden == Some(at) { side(at).apply("opaque") } else { side(at) });
        a.infix(operator, b)
    }

    fn shift(&self, op: Binary, ty: DType, inst: &Inst) -> Expr {
        let mask = u64::from(ty.bits() - 1);
        let count = match inst.args[1].constant() {
            Some(count) => (count.bits() & mask).into(),
            None => self.operand(inst.args[1]).infix("&", mask.into()),
        };
        let value = self.operand(inst.args[0]);
        match op {
            Binary::Shl => value.convert(ty, word(ty)).infix("<<", count).convert(word(ty), ty),
            _ => value.infix(">>", count).convert(promoted(ty), ty),
        }
    }
}

fn is_zero(operand: Operand) -> bool {
    operand.constant().is_some_and(|constant| constant.bits() == 0)
}

/// The type that C++ computes an integer type in.
pub(super) fn promoted(ty: DType) -> DType {
    if ty.size() < 4 { I32 } else { ty }
}

/// The unsigned type that holds an integer type and is not promoted.
pub(super) fn word(ty: DType) -> DType {
    promoted(ty).to_unsigned()
}

/// The type that a 16-bit float computes in. Other types stay.
pub(super) fn c_float(ty: DType) -> DType {
    if is_half(ty) { F32 } else { ty }
}

fn position(which: Position) -> Expr {
    let axis = |axis: u8| ["x", "y", "z"][usize::from(axis)];
    let unit = Expr::atom("threadIdx.x");
    match which {
        Position::Unit => unit,
        Position::Cube(index) => Expr::atom(format!("blockIdx.{}", axis(index))),
        Position::CubeCount(index) => Expr::atom(format!("gridDim.{}", axis(index))),
        Position::PlaneDim => Constant::from(32).into(),
        Position::Plane => unit.infix("/", 32.into()),
        Position::UnitInPlane => unit.infix("%", 32.into()),
    }
}

/// The operator, and its opposite on ordered operands.
fn comparison(op: Compare) -> (&'static str, &'static str) {
    match op {
        Compare::Eq => ("==", "!="),
        Compare::Ne => ("!=", "=="),
        Compare::Lt => ("<", ">="),
        Compare::Le => ("<=", ">"),
    }
}

fn cast(x: Expr, from: DType, to: DType) -> Expr {
    if from == to {
        x
    } else if is_half(from) {
        cast(x.apply(F32), F32, to)
    } else if is_half(to) && from == F64 || to == BF16 && from.is_int() && from.size() >= 4 {
        // An integer that `f32` cannot hold is infinite in `f16` either way.
        x.apply(format_args!("{from}_to_odd")).apply(to)
    } else if is_half(to) {
        cast(x, from, F32).apply(to)
    } else if to == Bool {
        x.infix("!=", 0.into())
    } else if from.is_float() && to.is_int() {
        let saturated = x.apply(format_args!("saturate_{}", promoted(to)));
        if to == promoted(to) {
            return saturated;
        }
        let [low, high] = [Constant::min(to), Constant::max(to)]
            .map(|limit| Expr::from(Constant::from_int(I32, limit.to_int())));
        Expr::call("min", [Expr::call("max", [saturated, low]), high]).apply(to)
    } else {
        x.apply(to)
    }
}

fn int_unary(op: Unary, ty: DType, x: Expr) -> Expr {
    let (word, promoted) = (word(ty), promoted(ty));
    let padding = u64::from(word.bits() - ty.bits());
    let suffix = if word == U64 { "ll" } else { "" };
    let intrinsic = |name: &str, x: Expr| x.apply(format_args!("__{name}{suffix}"));
    let unpad = |x: Expr, op| if padding == 0 { x } else { x.infix(op, padding.into()) };
    let bits = |x: Expr| x.convert(ty, ty.to_unsigned());
    match op {
        Unary::Not => x.prefix("~").convert(promoted, ty),
        Unary::Neg if promoted == ty && ty.is_signed_int() => x.apply("wrapping_neg"),
        Unary::Neg => x.prefix("-").convert(promoted, ty),
        Unary::Abs => x.convert(ty, promoted).apply("wrapping_abs").convert(promoted, ty),
        Unary::CountOnes => intrinsic("popc", bits(x)).apply(U32),
        Unary::LeadingZeros => unpad(intrinsic("clz", bits(x)), "-").apply(U32),
        Unary::TrailingZeros => {
            let x = if padding == 0 { x } else { bits(x).infix("|", (1 << ty.bits()).into()) };
            intrinsic("clz", intrinsic("brev", x)).apply(U32)
        }
        Unary::ReverseBits => unpad(intrinsic("brev", bits(x)), ">>").convert(word, ty),
        _ => unreachable!("`{op:?}` takes no integer"),
    }
}

/// The C++ operator that has the name of an operation.
pub(super) fn operator(op: Binary) -> Option<&'static str> {
    Some(match op {
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::Div => "/",
        Binary::Rem => "%",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
        _ => return None,
    })
}

fn int_binary(op: Binary, ty: DType, a: Expr, b: Expr) -> Expr {
    let promoted = promoted(ty);
    let may_overflow = ty == promoted && ty.is_signed_int();
    match (op, operator(op)) {
        (Binary::And, _) if ty == Bool => a.infix("&&", b),
        (Binary::Or, _) if ty == Bool => a.infix("||", b),
        (Binary::Xor, _) if ty == Bool => a.infix("!=", b),
        (Binary::Add, _) if may_overflow => Expr::call("wrapping_add", [a, b]),
        (Binary::Sub, _) if may_overflow => Expr::call("wrapping_sub", [a, b]),
        (Binary::Mul, _) if may_overflow => Expr::call("wrapping_mul", [a, b]),
        (Binary::Mul | Binary::MulHigh, _) if ty != promoted => {
            // Two `u16` can overflow the `int` that they are promoted to.
            let product = if ty == U16 { a.apply(U32) } else { a }.infix("*", b);
            let high = op == Binary::MulHigh;
            if high { product.infix(">>", u64::from(ty.bits()).into()) } else { product }.apply(ty)
        }
        (Binary::MulHigh, _) => {
            let sign = if ty.is_signed_int() { "" } else { "u" };
            Expr::call(
                format_args!("__{sign}mul{}hi", if ty.size() == 8 { "64" } else { "" }),
                [a, b],
            )
        }
        (Binary::Min, _) => Expr::call("min", [a, b]).convert(promoted, ty),
        (Binary::Max, _) => Expr::call("max", [a, b]).convert(promoted, ty),
        // NVRTC gives 64-bit division a 32-bit fast path by itself.
        (_, Some(operator)) => a.infix(operator, b).convert(promoted, ty),
        (_, None) => unreachable!("`{op:?}` takes no integers"),
    }
}

/// Computes in `f32` or `f64`, and rounds the result to a 16-bit type if the operands have one.
fn in_c_float<const N: usize>(
    ty: DType,
    args: [Expr; N],
    compute: impl FnOnce(DType, [Expr; N]) -> Expr,
) -> Expr {
    let wide = c_float(ty);
    compute(wide, args.map(|arg| arg.convert(ty, wide))).convert(wide, ty)
}

fn libm<const N: usize>(name: &str, ty: DType, args: [Expr; N]) -> Expr {
    Expr::call(format_args!("{name}{}", if ty == F32 { "f" } else { "" }), args)
}

/// The name of the C function, and of its approximation in `f32` if the hardware has one.
fn float_function(op: Unary) -> (&'static str, Option<&'static str>) {
    match op {
        Unary::Abs => ("fabs", None),
        Unary::Floor => ("floor", None),
        Unary::Ceil => ("ceil", None),
        Unary::Trunc => ("trunc", None),
        Unary::Round => ("round", None),
        Unary::RoundTiesEven => ("rint", None),
        Unary::Sqrt => ("sqrt", Some("fast_sqrt")),
        Unary::InverseSqrt => ("rsqrt", Some("fast_rsqrt")),
        Unary::Cbrt => ("cbrt", None),
        Unary::Exp => ("exp", Some("fast_exp")),
        Unary::Exp2 => ("exp2", Some("fast_exp2")),
        Unary::ExpM1 => ("expm1", None),
        Unary::Ln => ("log", Some("fast_log")),
        Unary::Log2 => ("log2", Some("fast_log2")),
        Unary::Log10 => ("log10", Some("fast_log10")),
        Unary::Ln1p => ("log1p", None),
        Unary::Sin => ("sin", Some("__sinf")),
        Unary::Cos => ("cos", Some("__cosf")),
        Unary::Tan => ("tan", Some("__tanf")),
        Unary::Asin => ("asin", None),
        Unary::Acos => ("acos", None),
        Unary::Atan => ("atan", None),
        Unary::Sinh => ("sinh", None),
        Unary::Cosh => ("cosh", None),
        Unary::Tanh => ("tanh", Some("fast_tanh")),
        Unary::Asinh => ("asinh", None),
        Unary::Acosh => ("acosh", None),
        Unary::Atanh => ("atanh", None),
        Unary::Erf => ("erf", None),
        Unary::Erfc => ("erfc", None),
        Unary::Neg
        | Unary::Not
        | Unary::CountOnes
        | Unary::LeadingZeros
        | Unary::TrailingZeros
        | Unary::ReverseBits => unreachable!("`{op:?}` is no float function"),
    }
}

fn float_unary(op: Unary, ty: DType, math: MathMode, x: Expr) -> Expr {
    if op == Unary::Neg {
        return x.prefix("-");
    }
    let (name, approximation) = float_function(op);
    in_c_float(ty, [x], |wide, [x]| match (op, math, approximation) {
        (_, MathMode::Fast, Some(approximation)) if wide == F32 => x.apply(approximation),
        // `erff` would make a bf16 kernel slower than its memory, for digits that are rounded away.
        (Unary::Erf, MathMode::Fused, _) if ty == BF16 => x.apply("short_erf"),
        (Unary::Erf, MathMode::Fast, _) if is_half(ty) => x.apply("short_erf"),
        (Unary::InverseSqrt, MathMode::Strict, _) => {
            Expr::from(Constant::from_float(wide, 1.0)).infix("/", libm("sqrt", wide, [x]))
        }
        _ => libm(name, wide, [x]),
    })
}

fn float_binary(op: Binary, ty: DType, math: MathMode, a: Expr, b: Expr) -> Expr {
    let name = match op {
        Binary::Add => "add",
        Binary::Sub => "sub",
        Binary::Mul => "mul",
        Binary::Div => "div",
        Binary::Rem => "fmod",
        Binary::Min => "fmin",
        Binary::Max => "fmax",
        Binary::Pow => "pow",
        Binary::Atan2 => "atan2",
        Binary::Hypot if ty == F64 => "hypot_f64",
        Binary::Hypot => "hypot",
        Binary::Copysign => "copysign",
        _ => unreachable!("`{op:?}` takes no floats"),
    };
    match operator(op).filter(|_| op != Binary::Rem) {
        None => in_c_float(ty, [a, b], |wide, args| libm(name, wide, args)),
        // The 16-bit instructions round once, which gives what `f32` and a second rounding would.
        Some(operator) if is_half(ty) && op != Binary::Div => a.infix(operator, b),
        Some(operator) => in_c_float(ty, [a, b], |wide, [a, b]| match math {
            MathMode::Strict => Expr::call(
                format_args!("__{}{name}_rn", if wide == F64 { 'd' } else { 'f' }),
                [a, b],
            ),
            MathMode::Fast if op == Binary::Div && wide == F32 => Expr::call("fast_div", [a, b]),
            _ => a.infix(operator, b),
        }),
    }
}
