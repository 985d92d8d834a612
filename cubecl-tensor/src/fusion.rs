//! When elements are computed.
//!
//! An elementwise operation only extends a formula. A formula becomes a kernel when something needs
//! its memory, when it would grow past a limit, when it reads memory that another library may write,
//! or when it is used again after another kernel has computed it in passing. The result is then
//! stored, and the formula forgotten.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cubecl_runtime::{ComputeClient, DType, Result};
use cubecl_std::Expression;
use cubecl_std::layout::broadcast_shapes;
use smallvec::SmallVec;

use crate::Tensor;
use crate::value::{Formula, Snapshot, Step, Value};

/// The most stored tensors that a formula reads, and so keeps alive.
const MAX_INPUTS: usize = 8;
/// What one kernel of an [`Expression`] takes. This also bounds the recursion over formulas.
const MAX_STEPS: usize = 96;
/// A gradient's kernel computes the steps of a chain again, and needs room for their slopes too.
const MAX_TRACKED_STEPS: usize = 40;

/// The operations and numbers of a formula, and the stored tensors that it reads.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    steps: usize,
    pub inputs: usize,
}

impl Size {
    const STEP: Self = Self { steps: 1, inputs: 0 };
    const INPUT: Self = Self { steps: 0, inputs: 1 };

    fn plus(self, other: Self) -> Self {
        Self { steps: self.steps + other.steps, inputs: self.inputs + other.inputs }
    }

    fn of(value: &Value) -> Self {
        if value.is_stored() {
            return Self::INPUT;
        }
        value.formula().as_ref().map_or(Self::INPUT, |formula| formula.size)
    }
}

/// A tensor of `dtype` whose elements `function` computes from those of its operands, which
/// broadcast. It gets each in its [working type](crate::value::working_type).
pub(crate) fn fuse<const N: usize>(
    client: &ComputeClient,
    dtype: DType,
    operands: [&Tensor; N],
    function: impl Fn([&Expression; N]) -> Result<Expression> + Send + 'static,
) -> Result<Tensor> {
    let step = Step::Compute(Box::new(move |all| function(core::array::from_fn(|at| &all[at]))));
    match operands.map(Tensor::shape) {
        shapes if shapes.iter().all(|shape| *shape == shapes[0]) => {
            extend(client, dtype, shapes[0], &operands, step)
        }
        shapes => extend(client, dtype, &broadcast_shapes(&shapes)?, &operands, step),
    }
}

/// A tensor that is one more step on the formulas of its operands.
pub(crate) fn extend(
    client: &ComputeClient,
    dtype: DType,
    shape: &[usize],
    operands: &[&Tensor],
    step: Step,
) -> Result<Tensor> {
    let mut max_steps = MAX_STEPS;
    for Tensor { value, .. } in operands.iter().filter(|it| !it.is_saved && !it.value.is_stored()) {
        // Otherwise a running average would grow by a step, and need a new kernel, in each turn of
        // a loop.
        if value.was_computed.load(Relaxed) {
            value.handle()?;
        } else if value.is_tracked.load(Relaxed) {
            max_steps = MAX_TRACKED_STEPS;
        }
    }
    let fits = |size: Size| size.steps <= max_steps && size.inputs <= MAX_INPUTS;
    // This counts a shared part each time that it is used.
    let mut size = operands.iter().fold(Size::STEP, |size, it| size.plus(Size::of(&it.value)));
    while !fits(size) {
        let graph = Graph::of(operands);
        size = graph.size(None);
        match if fits(size) { None } else { graph.best_cut() } {
            Some(value) => value.handle()?,
            None => break,
        };
    }
    let is_urgent = operands.iter().any(|operand| operand.value.is_volatile());
    let operands = operands.iter().map(|operand| Snapshot::of(&operand.value)).collect();
    let formula = Formula { step, operands, size, recording: client.recording_id() };
    let result = Tensor::new(Value::pending(client, dtype, shape, formula)?);
    if is_urgent {
        result.handle()?;
    }
    Ok(result)
}

type Indices = SmallVec<[usize; 3]>;

/// All that a new step would be computed from.
struct Graph {
    /// Each value once and after its operands, with the indices of those unless it is stored.
    values: Vec<(Arc<Value>, Option<Indices>)>,
    operands: Indices,
}

impl Graph {
    fn of(operands: &[&Tensor]) -> Self {
        let mut graph = Self { values: Vec::new(), operands: Indices::new() };
        graph.operands = operands.iter().map(|operand| graph.add(&operand.value)).collect();
        graph
    }

    fn add(&mut self, value: &Arc<Value>) -> usize {
        if let Some(index) = self.values.iter().rposition(|(it, _)| Arc::ptr_eq(it, value)) {
            return index;
        }
        let operands = (value.formula().as_ref())
            .map(|formula| formula.operands.iter().map(|it| self.add(&it.value)).collect());
        self.values.push((value.clone(), operands));
        self.values.len() - 1
    }

    /// The size of the new formula, if the value at `cut` were stored.
    fn size(&self, cut: Option<usize>) -> Size {
        let (mut size, mut is_needed) = (Size::STEP, vec![false; self.values.len()]);
        self.operands.iter().for_each(|&operand| is_needed[operand] = true);
        for (index, (_, operands)) in self.values.iter().enumerate().rev() {
            match operands {
                _ if !is_needed[index] => {}
                Some(operands) if cut != Some(index) => {
                    operands.iter().for_each(|&operand| is_needed[operand] = true);
                    size = size.plus(Size::STEP);
                }
                _ => size = size.plus(Size::INPUT),
            }
        }
        size
    }

    /// The value whose storing leaves the least. In `y + f(y)` that is `y`, and not `f(y)`.
    fn best_cut(&self) -> Option<&Value> {
        let is_operation =
            |&index: &usize| self.values[index].1.as_ref().is_some_and(|it| !it.is_empty());
        let remainder = |&index: &usize| {
            let Size { steps, inputs } = self.size(Some(index));
            steps * MAX_INPUTS + inputs * MAX_STEPS
        };
        let cut = (0..self.values.len()).rev().filter(is_operation).min_by_key(remainder)?;
        Some(&self.values[cut].0)
    }
}
