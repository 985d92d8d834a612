//! What is refused, and how it is said.

use cubecl::DType::{BF16, Bool, E4M3, F16, F32, F64, I8, I32, I64, U8};
use cubecl::matmul::{
    Epilogue, Matmul, NoEpilogue, Plan, Position, QuantizedWeights, Span, matmul, quantize_fp8,
};
use cubecl::prelude::*;
use cubecl::{Error, Feature, Result};
use cubecl_std::testing::{Rng, download_f64};

use crate::cases::assert_refused;

#[test]
fn unfit_tensors_are_shown() -> Result<()> {
    let client = &cubecl::client("cpu")?;
    let zeros = |dtype: DType, shape: &[usize]| TensorHandle::zeros(client, dtype, shape).unwrap();
    let refused = |a, b, parts| assert_refused(matmul(client, &a, &b), parts);
    refused(zeros(F32, &[2, 3]), zeros(F32, &[4, 5]), &["[2, 3]", "[4, 5]", "3 columns"]);
    refused(zeros(F32, &[2, 2, 3]), zeros(F32, &[7, 3, 5]), &["[2, 2, 3]", "[7, 3, 5]", "batch"]);
    refused(zeros(F16, &[2, 3]), zeros(BF16, &[3, 5]), &["f16 [2, 3]", "bf16 [3, 5]"]);
    refused(zeros(I64, &[2, 3]), zeros(I64, &[3, 5]), &["i64 [2, 3]", "i8"]);
    refused(zeros(F32, &[]), zeros(F32, &[3]), &["scalar"]);
    let endless = zeros(F16, &[1]).broadcast(&[1 << 63])?;
    refused(endless.clone(), endless, &["at most", "terms"]);

    let (a, b) = (zeros(F32, &[3, 3]), zeros(F32, &[3, 5]));
    let product = Matmul::new(&a, &b);
    let into =
        |mut out: TensorHandle, parts| assert_refused(product.run_into(client, &mut out), parts);
    into(zeros(F32, &[5, 3]), &["[3, 5]", "[5, 3]"]);
    into(zeros(F64, &[3, 5]), &["f32", "f64"]);
    into(zeros(F32, &[5]).broadcast(&[3, 5])?, &["[0, 1]", "repeat"]);
    into(b.clone(), &["[3, 5]", "overlaps `b`"]);
    let mut out = zeros(F32, &[3, 5]);
    assert_refused(
        product.clone().bias(&out.clone()).run_into(client, &mut out),
        &["overlaps `bias`"],
    );
    assert_refused(product.clone().dtype(F16).run_into(client, &mut out), &["f16", "f32"]);
    assert_refused(product.clone().bias(&zeros(F32, &[3])).run(client), &["[3]", "[3, 5]"]);
    assert_refused(product.clone().beta(1.0).run(client), &["run_into"]);

    let small = zeros(I8, &[3, 3]);
    let product = Matmul::new(&small, &small);
    assert_refused(product.clone().alpha(0.5).run(client), &["alpha", "0.5"]);
    assert_refused(product.clone().bias(&a).run(client), &["bias", "f32", "i32"]);
    assert_refused(product.epilogue(NoEpilogue).run(client), &["epilogue", "floats"]);
    Ok(())
}

#[test]
fn a_plan_that_cannot_run_says_why_and_writes_nothing() -> Result<()> {
    let client = &cubecl::client("cpu:webgpu")?;
    let a = cubecl::std::full(client, F32, &[8, 8], 1)?;
    let mut out = cubecl::std::full(client, F32, &[8, 8], 7)?;
    for (plan, why) in [
        ("tiled:k=32", "shared memory"),
        ("tiled:unit_m=4,unit_n=4,splits=2", "units"),
        ("tiled:m=100", "powers of two"),
        ("skinny:m=16,unit_n=4,mma=1", "no mma"),
        ("tiled:splits=0", "at least 1"),
    ] {
        let outcome = Matmul::new(&a, &a).plan(plan.parse()?).run_into(client, &mut out);
        assert_refused(outcome, &[why, "[1, 8, 8]"]);
    }
    assert_eq!(download_f64(client, &out)?, [7.0; 64]);
    assert_refused("quick".parse::<Plan>(), &["quick", "tiled"]);
    assert_refused("tiled:size=4".parse::<Plan>(), &["size", "unit_m"]);
    assert_refused("tiled:m=-1".parse::<Plan>(), &["`m`", "65535"]);
    Ok(())
}

