//! Loops: finding the form that each variable keeps from turn to turn.

use cubecl_ir::Operand;

use super::merge::{Join, array_len, conform, counterpart, variant_keys};
use super::place::Root;
use super::{Flow, Kind, Lowerer, Stop, Value};

/// Most loops' variables settle within this many passes.
const PATIENT_PASSES: usize = 3;
/// More passes than this mean that they never will.
const MAX_LOOP_PASSES: usize = 256;

impl Lowerer {
    /// Lowers a loop, which `body` can only leave through a block around it. `site` identifies the
    /// loop in the source.
    ///
    /// The body is lowered on the assumption that it changes no variable. Whatever it does change
    /// is moved into locals, and it is lowered again, until the assumption holds.
    pub(super) fn repeat(&mut self, site: usize, body: &mut dyn FnMut(&mut Self) -> Flow) -> Flow {
        let key = self.frame.key_of(site);
        self.apply_loop_hints(key);
        for pass in 0..MAX_LOOP_PASSES {
            let start = self.ir.checkpoint();
            let outer: Vec<_> = self.scopes.iter().map(|s| (s.exits.len(), s.condition)).collect();
            let (first_layout, watches) = (self.layouts.len(), self.frame.watches.len());
            let label = self.ir.open_loop();
            self.enter(label, true);
            match body(self) {
                Ok(_) => {}
                refused @ Err(Stop::Refused(_)) => return refused,
                never_repeats => {
                    self.leave();
                    self.ir.dissolve_loop();
                    return never_repeats;
                }
            }

            let scope = self.leave();
            let mut forms = Vec::new();
            for (&id, head) in &scope.entry_values {
                let (name, end) = (self.variables[id].name, self.variables[id].value.clone());
                let is_inner = |root| match root {
                    Root::Variable(id) => {
                        id >= scope.first_variable && !self.variables[id].is_constant
                    }
                    Root::Memory(layout) => layout >= first_layout,
                };
                if self.roots(&end).into_iter().any(is_inner) {
                    return self.refuse(format!(
                        "`{name}` keeps memory or a captured variable of one turn of this loop for \
                         the next; declare that before the loop, or make the closure `move`"
                    ));
                }
                let setting = Join { name, visible: start, condition: None, column: None };
                let mut form = self.join(setting, head, &end)?;
                if pass >= PATIENT_PASSES {
                    form = setting.loosen_arrays(&mut self.ir, &form, head);
                }
                forms.push((id, head, form, end));
            }

            let zero = self.ir.address(0);
            if forms.iter().all(|(_, head, form, _)| *head == form) {
                forms.iter().for_each(|(_, _, form, end)| conform(&mut self.ir, form, end, zero));
                self.ir.close();
                let hints =
                    forms.into_iter().map(|(id, _, form, _)| (self.variables[id].key, form));
                self.loop_hints.insert(key, hints.collect());
                return Err(Stop::Unreachable);
            }

            self.ir.dissolve_loop();
            self.ir.roll_back(start);
            self.frame.watches.truncate(watches);
            self.abandoned_layouts.extend(first_layout..self.layouts.len());
            for (scope, (exits, condition)) in self.scopes.iter_mut().zip(outer) {
                scope.exits.truncate(exits);
                scope.condition = condition;
            }
            for (id, head, form, _) in forms {
                conform(&mut self.ir, &form, head, zero);
                self.variables[id].value = form;
            }
        }
        self.refuse("the variables of this loop take a new form on every turn")
    }

    /// Starts a loop from what was learned the last time, so that the passes over nested loops add
    /// up instead of multiplying.
    fn apply_loop_hints(&mut self, key: u64) {
        for (variable, earlier) in self.loop_hints.remove(&key).unwrap_or_default() {
            let Some(id) = self.variables.latest(variable) else { continue };
            let (name, value) = (self.variables[id].name, self.variables[id].value.clone());
            let setting =
                Join { name, visible: self.ir.checkpoint(), condition: None, column: None };
            let form = self.loosen(setting, &value, &earlier);
            let zero = self.ir.address(0);
            conform(&mut self.ir, &form, &value, zero);
            *self.variable_mut(id) = form;
        }
    }

