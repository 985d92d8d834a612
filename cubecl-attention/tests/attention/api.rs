//! Calls as a model makes them.

use cubecl::DType::{F16, U32};
use cubecl::attention::{Attention, Dual, Gradients, Mask, Position, Score, attention};
use cubecl::prelude::*;
use cubecl_std::testing::{download_f64, upload_f64};

use crate::case::{Case, Side};
use crate::check::{Trial, compare, on_each_client};
use crate::functions::{Change, Pattern};
use crate::storage::Array;

fn upload(client: &ComputeClient, array: &Array) -> TensorHandle {
    upload_f64(client, F16, &array.values, &array.shape).unwrap()
}

fn operands(client: &ComputeClient, trial: &Trial) -> [TensorHandle; 3] {
    [&trial.inputs.query, &trial.inputs.key, &trial.inputs.value].map(|it| upload(client, it))
}

#[test]
fn the_plain_call_gives_a_new_contiguous_tensor() {
    let case = Case { sequences: 2, value_dim: 8, ..Case::new(F16, [5, 9, 16]).heads(2, 1) };
    let trial = Trial::new(&case);
    on_each_client(|client| {
        let [query, key, value] = &operands(client, &trial);
        let output = attention(client, query, key, value)?;
        assert!(output.shape() == [2, 2, 5, 8] && output.dtype() == F16 && output.is_contiguous());
        assert_eq!(compare(&download_f64(client, &output)?, &trial.reference.output), Ok(()));
        Ok(())
    });
}

#[cube(operation(SoftCap: Score))]
fn soft_cap(score: Dual, _at: Position) -> Dual {
    2.0 * (score / 2.0).tanh()
}

#[cube(operation(Sinks: Mask))]
fn sinks(at: Position) -> bool {
    at.key < 3 || (0..20).contains(&at.distance)
}

#[test]
fn plain_functions_serve_as_score_and_mask() {
    let case = Case::new(F16, [5, 40, 16]);
    let case = Case { change: Some(Change::SoftCap), pattern: Some(Pattern::Sinks), ..case };
    let trial = Trial::new(&case);
    on_each_client(|client| {
        let [query, key, value] = &operands(client, &trial);
        let call = Attention::new(query, key, value).mask_function(Sinks).score_function(SoftCap);
        let output = download_f64(client, &call.run(client)?)?;
        assert_eq!(compare(&output, &trial.reference.output), Ok(()));
        Ok(())
    });
}

#[test]
fn gradients_go_into_views_of_one_projection() {
    let case = Case::new(F16, [9, 9, 16]).heads(2, 2);
    let trial = Trial::new(&case);
    on_each_client(|client| {
        let [query, key, value] = &operands(client, &trial);
        let call = Attention::new(query, key, value).deterministic(true);
        let (attended, d_output) = (call.forward(client)?, upload(client, &trial.inputs.d_output));
        let apart = call.backward(client, &attended, &d_output)?;

        let projection = TensorHandle::zeros(client, F16, &[1, 9, 3 * 2, 16])?.transpose(1, 2)?;
        let [query, key, value] = [0, 2, 4].map(|at| projection.slice(1, at..at + 2).unwrap());
        call.backward_into(client, &attended, &d_output, &mut Gradients { query, key, value })?;
        let apart =
            [apart.query, apart.key, apart.value].map(|it| download_f64(client, &it).unwrap());
        assert_eq!(download_f64(client, &projection)?, apart.concat());
        Ok(())
    });
}

#[test]
fn one_recording_serves_each_step_of_decoding() {
    let full =
        Case { sequences: 2, has_backward: false, ..Case::new(F16, [1, 320, 16]).heads(4, 2) };
    let trial = Trial::new(&full);
    on_each_client(|client| {
        let [query, key, value] = &operands(client, &trial);
        // The same memory as pages of 16 keys, of which each sequence has 20 in turn.
        let pages = [key, value].map(|it| {
            let by_token = cubecl::std::contiguous(client, &it.transpose(1, 2)?)?;
            by_token.reshape(&[40, 16, 2, 16])?.transpose(1, 2)
        });
        let [key_pages, value_pages] = &pages.map(Result::unwrap);
        let table = TensorHandle::upload(client, &Vec::from_iter(0..40), &[2, 20])?;
        let mut lengths = TensorHandle::zeros(client, U32, &[2])?;
        let mut outputs =
            [(); 2].map(|()| TensorHandle::zeros(client, F16, query.shape()).unwrap());
        let recording = client.record(|client| {
            let paged = Attention::new(query, key_pages, value_pages).pages(&table);
            paged.key_lengths(&lengths).run_into(client, &mut outputs[0])?;
            Attention::new(query, key, value)
                .key_lengths(&lengths)
                .run_into(client, &mut outputs[1])
        })?;
        for step in [[1, 0], [16, 17], [320, 129], [2, 300]] {
            cubecl::std::write(client, &mut lengths, &step.map(|len| len as u32))?;
            recording.replay()?;
            let case = Case { keys: Side::padded(320, &step), ..full.clone() };
            let expected = crate::reference::Reference::new(&case, &trial.inputs).output;
            for output in &outputs {
                assert_eq!(compare(&download_f64(client, output)?, &expected), Ok(()), "{step:?}");
            }
        }
        Ok(())
    });
}

#[test]
fn lists_may_be_strided_and_masks_may_lack_axes() {
    let case = Case::ragged(F16, Side::dense(3), Side::padded(9, &[9, 4]), 16);
    let case = Case { mask: Some([false, false, false, true]), ..case };
    let trial = Trial::new(&case);
    on_each_client(|client| {
        let [query, key, value] = &operands(client, &trial);
        let lengths =
            TensorHandle::upload(client, &[-1, 9, -1, 4], &[4])?.as_strided(&[2], &[2], 1)?;
        let mask =
            upload_f64(client, DType::Bool, &trial.inputs.mask.as_ref().unwrap().values, &[9])?;
        let output =
            Attention::new(query, key, value).key_lengths(&lengths).mask(&mask).run(client)?;
        assert_eq!(compare(&download_f64(client, &output)?, &trial.reference.output), Ok(()));
        Ok(())
    });
}
