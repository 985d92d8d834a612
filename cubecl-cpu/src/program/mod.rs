//! A kernel as a flat list of steps over registers.
//!
//! Steps keep the order of the source, so running whichever lanes are furthest behind brings lanes
//! together again exactly where the structured control flow does.

mod allocate;
mod arithmetic;
mod cmma;
mod hardware;
mod lower;
mod watch;

use core::ops::Range;

use cubecl_ir::{
    Atomic, Barrier, Kernel, Location, Matrix, MemoryId, MessageId, Plane, Position, Sync, Transfer,
};

use crate::lanes::{Combine, Function};
use crate::registers::{Layout, Reg};
use crate::run::Product;
use crate::storage::Storage;

pub(crate) use lower::compile;
pub(crate) use watch::Watch;

/// An index into [`Program::steps`].
pub(crate) type Pc = u32;

pub(crate) struct Program {
    pub kernel: Kernel,
    /// The last one is an [`Action::Exit`].
    pub steps: Vec<Step>,
    pub layout: Layout,
    /// Where each of the kernel's memories is.
    pub places: Vec<Place>,
    pub shared_bytes: usize,
    /// The units of a cube.
    pub units: usize,
    /// The units that run in lockstep: a multiple of the plane size.
    pub group_size: usize,
    pub plane_size: usize,
    /// The cubes that run together on one thread.
    pub cluster_size: usize,
}

pub(crate) enum Place {
    /// The launch's buffer with the same index.
    Buffer,
    /// These bytes of the cube's shared memory.
    Shared(Range<usize>),
    /// A constant table.
    Table(Storage),
    /// A local that is indexed at run time, or holds a warpgroup's sums: one register per element.
    Array(Range<Reg>),
    /// Any other local. Steps name its elements' registers directly.
    Variables,
}

pub(crate) struct Step {
    pub action: Action,
    pub inputs: Box<[Reg]>,
    pub outputs: Box<[Reg]>,
    /// Bit `i` is set if nothing reads input `i` afterwards, so that its column may be taken.
    pub expiring: u32,
    pub location: Location,
}

/// What a step does. Inputs and outputs are those of the operation with the same name.
pub(crate) enum Action {
    Compute(Function),
    /// Copies a register. Lanes that wait beyond `live_until` will never read the output.
    Move {
        live_until: Pc,
    },
    Param(u32),
    Position(Position),
    Load(MemoryId),
    Store(MemoryId),
    /// With the function that gives the new value from the old one and the last operand.
    Atomic(Atomic, MemoryId, Combine),
    Sync(Sync),
    /// With the function of a reduction or scan. An exclusive scan's second input is its identity.
    Plane(Plane, Combine),
    Multiply(Box<Product>),
    /// A left operand in registers is unpacked to `f32`.
    Matrix(Matrix),
    Transfer(Transfer),
    Barrier(Barrier, MemoryId),
    SyncCluster,
    /// The lanes whose input is false jump ahead.
    Branch(Pc),
    /// All lanes jump ahead.
    Jump(Pc),
    /// All lanes jump back. A loop that `polls` an atomic may be waiting for other units.
    Repeat {
        head: Pc,
        polls: bool,
    },
    Exit,
    Check(MessageId),
    Print(MessageId),
    Watch(Watch),
}

impl Program {
    pub fn has(&self, wanted: impl Fn(&Action) -> bool) -> bool {
        self.steps.iter().any(|step| wanted(&step.action))
    }
}
