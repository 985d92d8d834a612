//! Empty axes, NaN, ties, and the limits of types and devices.

use cubecl::reduce::{Op, Reduce, Strategy, Tuning, reduce, reduce_all};
use cubecl::std::testing::{Tolerance, assert_close, download_f64, upload_f64};
use cubecl::{BackendKind, ComputeClient, DType, Feature, Result, TensorHandle};

use crate::cases::assert_refused;
use common::{each_device, note};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

#[track_caller]
fn assert_holds(client: &ComputeClient, tensor: Result<TensorHandle>, expected: &[f64]) {
    assert_close(&download_f64(client, &tensor.unwrap()).unwrap(), expected, Tolerance::EXACT);
}

#[test]
fn an_empty_axis_gives_the_identity_or_an_error() {
    each_device(|client| {
        let input = TensorHandle::empty(client, DType::F32, &[3, 0])?;
        let variance = Op::Variance { correction: 1 };
        for (op, expected) in [
            (Op::Sum, 0.0),
            (Op::Product, 1.0),
            (Op::Mean, NAN),
            (Op::Any, 0.0),
            (Op::All, 1.0),
            (variance, NAN),
            (Op::LogSumExp, -INF),
        ] {
            assert_holds(client, reduce(client, &input, op, &[1]), &[expected; 3]);
        }
        for op in [Op::Min, Op::Max, Op::MaxAbs, Op::ArgMin, Op::ArgMax] {
            assert_refused(reduce(client, &input, op, &[1]), &["0 elements", &format!("{op:?}")]);
            assert_eq!(reduce(client, &input, op, &[0])?.shape(), [0]);
        }
        Ok(())
    });
}

#[test]
fn nan_wins_and_ties_go_to_the_first_under_every_plan() {
    let shared = Tuning::new().max_line_width(1).units_per_output(2).loads(1);
    let tunings = [Tuning::new(), shared, shared.cubes_per_output(3)];
    each_device(|client| {
        let values = [[2.0, NAN, 9.0, NAN], [-INF; 4], [3.0, 8.0, 8.0, 3.0]];
        let rows = upload_f64(client, DType::F32, values.as_flattened(), &[3, 4])?;
        for strategy in tunings.map(Strategy::Tuned).into_iter().chain([Strategy::Naive]) {
            let run = |op| Reduce::new(op).axes(&[1]).strategy(strategy).run(client, &rows);
            assert_holds(client, run(Op::Max), &[NAN, -INF, 8.0]);
            assert_holds(client, run(Op::ArgMax), &[1.0, 0.0, 1.0]);
            assert_holds(client, run(Op::ArgMin), &[1.0, 0.0, 0.0]);
        }
        Ok(())
    });
}

#[test]
fn an_index_counts_in_the_order_of_the_view() {
    each_device(|client| {
        let stored = upload_f64(client, DType::F32, &[0.0, 7.0, 1.0, 7.0, 2.0, 3.0], &[2, 3])?;
        assert_holds(client, reduce_all(client, &stored.transpose(0, 1)?, Op::ArgMax), &[1.0]);
        Ok(())
    });
}

#[test]
fn there_can_be_more_rows_than_cubes_along_x() {
    each_device(|client| {
        let ones = TensorHandle::upload(client, &[1.0f32; 140_000], &[70_000, 2])?;
        assert_holds(client, reduce(client, &ones, Op::Sum, &[1]), &[2.0; 70_000]);
        if client.info().backend != BackendKind::Cpu {
            let alone = Strategy::Tuned(Tuning::new().units_per_cube(1).outputs_per_unit(1));
            let sums = Reduce::new(Op::Sum).axes(&[1]).strategy(alone).run(client, &ones);
            assert_holds(client, sums, &[2.0; 70_000]);
        }
        Ok(())
    });
}

#[test]
fn planes_can_have_any_size_or_be_missing() {
    let options = ["4", "8", "16", "32", "64", "none"].map(|size| format!("plane={size}"));
    for option in options.into_iter().chain(["units=256".into(), "units=100".into()]) {
        common::on_devices(&[&format!("cpu-check:{option}")], |client| {
            let values = Vec::from_iter((1..=1000).map(|value| value as f32));
            let input = TensorHandle::upload(client, &values, &[1000])?;
            assert_holds(client, reduce_all(client, &input, Op::Sum), &[500_500.0]);
            Ok(())
        });
    }
}

