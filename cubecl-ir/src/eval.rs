//! The pure operations on constants: the reference that folding uses and that devices must match.

use smallvec::SmallVec;

use crate::{Binary, Compare, Constant, DType, Op, Operand, Unary};

/// The result of a pure operation on well-typed operands, or `None` for any other operation.
pub fn op(op: &Op, args: &[Constant]) -> Option<Constant> {
    Some(match (op, args) {
        (&Op::Unary(op), &[x]) => unary(op, x),
        (&Op::Binary(op), &[a, b]) => binary(op, a, b),
        (&Op::Compare(op), &[a, b]) => compare(op, a, b).into(),
        (Op::MulAdd, &[a, b, c]) => mul_add(a, b, c),
        (Op::AddCarry, &[high, a, b]) => {
            let (_, carry) = a.bits().overflowing_add(b.bits());
            Constant::from_bits(high.ty(), high.bits().wrapping_add(carry.into()))
        }
        (Op::Select, &[condition, a, b]) => [b, a][condition.bits() as usize],
        (&Op::Cast(ty), &[x]) => cast(x, ty),
        (&Op::Bitcast(ty), &[x]) => Constant::from_bits(ty, x.bits()),
        (Op::RoundToOdd, &[x]) => x.round_to_odd(),
        (&Op::Packed(op), _) => {
            let bits = core::array::from_fn(|at| args.get(at).map_or(0, |arg| arg.bits() as u32));
            Constant::from_bits(op.result(), op.evaluate(bits).into())
        }
        _ => return None,
    })
}

/// As [`op`], if all operands are constants.
pub fn known(operation: &Op, args: &[Operand]) -> Option<Constant> {
    op(operation, &args.iter().map(|arg| arg.constant()).collect::<Option<SmallVec<[_; 3]>>>()?)
}

macro_rules! float_functions {
    ($float:ty, $unary:ident, $binary:ident, $erf:ident, $erfc:ident) => {
        /// The function that a unary operation is on this float type. Others give NaN.
        #[inline]
        pub fn $unary(op: Unary) -> fn($float) -> $float {
            match op {
                Unary::Neg => |x| -x,
                Unary::Abs => <$float>::abs,
                Unary::Floor => <$float>::floor,
                Unary::Ceil => <$float>::ceil,
                Unary::Trunc => <$float>::trunc,
                Unary::Round => <$float>::round,
                Unary::RoundTiesEven => <$float>::round_ties_even,
                Unary::Sqrt => <$float>::sqrt,
                Unary::InverseSqrt => |x| x.sqrt().recip(),
                Unary::Cbrt => <$float>::cbrt,
                Unary::Exp => <$float>::exp,
                Unary::Exp2 => <$float>::exp2,
                Unary::ExpM1 => <$float>::exp_m1,
                Unary::Ln => <$float>::ln,
                Unary::Log2 => <$float>::log2,
                Unary::Log10 => <$float>::log10,
                Unary::Ln1p => <$float>::ln_1p,
                Unary::Sin => <$float>::sin,
                Unary::Cos => <$float>::cos,
                Unary::Tan => <$float>::tan,
                Unary::Asin => <$float>::asin,
                Unary::Acos => <$float>::acos,
                Unary::Atan => <$float>::atan,
                Unary::Sinh => <$float>::sinh,
                Unary::Cosh => <$float>::cosh,
                Unary::Tanh => <$float>::tanh,
                // std's inverse hyperbolic functions lose digits near 1 and overflow early.
                Unary::Asinh => libm::Libm::<$float>::asinh,
                // libm's ignores the sign of a large operand.
                Unary::Acosh => {
                    |x| if x < 1.0 { <$float>::NAN } else { libm::Libm::<$float>::acosh(x) }
                }
                Unary::Atanh => libm::Libm::<$float>::atanh,
                Unary::Erf => libm::$erf,
                Unary::Erfc => libm::$erfc,
                Unary::Not
                | Unary::CountOnes
                | Unary::LeadingZeros
                | Unary::TrailingZeros
                | Unary::ReverseBits => |_| <$float>::NAN,
            }
        }

        /// The function that a binary operation is on this float type. Others give NaN.
        #[inline]
        pub fn $binary(op: Binary) -> fn($float, $float) -> $float {
            match op {
                Binary::Add => |a, b| a + b,
                Binary::Sub => |a, b| a - b,
                Binary::Mul => |a, b| a * b,
                Binary::Div => |a, b| a / b,
                Binary::Rem => |a, b| a % b,
                Binary::Min => <$float>::min,
                Binary::Max => <$float>::max,
                Binary::Pow => <$float>::powf,
                Binary::Atan2 => <$float>::atan2,
                Binary::Hypot => <$float>::hypot,
                Binary::Copysign => <$float>::copysign,
                Binary::MulHigh
                | Binary::And
                | Binary::Or
                | Binary::Xor
                | Binary::Shl
                | Binary::Shr => |_, _| <$float>::NAN,
            }
        }
    };
}

