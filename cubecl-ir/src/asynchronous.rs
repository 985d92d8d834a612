//! Copies that run beside the units, the barriers that await them, and the scheduling of cubes.
//! Their documentation is their specification.

use core::num::NonZeroU32;

use smallvec::{SmallVec, smallvec};

use crate::MemoryId;

/// How the cubes of a kernel are started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Settings {
    /// How many neighbours along x run at the same time as a *cluster*: 1 to 8. It divides the
    /// number of cubes along x, and a cube's *rank* is its x modulo this.
    pub cluster_size: u32,
    /// Whether the launch may start before the previous one ends. Each unit then passes a
    /// [`Schedule::WaitForPrevious`] before it touches a buffer.
    pub dependent_launch: bool,
    /// How many cubes the compiler is to make room for on each multiprocessor, by giving a unit
    /// fewer registers. It changes no result.
    pub resident_cubes: Option<NonZeroU32>,
}

impl Settings {
    /// The largest cluster that every device with clusters runs.
    pub const MAX_CLUSTER_SIZE: u32 = 8;
}

impl Default for Settings {
    fn default() -> Self {
        Self { cluster_size: 1, dependent_launch: false, resident_cubes: None }
    }
}

/// A permutation of the 16-byte chunks of shared memory that spreads a column over the banks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Swizzle {
    /// Every chunk stays where it is.
    None,
    /// For rows of 32 bytes.
    Bytes32,
    /// For rows of 64 bytes.
    Bytes64,
    /// For rows of 128 bytes.
    Bytes128,
}

impl Swizzle {
    /// The bytes within which chunks change places.
    pub const fn span(self) -> u32 {
        16 << self as u32
    }

    /// The bytes after which the pattern repeats, to which a swizzled memory is aligned.
    pub const fn period(self) -> u32 {
        8 * self.span()
    }

    /// Where the byte at this offset from a memory's start goes.
    pub const fn apply(self, offset: u64) -> u64 {
        offset ^ (offset >> 3 & (self.span() as u64 - 16))
    }
}

/// A buffer seen as a tensor that is copied a box at a time. Axes are listed outermost first.
///
/// At launch the buffer's address and the strides in bytes are multiples of 16, each size is from
/// 1 to 2³¹, and every element lies in the buffer. If the buffer is writable, the last axis is a
/// multiple of 16 bytes long too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorMap {
    /// The buffer.
    pub buffer: MemoryId,
    /// For each of 1 to 5 axes, the entry of [`Kernel::params`](crate::Kernel::params) that holds
    /// its size, as an `index`.
    pub shape: Vec<u32>,
    /// The same for the strides in elements of all axes but the last, which is contiguous.
    pub strides: Vec<u32>,
    /// The box's size along each axis, from 1 to 256. The last is a multiple of 16 bytes, and
    /// exactly the swizzle's span if there is one.
    pub extents: Vec<u32>,
    /// How the box is laid out in shared memory, after it has been put in row-major order.
    pub swizzle: Swizzle,
}

