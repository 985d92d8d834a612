//! The operations and values worth trying, and how close to the reference each device must come.

use cubecl_ir::{Binary, Compare, Constant, DType, Feature, Op, Unary, eval};
use cubecl_runtime::{BackendKind, DeviceInfo};

const EXACT_UNARY: &[Unary] = {
    use Unary::*;
    &[
        Neg,
        Not,
        Abs,
        CountOnes,
        LeadingZeros,
        TrailingZeros,
        ReverseBits,
        Floor,
        Ceil,
        Trunc,
        Round,
        RoundTiesEven,
        Sqrt,
    ]
};
const APPROXIMATE_UNARY: &[Unary] = {
    use Unary::*;
    &[
        InverseSqrt,
        Cbrt,
        Exp,
        Exp2,
        ExpM1,
        Ln,
        Log2,
        Log10,
        Ln1p,
        Sin,
        Cos,
        Tan,
        Asin,
        Acos,
        Atan,
        Sinh,
        Cosh,
        Tanh,
        Asinh,
        Acosh,
        Atanh,
        Erf,
        Erfc,
    ]
};
const BINARY: &[Binary] = {
    use Binary::*;
    &[
        Add, Sub, Mul, Div, Rem, MulHigh, Min, Max, And, Or, Xor, Shl, Shr, Pow, Atan2, Hypot,
        Copysign,
    ]
};

/// The types that a device has.
pub fn types(device: &DeviceInfo) -> Vec<DType> {
    let exists = |ty: &DType| match ty {
        DType::I64 | DType::U64 => device.supports(Feature::Int64),
        DType::F64 => device.supports(Feature::Float64),
        _ => true,
    };
    DType::ALL.iter().copied().filter(exists).collect()
}

/// Every pure operation that a device has on a type.
pub fn operations(device: &DeviceInfo, ty: DType) -> Vec<Op> {
    let unary = EXACT_UNARY.iter().chain(APPROXIMATE_UNARY).filter(|op| op.result(ty).is_some());
    let binary = BINARY.iter().filter(|op| op.accepts(ty, ty) || op.accepts(ty, DType::U32));
    let mut all: Vec<_> = unary.map(|&op| Op::Unary(op)).collect();
    all.extend(binary.map(|&op| Op::Binary(op)));
    all.extend([Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le].map(Op::Compare));
    all.push(Op::Select);
    all.extend(ty.is_float().then_some(Op::MulAdd));
    all.extend((ty == DType::U64).then_some(Op::AddCarry));
    for to in types(device).into_iter().filter(|&to| to != ty) {
        all.push(Op::Cast(to));
        let same_size = to.size() == ty.size() && ![to, ty].contains(&DType::Bool);
        all.extend(same_size.then_some(Op::Bitcast(to)));
    }
    if ty == DType::F64 && !device.supports(Feature::Float64Math) {
        all.retain(|op| !is_transcendental(op));
    }
    all
}

fn is_transcendental(op: &Op) -> bool {
    match op {
        Op::Unary(op) => APPROXIMATE_UNARY.contains(op),
        op => matches!(op, Op::Binary(Binary::Pow | Binary::Atan2 | Binary::Hypot)),
    }
}

/// Whether a device computes floats as IEEE 754 says. WGSL lets a driver flush subnormal numbers,
/// and round `fma` twice.
pub fn is_ieee(device: &DeviceInfo) -> bool {
    device.backend != BackendKind::Wgpu
}

/// Whether a device's result may differ from the reference by rounding.
pub fn is_approximate(device: &DeviceInfo, op: &Op, ty: DType) -> bool {
    let is_loose = matches!(op, Op::Unary(Unary::Sqrt) | Op::Binary(Binary::Div) | Op::MulAdd);
    ty.is_float() && (is_transcendental(op) || is_loose && !is_ieee(device))
}

