//! Keeps control flow from nesting deeper than WGSL and its drivers allow.
//!
//! A long `else if` chain or an unrolled loop can exceed that. So can a row of checks, since Mesa nests
//! all that follows a conditional exit in an `else`. The outer branches and blocks of such a nest are
//! cut into *pieces* that follow each other, each under `if step == n`. A piece ends by setting `step`
//! to a later one.

use super::deferred_exits::exits_from;
use super::scopes;
use crate::rewrite::Rewriter;
use crate::{Compare, Inst, Kernel, Label, MemoryId, Op, Operand, Region};

/// Half of WGSL's limit, which leaves room for nested loops and for what the printer adds. Mesa's
/// software driver stops counting at 80, and gives wrong results from there.
const MAX_DEPTH: usize = 64;
/// The `if` and the block around a piece.
const PIECE_DEPTH: usize = 2;

/// `exits_nest` says that what follows a conditional exit counts as one level deeper.
pub(super) fn limit(kernel: &mut Kernel, exits_nest: bool) {
    let measure = Measure { exits_nest };
    if measure.is_too_deep(&kernel.body, 0) {
        Rewriter::run(kernel, |out, body| limit_region(out, measure, body, 0));
        scopes::repair(kernel);
    }
}

#[derive(Clone, Copy)]
struct Measure {
    exits_nest: bool,
}

impl Measure {
    /// By how many levels an instruction deepens those that follow it.
    fn levels_after(self, inst: &Inst) -> usize {
        let may_nest = self.exits_nest && inst.op.regions().next().is_some();
        usize::from(may_nest && !exits_from(core::slice::from_ref(inst)).is_empty())
    }

    fn is_too_deep(self, region: &[Inst], mut depth: usize) -> bool {
        for inst in region {
            if self.is_too_deep_inside(inst, depth) {
                return true;
            }
            depth += self.levels_after(inst);
        }
        false
    }

    fn is_too_deep_inside(self, inst: &Inst, depth: usize) -> bool {
        inst.op.regions().any(|inner| depth >= MAX_DEPTH || self.is_too_deep(inner, depth + 1))
    }
}

fn limit_region(out: &mut Rewriter<'_>, measure: Measure, region: Region, mut depth: usize) {
    let from_exits: usize = region.iter().map(|inst| measure.levels_after(inst)).sum();
    if from_exits > PIECE_DEPTH && measure.is_too_deep(&region, depth) {
        return Chain::cut(out, measure, region, depth + PIECE_DEPTH);
    }
    for mut inst in region {
        let levels = measure.levels_after(&inst);
        if !measure.is_too_deep_inside(&inst, depth) {
            out.push(inst);
        } else if matches!(inst.op, Op::Loop(..)) {
            out.inside(&mut inst, |out, body| limit_region(out, measure, body, depth + 1));
            out.push(inst);
        } else {
            Chain::cut(out, measure, vec![inst], depth + PIECE_DEPTH);
        }
        depth += levels;
    }
}

/// The pieces of one nest. The rewriter's current region is the piece that is being filled.
struct Chain {
    measure: Measure,
    /// The depth at the start of a piece, and the levels that the current one's exits have added.
    depth: usize,
    from_exits: usize,
    step: MemoryId,
    /// The finished pieces. The number of each label is its step.
    pieces: Vec<(Label, Region)>,
    current: Label,
    /// Each exit from the nest or from a block that was cut, with the step that takes its place.
    exits: hashbrown::HashMap<Op, Label>,
}

impl Chain {
    fn cut(out: &mut Rewriter<'_>, measure: Measure, region: Region, depth: usize) {
        let current = out.kernel.new_label();
        let step = out.variable_from("step", current.0);
        let outward = exits_from(&region).into_iter().map(|exit| (exit, out.kernel.new_label()));
        let outward = Vec::from_iter(outward);
        let (pieces, exits) = (Vec::new(), outward.iter().cloned().collect());
        let mut chain = Self { measure, depth, from_exits: 0, step, pieces, current, exits };
        let last = out.region(|out| chain.append(out, region));
        let pieces = chain.pieces.into_iter().chain([(chain.current, last)]);
        let blocks = pieces.map(|(label, body)| (Op::Block(label, body), label));
        for (op, label) in blocks.chain(outward) {
            let now = out.get(step);
            let is_due = out.compare(Compare::Eq, now, label.0);
            out.when(is_due, |out| out.effect(op, &[]));
        }
    }

    fn append(&mut self, out: &mut Rewriter<'_>, region: Region) {
        for inst in region {
            let depth = self.depth + self.from_exits;
            if self.from_exits > 0 && self.measure.is_too_deep_inside(&inst, depth) {
                let next = out.kernel.new_label();
                self.go_to(out, next.0.into());
                self.start(out, next);
            }
            let too_deep = self.measure.is_too_deep_inside(&inst, self.depth);
            match inst.op {
                Op::If { then, otherwise } if too_deep => {
                    let [first, second, after] = [(); 3].map(|()| out.kernel.new_label());
                    let next = out.select(inst.args[0], first.0.into(), second.0.into());
                    self.go_to(out, next);
                    for (label, arm) in [(first, then), (second, otherwise)] {
                        self.start(out, label);
                        self.append(out, arm);
                        self.go_to(out, after.0.into());
                    }
                    self.start(out, after);
                }
                Op::Block(label, body) if too_deep => {
                    let after = out.kernel.new_label();
                    self.exits.insert(Op::Break(label), after);
                    self.append(out, body);
                    self.go_to(out, after.0.into());
                    self.start(out, after);
                }
                _ => self.keep(out, inst),
            }
        }
    }

    fn keep(&mut self, out: &mut Rewriter<'_>, inst: Inst) {
        let levels = self.measure.levels_after(&inst);
        let region = out.region(|out| {
            out.expand(vec![inst], &mut |out, inst| {
                let step = inst.op.is_exit().then(|| self.exits.get(&inst.op)).flatten();
                let Some(step) = step else { return out.push(inst) };
                out.set(self.step, step.0);
                out.effect(Op::Break(self.current), &[]);
            });
        });
        limit_region(out, self.measure, region, self.depth + self.from_exits);
        self.from_exits += levels;
    }

    fn go_to(&self, out: &mut Rewriter<'_>, step: Operand) {
        if !out.has_exited() {
            out.set(self.step, step);
        }
    }

    fn start(&mut self, out: &mut Rewriter<'_>, next: Label) {
        self.pieces.push((core::mem::replace(&mut self.current, next), out.take()));
        self.from_exits = 0;
    }
}
