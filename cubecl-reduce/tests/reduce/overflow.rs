//! A sum, product or mean is true or an error, unless the caller named its type.

use cubecl::reduce::{Op, Reduce, reduce_all};
use cubecl::std::testing::{Tolerance, assert_close, download_f64, upload_f64};
use cubecl::std::{cast, download};
use cubecl::{ComputeClient, DType, Error, Feature, Result, TensorHandle};

use crate::cases::{dtypes, for_cases};
use crate::random_strategy;
use common::{each_device, note};

#[track_caller]
fn assert_overflows(result: Result<impl std::fmt::Debug>) {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::KernelPanic(_)), "{error}");
    assert!(error.to_string().contains("`dtype`"), "{error}");
}

fn range(dtype: DType) -> (i128, i128) {
    let bits = dtype.bits() - u32::from(dtype.is_signed_int());
    (if dtype.is_signed_int() { -1 << bits } else { 0 }, (1 << bits) - 1)
}

fn upload(client: &ComputeClient, dtype: DType, values: &[i128]) -> Result<TensorHandle> {
    if dtype.size() < 8 {
        let values = Vec::from_iter(values.iter().map(|&value| value as f64));
        return upload_f64(client, dtype, &values, &[values.len()]);
    }
    let bits = Vec::from_iter(values.iter().map(|&value| value as u64));
    TensorHandle::upload(client, &bits, &[bits.len()])?.reinterpret(dtype)
}

fn item(client: &ComputeClient, tensor: &TensorHandle) -> Result<i128> {
    Ok(match tensor.dtype() {
        DType::I64 => download::<i64>(client, tensor)?[0].into(),
        DType::U64 => download::<u64>(client, tensor)?[0].into(),
        _ => download_f64(client, tensor)?[0] as i128,
    })
}

#[test]
fn integers_give_the_true_result_or_an_error() {
    for_cases(6, |client, rng| {
        let dtype = rng.pick(&dtypes(client, DType::is_int));
        let ((least, greatest), strategy) = (range(dtype), random_strategy(rng));
        let (op, len) = (rng.pick(&[Op::Sum, Op::Product, Op::Mean]), rng.pick(&[3, 8, 70]));
        let sign = least.signum() | 1;
        let rare = [least, greatest, greatest / 2 + 1, greatest * sign, 0, 2, 3 * sign];
        for _ in 0..6 {
            let mut values = Vec::from_iter((0..len).map(|_| rng.pick(&[1, sign])));
            (0..1 + rng.below(6)).for_each(|_| values[rng.below(len)] = rng.pick(&rare));
            println!("{op:?} of {dtype} {values:?}, {strategy:?}");
            let input = upload(client, dtype, &values)?;
            let result = Reduce::new(op).strategy(strategy).run(client, &input)?;
            let expected = match op {
                Op::Product => values.iter().fold(1, |all: i128, &it| all.saturating_mul(it)),
                _ => values.iter().sum(),
            };
            if op == Op::Mean {
                let mean = [expected as f64 / len as f64];
                assert_close(&download_f64(client, &result)?, &mean, Tolerance::new(0.0, 4e-7));
                continue;
            }
            match range(result.dtype()) {
                (least, greatest) if (least..=greatest).contains(&expected) => {
                    assert_eq!(item(client, &result)?, expected)
                }
                _ => assert_overflows(item(client, &result)),
            }
        }
        Ok(())
    });
}

#[test]
fn a_result_can_be_a_limit_of_its_type_and_pass_one_on_the_way() {
    each_device(|client| {
        let run = |op, dtype, values: &[i128]| {
            item(client, &reduce_all(client, &upload(client, dtype, values)?, op)?)
        };
        let (least, greatest) = range(DType::I32);
        assert_eq!(run(Op::Sum, DType::I32, &[greatest, greatest, least])?, greatest - 1);
        assert_overflows(run(Op::Sum, DType::I32, &[least, 0, -1]));
        assert_eq!(run(Op::Product, DType::I32, &[1 << 30, 2, -1])?, least);
        assert_overflows(run(Op::Product, DType::I32, &[least, 1, -1]));
        assert_eq!(run(Op::Product, DType::U32, &[255, 257, 65_537])?, u32::MAX.into());
        assert_overflows(run(Op::Product, DType::U32, &[u32::MAX.into(); 3]));
        assert_overflows(run(Op::Product, DType::U8, &[2; 200]));
        assert_eq!(run(Op::Product, DType::U8, &[&[2; 199][..], &[0]].concat())?, 0);
        Ok(())
    });
}

#[test]
fn the_sum_of_a_white_image_is_not_wrapped() {
    each_device(|client| {
        // The interpreters take the same sum of fewer elements.
        let (dtype, white, side) = match client.info().id.starts_with("cpu") {
            true => (DType::U16, 65_535.0, 262),
            false => (DType::U8, 255.0, 4200),
        };
        let row = upload_f64(client, dtype, &vec![white; side], &[side])?;
        let image = row.broadcast(&[side, side])?;
        let total = white * (side * side) as f64;
        assert_overflows(download_f64(client, &reduce_all(client, &image, Op::Sum)?));
        let mean = download_f64(client, &reduce_all(client, &image, Op::Mean)?)?;
        assert_close(&mean, &[white], Tolerance::new(0.0, 2e-7));

        let named = |dtype| Reduce::new(Op::Sum).dtype(dtype).run(client, &image);
        assert_eq!(download_f64(client, &named(DType::U32)?)?, [total % 2f64.powi(32)]);
        match client.supports(Feature::Int64) {
            true => assert_eq!(download_f64(client, &named(DType::U64)?)?, [total]),
            false => note(format_args!("{} has no 64-bit sum", client.info())),
        }
        Ok(())
    });
}

#[test]
fn a_mean_of_floats_survives_the_overflow_of_their_sum() {
    each_device(|client| {
        let (huge, inf) = (1.5 * 2f64.powi(127), f64::INFINITY);
        let rows = [[huge; 4], [huge, huge, -huge, -huge], [huge, inf, 0.0, 0.0], [1e-30; 4]];
        let input = upload_f64(client, DType::F32, rows.as_flattened(), &[4, 4])?;
        for input in [cast(client, &input, DType::BF16)?, input] {
            let means = Reduce::new(Op::Mean).axes(&[1]).run(client, &input)?;
            let (means, tolerance) = (download_f64(client, &means)?, Tolerance::new(0.0, 4e-3));
            assert_close(&means, &[huge, 0.0, inf, 1e-30], tolerance);
        }
        Ok(())
    });
}