#[test]
fn any_numbers_are_refused_or_right() -> Result<()> {
    let (client, rng) = (&cubecl::client("cpu:hopper")?, &mut Rng::new(0));
    let a = cubecl::std::full(client, F16, &[16, 72], 1)?;
    let (b, out) = (a.transpose(0, 1)?, TensorHandle::zeros(client, F16, &[16, 16])?);
    let mut plans = Matmul::new(&a, &b).plans(&out)?;
    plans.dedup_by_key(|plan| plan.kernel());
    for plan in plans {
        let text = plan.to_string();
        assert_eq!(text.parse::<Plan>()?, plan);
        for setting in text.split([':', ',']).skip(1) {
            for value in [0, 65535, rng.pick(&[1, 2, 3]), rng.pick(&[4, 8, 24, 32, 32768])] {
                let key = setting.split('=').next().unwrap();
                let changed = format!("{text},{key}={value}").parse()?;
                match Matmul::new(&a, &b).plan(changed).run(client) {
                    Ok(out) => assert_eq!(download_f64(client, &out)?, [72.0; 256], "{changed}"),
                    refused => assert_refused(refused, &["cannot multiply"]),
                }
            }
        }
    }
    Ok(())
}

/// Asserts that a product is refused with these words, and leaves an output of this kind as it was.
#[track_caller]
fn assert_untouched(
    client: &ComputeClient,
    product: Matmul<'_>,
    (dtype, shape): (DType, &[usize]),
    parts: &[&str],
) {
    let mut out = cubecl::std::full(client, dtype, shape, 7).unwrap();
    assert_refused(product.run_into(client, &mut out), parts);
    assert_refused(product.dtype(dtype).run(client), parts);
    assert_eq!(download_f64(client, &out).unwrap(), vec![7.0; out.len()]);
}

#[test]
fn unfit_scales_are_shown() -> Result<()> {
    let client = &cubecl::client("cpu")?;
    let zeros = |dtype: DType, shape: &[usize]| TensorHandle::zeros(client, dtype, shape).unwrap();
    let (a, b, one) = (zeros(E4M3, &[2, 3, 300]), zeros(E4M3, &[300, 130]), zeros(F32, &[]));
    let out = (F32, &[2, 3, 130][..]);
    for (is_right, dtype, shape, why) in [
        (false, F16, &[3, 1][..], "scales are f32"),
        (true, I32, &[], "scales are f32"),
        (false, F32, &[2, 1], "along M there must be 1, 3"),
        (false, F32, &[0, 1], "along M"),
        (true, F32, &[1, 3], "along N there must be 1, 130, or 2"),
        (false, F32, &[3, 2], "along K there must be 1, or 3"),
        (false, F32, &[3, 300], "along K"),
        (true, F32, &[130, 1], "along K"),
        (false, F32, &[3, 3, 1], "batch axes"),
        (true, F32, &[2, 2, 1, 1], "batch axes"),
    ] {
        let scales = zeros(dtype, shape);
        let (left, right) = if is_right { (&one, &scales) } else { (&scales, &one) };
        let parts =
            [&*format!("{dtype} {shape:?}"), if is_right { "300, 130]" } else { "3, 300]" }, why];
        assert_untouched(client, Matmul::new(&a, &b).scales(left, right), out, &parts);
    }
    let blocks = zeros(F32, &[3, 3]);
    for dtype in [BF16, I8] {
        let (a, b) = (zeros(dtype, a.shape()), zeros(dtype, b.shape()));
        let product = Matmul::new(&a, &b).scales(&blocks, &one);
        assert_untouched(client, product, out, &["[3, 3]", "[2, 3, 300]", "only those of e4m3"]);
    }
    let small = zeros(I8, &[3, 3]);
    let product = Matmul::new(&small, &small).scales(&one, &one);
    assert_untouched(client, product, (I32, &[3, 3]), &["i8 [3, 3]", "output of floats"]);

    let mut out = zeros(F32, &[3, 3]);
    let column = out.slice(1, ..1)?;
    let product = Matmul::new(&small, &small).scales(&column, &one);
    assert_refused(product.run_into(client, &mut out), &["overlaps `scales` [3, 1]"]);
    Ok(())
}

