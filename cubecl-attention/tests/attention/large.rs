//! Sizes that only a card can afford.

use cubecl::DType::{BF16, F16, F32};

use crate::case::{Case, Side};
use crate::check::{Trial, cards, first_of_each};
use crate::functions::{Change, Pattern};
use crate::storage::Order::Projection;

/// Checks one plan of each kernel, and some more for the forward pass where their kernel is offered.
fn check(case: Case, forced: &[&str]) {
    let cards = cards("a large case");
    if cards.is_empty() {
        return;
    }
    Trial::new(&case).check(&cards, |_, runs| {
        let mut runs = first_of_each(runs, &mut Default::default());
        for plan in forced.iter().map(|text| text.parse::<cubecl::attention::Plan>().unwrap()) {
            if runs.iter().any(|run| run.1.kernel() == plan.kernel()) {
                runs.push((false, plan));
            }
        }
        runs
    });
}

#[test]
fn causal_training() {
    let case = Case { orders: [Projection; 4], ..Case::new(BF16, [1500, 1500, 128]).causal() };
    check(case, &["mma:rows=128,units=128,stages=1"]);
}

#[test]
fn thousands_of_tokens() {
    check(Case::new(F16, [2100, 3000, 16]).causal(), &["hopper:rows=192"]);
}

#[test]
fn more_panels_than_resident_cubes() {
    let case = Case { sequences: 5, window: Some((9, 2)), ..Case::new(BF16, [260, 260, 64]) };
    check(case.heads(24, 8), &["hopper:rows=192"]);
}

#[test]
fn many_short_sequences() {
    let sizes = Vec::from_iter((0..300).map(|index| index * index % 47 + index / 290 * 200));
    let side = Side::packed(&sizes, 11);
    check(Case::ragged(F16, side.clone(), side, 32).heads(2, 1).causal(), &[]);
}

#[test]
fn the_widest_dim() {
    check(Case::new(BF16, [520, 700, 256]).causal(), &[]);
}

#[test]
fn documents_with_capping_and_dropout() {
    let case = Case {
        dropout: Some(0.1),
        change: Some(Change::SoftCap),
        pattern: Some(Pattern::Documents),
        ..Case::new(BF16, [4000, 4000, 64])
    };
    check(case.causal(), &[]);
}

#[test]
fn decoding_from_a_long_cache() {
    let case = Case::ragged(BF16, Side::dense(1), Side::padded(8000, &[8000, 1, 2777]), 128);
    check(Case { page_size: Some(16), ..case.heads(8, 1) }, &["mma:splits=1", "mma:splits=37"]);
}

#[test]
fn single_precision() {
    check(Case::new(F32, [700, 900, 64]).heads(2, 1).causal(), &[]);
}

#[test]
fn survey_cells_of_several_blocks_of_any_plan() {
    check(Case { pattern: Some(Pattern::Islands), ..Case::new(F16, [20, 140_000, 8]) }, &[]);
    let case = Case { pattern: Some(Pattern::Sinks), ..Case::new(F16, [140_000, 30, 8]) };
    check(Case { window: Some((100, 50_000)), ..case }, &[]);
}