    /// A form for `value` with the locals, variants and widths that an earlier form had.
    fn loosen(&mut self, setting: Join, value: &Value, earlier: &Value) -> Value {
        match (value, earlier) {
            (Value::Scalar(_), Value::Stored(_)) => setting.local(&mut self.ir, value),
            (Value::Uninit | Value::Absent, _) => {
                self.renew(setting, earlier).unwrap_or(value.clone())
            }
            (Value::Node(Kind::Broadcast, _), Value::Node(Kind::Line, lanes)) => {
                let line = setting.widen(&mut self.ir, value, lanes.len());
                self.loosen(setting, &line, earlier)
            }
            (_, Value::Spilled(len, _)) if array_len(value) == Some(*len) => {
                let renewed = self.renew(setting, earlier).unwrap_or(Value::Absent);
                setting.spill(&mut self.ir, *len, value, &renewed).unwrap_or(value.clone())
            }
            (Value::Node(kind, parts), Value::Node(earlier_kind, earlier_parts))
                if kind == earlier_kind =>
            {
                let earlier = Value::node(kind.clone(), self.rerouted(kind, earlier_parts));
                let mut loosened = Vec::new();
                for (index, part) in parts.iter().enumerate() {
                    loosened.push(self.loosen(setting, part, counterpart(part, index, &earlier)));
                }
                let others = variant_keys(&earlier).filter(|&key| value.variant(key).is_none());
                for variant in others.filter_map(|key| earlier.variant(key)) {
                    loosened.extend(self.renew(setting, variant));
                }
                Value::node(kind.clone(), in_order(loosened))
            }
            _ => value.clone(),
        }
    }

    /// An earlier form with locals of its own, unless it needs values of the pass that made it.
    fn renew(&mut self, setting: Join, earlier: &Value) -> Option<Value> {
        Some(match earlier {
            Value::Scalar(Operand::Value(_)) | Value::Stored(_) => {
                setting.local(&mut self.ir, earlier)
            }
            Value::Node(kind, parts) => {
                let parts = self.rerouted(kind, parts);
                if *kind == Kind::Ref && parts.len() == 1 {
                    return None;
                }
                let parts = parts.iter().map(|part| self.renew(setting, part));
                Value::node(kind.clone(), in_order(parts.collect::<Option<_>>()?))
            }
            Value::Spilled(len, element) => {
                let column = Some(setting.column.unwrap_or(1) * len);
                Value::Spilled(*len, self.renew(Join { column, ..setting }, element)?.into())
            }
            Value::Host(_) => return None,
            Value::Scalar(_) | Value::Uninit | Value::Absent => earlier.clone(),
        })
    }

    /// The parts of an earlier form. Those of a reference lead to this pass's variables.
    fn rerouted(&mut self, kind: &Kind, parts: &[Value]) -> Vec<Value> {
        let (Kind::Ref, [tag, variants @ ..]) = (kind, parts) else { return parts.to_vec() };
        let mut parts = vec![tag.clone()];
        for variant in variants {
            let Value::Node(Kind::Variant(id), indices) = variant else { continue };
            let mut route = self.routes.place(*id).clone();
            match &mut route.root {
                Root::Variable(variable) if self.variables[*variable].is_constant => {}
                Root::Variable(variable) => *variable = self.variables.successor(*variable),
                Root::Memory(layout) if self.abandoned_layouts.contains(layout) => continue,
                Root::Memory(_) => {}
            }
            let new_id = self.routes.id(route);
            if *tag == (*id).into() {
                parts[0] = new_id.into();
            }
            parts.push(Value::Node(Kind::Variant(new_id), indices.clone()));
        }
        parts
    }
}

/// The parts of a node with any variants sorted, as a join leaves them.
fn in_order(mut parts: Vec<Value>) -> Vec<Value> {
    let key = |part: &Value| match part.kind() {
        Some(&Kind::Variant(key)) => Some(key),
        _ => None,
    };
    parts.sort_by_key(key);
    parts.dedup_by(|a, b| key(a).is_some() && key(a) == key(b));
    parts
}
