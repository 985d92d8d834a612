//! What a closure holds of the places that it uses.
//!
//! As in rustc, it captures fields and not whole variables. The borrow checker keeps everyone else
//! from changing what a live closure has captured, so a copy is right for whatever it only reads.
//! What it changes or borrows it must refer to, unless it has moved that. Only types tell a move, but the
//! difference shows only if the place is assigned while the closure lives, which a borrow forbids.
//! It also captures through references, and leaves those on the way free to change.

use super::place::Root;
use super::uses::{FieldPath, Use, uses};
use super::{Flow, Kind, Lowerer, Pointer, Step, Value};
use crate::lower::probe::Site;
use crate::lower::syntax::{Closure, SiteId, Slot};
use crate::lower::type_names;

#[derive(Clone, PartialEq)]
pub(super) struct Capture {
    path: FieldPath,
    holding: Holding,
    /// Whether rustc may have captured what some references in it refer to, and not those themselves.
    /// They are recorded beside it, and must be the same at each call.
    is_checked: bool,
    /// Whether a call changes the closure's own copy.
    pub is_state: bool,
}

#[derive(Clone, Copy, Default)]
struct Effects {
    is_consumed: bool,
    is_mutated: bool,
    is_borrowed: bool,
    /// An inner `move` closure uses it.
    is_moved: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holding {
    Copy,
    /// A copy of the reference that is behind this many others, which every use follows.
    Through(usize),
    Reference,
    /// A reference to a field that is behind a reference itself, and so is never copied or moved.
    Behind,
    /// A reference, a copy, and a reference to the flags of a [`Watch`].
    Both,
}

/// A place that a closure refers to and may have moved.
pub(super) struct Watch {
    place: Pointer,
    /// Whether the place has been assigned since, and whether a part of it has.
    flags: Pointer,
    /// If the place is an enclosing closure's capture, the flag to raise when that returns. Nobody
    /// sees assignments from then on, so the place counts as moved, or as lost if it may be borrowed
    /// mutably.
    on_return: Option<usize>,
}

impl Lowerer {
    pub(super) fn capture(
        &mut self,
        closure: &'static Closure,
    ) -> Flow<(Vec<Capture>, Vec<Value>)> {
        let uses = uses(closure, &self.frame).into_iter().map(|used| self.before_deref(used));
        let uses = uses.collect::<Flow<Vec<_>>>()?;
        let (mut captures, mut values) = (Vec::<Capture>::new(), Vec::new());
        let mut is_doubtful = false;
        for Use { path, expr, .. } in &uses {
            let is_inside = |other: &Use| path.starts_with(&other.path) && other.path != *path;
            if uses.iter().any(is_inside) || captures.iter().any(|known| known.path == *path) {
                continue;
            }
            let (place, effects) = (self.place(expr)?, self.effects(path, &uses)?);
            if self.is_in_packed_struct(path)? {
                return self.refuse(
                    "Rust captures a packed struct whole, and a kernel its fields; take a `&mut` \
                     to the struct outside the closure, and use that",
                );
            }
            let own = Vec::from_iter(uses.iter().filter(|used| used.path == *path));
            let depth = self.depth(&self.peek(&place));
            let reach = own.iter().map(|used| used.access.reach(depth)).min().unwrap_or(0);
            let holding = match self.is_behind_reference(path, path.fields.len())? {
                true if closure.is_move || !self.holds_free_reference(&place, effects) => {
                    Holding::Behind
                }
                false if closure.is_move => Holding::Copy,
                _ => match self.holding(path, &place, effects) {
                    Holding::Copy if reach > 1 => Holding::Through(reach - 1),
                    holding => holding,
                },
            };
            let may_be_moved =
                if closure.is_move { effects.is_consumed } else { holding == Holding::Both };
            is_doubtful |= may_be_moved && self.may_move_a_copy(closure, path.slot, &place);
            let mut nearest = own.iter().filter(|used| used.access.reach(depth) == reach);
            let is_checked =
                !closure.is_move && nearest.all(|used| used.access.may_reach_further(depth));
            let held = match holding {
                Holding::Copy => self.read(&place)?,
                Holding::Through(count) => {
                    let inner =
                        (0..count).try_fold(place.clone(), |outer, _| self.follow(&outer))?;
                    self.read(&inner)?
                }
                Holding::Reference | Holding::Behind => self.reference(&place),
                Holding::Both => {
                    let site = std::ptr::from_ref(*expr).addr();
                    let unset = Value::node(Kind::Tuple, vec![false.into(); 2]);
                    let flags = self.declare(site, "assigned", unset);
                    let parts =
                        vec![self.reference(&place), self.read(&place)?, self.reference(&flags)];
                    let on_return = match self.enclosing_capture(path) {
                        Some(Holding::Copy) => Some(0),
                        Some(Holding::Both) => Some(1),
                        _ => None,
                    };
                    self.frame.watches.push(Watch { place: place.clone(), flags, on_return });
                    Value::node(Kind::Tuple, parts)
                }
            };
            values.push(match is_checked {
                true => Value::node(Kind::Tuple, vec![held, self.references(&place, holding)?]),
                false => held,
            });
            let is_state = holding == Holding::Copy && effects.is_mutated;
            captures.push(Capture { path: path.clone(), holding, is_checked, is_state });
        }
        // Such a move also makes a closure `FnOnce`, whose calls change only a copy of its state.
        if is_doubtful && (!closure.is_move || captures.iter().any(|capture| capture.is_state)) {
            return self.refuse(
                "this closure may both change and consume what it captures, and the type of that \
                 holds a closure; take a reference to it outside the closure, and use that",
            );
        }
        Ok((captures, values))
    }

