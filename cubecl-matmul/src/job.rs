//! One product on its way to a kernel.

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::Result;

use crate::epilogue::Epilogue;
use crate::finish::{FinishLaunch, Origin, Scales};
use crate::matrices::{Layout, sides};
use crate::operands::Operands;
use crate::plan::Plan;
use crate::problem::Problem;
use crate::{repack, split};

/// What a kernel is launched with.
#[derive(Clone)]
pub(crate) struct Job {
    /// They meet the kernel's needs, so their shapes may be larger than the problem's.
    pub operands: Operands,
    /// Its layouts are those of `operands`.
    pub problem: Problem,
    pub scales: Scales,
}

type FinishArgument<'a> =
    FinishLaunch<(usize, usize), Scales, Option<&'a TensorHandle>, (bool, bool), Origin>;

impl Job {
    pub fn new(operands: Operands, scales: Scales, tf32: bool) -> Self {
        let Operands { a, b, out, .. } = &operands;
        let [m, n] = sides(out);
        let problem = Problem {
            batch: out.len() / (m * n),
            batch_axes: out.rank() - 2,
            m,
            n,
            k: sides(a)[1],
            input: a.dtype(),
            output: out.dtype(),
            a: Layout::of(a),
            b: Layout::of(b),
            out: Layout::of(out),
            tf32: tf32 && a.dtype() == DType::F32,
            reads_output: matches!(
                scales,
                Scales::I32(_, Some(_)) | Scales::F32(_, Some(_)) | Scales::F64(_, Some(_))
            ),
        };
        Self { operands, problem, scales }
    }

    /// The same product as `outᵀ = bᵀ × aᵀ`.
    pub fn transposed(&self) -> Result<Self> {
        Ok(Self {
            operands: self.operands.transposed()?,
            problem: self.problem.transposed(),
            ..*self
        })
    }

    /// The argument for a kernel's `Finish<B>`.
    pub fn finish(&self) -> FinishArgument<'_> {
        let bias = self.operands.bias.as_ref();
        let varies = |back: usize| bias.is_some_and(|it| it.strides()[it.rank() - back] != 0);
        FinishLaunch {
            sides: (self.problem.m, self.problem.n),
            scales: self.scales,
            bias,
            bias_varies: (varies(2), varies(1)),
            origin: self.operands.origin,
        }
    }

    /// The types of the inputs, the sums, the output and the bias.
    pub fn dtypes(&self) -> [DType; 4] {
        let Problem { input, output, .. } = self.problem;
        let bias = self.operands.bias.as_ref().map_or(output, TensorHandle::dtype);
        [input, self.problem.accumulator(), output, bias]
    }

    /// Queues the product. Nothing is written if the plan declines.
    pub fn run<E: Epilogue + 'static>(
        &self,
        client: &ComputeClient,
        plan: Plan,
        epilogue: impl Argument<E>,
    ) -> Result<()> {
        if let Some((each, splits)) = plan.split() {
            plan.needs(&self.problem, client.info())?;
            return split::run(client, self, each, splits, epilogue);
        }
        let (job, is_output_repacked) = self.repacked(client, plan)?;
        plan.launch(client, &job, epilogue)?;
        if is_output_repacked {
            repack::copy(client, &job.operands.out, &mut self.operands.out.clone())?;
        }
        Ok(())
    }

    /// The job with operands that meet the plan's needs, and whether that replaced the output.
    fn repacked(&self, client: &ComputeClient, plan: Plan) -> Result<(Self, bool)> {
        let needs = plan.needs(&self.problem, client.info())?;
        let mut job = self.clone();
        let (Operands { a, b, out, .. }, problem) = (&mut job.operands, &mut job.problem);
        let replace = |need: repack::Need, tensor: &mut TensorHandle, layout: &mut Layout, fill| {
            let Some(packed) = need.stand_in(client, tensor, fill)? else { return Ok(false) };
            (*layout, *tensor) = (Layout::of(&packed), packed);
            Result::<_>::Ok(true)
        };
        replace(needs.a, a, &mut problem.a, true)?;
        replace(needs.b, b, &mut problem.b, true)?;
        let is_output_repacked = replace(needs.out, out, &mut problem.out, problem.reads_output)?;
        Ok((job, is_output_repacked))
    }
}
