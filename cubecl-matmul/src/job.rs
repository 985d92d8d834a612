//! One product on its way to a kernel.

use core::any::TypeId;

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::Result;
use cubecl_tiles::{Axis, TileOrder, Tiling};

use crate::epilogue::{Epilogue, NoEpilogue};
use crate::finish::{Coefficients, FinishLaunch, Origin};
use crate::matrices::{Layout, Major, sides};
use crate::operands::Operands;
use crate::plan::Plan;
use crate::problem::Problem;
use crate::scales::{ScaleTensor, ScalesArgument};
use crate::split;

/// What a kernel is launched with.
#[derive(Clone)]
pub(crate) struct Job {
    /// They meet the kernel's needs, so their shapes may be larger than the problem's.
    pub operands: Operands,
    /// Its layouts are those of `operands`.
    pub problem: Problem,
    pub coefficients: Coefficients,
}

/// The shortcuts that the caller allows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shortcuts {
    pub tf32: bool,
    pub fast_sums: bool,
}

type BothScales<'a> = [Option<ScalesArgument<'a>>; 2];

type FinishArgument<'a> = FinishLaunch<
    (usize, usize),
    Coefficients,
    BothScales<'a>,
    Option<&'a TensorHandle>,
    (bool, bool),
    Origin,
    bool,
>;

impl Job {
    pub fn new(operands: Operands, coefficients: Coefficients, shortcuts: Shortcuts) -> Self {
        let Operands { a, b, out, scales, groups, origin, .. } = &operands;
        let stepwise =
            scales.each_ref().map(|it| Some(it.as_ref()?.encoding).filter(|it| it.is_stepwise()));
        let (inputs, k) = match stepwise.map(|it| it.and_then(|it| it.bits)) {
            [Some(_), _] => ([b.dtype(); 2], sides(b)[0]),
            [_, Some(_)] => ([a.dtype(); 2], sides(a)[1]),
            _ => ([a.dtype(), b.dtype()], sides(a)[1]),
        };
        let [m, n] = sides(out);
        let mut problem = Problem {
            batch: groups.as_ref().map_or(out.len() / (m * n), TensorHandle::len),
            batch_axes: out.rank() - 2,
            m,
            n,
            k,
            inputs,
            output: out.dtype(),
            a: Layout::of(a),
            b: Layout::of(b),
            out: Layout::of(out),
            stepwise,
            grouped: groups
                .as_ref()
                .map(|_| if origin.is_transposed { Axis::Columns } else { Axis::Rows }),
            tf32: shortcuts.tf32 && inputs[0] == DType::F32,
            fast_sums: shortcuts.fast_sums && inputs[0].is_fp8(),
            reads_output: coefficients.has_beta(),
        };
        // A group may start anywhere, so no line can run along the groups' axis.
        if let Some(axis) = problem.grouped {
            let (activations, across) = match axis {
                Axis::Rows => (&mut problem.a, Major::Column),
                Axis::Columns => (&mut problem.b, Major::Row),
            };
            for layout in
                [activations, &mut problem.out].into_iter().filter(|it| it.major == across)
            {
                (layout.alignment, layout.width) = (0, 1);
            }
        }
        Self { operands, problem, coefficients }
    }

    /// The same product as `outᵀ = bᵀ × aᵀ`.
    fn transposed(&self) -> Result<Self> {
        Ok(Self {
            operands: self.operands.transposed()?,
            problem: self.problem.transposed(),
            ..*self
        })
    }

    /// The argument for a kernel's `Finish<B>`.
    pub fn finish<E: 'static>(&self) -> FinishArgument<'_> {
        let bias = self.operands.bias.as_ref();
        let varies = |back: usize| bias.is_some_and(|it| it.strides()[it.rank() - back] != 0);
        FinishLaunch {
            sides: (self.problem.m, self.problem.n),
            coefficients: self.coefficients,
            scales: self.scales(false),
            bias,
            bias_varies: (varies(2), varies(1)),
            origin: self.operands.origin,
            has_epilogue: TypeId::of::<E>() != TypeId::of::<NoEpilogue>(),
        }
    }

    /// The arguments for the scales of A and B that are stepwise, or for those that are not.
    pub fn scales(&self, stepwise: bool) -> BothScales<'_> {
        let is_wanted = |it: &&ScaleTensor| it.encoding.is_stepwise() == stepwise;
        self.operands
            .scales
            .each_ref()
            .map(|it| it.as_ref().filter(is_wanted).map(ScaleTensor::argument))
    }

    /// The types of A, B, the sums, the output and the bias.
    pub fn dtypes(&self) -> [DType; 5] {
        let Problem { inputs: [a, b], output, .. } = self.problem;
        let bias = self.operands.bias.as_ref().map_or(output, TensorHandle::dtype);
        [a, b, self.problem.accumulator(), output, bias]
    }

    /// The same with `u16` for a packed operand.
    pub fn stored_dtypes(&self) -> [DType; 5] {
        let [_, _, sums, output, bias] = self.dtypes();
        [self.operands.a.dtype(), self.operands.b.dtype(), sums, output, bias]
    }

    /// The order of its tiles. With groups, this queues the kernel that lists them.
    pub fn order(&self, client: &ComputeClient, tiling: Tiling) -> Result<TileOrder> {
        match self.operands.groups.as_ref().zip(self.problem.grouped) {
            Some(groups) => {
                TileOrder::grouped(client, tiling, [self.problem.m, self.problem.n], groups)
            }
            None => TileOrder::new(tiling, self.operands.out.shape()),
        }
    }

    /// Queues the product. Nothing is written if the plan declines.
    pub fn run<E: Epilogue + 'static>(
        &self,
        client: &ComputeClient,
        plan: Plan,
        epilogue: impl Argument<E>,
    ) -> Result<()> {
        match plan.split() {
            Some((each, splits)) => {
                plan.needs(&self.problem, client.info())?;
                split::run(client, self, each, splits, epilogue)
            }
            None => plan.launch(client, &self.prepared(client, plan)?, epilogue),
        }
    }

    /// The job as the plan's kernel takes it: transposed if it asks, and with operands that meet its needs.
    fn prepared(&self, client: &ComputeClient, plan: Plan) -> Result<Self> {
        let needs = plan.needs(&self.problem, client.info())?;
        let mut job =
            if plan.transposes(&self.problem) { self.transposed()? } else { self.clone() };
        let (Operands { a, b, .. }, problem) = (&mut job.operands, &mut job.problem);
        for (need, tensor, layout) in [(needs.a, a, &mut problem.a), (needs.b, b, &mut problem.b)] {
            if !need.is_met(*layout, sides(tensor)) {
                *tensor = need.stand_in(client, tensor)?;
                *layout = Layout::of(tensor);
            }
        }
        Ok(job)
    }
}
