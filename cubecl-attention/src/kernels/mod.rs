//! The kernels, and what each must tell the planner.
//!
//! A kernel is a module here with a type that implements [`Kernel`], and a line in `kernels!` in
//! `plan.rs`. The tests then run each of its choices.

pub(crate) mod cmma;
mod feed;
mod fragments;
pub(crate) mod hopper;
pub(crate) mod mma;
mod row;
mod softmax;
mod task;
pub(crate) mod tiled;

use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Result};
pub(crate) use cubecl_tiles::planning::{Decline, multiprocessors, require, require_room};

use crate::functions::Functions;
use crate::job::{Backward, Job, Outputs};
use crate::problem::Problem;
use crate::sweep::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    Forward,
    Backward,
}

/// One variant of a kernel. A number that it does not use stays 0, and is ignored.
#[cube]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Numbers {
    /// The rows of scores that a cube owns.
    pub rows: usize,
    /// The columns of a block.
    pub columns: usize,
    /// The units in a cube.
    pub units: usize,
    /// The blocks that shared memory holds at once.
    pub stages: usize,
}

impl Numbers {
    pub fn named(&mut self) -> [(&'static str, &mut usize); 4] {
        let Self { rows, columns, units, stages } = self;
        [("rows", rows), ("columns", columns), ("units", units), ("stages", stages)]
    }

    /// These, with another's in place of each 0.
    pub fn or(mut self, mut other: Self) -> Self {
        for ((_, own), (_, other)) in self.named().into_iter().zip(other.named()) {
            *own = if *own == 0 { *other } else { *own };
        }
        self
    }

    /// Its blocks, with a token in each row.
    pub fn shape(self, is_transposed: bool) -> Shape {
        Shape { rows: self.rows as u32, columns: self.columns as u32, is_transposed }
    }
}

/// A kernel for both passes. All but `forward` and `backward` are pure.
pub(crate) trait Kernel {
    /// Whether it should get this pass by default, if it can run it, before those listed after it.
    fn prefers(problem: &Problem, pass: Pass, device: &DeviceInfo) -> bool;

    /// A few variants, the best first. Those that [`Kernel::check`] declines are left out later.
    fn choices(problem: &Problem, pass: Pass, device: &DeviceInfo) -> Vec<Numbers>;

    /// Why it cannot run, if so. The numbers may be a user's, up to 65535.
    fn check(
        numbers: Numbers,
        problem: &Problem,
        pass: Pass,
        device: &DeviceInfo,
    ) -> Result<(), Decline>;

    /// Into how many parts the forward pass best cuts the keys, or `None` if it cannot cut them.
    fn splits(numbers: Numbers, problem: &Problem, device: &DeviceInfo) -> Option<usize>;

    /// Queues the forward pass, which must also check the sequences.
    fn forward<F: Functions>(
        client: &ComputeClient,
        job: &Job<F>,
        numbers: Numbers,
        splits: usize,
        outputs: Outputs,
    ) -> Result<()>;

    /// Queues the backward pass.
    fn backward<F: Functions>(
        client: &ComputeClient,
        job: &Job<F>,
        numbers: Numbers,
        tensors: Backward,
    ) -> Result<()>;
}

/// A cube of this power of two, or of the greatest that the device has.
pub(crate) fn cube_of(device: &DeviceInfo, units: usize) -> CubeDim {
    CubeDim::new_1d(1 << device.limits.max_units_per_cube.min(units as u32).ilog2())
}

/// The tasks of a forward pass whose panels have this many rows, and may hold several heads.
pub(crate) fn panels(problem: &Problem, rows: usize) -> usize {
    let heads = problem.heads_in_panel(rows);
    let (batches, slots) = problem.queries.slots(problem.sequences, rows / heads);
    batches * slots * (problem.heads / heads)
}

/// The parts of the keys that give work to all of `resident` cubes, with at least `least` keys in each.
pub(crate) fn even_splits(problem: &Problem, rows: usize, resident: usize, least: usize) -> usize {
    (resident / panels(problem, rows).max(1)).min(problem.reach() / least).max(1)
}
