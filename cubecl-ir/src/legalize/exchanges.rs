//! Has a plane exchange 64-bit values as two halves. Metal has no wider exchange, and Vulkan has it
//! only as a feature that wgpu does not ask for.

use crate::DType::{U32, U64};
use crate::rewrite::Rewriter;
use crate::{Binary, Compare, Constant, Kernel, Op, Operand, Plane, Position, holds};

pub(super) fn split(kernel: &mut Kernel) {
    if !holds(&kernel.body, |op| matches!(op, Op::Plane(_))) {
        return;
    }
    Rewriter::each(kernel, &mut |out, inst| {
        let (op, x) = match inst.op {
            Op::Plane(op) if out.kernel.type_of(inst.args[0]).size() == 8 => (op, inst.args[0]),
            _ => return out.push(inst),
        };
        let result = match op {
            Plane::InclusiveScan(by) => scan(out, by, x),
            Plane::ExclusiveScan(by) => {
                let (inclusive, lane) = (scan(out, by, x), position(out, Position::UnitInPlane));
                let earlier = shuffle(out, Plane::ShuffleUp, inclusive, 1.into());
                let identity =
                    Constant::from_int(out.kernel.type_of(x), (by == Binary::Mul).into());
                let is_first = out.compare(Compare::Eq, lane, 0);
                out.select(is_first, identity.into(), earlier)
            }
            Plane::Reduce(by) => {
                let (inclusive, last) = (scan(out, by, x), last_lane(out));
                shuffle(out, Plane::Shuffle, inclusive, last)
            }
            _ => shuffle(out, op, x, inst.args[1]),
        };
        out.replace(inst.results[0], result);
    });
}

/// The `u64` with these halves.
pub(super) fn join(out: &mut Rewriter<'_>, low: Operand, high: Operand) -> Operand {
    let [low, high] = [low, high].map(|half| out.cast(half, U64));
    let high = out.binary(Binary::Shl, high, 32);
    out.binary(Binary::Or, low, high)
}

fn shuffle(out: &mut Rewriter<'_>, op: Plane, x: Operand, from: Operand) -> Operand {
    let bits = out.bitcast(x, U64);
    let [low, high] = [bits, out.binary(Binary::Shr, bits, 32)].map(|bits| {
        let half = out.cast(bits, U32);
        out.compute(Op::Plane(op), &[half, from], U32)
    });
    let bits = join(out, low, high);
    out.bitcast(bits, out.kernel.type_of(x))
}

/// An inclusive scan, in steps of doubling distance.
fn scan(out: &mut Rewriter<'_>, by: Binary, x: Operand) -> Operand {
    let (total, step) = (out.variable_from("total", x), out.variable_from("distance", 1));
    let label = out.kernel.new_label();
    out.kernel.finite_loops.push(label);
    let body = out.region(|out| {
        let (distance, size) = (out.get(step), position(out, Position::PlaneDim));
        let is_done = out.compare(Compare::Le, size, distance);
        out.when(is_done, |out| out.effect(Op::Break(label), &[]));
        let (own, lane) = (out.get(total), position(out, Position::UnitInPlane));
        let earlier = shuffle(out, Plane::ShuffleUp, own, distance);
        let (combined, exists) =
            (out.binary(by, earlier, own), out.compare(Compare::Le, distance, lane));
        let next = out.select(exists, combined, own);
        out.set(total, next);
        let doubled = out.binary(Binary::Shl, distance, 1);
        out.set(step, doubled);
    });
    out.effect(Op::Loop(label, body), &[]);
    out.get(total)
}

/// The last plane of a cube may be short.
fn last_lane(out: &mut Rewriter<'_>) -> Operand {
    let units = out.compute(Op::Plane(Plane::Reduce(Binary::Add)), &[1.into()], U32);
    out.binary(Binary::Sub, units, 1)
}

fn position(out: &mut Rewriter<'_>, which: Position) -> Operand {
    out.compute(Op::Position(which), &[], U32)
}
