//! The library's functions against the host's, computed in `f64`.

use cubecl_ir::DType::{F32, F64};
use cubecl_ir::{Binary, Constant, DType, Feature, MathMode, Op, Unary, eval};
use cubecl_runtime::backend::Backend;

use crate::harness::*;

/// `CUBECL_SWEEP` asks for more, and for the errors to be printed.
fn samples() -> usize {
    std::env::var("CUBECL_SWEEP").map_or(1 << 12, |count| count.parse().unwrap())
}

const EDGES: &[f32] = &[
    0.0,
    0.5,
    1.0,
    1.5,
    2.0,
    2.5,
    3.0,
    8.0,
    27.0,
    0.49999997,
    0.99999994,
    1.0000001,
    88.7,
    89.4,
    255.99,
    256.0,
    8388609.0,
    1e10,
    1e-20,
    1e30,
    f32::MIN_POSITIVE,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];

/// Each operand's values: the edges in all pairs, then numbers of every size, and of modest size.
fn operands(count: usize) -> Vec<Vec<f32>> {
    let edges: Vec<_> = EDGES.iter().flat_map(|&x| [x, -x]).collect();
    let column = |column: usize| {
        let mut bits = random(column as u64 + 1);
        let paired = (0..edges.len().pow(2))
            .map(|at| edges[at / edges.len().pow(column as u32 % 2) % edges.len()]);
        let drawn = (0..).map(move |at| match at % 4 {
            0 => f32::from_bits(bits() as u32),
            1 => 1.0 + bits() as i32 as f32 * 2f32.powi(-31 - at / 4 % 20),
            _ => bits() as i32 as f32 * 2f32.powi(-24 - at / 4 % 10),
        });
        let drawn = drawn.filter(|x| !x.is_subnormal()).take(samples());
        paired.chain(drawn).collect()
    };
    (0..count).map(column).collect()
}

/// Applies operations of one arity to each row of the columns.
fn apply(
    device: &'static dyn Backend,
    ops: &[Op],
    math: MathMode,
    columns: &[Vec<Constant>],
) -> Vec<Vec<Constant>> {
    let (ty, rows) = (columns[0][0].ty(), columns[0].len());
    let mut b = builder(64);
    let (input, output) = (buffer(&mut b, ty, false), buffer(&mut b, ty, true));
    let row = absolute_position(&mut b);
    let row = b.binary(Binary::Min, row, (rows as u32 - 1).into());
    let at = |b: &mut cubecl_ir::Builder, column: usize| {
        b.binary(Binary::Add, row, ((column * rows) as u32).into())
    };
    let mut args = Vec::new();
    for column in 0..columns.len() {
        let index = at(&mut b, column);
        args.push(get(&mut b, input, index));
    }
    b.math = math;
    for (column, op) in ops.iter().enumerate() {
        let (result, index) = (b.emit(op.clone(), &args, &[ty])[0], at(&mut b, column));
        b.store(output, index, &[result.into()]);
    }
    let buffers = [&to_bytes(&columns.concat())[..], &vec![0; ops.len() * rows * ty.size()]];
    let results = Rig::new(device).run(b, rows.div_ceil(64) as u32, &buffers).remove(1);
    from_bytes(ty, &results).chunks(rows).map(Vec::from).collect()
}

/// The error in units of the last place. NaN, infinity and the sign of zero must be exact, and a
/// subnormal result may be flushed.
fn error(got: f32, exact: f64) -> f64 {
    let rounded = exact as f32;
    if got.to_bits() == rounded.to_bits() && (exact == 0.0 || !rounded.is_finite())
        || got.is_nan() && exact.is_nan()
        || exact != 0.0 && exact.abs() < f32::MIN_POSITIVE.into() && got.abs() <= f32::MIN_POSITIVE
    {
        return 0.0;
    }
    let last_place = 2f64.powi(exact.abs().log2().floor().max(-126.0) as i32 - 23);
    let error = (f64::from(got) - exact).abs() / last_place;
    if error.is_nan() || exact == 0.0 { f64::INFINITY } else { error }
}

