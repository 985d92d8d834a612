//! Random operations, types, shapes, layouts and plans.

use cubecl::reduce::{Op, Reduce, reduce_all};
use cubecl::std::testing::{
    Distribution, Input, Rng, Tolerance, assert_close, download_f64, round_to,
};
use cubecl::{ComputeClient, DType, Feature, Result};

use crate::cases::{dtypes, for_cases, random_shape};
use crate::random_strategy;
use crate::reference::{self, OPS};

/// Values that are mostly `usual`, with a few of `rare` at places that the seed chooses.
fn mostly(usual: &[f64], rare: &[f64], count: usize, len: usize, rng: &mut Rng) -> Distribution {
    let mut values = Vec::from_iter((0..len.max(1)).map(|_| rng.pick(usual)));
    (0..count).for_each(|_| values[rng.below(len)] = rng.pick(rare));
    Distribution::Values(values)
}

/// Values that make ties, and whose sums and products are exact in any order.
fn distribution(op: Op, dtype: DType, len: usize, rng: &mut Rng) -> Distribution {
    let sign = if dtype.is_float() || dtype.is_signed_int() { -1.0 } else { 1.0 };
    let small = [0.0, 1.0, 2.0, 3.0, 2.0 * sign, 5.0 * sign];
    match op {
        Op::Product => mostly(&[1.0, sign], &[2.0, 3.0], 5, len, rng),
        Op::Any => mostly(&[0.0], &[sign], 3, len, rng),
        Op::All => mostly(&[1.0, sign], &[0.0], 3, len, rng),
        _ if dtype.is_float() && rng.below(4) == 0 => {
            mostly(&small, &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY], 3, len, rng)
        }
        _ => mostly(&small, &[7.0, 9.0 * sign], 4, len, rng),
    }
}

fn check(client: &ComputeClient, rng: &mut Rng, shape: &[usize]) -> Result<()> {
    let (op, strategy) = (rng.pick(&OPS), random_strategy(rng));
    let mut dtypes = dtypes(client, |_| true);
    dtypes.retain(|&dtype| {
        dtype != DType::F64 || op != Op::LogSumExp || client.supports(Feature::Float64Math)
    });
    dtypes.extend([DType::F32; 4]);
    let dtype = rng.pick(&dtypes);
    let mut axes = rng.permutation(shape.len());
    axes.truncate(rng.pick(&[0, 1, 1, 1, 1, 2, 2, 4]));

    let mut stored = shape.to_vec();
    stored.iter_mut().filter(|_| rng.below(12) == 0).for_each(|size| *size = 1);
    let input = Input::new(dtype, &stored).seed(rng.bits()).scrambled();
    let input = input.distribution(distribution(op, dtype, stored.iter().product(), rng));
    let input = input.upload(client)?.tensor.broadcast(shape)?;
    println!("{op:?} over {axes:?} of {input:?}, {strategy:?}");

    let reduce = Reduce::new(op).axes(&axes).strategy(strategy);
    let reduce = reduce.keep_axes(rng.below(2) == 0);
    let result = reduce.run(client, &input)?;
    let rows = reference::rows(&download_f64(client, &input)?, shape, &axes);
    let expected = rows.iter().map(|row| reference::apply(op, row));
    let expected = expected.map(|value| round_to(result.dtype(), value));
    let tolerance = match op {
        Op::Mean | Op::Variance { .. } | Op::LogSumExp => {
            Tolerance::of(result.dtype()).times(if result.dtype().size() < 4 { 1.0 } else { 200.0 })
        }
        _ => Tolerance::EXACT,
    };
    let expected = Vec::from_iter(expected);
    assert_close(&download_f64(client, &result)?, &expected, tolerance);

    if rng.below(3) == 0 {
        let output = Input::new(result.dtype(), result.shape()).seed(rng.bits()).scrambled();
        let mut output = output.poisoned().upload(client)?;
        reduce.run_into(client, &input, &mut output.tensor)?;
        assert_close(&output.download(client)?, &expected, tolerance);
    }
    Ok(())
}

#[test]
fn small_reductions_match_the_reference() {
    for_cases(20, |client, rng| {
        let shape = random_shape(rng, 3000);
        check(client, rng, &shape)
    });
}

#[test]
fn reductions_that_fill_a_small_device_match_the_reference() {
    let shapes: [&[usize]; 6] =
        [&[40_000], &[2, 20_001], &[9000, 3], &[3, 9000], &[1500, 16], &[3, 700, 8]];
    for_cases(2, |client, rng| {
        let shape = rng.pick(&shapes);
        check(client, rng, shape)
    });
}

#[test]
fn a_sum_repeats_bit_for_bit() {
    common::each_device(|client| {
        let len = if client.info().is_gpu { 1 << 22 } else { 1 << 17 };
        let input = Input::new(DType::F32, &[len]).upload(client)?;
        let sum = || download_f64(client, &reduce_all(client, &input.tensor, Op::Sum)?);
        let first = sum()?;
        assert_close(&first, &[input.values.iter().sum()], Tolerance::new(1e-2, 0.0));
        (0..4).try_for_each(|_| sum().map(|again| assert_eq!(again, first)))
    });
}
