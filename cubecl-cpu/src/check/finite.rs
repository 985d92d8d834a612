//! Finds the operation where a NaN or an infinity begins.

use cubecl_ir::{Constant, DType};
use cubecl_runtime::{AccessKind, CheckKind};

use crate::mask::Mask;
use crate::run::{Outcome, Site};

/// 0 for a finite number, 1 for an infinity, 2 for NaN.
fn severity(ty: DType) -> impl Fn(u64) -> u8 {
    let (is_float, max) = (ty.is_float(), Constant::max(ty).bits());
    // In `e4m3` this is the greatest finite number.
    let infinity = Constant::from_float(ty, f64::INFINITY).bits();
    let without_sign = u64::MAX >> (65 - ty.bits());
    move |bits| match bits & without_sign {
        size if is_float => u8::from(size > max) + u8::from(size > infinity),
        _ => 0,
    }
}

/// Fails if a result is worse than all of its operands. Kernels may thus start a maximum from
/// minus infinity, and pass on the NaNs that they were given.
pub(super) fn check(site: Site<'_>, operands: DType, result: DType, across_plane: bool) -> Outcome {
    let (of_operand, of_result) = (severity(operands), severity(result));
    let (count, running) = (site.step().inputs.len() - 1, site.group.mask);
    for lane in running.lanes() {
        let severity = of_result(site.input(count, lane));
        if severity == 0 {
            continue;
        }
        let size = if across_plane { site.view.program.plane_size } else { 1 };
        let sources = (Mask::only(lane).whole_planes(size) & running).lanes();
        let bits = sources.flat_map(|lane| (0..count).map(move |input| site.input(input, lane)));
        if bits.clone().all(|bits| of_operand(bits) < severity) {
            let values: Vec<_> = bits.map(|bits| Constant::from_bits(operands, bits)).collect();
            let value = Constant::from_bits(result, site.input(count, lane)).to_float();
            let note = format!("it makes {value} of {values:?}");
            let accesses = vec![site.view.describe(AccessKind::Compute, site.group.actor(lane))];
            return Err(site.view.report(CheckKind::NonFinite, None, accesses, &note));
        }
    }
    Ok(())
}
