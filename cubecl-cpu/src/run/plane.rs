//! Operations across a plane. Only the running lanes take part.

use cubecl_ir::Plane;

use super::group::Group;
use crate::lanes::Combine;
use crate::mask::Mask;
use crate::program::Step;

pub(super) fn exchange(group: &Group, step: &Step, op: Plane, combine: Combine, size: usize) {
    let registers = &group.registers;
    let (input, output) = (step.inputs[0], step.outputs[0]);
    step.outputs.iter().for_each(|&output| _ = registers.define(output, true));
    for plane in group.mask.planes(size) {
        let lanes = group.mask & Mask::range(plane.clone());
        match op {
            Plane::Reduce(_) => {
                let values = lanes.lanes().map(|lane| registers.get(input, lane));
                let total = values.reduce(combine).unwrap_or(0);
                plane.for_each(|lane| registers.set(output, lane, total));
            }
            Plane::InclusiveScan(_) | Plane::ExclusiveScan(_) => {
                let (identity, mut total) = (registers.get(step.inputs[1], 0), None);
                for lane in lanes.lanes() {
                    let own = registers.get(input, lane);
                    let with_own = total.map_or(own, |total| combine(total, own));
                    let without = total.replace(with_own).unwrap_or(identity);
                    let is_inclusive = matches!(op, Plane::InclusiveScan(_));
                    registers.set(output, lane, if is_inclusive { with_own } else { without });
                }
            }
            Plane::Ballot => {
                let voters = (group.truth(input) & lanes).lanes();
                let votes = voters.fold(0u128, |votes, lane| votes | 1 << (lane - plane.start));
                for (word, &output) in step.outputs.iter().enumerate() {
                    let bits = (votes >> (32 * word)) as u64;
                    plane.clone().for_each(|lane| registers.set(output, lane, bits));
                }
            }
            Plane::Shuffle | Plane::ShuffleXor | Plane::ShuffleUp | Plane::ShuffleDown => {
                for lane in lanes.lanes() {
                    let (own, operand) = (lane - plane.start, registers.get(step.inputs[1], lane));
                    let source = plane.start.saturating_add(source(op, own, operand as usize));
                    let source = if lanes.contains(source) { source } else { lane };
                    registers.set(output, lane, registers.get(input, source));
                }
            }
        }
    }
}

/// The unit of the plane that a shuffle reads. It may not exist.
#[inline(always)]
fn source(op: Plane, own: usize, operand: usize) -> usize {
    match op {
        Plane::ShuffleXor => own ^ operand,
        Plane::ShuffleUp => own.checked_sub(operand).unwrap_or(own),
        Plane::ShuffleDown => own.saturating_add(operand),
        _ => operand,
    }
}
