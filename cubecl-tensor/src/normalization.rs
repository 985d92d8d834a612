//! Softmax and layer norm.

use cubecl_reduce::{Normalize, Op, Reduce};
use cubecl_runtime::Result;

use crate::Tensor;
use crate::value::working_type;

impl Tensor {
    /// `exp(x) / sum(exp(x))` along an axis, without overflow.
    pub fn softmax(&self, axis: usize) -> Result<Self> {
        let output = self.sibling(cubecl_reduce::softmax(self.client(), self.handle()?, axis)?);
        Ok(output.clone().with_rule(self, [&output], move |g, [y]| {
            let (g, y) = (g.widened()?, y.widened()?);
            g.sub(g.mul(&y)?.sum_axis(axis)?)?.mul(y)
        }))
    }

    /// The logarithm of [`softmax`](Self::softmax), also where that would round to zero.
    pub fn log_softmax(&self, axis: usize) -> Result<Self> {
        self.check_float()?;
        let x = self.detach();
        let reduce = Reduce::new(Op::LogSumExp).axes(&[axis]).keep_axes(true);
        let total = reduce.dtype(working_type(x.dtype())).run(x.client(), x.handle()?)?;
        let shifted = x.widened()?.sub(x.sibling(total))?;
        // A large total has rounded away the logarithm of the sum, which a second pass finds.
        let output = shifted.sub(shifted.reduce(Op::LogSumExp, Some(axis))?)?;
        Ok(output.cast(x.dtype())?.with_rule(self, [&output], move |g, [y]| {
            let g = g.widened()?;
            g.sub(y.exp()?.mul(g.sum_axis(axis)?)?)
        }))
    }

    /// `(x - mean) / sqrt(variance + epsilon) * weight + bias` along the last axis, whose size the
    /// vectors `weight` and `bias` have.
    pub fn layer_norm(
        &self,
        weight: Option<&Self>,
        bias: Option<&Self>,
        epsilon: f64,
    ) -> Result<Self> {
        let mut normalize = Normalize::layer_norm(epsilon);
        if let Some(weight) = weight {
            self.check_device("weight", weight)?;
            normalize = normalize.weight(weight.handle()?);
        }
        if let Some(bias) = bias {
            self.check_device("bias", bias)?;
            normalize = normalize.bias(bias.handle()?);
        }
        let mut output = self.sibling(normalize.run(self.client(), self.handle()?)?);

        output = match weight {
            None => output.with_rule(self, [self], move |g, [x]| {
                x.through_layer_norm(&g.widened()?, epsilon)
            }),
            Some(weight) => output
                .with_rule(self, [self, weight], move |g, [x, weight]| {
                    let g = g.widened()?;
                    x.through_layer_norm(&g.mul(weight.cast(g.dtype())?)?, epsilon)
                })
                .with_rule(weight, [self], move |g, [x]| {
                    g.widened()?.mul(x.widened()?.layer_norm(None, None, epsilon)?)
                }),
        };
        Ok(match bias {
            None => output,
            Some(bias) => output.with_rule(bias, [], |g, []| Ok(g.clone())),
        })
    }

    /// This tensor's gradient, given that of its normalised rows.
    fn through_layer_norm(&self, g: &Self, epsilon: f64) -> Result<Self> {
        let (x, axis) = (self.widened()?, self.rank() - 1);
        let (rows, deviation) =
            Normalize::layer_norm(epsilon).run_with_deviations(x.client(), x.handle()?)?;
        let (rows, deviation) = (x.sibling(rows), x.sibling(deviation));
        let (shift, stretch) = (g.mean_axis(axis)?, g.mul(&rows)?.mean_axis(axis)?);
        g.sub(shift)?.sub(rows.mul(stretch)?)?.div(deviation)
    }
}