/// Checks each operation's worst error against its bound on each device.
fn sweep(arity: usize, bounds: &[(Op, f64)]) {
    let inputs = operands(arity);
    let as_constants = |ty| -> Vec<Vec<_>> {
        let convert = |&x: &f32| Constant::from_float(ty, x.into());
        inputs.iter().map(|column| column.iter().map(convert).collect()).collect()
    };
    let (narrow, wide) = (as_constants(F32), as_constants(F64));
    let mut failures = Vec::new();
    for device in devices() {
        let ops: Vec<_> = bounds.iter().map(|(op, _)| op.clone()).collect();
        for ((op, bound), results) in
            bounds.iter().zip(apply(device, &ops, MathMode::Strict, &narrow))
        {
            let row = |at: usize| Vec::from_iter(wide.iter().map(|column| column[at]));
            let errors = results.iter().enumerate().map(|(at, got)| {
                let exact = eval::op(op, &row(at)).unwrap().to_float();
                let is_either_zero =
                    matches!(op, Op::Binary(Binary::Min | Binary::Max)) && got.to_float() == exact;
                (if is_either_zero { 0.0 } else { error(got.to_float() as f32, exact) }, at)
            });
            let (worst, at) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            let line = format!(
                "{}: {}{:?} = {:?}, off by {worst:.2} ulp",
                device.info().name,
                op.mnemonic(),
                row(at),
                results[at]
            );
            println!("{line}");
            failures.extend((worst > *bound).then_some(line));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn functions_of_one_number_meet_their_bounds() {
    use Unary::*;
    let groups: &[(&[Unary], f64)] = &[
        (&[Neg, Abs, Floor, Ceil, Trunc, Round, RoundTiesEven], 0.0),
        (&[Sqrt], 0.5),
        (&[Cbrt], 1.0),
        (&[InverseSqrt, Exp, Exp2, ExpM1, Ln, Log2, Log10, Ln1p, Asin, Acos, Atan, Cosh], 3.0),
        (&[Sin, Cos, Sinh, Tanh, Asinh, Acosh, Atanh, Erf], 4.0),
        (&[Tan, Erfc], 6.0),
    ];
    let bounds =
        groups.iter().flat_map(|(ops, bound)| ops.iter().map(|&op| (Op::Unary(op), *bound)));
    sweep(1, &Vec::from_iter(bounds));
}

#[test]
fn functions_of_two_numbers_meet_their_bounds() {
    use Binary::*;
    let bounds = [
        (Rem, 0.0),
        (Min, 0.0),
        (Max, 0.0),
        (Copysign, 0.0),
        (Div, 0.5),
        (Hypot, 2.0),
        (Atan2, 3.0),
        (Pow, 4.0),
    ];
    sweep(2, &bounds.map(|(op, bound)| (Op::Binary(op), bound)));
}

fn floats(ty: DType, values: impl IntoIterator<Item = f64>) -> Vec<Constant> {
    values.into_iter().map(|x| Constant::from_float(ty, x)).collect()
}

#[test]
fn erf_is_within_its_absolute_bound() {
    let inputs = [floats(F32, (0..samples()).map(|at| at as f64 * 9.0 / samples() as f64 - 4.5))];
    for device in devices() {
        let results = apply(device, &[Op::Unary(Unary::Erf)], MathMode::Strict, &inputs).remove(0);
        let exact = inputs[0].iter().map(|x| eval::unary_f64(Unary::Erf)(x.to_float()));
        let errors = results.iter().zip(exact).map(|(got, exact)| (got.to_float() - exact).abs());
        let worst = errors.fold(0.0, f64::max);
        println!("erf: off by {worst:e}");
        assert!(worst <= 2e-7);
    }
}

#[test]
fn results_that_are_whole_numbers_are_exact() {
    let pairs = (-12..=12).flat_map(|base| (0..=6).map(move |power| (f64::from(base), power)));
    let (bases, powers): (Vec<_>, Vec<_>) = pairs.unzip();
    let raised = |power: &dyn Fn(usize) -> i32| {
        floats(F32, bases.iter().enumerate().map(|(at, base)| base.powi(power(at))))
    };
    let exponents = floats(F32, powers.iter().map(|&power| power.into()));
    for device in devices() {
        let compute = |op, columns: &[_]| apply(device, &[op], MathMode::Strict, columns).remove(0);
        assert_eq!(
            compute(Op::Binary(Binary::Pow), &[raised(&|_| 1), exponents.clone()]),
            raised(&|at| powers[at])
        );
        assert_eq!(compute(Op::Unary(Unary::Cbrt), &[raised(&|_| 3)]), raised(&|_| 1));
        assert_eq!(compute(Op::Unary(Unary::Sqrt), &[raised(&|_| 4)]), raised(&|_| 2));
    }
}

#[test]
fn functions_of_f64_come_with_the_type_and_need_64_bit_integers() {
    use wgpu::{AdapterInfo, DeviceType, Features};
    let adapter = AdapterInfo::new(DeviceType::DiscreteGpu, wgpu::Backend::Vulkan);
    let check = |features| {
        let target = cubecl_wgpu::target_for(&adapter, features, &wgpu::Limits::defaults());
        let mut b = builder(1);
        let data = buffer(&mut b, F64, true);
        let x = get(&mut b, data, 0);
        let sine = b.unary(Unary::Sin, x);
        b.store(data, 0.into(), &[sine]);
        cubecl_ir::validate(b.finish(), target.info().features).map(drop)
    };
    check(Features::SHADER_F64 | Features::SHADER_INT64).unwrap();
    let error = check(Features::SHADER_F64).unwrap_err().to_string();
    assert!(error.contains("Float64"), "{error}");
}

#[test]
fn mul_add_rounds_once() {
    for device in devices().filter(|device| device.info().supports(Feature::Float64)) {
        for ty in [F32, F64] {
            let mut bits = random(5);
            let mut column = || floats(ty, (0..256).map(|_| bits() as i64 as f64 * 1e-18));
            let (a, b) = (column(), column());
            let c = a
                .iter()
                .zip(&b)
                .map(|(&a, &b)| eval::unary(Unary::Neg, eval::binary(Binary::Mul, a, b)));
            let columns = [a.clone(), b.clone(), c.collect()];
            let exact = (0..256).map(|at| eval::mul_add(a[at], b[at], columns[2][at]));
            assert_eq!(
                apply(device, &[Op::MulAdd], MathMode::Strict, &columns)[0],
                Vec::from_iter(exact)
            );
        }
    }
}

#[test]
fn a_zero_that_the_driver_discovers_is_not_simplified_away() {
    for device in devices() {
        let mut b = builder(1);
        let data = buffer(&mut b, F32, true);
        b.math = MathMode::Strict;
        let known = variable(&mut b, Constant::from_float(F32, 0.0).into());
        let [known, zero, infinity] =
            [(known, 0), (data, 0), (data, 1)].map(|(id, at)| get(&mut b, id, at));
        let results = [
            b.binary(Binary::Sub, known, zero),
            b.binary(Binary::Div, known, zero),
            b.binary(Binary::Mul, known, infinity),
            b.binary(Binary::Sub, infinity, infinity),
        ];
        b.store(data, 0.into(), &results);
        let inputs = to_bytes(&floats(F32, [0.0, f64::INFINITY, 0.0, 0.0]));
        let after = words(&Rig::new(device).run(b, 1, &[&inputs])[0]);
        assert_eq!(after[0], 0);
        assert!(after[1..].iter().all(|&bits| f32::from_bits(bits).is_nan()), "{after:x?}");
    }
}

#[test]
fn strict_math_is_neither_reordered_nor_fused() {
    let inputs = floats(F32, [1e8, 3.0, 1.0 + 2f64.powi(-12), -1.0 - 2f64.powi(-11), 0.0, 0.0]);
    for device in devices() {
        let mut b = builder(1);
        let data = buffer(&mut b, F32, true);
        b.math = MathMode::Strict;
        let [s, y, x, c] = [0, 1, 2, 3].map(|at| get(&mut b, data, at));
        let (sum, square) = (b.binary(Binary::Add, s, y), b.binary(Binary::Mul, x, x));
        let results = [b.binary(Binary::Sub, sum, s), b.binary(Binary::Add, square, c)];
        b.store(data, 0.into(), &results);
        let after = Rig::new(device).run(b, 1, &[&to_bytes(&inputs)]).remove(0);
        assert_eq!(words(&after)[..2], [0, 0]);
    }
}
