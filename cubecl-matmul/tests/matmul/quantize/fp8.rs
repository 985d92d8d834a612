//! `quantize_fp8` against the same arithmetic on the host.

use cubecl::DType::{self, BF16, E4M3, E5M2, F16, F32};
use cubecl::matmul::Span::{self, All, Block, One};
use cubecl::matmul::{Matmul, quantize_fp8};
use cubecl::{ComputeClient, Error, Inspector, Result, TensorHandle};
use cubecl_std::testing::{Rng, download_f64, round_to, upload_f64};

use super::{ORDERS, for_cases, on_cards_and, on_each_back_end};
use crate::case::Mirror;
use crate::case::Order::{Columns, Rows};
use crate::cases::dtypes;

const SPANS: [[Span; 2]; 8] = [
    [One, Block],
    [One, All],
    [Block, One],
    [Block, Block],
    [Block, All],
    [All, One],
    [All, Block],
    [All, All],
];

/// Numbers whose size changes every few dozen, so that neighbouring scales differ.
fn numbers(rng: &mut Rng) -> impl Iterator<Item = f64> {
    let mut size = 1.0;
    std::iter::repeat_with(move || {
        size = if rng.below(40) == 0 { (8.0 * rng.unit()).exp2() } else { size };
        (rng.unit() - 0.5) * size
    })
}

/// Which scale an index has.
fn owner(span: Span, index: usize) -> usize {
    match span {
        One => index,
        Block => index / 128,
        _ => 0,
    }
}

/// Quantizes a tensor, and holds each scale and value to the documented bits.
#[track_caller]
fn check(
    client: &ComputeClient,
    input: &TensorHandle,
    dtype: DType,
    spans: [Span; 2],
) -> Result<(TensorHandle, TensorHandle)> {
    let (values, scales) = quantize_fp8(client, input, dtype, spans)?;
    let context = format!("{spans:?} of {input:?} to {dtype}");
    let (batch, &[rows, columns]) = input.shape().split_last_chunk().unwrap();
    let [down, across] = [(spans[0], rows), (spans[1], columns)].map(|(span, side)| {
        if span == All { 1 } else { side.checked_sub(1).map_or(0, |last| owner(span, last) + 1) }
    });
    assert_eq!((values.dtype(), values.shape()), (dtype, input.shape()), "{context}");
    assert_eq!(scales.shape(), [batch, &[down, across]].concat(), "{context}");

    let own = |index: usize| {
        let (matrix, row) = (index / columns / rows, index / columns % rows);
        (matrix * down + owner(spans[0], row)) * across + owner(spans[1], index % columns)
    };
    let elements = Vec::from_iter(download_f64(client, input)?.into_iter().map(|it| it as f32));
    let mut right = vec![f32::MIN_POSITIVE; scales.len()];
    for (index, element) in elements.iter().enumerate() {
        let (scale, most) = (&mut right[own(index)], if dtype == E4M3 { 448.0 } else { 57344.0 });
        let is_finite = element.is_finite() && scale.is_finite();
        *scale = if is_finite { scale.max(element.abs() / most) } else { f32::NAN };
    }
    let is_same = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
    for (index, found) in client.download(scales.as_slice::<f32>()?)?.into_iter().enumerate() {
        let right = right[index];
        assert!(
            is_same(found.into(), right.into()),
            "{context}: scale {index} is {found}, not {right}"
        );
    }
    for (index, found) in download_f64(client, &values)?.into_iter().enumerate() {
        let right = round_to(dtype, (elements[index] * (1.0 / right[own(index)])).into());
        assert!(is_same(found, right), "{context}: value {index} is {found}, not {right}");
    }
    Ok((values, scales))
}

#[test]
fn any_type_shape_and_layout() {
    for_cases(8, |client, rng| {
        let mut shape = Vec::from(rng.pick(&[&[][..], &[], &[3], &[2, 1, 2]]));
        let sides = [rng.pick(&[1, 2, 7, 16, 33]), rng.pick(&[1, 5, 8, 24, 128, 131, 264])];
        shape.extend(rng.permutation(2).into_iter().map(|axis| sides[axis]));
        let (from, order) = (rng.pick(&dtypes(client, DType::is_float)), rng.pick(&ORDERS));
        let input = Mirror::new(client, from, &shape, order, numbers(rng))?.tensor;
        check(client, &input, rng.pick(&[E4M3, E5M2]), rng.pick(&SPANS)).map(drop)
    });
}

#[test]
fn each_span_with_short_last_blocks() {
    on_cards_and("cpu-check", |client| {
        let input = Mirror::new(client, BF16, &[131, 136], Rows, numbers(&mut Rng::new(1)))?.tensor;
        SPANS.into_iter().try_for_each(|spans| check(client, &input, E4M3, spans).map(drop))
    });
}

