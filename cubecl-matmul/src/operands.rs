//! Checks the caller's tensors, and brings them into the one form that kernels take.

use cubecl_runtime::{DType, Error, Result, TensorHandle};

use crate::finish::Origin;
use crate::matrices::{Axes, Layout, Major, sides, transposed, view};

/// Only a broadcast has more, and the planner's arithmetic would overflow.
const MAX_TERMS: u64 = 1 << 48;

/// Views with the same batch axes, of which there is at least one.
#[derive(Clone)]
pub(crate) struct Operands {
    /// `[batch…, m, k]`
    pub a: TensorHandle,
    /// `[batch…, k, n]`
    pub b: TensorHandle,
    /// `[batch…, m, n]`
    pub out: TensorHandle,
    /// `[batch…, m, n]`
    pub bias: Option<TensorHandle>,
    pub origin: Origin,
}

/// The shape of `a × b`, as in NumPy.
pub(crate) fn product_shape(a: &TensorHandle, b: &TensorHandle) -> Result<Axes> {
    let refuse = |name, why: String| {
        let [a, b] = [a, b].map(|tensor| format!("{} {:?}", tensor.dtype(), tensor.shape()));
        Err(Error::invalid_argument(name, format!("cannot multiply {a} by {b}: {why}")))
    };
    if a.dtype() != b.dtype() {
        return refuse("b", "their types differ; cast one first".into());
    }
    if !a.dtype().is_float() && a.dtype() != DType::I8 {
        return refuse("a", "the types with a product are f32, f16, bf16, f64 and i8".into());
    }
    let (left, m, k) = match a.shape() {
        [] => return refuse("a", "a scalar is no matrix".into()),
        [k] => (&[][..], None, k),
        [batch @ .., m, k] => (batch, Some(*m), k),
    };
    let (right, rows, n) = match b.shape() {
        [] => return refuse("b", "a scalar is no matrix".into()),
        [rows] => (&[][..], rows, None),
        [batch @ .., rows, n] => (batch, rows, Some(*n)),
    };
    if *k as u64 > MAX_TERMS {
        return refuse("a", format!("a sum can have at most {MAX_TERMS} terms"));
    }
    if k != rows {
        return refuse("b", format!("the first has {k} columns, and the second {rows} rows"));
    }
    let mut shape = Axes::new();
    for back in (1..=left.len().max(right.len())).rev() {
        let size = |batch: &[usize]| batch.len().checked_sub(back).map_or(1, |axis| batch[axis]);
        match (size(left), size(right)) {
            (1, size) | (size, 1) => shape.push(size),
            (x, y) if x == y => shape.push(x),
            (x, y) => return refuse("b", format!("batch axes of {x} and {y} do not broadcast")),
        }
    }
    shape.extend(m.into_iter().chain(n));
    Ok(shape)
}

fn check_output(a: &TensorHandle, b: &TensorHandle, out: &TensorHandle) -> Result<()> {
    let (shape, input, output) = (product_shape(a, b)?, a.dtype(), out.dtype());
    let is_allowed = match input {
        DType::F64 => output == DType::F64,
        DType::I8 if output == DType::I32 => true,
        _ => matches!(output, DType::F32 | DType::F16 | DType::BF16),
    };
    let why = if out.shape() != &shape[..] {
        format!("has shape {shape:?}, not {:?}", out.shape())
    } else if !is_allowed {
        format!("in {input} cannot be written as {output}")
    } else if out.overlaps_itself() {
        format!("cannot be written with strides {:?}, which repeat elements", out.strides())
    } else {
        return Ok(());
    };
    let message = format!("the product of {:?} and {:?} {why}", a.shape(), b.shape());
    Err(Error::invalid_argument("output", message))
}

fn broadcast_bias(bias: &TensorHandle, out: &TensorHandle) -> Result<TensorHandle> {
    let refuse = |why| {
        let [bias, out] = [bias, out].map(|it| format!("{} {:?}", it.dtype(), it.shape()));
        Error::invalid_argument("bias", format!("cannot add {bias} to a product of {out}: {why}"))
    };
    if bias.dtype() == DType::Bool || (bias.dtype().is_float() && !out.dtype().is_float()) {
        return Err(refuse("the types do not fit; cast the bias first"));
    }
    bias.broadcast(out.shape()).map_err(|_| refuse("it does not broadcast to that shape"))
}

