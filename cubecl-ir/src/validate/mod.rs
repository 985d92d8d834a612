//! Checks a kernel before any back end sees it.
//!
//! A valid kernel has these properties:
//! - every id is in range, and buffers precede the other memories;
//! - each value is defined once, before its uses, in a region that encloses them;
//! - operands and results have the types that their operation specifies;
//! - an exit ends its region and names an enclosing label of the right kind; labels are unique;
//! - only writable memories are written, and atomic ones only atomically;
//! - it needs no feature that the device lacks.

mod accelerated;

use core::ops::Deref;

use crate::{
    Atomic, Binary, DType, Feature, Features, Inst, Kernel, Label, Location, Memory, Message, Op,
    Operand, Plane, Position, Settings, Space, Unary,
};

/// A kernel that [`validate`] accepted: the only input that a back end takes.
#[derive(Clone, Debug)]
pub struct ValidKernel {
    kernel: Kernel,
    needs: Features,
}

impl ValidKernel {
    /// The features that the kernel uses.
    pub fn needs(&self) -> Features {
        self.needs
    }

    /// The kernel, for a pass to rewrite and validate again.
    pub fn into_inner(self) -> Kernel {
        self.kernel
    }
}

impl Deref for ValidKernel {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}

/// Why a kernel was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValidationError {
    /// The program needs something that the device lacks.
    #[error("{location}: {what} needs the device feature `{feature:?}`")]
    Unsupported {
        /// The missing feature.
        feature: Feature,
        /// The operation and type that need it.
        what: String,
        /// The first place that needs it.
        location: Location,
    },
    /// Whatever built the kernel has a fault.
    #[error("{location}: malformed IR: {reason}")]
    Malformed {
        /// The broken rule.
        reason: String,
        /// Where it is broken.
        location: Location,
    },
}

/// Checks a kernel against the rules of the IR and the features of a device.
pub fn validate(mut kernel: Kernel, features: Features) -> Result<ValidKernel, ValidationError> {
    kernel.number_instructions();
    let needs = check(&kernel, features)?;
    Ok(ValidKernel { kernel, needs })
}

/// As [`validate`], giving the features that the kernel uses.
pub(crate) fn check(kernel: &Kernel, features: Features) -> Checked<Features> {
    let mut validator = Validator {
        kernel,
        features,
        needs: Features::NONE,
        values: vec![Visibility::Undefined; kernel.values.len()],
        labels: vec![None; kernel.labels as usize],
        location: Location::default(),
    };
    let buffers = kernel.buffers().count();
    let late = kernel.memories[buffers..].iter().any(|m| matches!(m.space, Space::Buffer { .. }));
    validator.require(!late, "buffers come before other memories")?;
    validator
        .require(matches!(kernel.address, DType::U32 | DType::U64), "addresses are unsigned")?;
    validator.settings()?;
    validator.region(&kernel.body)?;
    Ok(validator.needs)
}

#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Undefined,
    Visible,
    OutOfScope,
}

#[derive(Clone, Copy, PartialEq)]
enum LabelState {
    Block,
    Loop,
    Closed,
}

struct Validator<'a> {
    kernel: &'a Kernel,
    features: Features,
    needs: Features,
    values: Vec<Visibility>,
    labels: Vec<Option<LabelState>>,
    location: Location,
}

type Checked<T = ()> = Result<T, ValidationError>;

impl<'a> Validator<'a> {
    fn malformed(&self, reason: impl Into<String>) -> ValidationError {
        ValidationError::Malformed { reason: reason.into(), location: self.location }
    }

    fn require(&self, holds: bool, rule: &str) -> Checked {
        if holds { Ok(()) } else { Err(self.malformed(format!("broken rule: {rule}"))) }
    }

    fn need(&mut self, feature: Feature, what: impl FnOnce() -> String) -> Checked {
        self.needs = self.needs.with(feature);
        if self.features.contains(feature) {
            return Ok(());
        }
        Err(ValidationError::Unsupported { feature, what: what(), location: self.location })
    }

    fn settings(&mut self) -> Checked {
        let kernel = self.kernel;
        self.location = kernel.body.first().map_or(self.location, |first| first.location);
        let Settings { cluster_size, dependent_launch, .. } = kernel.settings;
        let sizes = 1..=Settings::MAX_CLUSTER_SIZE;
        self.require(sizes.contains(&cluster_size), "a cluster has 1 to 8 cubes")?;
        if cluster_size > 1 {
            self.need(Feature::Clusters, || format!("a cluster of {cluster_size} cubes"))?;
        }
        if dependent_launch {
            self.need(Feature::DependentLaunch, || "a dependent launch".into())?;
        }
        kernel.tensor_maps.iter().try_for_each(|map| {
            self.need(Feature::TensorMaps, || "a tensor map".into())?;
            self.require(accelerated::is_tensor_map(kernel, map), "tensor maps are well formed")
        })
    }

