//! A differential fuzzer: random well-typed `#[cube]` functions must give on every device what
//! rustc makes of them on the host.
//!
//! `CUBECL_FUZZ_SEEDS=0..500 cargo run -p cubecl-fuzz -- [device …]`

mod cases;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use cubecl::Feature;
use cubecl::prelude::*;

const SAMPLES: usize = 128;
const WORDS: usize = 10;

#[cube(launch)]
fn kernel(inputs: &[[u32; WORDS]], output: &mut [u32], #[comptime] seed: u32) {
    if ABSOLUTE_POS < inputs.len() {
        output[ABSOLUTE_POS] = cases::case(seed, &inputs[ABSOLUTE_POS]);
    }
}

/// Small numbers, extremes and noise, so that comparisons and patterns go both ways.
fn inputs() -> Vec<[u32; WORDS]> {
    let mut state = 0x9e37_79b9_u32;
    let mut word = move || {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        [state >> 29, state >> 25, u32::MAX << (state >> 27), state][(state >> 8) as usize % 4]
    };
    (0..SAMPLES).map(|_| core::array::from_fn(|_| word())).collect()
}

fn check(
    client: &ComputeClient,
    seed: u32,
    inputs: &[[u32; WORDS]],
) -> Result<(), Box<dyn std::error::Error>> {
    let mut output = client.zeros(SAMPLES)?;
    kernel::launch(client, Grid::linear(SAMPLES), &client.upload(inputs)?, &mut output, seed)?;
    for (input, actual) in inputs.iter().zip(client.download(&output)?) {
        let expected = cases::case(seed, input);
        if actual != expected {
            return Err(format!("{input:?} gives {actual}, and {expected} on the host").into());
        }
    }
    Ok(())
}

/// Most of the time goes into compiling, so each core takes seeds on a stream of its own.
fn count_failures(client: &ComputeClient, inputs: &[[u32; WORDS]]) -> usize {
    let (next, failures) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        let client = client.new_stream().unwrap_or_else(|_| client.clone());
        while let Some(&seed) = cases::SEEDS.get(next.fetch_add(1, Relaxed)) {
            if let Err(error) = check(&client, seed, inputs) {
                println!("seed {seed} on {}: {error}", client.info().id);
                failures.fetch_add(1, Relaxed);
            }
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));
    failures.into_inner()
}

/// Runs every function on the named devices, or else on all, and gives the number of failures.
fn run(mut names: Vec<String>) -> cubecl::Result<usize> {
    if names.is_empty() {
        names = cubecl::devices().into_iter().map(|device| device.id).collect();
    }
    let (inputs, mut failures) = (inputs(), 0);
    for name in names {
        let client = cubecl::client(&name)?;
        if !client.info().supports(Feature::Int64) {
            println!("not run on {}, which has no 64-bit integers", client.info());
            continue;
        }
        let failed = count_failures(&client, &inputs);
        failures += failed;
        println!("{}: {} agree, {failed} do not", client.info(), cases::SEEDS.len() - failed);
    }
    if failures > 0 {
        println!("The functions are in {}/cases.rs", env!("OUT_DIR"));
    }
    Ok(failures)
}

fn main() -> cubecl::Result<ExitCode> {
    Ok(ExitCode::from(u8::from(run(std::env::args().skip(1).collect())? > 0)))
}

#[test]
fn random_functions_mean_the_same_everywhere() {
    let chosen = std::env::var("CUBECL_DEVICE").into_iter().filter(|name| !name.trim().is_empty());
    assert_eq!(run(chosen.collect()).unwrap(), 0);
}
