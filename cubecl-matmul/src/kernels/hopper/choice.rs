//! Which variant suits a problem, by the cost model.

use cubecl_runtime::{DeviceInfo, Feature};
use cubecl_tiles::cost::{Operand, Work, Written};

use super::{Hopper, MOST_BATCH_AXES, Method};
use crate::kernels::{Kernel, Needs};
use crate::matrices::{Layout, Major};
use crate::packed::codes_per_half;
use crate::problem::Problem;
use crate::split;

/// A variant's `m`, `n`, `down`, `across`, `depth` and `stages`.
type Shape = [usize; 6];

/// The variants that a default plan may be, each of which wins somewhere. More would fit some
/// sizes better, but each is a kernel to compile. Those for few rows have few stages, since memory is
/// slower with more loads under way.
#[rustfmt::skip]
const SHAPES: &[Shape] = &[
    [128, 256, 2, 1, 1, 0], [128, 256, 1, 2, 1, 0], [128, 256, 1, 1, 1, 0],
    [128, 256, 2, 2, 1, 0], [128, 240, 1, 2, 1, 0], [128, 224, 2, 1, 1, 0],
    [128, 224, 1, 2, 1, 0], [128, 208, 2, 1, 1, 0], [128, 192, 2, 1, 1, 0],
    [128, 192, 1, 2, 1, 0], [128, 192, 1, 1, 1, 0], [128, 176, 1, 2, 1, 0],
    [128, 160, 1, 2, 1, 0], [128, 160, 2, 2, 1, 0], [128, 144, 1, 2, 1, 0],
    [128, 144, 1, 1, 1, 0], [128, 128, 1, 1, 1, 0], [128, 128, 1, 2, 1, 0],
    [128, 128, 1, 4, 1, 0], [128, 128, 2, 2, 1, 0], [128, 112, 1, 2, 1, 0],
    [128, 96, 1, 1, 1, 0], [128, 96, 1, 4, 1, 0], [128, 80, 1, 4, 1, 0],
    [128, 64, 1, 4, 1, 0], [128, 64, 1, 1, 1, 0], [128, 48, 1, 4, 1, 0],
    [192, 192, 1, 2, 1, 0], [192, 192, 1, 1, 1, 0], [192, 176, 1, 2, 1, 0],
    [192, 160, 1, 2, 1, 0], [192, 144, 1, 2, 1, 0], [192, 128, 1, 2, 1, 0],
    [192, 128, 1, 4, 1, 0], [192, 112, 1, 2, 1, 0], [192, 112, 1, 4, 1, 0],
    [64, 192, 1, 1, 1, 0], [64, 192, 4, 1, 1, 0], [64, 160, 1, 2, 1, 0],
    [64, 128, 1, 1, 1, 0], [64, 128, 4, 1, 1, 0], [64, 96, 1, 1, 1, 0],
    [64, 96, 1, 4, 1, 0], [64, 64, 1, 1, 2, 0], [64, 64, 1, 4, 2, 0],
    [64, 48, 1, 1, 2, 0], [64, 32, 1, 1, 2, 5], [64, 16, 1, 1, 2, 5],
    [128, 16, 1, 1, 1, 5], [128, 32, 1, 1, 1, 5], [128, 48, 1, 1, 1, 6],
    [128, 64, 1, 1, 1, 5],
];

/// The same for packed weights, where each warpgroup expands 64 rows and `n` counts tokens.
#[rustfmt::skip]
const PACKED_SHAPES: &[Shape] = &[
    [64, 16, 1, 1, 4, 5], [128, 16, 1, 1, 4, 4], [64, 32, 1, 1, 4, 5], [128, 32, 1, 1, 4, 4],
    [64, 64, 1, 1, 4, 4], [128, 64, 1, 1, 4, 3], [128, 128, 1, 1, 2, 0], [128, 192, 2, 1, 2, 0],
];

