//! A differential fuzzer: random well-typed `#[cube]` functions must give on every device what
//! rustc makes of them on the host.
//!
//! `CUBECL_FUZZ_SEEDS=0..500 cargo run -p cubecl-fuzz -- [device[@start..end] …]`
//!
//! `sweep.py` runs ranges that are too large for one build.

mod cases;
mod digest;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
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

/// How a program failed, in the word that `sweep.py` reads, and the details.
struct Failure(&'static str, String);

fn check(client: &ComputeClient, seed: u32, inputs: &[[u32; WORDS]]) -> Result<(), Failure> {
    let launch = || -> cubecl::Result<_> {
        let mut output = client.zeros(SAMPLES)?;
        kernel::launch(client, Grid::linear(SAMPLES), &client.upload(inputs)?, &mut output, seed)?;
        Ok(output)
    };
    let output = launch().map_err(|error| Failure("refused", error.to_string()))?;
    // No program panics on the host, so a kernel that does is wrong.
    let output = client.download(&output).map_err(|error| Failure("differs", error.to_string()))?;
    for (input, actual) in inputs.iter().zip(output) {
        let expected = cases::case(seed, input);
        if actual != expected {
            let details = format!("{input:?} gives {actual}, and {expected} on the host");
            return Err(Failure("differs", details));
        }
    }
    Ok(())
}

/// Most of the time goes into compiling, so each core takes seeds on a stream of its own.
fn count_failures(client: &ComputeClient, seeds: &[(u32, &str)], inputs: &[[u32; WORDS]]) -> usize {
    let (next, failures) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        let client = client.new_stream().unwrap_or_else(|_| client.clone());
        while let Some(&(seed, features)) = seeds.get(next.fetch_add(1, Relaxed)) {
            let outcome = catch_unwind(AssertUnwindSafe(|| check(&client, seed, inputs)));
            let panicked = |_| Err(Failure("crashes", "the host panicked".into()));
            if let Err(Failure(verdict, details)) = outcome.unwrap_or_else(panicked) {
                let (device, details) = (&client.info().id, details.replace('\n', " "));
                println!("seed {seed} {verdict} on {device} [{features}]: {details}");
                failures.fetch_add(1, Relaxed);
            }
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));
    failures.into_inner()
}

/// Splits `wgpu@0..100` into a device and the seeds to run on it.
fn parse_device(argument: &str) -> Option<(&str, Range<u32>)> {
    let Some((name, range)) = argument.split_once('@') else {
        return Some((argument, 0..u32::MAX));
    };
    let (start, end) = range.split_once("..")?;
    Some((name, start.parse().ok()?..end.parse().ok()?))
}

/// Runs the programs on the named devices, or else on all, and gives the number of failures.
fn run(mut devices: Vec<String>) -> Result<usize, Box<dyn std::error::Error>> {
    if devices.is_empty() {
        devices = cubecl::devices().into_iter().map(|device| device.id).collect();
    }
    let (inputs, mut failures) = (inputs(), 0);
    for device in &devices {
        let (name, range) =
            parse_device(device).ok_or("write a device as `cpu` or `cpu@0..100`")?;
        let client = cubecl::client(name)?;
        if !client.info().supports(Feature::Int64) {
            println!("not run on {}, which has no 64-bit integers", client.info());
            continue;
        }
        let mut seeds = cases::SEEDS.to_vec();
        seeds.retain(|(seed, _)| range.contains(seed));
        let failed = count_failures(&client, &seeds, &inputs);
        failures += failed;
        println!("{}: {} agree, {failed} do not", client.info(), seeds.len() - failed);
    }
    if failures > 0 {
        println!("The programs are in {}, as seed_N.rs", env!("OUT_DIR"));
    }
    Ok(failures)
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    Ok(ExitCode::from(u8::from(run(std::env::args().skip(1).collect())? > 0)))
}

#[test]
fn random_functions_mean_the_same_everywhere() {
    let chosen = std::env::var("CUBECL_DEVICE").into_iter().filter(|name| !name.trim().is_empty());
    assert_eq!(run(chosen.collect()).unwrap(), 0);
}
