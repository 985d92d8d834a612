//! Every plan that is offered, and those that problems of a test's size are not offered.

use cubecl::DType::{BF16, F16, F32};
use cubecl::Result;
use cubecl::attention::Plan;

use crate::case::{ALL_AXES, Case, Side};
use crate::functions::{Change, Pattern};

#[test]
fn one_block() {
    Case::new(F16, [16, 16, 16]).sweep();
}

#[test]
fn several_blocks() {
    Case::new(BF16, [70, 150, 64]).sweep();
}

#[test]
fn causal_with_a_wide_dim() {
    Case::new(F16, [130, 70, 128]).causal().sweep();
}

#[test]
fn single_precision() {
    Case::new(F32, [35, 70, 20]).heads(2, 1).causal().sweep();
}

#[test]
fn decoding() {
    Case::ragged(BF16, Side::dense(1), Side::padded(300, &[290, 33]), 32).heads(4, 1).sweep();
}

#[test]
fn every_option_at_once() {
    let case = Case::ragged(F16, Side::packed(&[20, 45], 3), Side::packed(&[70, 9], 2), 24);
    Case {
        window: Some((50, 4)),
        mask: Some([false, false, true, true]),
        bias: Some((F32, [false, true, false, true])),
        dropout: Some(0.25),
        change: Some(Change::SoftCap),
        pattern: Some(Pattern::PerHead),
        ..case.heads(2, 1)
    }
    .sweep();
}

#[test]
fn common_calls_fit_the_buffers_of_any_webgpu_device() -> Result<()> {
    let clients = [cubecl::client("cpu-check:webgpu")?];
    let (packed, padded) = (Side::packed(&[5, 12], 1), Side::padded(20, &[20, 7]));
    Case::ragged(F16, packed.clone(), packed.clone(), 16).causal().sample_on(&clients);
    Case { page_size: Some(8), ..Case::ragged(F16, packed, padded, 16) }.sample_on(&clients);
    Case { mask: Some(ALL_AXES), ..Case::new(F16, [5, 20, 16]) }.sample_on(&clients);
    Case { pattern: Some(Pattern::Documents), ..Case::new(F16, [20, 20, 16]) }.sample_on(&clients);
    Ok(())
}

#[test]
fn keys_in_uneven_parts() {
    let ragged =
        Case::ragged(F16, Side::padded(5, &[5, 2, 3]), Side::padded(200, &[200, 7, 0]), 16);
    let packed = Case::ragged(BF16, Side::packed(&[3, 20], 2), Side::packed(&[150, 40], 0), 24);
    let packed = Case { dropout: Some(0.5), seed: 3, ..packed.causal() };
    let paged = Case { page_size: Some(16), pattern: Some(Pattern::Sinks), ..ragged.clone() };
    for kernel in ["mma", "cmma", "tiled"] {
        ragged.clone().heads(2, 1).force(&format!("{kernel}:splits=3"));
        packed.force(&format!("{kernel}:splits=2"));
        // There are more parts than blocks.
        paged.force(&format!("{kernel}:splits=40"));
    }
}

#[test]
fn hopper_tiles() {
    Case::new(F16, [200, 140, 64]).causal().force("hopper:rows=192");
    Case::new(BF16, [70, 300, 32]).force("hopper:rows=64,columns=64,stages=3");
    let case = Case { dropout: Some(0.5), ..Case::new(BF16, [70, 200, 32]) };
    case.causal().force("hopper:rows=256,columns=64");
}

#[test]
fn mma_tiles() {
    Case::new(F16, [140, 150, 32]).causal().force("mma:rows=128,units=128,stages=1");
    Case::new(BF16, [40, 270, 16]).force("mma:rows=32,units=32,columns=128,stages=4");
    Case::new(F16, [70, 140, 16]).causal().force_pass(true, "mma:rows=128,units=256,columns=64");
}

#[test]
fn cmma_tiles() {
    // Two planes share each band of rows. Scores this far apart make them rescale their sums.
    let steep = Case { scale: Some(4.0), is_exact: true, ..Case::new(F16, [140, 100, 64]) };
    steep.force("cmma:rows=128,columns=32,units=256");
    Case { value_dim: 24, ..steep.causal() }.force("cmma:rows=64,columns=32,units=128");
    Case::new(F16, [140, 50, 40]).force("cmma:rows=128,columns=16,units=256");
}

#[test]
fn tiled_tiles() {
    Case::new(F16, [140, 150, 24]).causal().force("tiled:rows=128,columns=128,units=256");
    Case::new(F32, [70, 140, 12]).force("tiled:rows=64,columns=128,units=256");
}

#[test]
fn a_resident_cube_takes_several_panels() {
    // The checker has 4 multiprocessors. Panels differ in their blocks, and some have none.
    let queries = Side::padded(130, &[130, 0, 20, 3, 64]);
    let case = Case::ragged(BF16, queries, Side::padded(140, &[140, 9, 0, 70, 1]), 16).causal();
    let case = case.heads(2, 1);
    case.force("hopper");
    case.force_pass(true, "hopper");
    Case { is_deterministic: true, ..case }.force_pass(true, "hopper");
}

#[test]
fn plans_are_text() -> Result<()> {
    for text in ["hopper", "mma:rows=64,stages=2", "hopper:rows=192,stages=3", "mma:splits=3"] {
        let plan: Plan = text.parse()?;
        assert_eq!([format!("{plan}"), format!("{plan:?}")], [text; 2]);
        assert_eq!(Some(plan.kernel()), text.split(':').next());
    }
    assert_eq!("mma:stages=2,rows=64,units=0".parse::<Plan>()?, "mma:rows=64,stages=2".parse()?);
    for (text, part) in [("flash", "hopper"), ("mma:depth=2", "depth"), ("mma:rows=x", "rows")] {
        common::cases::assert_refused(text.parse::<Plan>(), &[part]);
    }
    Ok(())
}
