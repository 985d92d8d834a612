//! The checker. A checked program has [`Watch`] steps beside those that it watches, so an unchecked
//! one pays nothing.
//!
//! Whether two accesses race depends on the barriers and fences between them, never on which
//! happened to run first.

mod convergence;
mod deadlock;
mod finite;
mod flight;
mod memory;
mod order;
mod pages;
mod shadow;
mod turns;
mod written;

use core::mem::take;
use std::collections::HashMap;

use cubecl_ir::{Atomic, DType, Kernel, Matrix, MemoryId, Sync, Transfer};
use cubecl_runtime::{Access, AccessKind, CheckKind, CheckReport, Error};

use crate::mask::Mask;
use crate::program::{Action, Pc, Program, Step};
use crate::run::{CHUNK_BYTES, Group, Launch, Outcome, Worker};
use order::{Clocks, Stamp};
use shadow::Cells;
use turns::{Hearsay, Turns};

pub(crate) use flight::Start;
pub(crate) use pages::BufferShadow;
pub(crate) use written::Written;

/// What the checker does at a step.
#[derive(Clone, Copy)]
pub(crate) enum Watch {
    /// Precedes a load or store of a line of shared or buffer memory. The input is its index.
    Access { memory: MemoryId, width: u8, writes: bool },
    /// The same for a local that starts without values.
    Local { memory: MemoryId, width: u8, writes: bool },
    /// Such a local loses its values.
    Discard(MemoryId),
    /// Precedes an atomic on a buffer. The input is its index.
    Turn(MemoryId),
    /// Follows an atomic. The inputs are its index, the old value, and the expected one.
    Atomic(Atomic, MemoryId),
    /// Precedes a cube's barrier, and follows any other.
    Sync(Sync),
    /// Follows a plane operation. An input must be the same throughout a plane.
    Plane,
    /// Follows a wait at a barrier in this memory. The input is its index.
    Phase(MemoryId),
    /// Precedes a warpgroup's product into these sums, or else is a warpgroup fence.
    Warpgroup(Option<MemoryId>),
    /// Precedes a load or store of such sums.
    Sums { memory: MemoryId, writes: bool },
    /// A wait for the previous launch.
    PreviousLaunch,
    /// Precedes a branch. The input is its condition.
    Branch,
    /// Follows an operation on floats. The inputs are its operands and then its result.
    Finite { operands: DType, result: DType, across_plane: bool },
}

/// What the checker needs to know of a program.
pub(crate) struct Plan {
    /// For each memory, the elements that one shadow cell stands for: no access covers fewer.
    granules: Vec<usize>,
    /// For each memory, whether the kernel reads it.
    is_read: Vec<bool>,
    /// Whether anything but barriers orders accesses.
    has_fences: bool,
    /// Whether cubes can learn of each other, so that their order matters.
    pub cubes_interact: bool,
}

impl Plan {
    pub fn new(program: &Program) -> Self {
        let mut granules = vec![0; program.kernel.memories.len()];
        let mut is_read = vec![false; granules.len()];
        for step in &program.steps {
            for (memory, mut width, writes) in accesses(&program.kernel, &step.action) {
                is_read[memory.index()] |= !writes;
                let granule = &mut granules[memory.index()];
                while width != 0 {
                    (*granule, width) = (width, *granule % width);
                }
            }
        }
        Self {
            granules: granules.into_iter().map(|granule| granule.max(1)).collect(),
            is_read,
            has_fences: program.has(|action| {
                matches!(
                    action,
                    Action::Sync(Sync::Fence) | Action::Barrier(..) | Action::SyncCluster
                )
            }),
            cubes_interact: program.kernel.buffers().any(|buffer| buffer.atomic),
        }
    }
}

/// The memories that a step touches, each with the elements that go together, and whether it only
/// writes them.
fn accesses(kernel: &Kernel, action: &Action) -> Vec<(MemoryId, usize, bool)> {
    let chunks = |id: MemoryId, writes| (id, CHUNK_BYTES / kernel[id].ty.size(), writes);
    let tensor = |map: u32| kernel.tensor_maps[map as usize].buffer;
    match *action {
        Action::Transfer(Transfer::Copy { from, to, len }) => {
            vec![(from, 1, false), (to, len as usize, true)]
        }
        Action::Transfer(Transfer::LoadBox { map, to, .. }) => {
            vec![chunks(tensor(map), false), chunks(to, true)]
        }
        Action::Transfer(Transfer::StoreBox { map, from }) => {
            vec![chunks(from, false), chunks(tensor(map), true)]
        }
        Action::Matrix(Matrix::WarpgroupMultiply { a, b, .. }) => {
            a.into_iter().chain([b]).map(|operand| chunks(operand.memory, false)).collect()
        }
        Action::Watch(Watch::Access { memory, width, writes }) => {
            vec![(memory, width.into(), writes)]
        }
        Action::Atomic(op, memory, _) => vec![(memory, 1, op == Atomic::Store)],
        _ => Vec::new(),
    }
}

/// What the threads of a checked launch share.
pub(crate) struct Shadow<'a> {
    pub plan: &'a Plan,
    pub buffers: Vec<BufferShadow<'a>>,
    turns: Turns,
}

impl<'a> Shadow<'a> {
    pub fn new(plan: &'a Plan, buffers: Vec<BufferShadow<'a>>) -> Self {
        Self { plan, buffers, turns: Turns::default() }
    }
}

