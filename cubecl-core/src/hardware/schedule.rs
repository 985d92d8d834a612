//! Clusters of cubes, and launches that overlap the one before.
//!
//! `Grid::with_cluster_size` and `Grid::with_dependent_launch` turn them on. Without those, and on
//! every device, a cube is a cluster of its own and the launch functions do nothing.

use cubecl_ir::{Op, Schedule, Sync};

use super::effect;
use crate::cube;
use crate::hardware::position::constants::CUBE_POS_X;
use crate::lower::{Flow, Lowerer, Value};

/// The cubes in a cluster, which is a comptime value.
#[cube(builtin)]
pub fn cluster_size() -> usize {
    intrinsic!(|cx, _| Ok(cx.ir.address(cx.ir.kernel().settings.cluster_size.into()).into()))
}

/// The cube's place in its cluster.
#[cube(builtin)]
pub fn cluster_rank() -> usize {
    (CUBE_POS_X % cluster_size() as u32) as usize
}

/// As `sync_cube`, for every unit of the cluster.
#[cube(builtin)]
pub fn sync_cluster() {
    intrinsic!(|cx, _| match cx.ir.kernel().settings.cluster_size {
        1 => effect(cx, Op::Sync(Sync::Cube), &[]),
        _ => effect(cx, Op::Schedule(Schedule::SyncCluster), &[]),
    })
}

fn if_dependent(cx: &mut Lowerer, op: Schedule) -> Flow {
    match cx.ir.kernel().settings.dependent_launch {
        true => effect(cx, Op::Schedule(op), &[]),
        false => Ok(Value::unit()),
    }
}

/// Waits for the previous launch to end. In a dependent launch every unit must call this before it
/// touches a buffer or a tensor map; a kernel that never does so waits at its start.
#[cube(builtin)]
pub fn wait_for_previous_launch() {
    intrinsic!(|cx, _| if_dependent(cx, Schedule::WaitForPrevious))
}

/// In a dependent launch, lets the next one start up to its [`wait_for_previous_launch()`], once
/// every cube has called this or ended.
#[cube(builtin)]
pub fn start_next_launch() {
    intrinsic!(|cx, _| if_dependent(cx, Schedule::StartNext))
}

/// Makes a dependent launch safe for a kernel that was not written for one.
pub(crate) fn guard_dependent_launch(kernel: &mut cubecl_ir::Kernel) {
    let wait = Op::Schedule(Schedule::WaitForPrevious);
    if kernel.settings.dependent_launch && !cubecl_ir::holds(&kernel.body, |op| *op == wait) {
        kernel.body.insert(0, cubecl_ir::Inst::new(wait, &[], Default::default()));
    }
}
