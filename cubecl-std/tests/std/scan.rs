//! Scans.

use cubecl::Result;
use cubecl::prelude::*;
use cubecl::std::testing::{
    Distribution, Input, Rng, Tolerance, assert_close, download_f64, round_to,
};
use cubecl::std::*;

use crate::cases::{assert_refused, dtypes, for_cases, is_number, random_shape};
use common::each_device;

/// The latest value that is not zero: associative, and not commutative.
#[cube(operation(Latest: NumericBinary))]
fn latest<N: Numeric>(a: Line<N>, b: Line<N>) -> Line<N> {
    select_many(b.equal(Line::new(N::ZERO)), a, b)
}

#[cube]
impl Identity for Latest {
    fn identity<N: Numeric>(&self) -> N {
        N::ZERO
    }
}

/// A forced tile, and whether several passes are forced.
#[derive(Clone, Copy, Default)]
struct Plan(Option<(u32, usize)>, bool);

impl Plan {
    fn scan<A: Copy>(self, operation: A, axis: usize, is_exclusive: bool) -> Scan<A> {
        let scan = Scan::new(operation, axis).exclusive(is_exclusive).multi_pass(self.1);
        self.0.map_or(scan, |(units, lines)| scan.tile(units, lines))
    }
}

/// Scans with a random type, operation and layout, on values that every order combines exactly.
fn check(
    client: &ComputeClient,
    rng: &mut Rng,
    shape: &[usize],
    axis: usize,
    plan: Plan,
) -> Result<()> {
    let dtype = rng.pick(&dtypes(client, is_number));
    let is_exclusive = rng.pick(&[false, true]);
    let sparse = (0..997).map(|_| if rng.below(100) == 0 { rng.below(100) as f64 } else { 0.0 });
    let input = Input::new(dtype, shape).distribution(Distribution::Values(sparse.collect()));
    let kind = rng.below(4);
    let input = if kind == 0 {
        Input::new(dtype, shape).distribution(Distribution::Integers(-3, 4))
    } else {
        input
    };
    let [input, output] = [input, Input::new(dtype, shape).poisoned()].map(|input| {
        if rng.below(3) == 0 { input.scrambled() } else { input }.seed(rng.bits()).upload(client)
    });
    let (input, mut output) = (input?, output?);

    let (from, to) = (&input.tensor, &mut output.tensor);
    let (identity, combine): (_, fn(f64, f64) -> f64) = match kind {
        0 => plan
            .scan(ops::Add, axis, is_exclusive)
            .run_into(client, from, to)
            .map(|()| (0.0, (|a, b| a + b) as _)),
        1 => plan
            .scan(ops::Max, axis, is_exclusive)
            .run_into(client, from, to)
            .map(|()| (f64::NEG_INFINITY, f64::max as _)),
        _ => plan
            .scan(Latest, axis, is_exclusive)
            .run_into(client, from, to)
            .map(|()| (0.0, (|a, b| if b == 0.0 { a } else { b }) as _)),
    }?;

    let inner: usize = shape[axis + 1..].iter().product();
    let (mut inclusive, mut expected) = (input.values.clone(), Vec::new());
    for index in 0..inclusive.len() {
        let before = if (index / inner).is_multiple_of(shape[axis]) {
            identity
        } else {
            inclusive[index - inner]
        };
        inclusive[index] = combine(before, inclusive[index]);
        expected.push(wrap(dtype, if is_exclusive { before } else { inclusive[index] }));
    }
    let tolerance = if dtype.size() == 2 { Tolerance::of(dtype) } else { Tolerance::EXACT };
    assert_close(&output.download(client)?, &expected, tolerance);
    Ok(())
}

/// A sum as a type holds it.
fn wrap(dtype: DType, value: f64) -> f64 {
    if dtype.is_float() || dtype.size() > 2 || value.is_infinite() {
        return round_to(dtype, value);
    }
    let min = round_to(dtype, f64::MIN);
    (value - min).rem_euclid(f64::from(1 << dtype.bits())) + min
}

#[test]
fn scans_along_any_axis() {
    for_cases(4, |client, rng| {
        let mut shape = random_shape(rng, 60);
        let axis = rng.below(shape.len() + 1);
        shape.insert(axis, rng.pick(&[1, 2, 31, 33, 64, 130, 300]));
        check(client, rng, &shape, axis, Plan::default())
    });
}

#[test]
fn long_rows_are_scanned_under_every_plan() {
    for_cases(4, |client, rng| {
        let shape = [rng.pick(&[1, 1, 3]), rng.pick(&[1024, 4099, 9008])];
        let plan = match rng.below(4) {
            0 => Plan::default(),
            1 => Plan(Some((rng.pick(&[2, 20, 64]), 3)), true),
            _ => Plan(Some((rng.pick(&[32, 48, 64]), rng.pick(&[1, 2]))), false),
        };
        check(client, rng, &shape, 1, plan)
    });
}

#[test]
fn a_long_row_goes_on_past_its_last_whole_line() {
    for_cases(2, |client, rng| {
        let shape = [1, 16 * rng.pick(&[3, 200]) + 1 + rng.below(15), 1];
        let plan = Plan(Some((32, 2)), rng.pick(&[false, true]));
        check(client, rng, &shape, 1, plan)
    });
}

