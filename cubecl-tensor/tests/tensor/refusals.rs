//! Errors, and what they say.

use cubecl::tensor::Tensor;
use cubecl::{DType, Feature};

use crate::{assert_holds, assert_refused, floats, read, tensor};
use common::{each_device, on_devices};

#[test]
fn shape_errors_show_both_shapes() {
    on_devices(&["cpu"], |client| {
        let x = Tensor::ones(client, DType::F32, &[2, 3])?;
        let y = Tensor::ones(client, DType::F32, &[4, 5])?;
        let results = [
            &x + &y,
            x.powf(&y),
            x.greater_than(&y),
            x.mask_fill(&y.equal(0)?, 1),
            x.equal(0)?.select(&x, &y),
            x.matmul(&y),
            x.linear(&y, None),
            x.reshape(y.shape()),
            x.broadcast(y.shape()),
            x.exp()?.broadcast(y.shape()),
            Tensor::cat(&[&x, &y], 0),
            x.gather(0, &y.cast(DType::I32)?),
            x.scatter_add(0, &x.cast(DType::I32)?, &y),
        ];
        results.into_iter().for_each(|result| assert_refused(result, &["[2, 3]", "[4, 5]"]));
        assert_refused(x.with_grad()?.backward_with(&y), &["[2, 3]", "[4, 5]"]);
        assert_refused(x.layer_norm(Some(&y), None, 0.1), &["[3]", "[4, 5]"]);
        let wrong = x.with_grad()?;
        let output = x.clone().with_rule(&wrong, [&y], |_, [y]| Ok(y.clone()));
        assert_refused(output.sum()?.backward(), &["[2, 3]", "[4, 5]"]);
        Ok(())
    });
}

#[test]
fn axes_and_sizes() {
    on_devices(&["cpu"], |client| {
        let x = Tensor::ones(client, DType::F32, &[2, 3])?;
        let indices = x.cast(DType::U32)?;
        let results = [
            x.sum_axis(2),
            x.softmax(2),
            x.log_softmax(2),
            x.transpose(0, 2),
            x.permute(&[0, 0]),
            x.slice(0, 1..3),
            x.flatten(1..3),
            x.squeeze(0),
            x.unsqueeze(3),
            x.reshape(&[usize::MAX, 2]),
            x.gather(2, &indices),
            x.index_select(2, &indices),
            Tensor::cat(&[&x], 2),
        ];
        results.into_iter().for_each(|result| assert_refused(result, &["[2, 3]"]));
        assert_refused(x.item::<f32>(), &["6 elements"]);
        assert_refused(Tensor::cat(&[], 0), &["empty"]);
        assert_refused(x.slice(0, ..0)?.gather(0, &indices), &["empty axis"]);
        assert_refused(Tensor::upload(client, &[1, 2, 3], &[2, 2]), &["[2, 2]", "[3]"]);

        let long = Tensor::upload::<f32>(client, &[], &[usize::MAX, 0])?;
        assert_refused(Tensor::cat(&[&long, &long], 0), &["axis 0", "longer"]);
        let huge = Tensor::ones(client, DType::F32, &[1 << 40])?;
        assert_refused(Tensor::ones(client, DType::F32, &[1 << 40; 2]), &["more elements"]);
        assert_refused(
            huge.add(Tensor::ones(client, DType::F32, &[1 << 40, 1])?),
            &["more elements"],
        );
        Ok(())
    });
}

