//! A product without its memory: all that a plan depends on.

use core::fmt;

use cubecl_runtime::DType;
use cubecl_tiles::{Axis, Table};

use crate::matrices::Layout;
use crate::packed::codes_per_half;
use crate::scales::Encoding;

/// `batch` products of `m × k` by `k × n`. Only `k` can be 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Problem {
    /// With groups, their number.
    pub batch: usize,
    /// How many axes make up `batch`, after merging all that can be. There is at least one.
    pub batch_axes: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// The types of A and B, which differ only as the two of fp8. Packed weights have the other's.
    pub inputs: [DType; 2],
    pub output: DType,
    pub a: Layout,
    pub b: Layout,
    pub out: Layout,
    /// The encodings of A and B, if they are stepwise.
    pub stepwise: [Option<Encoding>; 2],
    /// The output's axis that the groups share out, each with a matrix of its own in one operand.
    pub grouped: Option<Axis>,
    /// Whether `f32` operands may be rounded to tf32.
    pub tf32: bool,
    /// Whether matrix units may keep the sums of fp8 in their own precision.
    pub fast_sums: bool,
    /// Whether beta is not 0.
    pub reads_output: bool,
}

impl Problem {
    /// The type of A, which has the size and the sums of B's.
    pub fn input(&self) -> DType {
        self.inputs[0]
    }

    /// The type of the sums.
    pub fn accumulator(&self) -> DType {
        match self.input() {
            DType::F64 => DType::F64,
            DType::I8 | DType::I32 => DType::I32,
            _ => DType::F32,
        }
    }

    /// Whether NVIDIA's matrix units may multiply it.
    pub fn suits_matrix_units(&self) -> bool {
        self.tf32 || self.input().size() < 4
    }

    /// The bits of a code of A, and of B, if that is packed.
    pub fn bits(&self) -> [Option<usize>; 2] {
        self.stepwise.map(|encoding| encoding?.bits)
    }

    /// The stored elements of a row of A, and of a column of B, in a stage with these bytes of the latter.
    /// B is not packed.
    pub fn depths(&self, bytes: usize) -> [usize; 2] {
        let terms = bytes / self.input().size();
        [terms / self.bits()[0].map_or(1, codes_per_half), terms]
    }

    /// The shared memory of such a stage, with its scales, for a tile with these sides.
    pub fn stage_bytes(&self, sides: [usize; 2], depths: [usize; 2]) -> usize {
        let bytes = |side: usize| {
            let scales = self.stepwise[side].map(|it| it.table_len(sides[side], depths[1]));
            sides[side] * depths[side] * self.input().size() + scales.map_or(0, Table::<u32>::bytes)
        };
        bytes(0) + bytes(1)
    }

    /// Whether it is only a sum of products of elements, for each matrix of the batch.
    pub fn is_plain(&self) -> bool {
        self.stepwise == [None; 2] && self.grouped.is_none()
    }

    /// The same product as `outᵀ = bᵀ × aᵀ`.
    pub fn transposed(&self) -> Self {
        let [a, b, out] = [self.b, self.a, self.out].map(Layout::transposed);
        let (inputs, stepwise) = (swapped(self.inputs), swapped(self.stepwise));
        let grouped =
            self.grouped.map(|it| if it == Axis::Rows { Axis::Columns } else { Axis::Rows });
        Self { m: self.n, n: self.m, a, b, out, inputs, stepwise, grouped, ..*self }
    }

    /// The transposed product if `is_wanted`.
    pub fn transposed_if(&self, is_wanted: bool) -> Self {
        if is_wanted { self.transposed() } else { *self }
    }

    /// The rows and columns of one matrix of the output. With groups, they are those of an average one.
    pub fn sides(&self) -> [usize; 2] {
        let mut sides = [self.m, self.n];
        if let Some(axis) = self.grouped {
            sides[axis as usize] = sides[axis as usize].div_ceil(self.batch);
        }
        sides
    }

    /// How many tiles of `m × n` cover all outputs. With groups, it is a guess.
    pub fn tiles(&self, m: usize, n: usize) -> usize {
        let along = |axis: Axis, len: usize, side: usize| match self.grouped {
            // On average a group leaves half a tile empty.
            Some(grouped) if grouped == axis => {
                (len / side + self.batch / 2).max(self.batch.min(len))
            }
            _ => len.div_ceil(side),
        };
        let matrices = if self.grouped.is_some() { 1 } else { self.batch };
        matrices * along(Axis::Rows, self.m, m) * along(Axis::Columns, self.n, n)
    }
}

pub(crate) fn swapped<T>([first, second]: [T; 2]) -> [T; 2] {
    [second, first]
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { batch, m, n, k, output, .. }, input) = (self, self.input());
        write!(f, "[{batch}, {m}, {k}] × [{batch}, {k}, {n}] of {input} into {output}")
    }
}