/// One thread's checker.
pub(crate) struct Checker<'a> {
    shadow: &'a Shadow<'a>,
    cubes: Vec<CubeState>,
    cluster: u64,
    /// The launch's if it is this cluster's turn, and otherwise the cluster's own.
    hearsay: Hearsay,
    has_turn: bool,
    /// Counts the changes to buffers.
    progress: u64,
    cycle: deadlock::Cycle,
}

/// What the checker keeps of a running cube.
#[derive(Default)]
struct CubeState {
    clocks: Clocks,
    /// By memory. Earlier cubes' entries are told by their numbers, and need no clearing.
    shared: Vec<Cells>,
    /// The lanes that have written each element of a local, by memory and first unit.
    locals: HashMap<(MemoryId, usize), Vec<Mask>>,
    /// The step and element of each unit's latest atomic read.
    polls: Vec<Option<(Pc, usize)>>,
    partings: convergence::Partings,
    traffic: flight::Traffic,
}

impl<'a> Checker<'a> {
    pub fn new(shadow: &'a Shadow<'a>) -> Self {
        let (cubes, hearsay, cycle) = Default::default();
        Self { shadow, cubes, cluster: 0, hearsay, has_turn: false, progress: 0, cycle }
    }

    /// Gets ready for the cubes of a cluster.
    pub fn start(&mut self, program: &Program, cluster: u64) {
        let first = cluster * program.cluster_size as u64;
        self.cubes.resize_with(program.cluster_size, CubeState::default);
        for (index, cube) in (first..).zip(&mut self.cubes) {
            cube.clocks.start(program, index, first, self.shadow.plan.has_fences);
            cube.shared.resize_with(program.places.len(), Cells::default);
            cube.locals.values_mut().for_each(Vec::clear);
            cube.polls.clear();
            cube.partings.clear();
            cube.traffic = flight::Traffic::default();
        }
        (self.cluster, self.cycle) = (cluster, deadlock::Cycle::default());
    }

    pub fn finish(&mut self) {
        let (hearsay, had_turn) = (take(&mut self.hearsay), take(&mut self.has_turn));
        if self.shadow.plan.cubes_interact {
            self.shadow.turns.finish(self.cluster, had_turn.then_some(hearsay));
        }
    }

    pub fn await_turn(&mut self, worker: &Worker<'_>) -> Outcome {
        if self.shadow.plan.cubes_interact && !self.has_turn {
            // Nobody sees this error: the earlier cluster's is the launch's.
            let stopped = || Error::Unsupported("an earlier cube had a fault".into());
            self.hearsay =
                self.shadow.turns.take(self.cluster, worker.first_fault).ok_or_else(stopped)?;
            self.has_turn = true;
        }
        Ok(())
    }

    /// Runs the [`Watch`] step that a group has just begun.
    pub fn watch(&mut self, worker: &Worker<'_>, group: &Group, watch: Watch) -> Outcome {
        let site = Site { worker, group, pc: group.pc - 1 };
        match watch {
            Watch::Access { memory, width, writes } => {
                self.access(site, memory, width.into(), writes)
            }
            Watch::Local { memory, width, writes } => {
                self.local(site, memory, width.into(), writes)
            }
            Watch::Discard(memory) => {
                let written = self.cubes[group.cube].locals.get_mut(&(memory, group.first_unit));
                written.into_iter().flatten().for_each(|lanes| *lanes = *lanes - group.mask);
                Ok(())
            }
            Watch::Turn(memory) => self.before_atomic(site, memory),
            Watch::Atomic(op, memory) => self.atomic(site, op, memory),
            Watch::Sync(sync) => self.sync(site, sync),
            Watch::Phase(memory) => self.pass_phase(site, memory),
            Watch::Warpgroup(sums) => self.warpgroup(site, sums),
            Watch::Sums { memory, writes } => self.touch_sums(site, memory, writes),
            Watch::PreviousLaunch => self.wait_for_previous_launch(site),
            Watch::Plane => self.whole_planes(site),
            Watch::Branch => {
                self.branch(site);
                Ok(())
            }
            Watch::Finite { operands, result, across_plane } => {
                finite::check(site, operands, result, across_plane)
            }
        }
    }
}

/// A group at a [`Watch`] step.
#[derive(Clone, Copy)]
struct Site<'a> {
    worker: &'a Worker<'a>,
    group: &'a Group,
    pc: Pc,
}

impl<'a> Site<'a> {
    fn step(self) -> &'a Step {
        &self.worker.program.steps[self.pc as usize]
    }

    fn input(self, input: usize, lane: usize) -> u64 {
        self.group.registers.get(self.step().inputs[input], lane)
    }

    /// The running units.
    fn units(self) -> impl Iterator<Item = usize> + Clone + use<> {
        let first = self.group.first_unit;
        self.group.mask.lanes().map(move |lane| first + lane)
    }

    /// Describes what a lane does here.
    fn access(self, kind: AccessKind, lane: usize) -> Access {
        self.worker.describe(kind, self.pc, self.group.cube, self.group.first_unit + lane)
    }

    fn report(
        self,
        kind: CheckKind,
        accesses: Vec<Access>,
        note: impl Into<String>,
    ) -> CheckReport {
        self.worker.report(kind, accesses, note)
    }
}

impl Launch<'_> {
    /// Describes an access that the shadow memory remembers.
    fn recall(&self, kind: AccessKind, stamp: Stamp) -> Access {
        let at = self.program.steps[stamp.pc() as usize].location;
        Access::new(kind, at.file, at.line, self.position(stamp.cube_index()), stamp.unit() as u32)
    }
}
