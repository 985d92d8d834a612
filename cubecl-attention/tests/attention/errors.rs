//! What is refused, and how it is said.

use std::collections::HashSet;

use common::cases::assert_refused;
use cubecl::DType::{BF16, Bool, F16, F32, F64, I32, I64, U8};
use cubecl::attention::{Attended, Attention, Gradients, attention};
use cubecl::random::Generator;
use cubecl::{ComputeClient, DType, Error, Result, TensorHandle};

use crate::check::{clients, first_of_each};

fn client() -> ComputeClient {
    cubecl::client("cpu-check:hopper").unwrap()
}

fn zeros(dtype: DType, shape: &[usize]) -> TensorHandle {
    TensorHandle::zeros(&client(), dtype, shape).unwrap()
}

#[test]
fn operands_that_do_not_fit() -> Result<()> {
    let refused = |[query, key, value]: [&TensorHandle; 3], parts: &[&str]| {
        assert_refused(attention(&client(), query, key, value), parts);
    };
    let half = |shape: &[usize]| zeros(F16, shape);
    let (good, flat) = (&half(&[2, 4, 5, 8]), &half(&[4, 5, 8]));
    refused([flat, good, good], &["`query`", "[4, 5, 8]", "[batch, heads, tokens, dim]"]);
    refused([good, flat, good], &["`key`", "[4, 5, 8]"]);
    refused([good, good, flat], &["`value`", "[4, 5, 8]"]);
    refused([&zeros(F64, good.shape()); 3], &["`query`", "f64", "f16, bf16 or f32"]);
    refused([good, &zeros(BF16, good.shape()), good], &["`key`", "bf16", " f16"]);
    refused([good, good, &zeros(F32, good.shape())], &["`value`", "f32", "f16"]);
    refused([good, &half(&[2, 4, 5, 9]), good], &["`key`", "[2, 4, 5, 9]", "[2, 4, 5, 8]"]);
    refused([good, good, &half(&[2, 4, 6, 8])], &["`value`", "[2, 4, 6, 8]", "[2, 4, 5, 8]"]);
    refused([&half(&[2, 4, 5, 0]); 3], &["`query`", "0 elements", "1 to 256"]);
    refused([good, good, &half(&[2, 4, 5, 257])], &["`value`", "257", "1 to 256"]);
    refused([&half(&[2, 6, 5, 8]), good, good], &["`key`", "4 heads", "6 heads"]);
    let headless = &half(&[2, 0, 5, 8]);
    refused([good, headless, headless], &["`key`", "0 heads", "4 heads"]);
    refused([&half(&[3, 4, 5, 8]), good, good], &["`key`", "2 sequences", "have 3"]);

    let one = &half(&[1, 1, 1, 8]);
    let (long, wide) =
        (&one.broadcast(&[1, 1, 1 << 29, 8])?, &one.broadcast(&[1, 64, 1 << 25, 8])?);
    refused([one, long, long], &["`key`", "536870912", "2^29"]);
    refused([long, one, one], &["`query`", "536870912", "2^29"]);
    refused([wide, one, one], &["`query`", "64 heads", "2^31"]);
    Ok(())
}

