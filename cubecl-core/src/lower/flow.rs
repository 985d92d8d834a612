//! Blocks with exits. All other control flow is made of these and of `loops`.

use std::collections::BTreeMap;

use cubecl_ir::{Edge, Label, Operand};
use hashbrown::HashMap;

use super::merge::{Join, conform};
use super::place::Root;
use super::variable::VariableId;
use super::{Flow, Lowerer, Stop, Value};

/// An open block or loop.
pub(super) struct Scope {
    label: Label,
    is_loop: bool,
    /// Variables from this one on were declared inside.
    pub first_variable: VariableId,
    /// The earlier value of each older variable that has been written since the loop began, or
    /// since the block's first exit.
    pub entry_values: BTreeMap<VariableId, Value>,
    pub exits: Vec<Exit>,
    /// A condition that probably tells the exits apart.
    pub condition: Option<Operand>,
}

/// One way to the end of a block.
pub(super) struct Exit {
    edge: Edge,
    written: HashMap<VariableId, Value>,
    result: Value,
    /// The block's condition and its value on this path, if that is known.
    decided: Option<(Operand, bool)>,
}

impl Lowerer {
    pub(super) fn enter(&mut self, label: Label, is_loop: bool) {
        self.scopes.push(Scope {
            label,
            is_loop,
            first_variable: self.variables.next_id(),
            entry_values: BTreeMap::new(),
            exits: Vec::new(),
            condition: None,
        });
    }

    /// The innermost scope that has to know of writes. Until a block has an exit, all paths through
    /// it agree.
    pub(super) fn watching_scope(scopes: &mut [Scope]) -> Option<&mut Scope> {
        scopes.iter_mut().rfind(|scope| scope.is_loop || !scope.exits.is_empty())
    }

    /// Ends the innermost scope, whose writes become those of the one around it.
    pub(super) fn leave(&mut self) -> Scope {
        let scope = self.scopes.pop().expect("scopes are entered before they are left");
        if !scope.entry_values.is_empty()
            && let Some(outer) = Self::watching_scope(&mut self.scopes)
        {
            for (&id, value) in scope.entry_values.range(..outer.first_variable) {
                outer.entry_values.entry(id).or_insert_with(|| value.clone());
            }
        }
        scope
    }

    /// The block that ends the kernel.
    pub(super) fn outermost_label(&self) -> Label {
        self.scopes[0].label
    }

    /// Lowers a block that `body` may leave early through the label that it is given.
    pub(crate) fn block(&mut self, body: impl FnOnce(&mut Self, Label) -> Flow) -> Flow {
        let label = self.ir.open_block();
        self.enter(label, false);
        let outcome = body(self, label);
        self.end_block(label, outcome)
    }

    fn end_block(&mut self, label: Label, outcome: Flow) -> Flow {
        let outcome = match outcome {
            Err(Stop::Exit(target, value)) if target == label => Ok(value),
            Err(Stop::Refused(_)) => return outcome,
            other => other,
        };
        if self.scopes.last().is_some_and(|scope| scope.exits.is_empty()) {
            self.leave();
            self.ir.close();
            return outcome;
        }
        match outcome {
            Ok(value) => self.exit(label, value),
            Err(Stop::Exit(target, value)) => self.exit(target, value),
            Err(_) => {}
        }
        self.merge_exits()
    }

    fn scope_index(&self, label: Label) -> usize {
        self.scopes.iter().rposition(|scope| scope.label == label).expect("labels are in scope")
    }

    /// How many exits to the end of a block have been emitted.
    pub(super) fn exit_count(&self, label: Label) -> usize {
        self.scopes[self.scope_index(label)].exits.len()
    }

    fn exit(&mut self, label: Label, result: Value) {
        let index = self.scope_index(label);
        let decided = self.scopes[index].condition.and_then(|condition| {
            Some((condition, self.ir.decided(condition).constant()?.bits() != 0))
        });
        let edge = self.ir.exit(label);
        self.record_exit(index, edge, result, decided);
    }

