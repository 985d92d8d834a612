//! The pure operations, with Rust's meaning.

use cubecl_ir::DType::{self, Bool, F32, F64, U32};
use cubecl_ir::{Binary, Constant, Inst, MathMode, Op, Operand, Packed, Position, Unary};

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
                let factor = Constant::from_float(ty, by.to_float().recip());
                float_binary(Binary::Mul, ty, inst.math, arg(0), factor.into())
            }
            Op::Binary(op) if ty.is_float() => float_binary(op, ty, inst.math, arg(0), arg(1)),
            // Any value will do, but the compiler would take the code for unreachable.
            Op::Binary(Binary::Div | Binary::Rem) if is_zero(inst.args[1]) => arg(1),
            Op::Binary(op) => self.int_binary(op, ty, inst),
            Op::Compare(op) => self.comparison(op, inst),
            Op::MulAdd if is_half(ty) => Expr::call(format_args!("fma_{ty}"), [0, 1, 2].map(arg)),
            Op::MulAdd if ty.is_fp8() => Expr::call("fma_fp8", [0, 1, 2].map(arg)),
            Op::MulAdd => libm("fma", ty, [0, 1, 2].map(arg)),
            Op::AddCarry => Expr::call("add_carry", [0, 1, 2].map(arg)),
            Op::Packed(op) => Expr::call(packed(op), (0..inst.args.len()).map(arg)),
            Op::Select => Expr::call("select", [arg(0), arg(1), arg(2)]),
            Op::Cast(to) => cast(arg(0), ty, to),
            Op::RoundToOdd => arg(0).apply(format_args!("{ty}_to_odd")),
            Op::Bitcast(to) if ty.is_int() && to.is_int() => arg(0).convert(ty, to),
            Op::Bitcast(to) => arg(0).bit_cast(to),
            _ => unreachable!("`{}` is not pure", inst.op.mnemonic()),
        }
    }

    fn int_binary(&self, op: Binary, ty: DType, inst: &Inst) -> Expr {
        let [a, b] = [0, 1].map(|index| self.operand(inst.args[index]));
        let (word, mask) = (ty.to_unsigned(), u64::from(ty.bits() - 1));
        let count = |count: Expr| match inst.args[1].constant() {
            Some(count) => (count.bits() & mask).into(),
            None => count.infix("&", mask.into()),
        };
        match op {
            Binary::And if ty == Bool => a.infix("&&", b),
            Binary::Or if ty == Bool => a.infix("||", b),
            Binary::Xor if ty == Bool => a.infix("!=", b),
            Binary::Add if ty.is_signed_int() => Expr::call("wrapping_add", [a, b]),
            Binary::Sub if ty.is_signed_int() => Expr::call("wrapping_sub", [a, b]),
            Binary::Mul if ty.is_signed_int() => Expr::call("wrapping_mul", [a, b]),
            Binary::Add => a.infix("+", b),
            Binary::Sub => a.infix("-", b),
            Binary::Mul => a.infix("*", b),
            // NVRTC gives 64-bit division a 32-bit fast path by itself.
            Binary::Div => a.infix("/", b),
            Binary::Rem => a.infix("%", b),
            Binary::And => a.infix("&", b),
            Binary::Or => a.infix("|", b),
            Binary::Xor => a.infix("^", b),
            Binary::Shl => a.convert(ty, word).infix("<<", count(b)).convert(word, ty),
            Binary::Shr => a.infix(">>", count(b)),
            Binary::MulHigh => {
                let sign = if ty.is_signed_int() { "" } else { "u" };
                let width = if ty.size() == 8 { "64" } else { "" };
                Expr::call(format_args!("__{sign}mul{width}hi"), [a, b])
            }
            Binary::Min => Expr::call("min", [a, b]),
            Binary::Max => Expr::call("max", [a, b]),
            Binary::Pow | Binary::Atan2 | Binary::Hypot | Binary::Copysign => {
                unreachable!("`{}` takes no integers", op.name())
            }
        }
    }
}

fn is_zero(operand: Operand) -> bool {
    operand.constant().is_some_and(|constant| constant.bits() == 0)
}

