//! Scales, biases and score functions, and values at the ends of the range.

use cubecl::DType::{BF16, F16, F32};
use cubecl::attention::Alignment::Start;

use crate::case::{ALL_AXES, Case};
use crate::functions::Change;
use crate::inputs::Inputs;

#[test]
fn any_scale() {
    for (dtype, scale) in [(F16, 0.0), (BF16, -0.5), (F32, -0.1), (F16, 1.0), (BF16, 1e-30)] {
        Case { scale: Some(scale), ..Case::new(dtype, [19, 35, 16]).causal() }.sample();
    }
}

#[test]
fn biases_broadcast() {
    for bias in
        [(F32, ALL_AXES), (F16, [false, true, false, true]), (BF16, [true, false, true, false])]
    {
        Case { sequences: 2, bias: Some(bias), ..Case::new(F16, [18, 35, 16]).heads(2, 1) }
            .sample();
    }
}

/// Hides the first blocks from even queries, the last from odd ones, and all from one.
fn hide(inputs: &mut Inputs, low: f64) {
    inputs.bias.as_mut().unwrap().update(|[.., query, key], bias| {
        if query == 4 || (key < 130) == (query % 2 == 0) { low } else { bias }
    });
}

#[test]
fn a_bias_of_negative_infinity_hides() {
    let case = Case { bias: Some((F16, ALL_AXES)), ..Case::new(F16, [18, 140, 16]) };
    Case { edit: Some(|it| hide(it, f64::NEG_INFINITY)), ..case }.sample();
}

#[test]
fn the_least_finite_bias_does_not_overflow() {
    // A row that has it everywhere weighs its keys equally.
    let case = Case { bias: Some((F32, ALL_AXES)), ..Case::new(BF16, [18, 140, 16]) };
    Case { edit: Some(|it| hide(it, f32::MIN.into())), is_chained: true, ..case }.sample();
}

#[test]
fn soft_capping_comes_before_the_bias() {
    let case =
        Case { change: Some(Change::SoftCap), scale: Some(0.7), ..Case::new(F16, [35, 70, 16]) };
    case.clone().causal().sample();
    Case { dtype: F32, bias: Some((F32, ALL_AXES)), ..case }.sample();
}

#[test]
fn alibi_follows_the_alignment() {
    let case = Case { change: Some(Change::Alibi), ..Case::new(BF16, [18, 40, 16]).heads(4, 2) };
    case.sample();
    Case { alignment: Start, ..case }.sample();
}

#[test]
fn a_function_hides_keys_with_negative_infinity() {
    Case { change: Some(Change::Hide), ..Case::new(F16, [20, 70, 16]) }.sample();
}

#[test]
fn large_scores() {
    for dtype in [F16, F32] {
        Case { scale: Some(16.0), ..Case::new(dtype, [20, 140, 16]).causal() }.sample();
    }
}

#[test]
fn scores_far_below_zero() {
    // Padding that took part with a score of 0 would then outweigh every key.
    let edit = |inputs: &mut Inputs| {
        inputs.query.update(|[.., column], it| if column == 0 { 32.0 } else { it });
        inputs.key.update(|[.., column], it| if column == 0 { -32.0 } else { it });
    };
    Case { edit: Some(edit), ..Case::new(BF16, [19, 70, 16]) }.sample();
}

#[test]
fn scores_of_a_billion() {
    let case = Case { is_exact: true, is_chained: true, ..Case::new(F16, [20, 140, 16]).causal() };
    let edit = |inputs: &mut Inputs| {
        inputs.query.update(|_, it| it * 8192.0);
        inputs.key.update(|_, it| it * 8192.0);
    };
    Case { edit: Some(edit), ..case.clone() }.sample();
    Case { dtype: BF16, scale: Some(2f32.powi(24)), ..case.clone() }.sample();
    Case { dtype: F32, scale: Some(-2f32.powi(24)), ..case }.sample();
}

#[test]
fn a_nan_stays_within_its_head() {
    // One head each has it in a query, a key, a value and the output's gradient, and the last in none.
    let edit = |inputs: &mut Inputs| {
        let Inputs { query, key, value, d_output, .. } = inputs;
        for (head, array) in [query, key, value, d_output].into_iter().enumerate() {
            array.row_mut([0, head, 3])[5] = f64::NAN;
        }
    };
    Case { edit: Some(edit), ..Case::new(F16, [9, 20, 16]).heads(5, 5) }.sample();
}

#[test]
fn a_nan_key_reaches_only_the_queries_that_see_it() {
    let edit = |inputs: &mut Inputs| inputs.key.row_mut([0, 0, 21])[0] = f64::NAN;
    let case = Case { edit: Some(edit), has_backward: false, ..Case::new(BF16, [40, 40, 16]) };
    Case { window: Some((4, 0)), ..case.clone() }.sample();
    Case { mask: Some(ALL_AXES), ..case }.sample();
}

#[test]
fn parts_of_the_keys_weigh_rightly_under_huge_scores() {
    // Each score is the same, so a part must weigh as much as it has keys.
    let case = Case { bias: Some((F32, ALL_AXES)), ..Case::new(F16, [2, 130, 16]) };
    let edit = |inputs: &mut Inputs| inputs.bias.as_mut().unwrap().values.fill(f32::MIN.into());
    Case { edit: Some(edit), ..case }.force("mma:splits=2");
}
