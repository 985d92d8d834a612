//! Gradients against finite differences, and the graph's own behaviour.

use cubecl::prelude::*;
use cubecl::std::FloatUnary;
use cubecl::std::testing::{Tolerance, assert_close};
use cubecl::tensor::Tensor;
use cubecl::{Feature, Result};

use crate::operations::{Case, smooth, weights};
use crate::{assert_holds, floats, read, tensor};
use common::{each_device, on_devices};

const STEP: f64 = 1.0 / 256.0;

/// The output, and the gradient of each variable.
fn run(case: &Case, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let output = (case.function)(inputs)?;
    let gradients = output.backward_with(&weights(&output)?)?;
    let variables = inputs.iter().filter(|input| input.has_grad());
    [Ok(output)].into_iter().chain(variables.map(|input| gradients.get(input))).collect()
}

fn check_by_differences(client: &ComputeClient, case: &Case) -> Result<()> {
    let inputs = case.inputs(client, DType::F32)?;
    let results = run(case, &inputs)?;
    let weights = read(&weights(&results[0])?)?;
    let total = |output: &Tensor| -> Result<f64> {
        Ok(read(output)?.iter().zip(&weights).map(|(value, weight)| value * weight).sum())
    };
    let middle = total(&results[0])?;

    let variables = inputs.iter().enumerate().filter(|(_, input)| input.has_grad());
    let (mut slopes, mut kinks) = (0, 0);
    for ((which, input), gradient) in variables.zip(&results[1..]) {
        assert_eq!(gradient.shape(), input.shape(), "{}", case.torch);
        let values = read(input)?;
        for (index, slope) in read(gradient)?.into_iter().enumerate() {
            let slope_towards = |step: f64| {
                let (mut moved, mut inputs) = (values.clone(), inputs.clone());
                moved[index] += step;
                inputs[which] = tensor(client, DType::F32, &moved, input.shape())?;
                Ok::<_, cubecl::Error>((total(&(case.function)(&inputs)?)? - middle) / step)
            };
            let (left, right) = (slope_towards(-STEP)?, slope_towards(STEP)?);
            let (central, scale) = ((left + right) / 2.0, 1.0 + slope.abs());
            let is_kink = (left - right).abs() > 0.05 * scale;
            (slopes, kinks) = (slopes + 1, kinks + usize::from(is_kink));
            assert!(
                is_kink || (slope - central).abs() <= 2e-3 * scale,
                "{}: element {index} of input {which} has gradient {slope} and slope {central}",
                case.torch
            );
        }
    }
    assert!(kinks * 5 < slopes, "{}: {kinks} of {slopes} slopes went unchecked", case.torch);
    Ok(())
}

#[test]
fn every_gradient_matches_finite_differences() {
    each_device(|client| smooth().iter().try_for_each(|case| check_by_differences(client, case)));
}

#[test]
fn other_floats_agree_with_f32() {
    on_devices(&["cpu-check"], |client| {
        assert!(client.supports(Feature::Float64Math));
        for (dtype, error) in [(DType::F16, 4e-3), (DType::BF16, 3e-2), (DType::F64, 1e-5)] {
            for case in smooth() {
                println!("{} in {dtype}", case.torch);
                let inputs = case.inputs(client, dtype)?;
                let as_f32 = |input: &Tensor| match input.has_grad() {
                    true => input.cast(DType::F32)?.with_grad(),
                    false => Ok(input.clone()),
                };
                let expected = run(&case, &inputs.iter().map(as_f32).collect::<Result<Vec<_>>>()?)?;
                for (index, result) in run(&case, &inputs)?.iter().enumerate() {
                    assert!(index == 0 || result.dtype() == dtype);
                    let tolerance = Tolerance::new(error, error);
                    assert_close(&read(result)?, &read(&expected[index])?, tolerance);
                }
            }
        }
        Ok(())
    });
}

