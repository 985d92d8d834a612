//! Weights of 4 or 8 bits.

use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};
use cubecl_tiles::Matrix;

use crate::matrices::{Axes, sides, transposed};
use crate::packed::{self, codes_per_half};
use crate::scales::{Encoding, ScaleTensor};

/// A group's size is a multiple of this, so that no line of codes spans two.
const GRAIN: usize = 32;

/// Weights of shape `[…, k, n]` as codes of 4 or 8 bits, for
/// [`Matmul::quantized`](crate::Matmul::quantized).
///
/// Each column is cut into *groups* of consecutive terms, each with a scale and a zero. A weight is
/// `code × scale + zero`, rounded once to [`QuantizedWeights::dtype`]. Codes are signed: -8 to 7, or
/// -128 to 127. Clones share their memory.
///
/// The packing may change in any release. To store weights, [`unpack`](QuantizedWeights::unpack) them.
#[derive(Clone, Debug)]
pub struct QuantizedWeights {
    shape: Axes,
    dtype: DType,
    bits: usize,
    group: usize,
    /// `[matrices, n, halves]`, as [`packed`] describes.
    halves: TensorHandle,
    /// `[matrices, groups, n]`
    words: TensorHandle,
}

/// The tensor as `[matrices, rows, columns]`. It is copied only if its batch axes do not merge.
fn as_matrices(client: &ComputeClient, tensor: &TensorHandle) -> Result<TensorHandle> {
    let [rows, columns] = sides(tensor);
    let shape = [tensor.shape()[..tensor.rank() - 2].iter().product(), rows, columns];
    tensor.reshape(&shape).or_else(|_| cubecl_std::copy(client, tensor)?.reshape(&shape))
}

impl QuantizedWeights {
    /// Rounds weights of any float type to the nearest of `2^bits` even steps, from the least to the
    /// greatest of each `group` terms. They will be multiplied by activations of `dtype`.
    ///
    /// `bits` is 4 or 8, `group` is a multiple of 32 that divides `k`, and `dtype` is `f16` or `bf16`.
    /// A linear layer's `[n, k]` is passed transposed. It is a kernel panic if a weight is not finite in `dtype`.
    pub fn quantize(
        client: &ComputeClient,
        weights: &TensorHandle,
        bits: usize,
        group: usize,
        dtype: DType,
    ) -> Result<Self> {
        let mut all = Self::empty(client, ("weights", weights), bits, group, dtype)?;
        if !weights.dtype().is_float() {
            let message = format!("{} {:?} are not floats", weights.dtype(), weights.shape());
            return Err(Error::invalid_argument("weights", message));
        }
        let (grid, weights) = (Grid::linear(all.words.len()), as_matrices(client, weights)?);
        let (dtypes, out) = ([weights.dtype(), dtype], all.target());
        round::launch(client, grid, &weights, out, dtypes)?;
        Ok(all)
    }

    /// Packs codes that were chosen elsewhere: `[…, k, n]` of `i8`, with scales and zeros of
    /// `[…, k / group, n]`, whose type is the activations'. It is a kernel panic if a code needs more `bits`.
    ///
    /// Where a format has `(code - point) × scale`, the zero is `-point × scale`.
    pub fn pack(
        client: &ComputeClient,
        codes: &TensorHandle,
        scales: &TensorHandle,
        zeros: &TensorHandle,
        bits: usize,
    ) -> Result<Self> {
        let refuse = |name, why: &str| {
            let [codes, scales, zeros] =
                [codes, scales, zeros].map(|it| format!("{} {:?}", it.dtype(), it.shape()));
            let message = format!(
                "cannot pack codes of {codes} with scales of {scales} and zeros of {zeros}: {why}"
            );
            Err(Error::invalid_argument(name, message))
        };
        let group = match (codes.shape(), scales.shape()) {
            _ if codes.dtype() != DType::I8 => return refuse("codes", "the codes must be i8"),
            _ if (scales.dtype(), scales.shape()) != (zeros.dtype(), zeros.shape()) => {
                return refuse("zeros", "scales and zeros must have one type and shape");
            }
            ([batch @ .., k, n], [own @ .., groups, columns])
                if (batch, n) == (own, columns) && k.is_multiple_of(*groups) =>
            {
                k.checked_div(*groups).unwrap_or(GRAIN)
            }
            _ => return refuse("scales", "they must be […, k, n] and […, k / group, n]"),
        };
        let mut all = Self::empty(client, ("codes", codes), bits, group, scales.dtype())?;
        let [codes, scales, zeros] = [codes, scales, zeros].map(|it| as_matrices(client, it));
        let (grid, dtype) = (Grid::linear(all.words.len()), all.dtype);
        pack::launch(client, grid, &codes?, &scales?, &zeros?, all.target(), dtype)?;
        Ok(all)
    }

