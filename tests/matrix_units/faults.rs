//! Kernels that panic among barriers, and launches that cannot work, end in errors.

use cubecl::barrier::{Barrier, Ring};
use cubecl::prelude::*;
use cubecl::schedule::wait_for_previous_launch;
use cubecl::tile::Tile;
use cubecl::tma::TensorMap;
use cubecl::wgmma::{self, Accumulator};
use cubecl::{Error, Feature, Result};

use crate::{each_device_with, one_cube};

/// Expects the launch or the next sync to fail with this text, and the device to work afterwards.
#[track_caller]
pub fn fails_with(client: &ComputeClient, text: &str, launched: Result<()>) -> Result<()> {
    let error = launched.and_then(|()| client.sync()).unwrap_err();
    assert!(error.to_string().contains(text), "`{error}` does not say `{text}`");
    assert!(!matches!(error, Error::DeviceLost(_)), "{error}");
    assert_eq!(client.download(&client.upload(&[7u32])?)?, [7]);
    Ok(())
}

#[cube(launch)]
fn never_arrives(culprit: u32) {
    let barrier = Barrier::new(CUBE_DIM as usize);
    assert!(UNIT_POS != culprit, "this unit stays away");
    barrier.arrive();
    barrier.wait(0);
}

#[test]
fn a_panic_ahead_of_a_barrier_ends_the_wait() {
    each_device_with(Feature::Barriers, |client| {
        let grid = Grid::new(CubeCount::new_1d(3), CubeDim::new_1d(96));
        never_arrives::launch(client, grid, 96)?;
        client.sync()?;
        fails_with(client, "stays away", never_arrives::launch(client, grid, 40))
    });
}

/// Squares a matrix of ones again and again. Some units of the first cube panic on the way.
#[cube(launch)]
fn pipeline(ones: &TensorMap<f16>, output: &mut [f32], culprits: (u32, u32)) {
    let (tiles, ring) = (ones.tiles(2, 64, 64), Ring::new(2, 8));
    let check = |step: u32| {
        let is_culprit = CUBE_POS_X == 0 && (culprits.0..culprits.1).contains(&UNIT_POS);
        assert!(!(is_culprit && step == 3), "the pipeline breaks");
    };
    wgmma::specialize(
        40,
        || {
            if UNIT_POS == 0 {
                let mut ring = ring;
                for step in 0..8 {
                    check(step);
                    let tile = tiles.get(ring.stage());
                    let half = tile.block(cubecl::schedule::cluster_rank(), 0, 32, 64);
                    ones.load_multicast(half, [0, 0], ring.fill(tile.bytes()));
                    ring.advance();
                }
                ring.finish();
            }
        },
        |_| {
            let (mut ring, mut sums) = (ring, Accumulator::<f32>::new(64));
            for step in 0..8 {
                check(step);
                ring.wait();
                sums.multiply(tiles.get(ring.stage()), tiles.get(ring.stage()), step > 0);
                wgmma::wait(0);
                ring.release();
                ring.advance();
            }
            output[CUBE_POS * 256 + UNIT_POS as usize - 128] = sums.fragment(3).values[7];
        },
    );
}

fn break_pipeline(culprits: (u32, u32)) {
    each_device_with(Feature::Wgmma, |client| {
        let ones = TensorHandle::upload(client, &[f16::ONE; 32 * 64], &[32, 64])?;
        let grid = Grid::new(CubeCount::new_1d(2), CubeDim::new_1d(384)).with_cluster_size(2);
        let mut output = client.zeros::<f32>(512)?;
        let broken = pipeline::launch(client, grid, &ones, &mut output, culprits);
        fails_with(client, "the pipeline breaks", broken)?;
        pipeline::launch(client, grid, &ones, &mut output, (0, 0))?;
        assert_eq!(client.download(&output)?, [8.0 * 64.0; 512]);
        Ok(())
    });
}

#[test]
fn a_cluster_survives_a_panic_in_its_producer() {
    break_pipeline((0, 1));
}

#[test]
fn a_cluster_survives_a_panic_in_a_whole_cube() {
    break_pipeline((0, 384));
}

#[test]
fn a_warpgroup_survives_a_panic_in_one_unit() {
    break_pipeline((170, 171));
}

#[test]
fn a_warpgroup_survives_a_panic_in_one_plane() {
    break_pipeline((160, 192));
}

#[cube(launch)]
fn load_at(tensor: &TensorMap<f32>, column: i32) {
    let (tile, landed) = (tensor.tiles(1, 8, 8).get(0), Barrier::new(1));
    if UNIT_POS == 0 {
        landed.arrive_expecting(tile.bytes());
        tensor.load(tile, [0, 0, column], landed);
    }
    landed.wait(0);
}

#[cube(launch)]
fn store_at(tensor: &mut TensorMap<f32>, row: i32) {
    tensor.store(Tile::<f32>::new(8, 8), [row, 0]);
}