#[test]
fn a_very_long_row_of_a_narrow_type_is_scanned_with_the_default_plan() {
    each_device(|client| {
        let values = Vec::from_iter((0..(1 << 20) + 5).map(|index: i32| (index % 1009) as i16));
        let input = TensorHandle::upload(client, &values, &[values.len()])?;
        let expected = values.iter().scan(0i16, |sum, &value| {
            *sum = sum.wrapping_add(value);
            Some(*sum)
        });
        let sums = Scan::new(ops::Add, 0).dtype(DType::I16).run(client, &input)?;
        let sums = download::<i16>(client, &sums)?;
        assert!(sums.into_iter().eq(expected));
        Ok(())
    });
}

#[test]
fn totals_are_relayed_through_deep_trees() {
    common::on_devices(&["cpu:plane=4", "cpu-check:plane=4"], |client| {
        (0..8).try_for_each(|seed| {
            let rng = &mut Rng::new(seed);
            let shape = [2, rng.pick(&[512, 513, 1500])];
            check(client, rng, &shape, 1, Plan(Some((4, 1)), false))
        })
    });
}

#[test]
fn float_sums_are_accurate_and_repeat_bit_for_bit() {
    each_device(|client| {
        let len = if client.info().is_gpu { (1 << 22) + 3 } else { 40_000 };
        let input = Input::new(DType::F32, &[len]).distribution(Distribution::Uniform(0.0, 1.0));
        let input = input.upload(client)?;
        let sums = || download_f64(client, &scan(client, &input.tensor, ops::Add, 0)?);
        let expected = input.values.iter().scan(0.0, |sum, value| {
            *sum += value;
            Some(*sum)
        });
        let first = sums()?;
        assert_close(&first, &Vec::from_iter(expected), Tolerance::of(DType::F32).times(8.0));
        assert!(sums()? == first && sums()? == first);
        Ok(())
    });
}

#[test]
fn a_mask_is_counted_and_a_recording_replays() {
    each_device(|client| {
        let mask = Vec::from_iter((0..20_000).map(|index| index % 3 == 0));
        let mask = TensorHandle::upload(client, &mask, &[20_000])?;
        let mut places = TensorHandle::empty(client, DType::U32, &[20_000])?;
        let scan = Scan::new(ops::Add, 0).exclusive(true);
        let recording = client.record(|client| scan.run_into(client, &mask, &mut places))?;
        recording.replay()?;
        let expected = (0..20_000u32).map(|index| index.div_ceil(3));
        assert!(download::<u32>(client, &places)?.into_iter().eq(expected));
        fill(client, &mut mask.clone(), true)?;
        recording.replay()?;
        assert!(download::<u32>(client, &places)?.into_iter().eq(0..20_000));
        Ok(())
    });
}

#[test]
fn halves_accumulate_in_f32_and_nan_spreads_forward() {
    each_device(|client| {
        let ones = full(client, DType::BF16, &[4096], 1)?;
        assert_eq!(download_f64(client, &scan(client, &ones, ops::Add, 0)?)?[4095], 4096.0);
        let values = TensorHandle::upload(client, &[2.0, 3.0, f32::NAN, 1.0], &[4])?;
        let least = download_f64(client, &scan(client, &values, ops::Min, 0)?)?;
        assert_close(&least, &[2.0, 2.0, f64::NAN, f64::NAN], Tolerance::EXACT);
        let products = download_f64(client, &exclusive_scan(client, &values, ops::Mul, 0)?)?;
        assert_close(&products, &[1.0, 2.0, 6.0, f64::NAN], Tolerance::EXACT);
        Ok(())
    });
}

#[test]
fn bad_scans_are_refused_and_write_nothing() {
    each_device(|client| {
        let sample = Input::new(DType::F32, &[2, 3]).upload(client)?;
        let (mut output, sums) = (sample.tensor.clone(), Scan::new(ops::Add, 0));
        let input = TensorHandle::zeros(client, DType::Bool, &[2, 3])?;
        let mut run = |input, scan: Scan<ops::Add>| scan.run_into(client, input, &mut output);
        assert_refused(run(&input, Scan::new(ops::Add, 2)), &["[2, 3]", "axis 2"]);
        assert_refused(run(&input, sums.tile(1, 40)), &["1 of 40"]);
        assert_refused(run(&input, sums.dtype(DType::U32)), &["f32", "u32"]);
        assert_refused(run(&sample.tensor, sums), &["overlaps"]);
        let turned = input.transpose(0, 1)?;
        assert_refused(run(&turned, sums), &["[2, 3]", "[3, 2]"]);
        assert_refused(scan(client, &input, ops::Add, 0), &["bool"]);
        assert_refused(check::axes(&input, &[1, 0, 1]), &["axis 1 twice"]);
        assert_eq!(sample.download(client)?, sample.values);
        assert!(scan(client, &output.slice(1, ..0)?, ops::Add, 1)?.is_empty());
        Ok(())
    });
}

#[test]
fn integers_wrap_only_in_a_type_that_is_named() {
    each_device(|client| {
        let input = TensorHandle::upload(client, &[100i8, 20, 27, -2, -120, 7], &[3, 2])?;
        let read = |result: Result<TensorHandle>| download::<i8>(client, &result?);
        assert_eq!(read(scan(client, &input, ops::Add, 0))?, [100, 20, 127, 18, 7, 25]);
        let row = input.transpose(0, 1)?.slice(0, 1..)?;
        assert_eq!(read(exclusive_scan(client, &row, ops::Mul, 1))?, [1, 20, -40]);
        for wrapped in
            [scan(client, &row, ops::Mul, 1)?, scan(client, &input.reshape(&[6])?, ops::Add, 0)?]
        {
            for _ in 0..2 {
                let error = download::<i8>(client, &wrapped).unwrap_err().to_string();
                assert!(error.contains("`dtype`"), "{error}");
            }
        }
        Ok(())
    });
}