/// The values of a type at which implementations tend to go wrong.
pub fn edge_values(ty: DType) -> Vec<Constant> {
    let (min, max) = (Constant::min(ty), Constant::max(ty));
    let mut values = vec![min, max];
    if ty.is_float() {
        let sizes = [
            0.0,
            0.1,
            0.499_999_97,
            0.5,
            1.0,
            1.5,
            2.0,
            2.5,
            3.0,
            10.25,
            128.0,
            255.5,
            65_520.0,
            8_388_609.0,
            2_147_483_648.0,
            4_294_967_296.0,
            1e19,
            1e-5,
            f64::INFINITY,
        ];
        let signed = sizes.into_iter().flat_map(|x| [x, -x]).chain([f64::NAN]);
        values.extend(signed.map(|x| Constant::from_float(ty, x)));
        let one = Constant::from_float(ty, 1.0).bits();
        values.extend([1, one - 1, one + 1].map(|bits| Constant::from_bits(ty, bits)));
    } else {
        let small = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 100, 255, -1, -2, -7, -128];
        let large = [
            65_535,
            16_777_217,
            1 << 31,
            1 << 32,
            0x1234_5678_9abc_def1,
            (1 << 60) + (1 << 36) + 1,
        ];
        let near_ends = [min.to_int() + 1, max.to_int() - 1, max.to_int() / 2 + 1];
        let all = small.into_iter().chain(large).chain(near_ends);
        values.extend(all.map(|x| Constant::from_int(ty, x)));
    }
    values.sort_by_key(|value| value.bits());
    values.dedup();
    values
}

pub fn is_subnormal(value: Constant) -> bool {
    match value.ty() {
        DType::F64 => value.to_float().is_subnormal(),
        DType::F32 | DType::BF16 => (value.to_float() as f32).is_subnormal(),
        _ => false,
    }
}

/// The same bits, or both NaN.
pub fn is_same(a: Constant, b: Constant) -> bool {
    a == b || a.ty().is_float() && a.to_float().is_nan() && b.to_float().is_nan()
}

/// Whether two floats are within some units of their type's precision, or within `absolute`.
pub fn is_close(actual: Constant, expected: Constant, units: f64, absolute: f64) -> bool {
    let (ty, one) = (expected.ty(), Constant::from_float(expected.ty(), 1.0));
    let epsilon = Constant::from_bits(ty, one.bits() + 1).to_float() - 1.0;
    let smallest = Constant::from_bits(ty, 1).to_float();
    let units = if ty.size() <= 2 { 1.0 } else { units };
    let bound = units * (epsilon * expected.to_float().abs()).max(smallest) + absolute;
    let error = (actual.to_float() - expected.to_float()).abs();
    is_same(actual, expected) || bound.is_finite() && error <= bound
}

/// Whether a device may give `actual` where the reference gives `expected`.
pub fn is_allowed(
    device: &DeviceInfo,
    op: &Op,
    args: &[Constant],
    actual: Constant,
    expected: Constant,
) -> bool {
    let ty = args[0].ty();
    let is_unspecified = match (op, args) {
        (Op::Binary(Binary::Div | Binary::Rem), &[a, b]) if ty.is_int() => {
            b.to_int() == 0 || (a, b.to_int()) == (Constant::min(ty), -1)
        }
        (Op::Binary(Binary::Min | Binary::Max), [a, b]) if ty.is_float() => {
            [a, b, &actual].iter().all(|x| x.to_float() == 0.0)
        }
        // Widening a narrow NaN need not keep its sign.
        (Op::Binary(Binary::Copysign), [_, sign]) => ty.size() <= 2 && sign.to_float().is_nan(),
        _ => false,
    };
    if is_unspecified || is_same(actual, expected) {
        return true;
    }
    match device.backend {
        BackendKind::Cpu => false,
        _ if !is_ieee(device) && args.iter().chain([&expected]).any(|&x| is_subnormal(x)) => true,
        // WGSL lets `fma` round twice.
        _ if !is_ieee(device) && *op == Op::MulAdd && ty.size() > 2 => {
            let product = eval::binary(Binary::Mul, args[0], args[1]);
            [expected, eval::binary(Binary::Add, product, args[2])]
                .iter()
                .any(|&x| is_close(actual, x, 1.0, 0.0))
        }
        _ => ty.is_float() && is_transcendental(op) && is_close(actual, expected, 8.0, 0.0),
    }
}
