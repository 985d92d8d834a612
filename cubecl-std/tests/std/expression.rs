//! Expressions and programs that are built at run time.

use cubecl::compose::{Call, In, Out, Program, Step, Steps};
use cubecl::prelude::*;
use cubecl::std::testing::{Input, Rng, Tolerance, assert_close, download_f64};
use cubecl::std::*;
use cubecl::{Inspector, Result};

use crate::cases::{assert_refused, dtypes, for_cases, is_number, random_shape};
use common::each_device;

/// Has a loop, whose variable takes another type in each step.
#[cube(launch)]
#[derive(Clone, Copy)]
struct Times {
    count: u32,
}

#[cube]
impl NumericUnary for Times {
    fn apply<N: Numeric>(&self, x: Line<N>) -> Line<N> {
        (0..self.count).fold(Line::new(N::ZERO), |sum, _| sum + x)
    }
}

#[cube(operation(Root: FloatUnary))]
fn root<F: Float>(x: Line<F>) -> Line<F> {
    x.sqrt()
}

/// An expression, and its value when each operation is a kernel of its own.
type Pair = (Expression, TensorHandle);

fn random_operation(client: &ComputeClient, rng: &mut Rng, pairs: &[Pair]) -> Result<Pair> {
    let (a, a_value) = pairs.last().unwrap();
    let dtype = a.dtype();
    let (b, b_value) = match rng.below(4) {
        0 => (Expression::scalar(2, dtype), full(client, dtype, &[], 2)?),
        _ => rng.pick(pairs),
    };
    let (b, b_value) = (b.cast(dtype), cast(client, &b_value, dtype)?);
    Ok(match rng.below(5) {
        0 => (a.zip(&b, ops::Sub)?, zip(client, a_value, &b_value, ops::Sub)?),
        1 => (b.zip(a, ops::Max)?, zip(client, &b_value, a_value, ops::Max)?),
        2 => (a.map(Times { count: 2 })?, map(client, a_value, Times { count: 2 })?),
        3 => {
            let dtype = rng.pick(&dtypes(client, is_number));
            (a.cast(dtype), cast(client, a_value, dtype)?)
        }
        _ => {
            let mask = compare(client, a_value, &b_value, Comparison::Less)?;
            let chosen = a.compare(&b, Comparison::Less)?.select(a, &b)?;
            (chosen, mask_select(client, &mask, a_value, &b_value)?)
        }
    })
}

#[test]
fn a_random_expression_equals_its_operations_one_by_one() {
    for_cases(4, |client, rng| {
        let shape = random_shape(rng, 600);
        let mut pairs = Vec::new();
        for _ in 0..rng.pick(&[1, 3, 9]) {
            let own = Vec::from_iter(shape.iter().map(|&size| rng.pick(&[size, size, 1])));
            let input = Input::new(rng.pick(&[DType::F32, DType::I32, DType::F16]), &own);
            let tensor = input.seed(rng.bits()).scrambled().upload(client)?.tensor;
            pairs.push((Expression::tensor(tensor.clone()), tensor));
        }
        let is_compiled = client.info().id != "cpu-check";
        for _ in 0..rng.pick(&[1, 6, if is_compiled { 10 } else { 150 }]) {
            let pair = random_operation(client, rng, &pairs)?;
            pairs.push(pair);
        }
        let (expression, expected) = pairs.pop().unwrap();
        let output = Input::new(expression.dtype(), &shape).seed(rng.bits());
        let mut output = output.scrambled().poisoned().upload(client)?;
        expression.broadcast(&shape)?.evaluate_into(client, &mut output.tensor)?;
        let expected = download_f64(client, &copy(client, &expected.broadcast(&shape)?)?)?;
        assert_close(&output.download(client)?, &expected, Tolerance::EXACT);
        Ok(())
    });
}

#[test]
fn one_kernel_serves_every_shape_and_scalar() -> Result<()> {
    let inspector = Inspector::new("cuda")?;
    let client = inspector.client();
    for (len, scale) in [(64, 2.0), (4096, -0.5), (1 << 20, 0.0)] {
        let x = Expression::tensor(TensorHandle::empty(client, DType::F32, &[len, 4])?);
        let root = x.zip(&Expression::scalar(scale, DType::F32), ops::Mul)?.map(Root)?;
        root.zip(&root, ops::Add)?.evaluate(client)?;
    }
    let [kernel] = &inspector.kernels()[..] else { panic!("there are several kernels") };
    assert_eq!(kernel.ir.matches("sqrt").count(), 4, "one for each lane:\n{}", kernel.ir);
    Ok(())
}

