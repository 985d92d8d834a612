//! What is known at the current point of a kernel: computed expressions and upper bounds.

use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};

use super::Builder;
use crate::{Binary, Compare, Constant, DType, MathMode, Op, Operand, Position, Unary, Value};

pub(super) type Args = SmallVec<[Operand; 3]>;
pub(super) type Expression = (Op, Args, MathMode);

/// The inclusive range of an unsigned integer or a `bool`.
pub(super) type Bound = (u64, u64);

const ANY: Bound = (0, u64::MAX);

/// Facts hold from where they were learned to the end of that region, so they form a stack.
#[derive(Default)]
pub(super) struct Facts {
    expressions: HashMap<Expression, Operand>,
    values: Vec<(Option<Expression>, Bound)>,
    undo: Vec<Undo>,
}

enum Undo {
    Expression(Expression, Option<Operand>),
    Bound(Value, Bound),
}

impl Facts {
    pub fn len(&self) -> usize {
        self.undo.len()
    }

    pub fn truncate(&mut self, len: usize) {
        for undo in self.undo.drain(len..).rev() {
            match undo {
                Undo::Expression(key, Some(old)) => drop(self.expressions.insert(key, old)),
                Undo::Expression(key, None) => drop(self.expressions.remove(&key)),
                Undo::Bound(value, old) => self.values[value.index()].1 = old,
            }
        }
    }

    pub fn lookup(&self, expression: &Expression) -> Option<Operand> {
        self.expressions.get(expression).copied()
    }

    pub fn define(&mut self, value: Value, expression: Expression, bound: Bound) {
        *self.entry(value) = (Some(expression.clone()), bound);
        self.learn(expression, value.into());
    }

    /// The pure operation that gave an operand.
    pub fn definition(&self, operand: Operand) -> Option<(Op, Args)> {
        let (op, args, _) = self.values.get(operand.value()?.index())?.0.as_ref()?;
        Some((op.clone(), args.clone()))
    }

    pub fn learn(&mut self, expression: Expression, result: Operand) {
        let old = self.expressions.insert(expression.clone(), result);
        self.undo.push(Undo::Expression(expression, old));
    }

    fn narrow(&mut self, operand: Operand, (low, high): Bound) {
        if let Operand::Value(value) = operand {
            let old = self.entry(value).1;
            self.entry(value).1 = (old.0.max(low), old.1.min(high));
            self.undo.push(Undo::Bound(value, old));
        }
    }

    fn entry(&mut self, value: Value) -> &mut (Option<Expression>, Bound) {
        if self.values.len() <= value.index() {
            self.values.resize(value.index() + 1, (None, ANY));
        }
        &mut self.values[value.index()]
    }
}

fn is_unsigned(ty: DType) -> bool {
    !ty.is_float() && !ty.is_signed_int()
}

impl Builder {
    /// What an operand is known to be here: a `bool`'s constant, the side that a select takes, or
    /// else the operand itself.
    pub fn decided(&self, operand: Operand) -> Operand {
        let known = operand.value().and_then(|value| self.facts.values.get(value.index()));
        if let Some((Some((Op::Select, args, _)), _)) = known
            && let Some((low, high)) = self.bound(args[0])
            && low == high
        {
            return self.decided(args[if low != 0 { 1 } else { 2 }]);
        }
        match self.bound(operand) {
            Some((low, high)) if low == high && self.type_of(operand) == DType::Bool => {
                (low != 0).into()
            }
            _ => operand,
        }
    }

    /// Records that a condition has this value from here to the end of the region.
    pub fn assume(&mut self, condition: Operand, holds: bool) {
        if self.decided(condition).constant().is_some() {
            return;
        }
        self.facts.narrow(condition, (holds.into(), holds.into()));
        let Some((op, args)) = self.facts.definition(condition) else { return };
        match (op, &*args, holds) {
            (Op::Unary(Unary::Not), &[x], _) => self.assume(x, !holds),
            (Op::Binary(Binary::And), &[a, b], true) | (Op::Binary(Binary::Or), &[a, b], false) => {
                self.assume(a, holds);
                self.assume(b, holds);
            }
            (Op::Compare(op), &[a, b], _) if self.type_of(a).is_int() => match (op, holds) {
                (Compare::Lt, true) => self.assume_order(a, b, true),
                (Compare::Le, true) => self.assume_order(a, b, false),
                (Compare::Lt, false) => self.assume_order(b, a, false),
                (Compare::Le, false) => self.assume_order(b, a, true),
                _ => self.assume_equality(a, b, (op == Compare::Eq) == holds),
            },
            _ => {}
        }
    }

