//! Operators and casts on numbers and lines.

use cubecl_ir::{Binary, Compare, Constant, DType, Operand, Unary};

use super::{Flow, Int128, Kind, Lowerer, Value};
use crate::lower::probe::Site;
use crate::lower::syntax::{Expr, Operator, SiteId};

type LaneFunction<'a> = dyn FnMut(&mut Lowerer, &[Operand]) -> Flow<Operand> + 'a;

impl Lowerer {
    /// Applies a function of scalars to each lane. Scalars and broadcasts go with every lane.
    pub(crate) fn lanewise(
        &mut self,
        args: &[Value],
        mut apply: impl FnMut(&mut Self, &[Operand]) -> Flow<Operand>,
    ) -> Flow {
        self.apply_to_lanes(args, &mut apply)
    }

    /// Not generic, so that it is compiled once.
    fn apply_to_lanes(&mut self, args: &[Value], apply: &mut LaneFunction<'_>) -> Flow {
        let args: Vec<_> = args.iter().map(|arg| self.peel(arg.clone())).collect::<Flow<_>>()?;
        let mut widths = args
            .iter()
            .filter(|arg| arg.kind() == Some(&Kind::Line))
            .map(|line| line.parts().len());
        let width = widths.next();
        if let Some(other) = widths.find(|&other| Some(other) != width) {
            let width = width.unwrap_or_default();
            return self
                .refuse(format!("a line of {width} cannot be combined with a line of {other}"));
        }
        let mut lanes = Vec::new();
        for lane in 0..width.unwrap_or(1) {
            let operands = args.iter().map(|arg| match arg.parts() {
                [] => self.scalar(arg),
                lanes => self.scalar(&lanes[lane % lanes.len()]),
            });
            let operands: Vec<_> = operands.collect::<Flow<_>>()?;
            lanes.push(Value::Scalar(apply(self, &operands)?));
        }
        Ok(match width {
            Some(_) => Value::node(Kind::Line, lanes),
            None if args.iter().any(|arg| arg.kind().is_some()) => {
                Value::node(Kind::Broadcast, lanes)
            }
            None => lanes.swap_remove(0),
        })
    }

    fn undefined<T>(&self, op: impl std::fmt::Debug, ty: DType) -> Flow<T> {
        self.refuse(format!("`{}` is not defined for `{ty}`", format!("{op:?}").to_lowercase()))
    }

    /// An IR operation on each lane.
    pub(crate) fn unary(&mut self, op: Unary, args: &[Value]) -> Flow {
        if let Some(x) = self.first_int128(args)? {
            return self.unary_int128(op, x);
        }
        self.lanewise(args, |cx, x| match cx.ir.type_of(x[0]) {
            ty if op == Unary::Abs && ty.is_int() && !ty.is_signed_int() => Ok(x[0]),
            ty if op.result(ty).is_none() => cx.undefined(op, ty),
            _ => Ok(cx.ir.unary(op, x[0])),
        })
    }

    /// An IR operation on each lane, without the checks that Rust's operators make.
    pub(crate) fn binary(&mut self, op: Binary, args: &[Value]) -> Flow {
        if let Some(x) = self.first_int128(args)? {
            return self.binary_int128(op, x, &args[1]);
        }
        self.lanewise(args, |cx, x| cx.scalar_binary(op, x[0], x[1]))
    }

    fn scalar_binary(&mut self, op: Binary, a: Operand, mut b: Operand) -> Flow<Operand> {
        if matches!(op, Binary::Shl | Binary::Shr) {
            b = self.ir.cast(b, DType::U32);
        }
        if !op.accepts(self.ir.type_of(a), self.ir.type_of(b)) {
            return self.undefined(op, self.ir.type_of(a));
        }
        Ok(self.ir.binary(op, a, b))
    }

