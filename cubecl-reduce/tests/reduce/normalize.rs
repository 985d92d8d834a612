//! Softmax, layer norm and RMS norm.

use cubecl::reduce::{Normalize, Op, layer_norm, rms_norm, softmax};
use cubecl::std::testing::{
    Distribution, Input, Tolerance, assert_close, download_f64, upload_f64,
};
use cubecl::{DType, Feature, TensorHandle};

use crate::cases::{dtypes, for_cases, random_shape};
use crate::random_strategy;
use crate::reference::{apply, groups, rows};
use common::each_device;

const EPSILON: f64 = 0.25;

fn softmax_of(row: &[f64]) -> Vec<f64> {
    let total = apply(Op::LogSumExp, row);
    row.iter().map(|x| (x - total).exp()).collect()
}

fn rms_norm_of(row: &[f64]) -> Vec<f64> {
    let mean_square = row.iter().map(|x| x * x).sum::<f64>() / row.len() as f64;
    row.iter().map(|x| x / (mean_square + EPSILON).sqrt()).collect()
}

fn layer_norm_of(row: &[f64]) -> Vec<f64> {
    let mean = apply(Op::Mean, row);
    rms_norm_of(&Vec::from_iter(row.iter().map(|x| x - mean)))
}

#[test]
fn rows_match_the_reference() {
    for_cases(6, |client, rng| {
        let mut shape = random_shape(rng, 2000);
        if shape.is_empty() {
            shape = vec![2, rng.pick(&[5000, 20_000, 33_001])];
        }
        let axis = rng.below(2 * shape.len()).min(shape.len() - 1);
        let mut floats = dtypes(client, DType::is_float);
        floats.retain(|&dtype| dtype != DType::F64 || client.supports(Feature::Float64Math));
        let (dtype, parameter_type) = (rng.pick(&floats), rng.pick(&floats));
        let (mut normalize, reference) = rng.pick(&[
            (Normalize::softmax(), softmax_of as fn(&[f64]) -> Vec<f64>),
            (Normalize::layer_norm(EPSILON), layer_norm_of),
            (Normalize::rms_norm(EPSILON), rms_norm_of),
        ]);

        let input = Input::new(dtype, &shape).distribution(Distribution::Normal(3.0, 2.0));
        let input = input.seed(rng.bits()).scrambled().upload(client)?;
        let mut parameter = || {
            let vector = Input::new(parameter_type, &[shape[axis]]).seed(rng.bits()).scrambled();
            (rng.below(2) == 0).then(|| vector.upload(client)).transpose()
        };
        let (weight, bias) = (parameter()?, parameter()?);
        normalize = weight.iter().fold(normalize, |with, weight| with.weight(&weight.tensor));
        normalize = bias.iter().fold(normalize, |with, bias| with.bias(&bias.tensor));
        let normalize = normalize.axis(axis).strategy(random_strategy(rng));
        println!("{normalize:?} of {:?}", input.tensor);

        let mut expected = input.values.clone();
        for group in groups(&shape, &[axis]) {
            let row = Vec::from_iter(group.iter().map(|&index| input.values[index]));
            for (place, value) in reference(&row).into_iter().enumerate() {
                expected[group[place]] = value * weight.as_ref().map_or(1.0, |w| w.values[place])
                    + bias.as_ref().map_or(0.0, |bias| bias.values[place]);
            }
        }
        let output = Input::new(dtype, &shape).seed(rng.bits()).scrambled().poisoned();
        let mut output = output.upload(client)?;
        normalize.run_into(client, &input.tensor, &mut output.tensor)?;
        // The statistics err in the working type, the more the longer the row. Then the result rounds.
        let working = if dtype == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
        let scale = apply(Op::MaxAbs, &expected).max(0.01);
        let absolute = working * scale * (100.0 + 2.0 * (shape[axis] as f64).sqrt());
        let tolerance = match dtype {
            // Half a step, also among the subnormal numbers.
            DType::E4M3 => Tolerance::new(absolute + 1e-3, 0.0625),
            DType::E5M2 => Tolerance::new(absolute + 8e-6, 0.125),
            DType::F16 => Tolerance::new(absolute, 1e-3),
            DType::BF16 => Tolerance::new(absolute, 8e-3),
            _ => Tolerance::new(absolute, 0.0),
        };
        assert_close(&output.download(client)?, &expected, tolerance);
        Ok(())
    });
}

#[test]
fn softmax_takes_masks_and_large_values_as_pytorch_does() {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let rows = [[-inf, 0.0, 0.0], [6e4, 6e4, -6e4], [-inf; 3], [1.0, inf, 2.0], [1.0, 2.0, nan]];
    let expected = [[0.0, 0.5, 0.5], [0.5, 0.5, 0.0], [nan; 3], [nan; 3], [nan; 3]];
    each_device(|client| {
        for dtype in [DType::F32, DType::F16] {
            let input = upload_f64(client, dtype, rows.as_flattened(), &[5, 3])?;
            let result = download_f64(client, &softmax(client, &input, 1)?)?;
            assert_close(&result, expected.as_flattened(), Tolerance::new(0.0, 1e-6));
        }
        let empty = TensorHandle::empty(client, DType::F32, &[3, 0])?;
        assert_eq!(softmax(client, &empty, 1)?.shape(), [3, 0]);
        Ok(())
    });
}

