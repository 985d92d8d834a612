//! What the plans of the `mma` and `cmma` kernels share, whose units read a `Strip` of each operand.

use cubecl_runtime::DeviceInfo;

use super::{Needs, multiprocessors};
use crate::matrices::{LINE_BYTES, Major};
use crate::problem::Problem;
use crate::repack::Need;
use crate::split;

/// What strips need of the operands: whole, aligned lines, which may have to run along K.
pub(crate) fn needs(problem: &Problem, along_k: bool) -> Needs {
    let need = Need { alignment: LINE_BYTES, major: None, multiples: [width(problem), 1] };
    Needs::both(problem, need, [along_k; 2])
}

/// The elements in such a line.
pub(crate) fn width(problem: &Problem) -> usize {
    LINE_BYTES / problem.input().size()
}

/// Whether the lines of A, and those of B, run along K.
pub(crate) fn are_along_k(problem: &Problem) -> [bool; 2] {
    [problem.a.major == Major::Row, problem.b.major == Major::Column]
}

/// Whether tiles of `m × n` are mostly full, and enough for most multiprocessors.
pub(crate) fn suits(problem: &Problem, device: &DeviceInfo, m: usize, n: usize) -> bool {
    let [rows, columns] = problem.sides();
    rows * 2 > m && columns * 2 > n && problem.tiles(m, n) >= multiprocessors(device) * 3 / 4
}

/// The parts of K that give the multiprocessors without a tile of `m × n` some work.
pub(crate) fn splits(problem: &Problem, device: &DeviceInfo, m: usize, n: usize) -> usize {
    split::even(problem, multiprocessors(device) / problem.tiles(m, n), 512)
}
