//! The functions of `f64` on every device, against a reference with more digits.
//!
//! `-- f64_math --nocapture` prints the worst errors, and `CUBECL_SWEEP` asks for more arguments.

mod arguments;
mod exact;
mod turns;
mod wide;

use cubecl_ir::DType::F64;
use cubecl_ir::{Binary, Constant, Feature, MathMode, Op, Position, Unary, eval};
use cubecl_runtime::{BackendKind, ComputeClient};

use crate::accuracy::{is_ieee, is_same};
use crate::case::{Case, each_device};
use crate::writer::Writer;
use arguments::arguments;
use exact::Scaled;
use wide::wide;

const UNITS: u32 = 64;

/// Each function's bound, in units of the last place: on the CPU device, on CUDA and on wgpu.
const BOUNDS: &[(Op, [f64; 3])] = {
    use {Binary::*, Unary::*};
    &[
        (Op::Unary(InverseSqrt), [2.0, 2.0, 2.0]),
        (Op::Unary(Cbrt), [4.0, 2.0, 1.0]),
        (Op::Binary(Hypot), [1.0, 3.0, 2.0]),
        (Op::Unary(Exp), [1.0, 2.0, 1.0]),
        (Op::Unary(Exp2), [1.0, 2.0, 1.0]),
        (Op::Unary(ExpM1), [1.0, 2.0, 2.0]),
        (Op::Unary(Ln), [1.0, 2.0, 2.0]),
        (Op::Unary(Log2), [1.0, 2.0, 2.0]),
        (Op::Unary(Log10), [2.0, 2.0, 2.0]),
        (Op::Unary(Ln1p), [1.0, 2.0, 2.0]),
        (Op::Binary(Pow), [1.0, 3.0, 1.0]),
        (Op::Unary(Sin), [1.0, 3.0, 1.0]),
        // glibc 2.36 loses digits at the argument that is nearest to a multiple of pi / 2.
        (Op::Unary(Cos), [8.0, 3.0, 1.0]),
        (Op::Unary(Tan), [15.0, 3.0, 3.0]),
        (Op::Unary(Asin), [1.0, 3.0, 2.0]),
        (Op::Unary(Acos), [1.0, 3.0, 2.0]),
        (Op::Unary(Atan), [1.0, 3.0, 2.0]),
        (Op::Binary(Atan2), [1.0, 3.0, 2.0]),
        (Op::Unary(Sinh), [2.0, 3.0, 3.0]),
        (Op::Unary(Cosh), [2.0, 2.0, 2.0]),
        (Op::Unary(Tanh), [3.0, 2.0, 3.0]),
        (Op::Unary(Asinh), [2.0, 4.0, 3.0]),
        (Op::Unary(Acosh), [3.0, 4.0, 3.0]),
        (Op::Unary(Atanh), [2.0, 3.0, 3.0]),
        (Op::Unary(Erf), [2.0, 3.0, 2.0]),
        (Op::Unary(Erfc), [4.0, 6.0, 5.0]),
    ]
};

/// An operation, and its arguments. A unary one ignores the second.
type Column = (Op, Vec<[f64; 2]>);

fn constant(x: f64) -> Constant {
    Constant::from_float(F64, x)
}

fn arity(op: &Op) -> usize {
    if matches!(op, Op::Unary(_)) { 1 } else { 2 }
}

fn on_host(op: &Op, row: [f64; 2]) -> f64 {
    eval::op(op, &row.map(constant)[..arity(op)]).unwrap().to_float()
}

/// The results of columns of one length, from one kernel.
fn on_device(client: &ComputeClient, math: MathMode, columns: &[Column]) -> Vec<Vec<f64>> {
    let len = columns[0].1.len();
    let padded = len.next_multiple_of(UNITS as usize);
    let mut w = Writer::new(UNITS, client.info().address);
    let [first, second, output] = [false, false, true].map(|writable| w.buffer(F64, writable));
    let (cube, unit) = (w.position(Position::Cube(0)), w.position(Position::Unit));
    let row = w.affine(cube, UNITS, unit);
    for (column, (op, _)) in columns.iter().enumerate() {
        let at = w.binary(Binary::Add, row, (column * padded) as u32);
        let args = [first, second].map(|input| w.load(input, at, 1)[0]);
        let result = w.pure(op.clone(), &args[..arity(op)]);
        w.kernel.body.last_mut().unwrap().math = math;
        w.store(output, at, &[result]);
    }
    let rows = || columns.iter().flat_map(|(_, rows)| rows.iter().cycle().take(padded));
    let mut buffers = Vec::from([0, 1].map(|at| rows().map(|row| constant(row[at])).collect()));
    buffers.push(vec![constant(0.0); columns.len() * padded]);
    let cubes = [padded as u32 / UNITS, 1, 1];
    let case = Case { kernel: w.kernel, cubes, buffers, scalars: Vec::new() };
    let results = case.run(client).unwrap().buffers.unwrap().remove(output.index());
    let floats = |column: &[Constant]| column[..len].iter().map(|x| x.to_float()).collect();
    results.chunks(padded).map(floats).collect()
}

/// Runs `test` on each device that has `f64`, and tells it whether subnormal numbers are flushed.
fn each_device_with_f64(mut test: impl FnMut(&ComputeClient, bool)) {
    each_device(|client| {
        let device = client.info();
        if !device.supports(Feature::Float64) {
            return common::note(format_args!("f64 math did not run on {device}: it has no f64"));
        }
        let halving = [(Op::Binary(Binary::Mul), vec![[1e-310, 0.5]])];
        test(client, !is_ieee(device) && on_device(client, MathMode::Strict, &halving)[0] == [0.0]);
    });
}

