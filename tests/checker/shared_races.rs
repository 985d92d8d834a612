//! Data races in shared memory.

use cubecl::CheckKind::DataRace;
use cubecl::prelude::*;

use crate::pair::{expect, grid, with_output};

#[cube(launch)]
fn reverse(output: &mut [u32], #[comptime] mended: bool) {
    let unit = UNIT_POS as usize;
    let mut tile = SharedMemory::<u32>::new(64);
    tile[unit] = UNIT_POS; //~ write
    if mended {
        sync_cube();
    }
    output[unit] = tile[63 - unit]; //~ read
}

#[test]
fn read_after_write() {
    let report = (expect(DataRace).on("tile", 63).by(0, 63).by(0, 0))
        .check(with_output!(reverse, grid(1, 64), 64), (0..64).rev());
    if let Some(report) = report {
        let [write, read] = [0, 1].map(|n| format!("{}:{}", file!(), report.accesses[n].line));
        let text = format!(
            "data race in kernel `reverse` on `tile[63]`\n  \
             write at {write} by cube [0, 0, 0], unit 63\n  \
             read at {read} by cube [0, 0, 0], unit 0\n  put `sync_cube()` between them"
        );
        assert!(report.to_string().starts_with(&text));
    }
}

#[cube(launch)]
fn reuse_tile(output: &mut [u32], #[comptime] mended: bool) {
    let unit = UNIT_POS as usize;
    let mut tile = SharedMemory::<u32>::new(64);
    for round in 0..3 {
        tile[unit] = round + UNIT_POS; //~ write
        sync_cube();
        output[unit] += tile[(unit + 32) % 64]; //~ read
        if mended {
            sync_cube();
        }
    }
}

#[test]
fn write_after_read_in_the_next_round() {
    (expect(DataRace).on("tile", 0).by(0, 32).by(0, 0))
        .check(with_output!(reuse_tile, grid(1, 64), 64), (0..64).map(|n| (n + 32) % 64 * 3 + 3));
}

#[cube(launch)]
fn elect(output: &mut [u32], #[comptime] mended: bool) {
    let mut winner = SharedMemory::<u32>::new(1);
    if UNIT_POS == 40 || !mended && UNIT_POS == 7 {
        winner[0] = UNIT_POS; //~ write
    }
    sync_cube();
    output[UNIT_POS as usize] = winner[0];
}

#[test]
fn two_writers() {
    (expect(DataRace).on("winner", 0).by(0, 7).by(0, 40))
        .check(with_output!(elect, grid(1, 64), 64), [40; 64]);
}

#[cube(launch)]
fn sum_in_step(output: &mut [u32], #[comptime] mended: bool) {
    let unit = UNIT_POS as usize;
    let mut sums = SharedMemory::<u32>::new(32);
    sums[unit] = UNIT_POS;
    sync_plane();
    let mut half = 16;
    while half > 0 {
        if unit < half {
            sums[unit] += sums[unit + half]; //~ read, write
        }
        if mended {
            sync_plane();
        }
        half /= 2;
    }
    if unit == 0 {
        output[0] = sums[0];
    }
}

#[test]
fn within_one_plane() {
    (expect(DataRace).on("sums", 8).by(0, 8).by(0, 0))
        .check(with_output!(sum_in_step, grid(1, 32), 1), [496]);
}

#[cube(launch)]
fn swap_halves(output: &mut [u32], #[comptime] mended: bool) {
    let unit = UNIT_POS as usize;
    let mut tile = SharedMemory::<u32>::new(32);
    tile[unit] = UNIT_POS; //~ write
    if mended {
        sync_cube();
    } else {
        sync_plane();
    }
    output[unit] = tile[unit ^ 16]; //~ read
}

#[test]
fn a_plane_narrower_than_assumed() {
    let run = with_output!(swap_halves, grid(1, 32), 32);
    let swapped = Vec::from_iter((0..32).map(|n| n ^ 16));
    assert_eq!(run(&cubecl::client("cpu-check").unwrap(), false).as_ref(), Ok(&swapped));
    expect(DataRace)
        .device("cpu-check:plane=16")
        .on("tile", 16)
        .by(0, 16)
        .by(0, 0)
        .check(run, swapped);
}

#[cube(launch)]
fn count_odd(output: &mut [u32], #[comptime] mended: bool) {
    let mut count = SharedMemory::<u32>::new(1);
    let atomic = SharedMemory::<Atomic<u32>>::new(1);
    if UNIT_POS == 0 {
        count[0] = 0;
        atomic[0].store(0);
    }
    sync_cube();
    if mended {
        atomic[0].fetch_add(UNIT_POS % 2);
    } else {
        count[0] += UNIT_POS % 2; //~ read, write
    }
    sync_cube();
    output[UNIT_POS as usize] = count[0] + atomic[0].load();
}

#[test]
fn a_counter_that_is_not_atomic() {
    (expect(DataRace).on("count", 0).by(0, 63).by(0, 0))
        .check(with_output!(count_odd, grid(1, 64), 64), [32; 64]);
}

#[cube(launch)]
fn scan_in_place(output: &mut [u32], #[comptime] mended: bool) {
    let unit = UNIT_POS as usize;
    let mut sums = SharedMemory::<u32>::new(512);
    sums[unit] = 1;
    let mut reach = 1;
    while reach < 512 {
        sync_cube();
        let before = if unit >= reach { sums[unit - reach] } else { 0 }; //~ read
        if mended {
            sync_cube();
        }
        sums[unit] += before; //~ write
        reach *= 2;
    }
    output[unit] = sums[unit];
}

#[test]
fn a_scan_that_overwrites_what_a_neighbour_reads() {
    (expect(DataRace).on("sums", 0).by(0, 1).by(0, 0))
        .check(with_output!(scan_in_place, grid(1, 512), 512), 1..=512);
}

#[cube(launch)]
fn rotate_lines(output: &mut [u32], #[comptime] mended: bool) {
    let unit = UNIT_POS as usize;
    let mut lines = SharedMemory::<u32>::new_lined(64, 4);
    lines[unit] = Line::splat(UNIT_POS, 4); //~ write
    if mended {
        sync_cube();
    } else {
        plane_sum(UNIT_POS);
    }
    output[unit] = lines[(unit + 1) % 64][2]; //~ read
}

#[test]
fn a_plane_operation_is_no_barrier() {
    (expect(DataRace).on("lines", 6).by(0, 1).by(0, 0))
        .check(with_output!(rotate_lines, grid(1, 64), 64), (1..64).chain([0]));
}
