//! What is refused, and how it is said.

use cubecl::DType::{self, BF16, F16, F32, F64, I8, I64};
use cubecl::matmul::{Matmul, NoEpilogue, Plan, matmul};
use cubecl::{Result, TensorHandle};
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
