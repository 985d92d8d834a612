//! A value does not depend on what was fused, stored, read or written before it.

use cubecl::std::testing::{Distribution, Input, Rng, Tolerance, assert_close};
use cubecl::tensor::Tensor;
use cubecl::{DType, Result};

use crate::{assert_holds, assert_refused, floats, overwrite, read};
use common::each_device;

/// The last value of the seed's program and its gradient, with the tensors stored that `stores` picks.
fn run(x: &Tensor, seed: u64, mut stores: impl FnMut() -> bool) -> Result<Vec<f64>> {
    let steps: [fn(&Tensor, &Tensor) -> Result<Tensor>; _] = [
        |a, b| a.mul(b),
        |a, b| a.add(b),
        |a, b| a.mul(0.3)?.sub(b),
        |a, b| a.div(b.abs()?.add(0.1)?),
        |a, _| a.tanh(),
        |a, _| a.gelu(),
        |a, b| a.less_than(b)?.select(a, 0.7),
        |a, _| a.cast(DType::F16)?.add(100)?.sub(100)?.cast(a.dtype()),
        |a, b| a.sin()?.broadcast(&[3, 1, 8])?.sum_axis(0)?.reshape(&[8])?.add(b),
    ];
    let (rng, mut values) = (&mut Rng::new(seed), vec![x.clone()]);
    for _ in 0..12 {
        let value = rng.pick(&steps)(&values[values.len() - 1], &values[rng.below(values.len())])?;
        values.push(value);
        // An older value, which later formulas already hold, or else the newest.
        for value in [&values[rng.below(values.len())], &values[values.len() - 1]] {
            if stores() {
                value.handle()?;
            }
        }
    }
    let last = &values[values.len() - 1];
    Ok([read(last)?, read(&last.backward_with(x)?.get(x)?)?].concat())
}

#[test]
fn storing_any_of_the_steps_changes_no_bit() {
    each_device(|client| {
        let seeds = if client.info().id == "cpu-check" { 24 } else { 3 };
        for (seed, dtype) in
            (0..seeds).zip([DType::F16, DType::BF16, DType::F32].into_iter().cycle())
        {
            println!("seed {seed} in {dtype}");
            let x = Input::new(dtype, &[8]).distribution(Distribution::Uniform(-2.0, 2.0));
            let x = Tensor::from_handle(client, x.seed(seed).upload(client)?.tensor).with_grad()?;
            let (fused, rng) = (run(&x, seed, || false)?, &mut Rng::new(seed + 100));
            assert_close(&run(&x, seed, || true)?, &fused, Tolerance::EXACT);
            assert_close(&run(&x, seed, || rng.below(4) == 0)?, &fused, Tolerance::EXACT);
        }
        Ok(())
    });
}

#[test]
fn a_formula_does_not_see_a_later_write() {
    each_device(|client| {
        let x = floats(client, &[1.0, 2.0])?;
        let (pending, stored, view) = (x.mul(10)?, x.mul(10)?, x.slice(0, 1..)?);
        let (of_view, of_stored) = (view.neg()?, stored.add(1)?);
        stored.handle()?;
        overwrite(&x, &[3.0, 4.0])?;
        let uses = [pending.add(1), Ok(pending.clone()), Ok(of_view), pending.broadcast(&[2, 2])];
        for result in uses.into_iter().chain([Tensor::cat(&[&pending], 0)]) {
            assert_refused(result.and_then(|it| read(&it)), &["written", "`handle`"]);
        }
        assert_holds(Ok(of_stored), &[2], &[11.0, 21.0]);
        assert_holds(x.mul(10), &[2], &[30.0, 40.0]);
        assert_holds(Ok(view), &[1], &[4.0]);

        // The operand gets its memory only after the formula was made.
        let zeros = Tensor::zeros(client, DType::F32, &[2])?;
        let ones = zeros.add(1)?;
        overwrite(&zeros, &[5.0, 5.0])?;
        assert_refused(read(&ones), &["written", "`handle`"]);
        Ok(())
    });
}

#[test]
fn a_gradient_does_not_see_a_later_write() {
    each_device(|client| {
        let x = floats(client, &[1.0, 2.0])?.with_grad()?;
        let loss = x.matmul(&x)?;
        let gradient = x.mul(&x)?.sum()?.backward()?.get(&x)?;
        overwrite(&x, &[3.0, 4.0])?;
        assert_refused(loss.backward(), &["written", "`backward`"]);
        assert_refused(read(&gradient), &["written", "`handle`"]);

        let indices = Tensor::upload(client, &[0u32], &[1])?;
        let picked = x.gather(0, &indices)?;
        cubecl::std::write(client, &mut indices.handle()?.clone(), &[1u32])?;
        assert_refused(picked.backward(), &["written", "`backward`"]);
        Ok(())
    });
}

#[test]
fn variables_can_be_updated_one_after_another() {
    each_device(|client| {
        let (a, b) =
            (floats(client, &[1.0, 2.0])?.with_grad()?, floats(client, &[4.0, 8.0])?.with_grad()?);
        let gradients = a.mul(&b)?.sum()?.backward()?;
        for variable in [&a, &b] {
            overwrite(variable, &variable.sub(gradients.get(variable)?)?.download()?)?;
        }
        assert_holds(Tensor::cat(&[&a, &b], 0), &[4], &[-3.0, -6.0, 3.0, 6.0]);
        Ok(())
    });
}

#[test]
#[allow(unsafe_code)]
fn nothing_sees_another_librarys_later_write() -> Result<()> {
    use cubecl::dlpack::{self, Export};

    let client = cubecl::client("cpu")?;
    let (theirs, ours) = (floats(&client, &[1.0, 2.0])?, floats(&client, &[1.0, 2.0])?);
    // A second handle of one memory has a write count of its own, as another library's would.
    let share = |tensor: &Tensor| {
        let managed = Export::new(tensor.handle()?).run(&client)?;
        // SAFETY: the memory is used on one stream.
        unsafe { dlpack::import(&client, managed) }.map(|it| Tensor::from_handle(&client, it))
    };
    for (x, writer) in [(share(&theirs)?, theirs), (ours.clone(), share(&ours)?)] {
        let x = x.with_grad()?;
        let (scaled, squares) = (x.mul(10)?.add(1)?, x.mul(&x)?.sum()?);
        overwrite(&writer, &[3.0, 4.0])?;
        assert_holds(Ok(scaled), &[2], &[11.0, 21.0]);
        assert_holds(squares.backward()?.get(&x), &[2], &[2.0, 4.0]);
        assert_holds(Ok(x), &[2], &[3.0, 4.0]);
    }
    Ok(())
}