/// What [`Op::Transfer`](crate::Op::Transfer) does.
///
/// A `map` is an entry of [`Kernel::tensor_maps`](crate::Kernel::tensor_maps). A box starts at the
/// coordinates `at`, the last of which is a multiple of 16 bytes. In shared memory, element `n` of
/// it is where the map's [`Swizzle::apply`] moves element `index + n`. That `index` is a multiple
/// of the swizzle's period, and the whole box is in bounds there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    /// `(to: index, from: index, count: u32) -> ()`: starts to fill elements `to * len ..` with
    /// `count` elements from `from * len` on, and zeros after them (`cp.async`).
    ///
    /// `count` is at most `len`. Only those elements need be in bounds, and the buffer is aligned
    /// as for a load of `len`. Nothing may touch the target until a [`Transfer::WaitCopies`] of
    /// this unit covers the copy, which then counts as its store.
    Copy {
        /// A buffer.
        from: MemoryId,
        /// A shared memory of the same type.
        to: MemoryId,
        /// The number of elements: 4, 8 or 16 bytes of them.
        len: u32,
    },
    /// `() -> ()`: makes a group of the unit's copies that are in none, even if there are none.
    CommitCopies,
    /// `() -> ()`: waits for all of the unit's groups of copies but this many of the latest.
    WaitCopies(u32),

    /// `(index, barrier: index, at: i32 × rank) -> ()`: starts to read a box into shared memory,
    /// with zeros for what is outside the tensor (`cp.async.bulk.tensor`).
    ///
    /// When it is done, all the box's bytes are taken off those that the [`Barrier`] expects.
    /// Nothing may touch the target until it has waited for that phase.
    LoadBox {
        /// The tensor.
        map: u32,
        /// A shared memory of the tensor's type.
        to: MemoryId,
        /// The barriers.
        barriers: MemoryId,
        /// If not zero, the box and its bytes go to the same places in each cube of the cluster
        /// whose rank is a set bit, and only there.
        multicast: u16,
    },
    /// `(index, at: i32 × rank) -> ()`: starts to write a box from shared memory, leaving out what
    /// is outside the tensor. No coordinate is negative. The tensor has it when the launch ends.
    ///
    /// Until a [`Transfer::WaitStores`] covers it, nothing may write the source and the cube must
    /// not end. What units stored into the source needs a [`Transfer::Fence`].
    StoreBox {
        /// A tensor whose buffer is writable.
        map: u32,
        /// A shared memory of the tensor's type.
        from: MemoryId,
    },
    /// `() -> ()`: makes a group of the unit's box stores that are in none, even if there are none.
    CommitStores,
    /// `() -> ()`: waits until all of the unit's groups of box stores but this many of the latest
    /// have read their sources.
    WaitStores(u32),
    /// `() -> ()`: hints that this map will be used.
    Prefetch(u32),
    /// `(coordinates) -> ()`: hints that this map's box will be loaded, as in [`Transfer::LoadBox`]. It
    /// changes no result, also if the tensor is written meanwhile.
    PrefetchBox(u32),
    /// `() -> ()`: lets box stores and warpgroup multiplications that are ordered after this see
    /// what the unit has stored in shared memory (`fence.proxy.async`).
    Fence,
}

/// What [`Op::Barrier`](crate::Op::Barrier) does to the element `index` of a shared memory of `U64`
/// that no load or store touches (`mbarrier`).
///
/// A barrier goes through *phases*, numbered from 0. One completes as soon as it lacks no arrival
/// and expects no byte, and the next then lacks all its arrivals. Bytes may land before they are
/// expected. What a unit did before arriving happens before what follows a wait for that phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    /// `(index, arrivals: u32) -> ()`: starts phase 0, with 1 to 2²⁰ - 1 arrivals in each phase. It
    /// must happen before every other use, as a store would.
    Init,
    /// `(index) -> ()`: arrives.
    Arrive,
    /// `(index, bytes: u32) -> ()`: expects fewer than 2²⁰ more bytes, and then arrives.
    ArriveExpecting,
    /// `(index, rank: u32) -> ()`: arrives at this barrier in a cube of the cluster, which must not
    /// have ended. That orders accesses to shared memory only.
    ArriveInCube,
    /// `(index, odd: bool) -> ()`: waits while the current phase's number is odd, or is even if not
    /// `odd`. On a new barrier a wait for an odd phase so ends at once.
    Wait,
    /// As [`Barrier::Wait`], but the unit stops if there has been a panic and the barrier has been
    /// stuck for so long that all its waiters stop, and whatever they started has landed.
    WaitOrAbort {
        /// Whether it first waits for its warpgroup's products.
        drains: bool,
    },
}

/// What [`Op::Schedule`](crate::Op::Schedule) does. Each is `() -> ()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Schedule {
    /// As [`Sync::Cube`](crate::Sync::Cube), for all units of the cluster.
    SyncCluster,
    /// Waits until the previous launch has ended, and its writes are visible.
    WaitForPrevious,
    /// Hints that a dependent launch may start.
    StartNext,
    /// Lowers each unit's registers to a multiple of 8 from 24 to 256 (`setmaxnreg`). Every unit of
    /// the warpgroup must reach it together. It changes no value.
    ReleaseRegisters(u32),
    /// As [`Schedule::ReleaseRegisters`], but raises them, once others have released enough.
    ClaimRegisters(u32),
}

impl Transfer {
    pub(crate) fn memories_mut(&mut self) -> SmallVec<[&mut MemoryId; 3]> {
        match self {
            Self::Copy { from, to, .. } => smallvec![from, to],
            Self::LoadBox { to, barriers, .. } => smallvec![to, barriers],
            Self::StoreBox { from, .. } => smallvec![from],
            _ => SmallVec::new(),
        }
    }
}
