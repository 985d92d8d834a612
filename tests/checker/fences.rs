//! Atomics and fences order what they really order, and no more.

use cubecl::CheckKind::DataRace;
use cubecl::prelude::*;

use crate::pair::{expect, grid};

/// What the broken kernel leaves out.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Omit {
    Nothing,
    Release,
    Acquire,
    Barrier,
}

const CUBES: u32 = 300;

/// Each unit writes a partial sum, and the cube that finishes last adds them up.
#[cube(launch)]
fn last_cube_sums(
    partials: &mut [u32],
    finished: &[Atomic<u32>],
    output: &mut [u32],
    #[comptime] omit: Omit,
) {
    let mut is_last = SharedMemory::<bool>::new(1);
    partials[ABSOLUTE_POS] = CUBE_POS_X; //~ write
    if comptime!(omit != Omit::Barrier) {
        sync_cube();
    }
    if UNIT_POS == 0 {
        if comptime!(omit != Omit::Release) {
            fence();
        }
        is_last[0] = finished[0].fetch_add(1) == CUBE_COUNT_X - 1;
        if comptime!(omit != Omit::Acquire) {
            fence();
        }
    }
    sync_cube();
    if is_last[0] {
        for cube in 0..CUBE_COUNT - 1 {
            output[UNIT_POS as usize] += partials[cube * 8 + UNIT_POS as usize]; //~ read
        }
    }
}

fn check_last_cube(omit: Omit, unit: u32) {
    let run = |client: &ComputeClient, mended| {
        let (mut partials, mut finished) = (client.empty(8 * CUBES as usize)?, client.zeros(1)?);
        let (mut output, omit) = (client.zeros(8)?, if mended { Omit::Nothing } else { omit });
        let grid = grid(CUBES, 8);
        last_cube_sums::launch(client, grid, &mut partials, &mut finished, &mut output, omit)?;
        client.download(&output)
    };
    (expect(DataRace).on("partials", unit.into()).by(0, unit).by(CUBES - 1, unit))
        .check(run, [(0..CUBES - 1).sum(); 8]);
}

#[test]
fn no_fence_before_the_count() {
    check_last_cube(Omit::Release, 0);
}

#[test]
fn no_fence_after_the_count() {
    check_last_cube(Omit::Acquire, 0);
}

#[test]
fn a_fence_covers_only_its_own_unit_without_a_barrier() {
    check_last_cube(Omit::Barrier, 1);
}

#[cube(launch)]
fn hand_on(values: &mut [u32], turn: &[Atomic<u32>], #[comptime] mended: bool) {
    while turn[0].load() != CUBE_POS_X {}
    fence();
    let next = values[CUBE_POS] + 2; //~ read
    if mended {
        values[CUBE_POS + 1] = next;
    }
    fence();
    if !mended {
        values[CUBE_POS + 1] = next; //~ write
    }
    turn[0].store(CUBE_POS_X + 1);
}

#[test]
fn a_write_after_the_fence() {
    let run = |client: &ComputeClient, mended| {
        let (mut values, mut turn) = (client.zeros(21)?, client.zeros(1)?);
        hand_on::launch(client, grid(20, 1), &mut values, &mut turn, mended)?;
        client.download(&values)
    };
    expect(DataRace).on("values", 1).by(0, 0).by(1, 0).check(run, (0..=20).map(|n| 2 * n));
}

#[cube(launch)]
fn locked_count(count: &mut [u32], locks: &[Atomic<u32>], #[comptime] mended: bool) {
    let lock = if mended { 0 } else { CUBE_POS % 2 };
    while locks[lock].swap(1) == 1 {}
    fence();
    count[0] += 1; //~ read, write
    fence();
    locks[lock].store(0);
}

#[test]
fn two_locks_for_one_counter() {
    let run = |client: &ComputeClient, mended| {
        let (mut count, mut locks) = (client.zeros(1)?, client.zeros(2)?);
        locked_count::launch(client, grid(6, 4), &mut count, &mut locks, mended)?;
        client.download(&count)
    };
    expect(DataRace).on("count", 0).by(0, 3).by(1, 0).check(run, [24]);
}

#[cube(launch)]
fn refill(slot: &mut [u32], copies: &mut [u32], done: &[Atomic<u32>], #[comptime] mended: bool) {
    if UNIT_POS == 0 {
        let readers = if mended { 9 } else { 8 };
        while done[0].load() < readers {}
        fence();
        slot[0] = 8; //~ write
    } else {
        copies[UNIT_POS as usize] = slot[0]; //~ read
        if mended || UNIT_POS != 5 {
            fence();
            done[0].fetch_add(1);
        }
    }
}

#[test]
fn one_reader_of_many_that_never_signals() {
    let run = |client: &ComputeClient, mended| {
        let (mut slot, mut copies, mut done) =
            (client.upload(&[7])?, client.zeros(10)?, client.zeros(1)?);
        refill::launch(client, grid(1, 10), &mut slot, &mut copies, &mut done, mended)?;
        Ok([client.download(&slot)?, client.download(copies.slice(1..))?].concat())
    };
    expect(DataRace).on("slot", 0).by(0, 5).by(0, 0).check(run, [8].into_iter().chain([7; 9]));
}
