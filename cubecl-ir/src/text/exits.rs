//! Which labels the text needs.

use crate::{Inst, Kernel, Label, Op};

/// Finds the exits that a plain `break` or `continue`, which acts on the innermost loop, cannot do.
#[derive(Debug)]
pub struct Exits {
    far_break: Vec<bool>,
    far_continue: Vec<bool>,
}

impl Exits {
    /// Analyses a kernel.
    pub fn new(kernel: &Kernel) -> Self {
        let none = vec![false; kernel.labels as usize];
        let mut exits = Self { far_break: none.clone(), far_continue: none };
        exits.visit(&kernel.body, None);
        exits
    }

    /// Whether a `Break` names this label from inside another loop, or at all if it is a block's.
    pub fn has_far_break(&self, label: Label) -> bool {
        self.far_break[label.index()]
    }

    /// Whether a `Continue` names this label from inside another loop.
    pub fn has_far_continue(&self, label: Label) -> bool {
        self.far_continue[label.index()]
    }

    fn visit(&mut self, region: &[Inst], innermost: Option<Label>) {
        for inst in region {
            match inst.op {
                Op::Break(label) => self.far_break[label.index()] |= innermost != Some(label),
                Op::Continue(label) => self.far_continue[label.index()] |= innermost != Some(label),
                Op::Loop(label, ref body) => self.visit(body, Some(label)),
                _ => inst.op.regions().for_each(|inner| self.visit(inner, innermost)),
            }
        }
    }
}
