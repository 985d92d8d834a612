//! What runs inside `record` is replayed or refused.

use cubecl::random::Generator;
use cubecl::std::copy_into;
use cubecl::tensor::Tensor;
use cubecl::{ComputeClient, DType, Recording, Result};

use crate::{assert_holds, assert_refused, floats, overwrite, read, tensor};
use common::each_device;

/// Records `work`, and gives its result as it left it.
fn record<T>(
    client: &ComputeClient,
    work: impl FnOnce(&ComputeClient) -> Result<T>,
) -> Result<(Recording, T)> {
    let mut result = None;
    let recording = client.record(|client| work(client).map(|it| result = Some(it)))?;
    Ok((recording, result.unwrap()))
}

fn stored(tensor: Tensor) -> Result<Tensor> {
    tensor.handle()?;
    Ok(tensor)
}

#[test]
fn a_tensor_of_the_stream_is_recorded_whichever_client_it_has() {
    each_device(|client| {
        let (w, x) = (floats(client, &[5.0, 6.0])?, floats(client, &[0.0, 0.0])?);
        let (recording, y) = record(client, |client| stored(w.mul(x.to_client(client)?)?))?;
        for (values, expected) in [([1f32, 0.0], [5.0, 0.0]), ([2.0, 1.0], [10.0, 6.0])] {
            overwrite(&x, &values)?;
            recording.replay()?;
            assert_holds(Ok(y.clone()), &[2], &expected);
        }
        let elsewhere = w.to_client(&client.new_stream()?)?;
        let error = record(client, |_| stored(elsewhere.mul(&x)?)).unwrap_err();
        assert!(error.to_string().contains("stream"), "{error}");
        Ok(())
    });
}

#[test]
fn a_formula_from_before_keeps_its_value() {
    each_device(|client| {
        let x = floats(client, &[1.0, 2.0])?;
        let [operand, reduced, joined] = [x.mul(10)?, x.mul(10)?, x.mul(10)?];
        let (recording, y) = record(client, |_| {
            stored(operand.add(&x)?.add(reduced.sum()?)?.add(Tensor::cat(&[&joined], 0)?)?)
        })?;
        assert_holds(Ok(reduced), &[2], &[10.0, 20.0]);
        overwrite(&x, &[3.0, 4.0])?;
        recording.replay()?;
        assert_holds(Ok(y), &[2], &[53.0, 74.0]);
        Ok(())
    });
}

#[test]
fn what_no_replay_has_computed_is_an_error() {
    each_device(|client| {
        let x = floats(client, &[1.0, 2.0])?;
        let (recording, [pending, sum, constant]) = record(client, |client| {
            Ok([x.mul(10)?, x.sum()?, Tensor::ones(client, DType::F32, &[2])?.add(1)?])
        })?;
        assert!(read(&sum).is_err());
        recording.replay()?;
        assert_refused(read(&pending), &["`record`", "`handle`"]);
        assert_refused(read(&x.add(&pending)?), &["`record`", "`handle`"]);
        assert_refused(record(client, |_| pending.sum()), &["`record`", "`handle`"]);
        assert_holds(Ok(constant), &[2], &[2.0, 2.0]);

        assert_holds(sum.neg(), &[], &[-3.0]);
        let of_last_replay = sum.neg()?;
        recording.replay()?;
        assert_refused(read(&of_last_replay), &["replay", "`handle`"]);
        Ok(())
    });
}

/// A batch, and the variables of a small network with their velocities.
struct Training {
    inputs: Tensor,
    classes: Tensor,
    parameters: Vec<(Tensor, Tensor)>,
}

impl Training {
    fn new(client: &ComputeClient) -> Result<Self> {
        let (generator, mut parameters) = (&mut Generator::new(3), Vec::new());
        for shape in [&[4, 2][..], &[4], &[4]] {
            let values = Tensor::normal(client, generator, DType::F32, shape, 0.0, 1.0)?;
            // The velocity has no memory before the first step.
            parameters.push((values.with_grad()?, Tensor::zeros(client, DType::F32, shape)?));
        }
        let inputs = tensor(client, DType::F32, &[0.0; 6], &[3, 2])?;
        Ok(Self { inputs, classes: Tensor::upload(client, &[0u32, 1, 1], &[3, 1])?, parameters })
    }

    /// Gives the loss.
    fn step(&self) -> Result<Tensor> {
        let [weight, bias, gain] = [0, 1, 2].map(|index| &self.parameters[index].0);
        let hidden = self.inputs.linear(weight, Some(bias))?.gelu()?;
        let hidden = hidden.layer_norm(Some(gain), None, 1e-3)?;
        let scores = hidden.slice(1, ..2)?.sub(hidden.slice(1, 2..)?)?;
        let loss = stored(scores.log_softmax(1)?.gather(1, &self.classes)?.mean()?.neg()?)?;
        let gradients = loss.backward()?;
        for (value, velocity) in &self.parameters {
            let new_velocity = velocity.mul(0.9)?.add(gradients.get(value)?)?;
            let new_value = value.sub(new_velocity.mul(0.1)?)?;
            for (new, old) in [(new_velocity, velocity), (new_value, value)] {
                copy_into(old.client(), new.handle()?, &mut old.handle()?.clone())?;
            }
        }
        Ok(loss)
    }
}

#[test]
fn a_recorded_training_step_gives_what_the_calls_give_in_turn() {
    each_device(|client| {
        let (direct, recorded) = (Training::new(client)?, Training::new(client)?);
        let (step, loss) = record(client, |_| recorded.step())?;
        let mut losses = Vec::new();
        for turn in 0..5 {
            let batch = [1.0, -1.0, -0.5, 2.0, 0.25, turn as f32 / 8.0];
            overwrite(&direct.inputs, &batch)?;
            overwrite(&recorded.inputs, &batch)?;
            step.replay()?;
            losses.push(direct.step()?.item::<f32>()?);
            assert_eq!(loss.item::<f32>()?, losses[turn]);
            for (ours, theirs) in recorded.parameters.iter().zip(&direct.parameters) {
                assert_eq!((read(&ours.0)?, read(&ours.1)?), (read(&theirs.0)?, read(&theirs.1)?));
            }
        }
        assert!(losses[4] < losses[0] / 2.0, "{losses:?}");
        Ok(())
    });
}
