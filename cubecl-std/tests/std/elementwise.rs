//! Maps, zips, comparisons and users' own elementwise kernels.

use cubecl::prelude::*;
use cubecl::std::layout::{View, ViewMut};
use cubecl::std::testing::{Input, Rng, Sample, Tolerance, assert_close, download_f64, offsets};
use cubecl::std::*;
use cubecl::{Error, Result};

use crate::cases::{assert_refused, dtypes, for_cases, is_number, random_shape};
use common::each_device;

#[cube(operation(Softsign: FloatUnary))]
fn softsign<F: Float>(x: F) -> F {
    x / (x.abs() + F::ONE)
}

#[cube(operation(LowBits: IntUnary))]
fn low_bits<I: Int>(x: Line<I>) -> Line<I> {
    x & I::from_int(3)
}

#[cube(operation(Xor: IntBinary))]
fn xor<I: Int>(a: I, b: I) -> I {
    a ^ b
}

#[cube(launch)]
#[derive(Clone, Copy)]
struct ScaleAndAdd {
    scale: u32,
}

#[cube]
impl NumericBinary for ScaleAndAdd {
    fn apply<N: Numeric>(&self, a: Line<N>, b: Line<N>) -> Line<N> {
        a * N::cast_from(self.scale) + b
    }
}

#[cube(launch)]
struct LookUp<'a> {
    table: &'a [u32],
}

#[cube]
impl<'a> IntUnary for LookUp<'a> {
    fn apply<I: Int>(&self, x: Line<I>) -> Line<I> {
        x.map(|index| I::cast_from(self.table[usize::cast_from(index)]))
    }
}

/// An input that broadcasts to a shape, and its values when it has.
fn broadcasting(
    client: &ComputeClient,
    rng: &mut Rng,
    dtype: DType,
    shape: &[usize],
) -> Result<(TensorHandle, Vec<f64>)> {
    let own = shape[rng.pick(&[0, 0, 1]).min(shape.len())..].iter();
    let own = Vec::from_iter(own.map(|&size| rng.pick(&[size, size, 1])));
    let Sample { tensor, .. } =
        Input::new(dtype, &own).seed(rng.bits()).scrambled().upload(client)?;
    let values = download_f64(client, &tensor.broadcast(shape)?)?;
    Ok((tensor, values))
}

#[test]
fn maps_of_floats_and_integers() {
    for_cases(8, |client, rng| {
        let dtype = rng.pick(&dtypes(client, is_number));
        let input = Input::new(dtype, &random_shape(rng, 3000)).seed(rng.bits());
        let mut input = input.scrambled().upload(client)?;
        let (output, reference): (_, fn(&f64) -> f64) = if dtype.is_float() {
            let output = map(client, &input.tensor, Softsign)?;
            map_in_place(client, &mut input.tensor, Softsign)?;
            (output, |x| x / (x.abs() + 1.0))
        } else {
            let output = map(client, &input.tensor, LowBits)?;
            map_in_place(client, &mut input.tensor, LowBits)?;
            (output, |x| x.rem_euclid(4.0))
        };
        let expected = Vec::from_iter(input.values.iter().map(reference));
        assert_close(&download_f64(client, &output)?, &expected, Tolerance::of(dtype));
        assert_close(&input.download(client)?, &expected, Tolerance::of(dtype));
        Ok(())
    });
}

#[test]
fn zips_broadcast() {
    for_cases(10, |client, rng| {
        let (dtype, shape) = (rng.pick(&dtypes(client, is_number)), random_shape(rng, 3000));
        let input = Input::new(dtype, &shape).scrambled();
        let mut a = input.clone().seed(rng.bits()).upload(client)?;
        let (b, b_values) = broadcasting(client, rng, dtype, &shape)?;
        let scale = rng.pick(&[2, 4]);
        let mut output = input.seed(rng.bits()).poisoned().upload(client)?;
        if rng.pick(&[true, false]) {
            zip_into(client, &a.tensor, &b, &mut output.tensor, ScaleAndAdd { scale })?;
        } else {
            zip_in_place(client, &mut a.tensor, &b, ScaleAndAdd { scale })?;
            output = a.clone();
        }
        let expected = a.values.iter().zip(b_values).map(|(a, b)| a * f64::from(scale) + b);
        assert_close(&output.download(client)?, &Vec::from_iter(expected), Tolerance::of(dtype));
        Ok(())
    });
}

