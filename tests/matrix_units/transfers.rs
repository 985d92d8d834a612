//! Asynchronous copies, barriers, tensor maps and clusters.

use cubecl::barrier::{Barrier, Ring};
use cubecl::prelude::*;
use cubecl::schedule::{cluster_rank, cluster_size};
use cubecl::tile::{commit_copies, copy_async, wait_copies};
use cubecl::tma::{self, TensorMap};
use cubecl::{Feature, Result};

use crate::{each_device_with, one_cube};

fn numbers(len: usize) -> Vec<u32> {
    Vec::from_iter(1..=len as u32)
}

/// Unit `u` copies `u % (width + 1)` lanes of its line in each of two groups.
#[cube(launch)]
fn copy_lanes(input: &[Line<u32>], output: &mut [Line<u32>]) {
    let (unit, width) = (UNIT_POS as usize, input.line_size());
    let mut lines = SharedMemory::<u32>::new_lined(64, width);
    let lanes = unit % (width + 1);
    for group in 0..2 {
        let at = if lanes == 0 { 1 << 30 } else { 32 * group + unit };
        copy_async(&mut lines[32 * group + unit], input, at, lanes);
        commit_copies();
    }
    wait_copies(1);
    output[unit] = lines[unit];
    wait_copies(0);
    output[32 + unit] = lines[32 + unit];
}

#[test]
fn a_copy_fills_the_lanes_that_it_does_not_read_with_zeros() {
    each_device_with(Feature::AsyncCopy, |client| {
        for width in [1, 2, 4] {
            let (input, mut output) =
                (client.upload(&numbers(64 * width))?, client.empty(64 * width)?);
            copy_lanes::launch(client, one_cube(32), input.lines(width), output.lines_mut(width))?;
            let is_read = |at: usize| at % width < at / width % 32 % (width + 1);
            let expected = (0..64 * width).map(|at| if is_read(at) { at as u32 + 1 } else { 0 });
            assert_eq!(client.download::<u32>(&output)?, Vec::from_iter(expected));
        }
        Ok(())
    });
}

/// Two planes take turns to add to a number.
#[cube(launch)]
fn take_turns(output: &mut [u32]) {
    let (there, back) = (Barrier::new(32), Barrier::new(32));
    let (mut shared, lane) = (SharedMemory::<u32>::new(32), UNIT_POS as usize % 32);
    let mut value = lane as u32;
    for round in 0..5 {
        if UNIT_POS < 32 {
            shared[lane] = value + 1;
            there.arrive();
            back.wait(round);
            value = shared[lane];
        } else {
            there.wait(round);
            shared[31 - lane] *= 2;
            back.arrive();
        }
    }
    if UNIT_POS < 32 {
        output[lane] = value;
    }
}

#[test]
fn planes_hand_data_back_and_forth_at_barriers() {
    each_device_with(Feature::Barriers, |client| {
        let mut output = client.empty::<u32>(32)?;
        take_turns::launch(client, one_cube(64), &mut output)?;
        assert_eq!(client.download(&output)?, Vec::from_iter((0..32).map(|lane| 32 * lane + 62)));
        Ok(())
    });
}

/// Loads a tile of 16 rows, shows its elements, and stores it elsewhere with 1000 added to each.
#[cube(launch)]
fn move_tile(
    input: &TensorMap<u32>,
    output: &mut TensorMap<u32>,
    seen: &mut [u32],
    from: (i32, i32),
    to: (i32, i32),
    #[comptime] columns: usize,
) {
    let (tile, landed) = (input.tiles(1, 16, columns).get(0), Barrier::new(1));
    if UNIT_POS == 0 {
        landed.arrive_expecting(tile.bytes());
        // Hints change nothing, also outside the tensor.
        input.prefetch_elements(tile, [1, from.0, from.1]);
        input.prefetch_elements(tile, [7, -100, 1 << 20]);
        input.load(tile, [1, from.0, from.1], landed);
    }
    landed.wait(0);
    for at in (UNIT_POS as usize..16 * columns).step_by(CUBE_DIM as usize) {
        seen[at] = tile.get(at / columns, at % columns);
        tile.set(at / columns, at % columns, seen[at] + 1000);
    }
    tma::fence();
    sync_cube();
    if UNIT_POS == 0 {
        output.store(tile, [to.0, to.1]);
        tma::commit_stores();
        tma::wait_stores(0);
    }
}

#[test]
fn boxes_are_swizzled_filled_with_zeros_and_clipped() {
    each_device_with(Feature::TensorMaps, |client| {
        // The input shows 21 of its 24 columns, and the output 12 of its 16.
        let input =
            TensorHandle::from(client.upload(&numbers(2 * 10 * 24))?).reshape(&[2, 10, 24])?;
        let input = input.slice(2, 0..21)?;
        for (columns, from, to) in [
            (4, (-3, 20), (0, 8)),
            (8, (2, -4), (9, 8)),
            (16, (0, 8), (3, 0)),
            (64, (-1, -8), (1, 4)),
            (32, (10, 0), (20, 12)),
        ] {
            let (whole, mut seen) = (client.zeros::<u32>(20 * 16)?, client.empty(16 * columns)?);
            let whole = TensorHandle::from(whole).reshape(&[20, 16])?;
            let mut output = whole.slice(1, 0..12)?;
            move_tile::launch(
                client,
                one_cube(64),
                &input,
                &mut output,
                &mut seen,
                from,
                to,
                columns,
            )?;

            let (mut tile, mut stored) = (Vec::new(), vec![0; 20 * 16]);
            for (row, column) in
                (0..16).flat_map(|row| (0..columns as i32).map(move |at| (row, at)))
            {
                let (y, x) = (from.0 + row, from.1 + column);
                let is_inside = (0..10).contains(&y) && (0..21).contains(&x);
                tile.push(if is_inside { (1 + (10 + y) * 24 + x) as u32 } else { 0 });
                if to.0 + row < 20 && to.1 + column < 12 {
                    stored[((to.0 + row) * 16 + to.1 + column) as usize] =
                        tile[tile.len() - 1] + 1000;
                }
            }
            assert_eq!(client.download::<u32>(&seen)?, tile, "{columns} columns");
            assert_eq!(client.download(whole.as_slice::<u32>()?)?, stored, "{columns} columns");
        }
        Ok(())
    });
}