    /// The codes, the scales and the zeros, as [`QuantizedWeights::pack`] takes them.
    pub fn unpack(&self, client: &ComputeClient) -> Result<[TensorHandle; 3]> {
        let mut shape = self.shape.clone();
        shape[self.shape.len() - 2] = self.words.shape()[1];
        let [scales, zeros] = [(); 2].map(|()| TensorHandle::empty(client, self.dtype, &shape));
        let (mut scales, mut zeros, grid) = (scales?, zeros?, Grid::linear(self.words.len()));
        split::launch(client, grid, &self.words, &mut scales, &mut zeros, self.dtype)?;
        Ok([self.expanded(client, DType::I8)?, scales, zeros])
    }

    /// The weights that a product sees, as a new contiguous tensor.
    pub fn dequantize(&self, client: &ComputeClient) -> Result<TensorHandle> {
        self.expanded(client, self.dtype)
    }

    /// `[…, k, n]`
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type of the scales, the zeros and the activations.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The bits of a code.
    pub fn bits(&self) -> usize {
        self.bits
    }

    /// The terms that share a scale and a zero.
    pub fn group(&self) -> usize {
        self.group
    }

    /// The codes as `[…, halves, n]`.
    pub(crate) fn halves(&self) -> Result<TensorHandle> {
        transposed(&self.with_batch_axes(&self.halves)?)
    }

    pub(crate) fn scales(&self) -> Result<ScaleTensor> {
        // One group for each column needs the same kernel whatever its length.
        let terms = if self.words.shape()[1] == 1 { 0 } else { self.group };
        let encoding = Encoding { rows: 1, terms, bits: Some(self.bits) };
        Ok(ScaleTensor { words: transposed(&self.with_batch_axes(&self.words)?)?, encoding })
    }

    fn with_batch_axes(&self, tensor: &TensorHandle) -> Result<TensorHandle> {
        tensor.reshape(&Axes::from_iter(
            self.shape[..self.shape.len() - 2].iter().copied().chain(sides(tensor)),
        ))
    }

    /// Room for weights of the shape of an argument.
    fn empty(
        client: &ComputeClient,
        (name, like): (&'static str, &TensorHandle),
        bits: usize,
        group: usize,
        dtype: DType,
    ) -> Result<Self> {
        let refuse = |name, why: String| {
            let message = format!(
                "cannot make weights of {bits} bits from {} {:?}: {why}",
                like.dtype(),
                like.shape()
            );
            Err(Error::invalid_argument(name, message))
        };
        let [batch @ .., k, n] = like.shape() else {
            return refuse(name, "they need the axes […, k, n]".into());
        };
        if !matches!(bits, 4 | 8) {
            return refuse("bits", "a code has 4 or 8".into());
        }
        if group == 0 || !group.is_multiple_of(GRAIN) || !k.is_multiple_of(group) {
            return refuse(
                "group",
                format!("a group must be a multiple of {GRAIN} that divides {k}, and is {group}"),
            );
        }
        if !matches!(dtype, DType::F16 | DType::BF16) {
            return refuse("dtype", format!("scales and activations are f16 or bf16, not {dtype}"));
        }
        let matrices = batch.iter().product();
        let halves =
            TensorHandle::empty(client, DType::U16, &[matrices, *n, k / codes_per_half(bits)])?;
        let words = TensorHandle::empty(client, DType::U32, &[matrices, k / group, *n])?;
        Ok(Self { shape: like.shape().into(), dtype, bits, group, halves, words })
    }

    fn target(
        &mut self,
    ) -> TargetLaunch<cubecl_runtime::TensorLinesMut<'_>, &mut TensorHandle, usize, usize> {
        TargetLaunch {
            runs: self.halves.lines_mut(8),
            words: &mut self.words,
            group: self.group,
            bits: self.bits,
        }
    }

    /// The codes if `dtype` is `i8`, and else the weights.
    fn expanded(&self, client: &ComputeClient, dtype: DType) -> Result<TensorHandle> {
        let mut out = TensorHandle::empty(client, dtype, &self.shape)?;
        let (grid, numbers) = (Grid::linear(out.len()), (self.bits, dtype == DType::I8));
        expand::launch(
            client,
            grid,
            &self.halves,
            &self.words,
            &mut out,
            self.group,
            numbers,
            [self.dtype, dtype],
        )?;
        Ok(out)
    }
}

/// Packed weights that are being written, one group by each unit.
#[cube(launch)]
struct Target<'a> {
    runs: &'a mut Tensor<Line<u16>>,
    words: &'a mut Tensor<u32>,
    group: usize,
    #[comptime]
    bits: usize,
}

