//! Places, and the references that point to them.

use cubecl_ir::{Compare, Operand};
use hashbrown::HashMap;

use super::merge::variant_keys;
use super::variable::{self, Variable, VariableId};
use super::{Flow, Kind, Lowerer, Stop, Value, shapes};

/// Somewhere that holds a value, or a slice of values.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub root: Root,
    pub path: Vec<Step>,
    /// The start and length, if this is a slice of the sequence that the path leads to.
    pub window: Option<(Operand, Operand)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Root {
    Variable(VariableId),
    /// A sequence in IR memory, with the layout of this index.
    Memory(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Field(usize),
    Variant(u32),
    Index(Operand),
}

/// One place, or one of several as a run-time value decides.
#[derive(Clone)]
pub(crate) struct Pointer {
    which: Operand,
    /// Each place, with the value of `which` that means it.
    pub(super) targets: Vec<(u32, Place)>,
}

/// Numbers places with their indices left out, which makes a reference an enum of indices.
#[derive(Default)]
pub(super) struct Routes {
    all: Vec<Place>,
    ids: HashMap<Place, u32>,
}

impl Place {
    fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let indices = self.path.iter_mut().filter_map(|step| match step {
            Step::Index(index) => Some(index),
            _ => None,
        });
        indices.chain(self.window.iter_mut().flat_map(|(start, len)| [start, len]))
    }
}

impl Pointer {
    pub(super) fn to(root: Root, window: Option<(Operand, Operand)>) -> Self {
        Self { which: 0u32.into(), targets: vec![(0, Place { root, path: Vec::new(), window })] }
    }

    #[must_use]
    pub fn step(mut self, step: Step) -> Self {
        self.targets.iter_mut().for_each(|(_, place)| place.path.push(step));
        self
    }
}

impl Lowerer {
    /// A new variable. `site` identifies its declaration in the source.
    pub(super) fn declare(&mut self, site: usize, name: &'static str, value: Value) -> Pointer {
        let id = self.variables.add(Variable { value, name, key: self.frame.key_of(site) });
        Pointer::to(Root::Variable(id), None)
    }

    /// A reference to a temporary that holds the value.
    pub fn borrow_value(&mut self, value: Value) -> Value {
        let pointer = self.declare(0, "temporary", value);
        self.reference(&pointer)
    }

    /// The reference that points here.
    pub(crate) fn reference(&mut self, pointer: &Pointer) -> Value {
        let mut tag = None;
        let mut variants: Vec<(u32, Vec<Operand>)> = Vec::new();
        for (key, place) in &pointer.targets {
            let mut route = place.clone();
            let erased = Operand::Value(cubecl_ir::Value(0));
            let indices: Vec<_> =
                route.operands_mut().map(|x| std::mem::replace(x, erased)).collect();
            let Routes { all, ids } = &mut self.routes;
            let id = *ids.entry(route).or_insert_with_key(|route| {
                all.push(route.clone());
                all.len() as u32 - 1
            });
            let Some(others) = tag else {
                tag = Some(id.into());
                variants.push((id, indices));
                continue;
            };
            let chosen = self.ir.compare(Compare::Eq, pointer.which, (*key).into());
            tag = Some(self.ir.select(chosen, id.into(), others));
            match variants.iter_mut().find(|(other, _)| *other == id) {
                Some((_, shared)) => {
                    for (shared, index) in shared.iter_mut().zip(indices) {
                        *shared = self.ir.select(chosen, index, *shared);
                    }
                }
                None => variants.push((id, indices)),
            }
        }
        let variants = variants.into_iter().map(|(id, indices)| {
            Value::node(Kind::Variant(id), indices.into_iter().map(Value::Scalar).collect())
        });
        let tag = tag.map_or(Value::Uninit, Value::Scalar);
        Value::node(Kind::Ref, std::iter::once(tag).chain(variants).collect())
    }

    /// Where a reference points. `Array`, `SharedMemory` and `Tensor` point to their slices.
    pub(crate) fn dereference(&mut self, value: &Value) -> Flow<Pointer> {
        match value.kind() {
            Some(Kind::Ref) => {}
            Some(&Kind::Struct(shape)) if shape == shapes::CONTAINER => {
                return self.dereference(&value.parts()[0]);
            }
            _ if *value == Value::Uninit => return Err(Stop::Unreachable),
            _ => return self.refuse("only references can be dereferenced in a kernel"),
        }
        let which = self.scalar(&value.parts()[0])?;
        let which = self.ir.decided(which);
        let mut targets = Vec::new();
        for (id, indices) in variant_keys(value).zip(&value.parts()[1..]) {
            if which.constant().is_some_and(|known| known != id.into()) {
                continue;
            }
            let mut place = self.routes.all[id as usize].clone();
            for (operand, index) in place.operands_mut().zip(indices.parts()) {
                *operand = self.scalar(index)?;
            }
            targets.push((id, place));
        }
        Ok(Pointer { which, targets })
    }

