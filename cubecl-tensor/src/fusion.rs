//! When elements are computed.
//!
//! An elementwise operation only extends a formula. A formula becomes a kernel when something needs
//! its memory, when it would grow past a limit, or when it is used again after another kernel has
//! computed it in passing. The result is then stored, and the formula forgotten.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cubecl_runtime::{ComputeClient, DType, Result, TensorHandle};
use cubecl_std::Expression;
use smallvec::SmallVec;

use crate::tensor::require;
use crate::{Axes, Tensor};

/// The most stored tensors that a formula reads, and so keeps alive.
const MAX_INPUTS: usize = 8;
/// The most nodes in a formula's operands. This also bounds the recursion over formulas.
const MAX_SIZE: usize = 256;

/// The type that formulas compute in. 16-bit floats are rounded only when they are stored.
pub(crate) fn working_type(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
}

/// The elements of a tensor, or the way to compute them.
pub(crate) struct Value {
    pub client: ComputeClient,
    pub dtype: DType,
    pub shape: Axes,
    stored: OnceLock<TensorHandle>,
    /// Reads `stored`. It is made once, so that a kernel loads the tensor once.
    load: OnceLock<Expression>,
    /// There is one until the value is stored.
    formula: Mutex<Option<Formula>>,
    /// Whether it was a step in a kernel that has run.
    was_computed: AtomicBool,
}

struct Formula {
    /// Of the [`working_type`].
    expression: Expression,
    operands: SmallVec<[Arc<Value>; 3]>,
    inputs: Inputs,
}

/// The addresses of stored values, by which they are counted.
type Inputs = SmallVec<[usize; MAX_INPUTS]>;

impl Value {
    fn new(client: &ComputeClient, dtype: DType, shape: &[usize]) -> Self {
        Self {
            client: client.clone(),
            dtype,
            shape: shape.into(),
            stored: OnceLock::new(),
            load: OnceLock::new(),
            formula: Mutex::new(None),
            was_computed: AtomicBool::new(false),
        }
    }

    pub fn stored(client: &ComputeClient, handle: TensorHandle) -> Self {
        let empty = Self::new(client, handle.dtype(), handle.shape());
        Self { stored: handle.into(), ..empty }
    }

    /// A value that reads no memory.
    pub fn constant(client: &ComputeClient, dtype: DType, expression: Expression) -> Result<Self> {
        let formula = Formula { expression, operands: SmallVec::new(), inputs: Inputs::new() };
        Self::pending(client, dtype, formula)
    }

    fn pending(client: &ComputeClient, dtype: DType, formula: Formula) -> Result<Self> {
        let shape = formula.expression.shape();
        let len = shape.iter().try_fold(1usize, |len, &size| len.checked_mul(size.max(1)));
        require(len.is_some(), "shape", || {
            format!("{shape:?} has more elements than a `usize` counts")
        })?;
        let empty = Self::new(client, dtype, shape);
        Ok(Self { formula: Mutex::new(Some(formula)), ..empty })
    }

    fn formula(&self) -> MutexGuard<'_, Option<Formula>> {
        self.formula.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_stored(&self) -> bool {
        self.stored.get().is_some()
    }

    /// The memory, computed now if need be. After an error it can be asked for again.
    pub fn handle(&self) -> Result<&TensorHandle> {
        if !self.is_stored() {
            let mut pending = self.formula();
            if let Some(formula) = &*pending {
                let handle = formula.expression.cast(self.dtype).evaluate(&self.client)?;
                self.stored.get_or_init(|| handle);
                formula.mark_operands();
                *pending = None;
            }
        }
        Ok(self.stored.get().expect("a value without a formula is stored"))
    }

    /// Writes the elements to other memory, without storing them here first.
    pub fn write_to(&self, client: &ComputeClient, output: &mut TensorHandle) -> Result<()> {
        if let Some(formula) = &*self.formula() {
            formula.expression.cast(self.dtype).evaluate_into(client, output)?;
            self.was_computed.store(true, Relaxed);
            formula.mark_operands();
            return Ok(());
        }
        cubecl_std::copy_into(client, self.handle()?, output)
    }

    /// The value as a part of a larger formula, to whose `inputs` it adds its own.
    fn expression(&self, inputs: &mut Inputs) -> Expression {
        let mut add = |input| {
            if !inputs.contains(&input) {
                inputs.push(input);
            }
        };
        if let Some(formula) = &*self.formula() {
            formula.inputs.iter().copied().for_each(add);
            return formula.expression.clone();
        }
        add(core::ptr::from_ref(self).addr());
        let handle = self.stored.get().expect("a value without a formula is stored");
        let load = || Expression::tensor(handle.clone()).cast(working_type(self.dtype));
        self.load.get_or_init(load).clone()
    }
}

impl Formula {
    fn mark_operands(&self) {
        for operand in self.operands.iter().filter(|operand| !operand.is_stored()) {
            // A constant costs nothing to compute again.
            if let Some(formula) = operand.formula().as_ref().filter(|it| !it.operands.is_empty())
                && !operand.was_computed.swap(true, Relaxed)
            {
                formula.mark_operands();
            }
        }
    }
}

/// A tensor of `dtype` whose formula `build` makes from those of its operands. All of these
/// expressions have their tensors' [`working_type`].
pub(crate) fn fuse<const N: usize>(
    client: &ComputeClient,
    dtype: DType,
    operands: [&Tensor; N],
    build: impl FnOnce([Expression; N]) -> Result<Expression>,
) -> Result<Tensor> {
    // Otherwise a running average would grow by a step, and need a new kernel, in each turn of a loop.
    for operand in operands {
        if operand.value.was_computed.load(Relaxed) && !operand.is_saved {
            operand.handle()?;
        }
    }
    loop {
        let mut inputs = Inputs::new();
        let expressions = operands.map(|operand| operand.value.expression(&mut inputs));
        let size: usize = expressions.iter().map(Expression::size).sum();
        if size <= MAX_SIZE && inputs.len() <= MAX_INPUTS {
            let values = operands.iter().map(|operand| operand.value.clone()).collect();
            let formula = Formula { expression: build(expressions)?, operands: values, inputs };
            return Value::pending(client, dtype, formula).map(Tensor::new);
        }
        let pending = (0..N).filter(|&index| !operands[index].value.is_stored());
        if let Some(largest) = pending.max_by_key(|&index| expressions[index].size()) {
            operands[largest].handle()?;
        }
    }
}