    /// A Rust operator on numbers or lines. `is_address` says that they are `usize`.
    pub(crate) fn operator(&mut self, op: Operator, is_address: bool, args: &[Value]) -> Flow {
        let mut args: Vec<_> =
            args.iter().map(|arg| self.peel(arg.clone())).collect::<Flow<_>>()?;
        if matches!(op, Operator::Shl | Operator::Shr) && Int128::of(&args[1]).is_some() {
            args[1] = self.cast(&args[1].clone(), DType::U32)?;
        }
        let wide = Int128::of(&args[0]);
        // A scalar takes the type of the line that it meets, so that literals work with any line.
        if !matches!(op, Operator::Shl | Operator::Shr)
            && let Some(line) = args.iter().position(|arg| arg.kind().is_some())
            && let Some(scalar) = args.iter().position(|arg| arg.kind().is_none())
        {
            let lane = self.scalar(&args[line].parts()[0].clone())?;
            args[scalar] = self.cast(&args[scalar].clone(), self.ir.type_of(lane))?;
        }
        let binary = match op {
            Operator::Neg => return self.unary(Unary::Neg, &args),
            Operator::Not => return self.unary(Unary::Not, &args),
            Operator::Add => Binary::Add,
            Operator::Sub => Binary::Sub,
            Operator::Mul => Binary::Mul,
            Operator::Div => Binary::Div,
            Operator::Rem => Binary::Rem,
            Operator::BitAnd => Binary::And,
            Operator::BitOr => Binary::Or,
            Operator::BitXor => Binary::Xor,
            Operator::Shl => Binary::Shl,
            Operator::Shr => Binary::Shr,
            _ if let Some(x) = wide => return self.compare_int128(op, x, &args[1]),
            _ => return self.lanewise(&args, |cx, x| Ok(cx.comparison(op, x[0], x[1]))),
        };
        if let Some(x) = wide {
            return self.binary_int128(binary, x, &args[1]);
        }
        self.lanewise(&args, |cx, x| {
            if matches!(binary, Binary::Div | Binary::Rem) && cx.ir.type_of(x[0]).is_int() {
                cx.check_division(binary, x[0], x[1])?;
            }
            let result = cx.scalar_binary(binary, x[0], x[1])?;
            if is_address && cx.checks.address_overflow {
                cx.check_address(binary, x[0], x[1], result)?;
            }
            Ok(result)
        })
    }

    fn comparison(&mut self, op: Operator, a: Operand, b: Operand) -> Operand {
        match op {
            Operator::Eq => self.ir.compare(Compare::Eq, a, b),
            Operator::Ne => self.ir.compare(Compare::Ne, a, b),
            Operator::Lt => self.ir.compare(Compare::Lt, a, b),
            Operator::Le => self.ir.compare(Compare::Le, a, b),
            Operator::Gt => self.ir.compare(Compare::Lt, b, a),
            _ => self.ir.compare(Compare::Le, b, a),
        }
    }

    fn check_division(&mut self, op: Binary, a: Operand, b: Operand) -> Flow<()> {
        let ty = self.ir.type_of(a);
        let (by_zero, overflow) = match op {
            Binary::Div => ("attempt to divide by zero", "attempt to divide with overflow"),
            _ => (
                "attempt to calculate the remainder with a divisor of zero",
                "attempt to calculate the remainder with overflow",
            ),
        };
        let nonzero = self.ir.compare(Compare::Ne, b, Constant::from_int(ty, 0).into());
        self.check(nonzero, by_zero, &[])?;
        if ty.is_signed_int() {
            let not_lowest = self.ir.compare(Compare::Ne, a, Constant::min(ty).into());
            let not_minus_one = self.ir.compare(Compare::Ne, b, Constant::from_int(ty, -1).into());
            let fits = self.ir.binary(Binary::Or, not_lowest, not_minus_one);
            self.check(fits, overflow, &[])?;
        }
        Ok(())
    }

