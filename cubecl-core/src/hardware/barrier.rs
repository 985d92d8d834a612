//! Barriers at which arriving and waiting are separate steps (`mbarrier`), and a ring of stages built
//! on them. They need `Feature::Barriers`.
//!
//! If a unit panics, those that wait for it give up, and the launch ends in that error.

use cubecl_ir::{self as ir, DType, MemoryId, Op, Operand, Space};

use super::names::unnamed_memory;
use super::schedule::{cluster_size, sync_cluster};
use super::view::below;
use super::{count, effect, memory};
use crate::hardware::position::constants::{CUBE_DIM, UNIT_POS};
use crate::lower::{Flow, Lowerer, Value};
use crate::{cube, select};

/// The hardware counts arrivals and bytes in 20 bits.
const COUNT_LIMIT: u32 = 1 << 20;

/// A barrier in shared memory. This is a handle, and its copies mean the same barrier.
///
/// It goes through *phases*, numbered from 0. A phase ends when it has had all its arrivals, and
/// all the bytes that it expects have landed. What a unit wrote before it arrived is visible to
/// those that wait for that phase.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Barrier {
    memory: u32,
    index: usize,
}

/// Barriers in one allocation.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Barriers {
    memory: u32,
    count: usize,
}

/// The memory and index of a [`Barrier`].
pub(super) fn locate(cx: &mut Lowerer, barrier: &Value) -> Flow<(MemoryId, Operand)> {
    let remedy = "make the barriers with one `Barriers` and choose by `get`";
    Ok((memory(cx, &barrier.parts()[0], "barrier", remedy)?, cx.scalar(&barrier.parts()[1])?))
}

fn apply(cx: &mut Lowerer, op: ir::Barrier, barrier: &Value, operands: &[Operand]) -> Flow {
    let (memory, index) = locate(cx, barrier)?;
    effect(cx, Op::Barrier(op, memory), &[&[index], operands].concat())
}

#[cube(builtin)]
fn allocate(barriers: usize) -> u32 {
    intrinsic!(|cx, args| {
        let len = count(cx, &args[0], "the number of barriers")?.max(1);
        Ok(unnamed_memory(cx, "barriers", DType::U64, Space::Shared { len, align: 8 }).0.into())
    })
}

#[cube(builtin)]
fn checked_index(index: usize, barriers: usize) -> usize {
    intrinsic!(|cx, args| {
        let len = count(cx, &args[1], "the number of barriers")?;
        below(cx, &args[0], len, "barrier").map(|_| args[0].clone())
    })
}

#[cube(builtin)]
impl Barriers {
    /// `count` barriers whose phases each take `arrivals` arrivals. Both are comptime values. Every
    /// unit of the cluster calls this together, once, since it waits until all can use them.
    pub fn new(count: usize, arrivals: usize) -> Self {
        let barriers = Self::without_sync(count, arrivals);
        sync_cluster();
        barriers
    }

    fn without_sync(count: usize, arrivals: usize) -> Self {
        let memory = allocate(count);
        #[unroll]
        for round in 0..count.div_ceil(CUBE_DIM as usize) {
            let index = round * CUBE_DIM as usize + UNIT_POS as usize;
            if index < count {
                Barrier { memory, index }.init(arrivals);
            }
        }
        Self { memory, count }
    }

    /// One of the barriers.
    pub fn get(self, index: usize) -> Barrier {
        Barrier { memory: self.memory, index: checked_index(index, self.count) }
    }
}

#[cube(builtin)]
impl Barrier {
    /// One barrier, as in [`Barriers::new`].
    pub fn new(arrivals: usize) -> Self {
        Barriers::new(1, arrivals).get(0)
    }

    fn init(self, arrivals: usize) {
        intrinsic!(|cx, args| match count(cx, &args[1], "the number of arrivals")? {
            arrivals @ 1..COUNT_LIMIT => apply(cx, ir::Barrier::Init, &args[0], &[arrivals.into()]),
            other =>
                cx.refuse(format!("a barrier takes 1 to {} arrivals, not {other}", COUNT_LIMIT - 1)),
        })
    }

    /// Arrives, without waiting.
    pub fn arrive(self) {
        intrinsic!(|cx, args| apply(cx, ir::Barrier::Arrive, &args[0], &[]))
    }

    /// Arrives, and makes the phase wait for loads of this many more bytes: the `bytes()` of each
    /// tile that lands in this cube. It needs `Feature::TensorMaps`.
    pub fn arrive_expecting(self, bytes: usize) {
        intrinsic!(|cx, args| {
            let bytes = below(cx, &args[1], COUNT_LIMIT, "byte count")?;
            apply(cx, ir::Barrier::ArriveExpecting, &args[0], &[bytes])
        })
    }

