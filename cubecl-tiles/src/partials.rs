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
    /// Room for the pieces of a cut, whose sums are of a 32-bit type.
    pub fn new(client: &ComputeClient, cut: Cut, tiling: Tiling, sums: DType) -> Result<Self> {
        let tiles = cut.tiles() * tiling.cluster();
        Ok(Self {
            sums: TensorHandle::empty(client, sums, &[tiles * cut.pieces() * tiling.m * tiling.n])?,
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
        let start = slot * task.pieces as usize * lines * 32 + UNIT_POS as usize % 32;
        let index = |piece: u32, line: usize| start + (piece as usize * lines + line) * 32;
        let (leads, others) = (UNIT_POS % 32 == 0, task.pieces - 1);
        let all_came = |count: u32| plane_broadcast(count, 0) == others;

        // The first piece starts the sum, so it can stay in registers if the others are there.
        let (mut stays, mut looks) = (false, if task.piece == 0 { LOOKS } else { 0 });
        while !stays && looks > 0 {
            (stays, looks) = (all_came(if leads { counter.load() } else { 0 }), looks - 1);
        }
        if !stays {
            #[unroll]
            for line in 0..lines {
                let values = sums.fragment(line / 2).values;
                if let Some(place) = self.sums.get_mut(index(task.piece, line)) {
                    *place = Line::from_fn(WIDTH, |lane| values[line % 2 * WIDTH + lane]);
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
        self.add(sums, u32::from(stays), task.pieces, index);
        true
    }

    /// Adds the pieces from `first` on. If that is 0, they replace the sums.
    fn add(
        &self,
        sums: &mut Accumulator<S>,
        first: u32,
        pieces: u32,
        index: impl Fn(u32, usize) -> usize,
    ) {
        // Only -0 leaves every number as it is.
        let (fragments, nothing) = (sums.columns() / 16, S::cast_from(-0.0f32));
        #[unroll]
        for fragment in 0..fragments {
            let values = sums.fragment(fragment).values.map(|it| select(first == 0, nothing, it));
            sums.set_fragment(fragment, Fragment { values });
        }
        let together = (IN_FLIGHT / (2 * fragments)).max(1) as u32;
        let mut piece = first;
        while piece < pieces {
            #[unroll]
            for ahead in 0..together {
                #[unroll]
                for fragment in 0..fragments {
                    let halves = [0, 1].map(|half| {
                        let index = index(piece + ahead, 2 * fragment + half);
                        let exists = (piece + ahead < pieces) & (index < self.sums.len());
                        if exists { self.sums[index] } else { Line::splat(nothing, WIDTH) }
                    });
                    let own = sums.fragment(fragment).values;
                    let values =
                        core::array::from_fn(|at| own[at] + halves[at / WIDTH][at % WIDTH]);
                    sums.set_fragment(fragment, Fragment { values });
                }
            }
            piece += together;
        }
    }
}