    fn region(&mut self, region: &[Inst]) -> Checked {
        for (index, inst) in region.iter().enumerate() {
            self.location = inst.location;
            self.require(!inst.op.is_exit() || index + 1 == region.len(), "exits end a region")?;
            self.inst(inst)?;
        }
        for result in region.iter().flat_map(|inst| &inst.results) {
            self.values[result.index()] = Visibility::OutOfScope;
        }
        Ok(())
    }

    fn inst(&mut self, inst: &Inst) -> Checked {
        for value in inst.args.iter().filter_map(|arg| arg.value()) {
            let visible = self.values.get(value.index()) == Some(&Visibility::Visible);
            self.require(visible, "operands are defined earlier, in an enclosing region")?;
        }
        for result in &inst.results {
            let fresh = self.values.get(result.index()) == Some(&Visibility::Undefined);
            self.require(fresh, "values are defined once")?;
            self.values[result.index()] = Visibility::Visible;
        }
        let known = inst.op.memories().all(|id| id.index() < self.kernel.memories.len());
        self.require(known, "memories exist")?;

        let type_of = |operand: Operand| self.kernel.type_of(operand);
        let args: Vec<_> = inst.args.iter().map(|&arg| type_of(arg)).collect();
        let results: Vec<_> = inst.results.iter().map(|&value| type_of(value.into())).collect();
        if !self.is_well_typed(&inst.op, &args, &results) {
            let op = inst.op.mnemonic();
            return Err(self.malformed(format!("`{op}` does not map {args:?} to {results:?}")));
        }
        self.features(&inst.op, &args, &results)?;
        self.control(&inst.op)
    }

    fn control(&mut self, op: &Op) -> Checked {
        let state = |label: &Label| self.labels.get(label.index()).copied();
        match op {
            Op::If { then, otherwise } => self.region(then).and_then(|()| self.region(otherwise)),
            Op::Block(label, body) | Op::Loop(label, body) => {
                self.require(state(label) == Some(None), "labels are unique")?;
                let is_loop = matches!(op, Op::Loop(..));
                self.labels[label.index()] =
                    Some(if is_loop { LabelState::Loop } else { LabelState::Block });
                self.region(body)?;
                self.labels[label.index()] = Some(LabelState::Closed);
                Ok(())
            }
            Op::Break(label) => {
                let open = matches!(state(label), Some(Some(LabelState::Block | LabelState::Loop)));
                self.require(open, "`break` names an enclosing label")
            }
            Op::Continue(label) => self
                .require(state(label) == Some(Some(LabelState::Loop)), "`continue` names a loop"),
            _ => Ok(()),
        }
    }