#[test]
fn norms_scale_and_shift_the_last_axis() {
    each_device(|client| {
        let tensor =
            |values: &[f64], shape: &[usize]| upload_f64(client, DType::F32, values, shape);
        let (weight, bias) = (tensor(&[2.0, 3.0], &[2])?, tensor(&[10.0, 20.0], &[2])?);
        let input = tensor(&[1e6, 1e6 + 2.0, 7.0, 1.0], &[2, 2])?;
        let result = download_f64(client, &layer_norm(client, &input, &weight, &bias, 0.0)?)?;
        assert_close(&result, &[8.0, 23.0, 12.0, 17.0], Tolerance::new(1e-5, 0.0));
        let result = download_f64(client, &rms_norm(client, &input, &weight, 0.0)?)?;
        assert_close(&result, &[2.0, 3.0, 2.8, 0.6], Tolerance::new(1e-5, 0.0));
        Ok(())
    });
}

#[test]
fn norms_take_huge_and_tiny_values() {
    each_device(|client| {
        let rows = [[1e20, -1e20], [3e38, -3e38], [1e-30, -1e-30], [1.0, -1.0]];
        let input = upload_f64(client, DType::F32, rows.as_flattened(), &[4, 2])?;
        for norm in [Normalize::layer_norm(0.0), Normalize::rms_norm(0.0)] {
            let result = download_f64(client, &norm.run(client, &input)?)?;
            assert_close(&result, &[1.0, -1.0].repeat(4), Tolerance::new(1e-6, 0.0));
        }
        // Only an epsilon that `f32` cannot hold keeps these from 0 / 0.
        let flat = upload_f64(client, DType::F32, &[1e30, 1e30, 0.0, 0.0], &[2, 2])?;
        let result = Normalize::layer_norm(1e-50).run(client, &flat)?;
        assert_eq!(download_f64(client, &result)?, [0.0; 4]);
        Ok(())
    });
}

/// Rows of all sizes share a cube and a plane, and the ordinary ones are as if they were alone.
#[test]
fn scaling_a_row_scales_only_its_deviation() {
    for_cases(3, |client, rng| {
        let mut floats = vec![DType::F32, DType::F32, DType::BF16];
        floats.extend(client.supports(Feature::Float64Math).then_some(DType::F64));
        let (dtype, len, axis) = (rng.pick(&floats), rng.pick(&[3, 32, 200, 1100]), rng.below(2));
        let limit = if dtype == DType::F64 { 1020 } else { 124 };
        let exponents = [0, 0, 0, limit, limit / 2, limit / 2 - 2, -limit * 3 / 8, 20 - limit];
        let scales = Vec::from_iter((0..6).map(|_| 2f64.powi(rng.pick(&exponents))));
        let shape = if axis == 1 { [6, len] } else { [len, 6] };
        let row_of = |index: usize| if axis == 1 { index / len } else { index % 6 };
        let plain = Input::new(dtype, &shape).distribution(Distribution::Uniform(-2.0, 6.0));
        let plain = plain.seed(rng.bits()).upload(client)?;
        let scaled = (0..6 * len).map(|index| plain.values[index] * scales[row_of(index)]);
        let scaled = upload_f64(client, dtype, &Vec::from_iter(scaled), &shape)?;
        let weight = Input::new(dtype, &[len]).seed(rng.bits()).upload(client)?;
        let is_centred = rng.below(2) == 0;
        let norm = if is_centred { Normalize::layer_norm(0.0) } else { Normalize::rms_norm(0.0) };
        let norm = norm.axis(axis).weight(&weight.tensor).strategy(random_strategy(rng));
        println!("{norm:?} of {scaled:?} by {scales:?}");

        let (result, deviations) = norm.run_with_deviations(client, &scaled)?;
        let result = download_f64(client, &result)?;
        let expected = download_f64(client, &norm.run_with_deviations(client, &plain.tensor)?.0)?;
        assert_close(
            &result,
            &expected,
            Tolerance::new(1e-5, 0.0).times(if dtype == DType::BF16 { 2e3 } else { 1.0 }),
        );
        let mut ordinary = (0..6 * len).filter(|&index| scales[row_of(index)] == 1.0);
        assert!(ordinary.all(|index| result[index] == expected[index]));

        let deviation = |(row, scale): (Vec<f64>, f64)| {
            let centre = if is_centred { 0.0 } else { apply(Op::Mean, &row) };
            (apply(Op::Variance { correction: 0 }, &row) + centre * centre).sqrt() * scale
        };
        let expected = rows(&plain.values, &shape, &[axis]).into_iter().zip(scales).map(deviation);
        let deviations = download_f64(client, &deviations)?;
        assert_close(&deviations, &Vec::from_iter(expected), Tolerance::new(0.0, 1e-5));
        Ok(())
    });
}