    /// A use, cut short where it goes through a user's `Deref`, which is a call to rustc.
    fn before_deref(&mut self, used: Use) -> Flow<Use> {
        let FieldPath { slot, ref fields } = used.path;
        for count in 0..fields.len() + usize::from(used.access.derefs > 0) {
            let Some(place) =
                self.field_path(&FieldPath { slot, fields: fields[..count].into() })?
            else {
                continue;
            };
            let (form, depth) = (self.innermost(self.peek(&place)), self.depth(&self.peek(&place)));
            let Some(found) = super::overload::dereferences(&form) else { continue };
            let is_dereferenced = match fields.get(count) {
                Some(name) => self.lacks_field(&form, &found, name)?,
                None => used.access.derefs > depth,
            };
            if is_dereferenced {
                return Ok(used.dereferenced(count));
            }
        }
        Ok(used)
    }

    /// Whether rustc may move a capture although it is `Copy`, so that the original lives on. It does
    /// that to a type that holds a closure which it has yet to analyse.
    fn may_move_a_copy(&self, closure: &Closure, slot: Slot, place: &Pointer) -> bool {
        let holds_closure = |&(own, site): &(Slot, SiteId)| {
            own == slot
                && matches!(self.frame.site(site), Site::Type(ty) if type_names::holds_closure(ty))
        };
        closure.variable_types.iter().any(holds_closure)
            && self.peek(place).kind() != Some(&Kind::Callable)
    }

    /// What the uses inside a path do to its own place, and not to what that refers to.
    fn effects(&mut self, path: &FieldPath, uses: &[Use]) -> Flow<Effects> {
        let mut effects = Effects::default();
        for Use { path: inner, expr, access } in
            uses.iter().filter(|inner| inner.path.starts_with(path))
        {
            let used = self.place(expr)?;
            let depth = self.type_depth(&self.peek(&used));
            let is_borrowed =
                access.receiver_depth.map(|receiver| access.is_indexed || receiver > depth);
            let is_through_reference = ((access.is_indexed || access.is_called) && depth > 0)
                || self.is_behind_reference(inner, inner.fields.len() - path.fields.len())?;
            let is_direct = is_borrowed != Some(false) && !is_through_reference;
            let changes_itself = access.is_called && self.may_have_state(&used, access.is_indexed);
            effects.is_consumed |= access.consumes && is_borrowed != Some(true);
            effects.is_mutated |= is_direct && (access.mutates || changes_itself);
            effects.is_borrowed |= is_direct && access.borrows;
            effects.is_moved |= access.is_moved;
        }
        Ok(effects)
    }

