//! The devices that compile each kernel on few cores: `cpu`, with NVRTC beside it, and software renderers.

use cubecl::BackendKind;
use cubecl::DType::{BF16, F16, F32};

use crate::case::{ALL_AXES, Case, Side};
use crate::check::Trial;
use crate::functions::{Change, Pattern};

/// Checks the default plans.
fn check(case: &Case) {
    let mut clients = common::clients();
    clients.retain(|client| {
        let info = client.info();
        info.id == "cpu" || (info.backend == BackendKind::Wgpu && !info.is_gpu)
    });
    if clients.is_empty() {
        common::note("not tested: `cpu` and software renderers");
    }
    Trial::new(case).check(&clients, |_, mut runs| {
        runs.dedup_by_key(|run| run.0);
        runs
    });
}

#[test]
fn causal_with_shared_heads() {
    check(&Case { has_backward: false, ..Case::new(F32, [35, 70, 16]).heads(2, 1).causal() });
}

#[test]
fn packed_with_every_option() {
    let case = Case::ragged(F16, Side::packed(&[20, 0, 45], 3), Side::packed(&[70, 2, 9], 2), 16);
    check(&Case {
        window: Some((50, 4)),
        bias: Some((F32, ALL_AXES)),
        dropout: Some(0.25),
        change: Some(Change::SoftCap),
        pattern: Some(Pattern::PerHead),
        ..case.heads(2, 1)
    });
}

#[test]
fn decoding_from_pages() {
    let case = Case::ragged(BF16, Side::dense(1), Side::padded(700, &[690, 33]), 16);
    check(&Case { page_size: Some(7), ..case.heads(4, 1) });
}