#[test]
fn what_cannot_be_quantized_is_shown() -> Result<()> {
    let client = &cubecl::client("cpu")?;
    let zeros = |dtype: DType, shape: &[usize]| TensorHandle::zeros(client, dtype, shape).unwrap();
    for (from, shape, dtype, span, why) in [
        (F32, &[4][..], E4M3, Span::All, "[…, rows, columns]"),
        (I8, &[4, 5], E4M3, Span::All, "floats"),
        (F32, &[4, 5], BF16, Span::All, "e4m3 and e5m2"),
        (F32, &[4, 5], E4M3, Span::One, "each element"),
    ] {
        let outcome = quantize_fp8(client, &zeros(from, shape), dtype, [span; 2]);
        assert_refused(outcome, &[&format!("{from} {shape:?}"), why]);
    }
    for (from, shape, bits, group, dtype, why) in [
        (F32, &[64][..], 4, 32, F16, "[…, k, n]"),
        (I8, &[64, 3], 4, 32, F16, "not floats"),
        (F32, &[64, 3], 0, 32, F16, "4 or 8"),
        (F32, &[64, 3], 16, 32, F16, "4 or 8"),
        (F32, &[64, 3], 4, 0, F16, "and is 0"),
        (F32, &[64, 3], 4, 16, F16, "multiple of 32"),
        (F32, &[96, 3], 8, 64, F16, "divides 96"),
        (F32, &[64, 3], 8, 128, F16, "and is 128"),
        (F32, &[64, 3], 8, 32, F32, "f16 or bf16, not f32"),
    ] {
        let outcome = QuantizedWeights::quantize(client, &zeros(from, shape), bits, group, dtype);
        assert_refused(outcome, &[&format!("{from} {shape:?}"), why]);
    }
    Ok(())
}

#[test]
fn what_cannot_be_packed_is_shown() -> Result<()> {
    let client = &cubecl::client("cpu")?;
    let zeros = |dtype: DType, shape: &[usize]| TensorHandle::zeros(client, dtype, shape).unwrap();
    let (codes, fit) = (zeros(I8, &[64, 3]), zeros(F16, &[2, 3]));
    let refused = |codes: &_, scales: &_, zeros: &_, bits, parts: &[&str]| {
        assert_refused(QuantizedWeights::pack(client, codes, scales, zeros, bits), parts);
    };
    refused(&zeros(U8, &[64, 3]), &fit, &fit, 4, &["u8 [64, 3]", "must be i8"]);
    refused(&zeros(I8, &[64]), &fit, &fit, 4, &["[64]", "[2, 3]"]);
    refused(&codes, &fit, &zeros(BF16, &[2, 3]), 4, &["f16 [2, 3]", "bf16 [2, 3]", "one type"]);
    refused(&codes, &fit, &zeros(F16, &[1, 3]), 4, &["[2, 3]", "[1, 3]", "shape"]);
    refused(&codes, &fit, &fit, 3, &["[64, 3]", "4 or 8"]);
    for shape in [&[3][..], &[2, 4], &[3, 3], &[0, 3], &[1, 2, 3], &[4, 3]] {
        let scales = zeros(F16, shape);
        refused(&codes, &scales, &scales, 4, &["[64, 3]", &format!("{shape:?}")]);
    }
    let wide = zeros(F32, &[2, 3]);
    refused(&codes, &wide, &wide, 4, &["[64, 3]", "f32 [2, 3]", "f16 or bf16"]);
    Ok(())
}