#[test]
fn tensors_and_coordinates_that_the_hardware_cannot_take_are_errors() {
    each_device_with(Feature::TensorMaps, |client| {
        let grid = Grid::new(CubeCount::new_single(), CubeDim::new_1d(32));
        let mut whole = TensorHandle::zeros(client, DType::F32, &[16, 16])?;
        for (tensor, flaw) in [
            (whole.reshape(&[256])?, "2 to 5 axes"),
            (whole.slice(0, ..0)?, "each axis needs 1 to"),
            (whole.slice(1, 1..)?, "start at a multiple of 16 bytes"),
            (whole.as_strided(&[8, 8], &[9, 1], 0)?, "pad its rows"),
            (whole.as_strided(&[8, 4], &[16, 4], 0)?, "must be contiguous"),
            (whole.reinterpret(DType::U32)?, "these are `u32`"),
            (whole.reshape(&[2, 2, 8, 8])?, "4 axes, and there are 3 coordinates"),
        ] {
            fails_with(client, flaw, load_at::launch(client, grid, &tensor, 0))?;
        }
        load_at::launch(client, grid, &whole.broadcast(&[3, 16, 16])?, -4)?;
        client.sync()?;
        fails_with(client, "no multiple of 4", load_at::launch(client, grid, &whole, 2))?;
        fails_with(
            client,
            "negative coordinate -1",
            store_at::launch(client, grid, &mut whole, -1),
        )?;
        let ragged = store_at::launch(client, grid, &mut whole.slice(1, ..9)?, 0);
        fails_with(client, "to be written, its contiguous axis", ragged)?;
        let flipped = store_at::launch(client, grid, &mut whole.transpose(0, 1)?, 0);
        fails_with(client, "the other column-major", flipped)
    });
}

#[cube(launch)]
fn misshapen(#[comptime] case: usize) {
    let tile = Tile::<f32>::new(64, 32);
    match case {
        0 => _ = Tile::<f16>::new(12, 64),
        1 => _ = tile.block(0, 0, 24, 32),
        2 => _ = cubecl::mma::Left::<f32>::load(tile),
        3 => _ = Accumulator::<f32>::new(24),
        4 => Accumulator::<f32>::new(32).multiply(tile, tile.block(0, 0, 32, 32), false),
        5 => Accumulator::<i32>::new(64).multiply(tile, tile.transposed(), false),
        _ => tile.block(UNIT_POS as usize / 32, 0, 32, 32).set(UNIT_POS as usize % 32, 0, 0.0),
    }
}

#[test]
fn shapes_that_do_not_fit_are_errors() {
    each_device_with(Feature::Wgmma, |client| {
        let grid = Grid::new(CubeCount::new_single(), CubeDim::new_1d(128));
        let flaws = [
            "make it a multiple of 8 by 8",
            "do not divide a tile of [64, 32]",
            "must be 16 by 8",
            "a multiple of 16 columns",
            "the right one column-major",
            "summed in `f32`, not `i32`",
            "is out of bounds: there are 2",
        ];
        for (case, flaw) in flaws.into_iter().enumerate() {
            fails_with(client, flaw, misshapen::launch(client, grid, case))?;
        }
        let short = misshapen::launch(client, grid.with_units_per_cube(96), 3);
        fails_with(client, "whole warpgroups of 128 units", short)?;
        let (odd, large) = (grid.with_cluster_size(2), grid.with_cluster_size(9));
        fails_with(client, "do not divide its 1 cubes", misshapen::launch(client, odd, 6))?;
        fails_with(client, "1 to 8 cubes", misshapen::launch(client, large, 6))
    });
}

#[cube(launch)]
fn choose_at_run_time(output: &mut [f32], #[comptime] case: usize) {
    let (mut tile, mut other_tile) = (Tile::<f16>::new(64, 16), Tile::<f16>::new(64, 16));
    let (mut sums, mut other_sums) = (Accumulator::<f32>::new(64), Accumulator::<f32>::new(64));
    for turn in 0..4 {
        sums.multiply(tile, tile.transposed(), false);
        wgmma::wait(0);
        match case {
            0 => (sums, other_sums) = (other_sums, sums),
            1 => (tile, other_tile) = (other_tile, tile),
            _ => output[0] += sums.fragment(turn).values[0],
        }
    }
}

#[test]
fn what_cannot_be_chosen_at_run_time_is_refused_with_a_remedy() {
    each_device_with(Feature::Wgmma, |client| {
        let remedies = ["roles exchanged", "one `Tiles`", "`#[unroll]` any loop"];
        for (case, remedy) in remedies.into_iter().enumerate() {
            let mut output = client.zeros(4)?;
            let launched = choose_at_run_time::launch(client, one_cube(128), &mut output, case);
            fails_with(client, remedy, launched)?;
        }
        Ok(())
    });
}

#[cube(launch)]
fn increment(input: &[u32], output: &mut [u32], #[comptime] waits: bool) {
    cubecl::schedule::start_next_launch();
    if waits {
        wait_for_previous_launch();
    }
    for task in (CUBE_POS..input.len()).step_by(CUBE_COUNT) {
        output[task] = input[input.len() - 1 - task] + 1;
    }
}

#[test]
fn dependent_launches_of_persistent_grids_see_each_others_results() {
    common::each_device(|client| {
        let (mut from, mut to) = (client.zeros::<u32>(9001)?, client.zeros::<u32>(9001)?);
        let grid = Grid::persistent(from.len(), CubeDim::new_single()).with_dependent_launch();
        for round in 0..12 {
            increment::launch(client, grid, &from, &mut to, round % 2 == 0)?;
            (from, to) = (to, from);
        }
        assert!(client.download(&from)?.iter().all(|&count| count == 12));
        Ok(())
    });
}
