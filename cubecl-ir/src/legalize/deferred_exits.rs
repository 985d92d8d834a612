//! Exits that are taken in stages: the first sets a flag, which later ones test.

use crate::rewrite::Rewriter;
use crate::{DType, Inst, Label, MemoryId, Op, Region, walk};

/// The flag of each such exit, in the order that they were met.
#[derive(Default)]
pub(super) struct ExitFlags(pub Vec<(Op, MemoryId)>);

impl ExitFlags {
    pub fn find(&self, exit: &Op) -> Option<MemoryId> {
        self.0.iter().find(|(known, _)| known == exit).map(|&(_, flag)| flag)
    }

    pub fn of(&mut self, out: &mut Rewriter<'_>, exit: &Op) -> MemoryId {
        if let Some(flag) = self.find(exit) {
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
        leave_block(out, label, body, exits, &mut |out, exit| {
            let flag = flags.of(out, exit);
            out.set(flag, true);
        });
        flags
    }
}

/// Writes instructions as a block. In place of each of these exits, a unit does `note` and leaves it.
pub(super) fn leave_block(
    out: &mut Rewriter<'_>,
    label: Label,
    body: Region,
    exits: &[Op],
    note: &mut dyn FnMut(&mut Rewriter<'_>, &Op),
) {
    let body = out.region(|out| {
        out.expand(body, &mut |out, inst| {
            if !exits.contains(&inst.op) {
                return out.push(inst);
            }
            note(out, &inst.op);
            out.effect(Op::Break(label), &[]);
        });
    });
    out.effect(Op::Block(label, body), &[]);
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
