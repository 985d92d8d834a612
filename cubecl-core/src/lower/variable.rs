//! Variables: reading and writing parts of the trees that they hold.

use std::ops::{Index, IndexMut};
use std::rc::Rc;

use cubecl_ir::{Compare, Memory, Operand, Space};
use hashbrown::HashMap;

use super::merge::{self, Join, conform, nested_index};
use super::{Flow, Kind, Lowerer, Step, Stop, Value};

/// A run-time index picks among this many scalars without the array leaving its registers.
const MAX_SELECTED: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct VariableId(usize);

pub(super) struct Variable {
    pub value: Value,
    pub name: &'static str,
    /// The same for the variables that one declaration makes along one path of calls.
    pub key: u64,
    /// See `constant`.
    pub is_constant: bool,
}

/// Every variable and temporary so far. None is ever reused.
#[derive(Default)]
pub(super) struct Variables {
    all: Vec<Variable>,
    latest: HashMap<u64, VariableId>,
}

impl Variables {
    pub fn next_id(&self) -> VariableId {
        VariableId(self.all.len())
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn latest(&self, key: u64) -> Option<VariableId> {
        self.latest.get(&key).copied()
    }

    /// The newest variable from the same declaration as this one.
    pub fn successor(&self, id: VariableId) -> VariableId {
        self.latest(self[id].key).unwrap_or(id)
    }

    pub fn add(&mut self, variable: Variable) -> VariableId {
        let id = self.next_id();
        self.latest.insert(variable.key, id);
        self.all.push(variable);
        id
    }
}

impl Index<VariableId> for Variables {
    type Output = Variable;

    fn index(&self, id: VariableId) -> &Variable {
        &self.all[id.0]
    }
}

impl IndexMut<VariableId> for Variables {
    fn index_mut(&mut self, id: VariableId) -> &mut Variable {
        &mut self.all[id.0]
    }
}

/// Where a step leads among a node's parts. A run-time index leads to none.
fn position(node: &Value, step: Step) -> Option<usize> {
    let index = match step {
        Step::Field(index) => index,
        Step::Variant(key) => node.variant_position(key)?,
        Step::Index(index) => index.constant()?.bits() as usize,
    };
    (index < node.parts().len()).then_some(index)
}

/// Visits the form of all that a path may lead to, until `found` says to stop. Elements differ in
/// their variants, so a run-time index leads to each.
pub(super) fn any_form<'a>(
    value: &'a Value,
    path: &[Step],
    found: &mut dyn FnMut(&'a Value) -> bool,
) -> bool {
    let Some((&step, rest)) = path.split_first() else { return found(value) };
    match value {
        Value::Spilled(_, element) => any_form(element, rest, found),
        Value::Node(_, elements) if is_dynamic(&step) => {
            elements.iter().any(|element| any_form(element, rest, found))
        }
        _ => match position(value, step) {
            Some(index) => any_form(&value.parts()[index], rest, found),
            None => found(missing(value, step)),
        },
    }
}

/// What a step finds where a value has no such part.
fn missing(value: &Value, step: Step) -> &'static Value {
    match (value, step) {
        (Value::Absent, _)
        | (Value::Node(Kind::Enum(_) | Kind::Callable, _), Step::Variant(_))
        | (Value::Node(Kind::Array | Kind::Line, _), Step::Index(_)) => &Value::Absent,
        _ => &Value::Uninit,
    }
}

/// How much a form tells of the others that the same path leads to.
pub(super) fn rank(form: &Value) -> u8 {
    match form {
        Value::Absent => 0,
        Value::Uninit => 1,
        Value::Node(Kind::Broadcast, _) => 2,
        _ => 3,
    }
}

/// One form of what a path leads to, which has the kind of them all.
pub(super) fn peek<'a>(value: &'a Value, path: &[Step]) -> &'a Value {
    let mut best = &Value::Absent;
    any_form(value, path, &mut |form| {
        if rank(form) > rank(best) {
            best = form;
        }
        rank(best) == 3
    });
    best
}

fn is_dynamic(step: &Step) -> bool {
    matches!(step, Step::Index(Operand::Value(_)))
}

