//! Loops that overlap loads with products.
//!
//! On Hopper, the first warpgroup [produces](produce()) stages and may [`gather()`] more values into them,
//! while the others [`consume()`] them. From sm_80 on, [`copy_ahead()`] has all units do both.

use cubecl::barrier::Ring;
use cubecl::prelude::*;
use cubecl::tile::{commit_copies, wait_copies};
use cubecl::{tma, wgmma};

use crate::order::Corner;
use crate::schedule::Schedule;
use crate::source::Source;

/// The planes that [`gather()`]. Its ring needs at least as many stages.
pub const GATHERERS: usize = 3;

/// Fills a stage for each step of each task. A unit of the first plane does it, and others return.
#[cube]
pub fn produce(mut ring: Ring, schedule: &Schedule<'_>, source: &impl Source) {
    if wgmma::plane() != 0 || !tma::elect() {
        return;
    }
    schedule.for_each(|task| {
        for step in task.first..task.first + task.steps {
            source.load(ring.stage(), task.corner, step, ring.fill(source.bytes()));
            ring.advance();
        }
    });
    ring.finish();
}

/// Adds values from ordinary loads to each stage, as the second of a ring's two producers.
///
/// The other three planes of the first warpgroup do it, and take the steps in turn, which hides the
/// wait for memory. All units of a plane `fetch` a step's values, and `stash` them in its stage.
#[cube]
pub fn gather<F>(
    mut ring: Ring,
    schedule: &Schedule<'_>,
    fetch: impl Fn(Corner, u32) -> F,
    stash: impl Fn(usize, F),
) {
    let (plane, mut turn) = (wgmma::plane() as u32, 1u32);
    if plane == 0 {
        return;
    }
    schedule.for_each(|task| {
        for step in task.first..task.first + task.steps {
            if turn == plane {
                let fetched = fetch(task.corner, step);
                ring.wait_until_empty();
                stash(ring.stage(), fetched);
                sync_plane();
                if UNIT_POS % 32 == 0 {
                    ring.publish();
                }
            }
            turn = select(turn == GATHERERS as u32, 1, turn + 1);
            ring.advance();
        }
    });
}

/// Empties the stages of a task's `steps`, and returns when all products have ended.
///
/// For each stage it calls `start(stage, chunk, accumulate)` for each of a comptime number of
/// `chunks`, which must start one product. One is always under way while the next is prepared. A
/// product's operand in registers must outlive it, so that takes at least two chunks.
#[cube]
pub fn consume(
    ring: &mut Ring,
    steps: u32,
    chunks: usize,
    mut start: impl FnMut(usize, usize, bool),
) {
    ring.wait();
    start(ring.stage(), 0, false);
    #[unroll]
    for chunk in 1..chunks {
        start(ring.stage(), chunk, true);
        wgmma::wait(1);
    }
    for _ in 1..steps {
        let previous = *ring;
        ring.advance();
        ring.wait();
        #[unroll]
        for chunk in 0..chunks {
            start(ring.stage(), chunk, true);
            wgmma::wait(1);
            if chunk == 0 {
                previous.release();
            }
        }
    }
    wgmma::wait(0);
    ring.release();
    ring.advance();
}

/// As [`consume()`], for a warpgroup that has no use for these stages.
#[cube]
pub fn skip(ring: &mut Ring, steps: u32) {
    for _ in 0..steps {
        ring.wait();
        sync_plane();
        ring.release();
        ring.advance();
    }
}

/// Runs `steps` steps of a product in which every unit both copies and multiplies. A stage has at
/// least two `slices`, and those and the `stages` are comptime numbers.
///
/// - `copy(stage, share, shares)` starts one share of the next step's asynchronous copies. It is also
///   called for steps past the last.
/// - `load(stage, slice)` gives a slice's operands in registers.
/// - `multiply(operands, slice)` multiplies them, while the next are loaded.
#[cube]
pub fn copy_ahead<R: Copy>(
    steps: usize,
    (stages, slices): (usize, usize),
    mut copy: impl FnMut(usize, usize, usize),
    load: impl Fn(usize, usize) -> R,
    mut multiply: impl FnMut(R, usize),
) {
    #[unroll]
    for stage in 0..stages - 1 {
        copy(stage, 0, 1);
        commit_copies();
    }
    wait_copies(stages - 2);
    sync_cube();

    let mut operands = load(0, 0);
    let (mut reading, mut writing) = (0u32, stages as u32 - 1);
    // This changes nothing, but proves it in bounds.
    let stage = |counter: u32| counter.min(stages as u32 - 1) as usize;
    for _ in 0..steps {
        #[unroll]
        for slice in 0..slices {
            if slice + 1 == slices {
                commit_copies();
                wait_copies(stages - 2);
                sync_cube();
                (writing, reading) =
                    (reading, select(reading + 1 == stages as u32, 0, reading + 1));
            }
            let own = operands;
            operands = load(stage(reading), (slice + 1) % slices);
            if slice + 1 < slices {
                copy(stage(writing), slice, slices - 1);
            }
            multiply(own, slice);
        }
    }
}