#[test]
fn rows_as_long_as_a_cube_holds_and_longer() {
    on_cards_and("cpu-check:webgpu", |client| {
        [4096, 32776].into_iter().try_for_each(|columns| {
            let input = Mirror::new(client, F16, &[2, columns], Rows, numbers(&mut Rng::new(2)))?;
            check(client, &input.tensor, E5M2, [One, All]).map(drop)
        })
    });
}

#[test]
fn zeros_extremes_and_what_is_not_finite() {
    let tiny = f64::from(f32::MIN_POSITIVE);
    let peaks = [0.0, tiny, 300.0 * tiny, f32::MAX.into(), f64::INFINITY, -f64::INFINITY, f64::NAN];
    let elements = peaks.map(|peak| [0.0, -0.0, if peak.is_finite() { -peak } else { 1.0 }, peak]);
    on_each_back_end(|client| {
        let input = upload_f64(client, F32, elements.as_flattened(), &[7, 4])?;
        let (a, scales) = check(client, &input, E4M3, [One, All])?;
        // Even where the other operand has zeros, the product is not finite.
        let b = upload_f64(client, E4M3, &[1.0, 1.0, 0.0, 0.0], &[4, 1])?;
        let one = cubecl::std::full(client, F32, &[], 1)?;
        let product =
            download_f64(client, &Matmul::new(&a, &b).scales(&scales, &one).run(client)?)?;
        assert!(
            product[..4] == [0.0; 4] && product[4..].iter().all(|it| it.is_nan()),
            "{product:?}"
        );
        // This takes two launches.
        check(client, &input.reshape(&[7, 1, 4])?.broadcast(&[7, 130, 4])?, E5M2, [All, All])
            .map(drop)
    });
}

#[test]
fn empty_tensors() {
    common::each_device(|client| {
        for shape in [&[0, 5][..], &[130, 0], &[0, 3, 3]] {
            let input = TensorHandle::empty(client, BF16, shape)?;
            SPANS.into_iter().try_for_each(|spans| check(client, &input, E4M3, spans).map(drop))?;
        }
        Ok(())
    });
}

#[test]
fn products_take_the_values_and_scales() -> Result<()> {
    let (client, rng, [m, k, n]) = (&cubecl::client("cpu-check")?, &mut Rng::new(3), [130, 136, 2]);
    let a = Mirror::new(client, F32, &[m, k], Rows, numbers(rng).map(f64::abs))?.tensor;
    let b = Mirror::new(client, F32, &[2, k, n], Columns, numbers(rng).map(f64::abs))?.tensor;
    let right = download_f64(client, &Matmul::new(&a, &b).run(client)?)?;
    for [side, terms] in [[One, Block], [Block, Block], [One, All], [All, All]] {
        let (a, left) = quantize_fp8(client, &a, E4M3, [side, terms])?;
        let (b, right_scales) = quantize_fp8(client, &b, E4M3, [terms, side])?;
        assert_eq!((a.strides(), b.strides()), (&[144, 1][..], &[144 * n, 1, 144][..]));
        let product = Matmul::new(&a, &b).scales(&left, &right_scales).run(client)?;
        for (found, right) in download_f64(client, &product)?.into_iter().zip(&right) {
            assert!(
                (found / right - 1.0).abs() < 0.07,
                "{side:?}, {terms:?}: {found}, not {right}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_replay_forgets_the_last_peak() {
    on_cards_and("cpu", |client| {
        let (mut input, mut result) = (TensorHandle::zeros(client, F32, &[130, 8])?, None);
        let recording = client.record(|client| {
            result = Some(quantize_fp8(client, &input, E4M3, [All, All])?);
            Ok(())
        })?;
        let (values, scales) = result.unwrap();
        for scale in [4.0, 0.5] {
            cubecl::std::fill(client, &mut input, -448.0 * scale)?;
            recording.replay()?;
            assert_eq!(download_f64(client, &scales)?, [scale]);
            assert_eq!(download_f64(client, &values)?, [-448.0; 130 * 8]);
        }
        Ok(())
    });
}

#[test]
fn activations_are_read_once_and_stay_in_registers() -> Result<()> {
    for (columns, spans) in [(4096, [One, Block]), (28672, [One, All]), (4096, [Block, Block])] {
        let inspector = Inspector::new("cuda:sm_90")?;
        let input = TensorHandle::empty(inspector.client(), BF16, &[1024, columns])?;
        quantize_fp8(inspector.client(), &input, E4M3, spans)?;
        let [kernel] = &inspector.kernels()[..] else { panic!("{spans:?} is not one kernel") };
        assert!(!kernel.source.contains("panic"), "{}", kernel.source);
        match inspector.reports() {
            Err(Error::Unavailable { reason, .. }) => {
                common::note(format!("not compiled: {reason}"))
            }
            reports => reports?.iter().for_each(|it| assert_eq!(it.local_bytes, Some(0), "{it}")),
        }
    }
    Ok(())
}