/// The values of `pieces` that are tried.
const PIECES: [usize; 3] = [2, 4, 8];

/// A cut must bring the time down to this share. Idle multiprocessors leave their power to the
/// others, so a smaller gain is none.
const CUT_MUST_REACH: f32 = 0.98;

/// From this many rows on, tiles of 64 alone give half of the multiprocessors work.
const STREAMED: usize = 4224;

/// The least share of K that is worth a part of its own.
const LEAST_PART: usize = 512;

/// The microseconds of a short launch, and those of each megabyte that it reads or writes.
const LAUNCH: f32 = 1.8;
const MEGABYTE: f32 = 0.38;

/// Those of adding up the parts of a split sum, and of each megabyte of them, from the L2 cache.
const ADDING: [f32; 2] = [1.06, 0.24];

pub(super) struct Estimate {
    pub plan: Hopper,
    pub microseconds: f32,
}

/// The variants that can run, the fastest first.
pub(super) fn ranked(problem: &Problem, device: &DeviceInfo) -> Vec<Estimate> {
    let mut ranked = Vec::new();
    let shapes = if problem.bits() == [None; 2] { SHAPES } else { PACKED_SHAPES };
    for swap in [0, 1].into_iter().filter(|_| device.supports(Feature::Wgmma)) {
        let problem = &problem.transposed_if(swap == 1);
        // Promoted sums have stages of 128 terms.
        let deepest = if Method::of(problem) == Method::Promoting { 1 } else { usize::MAX };
        for &[m, n, down, across, depth, stages] in shapes {
            let whole =
                Hopper { m, n, down, across, depth: depth.min(deepest), stages, swap, pieces: 1 };
            if !is_worth_trying(whole, problem) {
                continue;
            }
            let Ok(needs) = whole.check(problem, device) else { continue };
            let (problem, repacking) = repacked(problem, needs);
            let mut best =
                Estimate { plan: whole, microseconds: best_split(whole, &problem, device).1 };
            let work = work(whole, &problem, device);
            for pieces in PIECES.into_iter().filter(|_| problem.grouped.is_none()) {
                let time = work.cut(device, pieces).map(|cut| work.microseconds(device, Some(cut)));
                if let Some(microseconds) =
                    time.filter(|&time| time < CUT_MUST_REACH * best.microseconds)
                {
                    best = Estimate { plan: Hopper { pieces, ..whole }, microseconds };
                }
            }
            ranked.push(Estimate { microseconds: best.microseconds + repacking, ..best });
        }
    }
    ranked.sort_by(|a, b| a.microseconds.total_cmp(&b.microseconds));
    ranked
}

/// Leaves out what loses for reasons that the cost model does not know.
fn is_worth_trying(plan: Hopper, problem: &Problem) -> bool {
    let ([rows, columns], is_alone) = (problem.sides(), plan.tiling().cluster() == 1);
    // Rows of zeros are slow to load.
    let is_mostly_empty =
        plan.m >= 2 * rows.next_multiple_of(64) || plan.n >= 2 * columns.next_multiple_of(16);
    let is_oriented = match (rows.min(columns), rows.max(columns)) {
        _ if problem.bits() != [None; 2] => true,
        // A large operand streams fastest as the left one, past all of the other.
        (..=64, STREAMED..) => {
            rows > columns && is_alone && (columns..columns + 16).contains(&plan.n)
        }
        (few, _) => few > 32 || rows >= columns,
    };
    // With groups, clusters measure slower.
    !is_mostly_empty && is_oriented && (is_alone || problem.grouped.is_none())
}

