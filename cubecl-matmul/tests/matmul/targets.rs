//! The plans that cards which are not here would get.

use cubecl::matmul::{Matmul, matmul};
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
        for (m, kernel) in [(4096, kernel), (16, "skinny")] {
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
