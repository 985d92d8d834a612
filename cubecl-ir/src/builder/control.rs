//! Blocks, loops and the exits from them.

use super::Builder;
use crate::{Inst, Label, Op, Operand, Region, Value};

/// A moment in the building of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Checkpoint {
    insts: usize,
    facts: usize,
    values: u32,
}

impl Checkpoint {
    /// Whether a value was defined before this moment.
    pub fn follows(self, value: Value) -> bool {
        value.0 < self.values
    }
}

/// One exit from a block or loop. See [`Builder::on_edge`].
#[derive(Clone, Copy, Debug)]
pub struct Edge(u32);

/// A block or loop that is being built.
pub(super) struct Open {
    label: Label,
    is_loop: bool,
    /// Where its region starts. A block starts no earlier than its first exit, so that the values
    /// computed before that stay visible after it, and one without exits leaves no trace.
    start: Option<Checkpoint>,
}

impl Builder {
    /// The present moment.
    pub fn checkpoint(&self) -> Checkpoint {
        let values = self.kernel.values.len() as u32;
        Checkpoint { insts: self.insts.len(), facts: self.facts.len(), values }
    }

    /// Drops all that was built since a checkpoint. The constructs open then must still be open.
    pub fn roll_back(&mut self, to: Checkpoint) {
        self.insts.truncate(to.insts);
        self.facts.truncate(to.facts);
        for open in self.open.iter_mut().filter(|open| !open.is_loop) {
            open.start = open.start.filter(|start| start.insts < to.insts);
        }
    }

    /// Starts a block.
    pub fn open_block(&mut self) -> Label {
        let label = self.kernel.new_label();
        self.open.push(Open { label, is_loop: false, start: None });
        label
    }

    /// Starts a loop.
    pub fn open_loop(&mut self) -> Label {
        self.loops += 1;
        let label = self.kernel.new_label();
        self.open.push(Open { label, is_loop: true, start: Some(self.checkpoint()) });
        label
    }

    /// Promises that the innermost open loop ends.
    pub fn assume_loop_ends(&mut self) {
        let innermost = self.open.iter().rfind(|open| open.is_loop);
        self.kernel.finite_loops.extend(innermost.map(|open| open.label));
    }

    /// Ends the innermost block or loop. Values defined after the checkpoint that this returns are
    /// no longer visible.
    pub fn close(&mut self) -> Checkpoint {
        let Some(Open { label, is_loop, start: Some(start) }) = self.open.pop() else {
            return self.checkpoint();
        };
        let body = self.nest(start);
        let location = body.first().map_or(self.location, |first| first.location);
        let op = if is_loop { Op::Loop(label, body) } else { Op::Block(label, body) };
        self.insts.push(Inst::new(op, &[], location));
        start
    }

    /// Ends the innermost loop as straight code, because its body never reaches its end. Nothing
    /// may have left it through its own label.
    pub fn dissolve_loop(&mut self) {
        self.open.pop();
    }

    /// Takes out the instructions since `start`, to become the region of a new one.
    fn nest(&mut self, start: Checkpoint) -> Region {
        for open in &mut self.open {
            open.start = open
                .start
                .map(|own| if own.insts >= start.insts && !open.is_loop { start } else { own });
        }
        self.facts.truncate(start.facts);
        self.insts.split_off(start.insts)
    }

    /// Leaves an open block or loop. The caller must close a construct next.
    pub fn exit(&mut self, label: Label) -> Edge {
        let (edge, inst) = self.new_edge(label);
        self.insts.push(inst);
        edge
    }

    /// Leaves an open block or loop if `ok` is false. What follows may rely on `ok`.
    pub fn exit_unless(&mut self, ok: Operand, label: Label) -> Edge {
        let (edge, inst) = self.new_edge(label);
        self.emit(Op::If { then: Vec::new(), otherwise: vec![inst] }, &[ok], &[]);
        self.assume(ok, true);
        edge
    }

    fn new_edge(&mut self, label: Label) -> (Edge, Inst) {
        let now = self.checkpoint();
        if let Some(open) = self.open.iter_mut().rfind(|open| open.label == label) {
            open.start.get_or_insert(now);
        }
        let id = self.edges.len() as u32;
        self.edges.push(Vec::new());
        // Until `attach_edges`, the operand says which edge this is.
        (Edge(id), Inst::new(Op::Break(label), &[id.into()], self.location))
    }

    /// Adds instructions just before an exit, once its target is closed. They can use the values
    /// that were visible at the exit.
    pub fn on_edge<R>(&mut self, edge: Edge, build: impl FnOnce(&mut Self) -> R) -> R {
        let facts = self.facts.len();
        let open = core::mem::take(&mut self.open);
        core::mem::swap(&mut self.insts, &mut self.edges[edge.0 as usize]);
        let result = build(self);
        core::mem::swap(&mut self.insts, &mut self.edges[edge.0 as usize]);
        self.open = open;
        self.facts.truncate(facts);
        result
    }

    /// Builds an [`Op::If`].
    pub fn if_else(
        &mut self,
        condition: Operand,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let then = self.arm(condition, true, then);
        let otherwise = self.arm(condition, false, otherwise);
        self.emit(Op::If { then, otherwise }, &[condition], &[]);
    }

    fn arm(&mut self, condition: Operand, taken: bool, build: impl FnOnce(&mut Self)) -> Region {
        let start = self.checkpoint();
        self.assume(condition, taken);
        build(self);
        self.nest(start)
    }
}

/// Puts each edge's instructions in front of its exit.
pub(super) fn attach_edges(region: Region, edges: &mut [Region]) -> Region {
    let mut result = Vec::with_capacity(region.len());
    for mut inst in region {
        if let (Op::Break(_), Some(Operand::Constant(id))) = (&inst.op, inst.args.first()) {
            let before = core::mem::take(&mut edges[id.bits() as usize]);
            result.extend(attach_edges(before, edges));
            inst.args.clear();
        }
        for inner in inst.op.regions_mut() {
            *inner = attach_edges(core::mem::take(inner), edges);
        }
        result.push(inst);
    }
    result
}