#[test]
fn long_and_wide_expressions_are_cut_up() {
    each_device(|client| {
        let number = |value: u32| full(client, DType::U32, &[5], value).map(Expression::tensor);
        let wide =
            (1..=40).try_fold(number(0)?, |sum, value| sum.zip(&number(value)?, ops::Add))?;
        assert_eq!(download::<u32>(client, &wide.evaluate(client)?)?, [820; 5]);

        let one = Expression::scalar(1, DType::U32);
        let long = (0..50_000).try_fold(number(7)?, |sum, _| sum.zip(&one, ops::Add))?;
        assert_eq!(download::<u32>(client, &long.evaluate(client)?)?, [50_007; 5]);

        let shared = (0..200).try_fold(number(3)?, |it, _| it.zip(&it, ops::Max))?;
        assert_eq!(shared.size(), usize::MAX);
        assert_eq!(download::<u32>(client, &shared.evaluate(client)?)?, [3; 5]);
        Ok(())
    });
}

#[test]
fn mistakes_name_their_types_and_shapes() {
    each_device(|client| {
        let mut tensor = full(client, DType::I32, &[2, 3], 1)?;
        let x = Expression::tensor(tensor.clone());
        let row = Expression::tensor(full(client, DType::I32, &[4], 1)?);
        assert_refused(x.zip(&row, ops::Add), &["[2, 3]", "[4]"]);
        assert_refused(x.zip(&x.cast(DType::F32), ops::Add), &["f32", "i32"]);
        assert_refused(x.map(Root), &["i32", "floats"]);
        assert_refused(x.select(&x, &x), &["mask", "bool"]);
        assert_refused(x.cast(DType::U8).broadcast(&[3]), &["[2, 3]", "[3]"]);
        assert_refused(x.zip(&x, ops::Add)?.evaluate_into(client, &mut tensor), &["overlaps"]);
        assert_refused(
            Expression::scalar(300, DType::U8).evaluate(client),
            &["300 does not fit `u8`"],
        );
        Ok(())
    });
}

#[cube(launch)]
struct Position;

#[cube]
impl Step for Position {
    fn run(&self, _: &[Line<In>], position: usize, line_size: usize) -> Line<Out> {
        Line::splat(Out::cast_from(position), line_size)
    }
}

#[cube(launch)]
struct Square;

#[cube]
impl Step for Square {
    fn run(&self, operands: &[Line<In>], _: usize, _: usize) -> Line<Out> {
        (operands[0] * operands[0]).cast()
    }
}

#[cube(launch)]
fn sum_of_steps(steps: Steps, count: usize, output: &mut [f32]) {
    output[0] = (0..count).map(|position| steps.run::<f32>(position, 1)[0]).sum();
}

#[test]
fn a_program_runs_inside_a_users_kernel() {
    each_device(|client| {
        let (mut output, grid) =
            (client.zeros::<f32>(1)?, Grid::new(CubeCount::new_1d(1), CubeDim::new_1d(1)));
        let position = Call::new::<Position>(Position, DType::U8, DType::U8);
        let square = Call::new::<Square>(Square, DType::U8, DType::F32);
        let mut program = Program::new();
        let empty = sum_of_steps::launch(client, grid, &program, 1, &mut output).unwrap_err();
        assert!(empty.to_string().contains("no steps"), "{empty}");

        let index = program.push(&position, &[])?;
        let wrong = sum_of_steps::launch(client, grid, &program, 1, &mut output).unwrap_err();
        assert!(wrong.to_string().contains("gives `u8`"), "{wrong}");

        let squared = program.push(&square, &[index])?;
        assert_refused(program.push(&square, &[squared]), &["f32", "u8"]);
        assert_refused(program.push(&square, &[2]), &["no step 2"]);
        sum_of_steps::launch(client, grid, &program, 18, &mut output)?;
        let expected = (0..18u8).map(|it| f32::from(it.wrapping_mul(it))).sum::<f32>();
        assert_eq!(client.download(&output)?, [expected]);
        Ok(())
    });
}

#[cube(launch)]
struct Three;

#[cube]
impl Step for Three {
    fn run(&self, _: &[Line<In>], _: usize, _: usize) -> Line<Out> {
        Line::new(Out::cast_from(3u32))
    }
}

#[cube(launch)]
struct SumOfLanes;

#[cube]
impl Step for SumOfLanes {
    fn run(&self, operands: &[Line<In>], _: usize, _: usize) -> Line<Out> {
        Line::new(operands[0].reduce(|a, b| a + b)).cast()
    }
}

#[cube(launch)]
fn lanes_of_steps(steps: Steps, output: &mut [u32]) {
    for (lane, value) in steps.run::<u32>(0, 4).iter().enumerate() {
        output[lane] = *value;
    }
}

#[test]
fn a_step_without_a_width_takes_that_of_the_program() {
    each_device(|client| {
        let three = Call::new::<Three>(Three, DType::U32, DType::U32);
        let sum = Call::new::<SumOfLanes>(SumOfLanes, DType::U32, DType::U32);
        let mut program = Program::new();
        let index = program.push(&three, &[])?;
        program.push(&sum, &[index])?;
        let (mut output, grid) =
            (client.zeros::<u32>(5)?, Grid::new(CubeCount::new_1d(1), CubeDim::new_1d(1)));
        lanes_of_steps::launch(client, grid, &program, &mut output)?;
        assert_eq!(client.download(&output)?, [12, 12, 12, 12, 0]);
        Ok(())
    });
}