#[test]
fn kinks_and_ties_have_the_documented_slopes() {
    each_device(|client| {
        let x = floats(client, &[-1.0, 0.0, 2.0, 2.0])?.with_grad()?;
        let slopes = |y: Result<Tensor>| y?.sum()?.backward()?.get(&x);
        assert_holds(slopes(x.abs()), &[4], &[-1.0, 0.0, 1.0, 1.0]);
        assert_holds(slopes(x.relu()), &[4], &[0.0, 0.0, 1.0, 1.0]);
        assert_holds(slopes(x.clamp(0, 2)), &[4], &[0.0, 1.0, 1.0, 1.0]);
        assert_holds(slopes(x.max()), &[4], &[0.0, 0.0, 0.5, 0.5]);
        assert_holds(slopes(x.powf(0)), &[4], &[0.0; 4]);
        assert_holds(slopes(floats(client, &[0.0])?.powf(x.abs()?)), &[4], &[0.0; 4]);
        Ok(())
    });
}

#[test]
fn a_wider_bias_gets_a_sum_that_half_floats_cannot_hold() {
    each_device(|client| {
        let x = Tensor::ones(client, DType::F16, &[3, 2])?;
        let bias = floats(client, &[0.0, 0.0])?.with_grad()?;
        let gradient = Tensor::full(client, DType::F16, &[3, 2], 30_000)?;
        let product = x.linear(&x.slice(0, ..2)?, Some(&bias))?;
        for output in [product, x.layer_norm(None, Some(&bias), 1e-5)?] {
            assert_holds(output.backward_with(&gradient)?.get(&bias), &[2], &[90_000.0; 2]);
        }
        Ok(())
    });
}

#[test]
fn a_gradient_of_half_floats_overflows_only_if_it_must() {
    each_device(|client| {
        let x = Tensor::zeros(client, DType::F16, &[1 << 16])?.with_grad()?;
        let slopes = x.mean()?.backward()?.get(&x)?;
        assert_holds(slopes.slice(0, ..1), &[1], &[2f64.powi(-16)]);

        let small = Tensor::full(client, DType::F16, &[], 2f64.powi(-10))?;
        let divisor = small.with_grad()?;
        assert_holds((1.0 / &divisor)?.backward_with(&small)?.get(&divisor), &[], &[-1024.0]);
        Ok(())
    });
}

#[test]
fn the_gradient_of_a_layer_norm_scales_with_huge_and_tiny_rows() {
    each_device(|client| {
        let weight = floats(client, &[1.0, -2.0, 0.5])?.with_grad()?;
        let gradients = |scale: f64| -> Result<Vec<f64>> {
            let x = floats(client, &[1.0, -3.0, 0.25].map(|x| x * scale))?.with_grad()?;
            let found = x.layer_norm(Some(&weight), None, 0.0)?.sum()?.backward()?;
            let of_x = read(&found.get(&x)?)?.into_iter().map(|slope| slope * scale);
            Ok(of_x.chain(read(&found.get(&weight)?)?).collect())
        };
        for scale in [1e20, 1e34, 1e-25, 1e-34] {
            assert_close(&gradients(scale)?, &gradients(1.0)?, Tolerance::new(1e-6, 1e-5));
        }
        Ok(())
    });
}

#[test]
fn comparisons_indices_and_detached_tensors_pass_nothing() {
    each_device(|client| {
        let x = floats(client, &[1.0, 3.0])?.with_grad()?;
        let y = floats(client, &[2.0, 2.0])?.with_grad()?;
        for cut in [x.greater_than(&y)?, x.argmax()?, x.cast(DType::I32)?, x.detach()] {
            assert!(!cut.cast(DType::F32)?.has_grad());
        }
        let gradients = x.mul(x.detach())?.mask_fill(&x.less_than(&y)?, 0)?.sum()?.backward()?;
        assert_holds(gradients.get(&x), &[2], &[0.0, 3.0]);
        assert_holds(gradients.get(&y), &[2], &[0.0, 0.0]);
        assert!(!gradients.get(&x)?.has_grad());
        Ok(())
    });
}

