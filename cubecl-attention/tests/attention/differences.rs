//! Derivatives against finite differences, which share no formula with them.

use cubecl::DType::F32;
use cubecl::attention::{Attended, Dual, Gradients};
use cubecl::prelude::*;
use cubecl_std::testing::{Rng, download_f64};

use crate::case::{ALL_AXES, Case, Side};
use crate::check::{Trial, on_each_client};
use crate::functions::{Change, Pattern};
use crate::inputs::{Inputs, Pass};
use crate::reference::Reference;
use crate::storage::{Order, Stored};

/// What `d_output` is the gradient of.
fn loss(case: &Case, inputs: &Inputs) -> f64 {
    let output = Reference::new(case, inputs).output.right;
    let terms = output.values.iter().zip(&inputs.d_output.values).map(|(x, y)| x * y);
    terms.filter(|term| !term.is_nan()).sum()
}

#[test]
fn a_forward_and_a_backward_pass_give_the_slope_of_the_loss() {
    let case = Case::ragged(F32, Side::padded(7, &[7, 4]), Side::packed(&[9, 12], 1), 8).causal();
    let case = Case {
        value_dim: 4,
        bias: Some((F32, ALL_AXES)),
        dropout: Some(0.25),
        change: Some(Change::SoftCap),
        pattern: Some(Pattern::Sinks),
        ..case.heads(2, 1)
    };
    let (trial, shapes) = (Trial::new(&case), case.shapes());
    on_each_client(|client| {
        let empty = |shape: &[usize]| TensorHandle::empty(client, F32, shape).unwrap();
        let [query, key, value, output] = shapes.map(|shape| empty(&shape));
        let mut attended = Attended::new(output, empty(&shapes[3][..3]));
        let (mut gradients, call) = (Gradients { query, key, value }, trial.call(client));
        let d_output = Stored::input(client, F32, &trial.inputs.d_output, Order::Contiguous)?;
        call.run(client, None, Pass::Forward(&mut attended))?;
        call.run(client, None, Pass::Backward(&attended, &d_output.tensor, &mut gradients))?;

        let (rng, step) = (&mut Rng::new(0), 1e-5);
        for (operand, gradient) in
            [gradients.query, gradients.key, gradients.value].iter().enumerate()
        {
            let found = download_f64(client, gradient)?;
            for index in [(); 16].map(|()| rng.below(found.len())) {
                let [above, below] = [step, -step].map(|step| {
                    let mut inputs = trial.inputs.clone();
                    [&mut inputs.query, &mut inputs.key, &mut inputs.value][operand].values
                        [index] += step;
                    loss(&case, &inputs)
                });
                let (found, right) = (found[index], (above - below) / (2.0 * step));
                assert!(
                    (found - right).abs() < 1e-5,
                    "{index} of operand {operand}: {found}, not {right}"
                );
            }
        }
        Ok(())
    });
}

type Real = fn(f64) -> f64;

/// Makes `DUALS`, with each expression's text and `f64` form, and a kernel that evaluates their duals.
macro_rules! duals {
    ($x:ident: $($dual:expr => $real:expr,)*) => {
        const DUALS: &[(&str, Real)] = &[$((stringify!($dual), |$x| $real),)*];

        #[cube(launch)]
        fn evaluate(points: &[f32], results: &mut [f32]) {
            if ABSOLUTE_POS < points.len() {
                // The inner factor shows a chain rule that is left out.
                let $x = Dual::variable(points[ABSOLUTE_POS]) * 0.5;
                let all = [$($dual,)*];
                #[unroll]
                for index in 0..all.len() {
                    let place = 2 * (ABSOLUTE_POS * all.len() + index);
                    results[place] = all[index].value();
                    results[place + 1] = all[index].derivative();
                }
            }
        }
    };
}

duals! {
    x:
    -x => -x,
    x + x * x => x + x * x,
    x - x * x => x - x * x,
    x.sin() / (x * x + 1.0) => x.sin() / (x * x + 1.0),
    (x - 3.0) / 7.0 => (x - 3.0) / 7.0,
    2.0 + 3.0 * x => 2.0 + 3.0 * x,
    2.0 - x => 2.0 - x,
    2.0 / x => 2.0 / x,
    x * Dual::constant(3.0) + Dual::from(1.0) => x * 3.0 + 1.0,
    x.tanh() => x.tanh(),
    x.sigmoid() => 1.0 / (1.0 + (-x).exp()),
    x.exp() => x.exp(),
    x.cos() => x.cos(),
    x.abs() => x.abs(),
    x.abs().ln() => x.abs().ln(),
    x.abs().sqrt() => x.abs().sqrt(),
    x.abs().powf(2.5) => x.abs().powf(2.5),
    x.max(0.25) => x.max(0.25),
    x.max(x * x) => x.max(x * x),
    x.min(0.25) => x.min(0.25),
    x.min(x * x) => x.min(x * x),
    x.clamp(-0.5, 0.5) => x.clamp(-0.5, 0.5),
    x.chain(x.value() * x.value(), 2.0 * x.value()) => x * x,
}

#[test]
fn each_dual_operation_has_its_slope() {
    let points = [-3.1f32, -0.6, 0.3, 1.4, 4.2];
    common::each_device(|client| {
        let mut results = client.zeros::<f32>(2 * points.len() * DUALS.len())?;
        let grid = Grid::linear(points.len());
        evaluate::launch(client, grid, &client.upload(&points)?, &mut results)?;
        for (index, found) in client.download(&results)?.chunks(2).enumerate() {
            let (point, (text, real)) = (points[index / DUALS.len()], DUALS[index % DUALS.len()]);
            let at = |step: f64| real((f64::from(point) + step) * 0.5);
            for (&found, right) in found.iter().zip([at(0.0), (at(1e-6) - at(-1e-6)) / 2e-6]) {
                let is_near = (f64::from(found) - right).abs() < 1e-5 * (1.0 + right.abs());
                assert!(is_near, "`{text}` at {point} gives {found}, and not {right}");
            }
        }
        Ok(())
    });
}

#[test]
fn duals_at_corners_and_extremes() {
    let parts = |dual: Dual| (dual.value(), dual.derivative());
    let zero = Dual::variable(0.0);
    assert_eq!(parts(zero.abs()), (0.0, 0.0));
    assert_eq!(parts(Dual::variable(-1.0).max(0.0).sqrt()), (0.0, 0.0));
    assert_eq!(parts(zero.powf(0.0)), (1.0, 0.0));
    assert_eq!([zero.max(0.0), zero.min(0.0), zero.max(f32::NAN)].map(parts), [(0.0, 1.0); 3]);
    assert!(Dual::variable(f32::NAN).clamp(0.0, 1.0).value().is_nan());
    assert_eq!(parts(Dual::variable(1e9).tanh()), (1.0, 0.0));
    assert_eq!(parts(Dual::variable(-1e9).sigmoid()), (0.0, 0.0));
}
