//! Where locals live, and which values a loop changes.

use hashbrown::HashSet;

use crate::{Effect, Inst, InstId, Kernel, Matrix, Op, Operand, Space, Value, walk};

/// For each memory, the instruction at which it can be declared: a `Discard`, or a `Store` to a
/// variable, that comes before every other access and in whose region they all are.
pub(crate) fn declarations(kernel: &Kernel) -> Vec<Option<InstId>> {
    #[derive(Clone, Copy)]
    enum State {
        Unused,
        /// The declaration, and the last instruction of its region.
        Declared(InstId, InstId),
        Undeclared,
    }
    fn visit(kernel: &Kernel, region: &[Inst], states: &mut [State]) {
        let Some(end) = region.last().map(Inst::last_id) else { return };
        for inst in region {
            for id in inst.op.memories() {
                let replaces_all = match inst.op {
                    Op::Store(_) => kernel[id].is_variable(),
                    _ => matches!(inst.op, Op::Discard(_)),
                };
                states[id.index()] = match states[id.index()] {
                    State::Unused if replaces_all => State::Declared(inst.id, end),
                    declared @ State::Declared(_, last) if inst.id <= last => declared,
                    _ => State::Undeclared,
                };
            }
            inst.op.regions().for_each(|inner| visit(kernel, inner, states));
        }
    }
    let mut states = vec![State::Unused; kernel.memories.len()];
    visit(kernel, &kernel.body, &mut states);
    let declaration = |state| if let State::Declared(at, _) = state { Some(at) } else { None };
    states.into_iter().map(declaration).collect()
}

impl Kernel {
    /// For each memory, whether it is accessed other than by constant indices within its bounds. A
    /// local that is not can be kept in registers.
    pub fn indexed_at_run_time(&self) -> Vec<bool> {
        let mut indexed = vec![false; self.memories.len()];
        walk(&self.body, &mut |inst| match inst.op {
            Op::Load(id) | Op::Store(id) => {
                let width = inst.results.len().max(inst.args.len() - 1) as u64;
                let lines = u64::from(self[id].static_len().unwrap_or(0)) / width;
                indexed[id.index()] |= inst.args[0].constant().is_none_or(|at| at.bits() >= lines);
            }
            Op::Matrix(Matrix::WarpgroupMultiply { sums, .. }) => indexed[sums.index()] = true,
            _ => {}
        });
        indexed
    }
}

/// The values that may differ from one turn of a loop to the next.
pub(crate) struct Invariance {
    varying: HashSet<Value>,
}

impl Invariance {
    pub fn new(kernel: &Kernel, body: &[Inst]) -> Self {
        let mut written = HashSet::new();
        walk(body, &mut |inst| {
            written.extend(inst.op.memories().filter(|_| inst.op.effect() != Effect::Load));
        });
        let mut this = Self { varying: HashSet::new() };
        walk(body, &mut |inst| {
            let repeats = match inst.op {
                Op::Load(id) => {
                    matches!(kernel[id].space, Space::Local { .. }) && !written.contains(&id)
                }
                _ => inst.op.is_pure(),
            };
            if !repeats || !inst.args.iter().all(|&arg| this.is_invariant(arg)) {
                this.varying.extend(&inst.results);
            }
        });
        this
    }

    pub fn is_invariant(&self, operand: Operand) -> bool {
        operand.value().is_none_or(|value| !self.varying.contains(&value))
    }
}
