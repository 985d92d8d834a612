//! Matrix products.

use cubecl_matmul::Matmul;
use cubecl_runtime::Result;

use crate::tensor::require;
use crate::{Axes, Tensor};

impl Tensor {
    /// `[…, m, k]` times `[…, k, n]`, of floats or of `i32`. `i8` gives `i32`, and 8-bit floats give `bf16`. As in NumPy, batch axes
    /// broadcast, and a tensor of one axis is a vector. Views are read in place.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        self.check_device("other", other)?;
        let product = cubecl_matmul::matmul(self.client(), self.handle()?, other.handle()?)?;
        let (left, right) = (Axes::from(self.shape()), Axes::from(other.shape()));
        let (is_row, is_column) = (left.len() == 1, right.len() == 1);

        // A vector is a row on the left and a column on the right.
        let as_column =
            move |x: &Self| if is_column { x.unsqueeze(x.rank()) } else { Ok(x.clone()) };
        let as_row = move |x: Self| if is_row { x.unsqueeze(x.rank() - 1) } else { Ok(x) };
        let output = self.sibling(product).with_rule(self, [other], move |g, [b]| {
            as_row(as_column(g)?)?.matmul(&as_column(&b.cast(g.dtype())?)?.transposed()?)
        });
        Ok(output.with_rule(other, [self], move |g, [a]| {
            let (a, g) = (as_row(a.cast(g.dtype())?)?, as_row(as_column(g)?)?);
            if right.len() <= 2 {
                // One product sums over the batch too.
                return a.rows()?.transposed()?.matmul(&g.rows()?)?.reshape(&right);
            }
            a.transposed()?.matmul(&g)
        }))
    }

    /// `self × weightᵀ + bias` in one kernel, from `[…, inputs]` to `[…, outputs]`. As in PyTorch,
    /// `weight` is `[outputs, inputs]`. The bias is `[outputs]`, or whatever broadcasts to the result.
    pub fn linear(&self, weight: &Self, bias: Option<&Self>) -> Result<Self> {
        self.check_alike("weight", weight)?;
        require(
            weight.rank() == 2 && self.shape().last() == weight.shape().last(),
            "weight",
            || format!("{weight} is no matrix with as many columns as {self}"),
        )?;
        let columns = weight.handle()?.transpose(0, 1)?;
        let mut product = Matmul::new(self.handle()?, &columns);
        if let Some(bias) = bias {
            self.check_device("bias", bias)?;
            product = product.bias(bias.handle()?);
        }
        let output = (self.sibling(product.run(self.client())?))
            .with_rule(self, [weight], |g, [weight]| g.matmul(&weight.cast(g.dtype())?))
            .with_rule(weight, [self], |g, [x]| {
                g.rows()?.transposed()?.matmul(&x.cast(g.dtype())?.rows()?)
            });
        Ok(match bias {
            None => output,
            Some(bias) => output.with_rule(bias, [], |g, []| Ok(g.clone())),
        })
    }

    /// Each matrix of a batch, transposed.
    fn transposed(&self) -> Result<Self> {
        self.transpose(self.rank() - 2, self.rank() - 1)
    }

    /// The matrix of all rows of a batch.
    fn rows(&self) -> Result<Self> {
        self.flatten(..self.rank() - 1)
    }
}
