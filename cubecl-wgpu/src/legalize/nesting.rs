//! WGSL limits how deep braces nest, which a long `else if` chain or an unrolled loop can exceed.
//!
//! The outer branches and blocks of such a nest are cut into pieces that follow each other, each
//! under `if step == n`. A piece ends by setting `step` to a later one.

use cubecl_ir::{Compare, DType, Inst, Kernel, Label, Op, Operand, Region};

use super::{Variable, compute, effect, ends_with_exit, expand, when};

/// Half of WGSL's limit, which leaves room for nested loops and for what the printer adds.
const MAX_DEPTH: usize = 64;
/// The `if` and the block around a piece.
const PIECE_DEPTH: usize = 2;

pub(super) fn limit(kernel: &mut Kernel, region: Region, depth: usize) -> Region {
    let mut out = Vec::with_capacity(region.len());
    for mut inst in region {
        if is_too_deep(&inst, depth) {
            let Op::Loop(_, body) = &mut inst.op else {
                out.extend(Chain::cut(kernel, inst, depth + PIECE_DEPTH));
                continue;
            };
            *body = limit(kernel, core::mem::take(body), depth + 1);
        }
        out.push(inst);
    }
    out
}

fn is_too_deep(inst: &Inst, depth: usize) -> bool {
    inst.op
        .regions()
        .any(|inner| depth >= MAX_DEPTH || inner.iter().any(|inst| is_too_deep(inst, depth + 1)))
}

struct Chain<'a> {
    kernel: &'a mut Kernel,
    depth: usize,
    step: Variable,
    /// The finished pieces.
    out: Region,
    /// The piece being filled. The number of its label is its step.
    piece: (Label, Region),
    /// Each block that was cut, with the piece that follows it.
    blocks: Vec<(Label, Label)>,
}

impl Chain<'_> {
    fn cut(kernel: &mut Kernel, inst: Inst, depth: usize) -> Region {
        let (step, first) = (Variable::new(kernel, "step", DType::U32), kernel.new_label());
        let (out, piece) = (vec![step.set(first.0)], (first, Vec::new()));
        let mut chain = Chain { kernel, depth, step, out, piece, blocks: Vec::new() };
        chain.append(vec![inst]);
        chain.start(first);
        chain.out
    }

    fn append(&mut self, region: Region) {
        for inst in region {
            let too_deep = is_too_deep(&inst, self.depth);
            match inst.op {
                Op::If { then, otherwise } if too_deep => {
                    let [first, second, after] = [(); 3].map(|()| self.kernel.new_label());
                    let args = [inst.args[0], first.0.into(), second.0.into()];
                    let next =
                        compute(self.kernel, &mut self.piece.1, Op::Select, &args, DType::U32);
                    self.go_to(next);
                    for (label, arm) in [(first, then), (second, otherwise)] {
                        self.start(label);
                        self.append(arm);
                        self.go_to(after.0.into());
                    }
                    self.start(after);
                }
                Op::Block(label, body) if too_deep => {
                    let after = self.kernel.new_label();
                    self.blocks.push((label, after));
                    self.append(body);
                    self.go_to(after.0.into());
                    self.start(after);
                }
                _ => self.keep(inst),
            }
        }
    }

    fn keep(&mut self, inst: Inst) {
        let mut region = vec![inst];
        expand(&mut region, &mut |inst, out| match self
            .blocks
            .iter()
            .find(|(label, _)| inst.op == Op::Break(*label))
        {
            Some((_, after)) => {
                out.extend([self.step.set(after.0), effect(Op::Break(self.piece.0), &[])]);
            }
            None => out.push(inst),
        });
        self.piece.1.extend(limit(self.kernel, region, self.depth));
    }

    fn go_to(&mut self, step: Operand) {
        if !ends_with_exit(&self.piece.1) {
            self.piece.1.push(self.step.set(step));
        }
    }

    fn start(&mut self, next: Label) {
        let (label, body) = core::mem::replace(&mut self.piece, (next, Vec::new()));
        let args = [self.step.get(self.kernel, &mut self.out), label.0.into()];
        let due = compute(self.kernel, &mut self.out, Op::Compare(Compare::Eq), &args, DType::Bool);
        self.out.push(when(due, vec![effect(Op::Block(label, body), &[])]));
    }
}
