//! A tensor's elements: stored, or a formula that gives what they were when it was made.
//!
//! A formula is one step on other values. It becomes an [`Expression`] only when it runs, so that it
//! reads whichever of them are stored by then. Each step rounds to its type, and its memory is
//! checked for writes, so the elements do not depend on when that is.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cubecl_runtime::{ComputeClient, DType, Error, Result, TensorHandle};
use cubecl_std::Expression;
use smallvec::SmallVec;

use crate::Axes;
use crate::fusion::Size;
use crate::tensor::require;

/// The type that a step computes in, before it rounds to `dtype`.
pub(crate) fn working_type(dtype: DType) -> DType {
    if dtype.is_float() && dtype.size() < 4 { DType::F32 } else { dtype }
}

pub(crate) struct Value {
    pub client: ComputeClient,
    pub dtype: DType,
    pub shape: Axes,
    /// The memory, and its write count when it became this value's.
    stored: OnceLock<(TensorHandle, u64)>,
    /// Reads `stored`. It is made once, so that a kernel loads the tensor once.
    load: OnceLock<Expression>,
    /// There is one until the value is stored.
    formula: Mutex<Option<Formula>>,
    /// Whether it was a step in a kernel that has run.
    pub was_computed: AtomicBool,
    /// Whether a gradient passes through it, whose kernel may compute it again.
    pub is_tracked: AtomicBool,
}

pub(crate) struct Formula {
    pub step: Step,
    pub operands: SmallVec<[Snapshot; 3]>,
    /// At least that of the whole formula, when it was made.
    pub size: Size,
    /// The recording that it was made in.
    pub recording: Option<u64>,
}

pub(crate) enum Step {
    /// An operand of the [`working_type`]. It is never rounded further, and never stored.
    Number(Expression),
    /// It is stored as a view of its operand.
    Broadcast,
    Compute(Box<Function>),
}

/// From operands of their [`working_type`]s to a result that is then converted to the value's type.
type Function = dyn Fn(&[Expression]) -> Result<Expression> + Send;

/// A value as it was at some time, for use at a later one.
pub(crate) struct Snapshot {
    pub value: Arc<Value>,
    /// The write count of its memory, if it had any.
    writes: Option<u64>,
}

impl Snapshot {
    pub fn of(value: &Arc<Value>) -> Self {
        let writes = value.stored.get().map(|(handle, _)| handle.write_count());
        Self { value: value.clone(), writes }
    }

    /// Fails if the value's memory has been written since.
    pub fn check(&self, user: &str, remedy: &str) -> Result<()> {
        let Some((handle, first)) = self.value.stored.get() else { return Ok(()) };
        require(handle.write_count() == self.writes.unwrap_or(*first), "tensor", || {
            let Value { dtype, shape, .. } = &*self.value;
            format!("{user} needs what {dtype} {shape:?} held before it was written; {remedy}")
        })
    }

