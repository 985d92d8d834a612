//! Proves that a loop ends, from a counter that moves toward a bound by the same stride each turn.

use hashbrown::{HashMap, HashSet};

use super::turn::{Change, Turn};
use crate::{
    Binary, Compare, Constant, DType, Inst, Kernel, Label, Location, MemoryId, Op, Operand, Region,
    Space, Unary, Value, eval, walk,
};

/// How many operations back an operand is followed.
const MAX_DEPTH: u32 = 6;

/// One loop, and the place in front of it where what a launch decides about its end is computed.
pub(super) struct Termination<'a> {
    kernel: &'a mut Kernel,
    body: &'a [Inst],
    before: &'a mut Region,
    location: Location,
    /// The instructions of the loop, by their results.
    definitions: HashMap<Value, &'a Inst>,
    written: HashSet<MemoryId>,
}

/// A comparison of integers that holds in each turn that has a successor.
type Test = (Compare, Operand, Operand);

impl<'a> Termination<'a> {
    pub fn new(
        kernel: &'a mut Kernel,
        body: &'a [Inst],
        before: &'a mut Region,
        location: Location,
    ) -> Self {
        let (mut definitions, mut written) = (HashMap::new(), HashSet::new());
        walk(body, &mut |inst| {
            definitions.extend(inst.results.iter().map(|&result| (result, inst)));
            written.extend(inst.op.memories().filter(|_| !matches!(inst.op, Op::Load(_))));
        });
        Self { kernel, body, before, location, definitions, written }
    }

    /// A `bool` that is false only if the loop ends.
    pub fn may_not_end(mut self, label: Label) -> Operand {
        let Some(turn) = Turn::of(label, self.body, &|_| false) else { return false.into() };
        let mut tests = Vec::new();
        for (condition, taken) in turn.branches {
            self.tests(condition, taken, MAX_DEPTH, &mut tests);
        }
        let sides = tests.into_iter().flat_map(|test| [(test, true), (test, false)]);
        let mut doubts = sides.filter_map(|(test, rises)| self.may_miss_bound(label, test, rises));
        doubts.next().unwrap_or(true.into())
    }

    fn definition(&self, operand: Operand) -> Option<(&'a Op, &'a [Operand])> {
        self.definitions.get(&operand.value()?).map(|inst| (&inst.op, &inst.args[..]))
    }

    /// Adds the comparisons that follow from a condition's value.
    fn tests(&self, condition: Operand, value: bool, depth: u32, tests: &mut Vec<Test>) {
        match (self.definition(condition).filter(|_| depth > 0), value) {
            (Some((Op::Unary(Unary::Not), &[x])), _) => self.tests(x, !value, depth - 1, tests),
            (Some((Op::Binary(Binary::And), parts)), true)
            | (Some((Op::Binary(Binary::Or), parts)), false) => {
                parts.iter().for_each(|&part| self.tests(part, value, depth - 1, tests));
            }
            (Some((&Op::Compare(op), &[a, b])), _) if self.kernel.type_of(a).is_int() => {
                tests.push(match op {
                    _ if value => (op, a, b),
                    Compare::Eq => (Compare::Ne, a, b),
                    Compare::Ne => (Compare::Eq, a, b),
                    Compare::Lt => (Compare::Le, b, a),
                    Compare::Le => (Compare::Lt, b, a),
                });
            }
            _ => {}
        }
    }

