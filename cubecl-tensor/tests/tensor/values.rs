//! Forward values, against the host.

use cubecl::random::{Generator, random_normal, random_uniform};
use cubecl::std::testing::{Distribution, Input, Rng, Tolerance, assert_close, offsets};
use cubecl::tensor::Tensor;
use cubecl::{ComputeClient, DType, Feature, Result, TensorHandle, f16};

use crate::{assert_holds, floats, read, tensor};
use common::each_device;

/// `[[1, 5, 3], [6, 2, 6]]`
fn matrix(client: &ComputeClient, dtype: DType) -> Result<Tensor> {
    tensor(client, dtype, &[1.0, 5.0, 3.0, 6.0, 2.0, 6.0], &[2, 3])
}

fn has(client: &ComputeClient, dtype: DType) -> bool {
    dtype.size() < 8
        || client.supports(if dtype.is_int() { Feature::Int64 } else { Feature::Float64 })
}

#[test]
fn casts_to_8_bit_floats_round_and_saturate_even_when_fused() {
    each_device(|client| {
        let x = floats(client, &[0.3, -1e9, 17.0, f64::INFINITY])?;
        for (dtype, expected) in [
            (DType::E4M3, [0.3125, -448.0, 16.0, 448.0]),
            (DType::E5M2, [0.3125, -57344.0, 16.0, f64::INFINITY]),
        ] {
            assert_holds(x.cast(dtype)?.cast(DType::F32), &[4], &expected);
            assert_holds(x.cast(dtype), &[4], &expected);
            // In the type itself a sum of ones would stop at 16 or 8.
            let sum = Tensor::ones(client, dtype, &[96])?.sum()?;
            assert_holds(sum.mul(1.3), &[], &[128.0]);
        }
        Ok(())
    });
}

#[test]
fn a_product_of_8_bit_floats_has_gradients() {
    each_device(|client| {
        let (x, weight) =
            (matrix(client, DType::E4M3)?.with_grad()?, matrix(client, DType::E4M3)?.with_grad()?);
        for product in [x.linear(&weight, None)?, x.matmul(&weight.transpose(0, 1)?)?] {
            let gradients = product.sum()?.backward()?;
            assert_holds(gradients.get(&x), &[2, 3], &[7.0, 7.0, 9.0, 7.0, 7.0, 9.0]);
            assert_holds(gradients.get(&weight), &[2, 3], &[7.0, 7.0, 9.0, 7.0, 7.0, 9.0]);
            assert_holds(Ok(product), &[2, 2], &[35.0, 34.0, 34.0, 76.0]);
        }
        Ok(())
    });
}

#[test]
fn creation() {
    each_device(|client| {
        assert_holds(Tensor::upload(client, &[true, false], &[2, 1]), &[2, 1], &[1.0, 0.0]);
        assert_holds(Tensor::full(client, DType::I8, &[2], -128), &[2], &[-128.0; 2]);
        assert_holds(Tensor::zeros(client, DType::BF16, &[]), &[], &[0.0]);
        assert_holds(Tensor::ones(client, DType::Bool, &[3]), &[3], &[1.0; 3]);
        assert_holds(Tensor::arange(client, DType::F32, -2..2), &[4], &[-2.0, -1.0, 0.0, 1.0]);
        assert_holds(Tensor::arange(client, DType::U8, 254..256), &[2], &[254.0, 255.0]);
        assert_holds(Tensor::arange(client, DType::I32, 3..3), &[0], &[]);
        let past_i32 = Tensor::arange(client, DType::U32, (1 << 31) - 1..(1 << 31) + 1)?;
        assert_eq!(past_i32.download::<u32>()?, [(1 << 31) - 1, 1 << 31]);
        if has(client, DType::I64) {
            let large = Tensor::arange(client, DType::I64, i64::MAX - 2..i64::MAX)?;
            assert_eq!(large.add(1)?.download::<i64>()?, [i64::MAX - 1, i64::MAX]);
        }

        let (ours, theirs) = (&mut Generator::new(7), &mut Generator::new(7));
        let values = |handle| read(&Tensor::from_handle(client, handle));
        let uniform = values(random_uniform(client, theirs, DType::F32, &[5], 2.0, 3.0)?)?;
        let normal = values(random_normal(client, theirs, DType::F32, &[5], 1.0, 4.0)?)?;
        assert_holds(Tensor::uniform(client, ours, DType::F32, &[5], 2.0, 3.0), &[5], &uniform);
        assert_holds(Tensor::normal(client, ours, DType::F32, &[5], 1.0, 4.0), &[5], &normal);
        Ok(())
    });
}

