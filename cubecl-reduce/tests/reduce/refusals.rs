//! Bad input is an error that names the values, and nothing is written.

use cubecl::reduce::{Normalize, Op, Reduce, Strategy, Tuning, reduce, reduce_all, softmax};
use cubecl::std::testing::Input;
use cubecl::{DType, Error, TensorHandle};

use crate::cases::assert_refused;
use common::each_device;

#[test]
fn a_reduction_refuses_bad_arguments() {
    each_device(|client| {
        let zeros = |dtype, shape: &[usize]| TensorHandle::zeros(client, dtype, shape);
        let input = zeros(DType::F32, &[2, 300])?;
        assert_refused(reduce(client, &input, Op::Sum, &[2]), &["[2, 300]", "axis 2"]);
        assert_refused(reduce(client, &input, Op::Sum, &[1, 0, 1]), &["axis 1 twice"]);
        for (op, dtype) in
            [(Op::Sum, DType::I32), (Op::ArgMax, DType::F32), (Op::ArgMin, DType::U8)]
        {
            let result = Reduce::new(op).dtype(dtype).run(client, &input);
            assert_refused(result, &[&format!("{op:?} of 600 f32"), dtype.name()]);
        }

        let rows = Reduce::new(Op::Sum).axes(&[1]);
        let into = |mut output| rows.run_into(client, &input, &mut output);
        assert_refused(into(zeros(DType::F32, &[2, 1])?), &["[2, 1]", "[2]"]);
        assert_refused(into(zeros(DType::F16, &[2])?), &["f16", "f32"]);
        assert_refused(into(zeros(DType::F32, &[1])?.broadcast(&[2])?), &["overlaps itself"]);
        assert_refused(into(input.as_strided(&[2], &[1], 7)?), &["overlaps an input", "offset 7"]);

        let mut output = Input::new(DType::F32, &[2]).upload(client)?;
        let tuning = Tuning::new();
        for (tuning, parts) in [
            (tuning.units_per_cube(48), ["units_per_cube", "48"]),
            (tuning.units_per_output(1 << 20), ["units_per_output", "1048576"]),
            (tuning.max_line_width(3), ["max_line_width", "3 is not"]),
            (tuning.loads(0), ["loads", "0 is not"]),
            (tuning.outputs_per_unit(17), ["outputs_per_unit", "17"]),
            (tuning.cubes_per_output(0), ["cubes_per_output", "0 is not"]),
        ] {
            let tuned = rows.clone().strategy(Strategy::Tuned(tuning));
            assert_refused(tuned.run_into(client, &input, &mut output.tensor), &parts);
        }
        assert_eq!(output.download(client)?, output.values);

        let endless = zeros(DType::F32, &[1])?.broadcast(&[usize::MAX])?;
        let error = reduce_all(client, &endless, Op::Sum).unwrap_err();
        assert!(matches!(error, Error::LimitExceeded { .. }), "{error}");
        Ok(())
    });
}

#[test]
fn a_normalisation_refuses_bad_arguments() {
    each_device(|client| {
        let zeros = |dtype, shape: &[usize]| TensorHandle::zeros(client, dtype, shape);
        let (input, row) = (zeros(DType::F32, &[2, 3])?, zeros(DType::F32, &[3])?);
        assert_refused(softmax(client, &input, 2), &["axis 2"]);
        assert_refused(Normalize::softmax().run_with_deviations(client, &input), &["softmax"]);
        assert_refused(softmax(client, &zeros(DType::I32, &[3])?, 0), &["i32", "floats"]);

        let mut output = Input::new(DType::F32, &[2, 3]).upload(client)?;
        let (norm, half) = (Normalize::layer_norm(1e-5), zeros(DType::F16, &[3])?);
        let own_row = output.tensor.as_strided(&[3], &[1], 0)?;
        for (normalize, parts) in [
            (Normalize::layer_norm(-1.0), ["epsilon", "-1"]),
            (Normalize::layer_norm(1e39), ["epsilon", "f32"]),
            (Normalize::rms_norm(f64::NAN), ["epsilon", "NaN"]),
            (norm.weight(&row).axis(0), ["weight", "must be [2]"]),
            (norm.weight(&row).bias(&half), ["bias", "f16"]),
            (norm.bias(&own_row), ["output", "overlaps an input"]),
        ] {
            assert_refused(normalize.run_into(client, &input, &mut output.tensor), &parts);
        }
        assert_refused(norm.run_into(client, &input, &mut input.clone()), &["overlaps an input"]);
        assert_refused(norm.run_into(client, &input, &mut row.clone()), &["[3]", "[2, 3]"]);
        assert_eq!(output.download(client)?, output.values);
        Ok(())
    });
}