/// What a function should give.
struct Expected {
    host: f64,
    /// Missing where the host's result is the only right one.
    exact: Option<Scaled>,
}

impl Expected {
    fn new(op: &Op, row: [f64; 2]) -> Self {
        let host = on_host(op, row);
        let is_usual = row[..arity(op)].iter().chain([&host]).all(|x| x.is_finite() && *x != 0.0);
        Self { host, exact: is_usual.then(|| exact::value(op, row)) }
    }

    /// The error in units of the last place.
    fn error(&self, actual: f64, flushes: bool) -> f64 {
        let has_sign = actual.is_sign_negative() == self.host.is_sign_negative();
        if flushes && self.host.abs() <= f64::MIN_POSITIVE && actual == 0.0 && has_sign {
            return 0.0;
        }
        match self.exact {
            Some((exact, k)) if actual.is_finite() && has_sign => {
                let last_place = (libm::frexp(exact.high).1 + k - 53).max(-1074);
                (wide(actual).scale(-last_place) - exact.scale(k - last_place)).high.abs()
            }
            None if is_same(constant(actual), constant(self.host)) => 0.0,
            _ => f64::INFINITY,
        }
    }
}

/// Prints a column's worst error, and gives that text if it is past the bound.
fn judge(
    (op, rows): &Column,
    results: &[f64],
    expected: &[Expected],
    bound: f64,
    flushes: bool,
) -> Option<String> {
    let args = |at: usize| &rows[at][..arity(op)];
    let counts = |&at: &usize| !(flushes && args(at).iter().any(|x| x.is_subnormal()));
    let error = |at: usize| (expected[at].error(results[at], flushes), at);
    let errors = (0..rows.len()).filter(counts).map(error);
    let (worst, at) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let (name, args, result) = (op.mnemonic(), args(at), results[at]);
    let line = format!("{name:>16}: {worst:.2} ulp (bound {bound}), {result:?} at {args:?}");
    println!("{line}");
    (worst > bound || worst.is_nan()).then_some(line)
}

#[test]
fn functions_are_within_their_bounds() {
    let columns = Vec::from_iter(BOUNDS.iter().map(|(op, _)| (op.clone(), arguments(op))));
    let expect = |(op, rows): &Column| rows.iter().map(|&row| Expected::new(op, row)).collect();
    let expected: Vec<Vec<_>> = columns.iter().map(expect).collect();
    let mut failures = Vec::new();
    each_device_with_f64(|client, flushes| {
        let device = client.info();
        let backends = [BackendKind::Cpu, BackendKind::Cuda, BackendKind::Wgpu];
        let backend = backends.iter().position(|&kind| kind == device.backend).unwrap();
        for math in [MathMode::Strict, MathMode::Fast] {
            println!("{math:?} math, {} subnormals", if flushes { "without" } else { "with" });
            for (at, results) in on_device(client, math, &columns).iter().enumerate() {
                let (op, bounds) = &BOUNDS[at];
                // This one alone is the driver's own in fast math.
                if math == MathMode::Fast && *op == Op::Unary(Unary::InverseSqrt) {
                    continue;
                }
                let failure = judge(&columns[at], results, &expected[at], bounds[backend], flushes);
                failures.extend(failure.map(|line| format!("{}, {math:?}: {line}", device.id)));
            }
        }
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn exact_operations_give_the_hosts_bits() {
    use {Binary::*, Unary::*};
    let unary = [Sqrt, Floor, Ceil, Trunc, Round, RoundTiesEven].map(Op::Unary);
    let ops = unary.into_iter().chain([Div, Rem].map(Op::Binary));
    let columns = Vec::from_iter(ops.map(|op| (op.clone(), arguments(&op))));
    let mut failures = Vec::new();
    each_device_with_f64(|client, flushes| {
        for (column, results) in columns.iter().zip(on_device(client, MathMode::Strict, &columns)) {
            let expect = |&row| Expected { host: on_host(&column.0, row), exact: None };
            let expected = Vec::from_iter(column.1.iter().map(expect));
            let failure = judge(column, &results, &expected, 0.0, flushes);
            failures.extend(failure.map(|line| format!("{}: {line}", client.info().id)));
        }
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn whole_results_are_exact_on_wgpu() {
    let column = |op, row: fn(i32) -> [f64; 3]| {
        let rows = (0..253).map(row);
        ((op, rows.clone().map(|[a, b, _]| [a, b]).collect()), rows.map(|row| row[2]).collect())
    };
    let (columns, expected): (Vec<Column>, Vec<Vec<f64>>) = [
        column(Op::Binary(Binary::Pow), |n| {
            let (base, power) = (i64::from(n % 23 - 11), n / 23);
            [base as f64, power.into(), base.pow(power as u32) as f64]
        }),
        column(Op::Unary(Unary::Cbrt), |n| [(n - 99).pow(3), 0, n - 99].map(f64::from)),
        column(Op::Binary(Binary::Hypot), |n| [3 * n, 4 * n, 5 * n].map(f64::from)),
        column(Op::Unary(Unary::Exp2), |n| [(4 * n).into(), 0.0, libm::scalbn(1.0, 4 * n)]),
        column(Op::Unary(Unary::Log2), |n| [libm::scalbn(1.0, n - 99), 0.0, (n - 99).into()]),
        column(Op::Unary(Unary::Log10), |n| {
            [10u128.pow(n as u32 % 23) as f64, 0.0, (n % 23).into()]
        }),
    ]
    .into_iter()
    .unzip();
    each_device_with_f64(|client, _| {
        if client.info().backend == BackendKind::Wgpu {
            assert_eq!(on_device(client, MathMode::Strict, &columns), expected);
        }
    });
}
