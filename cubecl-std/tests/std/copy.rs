//! Copies, casts, fills and transfers.

use cubecl::prelude::*;
use cubecl::std::testing::{Distribution, Input, Tolerance, assert_close, download_f64, round_to};
use cubecl::std::{cast, cast_into, contiguous, copy, copy_into, download, fill, full, write};

use crate::cases::{assert_refused, dtypes, for_cases, random_shape};
use common::each_device;

#[test]
fn copies_between_any_layouts() {
    for_cases(12, |client, rng| {
        let input = Input::new(rng.pick(&dtypes(client, |_| true)), &random_shape(rng, 5000));
        let mut output = input.clone().seed(rng.bits()).scrambled().poisoned().upload(client)?;
        let input = input.seed(rng.bits()).scrambled().upload(client)?;
        copy_into(client, &input.tensor, &mut output.tensor)?;
        assert_close(&output.download(client)?, &input.values, Tolerance::EXACT);
        Ok(())
    });
}

#[test]
fn transposes_in_tiles() {
    for_cases(8, |client, rng| {
        let from = rng.pick(&dtypes(client, |_| true));
        let to = rng.pick(&[from, from, DType::F32]);
        let [rows, columns] = [(); 2].map(|()| rng.pick(&[16, 17, 24, 34, 64, 67, 136]));
        let (shape, pad) = ([rng.pick(&[1, 1, 3]), rows, columns], rng.pick(&[0, 0, 8, 1]));
        let input = Input::new(from, &shape).strides(&[columns * (rows + pad), 1, rows + pad]);
        let input = input.offset(rng.pick(&[0, 0, 16, 2])).seed(rng.bits()).upload(client)?;
        let output =
            Input::new(to, &shape).strides(&[columns + pad, shape[0] * (columns + pad), 1]);
        let mut output = output.poisoned().upload(client)?;
        cast_into(client, &input.tensor, &mut output.tensor)?;
        let expected = Vec::from_iter(input.values.iter().map(|&value| round_to(to, value)));
        assert_close(&output.download(client)?, &expected, Tolerance::EXACT);
        Ok(())
    });
}

#[test]
fn casts_between_any_types() {
    for_cases(8, |client, rng| {
        let [from, to] = [(); 2].map(|()| rng.pick(&dtypes(client, |_| true)));
        let shape = random_shape(rng, 1000);
        let values = Distribution::Values(vec![0.0, 1.0, 2.5, 0.25, 100.0, 7.0, 0.0]);
        let input = Input::new(from, &shape).distribution(values).seed(rng.bits());
        let input = input.scrambled().upload(client)?;
        let mut output = Input::new(to, &shape).seed(rng.bits()).scrambled().upload(client)?;
        cast_into(client, &input.tensor, &mut output.tensor)?;
        let expected = Vec::from_iter(input.values.iter().map(|&value| round_to(to, value)));
        assert_close(&output.download(client)?, &expected, Tolerance::EXACT);
        Ok(())
    });
}

#[test]
fn casts_saturate_and_copies_keep_every_bit() {
    each_device(|client| {
        let floats = TensorHandle::upload(client, &[-1.5f32, 300.0, f32::NAN, 2.9], &[4])?;
        assert_eq!(download::<u8>(client, &cast(client, &floats, DType::U8)?)?, [0, 255, 0, 2]);
        let bits = [0x7c01u16, 0xfe55, 0x0001, 0x8000];
        let halves = TensorHandle::upload(client, &bits, &[4])?.reinterpret(DType::F16)?;
        assert_eq!(
            download::<u16>(client, &copy(client, &halves)?.reinterpret(DType::U16)?)?,
            bits
        );
        Ok(())
    });
}

#[test]
fn fills_any_view() {
    for_cases(6, |client, rng| {
        let dtype = rng.pick(&dtypes(client, |_| true));
        let output = Input::new(dtype, &random_shape(rng, 2000)).seed(rng.bits());
        let mut output = output.scrambled().upload(client)?;
        fill(client, &mut output.tensor, 2.5)?;
        let expected = vec![round_to(dtype, 2.5); output.values.len()];
        assert_close(&output.download(client)?, &expected, Tolerance::EXACT);
        Ok(())
    });
}

#[test]
fn overlapping_rows_are_made_contiguous() {
    each_device(|client| {
        let buffer = client.upload(&Vec::from_iter(0..8u32))?;
        let view = TensorHandle::from_strided(buffer, &[1, 5, 4], &[8, 1, 1], 0)?;
        let rows = contiguous(client, &view)?;
        let expected = Vec::from_iter((0..5).flat_map(|row| row..row + 4));
        assert_eq!(client.download(rows.as_slice::<u32>()?)?, expected);
        Ok(())
    });
}

#[test]
fn every_read_path_gives_the_same_values() {
    each_device(|client| {
        let values = Vec::from_iter((0..1224).map(|value| value as f32));
        let dense = TensorHandle::upload(client, &values, &[3, 408])?;
        let mut views = vec![dense];
        for strides in [[512, 1], [1, 3]] {
            let mut view = TensorHandle::empty_strided(client, DType::F32, &[3, 408], &strides)?;
            client.clear(view.flat_extent().as_slice_mut::<f32>()?)?;
            write(client, &mut view, &values)?;
            views.push(view);
        }
        for view in &views {
            assert_eq!(download::<f32>(client, view)?, values);
            assert_eq!(client.download(copy(client, view)?.into_buffer::<f32>()?)?, values);
            assert!(download_f64(client, view)?.into_iter().eq((0..1224).map(f64::from)));
        }
        Ok(())
    });
}

#[test]
fn empty_tensors_and_many_axes_work() {
    each_device(|client| {
        let empty = full(client, DType::F32, &[3, 0], 1.0)?.transpose(0, 1)?;
        assert_eq!(download::<i8>(client, &cast(client, &empty, DType::I8)?)?, []);
        let strides = Vec::from_iter((0..11).map(|axis| 1 << axis));
        let reversed = Input::new(DType::F32, &[2; 11]).strides(&strides).upload(client)?;
        assert_eq!(download_f64(client, &copy(client, &reversed.tensor)?)?, reversed.values);
        Ok(())
    });
}

#[test]
fn bad_copies_are_refused_and_write_nothing() {
    each_device(|client| {
        let sample = Input::new(DType::I8, &[4, 6]).upload(client)?;
        let mut output = sample.tensor.clone();
        let other = |dtype, shape: &[usize]| TensorHandle::zeros(client, dtype, shape);
        let wrong_shape = copy_into(client, &other(DType::I8, &[6, 4])?, &mut output);
        assert_refused(wrong_shape, &["[4, 6]", "[6, 4]"]);
        assert_refused(copy_into(client, &other(DType::U8, &[4, 6])?, &mut output), &["i8", "u8"]);
        let shifted = copy_into(client, &output.slice(0, 1..)?, &mut output.slice(0, ..3)?);
        assert_refused(shifted, &["overlaps an input", "offset 6"]);
        let mut repeated = output.slice(0, ..1)?.broadcast(&[4, 6])?;
        assert_refused(fill(client, &mut repeated, 1), &["overlaps itself", "[0, 1]"]);
        assert_refused(fill(client, &mut output, 300), &["300", "i8"]);
        assert_refused(write(client, &mut output, &[0i8; 23]), &["23", "24"]);
        assert_refused(download::<f32>(client, &output), &["i8", "f32"]);
        assert_eq!(sample.download(client)?, sample.values);
        Ok(())
    });
}
