//! Testing patterns and binding their names.

use cubecl_ir::{Binary, Compare, Label, Operand};
use hashbrown::HashSet;

use super::place::Root;
use super::value::tag;
use super::{Flow, Int128, Kind, Lowerer, Pointer, Step, Stop, Value, shapes};
use crate::lower::syntax::{Binding, Expr, Name, Operator, Pat, Shape, Variant};

/// The number of a `|`, and the index of one of its cases.
pub(super) type Choice = (u32, usize);

impl Pat {
    pub(super) fn is_plain_name(&self) -> bool {
        matches!(self, Self::Bind(_, _, Binding::Plain | Binding::Mut, None))
    }

    pub(super) fn borrows_mutably(&'static self) -> bool {
        matches!(self, Self::Bind(_, _, Binding::RefMut, _))
            || self.children().into_iter().any(Self::borrows_mutably)
    }

    pub(super) fn children(&'static self) -> Vec<&'static Pat> {
        match *self {
            Self::Wild | Self::Value(_) | Self::Range(..) => Vec::new(),
            Self::Bind(.., inner) => inner.into_iter().collect(),
            Self::Deref(inner) => vec![inner],
            Self::Tuple(_, before, after) => before.iter().chain(after).collect(),
            Self::Struct(_, fields, _) => fields.iter().map(|(_, field)| field).collect(),
            Self::Slice(before, rest, after) => before.iter().chain(rest).chain(after).collect(),
            Self::Or(_, cases) => cases.iter().collect(),
        }
    }

    /// Each way to choose one case of every `|`, in the order that Rust tries them.
    pub(super) fn alternatives(&'static self) -> Vec<Vec<Choice>> {
        match self {
            Self::Or(id, cases) if !(self.is_comparison() && are_distinct(cases)) => {
                let with_case = |(index, case): (usize, &'static Pat)| {
                    case.alternatives()
                        .into_iter()
                        .map(move |inner| [inner, vec![(*id, index)]].concat())
                };
                cases.iter().enumerate().flat_map(with_case).collect()
            }
            _ => self.children().into_iter().fold(vec![Vec::new()], |earlier, child| {
                let own = child.alternatives();
                earlier
                    .iter()
                    .flat_map(|first| own.iter().map(move |rest| [&first[..], rest].concat()))
                    .collect()
            }),
        }
    }

    /// Whether rustc combines the cases of its `|`s from left to right. It leaves those in variants
    /// for later, and takes those after a slice's `..` backwards.
    pub(super) fn has_plain_order(&'static self) -> bool {
        let choices = self.choices();
        match self {
            // All the attempts are alike.
            _ if !self.binds_in_case(false) => return true,
            Self::Or(..) => {}
            _ if choices.len() < 2 => {}
            Self::Slice(_, _, [_, _, ..]) => return false,
            _ => return choices.into_iter().all(Self::is_choice_at_top),
        }
        choices.into_iter().all(Self::has_plain_order)
    }

    fn binds_in_case(&'static self, is_in_case: bool) -> bool {
        let is_in_case = is_in_case || matches!(self, Self::Or(..));
        is_in_case && matches!(self, Self::Bind(..))
            || self.children().into_iter().any(|child| child.binds_in_case(is_in_case))
    }

    /// Whether only tuples enclose its `|`s.
    fn is_choice_at_top(&'static self) -> bool {
        match self {
            Self::Or(..) => self.choices().is_empty(),
            Self::Tuple(Name::Exact(""), ..) => {
                self.choices().into_iter().all(Self::is_choice_at_top)
            }
            _ => false,
        }
    }

    /// The parts that may match in more than one way.
    fn choices(&'static self) -> Vec<&'static Pat> {
        self.children().into_iter().filter(|child| child.alternatives().len() > 1).collect()
    }

    /// Whether one comparison or two decide it, and it binds nothing.
    fn is_comparison(&self) -> bool {
        match self {
            Self::Value(_) | Self::Range(..) | Self::Struct(_, [], _) => true,
            Self::Or(_, cases) => cases.iter().all(Self::is_comparison),
            _ => false,
        }
    }
}

/// Whether no value matches two of these cases, as far as their spelling shows.
fn are_distinct(cases: &[Pat]) -> bool {
    let keys = cases.iter().map(|case| match *case {
        // A literal may wrap to as few as 8 bits.
        Pat::Value(&Expr::Int(value, _)) => Some((value & 0xff, "")),
        // With braces, two names may be aliases of one struct.
        Pat::Struct(Name::Exact(name), [], false) => Some((0, name)),
        _ => None,
    });
    keys.collect::<Option<HashSet<_>>>().is_some_and(|keys| keys.len() == cases.len())
}

impl Lowerer {
    /// Makes a variable without a value for each name that a pattern binds.
    pub(super) fn declare_bindings(&mut self, pattern: &'static Pat) {
        if let Pat::Bind(slot, name, ..) = *pattern {
            let variable = self.declare(std::ptr::from_ref(pattern).addr(), name, Value::Uninit);
            self.frame.slots[slot as usize] = Some(variable);
        }
        pattern.children().into_iter().for_each(|child| self.declare_bindings(child));
    }

    /// Binds an irrefutable pattern.
    pub(super) fn bind_value(&mut self, pattern: &'static Pat, value: Value) -> Flow<()> {
        let site = std::ptr::from_ref(pattern).addr();
        match *pattern {
            Pat::Bind(slot, name, ..) if pattern.is_plain_name() => {
                self.name_value(&value, name);
                self.frame.slots[slot as usize] = Some(self.declare(site, name, value));
                Ok(())
            }
            _ => {
                let place = self.declare(site, "temporary", value);
                self.bind_place(pattern, place, None)
            }
        }
    }

    /// Binds a pattern, or leaves through `failed`. Without that, it is known to match.
    pub(super) fn bind_place(
        &mut self,
        pattern: &'static Pat,
        place: Pointer,
        failed: Option<Label>,
    ) -> Flow<()> {
        self.declare_bindings(pattern);
        self.pattern(pattern, place, false, failed)
    }

    /// Gives a variable's name to the IR behind its value, for people who read generated code.
    fn name_value(&mut self, value: &Value, name: &'static str) {
        match value {
            _ if self.frame.is_builtin() => {}
            Value::Scalar(operand) => self.ir.name(*operand, name),
            Value::Node(Kind::Line, lanes) => {
                lanes.iter().for_each(|lane| self.name_value(lane, name))
            }
            Value::Node(Kind::Struct(shape), _) if *shape == shapes::CONTAINER => {
                for (_, place) in self.dereference(value).iter().flat_map(|slice| &slice.targets) {
                    if let Root::Memory(index) = place.root {
                        self.name_memory(&self.layouts[index].form().clone(), name);
                    }
                }
            }
            _ => crate::hardware::name_handles(self, value, format_args!("{name}")),
        }
    }

    /// `by_ref` is the default binding mode.
    pub(super) fn pattern(
        &mut self,
        pattern: &'static Pat,
        mut place: Pointer,
        mut by_ref: bool,
        failed: Option<Label>,
    ) -> Flow<()> {
        match *pattern {
            Pat::Wild => return Ok(()),
            Pat::Bind(slot, name, binding, inner) => {
                if let Some(inner) = inner {
                    self.pattern(inner, place.clone(), by_ref, failed)?;
                }
                let borrows = match binding {
                    Binding::Plain => by_ref,
                    Binding::Mut => false,
                    Binding::Ref | Binding::RefMut => true,
                };
                let value = if borrows { self.reference(&place) } else { self.read(&place)? };
                self.name_value(&value, name);
                return self.write(&self.slot(slot)?, &value).map(drop);
            }
            Pat::Deref(inner) => {
                let place = self.follow(&place)?;
                return self.pattern(inner, place, false, failed);
            }
            Pat::Or(id, cases) => {
                if let Some(&(_, index)) =
                    self.frame.chosen_cases.iter().find(|choice| choice.0 == id)
                {
                    return self.pattern(&cases[index], place, by_ref, failed);
                }
                if !pattern.is_comparison() {
                    return self.any_case(cases, &place, by_ref, failed);
                }
            }
            _ => {}
        }
        if self.peek(&place).kind() == Some(&Kind::Ref) {
            (place, by_ref) = (self.follow_all(place)?, true);
        }
        if let Some(failed) = failed {
            let matches = self.compare_pattern(pattern, &place)?;
            self.exit_unless(matches, failed)?;
        }
        for (part, place) in self.parts(pattern, place)? {
            self.pattern(part, place, by_ref, failed)?;
        }
        Ok(())
    }

    fn any_case(
        &mut self,
        cases: &'static [Pat],
        place: &Pointer,
        by_ref: bool,
        failed: Option<Label>,
    ) -> Flow<()> {
        let (last, earlier) = cases.split_last().ok_or(Stop::Unreachable)?;
        let matched = self.block(|cx, matched| {
            for case in earlier {
                cx.block(|cx, next| {
                    cx.pattern(case, place.clone(), by_ref, Some(next))?;
                    Err(Stop::Exit(matched, Value::unit()))
                })?;
            }
            cx.pattern(last, place.clone(), by_ref, failed).map(|()| Value::unit())
        });
        matched.map(drop)
    }

    /// Whether a place matches a pattern, leaving aside the patterns inside it.
    fn compare_pattern(&mut self, pattern: &'static Pat, place: &Pointer) -> Flow<Operand> {
        match *pattern {
            Pat::Or(_, cases) => cases.iter().try_fold(false.into(), |any, case| {
                let matches = self.compare_pattern(case, place)?;
                Ok(self.ir.binary(Binary::Or, any, matches))
            }),
            Pat::Value(constant) => {
                let value = self.read(place)?;
                let constant = self.pattern_constant(constant, &value)?;
                self.structurally_equal(&value, &constant)
            }
            Pat::Range(start, end, inclusive) => {
                let value = self.read(place)?;
                let (mut inside, mut bounds) = (true.into(), Vec::new());
                let below = if inclusive { Operator::Le } else { Operator::Lt };
                for (bound, op) in [(start, Operator::Ge), (end, below)] {
                    let Some(bound) = bound else { continue };
                    let bound = self.pattern_constant(bound, &value)?;
                    bounds.extend(bound.constant().map(Operand::from));
                    let holds = self.operator(
                        op,
                        false,
                        &[&value, &bound].map(|it| it.code_point().clone()),
                    )?;
                    let holds = self.scalar(&holds)?;
                    inside = self.ir.binary(Binary::And, inside, holds);
                }
                if bounds.len() == 2 {
                    self.require_no_negative_zero(&bounds)?;
                }
                Ok(inside)
            }
            Pat::Tuple(..) | Pat::Struct(..) => match self.peek(place) {
                Value::Node(Kind::Enum(shape), _) => {
                    let variant = self.matched_variant(shape, pattern)?;
                    if !self.variants(place).contains(&(variant as u32)) {
                        return Ok(false.into());
                    }
                    let actual = self.read(&place.clone().step(Step::Field(0)))?;
                    let actual = self.scalar(&actual)?;
                    Ok(self.ir.compare(Compare::Eq, actual, tag(shape, variant).into()))
                }
                Value::Node(Kind::Struct(_) | Kind::Tuple, _) => Ok(true.into()),
                other => self.unfit(&other, NOT_CUBE),
            },
            Pat::Slice(before, rest, after) => {
                let slice = self.slice(place.clone())?;
                let (len, least) = (self.len(&slice)?, (before.len() + after.len()) as u64);
                let op = if rest.is_some() { Compare::Le } else { Compare::Eq };
                Ok(self.ir.compare(op, self.ir.address(least), len))
            }
            Pat::Wild | Pat::Bind(..) | Pat::Deref(_) => Ok(true.into()),
        }
    }

    fn matched_variant(&mut self, shape: &'static Shape, pattern: &Pat) -> Flow<usize> {
        match *pattern {
            _ if !shape.is_enum => Ok(0),
            Pat::Tuple(name, before, after) => self.variant(shape, name, &|variant: &Variant| {
                matches!(variant.fields, [] | ["0", ..])
                    && variant.fields.len() >= before.len() + after.len()
            }),
            Pat::Struct(name, fields, _) => self.variant(shape, name, &|variant: &Variant| {
                fields.iter().all(|(field, _)| variant.fields.contains(field))
            }),
            _ => self.unexpected("a pattern without a name"),
        }
    }

    fn pattern_constant(&mut self, constant: &'static Expr, scrutinee: &Value) -> Flow {
        if let (Some(x), &Expr::Int(value, _)) = (Int128::of(scrutinee), constant) {
            return Ok(Int128::constant(value.cast_unsigned(), x.is_signed).value());
        }
        let ty = match *scrutinee {
            Value::Scalar(operand) => Some(self.ir.type_of(operand)),
            _ => None,
        };
        let constant = self.literal(constant, ty)?;
        self.peel(constant)
    }

    /// Whether a value equals a constant, field by field.
    fn structurally_equal(&mut self, value: &Value, constant: &Value) -> Flow<Operand> {
        match (value, constant) {
            (&Value::Scalar(a), &Value::Scalar(b)) => {
                self.require_no_negative_zero(&[b])?;
                Ok(self.ir.compare(Compare::Eq, a, b))
            }
            (Value::Absent, _) => Ok(false.into()),
            (Value::Node(kind, _), Value::Node(_, parts)) if *kind != Kind::Ref => {
                let same_len = *kind != Kind::Array || value.parts().len() == parts.len();
                parts.iter().enumerate().try_fold(same_len.into(), |all, (index, part)| {
                    let own = super::merge::counterpart(part, index, value);
                    let equal = self.structurally_equal(own, part)?;
                    Ok(self.ir.binary(Binary::And, all, equal))
                })
            }
            _ => self.refuse(NOT_CUBE),
        }
    }

    /// Refuses a pattern that is the one number `-0.0`, given its value or its two bounds. rustc takes
    /// that to exclude `0.0`, and so may skip an arm that matches.
    fn require_no_negative_zero(&self, bounds: &[Operand]) -> Flow<()> {
        let floats =
            bounds.iter().filter_map(|bound| bound.constant()).filter(|it| it.ty().is_float());
        let mut floats = floats.map(|constant| constant.to_float());
        if floats.clone().all(|x| x == 0.0) && floats.any(f64::is_sign_negative) {
            return self
                .refuse("a pattern cannot be `-0.0`; write `0.0`, which matches both zeros");
        }
        Ok(())
    }

    /// The patterns directly inside one, each with its place.
    fn parts(
        &mut self,
        pattern: &'static Pat,
        mut place: Pointer,
    ) -> Flow<Vec<(&'static Pat, Pointer)>> {
        match *pattern {
            Pat::Slice(before, rest, after) => return self.slice_parts(before, rest, after, place),
            Pat::Tuple(..) | Pat::Struct(..) => {}
            _ => return Ok(Vec::new()),
        }
        let (count, names) = match self.peek(&place) {
            Value::Node(Kind::Enum(shape) | Kind::Struct(shape), _) => {
                let variant = self.matched_variant(shape, pattern)?;
                if shape.is_enum {
                    // The last arm of a `match` is not tested, and may be of a variant never made.
                    if !self.variants(&place).contains(&(variant as u32)) {
                        return Err(Stop::Unreachable);
                    }
                    place = place.step(Step::Variant(variant as u32));
                }
                (shape.variants[variant].fields.len(), shape.variants[variant].fields)
            }
            Value::Node(Kind::Tuple, fields) => (fields.len(), &[][..]),
            other => return self.unfit(&other, NOT_CUBE),
        };
        let indexed: Vec<_> = match *pattern {
            Pat::Tuple(_, before, after) => {
                before.iter().enumerate().chain((count - after.len()..).zip(after)).collect()
            }
            Pat::Struct(_, fields, _) => {
                let index = |name| names.iter().position(|known| known == name);
                fields.iter().filter_map(|(name, field)| Some((index(name)?, field))).collect()
            }
            _ => Vec::new(),
        };
        Ok(indexed
            .into_iter()
            .map(|(index, part)| (part, place.clone().step(Step::Field(index))))
            .collect())
    }

    fn slice_parts(
        &mut self,
        before: &'static [Pat],
        rest: Option<&'static Pat>,
        after: &'static [Pat],
        place: Pointer,
    ) -> Flow<Vec<(&'static Pat, Pointer)>> {
        let slice = self.slice(place)?;
        let len = self.len(&slice)?;
        let rest_end = self.ir.binary(Binary::Sub, len, self.ir.address(after.len() as u64));
        let mut parts = Vec::new();
        for (first, patterns) in [(self.ir.address(0), before), (rest_end, after)] {
            for (offset, pattern) in (0..).zip(patterns) {
                let index = self.ir.binary(Binary::Add, first, self.ir.address(offset));
                parts.push((pattern, self.element(&slice, index)));
            }
        }
        if let Some(rest) = rest {
            let bounds = vec![self.ir.address(before.len() as u64).into(), rest_end.into()];
            let selection =
                self.select_from(&slice, &Value::construct(shapes::RANGE, 0, bounds))?;
            parts.push((rest, self.selected(slice, &selection)));
        }
        Ok(parts)
    }
}

const NOT_CUBE: &str =
    "this pattern is on a type without `#[cube]`; add that, or match inside `comptime!`";
