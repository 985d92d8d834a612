//! The CPU device posing as others.

use cubecl::cpu::{self, Profile};
use cubecl::prelude::*;
use cubecl::{Error, Feature, Result};

use crate::pair::grid;
use common::on_devices;

#[cube(launch)]
fn sum_by_planes(total: &[Atomic<u32>]) {
    let sum = plane_sum(ABSOLUTE_POS_X + 1);
    if UNIT_POS_PLANE == 0 {
        total[0].fetch_add(sum);
        total[1].store(PLANE_DIM);
    }
}

fn sum(client: &ComputeClient, cubes: u32, units: u32) -> Result<Vec<u32>> {
    let mut total = client.zeros(2)?;
    sum_by_planes::launch(client, grid(cubes, units), &mut total)?;
    client.download(&total)
}

#[test]
fn planes_have_the_size_that_was_asked_for() -> Result<()> {
    for size in [4, 8, 16, 32, 64] {
        let client = cpu::client(&Profile::default().plane_size(Some(size)).checked())?;
        assert_eq!(sum(&client, 4, 250)?, [500_500, size]);
    }
    on_devices(&["cpu:ampere", "cpu-check:hopper"], |client| {
        assert_eq!(sum(client, 1, 1000), Ok(vec![500_500, 32]));
    });
    Ok(())
}

#[test]
fn a_missing_feature_is_refused() {
    on_devices(&["cpu:plane=none", "cpu-check:webgpu", "cpu:-planes"], |client| {
        assert!(!client.supports(Feature::Planes));
        let error = sum(client, 1, 8).unwrap_err().to_string();
        assert!(error.contains("Planes") && error.contains(file!()), "{error}");
    });
}

#[cube(launch)]
fn use_shared(output: &mut [u32], #[comptime] len: usize) {
    let mut tile = SharedMemory::<u32>::new(len);
    tile[len - 1] = 9;
    output[0] = tile[len - 1];
}

#[track_caller]
fn assert_exceeds<T: std::fmt::Debug>(outcome: Result<T>, numbers: (u64, u64)) {
    let Err(Error::LimitExceeded { requested, limit, .. }) = outcome else { panic!("{outcome:?}") };
    assert_eq!((requested, limit), numbers);
}

#[test]
fn limits_are_those_of_the_profile() -> Result<()> {
    for (name, kibibytes) in
        [("cpu:webgpu", 16), ("cpu:ampere", 163), ("cpu:hopper", 227), ("cpu:shared=1024", 1)]
    {
        let (client, bytes) = (cubecl::client(name)?, kibibytes << 10);
        let mut output = client.zeros(1)?;
        use_shared::launch(&client, grid(1, 1), &mut output, bytes as usize / 4)?;
        assert_eq!(client.download(&output)?, [9]);
        let too_much = use_shared::launch(&client, grid(1, 1), &mut output, bytes as usize / 4 + 4);
        assert_exceeds(too_much, (bytes + 16, bytes));
    }
    let client = cubecl::client("cpu:webgpu,plane=8")?;
    assert_exceeds(sum(&client, 1, 257), (257, 256));
    assert_exceeds(sum(&client, 70_000, 1), (70_000, 65_535));
    Ok(())
}
