//! How many kernels are launched and compiled.

use cubecl::prelude::*;
use cubecl::std::{FloatBinary, FloatUnary, ops};
use cubecl::tensor::Tensor;
use cubecl::{Inspector, Result};

use crate::{assert_holds, floats, tensor};
use common::{each_device, on_devices};

/// The commands that `work` queues, given the same elements as `x`.
fn launches(x: &Tensor, work: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<usize> {
    let record = |client: &ComputeClient| work(&x.to_client(client)?)?.handle().map(drop);
    Ok(x.client().record(record)?.len())
}

fn unset(client: &ComputeClient, shape: &[usize]) -> Result<Tensor> {
    Ok(Tensor::from_handle(client, TensorHandle::empty(client, DType::F32, shape)?))
}

#[cube(launch)]
#[derive(Clone, Copy)]
struct Scale(f32);

#[cube]
impl FloatUnary for Scale {
    fn apply<F: Float>(&self, x: Line<F>) -> Line<F> {
        x * self.0
    }
}

#[test]
fn a_chain_is_one_launch() {
    each_device(|client| {
        let x = floats(client, &[-1.0, 0.0, 1.0, 2.0])?;
        let chain = |x: &Tensor| {
            let y = x.cast(DType::F16)?.map(Scale(3.0))?.zip(1, ops::Max)?.cast(DType::F32)?;
            y.mask_fill(&x.less_than(0)?, Tensor::full(x.client(), DType::F32, &[4], 7)?)?.add(x)
        };
        assert_eq!(launches(&x, chain)?, 1);
        assert_holds(chain(&x), &[4], &[6.0, 1.0, 4.0, 8.0]);

        let gradient = |x: &Tensor| {
            let x = x.with_grad()?;
            x.sin()?.mul(&x)?.exp()?.sum()?.backward()?.get(&x)
        };
        assert_eq!(launches(&x, gradient)?, 3, "the chain, its sum and its gradient");
        Ok(())
    });
}

#[test]
fn views_launch_nothing_and_a_stored_result_is_not_computed_again() {
    each_device(|client| {
        let x = floats(client, &[1.0; 8])?;
        let views = |x: &Tensor| x.reshape(&[2, 4])?.transpose(0, 1)?.slice(0, 1..)?.unsqueeze(0);
        assert_eq!(launches(&x, views)?, 0);
        let twice = |x: &Tensor| {
            let y = x.exp()?;
            y.sum()? + y.max()?
        };
        assert_eq!(launches(&x, twice)?, 4);
        Ok(())
    });
}

#[test]
fn a_chain_of_half_floats_is_as_long() -> Result<()> {
    let inspector = Inspector::new("wgsl")?;
    let chain = |x: &Tensor| (0..45).try_fold(x.cast(DType::F16)?, |y, _| y.add(1));
    assert_eq!(launches(&unset(inspector.client(), &[1])?, chain)?, 1);
    Ok(())
}

#[test]
fn backward_through_a_hundred_steps_takes_a_few_kernels() {
    type Steps = (usize, fn(&Tensor, &Tensor) -> Result<Tensor>);
    let chains: [Steps; _] = [
        (100, |y, _| y.sin()),
        (100, |y, _| y.tanh()),
        (100, |y, _| y.relu()),
        (100, |y, _| y.mul(y)),
        (50, |y, x| y.mul(x)?.sin()),
        (50, |y, _| y.mul(1.01)?.tanh()),
        (33, |y, _| y.sin()?.mul(0.1)?.add(y)),
        (100, |y, _| Ok(y.detach().map(Scale(2.0))?.with_rule(y, [y], |g, [y]| g.mul(y)))),
    ];
    on_devices(&["cpu"], |client| {
        for dtype in [DType::F32, DType::F16] {
            let x = tensor(client, dtype, &[0.5], &[1])?.with_grad()?;
            for (index, (turns, turn)) in chains.into_iter().enumerate() {
                let forward = || (0..turns).try_fold(x.clone(), |y, _| turn(&y, &x))?.sum();
                let alone = launches(&x, |_| forward())?;
                let both = launches(&x, |_| forward()?.backward()?.get(&x))?;
                println!("chain {index} of {dtype}: {alone} forward, {} backward", both - alone);
                assert!(alone <= 6 && both - alone <= 10);
            }
        }
        Ok(())
    });
}

#[test]
fn new_shapes_and_scalars_compile_nothing() -> Result<()> {
    let inspector = Inspector::new("wgsl")?;
    for (shape, scalar) in [([4, 8], 2.0), ([100, 64], -0.5), ([3, 4096], 0.0)] {
        let (x, y) = (unset(inspector.client(), &shape)?, unset(inspector.client(), &shape)?);
        x.mul(x.div(scalar)?.erf()?.add(1)?)?.map(Scale(scalar))?.add(&y)?.handle()?;
    }
    assert_eq!(inspector.kernels().len(), 1);
    Ok(())
}

#[test]
fn a_running_average_does_not_grow_into_new_kernels() -> Result<()> {
    let inspector = Inspector::new("wgsl")?;
    let client = inspector.client();
    let (mut weight, mut average) =
        (unset(client, &[8])?, Tensor::zeros(client, DType::F32, &[8])?);
    let mut counts = Vec::new();
    for _ in 0..20 {
        average = average.mul(0.9)?.add(unset(client, &[8])?)?;
        weight = weight.sub(average.mul(0.1)?)?.with_grad()?;
        counts.push(inspector.kernels().len());
    }
    assert_eq!(counts[2], counts[19]);
    Ok(())
}

#[test]
fn very_long_and_wide_chains_split() {
    each_device(|client| {
        let start = floats(client, &[0.0, 1.0])?;
        let long = (0..5000).try_fold(start.clone(), |x, _| x.add(1));
        assert_holds(long, &[2], &[5000.0, 5001.0]);

        let doubling = (0..100).try_fold(start.clone(), |x, _| x.add(&x));
        assert_holds(doubling, &[2], &[0.0, 2f64.powi(100)]);

        let wide = (1..=100).try_fold(start, |x, term| x.add(floats(client, &[term.into()])?));
        assert_holds(wide, &[2], &[5050.0, 5051.0]);
        Ok(())
    });
}

#[test]
fn threads_share_a_chain() {
    each_device(|client| {
        let shared = floats(client, &[1.0, 2.0])?.mul(2)?;
        std::thread::scope(|scope| {
            for term in [1.0, 2.0, 3.0, 4.0] {
                let shared = &shared;
                scope.spawn(move || {
                    assert_holds(shared.add(term), &[2], &[2.0 + term, 4.0 + term]);
                    assert_holds(shared.sum(), &[], &[6.0]);
                });
            }
        });
        Ok(())
    });
}

#[cube(operation(One: FloatUnary))]
fn one<F: Float>(_x: Line<F>) -> Line<F> {
    Line::new(F::ONE)
}

#[cube(operation(Zero: FloatBinary))]
fn zero<F: Float>(_a: Line<F>, _b: Line<F>) -> Line<F> {
    Line::new(F::ZERO)
}

#[cube(operation(NextByLane: FloatUnary))]
fn next_by_lane<F: Float>(x: Line<F>) -> Line<F> {
    Line::from_fn(x.size(), |lane| x[lane] + F::ONE)
}

#[test]
fn an_operation_can_index_the_constant_that_another_gave() {
    each_device(|client| {
        let x = floats(client, &[5.0; 4])?;
        assert_holds(x.map(One)?.map(NextByLane), &[4], &[2.0; 4]);
        assert_holds(x.zip(&x, Zero)?.map(NextByLane), &[4], &[1.0; 4]);
        Ok(())
    });
}
