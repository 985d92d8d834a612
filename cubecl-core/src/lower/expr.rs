//! Evaluates an expression to a value or a place.

use cubecl_ir::{Constant, DType};

use super::callable::Callable;
use super::uses::FieldPath;
use super::{Flow, Int128, Kind, Lowerer, Pointer, Value, shapes};
use crate::lower::probe::{Indexing, Site};
use crate::lower::syntax::{Expr, LiteralType, SiteId, Slot};
use crate::mirror::element::ScalarType;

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
            Expr::Char(value) => Ok(Value::character(u32::from(value).into())),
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
                let Site::Count(len) = self.frame.site(site) else {
                    return self.unexpected("an array without a length");
                };
                Ok(Value::node(Kind::Array, vec![element; self.array_len(len)?]))
            }
            Expr::Named(site, name) => self.named(site, name),
            Expr::Construct(site, variant, fields, base) => {
                self.construct(site, variant, fields, base)
            }
            Expr::Range(start, end, inclusive) => self.range(start, end, inclusive),
            Expr::Borrow(inner, is_mutable) => self.borrow(inner, is_mutable),
            Expr::Coerce(inner, None) => self.value(inner),
            Expr::Coerce(inner, Some(site)) => {
                let value = self.value(inner)?;
                self.coerce_to(value, site)
            }
            Expr::Cast(inner, site) => {
                let value = self.value(inner)?;
                match self.frame.site(site) {
                    Site::Character => {
                        self.cast(value.code_point(), DType::U32).map(Value::character)
                    }
                    _ => self.convert(value.code_point(), self.scalar_type(site)?),
                }
            }
            Expr::Unary(op, site, operand) => self.unary_expr(op, site, operand),
            Expr::Binary(op, site, left, right) => self.binary_expr(op, site, left, right),
            Expr::CompoundAssign(op, site, order, left, right) => {
                self.compound_assign(op, site, order, left, right)
            }
            Expr::Assign(place, value) => self.assign(place, value),
            Expr::Call(site, args) | Expr::MethodCall(site, args) => self.call(expr, site, args),
            Expr::CallValue(site, callee, args) => {
                let mut followed = Some(Vec::new());
                let callee = self.resolve_base(callee, false, &mut followed)?;
                let callee = self.autoderef(callee, false, &|_, _, _| Ok(true))?;
                let callee = self.called_place(site, callee)?;
                let pinned = [followed.unwrap_or_default(), vec![callee.clone()]].concat();
                let args = self.pinning(&pinned, |cx| cx.values(args))?;
                self.frame.current = std::ptr::from_ref(expr).addr();
                self.call_place(&callee, args)
            }
            Expr::Function(site) => Ok(self.callable(Callable::Function(self.target(site)?))),
            Expr::Closure(closure) => self.closure(closure),
            Expr::ToHost(site, inner, text) => self.capture_for_host(site, inner, text),
            Expr::Panic(pieces, args) => self.panic(pieces, args),
            Expr::Print(pieces, args) => self.print(pieces, args),
            _ => self.control(expr),
        }
    }

    pub(super) fn values(
        &mut self,
        exprs: impl IntoIterator<Item = &'static Expr>,
    ) -> Flow<Vec<Value>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    /// The place that an expression names, or else a temporary with its value.
    pub(super) fn place(&mut self, expr: &'static Expr) -> Flow<Pointer> {
        self.place_for(expr, false)
    }

    /// As [`Lowerer::place`]. Whether it is to be changed decides between `Deref` and `DerefMut`.
    pub(super) fn place_for(&mut self, expr: &'static Expr, is_mutable: bool) -> Flow<Pointer> {
        self.resolve(expr, is_mutable, &mut None)
    }

    pub(super) fn borrow(&mut self, expr: &'static Expr, is_mutable: bool) -> Flow {
        let (first_new, pointer) = (self.variables.next_id(), self.place_for(expr, is_mutable)?);
        Ok(if is_mutable {
            self.reference(&pointer)
        } else {
            self.shared_reference(pointer, first_new)
        })
    }

    /// As [`Lowerer::place`], and lists the places of the references that it follows.
    fn resolve(
        &mut self,
        expr: &'static Expr,
        is_mutable: bool,
        followed: &mut Option<Vec<Pointer>>,
    ) -> Flow<Pointer> {
        if !self.frame.captured.is_empty()
            && let Some(path) = FieldPath::of(expr)
            && let Some((_, place, _)) =
                self.frame.captured.iter().find(|(known, ..)| *known == path)
        {
            return Ok(place.clone());
        }
        match *expr {
            Expr::At(line, inner) => {
                self.at_line(line, |cx| cx.resolve(inner, is_mutable, followed))
            }
            Expr::Variable(slot) => self.slot(slot),
            Expr::Field(base, name) => {
                let base = self.resolve_base(base, is_mutable, followed)?;
                let base = self.autoderef(base, is_mutable, &|cx, form, found| {
                    cx.lacks_field(form, found, name)
                })?;
                self.field(base, name)
            }
            Expr::Index(site, base, index) => {
                let indexing = match site.map(|site| self.frame.site(site)) {
                    Some(Site::Indexing(indexing)) => indexing,
                    _ => Indexing::Unknown,
                };
                let mut references = Some(Vec::new());
                let base = self.resolve_base(base, is_mutable, &mut references)?;
                let base = self.autoderef(base, is_mutable, &|cx, _, found| match indexing {
                    Indexing::Overloaded(ty, _) => cx.is_before(found, ty),
                    _ => Ok(indexing == Indexing::Builtin),
                })?;
                let references = references.unwrap_or_default();
                let index = self.pinning(&references, |cx| cx.value(index))?;
                followed.iter_mut().for_each(|all| all.extend_from_slice(&references));
                let Indexing::Overloaded(_, overload) = indexing else {
                    return self.index(base, &index);
                };
                self.frame.current = std::ptr::from_ref(expr).addr();
                self.call_overload(overload, &base, Some(index), is_mutable)
            }
            Expr::Deref(inner) => {
                let reference = self.resolve(inner, is_mutable, followed)?;
                if let Some(found) = super::overload::dereferences(&self.peek(&reference)) {
                    return self.call_overload(found.overload, &reference, None, is_mutable);
                }
                followed.iter_mut().for_each(|all| all.push(reference.clone()));
                self.follow(&reference)
            }
            _ => {
                let value = self.value(expr)?;
                Ok(self.declare(std::ptr::from_ref(expr).addr(), "temporary", value))
            }
        }
    }

    /// The place that an expression leads to through any references.
    fn resolve_base(
        &mut self,
        expr: &'static Expr,
        is_mutable: bool,
        followed: &mut Option<Vec<Pointer>>,
    ) -> Flow<Pointer> {
        let mut place = self.resolve(expr, is_mutable, followed)?;
        while self.peek(&place).kind() == Some(&Kind::Ref) {
            followed.iter_mut().for_each(|all| all.push(place.clone()));
            place = self.follow(&place)?;
        }
        Ok(place)
    }

    /// Lowers something that may not write to these places. rustc reads the reference in
    /// `reference[index]` before or after it evaluates the index, depending on the types.
    fn pinning<T>(&mut self, places: &[Pointer], lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.pinned.len();
        self.pinned.extend_from_slice(places);
        let result = lower(self);
        self.pinned.truncate(outer);
        result
    }

    pub(super) fn slot(&self, slot: Slot) -> Flow<Pointer> {
        match &self.frame.slots[slot as usize] {
            Some(place) => Ok(place.clone()),
            None => self.unexpected("a variable that is not declared"),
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

    fn scalar_type(&self, site: SiteId) -> Flow<ScalarType> {
        match self.frame.site(site) {
            Site::Scalar(ty) => Ok(ty),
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
        // Where a literal may overflow it wraps, unless it is the device that makes its type narrow.
        let (ty, wraps) = match ty {
            LiteralType::Inferred(site) => {
                let ty = self.scalar_type(site)?;
                if let (ScalarType::Int128 { is_signed }, &Expr::Int(value, _)) = (ty, expr) {
                    return Ok(Int128::constant(value.cast_unsigned(), is_signed).value());
                }
                (self.dtype(ty)?, matches!(ty, ScalarType::Fixed(_)))
            }
            LiteralType::Scrutinee => (scrutinee.unwrap_or(fallback), false),
        };
        Ok(match *expr {
            Expr::Float(_, single, _) if ty == DType::F32 => {
                Constant::from_float(ty, single.into())
            }
            Expr::Float(double, ..) => Constant::from_float(ty, double),
            Expr::Int(value, _) if wraps || value.unsigned_abs() >> ty.bits() == 0 => {
                Constant::from_int(ty, value)
            }
            _ => {
                return self
                    .refuse(format!("this literal does not fit `{ty}`, its type on this device"));
            }
        }
        .into())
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
        let (value, place) = (self.value(value)?, self.place_for(place, true)?);
        self.note_assignment(&place, &value)?;
        self.write(&place, &value)
    }
}
