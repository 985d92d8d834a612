//! Products of fp8 with scales, and of weights of 4 and 8 bits.

use cubecl::DType::{BF16, E4M3, E5M2, F16, F32, I8};
use cubecl::matmul::{Matmul, QuantizedWeights};
use cubecl::std::testing::{download_f64, upload_f64};

use crate::case::Order::{Columns, PaddedColumns, PaddedRows, Rows, Scattered, Unaligned};
use crate::case::{Case, Narrow};

fn scaled(a: &[usize], b: &[usize]) -> Option<Narrow> {
    Some(Narrow::Scaled([a.into(), b.into()]))
}

#[test]
fn fp8_of_either_type() {
    let case = Case { orders: [Rows, Columns, Rows], ..Case::new(E4M3, [24, 272, 40]) };
    Case { right: Some(E5M2), output: F32, ..case.clone() }.sample();
    Case { input: E5M2, fast_sums: true, orders: [Unaligned, Rows, Rows], k: 75, ..case }.sample();
}

#[test]
fn scales_of_tensors_and_rows() {
    let case = Case {
        orders: [Rows, Columns, Rows],
        has_epilogue: true,
        ..Case::new(E4M3, [24, 144, 40])
    };
    Case { narrow: scaled(&[], &[1]), bias: Some((BF16, vec![40])), ..case.clone() }.sample();
    let batches = [&[2][..], &[]];
    Case { narrow: scaled(&[2, 24, 1], &[40]), batches, splits: Some(2), ..case.clone() }.sample();
    let orders = [Rows, Columns, PaddedColumns];
    Case { input: I8, narrow: scaled(&[2, 1, 1], &[1, 40]), batches, orders, ..case }.sample();
}

#[test]
fn scales_of_blocks() {
    let case = Case { orders: [Rows, Columns, Rows], ..Case::new(E4M3, [20, 272, 136]) };
    Case { narrow: scaled(&[20, 3], &[3, 2]), alpha: 0.5, ..case.clone() }.sweep();
    Case {
        m: 3,
        narrow: scaled(&[3, 3], &[3, 136]),
        orders: [Scattered, Rows, Columns],
        ..case.clone()
    }
    .sample();
    let (narrow, batches) = (scaled(&[2, 2, 3], &[1, 8]), [&[2][..], &[]]);
    Case { m: 130, n: 8, narrow, batches, has_epilogue: true, ..case }.sample();
}

#[test]
fn weights_of_4_and_8_bits() {
    let quantized = |bits, group| Some(Narrow::Quantized { bits, group });
    let case = Case { output: F32, ..Case::new(BF16, [3, 384, 72]) };
    Case { narrow: quantized(4, 128), ..case.clone() }.sweep();
    Case {
        narrow: quantized(8, 384),
        m: 40,
        n: 35,
        orders: [Unaligned, Scattered, PaddedRows],
        ..case
    }
    .sample();

    let case =
        Case { has_epilogue: true, bias: Some((F16, vec![24])), ..Case::new(F16, [9, 160, 24]) };
    Case { narrow: quantized(4, 32), batches: [&[2], &[]], beta: 1.0, ..case.clone() }.sample();
    Case {
        narrow: quantized(8, 32),
        batches: [&[], &[2]],
        orders: [Rows, Columns, Columns],
        ..case.clone()
    }
    .sample();
    Case { narrow: quantized(4, 32), k: 0, ..case }.sample();
}

#[test]
fn a_vector_takes_scales_of_any_rank() -> cubecl::Result<()> {
    let client = &cubecl::client("cpu-check")?;
    let ones = cubecl::std::full(client, E4M3, &[256], 1)?;
    for (scales, shape, right) in [
        (&[2f32][..], &[][..], 512.0),
        (&[2.0], &[1, 1], 512.0),
        (&[2.0, 4.0], &[2], 768.0),
        (&[2.0, 4.0], &[2, 1], 768.0),
    ] {
        let (one, scales) = (
            cubecl::std::full(client, F32, &[], 1)?,
            cubecl::TensorHandle::upload(client, scales, shape)?,
        );
        let dot = cubecl::matmul::Matmul::new(&ones, &ones).scales(&one, &scales).run(client)?;
        assert_eq!(cubecl_std::testing::download_f64(client, &dot)?, [right]);
    }
    Ok(())
}

#[test]
fn a_weight_is_rounded_once() {
    // `3 × scale` is halfway between two bf16. The zero tips it down, though `f32` cannot hold the sum.
    common::each_device(|client| {
        let codes = upload_f64(client, I8, &[3.0; 32], &[32, 1])?;
        let [scale, zero] = [1.0078125, -1e-9].map(|it| upload_f64(client, BF16, &[it], &[1, 1]));
        let weights = QuantizedWeights::pack(client, &codes, &scale?, &zero?, 4)?;
        let ones = upload_f64(client, BF16, &[1.0; 32], &[1, 32])?;
        let product = Matmul::quantized(&ones, &weights).dtype(F32).run(client)?;
        assert_eq!(download_f64(client, &product)?, [32.0 * 3.015625]);
        Ok(())
    });
}
