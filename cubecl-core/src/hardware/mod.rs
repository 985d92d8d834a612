//! NVIDIA's matrix units and asynchronous copies, as typed intrinsics.

pub(crate) mod atomic;
pub mod barrier;
pub mod cmma;
pub(crate) mod containers;
pub mod hint;
pub(crate) mod line;
pub mod mma;
mod names;
mod pair;
pub(crate) mod plane;
pub(crate) mod position;
pub mod schedule;
pub(crate) mod sync;
pub mod tile;
pub mod tma;
mod view;
pub mod wgmma;

use cubecl_ir::{MemoryId, Op, Operand};

use crate::lower::{Flow, Lowerer, Value};
use crate::{Element, cube};

pub(crate) use names::name_handles;

/// Emits an operation that has no results.
fn effect(cx: &mut Lowerer, op: Op, args: &[Operand]) -> Flow {
    cx.ir.emit(op, args, &[]);
    Ok(Value::unit())
}

/// A comptime count. `what` names it for the error.
fn count(cx: &mut Lowerer, value: &Value, what: &str) -> Flow<u32> {
    let count = cx.known(value, what)?.bits();
    u32::try_from(count).or_else(|_| cx.refuse(format!("{what} is {count}, which is too large")))
}

/// The memory whose number a handle holds. The hardware needs it before the kernel runs, so a handle
/// that is chosen at run time is refused. `what` names the handle's type, and `remedy` a way out.
fn memory(cx: &mut Lowerer, number: &Value, what: &str, remedy: &str) -> Flow<MemoryId> {
    match cx.scalar(number)?.constant() {
        Some(number) => Ok(MemoryId(number.bits() as u32)),
        None => cx.refuse(format!(
            "which {what} this is depends on a run-time value, as it does after a swap in a loop; \
             {remedy}, or `#[unroll]` the loop that chooses it"
        )),
    }
}

/// Refuses a cube that is not made of whole planes or warpgroups, as `group` says.
fn require_whole(cx: &Lowerer, group: &str, size: u32) -> Flow<()> {
    match cx.ir.kernel().units() {
        units if units.is_multiple_of(size) => Ok(()),
        units => {
            cx.refuse(format!("this takes whole {group}s of {size} units; the cube has {units}"))
        }
    }
}

/// `size_of::<T>()`, under `#[define]` too.
#[cube(builtin)]
fn element_size<T: Element>() -> usize {
    intrinsic!(|cx, _| Ok(cx.ir.address(cx.dtype(T::TYPE)?.size() as u64).into()), size_of::<T>())
}
