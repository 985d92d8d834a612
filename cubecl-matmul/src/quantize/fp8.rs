//! Tensors as 8-bit floats with scales.

use cubecl_runtime::{ComputeClient, DType, Error, Result, TensorHandle};

use super::patch;
use crate::matrices::{Axes, LINE_BYTES, Layout, Major, sides, transposed, view};
use crate::scales::BLOCK;

/// How much of an axis shares a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Span {
    /// One index.
    One,
    /// 128 consecutive indices. The last block may be short.
    Block,
    /// The whole axis.
    All,
}

impl Span {
    /// The indices that share a scale, or 0 for all.
    fn len(self) -> usize {
        match self {
            Self::One => 1,
            Self::Block => BLOCK,
            Self::All => 0,
        }
    }

    /// The scales along an axis.
    fn count(self, side: usize) -> usize {
        if self == Self::All { 1 } else { side.div_ceil(self.len()) }
    }
}

/// Rounds floats of shape `[…, rows, columns]` to `e4m3` or `e5m2`. It gives the values, and the `f32`
/// scales that [`Matmul::scales`](crate::Matmul::scales) takes with them.
///
/// `spans` says how many rows, and how many columns, of each matrix share a scale. So `[One, All]`
/// gives scales of `[…, rows, 1]`, and `[Block, Block]` of `[…, rows / 128, columns / 128]`.
/// `[One, One]` is an error, as no product takes that.
///
/// A scale is the greatest magnitude that it covers, divided by the type's `MAX`, and at least
/// `f32::MIN_POSITIVE`. A value is its element times the scale's reciprocal, in `f32`. If an element is
/// not finite as an `f32`, its scale and all values that share it are NaN.
///
/// The scales are contiguous. The values are column-major if the input is, and otherwise row-major, with
/// columns or rows that start at multiples of 16 bytes. A product is fastest with a row-major A and a
/// column-major B.
///
/// ```
/// use cubecl::matmul::{Matmul, Span, quantize_fp8};
/// use cubecl::prelude::*;
///
/// # let client = cubecl::default_client()?;
/// let x = TensorHandle::upload(&client, &[7.0f32, 1.0], &[1, 2])?;
/// let weight = TensorHandle::upload(&client, &[1.0f32, 14.0, -3.5, 2.0], &[2, 2])?.transpose(0, 1)?;
/// let (a, a_scales) = quantize_fp8(&client, &x, DType::E4M3, [Span::One, Span::Block])?;
/// let (b, b_scales) = quantize_fp8(&client, &weight, DType::E4M3, [Span::Block; 2])?;
/// let y = Matmul::new(&a, &b).scales(&a_scales, &b_scales).dtype(DType::F32).run(&client)?;
/// assert_eq!(client.download(y.as_slice::<f32>()?)?, [21.0, -22.5]);
/// # Ok::<(), cubecl::Error>(())
/// ```
pub fn quantize_fp8(
    client: &ComputeClient,
    input: &TensorHandle,
    dtype: DType,
    spans: [Span; 2],
) -> Result<(TensorHandle, TensorHandle)> {
    check(input, dtype, spans)?;
    let shape = |sides: [usize; 2]| {
        Axes::from_iter(input.shape()[..input.rank() - 2].iter().copied().chain(sides))
    };
    let counts = shape([0, 1].map(|axis| spans[axis].count(sides(input)[axis])));
    if input.is_empty() {
        let scales = cubecl_std::full(client, DType::F32, &counts, f32::MIN_POSITIVE)?;
        return Ok((TensorHandle::empty(client, dtype, input.shape())?, scales));
    }

    let input = view(input, input.shape(), input.strides())?;
    let is_upright = Layout::of(&input).major == Major::Row;
    let upright = |it: &TensorHandle| if is_upright { Ok(it.clone()) } else { transposed(it) };
    let lens = if is_upright { spans } else { [spans[1], spans[0]] }.map(Span::len);
    let input = upright(&input)?;
    let [rows, columns] = sides(&input);
    // Only a broadcast can be too long to pad, and then there is no memory for it either.
    let pitch = columns.checked_next_multiple_of(LINE_BYTES).unwrap_or(columns);
    let values = TensorHandle::empty(client, dtype, &shape([rows, pitch]))?;
    let scales = TensorHandle::empty(client, DType::F32, &counts)?;
    patch::quantize(client, &input, lens, &values, &upright(&scales)?)?;
    Ok((upright(&values.slice(values.rank() - 1, ..columns)?)?, scales))
}

fn check(input: &TensorHandle, dtype: DType, spans: [Span; 2]) -> Result<()> {
    let (name, why) = if input.rank() < 2 {
        ("input", "it needs the axes […, rows, columns]")
    } else if !input.dtype().is_float() {
        ("input", "it must be of floats")
    } else if !dtype.is_fp8() {
        ("dtype", "the 8-bit floats are e4m3 and e5m2")
    } else if spans == [Span::One; 2] {
        ("spans", "no product takes a scale for each element")
    } else {
        return Ok(());
    };
    let input = format!("{} {:?}", input.dtype(), input.shape());
    let message = format!("cannot quantize {input} to {dtype} with spans of {spans:?}: {why}");
    Err(Error::invalid_argument(name, message))
}
