//! Gives one variable one form where paths meet.
//!
//! [`Join::join`] finds a form that fits two values, with a local wherever they differ.
//! [`conform`] emits, on one path, the stores that put its value into that form.

use std::rc::Rc;

use cubecl_ir::{Binary, Builder, Checkpoint, Compare, DType, Memory, MemoryId, Operand, Space};

use super::{Kind, Value, shapes};

/// Longer runs of equal stores become a loop.
const MAX_UNROLLED_COPY: usize = 32;

/// The setting in which values are joined.
#[derive(Clone, Copy)]
pub(super) struct Join<'a> {
    /// What new locals are called.
    pub name: &'a str,
    /// IR values from after this are out of scope where the paths meet.
    pub visible: Checkpoint,
    /// Is true on the first value's path and false on the second's.
    pub condition: Option<Operand>,
    /// Inside a spilled array, the number of elements of each local.
    pub column: Option<usize>,
}

impl Join<'_> {
    pub fn join(self, ir: &mut Builder, a: &Value, b: &Value) -> Result<Value, String> {
        use Value::{Absent, Host, Node, Scalar, Spilled, Stored, Uninit};
        match (a, b) {
            (Absent, Absent) => Ok(Absent),
            (Uninit | Absent, Uninit | Absent) => Ok(Uninit),
            (Uninit | Absent, only) | (only, Uninit | Absent) => self.join(ir, only, only),
            (Scalar(_) | Stored(_), Scalar(_) | Stored(_)) if dtype(ir, a) == dtype(ir, b) => {
                Ok(self.scalar(ir, a, b))
            }
            (Spilled(len, _), other) | (other, Spilled(len, _))
                if array_len(other) == Some(*len) =>
            {
                self.spill(ir, *len, a, b)
            }
            (Node(Kind::Array, elements), _)
                if self.column.is_some() && array_len(b) == Some(elements.len()) =>
            {
                self.spill(ir, elements.len(), a, b)
            }
            (Node(Kind::Broadcast, _), Node(Kind::Line, lanes)) => {
                let widened = self.widen(ir, a, lanes.len());
                self.join(ir, &widened, b)
            }
            (Node(Kind::Line, lanes), Node(Kind::Broadcast, _)) => {
                let widened = self.widen(ir, b, lanes.len());
                self.join(ir, a, &widened)
            }
            (Node(kind @ (Kind::Enum(_) | Kind::Ref | Kind::Callable), _), Node(other, _))
                if kind == other =>
            {
                self.sum(ir, kind, a, b)
            }
            (Node(Kind::Line, a), Node(Kind::Line, b)) if a.len() != b.len() => Err(format!(
                "`{}` is a line of {} on one path and of {} on another",
                self.name,
                a.len(),
                b.len()
            )),
            (Node(kind, a), Node(other, b)) if kind == other && a.len() == b.len() => {
                let parts = a.iter().zip(b.iter()).enumerate().map(|(index, (a, b))| match kind {
                    // A range's start is the counter of the loop that it is named after.
                    Kind::Struct(shape) if *shape != shapes::RANGE || index > 0 => {
                        let name = format!("{}_{}", self.name, shape.variants[0].fields[index]);
                        Join { name: &name, ..self }.join(ir, a, b)
                    }
                    _ => self.join(ir, a, b),
                });
                Ok(Value::node(kind.clone(), parts.collect::<Result<_, _>>()?))
            }
            _ if a == b => Ok(a.clone()),
            (Host(_), _) | (_, Host(_)) => Err(format!(
                "`{}` holds a comptime value that would depend on a run-time condition; put \
                 `#[cube]` on its type",
                self.name
            )),
            _ => Err(format!(
                "`{}` holds unlike values on two paths; give it one type without `dyn` or a \
                 coercion",
                self.name
            )),
        }
    }

    fn scalar(self, ir: &mut Builder, a: &Value, b: &Value) -> Value {
        let is_visible = |x: Operand| x.value().is_none_or(|value| self.visible.follows(value));
        if let (&Value::Scalar(a), &Value::Scalar(b), None) = (a, b, self.column)
            && is_visible(a)
            && is_visible(b)
        {
            // The builder would fold this by what it knows here, which at a loop's end is too much.
            if a == b {
                return a.into();
            }
            if let Some(condition) = self.condition {
                return ir.select(condition, a, b).into();
            }
        }
        // A local belongs to one leaf of one variable, so that leaf can go on using it.
        let len = Some(self.column.unwrap_or(1) as u32);
        let home = [a, b].into_iter().find(|leaf| match leaf {
            Value::Stored(id) => ir.kernel()[*id].static_len() == len,
            _ => false,
        });
        home.cloned().unwrap_or_else(|| self.local(ir, a))
    }

    /// A new local for scalars like this one.
    pub fn local(self, ir: &mut Builder, like: &Value) -> Value {
        let Some(ty) = dtype(ir, like) else { return like.clone() };
        Value::Stored(local(ir, self.name, ty, self.column.unwrap_or(1)))
    }

    /// A line of this width in place of a broadcast, whose lanes share no local.
    pub fn widen(self, ir: &mut Builder, broadcast: &Value, width: usize) -> Value {
        let lanes = (0..width).map(|_| match &broadcast.parts()[0] {
            stored @ Value::Stored(_) => self.local(ir, stored),
            scalar => scalar.clone(),
        });
        Value::node(Kind::Line, lanes.collect())
    }

    fn sum(self, ir: &mut Builder, kind: &Kind, a: &Value, b: &Value) -> Result<Value, String> {
        let mut keys: Vec<_> = variant_keys(a).chain(variant_keys(b)).collect();
        keys.sort_unstable();
        keys.dedup();
        let mut parts = vec![self.join(ir, &a.parts()[0], &b.parts()[0])?];
        for key in keys {
            let [a, b] = [a, b].map(|sum| sum.variant(key).unwrap_or(&Value::Absent));
            parts.push(self.join(ir, a, b)?);
        }
        Ok(Value::node(kind.clone(), parts))
    }

    /// The spilled form that fits two arrays.
    pub fn spill(
        self,
        ir: &mut Builder,
        len: usize,
        a: &Value,
        b: &Value,
    ) -> Result<Value, String> {
        let inner = Self { column: Some(self.column.unwrap_or(1) * len), ..self };
        let mut form = Value::Absent;
        let spilled = [a, b].into_iter().filter_map(|array| match array {
            Value::Spilled(_, element) => Some(&**element),
            _ => None,
        });
        for element in spilled.chain(a.parts()).chain(b.parts()) {
            form = inner.join(ir, &form, element)?;
        }
        Ok(Value::Spilled(len, Rc::new(form)))
    }

    /// Gives locals to all of each array that differs between two forms. A delay line changes one
    /// more element with each pass over its loop, and would need as many passes as it has elements.
    pub fn loosen_arrays(self, ir: &mut Builder, form: &Value, before: &Value) -> Value {
        match form {
            _ if form == before => form.clone(),
            Value::Node(kind, parts) => {
                let parts = parts.iter().enumerate().map(|(index, part)| match kind {
                    Kind::Array => self.loosen_arrays(ir, part, &Value::Uninit),
                    _ => self.loosen_arrays(ir, part, counterpart(part, index, before)),
                });
                Value::node(kind.clone(), parts.collect())
            }
            Value::Scalar(_) => self.local(ir, form),
            _ => form.clone(),
        }
    }
}