#[test]
fn functions_of_floats() {
    type Pair = (fn(&Tensor) -> Result<Tensor>, fn(f64) -> f64);
    let functions: [Pair; _] = [
        (Tensor::neg, |x| -x),
        (Tensor::abs, f64::abs),
        (Tensor::exp, f64::exp),
        (Tensor::ln, f64::ln),
        (Tensor::sqrt, f64::sqrt),
        (Tensor::erf, libm::erf),
        (Tensor::sin, f64::sin),
        (Tensor::cos, f64::cos),
        (Tensor::tanh, f64::tanh),
        (Tensor::gelu, |x| x * (1.0 + libm::erf(x / 2f64.sqrt())) / 2.0),
        (Tensor::relu, |x| x.clamp(0.0, f64::INFINITY)),
        (|x| x.powf(3), |x| x.powi(3)),
        (|x| x.clamp(-0.5, 1.0), |x| x.clamp(-0.5, 1.0)),
        (|x| x.add(2)?.mul(0.3)?.sub(1u8)?.div(4.0f32), |x| ((x + 2.0) * 0.3 - 1.0) / 4.0),
        (|x| 1.0 - (2.0 / x)?, |x| 1.0 - 2.0 / x),
    ];
    let values = [-3.0, -0.25, 0.0, 0.75, 2.5, f64::NAN];
    each_device(|client| {
        let x = floats(client, &values)?;
        for (ours, theirs) in functions {
            assert_close(
                &read(&ours(&x)?)?,
                &values.map(theirs),
                Tolerance::of(DType::F32).times(8.0),
            );
        }
        Ok(())
    });
}

#[test]
fn arithmetic_and_comparisons_broadcast_in_each_kind_of_type() {
    each_device(|client| {
        for dtype in [DType::F32, DType::F16, DType::I32, DType::U8] {
            let (x, y) = (matrix(client, dtype)?, tensor(client, dtype, &[1.0, 2.0], &[2, 1])?);
            let check =
                |result, values: [u8; 6]| assert_holds(result, &[2, 3], &values.map(f64::from));
            check(&x + &y, [2, 6, 4, 8, 4, 8]);
            check(&x - &y, [0, 4, 2, 4, 0, 4]);
            check(&y * &x, [1, 5, 3, 12, 4, 12]);
            check(&x / &y, [1, 5, 3, 3, 1, 3]);
            check(x.clamp(2, 5), [2, 5, 3, 5, 2, 5]);
            check(x.equal(&y), [1, 0, 0, 0, 1, 0]);
            check(x.not_equal(6), [1, 1, 1, 0, 1, 0]);
            check(x.greater_than(3), [0, 1, 0, 1, 0, 1]);
            check(x.greater_equal(3), [0, 1, 1, 1, 0, 1]);
            check(x.less_than(3), [1, 0, 0, 0, 1, 0]);
            check(x.less_equal(3), [1, 0, 1, 0, 1, 0]);
            check(x.greater_than(2)?.select(&y, &x), [1, 1, 1, 2, 2, 2]);
            check(x.mask_fill(&y.equal(2)?, 9), [1, 5, 3, 9, 9, 9]);
        }
        Ok(())
    });
}

#[test]
fn integers_masks_and_casts() {
    each_device(|client| {
        let x = Tensor::upload(client, &[-7, i32::MIN, 0], &[3])?;
        assert_eq!(x.div(2)?.download::<i32>()?, [-3, i32::MIN / 2, 0]);
        assert_eq!(x.neg()?.download::<i32>()?, [7, i32::MIN, 0]);
        assert_eq!(x.cast(DType::Bool)?.download::<bool>()?, [true, true, false]);
        let truncated = floats(client, &[-1.9, 300.0])?.cast(DType::I8)?;
        assert_eq!(truncated.download::<i8>()?, [-1, 127]);

        let a = Tensor::upload(client, &[false, true], &[2, 1])?;
        let b = Tensor::upload(client, &[false, true], &[2])?;
        assert_holds(a.and(&b), &[2, 2], &[0.0, 0.0, 0.0, 1.0]);
        assert_holds(a.or(&b)?.not(), &[2, 2], &[1.0, 0.0, 0.0, 0.0]);
        assert_eq!(a.or(&b)?.sum()?.item::<u32>()?, 3);
        Ok(())
    });
}