    /// Whether a test could hold forever, if one side of it is a counter: the left if it `rises`.
    fn may_miss_bound(&mut self, label: Label, (op, a, b): Test, rises: bool) -> Option<Operand> {
        let (tested, bound) = if rises { (a, b) } else { (b, a) };
        let (load, counter) = self.counter(tested, MAX_DEPTH)?;
        let turn = Turn::of(label, self.body, &|op| {
            !matches!(op, Op::Load(_)) && op.memories().any(|id| id == counter)
        })?;
        let Change::Store(mut next) = turn.change else { return None };
        if op == Compare::Eq || !turn.early_loads.contains(&load) {
            return None;
        }
        let is_fixed = self.is_invariant(bound, MAX_DEPTH);
        // `step_by` goes to the bound where a stride would wrap.
        if let Some((Op::Select, &[_, stepped, last])) = self.definition(next)
            && (is_fixed && op == Compare::Lt && last == bound && tested == load.into())
        {
            next = stepped;
        }
        let (direction, stride) = match self.definition(next)? {
            (&Op::Binary(op @ (Binary::Add | Binary::Sub)), &[x, by]) if x == load.into() => {
                (op, by)
            }
            (Op::Binary(Binary::Add), &[by, x]) if x == load.into() => (Binary::Add, by),
            _ => return None,
        };
        // An odd stride reaches every value: the bound, and the one that nothing lies beyond.
        let is_odd = stride.constant().is_some_and(|stride| stride.bits() & 1 == 1);
        if is_odd && (op == Compare::Lt || op == Compare::Ne && is_fixed) {
            return Some(false.into());
        }
        if op == Compare::Ne || !is_fixed || !self.is_invariant(stride, MAX_DEPTH) {
            return None;
        }
        let (bound, mut stride) = (self.hoist(bound), self.hoist(stride));
        if (direction == Binary::Add) != rises {
            stride = self.compute(Op::Unary(Unary::Neg), &[stride]);
        }
        Some(self.may_stall_or_wrap(bound, stride, rises))
    }

    fn may_stall_or_wrap(&mut self, bound: Operand, stride: Operand, rises: bool) -> Operand {
        let ty = self.kernel.type_of(bound);
        let stalls =
            self.compute(Op::Compare(Compare::Le), &[stride, Constant::from_int(ty, 0).into()]);
        let wraps = if rises {
            let last = self.compute(Op::Binary(Binary::Sub), &[Constant::max(ty).into(), stride]);
            self.compute(Op::Compare(Compare::Lt), &[last, bound])
        } else {
            let last = self.compute(Op::Binary(Binary::Add), &[Constant::min(ty).into(), stride]);
            self.compute(Op::Compare(Compare::Lt), &[bound, last])
        };
        if stalls == false.into() {
            return wraps;
        }
        self.compute(Op::Binary(Binary::Or), &[stalls, wraps])
    }

    /// The load and the variable from which an operand is a fixed distance.
    fn counter(&self, operand: Operand, depth: u32) -> Option<(Value, MemoryId)> {
        match self.definition(operand).filter(|_| depth > 0)? {
            (&Op::Load(id), _) if self.is_variable(id) => Some((operand.value()?, id)),
            (Op::Binary(Binary::Add | Binary::Sub), &[x, by])
            | (Op::Binary(Binary::Add), &[by, x])
                if self.is_invariant(by, MAX_DEPTH) =>
            {
                self.counter(x, depth - 1)
            }
            _ => None,
        }
    }

    fn is_variable(&self, id: MemoryId) -> bool {
        matches!(self.kernel[id].space, Space::Local { len: 1, uninit: false })
    }

    fn is_invariant(&self, operand: Operand, depth: u32) -> bool {
        let Some((op, args)) = self.definition(operand) else { return true };
        let repeats = match *op {
            Op::Load(id) => self.is_variable(id) && !self.written.contains(&id),
            // In front of its check, a division by zero is undefined to a compiler.
            Op::Binary(Binary::Div | Binary::Rem) => args[1].constant().is_some(),
            _ => op.is_pure(),
        };
        repeats && depth > 0 && args.iter().all(|&arg| self.is_invariant(arg, depth - 1))
    }

    /// An invariant operand, as it can be used in front of the loop.
    fn hoist(&mut self, operand: Operand) -> Operand {
        let Some(&inst) = operand.value().and_then(|value| self.definitions.get(&value)) else {
            return operand;
        };
        let args = inst.args.iter().map(|&arg| self.hoist(arg)).collect();
        self.emit(Inst { args, ..inst.clone() }, self.kernel.type_of(operand))
    }

    fn compute(&mut self, op: Op, args: &[Operand]) -> Operand {
        let constants: Option<Vec<_>> = args.iter().map(|arg| arg.constant()).collect();
        if let Some(result) = constants.and_then(|args| eval::op(&op, &args)) {
            return result.into();
        }
        let is_test = matches!(op, Op::Compare(_));
        let ty = if is_test { DType::Bool } else { self.kernel.type_of(args[0]) };
        self.emit(Inst::new(op, args, self.location), ty)
    }

    fn emit(&mut self, inst: Inst, ty: DType) -> Operand {
        let result = self.kernel.new_value(ty);
        self.before.push(Inst { results: [result].as_slice().into(), ..inst });
        result.into()
    }
}
