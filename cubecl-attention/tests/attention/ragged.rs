//! Sequences of different lengths, among padding that holds NaN.

use cubecl::DType::{F16, F32};
use cubecl::attention::Alignment::Start;

use crate::case::{ALL_AXES, Case, Side};
use crate::functions::{Change, Pattern};
use crate::storage::Order::{Odd, Permuted, Projection};

#[test]
fn lengths() {
    let (queries, keys) = (Side::padded(70, &[70, 0, 1, 17]), Side::padded(66, &[15, 9, 66, 0]));
    Case::ragged(F16, queries.clone(), keys.clone(), 16).sample();
    Case::ragged(F16, queries, Side::dense(20), 16).causal().sample();
    Case { alignment: Start, ..Case::ragged(F32, Side::dense(18), keys, 8).causal() }.sample();
}

#[test]
fn offsets() {
    let (queries, keys) =
        (Side::packed(&[1, 0, 66, 15, 4], 5), Side::packed(&[17, 3, 65, 0, 1], 7));
    let case = Case::ragged(F16, queries, keys, 16);
    case.sample();
    Case { orders: [Projection, Permuted, Odd, Projection], ..case.causal() }.sample();
}

#[test]
fn packed_sequences_end_at_a_tile() {
    let side = Side::packed(&[128, 64, 0], 0);
    Case { window: Some((9, 0)), ..Case::ragged(F16, side.clone(), side, 16) }.sample();
}

#[test]
fn padding_longer_than_a_tile() {
    let side = Side::packed(&[3, 2], 140);
    Case::ragged(F16, side.clone(), side, 8).sample();
}

#[test]
fn one_side_packed() {
    let (packed, padded) = (Side::packed(&[20, 1, 9], 1), Side::padded(35, &[35, 2, 16]));
    Case::ragged(F16, packed.clone(), padded.clone(), 16).heads(2, 1).causal().sample();
    Case::ragged(F16, padded, packed, 16).causal().sample();
}

#[test]
fn lengths_within_offsets() {
    let queries = Side { lengths: Some(vec![7, 0, 18]), ..Side::packed(&[20, 4, 18], 0) };
    let keys = Side { lengths: Some(vec![33, 5, 1]), ..Side::packed(&[33, 9, 70], 2) };
    Case::ragged(F16, queries, keys, 16).causal().sample();
}

#[test]
fn functions_see_only_tokens_that_exist() {
    let case =
        Case::ragged(F16, Side::packed(&[19, 0, 3, 2], 4), Side::padded(40, &[37, 5, 0, 1]), 16);
    Case { change: Some(Change::Stamp), pattern: Some(Pattern::Documents), ..case.heads(2, 1) }
        .sample();
}

#[test]
fn masks_and_biases_span_all_packed_tokens() {
    let case = Case::ragged(F16, Side::packed(&[5, 21], 2), Side::packed(&[19, 34], 3), 16);
    Case { mask: Some(ALL_AXES), bias: Some((F16, ALL_AXES)), ..case }.sample();
}
