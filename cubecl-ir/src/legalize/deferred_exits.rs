//! Exits that are taken in stages: the first sets a flag, which later ones test.

use crate::rewrite::Rewriter;
use crate::{DType, Inst, Label, MemoryId, Op, Region, walk};

/// The flag of each such exit, in the order that they were met.
#[derive(Default)]
pub(super) struct ExitFlags(pub Vec<(Op, MemoryId)>);

impl ExitFlags {
    pub fn of(&mut self, out: &mut Rewriter<'_>, exit: &Op) -> MemoryId {
        if let Some(&(_, flag)) = self.0.iter().find(|(known, _)| known == exit) {
            return flag;
        }
        let name = match exit {
            Op::Break(_) => "breaking",
            Op::Continue(_) => "continuing",
            _ => "returning",
        };
        let flag = out.variable(name, DType::Bool);
        self.0.push((exit.clone(), flag));
        flag
    }

    /// Writes instructions as a block, which is left in place of each of these exits. The caller is
    /// to take them after it.
    pub fn defer(out: &mut Rewriter<'_>, label: Label, body: Region, exits: &[Op]) -> Self {
        let mut flags = Self::default();
        for exit in exits {
            let flag = flags.of(out, exit);
            out.set(flag, false);
        }
        let body = out.region(|out| {
            out.expand(body, &mut |out, inst| {
                if !exits.contains(&inst.op) {
                    return out.push(inst);
                }
                let flag = flags.of(out, &inst.op);
                out.set(flag, true);
                out.effect(Op::Break(label), &[]);
            });
        });
        out.effect(Op::Block(label, body), &[]);
        flags
    }
}

/// The distinct exits that leave some instructions.
pub(super) fn exits_from(region: &[Inst]) -> Vec<Op> {
    let (mut own, mut exits) = (hashbrown::HashSet::new(), Vec::new());
    walk(region, &mut |inst| match &inst.op {
        Op::Block(label, _) | Op::Loop(label, _) => _ = own.insert(*label),
        op if op.is_exit()
            && op.target().is_none_or(|to| !own.contains(&to))
            && !exits.contains(op) =>
        {
            exits.push(op.clone());
        }
        _ => {}
    });
    exits
}
