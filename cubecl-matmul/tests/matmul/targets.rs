//! The plans that cards which are not here would get.

use cubecl::matmul::{Matmul, QuantizedWeights, matmul};
use cubecl::{DType, Error, Inspector, Result, TensorHandle};

use common::note;

#[test]
fn each_architecture_compiles_its_default_plans() -> Result<()> {
    for (architecture, kernel) in [
        (75, "cmma"),
        (80, "mma"),
        (86, "mma"),
        (89, "mma"),
        (90, "hopper"),
        (100, "mma"),
        (120, "mma"),
    ] {
        let inspector = Inspector::new(&format!("cuda:sm_{architecture}"))?;
        let client = inspector.client();
        let few_rows = if kernel == "hopper" { kernel } else { "skinny" };
        for (m, kernel) in [(4096, kernel), (16, few_rows)] {
            let [a, b] = [m, 4096]
                .map(|rows| TensorHandle::empty(client, DType::F16, &[rows, 4096]).unwrap());
            let out = matmul(client, &a, &b)?;
            assert_eq!(
                Matmul::new(&a, &b).plans(&out)?[0].kernel(),
                kernel,
                "on sm_{architecture}"
            );
        }
        match inspector.reports() {
            Err(Error::Unavailable { reason, .. }) => {
                note(format_args!("sm_{architecture} was not compiled: {reason}"))
            }
            reports => {
                for report in reports? {
                    // Those without warpgroups take all the registers that they may, and spill a few.
                    let allowed = if report.name == "hopper" { 0 } else { 64 };
                    let fits = report.spilled_bytes.is_some_and(|bytes| bytes <= allowed);
                    assert!(fits && !report.serializes_products, "sm_{architecture}: {report}");
                }
            }
        }
    }
    Ok(())
}

#[test]
fn the_tuned_kernels_neither_spill_nor_serialise_products() -> Result<()> {
    let inspector = Inspector::new("cuda:sm_90")?;
    let client = inspector.client();
    let shapes = [[8192, 8192, 8192], [1024, 1024, 1024], [4096, 14336, 4096], [768, 768, 16384]];
    let products = shapes.map(|shape| (DType::BF16, shape));
    for (dtype, [m, n, k]) in products.into_iter().chain([(DType::I8, shapes[0])]) {
        let [a, b] = [[m, k], [k, n]].map(|shape| TensorHandle::empty(client, dtype, &shape));
        matmul(client, &a?, &b?)?;
    }
    match inspector.reports() {
        Err(Error::Unavailable { reason, .. }) => note(format_args!("not compiled: {reason}")),
        reports => reports?.iter().for_each(|it| assert!(it.warnings.is_empty(), "{it}")),
    }
    Ok(())
}

#[test]
fn narrow_and_grouped_products_get_matrix_units_and_compile_cleanly() -> Result<()> {
    for (architecture, kernel) in [(80, "mma"), (90, "hopper")] {
        let inspector = Inspector::new(&format!("cuda:sm_{architecture}"))?;
        let client = inspector.client();
        let empty = |dtype, shape: &[usize]| TensorHandle::empty(client, dtype, shape).unwrap();
        let (fp8, bf16) = (empty(DType::E4M3, &[4096, 4096]), empty(DType::BF16, &[4096, 4096]));
        let (rows, blocks) = (empty(DType::F32, &[4096, 32]), empty(DType::F32, &[32, 32]));
        let (columns, tokens) = (fp8.transpose(0, 1)?, bf16.slice(0, ..16)?);
        let weights = QuantizedWeights::quantize(client, &bf16, 4, 128, DType::BF16)?;
        let (experts, sizes) = (empty(DType::BF16, &[8, 4096, 2048]), empty(DType::U32, &[8]));
        for product in [
            Matmul::new(&fp8, &columns).scales(&rows, &blocks),
            Matmul::quantized(&tokens, &weights),
            Matmul::new(&bf16, &experts).groups(&sizes),
        ] {
            assert_eq!(product.plans(&product.run(client)?)?[0].kernel(), kernel);
        }
        match inspector.reports() {
            Err(Error::Unavailable { reason, .. }) => note(format_args!("not compiled: {reason}")),
            reports => {
                for report in reports?.iter().filter(|it| it.name == kernel) {
                    let allowed = if kernel == "hopper" { 0 } else { 64 };
                    let fits = report.spilled_bytes.is_some_and(|bytes| bytes <= allowed);
                    assert!(
                        fits && report.checks.is_empty() && !report.serializes_products,
                        "{report}"
                    );
                }
            }
        }
    }
    Ok(())
}

#[test]
fn many_batch_axes_keep_a_fitting_kernel() -> Result<()> {
    let inspector = Inspector::new("cuda:sm_90")?;
    let empty = |shape: &[usize]| TensorHandle::empty(inspector.client(), DType::F16, shape);
    for (a, b, out, kernel) in [
        (&[2, 2, 1, 64, 65536][..], &[2, 1, 2, 65536, 64][..], &[2, 2, 2, 64, 64][..], "hopper"),
        (&[2, 1, 2, 1, 1, 1024], &[2, 1, 2, 1024, 512], &[2, 2, 2, 2, 1, 512], "skinny"),
    ] {
        assert_eq!(Matmul::new(&empty(a)?, &empty(b)?).plans(&empty(out)?)?[0].kernel(), kernel);
    }
    Ok(())
}
