//! Brings the caller's tensors into the one form that kernels take.

use cubecl_runtime::{DType, Error, Result, TensorHandle};

use crate::finish::Origin;
use crate::matrices::{Axes, Layout, Major, sides, transposed, view};
use crate::problem::swapped;
use crate::request::{Request, Right};
use crate::scales::{BLOCK, ScaleTensor};

/// Views with the same batch axes, of which there is at least one.
///
/// With groups, the one batch axis counts those. The activations and the output repeat along it, and
/// each group uses only its own part of them.
#[derive(Clone)]
pub(crate) struct Operands {
    /// `[batch…, m, k]`. A packed operand has halves of `u16` in place of its `k` terms.
    pub a: TensorHandle,
    /// `[batch…, k, n]`
    pub b: TensorHandle,
    /// `[batch…, m, n]`. With groups its batch axis has size 1.
    pub out: TensorHandle,
    /// `[batch…, m, n]`
    pub bias: Option<TensorHandle>,
    /// Of A and of B.
    pub scales: [Option<ScaleTensor>; 2],
    /// The groups' sizes.
    pub groups: Option<TensorHandle>,
    pub origin: Origin,
}

fn broadcast_bias(bias: &TensorHandle, dtype: DType, shape: &[usize]) -> Result<TensorHandle> {
    let refuse = |why| {
        let bias = format!("{} {:?}", bias.dtype(), bias.shape());
        Error::invalid_argument(
            "bias",
            format!("cannot add {bias} to a product of {dtype} {shape:?}: {why}"),
        )
    };
    if bias.dtype() == DType::Bool || (bias.dtype().is_float() && !dtype.is_float()) {
        return Err(refuse("the types do not fit; cast the bias first"));
    }
    bias.broadcast(shape).map_err(|_| refuse("it does not broadcast to that shape"))
}

/// The tensor with a new axis of size 1, before the last `after` axes.
fn unsqueeze(tensor: TensorHandle, after: usize) -> Result<TensorHandle> {
    let (mut shape, mut strides) = (Axes::from(tensor.shape()), Axes::from(tensor.strides()));
    shape.insert(tensor.rank() - after, 1);
    strides.insert(tensor.rank() - after, 0);
    tensor.as_strided(&shape, &strides, tensor.offset())
}

impl Operands {
    /// `None` if no product is to be written.
    pub fn new(request: &Request<'_>, out: &TensorHandle) -> Result<Option<Self>> {
        request.check(out)?;
        let shape = Axes::from_iter(
            request.groups.map(TensorHandle::len).into_iter().chain(out.shape().iter().copied()),
        );
        let bias =
            request.bias.map(|bias| broadcast_bias(bias, out.dtype(), &shape)).transpose()?;

        // A vector is a row on the left and a column on the right.
        let with_column = |it| if request.b.shape().len() == 1 { unsqueeze(it, 0) } else { Ok(it) };
        let with_row = |it| if request.a.rank() == 1 { unsqueeze(it, 1) } else { Ok(it) };
        let all = with_row(with_column(out.broadcast(&shape)?)?)?;
        let bias = bias.map(|bias| with_row(with_column(bias)?)).transpose()?;
        let batch = &all.shape()[..all.rank() - 2];
        let batched = |it: TensorHandle| {
            it.broadcast(&Axes::from_iter(batch.iter().copied().chain(sides(&it))))
        };
        let a = batched(with_row(request.a.clone())?)?;
        let (b, mut scales) = match request.b {
            Right::Dense(b) => (batched(with_column(b.clone())?)?, [None, None]),
            Right::Quantized(weights) => {
                let ScaleTensor { words, encoding } = weights.scales()?;
                let scales = ScaleTensor { words: batched(words)?, encoding };
                (batched(weights.halves()?)?, [None, Some(scales)])
            }
        };
        if let Some([left, right]) = request.scales {
            let right = if right.rank() < 2 { with_column(right.clone())? } else { right.clone() };
            scales =
                [ScaleTensor::new(left, &a, false)?, ScaleTensor::new(&right, &b, true)?].map(Some);
        }
        if request.groups.is_some()
            && scales[0].as_ref().is_some_and(|it| it.encoding.rows == BLOCK)
        {
            let message = format!(
                "with groups, the rows of `a`, {:?}, cannot share scales in blocks",
                request.a.shape()
            );
            return Err(Error::invalid_argument("scales", message));
        }
        if all.is_empty() {
            return Ok(None);
        }

        let origin = Origin { rows: sides(&all)[0], is_transposed: false };
        let groups = request.groups.cloned();
        let mut operands = Self { a, b, out: all, bias, scales, groups, origin }.merged()?;
        if operands.groups.is_some() {
            operands.out = operands.out.slice(0, ..1)?;
        }
        let is_upright = Layout::of(&operands.out).major == Major::Row;
        if is_upright { Ok(Some(operands)) } else { operands.transposed().map(Some) }
    }