#[test]
fn options_that_do_not_fit() {
    let (operand, single) = (&zeros(F16, &[2, 4, 5, 8]), &zeros(F16, &[1, 4, 5, 8]));
    let (call, packed) =
        (|| Attention::new(operand, operand, operand), || Attention::new(single, single, single));
    let refused = |call: Attention, parts: &[&str]| {
        assert_refused(call.plans(), parts);
        assert_refused(call.run(&client()), parts);
    };
    let list = |shape: &[usize]| zeros(I32, shape);
    refused(call().scale(f32::NAN), &["`scale`", "NaN"]);
    refused(call().scale(f32::INFINITY), &["`scale`", "inf"]);
    for probability in [-0.25, 1.5, f64::NAN] {
        let call = call().dropout(probability, &mut Generator::new(0));
        refused(call, &["`dropout`", &probability.to_string()]);
    }
    refused(call().mask(&zeros(U8, &[5, 5])), &["`mask`", "u8", "bool"]);
    refused(call().mask(&zeros(Bool, &[5, 6])), &["`mask`", "[5, 6]", "[2, 4, 5, 5]"]);
    refused(call().bias(&list(&[5, 5])), &["`bias`", "i32", "f32"]);
    refused(call().bias(&zeros(F32, &[2, 5, 5])), &["`bias`", "[2, 5, 5]", "[2, 4, 5, 5]"]);

    refused(call().query_lengths(&zeros(I64, &[2])), &["`query_lengths`", "i64", "i32 or u32"]);
    refused(call().key_lengths(&list(&[3])), &["`key_lengths`", "[3]", "[2]"]);
    refused(call().query_offsets(&list(&[3])), &["`query`", "must be 1", "not 2"]);
    refused(packed().key_offsets(&zeros(F32, &[2])), &["`key_offsets`", "f32"]);
    refused(packed().query_offsets(&list(&[1])), &["`query_offsets`", "[1]", "sequences + 1"]);
    refused(packed().query_offsets(&list(&[4])), &["1 sequences", "have 3"]);

    refused(call().pages(&zeros(I64, &[2, 3])), &["`pages`", "i64"]);
    refused(call().pages(&list(&[6])), &["`pages`", "[6]", "sequences"]);
    refused(call().pages(&list(&[3, 2])), &["`pages`", "3 sequences", "have 2"]);
    refused(packed().pages(&list(&[1, 2])).key_offsets(&list(&[2])), &["`pages`", "packed"]);
    let none = &zeros(F16, &[0, 4, 5, 8]);
    refused(
        Attention::new(operand, none, none).pages(&list(&[2, 1])),
        &["[0, 4, 5, 8]", "no pages"],
    );
}

#[test]
fn results_that_do_not_fit() -> Result<()> {
    let (client, good) = (&client(), || zeros(F16, &[2, 4, 5, 8]));
    let (operand, log) = (&good(), || zeros(F32, &[2, 4, 5]));
    let call = Attention::new(operand, operand, operand);
    let forward = |output, log_sum_exp, parts: &[&str]| {
        assert_refused(call.forward_into(client, &mut Attended::new(output, log_sum_exp)), parts);
    };
    let (short, single) = (zeros(F16, &[2, 4, 3, 8]), zeros(F32, operand.shape()));
    forward(short.clone(), log(), &["`output`", "[2, 4, 3, 8]", "[2, 4, 5, 8]"]);
    forward(single.clone(), log(), &["`output`", "f32", "f16"]);
    forward(operand.clone(), log(), &["`output`", "overlaps an input"]);
    forward(zeros(F16, &[8]).broadcast(operand.shape())?, log(), &["[0, 0, 0, 1]", "itself"]);
    forward(good(), zeros(F16, &[2, 4, 5]), &["`log_sum_exp`", "f16", "f32"]);
    forward(good(), zeros(F32, &[2, 5, 4]), &["`log_sum_exp`", "[2, 5, 4]", "[2, 4, 5]"]);

    let attended = &Attended::new(good(), log());
    assert_refused(call.backward(client, attended, &short), &["`d_output`", "[2, 4, 3, 8]"]);
    assert_refused(call.backward(client, attended, &single), &["`d_output`", "f32", "f16"]);
    let other = &Attended::new(short.clone(), log());
    assert_refused(call.backward(client, other, operand), &["`output`", "[2, 4, 3, 8]"]);
    let table = zeros(I32, &[2, 1]);
    let paged = call.clone().pages(&table);
    assert_refused(paged.backward(client, attended, operand), &["`pages`", "backward"]);

    let backward = |[query, key, value]: [TensorHandle; 3], parts: &[&str]| {
        let gradients = &mut Gradients { query, key, value };
        assert_refused(call.backward_into(client, attended, operand, gradients), parts);
    };
    let twice = good();
    backward([good(), short, good()], &["`gradients.key`", "[2, 4, 3, 8]", "[2, 4, 5, 8]"]);
    backward([good(), good(), single], &["`gradients.value`", "f32", "f16"]);
    backward([attended.output.clone(), good(), good()], &["overlaps"]);
    backward([good(), twice.clone(), twice], &["overlaps"]);
    Ok(())
}

#[test]
fn plans_that_cannot_run() -> Result<()> {
    for (device, dtype, plan, why) in [
        ("cpu-check:ampere", F16, "hopper", "no Hopper"),
        ("cpu-check", F16, "mma", "`Mma`"),
        ("cpu-check:hopper", F32, "mma", "f16 and bf16"),
        ("cpu-check:hopper", F16, "hopper:rows=100", "rows"),
        ("cpu-check:hopper", F16, "hopper:splits=2", "split"),
        ("cpu-check:hopper", F16, "mma:columns=128,stages=8", "shared memory"),
    ] {
        let client = &cubecl::client(device)?;
        let operand = &TensorHandle::zeros(client, dtype, &[1, 1, 70, 128])?;
        let call = Attention::new(operand, operand, operand).plan(plan.parse()?);
        assert_refused(call.run(client), &[plan, device, why]);
    }
    Ok(())
}