impl Lowerer {
    /// A variable's value, for changing. The enclosing block learns of the write.
    pub(super) fn variable_mut(&mut self, id: VariableId) -> &mut Value {
        let value = &mut self.variables[id].value;
        if let Some(scope) =
            Self::watching_scope(&mut self.scopes).filter(|scope| id < scope.first_variable)
        {
            scope.entry_values.entry(id).or_insert_with(|| value.clone());
        }
        value
    }

    /// Loads whatever of a value is in locals.
    pub(super) fn load(&mut self, value: &Value) -> Value {
        let zero = self.ir.address(0);
        merge::load(&mut self.ir, value, zero)
    }

    pub(super) fn read_variable(&mut self, id: VariableId, path: &[Step]) -> Flow {
        if self.variables[id].is_constant {
            return self.read_constant(&self.variables[id].value.clone(), path);
        }
        if path.iter().any(is_dynamic) && must_spill_to_read(&self.variables[id].value, path) {
            self.update_variable(id, path, None)?;
        }
        let (name, value) = (self.variables[id].name, self.variables[id].value.clone());
        self.read_part(name, &value, path, self.ir.address(0))
    }

    fn read_part(&mut self, name: &str, value: &Value, path: &[Step], at: Operand) -> Flow {
        let Some((&step, rest)) = path.split_first() else {
            return Ok(merge::load(&mut self.ir, value, at));
        };
        match (value, step) {
            (Value::Spilled(len, element), Step::Index(index)) => {
                let at = nested_index(&mut self.ir, at, *len, index);
                self.read_part(name, element, rest, at)
            }
            (Value::Node(_, elements), Step::Index(_)) if elements.is_empty() => Ok(Value::Absent),
            (Value::Node(_, elements), Step::Index(index @ Operand::Value(_))) => {
                let mut scalars = Vec::new();
                for element in elements.iter() {
                    let value = self.read_part(name, element, rest, at)?;
                    scalars.push(self.scalar(&value)?);
                }
                self.pick(name, &scalars, index).map(Value::Scalar)
            }
            _ => match position(value, step) {
                Some(index) => self.read_part(name, &value.parts()[index], rest, at),
                None => Ok(missing(value, step).clone()),
            },
        }
    }

    /// `scalars[index]`, from a constant table or by selecting.
    pub(crate) fn pick(
        &mut self,
        name: &str,
        scalars: &[Operand],
        index: Operand,
    ) -> Flow<Operand> {
        let (&last, earlier) = scalars.split_last().ok_or(Stop::Unreachable)?;
        let table: Option<Vec<_>> = scalars.iter().map(|scalar| scalar.constant()).collect();
        if let Some(table) = table.filter(|table| table.len() > MAX_SELECTED) {
            let (ty, space) = (self.ir.type_of(last), Space::Constant(table));
            let known = self.ir.kernel().memories.iter().position(|memory| memory.space == space);
            let id = match known {
                Some(index) => cubecl_ir::MemoryId(index as u32),
                None => self.ir.memory(Memory { name: name.into(), ty, space, atomic: false }),
            };
            return Ok(self.ir.load(id, index, 1)[0]);
        }
        Ok(earlier.iter().enumerate().rev().fold(last, |rest, (position, &scalar)| {
            let chosen = self.ir.compare(Compare::Eq, index, self.ir.address(position as u64));
            self.ir.select(chosen, scalar, rest)
        }))
    }

    pub(super) fn write_variable(&mut self, id: VariableId, path: &[Step], new: Value) -> Flow<()> {
        if self.variables[id].is_constant {
            // Only an empty slice can be both constant and mutable.
            return self
                .unfit(peek(&self.variables[id].value, path), "a constant cannot be changed");
        }
        // Lanes never leave their registers: a run-time index selects the one to replace.
        if let [line @ .., Step::Index(lane @ Operand::Value(_))] = path
            && peek(&self.variables[id].value, line).kind() == Some(&Kind::Line)
        {
            let (old, new) = (self.read_variable(id, line)?, self.scalar(&new)?);
            let mut lanes = Vec::new();
            for (position, old) in (0..).zip(old.parts()) {
                let chosen = self.ir.compare(Compare::Eq, *lane, self.ir.address(position));
                let old = self.scalar(old)?;
                lanes.push(self.ir.select(chosen, new, old));
            }
            return self.update_variable(id, line, Some(Value::line(lanes)));
        }
        self.update_variable(id, path, Some(new))
    }

