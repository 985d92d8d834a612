//! How an operand's stored elements stand for its values: its scales, on the host and in kernels.

use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};
use cubecl_tiles::Matrix;

use crate::matrices::{Axes, fit, is_narrow, sides, transposed};
use crate::packed;

/// The side of a block that shares a scale.
pub(crate) const BLOCK: usize = 128;

/// Which elements of an operand share a scale. Its *rows* are those of A, or the columns of B.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Encoding {
    /// How many rows do, or 0 for all.
    pub rows: usize,
    /// How many terms of a sum do, or 0 for all.
    pub terms: usize,
    /// The bits of a code, if the operand is [packed](crate::packed). A scale is then a pair of a
    /// scale and a zero, and otherwise an `f32`.
    pub bits: Option<usize>,
}

#[cube]
impl Encoding {
    /// Whether it must be applied while the terms are added, and not to their sum.
    pub fn is_stepwise(self) -> bool {
        self.terms != 0 || self.bits.is_some()
    }

    /// The value of a term, from the element that stores it and its scale's word. Packed weights are
    /// `f16` or else `bf16`.
    pub fn decode<T: Numeric>(self, stored: T, term: usize, word: u32, is_f16: bool) -> f32 {
        let Some(bits) = self.bits else { return f32::cast_from(stored) * f32::from_bits(word) };
        let code = packed::code(u32::cast_from(stored), term, bits);
        match is_f16 {
            true => packed::weight_as_f32::<f16>(code, word, bits),
            false => packed::weight_as_f32::<bf16>(code, word, bits),
        }
    }

    /// The longest runs of rows that share a scale, in any tile that starts at a multiple of its `side`.
    pub fn rows_within(self, side: usize) -> usize {
        if self.rows == 0 { side } else { self.rows.min(1 << side.trailing_zeros()) }
    }

    /// The same for terms, of which a step takes a power of two.
    pub fn terms_within(self, depth: usize) -> usize {
        if self.terms == 0 { depth } else { depth.min(1 << self.terms.trailing_zeros()) }
    }

    /// How many scales a step of a tile has.
    pub fn table_len(self, side: usize, depth: usize) -> usize {
        side / self.rows_within(side) * (depth / self.terms_within(depth))
    }
}

/// An operand's scales, as words of shape `[batch axes…, blocks of rows, blocks of terms]`.
#[derive(Clone, Debug)]
pub(crate) struct ScaleTensor {
    pub words: TensorHandle,
    pub encoding: Encoding,
}

impl ScaleTensor {
    /// Checks the caller's scales against A, or if `is_right` against B. That operand has all its
    /// batch axes, and at least two others.
    pub fn new(scales: &TensorHandle, operand: &TensorHandle, is_right: bool) -> Result<Self> {
        let refuse = |why: String| {
            let [scales, operand] =
                [scales, operand].map(|it| format!("{} {:?}", it.dtype(), it.shape()));
            let name = if is_right { "b" } else { "a" };
            Error::invalid_argument(
                "scales",
                format!("{scales} cannot scale `{name}`, {operand}: {why}"),
            )
        };
        if scales.dtype() != DType::F32 {
            return Err(refuse("scales are f32".into()));
        }
        let own =
            |back: usize| scales.rank().checked_sub(back).map_or(1, |axis| scales.shape()[axis]);
        let ([rows, columns], own) = (sides(operand), [own(2), own(1)]);
        let mut shape = Axes::from(&operand.shape()[..operand.rank() - 2]);
        shape.extend(own);
        let words =
            scales.broadcast(&shape).map_err(|_| refuse("their batch axes differ".into()))?;
        let (words, [side, k], [own_side, own_k]) = match is_right {
            true => (transposed(&words)?, [columns, rows], [own[1], own[0]]),
            false => (words, [rows, columns], own),
        };
        let blocks = |len: usize| len.div_ceil(BLOCK);
        let rows = match own_side {
            _ if own_side == side => 1,
            1 => 0,
            _ if own_side == blocks(side) => BLOCK,
            _ => {
                let (axis, blocks) = (if is_right { "N" } else { "M" }, blocks(side));
                return Err(refuse(format!(
                    "along {axis} there must be 1, {side}, or {blocks} for blocks of {BLOCK}"
                )));
            }
        };
        let terms = match own_k {
            1 => 0,
            _ if own_k != blocks(k) => {
                return Err(refuse(format!(
                    "along K there must be 1, or {} for blocks of {BLOCK}",
                    blocks(k)
                )));
            }
            _ if !operand.dtype().is_fp8() => {
                return Err(refuse("only those of e4m3 and e5m2 can vary along K".into()));
            }
            _ => BLOCK,
        };
        Ok(Self {
            words: words.reinterpret(DType::U32)?,
            encoding: Encoding { rows, terms, bits: None },
        })
    }

    /// The argument for a kernel's [`Scales`].
    pub fn argument(&self) -> ScalesArgument<'_> {
        ScalesLaunch {
            words: &self.words,
            encoding: self.encoding,
            is_narrow: is_narrow(&self.words),
        }
    }
}

pub(crate) type ScalesArgument<'a> = ScalesLaunch<&'a TensorHandle, Encoding, bool>;

/// A [`ScaleTensor`] as a kernel's parameter.
#[cube(launch)]
#[derive(Clone, Copy)]
pub(crate) struct Scales<'a> {
    pub words: &'a Tensor<u32>,
    #[comptime]
    pub encoding: Encoding,
    #[comptime]
    pub is_narrow: bool,
}

#[cube]
impl Scales<'_> {
    /// The word for a term of a row. Past the edges it is 0.
    pub fn word(&self, batch: usize, row: usize, term: usize) -> u32 {
        let matrix = Matrix::of(self.words, batch);
        let row = row.checked_div(self.encoding.rows).unwrap_or(0);
        let column = term.checked_div(self.encoding.terms).unwrap_or(0);
        let narrow = |index: usize| fit(index, self.is_narrow);
        let is_inside =
            (narrow(row) < narrow(matrix.rows)) & (narrow(column) < narrow(matrix.columns));
        let index = narrow(matrix.index(row, column));
        if is_inside & (index < self.words.len()) { self.words[index] } else { 0 }
    }
}