/// The tensor with a new axis of size 1, before the last `after` axes.
fn unsqueeze(tensor: TensorHandle, after: usize) -> Result<TensorHandle> {
    let (mut shape, mut strides) = (Axes::from(tensor.shape()), Axes::from(tensor.strides()));
    shape.insert(tensor.rank() - after, 1);
    strides.insert(tensor.rank() - after, 0);
    tensor.as_strided(&shape, &strides, tensor.offset())
}

impl Operands {
    /// `None` if the output is empty.
    pub fn new(
        a: &TensorHandle,
        b: &TensorHandle,
        out: &TensorHandle,
        bias: Option<&TensorHandle>,
    ) -> Result<Option<Self>> {
        check_output(a, b, out)?;
        for (name, input) in [("a", Some(a)), ("b", Some(b)), ("bias", bias)] {
            if let Some(input) = input.filter(|input| input.overlaps(out)) {
                let (out, input) = (out.shape(), input.shape());
                let message = format!("the output {out:?} overlaps `{name}` {input:?} in memory");
                return Err(Error::invalid_argument("output", message));
            }
        }
        let bias = bias.map(|bias| broadcast_bias(bias, out)).transpose()?;
        if out.is_empty() {
            return Ok(None);
        }

        // A vector is a row on the left and a column on the right.
        let with_column = |it| if b.rank() == 1 { unsqueeze(it, 0) } else { Ok(it) };
        let with_row = |it| if a.rank() == 1 { unsqueeze(it, 1) } else { Ok(it) };
        let out = with_row(with_column(out.clone())?)?;
        let bias = bias.map(|bias| with_row(with_column(bias)?)).transpose()?;
        let batch = &out.shape()[..out.rank() - 2];
        let batched = |it: TensorHandle| {
            it.broadcast(&Axes::from_iter(batch.iter().copied().chain(sides(&it))))
        };
        let (a, b) = (batched(with_row(a.clone())?)?, batched(with_column(b.clone())?)?);
        let origin = Origin { rows: sides(&out)[0], is_transposed: false };
        let operands = Self { a, b, out, bias, origin }.merged()?;
        let is_upright = Layout::of(&operands.out).major == Major::Row;
        if is_upright { Ok(Some(operands)) } else { operands.transposed().map(Some) }
    }

    /// The same product with the fewest batch axes. One that B does not vary along joins M.
    pub fn merged(&self) -> Result<Self> {
        let (shape, rows) = (self.out.shape(), self.out.rank() - 2);
        let tensors = [&self.a, &self.out, self.bias.as_ref().unwrap_or(&self.out), &self.b];
        let stride = |index: usize, axis: usize| match (index, axis == rows) {
            (3, true) => 0,
            _ => tensors[index].strides()[axis],
        };
        // From M outwards: each merged axis's size, and the axis whose strides it has.
        let (mut sizes, mut axes) = (Axes::from_elem(shape[rows], 1), Axes::from_elem(rows, 1));
        for axis in (0..rows).rev().filter(|&axis| shape[axis] > 1) {
            let last = sizes.len() - 1;
            let continues = |index| {
                stride(index, axes[last]).checked_mul(sizes[last]) == Some(stride(index, axis))
            };
            // After a transposition, `origin` could not undo a change to M.
            let may_join = last > 0 || !self.origin.is_transposed;
            if may_join && sizes[last] == 1 && stride(3, axis) == 0 {
                (sizes[last], axes[last]) = (shape[axis], axis);
            } else if may_join && (0..tensors.len()).all(continues) {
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
        let merge = |tensor: &TensorHandle, keeps_rows: bool| {
            let mut shape = Axes::from_iter(sizes.iter().rev().copied());
            let mut strides = Axes::from_iter(axes.iter().rev().map(|&it| tensor.strides()[it]));
            if keeps_rows {
                shape[sizes.len() - 1] = tensor.shape()[rows];
                strides[sizes.len() - 1] = tensor.strides()[rows];
            }
            shape.push(tensor.shape()[rows + 1]);
            strides.push(tensor.strides()[rows + 1]);
            view(tensor, &shape, &strides)
        };
        Ok(Self {
            a: merge(&self.a, false)?,
            b: merge(&self.b, true)?,
            out: merge(&self.out, false)?,
            bias: self.bias.as_ref().map(|bias| merge(bias, false)).transpose()?,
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
            origin: Origin { is_transposed: !self.origin.is_transposed, ..self.origin },
        })
    }
}