#[test]
fn activations_that_do_not_suit_the_weights_are_shown() -> Result<()> {
    let client = &cubecl::client("cpu")?;
    let zeros = |dtype: DType, shape: &[usize]| TensorHandle::zeros(client, dtype, shape).unwrap();
    let weights = QuantizedWeights::quantize(client, &zeros(F32, &[2, 64, 3]), 4, 32, F16)?;
    let out = (F32, &[2, 5, 3][..]);
    for (dtype, shape, why) in [
        (BF16, &[5, 64][..], "types differ"),
        (F32, &[5, 64], "types differ"),
        (E4M3, &[5, 64], "types differ"),
        (F16, &[5, 16], "16 columns"),
        (F16, &[3, 5, 64], "batch"),
    ] {
        let parts = [&format!("{dtype} {shape:?}"), "f16 [2, 64, 3]", why];
        assert_untouched(client, Matmul::quantized(&zeros(dtype, shape), &weights), out, &parts);
    }
    let (a, one) = (zeros(F16, &[5, 64]), zeros(F32, &[]));
    let product = Matmul::quantized(&a, &weights);
    assert_untouched(client, product.clone(), (I32, out.1), &["[2, 64, 3]", "as i32"]);
    assert_untouched(client, product.scales(&one, &one), out, &["[2, 64, 3]", "their own"]);
    Ok(())
}

#[test]
fn unfit_groups_are_shown() -> Result<()> {
    let client = &cubecl::client("cpu")?;
    let zeros = |dtype: DType, shape: &[usize]| TensorHandle::zeros(client, dtype, shape).unwrap();
    let (a, b, out) = (zeros(E4M3, &[130, 8]), zeros(E4M3, &[3, 8, 5]), (F32, &[130, 5][..]));
    for (dtype, shape) in [(F32, &[3][..]), (Bool, &[3]), (I32, &[2]), (I32, &[3, 1]), (I32, &[])] {
        let parts = ["[3, 8, 5]", "[3] integers", &format!("{dtype} {shape:?}")];
        assert_untouched(client, Matmul::new(&a, &b).groups(&zeros(dtype, shape)), out, &parts);
    }
    let sizes = zeros(I32, &[3]);
    let (batched, single) = (zeros(E4M3, &[3, 130, 8]), zeros(E4M3, &[8, 5]));
    for (a, b) in [(&batched, &b), (&a, &single)] {
        let shapes = [a, b].map(|it| format!("{:?}", it.shape()));
        let parts = [&shapes[0], &shapes[1], "[groups, k, n]"];
        assert_untouched(client, Matmul::new(a, b).groups(&sizes), out, &parts);
    }
    let (blocks, one) = (zeros(F32, &[2, 1]), zeros(F32, &[]));
    let product = Matmul::new(&a, &b).groups(&sizes).scales(&blocks, &one);
    assert_untouched(client, product, out, &["[130, 8]", "in blocks"]);
    Ok(())
}

#[cube(operation(NotNegative: Epilogue))]
fn not_negative<F: Float>(value: F, _at: Position) -> F {
    assert!(value > F::ZERO, "a sum is negative");
    value
}

#[test]
fn a_panic_among_the_pieces_of_a_tile_does_not_harm_the_next_product() -> Result<()> {
    let mut clients = common::clients();
    clients.retain(|client| client.supports(Feature::Wgmma));
    clients.push(cubecl::client("cpu-check:hopper")?.new_stream()?);
    let plan = "hopper:m=64,n=32,down=1,pieces=3".parse()?;
    for client in &clients {
        let b = cubecl::std::full(client, BF16, &[2568, 24], 1)?;
        let sums = |value: i32| {
            let a = cubecl::std::full(client, BF16, &[40, 2568], value)?;
            let out =
                Matmul::new(&a, &b).plan(plan).dtype(F32).epilogue(NotNegative).run(client)?;
            download_f64(client, &out)
        };
        for value in [1, 2] {
            let Err(error @ Error::KernelPanic(_)) = sums(-1) else { panic!("on {client:?}") };
            assert!(error.to_string().contains("is negative"), "{error}");
            assert_eq!(sums(value)?, [f64::from(2568 * value); 40 * 24], "on {client:?}");
        }
    }
    Ok(())
}