    /// From M outwards, the size of each of the fewest axes that can stand for M and the batch axes, and
    /// the axis whose strides it has. A batch axis that only A varies along joins M.
    fn merged_axes(&self) -> (Axes, Axes) {
        let (shape, rows) = (self.out.shape(), self.out.rank() - 2);
        let rows_per_scale = self.scales[0].as_ref().map(|it| it.encoding.rows);
        let [left, right] = [0, 1].map(|side| self.scales[side].as_ref().map(|it| &it.words));
        // Each tensor, and whether it has a row for each of M's.
        let tensors = [
            (Some(&self.a), true),
            (Some(&self.b), false),
            (Some(&self.out), true),
            (self.bias.as_ref(), true),
            (left, rows_per_scale == Some(1)),
            (right, false),
        ];
        let strides = |axis: usize| {
            tensors.map(|(tensor, has_m)| {
                tensor.filter(|_| has_m || axis != rows).map_or(0, |it| it.strides()[axis])
            })
        };
        let (mut sizes, mut axes) = (Axes::from_elem(shape[rows], 1), Axes::from_elem(rows, 1));
        for axis in (0..rows).rev().filter(|&axis| shape[axis] > 1) {
            let (last, own) = (sizes.len() - 1, strides(axis));
            let may_join = last > 0 || (self.groups.is_none() && rows_per_scale != Some(BLOCK));
            let repeats_others =
                own.iter().zip(tensors).all(|(&stride, (_, has_m))| has_m || stride == 0);
            let continues =
                strides(axes[last]).map(|it| it.checked_mul(sizes[last])) == own.map(Some);
            if may_join && sizes[last] == 1 && repeats_others {
                (sizes[last], axes[last]) = (shape[axis], axis);
            } else if may_join && continues {
                sizes[last] *= shape[axis];
            } else {
                sizes.push(shape[axis]);
                axes.push(axis);
            }
        }
        if sizes.len() == 1 {
            sizes.push(1);
            axes.push(rows);
        }
        (sizes, axes)
    }

    /// The same product with the fewest batch axes.
    fn merged(&self) -> Result<Self> {
        let ((sizes, axes), rows) = (self.merged_axes(), self.out.rank() - 2);
        let merge = |tensor: &TensorHandle, has_m: bool| {
            let mut shape = Axes::from_iter(sizes.iter().rev().copied());
            let mut strides = Axes::from_iter(axes.iter().rev().map(|&it| tensor.strides()[it]));
            if !has_m {
                shape[sizes.len() - 1] = tensor.shape()[rows];
                strides[sizes.len() - 1] = tensor.strides()[rows];
            }
            shape.push(tensor.shape()[rows + 1]);
            strides.push(tensor.strides()[rows + 1]);
            view(tensor, &shape, &strides)
        };
        let scales = |side: usize| {
            let merged = |it: &ScaleTensor| {
                Result::<_>::Ok(ScaleTensor {
                    words: merge(&it.words, side == 0 && it.encoding.rows == 1)?,
                    ..*it
                })
            };
            self.scales[side].as_ref().map(merged).transpose()
        };
        Ok(Self {
            a: merge(&self.a, true)?,
            b: merge(&self.b, false)?,
            out: merge(&self.out, true)?,
            bias: self.bias.as_ref().map(|bias| merge(bias, true)).transpose()?,
            scales: [scales(0)?, scales(1)?],
            groups: self.groups.clone(),
            origin: self.origin,
        })
    }

    /// The same product as `outᵀ = bᵀ × aᵀ`.
    pub fn transposed(&self) -> Result<Self> {
        Ok(Self {
            a: transposed(&self.b)?,
            b: transposed(&self.a)?,
            out: transposed(&self.out)?,
            bias: self.bias.as_ref().map(transposed).transpose()?,
            scales: swapped(self.scales.clone()),
            groups: self.groups.clone(),
            origin: Origin { is_transposed: !self.origin.is_transposed, ..self.origin },
        })
    }
}