fn dtype(ir: &Builder, scalar: &Value) -> Option<DType> {
    match *scalar {
        Value::Scalar(operand) => Some(ir.type_of(operand)),
        Value::Stored(id) => Some(ir.kernel()[id].ty),
        _ => None,
    }
}

pub(super) fn array_len(array: &Value) -> Option<usize> {
    match array {
        Value::Node(Kind::Array, elements) => Some(elements.len()),
        Value::Spilled(len, _) => Some(*len),
        _ => None,
    }
}

pub(super) fn variant_keys(sum: &Value) -> impl Iterator<Item = u32> {
    sum.parts().iter().filter_map(|part| match part.kind() {
        Some(&Kind::Variant(key)) => Some(key),
        _ => None,
    })
}

/// The part of `other` that corresponds to the `index`th part of some node.
pub(super) fn counterpart<'a>(part: &Value, index: usize, other: &'a Value) -> &'a Value {
    let found = match (part.kind(), other.kind()) {
        (Some(&Kind::Variant(key)), _) => other.variant(key),
        (_, Some(Kind::Broadcast)) => other.parts().first(),
        _ => other.parts().get(index),
    };
    found.unwrap_or(&Value::Absent)
}

fn local(ir: &mut Builder, name: &str, ty: DType, len: usize) -> MemoryId {
    let space = Space::Local { len: len.max(1) as u32, uninit: false };
    ir.memory(Memory { name: name.into(), ty, space, atomic: false })
}

