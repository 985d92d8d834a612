//! Places, and the references that point to them.

use cubecl_ir::{Compare, Operand};
use hashbrown::HashMap;

use super::merge::variant_keys;
use super::variable::{self, Variable, VariableId};
use super::window::Window;
use super::{Flow, Kind, Lowerer, Stop, Value, shapes};

/// Somewhere that holds a value, or a slice of values.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub root: Root,
    pub path: Vec<Step>,
    /// Makes this a slice of what the path leads to.
    pub window: Option<Window>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Root {
    Variable(VariableId),
    /// A sequence in IR memory, with the layout of this index.
    Memory(usize),
}

impl Root {
    pub(super) fn variable(self) -> Option<VariableId> {
        match self {
            Self::Variable(id) => Some(id),
            Self::Memory(_) => None,
        }
    }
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

impl Routes {
    pub fn place(&self, id: u32) -> &Place {
        &self.all[id as usize]
    }

    pub fn id(&mut self, route: Place) -> u32 {
        *self.ids.entry(route).or_insert_with_key(|route| {
            self.all.push(route.clone());
            self.all.len() as u32 - 1
        })
    }
}

impl Place {
    fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let indices = self.path.iter_mut().filter_map(|step| match step {
            Step::Index(index) => Some(index),
            _ => None,
        });
        indices.chain(self.window.iter_mut().flat_map(|Window { start, len, .. }| [start, len]))
    }
}

impl Pointer {
    pub(super) fn to(root: Root, window: Option<Window>) -> Self {
        Self { which: 0u32.into(), targets: vec![(0, Place { root, path: Vec::new(), window })] }
    }

    #[must_use]
    pub fn step(mut self, step: Step) -> Self {
        self.targets.iter_mut().for_each(|(_, place)| place.path.push(step));
        self
    }

    /// Whether another pointer may mean this place or a part of it.
    pub(super) fn contains(&self, other: &Self) -> bool {
        let may_be_equal = |steps: (&Step, &Step)| match steps {
            (Step::Index(a), Step::Index(b)) => {
                a.constant().zip(b.constant()).is_none_or(|(a, b)| a == b)
            }
            (a, b) => a == b,
        };
        let pairs = self
            .targets
            .iter()
            .flat_map(|outer| other.targets.iter().map(move |inner| (&outer.1, &inner.1)));
        pairs.into_iter().any(|(outer, inner)| {
            outer.root == inner.root
                && outer.path.len() <= inner.path.len()
                && outer.path.iter().zip(&inner.path).all(may_be_equal)
        })
    }
}

impl Lowerer {
    /// A new variable. `site` identifies its declaration in the source.
    pub(super) fn declare(&mut self, site: usize, name: &'static str, value: Value) -> Pointer {
        let key = self.frame.key_of(site);
        let id = self.variables.add(Variable { value, name, key, is_constant: false });
        Pointer::to(Root::Variable(id), None)
    }

    /// A reference to a temporary that holds the value.
    pub fn borrow_value(&mut self, value: Value) -> Value {
        let pointer = self.temporary(value);
        self.reference(&pointer)
    }

    /// A variable that no syntax declares. It goes by the call that is being lowered, or, among a
    /// kernel's arguments, by its number.
    pub(super) fn temporary(&mut self, value: Value) -> Pointer {
        let site = match self.frame.function {
            Some(_) => self.frame.current + 1,
            None => self.variables.count(),
        };
        self.declare(site, "temporary", value)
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
            let id = self.routes.id(route);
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
        let tag = tag.map_or(Value::Absent, Value::Scalar);
        Value::node(Kind::Ref, std::iter::once(tag).chain(variants).collect())
    }

    /// Where a reference points. `Array`, `SharedMemory` and `Tensor` point to their slices.
    pub(crate) fn dereference(&mut self, value: &Value) -> Flow<Pointer> {
        match value.kind() {
            Some(Kind::Ref) => {}
            Some(&Kind::Struct(shape)) if shape == shapes::CONTAINER => {
                return self.dereference(&value.parts()[0]);
            }
            _ => return self.unfit(value, "only references can be dereferenced in a kernel"),
        }
        let which = self.scalar(&value.parts()[0])?;
        let which = self.ir.decided(which);
        let mut targets = Vec::new();
        for (id, indices) in variant_keys(value).zip(&value.parts()[1..]) {
            if which.constant().is_some_and(|known| known != id.into()) {
                continue;
            }
            let mut place = self.routes.place(id).clone();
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

    /// The form of what a place holds, without emitting anything. A slice looks like an array, and
    /// an enum may have other variants: see [`Lowerer::variants`].
    pub(crate) fn peek(&self, pointer: &Pointer) -> Value {
        let forms = pointer.targets.iter().map(|(_, place)| self.peek_place(place));
        forms.max_by_key(variable::rank).unwrap_or(Value::Absent)
    }

    pub(super) fn peek_place(&self, place: &Place) -> Value {
        match place.window {
            Some(_) => Value::node(Kind::Array, Vec::new()),
            None => variable::peek(self.form(place.root), &place.path).clone(),
        }
    }

    fn form(&self, root: Root) -> &Value {
        match root {
            Root::Variable(id) => &self.variables[id].value,
            Root::Memory(index) => self.layouts[index].form(),
        }
    }

    /// Every variant that the enum or the callable at a place may be, in order.
    pub(super) fn variants(&self, pointer: &Pointer) -> Vec<u32> {
        let mut keys = Vec::new();
        for (_, place) in &pointer.targets {
            variable::any_form(self.form(place.root), &place.path, &mut |form| {
                keys.extend(variant_keys(form));
                false
            });
        }
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// What the references in a value point into.
    pub(super) fn roots(&self, value: &Value) -> Vec<Root> {
        match value {
            Value::Node(Kind::Ref, _) => {
                variant_keys(value).map(|id| self.routes.place(id).root).collect()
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
        if self.pinned.iter().any(|pinned| pointer.contains(pinned)) {
            return self.refuse(
                "this changes a reference while it is being indexed or called; compute the index \
                 or the arguments in a `let` first",
            );
        }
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
        let form = self.peek(&pointer);
        let index = match &form {
            Value::Node(Kind::Struct(shape), _) => {
                // The mirrors take the private fields of std's types by number.
                shape.variants[0]
                    .fields
                    .iter()
                    .position(|field| *field == name)
                    .or(name.parse().ok())
            }
            Value::Node(Kind::Tuple, _) => name.parse().ok(),
            _ => None,
        };
        match index {
            Some(index) => Ok(pointer.step(Step::Field(index))),
            None => self.unfit(
                &form,
                &format!(
                    "the field `{name}` belongs to a type without `#[cube]`; add that, or read it \
                     as `comptime!(value.clone().{name})`"
                ),
            ),
        }
    }
}
