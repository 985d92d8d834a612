//! The reference's slack is too small to hide a mistake about one key.

use cubecl::DType::{BF16, F16, F32};

use crate::case::{ALL_AXES, Case};
use crate::check::{Trial, compare};
use crate::inputs::Inputs;

fn show_all(inputs: &mut Inputs) {
    inputs.mask.as_mut().unwrap().values.fill(1.0);
}

#[test]
fn one_hidden_pair_shows_in_each_result() {
    for dtype in [BF16, F16, F32] {
        let case =
            Case { mask: Some(ALL_AXES), edit: Some(show_all), ..Case::new(dtype, [70, 300, 16]) };
        let edit = |inputs: &mut Inputs| {
            show_all(inputs);
            inputs.mask.as_mut().unwrap().row_mut([0, 0, 33])[128] = 0.0;
        };
        let other = Case { edit: Some(edit), ..case.clone() };
        let [right, wrong] = [&case, &other].map(|case| {
            let reference = Trial::new(case).reference;
            let [query, key, value] = reference.gradients;
            [reference.log_sum_exp, reference.output, query, key, value]
        });
        for (index, (right, wrong)) in right.iter().zip(&wrong).enumerate() {
            assert!(compare(&wrong.right.values, right).is_err(), "result {index} of {dtype}");
        }
    }
}