    /// Whether a place holds a reference that may be changed while the closure lives.
    fn holds_free_reference(&self, place: &Pointer, effects: Effects) -> bool {
        let is_held = effects.is_mutated || effects.is_borrowed || effects.is_moved;
        !is_held && self.holds_reference(&self.peek(place))
    }

    fn holds_reference(&self, form: &Value) -> bool {
        fn holds_comptime_reference(form: &Value) -> bool {
            matches!(form, Value::Host(host) if host.depth > 0)
                || form.parts().iter().any(holds_comptime_reference)
        }
        !self.roots(form).is_empty() || holds_comptime_reference(form)
    }

    /// The references at a captured place, and those behind them, that rustc may have followed.
    fn references(&mut self, place: &Pointer, holding: Holding) -> Flow {
        let copied = match holding {
            Holding::Copy => 1,
            Holding::Through(count) => count + 1,
            _ => 0,
        };
        let skipped = copied.min(self.depth(&self.peek(place)));
        let place = (0..skipped).try_fold(place.clone(), |outer, _| self.follow(&outer))?;
        let mut found = Vec::new();
        self.references_in_fields(&place, &mut found)?;
        Ok(Value::node(Kind::Tuple, found))
    }

    fn references_in_fields(&mut self, place: &Pointer, found: &mut Vec<Value>) -> Flow<()> {
        let form = self.peek(place);
        let (base, count) = match form.kind() {
            Some(Kind::Ref) => {
                found.push(self.read(place)?);
                let behind = self.follow(place)?;
                return self.references_in_fields(&behind, found);
            }
            Some(Kind::Tuple | Kind::Struct(_)) => (place.clone(), form.parts().len()),
            Some(Kind::Enum(shape)) if let [only] = shape.variants => {
                (place.clone().step(Step::Variant(0)), only.fields.len())
            }
            _ => return Ok(()),
        };
        (0..count).try_for_each(|index| {
            self.references_in_fields(&base.clone().step(Step::Field(index)), found)
        })
    }

    /// How a closure without `move` holds a place.
    fn holding(&self, path: &FieldPath, place: &Pointer, effects: Effects) -> Holding {
        let Effects { is_consumed, is_mutated, is_borrowed, .. } = effects;
        let enclosing = self.enclosing_capture(path);
        // What the enclosing closure only refers to, it has not moved, and cannot give away.
        let is_lent = enclosing == Some(Holding::Reference);
        match (is_mutated || is_borrowed, is_consumed) {
            (true, true) if !is_lent => Holding::Both,
            (true, _) => Holding::Reference,
            // rustc may capture only what a reference points to, and leave the reference free.
            _ if is_consumed || self.holds_reference(&self.peek(place)) => Holding::Copy,
            // Rust may refer to the original, which outlives the enclosing closure's copy.
            _ if matches!(enclosing, Some(Holding::Copy | Holding::Both)) => Holding::Copy,
            // A copy would load all of an array.
            _ => Holding::Reference,
        }
    }

    fn enclosing_capture(&self, path: &FieldPath) -> Option<Holding> {
        self.frame
            .captured
            .iter()
            .find(|(known, ..)| path.starts_with(known))
            .map(|(.., holding)| *holding)
    }

