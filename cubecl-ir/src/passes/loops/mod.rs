//! Loops that may never end.
//!
//! In Rust, what follows an endless loop never runs, and a bounds check may rely on that. Vendors'
//! compilers assume that every loop without a side effect ends: they delete it, or move what
//! follows in front of it.

mod copy;
mod termination;
mod turn;

use hashbrown::HashSet;
use termination::Termination;
use turn::{Change, Turn};

use crate::{
    Binary, Compare, Constant, DType, Inst, Kernel, Label, Memory, Message, MessageId, Op, Operand,
    Piece, Region, Space, holds,
};

/// Panics where a loop would repeat a turn that changed nothing.
pub fn panic_in_idle_loops(kernel: &mut Kernel) {
    let acts = |op: &Op| {
        let steers = op.is_exit() || op.regions().next().is_some();
        !(steers || op.is_pure() || matches!(op, Op::Load(_) | Op::Check(_) | Op::Discard(_)))
    };
    rewrite_loops(kernel, &mut |kernel, inst, _| {
        let (Op::Loop(label, body), location) = (&mut inst.op, inst.location) else { return };
        if Turn::of(*label, body, &acts).is_some_and(|turn| turn.change == Change::None) {
            let pieces = vec![Piece::Text("this loop never ends: a turn changes nothing".into())];
            let check = Op::Check(MessageId(kernel.messages.len() as u32));
            kernel.messages.push(Message { pieces, args: Vec::new(), location });
            let panic = Inst::new(check, &[false.into()], location);
            before_next_turn(*label, body, &mut || vec![panic.clone()]);
        }
    });
}

/// Gives a side effect to each loop that is not known to end, which keeps compilers from assuming
/// that it does. `effect` makes one that changes nothing, and it runs once in 2³² turns.
pub fn keep_endless_loops(kernel: &mut Kernel, effect: &mut dyn FnMut(&mut Kernel) -> Inst) {
    let finite: HashSet<Label> = kernel.finite_loops.iter().copied().collect();
    rewrite_loops(kernel, &mut |kernel, inst, before| {
        let (Op::Loop(label, body), location) = (&inst.op, inst.location) else { return };
        if finite.contains(label) {
            return;
        }
        let may_not_end = Termination::new(kernel, body, before, location).may_not_end(*label);
        if may_not_end == false.into() {
            return;
        }
        if let Some(value) = may_not_end.value() {
            kernel.values[value.index()].name = Some("may_not_end");
        }
        if may_not_end == true.into() || holds(body, prevents_copying) {
            return count_turns(kernel, inst, before, may_not_end, effect);
        }
        // A compiler does not unroll a loop with a side effect, so the usual case gets its own.
        let (mut then, mut counted) = (Vec::new(), copy::copy(kernel, inst));
        count_turns(kernel, &mut counted, &mut then, true.into(), effect);
        then.push(counted);
        let otherwise = vec![inst.clone()];
        *inst = Inst::new(Op::If { then, otherwise }, &[may_not_end], location);
    });
}

/// Units that work together must not be in different copies of a loop, and copies within copies
/// would multiply.
fn prevents_copying(op: &Op) -> bool {
    let steers = op.is_exit() || matches!(op, Op::If { .. } | Op::Block(..));
    let accesses = matches!(op, Op::Load(_) | Op::Store(_) | Op::Discard(_) | Op::Atomic(..));
    !(op.is_pure() || steers || accesses || matches!(op, Op::Check(_) | Op::Print(_)))
}

/// Makes a loop count its turns if `condition` holds, and run `effect` when the count wraps.
fn count_turns(
    kernel: &mut Kernel,
    inst: &mut Inst,
    before: &mut Region,
    condition: Operand,
    effect: &mut dyn FnMut(&mut Kernel) -> Inst,
) {
    let (Op::Loop(label, body), location) = (&mut inst.op, inst.location) else { return };
    let space = Space::Local { len: 1, uninit: false };
    let turns = Memory { name: "turns".into(), ty: DType::U32, space, atomic: false };
    let (turns, first) = (kernel.new_memory(turns), Constant::from_bits(kernel.address, 0).into());
    let set = |value| Inst::new(Op::Store(turns), &[first, value], location);
    let when =
        |condition, then| Inst::new(Op::If { then, otherwise: Vec::new() }, &[condition], location);
    before.push(set(0.into()));
    before_next_turn(*label, body, &mut || {
        let mut count = Vec::new();
        let mut compute = |op, args: &[_], ty| {
            let (mut inst, result) = (Inst::new(op, args, location), kernel.new_value(ty));
            inst.results.push(result);
            count.push(inst);
            result.into()
        };
        let turn = compute(Op::Load(turns), &[first], DType::U32);
        let next = compute(Op::Binary(Binary::Add), &[turn, 1.into()], DType::U32);
        let wraps = compute(Op::Compare(Compare::Eq), &[turn, u32::MAX.into()], DType::Bool);
        count.extend([when(wraps, vec![Inst { location, ..effect(kernel) }]), set(next)]);
        if condition == true.into() { count } else { vec![when(condition, count)] }
    });
}

/// Calls `rewrite` on each loop, inner ones first, with the instructions that precede it.
fn rewrite_loops(
    kernel: &mut Kernel,
    rewrite: &mut dyn FnMut(&mut Kernel, &mut Inst, &mut Region),
) {
    fn visit(
        kernel: &mut Kernel,
        region: &mut Region,
        rewrite: &mut dyn FnMut(&mut Kernel, &mut Inst, &mut Region),
    ) {
        for mut inst in core::mem::take(region) {
            inst.op.regions_mut().for_each(|inner| visit(kernel, inner, rewrite));
            if matches!(inst.op, Op::Loop(..)) {
                rewrite(kernel, &mut inst, region);
            }
            region.push(inst);
        }
    }
    let mut body = core::mem::take(&mut kernel.body);
    visit(kernel, &mut body, rewrite);
    kernel.body = body;
}

/// Inserts instructions wherever a loop starts another turn.
fn before_next_turn(label: Label, body: &mut Region, make: &mut dyn FnMut() -> Region) {
    fn visit(label: Label, region: &mut Region, make: &mut dyn FnMut() -> Region) {
        for inst in region.iter_mut() {
            inst.op.regions_mut().for_each(|inner| visit(label, inner, make));
        }
        if let Some(exit) = region.pop_if(|last| last.op == Op::Continue(label)) {
            region.extend(make());
            region.push(exit);
        }
    }
    visit(label, body, make);
    if !body.last().is_some_and(|last| last.op.is_exit()) {
        body.extend(make());
    }
}