#[test]
fn tails_are_accurate_and_so_are_their_slopes() {
    let below = |x: f64| libm::erfc(-x / 2f64.sqrt()) / 2.0;
    let density = |x: f64| (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt();
    let values = [-12.0, -9.0, -6.0, -5.5, -4.0, 6.0, 12.0];
    let close = |ours: &Tensor, theirs: [f64; 7]| {
        read(ours).map(|ours| assert_close(&ours, &theirs, Tolerance::new(0.0, 2e-5)))
    };
    each_device(|client| {
        let x = floats(client, &values)?.with_grad()?;
        let slopes = |y: Tensor| y.sum()?.backward()?.get(&x);
        close(&x.gelu()?, values.map(|x| x * below(x)))?;
        close(&slopes(x.gelu()?)?, values.map(|x| below(x) + x * density(x)))?;
        close(&slopes(x.tanh()?)?, values.map(|x| x.cosh().powi(-2)))?;

        let ends = floats(client, &[f64::NEG_INFINITY, f64::INFINITY])?.with_grad()?;
        assert_holds(ends.gelu(), &[2], &[0.0, f64::INFINITY]);
        assert_holds(ends.gelu()?.sum()?.backward()?.get(&ends), &[2], &[0.0, 1.0]);
        Ok(())
    });
}

#[test]
fn each_step_of_half_floats_rounds() {
    each_device(|client| {
        let x = tensor(client, DType::F16, &[1.0, 300.0], &[2])?;
        assert_holds(x.add(4096)?.sub(4096), &[2], &[0.0, 300.0]);
        let square = x.mul(&x)?;
        for _ in 0..2 {
            assert_holds(square.div(&x), &[2], &[1.0, f64::INFINITY]);
        }
        assert_holds(x.mul(100)?.mul(2f64.powi(-26))?.greater_than(0), &[2], &[1.0, 1.0]);
        let tenth = Tensor::upload(client, &[f16::from_f32(0.1)], &[])?;
        assert!(tenth.equal(0.1)?.item::<bool>()?);
        Ok(())
    });
}

#[test]
fn reductions_and_normalisations() {
    each_device(|client| {
        for dtype in [DType::F32, DType::I32] {
            let x = matrix(client, dtype)?;
            assert_holds(x.sum(), &[], &[23.0]);
            assert_holds(x.sum_axis(0), &[1, 3], &[7.0, 7.0, 9.0]);
            assert_holds(x.slice(1, 1..)?.mean(), &[], &[4.0]);
            assert_holds(x.mean_axis(0), &[1, 3], &[3.5, 3.5, 4.5]);
            assert_holds(x.max()? - x.min()?, &[], &[5.0]);
            assert_holds(x.max_axis(1)? - x.min_axis(1)?, &[2, 1], &[4.0, 4.0]);
            assert_holds(x.argmax()? + x.argmin()?, &[], &[3.0]);
            assert_holds(x.argmax_axis(1), &[2, 1], &[1.0, 0.0]);
            assert_holds(x.argmin_axis(1), &[2, 1], &[0.0, 1.0]);
        }

        let close = |ours: Result<Tensor>, theirs: &[f64]| {
            assert_close(&read(&ours.unwrap()).unwrap(), theirs, Tolerance::new(1e-6, 1e-6));
        };
        let (x, third) = (floats(client, &[0.0, 2f64.ln(), -200.0])?, 1.0 / 3f64);
        close(x.softmax(0), &[third, 2.0 * third, 0.0]);
        close(x.log_softmax(0), &[third.ln(), (2.0 * third).ln(), third.ln() - 200.0]);
        for offset in [-1e9, 1e4, 1e30] {
            close(floats(client, &[offset; 2])?.log_softmax(0), &[-2f64.ln(); 2]);
        }
        let masked = read(&floats(client, &[f64::NEG_INFINITY, 3.0])?.log_softmax(0)?)?;
        assert_eq!(masked, [f64::NEG_INFINITY, 0.0]);
        assert_holds(x.slice(0, ..0)?.log_softmax(0), &[0], &[]);
        let (x, weight) = (floats(client, &[1.0, 7.0])?, floats(client, &[2.0, 4.0])?);
        close(x.layer_norm(None, None, 7.0), &[-0.75, 0.75]);
        close(x.layer_norm(Some(&weight), Some(&x), 7.0), &[-0.5, 10.0]);
        Ok(())
    });
}

#[test]
fn products() {
    each_device(|client| {
        for dtype in [DType::F32, DType::F16, DType::I8] {
            let x = matrix(client, dtype)?;
            assert_holds(x.matmul(&x.transpose(0, 1)?), &[2, 2], &[35.0, 34.0, 34.0, 76.0]);
            let bias = tensor(client, dtype, &[1.0, 2.0], &[2])?;
            assert_holds(
                x.unsqueeze(1)?.linear(&x, Some(&bias)),
                &[2, 1, 2],
                &[36., 36., 35., 78.],
            );
        }
        Ok(())
    });
}

#[test]
fn views_share_memory_and_cat_joins() {
    each_device(|client| {
        let x = matrix(client, DType::F32)?;
        let views = [
            (x.reshape(&[3, 2])?, vec![3, 2], vec![1.0, 5.0, 3.0, 6.0, 2.0, 6.0]),
            (x.permute(&[1, 0])?.unsqueeze(1)?, vec![3, 1, 2], vec![1.0, 6.0, 5.0, 2.0, 3.0, 6.0]),
            (x.slice(1, 1..=1)?.squeeze(1)?, vec![2], vec![5.0, 2.0]),
            (x.slice(1, 2..)?.broadcast(&[2, 2])?, vec![2, 2], vec![3.0, 3.0, 6.0, 6.0]),
        ];
        for (view, shape, values) in views {
            assert!(view.handle()?.overlaps(x.handle()?));
            assert_holds(Ok(view), &shape, &values);
        }
        assert_holds(x.transpose(0, 1)?.flatten(..), &[6], &[1.0, 6.0, 5.0, 2.0, 3.0, 6.0]);
        assert_holds(x.max()?.flatten(..), &[1], &[6.0]);

        let (pending, empty) = (x.slice(1, ..1)?.neg()?, x.slice(1, 3..)?);
        let joined = Tensor::cat(&[&pending, &empty, &x], 1);
        assert_holds(joined, &[2, 4], &[-1.0, 1.0, 5.0, 3.0, -6.0, 6.0, 2.0, 6.0]);
        Ok(())
    });
}

/// For each index, the place in a contiguous table that it names.
fn places(table: &TensorHandle, axis: usize, indices: &Tensor) -> Result<Vec<usize>> {
    let stride = |axis: usize| table.shape()[axis + 1..].iter().product::<usize>();
    let others = Vec::from_iter((0..table.rank()).map(|it| stride(it) * usize::from(it != axis)));
    let rows = offsets(indices.shape(), &others).into_iter().zip(read(indices)?);
    Ok(rows.map(|(row, index)| row + index as usize * stride(axis)).collect())
}

#[test]
fn gather_and_scatter_add_take_any_layout_and_type() {
    use DType::*;

    each_device(|client| {
        let rng = &mut Rng::new(1);
        let dtypes = [F32, F16, BF16, F64, I8, U16, I32, U32, I64].into_iter().cycle().take(27);
        for dtype in dtypes.filter(|&dtype| has(client, dtype)) {
            let shape = Vec::from_iter((0..1 + rng.below(3)).map(|_| rng.pick(&[1, 3, 4, 8])));
            let axis = rng.below(shape.len());
            let mut smaller =
                Vec::from_iter(shape.iter().map(|&size| rng.pick(&[size, size, size / 2])));
            smaller[axis] = 1 + rng.below(9);
            let index_type = rng.pick(&[I32, U32, U8, if has(client, I64) { I64 } else { I16 }]);
            let mut upload = |dtype, shape: &[usize], high: usize, strides: Option<&[usize]>| {
                let input = Input::new(dtype, shape).seed(rng.bits()).scrambled();
                let input = strides.map_or(input.clone(), |strides| input.strides(strides));
                let input = input.distribution(Distribution::Integers(0, high as i64));
                Ok::<_, cubecl::Error>(Tensor::from_handle(client, input.upload(client)?.tensor))
            };
            let (table, values) =
                (upload(dtype, &shape, 9, None)?, upload(dtype, &smaller, 9, None)?);
            let along = Vec::from_iter((0..shape.len()).map(|it| usize::from(it == axis)));
            for strides in [None, Some(&along[..])] {
                let indices = upload(index_type, &smaller, shape[axis] - 1, strides)?;
                let (places, mut cells) = (places(table.handle()?, axis, &indices)?, read(&table)?);
                let gathered = Vec::from_iter(places.iter().map(|&place| cells[place]));
                assert_holds(table.gather(axis, &indices), &smaller, &gathered);
                places.iter().zip(read(&values)?).for_each(|(&place, value)| cells[place] += value);
                assert_holds(table.scatter_add(axis, &indices, &values), &shape, &cells);
            }
        }
        Ok(())
    });
}

#[test]
fn index_select_looks_up_rows_and_columns() {
    each_device(|client| {
        let indices = Tensor::upload(client, &[2u32, 0, 2], &[3, 1])?;
        let rows = Vec::from_iter((32..48).chain(0..16).chain(32..48).map(f64::from));
        for dtype in [DType::F32, DType::F16, DType::U8] {
            let table = Tensor::arange(client, dtype, 0..48)?.reshape(&[3, 16])?;
            assert_holds(table.index_select(0, &indices), &[3, 1, 16], &rows);
        }
        let x = matrix(client, DType::F32)?;
        assert_holds(x.index_select(1, &indices), &[2, 3, 1], &[3.0, 1.0, 3.0, 6.0, 6.0, 6.0]);
        assert_holds(x.index_select(1, &indices.max()?), &[2], &[3.0, 6.0]);
        assert_holds(x.index_select(0, &indices.slice(0, ..0)?), &[0, 1, 3], &[]);
        assert_holds(x.greater_than(4)?.index_select(1, &indices.min()?), &[2], &[0.0, 1.0]);
        Ok(())
    });
}
