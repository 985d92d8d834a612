//! What is decided before a kernel runs: comptime values, unrolling, `#[define]` and math modes.

use cubecl::prelude::*;

use crate::harness::{cubes, one, output};
use common::each_device;

#[cube]
#[derive(Clone, Copy, Debug, Hash, PartialEq)]
enum Mode {
    Plain,
    Scaled(u32),
}

#[cube]
#[derive(Clone, Hash)]
struct Plan {
    tile: usize,
    mode: Mode,
    #[comptime]
    weights: Vec<u32>,
}

#[cube]
impl Plan {
    fn area(&self) -> usize {
        self.tile * self.tile
    }

    fn weight(&self, #[comptime] index: usize) -> u32 {
        comptime!(self.weights.get(index).copied().unwrap_or(1))
    }
}

/// No `#[cube]`: only `comptime!` can look inside.
#[derive(Clone, Hash)]
struct Label(String);

#[cube(launch)]
fn planned<const BIAS: u32>(
    output: &mut [u32],
    #[comptime] plan: Plan,
    #[comptime] label: Label,
    #[comptime] gain: f32,
) {
    let mut shared = SharedMemory::<u32>::new(plan.area());
    let letters = comptime!(label.0.chars().filter(|letter| letter.is_alphabetic()).count() as u32);
    #[unroll]
    for index in 0..plan.area() {
        shared[index] = plan.weight(index) + comptime!(index as u32 * 100);
    }
    let scale = match plan.mode {
        Mode::Plain => 1,
        Mode::Scaled(scale) => scale,
    };
    #[unroll(plan.tile < 3)]
    for index in 0..plan.area() {
        output[index] =
            shared[index] * scale + letters + BIAS + gain as u32 + comptime!(CUBE_DIM - 1);
    }
}

#[cube(launch)]
fn unrolled_on_request(output: &mut [u32], #[comptime] unrolls: bool) {
    #[unroll(unrolls)]
    for index in 0..3 {
        output[index] = 2 * index as u32;
    }
}

#[test]
fn the_condition_of_an_unroll_may_be_a_variable() {
    each_device(|client| {
        for unrolls in [false, true] {
            let run = |out: &mut _| unrolled_on_request::launch(client, one(), out, unrolls);
            assert_eq!(output(client, 3, run)?, [0, 2, 4]);
        }
        Ok(())
    });
}

#[test]
fn comptime_values_are_part_of_the_kernels_identity() {
    each_device(|client| {
        let plan = |tile, mode, weights: &[u32]| Plan { tile, mode, weights: weights.into() };
        let run = |plan: Plan, label: &str, gain| {
            output(client, plan.area(), |out| {
                planned::launch::<0>(client, one(), out, plan, Label(label.into()), gain)
            })
        };
        assert_eq!(run(plan(2, Mode::Plain, &[5, 6]), "", 0.0)?, [5, 106, 201, 301]);
        assert_eq!(run(plan(2, Mode::Plain, &[5, 7]), "", 0.0)?, [5, 107, 201, 301]);
        assert_eq!(run(plan(1, Mode::Scaled(3), &[5]), "a b", 0.0)?, [17]);
        assert_eq!(run(plan(1, Mode::Scaled(3), &[5]), "a b", 2.0)?, [19]);
        assert_eq!(run(plan(3, Mode::Plain, &[]), "", 0.0)?[8], 801);
        let biased = output(client, 1, |out| {
            planned::launch::<4>(
                client,
                one(),
                out,
                plan(1, Mode::Scaled(3), &[5]),
                Label("a b".into()),
                0.0,
            )
        })?;
        assert_eq!(biased, [21]);
        Ok(())
    });
}

#[cube]
fn facts<F: Float>() -> [F; 5] {
    [F::EPSILON, F::MAX, F::MIN_POSITIVE, F::new(0.1), F::cast_from(size_of::<F>())]
}

