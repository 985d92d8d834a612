//! The kernels, and what each must tell the planner.
//!
//! A kernel is a module here with a `numbers!` struct that implements [`Kernel`], and a line in
//! `kernels!` in `plan.rs`. The tests then run each of its candidates.

pub(crate) mod cmma;
pub(crate) mod hopper;
pub(crate) mod mma;
pub(crate) mod skinny;
mod strip;
pub(crate) mod tiled;

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Result};
pub(crate) use cubecl_tiles::planning::{Decline, multiprocessors, require, require_room};
use cubecl_tiles::{Axis, TileOrder, Tiling};

use crate::epilogue::Epilogue;
use crate::job::Job;
use crate::matrices::Major;
use crate::problem::Problem;
use crate::repack::Need;

/// What a kernel needs of A and B.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Needs {
    pub a: Need,
    pub b: Need,
}

impl Needs {
    pub const NOTHING: Self = Self { a: Need::NOTHING, b: Need::NOTHING };

    /// The same need of both, whose lines may each have to run along K. Those of an operand that
    /// groups share out always must.
    pub fn both(problem: &Problem, need: Need, along_k: [bool; 2]) -> Self {
        let each = |axis: Axis, major| {
            let is_needed = along_k[axis as usize] || problem.grouped == Some(axis);
            Need { major: is_needed.then_some(major), ..need }
        };
        Self { a: each(Axis::Rows, Major::Row), b: each(Axis::Columns, Major::Column) }
    }
}

/// A kernel, with the numbers that choose one variant of it. All but `launch` are pure.
pub(crate) trait Kernel: Copy {
    /// The variant to run untuned, or `None` to leave the problem to the kernels listed after this
    /// one. So does a variant that declines.
    fn choose(problem: &Problem, device: &DeviceInfo) -> Option<Self>;

    /// A few variants that are worth timing, the likeliest first. Those that decline are left out.
    fn candidates(problem: &Problem, device: &DeviceInfo) -> Vec<Self>;

    /// Whether it computes this problem as `outᵀ = bᵀ × aᵀ`. The methods below then get that one.
    fn transposes(&self, _problem: &Problem) -> bool {
        false
    }

    /// Into how many parts K is best cut; see `split::even`. The variant is then checked and
    /// launched with `split::parts` of the problem.
    fn splits(&self, _problem: &Problem, _device: &DeviceInfo) -> usize {
        1
    }

    /// What it needs, or why it cannot run. The numbers may be a user's, from 0 to 65535.
    fn check(&self, problem: &Problem, device: &DeviceInfo) -> Result<Needs, Decline>;

    /// Queues a job that it accepted, and whose operands now meet its needs.
    fn launch<E: Epilogue + 'static>(
        &self,
        client: &ComputeClient,
        job: &Job,
        epilogue: impl Argument<E>,
    ) -> Result<()>;
}

/// Declines a problem that is too large for a [`TileOrder`] and for steps that are counted in 32 bits.
pub(crate) fn require_order(problem: &Problem, tiling: Tiling) -> Result<(), Decline> {
    let batch = if problem.grouped.is_some() { 1 } else { problem.batch };
    let fits = TileOrder::fits(tiling, [batch, problem.m, problem.n]) && problem.k < 1 << 29;
    require(fits, "its sizes need more than 29 bits")
}

/// Whether the device is a GPU or poses as one, so that tests meet the plans that a GPU gets.
pub(crate) fn is_gpu(device: &DeviceInfo) -> bool {
    device.is_gpu || device.compute_capability.is_some()
}

/// Declares a kernel's numbers, with the values of those that a plan's text leaves out.
macro_rules! numbers {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident = $default:expr,)* }) => {
        $(#[$doc])*
        #[cubecl::cube]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) struct $name {
            $($(#[$field_doc])* pub $field: usize,)*
        }

        impl $name {
            pub const DEFAULT: Self = Self { $($field: $default,)* };

            pub fn numbers(&mut self) -> Vec<(&'static str, &mut usize)> {
                vec![$((stringify!($field), &mut self.$field),)*]
            }
        }
    };
}
pub(crate) use numbers;