/// Which list is set, what it holds, and what the panic must say.
type Misfit = (
    for<'a> fn(Attention<'a>, &'a TensorHandle) -> Attention<'a>,
    &'static [i32],
    &'static [&'static str],
);

/// Checks that each kernel's forward pass reports each list. The operands have 20 tokens.
fn assert_panics(batches: [usize; 2], shape: &[usize], misfits: &[Misfit]) -> Result<()> {
    let mut seen = HashSet::new();
    for client in &clients() {
        let [query, key] =
            &batches.map(|it| TensorHandle::zeros(client, F16, &[it, 1, 20, 16]).unwrap());
        let list = |values| TensorHandle::upload(client, values, shape);
        let plans = misfits[0].0(Attention::new(query, key, key), &list(misfits[0].1)?).plans()?;
        let seen = if client.info().is_gpu { &mut HashSet::new() } else { &mut seen };
        for (_, plan) in first_of_each(plans.into_iter().map(|it| (false, it)).collect(), seen) {
            for (set, values, parts) in misfits {
                let (client, list) = (&client.new_stream()?, list(values)?);
                let output = set(Attention::new(query, key, key), &list).plan(plan).run(client)?;
                let outcome = cubecl_std::testing::download_f64(client, &output);
                let context = format!("`{plan}` on {}, with {values:?}", client.info().id);
                let Err(error @ Error::KernelPanic(_)) = outcome.map(drop) else {
                    panic!("{context}: there was no kernel panic");
                };
                assert!(
                    parts.iter().all(|it| error.to_string().contains(it)),
                    "{context}: {error}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn lengths_that_do_not_fit_panic() -> Result<()> {
    let misfits: [Misfit; 4] = [
        (|it, list| it.query_lengths(list), &[3, 21], &["query length", "sequence 1", "21", "20"]),
        (|it, list| it.query_lengths(list), &[-1, 5], &["query length", "sequence 0", "-1"]),
        (|it, list| it.key_lengths(list), &[20, i32::MAX], &["key length", "2147483647", "20"]),
        (|it, list| it.key_lengths(list), &[i32::MIN, 0], &["key length", "-2147483648"]),
    ];
    assert_panics([2, 2], &[2], &misfits)
}

#[test]
fn offsets_that_do_not_fit_panic() -> Result<()> {
    let misfits: [Misfit; 4] = [
        (|it, list| it.query_offsets(list).key_offsets(list), &[2, 5, 9], &["start at 2"]),
        (
            |it, list| it.query_offsets(list).key_offsets(list),
            &[0, 9, 5],
            &["sequence 1", "9 and 5"],
        ),
        (|it, list| it.query_offsets(list).key_offsets(list), &[0, 9, 21], &["9 and 21", "20"]),
        (|it, list| it.query_offsets(list).key_offsets(list), &[0, -4, 9], &["offsets", "-4"]),
    ];
    assert_panics([1, 1], &[3], &misfits)
}

#[test]
fn page_numbers_that_do_not_fit_panic() -> Result<()> {
    let misfits: [Misfit; 2] = [
        (
            |it, list| it.pages(list),
            &[0, 1, 3, 2],
            &["page 0 of sequence 1", "number 3", "3 pages"],
        ),
        (|it, list| it.pages(list), &[0, -7, 1, 2], &["page 1 of sequence 0", "number -7"]),
    ];
    assert_panics([2, 3], &[2, 2], &misfits)
}

#[test]
fn lengths_are_checked_even_without_keys() -> Result<()> {
    let client = &cubecl::client("cpu-check")?;
    let query = TensorHandle::zeros(client, F16, &[1, 1, 3, 8])?;
    let (none, lengths) = (query.slice(2, ..0)?, TensorHandle::upload(client, &[5], &[1])?);
    Attention::new(&query, &none, &none).key_lengths(&lengths).run(client)?;
    assert!(client.sync().unwrap_err().to_string().contains("length of sequence 0 is 5"));
    Ok(())
}
