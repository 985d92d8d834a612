//! Reads of memory that nothing wrote.

use cubecl::CheckKind::UninitializedRead;
use cubecl::prelude::*;

use crate::pair::{expect, grid, with_output};

#[cube(launch)]
fn pad_tile(output: &mut [u32], #[comptime] mended: bool) {
    let unit = UNIT_POS as usize;
    let mut tile = SharedMemory::<u32>::new(32);
    if ABSOLUTE_POS < 84 {
        tile[unit] = 1;
    } else if mended {
        tile[unit] = 0;
    }
    sync_cube();
    if unit == 0 {
        for index in 0..32 {
            output[CUBE_POS] += tile[index]; //~ read
        }
    }
}

#[test]
fn shared_memory_that_only_earlier_cubes_filled() {
    (expect(UninitializedRead).on("tile", 20).by(2, 0))
        .check(with_output!(pad_tile, grid(3, 32), 3), [32, 32, 20]);
}

#[cube(launch)]
fn local_table(output: &mut [u32], #[comptime] mended: bool) {
    let mut table = Array::<u32>::new(4);
    let filled = if mended { 4 } else { 3 };
    for index in 0..filled {
        table[index] = index as u32 * 10;
    }
    output[ABSOLUTE_POS] = table[ABSOLUTE_POS % 4]; //~ read
}

#[test]
fn a_local_array() {
    (expect(UninitializedRead).on("table", 3).by(0, 3))
        .check(with_output!(local_table, grid(1, 8), 8), [0, 10, 20, 30].repeat(2));
}

#[cube(launch)]
fn stale_array(output: &mut [u32], #[comptime] mended: bool) {
    for (round, result) in output.iter_mut().enumerate() {
        let mut scratch = Array::<u32>::new(2);
        if mended || round == 0 {
            scratch[1] = 5;
        }
        *result = scratch[1]; //~ read
    }
}

#[test]
fn a_local_array_written_only_in_an_earlier_round() {
    (expect(UninitializedRead).on("scratch", 1).by(0, 0))
        .check(with_output!(stale_array, grid(1, 1), 3), [5; 3]);
}

#[cube(launch)]
fn accumulate(sums: &mut [u32]) {
    sums[ABSOLUTE_POS] += 2; //~ read
}

#[test]
fn an_accumulator_from_empty() {
    let run = |client: &ComputeClient, mended| {
        let mut sums = if mended { client.zeros(64)? } else { client.empty(64)? };
        accumulate::launch(client, grid(1, 64), &mut sums)?;
        client.download(&sums)
    };
    expect(UninitializedRead).on("sums", 0).by(0, 0).check(run, [2; 64]);
}

#[test]
fn a_recycled_buffer() {
    let run = |client: &ComputeClient, mended: bool| {
        let mut sums = client.upload(&[1; 7000])?;
        if !mended {
            drop(sums);
            sums = client.empty(7000)?;
        }
        accumulate::launch(client, grid(70, 100), &mut sums)?;
        client.download(&sums)
    };
    expect(UninitializedRead).on("sums", 0).by(0, 0).check(run, [3; 7000]);
}

#[cube(launch)]
fn produce(values: &mut [u32], skipped: u32) {
    if ABSOLUTE_POS_X != skipped {
        values[ABSOLUTE_POS] = ABSOLUTE_POS_X;
    }
}

#[cube(launch)]
fn consume(input: &[Line<u32>], output: &mut [Line<u32>]) {
    output[ABSOLUTE_POS] = input[ABSOLUTE_POS]; //~ read
}

fn produce_and_consume(
    client: &ComputeClient,
    mended: bool,
    copies: bool,
) -> cubecl::Result<Vec<u32>> {
    let (mut values, mut copy, mut output) =
        (client.empty(1024)?, client.empty(1024)?, client.empty(1024)?);
    produce::launch(client, grid(4, 256), &mut values, if mended { 1024 } else { 701 })?;
    if copies {
        client.copy(&values, &mut copy)?;
        values = copy;
    }
    consume::launch(client, grid(2, 128), values.lines(4), output.lines_mut(4))?;
    client.download(&output)
}

#[test]
fn a_gap_that_an_earlier_kernel_left() {
    (expect(UninitializedRead).on("input", 701).by(1, 47))
        .check(|client, mended| produce_and_consume(client, mended, false), 0..1024);
}

#[test]
fn a_gap_that_was_copied() {
    (expect(UninitializedRead).on("input", 701).by(1, 47))
        .check(|client, mended| produce_and_consume(client, mended, true), 0..1024);
}

#[cube(launch)]
fn count_units(count: &[Atomic<u32>]) {
    count[0].fetch_add(1); //~ atomic access
}

#[test]
fn an_atomic_counter_from_empty() {
    let run = |client: &ComputeClient, mended| {
        let mut count = if mended { client.zeros(1)? } else { client.empty(1)? };
        count_units::launch(client, grid(3, 32), &mut count)?;
        client.download(&count)
    };
    expect(UninitializedRead).on("count", 0).by(0, 0).check(run, [96]);
}

#[cube(launch)]
fn reset_and_count(output: &mut [u32], #[comptime] mended: bool) {
    let count = SharedMemory::<Atomic<u32>>::new(1);
    if UNIT_POS == 0 {
        count[0].store(0); //~ write
    }
    if mended {
        sync_cube();
    }
    count[0].fetch_add(1); //~ atomic access
    sync_cube();
    output[ABSOLUTE_POS] = count[0].load();
}

#[test]
fn an_atomic_whose_reset_may_come_late() {
    (expect(UninitializedRead).on("count", 0).by(0, 0).by(0, 1))
        .check(with_output!(reset_and_count, grid(2, 64), 128), [64; 128]);
}
