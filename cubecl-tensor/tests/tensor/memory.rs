//! What stays alive on the device.

use cubecl::random::Generator;
use cubecl::tensor::Tensor;
use cubecl::{DType, Error, Result};

use crate::{assert_holds, floats, tensor};
use common::each_private_device;

#[test]
fn a_thousand_training_steps_leave_memory_flat() {
    each_private_device(|client| {
        let inputs = tensor(client, DType::F32, &[0., 0., 0., 1., 1., 0., 1., 1.], &[4, 2])?;
        let targets = floats(client, &[0.0, 1.0, 1.0, 0.0])?;
        let (generator, mut parameters) = (&mut Generator::new(1), Vec::new());
        for shape in [&[4, 2][..], &[4], &[4]] {
            let values = Tensor::normal(client, generator, DType::F32, shape, 0.0, 1.0)?;
            parameters.push((values.with_grad()?, Tensor::zeros(client, DType::F32, shape)?));
        }

        let (mut losses, mut usages) = (Vec::new(), Vec::new());
        for step in 1..=1000 {
            let [weight, bias, last] = [0, 1, 2].map(|index| &parameters[index].0);
            let errors = inputs.linear(weight, Some(bias))?.tanh()?.matmul(last)?.sub(&targets)?;
            let loss = errors.mul(&errors)?.mean()?;
            let gradients = loss.backward()?;
            for (parameter, velocity) in &mut parameters {
                *velocity = velocity.mul(0.9)?.add(gradients.get(parameter)?)?;
                *parameter = parameter.sub(velocity.mul(0.02)?)?.with_grad()?;
            }
            if step % 10 == 0 {
                losses.push(loss.item::<f32>()?);
                let usage = client.memory_usage();
                usages.push((usage.used_bytes, usage.reserved_bytes()));
            }
        }
        assert!(usages.iter().all(|usage| *usage == usages[0]), "{usages:?}");
        assert!(losses[0] > 0.01 && losses[99] < 1e-4, "{losses:?}");
        drop((inputs, targets, parameters));
        assert_eq!(client.memory_usage().used_bytes, 0);
        Ok(())
    });
}

#[test]
fn a_chain_keeps_few_inputs_alive_and_none_once_it_is_stored() {
    each_private_device(|client| {
        let mut total = Tensor::zeros(client, DType::F32, &[4])?;
        for _ in 0..50 {
            total = total.add(floats(client, &[1.0; 4])?)?;
            assert!(client.memory_usage().allocations <= 8);
        }
        total.handle()?;
        assert_eq!(client.memory_usage().allocations, 1);
        assert_holds(Ok(total), &[4], &[50.0; 4]);
        Ok(())
    });
}

#[test]
fn a_chain_survives_running_out_of_memory() {
    each_private_device(|client| {
        let doubled = floats(client, &[1.0; 1024])?.mul(2)?;
        client.set_memory_budget(Some(client.memory_usage().used_bytes))?;
        assert!(matches!(doubled.handle(), Err(Error::OutOfMemory { .. })));
        client.set_memory_budget(None)?;
        assert_holds(Ok(doubled), &[1024], &[2.0; 1024]);
        Ok(())
    });
}

#[test]
fn a_row_of_a_broadcast_formula_is_a_view() {
    each_private_device(|client| {
        let x = Tensor::arange(client, DType::F32, 0..4096)?;
        let row = x.mul(2)?.broadcast(&[4096, 4096])?.slice(0, 7..8)?;
        assert_holds(row.slice(1, 4094..), &[1, 2], &[8188.0, 8190.0]);
        assert!(client.memory_usage().peak_used_bytes < 1 << 20);
        Ok(())
    });
}

/// A recording keeps every buffer alive, so its memory tells how much the kernels write.
#[test]
fn backward_through_many_parts_writes_in_proportion_to_them() {
    const ROWS: usize = 64;
    const WIDTH: usize = 512;
    let parts: [fn(&Tensor, usize) -> Result<Tensor>; _] = [
        |x, row| x.slice(0, row..=row),
        |x, row| x.transpose(0, 1)?.unsqueeze(0)?.slice(2, row..=row),
        |x, row| x.flatten(..)?.slice(0, row * WIDTH..)?.slice(0, ..WIDTH),
        |x, row| x.index_select(0, &Tensor::upload(x.client(), &[row as u32], &[])?),
    ];
    each_private_device(|client| {
        let x = Tensor::zeros(client, DType::F32, &[ROWS, WIDTH])?.with_grad()?;
        for part in parts {
            let add_row = |total: Tensor, row| total.add(part(&x, row)?.sum()?.mul(row)?);
            let total = (0..ROWS).try_fold(floats(client, &[0.0])?, add_row)?;
            let (before, mut gradient) = (client.memory_usage().used_bytes, None);
            let backward = client
                .record(|_| gradient.insert(total.backward()?.get(&x)?).handle().map(drop))?;
            let bytes = client.memory_usage().used_bytes - before;
            assert!(bytes <= 4 * (4 * ROWS * WIDTH) as u64, "{bytes} bytes");
            backward.replay()?;
            let expected = Vec::from_iter((0..ROWS * WIDTH).map(|index| (index / WIDTH) as f64));
            assert_holds(Ok(gradient.unwrap()), &[ROWS, WIDTH], &expected);
        }
        Ok(())
    });
}
