//! `QuantizedWeights`, apart from their products.

use cubecl::DType::{self, BF16, F16, F32, I8};
use cubecl::matmul::QuantizedWeights;
use cubecl::{ComputeClient, Error, Result, TensorHandle, bf16};
use cubecl_std::testing::{Rng, download_f64, round_to, upload_f64};

use super::{ORDERS, for_cases, on_cards_and, on_each_back_end};
use crate::case::Mirror;
use crate::cases::dtypes;

fn download_parts(client: &ComputeClient, weights: &QuantizedWeights) -> Result<[Vec<f64>; 3]> {
    let [codes, scales, zeros] = weights.unpack(client)?.map(|it| download_f64(client, &it));
    Ok([codes?, scales?, zeros?])
}

/// Quantizes weights, holds each to half a step and the type's rounding, and gives what they became.
#[track_caller]
fn check(
    client: &ComputeClient,
    input: &TensorHandle,
    (bits, group, dtype): (usize, usize, DType),
) -> Result<Vec<f64>> {
    let weights = QuantizedWeights::quantize(client, input, bits, group, dtype)?;
    let found = (weights.bits(), weights.group(), weights.dtype(), weights.shape());
    assert_eq!(found, (bits, group, dtype, input.shape()));
    let [codes, scales, zeros] = download_parts(client, &weights)?;
    let (right, found) =
        (download_f64(client, input)?, download_f64(client, &weights.dequantize(client)?)?);
    assert_eq!((found.len(), scales.len() * group), (right.len(), right.len()));
    let (epsilon, least_step) =
        if dtype == F16 { (2f64.powi(-10), 2f64.powi(-24)) } else { (2f64.powi(-7), 0.0) };
    let n = input.shape()[input.rank() - 1];
    for (own, (scale, zero)) in scales.into_iter().zip(zeros).enumerate() {
        let members = (0..group).map(|term| (own / n * group + term) * n + own % n);
        let values = members.clone().map(|index| right[index]);
        let (least, most) =
            (values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max));
        let step = (most - least) / f64::from((1 << bits) - 1);
        let slack = step / 2.0 + 2.0 * epsilon * most.max(-least) + 2.0 * least_step;
        for index in members {
            let (found, right) = (found[index], right[index]);
            let context =
                || format!("{bits} bits of {dtype} in groups of {group}: {index} of {input:?}");
            assert!((found - right).abs() <= slack, "{} is {found}, not {right}", context());
            assert_eq!(found, round_to(dtype, codes[index] * scale + zero), "{}", context());
        }
    }
    Ok(found)
}

/// A shape, and the bits, the group and the type.
fn random_format(rng: &mut Rng) -> (Vec<usize>, (usize, usize, DType)) {
    let (group, batch) =
        (rng.pick(&[32, 64, 96, 128, 192]), rng.pick(&[&[][..], &[], &[2], &[2, 1, 2]]));
    let shape = [batch, &[group * rng.pick(&[1, 2, 3]), rng.pick(&[1, 3, 8, 13])]].concat();
    (shape, (rng.pick(&[4, 8]), group, rng.pick(&[F16, BF16])))
}

#[test]
fn each_weight_is_within_half_a_step() {
    for_cases(3, |client, rng| {
        let ((shape, format), order) = (random_format(rng), rng.pick(&ORDERS));
        let from = rng.pick(&dtypes(client, DType::is_float));
        let (size, middle) = (rng.pick(&[1e-4, 0.02, 100.0]), rng.pick(&[0.5, 0.5, -1.0]));
        let values = std::iter::repeat_with(|| (rng.unit() - middle) * size);
        check(client, &Mirror::new(client, from, &shape, order, values)?.tensor, format).map(drop)
    });
}

#[test]
fn a_group_may_be_a_long_column() {
    on_cards_and("cpu-check:webgpu", |client| {
        let values =
            Vec::from_iter((0..3 * 2048).map(|index| f64::from(index).sin() * f64::from(index)));
        let weights = upload_f64(client, BF16, &values, &[3, 2048])?.transpose(0, 1)?;
        check(client, &weights, (8, 2048, BF16)).map(drop)
    });
}

