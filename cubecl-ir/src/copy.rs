//! A second copy of some instructions.

use hashbrown::HashMap;

use crate::rewrite::Rewriter;
use crate::{Inst, Op, Operand, Region, walk_mut};

impl Rewriter<'_> {
    /// The same instructions, with new values and labels for those that they define.
    pub fn copy(&mut self, original: &[Inst]) -> Region {
        let (mut values, mut labels) = (HashMap::new(), HashMap::new());
        let mut copy = original.to_vec();
        walk_mut(&mut copy, &mut |inst| {
            for arg in &mut inst.args {
                if let Operand::Value(value) = arg {
                    *value = values.get(value).copied().unwrap_or(*value);
                }
            }
            for result in &mut inst.results {
                let (old, info) = (*result, self.kernel[*result]);
                *result = self.kernel.new_value(info.ty);
                self.kernel.values[result.index()] = info;
                values.insert(old, *result);
            }
            match &mut inst.op {
                Op::Block(label, _) | Op::Loop(label, _) => {
                    *label = *labels.entry(*label).or_insert(self.kernel.new_label());
                }
                Op::Break(label) | Op::Continue(label) => {
                    *label = labels.get(label).copied().unwrap_or(*label);
                }
                _ => {}
            }
        });
        copy
    }
}
