//! Which tiles a cube computes.

use cubecl::prelude::*;
use cubecl::schedule::{cluster_rank, cluster_size};
use cubecl::tma::TensorMap;

use super::Hopper;
use crate::epilogue::Position;

/// The clusters' tiles, numbered down a group of rows and then across it. Groups alternate in
/// direction. So the tiles that are under way at once share their operands in the L2 cache.
#[cube(launch)]
#[derive(Clone, Copy)]
pub(super) struct Order {
    /// How many there are in a matrix, down and across.
    pub rows: u32,
    pub columns: u32,
    /// The rows in a group.
    pub group: u32,
    pub count: u32,
    /// The sizes of the last two batch axes, where another comes before them.
    pub batch_sizes: [Option<u32>; 2],
}

/// Where a tile starts.
#[cube]
#[derive(Clone, Copy)]
pub(super) struct Corner {
    pub batch: u32,
    /// `batch` along each of three axes.
    pub along: [u32; 3],
    pub row: u32,
    pub column: u32,
}

/// How many cubes of the cluster are above this one, and how many to its left.
#[cube]
pub(super) fn place_in_cluster(plan: Hopper) -> (usize, usize) {
    (cluster_rank() % plan.down, cluster_rank() / plan.down)
}

#[cube]
fn div_rem(number: u32, divisor: u32) -> (u32, u32) {
    (number / divisor.max(1), number % divisor.max(1))
}

#[cube]
impl Order {
    /// Visits this cube's tiles.
    pub fn for_each(self, plan: Hopper, mut visit: impl FnMut(Corner)) {
        let mut index = CUBE_POS_X / cluster_size() as u32;
        while index < self.count {
            visit(self.corner(plan, index));
            index += CUBE_COUNT_X / cluster_size() as u32;
        }
    }

    fn corner(self, plan: Hopper, index: u32) -> Corner {
        let (batch, index) = div_rem(index, self.rows * self.columns);
        let (group, index) = div_rem(index, self.group * self.columns);
        let (step, row) = div_rem(index, self.group.min(self.rows - group * self.group));
        let column = select(group % 2 == 0, step, self.columns - 1 - step);
        let (down, across) = place_in_cluster(plan);
        let row = (group * self.group + row) * plan.down as u32 + down as u32;
        let column = column * plan.across as u32 + across as u32;

        let split = |rest: u32, size: Option<u32>| size.map_or((0, rest), |it| div_rem(rest, it));
        let (rest, last) = split(batch, self.batch_sizes[1]);
        let (first, middle) = split(rest, self.batch_sizes[0]);
        let (row, column) = (row * plan.m as u32, column * plan.n as u32);
        Corner { batch, along: [first, middle, last], row, column }
    }
}

#[cube]
impl Corner {
    /// The element that is this far from the corner.
    pub fn position(self, row: usize, column: usize) -> Position {
        let (row, column) = (self.row + row as u32, self.column + column as u32);
        Position::new(self.batch as usize, row as usize, column as usize)
    }

    /// The coordinates of an element of this tile's matrix. A batch axis of size 1 repeats.
    pub fn in_tensor<T: Element>(self, tensor: &TensorMap<T>, row: u32, column: u32) -> [i32; 5] {
        let along = |axis: usize| match (tensor.rank() + axis).checked_sub(5) {
            Some(own) => self.along[axis].min(tensor.shape(own) as u32 - 1),
            None => 0,
        };
        // The remainder changes nothing, but proves that no store can panic.
        [along(0), along(1), along(2), row, column].map(|it| (it % (1 << 30)) as i32)
    }
}