#[test]
fn constant_tiny_and_huge_groups() {
    on_each_back_end(|client| {
        for (dtype, most, bits) in [(F16, 65504.0, 4), (BF16, bf16::MAX.to_f64(), 8)] {
            let constants = [0.0, -0.375, most].map(|it| (it, it));
            let huge =
                [(-1.0, 1.0), (0.0, 1.0), (-1.0, 0.1), (0.99, 1.0), (-0.5, 0.5), (-1.0, -0.3)];
            let huge = huge.map(|(from, to)| (from * most, to * most));
            // With `f16`, the last one's scale is subnormal.
            let ranges = [&constants[..], &huge, &[(0.0, 2e-5)]].concat();
            let values = ranges.iter().flat_map(|&(from, to)| {
                (0..32).map(move |term| from + (to - from) * f64::from(term) / 31.0)
            });
            let weights = upload_f64(client, F32, &Vec::from_iter(values), &[ranges.len(), 32])?;
            let found = check(client, &weights.transpose(0, 1)?, (bits, 32, dtype))?;
            assert!(found.chunks(ranges.len()).all(|row| row[..3] == [0.0, -0.375, most]));
        }
        Ok(())
    });
}

#[test]
fn unpacking_undoes_packing() {
    for_cases(2, |client, rng| {
        let (shape, (bits, group, dtype)) = random_format(rng);
        let mut groups = shape.clone();
        groups[shape.len() - 2] /= group;
        let mut tensor = |dtype, shape: &[usize]| {
            let order = rng.pick(&ORDERS);
            let values =
                std::iter::repeat_with(|| rng.below(1 << bits) as f64 - f64::from(1 << (bits - 1)));
            Mirror::new(client, dtype, shape, order, values).map(|it| it.tensor)
        };
        let parts = [tensor(I8, &shape)?, tensor(dtype, &groups)?, tensor(dtype, &groups)?];
        let weights = QuantizedWeights::pack(client, &parts[0], &parts[1], &parts[2], bits)?;
        for (found, right) in weights.unpack(client)?.iter().zip(&parts) {
            assert_eq!((found.dtype(), found.shape()), (right.dtype(), right.shape()));
            assert_eq!(download_f64(client, found)?, download_f64(client, right)?, "{right:?}");
        }
        Ok(())
    });
}

#[test]
fn empty_and_broadcast_weights() {
    on_cards_and("cpu-check", |client| {
        for shape in [&[0, 3][..], &[64, 0], &[0, 64, 2], &[2, 64, 3]] {
            let weights = cubecl::std::full(client, F32, &[], 1.5)?.broadcast(shape)?;
            assert_eq!(check(client, &weights, (4, 32, F16))?, vec![1.5; weights.len()]);
            let weights = QuantizedWeights::quantize(client, &weights, 4, 32, F16)?;
            let [codes, scales, zeros] = weights.unpack(client)?;
            let packed = QuantizedWeights::pack(client, &codes, &scales, &zeros, 4)?;
            assert_eq!(packed.shape(), shape);
            assert_eq!(download_parts(client, &packed)?, download_parts(client, &weights)?);
        }
        Ok(())
    });
}

#[test]
fn what_does_not_fit_is_a_panic_that_says_where() {
    on_each_back_end(|client| {
        let with = |dtype, value| {
            let mut values = [0.0; 2 * 64];
            values[64 + 37] = value;
            upload_f64(client, dtype, &values, &[2, 64])?.transpose(0, 1)
        };
        let assert_panics = |weights: QuantizedWeights, cause: &str| {
            let Err(error @ Error::KernelPanic(_)) = download_parts(client, &weights) else {
                panic!("nothing says `{cause}`")
            };
            assert!(
                error.to_string().contains(&format!("{cause}, in row 37 and column 1")),
                "{error}"
            );
            _ = client.sync();
        };
        for (value, cause) in [(f64::NAN, "NaN"), (-f64::INFINITY, "-inf"), (65520.0, "65520")] {
            assert_panics(
                QuantizedWeights::quantize(client, &with(F32, value)?, 8, 64, F16)?,
                cause,
            );
        }
        let scales = TensorHandle::zeros(client, F16, &[1, 2])?;
        for code in [8.0, -9.0] {
            let weights = QuantizedWeights::pack(client, &with(I8, code)?, &scales, &scales, 4)?;
            assert_panics(weights, &format!("the code {code}"));
        }
        Ok(())
    });
}
