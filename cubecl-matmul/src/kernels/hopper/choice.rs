//! Which variant suits a problem, by the cost model.

use cubecl_runtime::DeviceInfo;
use cubecl_tiles::cost::{self, Work};

use super::{Hopper, Method};
use crate::kernels::Kernel;
use crate::matrices::Layout;
use crate::problem::Problem;
use crate::split;

/// The tiles and clusters that each win somewhere: `m`, `n`, `down` and `across`.
const SHAPES: [[usize; 4]; 12] = [
    [128, 256, 2, 1],
    [128, 256, 1, 1],
    [192, 192, 1, 2],
    [128, 192, 2, 1],
    [128, 128, 1, 1],
    [128, 128, 1, 2],
    [128, 64, 1, 1],
    [128, 16, 1, 1],
    [64, 128, 1, 1],
    [64, 64, 1, 1],
    [64, 32, 1, 1],
    [64, 16, 1, 1],
];

/// The least share of K that is worth a part of its own.
const LEAST_PART: usize = 512;

pub(super) struct Estimate {
    pub plan: Hopper,
    pub microseconds: f32,
}

/// The variants that can run, the fastest first.
pub(super) fn ranked(problem: &Problem, device: &DeviceInfo) -> Vec<Estimate> {
    let mut ranked = Vec::new();
    for swap in [0, 1] {
        let problem = &problem.transposed_if(swap == 1);
        let depth = if Method::of(problem) == Method::Expanding { 2 } else { 1 };
        for [m, n, down, across] in SHAPES {
            let plan = Hopper { m, n, down, across, swap, depth, ..Hopper::DEFAULT };
            if plan.check(problem, device).is_ok() {
                ranked.push(Estimate { plan, microseconds: best_split(plan, problem, device).1 });
            }
        }
    }
    ranked.sort_by(|a, b| a.microseconds.total_cmp(&b.microseconds));
    ranked
}

pub(super) fn work(plan: Hopper, problem: &Problem) -> Work {
    let ([rows, columns], depths) = (plan.tiling().span(), plan.depths(problem));
    let bytes = |depth: usize, _: Layout| depth * problem.input().size();
    Work {
        tiles: problem.tiles(rows, columns),
        steps: plan.steps(problem),
        row_bytes: [bytes(depths[0], problem.a), bytes(depths[1], problem.b)],
    }
}

/// Into how many parts to cut K, and the microseconds that the product then takes.
pub(super) fn best_split(plan: Hopper, problem: &Problem, device: &DeviceInfo) -> (usize, f32) {
    let _ = split::even(problem, 1, LEAST_PART);
    (1, cost::microseconds(device, plan.tiling(), &work(plan, problem), plan.cut(problem, device)))
}
