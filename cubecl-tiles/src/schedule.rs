//! Which tiles, and which steps of them, a resident cluster computes.

use cubecl::prelude::*;
use cubecl::schedule::{cluster_rank, cluster_size, start_next_launch, wait_for_previous_launch};

use crate::matrix::load_or_zero;
use crate::order::{Corner, Order, OrderArgument, TileOrder, div_rem};

/// How the tiles of a last, ragged round are cut into *pieces* along their steps, so that every
/// cluster has work.
///
/// Each such tile has some long pieces, with a cluster for each. The clusters that are left over, the
/// *helpers*, then take a short piece of several tiles. All tiles are cut at the same steps, so those
/// that are under way at once still share their operands in the L2 cache.
#[cube(launch)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cut {
    /// The tiles that stay whole, and those after them that are cut.
    whole: u32,
    tiles: u32,
    long_pieces: u32,
    helpers: u32,
    /// The tasks in a round.
    width: u32,
    /// The steps of a tile's first piece, and of each other long one.
    first: u32,
    rest: u32,
}

impl Cut {
    /// Cuts the tiles of the last round of `clusters` into up to `pieces` each, or gives `None` if
    /// none can be cut.
    ///
    /// `lead` is the number of steps that take as long as handing sums over. A tile's first piece is
    /// that much longer, so that it mostly ends last and need not hand its sums over at all.
    pub fn new(
        tiles: usize,
        steps: usize,
        clusters: usize,
        pieces: usize,
        lead: usize,
    ) -> Option<Self> {
        let ragged = tiles.checked_rem(clusters).filter(|&ragged| ragged > 0 && pieces > 1)?;
        let long = (clusters / ragged).min(pieces).min(steps.saturating_sub(lead)).max(1);
        let spare = if pieces > long { clusters - long * ragged } else { 0 };
        // A helper's short pieces and their handovers take as long as a first piece.
        let short = match spare {
            0 => 0,
            _ => ((steps + long * lead) / (long * ragged.div_ceil(spare) + 1)).saturating_sub(lead),
        };
        let left = steps - short;
        let rest = left.saturating_sub(lead).div_ceil(long).max(1);
        let long_pieces = long.min(left.div_ceil(rest));
        (long_pieces > 1 || short > 0).then(|| Self {
            whole: (tiles - ragged) as u32,
            tiles: ragged as u32,
            long_pieces: long_pieces as u32,
            helpers: if short > 0 { clusters - long_pieces * ragged } else { 0 } as u32,
            width: if short > 0 || tiles > ragged { clusters } else { long_pieces * ragged } as u32,
            first: (left - (long_pieces - 1) * rest) as u32,
            rest: rest as u32,
        })
    }

    /// How many tiles are cut.
    pub fn tiles(&self) -> usize {
        self.tiles as usize
    }

    /// Into how many pieces each is cut.
    pub fn pieces(&self) -> usize {
        self.pieces_each() as usize
    }

    /// The steps of the longest piece.
    pub fn longest(&self) -> usize {
        self.first.max(if self.long_pieces > 1 { self.rest } else { 0 }) as usize
    }

    /// Whether some clusters take short pieces of several tiles.
    pub fn has_helpers(&self) -> bool {
        self.helpers > 0
    }

    /// The number of tasks, of which each cluster takes one in each round. Some are empty.
    fn tasks(&self) -> u32 {
        let rounds = if self.helpers == 0 { 1 } else { self.tiles.div_ceil(self.helpers) };
        self.whole + rounds * self.width
    }
}

#[cube]
impl Cut {
    fn pieces_each(self) -> u32 {
        self.long_pieces + u32::from(self.helpers > 0)
    }

    /// The cut tile and the piece of it that a task after the whole tiles stands for. The tile is
    /// past the last if the task is empty.
    fn locate(self, task: u32) -> (u32, u32) {
        let (round, place) = div_rem(task, self.width);
        match place.checked_sub(self.long_pieces * self.tiles) {
            Some(_) if self.helpers == 0 => (self.tiles, 0),
            Some(helper) => (round * self.helpers + helper, self.long_pieces),
            None => {
                let (piece, tile) = div_rem(place, self.tiles);
                (round * self.tiles + tile, piece)
            }
        }
    }
}

