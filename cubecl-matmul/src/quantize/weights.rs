//! Weights of 4 or 8 bits.

use cubecl::prelude::*;
use cubecl_runtime::{Error, Result, TensorLinesMut};

use super::codes::{GRAIN, TargetLaunch, expand, pack, round, split};
use super::runs::RUN;
use super::team;
use crate::matrices::{Axes, Layout, Major, sides, transposed, view};
use crate::packed::codes_per_half;
use crate::scales::{Encoding, ScaleTensor};

/// Weights of shape `[…, k, n]` as codes of 4 or 8 bits, for
/// [`Matmul::quantized`](crate::Matmul::quantized).
///
/// Each column is cut into *groups* of consecutive terms, each with a scale and a zero. A weight is
/// `code × scale + zero`, rounded to [`QuantizedWeights::dtype`]. Codes are signed: -8 to 7, or
/// -128 to 127. Clones share their memory.
///
/// The packing may change in any release. To store weights, [`unpack`](QuantizedWeights::unpack) them.
#[derive(Clone, Debug)]
pub struct QuantizedWeights {
    shape: Axes,
    dtype: DType,
    bits: usize,
    group: usize,
    /// `[matrices, n, halves]`, as [`packed`](crate::packed) describes.
    halves: TensorHandle,
    /// `[matrices, groups, n]`
    words: TensorHandle,
}

type TargetArgument<'a> =
    TargetLaunch<TensorLinesMut<'a>, &'a mut TensorHandle, usize, usize, Option<usize>>;

fn describe(tensor: &TensorHandle) -> String {
    format!("{} {:?}", tensor.dtype(), tensor.shape())
}

fn refusal(name: &'static str, bits: usize, inputs: &str, why: &str) -> Error {
    Error::invalid_argument(
        name,
        format!("cannot make weights of {bits} bits from {inputs}: {why}"),
    )
}

/// The tensor as `[matrices, rows, columns]`. It is copied only if its batch axes do not merge.
fn as_matrices(client: &ComputeClient, tensor: &TensorHandle) -> Result<TensorHandle> {
    let [rows, columns] = sides(tensor);
    let shape = [tensor.shape()[..tensor.rank() - 2].iter().product(), rows, columns];
    tensor.reshape(&shape).or_else(|_| cubecl_std::copy(client, tensor)?.reshape(&shape))
}

/// The tensor as `[matrices, columns, rows]`, and the layout of that.
fn as_columns(client: &ComputeClient, tensor: &TensorHandle) -> Result<(TensorHandle, Layout)> {
    let columns = transposed(&as_matrices(client, tensor)?)?;
    let columns = view(&columns, columns.shape(), columns.strides())?;
    let layout = Layout::of(&columns);
    Ok((columns, layout))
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
        let inputs = || describe(weights);
        if !weights.dtype().is_float() {
            return Err(refusal("weights", bits, &inputs(), "they are not floats"));
        }
        let mut all = Self::empty(client, ("weights", weights), &inputs, bits, group, dtype)?;
        let (weights, layout) = as_columns(client, weights)?;
        let ((grid, out), lines) = (all.target(layout), weights.lines(layout.row_width().min(RUN)));
        round::launch(client, grid, lines, out, [weights.dtype(), dtype])?;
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
        let inputs = || {
            let [codes, scales, zeros] = [codes, scales, zeros].map(describe);
            format!("codes of {codes}, scales of {scales} and zeros of {zeros}")
        };
        let refuse = |name, why| Err(refusal(name, bits, &inputs(), why));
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
        let mut all = Self::empty(client, ("codes", codes), &inputs, bits, group, scales.dtype())?;
        let (codes, layout) = as_columns(client, codes)?;
        let (scales, zeros) = (as_matrices(client, scales)?, as_matrices(client, zeros)?);
        let ((grid, out), lines) = (all.target(layout), codes.lines(layout.row_width().min(RUN)));
        pack::launch(client, grid, lines, &scales, &zeros, out, scales.dtype())?;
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

    /// Room for weights of the shape of an argument. An error shows the `inputs`.
    fn empty(
        client: &ComputeClient,
        (name, like): (&'static str, &TensorHandle),
        inputs: &dyn Fn() -> String,
        bits: usize,
        group: usize,
        dtype: DType,
    ) -> Result<Self> {
        let refuse = |name, why: String| Err(refusal(name, bits, &inputs(), &why));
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

    /// What writes the weights, from an input whose transpose has this layout.
    fn target(&mut self, layout: Layout) -> (Grid, TargetArgument<'_>) {
        let (units, group) = (team::units(self.words.device(), 256), self.group);
        // More than a plane would cost a barrier.
        let team = (1 << (group / GRAIN).trailing_zeros()).min(32).min(units);
        let team = (layout.major == Major::Row).then_some(team);
        let cubes = self.words.len().div_ceil(units / team.unwrap_or(1));
        let (halves, words) = (self.halves.lines_mut(RUN), &mut self.words);
        let target = TargetLaunch { halves, words, group, bits: self.bits, team };
        (Grid::linear_cubes(cubes, CubeDim::new_1d(units as u32)), target)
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
