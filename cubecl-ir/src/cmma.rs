//! Cooperative matrices: small matrices that a plane holds together, in a layout that only the
//! device knows.

use core::fmt;

use crate::DType::{self, BF16, F16, F32, I8, I32, U8};
use crate::{Kernel, MemoryId, Space};

/// The rows or columns of a matrix in memory start at multiples of this many bytes.
pub const ALIGNMENT: usize = 16;

/// An operation on memories in [`Space::Matrix`]. Every unit of a plane reaches it together, with
/// the same operands, and every plane of the cube is whole. It orders no other access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cmma {
    /// `(T) -> ()` on `[matrix]`: sets every element.
    Fill([MemoryId; 1]),
    /// `(start: index, stride: index) -> ()` on `[matrix, memory]`, where the latter is shared or a
    /// buffer: reads [run](Matrix::runs) `i` from element `start + i * stride` on.
    ///
    /// Each run is in bounds, and its address is a multiple of [`ALIGNMENT`].
    Load([MemoryId; 2]),
    /// The counterpart of [`Cmma::Load`], for an accumulator. The runs do not overlap.
    Store([MemoryId; 2]),
    /// `() -> ()` on `[a, b, sums]`: `sums += a * b`. Integers wrap. Floats are summed in any
    /// order, with at least the precision of `sums`, and may be rounded toward zero.
    Execute([MemoryId; 3]),
}

/// The place of a matrix in `sums += a * b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// `m × k`
    A,
    /// `k × n`
    B,
    /// `m × n`
    Accumulator,
}

/// The form of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    /// Its place in the product.
    pub role: Role,
    /// The `m`, `n` and `k` of that product.
    pub shape: [u32; 3],
    /// Whether it is loaded and stored row by row, and not column by column.
    pub row_major: bool,
}

/// A product of cooperative matrices that a device can compute: `m × k` times `k × n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Config {
    /// The rows of the first factor and of the sums.
    pub m: u32,
    /// The columns of the second factor and of the sums.
    pub n: u32,
    /// The length of each dot product.
    pub k: u32,
    /// The type of both factors.
    pub input: DType,
    /// The type of the sums.
    pub accumulator: DType,
}

impl Config {
    /// The product with this `m`, `n` and `k`, and these types.
    #[doc(hidden)]
    pub const fn new([m, n, k]: [u32; 3], input: DType, accumulator: DType) -> Self {
        Self { m, n, k, input, accumulator }
    }

    /// What the tensor cores of an architecture such as 80 offer, for CUDA and its emulation.
    #[doc(hidden)]
    pub fn nvidia(architecture: u32) -> Vec<Self> {
        let types = [(F16, F32), (F16, F16), (I8, I32), (U8, I32), (BF16, F32)];
        let types = types.into_iter().filter(|&(input, _)| input != BF16 || architecture >= 80);
        let shapes = [[16, 16, 16], [32, 8, 16], [8, 32, 16]];
        types.flat_map(|(input, sum)| shapes.map(|shape| Self::new(shape, input, sum))).collect()
    }

    /// Whether a matrix with elements of type `ty` can take part in this product.
    #[doc(hidden)]
    pub fn admits(&self, matrix: Matrix, ty: DType) -> bool {
        matrix.shape == [self.m, self.n, self.k]
            && ty == if matrix.role == Role::Accumulator { self.accumulator } else { self.input }
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{}×{} of {} into {}", self.m, self.n, self.k, self.input, self.accumulator)
    }
}

impl Matrix {
    /// Its rows and columns.
    pub fn size(self) -> (u32, u32) {
        let [m, n, k] = self.shape;
        match self.role {
            Role::A => (m, k),
            Role::B => (k, n),
            Role::Accumulator => (m, n),
        }
    }

    /// How many runs of neighbouring elements it is in memory, and their length.
    pub fn runs(self) -> (u32, u32) {
        let (rows, columns) = self.size();
        if self.row_major { (rows, columns) } else { (columns, rows) }
    }
}

impl Kernel {
    /// The form of a memory that is a matrix.
    pub fn matrix(&self, id: MemoryId) -> Option<Matrix> {
        match self[id].space {
            Space::Matrix(matrix) => Some(matrix),
            _ => None,
        }
    }
}

impl Cmma {
    /// The memories that it names.
    pub fn memories(&self) -> &[MemoryId] {
        match self {
            Self::Fill(ids) => ids,
            Self::Load(ids) | Self::Store(ids) => ids,
            Self::Execute(ids) => ids,
        }
    }

    pub(crate) fn memories_mut(&mut self) -> &mut [MemoryId] {
        match self {
            Self::Fill(ids) => ids,
            Self::Load(ids) | Self::Store(ids) => ids,
            Self::Execute(ids) => ids,
        }
    }

    pub(crate) fn is_well_typed(self, kernel: &Kernel, args: &[DType]) -> bool {
        let first = self.memories()[0];
        let Some(matrix) = kernel.matrix(first) else { return false };
        let moves = |id: MemoryId| {
            matches!(kernel[id].space, Space::Buffer { .. } | Space::Shared { .. })
                && !kernel[id].atomic
                && kernel[id].ty == kernel[first].ty
                && args == [kernel.address; 2]
        };
        match self {
            Self::Fill(_) => args == [kernel[first].ty],
            Self::Load([_, from]) => moves(from),
            Self::Store([_, to]) => {
                moves(to) && kernel[to].is_writable() && matrix.role == Role::Accumulator
            }
            Self::Execute(ids @ [a, b, _]) => {
                let forms = ids.map(|id| kernel.matrix(id).map(|it| (it.role, it.shape)));
                let roles = [Role::A, Role::B, Role::Accumulator];
                forms == roles.map(|role| Some((role, matrix.shape)))
                    && kernel[a].ty == kernel[b].ty
                    && args.is_empty()
            }
        }
    }
}
