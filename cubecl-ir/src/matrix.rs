//! The operations of NVIDIA's matrix units. Their documentation is their specification.
//!
//! All of them need planes of 32 units. Below, unit `l` of a plane is in *quad* `g = l / 4`,
//! where its lane is `s = l % 4`. A *word* is a `u32` that holds `e = 4 / size` elements, the first in its
//! lowest bits. A *chunk* is 16 bytes of a shared memory, counted from the memory's start.
//!
//! An *input* type is `F16`, `BF16`, `I8`, or `F32` read as tf32: its 13 lowest bits are ignored.
//! Sums are `I32` for `I8`, where they wrap, and `F32` otherwise. Products are exact; the order and
//! rounding of a float sum are unspecified. One multiplication is `8 * e` elements deep.
//!
//! A warpgroup also takes `E4M3` and `E5M2`, in any combination, and sums them as
//! [`Matrix::WarpgroupMultiply`] says.

use smallvec::{SmallVec, smallvec};

use crate::{DType, MemoryId, Swizzle};

/// What [`Op::Matrix`](crate::Op::Matrix) does. Every unit of the plane must reach it together, and
/// for the warpgroup's operations every unit of the warpgroup: four planes, from a multiple of four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Matrix {
    /// `(a: u32 × 4, b: u32 × 2, c: sum × 4) -> sum × 4`: `a * b + c` for a 16 by 8 result, with
    /// this input type (`mma.sync`).
    ///
    /// - Word `i` of `a` is in row `g + 8 * (i % 2)`, from depth `e * (s + 4 * (i / 2))` on.
    /// - Word `i` of `b` is in column `g`, from depth `e * (s + 4 * i)` on.
    /// - Sum `i` is at row `g + 8 * (i / 2)`, column `2 * s + i % 2`.
    Multiply(DType),
    /// `(chunk: index) -> u32 × n`: reads `n` blocks, where `n` is 1, 2 or 4 (`ldmatrix`).
    ///
    /// Row `r` of block `i` is the chunk that unit `8 * i + r` names. All 32 must be in bounds.
    /// Result `i` is word `s` of row `g` of block `i`. If `transposed`, it is instead half-word `g`
    /// of row `2 * s` in its low bits, and half-word `g` of row `2 * s + 1` in its high bits.
    Load {
        /// A shared memory of any type.
        memory: MemoryId,
        /// Whether each block is transposed as 8 by 8 half-words.
        transposed: bool,
    },
    /// `(chunk: index, u32 × n) -> ()`: writes what [`Matrix::Load`] would read (`stmatrix`).
    Store {
        /// A shared memory of any type.
        memory: MemoryId,
        /// As in [`Matrix::Load`].
        transposed: bool,
    },

    /// `(is_first: bool) -> bool`: true in one unit of the plane, and always in the same (`elect.sync`).
    /// The operand is true in the first unit alone, which is the one that an emulation elects.
    Elect,
    /// `(u32) -> u32`: the same word, computed by now and held in a register for a
    /// [`Matrix::WarpgroupMultiply`]. Only legalising adds it.
    Pin {
        /// Whether the word is the same in each turn of a loop, so that it needs a register of its
        /// own with an assembler that would overwrite it.
        is_invariant: bool,
    },
    /// `() -> ()`: must come between any access to a local memory and the next
    /// [`Matrix::WarpgroupMultiply`] into it, and before the first one (`wgmma.fence`).
    WarpgroupFence,
    /// `(accumulate: bool, a: index, b: index) -> ()`, or with `a: u32 × 4` if `a` is `None`:
    /// starts `sums = a * b`, plus the old sums if `accumulate` (`wgmma.mma_async`).
    ///
    /// The result has 64 rows and twice as many columns as `sums` has elements. In plane `p` of the
    /// warpgroup, element `i` is at row `16 * p + g + 8 * (i / 2 % 2)` and column
    /// `8 * (i / 4) + 2 * s + i % 2`. All units pass the same flag and the same indices.
    ///
    /// Until a [`Matrix::WarpgroupWait`] covers it, nothing may write its operands in shared memory,
    /// and nothing but later multiplications may touch `sums`. Those take effect in order. What
    /// units stored into the operands needs a [`Transfer::Fence`](crate::Transfer::Fence).
    ///
    /// With 8-bit floats, the 32 exact products and the old sum are each cut toward zero, 13 bits
    /// below the largest exponent among them. Their exact sum is then cut to 13 fraction bits. A
    /// product's exponent is the sum of its factors', a subnormal number has the least normal one,
    /// and a zero has none.
    WarpgroupMultiply {
        /// The type of `a`. That of `b` is its memory's: see [`Matrix::are_factors`].
        input: DType,
        /// A local memory of 4 to 128 sums: a multiple of 4, or for `I8` of 8.
        sums: MemoryId,
        /// With `None` each plane passes its 16 rows as in [`Matrix::Multiply`].
        a: Option<SharedOperand>,
        /// The right operand.
        b: SharedOperand,
    },
    /// `() -> ()`: makes a group of the plane's multiplications that are in none, even if there
    /// are none.
    WarpgroupCommit,
    /// `() -> ()`: waits for all of the plane's groups but this many of the latest.
    WarpgroupWait(u32),
}

/// How an operand of [`Matrix::WarpgroupMultiply`] lies in shared memory.
///
/// With `w` the elements in the swizzle's span, the element at depth `k` of row `r` of `a`, or of
/// column `r` of `b`, is where [`Swizzle::apply`] moves element
///
/// - `index + r * w + k` without a `panel`. Then `index % (8 * w)` is below `w`, and a multiple of
///   the depth;
/// - `index + r / w * panel + k * w + r % w` with one. Then `index` is a multiple of `8 * w`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedOperand {
    /// A shared memory that is aligned for the swizzle.
    pub memory: MemoryId,
    /// Not [`Swizzle::None`].
    pub swizzle: Swizzle,
    /// If depth is not the contiguous axis, the elements from one panel to the next: a multiple of
    /// `8 * w`. Only 16-bit types can have that.
    pub panel: Option<u32>,
}

impl Matrix {
    /// The type of the sums for an input type, if it is one.
    pub const fn sum_type(input: DType) -> Option<DType> {
        match input {
            DType::F16 | DType::BF16 | DType::F32 | DType::E4M3 | DType::E5M2 => Some(DType::F32),
            DType::I8 => Some(DType::I32),
            _ => None,
        }
    }

    /// Whether these input types can be multiplied by each other.
    pub fn are_factors(left: DType, right: DType) -> bool {
        left == right || left.is_fp8() && right.is_fp8()
    }

    pub(crate) fn memories_mut(&mut self) -> SmallVec<[&mut MemoryId; 3]> {
        match self {
            Self::Load { memory, .. } | Self::Store { memory, .. } => smallvec![memory],
            Self::WarpgroupMultiply { sums, a, b, .. } => {
                [sums].into_iter().chain(a.iter_mut().chain([b]).map(|x| &mut x.memory)).collect()
            }
            _ => SmallVec::new(),
        }
    }
}
