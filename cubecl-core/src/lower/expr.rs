//! Evaluates an expression to a value or a place.

use cubecl_ir::{Constant, DType};

use super::{Flow, Kind, Lowerer, Pointer, Stop, Value, shapes};
use crate::probe::Site;
use crate::syntax::{Expr, LiteralType, SiteId, Slot};

/// The longest array that is a value. Its elements are tracked one by one.
const MAX_ARRAY_LEN: usize = 1 << 16;

impl Lowerer {
    /// Runs `body` with the current line set. The language's own functions keep their caller's.
    fn at_line<T>(&mut self, line: u32, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.ir.location;
        if !self.frame.is_builtin() {
            self.ir.location.line = line;
        }
        let result = body(self);
        self.ir.location = outer;
        result
    }

    pub(super) fn value(&mut self, expr: &'static Expr) -> Flow {
        match *expr {
            Expr::At(line, inner) => self.at_line(line, |cx| cx.value(inner)),
            Expr::Bool(value) => Ok(value.into()),
            Expr::Int(..) | Expr::Float(..) => self.literal(expr, None),
            Expr::Text(text) => Ok(Value::host(text)),
            Expr::Variable(_) | Expr::Field(..) | Expr::Index(..) | Expr::Deref(_) => {
                let pointer = self.place(expr)?;
                self.read(&pointer)
            }
            Expr::Tuple(fields) => Ok(Value::node(Kind::Tuple, self.values(fields)?)),
            Expr::Array(elements) => Ok(Value::node(Kind::Array, self.values(elements)?)),
            Expr::Repeat(element, site) => {
                let element = self.value(element)?;
                Ok(Value::node(Kind::Array, vec![element; self.array_len(self.count(site))?]))
            }
            Expr::Construct(site, variant, fields, base) => {
                self.construct(site, variant, fields, base)
            }
            Expr::Range(start, end, inclusive) => self.range(start, end, inclusive),
            Expr::Borrow(inner) => {
                let pointer = self.place(inner)?;
                Ok(self.reference(&pointer))
            }
            Expr::Coerce(inner, site) => {
                let value = self.value(inner)?;
                self.coerce(value, self.count(site))
            }
            Expr::Cast(inner, site) => {
                let value = self.value(inner)?;
                self.cast(&value, self.scalar_type(site)?)
            }
            Expr::Unary(op, site, operand) => self.unary_expr(op, site, operand),
            Expr::Binary(op, site, left, right) => self.binary_expr(op, site, left, right),
            Expr::CompoundAssign(op, site, order, left, right) => {
                self.compound_assign(op, site, order, left, right)
            }
            Expr::Assign(place, value) => self.assign(place, value),
            Expr::Call(site, args) | Expr::MethodCall(site, args) => self.call(expr, site, args),
            Expr::CallValue(callee, args) => {
                let (callee, args) = (self.place(callee)?, self.values(args)?);
                self.frame.current = std::ptr::from_ref(expr).addr();
                self.call_place(callee, args)
            }
            Expr::Function(site) => self.target(site).map(Value::Function),
            Expr::Closure(closure) => self.closure(closure),
            Expr::ToHost(site, inner, text) => self.capture_for_host(site, inner, text),
            Expr::Panic(pieces, args) => self.panic(pieces, args),
            Expr::Print(pieces, args) => self.print(pieces, args),
            _ => self.control(expr),
        }
    }