    /// Whether one of the last `count` fields of a path is reached through a reference.
    fn is_behind_reference(&mut self, path: &FieldPath, count: usize) -> Flow<bool> {
        let mut base = path.clone();
        for _ in 0..count {
            base.fields.pop();
            // An enclosing closure may have captured the field and not its base.
            let Some(place) = self.field_path(&base)? else {
                return Ok(self.enclosing_capture(path) == Some(Holding::Behind));
            };
            if self.peek(&place).kind() == Some(&Kind::Ref) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_in_packed_struct(&mut self, path: &FieldPath) -> Flow<bool> {
        let mut base = path.clone();
        while base.fields.pop().is_some() {
            let form = self.field_path(&base)?.map(|place| self.peek(&place));
            if matches!(form, Some(Value::Node(Kind::Struct(shape), _)) if shape.is_packed) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The place at a path, if this frame has it.
    pub(super) fn field_path(&mut self, path: &FieldPath) -> Flow<Option<Pointer>> {
        let own = self.frame.slots[path.slot as usize].as_ref().map(|place| (0, place));
        let captured = self.frame.captured.iter().find(|(known, ..)| path.starts_with(known));
        let Some((known, place)) =
            captured.map(|(known, place, _)| (known.fields.len(), place)).or(own)
        else {
            return Ok(None);
        };
        path.fields[known..]
            .iter()
            .try_fold(place.clone(), |base, name| self.field(base, name))
            .map(Some)
    }

    /// The place of each capture of the closure whose captures are at `fields`.
    pub(super) fn open_captures(
        &mut self,
        captures: &[Capture],
        fields: &Pointer,
    ) -> Flow<Captured> {
        let mut places = Vec::new();
        for (index, Capture { path, holding, is_checked, .. }) in captures.iter().enumerate() {
            let field = fields.clone().step(Step::Field(index));
            let held = if *is_checked { field.clone().step(Step::Field(0)) } else { field.clone() };
            let place = match *holding {
                Holding::Copy => held,
                Holding::Through(count) => (0..count).fold(held, |inner, _| {
                    let outer = self.reference(&inner);
                    self.temporary(outer)
                }),
                Holding::Reference | Holding::Behind => self.follow(&held)?,
                Holding::Both => self.borrowed_or_moved(&held)?,
            };
            if *is_checked
                && self.references(&place, *holding)? != self.read(&field.step(Step::Field(1)))?
            {
                return self.refuse(
                    "a reference that this closure goes through is changed before the call; use a \
                     plain chain of fields in the closure, or follow the reference outside",
                );
            }
            places.push((path.clone(), place, *holding));
        }
        Ok(places)
    }

    fn borrowed_or_moved(&mut self, held: &Pointer) -> Flow<Pointer> {
        let [reference, copy, flags] = [0, 1, 2].map(|part| held.clone().step(Step::Field(part)));
        let flags = self.follow(&flags)?;
        let flags = self.read(&flags)?;
        if flags.parts()[1] != false.into() {
            return self.refuse(
                "this closure borrows a variable and may also move it, and that may be assigned \
                 before the call; name the fields in the closure, or make it `move`",
            );
        }
        let is_moved = self.scalar(&flags.parts()[0])?;
        let chosen = self.branch(
            |cx, no| cx.exit_unless(is_moved, no),
            |cx| Ok(cx.reference(&copy)),
            |cx| cx.read(&reference),
        )?;
        self.dereference(&chosen)
    }

    /// Tells the closures that this frame made of an assignment, and notes where references go.
    pub(super) fn note_assignment(&mut self, assigned: &Pointer, value: &Value) -> Flow<()> {
        let newest = self.roots(value).into_iter().filter_map(Root::variable).max();
        let targets = assigned.targets.iter().filter_map(|(_, place)| place.root.variable());
        self.holders.extend(targets.filter(|&id| Some(id) < newest));
        let raised = self.frame.watches.iter().filter_map(|Watch { place, flags, .. }| {
            let flag = [assigned.contains(place), place.contains(assigned)].iter().position(|&x| x);
            flag.map(|flag| flags.clone().step(Step::Field(flag)))
        });
        self.raise(Vec::from_iter(raised))
    }

    /// Tells the closures that this frame made that it has returned.
    pub(super) fn note_return(&mut self) -> Flow<()> {
        let raised = self.frame.watches.iter().filter_map(|Watch { flags, on_return, .. }| {
            on_return.map(|flag| flags.clone().step(Step::Field(flag)))
        });
        self.raise(Vec::from_iter(raised))
    }

    fn raise(&mut self, flags: Vec<Pointer>) -> Flow<()> {
        flags.iter().try_for_each(|flag| self.write(flag, &true.into()).map(drop))
    }
}

/// The place of each path that a running closure captured, and how it holds that.
pub(super) type Captured = Vec<(FieldPath, Pointer, Holding)>;
