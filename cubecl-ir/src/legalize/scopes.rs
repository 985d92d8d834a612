//! Moves values into variables where a pass has put them in a region that ends before their last use.

use crate::rewrite::Rewriter;
use crate::{Inst, InstId, Kernel, MemoryId, Op, Operand, Region, Value, walk};

pub(super) fn repair(kernel: &mut Kernel) {
    let mut last_uses = vec![InstId(0); kernel.values.len()];
    walk(&kernel.body, &mut |inst| {
        inst.args
            .iter()
            .filter_map(|arg| arg.value())
            .for_each(|it| last_uses[it.index()] = inst.id);
    });
    let mut pass = Pass { variables: vec![None; last_uses.len()], last_uses };
    Rewriter::run(kernel, |out, body| _ = pass.region(out, body));
}

struct Pass {
    last_uses: Vec<InstId>,
    variables: Vec<Option<MemoryId>>,
}

impl Pass {
    /// Gives the values that are used after the region.
    fn region(&mut self, out: &mut Rewriter<'_>, region: Region) -> Vec<Value> {
        let (end, mut escaping) = (region.last().map(Inst::last_id), Vec::new());
        for mut inst in region {
            let mut from_inside = Vec::new();
            out.inside(&mut inst, |out, inner| from_inside.extend(self.region(out, inner)));
            out.location = inst.location;
            for value in from_inside {
                match self.variables[value.index()] {
                    // The variable starts here, so that no loop carries it from turn to turn.
                    Some(variable) if Some(self.last_uses[value.index()]) <= end => {
                        out.effect(Op::Discard(variable), &[]);
                    }
                    _ => escaping.push(value),
                }
            }
            for arg in &mut inst.args {
                if let Some(variable) = arg.value().and_then(|value| self.variables[value.index()])
                {
                    *arg = out.get(variable);
                }
            }
            let results = inst.results.clone();
            out.push(inst);
            for value in results.into_iter().filter(|it| Some(self.last_uses[it.index()]) > end) {
                let name = out.kernel.values[value.index()].name.take();
                let variable = out.variable(name.unwrap_or("v"), out.kernel[value].ty);
                out.set(variable, Operand::Value(value));
                self.variables[value.index()] = Some(variable);
                escaping.push(value);
            }
        }
        escaping
    }
}