#[test]
fn half_types_accumulate_in_f32() {
    each_device(|client| {
        for dtype in [DType::F16, DType::BF16] {
            let ones = upload_f64(client, dtype, &[1.0; 4096], &[4096])?;
            for strategy in [Strategy::Naive, Strategy::default()] {
                let sum = Reduce::new(Op::Sum).strategy(strategy).run(client, &ones)?;
                assert_eq!((sum.dtype(), sum.rank()), (dtype, 0));
                assert_holds(client, Ok(sum), &[4096.0]);
            }
        }
        Ok(())
    });
}

#[test]
fn integers_reach_their_limits() {
    each_device(|client| {
        let input = TensorHandle::upload(client, &[i32::MAX, i32::MAX, 5, i32::MIN], &[4])?;
        assert_holds(client, reduce_all(client, &input, Op::MaxAbs), &[2f64.powi(31)]);
        let first = input.slice(0, ..3)?;
        assert_holds(client, Reduce::new(Op::Sum).dtype(DType::I32).run(client, &first), &[3.0]);
        if client.supports(Feature::Int64) {
            let wide = |op| Reduce::new(op).dtype(DType::I64).run(client, &first);
            assert_holds(client, wide(Op::Sum), &[2f64.powi(32) + 3.0]);
            assert_holds(client, wide(Op::ArgMin), &[2.0]);
        }
        let bytes = TensorHandle::upload(client, &[200u8; 3], &[3])?;
        assert_holds(client, reduce_all(client, &bytes, Op::Sum), &[600.0]);
        Ok(())
    });
}

#[test]
fn large_values_do_not_swamp_a_variance_or_a_log_sum() {
    each_device(|client| {
        let values = Vec::from_iter((0..600).map(|index| 1e4 + f64::from(index % 3)));
        let input = upload_f64(client, DType::F32, &values, &[600])?;
        for op in [Op::Variance { correction: 0 }, Op::LogSumExp] {
            let result = download_f64(client, &reduce_all(client, &input, op)?)?;
            assert_close(
                &result,
                &[crate::reference::apply(op, &values)],
                Tolerance::new(2e-3, 0.0),
            );
        }
        let huge = upload_f64(client, DType::F32, &[1e30; 3], &[3])?;
        let shared = Strategy::Tuned(Tuning::new().units_per_output(8));
        let variance = Reduce::new(Op::Variance { correction: 1 }).strategy(shared);
        assert_holds(client, variance.run(client, &huge), &[0.0]);
        Ok(())
    });
}

#[test]
fn a_recorded_reduction_replays() {
    each_device(|client| {
        let mut input = TensorHandle::zeros(client, DType::F32, &[100])?;
        let mut output = TensorHandle::empty(client, DType::F32, &[])?;
        let sum = Reduce::new(Op::Sum).strategy(Strategy::Tuned(Tuning::new().cubes_per_output(3)));
        let recording = client.record(|client| sum.run_into(client, &input, &mut output))?;
        for value in [1.0f32, 2.0] {
            client.write(input.as_slice_mut()?, &[value; 100])?;
            recording.replay()?;
            assert_holds(client, Ok(output.clone()), &[f64::from(value) * 100.0]);
        }
        Ok(())
    });
}

#[test]
fn a_tensor_can_have_more_than_2_to_the_32_elements() {
    const ROW: usize = (1 << 31) + (1 << 20);
    each_device(|client| {
        let info = client.info();
        if info.backend != BackendKind::Cuda || info.limits.total_memory_bytes < Some(8 << 30) {
            note(format_args!("{info} does not try a tensor of over 2^32 elements"));
            return Ok(());
        }
        let input = cubecl::std::full(client, DType::U8, &[2 * ROW], 1u8)?;
        let peak = 2 * ROW - 5;
        cubecl::std::fill(client, &mut input.slice(0, peak..=peak)?, 9u8)?;
        let sum = Reduce::new(Op::Sum).dtype(DType::U64);
        for (input, start) in [(input.clone(), 0), (input.slice(0, 1..)?, 1)] {
            assert_holds(client, sum.run(client, &input), &[(2 * ROW - start + 8) as f64]);
            assert_holds(client, reduce_all(client, &input, Op::ArgMax), &[(peak - start) as f64]);
        }
        let rows = sum.clone().axes(&[1]).run(client, &input.reshape(&[2, ROW])?);
        assert_holds(client, rows, &[ROW as f64, ROW as f64 + 8.0]);
        let columns = sum.axes(&[0]).run(client, &input.reshape(&[ROW, 2])?);
        assert_holds(client, columns, &[ROW as f64, ROW as f64 + 8.0]);
        let each = reduce(client, &input.reshape(&[2 * ROW, 1])?, Op::Max, &[1])?;
        assert_holds(client, each.slice(0, peak - 1..=peak), &[1.0, 9.0]);
        Ok(())
    });
}