#[test]
fn a_graph_can_be_walked_twice_and_from_any_tensor() {
    each_device(|client| {
        let x = floats(client, &[3.0])?.with_grad()?;
        let square = x.mul(&x)?;
        let cube = square.mul(&x)?;
        for (output, slope) in [(&cube, 27.0), (&square, 6.0), (&cube, 27.0), (&x, 1.0)] {
            assert_holds(output.backward()?.get(&x), &[1], &[slope]);
        }
        Ok(())
    });
}

#[test]
fn empty_tensors_have_gradients() {
    each_device(|client| {
        let x = Tensor::zeros(client, DType::F32, &[0, 3])?.with_grad()?;
        let weight = Tensor::ones(client, DType::F32, &[2, 3])?.with_grad()?;
        let bias = floats(client, &[1.0, 2.0])?.with_grad()?;
        let output = x.linear(&weight, Some(&bias))?.layer_norm(Some(&bias), None, 1e-5)?;
        let gradients = output.softmax(1)?.mul(&bias)?.sum()?.backward()?;
        assert_holds(gradients.get(&x), &[0, 3], &[]);
        assert_holds(gradients.get(&weight), &[2, 3], &[0.0; 6]);
        assert_holds(gradients.get(&bias), &[2], &[0.0; 2]);
        Ok(())
    });
}

#[cube(operation(Cube: FloatUnary))]
fn cubed<F: Float>(x: Line<F>) -> Line<F> {
    x * x * x
}

#[test]
fn an_operation_of_your_own_needs_a_rule() {
    each_device(|client| {
        let x = floats(client, &[1.0, 2.0])?.with_grad()?;
        let error = x.map(Cube)?.sum()?.backward().unwrap_err().to_string();
        assert!(error.contains("with_rule"), "{error}");

        let y = x.detach().map(Cube)?.with_rule(&x, [&x], |g, [x]| g.mul(x)?.mul(x)?.mul(3));
        assert_holds(y.sum()?.backward()?.get(&x), &[2], &[3.0, 12.0]);

        // A further rule adds to the first, and leaves other holders of the tensor alone.
        let z = y.clone().with_rule(&x, [], |g, []| Ok(g.clone()));
        assert_holds(z.sum()?.backward()?.get(&x), &[2], &[4.0, 13.0]);
        assert_holds(y.sum()?.backward()?.get(&x), &[2], &[3.0, 12.0]);
        Ok(())
    });
}

#[test]
fn a_gradient_returns_to_its_variables_device() {
    each_device(|client| {
        let other = cubecl::client("cpu-check:webgpu")?;
        let x = tensor(client, DType::F16, &[1.0, 2.0, 3.0, 4.0], &[2, 2])?.with_grad()?;
        let moved = x.transpose(0, 1)?.to_client(&other)?;
        assert_holds(Ok(moved.clone()), &[2, 2], &[1.0, 3.0, 2.0, 4.0]);
        assert_holds(
            x.add(moved.mul(&moved)?.sum()?.backward()?.get(&x)?),
            &[2, 2],
            &[3., 6., 9., 12.],
        );
        Ok(())
    });
}

/// On a stack that recursion over the graph would overflow many times.
#[test]
fn a_very_deep_graph_is_walked_and_dropped() {
    let walk = |client: &ComputeClient| {
        let x = floats(client, &[1.0])?.with_grad()?;
        let mut y = x.clone();
        for _ in 0..20_000 {
            y = y.add(&x)?;
        }
        assert_eq!(y.item::<f32>()?, 20_001.0);
        assert_holds(y.backward()?.get(&x), &[1], &[20_001.0]);
        Ok(())
    };
    let thread = std::thread::Builder::new().stack_size(1 << 20);
    thread.spawn(move || on_devices(&["cpu"], walk)).unwrap().join().unwrap();
}
