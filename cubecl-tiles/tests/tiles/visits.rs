//! Runs a schedule, and lists the tasks that its cubes were given.

use cubecl::Result;
use cubecl::prelude::*;
use cubecl::tiles::{Cut, Schedule, TileOrder};

/// One cube's task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Visit {
    pub batch: usize,
    pub row: usize,
    pub column: usize,
    /// The rows and columns of the output before which the tile must end.
    pub ends: [usize; 2],
    pub first: usize,
    pub steps: usize,
    pub cube: usize,
}

#[cube(launch)]
fn list(schedule: Schedule<'_>, out: &Tensor<u32>, count: &[Atomic<u32>], visits: &mut [u32]) {
    schedule.for_each(|task| {
        let (corner, matrix) = (task.corner, task.corner.matrix(out));
        let (rows, columns) = (matrix.rows as u32, matrix.columns as u32);
        let visit = [
            corner.batch,
            corner.row,
            corner.column,
            rows,
            columns,
            task.first,
            task.steps,
            CUBE_POS_X,
        ];
        visits[8 * count[0].fetch_add(1) as usize..][..8].copy_from_slice(&visit);
    });
}

/// The tasks for an output with these sides, sorted. `clusters` replaces the schedule's own grid.
pub fn visits(
    client: &ComputeClient,
    (order, sides): (&TileOrder, [usize; 2]),
    (steps, cut): (usize, Option<Cut>),
    clusters: Option<usize>,
) -> Result<Vec<Visit>> {
    let ((grid, schedule), size) = (order.schedule(steps as u32, cut, 1), order.tiling().cluster());
    let grid = clusters.map_or(grid, |clusters| {
        let cubes = CubeCount::new_1d((clusters * size) as u32);
        Grid::new(cubes, CubeDim::new_1d(1)).with_cluster_size(size as u32)
    });
    let out = TensorHandle::zeros(client, DType::U32, &[1])?.broadcast(&[1, sides[0], sides[1]])?;
    let most = (order.count() + 1) * size * cut.map_or(1, |cut| cut.pieces());
    let (mut count, mut words) = (client.zeros::<u32>(1)?, client.zeros::<u32>(8 * most)?);
    list::launch(client, grid, schedule, &out, &mut count, &mut words)?;
    let (count, words) = (client.download(&count)?[0], client.download(&words)?);
    let mut visits = Vec::from_iter(words.as_chunks().0[..count as usize].iter().map(|words| {
        let [batch, row, column, rows, columns, first, steps, cube] = words.map(|it| it as usize);
        Visit { batch, row, column, ends: [rows, columns], first, steps, cube }
    }));
    visits.sort();
    Ok(visits)
}

/// The CPU devices, posing as one that has clusters.
pub const DEVICES: [&str; 2] = ["cpu:hopper", "cpu-check:hopper"];