/// The index into a spilled array's locals of its element `index`, where the array is at `at`.
pub(super) fn nested_index(ir: &mut Builder, at: Operand, len: usize, index: Operand) -> Operand {
    let start = ir.binary(Binary::Mul, at, ir.address(len as u64));
    ir.binary(Binary::Add, start, index)
}

/// Loads all of a variable's value, from index `at` of its locals.
pub(super) fn load(ir: &mut Builder, value: &Value, at: Operand) -> Value {
    match value {
        Value::Stored(id) => ir.load(*id, at, 1)[0].into(),
        Value::Spilled(len, element) => {
            let elements = (0..*len as u64).map(|index| {
                let at = nested_index(ir, at, *len, ir.address(index));
                load(ir, element, at)
            });
            Value::node(Kind::Array, elements.collect())
        }
        Value::Node(kind, parts) if has_locals(value) => {
            Value::node(kind.clone(), parts.iter().map(|part| load(ir, part, at)).collect())
        }
        _ => value.clone(),
    }
}

fn has_locals(value: &Value) -> bool {
    matches!(value, Value::Stored(_) | Value::Spilled(..)) || value.parts().iter().any(has_locals)
}

/// Stores `value` into the locals of `form`, which must fit it, at index `at`.
pub(super) fn conform(ir: &mut Builder, form: &Value, value: &Value, at: Operand) {
    let first = ir.address(0);
    match (form, value) {
        _ if form == value => {}
        (Value::Stored(id), _) => {
            if let Value::Scalar(operand) = load(ir, value, first) {
                let operand = ir.decided(operand);
                ir.store(*id, at, &[operand]);
            }
        }
        (Value::Node(_, parts), _) => {
            for (index, part) in parts.iter().enumerate() {
                conform(ir, part, counterpart(part, index, value), at);
            }
        }
        (Value::Spilled(len, form), Value::Spilled(_, source)) => {
            for_each_index(ir, *len, &mut |ir, index| {
                let (element, at) = (load(ir, source, index), nested_index(ir, at, *len, index));
                conform(ir, form, &element, at);
            });
        }
        (Value::Spilled(len, form), Value::Node(_, elements)) => {
            let mut store = |ir: &mut Builder, index: Operand| {
                let element = &elements[index.constant().map_or(0, |index| index.bits() as usize)];
                let at = nested_index(ir, at, *len, index);
                conform(ir, form, element, at);
            };
            if elements.iter().all(|element| *element == elements[0]) {
                for_each_index(ir, *len, &mut store);
            } else {
                (0..*len as u64).for_each(|index| store(ir, ir.address(index)));
            }
        }
        _ => {}
    }
}

fn for_each_index(ir: &mut Builder, len: usize, body: &mut dyn FnMut(&mut Builder, Operand)) {
    if len <= MAX_UNROLLED_COPY {
        return (0..len as u64).for_each(|index| body(ir, ir.address(index)));
    }
    let (counter, zero) = (local(ir, "index", ir.kernel().address, 1), ir.address(0));
    ir.store(counter, zero, &[zero]);
    let label = ir.open_loop();
    let index = ir.load(counter, zero, 1)[0];
    let more = ir.compare(Compare::Lt, index, ir.address(len as u64));
    ir.exit_unless(more, label);
    body(ir, index);
    let next = ir.binary(Binary::Add, index, ir.address(1));
    ir.store(counter, zero, &[next]);
    ir.close();
}
