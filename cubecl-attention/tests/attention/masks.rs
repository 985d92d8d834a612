//! Which keys a query sees, and which blocks are never visited.

use cubecl::DType::{F16, F32};
use cubecl::attention::Alignment::{End, Start};

use crate::case::{ALL_AXES, Case, Side};
use crate::functions::{Change, Pattern};
use crate::inputs::Inputs;

#[test]
fn causal_under_both_alignments() {
    // With more queries than keys, the first see nothing under `End`.
    for (alignment, queries, keys) in
        [(End, 20, 135), (End, 135, 20), (Start, 20, 135), (Start, 135, 66)]
    {
        Case { alignment, ..Case::new(F16, [queries, keys, 16]).causal() }.sample();
    }
}

#[test]
fn windows() {
    for (alignment, window, sizes) in [
        (End, (0, 0), [66, 70, 16]),
        (End, (17, 3), [40, 200, 16]),
        (Start, (1, 64), [140, 70, 16]),
        (End, (usize::MAX, 5), [20, 40, 16]),
        (Start, (2, 1 << 31), [20, 40, 16]),
    ] {
        Case { alignment, window: Some(window), ..Case::new(F16, sizes) }.sample();
    }
    Case { window: Some((30, 9)), ..Case::new(F32, [70, 70, 8]).causal() }.sample();
}

#[test]
fn mask_tensors_broadcast() {
    for axes in [ALL_AXES, [true, false, false, true], [false, true, true, false]] {
        Case { sequences: 2, mask: Some(axes), ..Case::new(F16, [18, 35, 16]).heads(2, 1) }
            .sample();
    }
}

#[test]
fn one_pair_makes_a_block_partial() {
    // The first block of keys hides one pair, and the second shows one.
    let edit = |inputs: &mut Inputs| {
        inputs.mask.as_mut().unwrap().update(|[.., query, key], _| {
            f64::from((key < 128) != [(37, 101), (69, 139)].contains(&(query, key)))
        });
    };
    Case { mask: Some(ALL_AXES), edit: Some(edit), ..Case::new(F16, [70, 140, 16]) }.sample();
}

#[test]
fn documents() {
    Case { pattern: Some(Pattern::Documents), ..Case::new(F16, [150, 150, 16]).causal() }.sample();
}

#[test]
fn sinks_and_a_window() {
    Case { pattern: Some(Pattern::Sinks), ..Case::new(F16, [30, 300, 16]).heads(2, 1) }.sample();
}

#[test]
fn a_mask_for_each_head() {
    let case = Case::ragged(F16, Side::padded(20, &[20, 3]), Side::dense(130), 16).heads(3, 1);
    Case { pattern: Some(Pattern::PerHead), ..case }.sample();
}

/// Keys that fill whole blocks of any plan.
fn spoil_the_middle(inputs: &mut Inputs) {
    for array in [&mut inputs.key, &mut inputs.value] {
        array.update(|[_, _, key, _], it| if (256..512).contains(&key) { f64::NAN } else { it });
    }
}

#[test]
fn blocks_that_a_mask_hides_are_skipped() {
    let case = Case { edit: Some(spoil_the_middle), ..Case::new(F16, [17, 530, 16]) };
    Case { pattern: Some(Pattern::Ends), change: Some(Change::Wary), ..case.clone() }.sample();
    let edit = |inputs: &mut Inputs| {
        spoil_the_middle(inputs);
        inputs.mask.as_mut().unwrap().update(|[.., key], _| f64::from(!(5..520).contains(&key)));
    };
    Case { mask: Some([false, false, false, true]), edit: Some(edit), ..case }.sample();
}

#[test]
fn blocks_outside_the_window_are_skipped() {
    let case = Case {
        change: Some(Change::Wary),
        edit: Some(spoil_the_middle),
        ..Case::new(F16, [17, 570, 16])
    };
    Case { window: Some((32, 0)), ..case.clone() }.sample();
    Case { alignment: Start, ..case.causal() }.sample();
}

#[test]
fn a_survey_cell_of_several_blocks() {
    // A row of the survey has 1024 cells, and the narrowest blocks have 32 keys.
    let case = Case { pattern: Some(Pattern::Islands), ..Case::new(F16, [2, 33_000, 8]) };
    case.force("mma:rows=16,units=32,columns=32,splits=1");
}