    /// Reports a `usize` result that a 64-bit device would hold and this one does not.
    fn check_address(&mut self, op: Binary, a: Operand, b: Operand, result: Operand) -> Flow<()> {
        let (fits, message) = match op {
            Binary::Add => (self.ir.compare(Compare::Le, a, result), "{} + {}"),
            Binary::Mul => {
                let high = self.ir.binary(Binary::MulHigh, a, b);
                (self.ir.compare(Compare::Eq, high, self.ir.address(0)), "{} * {}")
            }
            Binary::Shl => {
                let count = self.ir.cast(b, DType::U32);
                let back = self.ir.binary(Binary::Shr, result, count);
                let in_range = self.ir.compare(Compare::Lt, count, 32u32.into());
                let same = self.ir.compare(Compare::Eq, back, a);
                (self.ir.binary(Binary::And, in_range, same), "{} << {}")
            }
            _ => return Ok(()),
        };
        self.check(fits, &format!("{message} overflows the 32-bit `usize` of this device"), &[a, b])
    }

    /// `value as to`, on each lane. An enum gives its discriminant.
    pub(crate) fn cast(&mut self, value: &Value, to: DType) -> Flow {
        if let Some(x) = Int128::of(value) {
            return self.narrow_int128(x, to);
        }
        let Value::Node(Kind::Enum(shape), parts) = value else {
            return self.lanewise(std::slice::from_ref(value), |cx, x| Ok(cx.ir.cast(x[0], to)));
        };
        let tag = self.scalar(&parts[0])?;
        if (0..).zip(shape.variants).all(|(index, variant)| variant.discriminant == index) {
            return Ok(self.ir.cast(tag, to).into());
        }
        let discriminants =
            shape.variants.iter().map(|v| Constant::from_int(to, v.discriminant).into());
        let index = self.ir.cast(tag, self.ir.kernel().address);
        self.pick("discriminants", &discriminants.collect::<Vec<_>>(), index).map(Value::Scalar)
    }

    fn apply(&mut self, op: Operator, site: SiteId, args: Vec<Value>) -> Flow {
        match self.frame.site(site) {
            Site::Builtin(is_address) => self.operator(op, is_address, &args),
            Site::Call(target) => {
                // No expression has so low an address.
                self.frame.current = 2 * site as usize;
                self.call_target(target, args)
            }
            _ => self.unexpected("an operator without a meaning"),
        }
    }

    pub(super) fn unary_expr(
        &mut self,
        op: Operator,
        site: SiteId,
        operand: &'static Expr,
    ) -> Flow {
        let operand = self.value(operand)?;
        self.apply(op, site, vec![operand])
    }

    pub(super) fn binary_expr(
        &mut self,
        op: Operator,
        site: SiteId,
        left: &'static Expr,
        right: &'static Expr,
    ) -> Flow {
        use Operator::{Eq, Ge, Gt, Le, Lt, Ne};
        let borrows = matches!(op, Eq | Ne | Lt | Le | Gt | Ge) && !self.is_builtin(site);
        let mut args = Vec::new();
        for operand in [left, right] {
            args.push(match borrows {
                true => self.place(operand).map(|place| self.reference(&place))?,
                false => self.value(operand)?,
            });
        }
        self.apply(op, site, args)
    }

    fn is_builtin(&self, site: SiteId) -> bool {
        matches!(self.frame.site(site), Site::Builtin(_))
    }

    pub(super) fn compound_assign(
        &mut self,
        op: Operator,
        site: SiteId,
        order: SiteId,
        left: &'static Expr,
        right: &'static Expr,
    ) -> Flow {
        let (right, place) = if let Site::RightFirst(true) = self.frame.site(order) {
            (self.value(right)?, self.place_for(left, true)?)
        } else {
            let place = self.place_for(left, true)?;
            (self.value(right)?, place)
        };
        if !self.is_builtin(site) {
            let args = vec![self.reference(&place), right];
            return self.apply(op, site, args);
        }
        let old = self.read(&place)?;
        let new = self.apply(op, site, vec![old, right])?;
        self.write(&place, &new)
    }
}
