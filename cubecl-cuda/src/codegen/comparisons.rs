//! Comparisons, written so that the compiler keeps the sign of a zero.

use cubecl_ir::{Compare, Inst, MathMode, Op, Operand, Unary};

use super::Generator;
use super::expr::Expr;

impl Generator<'_> {
    pub(super) fn comparison(&self, op: Compare, inst: &Inst) -> Expr {
        self.compare(inst, operators(op).0)
    }

    /// The opposite of a condition.
    pub(super) fn negation(&self, condition: Operand) -> Expr {
        match self.inlined(condition) {
            Some(Inst { op: Op::Unary(Unary::Not), args, .. }) => self.operand(args[0]),
            // With NaN, `!(a < b)` is not `a >= b`.
            Some(inst @ &Inst { op: Op::Compare(op), .. })
                if matches!(op, Compare::Eq | Compare::Ne)
                    || !self.kernel.type_of(inst.args[0]).is_float() =>
            {
                self.compare(inst, operators(op).1)
            }
            _ => self.operand(condition).prefix("!"),
        }
    }

    fn compare(&self, inst: &Inst, operator: &'static str) -> Expr {
        let mut sides = [0, 1].map(|index| self.operand(inst.args[index]));
        if let Some((index, name)) = self.hidden_early.get(&inst.results[0]) {
            sides[*index] = name.clone();
        } else if let Some(index) = self.side_to_hide(inst) {
            sides[index] = sides[index].clone().apply("opaque");
        }
        let [a, b] = sides;
        a.infix(operator, b)
    }

    /// The side that goes through `opaque`, if this orders floats of which one may be a known zero.
    fn side_to_hide(&self, inst: &Inst) -> Option<usize> {
        let orders = matches!(inst.op, Op::Compare(Compare::Lt | Compare::Le))
            && self.kernel.type_of(inst.args[0]).is_float();
        let may_be_zero = |operand: Operand| match operand.constant() {
            Some(constant) => constant.to_float() == 0.0,
            None => {
                inst.math == MathMode::Strict && inst.args.iter().all(|it| it.value().is_some())
            }
        };
        (0..2).rfind(|&index| orders && may_be_zero(inst.args[index]))
    }

    /// Hides a side of a branch's comparisons ahead of the branch, where it is known by then. The
    /// compiler does not turn a branch with an `opaque` in it into selections.
    pub(super) fn hide_early(&mut self, branch: &[Inst]) {
        for inst in branch {
            if self.side_to_hide(inst).is_none() {
                continue;
            }
            // Between two variables, either will do.
            let [Operand::Value(a), Operand::Value(b)] = inst.args[..] else { continue };
            let mut sides = [a, b].into_iter().enumerate();
            let defined =
                sides.find_map(|(at, side)| Some((at, self.values[side.index()].clone()?)));
            if let Some((index, side)) = defined {
                let (ty, name) = (self.kernel[a].ty, self.namer.name("hidden"));
                self.line(inst, format_args!("const {ty} {name} = {};", side.apply("opaque")));
                self.hidden_early.insert(inst.results[0], (index, Expr::atom(name)));
            }
        }
    }
}

/// The operator, and its opposite on ordered operands.
fn operators(op: Compare) -> (&'static str, &'static str) {
    match op {
        Compare::Eq => ("==", "!="),
        Compare::Ne => ("!=", "=="),
        Compare::Lt => ("<", ">="),
        Compare::Le => ("<=", ">"),
    }
}