#[test]
fn long_tensors_with_odd_ends() {
    each_device(|client| {
        let a = Input::new(DType::I32, &[129, 131]).offset(3).upload(client)?;
        let row = Input::new(DType::I32, &[131]).seed(1).upload(client)?;
        let mut output = Input::new(DType::I32, &[129, 131]).offset(3).poisoned().upload(client)?;
        zip_into(client, &a.tensor, &row.tensor, &mut output.tensor, ops::Sub)?;
        let expected = a.values.iter().zip(row.values.iter().cycle()).map(|(a, b)| a - b);
        assert_close(&output.download(client)?, &Vec::from_iter(expected), Tolerance::EXACT);
        Ok(())
    });
}

#[test]
fn a_large_transposed_input() {
    each_device(|client| {
        let mut a = Input::new(DType::I16, &[512, 520]).upload(client)?;
        let b = Input::new(DType::I16, &[512, 520]).strides(&[1, 512]).seed(1).upload(client)?;
        zip_in_place(client, &mut a.tensor, &b.tensor, ops::Sub)?;
        let expected = Vec::from_iter(a.values.iter().zip(&b.values).map(|(a, b)| a - b));
        assert_close(&a.download(client)?, &expected, Tolerance::EXACT);
        Ok(())
    });
}

#[test]
fn an_operation_can_hold_a_buffer() {
    each_device(|client| {
        let table = client.upload(&[10u32, 20, 30])?;
        let indices = TensorHandle::upload(client, &[2u8, 0, 1, 2], &[4])?;
        let found = map(client, &indices, LookUpLaunch { table: &table })?;
        assert_eq!(download::<u8>(client, &found)?, [30, 10, 20, 30]);
        Ok(())
    });
}

#[test]
fn comparisons_and_extremes_treat_nan_as_documented() {
    const NAN: f32 = f32::NAN;
    each_device(|client| {
        let a = TensorHandle::upload(client, &[1.0, 2.0, 3.0, NAN], &[4])?;
        let two = full(client, DType::F32, &[], 2)?;
        for (comparison, expected) in [
            (Comparison::Equal, [0, 1, 0, 0]),
            (Comparison::NotEqual, [1, 0, 1, 1]),
            (Comparison::Less, [1, 0, 0, 0]),
            (Comparison::LessEqual, [1, 1, 0, 0]),
            (Comparison::Greater, [0, 0, 1, 0]),
            (Comparison::GreaterEqual, [0, 1, 1, 0]),
        ] {
            let mask = compare(client, &a, &two, comparison)?;
            assert_eq!(download::<bool>(client, &mask)?, expected.map(|bit| bit == 1));
        }
        let expect = |tensor, [a, b, c]: [f64; 3]| {
            let values = download_f64(client, &tensor).unwrap();
            assert_close(&values, &[a, b, c, f64::NAN], Tolerance::EXACT);
        };
        expect(zip(client, &a, &two, ops::Min)?, [1.0, 2.0, 2.0]);
        expect(zip(client, &two, &a, ops::Max)?, [2.0, 2.0, 3.0]);
        expect(zip(client, &a, &two, ops::Div)?, [0.5, 1.0, 1.5]);
        Ok(())
    });
}

#[test]
fn a_mask_selects_the_greater() {
    for_cases(4, |client, rng| {
        let (dtype, shape) = (rng.pick(&dtypes(client, |_| true)), random_shape(rng, 2000));
        let a = Input::new(dtype, &shape).seed(rng.bits()).scrambled().upload(client)?;
        let (b, b_values) = broadcasting(client, rng, dtype, &shape)?;
        let mask = compare(client, &a.tensor, &b, Comparison::Greater)?;
        let greater = mask_select(client, &mask, &a.tensor, &b)?;
        let expected = Vec::from_iter(a.values.iter().zip(b_values).map(|(a, b)| a.max(b)));
        assert_close(&download_f64(client, &greater)?, &expected, Tolerance::EXACT);
        Ok(())
    });
}

