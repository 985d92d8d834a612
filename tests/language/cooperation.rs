//! Positions, barriers, planes and atomics.

use cubecl::Feature;
use cubecl::prelude::*;

use crate::harness::{cubes, has, output};
use common::each_device;

#[cube(launch)]
fn positions(output: &mut [[u32; 12]]) {
    output[ABSOLUTE_POS] = [
        UNIT_POS_X,
        UNIT_POS_Y,
        UNIT_POS_Z,
        UNIT_POS,
        CUBE_POS_X,
        CUBE_POS_Y,
        CUBE_POS_Z,
        CUBE_POS as u32,
        ABSOLUTE_POS_X + 100 * ABSOLUTE_POS_Y + 10_000 * ABSOLUTE_POS_Z,
        CUBE_DIM_X + 10 * CUBE_DIM_Y + 100 * CUBE_DIM_Z + 1000 * CUBE_DIM,
        CUBE_COUNT_X + 10 * CUBE_COUNT_Y + 100 * CUBE_COUNT_Z,
        CUBE_COUNT as u32,
    ];
}

#[test]
fn positions_count_with_x_fastest() {
    each_device(|client| {
        let grid = Grid::new(CubeCount::new_3d(2, 3, 4), CubeDim::new_3d(5, 3, 2));
        for (index, actual) in
            (0..).zip(output(client, 720, |out| positions::launch(client, grid, out))?)
        {
            let (unit, cube) = (index % 30, index / 30);
            let ([x, y, z], [i, j, k]) =
                ([unit % 5, unit / 5 % 3, unit / 15], [cube % 2, cube / 2 % 3, cube / 6]);
            let absolute = i * 5 + x + 100 * (j * 3 + y) + 10_000 * (k * 2 + z);
            assert_eq!(actual, [x, y, z, unit, i, j, k, cube, absolute, 30_235, 432, 24]);
        }
        Ok(())
    });
}

#[cube(launch)]
fn count_up(output: &mut [u32]) {
    if let Some(slot) = output.get_mut(ABSOLUTE_POS) {
        *slot += ABSOLUTE_POS as u32;
    }
}

#[test]
fn a_linear_grid_goes_past_65535_cubes() {
    each_device(|client| {
        let grid = Grid::linear(140_001).with_units_per_cube(2);
        let counts = output::<u32>(client, 140_001, |out| count_up::launch(client, grid, out))?;
        assert!(counts.into_iter().eq(0..140_001));
        Ok(())
    });
}

#[cube]
#[derive(Clone, Copy)]
struct Sample {
    value: f32,
    lanes: Line<u32>,
}

#[cube(launch)]
fn planes(output: &mut [[u32; 16]]) {
    let lane = UNIT_POS_PLANE;
    let neighbour =
        plane_shuffle_xor(Sample { value: lane as f32, lanes: Line::from([lane, 7]) }, 1);
    let (up, down) = (plane_shuffle_up(lane, 1), plane_shuffle_down(lane, 1));
    let doubled = select(lane < 3, 2u32, 1);
    sync_plane();
    output[UNIT_POS as usize] = [
        PLANE_DIM,
        PLANE_POS,
        plane_sum(Line::from([lane, 1])).sum(),
        plane_prod(doubled),
        plane_min(lane as f32 + 2.0) as u32,
        plane_max(lane as i32 - 1) as u32,
        plane_inclusive_sum(lane),
        plane_exclusive_sum(lane),
        plane_inclusive_prod(doubled) + 100 * plane_exclusive_prod(doubled),
        plane_all(lane > 0) as u32 + 2 * plane_any(lane > 0) as u32 + 4 * plane_elect() as u32,
        plane_ballot(lane == 1 || lane == 2)[0],
        plane_broadcast(UNIT_POS, 2),
        plane_shuffle(lane, PLANE_DIM - 1 - lane),
        neighbour.value as u32 + neighbour.lanes.sum(),
        if lane > 0 { up } else { 0 },
        if lane + 1 < PLANE_DIM { down } else { 0 },
    ];
}

#[test]
fn plane_operations_work_at_the_devices_size() {
    each_device(|client| {
        if !has(client, Feature::Planes, "the test of plane operations") {
            return Ok(());
        }
        for (unit, actual) in (0u32..).zip(output::<[u32; 16]>(client, 128, |out| {
            planes::launch(client, cubes(1, 128), out)
        })?) {
            let size = actual[0];
            let (lane, sum_below) = (unit % size, |end: u32| (0..end).sum::<u32>());
            let expected = [
                size,
                unit / size,
                sum_below(size) + size,
                8,
                2,
                size - 2,
                sum_below(lane + 1),
                sum_below(lane),
                (1 << (lane + 1).min(3)) + (100 << lane.min(3)),
                2 + 4 * u32::from(lane == 0),
                6,
                unit - lane + 2,
                size - 1 - lane,
                2 * (lane ^ 1) + 7,
                lane.saturating_sub(1),
                (lane + 1) % size,
            ];
            assert_eq!(actual, expected, "unit {unit}");
        }
        Ok(())
    });
}