    fn message(&self, id: crate::MessageId) -> Option<&'a Message> {
        self.kernel.messages.get(id.index()).filter(|m| m.args.len() <= Message::MAX_ARGS)
    }

    fn is_well_typed(&self, op: &Op, args: &[DType], results: &[DType]) -> bool {
        use DType::{Bool, U32};
        let kernel = self.kernel;
        let is_run = |memory: &Memory, types: &[DType]| {
            !memory.atomic
                && !matches!(memory.space, Space::Matrix(_))
                && (1..=16).contains(&types.len())
                && types.iter().all(|&ty| ty == memory.ty)
        };
        match (op, args, results) {
            (&Op::Param(index), [], &[ty]) => {
                kernel.params.get(index as usize).is_some_and(|param| param.ty == ty)
            }
            (Op::Position(Position::Cube(axis) | Position::CubeCount(axis)), [], [U32]) => {
                *axis < 3
            }
            (Op::Position(_), [], [U32]) => true,
            (Op::Unary(op), &[x], &[ty]) => op.result(x) == Some(ty),
            (Op::Binary(op), &[a, b], &[ty]) => op.accepts(a, b) && ty == a,
            (Op::Compare(_), [a, b], [Bool]) => a == b,
            (Op::MulAdd, &[a, b, c], &[ty]) => ty.is_float() && [a, b, c] == [ty; 3],
            (Op::AddCarry, &[high, a, b], &[ty]) => [high, a, b, ty] == [DType::U64; 4],
            (Op::Select, &[Bool, a, b], &[ty]) => [a, b] == [ty; 2],
            (Op::Packed(op), _, &[ty]) => op.accepts(args) && ty == op.result(),
            (Op::Cast(to), [_], [ty]) => to == ty,
            (&Op::Bitcast(to), &[from], &[ty]) => {
                to == ty && from.size() == to.size() && from != Bool && to != Bool
            }
            (&Op::Load(id), &[index], _) => index == kernel.address && is_run(&kernel[id], results),
            (&Op::Store(id), [index, values @ ..], []) => {
                *index == kernel.address && kernel[id].is_writable() && is_run(&kernel[id], values)
            }
            (Op::RoundToOdd, &[from], [DType::F32]) => from.size() >= 4 && from != DType::F32,
            (&Op::Discard(id), [], []) => {
                matches!(kernel[id].space, Space::Local { .. } | Space::Shared { .. })
            }
            (&Op::UniformLoad(id), &[index], _) => {
                index == kernel.address
                    && matches!(kernel[id].space, Space::Shared { .. })
                    && is_atomic_access(Atomic::Load, &kernel[id], &[], results)
            }
            (&Op::Atomic(op, id), [index, values @ ..], _) => {
                *index == kernel.address && is_atomic_access(op, &kernel[id], values, results)
            }
            (&Op::Plane(op), _, _) => is_plane_exchange(op, args, results),
            (Op::Matrix(_) | Op::Transfer(_) | Op::Barrier(..) | Op::Schedule(_), _, _) => {
                accelerated::is_well_typed(kernel, op, args, results)
            }
            (&Op::Cmma(op), _, []) => op.is_well_typed(kernel, args),
            (Op::If { .. }, [Bool], []) | (Op::AnyPanic, [], [Bool]) => true,
            (Op::Sync(_) | Op::Block(..) | Op::Loop(..), [], []) => true,
            (Op::Break(_) | Op::Continue(_) | Op::Return | Op::Abort | Op::SideEffect, [], []) => {
                true
            }
            (&Op::Check(id), [Bool, shown @ ..], [])
            | (&Op::Print(id) | &Op::Panic(id), shown, []) => {
                self.message(id).is_some_and(|message| message.args == shown)
            }
            _ => false,
        }
    }

    fn features(&mut self, op: &Op, args: &[DType], results: &[DType]) -> Checked {
        for &ty in args.iter().chain(results) {
            match ty {
                DType::I64 | DType::U64 => self.need(Feature::Int64, || format!("`{ty}`"))?,
                DType::F64 => self.need(Feature::Float64, || format!("`{ty}`"))?,
                _ => {}
            }
        }
        let feature = match *op {
            _ if let Some(feature) = op.properties().feature => feature,
            Op::Atomic(_, id) if self.kernel[id].ty.size() == 8 => Feature::AtomicInt64,
            _ if results == [DType::F64] && is_transcendental(op) => Feature::Float64Math,
            _ => return Ok(()),
        };
        self.need(feature, || match results.first() {
            Some(ty) => format!("`{}` on `{ty}`", op.mnemonic()),
            None => format!("`{}`", op.mnemonic()),
        })
    }
}

fn is_transcendental(op: &Op) -> bool {
    use Unary::{Abs, Ceil, Floor, InverseSqrt, Neg, Round, RoundTiesEven, Sqrt, Trunc};
    match op {
        Op::Unary(op) => {
            ![Neg, Abs, Floor, Ceil, Trunc, Round, RoundTiesEven, Sqrt, InverseSqrt].contains(op)
        }
        Op::Binary(op) => matches!(op, Binary::Pow | Binary::Atan2 | Binary::Hypot),
        _ => false,
    }
}

fn is_atomic_access(op: Atomic, memory: &Memory, values: &[DType], results: &[DType]) -> bool {
    let counts = match op {
        Atomic::Load => (0, 1),
        Atomic::Store => (1, 0),
        Atomic::CompareExchange => (2, 1),
        _ => (1, 1),
    };
    let supported = match memory.ty {
        DType::F32 => matches!(
            op,
            Atomic::Load | Atomic::Store | Atomic::Swap | Atomic::Add | Atomic::CompareExchange
        ),
        ty => ty.is_int() && ty.size() >= 4,
    };
    memory.atomic
        && matches!(memory.space, Space::Buffer { writable: true } | Space::Shared { .. })
        && supported
        && (values.len(), results.len()) == counts
        && values.iter().chain(results).all(|&ty| ty == memory.ty)
}

fn is_plane_exchange(op: Plane, args: &[DType], results: &[DType]) -> bool {
    use Binary::{Add, And, Max, Min, Mul, Or};
    use DType::{Bool, U32};
    match (op, args) {
        (Plane::Ballot, [Bool]) => results == [U32; 4],
        (Plane::Reduce(And | Or), [Bool]) => results == [Bool],
        (Plane::Reduce(Add | Mul | Min | Max), &[ty])
        | (Plane::InclusiveScan(Add | Mul) | Plane::ExclusiveScan(Add | Mul), &[ty]) => {
            ty != Bool && results == [ty]
        }
        (
            Plane::Shuffle | Plane::ShuffleXor | Plane::ShuffleUp | Plane::ShuffleDown,
            &[ty, U32],
        ) => results == [ty],
        _ => false,
    }
}
