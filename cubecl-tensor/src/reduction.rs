//! Sums, means and extremes.

use cubecl_reduce::{Op, Reduce};
use cubecl_runtime::{DType, Result};

use crate::tensor::require;
use crate::value::working_type;
use crate::{Axes, Tensor};

macro_rules! reductions {
    ($($(#[$doc:meta])* $whole:ident $along:ident $op:ident,)*) => {
        impl Tensor {$(
            $(#[$doc])*
            pub fn $whole(&self) -> Result<Self> {
                self.reduce(Op::$op, None)
            }

            #[doc = concat!("[`", stringify!($whole), "`](Self::", stringify!($whole), ")")]
            /// along one axis, which stays with size 1.
            pub fn $along(&self, axis: usize) -> Result<Self> {
                self.reduce(Op::$op, Some(axis))
            }
        )*}
    };
}

reductions! {
    /// The sum of all elements, with no axes. Integers and `bool` give at least 32 bits. A sum that
    /// those cannot hold is a kernel panic; [`cast`](Self::cast) to a wider type first.
    sum sum_axis Sum,
    /// The mean of all elements, with no axes. Integers and `bool` give `f32`.
    mean mean_axis Mean,
    /// The greatest element, with no axes. Equal ones share the gradient evenly.
    max max_axis Max,
    /// The least element, with no axes. Equal ones share the gradient evenly.
    min min_axis Min,
    /// The index of the first greatest element, as a `u32` with no axes.
    argmax argmax_axis ArgMax,
    /// The index of the first least element, as a `u32` with no axes.
    argmin argmin_axis ArgMin,
}

impl Tensor {
    /// Reduces along one axis, which stays with size 1, or else to a tensor of no axes.
    pub(crate) fn reduce(&self, op: Op, axis: Option<usize>) -> Result<Self> {
        let reduce =
            axis.map_or(Reduce::new(op), |axis| Reduce::new(op).axes(&[axis]).keep_axes(true));
        let output = self.sibling(reduce.run(self.client(), self.handle()?)?);
        let shape = Axes::from(self.shape());
        Ok(match op {
            Op::Sum => output.with_rule(self, [], move |g, []| g.broadcast(&shape)),
            Op::Mean => {
                let count = axis.map_or(self.len(), |axis| shape[axis]);
                output.with_rule(self, [], move |g, []| {
                    g.widened()?.div(count)?.cast(g.dtype())?.broadcast(&shape)
                })
            }
            Op::Max | Op::Min => {
                output.clone().with_rule(self, [self, &output], move |g, [x, y]| {
                    let (is_winner, wide) = (x.equal(y)?, working_type(g.dtype()));
                    let winners = is_winner.reduce(Op::Sum, axis)?.cast(wide)?;
                    g.cast(wide)?.div(winners)?.mul(is_winner.cast(wide)?)
                })
            }
            _ => output,
        })
    }

    /// Undoes a broadcast from `shape`, by summing along the axes that it stretched or added. The sums
    /// are rounded only to `dtype`, which may hold what this tensor's type cannot.
    pub(crate) fn sum_to(self, dtype: DType, shape: &[usize]) -> Result<Self> {
        if self.shape() == shape {
            return self.cast(dtype);
        }
        let added = self.rank().saturating_sub(shape.len());
        let fits = |(&from, &to): (&usize, &usize)| from == to || from == 1;
        let is_broadcast =
            self.rank() >= shape.len() && shape.iter().zip(&self.shape()[added..]).all(fits);
        require(is_broadcast, "rule", || format!("{self} is no gradient of shape {shape:?}"))?;
        let is_summed = |&axis: &usize| axis < added || shape[axis - added] == 1;
        let axes = (0..self.rank()).filter(is_summed).filter(|&axis| self.shape()[axis] != 1);
        match Axes::from_iter(axes) {
            axes if axes.is_empty() => self.reshape(shape)?.cast(dtype),
            axes => {
                let sum = Reduce::new(Op::Sum).axes(&axes).dtype(dtype);
                Ok(self.sibling(sum.run(self.client(), self.handle()?)?.reshape(shape)?))
            }
        }
    }
}
