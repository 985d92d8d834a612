//! Deadlocks.

use cubecl::CheckKind::Deadlock;
use cubecl::prelude::*;

use crate::pair::{expect, grid, with_output};

#[cube(launch)]
fn wait_for_neighbour(flags: &[Atomic<u32>], #[comptime] mended: bool) {
    let other = if mended { CUBE_POS.max(1) - 1 } else { (CUBE_POS + 1) % CUBE_COUNT };
    flags[CUBE_POS].store(1);
    while flags[other].load() == 0 {} //~ wait
}

#[test]
fn a_cube_waits_for_a_later_one() {
    (expect(Deadlock).on("flags", 1).by(0, 0))
        .check(with_output!(wait_for_neighbour, grid(5, 1), 5), [1; 5]);
}

#[cube(launch)]
fn signal_after_barrier(flag: &[Atomic<u32>], #[comptime] mended: bool) {
    if mended && UNIT_POS == 0 {
        flag[0].store(1);
    }
    if UNIT_POS >= 32 {
        while flag[0].load() == 0 {} //~ wait
    }
    sync_cube(); //~ wait
    flag[0].store(1);
}

#[test]
fn the_signaller_waits_at_a_barrier() {
    (expect(Deadlock).on("flag", 0).by(0, 32).by(0, 0))
        .check(with_output!(signal_after_barrier, grid(1, 64), 1), [1]);
}

#[cube(launch)]
fn forget_to_unlock(locks: &[Atomic<u32>], #[comptime] mended: bool) {
    while locks[2].swap(1) == 1 {} //~ wait
    if locks[0].fetch_add(1) != 2 || mended {
        locks[2].store(0);
    }
}

#[test]
fn a_lock_that_is_never_released() {
    (expect(Deadlock).on("locks", 2).by(0, 3))
        .check(with_output!(forget_to_unlock, grid(1, 8), 3), [8, 0, 0]);
}

#[cube(launch)]
fn poll_together(count: &[Atomic<u32>], #[comptime] mended: bool) {
    let mut seen = SharedMemory::<u32>::new(1);
    count[0].fetch_add(1);
    loop {
        if UNIT_POS == 0 {
            seen[0] = count[0].load();
        }
        sync_cube(); //~ wait
        if seen[0] == CUBE_DIM + !mended as u32 {
            break;
        }
        sync_cube(); //~ wait
    }
}

#[test]
fn a_whole_cube_polls_for_too_high_a_count() {
    expect(Deadlock).by(0, 0).check(with_output!(poll_together, grid(1, 16), 1), [16]);
}

#[cube(launch)]
fn give_up(flag: &[Atomic<u32>]) {
    let mut tries = 0;
    while flag[0].load() == 0 && tries < 100_000 {
        tries += 1;
    }
    flag[1].store(tries);
}

#[test]
fn a_long_wait_that_ends_is_no_deadlock() -> cubecl::Result<()> {
    let client = cubecl::client("cpu-check")?;
    let mut flag = client.zeros(2)?;
    give_up::launch(&client, grid(1, 1), &mut flag)?;
    assert_eq!(client.download(&flag)?, [0, 100_000]);
    Ok(())
}