    /// Spills the arrays that `path` indexes at run time, and writes `new` at its end.
    fn update_variable(&mut self, id: VariableId, path: &[Step], new: Option<Value>) -> Flow<()> {
        let mut value = std::mem::replace(self.variable_mut(id), Value::Uninit);
        let name = self.variables[id].name;
        let setting = Join { name, visible: self.ir.checkpoint(), condition: None, column: None };
        let outcome = self.update(setting, &mut value, path, new);
        self.variables[id].value = value;
        outcome
    }

    fn update(
        &mut self,
        setting: Join,
        value: &mut Value,
        path: &[Step],
        new: Option<Value>,
    ) -> Flow<()> {
        let zero = self.ir.address(0);
        let Some((&step, rest)) = path.split_first() else {
            if let Some(new) = new {
                *value = keep_width(value, new);
            }
            return Ok(());
        };
        if let (Value::Node(Kind::Array, elements), true) = (&*value, is_dynamic(&step)) {
            let empty = Value::Spilled(elements.len(), Rc::new(Value::Absent));
            let spilled = self.join(setting, &empty, value)?;
            conform(&mut self.ir, &spilled, value, zero);
            *value = spilled;
        }
        match (position(value, step), value, new) {
            (_, value @ Value::Spilled(..), Some(new)) => {
                let mut widened = value.clone();
                self.fit(setting, &mut widened, path, &new)?;
                conform(&mut self.ir, &widened, value, zero);
                *value = widened;
                self.store_spilled(value, path, &new);
                Ok(())
            }
            (Some(index), Value::Node(_, parts), new) => {
                self.update(setting, &mut Rc::make_mut(parts)[index], rest, new)
            }
            (_, value, Some(_)) if *missing(value, step) == Value::Uninit => {
                self.unexpected("an assignment to a part that the value does not have")
            }
            _ => Ok(()),
        }
    }

    /// Widens a spilled form so that `new` fits at the end of `path`.
    fn fit(&mut self, setting: Join, form: &mut Value, path: &[Step], new: &Value) -> Flow<()> {
        let Some((&step, rest)) = path.split_first() else {
            *form = self.join(setting, form, new)?;
            return Ok(());
        };
        match (position(form, step), form) {
            (_, Value::Spilled(len, element)) => {
                let column = Some(setting.column.unwrap_or(1) * *len);
                self.fit(Join { column, ..setting }, Rc::make_mut(element), rest, new)
            }
            (Some(index), Value::Node(_, parts)) => {
                self.fit(setting, &mut Rc::make_mut(parts)[index], rest, new)
            }
            (_, form) if *missing(form, step) == Value::Uninit => {
                self.unexpected("an assignment to a part that the elements do not have")
            }
            _ => Ok(()),
        }
    }

    fn store_spilled(&mut self, form: &Value, path: &[Step], new: &Value) {
        let mut at = self.ir.address(0);
        for (depth, step) in path.iter().enumerate() {
            if let (Value::Spilled(len, _), &Step::Index(index)) =
                (peek(form, &path[..depth]), step)
            {
                at = nested_index(&mut self.ir, at, *len, index);
            }
        }
        conform(&mut self.ir, peek(form, path), new, at);
    }
}

/// Whether a run-time index on the path needs its array to be in memory.
fn must_spill_to_read(value: &Value, path: &[Step]) -> bool {
    let Some((step, rest)) = path.split_first() else { return false };
    match value {
        Value::Node(Kind::Array, elements) if is_dynamic(step) => {
            let leaves = || elements.iter().map(|element| peek(element, rest));
            let are_scalars =
                leaves().all(|leaf| matches!(leaf, Value::Scalar(_) | Value::Stored(_)));
            let are_few = elements.len() <= MAX_SELECTED;
            let is_table = || leaves().all(|leaf| leaf.constant().is_some());
            rest.iter().any(is_dynamic) || !are_scalars || !(are_few || is_table())
        }
        _ => position(value, *step).is_some_and(|at| must_spill_to_read(&value.parts()[at], rest)),
    }
}

/// A line that has a width keeps it when a broadcast is assigned to it.
fn keep_width(old: &Value, new: Value) -> Value {
    match (old, &new) {
        (Value::Node(Kind::Line, lanes), Value::Node(Kind::Broadcast, scalar)) => {
            Value::node(Kind::Line, vec![scalar[0].clone(); lanes.len()])
        }
        _ => new,
    }
}