    fn learn(&mut self, op: Compare, a: Operand, b: Operand, result: bool) {
        self.facts.learn((Op::Compare(op), smallvec![a, b], MathMode::Strict), result.into());
    }

    fn assume_order(&mut self, lesser: Operand, greater: Operand, strict: bool) {
        self.learn(Compare::Le, lesser, greater, true);
        self.learn(Compare::Lt, greater, lesser, false);
        if strict {
            self.learn(Compare::Lt, lesser, greater, true);
            self.learn(Compare::Le, greater, lesser, false);
        }
        if let (Some((low, _)), Some((_, high))) = (self.bound(lesser), self.bound(greater)) {
            self.facts.narrow(lesser, (0, high.saturating_sub(strict.into())));
            self.facts.narrow(greater, (low.saturating_add(strict.into()), u64::MAX));
        }
    }

    fn assume_equality(&mut self, a: Operand, b: Operand, equal: bool) {
        self.learn(Compare::Eq, a, b, equal);
        self.learn(Compare::Ne, a, b, !equal);
        match self.bound(b) {
            Some(bound) if equal => self.facts.narrow(a, bound),
            Some((0, 0)) => self.facts.narrow(a, (1, u64::MAX)),
            _ => {}
        }
    }

    /// The range of an operand here, if its type is unsigned.
    pub(super) fn bound(&self, operand: Operand) -> Option<Bound> {
        let ty = Some(self.type_of(operand)).filter(|&ty| is_unsigned(ty))?;
        Some(match operand {
            Operand::Constant(constant) => (constant.bits(), constant.bits()),
            Operand::Value(value) => {
                let (low, high) = self.facts.values.get(value.index()).map_or(ANY, |entry| entry.1);
                let high = high.min(Constant::max(ty).bits());
                // An empty range means that this point is never reached.
                (low.min(high), high)
            }
        })
    }

    /// The range of a new value.
    pub(super) fn bound_of(&self, op: &Op, args: &[Operand], ty: DType) -> Bound {
        let arg = |index: usize| self.bound(args[index]);
        let units = u64::from(self.kernel.units());
        let bound = || match *op {
            Op::Position(Position::Unit | Position::Plane) => Some((0, units.checked_sub(1)?)),
            Op::Position(Position::UnitInPlane) => Some((0, units.checked_sub(1)?.min(127))),
            Op::Position(Position::PlaneDim) => Some((1, 128)),
            Op::Position(Position::CubeCount(_)) => Some((1, u32::MAX.into())),
            Op::Unary(Unary::CountOnes | Unary::LeadingZeros | Unary::TrailingZeros) => {
                Some((0, self.type_of(args[0]).bits().into()))
            }
            Op::Cast(_) if ty != DType::Bool => arg(0),
            Op::Select => Some((arg(1)?.0.min(arg(2)?.0), arg(1)?.1.max(arg(2)?.1))),
            Op::Binary(op) => binary_bound(op, arg(0)?, arg(1)?, ty),
            _ => None,
        };
        let fits = |bound: &Bound| is_unsigned(ty) && bound.1 <= Constant::max(ty).bits();
        bound().filter(fits).unwrap_or(ANY)
    }
}

/// The range of an operation's exact result. The caller drops it if that may have wrapped.
fn binary_bound(op: Binary, a: Bound, b: Bound, ty: DType) -> Option<Bound> {
    let shifts = b.1 < ty.bits().into();
    Some(match op {
        Binary::Add => (a.0.checked_add(b.0)?, a.1.checked_add(b.1)?),
        Binary::Sub => (a.0.checked_sub(b.1)?, a.1.checked_sub(b.0)?),
        Binary::Mul => (a.0.checked_mul(b.0)?, a.1.checked_mul(b.1)?),
        Binary::Div => (a.0.checked_div(b.1)?, a.1.checked_div(b.0)?),
        Binary::Rem if b.0 > 0 => (0, a.1.min(b.1 - 1)),
        Binary::Min => (a.0.min(b.0), a.1.min(b.1)),
        Binary::Max => (a.0.max(b.0), a.1.max(b.1)),
        Binary::And => (0, a.1.min(b.1)),
        Binary::Or | Binary::Xor => (0, u64::MAX.checked_shr((a.1 | b.1).leading_zeros())?),
        Binary::Shl if shifts => (a.0.checked_mul(1 << b.0)?, a.1.checked_mul(1 << b.1)?),
        Binary::Shr if shifts => (a.0 >> b.1, a.1 >> b.0),
        _ => return None,
    })
}
