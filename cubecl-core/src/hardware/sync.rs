//! Barriers and fences.

use cubecl_ir::{Op, Sync};

use crate::cube;
use crate::lower::{Flow, Lowerer, Value};

fn emit(cx: &mut Lowerer, sync: Sync) -> Flow {
    cx.ir.emit(Op::Sync(sync), &[], &[]);
    Ok(Value::unit())
}

/// Waits for every unit of the cube. What they wrote to shared memory before is visible after.
#[cube(builtin)]
pub fn sync_cube() {
    intrinsic!(|cx, _| emit(cx, Sync::Cube))
}

/// As [`sync_cube()`], for the units of the plane.
#[cube(builtin)]
pub fn sync_plane() {
    intrinsic!(|cx, _| emit(cx, Sync::Plane))
}

/// As [`sync_cube()`], and what the cube's units wrote to buffers is visible to them too.
#[cube(builtin)]
pub fn sync_storage() {
    intrinsic!(|cx, _| emit(cx, Sync::Storage))
}

/// Orders this unit's accesses for the whole device, without waiting.
///
/// What a unit wrote before a fence and an atomic write is visible to any unit that sees that
/// write through an atomic and then fences. It needs `Feature::DeviceFence`.
#[cube(builtin)]
pub fn fence() {
    intrinsic!(|cx, _| emit(cx, Sync::Fence))
}
