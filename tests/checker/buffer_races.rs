//! Data races in buffers.

use cubecl::CheckKind::DataRace;
use cubecl::prelude::*;

use crate::pair::{expect, grid, with_output};

#[cube(launch)]
fn number(output: &mut [u32], #[comptime] mended: bool) {
    let index = if mended { ABSOLUTE_POS } else { UNIT_POS as usize };
    output[index] = index as u32; //~ write
}

#[test]
fn cubes_that_write_the_same_values() {
    (expect(DataRace).on("output", 0).by(0, 0).by(1, 0))
        .check(with_output!(number, grid(4, 32), 128), 0..128);
}

#[cube(launch)]
fn mirror(output: &mut [u32], #[comptime] mended: bool) {
    let unit = UNIT_POS as usize;
    output[unit] = UNIT_POS; //~ write
    if mended {
        sync_storage();
    } else {
        sync_cube();
    }
    output[64 + unit] = output[63 - unit]; //~ read
}

#[test]
fn a_barrier_for_shared_memory_only() {
    (expect(DataRace).on("output", 63).by(0, 63).by(0, 0))
        .check(with_output!(mirror, grid(1, 64), 128), (0..64).chain((0..64).rev()));
}

#[cube(launch)]
fn shift(values: &mut [u32], spare: &mut [u32], #[comptime] mended: bool) {
    let next = values[(ABSOLUTE_POS + 1) % values.len()]; //~ read
    sync_storage();
    if mended {
        spare[ABSOLUTE_POS] = next;
    } else {
        values[ABSOLUTE_POS] = next; //~ write
    }
}

#[test]
fn a_barrier_does_not_reach_other_cubes() {
    let run = |client: &ComputeClient, mended| {
        let (mut values, mut spare) = (client.upload(&Vec::from_iter(0..96))?, client.zeros(96)?);
        shift::launch(client, grid(3, 32), &mut values, &mut spare, mended)?;
        client.download(&spare)
    };
    expect(DataRace).on("values", 32).by(0, 31).by(1, 0).check(run, (1..96).chain([0]));
}

#[cube(launch)]
fn histogram(keys: &[u32], bins: &mut [u32], atomic: &[Atomic<u32>], #[comptime] mended: bool) {
    let bin = keys[ABSOLUTE_POS] as usize;
    if mended {
        atomic[bin].fetch_add(1);
    } else {
        bins[bin] += 1; //~ read, write
    }
}

#[test]
fn a_histogram_with_one_collision() {
    let run = |client: &ComputeClient, mended| {
        let keys = client.upload(&Vec::from_iter((0..64).map(|n| if n == 50 { 9 } else { n })))?;
        let (mut bins, mut atomic) = (client.zeros(64)?, client.zeros(64)?);
        histogram::launch(client, grid(1, 64), &keys, &mut bins, &mut atomic, mended)?;
        client.download(&atomic)
    };
    let counts = (0..64).map(|bin| 1 + u32::from(bin == 9) - u32::from(bin == 50));
    let report = expect(DataRace).on("bins", 9).by(0, 50).by(0, 9).check(run, counts);
    assert!(report.is_none_or(|report| report.note.contains("use `Atomic`")));
}

#[cube(launch)]
fn bump(values: &mut [u32], #[comptime] mended: bool) {
    // The broken kernel's faults depend on the values that it overwrites.
    let is_stray = !mended && CUBE_POS % 100 == 99 && UNIT_POS == 5;
    let index = if is_stray { ABSOLUTE_POS - 20_000 } else { ABSOLUTE_POS };
    if values[ABSOLUTE_POS] == 0 {
        values[index] = 1; //~ write
    }
}

#[test]
fn many_races_on_many_threads_give_the_first() {
    const LEN: usize = 1000 * 256;
    (expect(DataRace).on("values", 5349).by(20, 229).by(99, 5))
        .check(with_output!(bump, grid(1000, 256), LEN), vec![1; LEN]);
}

#[cube(launch)]
fn fill_rows(output: &mut [Line<f32>], #[comptime] mended: bool) {
    let pitch = if mended { 8 } else { 7 };
    output[(ABSOLUTE_POS_Y * pitch + ABSOLUTE_POS_X) as usize] = Line::new(1.5); //~ write
}

#[test]
fn rows_of_lines_that_overlap() {
    let run = |client: &ComputeClient, mended| {
        let mut output = client.zeros(128)?;
        let grid = Grid::new(CubeCount::new_2d(2, 1), CubeDim::new_2d(4, 4));
        fill_rows::launch(client, grid, output.lines_mut(4), mended)?;
        client.download(&output)
    };
    expect(DataRace).on("output", 28).by(0, 4).by(1, 3).check(run, [1.5; 128]);
}
