//! The plans that cards which are not here would get.

use common::note;
use cubecl::DType::{BF16, F16, I32};
use cubecl::attention::Attention;
use cubecl::{Error, Inspector, KernelReport, Result, TensorHandle};

/// The reports on all kernels so far, or none if there is no compiler.
fn reports(inspector: &Inspector) -> Result<Vec<KernelReport>> {
    match inspector.reports() {
        Err(Error::Unavailable { reason, .. }) => {
            note(format_args!("not compiled for {}: {reason}", inspector.client().info().id));
            Ok(Vec::new())
        }
        reports => reports,
    }
}

/// Launches both causal passes, and gives the names of their plans' kernels.
fn train(inspector: &Inspector, operand: &TensorHandle) -> Result<[&'static str; 2]> {
    let (client, call) =
        (inspector.client(), Attention::new(operand, operand, operand).causal(true));
    call.backward(client, &call.forward(client)?, operand)?;
    Ok([call.plans()?, call.backward_plans()?].map(|plans| plans[0].kernel()))
}

#[test]
fn each_architecture_compiles_its_default_plans() -> Result<()> {
    for (architecture, kernel) in
        [(75, "cmma"), (80, "mma"), (86, "mma"), (89, "mma"), (100, "mma"), (120, "mma")]
    {
        let inspector = Inspector::new(&format!("cuda:sm_{architecture}"))?;
        let operand = &TensorHandle::empty(inspector.client(), F16, &[4, 16, 2048, 64])?;
        let call = Attention::new(operand, operand, operand).causal(true);
        let backward = if kernel == "cmma" { "tiled" } else { kernel };
        let kernels = [call.plans()?, call.backward_plans()?].map(|plans| plans[0].kernel());
        assert_eq!(kernels, [kernel, backward], "on sm_{architecture}");
        // A backward pass takes seconds to compile, so it is left out for the cards between these.
        if matches!(architecture, 75 | 80 | 120) {
            train(&inspector, operand)?;
        } else {
            call.run(inspector.client())?;
        }
        for report in reports(&inspector)? {
            // These take all the registers that they may, and can spill a few.
            assert!(
                report.spilled_bytes.is_some_and(|it| it <= 160),
                "sm_{architecture}: {report}"
            );
        }
    }
    Ok(())
}

#[test]
fn the_tuned_kernels_keep_their_sums_in_registers_and_their_products_in_flight() -> Result<()> {
    let inspector = Inspector::new("cuda:sm_90")?;
    for dim in [64, 128] {
        let operand = TensorHandle::empty(inspector.client(), BF16, &[4, 16, 4096, dim])?;
        assert_eq!(train(&inspector, &operand)?, ["hopper"; 2]);
    }
    for report in reports(&inspector)? {
        // The backward kernel spills some of what it knows of its task.
        let allowed = if report.name == "gradients" { 96 } else { 0 };
        let fits = report.spilled_bytes.is_some_and(|bytes| bytes <= allowed);
        let has_other_faults = report.warnings.iter().any(|it| !it.contains("spills"));
        assert!(fits && !report.serializes_products && !has_other_faults, "{report}");
    }
    Ok(())
}

#[test]
fn a_new_length_compiles_no_new_kernel() -> Result<()> {
    let inspector = Inspector::new("cuda:sm_90")?;
    let client = inspector.client();
    let empty = |dtype, shape: &[usize]| TensorHandle::empty(client, dtype, shape);
    let step = |batch: usize, tokens: usize| {
        train(&inspector, &empty(BF16, &[batch, 16, tokens, 128])?)?;
        let (query, cache) =
            (empty(BF16, &[batch, 32, 1, 64])?, empty(BF16, &[tokens, 8, 16, 64])?);
        let (table, lengths) = (empty(I32, &[batch, tokens / 16])?, empty(I32, &[batch])?);
        let call = Attention::new(&query, &cache, &cache).pages(&table).key_lengths(&lengths);
        assert_eq!(call.plans()?[0].kernel(), "mma");
        call.run(client).map(|_| Vec::from_iter(inspector.kernels().into_iter().map(|it| it.name)))
    };
    let names = step(4, 2048)?;
    for (batch, tokens) in [(4, 2049), (3, 1000), (7, 5555)] {
        assert_eq!(step(batch, tokens)?, names, "with {batch} sequences of {tokens}");
    }
    Ok(())
}