    pub(super) fn values(&mut self, exprs: &'static [Expr]) -> Flow<Vec<Value>> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    /// The place that an expression names, or else a temporary with its value.
    pub(super) fn place(&mut self, expr: &'static Expr) -> Flow<Pointer> {
        match *expr {
            Expr::At(line, inner) => self.at_line(line, |cx| cx.place(inner)),
            Expr::Variable(slot) => self.slot(slot),
            Expr::Field(base, name) => {
                let base = self.place(base)?;
                self.field(base, name)
            }
            Expr::Index(base, index) => {
                let (base, index) = (self.place(base)?, self.value(index)?);
                self.index(base, &index)
            }
            Expr::Deref(inner) => {
                let reference = self.value(inner)?;
                self.dereference(&reference)
            }
            _ => {
                let value = self.value(expr)?;
                Ok(self.declare(std::ptr::from_ref(expr).addr(), "temporary", value))
            }
        }
    }

    pub(super) fn slot(&self, slot: Slot) -> Flow<Pointer> {
        self.frame.slots[slot as usize].clone().ok_or(Stop::Unreachable)
    }

    fn count(&self, site: SiteId) -> usize {
        match self.frame.site(site) {
            Site::Count(count) => count,
            _ => 0,
        }
    }

    pub(crate) fn array_len(&self, len: usize) -> Flow<usize> {
        if len <= MAX_ARRAY_LEN {
            return Ok(len);
        }
        self.refuse(format!(
            "an array has at most {MAX_ARRAY_LEN} elements, not {len}; use a buffer"
        ))
    }

    fn scalar_type(&self, site: SiteId) -> Flow<DType> {
        match self.frame.site(site) {
            Site::Scalar(ty) => self.dtype(ty),
            _ => self.refuse("a number is needed here"),
        }
    }

    /// A literal, or in a pattern any constant, that is compared with a scalar of type `scrutinee`.
    pub(super) fn literal(&mut self, expr: &'static Expr, scrutinee: Option<DType>) -> Flow {
        let (is_float, ty) = match *expr {
            Expr::Int(_, ty) => (false, ty),
            Expr::Float(.., ty) => (true, ty),
            _ => return self.value(expr),
        };
        let fallback = if is_float { DType::F64 } else { DType::I32 };
        let ty = match ty {
            LiteralType::Inferred(site) => self.scalar_type(site)?,
            LiteralType::CastTo(site) => Some(self.scalar_type(site)?)
                .filter(|ty| ty.is_float() == is_float)
                .unwrap_or(fallback),
            LiteralType::Scrutinee => scrutinee.unwrap_or(fallback),
        };
        Ok(match *expr {
            Expr::Float(_, single, _) if ty == DType::F32 => {
                Constant::from_float(ty, single.into())
            }
            Expr::Float(double, ..) => Constant::from_float(ty, double),
            Expr::Int(value, _) if value.unsigned_abs() >> ty.bits() == 0 => {
                Constant::from_int(ty, value)
            }
            _ => {
                return self
                    .refuse(format!("this literal does not fit `{ty}`, its type on this device"));
            }
        }
        .into())
    }

    fn construct(
        &mut self,
        site: SiteId,
        name: &str,
        fields: &'static [(&'static str, Expr)],
        base: Option<&'static Expr>,
    ) -> Flow {
        let Site::Shape(shape) = self.frame.site(site) else {
            return self.refuse("a struct or an enum is needed here");
        };
        let variant = self.variant_named(shape, name)?;
        let names = shape.variants[variant].fields;
        let mut values = vec![None; names.len()];
        for (name, field) in fields {
            let value = self.value(field)?;
            if let Some(index) = names.iter().position(|known| known == name) {
                values[index] = Some(value);
            }
        }
        let base = base.map(|base| self.value(base)).transpose()?;
        let inherited = |index: usize| base.as_ref().map(|base| base.parts()[index].clone());
        let values =
            values.into_iter().enumerate().map(|(index, own)| own.or_else(|| inherited(index)));
        match values.collect::<Option<Vec<_>>>().filter(|values| values.len() >= fields.len()) {
            Some(values) => Ok(Value::construct(shape, variant, values)),
            None => self.refuse(format!(
                "`{name}` is spelled like a constructor of `{}`, but is none; name constants in \
                 capitals and functions in lower case",
                shape.name
            )),
        }
    }

    /// The index of a variant. A struct goes by any name, as it may be `Self` or an alias.
    pub(super) fn variant_named(&self, shape: &crate::syntax::Shape, name: &str) -> Flow<usize> {
        match shape.variants.iter().position(|variant| !shape.is_enum || variant.name == name) {
            Some(index) => Ok(index),
            None => self.refuse(format!(
                "`{}` has no variant `{name}`; use variants by their own names, and name \
                 constants in capitals",
                shape.name
            )),
        }
    }

    fn range(
        &mut self,
        start: Option<&'static Expr>,
        end: Option<&'static Expr>,
        inclusive: bool,
    ) -> Flow {
        let bounds = [start, end].into_iter().flatten().map(|bound| self.value(bound));
        let mut fields: Vec<_> = bounds.collect::<Flow<_>>()?;
        let shape = match (start, end, inclusive) {
            (Some(_), Some(_), false) => shapes::RANGE,
            (Some(_), Some(_), true) => {
                fields.push(false.into());
                shapes::RANGE_INCLUSIVE
            }
            (Some(_), None, _) => shapes::RANGE_FROM,
            (None, Some(_), false) => shapes::RANGE_TO,
            (None, Some(_), true) => shapes::RANGE_TO_INCLUSIVE,
            (None, None, _) => shapes::RANGE_FULL,
        };
        Ok(Value::construct(shape, 0, fields))
    }

    fn assign(&mut self, place: &'static Expr, value: &'static Expr) -> Flow {
        let mut value = self.value(value)?;
        let place = self.place(place)?;
        if value.kind() == Some(&Kind::Ref)
            && let depth @ 1.. = self.depth(&self.peek(&place))
        {
            value = self.coerce(value, depth)?;
        }
        self.write(&place, &value)
    }
}
