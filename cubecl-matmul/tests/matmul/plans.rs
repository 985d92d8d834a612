//! Every plan that each device offers, over shapes, layouts, types and options.

use cubecl::DType::{BF16, F16, F32, F64, I8, I32};

use cubecl_std::testing::Rng;

use crate::case::Case;
use crate::case::Order::{Columns, PaddedColumns, PaddedRows, Rows, Scattered, Unaligned};

#[test]
fn ragged_tiles_in_each_layout() {
    for (input, orders) in [
        (BF16, [PaddedRows, PaddedRows, PaddedRows]),
        (F16, [PaddedRows, PaddedColumns, Rows]),
        (F16, [PaddedColumns, PaddedRows, PaddedColumns]),
        (BF16, [Columns, Columns, Rows]),
    ] {
        Case { orders, ..Case::new(input, [136, 72, 264]) }.sweep();
    }
}

#[test]
fn odd_sizes_and_strides() {
    for (input, orders) in [
        (BF16, [Rows, Rows, Rows]),
        (F16, [PaddedRows, PaddedColumns, PaddedRows]),
        (BF16, [Scattered, Unaligned, Scattered]),
    ] {
        Case { orders, ..Case::new(input, [35, 67, 73]) }.sweep();
    }
}

#[test]
fn small_integers_are_exact() {
    for sizes in [[49, 104, 208], [49, 440, 440]] {
        Case { is_exact: true, ..Case::new(BF16, sizes) }.sweep();
    }
}

#[test]
fn each_type() {
    for (input, output, tf32) in [
        (F32, F32, false),
        (F32, F32, true),
        (F64, F64, false),
        (I8, I32, false),
        (I32, I32, false),
        (BF16, F32, false),
    ] {
        Case { output, tf32, ..Case::new(input, [40, 80, 48]) }.sample();
    }
}

#[test]
fn terms_are_read_ahead_in_runs() -> cubecl::Result<()> {
    // Only NVIDIA's cards are offered these.
    let client = cubecl::client("cpu-check")?;
    for plan in ["tiled:m=32,n=32,k=16,unroll=4,ahead=1", "tiled:m=16,n=32,k=4,buffers=1,ahead=1"] {
        let case = Case { plan: Some(plan), ..Case::new(F32, [35, 67, 41]) };
        assert_eq!(case.check(&client, |_| true)?, 1);
    }
    Ok(())
}

#[test]
fn few_rows_or_columns() {
    for (input, sizes, b) in [
        (BF16, [1, 520, 136], Rows),
        (F16, [1, 520, 136], Columns),
        (BF16, [13, 1032, 72], Rows),
        (F16, [16, 264, 35], Columns),
        (F32, [70, 257, 3], Rows),
        (F32, [1, 5000, 1], Rows),
    ] {
        Case { orders: [Rows, b, Rows], ..Case::new(input, sizes) }.sample();
    }
}

#[test]
fn batches_broadcast() {
    for batches in [[&[3][..], &[3]], [&[2, 1], &[3]], [&[2, 2], &[]]] {
        Case { batches, has_epilogue: true, ..Case::new(F16, [24, 40, 56]) }.sample();
    }
}

#[test]
fn alpha_beta_bias_and_epilogue() {
    let base = Case { alpha: 0.5, has_epilogue: true, ..Case::new(BF16, [40, 72, 56]) };
    Case { bias: Some((F32, vec![56])), ..base.clone() }.sample();
    let (bias, orders) = (Some((BF16, vec![40, 1])), [Rows, Rows, PaddedColumns]);
    Case { beta: -2.0, bias, orders, batches: [&[2], &[]], ..base.clone() }.sample();
    Case { beta: 1.0, m: 5, k: 600, n: 53, bias: Some((F32, vec![5, 53])), ..base }.sample();
}

#[test]
fn nothing_to_sum() {
    Case { beta: 3.0, bias: Some((F16, vec![8])), ..Case::new(F16, [5, 0, 8]) }.sample();
}

#[test]
fn k_in_uneven_parts() {
    let case = Case { splits: Some(3), has_epilogue: true, ..Case::new(BF16, [9, 328, 22]) };
    Case { batches: [&[2, 1], &[2]], beta: 1.0, bias: Some((F32, vec![22])), ..case }.sample();
}

#[test]
fn seeded_mixtures_of_everything() {
    let names = [
        "cpu-check:webgpu,cubes=3x2x65535",
        "cpu-check:ampere",
        "cpu-check:hopper",
        "cpu-check:units=16",
    ];
    let clients = names.map(|name| cubecl::client(name).unwrap());
    for seed in 0..24 {
        let rng = &mut Rng::new(seed);
        let sizes = [(); 3].map(|()| rng.pick(&[1, 1, 2, 3, 8, 17, 24, 64, 70]));
        let (input, output) =
            rng.pick(&[(F32, F32), (F32, BF16), (F16, F16), (BF16, F32), (I8, I32), (I8, F32)]);
        let orders = [Rows, Rows, Columns, PaddedRows, PaddedColumns, Unaligned, Scattered];
        let bias = rng.pick(&[vec![sizes[2]], vec![sizes[0], 1], vec![sizes[0], sizes[2]], vec![]]);
        let case = Case {
            batches: [(); 2].map(|()| rng.pick(&[&[][..], &[], &[1], &[3], &[2, 1], &[2, 3]])),
            output,
            orders: [(); 3].map(|()| rng.pick(&orders)),
            alpha: rng.pick(&[1.0, -2.0]),
            beta: rng.pick(&[0.0, 0.0, 3.0]),
            bias: rng.pick(&[None, Some((output, bias))]),
            has_epilogue: output != I32 && rng.below(2) == 0,
            splits: rng.pick(&[None, None, Some(2)]),
            ..Case::new(input, sizes)
        };
        // A fifth of the plans, and always the default one.
        let mut seen = 0;
        let is_wanted = |_| {
            seen += 1;
            seen == 1 || rng.below(5) == 0
        };
        assert!(case.check(&clients[seed as usize % clients.len()], is_wanted).unwrap() > 0);
    }
}
