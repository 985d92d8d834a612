//! Converts 8-bit floats two at a time. NVIDIA's instructions take pairs, and its assembler does not
//! merge single conversions into them.

use hashbrown::HashMap;

use crate::DType::{self, F16, F32, U8, U16, U32};
use crate::rewrite::Rewriter;
use crate::{Binary, Effect, Inst, Kernel, Op, Operand, Packed, Region, Value};

/// For each loaded element, the pair of neighbours that it is in, and its place there.
type Neighbours = HashMap<Value, ([Value; 2], u32)>;

pub(super) fn convert(kernel: &mut Kernel) {
    if kernel.values.iter().any(|value| value.ty.is_fp8()) {
        Rewriter::run(kernel, |out, body| region(out, body, &mut Neighbours::new()));
    }
}

fn region(out: &mut Rewriter<'_>, body: Region, neighbours: &mut Neighbours) {
    // A conversion from `f32` that is held back until the next one.
    let mut waiting: Option<Inst> = None;
    for mut inst in body {
        let may_pass = matches!(inst.op.effect(), Effect::Pure | Effect::Load);
        let is_due = |first: &mut Inst| !may_pass || inst.args.contains(&first.results[0].into());
        out.extend(waiting.take_if(is_due).into_iter().collect());
        out.inside(&mut inst, |out, inner| region(out, inner, neighbours));
        out.location = inst.location;
        let source = inst.args.first().and_then(|arg| neighbours.get(&arg.value()?).copied());
        match (&inst.op, source) {
            (&Op::Load(id), _) if out.kernel[id].ty.is_fp8() => {
                for &pair in inst.results.as_chunks::<2>().0 {
                    neighbours.extend([(pair[0], (pair, 0)), (pair[1], (pair, 1))]);
                }
                out.push(inst);
            }
            (Op::Cast(F32), Some((pair, place))) => widen(out, inst, pair, place),
            (&Op::Cast(ty), _) if ty.is_fp8() && out.kernel.type_of(inst.args[0]) == F32 => {
                match waiting.take() {
                    Some(first) if first.op == inst.op => narrow(out, [first, inst], ty),
                    other => {
                        out.extend(other.into_iter().collect());
                        waiting = Some(inst);
                    }
                }
            }
            _ => out.push(inst),
        }
    }
    out.extend(waiting.into_iter().collect());
}

/// Each of the two elements converts the whole pair, which a compiler then does once.
fn widen(out: &mut Rewriter<'_>, mut cast: Inst, pair: [Value; 2], place: u32) {
    let [low, high] = pair.map(|element| {
        let byte = out.bitcast(element.into(), U8);
        out.cast(byte, U32)
    });
    let high = out.binary(Binary::Shl, high, 8);
    let bytes = out.binary(Binary::Or, low, high);
    let (op, bytes) = (Packed::Widen(out.kernel[pair[0]].ty), out.cast(bytes, U16));
    let halves = out.compute(Op::Packed(op), &[bytes], op.result());
    let half = shifted_down(out, halves, 16 * place);
    let half = out.cast(half, U16);
    cast.args[0] = out.bitcast(half, F16);
    out.push(cast);
}

fn narrow(out: &mut Rewriter<'_>, casts: [Inst; 2], ty: DType) {
    let op = Packed::Narrow(ty);
    let pair = out.compute(Op::Packed(op), &[casts[0].args[0], casts[1].args[0]], op.result());
    for (shift, mut cast) in [0, 8].into_iter().zip(casts) {
        let byte = shifted_down(out, pair, shift);
        (cast.op, cast.args[0]) = (Op::Bitcast(ty), out.cast(byte, U8));
        out.push(cast);
    }
}

/// An unsigned integer as a `u32`, without its lowest bits.
fn shifted_down(out: &mut Rewriter<'_>, x: Operand, count: u32) -> Operand {
    let word = out.cast(x, U32);
    if count == 0 { word } else { out.binary(Binary::Shr, word, count) }
}