/// The problem once its operands meet these needs, and the microseconds that that takes.
pub(super) fn repacked(problem: &Problem, needs: Needs) -> (Problem, f32) {
    let (mut after, mut time) = (*problem, 0.0);
    for (side, need, layout) in [(0, needs.a, &mut after.a), (1, needs.b, &mut after.b)] {
        if !need.is_met(*layout, [1, 1]) {
            time += LAUNCH + 2.0 * MEGABYTE * bytes(problem, side) / 1e6;
            *layout = Layout {
                is_broadcast: layout.is_broadcast,
                ..Layout::aligned(need.major.unwrap_or(layout.major))
            };
        }
    }
    (after, time)
}

/// Into how many parts to cut K, and the microseconds that the product then takes.
pub(super) fn best_split(plan: Hopper, problem: &Problem, device: &DeviceInfo) -> (usize, f32) {
    let whole = work(plan, problem, device);
    let time = whole.microseconds(device, None);
    let splits = split::even(problem, whole.clusters(device) / whole.tiles, LEAST_PART);
    let parts = split::parts(problem, splits);
    if splits == 1 || plan.pieces > 1 || parts.batch_axes > MOST_BATCH_AXES {
        return (1, time);
    }
    let work = work(plan, &parts, device);
    // A shorter last part is a launch of its own.
    let launches = if problem.k.is_multiple_of(parts.k) { 1.0 } else { 2.0 };
    let adding = ADDING[0] + ADDING[1] * work.written.bytes / 1e6;
    let split_time = launches * work.microseconds(device, None) + adding;
    if split_time < time { (splits, split_time) } else { (1, time) }
}

/// The size of A or of B in memory.
fn bytes(problem: &Problem, side: usize) -> f32 {
    let (len, layout) = [(problem.m, problem.a), (problem.n, problem.b)][side];
    let matrices = if layout.is_broadcast { 1 } else { problem.batch };
    let size =
        problem.input().size() as f32 / problem.bits()[side].map_or(1, codes_per_half) as f32;
    matrices as f32 * len as f32 * problem.k as f32 * size
}

pub(super) fn work(plan: Hopper, problem: &Problem, device: &DeviceInfo) -> Work {
    let (tiling, depths, room) = (plan.tiling(), plan.depths(problem), plan.room(problem, device));
    let (span, sides) = (tiling.span(), problem.sides());
    let operand = |side: usize, layout: Layout, along_k: Major| {
        let repeats =
            if layout.is_broadcast && problem.grouped.is_none() { problem.batch } else { 1 };
        Operand {
            bytes: bytes(problem, side),
            step_bytes: depths[side] * problem.input().size(),
            readers: sides[1 - side].div_ceil(span[1 - side]) * repeats,
            alignment: layout.pitch_alignment,
            is_along_sum: layout.major == along_k,
        }
    };
    let (matrices, size) =
        (if problem.grouped.is_some() { 1 } else { problem.batch }, problem.output.size());
    Work {
        tiling,
        tiles: problem.tiles(span[0], span[1]),
        steps: plan.steps(problem),
        stages: room.stages,
        operands: [operand(0, problem.a, Major::Row), operand(1, problem.b, Major::Column)],
        written: Written {
            bytes: matrices as f32 * problem.m as f32 * problem.n as f32 * size as f32,
            element_bytes: size,
            alignment: problem.out.pitch_alignment,
            is_transposed: problem.out.major == Major::Column,
            slab: room.slab.min(1 << plan.n.ilog2()),
        },
        slowdown: slowdown(plan, Method::of(problem)),
    }
}

/// What a method adds to the products of a step, as measured on a few shapes. One warpgroup's work
/// hides behind another's products, if there is another and those are long enough.
fn slowdown(plan: Hopper, method: Method) -> f32 {
    let is_alone = plan.m == 64;
    match method {
        Method::Direct => 1.0,
        Method::Transposing if is_alone => 1.3,
        Method::Transposing => 1.05,
        Method::Promoting if is_alone => 1.8,
        Method::Promoting if plan.n == 256 => 1.1,
        Method::Promoting => 1.2,
        Method::Expanding if plan.n <= 64 => 1.45,
        Method::Expanding => 1.05,
    }
}
