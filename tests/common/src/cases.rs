//! Seeded cases for the property tests of kernels over tensors.

// Each test binary uses a part of this.
#![allow(dead_code)]

use cubecl::std::testing::Rng;
use cubecl::{ComputeClient, DType, Error, Feature, Result};

/// The element types that a device has, of those that `is_wanted`.
pub fn dtypes(client: &ComputeClient, is_wanted: fn(DType) -> bool) -> Vec<DType> {
    let is_supported = |dtype: DType| match dtype {
        DType::F64 => client.supports(Feature::Float64),
        _ => dtype.size() < 8 || client.supports(Feature::Int64),
    };
    DType::ALL.iter().copied().filter(|&dtype| is_wanted(dtype) && is_supported(dtype)).collect()
}

pub fn is_number(dtype: DType) -> bool {
    dtype != DType::Bool
}

/// A shape of up to four axes and `most` elements.
pub fn random_shape(rng: &mut Rng, most: usize) -> Vec<usize> {
    loop {
        let sizes = (0..rng.pick(&[0, 1, 1, 2, 2, 2, 3, 3, 4]))
            .map(|_| rng.pick(&[1, 2, 3, 4, 5, 8, 16, 17, 32, 33, 48, 64, 100, 129]));
        let shape = Vec::from_iter(sizes);
        if shape.iter().product::<usize>() <= most {
            return shape;
        }
    }
}

/// Runs `count` seeded cases on each device, and others on the checker posing as other devices.
pub fn for_cases(count: u64, case: impl Fn(&ComputeClient, &mut Rng) -> Result<()>) {
    let mut seeds = 0..;
    let mut run = |client: &ComputeClient, count| {
        seeds.by_ref().take(count as usize).try_for_each(|seed| {
            println!("seed {seed}");
            case(client, &mut Rng::new(seed))
        })
    };
    // The checker compiles nothing, so its cases cost the least.
    crate::each_device(|client| {
        run(client, if client.info().id == "cpu-check" { 4 * count } else { count })
    });
    crate::on_devices(
        &["cpu-check:webgpu,cubes=4x3x65535", "cpu-check:plane=8,units=64", "cpu-check:plane=64"],
        |client| run(client, count),
    );
}

/// Asserts that an argument was refused, with a message that has all these parts.
#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::InvalidArgument { .. }), "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}