/// The library's function for the operation.
fn packed(op: Packed) -> String {
    match op {
        Packed::MulAdd(ty) => format!("fma_{ty}x2"),
        Packed::Splat(is_high) => if is_high { "splat_high" } else { "splat_low" }.into(),
        Packed::Masked => "and_or".into(),
        Packed::Widen(ty) => format!("widen_{ty}"),
        Packed::Narrow(ty) => format!("narrow_{ty}"),
    }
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

fn cast(x: Expr, from: DType, to: DType) -> Expr {
    match to {
        _ if from == to => x,
        Bool => x.infix("!=", 0.into()),
        _ if from.is_float() && to.is_int() => x.apply(format_args!("saturate_{to}")),
        _ => x.apply(to),
    }
}

fn int_unary(op: Unary, ty: DType, x: Expr) -> Expr {
    let (word, suffix) = (ty.to_unsigned(), if ty.size() == 8 { "ll" } else { "" });
    let intrinsic = |name: &str, x: Expr| x.apply(format_args!("__{name}{suffix}"));
    match op {
        Unary::Not => x.prefix("~"),
        Unary::Neg if ty.is_signed_int() => x.apply("wrapping_neg"),
        Unary::Neg => x.prefix("-"),
        Unary::Abs => x.apply("wrapping_abs"),
        Unary::CountOnes => intrinsic("popc", x.convert(ty, word)).apply(U32),
        Unary::LeadingZeros => intrinsic("clz", x.convert(ty, word)).apply(U32),
        Unary::TrailingZeros => intrinsic("clz", intrinsic("brev", x)).apply(U32),
        Unary::ReverseBits => intrinsic("brev", x.convert(ty, word)).convert(word, ty),
        // `float_function` lists the others.
        _ => unreachable!("`{}` takes no integer", op.name()),
    }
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
        | Unary::ReverseBits => unreachable!("`{}` is no float function", op.name()),
    }
}

fn float_unary(op: Unary, ty: DType, math: MathMode, x: Expr) -> Expr {
    if op == Unary::Neg {
        return x.prefix("-");
    }
    let (name, approximation) = float_function(op);
    match (op, math, approximation) {
        (Unary::Erf, ..) if is_half(ty) => x.apply(F32).apply("short_erf").apply(ty),
        (_, MathMode::Fast, Some(approximation)) if ty == F32 => x.apply(approximation),
        (Unary::InverseSqrt, MathMode::Strict, _) => {
            Expr::from(Constant::from_float(ty, 1.0)).infix("/", libm("sqrt", ty, [x]))
        }
        _ => libm(name, ty, [x]),
    }
}

fn float_binary(op: Binary, ty: DType, math: MathMode, a: Expr, b: Expr) -> Expr {
    let (name, operator) = match op {
        Binary::Add => ("add", "+"),
        Binary::Sub => ("sub", "-"),
        Binary::Mul => ("mul", "*"),
        Binary::Div if math == MathMode::Fast && ty == F32 => {
            return Expr::call("fast_div", [a, b]);
        }
        Binary::Div => ("div", "/"),
        Binary::Rem => return libm("fmod", ty, [a, b]),
        Binary::Min if is_half(ty) => return Expr::call(format_args!("min_{ty}"), [a, b]),
        Binary::Max if is_half(ty) => return Expr::call(format_args!("max_{ty}"), [a, b]),
        Binary::Min => return libm("fmin", ty, [a, b]),
        Binary::Max => return libm("fmax", ty, [a, b]),
        Binary::Pow => return libm("pow", ty, [a, b]),
        Binary::Atan2 => return libm("atan2", ty, [a, b]),
        Binary::Hypot if ty == F64 => return libm("hypot_f64", ty, [a, b]),
        Binary::Hypot => return libm("hypot", ty, [a, b]),
        Binary::Copysign => return libm("copysign", ty, [a, b]),
        Binary::MulHigh | Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr => {
            unreachable!("`{}` takes no floats", op.name())
        }
    };
    if math != MathMode::Strict || is_half(ty) {
        return a.infix(operator, b);
    }
    Expr::call(format_args!("__{}{name}_rn", if ty == F64 { 'd' } else { 'f' }), [a, b])
}
