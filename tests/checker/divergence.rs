//! Barriers and plane operations that only some of their units reach.

use cubecl::CheckKind::Divergence;
use cubecl::prelude::*;

use crate::pair::{expect, grid, with_output};

#[cube(launch)]
fn guarded_barrier(output: &mut [u32], #[comptime] mended: bool) {
    if !mended && ABSOLUTE_POS >= output.len() {
        //~ branch
        terminate!();
    }
    sync_cube(); //~ wait
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = 1;
    }
}

#[test]
fn spare_units_leave_before_a_barrier() {
    (expect(Divergence).by(1, 36).by(1, 0))
        .check(with_output!(guarded_barrier, grid(2, 64), 100), [1; 100]);
}

#[cube(launch)]
fn two_barriers(output: &mut [u32], #[comptime] mended: bool) {
    if mended || UNIT_POS % 32 < 16 {
        //~ branch
        output[ABSOLUTE_POS] = 1;
        sync_cube(); //~ wait
    } else {
        sync_cube(); //~ wait
        output[ABSOLUTE_POS] = 2;
    }
}

#[test]
fn a_barrier_in_each_branch() {
    (expect(Divergence).by(0, 16).by(0, 0).by(0, 16))
        .check(with_output!(two_barriers, grid(1, 64), 64), [1; 64]);
}

#[cube(launch)]
fn strided_loop(output: &mut [u32], #[comptime] mended: bool) {
    let mut start = 0;
    while start + if mended { 0 } else { UNIT_POS as usize } < output.len() {
        //~ branch
        let index = start + UNIT_POS as usize;
        if index < output.len() {
            output[index] = 1;
        }
        sync_cube(); //~ wait
        start += CUBE_DIM as usize;
    }
    sync_storage(); //~ wait
}

#[test]
fn a_barrier_in_a_loop_of_unequal_length() {
    (expect(Divergence).by(0, 288).by(0, 0).by(0, 288))
        .check(with_output!(strided_loop, grid(1, 512), 800), [1; 800]);
}

#[cube(launch)]
fn alternate(output: &mut [u32], #[comptime] mended: bool) {
    for round in 0..2 {
        if mended || UNIT_POS % 2 == round {
            //~ branch
            sync_cube(); //~ wait
        }
        output[ABSOLUTE_POS] += 1;
    }
}

#[test]
fn one_barrier_in_different_rounds() {
    expect(Divergence).by(0, 1).by(0, 0).check(with_output!(alternate, grid(1, 8), 8), [2; 8]);
}

#[cube(launch)]
fn sum_of_some(output: &mut [u32], #[comptime] mended: bool) {
    let counts = UNIT_POS < 52;
    if mended {
        output[ABSOLUTE_POS] = plane_sum(counts as u32);
    } else if counts {
        //~ branch
        output[ABSOLUTE_POS] = plane_sum(1u32); //~ wait
    }
}

#[test]
fn a_plane_sum_under_a_condition() {
    (expect(Divergence).by(0, 52).by(0, 32))
        .check(with_output!(sum_of_some, grid(1, 64), 64), [[32; 32], [20; 32]].concat());
}

#[cube(launch)]
fn vote_after_exit(output: &mut [u32], #[comptime] mended: bool) {
    if !mended && UNIT_POS == 9 {
        //~ branch
        terminate!();
    }
    output[ABSOLUTE_POS] = plane_any(UNIT_POS == 3) as u32; //~ wait
}

#[test]
fn a_vote_after_a_unit_has_left() {
    // The last plane is short, which is no fault.
    (expect(Divergence).by(0, 9).by(0, 0))
        .check(with_output!(vote_after_exit, grid(1, 40), 40), (0..40).map(|n| u32::from(n < 32)));
}

#[cube(launch)]
fn to_first(output: &mut [u32], #[comptime] mended: bool) {
    output[ABSOLUTE_POS] = if mended {
        plane_shuffle(UNIT_POS + 7, 0)
    } else {
        plane_shuffle_up(UNIT_POS + 7, UNIT_POS) //~ wait
    };
}

#[test]
fn a_shuffle_whose_distance_differs() {
    (expect(Divergence).by(0, 0).by(0, 1)).check(with_output!(to_first, grid(1, 32), 32), [7; 32]);
}
