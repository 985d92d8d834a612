//! A second copy of a loop.

use hashbrown::HashMap;

use crate::{Inst, Kernel, Op, Operand, walk_mut};

/// The same instruction, with new values and labels for those that it defines.
pub(super) fn copy(kernel: &mut Kernel, original: &Inst) -> Inst {
    let (mut values, mut labels) = (HashMap::new(), HashMap::new());
    let mut copy = original.clone();
    walk_mut(core::slice::from_mut(&mut copy), &mut |inst| {
        for arg in &mut inst.args {
            if let Operand::Value(value) = arg {
                *value = values.get(value).copied().unwrap_or(*value);
            }
        }
        for result in &mut inst.results {
            let (old, info) = (*result, kernel[*result]);
            *result = kernel.new_value(info.ty);
            kernel.values[result.index()] = info;
            values.insert(old, *result);
        }
        match &mut inst.op {
            Op::Block(label, _) | Op::Loop(label, _) => {
                *label = *labels.entry(*label).or_insert(kernel.new_label());
            }
            Op::Break(label) | Op::Continue(label) => {
                *label = labels.get(label).copied().unwrap_or(*label);
            }
            _ => {}
        }
    });
    copy
}