#[cube(launch)]
fn describe<F, O: Numeric>(
    input: &Tensor<Line<F>>,
    scale: F,
    output: &mut [O],
    #[define(F, O)] dtypes: [DType; 2],
) where
    F: Float,
{
    for (index, fact) in facts::<F>().into_iter().enumerate() {
        output[index] = O::cast_from(fact);
    }
    output[5] = O::cast_from((input[0] * scale + 0.5).sum());
    output[6] = O::cast_from(F::ONE.to_bits());
}

fn check_defined<F: Float + cubecl::TensorElement>(client: &ComputeClient) -> cubecl::Result<()> {
    let input = TensorHandle::upload(client, &[F::ONE, F::new(2.0)], &[2])?;
    let actual = output::<f32>(client, 7, |out| {
        describe::launch(client, one(), input.lines(2), 3.0, out, [F::DTYPE, DType::F32])
    })?;
    assert_eq!(actual[..5], facts::<F>().map(f32::cast_from), "{}", F::DTYPE);
    assert_eq!(actual[5..], [10.0, f32::cast_from(F::ONE.to_bits())]);
    Ok(())
}

#[test]
fn define_chooses_types_at_launch() {
    each_device(|client| {
        check_defined::<f32>(client)?;
        check_defined::<f16>(client)?;
        check_defined::<bf16>(client)
    });
}

#[test]
fn define_checks_its_types() {
    each_device(|client| {
        let (input, mut out) =
            (TensorHandle::zeros(client, DType::F16, &[2])?, client.zeros::<f32>(7)?);
        let mut error = |dtypes| {
            describe::launch(client, one(), input.lines(2), 1.0, &mut out, dtypes)
                .unwrap_err()
                .to_string()
        };
        assert!(
            error([DType::F32, DType::F32])
                .contains("takes elements of `f32`, and these are `f16`")
        );
        assert!(error([DType::I32, DType::F32]).contains("`Float`, and `i32` is not"));
        Ok(())
    });
}

/// A closure keeps the mode of the function that it is written in.
#[cube(strict_math)]
fn square_minus(x: f32) -> impl Fn(f32) -> f32 {
    move |y| x * x - y
}

#[cube(launch)]
fn strict_residue(x: &[f32], output: &mut [f32]) {
    output[0] = square_minus(x[0])(x[1]);
    output[1] = x[0].mul_add(x[0], -x[1]);
}

#[cube(fast_math)]
fn quick_sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

#[cube(launch)]
fn sigmoid(output: &mut [f32]) {
    output[UNIT_POS as usize] = quick_sigmoid(UNIT_POS as f32 - 4.0);
}

#[test]
fn math_modes_keep_their_promises() {
    each_device(|client| {
        let x = 1.0 + f32::EPSILON * 2048.0;
        let input = client.upload(&[x, x * x])?;
        let residue = output(client, 2, |out| strict_residue::launch(client, one(), &input, out))?;
        assert_eq!(residue[0], 0.0, "the product rounds before the subtraction");
        // A wgpu driver may split `fma`.
        if client.info().backend != cubecl::BackendKind::Wgpu {
            assert_eq!(residue[1], x.mul_add(x, -(x * x)));
        }
        for (unit, y) in output::<f32>(client, 8, |out| sigmoid::launch(client, cubes(1, 8), out))?
            .into_iter()
            .enumerate()
        {
            assert!((y - quick_sigmoid(unit as f32 - 4.0)).abs() < 1e-5);
        }
        Ok(())
    });
}

#[test]
fn a_panic_in_the_clone_of_a_constant_refuses_the_kernel() {
    struct Fragile;
    impl Clone for Fragile {
        fn clone(&self) -> Self {
            panic!("cloned")
        }
    }
    const FRAGILE: Fragile = Fragile;

    #[cube(launch)]
    fn holds(out: &mut [u32]) {
        let _held = FRAGILE;
        out[0] = 1;
    }

    common::on_devices(&["cpu"], |client| {
        let error = holds::launch(client, Grid::linear(1), &mut client.zeros(1)?).unwrap_err();
        assert!(error.to_string().contains("comptime code panicked: cloned"), "{error}");
        Ok(())
    });
}