/// Consecutive steps of one tile.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Task {
    /// Where this cube's tile starts.
    pub corner: Corner,
    /// The first step.
    pub first: u32,
    /// The number of steps, which is at least 1.
    pub steps: u32,
    /// Which piece of the tile it is, and of how many.
    pub(crate) piece: u32,
    pub(crate) pieces: u32,
    /// Which of the cubes' cut tiles it is.
    pub(crate) slot: u32,
}

/// The tasks of a grid whose cubes stay resident.
#[cube(launch)]
#[derive(Clone, Copy)]
pub struct Schedule<'a> {
    pub(crate) order: Order<'a>,
    pub(crate) steps: u32,
    pub(crate) cut: Option<Cut>,
    pub(crate) tasks: u32,
}

/// The launch argument for a [`Schedule`].
pub type ScheduleArgument<'a> = ScheduleLaunch<OrderArgument<'a>, u32, Option<Cut>, u32>;

impl TileOrder {
    /// The grid, and the argument for a [`Schedule`], for tiles of `steps` steps each.
    ///
    /// # Panics
    ///
    /// If `steps` is 0, if `cut` was made for another number of tiles, or if there are groups, which cannot be cut.
    pub fn schedule(
        &self,
        steps: u32,
        cut: Option<Cut>,
        units: u32,
    ) -> (Grid, ScheduleArgument<'_>) {
        let suits =
            |cut: Cut| (cut.whole + cut.tiles) as usize == self.count() && !self.has_groups();
        assert!(steps > 0, "a tile needs at least one step");
        assert!(cut.is_none_or(suits), "{cut:?} does not suit {self:?}");
        let (tasks, cluster) =
            (cut.map_or(self.count() as u32, |it| it.tasks()), self.tiling().cluster());
        // With groups only the device knows how many tasks there are, so all clusters start.
        let shared_out = if self.has_groups() { 1 << 20 } else { tasks as usize };
        let grid = Grid::persistent(shared_out * cluster, CubeDim::new_1d(units));
        let grid = grid.with_cluster_size(cluster as u32).with_dependent_launch();
        (grid, ScheduleLaunch { order: self.argument(), steps, cut, tasks })
    }
}

#[cube]
impl<'a> Schedule<'a> {
    /// The order of the tiles.
    pub fn order(&self) -> Order<'a> {
        self.order
    }

    /// Visits this cube's tasks.
    ///
    /// It waits for the previous launch as late as it can, and then lets the next one start. So a
    /// kernel needs no wait of its own if it touches buffers only in `visit`.
    pub fn for_each(&self, mut visit: impl FnMut(Task)) {
        let (mut index, mut tasks) = (CUBE_POS_X / cluster_size() as u32, self.tasks);
        let mut clusters = CUBE_COUNT_X / cluster_size() as u32;
        if let Some(table) = self.order.table {
            wait_for_previous_launch();
            // As in a persistent grid, no more clusters work than finish in as few rounds. Each then
            // has more of the memory's speed.
            let listed = load_or_zero(table, self.order.count as usize, true)[0];
            clusters = listed.div_ceil(listed.div_ceil(clusters.max(1)).max(1));
            tasks = select(index < clusters, listed, 0);
        }
        while index < tasks {
            if let Some(task) = self.task(index) {
                wait_for_previous_launch();
                start_next_launch();
                visit(task);
            }
            index += clusters;
        }
    }

    fn task(&self, index: u32) -> Option<Task> {
        let (mut tile, mut piece, mut pieces, mut slot) = (index, 0, 1, 0);
        let (mut first, mut end) = (0, self.steps);
        if let Some(cut) = self.cut
            && index >= cut.whole
        {
            (slot, piece) = cut.locate(index - cut.whole);
            (tile, pieces) = (cut.whole + slot, cut.pieces_each());
            let own_end = cut.first + piece * cut.rest;
            first = select(piece == 0, 0, own_end - cut.rest);
            end = select(piece + 1 == pieces, end, own_end);
        }
        let slot = slot * cluster_size() as u32 + cluster_rank() as u32;
        let corner = self.order.corner(tile)?;
        Some(Task { corner, first, steps: end - first, piece, pieces, slot })
    }
}