/// Stores a tile of ones that is two panels wide, at coordinates of either unsigned type.
#[cube(launch)]
fn store_ones(output: &mut TensorMap<u32>, row: u32, chunk: u32, #[comptime] as_usize: bool) {
    let tile = output.tiles(1, 8, 64).get(0);
    for row in 0..8 {
        tile.set(row, UNIT_POS as usize, 1);
    }
    tma::fence();
    sync_cube();
    if UNIT_POS == 0 {
        if as_usize {
            output.store(tile, [row as usize, 4 * chunk as usize]);
        } else {
            output.store(tile, [row, 4 * chunk]);
        }
        tma::commit_stores();
        tma::wait_stores(0);
    }
}

#[test]
fn unsigned_coordinates_beyond_the_tensor_store_nothing() {
    each_device_with(Feature::TensorMaps, |client| {
        for (row, column) in [(5, 8), (3, 36), (u32::MAX, 0), (1 << 31, 0), (0, u32::MAX - 31)] {
            for as_usize in [false, true] {
                let mut output = TensorHandle::zeros(client, DType::U32, &[10, 48])?;
                store_ones::launch(client, one_cube(64), &mut output, row, column / 4, as_usize)?;
                let is_stored = |at: u32| at / 48 >= row && at % 48 >= column;
                let expected = Vec::from_iter((0..480).map(|at| u32::from(is_stored(at))));
                assert_eq!(client.download(output.as_slice::<u32>()?)?, expected);
            }
        }
        Ok(())
    });
}

/// Each cube of a cluster loads 8 rows of each stage for all, and sums every column of all stages.
#[cube(launch)]
fn sum_columns(input: &TensorMap<u32>, output: &mut [u32], steps: usize) {
    let rows = 8 * cluster_size();
    let (tiles, mut ring) = (input.tiles(2, rows, 32), Ring::new(2, 1));
    if UNIT_POS == 32 {
        for step in 0..steps {
            let (tile, first) = (tiles.get(ring.stage()), step * rows + 8 * cluster_rank());
            let landed = ring.fill(tile.bytes());
            input.load_multicast(tile.block(cluster_rank(), 0, 8, 32), [first as i32, 0], landed);
            ring.advance();
        }
        ring.finish();
    } else if UNIT_POS < 32 {
        let mut sum = 0;
        for _ in 0..steps {
            ring.wait();
            for row in 0..rows {
                sum += tiles.get(ring.stage()).get(row, UNIT_POS as usize);
            }
            sync_plane();
            ring.release();
            ring.advance();
        }
        output[32 * CUBE_POS + UNIT_POS as usize] = sum;
    }
}

fn sum_in_clusters(client: &ComputeClient, size: u32) -> Result<()> {
    let input = TensorHandle::from(client.upload(&numbers(160 * 32))?).reshape(&[160, 32])?;
    let mut output = client.empty::<u32>(8 * 32)?;
    let grid = Grid::new(CubeCount::new_1d(8), CubeDim::new_1d(64)).with_cluster_size(size);
    sum_columns::launch(
        client,
        grid.with_dependent_launch(),
        &input,
        &mut output,
        20 / size as usize,
    )?;
    let expected = (0..8 * 32).map(|at| (0..160).map(|row| 1 + 32 * row + at % 32).sum::<u32>());
    assert_eq!(client.download(&output)?, Vec::from_iter(expected), "clusters of {size}");
    Ok(())
}

#[test]
fn a_ring_feeds_every_cube_of_a_cluster() {
    each_device_with(Feature::Clusters, |client| {
        [1, 2, 4].into_iter().try_for_each(|size| sum_in_clusters(client, size))
    });
}

/// Each unit counts how often it is elected, in the second of two lists.
#[cube(launch)]
fn elections(output: &mut [u32], #[comptime] columns: usize) {
    let (list, unit) = (cubecl::tile::Tiles::<u32>::new(2, 16, columns).get(1), UNIT_POS as usize);
    list.set_nth(unit, u32::from(tma::elect()) + u32::from(tma::elect()) + 4 * UNIT_POS);
    sync_cube();
    output[unit] = list.get_nth(63 - unit) + 1000 * list.get(unit / 4, unit % 4);
}

#[test]
fn a_plane_elects_one_unit_and_a_tile_serves_as_a_list() {
    each_device_with(Feature::TensorMaps, |client| {
        let mut output = client.zeros(64)?;
        elections::launch(client, one_cube(64), &mut output, 4)?;
        let found = client.download(&output)?;
        let own = Vec::from_iter(found.iter().map(|value| value / 1000));
        assert!(
            (0..64)
                .all(|unit| own[unit] / 4 == unit as u32 && found[unit] % 1000 == own[63 - unit])
        );
        for plane in own.chunks(32) {
            assert!(
                plane.iter().map(|value| value % 4).filter(|&times| times > 0).eq([2]),
                "{plane:?}"
            );
        }
        let swizzled = elections::launch(client, one_cube(64), &mut output, 8).unwrap_err();
        assert!(swizzled.to_string().contains("16 bytes"), "{swizzled}");
        Ok(())
    });
}
