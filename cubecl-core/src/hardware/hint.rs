//! Promises to the compiler.

use crate::cube;
use crate::lower::Value;

/// Promises that the loop around this call ends, which spares it what keeps an endless loop from
/// being deleted: a count of turns, or a second copy with its registers. It does nothing on the host.
///
/// # Safety
/// The innermost loop that is not `#[unroll]`ed must end, whenever the kernel enters it. Otherwise
/// what follows it may run, without the checks that its end would have made needless.
#[cube(builtin)]
pub unsafe fn assume_loop_ends() {
    intrinsic!(
        |cx, _| {
            cx.ir.assume_loop_ends();
            Ok(Value::unit())
        },
        ()
    )
}