    /// Leaves a block, with no value, unless `ok`.
    pub(crate) fn exit_unless(&mut self, ok: Operand, label: Label) -> Flow<()> {
        let ok = self.ir.decided(ok);
        match ok.constant() {
            Some(constant) if constant.bits() != 0 => return Ok(()),
            Some(_) => return Err(Stop::Exit(label, Value::unit())),
            None => {}
        }
        // An `if` is two blocks: this exit leaves the inner, and each branch then the outer.
        let index = self.scope_index(label);
        for scope in &mut self.scopes[index.saturating_sub(1)..=index] {
            if scope.exits.is_empty() {
                scope.condition = Some(ok);
            }
        }
        let edge = self.ir.exit_unless(ok, label);
        self.record_exit(index, edge, Value::unit(), Some((ok, false)));
        Ok(())
    }

    fn record_exit(
        &mut self,
        index: usize,
        edge: Edge,
        result: Value,
        decided: Option<(Operand, bool)>,
    ) {
        let first = self.scopes[index].first_variable;
        let ids = self.scopes[index..].iter().flat_map(|scope| scope.entry_values.range(..first));
        let mut written: HashMap<_, _> =
            ids.map(|(&id, _)| (id, self.variables[id].value.clone())).collect();
        // A variable outlives the block if the result or an outer variable refers to it, as when a
        // closure has moved it or rustc has made it a constant.
        let mut roots = self.roots(&result);
        for &id in self.holders.iter().filter(|&&id| id < first) {
            roots.extend(self.roots(&self.variables[id].value));
        }
        while let Some(root) = roots.pop() {
            if let Root::Variable(id) = root
                && id >= first
                && !self.variables[id].is_constant
                && written.insert(id, self.variables[id].value.clone()).is_none()
            {
                roots.extend(self.roots(&self.variables[id].value));
            }
        }
        self.scopes[index].exits.push(Exit { edge, written, result, decided });
    }

    /// Closes the innermost block, and makes one state of those at its exits.
    fn merge_exits(&mut self) -> Flow {
        let Scope { mut exits, mut entry_values, .. } = self.leave();
        for &id in exits.iter().flat_map(|exit| exit.written.keys()) {
            entry_values.entry(id).or_insert(Value::Uninit);
        }
        let visible = self.ir.close();
        let is_visible = |x: Operand| x.value().is_some_and(|value| visible.follows(value));
        let decided: Vec<_> =
            exits.iter().map(|exit| exit.decided.filter(|&(x, _)| is_visible(x))).collect();
        let condition = match decided[..] {
            [Some((a, taken)), Some((b, other))] if a == b && taken != other => {
                exits.swap(0, usize::from(other));
                Some(a)
            }
            _ => None,
        };

        let setting = Join { name: "result", visible, condition, column: None };
        for (&id, entry) in &entry_values {
            let values = exits.iter().map(|exit| exit.written.get(&id).unwrap_or(entry));
            let name = self.variables[id].name;
            let form = self.merge(Join { name, ..setting }, &exits, &values.collect::<Vec<_>>())?;
            self.variables[id].value = form;
        }
        let results: Vec<_> = exits.iter().map(|exit| &exit.result).collect();
        let form = self.merge(setting, &exits, &results)?;
        // Only now: the stores above sit on paths where less is known.
        if let [Some((condition, holds))] = decided[..] {
            self.ir.assume(condition, holds);
        }
        Ok(self.load(&form))
    }

    fn merge(&mut self, setting: Join, exits: &[Exit], values: &[&Value]) -> Flow {
        let second = values.get(1).unwrap_or(&values[0]);
        let mut form = self.join(setting, values[0], second)?;
        for value in values.iter().skip(2) {
            form = self.join(setting, &form, value)?;
        }
        for (exit, value) in exits.iter().zip(values) {
            self.ir.on_edge(exit.edge, |ir| conform(ir, &form, value, ir.address(0)));
        }
        Ok(form)
    }

    pub(super) fn join(&mut self, setting: Join, a: &Value, b: &Value) -> Flow {
        setting.join(&mut self.ir, a, b).or_else(|message| self.refuse(message))
    }

    /// `if condition { then } else { otherwise }`
    pub(crate) fn branch(
        &mut self,
        test: impl FnOnce(&mut Self, Label) -> Flow<()>,
        then: impl FnOnce(&mut Self) -> Flow,
        otherwise: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        self.block(|cx, done| {
            cx.block(|cx, failed| {
                test(cx, failed)?;
                Err(Stop::Exit(done, then(cx)?))
            })?;
            otherwise(cx)
        })
    }
}
