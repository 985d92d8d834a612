//! The panels that a resident cube takes, one after another.

use cubecl::prelude::*;
use cubecl_runtime::DeviceInfo;
use cubecl_tiles::Corner;

use crate::kernels::{Numbers, multiprocessors};
use crate::problem::Problem;
use crate::sequences::Sequences;
use crate::sweep::{Panel, Route, Sweep};

/// How panels are dealt out. Cubes take *shares* in turn, and neighbouring shares read the same
/// columns, which so stay in the L2 cache.
#[cube(launch)]
#[derive(Clone, Copy)]
pub(super) struct Order {
    heads: u32,
    /// The shares of one head in one batch entry, and of all.
    each: u32,
    shares: u32,
    /// Whether a share is a long panel and a short one, so that all cost the same under a causal mask.
    is_paired: bool,
}

impl Order {
    pub fn new(
        device: &DeviceInfo,
        problem: &Problem,
        (route, heads): (&Route, usize),
        numbers: Numbers,
    ) -> (Grid, Self) {
        let cubes = route.all_slots() * heads;
        let is_paired = problem.is_triangular() && cubes > multiprocessors(device);
        let each = route.slots.div_ceil(if is_paired { 2 } else { 1 });
        let (heads, cube) = (heads as u32, CubeDim::new_1d(super::units(numbers.rows) as u32));
        let shares = route.batches * heads * each;
        let grid = Grid::persistent(shares as usize, cube);
        let grid = grid.with_dependent_launch();
        (grid, Self { heads, each, shares, is_paired })
    }
}

/// A panel for one head of its side.
#[cube]
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub panel: Panel,
    pub head: u32,
}

#[cube]
impl Task {
    /// Where the panel's rows from `top` on are, in an output with this many heads.
    pub fn corner(self, heads: u32, top: usize) -> Corner {
        let span = self.panel.rows();
        let row = span.start + self.panel.top + top as u32;
        Corner::new([span.batch, self.head], heads, row, 0).with_row_end(span.start + span.room)
    }
}

/// The tasks that this cube has yet to take.
#[cube]
#[derive(Clone, Copy)]
pub(super) struct Tasks<'a> {
    sequences: Sequences<'a>,
    sweep: Sweep<'a>,
    order: Order,
    share: u32,
    is_second: bool,
}

#[cube]
impl<'a> Tasks<'a> {
    pub fn new(sequences: Sequences<'a>, sweep: Sweep<'a>, order: Order) -> Self {
        Self { sequences, sweep, order, share: CUBE_POS_X, is_second: false }
    }
}

#[cube]
impl Iterator for Tasks<'_> {
    type Item = Task;

    fn next(&mut self) -> Option<Task> {
        let Order { heads, each, shares, is_paired } = self.order;
        loop {
            if self.share >= shares {
                return None;
            }
            // Each head starts elsewhere, or a cube would meet the same few places in all of them.
            let matrix = self.share / each.max(1);
            let place = (self.share + matrix) % each.max(1);
            let opposite = self.sweep.slots - 1 - place;
            let slot =
                self.sweep.slot(matrix / heads.max(1), select(self.is_second, opposite, place));
            self.is_second = is_paired & !self.is_second & (opposite != place);
            self.share += select(self.is_second, 0, CUBE_COUNT_X);
            if let Some(panel) = self.sweep.panel(self.sequences, slot) {
                return Some(Task { panel, head: matrix % heads.max(1) });
            }
        }
    }
}
