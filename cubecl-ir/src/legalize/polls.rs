//! Decisions about a barrier that may never be reached.
//!
//! The rule of barriers makes a cube agree on a decision only if one way is sure to reach a barrier.
//! Units may differ on entering `for _ in 0..n { sync_cube() }` as long as `n` is zero, and a vote that
//! a later pass puts there would then miss some. So the cube is *polled* first. If it has split, no
//! barrier can follow until it meets again, and the units run a copy of the code that has none.

use super::deferred_exits::exits_from;
use super::mailbox::{Mailbox, Subject, Word};
use crate::rewrite::Rewriter;
use crate::{Compare, DType, Inst, MemoryId, Op, Operand, Region, Sync, walk_mut};

pub(super) const MISSED_BARRIER: &str =
    "the units of this cube differ on whether to reach a barrier";

/// Whether every path through these instructions meets a barrier before it leaves them.
pub(super) fn reaches_barrier<'a>(insts: impl IntoIterator<Item = &'a Inst>) -> bool {
    for inst in insts {
        let mut regions = inst.op.regions().peekable();
        if inst.op.is_barrier() || regions.peek().is_some() && regions.all(reaches_barrier) {
            return true;
        }
        if !exits_from(core::slice::from_ref(inst)).is_empty() {
            break;
        }
    }
    false
}

/// A copy of a region for a cube that has split. It panics in place of each barrier.
pub(super) fn without_barriers(out: &mut Rewriter<'_>, region: &[Inst]) -> Region {
    let mut copy = out.copy(region);
    walk_mut(&mut copy, &mut |inst| {
        if inst.op.is_barrier() {
            out.location = inst.location;
            *inst =
                Inst::new(Op::Check(out.message(MISSED_BARRIER)), &[false.into()], inst.location);
        }
    });
    copy
}

/// Counts the units that answer yes. The count only grows, so nothing has to clear it.
#[derive(Clone, Copy)]
pub(super) struct Poll {
    count: Word,
    /// The count after the previous poll.
    before: MemoryId,
}

impl Poll {
    pub fn new(out: &mut Rewriter<'_>, mailbox: &Mailbox) -> Self {
        Self { count: mailbox.word(out, Subject::Poll), before: out.variable("polled", DType::U32) }
    }

    /// Writes what must come first in a kernel that polls.
    pub fn prologue(self, out: &mut Rewriter<'_>) {
        out.set(self.before, 0);
        self.count.store(out, 0);
        out.effect(Op::Sync(Sync::Cube), &[]);
    }

    /// Whether a condition holds in any unit of the cube.
    pub fn any(self, out: &mut Rewriter<'_>, condition: Operand) -> Operand {
        out.when(condition, |out| self.count.increment(out));
        let (count, before) = (self.count.load_together(out), out.get(self.before));
        out.set(self.before, count);
        out.compare(Compare::Ne, count, before)
    }
}
