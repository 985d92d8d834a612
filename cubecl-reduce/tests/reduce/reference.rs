//! What each operation gives, in `f64`.

use cubecl::reduce::Op;
use cubecl::std::testing::offsets;

pub const OPS: [Op; 13] = [
    Op::Sum,
    Op::Product,
    Op::Mean,
    Op::Min,
    Op::Max,
    Op::MaxAbs,
    Op::ArgMin,
    Op::ArgMax,
    Op::Any,
    Op::All,
    Op::Variance { correction: 0 },
    Op::Variance { correction: 1 },
    Op::LogSumExp,
];

/// For each output of a reduction, the indices of its elements in a contiguous tensor.
pub fn groups(shape: &[usize], axes: &[usize]) -> Vec<Vec<usize>> {
    let places = |is_reduced| {
        let axes = (0..shape.len()).filter(|axis| axes.contains(axis) == is_reduced);
        let (sizes, strides): (Vec<_>, Vec<_>) =
            axes.map(|axis| (shape[axis], shape[axis + 1..].iter().product::<usize>())).unzip();
        offsets(&sizes, &strides)
    };
    let (starts, steps) = (places(false), places(true));
    starts.iter().map(|start| steps.iter().map(|step| start + step).collect()).collect()
}

/// The elements of each output.
pub fn rows(values: &[f64], shape: &[usize], axes: &[usize]) -> Vec<Vec<f64>> {
    let row = |group: &Vec<usize>| group.iter().map(|&index| values[index]).collect();
    groups(shape, axes).iter().map(row).collect()
}

/// The index of the first NaN, or else of the first element with the greatest key.
fn first_best(row: &[f64], key: fn(f64) -> f64) -> usize {
    let best = row.iter().map(|&x| key(x)).fold(f64::NEG_INFINITY, f64::max);
    let first = row.iter().position(|x| x.is_nan());
    first.or(row.iter().position(|&x| key(x) == best)).unwrap()
}

pub fn apply(op: Op, row: &[f64]) -> f64 {
    let len = row.len() as f64;
    match op {
        Op::Sum => row.iter().sum(),
        Op::Product => row.iter().product(),
        Op::Mean => apply(Op::Sum, row) / len,
        Op::Min => row[first_best(row, |x| -x)],
        Op::Max => row[first_best(row, |x| x)],
        Op::MaxAbs => row[first_best(row, f64::abs)].abs(),
        Op::ArgMin => first_best(row, |x| -x) as f64,
        Op::ArgMax => first_best(row, |x| x) as f64,
        Op::Any => row.iter().any(|&x| x != 0.0).into(),
        Op::All => row.iter().all(|&x| x != 0.0).into(),
        Op::Variance { correction } => {
            let mean = apply(Op::Mean, row);
            row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (len - correction as f64).max(0.0)
        }
        Op::LogSumExp => {
            let max = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let shift = if max.is_finite() { max } else { 0.0 };
            shift + row.iter().map(|x| (x - shift).exp()).sum::<f64>().ln()
        }
        _ => unreachable!("{op:?} has no reference"),
    }
}
