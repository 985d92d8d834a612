//! The caller's tensors, and whether they make a product.

use cubecl_runtime::{DType, Error, Result, TensorHandle};

use crate::matrices::Axes;
use crate::quantize::QuantizedWeights;

/// Only a broadcast has more, and the planner's arithmetic would overflow.
const MAX_TERMS: u64 = 1 << 48;

/// The right operand.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Right<'a> {
    Dense(&'a TensorHandle),
    Quantized(&'a QuantizedWeights),
}

impl Right<'_> {
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Dense(tensor) => tensor.shape(),
            Self::Quantized(weights) => weights.shape(),
        }
    }

    fn dtype(&self) -> DType {
        match self {
            Self::Dense(tensor) => tensor.dtype(),
            Self::Quantized(weights) => weights.dtype(),
        }
    }
}

/// All that a product reads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    pub a: &'a TensorHandle,
    pub b: Right<'a>,
    pub bias: Option<&'a TensorHandle>,
    pub scales: Option<[&'a TensorHandle; 2]>,
    /// The sizes of the groups of A's rows.
    pub groups: Option<&'a TensorHandle>,
}

impl Request<'_> {
    fn refuse<T>(&self, name: &'static str, why: impl core::fmt::Display) -> Result<T> {
        let a = format!("{} {:?}", self.a.dtype(), self.a.shape());
        let b = format!("{} {:?}", self.b.dtype(), self.b.shape());
        Err(Error::invalid_argument(name, format!("cannot multiply {a} by {b}: {why}")))
    }

    /// The type that the output has unless another is asked for.
    pub fn usual_dtype(&self) -> DType {
        match self.a.dtype() {
            DType::I8 => DType::I32,
            dtype if dtype.is_fp8() => DType::BF16,
            dtype => dtype,
        }
    }

    /// The shape of `a × b`, as in NumPy.
    pub fn product_shape(&self) -> Result<Axes> {
        let (a, b) = (self.a.dtype(), self.b.dtype());
        if a != b && !(a.is_fp8() && b.is_fp8()) {
            return self.refuse("b", "their types differ; cast one first");
        }
        if !a.is_float() && !matches!(a, DType::I8 | DType::I32) {
            let why = "the types with a product are f32, f16, bf16, f64, e4m3, e5m2, i8 and i32";
            return self.refuse("a", why);
        }
        let (left, m, k) = match self.a.shape() {
            [] => return self.refuse("a", "a scalar is no matrix"),
            [k] => (&[][..], None, k),
            [batch @ .., m, k] => (batch, Some(*m), k),
        };
        let (right, rows, n) = match self.b.shape() {
            [] => return self.refuse("b", "a scalar is no matrix"),
            [rows] => (&[][..], rows, None),
            [batch @ .., rows, n] => (batch, rows, Some(*n)),
        };
        if *k as u64 > MAX_TERMS {
            return self.refuse("a", format!("a sum can have at most {MAX_TERMS} terms"));
        }
        if k != rows {
            return self
                .refuse("b", format!("the first has {k} columns, and the second {rows} rows"));
        }
        let mut shape = match self.groups {
            Some(sizes) => self.check_groups(sizes).map(|()| Axes::new())?,
            None => self.batch_shape(left, right)?,
        };
        shape.extend(m.into_iter().chain(n));
        Ok(shape)
    }

    fn batch_shape(&self, left: &[usize], right: &[usize]) -> Result<Axes> {
        let axis = |back: usize| {
            let size =
                |batch: &[usize]| batch.len().checked_sub(back).map_or(1, |axis| batch[axis]);
            match (size(left), size(right)) {
                (1, size) | (size, 1) => Ok(size),
                (x, y) if x == y => Ok(x),
                (x, y) => self.refuse("b", format!("batch axes of {x} and {y} do not broadcast")),
            }
        };
        (1..=left.len().max(right.len())).rev().map(axis).collect()
    }

    fn check_groups(&self, sizes: &TensorHandle) -> Result<()> {
        match (self.a.shape(), self.b.shape()) {
            ([_, _], &[groups, _, _]) if sizes.shape() == [groups] && sizes.dtype().is_int() => {
                Ok(())
            }
            ([_, _], &[groups, _, _]) => {
                let (dtype, shape) = (sizes.dtype(), sizes.shape());
                self.refuse(
                    "groups",
                    format!("the sizes must be [{groups}] integers, not {dtype} {shape:?}"),
                )
            }
            _ => self.refuse("groups", "with groups, they must be [m, k] and [groups, k, n]"),
        }
    }

    /// Checks all but the shapes of the bias and the scales.
    pub fn check(&self, out: &TensorHandle) -> Result<()> {
        let (shape, input, output) = (self.product_shape()?, self.a.dtype(), out.dtype());
        let is_allowed = match input {
            DType::F64 => output == DType::F64,
            DType::I8 | DType::I32 if output == DType::I32 => true,
            _ => matches!(output, DType::F32 | DType::F16 | DType::BF16),
        };
        let refuse = |why: String| {
            let message =
                format!("the product of {:?} and {:?} {why}", self.a.shape(), self.b.shape());
            Err(Error::invalid_argument("output", message))
        };
        if out.shape() != &shape[..] {
            return refuse(format!("has shape {shape:?}, not {:?}", out.shape()));
        } else if !is_allowed {
            return refuse(format!("in {input} cannot be written as {output}"));
        } else if out.overlaps_itself() {
            return refuse(format!(
                "cannot be written with strides {:?}, which repeat elements",
                out.strides()
            ));
        }
        match (self.scales, self.b) {
            (Some(_), Right::Quantized(_)) => {
                self.refuse("scales", "quantized weights have their own")
            }
            (Some(_), _) if output == DType::I32 => {
                self.refuse("scales", "they need an output of floats, not of i32")
            }
            _ => self.check_overlaps(out),
        }
    }

    fn check_overlaps(&self, out: &TensorHandle) -> Result<()> {
        let b = if let Right::Dense(b) = self.b { Some(b) } else { None };
        let scales = [0, 1].map(|side| ("scales", self.scales.map(|it| it[side])));
        let inputs = [("a", Some(self.a)), ("b", b), ("bias", self.bias), ("groups", self.groups)];
        for (name, input) in inputs.into_iter().chain(scales) {
            if let Some(input) = input.filter(|input| input.overlaps(out)) {
                let (out, input) = (out.shape(), input.shape());
                let message = format!("the output {out:?} overlaps `{name}` {input:?} in memory");
                return Err(Error::invalid_argument("output", message));
            }
        }
        Ok(())
    }
}