#[test]
fn types_numbers_and_devices() {
    on_devices(&["cpu"], |client| {
        let x = floats(client, &[1.0, 2.0])?;
        let (bytes, mask) = (x.cast(DType::U8)?, x.greater_than(0)?);
        assert_refused(x.add(x.cast(DType::F16)?), &["f32 [2]", "f16 [2]"]);
        assert_refused(x.download::<i32>(), &["f32", "i32"]);
        assert_refused(bytes.exp(), &["u8", "floats"]);
        assert_refused(bytes.with_grad(), &["u8", "floats"]);
        assert_refused(bytes.mul(0.5), &["u8", "0.5"]);
        assert_refused(bytes.add(256), &["u8", "256"]);
        assert_refused(bytes.greater_than(-1), &["u8", "-1"]);
        assert_refused(Tensor::full(client, DType::U64, &[], 2f64.powi(64)), &["cannot hold"]);
        assert_refused(bytes.equal(f32::NAN), &["u8", "NaN"]);
        assert_refused(Tensor::arange(client, DType::I8, 0..129), &["i8", "128"]);
        assert_refused(x.clamp(2, 1), &["2..=1"]);
        assert_refused(mask.add(&mask), &["bool"]);
        assert_refused(x.select(&x, 0), &["f32", "bool"]);
        assert_refused(x.and(&x), &["f32", "bool"]);
        assert_refused(x.gather(0, &x), &["f32", "integers"]);

        let elsewhere = floats(&cubecl::client("cpu-check")?, &[1.0, 2.0])?;
        assert_refused(x.add(&elsewhere), &["cpu-check", "to_client"]);
        assert_refused(x.matmul(&elsewhere), &["cpu-check", "to_client"]);
        Ok(())
    });
}

#[test]
fn gradients_need_a_variable_and_one_element() {
    on_devices(&["cpu"], |client| {
        let x = floats(client, &[1.0, 2.0])?.with_grad()?;
        assert_refused(x.backward(), &["2 elements"]);
        assert_refused(x.detach().sum()?.backward(), &["with_grad"]);
        let y = x.exp()?;
        assert_refused(y.sum()?.backward()?.get(&y), &["with_grad"]);
        Ok(())
    });
}

#[test]
fn an_index_out_of_range_is_a_kernel_panic_that_names_it() {
    each_device(|client| {
        let x = floats(client, &[1.0, 2.0, 3.0])?;
        let mut cases = vec![(DType::I32, 3), (DType::I8, -1), (DType::U32, u32::MAX.into())];
        if client.supports(Feature::Int64) {
            cases.push((DType::I64, 1i64 << 32));
        }
        for (dtype, index) in cases {
            let indices = Tensor::full(client, dtype, &[3], index)?;
            for scatters in [false, true] {
                let y =
                    if scatters { x.scatter_add(0, &indices, &x) } else { x.gather(0, &indices) };
                let error = read(&y?).unwrap_err().to_string();
                let expected = format!("the index is {index}, but the axis has size 3");
                assert!(error.contains(&expected), "{error}");
            }
        }
        assert_holds(x.sum(), &[], &[6.0]);
        Ok(())
    });
}

#[test]
fn a_finite_number_does_not_become_infinite() {
    each_device(|client| {
        for (dtype, too_large) in [
            (DType::E4M3, 449.0),
            (DType::E5M2, 6e4),
            (DType::F16, 1e9),
            (DType::BF16, 3.4e38),
            (DType::F32, 1e39),
        ] {
            let x = tensor(client, dtype, &[1.0, 2.0], &[2])?;
            let mask = x.equal(1)?;
            let results = [
                x.mask_fill(&mask, -too_large),
                mask.select(&x, too_large),
                x.add(too_large),
                too_large - &x,
                x.clamp(0.0, too_large),
                x.less_than(too_large),
                Tensor::full(client, dtype, &[], too_large),
            ];
            results.into_iter().for_each(|it| assert_refused(it, &[dtype.name(), "cannot hold"]));
            let hidden = x.mask_fill(&mask, f32::NEG_INFINITY)?;
            assert_holds(hidden.softmax(0), &[2], &[0.0, 1.0]);
        }
        assert_holds(Tensor::full(client, DType::F16, &[], 65_519), &[], &[65_504.0]);
        assert_refused(Tensor::full(client, DType::F16, &[], 65_520), &["65520", "65504"]);
        assert_refused(Tensor::arange(client, DType::F16, 0..70_000), &["69999"]);
        Ok(())
    });
}

#[test]
fn a_sum_that_its_type_cannot_hold_is_a_kernel_panic() {
    each_device(|client| {
        let x = Tensor::full(client, DType::I32, &[4], 1 << 30)?;
        let error = read(&x.sum()?).unwrap_err().to_string();
        assert!(error.contains("`dtype`") && error.contains("cast"), "{error}");
        assert_holds(x.mean(), &[], &[2f64.powi(30)]);
        Ok(())
    });
}
