//! Proves that a loop ends, from a counter that moves toward a bound by the same stride each turn.

use hashbrown::HashMap;

use super::turn::{Change, Turn};
use crate::analysis::Invariance;
use crate::rewrite::Rewriter;
use crate::{
    Binary, Compare, Constant, Inst, Label, MemoryId, Op, Operand, Space, Unary, Value, walk,
};

/// How many operations back an operand is followed.
const MAX_DEPTH: u32 = 6;

/// One loop, and the place in front of it where what a launch decides about its end is computed.
pub(super) struct Termination<'a, 'k> {
    before: &'a mut Rewriter<'k>,
    body: &'a [Inst],
    /// The instructions of the loop, by their results.
    definitions: HashMap<Value, &'a Inst>,
    invariance: Invariance,
}

/// A comparison of integers that holds in each turn that has a successor.
type Test = (Compare, Operand, Operand);

impl<'a, 'k> Termination<'a, 'k> {
    pub fn new(before: &'a mut Rewriter<'k>, body: &'a [Inst]) -> Self {
        let mut definitions = HashMap::new();
        walk(body, &mut |inst| definitions.extend(inst.results.iter().map(|&it| (it, inst))));
        Self { invariance: Invariance::new(before.kernel, body), before, body, definitions }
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
            (Some((&Op::Compare(op), &[a, b])), _) if self.before.kernel.type_of(a).is_int() => {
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
        let is_fixed = self.can_hoist(bound, MAX_DEPTH);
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
        if op == Compare::Ne || !is_fixed || !self.can_hoist(stride, MAX_DEPTH) {
            return None;
        }
        let (bound, mut stride) = (self.hoist(bound), self.hoist(stride));
        if (direction == Binary::Add) != rises {
            let ty = self.before.kernel.type_of(stride);
            stride = self.before.compute(Op::Unary(Unary::Neg), &[stride], ty);
        }
        Some(self.may_stall_or_wrap(bound, stride, rises))
    }

    fn may_stall_or_wrap(&mut self, bound: Operand, stride: Operand, rises: bool) -> Operand {
        let out = &mut *self.before;
        let ty = out.kernel.type_of(bound);
        let stalls = out.compare(Compare::Le, stride, Constant::from_int(ty, 0));
        let wraps = if rises {
            let last = out.binary(Binary::Sub, Constant::max(ty).into(), stride);
            out.compare(Compare::Lt, last, bound)
        } else {
            let last = out.binary(Binary::Add, Constant::min(ty).into(), stride);
            out.compare(Compare::Lt, bound, last)
        };
        if stalls == false.into() { wraps } else { out.binary(Binary::Or, stalls, wraps) }
    }

    /// The load and the variable from which an operand is a fixed distance.
    fn counter(&self, operand: Operand, depth: u32) -> Option<(Value, MemoryId)> {
        match self.definition(operand).filter(|_| depth > 0)? {
            (&Op::Load(id), _) if self.is_variable(id) => Some((operand.value()?, id)),
            (Op::Binary(Binary::Add | Binary::Sub), &[x, by])
            | (Op::Binary(Binary::Add), &[by, x])
                if self.can_hoist(by, MAX_DEPTH) =>
            {
                self.counter(x, depth - 1)
            }
            _ => None,
        }
    }

    fn is_variable(&self, id: MemoryId) -> bool {
        matches!(self.before.kernel[id].space, Space::Local { len: 1, uninit: false })
    }

    /// Whether an operand is invariant, and can be computed in front of the loop.
    fn can_hoist(&self, operand: Operand, depth: u32) -> bool {
        let Some((op, args)) = self.definition(operand) else { return true };
        let is_safe = match *op {
            Op::Load(id) => self.is_variable(id),
            // In front of its check, a division by zero is undefined to a compiler.
            Op::Binary(Binary::Div | Binary::Rem) => args[1].constant().is_some(),
            _ => true,
        };
        is_safe
            && depth > 0
            && self.invariance.is_invariant(operand)
            && args.iter().all(|&arg| self.can_hoist(arg, depth - 1))
    }

    /// An invariant operand, as it can be used in front of the loop.
    fn hoist(&mut self, operand: Operand) -> Operand {
        let Some(&inst) = operand.value().and_then(|value| self.definitions.get(&value)) else {
            return operand;
        };
        let args = Vec::from_iter(inst.args.iter().map(|&arg| self.hoist(arg)));
        self.before.math = inst.math;
        self.before.compute(inst.op.clone(), &args, self.before.kernel.type_of(operand))
    }
}