float_functions!(f32, unary_f32, binary_f32, erff, erfcf);
float_functions!(f64, unary_f64, binary_f64, erf, erfc);

/// See [`Op::Unary`].
pub fn unary(op: Unary, x: Constant) -> Constant {
    let (ty, bits) = (x.ty(), x.bits());
    let unused = 64 - ty.bits();
    match op {
        _ if ty == DType::F64 => Constant::from_float(ty, unary_f64(op)(x.to_float())),
        _ if ty.is_float() => Constant::from_float(ty, unary_f32(op)(x.to_float() as f32).into()),
        Unary::Not if ty == DType::Bool => (bits == 0).into(),
        Unary::Not => Constant::from_bits(ty, !bits),
        Unary::Neg => Constant::from_int(ty, -x.to_int()),
        Unary::Abs => Constant::from_int(ty, x.to_int().abs()),
        Unary::CountOnes => bits.count_ones().into(),
        Unary::LeadingZeros => (bits.leading_zeros() - unused).into(),
        Unary::TrailingZeros => bits.trailing_zeros().min(ty.bits()).into(),
        Unary::ReverseBits => Constant::from_bits(ty, bits.reverse_bits() >> unused),
        _ => x,
    }
}

/// See [`Op::Binary`].
pub fn binary(op: Binary, a: Constant, b: Constant) -> Constant {
    let ty = a.ty();
    if ty == DType::F64 {
        return Constant::from_float(ty, binary_f64(op)(a.to_float(), b.to_float()));
    }
    if ty.is_float() {
        let result = binary_f32(op)(a.to_float() as f32, b.to_float() as f32);
        return Constant::from_float(ty, result.into());
    }
    let (a, b) = (a.to_int(), b.to_int());
    let result = match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => a.checked_div(b).unwrap_or(0),
        Binary::Rem => a.checked_rem(b).unwrap_or(0),
        Binary::MulHigh => a.wrapping_mul(b) >> ty.bits(),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << (b as u32 % ty.bits()),
        Binary::Shr => a >> (b as u32 % ty.bits()),
        Binary::Pow | Binary::Atan2 | Binary::Hypot | Binary::Copysign => a,
    };
    Constant::from_int(ty, result)
}

/// See [`Op::Compare`].
pub fn compare(op: Compare, a: Constant, b: Constant) -> bool {
    let order = match a.ty().is_float() {
        true => a.to_float().partial_cmp(&b.to_float()),
        false => Some(a.to_int().cmp(&b.to_int())),
    };
    match (op, order) {
        (op, None) => op == Compare::Ne,
        (Compare::Eq, Some(order)) => order.is_eq(),
        (Compare::Ne, Some(order)) => order.is_ne(),
        (Compare::Lt, Some(order)) => order.is_lt(),
        (Compare::Le, Some(order)) => order.is_le(),
    }
}

/// See [`Op::MulAdd`].
pub fn mul_add(a: Constant, b: Constant, c: Constant) -> Constant {
    let [x, y, z] = [a, b, c].map(Constant::to_float);
    let result = match a.ty() {
        DType::F64 => x.mul_add(y, z),
        DType::F32 => (x as f32).mul_add(y as f32, z as f32).into(),
        _ => sum_to_odd(x * y, z),
    };
    Constant::from_float(a.ty(), result)
}

/// The sum, or whichever of its neighbours is odd, so that a later rounding is the only one to count.
fn sum_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let from_b = sum - a;
    let lost = (a - (sum - from_b)) + (b - from_b);
    if lost == 0.0 || !sum.is_finite() {
        return sum;
    }
    f64::from_bits((sum.to_bits() - u64::from((sum < 0.0) != (lost < 0.0))) | 1)
}

/// See [`Op::Cast`].
pub fn cast(x: Constant, to: DType) -> Constant {
    match x.ty() {
        from if from == to => x,
        from if from.is_float() => Constant::from_float(to, x.to_float()),
        _ => Constant::from_int(to, x.to_int()),
    }
}
