//! Attention, taking turns with PyTorch's where there is one.
//!
//! A shape is `BATCHxHEADSxTOKENSxDIM`, in bf16 unless a type is named. The filter `attention:GROUP`
//! selects one of `forward`, `backward`, `decode`, `flex`, `mma`, `deterministic`, `types` and `cold`.
//!
//! `CUBECL_BENCH_ATTENTION_PLANS` lists plans that take turns with each selected row's own:
//!
//! ```text
//! CUBECL_BENCH_ATTENTION_PLANS='hopper:stages=3 mma:rows=64'
//! ```

pub mod cases;
mod check;
#[cfg(all(feature = "matmul", feature = "reduce"))]
mod composed;
mod turns;
mod workload;

use std::time::Instant;

use cubecl::attention::{Attention, attention};
use cubecl::{ComputeClient, DType, TensorHandle, bf16};

use crate::cold;
use crate::harness::{Measurement, Result, Suite, download, ensure};
use turns::{Peer, Row};
use workload::{Method, Rule, Stage, Workload};

const STAGES: [(&str, Stage); 2] = [("forward", Stage::Forward), ("backward", Stage::Backward)];

/// The rows of each group. `usual` is the shape of those that vary something else, and the others
/// have its number of tokens and its width in all.
fn table(usual: [usize; 4], lengths: &[usize], caches: &[[usize; 4]]) -> Result<Vec<Row>> {
    let [batch, heads, tokens, dim] = usual;
    let mut rows = Vec::new();
    let mut add = |group, workload: Workload, peer, methods: &[Method]| {
        rows.push(Row { group, workload, peer, methods: methods.into() });
    };
    let mma = Method::Forced("mma".parse()?);
    for (group, stage) in STAGES {
        for (heads, dim) in [(2 * heads, dim / 2), (heads, dim)] {
            for &length in lengths {
                for rule in [Rule::Plain, Rule::Causal] {
                    let shape = [batch * tokens / length, heads, length, dim];
                    let workload = Workload { rule, ..Workload::new(stage, shape) };
                    add(group, workload, Peer::Cudnn, &[Method::Default]);
                    if length == tokens {
                        add("mma", workload, Peer::Flash, &[mma]);
                    }
                }
            }
        }
        for rule in [Rule::SoftCap, Rule::Documents] {
            let workload = Workload { rule, ..Workload::new(stage, usual) };
            add("flex", workload, Peer::Flex, &[Method::Default]);
        }
    }
    for &shape in caches {
        for is_paged in [false, true] {
            let workload = Workload::new(Stage::Decode, shape);
            let workload = Workload { key_heads: shape[1] / 4, is_paged, ..workload };
            add("decode", workload, Peer::Cudnn, &[Method::Default]);
        }
    }
    let backward = Workload::new(Stage::Backward, usual);
    add("deterministic", backward, Peer::Cudnn, &[Method::Deterministic]);
    let typed = |dtype| Workload { dtype, ..Workload::new(Stage::Forward, usual) };
    add("types", typed(DType::F32), Peer::Efficient, &[Method::Default]);
    add("types", typed(DType::F16), Peer::Cudnn, &[Method::Default, Method::Composed]);
    Ok(rows)
}

/// The rows that the filters select and that suit the device.
fn selected(suite: &mut Suite) -> Result<Vec<Row>> {
    let caches = [[1, 32, 32768, 128], [64, 32, 4096, 128]];
    let mut rows = table([4, 16, 4096, 128], &[1024, 4096, 16384], &caches)?;
    if !suite.client().info().is_gpu {
        for row in &rows {
            suite.group = row.group;
            suite.skip(&row.name(row.methods[0]), "it is too large for a CPU");
        }
        rows = table([2, 1, 128, 64], &[128], &[[2, 8, 256, 64]])?;
    }
    let plans = std::env::var("CUBECL_BENCH_ATTENTION_PLANS").unwrap_or_default();
    let plans = plans.split_whitespace().map(|text| text.parse().map(Method::Forced));
    let plans = plans.collect::<cubecl::Result<Vec<_>>>()?;
    rows.retain_mut(|row| {
        suite.group = row.group;
        let is_wanted = row.methods.iter().any(|&method| suite.wants(&row.name(method)));
        row.methods.extend(&plans);
        is_wanted
    });
    Ok(rows)
}

pub fn rows(suite: &mut Suite) {
    match selected(suite) {
        Ok(rows) => turns::run(suite, &rows),
        Err(error) => suite.report("attention", Err(error)),
    }
    suite.group = "cold";
    let name = "first attention, cold cache";
    let lacks_kernel = |client| {
        let ones = ones(client, 1)?;
        Attention::new(&ones, &ones, &ones).plans().map(|plans| plans.is_empty())
    };
    if suite.wants(name) && lacks_kernel(suite.client()) == Ok(true) {
        return suite.skip(name, "no kernel suits the device");
    }
    cold::row(suite, name, first_call);
}

fn ones(client: &ComputeClient, tokens: usize) -> cubecl::Result<TensorHandle> {
    TensorHandle::upload(client, &vec![bf16::ONE; 2 * tokens * 128], &[1, 2, tokens, 128])
}

/// From the call until the result is there.
fn first_call(client: &ComputeClient) -> Result<Measurement> {
    let ones = ones(client, if client.info().is_gpu { 16384 } else { 64 })?;
    client.sync()?;
    let start = Instant::now();
    let output = attention(client, &ones, &ones, &ones)?;
    client.sync()?;
    let time = start.elapsed();
    let is_right = download(client, &output)?.iter().all(|mean| (mean - 1.0).abs() < 0.01);
    ensure(is_right, "a mean of ones is not 1")?;
    Ok(Measurement::new(time))
}