    /// Arrives at the same barrier in the cluster's cube of this rank, which must not have ended.
    /// Across cubes this orders accesses to shared memory only.
    pub fn arrive_in(self, rank: usize) {
        intrinsic!(|cx, args| {
            let size = cx.ir.kernel().settings.cluster_size;
            match (below(cx, &args[1], size, "cluster rank")?, size) {
                (_, 1) => apply(cx, ir::Barrier::Arrive, &args[0], &[]),
                (rank, _) => apply(cx, ir::Barrier::ArriveInCube, &args[0], &[rank]),
            }
        })
    }

    /// Waits for a phase to end. It must be the current phase or the one before, since the barrier
    /// knows only whether its number is odd.
    pub fn wait(self, phase: u32) {
        self.wait_while(phase % 2 == 1);
    }

    fn wait_while(self, odd: bool) {
        intrinsic!(|cx, args| {
            let odd = cx.scalar(&args[1])?;
            apply(cx, ir::Barrier::Wait, &args[0], &[odd])
        })
    }
}

/// Lets bounds checks rely on an invariant.
#[cube(builtin)]
fn assume(holds: bool) {
    intrinsic!(|cx, args| {
        let holds = cx.scalar(&args[0])?;
        cx.ir.assume(holds, true);
        Ok(Value::unit())
    })
}

/// One unit's place in a ring of stages, which a producer fills and consumers empty in order.
///
/// Each side has a copy of its own, and moves it on after every stage. In a cluster a stage is
/// filled again only when the consumers of all cubes have released it, so loads may be multicast.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Ring {
    full: Barriers,
    empty: Barriers,
    stage: u32,
    /// Flips each time that `stage` wraps around, as the parity of the barriers' phases does.
    parity: u32,
}

#[cube(builtin)]
impl Ring {
    /// A ring of empty stages, with one producing unit and this many consuming planes in each cube.
    /// It is made as [`Barriers::new`] says.
    pub fn new(stages: usize, consumer_planes: usize) -> Self {
        Self::with_producers(stages, 1, consumer_planes)
    }

    /// As [`Ring::new`], where this many units of each cube must [fill](Ring::fill) or
    /// [publish](Ring::publish) a stage before it is full.
    pub fn with_producers(stages: usize, producers: usize, consumer_planes: usize) -> Self {
        let full = Barriers::without_sync(stages, producers);
        let empty = Barriers::new(stages, consumer_planes * cluster_size());
        Self { full, empty, stage: 0, parity: 0 }
    }

    /// The index of the current stage.
    pub fn stage(&self) -> usize {
        assume(self.stage < self.full.count as u32);
        self.stage as usize
    }

    /// Moves on to the next stage.
    pub fn advance(&mut self) {
        let wraps = self.stage + 1 == self.full.count as u32;
        self.stage = select(wraps, 0, self.stage + 1);
        self.parity = select(wraps, self.parity ^ 1, self.parity);
    }

    /// For the producer: waits until the stage is empty, and gives the barrier on which loads of
    /// `bytes` in all will fill it.
    pub fn fill(&self, bytes: usize) -> Barrier {
        self.wait_until_empty();
        let full = self.full.get(self.stage());
        full.arrive_expecting(bytes);
        full
    }

    /// For units that write a stage themselves: waits until it is empty.
    pub fn wait_until_empty(&self) {
        // This is the phase before the consumers' current one. At first that counts as having ended.
        self.empty.get(self.stage()).wait(self.parity ^ 1);
    }

    /// For a producer that wrote the stage itself: says that its part is there.
    pub fn publish(&self) {
        self.full.get(self.stage()).arrive();
    }

    /// For the producer, after its last stage: waits until no other cube will signal this one.
    pub fn finish(mut self) {
        if cluster_size() > 1 {
            for _ in 0..self.full.count {
                self.wait_until_empty();
                self.advance();
            }
        }
    }

    /// For a consumer: waits until the stage is full.
    pub fn wait(&self) {
        self.full.get(self.stage()).wait(self.parity);
    }

    /// For all units of a consuming plane: hands the stage back. Their reads of it must have ended,
    /// by a `wgmma::wait` or a `sync_plane`.
    pub fn release(&self) {
        // Lane `r` signals the producer of the cube with rank `r`.
        let lane = (UNIT_POS % 32) as usize;
        if lane < cluster_size() {
            self.empty.get(self.stage()).arrive_in(lane);
        }
    }
}
