//! Computes the operations that have only constant operands.

use crate::rewrite::Rewriter;
use crate::{Kernel, eval};

pub(super) fn fold(kernel: &mut Kernel) {
    Rewriter::each(kernel, &mut |out, inst| match eval::known(&inst.op, &inst.args) {
        Some(result) => out.replace(inst.results[0], result.into()),
        None => out.push(inst),
    });
}
