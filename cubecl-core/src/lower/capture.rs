//! What a closure holds of the places that it uses.
//!
//! As in rustc, it captures fields and not whole variables. The borrow checker keeps everyone else
//! from changing what a live closure has captured, so a copy is right for whatever it only reads.
//! What it changes it must refer to, unless it has moved that. Only types tell a move, but the
//! difference shows only if the place is assigned while the closure lives, which a borrow forbids.

use super::uses::{Access, FieldPath, Use, uses};
use super::{Flow, Kind, Lowerer, Pointer, Step, Value};
use crate::syntax::Closure;

#[derive(Clone, PartialEq)]
pub(super) struct Capture {
    path: FieldPath,
    holding: Holding,
}

#[derive(Clone, Copy, PartialEq)]
enum Holding {
    Copy,
    Reference,
    /// A reference to a field that is behind a reference itself, and so is never copied or moved.
    Behind,
    /// A reference, a copy, and a reference to the flags of a [`Watch`].
    Both,
}

/// A place that a closure changes and may have moved.
pub(super) struct Watch {
    place: Pointer,
    /// Whether the place has been assigned since, and whether a part of it has.
    flags: Pointer,
}

impl Lowerer {
    pub(super) fn capture(
        &mut self,
        closure: &'static Closure,
    ) -> Flow<(Vec<Capture>, Vec<Value>)> {
        let uses = uses(closure, &self.frame);
        let (mut captures, mut values) = (Vec::<Capture>::new(), Vec::new());
        for Use { path, expr, .. } in &uses {
            let is_inside = |other: &Use| path.starts_with(&other.path) && other.path != *path;
            if uses.iter().any(is_inside) || captures.iter().any(|known| known.path == *path) {
                continue;
            }
            let place = self.place(expr)?;
            let holding = match closure.is_move {
                _ if self.is_behind_reference(path, path.fields.len())? => Holding::Behind,
                true => Holding::Copy,
                false => self.holding(path, &place, &uses)?,
            };
            values.push(match holding {
                Holding::Copy => self.read(&place)?,
                Holding::Reference | Holding::Behind => self.reference(&place),
                Holding::Both => {
                    let site = std::ptr::from_ref(*expr).addr();
                    let unset = Value::node(Kind::Tuple, vec![false.into(); 2]);
                    let flags = self.declare(site, "assigned", unset);
                    let parts =
                        vec![self.reference(&place), self.read(&place)?, self.reference(&flags)];
                    self.frame.watches.push(Watch { place, flags });
                    Value::node(Kind::Tuple, parts)
                }
            });
            captures.push(Capture { path: path.clone(), holding });
        }
        Ok((captures, values))
    }

    fn holding(&mut self, path: &FieldPath, place: &Pointer, uses: &[Use]) -> Flow<Holding> {
        let (mut is_consumed, mut is_mutated) = (false, false);
        for inner in uses.iter().filter(|inner| inner.path.starts_with(path)) {
            let Access { consumes, mutates, receiver_depth, is_indexed } = inner.access;
            let used = self.place(inner.expr)?;
            let depth = self.depth(&self.peek(&used));
            let is_borrowed = receiver_depth.map(|receiver| is_indexed || receiver > depth);
            let is_through_reference = (is_indexed && depth > 0)
                || self.is_behind_reference(
                    &inner.path,
                    inner.path.fields.len() - path.fields.len(),
                )?;
            is_consumed |= consumes && is_borrowed != Some(true);
            is_mutated |= mutates && is_borrowed != Some(false) && !is_through_reference;
        }
        Ok(match (is_mutated, is_consumed) {
            (true, true) => Holding::Both,
            (true, false) => Holding::Reference,
            // rustc may capture only what a reference points to, and leave the reference free.
            _ if is_consumed || !self.roots(&self.peek(place)).is_empty() => Holding::Copy,
            // A copy would load all of an array.
            _ => Holding::Reference,
        })
    }

    /// Whether one of the last `count` fields of a path is reached through a reference.
    fn is_behind_reference(&mut self, path: &FieldPath, count: usize) -> Flow<bool> {
        let mut base = path.clone();
        for _ in 0..count {
            base.fields.pop();
            // An enclosing closure may have captured the field and not its base.
            let Some(place) = self.field_path(&base)? else {
                let capture =
                    self.frame.captured.iter().find(|(known, ..)| path.starts_with(known));
                return Ok(capture.is_some_and(|(.., is_behind)| *is_behind));
            };
            if self.peek(&place).kind() == Some(&Kind::Ref) {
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
        for (index, Capture { path, holding }) in captures.iter().enumerate() {
            let held = fields.clone().step(Step::Field(index));
            let place = match holding {
                Holding::Copy => held,
                Holding::Reference | Holding::Behind => self.follow(&held)?,
                Holding::Both => self.borrowed_or_moved(&held)?,
            };
            places.push((path.clone(), place, *holding == Holding::Behind));
        }
        Ok(places)
    }

    fn borrowed_or_moved(&mut self, held: &Pointer) -> Flow<Pointer> {
        let [reference, copy, flags] = [0, 1, 2].map(|part| held.clone().step(Step::Field(part)));
        let flags = self.follow(&flags)?;
        match self.read(&flags)?.parts() {
            [whole, part] if *part == false.into() => {
                if *whole == false.into() {
                    self.follow(&reference)
                } else {
                    Ok(copy)
                }
            }
            _ => self.refuse(
                "this closure changes a variable and takes it apart, and a field of that is \
                 assigned before the call; name the fields in the closure, or make it `move`",
            ),
        }
    }

    /// Tells the closures that this frame made of an assignment.
    pub(super) fn note_assignment(&mut self, assigned: &Pointer) -> Flow<()> {
        let raised = self.frame.watches.iter().filter_map(|Watch { place, flags }| {
            let flag = [assigned.contains(place), place.contains(assigned)].iter().position(|&x| x);
            flag.map(|flag| flags.clone().step(Step::Field(flag)))
        });
        for flag in Vec::from_iter(raised) {
            // Any other value counts as set, and may belong to a block that has ended.
            if self.peek(&flag) == false.into() {
                self.write(&flag, &true.into())?;
            }
        }
        Ok(())
    }
}

/// The place of each path that a running closure captured, and whether it is behind a reference.
pub(super) type Captured = Vec<(FieldPath, Pointer, bool)>;
