//! Adds up the pieces of a tile within one launch.
//!
//! A plane leaves its sums in memory and counts itself in. The last to come adds all pieces in their
//! order. So none depends on when another runs, and the bits do not depend on who was last.

use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl::wgmma::Accumulator;
use cubecl_runtime::{Result, TensorLinesMut};

use crate::order::Tiling;
use crate::schedule::{Cut, Task};

/// The sums in a line.
const WIDTH: usize = 4;

/// How many lines a unit asks memory for before it waits for any.
const IN_FLIGHT: usize = 16;

/// How often a tile's first piece looks for the others before it hands its sums over like them. That
/// is a few microseconds.
const LOOKS: u32 = 16;

/// The memory behind [`Partials`], for one launch.
#[derive(Debug)]
pub struct Workspace {
    sums: TensorHandle,
    counters: TensorHandle,
}

/// The launch argument for [`Partials`].
pub type PartialsArgument<'a> = PartialsLaunch<TensorLinesMut<'a>, &'a mut TensorHandle>;

impl Workspace {
    /// Room for the pieces of a cut, whose sums are of a 32-bit type. The cut and the tiling must be
    /// those of the launch's schedule.
    pub fn new(client: &ComputeClient, cut: Cut, tiling: Tiling, sums: DType) -> Result<Self> {
        let tiles = cut.tiles() * tiling.cluster();
        // The last piece too is read as a part of a whole batch of lines.
        let len = tiles * cut.pieces() * tiling.m * tiling.n + IN_FLIGHT * 32 * WIDTH;
        Ok(Self {
            sums: TensorHandle::empty(client, sums, &[len])?,
            counters: client.counters("cubecl-tiles", tiles * tiling.m / 16)?,
        })
    }

    /// What to pass for a kernel's [`Partials`].
    pub fn argument(&mut self) -> PartialsArgument<'_> {
        PartialsLaunch { sums: self.sums.lines_mut(WIDTH), counters: &mut self.counters }
    }
}

/// Where the pieces of cut tiles meet, as a kernel's parameter.
#[cube(launch)]
pub struct Partials<'a, S: Numeric> {
    /// By tile, plane, piece, line and lane.
    pub(crate) sums: &'a mut Tensor<Line<S>>,
    /// By tile and plane.
    pub(crate) counters: &'a [Atomic<u32>],
}

#[cube]
impl<S: Numeric> Partials<'_, S> {
    /// Hands over a task's sums, and says whether they have become those of the whole tile, which
    /// this plane must then write.
    ///
    /// It is `plane` among the cube's `planes` that hold sums, and each of those must call this once
    /// for each task.
    pub fn combine(
        &mut self,
        task: Task,
        (plane, planes): (usize, usize),
        sums: &mut Accumulator<S>,
    ) -> bool {
        let (slot, lines) = (task.slot as usize * planes + plane, 2 * sums.columns() / 16);
        if task.pieces == 1 {
            return true;
        }
        let Some(counter) = self.counters.get(slot) else { return false };
        let start = |piece: u32| (slot * task.pieces as usize + piece as usize) * lines * 32;
        let (leads, others) = (UNIT_POS % 32 == 0, task.pieces - 1);
        let all_came = |count: u32| plane_broadcast(count, 0) == others;

        // The first piece starts the sum, so it can stay in registers if the others are there.
        let (mut stays, mut looks) = (false, if task.piece == 0 { LOOKS } else { 0 });
        while !stays && looks > 0 {
            (stays, looks) = (all_came(if leads { counter.load() } else { 0 }), looks - 1);
        }
        if !stays {
            if let Some(own) =
                self.sums.get_mut(start(task.piece)..).and_then(|it| it.get_mut(..lines * 32))
            {
                #[unroll]
                for line in 0..lines {
                    let values = sums.fragment(line / 2).values;
                    own[place(line)] = Line::from_fn(WIDTH, |lane| values[line % 2 * WIDTH + lane]);
                }
            }
            sync_plane();
            let mut before = 0;
            if leads {
                fence();
                before = counter.fetch_add(1);
            }
            if !all_came(before) {
                return false;
            }
        }
        if leads {
            fence();
            counter.store(0);
        }
        sync_plane();
        self.add(sums, u32::from(stays), task.pieces, start);
        true
    }

    /// Adds the pieces from `first` on. If that is 0, they replace the sums.
    fn add(
        &self,
        sums: &mut Accumulator<S>,
        first: u32,
        pieces: u32,
        start: impl Fn(u32) -> usize,
    ) {
        // Only -0 leaves every number as it is.
        let (fragments, nothing) = (sums.columns() / 16, S::cast_from(-0.0f32));
        #[unroll]
        for fragment in 0..fragments {
            let values = sums.fragment(fragment).values.map(|it| select(first == 0, nothing, it));
            sums.set_fragment(fragment, Fragment { values });
        }
        let (together, mut piece) = ((IN_FLIGHT / (2 * fragments)).max(1), first);
        // Loads without a condition of their own are all under way at once.
        while piece < pieces
            && let Some(batch) =
                self.sums.get(start(piece)..).and_then(|it| it.get(..together * 2 * fragments * 32))
        {
            #[unroll]
            for index in 0..together * fragments {
                let exists = index < fragments || piece + ((index / fragments) as u32) < pieces;
                // In place of a piece that does not exist, the batch's first is read again.
                let line = 2 * select(exists, index, index % fragments);
                let (halves, own) = (
                    [0, 1].map(|half| batch[place(line + half)]),
                    sums.fragment(index % fragments),
                );
                let values = core::array::from_fn(|at| {
                    own.values[at] + select(exists, halves[at / WIDTH][at % WIDTH], nothing)
                });
                sums.set_fragment(index % fragments, Fragment { values });
            }
            piece += together as u32;
        }
    }
}

/// Where a unit's line of this number is, among those of its plane.
#[cube]
fn place(line: usize) -> usize {
    32 * line + UNIT_POS as usize % 32
}
