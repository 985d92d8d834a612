//! Each math function against `f64`. `-- math --nocapture` prints the worst errors.

use cubecl::BackendKind;
use cubecl::prelude::*;

use crate::harness::output;
use common::each_device;

macro_rules! functions {
    ($($name:ident($($other:ident)?) $bounds:expr,)*) => {
        /// Each function's bound in steps of `f32`: on the CPU device, on CUDA and on wgpu.
        const BOUNDS: &[(&str, [u32; 3])] = &[$((stringify!($name), $bounds)),*];

        #[cube]
        fn evaluate<F: Float>([x, y]: [F; 2]) -> [F; BOUNDS.len()] {
            [$(x.$name($({ let $other = y; $other })?)),*]
        }
    };
}

functions! {
    sqrt() [0, 0, 1],
    inverse_sqrt() [1, 2, 3],
    cbrt() [1, 1, 1],
    hypot(y) [1, 3, 2],
    exp() [1, 2, 3],
    exp2() [1, 2, 3],
    exp_m1() [1, 1, 3],
    ln() [1, 1, 3],
    log2() [1, 1, 3],
    log10() [2, 2, 3],
    ln_1p() [1, 1, 3],
    powf(y) [1, 4, 4],
    sin() [1, 2, 4],
    cos() [1, 2, 4],
    tan() [1, 4, 6],
    asin() [1, 2, 3],
    acos() [1, 2, 3],
    atan() [1, 2, 3],
    atan2(y) [2, 3, 3],
    sinh() [2, 3, 4],
    cosh() [2, 2, 3],
    tanh() [2, 2, 4],
    asinh() [2, 3, 4],
    acosh() [2, 4, 4],
    atanh() [2, 3, 4],
    erf() [1, 2, 4],
    erfc() [3, 4, 6],
}

#[cube(launch)]
fn sweep<F: Float>(inputs: &[[F; 2]], results: &mut [[F; BOUNDS.len()]]) {
    if ABSOLUTE_POS < inputs.len() {
        results[ABSOLUTE_POS] = evaluate(inputs[ABSOLUTE_POS]);
    }
}

/// Pairs from all over the type's range, and as many from where the functions bend.
fn arguments<F: Float>() -> Vec<[F; 2]> {
    let count = std::env::var("CUBECL_SWEEP").map_or(10_000, |count| count.parse().unwrap());
    let words = (0..count).map(|index: u32| index.wrapping_mul(0x9e37_79b9));
    let wide = words.clone().map(|word| [word, word.rotate_left(11)].map(f32::from_bits));
    let near = words.map(|word| [word, word.rotate_left(11)].map(|word| word as i32 as f32 / 2e8));
    let pairs = wide.chain(near).map(|pair| pair.map(F::cast_from));
    pairs.filter(|pair| !pair.iter().any(|x| x.is_subnormal())).collect()
}

/// How many values of the type lie from one to the other. Subnormal results count as zero.
fn steps<F: Float>(actual: F, expected: F) -> u32 {
    let rank = |x: F| {
        let size = i64::cast_from(x.abs().to_bits());
        if x.is_sign_negative() { -size } else { size }
    };
    let is_tiny = |x: F| x.abs() <= F::MIN_POSITIVE;
    match (actual.is_nan(), expected.is_nan()) {
        (true, true) => 0,
        (false, false) if is_tiny(actual) && is_tiny(expected) => 0,
        (false, false) => rank(actual).abs_diff(rank(expected)) as u32,
        _ => u32::MAX,
    }
}

fn check<F: Float + bytemuck::Pod>(bound: impl Fn(u32) -> u32) {
    let inputs = arguments::<F>();
    let exact = Vec::from_iter(inputs.iter().map(|pair| evaluate(pair.map(f64::cast_from))));
    each_device(|client| {
        let (buffer, grid) = (client.upload(&inputs)?, Grid::linear(inputs.len()));
        let results =
            output(client, inputs.len(), |out| sweep::launch::<F>(client, grid, &buffer, out))?;
        let backends = [BackendKind::Cpu, BackendKind::Cuda, BackendKind::Wgpu];
        let column = backends.iter().position(|&kind| kind == client.info().backend).unwrap();
        let mut failures = Vec::new();
        for (function, &(name, bounds)) in BOUNDS.iter().enumerate() {
            let pairs = || {
                results.iter().zip(&exact).map(|(actual, exact): (&[F; BOUNDS.len()], _)| {
                    (actual[function], exact[function])
                })
            };
            let errors = pairs().map(|(actual, exact)| steps(actual, F::cast_from(exact)));
            let (error, at) = errors.zip(&inputs).max_by_key(|&(error, _)| error).unwrap();
            print!("{name} {error}, ");
            if error > bound(bounds[column]) {
                failures.push(format!("{name} is {error} steps off at {at:?}"));
            }
            if name == "erf" && size_of::<F>() == 4 {
                let mut errors =
                    pairs().map(|(actual, exact)| (f64::cast_from(actual) - exact).abs());
                assert_eq!(errors.find(|&error| error > 2e-7), None);
            }
        }
        println!();
        assert!(failures.is_empty(), "{failures:#?}");
        Ok(())
    });
}

#[test]
fn f32_is_within_the_documented_bounds() {
    check::<f32>(|bound| bound);
}

#[test]
fn the_16_bit_floats_are_within_one_step() {
    check::<f16>(|_| 1);
    check::<bf16>(|_| 1);
}