#[cube(launch)]
fn tally(counts: &[Atomic<i32>], total: &mut Array<Atomic<f32>>) {
    let (unit, local) = (ABSOLUTE_POS as i32, SharedMemory::<Atomic<u32>>::new(1));
    if UNIT_POS == 0 {
        local[0].store(0);
    }
    sync_cube();
    local[0].fetch_add(2);
    sync_cube();
    counts[0].fetch_sub(local[0].load() as i32);
    counts[1].fetch_min(-unit);
    counts[2].fetch_max(unit);
    counts[3].fetch_or(1 << (unit % 5));
    counts[4].fetch_xor(unit + 1);
    counts[5].fetch_add(counts[6].compare_exchange(0, 9).is_ok() as i32 + counts[7].swap(1));
    counts[8].fetch_and(!(1 << (unit % 2)));
    total[0].fetch_add(0.5);
}

#[test]
fn atomics_lose_no_update() {
    each_device(|client| {
        let mut counts = client.upload(&[0i32, 0, 0, 0, 0, 0, 0, 0, 7])?;
        let total = output::<f32>(client, 1, |total| {
            tally::launch(client, cubes(4, 16), &mut counts, total)
        })?;
        assert_eq!(client.download(&counts)?, [-2048, -63, 63, 31, 64, 64, 9, 1, 4]);
        assert_eq!(total, [32.0]);
        Ok(())
    });
}

#[cube(launch)]
fn last_cube_sums(partials: &mut [u32], ticket: &[Atomic<u32>], output: &mut [u32]) {
    partials[CUBE_POS] = CUBE_POS as u32 + 1;
    fence();
    if ticket[0].fetch_add(1) == CUBE_COUNT_X - 1 {
        fence();
        output[0] = partials.iter().sum();
    }
}

#[test]
fn a_fence_hands_data_to_the_last_cube() {
    each_device(|client| {
        if has(client, Feature::DeviceFence, "the test of `fence`") {
            let (mut partials, mut ticket) = (client.zeros(100)?, client.zeros(1)?);
            assert_eq!(
                output::<u32>(client, 1, |out| last_cube_sums::launch(
                    client,
                    cubes(100, 1),
                    &mut partials,
                    &mut ticket,
                    out
                ))?,
                [5050]
            );
        }
        Ok(())
    });
}

#[cube(launch)]
fn update_atomics(floats: &[Atomic<f32>], capped: &Atomic<u32>, refused: &Atomic<u32>) {
    let value = ABSOLUTE_POS as f32 - 20.5;
    floats[0].fetch_max(if UNIT_POS == 3 { f32::NAN } else { value });
    floats[1].fetch_min(value);
    floats[2].update(|old| old + 2.0);
    // Zeros of two signs are equal, but have other bits.
    let _ = floats[3].compare_exchange_weak(0.0, 1.0);
    if capped.fetch_update(|old| (old < 50).then_some(old + 1)) == Err(50) {
        refused.fetch_add(1);
    }
}

#[test]
fn atomics_update_by_any_function() {
    each_device(|client| {
        let mut floats = client.upload(&[f32::NAN, 0.0, 1.0, -0.0])?;
        let (mut capped, mut refused) = (client.zeros::<u32>(1)?, client.zeros::<u32>(1)?);
        update_atomics::launch(client, cubes(4, 16), &mut floats, &mut capped, &mut refused)?;
        assert_eq!(client.download(&floats)?, [42.5, -20.5, 129.0, 0.0]);
        assert_eq!((client.download(&capped)?[0], client.download(&refused)?[0]), (50, 14));
        Ok(())
    });
}

#[cube(launch)]
fn count_under_a_lock(lock: &[Atomic<u32>], counts: &mut [u32], out: &mut [u32]) {
    let lock = &lock[0];
    while lock.swap(1) != 0 {}
    fence();
    counts[UNIT_POS as usize % 4] += 1;
    fence();
    lock.store(0);
    out[UNIT_POS as usize] = plane_sum(1);
}

/// A unit that holds the lock must not wait for the others' vote on its check.
#[test]
#[cfg(feature = "cuda")]
fn a_lock_is_released_before_its_plane_votes() -> cubecl::Result<()> {
    let inspector = cubecl::Inspector::new("cuda:sm_90")?;
    let client = inspector.client();
    let (mut lock, mut counts, mut out) = (client.empty(1)?, client.empty(4)?, client.empty(32)?);
    count_under_a_lock::launch(client, cubes(1, 32), &mut lock, &mut counts, &mut out)?;
    let source = &inspector.kernels()[0].source;
    let (vote, release) = (source.rfind("__any_sync").unwrap(), source.rfind("lock[0]").unwrap());
    assert!(release < vote, "{source}");
    Ok(())
}