#[cube(launch)]
fn add_index(input: View<'_, i16>, mut output: ViewMut<'_, i32>, start: usize) {
    if ABSOLUTE_POS < output.len() {
        let first = start + ABSOLUTE_POS * output.line_size();
        let indices = Line::from_fn(output.line_size(), |lane| (first + lane) as i32);
        output.write(ABSOLUTE_POS, input.read(ABSOLUTE_POS).cast::<i32>() + indices);
    }
}

#[test]
fn a_users_kernel_runs_under_any_plan() {
    for_cases(8, |client, rng| {
        let shape = random_shape(rng, 2000);
        let (input, values) = broadcasting(client, rng, DType::I16, &shape)?;
        let output = Input::new(DType::I32, &shape).seed(rng.bits());
        let mut output = output.scrambled().poisoned().upload(client)?;
        let plan = Elementwise::new().in_order(true).line_width(rng.pick(&[1, 2, 3, 4, 8, 16]));
        plan.units_per_cube(rng.pick(&[7, 64])).run(
            client,
            &[&input],
            &mut output.tensor,
            |pass| {
                let (input, output) = (pass.inputs[0].view(), pass.output.view_mut());
                add_index::launch(client, pass.grid, input, output, pass.start)
            },
        )?;
        let expected =
            Vec::from_iter(values.iter().zip(0..).map(|(x, index)| x + f64::from(index)));
        assert_close(&output.download(client)?, &expected, Tolerance::EXACT);
        Ok(())
    });
}

#[test]
fn layouts_and_divisors_agree_with_plain_arithmetic() {
    let rng = &mut Rng::new(0);
    for _ in 0..2000 {
        let most = rng.pick(&[i32::MAX as usize, 1 << 40]);
        let [value, dividend] = [(); 2].map(|()| most >> rng.below(31));
        let value = rng.pick(&[value, value / 2 + 1, value / 3 + 1]);
        for dividend in [dividend, most, most / value * value - 1, rng.below(most)] {
            let result = layout::Divisor::new(value, most).div_rem(dividend);
            assert_eq!(result, (dividend / value, dividend % value), "{dividend} / {value}");
        }
    }
    for _ in 0..200 {
        let shape = random_shape(rng, 500);
        let strides = Vec::from_iter(shape.iter().map(|_| rng.pick(&[0, 1, 2, 4, 16, 1 << 33])));
        let (layout, expected) = (layout::Layout::new(&shape, &strides), offsets(&shape, &strides));
        assert!((0..expected.len()).map(|index| layout.offset(index)).eq(expected));
    }
}

#[test]
fn bad_operands_are_refused_and_write_nothing() {
    each_device(|client| {
        let zeros = |dtype, shape: &[usize]| TensorHandle::zeros(client, dtype, shape);
        let sample = Input::new(DType::F32, &[2, 3]).upload(client)?;
        let (mut a, ints) = (sample.tensor.clone(), zeros(DType::I32, &[2, 3])?);
        assert_refused(map(client, &ints, Softsign), &["i32", "floats"]);
        assert_refused(map_in_place(client, &mut a, LowBits), &["f32", "integers"]);
        assert_refused(zip(client, &a, &a, Xor), &["f32", "integers"]);
        let bools = zeros(DType::Bool, &[0])?;
        assert_refused(zip(client, &bools, &bools, ops::Add), &["bool"]);
        assert_refused(zip_in_place(client, &mut a, &ints, ops::Add), &["`b`", "i32", "f32"]);
        let wide = zeros(DType::F32, &[4, 2, 3])?;
        assert_refused(zip_in_place(client, &mut a, &wide, ops::Add), &["[4, 2, 3]", "[2, 3]"]);
        assert_refused(zip(client, &a, &a.transpose(0, 1)?, ops::Mul), &["[2, 3]", "[3, 2]"]);
        assert_refused(map_into(client, &sample.tensor, &mut a, Softsign), &["overlaps"]);
        assert_refused(compare_into(client, &ints, &ints, &mut a, Comparison::Less), &["bool"]);
        assert_refused(mask_select(client, &ints, &a, &a), &["`mask`", "bool"]);
        let too_wide = Elementwise::new().line_width(17).run(client, &[], &mut a, |_| Ok(()));
        assert_refused(too_wide, &["17"]);
        assert_eq!(sample.download(client)?, sample.values);

        zip(client, &ints, &ints, ops::Div)?;
        assert!(matches!(client.sync(), Err(Error::KernelPanic(_))));
        Ok(())
    });
}