#[cube]
impl Target<'_> {
    /// This unit's matrix, group and column. A unit without one ends here.
    fn place(&self) -> [usize; 3] {
        if ABSOLUTE_POS >= self.words.len() {
            terminate!();
        }
        let (groups, columns) = (self.words.shape(1), self.words.shape(2));
        [ABSOLUTE_POS / columns / groups, ABSOLUTE_POS / columns % groups, ABSOLUTE_POS % columns]
    }

    /// `code` gives that of a term of the column.
    fn write<T: Float>(
        &mut self,
        [batch, group, column]: [usize; 3],
        scale_and_zero: [T; 2],
        code: impl Fn(usize) -> i32,
    ) {
        self.words[ABSOLUTE_POS] = Line::from(scale_and_zero).reinterpret::<u32>()[0];
        let (codes, row) =
            (codes_per_half(self.bits), Matrix::of(self.runs, batch).index(column, 0));
        for first in (group * self.group..(group + 1) * self.group).step_by(8 * codes) {
            let mut halves = [0u32; 8];
            #[unroll]
            for term in 0..8 * codes {
                let (half, shift) = packed::locate(term, self.bits);
                halves[half] |= packed::encode(code(first + term), self.bits) << shift;
            }
            self.runs[(row + first / codes) / 8] = Line::from(halves.map(|half| half as u16));
        }
    }
}

#[cube(launch)]
fn round<W: Float, T: Float>(
    weights: &Tensor<W>,
    mut out: Target<'_>,
    #[define(W, T)] _dtypes: [DType; 2],
) {
    let (place, size, half) = (out.place(), out.group, (1i32 << (out.bits - 1)) as f32);
    let weight = |term: usize| f32::cast_from(weights[[place[0], term, place[2]]]);
    let (mut least, mut greatest) = (f32::INFINITY, f32::NEG_INFINITY);
    for term in place[1] * size..(place[1] + 1) * size {
        let value = weight(term);
        assert!(
            T::cast_from(value).is_finite(),
            "cannot quantize {value}, in row {term} and column {}",
            place[2]
        );
        (least, greatest) = (least.min(value), greatest.max(value));
    }
    // The codes are chosen for the scale and the zero as they are stored.
    let steps = 2.0 * half - 1.0;
    let scale = T::cast_from(greatest / steps - least / steps);
    let zero = T::cast_from(least / 2.0 + greatest / 2.0 + f32::cast_from(scale) / 2.0);
    out.write(place, [scale, zero], |term| {
        let (scale, zero) = (f32::cast_from(scale), f32::cast_from(zero));
        let code = if scale == 0.0 { 0.0 } else { (weight(term) - zero) / scale };
        code.round_ties_even().clamp(-half, half - 1.0) as i32
    });
}

#[cube(launch)]
fn pack<T: Float>(
    codes: &Tensor<i8>,
    scales: &Tensor<T>,
    zeros: &Tensor<T>,
    mut out: Target<'_>,
    #[define(T)] _dtype: DType,
) {
    let (place, half) = (out.place(), 1i32 << (out.bits - 1));
    out.write(place, [scales[place], zeros[place]], |term| {
        let code = i32::from(codes[[place[0], term, place[2]]]);
        assert!(
            (-half..half).contains(&code),
            "the code {code}, in row {term} and column {}, is not from {} to {}",
            place[2],
            -half,
            half - 1
        );
        code
    });
}

#[cube(launch)]
fn split<T: Float>(words: &[u32], scales: &mut [T], zeros: &mut [T], #[define(T)] _dtype: DType) {
    if ABSOLUTE_POS < words.len() {
        [scales[ABSOLUTE_POS], zeros[ABSOLUTE_POS]] =
            Line::splat(words[ABSOLUTE_POS], 1).reinterpret::<T>().to_array();
    }
}

#[cube(launch)]
fn expand<T: Float, O: Numeric>(
    halves: &Tensor<u16>,
    words: &Tensor<u32>,
    out: &mut [O],
    group: usize,
    #[comptime] numbers: (usize, bool),
    #[define(T, O)] _dtypes: [DType; 2],
) {
    let (bits, wants_codes) = numbers;
    if ABSOLUTE_POS < out.len() {
        let (k, n) = (words.shape(1) * group, words.shape(2));
        let [batch, term, column] = [ABSOLUTE_POS / n / k, ABSOLUTE_POS / n % k, ABSOLUTE_POS % n];
        let code =
            packed::code(halves[[batch, column, packed::locate(term, bits).0]].into(), term, bits);
        out[ABSOLUTE_POS] = match wants_codes {
            true => O::cast_from(code),
            false => O::cast_from(packed::weight::<T>(code, words[[batch, term / group, column]])),
        };
    }
}
