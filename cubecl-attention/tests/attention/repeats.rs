//! What must give the same bits on every run.

use std::collections::HashSet;

use cubecl::DType::{BF16, F16};

use crate::case::Case;
use crate::check::{Trial, clients, first_of_each};

#[test]
fn the_forward_pass_and_the_deterministic_backward_pass_repeat() {
    let mut seen = HashSet::new();
    for client in &clients() {
        // Several cubes of keys add to each query's gradient, and several heads to each key's.
        let is_gpu = client.info().is_gpu;
        let case =
            if is_gpu { Case::new(BF16, [500, 1100, 64]) } else { Case::new(F16, [17, 260, 16]) };
        let case = Case { is_deterministic: true, ..case.heads(2, 1) };
        let trial = Trial::new(&case);
        let (call, seen) =
            (trial.call(client), if is_gpu { &mut HashSet::new() } else { &mut seen });
        for run in first_of_each(trial.offers(client, &call), seen) {
            let bits = || {
                let results = trial.run(client, &call, run);
                let results = results.unwrap_or_else(|fault| panic!("{fault}\nfor {case:?}"));
                Vec::from_iter(results.into_iter().map(f64::to_bits))
            };
            let first = bits();
            for _ in 0..if is_gpu { 5 } else { 1 } {
                assert!(bits() == first, "{run:?} varies on {}", client.info().id);
            }
        }
    }
}
