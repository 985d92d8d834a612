//! Identities that hold exactly, applied before an operation is emitted.

use super::Builder;
use crate::{Binary, Compare, Constant, DType, Op, Operand, Unary, eval};

impl Builder {
    /// A simpler operand with the operation's value, if there is one.
    pub(super) fn fold(&mut self, op: &Op, args: &[Operand]) -> Option<Operand> {
        if let Some(result) = eval::known(op, args) {
            return Some(result.into());
        }
        match (op, args) {
            (Op::Unary(Unary::Not), &[x]) => self.fold_not(x),
            (&Op::Binary(op), &[a, b]) if !self.type_of(a).is_float() => self.fold_binary(op, a, b),
            (&Op::Compare(op), &[a, b]) if !self.type_of(a).is_float() => {
                self.fold_compare(op, a, b)
            }
            (Op::AddCarry, &[high, a, b]) => {
                [a, b].iter().any(|x| x.constant().is_some_and(|x| x.bits() == 0)).then_some(high)
            }
            (Op::Select, &[Operand::Constant(condition), a, b]) => {
                Some(if condition.bits() != 0 { a } else { b })
            }
            (Op::Select, &[_, a, b]) if a == b => Some(a),
            (Op::Select, &[condition, a, b]) if (a, b) == (true.into(), false.into()) => {
                Some(condition)
            }
            (&(Op::Cast(to) | Op::Bitcast(to)), &[x]) if self.type_of(x) == to => Some(x),
            (&Op::Cast(to), &[x]) => self.fold_cast(x, to),
            (&Op::Bitcast(to), &[x]) => match self.facts.definition(x)? {
                (Op::Bitcast(_), inner) => Some(self.bitcast(inner[0], to)),
                _ => None,
            },
            _ => None,
        }
    }

    fn fold_not(&mut self, x: Operand) -> Option<Operand> {
        let (op, args) = self.facts.definition(x)?;
        match (op, &*args) {
            (Op::Unary(Unary::Not), &[inner]) => Some(inner),
            (Op::Compare(op), &[a, b]) => match op {
                Compare::Eq => Some(self.compare(Compare::Ne, a, b)),
                Compare::Ne => Some(self.compare(Compare::Eq, a, b)),
                _ if self.type_of(a).is_float() => None,
                Compare::Lt => Some(self.compare(Compare::Le, b, a)),
                Compare::Le => Some(self.compare(Compare::Lt, b, a)),
            },
            _ => None,
        }
    }

    fn fold_binary(&mut self, op: Binary, a: Operand, b: Operand) -> Option<Operand> {
        use Binary::{Add, And, Div, Max, Min, Mul, Or, Rem, Shl, Shr, Sub, Xor};
        let ty = self.type_of(a);
        let zero = Constant::from_bits(ty, 0).into();
        let all_ones = Constant::from_bits(ty, u64::MAX).bits();
        let (x, constant) = match (a.constant(), b.constant()) {
            (Some(constant), _) if matches!(op, Add | Mul | And | Or | Xor) => (b, Some(constant)),
            (_, constant) => (a, constant),
        };
        match (op, constant.map(Constant::bits)) {
            (Add | Sub | Or | Xor | Shl | Shr, Some(0)) | (Mul | Div, Some(1)) => return Some(x),
            (Mul | And, Some(0)) | (Rem, Some(1)) => return Some(zero),
            (And, Some(bits)) if bits == all_ones => return Some(x),
            (Or, Some(bits)) if bits == all_ones => return constant.map(Operand::from),
            (And | Or | Min | Max, _) if a == b => return Some(a),
            (Sub | Xor, _) if a == b => return Some(zero),
            _ => {}
        }
        if op == Rem
            && let Some(bits) = constant.map(Constant::bits).filter(|bits| bits.is_power_of_two())
            && self.low_zeros(a, 8) >= bits.trailing_zeros()
        {
            return Some(zero);
        }
        // The length of `xs[i..i + n]` is `n`.
        if op == Sub
            && let Some((Op::Binary(Add), terms)) = self.facts.definition(a)
            && let Some(index) = terms.iter().position(|&term| term == b)
        {
            return Some(terms[1 - index]);
        }
        let is_less = self.bound(a)?.1 < self.bound(b)?.0;
        match op {
            Div if is_less => Some(zero),
            Rem | Min if is_less => Some(a),
            _ => None,
        }
    }

    /// How many of an integer's lowest bits are known to be zero, looking `depth` operations back.
    fn low_zeros(&self, x: Operand, depth: u32) -> u32 {
        if let Some(constant) = x.constant() {
            return constant.bits().trailing_zeros();
        }
        let Some((op, args)) = self.facts.definition(x).filter(|_| depth > 0) else { return 0 };
        let of = |index: usize| self.low_zeros(args[index], depth - 1);
        match op {
            Op::Binary(Binary::Mul) => of(0) + of(1),
            Op::Binary(Binary::Add | Binary::Sub | Binary::Rem) => of(0).min(of(1)),
            Op::Cast(_) if self.type_of(args[0]).is_int() => of(0),
            _ => 0,
        }
    }

    fn fold_compare(&mut self, op: Compare, a: Operand, b: Operand) -> Option<Operand> {
        if a == b {
            return Some(matches!(op, Compare::Eq | Compare::Le).into());
        }
        if let (Compare::Eq | Compare::Ne, Some(constant)) = (op, b.constant())
            && constant.ty() == DType::Bool
        {
            let keeps = (op == Compare::Eq) == (constant.bits() != 0);
            return Some(if keeps { a } else { self.unary(Unary::Not, a) });
        }
        let ((a_low, a_high), (b_low, b_high)) = (self.bound(a)?, self.bound(b)?);
        let result = match op {
            Compare::Lt if a_high < b_low || a_low >= b_high => a_high < b_low,
            Compare::Le if a_high <= b_low || a_low > b_high => a_high <= b_low,
            Compare::Eq | Compare::Ne if a_high < b_low || b_high < a_low => op == Compare::Ne,
            _ => return None,
        };
        Some(result.into())
    }

    /// Skips a widening that loses nothing and is then converted again.
    fn fold_cast(&mut self, x: Operand, to: DType) -> Option<Operand> {
        let (Op::Cast(via), inner) = self.facts.definition(x)? else { return None };
        let from = self.type_of(inner[0]);
        if from == to && from.is_int() && via.is_int() && via.size() == from.size() {
            return Some(inner[0]);
        }
        let exact = match (from.is_float(), via.is_float()) {
            (true, true) => true,
            (false, false) => via.is_signed_int() || !from.is_signed_int(),
            _ => false,
        };
        (exact && via.size() > from.size()).then(|| self.cast(inner[0], to))
    }
}
