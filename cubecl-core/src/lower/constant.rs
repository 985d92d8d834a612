//! Constants behind references.
//!
//! Rust gives `&TABLE` and `&0` a lifetime without end, so their variables belong to no block or
//! loop. That is sound because they never change form: a run-time index reads them from tables.

use std::hash::{BuildHasher, Hash, Hasher};

use cubecl_ir::Operand;
use hashbrown::HashMap;

use super::merge::{counterpart, nested_index, variant_keys};
use super::place::Root;
use super::variable::{self, Variable, VariableId};
use super::{Flow, Kind, Lowerer, Pointer, Step, Value};

/// The variable of each constant, by a hash of its value.
pub(super) type Constants = HashMap<u64, Vec<VariableId>>;

const MAX_REFERENCE_DEPTH: u32 = 256;

fn hash(value: &Value, hasher: &mut impl Hasher) {
    value.constant().hash(hasher);
    value.parts().iter().for_each(|part| hash(part, hasher));
}

impl Lowerer {
    fn is_constant(&self, value: &Value) -> bool {
        match value {
            Value::Scalar(operand) => operand.constant().is_some(),
            Value::Node(kind, parts) => {
                let is_lasting =
                    |root| matches!(root, Root::Variable(id) if self.variables[id].is_constant);
                parts.iter().all(|part| self.is_constant(part))
                    && (*kind != Kind::Ref || self.roots(value).into_iter().all(is_lasting))
            }
            _ => false,
        }
    }

    /// A shared reference to a place. If that is a constant among the variables from `first_new` on,
    /// it leads to the kernel's one variable with that value.
    pub(super) fn shared_reference(
        &mut self,
        mut pointer: Pointer,
        first_new: VariableId,
    ) -> Value {
        for (_, place) in &mut pointer.targets {
            if let Root::Variable(id) = &mut place.root
                && *id >= first_new
                && self.is_constant(&self.variables[*id].value)
            {
                *id = self.intern(self.variables[*id].value.clone());
            }
        }
        self.reference(&pointer)
    }

    /// As [`Lowerer::borrow_value`], for a reference that nothing is written through.
    pub(crate) fn share_value(&mut self, value: Value) -> Value {
        let (first_new, pointer) = (self.variables.next_id(), self.temporary(value));
        self.shared_reference(pointer, first_new)
    }

    /// A reference to a constant of the host's, which `convert` gives.
    pub(crate) fn share_from_host(&mut self, convert: &dyn Fn(&mut Self) -> Flow) -> Flow {
        if self.host_references == MAX_REFERENCE_DEPTH {
            return self.refuse(format!(
                "the references of this constant go round in a cycle, or more than \
                 {MAX_REFERENCE_DEPTH} deep; use an array and indices"
            ));
        }
        self.host_references += 1;
        let value = convert(self);
        self.host_references -= 1;
        Ok(self.share_value(value?))
    }

    fn intern(&mut self, value: Value) -> VariableId {
        let mut hasher = self.constants.hasher().build_hasher();
        hash(&value, &mut hasher);
        let key = hasher.finish();
        let alike = self.constants.entry(key).or_default();
        let known = alike.iter().copied().find(|&id| self.variables[id].value == value);
        known.unwrap_or_else(|| {
            let id = self.variables.add(Variable { value, name: "table", key, is_constant: true });
            alike.push(id);
            id
        })
    }

    pub(super) fn read_constant(&mut self, value: &Value, path: &[Step]) -> Flow {
        let (mut candidates, mut at) = (vec![value], self.ir.address(0));
        for &step in path {
            let steps = match step {
                Step::Index(index @ Operand::Value(_)) => {
                    let len = candidates.iter().map(|array| array.parts().len()).max().unwrap_or(0);
                    at = nested_index(&mut self.ir, at, len, index);
                    Vec::from_iter((0..len as u64).map(|index| Step::Index(self.ir.address(index))))
                }
                _ => vec![step],
            };
            let parts = candidates
                .iter()
                .flat_map(|value| steps.iter().map(|&step| variable::peek(value, &[step])));
            candidates = parts.collect();
        }
        self.gather(&candidates, at)
    }

    /// `candidates[index]`, with a table for each scalar.
    fn gather(&mut self, candidates: &[&Value], index: Operand) -> Flow {
        let Some(&model) = candidates.iter().max_by_key(|candidate| variable::rank(candidate))
        else {
            return Ok(Value::Absent);
        };
        let present = candidates.iter().filter(|candidate| ***candidate != Value::Absent);
        if present.clone().all(|candidate| *candidate == model) {
            return Ok(model.clone());
        }
        let Value::Node(kind, parts) = model else {
            // No index leads to what is absent, so any scalar can stand there.
            let filled =
                candidates.iter().map(|&own| if *own == Value::Absent { model } else { own });
            let scalars = filled.map(|scalar| self.scalar(scalar)).collect::<Flow<Vec<_>>>()?;
            return self.pick("table", &scalars, index).map(Value::Scalar);
        };
        let is_unlike =
            |line: &&Value| line.kind() == Some(&Kind::Line) && line.parts().len() != parts.len();
        if present.clone().any(is_unlike) {
            return self.refuse("the lines of this table differ in width");
        }
        let mut parts = parts.to_vec();
        for candidate in present {
            let missing = variant_keys(candidate)
                .filter(|&key| !parts.iter().any(|part| part.kind() == Some(&Kind::Variant(key))));
            parts.extend(
                Vec::from_iter(missing)
                    .into_iter()
                    .filter_map(|key| candidate.variant(key))
                    .cloned(),
            );
        }
        let gathered = parts.iter().enumerate().map(|(position, part)| {
            let column = candidates.iter().map(|candidate| counterpart(part, position, candidate));
            self.gather(&Vec::from_iter(column), index)
        });
        Ok(Value::node(kind.clone(), gathered.collect::<Flow<_>>()?))
    }
}
