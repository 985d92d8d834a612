//! Random kernels give the same results everywhere.

use std::ops::Range;

use cubecl_cpu::Profile;
use cubecl_ir::{passes, validate};
use cubecl_runtime::{DeviceInfo, Result};

use crate::accuracy::{is_close, is_same};
use crate::case::{Case, Outcome, cpu, each_device};
use crate::generate::{APPROXIMATE, Rng, generate};
use crate::reference;

pub fn seeds(default_count: u64) -> Range<u64> {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let first = setting("CUBECL_FUZZ_SEED").unwrap_or(0);
    first..first + setting("CUBECL_FUZZ_COUNT").unwrap_or(default_count)
}

/// Tries every seed, and then fails with all that went wrong and the smallest such kernel.
pub fn for_seeds(count: u64, mut trial: impl FnMut(u64) -> (Case, Result<Outcome>, Outcome)) {
    let (mut failures, mut kernels, mut panics) = (Vec::new(), Vec::new(), 0);
    for seed in seeds(count) {
        let (case, actual, expected) = trial(seed);
        panics += usize::from(expected.buffers.is_err());
        let difference = actual
            .map_or_else(|error| Some(error.to_string()), |actual| difference(&actual, &expected));
        if let Some(difference) = difference {
            failures.push(format!("CUBECL_FUZZ_SEED={seed}: {difference}"));
            kernels.push(format!("Seed {seed}, on {:?} cubes:\n{}", case.cubes, case.kernel));
        }
    }
    if let Some(smallest) = kernels.iter().min_by_key(|text| text.len()) {
        panic!(
            "{smallest}\n{} of {:?} failed:\n{}",
            failures.len(),
            seeds(count),
            failures.join("\n")
        );
    }
    println!("{panics} of {:?} ended in a kernel panic", seeds(count));
    assert!(panics <= 2 + seeds(count).count() / 3, "too few kernels have results to compare");
}

fn difference(actual: &Outcome, expected: &Outcome) -> Option<String> {
    if actual.printed != expected.printed {
        return Some(format!("printed {:?}, not {:?}", actual.printed, expected.printed));
    }
    let (Ok(actual), Ok(expected)) = (&actual.buffers, &expected.buffers) else {
        let [actual, expected] = [actual, expected].map(|outcome| outcome.buffers.as_ref().err());
        return (actual != expected).then(|| format!("the panic is {actual:?}, not {expected:?}"));
    };
    actual.iter().zip(expected).enumerate().find_map(|(buffer, (actual, expected))| {
        let is_right = |(&a, &b)| match buffer == APPROXIMATE.index() {
            true => is_close(a, b, 2048.0, 5e-4),
            false => is_same(a, b),
        };
        let at = actual.iter().zip(expected).position(|pair| !is_right(pair))?;
        Some(format!("m{buffer}[{at}] is {:?}, not {:?}", actual[at], expected[at]))
    })
}

fn any_profile(seed: u64) -> Profile {
    let mut rng = Rng(!seed);
    let plane_size = rng.pick(&[None, Some(4), Some(8), Some(16), Some(32), Some(64)]);
    let profile = Profile::default().plane_size(plane_size).usize_bits(rng.pick(&[32, 64]));
    rng.pick(&[profile.clone().checked(), profile])
}

fn plane_size(device: &DeviceInfo) -> usize {
    device.limits.max_plane_size as usize
}

fn tidied(case: &Case, device: &DeviceInfo) -> Case {
    let mut case = case.clone();
    passes::tidy(&mut case.kernel);
    validate(case.kernel.clone(), device.features).unwrap();
    case
}

#[test]
fn the_cpu_device_agrees_with_a_plain_interpreter() {
    for_seeds(60, |seed| {
        let client = cpu(&any_profile(seed));
        let case = generate(seed, client.info());
        let (actual, expected) =
            (case.run(&client), reference::run(&case, plane_size(client.info())));
        (case, actual, expected)
    });
}

#[test]
fn the_passes_keep_results() {
    for_seeds(200, |seed| {
        let client = cpu(&any_profile(seed));
        let case = generate(seed, client.info());
        let (actual, expected) =
            (tidied(&case, client.info()).run(&client), case.run(&client).unwrap());
        (case, actual, expected)
    });
}

#[test]
fn every_device_agrees_with_the_cpu_device() {
    each_device(|client| {
        let device = client.info();
        let planes = Some(plane_size(device) as u32).filter(|size| (4..=64).contains(size));
        let oracle = cpu(&Profile::default().plane_size(planes).usize_bits(device.address.bits()));
        for_seeds(24, |seed| {
            let case = generate(seed, device);
            let expected = case.run(&oracle).unwrap();
            let case = if seed % 2 == 0 { case } else { tidied(&case, device) };
            (case.clone(), case.run(client), expected)
        });
    });
}
