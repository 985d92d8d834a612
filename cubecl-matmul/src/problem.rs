//! A product without its memory: all that a plan depends on.

use core::fmt;

use cubecl_runtime::DType;

use crate::matrices::Layout;

/// `batch` products of `m × k` by `k × n`. Only `k` can be 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    pub batch: usize,
    /// How many axes make up `batch`, after merging all that can be. There is at least one.
    pub batch_axes: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub input: DType,
    pub output: DType,
    pub a: Layout,
    pub b: Layout,
    pub out: Layout,
    /// Whether `f32` operands may be rounded to tf32.
    pub tf32: bool,
    /// Whether beta is not 0.
    pub reads_output: bool,
}

impl Problem {
    /// The type of the sums.
    pub fn accumulator(&self) -> DType {
        accumulator(self.input)
    }

    /// The same product as `outᵀ = bᵀ × aᵀ`.
    pub fn transposed(&self) -> Self {
        let [a, b, out] = [self.b, self.a, self.out].map(Layout::transposed);
        Self { m: self.n, n: self.m, a, b, out, ..*self }
    }

    /// How many tiles of `m × n` cover all outputs.
    pub fn tiles(&self, m: usize, n: usize) -> usize {
        self.batch * self.m.div_ceil(m) * self.n.div_ceil(n)
    }
}

pub(crate) fn accumulator(input: DType) -> DType {
    match input {
        DType::F64 => DType::F64,
        DType::I8 => DType::I32,
        _ => DType::F32,
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { batch, m, n, k, input, output, .. } = self;
        write!(f, "[{batch}, {m}, {k}] × [{batch}, {k}, {n}] of {input} into {output}")
    }
}
