//! What NVIDIA's assembler needs around a warpgroup's products, and the waits at barriers in memory.

use super::panics::{abort, expand_check};
use crate::analysis::{Invariance, may_hold_before};
use crate::rewrite::Rewriter;
use crate::{Barrier, DType, Inst, Kernel, Matrix, Op, Region, holds};

pub(super) fn protect(kernel: &mut Kernel) {
    let stops = |op: &Op| matches!(op, Op::Check(_) | Op::Abort);
    if holds(&kernel.body, stops)
        && holds(&kernel.body, |op| matches!(op, Op::Barrier(..) | Op::Matrix(_)))
    {
        drain_before_stopping(kernel);
    }
    if holds(&kernel.body, takes_registers) {
        Rewriter::run(kernel, |out, body| pin_operands(out, body, None));
    }
}

/// If a unit could stop while a product runs, the assembler would wait after every product instead.
/// This also lets each wait give up, as what it waits for may never come after a panic.
fn drain_before_stopping(kernel: &mut Kernel) {
    let has_multiplied = may_hold_before(kernel, &|inst, has| {
        has || matches!(inst.op, Op::Matrix(Matrix::WarpgroupMultiply { .. }))
    });
    let drain_and_abort = |out: &mut Rewriter<'_>| {
        out.effect(Op::Matrix(Matrix::WarpgroupWait(0)), &[]);
        abort(out);
    };
    Rewriter::each(kernel, &mut |out, inst| match (&inst.op, has_multiplied[inst.id.index()]) {
        (&Op::Barrier(Barrier::Wait, id), drains) => {
            out.effect(Op::Barrier(Barrier::WaitOrAbort { drains }, id), &inst.args);
        }
        (Op::Abort, true) => drain_and_abort(out),
        (_, true) => expand_check(out, inst, &drain_and_abort),
        (_, false) => out.push(inst),
    });
}

fn takes_registers(op: &Op) -> bool {
    matches!(op, Op::Matrix(Matrix::WarpgroupMultiply { a: None, .. }))
}

/// Pins each operand in registers before the fence of its product. A compiler would compute it after
/// that, and the assembler would add fences of its own.
fn pin_operands(out: &mut Rewriter<'_>, mut region: Region, in_loop: Option<&Invariance>) {
    let is_fence = |inst: &Inst| inst.op == Op::Matrix(Matrix::WarpgroupFence);
    for run in region.chunk_by_mut(|_, next| !is_fence(next)) {
        let late =
            hashbrown::HashSet::<_>::from_iter(run.iter().flat_map(|inst| inst.results.clone()));
        let starts_with_fence = is_fence(&run[0]);
        for product in run.iter_mut().filter(|inst| starts_with_fence && takes_registers(&inst.op))
        {
            out.location = product.location;
            for word in &mut product.args[1..5] {
                if word.value().is_none_or(|value| !late.contains(&value)) {
                    let is_invariant = in_loop.is_some_and(|turns| turns.is_invariant(*word));
                    *word =
                        out.compute(Op::Matrix(Matrix::Pin { is_invariant }), &[*word], DType::U32);
                }
            }
        }
        for inst in run {
            let mut inst = core::mem::replace(inst, Inst::new(Op::Return, &[], inst.location));
            let own = match &inst.op {
                Op::Loop(_, body) => Some(Invariance::new(out.kernel, body)),
                _ => None,
            };
            out.inside(&mut inst, |out, inner| pin_operands(out, inner, own.as_ref().or(in_loop)));
            out.push(inst);
        }
    }
}