    fn check_operand(&self) -> Result<()> {
        self.check("its formula", "call `handle` on the result before that write or replay")
    }
}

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
            is_tracked: AtomicBool::new(false),
        }
    }

    pub fn stored(client: &ComputeClient, handle: TensorHandle) -> Self {
        let (empty, writes) =
            (Self::new(client, handle.dtype(), handle.shape()), handle.write_count());
        Self { stored: (handle, writes).into(), ..empty }
    }

    pub fn pending(
        client: &ComputeClient,
        dtype: DType,
        shape: &[usize],
        formula: Formula,
    ) -> Result<Self> {
        let len = shape.iter().try_fold(1usize, |len, &size| len.checked_mul(size.max(1)));
        require(len.is_some(), "shape", || {
            format!("{shape:?} has more elements than a `usize` counts")
        })?;
        Ok(Self { formula: Mutex::new(Some(formula)), ..Self::new(client, dtype, shape) })
    }

    /// Lock a value only before its operands.
    pub fn formula(&self) -> MutexGuard<'_, Option<Formula>> {
        self.formula.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_stored(&self) -> bool {
        self.stored.get().is_some()
    }

    /// Whether its memory can change unnoticed, so that reading it cannot be put off.
    pub fn is_volatile(&self) -> bool {
        self.stored.get().is_some_and(|(handle, _)| handle.has_foreign_writers())
    }

    /// Whether it is a formula that reads no memory.
    pub fn is_constant(&self) -> bool {
        self.formula().as_ref().is_some_and(|formula| formula.size.inputs == 0)
    }

    /// The memory, computed now if need be. After an error it can be asked for again.
    pub fn handle(&self) -> Result<&TensorHandle> {
        if !self.is_stored() {
            let mut pending = self.formula();
            if let Some(formula) = &*pending {
                let handle = self.compute(formula)?;
                let writes = handle.write_count();
                self.stored.get_or_init(|| (handle, writes));
                *pending = None;
            }
        }
        Ok(&self.stored.get().expect("a value without a formula is stored").0)
    }

    fn compute(&self, formula: &Formula) -> Result<TensorHandle> {
        if let (Step::Broadcast, [operand]) = (&formula.step, &*formula.operands) {
            operand.check_operand()?;
            return operand.value.handle()?.broadcast(&self.shape);
        }
        let evaluate =
            |recording| Lowering::new(recording).step(self, formula)?.evaluate(&self.client);
        match self.client.recording_id() {
            open if open.is_none() || open == formula.recording => evaluate(open),
            // Its elements are from before the recording, and so the same for every replay.
            _ => self.client.unrecorded(|| evaluate(None)),
        }
    }

    /// Writes the elements to other memory, without storing them here first.
    pub fn write_to(&self, client: &ComputeClient, output: &mut TensorHandle) -> Result<()> {
        let recording = client.recording_id();
        if let Some(formula) = self.formula().as_ref().filter(|it| it.recording == recording) {
            self.was_computed.store(!formula.operands.is_empty(), Relaxed);
            return Lowering::new(recording).step(self, formula)?.evaluate_into(client, output);
        }
        cubecl_std::copy_into(client, self.handle()?, output)
    }
}

/// Turns formulas into the expression of one kernel.
struct Lowering {
    /// The recording that the kernel goes into.
    recording: Option<u64>,
    /// The expressions of the formulas so far, by their values' addresses.
    known: SmallVec<[(*const Value, Expression); 8]>,
}

impl Lowering {
    fn new(recording: Option<u64>) -> Self {
        Self { recording, known: SmallVec::new() }
    }

    /// A formula's result, in its value's type.
    fn step(&mut self, value: &Value, formula: &Formula) -> Result<Expression> {
        if formula.recording != self.recording && formula.size.inputs > 0 {
            let Value { dtype, shape, .. } = value;
            let message = format!(
                "{dtype} {shape:?} was made inside `record` and not computed there, so no replay \
                 computes it; call `handle` on it, or on what is made from it, before the closure ends"
            );
            return Err(Error::invalid_argument("tensor", message));
        }
        let mut operands = SmallVec::<[_; 3]>::new();
        for operand in &formula.operands {
            operands.push(self.operand(&operand.value)?);
            operand.check_operand()?;
        }
        let result = match &formula.step {
            Step::Number(number) => number.clone(),
            Step::Broadcast => operands[0].broadcast(&value.shape)?,
            Step::Compute(function) => function(&operands)?,
        };
        Ok(result.cast(value.dtype))
    }

    /// A value in its [`working_type`].
    fn operand(&mut self, value: &Value) -> Result<Expression> {
        let working = working_type(value.dtype);
        if !value.is_stored() {
            if let Some((_, known)) = self.known.iter().find(|it| core::ptr::eq(it.0, value)) {
                return Ok(known.clone());
            }
            match &*value.formula() {
                Some(Formula { step: Step::Number(number), .. }) => return Ok(number.clone()),
                // A replay must neither compute an older formula anew from memory that has changed,
                // nor miss a write to the memory that it gets later. So that one is stored.
                Some(formula)
                    if self.recording.is_none() || formula.recording == self.recording =>
                {
                    let expression = self.step(value, formula)?.cast(working);
                    // A constant costs nothing to compute again.
                    value.was_computed.store(!formula.operands.is_empty(), Relaxed);
                    self.known.push((value, expression.clone()));
                    return Ok(expression);
                }
                _ => {}
            }
        }
        let handle = value.handle()?;
        Ok(value.load.get_or_init(|| Expression::tensor(handle.clone()).cast(working)).clone())
    }
}