    /// Follows the reference that a place holds.
    pub(super) fn follow(&mut self, pointer: &Pointer) -> Flow<Pointer> {
        let reference = self.read(pointer)?;
        self.dereference(&reference)
    }

    /// Follows references until a place holds something else.
    pub(crate) fn follow_all(&mut self, mut pointer: Pointer) -> Flow<Pointer> {
        while self.peek(&pointer).kind() == Some(&Kind::Ref) {
            pointer = self.follow(&pointer)?;
        }
        Ok(pointer)
    }

    /// The value behind any number of references.
    pub(crate) fn peel(&mut self, value: Value) -> Flow {
        if value.kind() != Some(&Kind::Ref) {
            return Ok(value);
        }
        let pointer = self.dereference(&value)?;
        let value = self.read(&pointer)?;
        self.peel(value)
    }

    /// The form of what a place holds, without emitting anything. A slice looks like an array.
    pub(crate) fn peek(&self, pointer: &Pointer) -> Value {
        let forms = pointer.targets.iter().map(|(_, place)| self.peek_place(place));
        forms
            .max_by_key(|form| (*form != Value::Uninit, form.parts().len()))
            .unwrap_or(Value::Uninit)
    }

    pub(super) fn peek_place(&self, place: &Place) -> Value {
        match place.root {
            _ if place.window.is_some() => Value::node(Kind::Array, Vec::new()),
            Root::Variable(id) => variable::peek(&self.variables[id].value, &place.path).clone(),
            Root::Memory(index) => variable::peek(self.layouts[index].form(), &place.path).clone(),
        }
    }

    /// How many references deep a value is.
    pub(super) fn depth(&self, value: &Value) -> usize {
        if value.kind() != Some(&Kind::Ref) {
            return 0;
        }
        let targets = variant_keys(value).map(|id| self.peek_place(&self.routes.all[id as usize]));
        1 + targets.map(|target| self.depth(&target)).max().unwrap_or(0)
    }

    /// Borrows or dereferences a value until it is `depth` references deep.
    pub(super) fn coerce(&mut self, mut value: Value, depth: usize) -> Flow {
        for _ in depth..self.depth(&value) {
            let pointer = self.dereference(&value)?;
            value = self.read(&pointer)?;
        }
        Ok(value)
    }

    /// What the references in a value point into.
    pub(super) fn roots(&self, value: &Value) -> Vec<Root> {
        match value {
            Value::Node(Kind::Ref, _) => {
                variant_keys(value).map(|id| self.routes.all[id as usize].root).collect()
            }
            Value::Spilled(_, element) => self.roots(element),
            _ => value.parts().iter().flat_map(|part| self.roots(part)).collect(),
        }
    }

    /// Does something to whichever place a pointer means.
    pub(super) fn at_target(
        &mut self,
        pointer: &Pointer,
        action: &mut dyn FnMut(&mut Self, &Place) -> Flow,
    ) -> Flow {
        let ((_, last), earlier) = pointer.targets.split_last().ok_or(Stop::Unreachable)?;
        if earlier.is_empty() {
            return action(self, last);
        }
        self.block(|cx, done| {
            for (key, place) in earlier {
                cx.block(|cx, other| {
                    let chosen = cx.ir.compare(Compare::Eq, pointer.which, (*key).into());
                    cx.exit_unless(chosen, other)?;
                    Err(Stop::Exit(done, action(cx, place)?))
                })?;
            }
            action(cx, last)
        })
    }

    pub(crate) fn read(&mut self, pointer: &Pointer) -> Flow {
        self.at_target(pointer, &mut |cx, place| match place.root {
            _ if place.window.is_some() => cx.read_slice(place),
            Root::Variable(id) => cx.read_variable(id, &place.path),
            Root::Memory(index) => cx.read_memory(index, &place.path),
        })
    }

    pub(crate) fn write(&mut self, pointer: &Pointer, value: &Value) -> Flow {
        self.at_target(pointer, &mut |cx, place| {
            match place.root {
                _ if place.window.is_some() => cx.write_slice(place, value),
                Root::Variable(id) => cx.write_variable(id, &place.path, value.clone()),
                Root::Memory(index) => cx.write_memory(index, &place.path, value),
            }?;
            Ok(Value::unit())
        })
    }

    /// A named or numbered field, through any references.
    pub(super) fn field(&mut self, pointer: Pointer, name: &str) -> Flow<Pointer> {
        let pointer = self.follow_all(pointer)?;
        let index = match self.peek(&pointer) {
            Value::Uninit => return Err(Stop::Unreachable),
            Value::Node(Kind::Struct(shape), _) => {
                shape.variants[0].fields.iter().position(|field| *field == name)
            }
            _ => None,
        };
        match index.or_else(|| name.parse().ok()) {
            Some(index) if !matches!(self.peek(&pointer), Value::Host(_)) => {
                Ok(pointer.step(Step::Field(index)))
            }
            _ => self.refuse(format!(
                "the field `{name}` belongs to a type without `#[cube]`; add that, or read it as \
                 `comptime!(value.clone().{name})`"
            )),
        }
    }
}
