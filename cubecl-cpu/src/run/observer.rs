//! All that the interpreter knows of the checker: an [`Observer`] that it tells of [`Event`]s.

use core::ops::Range;

use cubecl_ir::MemoryId;
use cubecl_runtime::AccessKind;

use super::{BarrierId, Group, Outcome, View};
use crate::program::{Pc, Watch};

/// Follows the clusters that one thread runs.
pub(crate) trait Observer {
    /// An error ends the launch.
    fn observe(&mut self, view: View<'_>, event: Event<'_>) -> Outcome;

    /// Whether it may block a cluster until all earlier ones have ended.
    fn orders_clusters(&self) -> bool;
}

pub(crate) enum Event<'a> {
    /// The cluster with this index is about to run.
    ClusterStarted(u64),
    /// Each group that can run is about to have a turn.
    Round,
    /// A group has just begun a [`Watch`] step.
    Watch(Watch, &'a Group),
    /// All remaining units of this cube wait at cube barriers, and are about to go on.
    CubeBarrier(usize),
    /// Follows the [`Event::CubeBarrier`] of each cube, if that was the cluster's barrier.
    ClusterBarrier,
    /// A unit sets up a barrier in shared memory.
    BarrierInit,
    Arrival(Actor, BarrierId),
    PhaseEnded(BarrierId),
    ProxyFence(Actor),
    /// A copy starts that reads or writes these elements of a buffer.
    BufferCopy(MemoryAccess, Range<usize>),
    Started(AsyncAccess<'a>),
    /// The access is over: at this barrier, or else because its unit has waited for it.
    Completed(AsyncAccess<'a>, Option<BarrierId>),
    /// All units have ended, and a box copy from this element on is still in flight.
    Unawaited(MemoryAccess, usize),
    /// All units have ended, or else another cluster's fault has cut this one short.
    ClusterEnded {
        is_complete: bool,
    },
}

/// A unit at a step.
#[derive(Clone, Copy)]
pub(crate) struct Actor {
    /// The index of its cube in the cluster.
    pub cube: usize,
    pub unit: usize,
    pub pc: Pc,
}

#[derive(Clone, Copy)]
pub(crate) struct MemoryAccess {
    pub by: Actor,
    pub kind: AccessKind,
    pub memory: MemoryId,
}

/// What a copy or a warpgroup's product does to some runs of elements in one cube's shared memory.
#[derive(Clone, Copy)]
pub(crate) struct AsyncAccess<'a> {
    pub access: MemoryAccess,
    pub cube: usize,
    pub runs: &'a [Range<usize>],
}

impl Actor {
    pub fn access(self, kind: AccessKind, memory: MemoryId) -> MemoryAccess {
        MemoryAccess { by: self, kind, memory }
    }
}
