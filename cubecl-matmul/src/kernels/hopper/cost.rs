//! Which variant suits a problem, by a model that is fitted to timings on an H100.

use cubecl_runtime::DeviceInfo;

use super::Hopper;
use crate::kernels::multiprocessors;
use crate::matrices::Layout;
use crate::problem::Problem;
use crate::split;

/// The tiles and clusters that each win somewhere: `m`, `n`, `down` and `across`.
const SHAPES: [[usize; 4]; 15] = [
    [128, 256, 2, 1],
    [128, 256, 4, 1],
    [128, 256, 1, 1],
    [192, 192, 1, 2],
    [128, 192, 2, 1],
    [128, 192, 2, 2],
    [192, 128, 1, 2],
    [128, 128, 1, 1],
    [128, 128, 1, 2],
    [128, 128, 2, 2],
    [64, 192, 1, 1],
    [128, 64, 2, 2],
    [64, 128, 1, 1],
    [64, 128, 2, 2],
    [64, 64, 1, 1],
];

/// A row that straddles two cache lines takes this many times as long to load. That is what makes
/// clusters of four pay.
const STRADDLING: f32 = 2.9;

/// The least share of K that is worth a part of its own.
const LEAST_PART: usize = 512;

/// The variants, each with its microseconds.
pub(super) fn estimates(problem: &Problem, device: &DeviceInfo) -> [(Hopper, f32); SHAPES.len()] {
    SHAPES.map(|[m, n, down, across]| {
        let plan = Hopper { m, n, down, across, ..Hopper::DEFAULT };
        (plan, plan.best_split(problem, device).1)
    })
}

impl Hopper {
    /// Into how many parts to cut K, and the microseconds that the product then takes.
    pub(super) fn best_split(self, problem: &Problem, device: &DeviceInfo) -> (usize, f32) {
        // Clusters of four cannot use up the multiprocessors of each of the chip's sections.
        let all = multiprocessors(device);
        let room = if self.cluster() == 4 { all * 10 / 11 } else { all }.max(1);
        let [rows, columns] = self.tiles(problem);
        let cubes = (problem.batch * rows * columns).saturating_mul(self.cluster());
        let time = |splits: usize| {
            let rounds = (cubes * splits).div_ceil(room);
            let load = (cubes * splits) as f32 / (rounds * all) as f32;
            (splits, self.microseconds(problem, splits, rounds as f32, load))
        };
        let whole = time(1);
        match split::even(problem, room / cubes, LEAST_PART) {
            1 => whole,
            splits => Some(time(splits)).filter(|parts| parts.1 < whole.1).unwrap_or(whole),
        }
    }

    /// `load` is the share of the multiprocessors at work, which slow each other down.
    fn microseconds(self, problem: &Problem, splits: usize, rounds: f32, load: f32) -> f32 {
        let Self { m, n, down, across, .. } = self;
        let area = (m * n) as f32 / (128.0 * 256.0);
        let rows = |rows: usize, layout: Layout| {
            rows as f32 * if layout.straddles { STRADDLING } else { 1.0 }
        };
        let requested = rows(m / across, problem.a) + rows(n / down, problem.b);
        let multiplying = area * (0.396 + 0.197 * load);
        let loading = (requested * (0.057 + 0.808 * load) + (m + n) as f32 * 0.269) / 1000.0;
        // The two overlap, but not perfectly.
        let step = (multiplying.powi(4) + loading.powi(4)).sqrt().sqrt();
        let steps = (problem.k.div_ceil(splits) * problem.input.size()).div_ceil(128);

        let start = if self.cluster() > 1 { 3.56 } else { 2.53 };
        let partials = (problem.batch * splits) as f32 * problem.m as f32 * problem.n as f32;
        let adding = if splits > 1 { 3.0 + 3e-6 * partials } else { 0.0 };
        start + rounds * (steps as f32 * step + 1.76 * area) + adding
    }
}
