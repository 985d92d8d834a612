//! `cubecl::reduce`, against references on the host.

use common::cases;
mod custom;
mod edges;
mod normalize;
mod overflow;
mod properties;
mod reference;
mod refusals;

use cubecl::reduce::{Strategy, Tuning};
use cubecl::std::testing::Rng;

/// The naive strategy, the automatic one, or one with numbers that every tested device allows.
fn random_strategy(rng: &mut Rng) -> Strategy {
    let tuning = Tuning::new()
        .max_line_width(rng.pick(&[1, 2, 16, 16]))
        .units_per_cube(rng.pick(&[1, 16, 64, 64]))
        .units_per_output(rng.pick(&[1, 2, 8, 64]))
        .loads(rng.pick(&[1, 2, 3]))
        .outputs_per_unit(rng.pick(&[1, 1, 2, 3]))
        .cubes_per_output(rng.pick(&[1, 2, 7]));
    let (given, automatic) = (Strategy::Tuned(tuning), Strategy::default());
    rng.pick(&[Strategy::Naive, automatic, automatic, given, given, given])
}
