//! A `TileOrder` has each tile once.

use std::ops::Range;

use cubecl::std::testing::{Rng, upload_f64};
use cubecl::tiles::{Axis, TileOrder, Tiling};
use cubecl::{ComputeClient, DType, Feature, Result};

use crate::visits::{DEVICES, visits};

/// Runs seeded cases on each device, with clusters where it has them.
fn for_tilings(case: impl Fn(&ComputeClient, &mut Rng, Tiling) -> Result<()>) {
    let run = |client: &ComputeClient| {
        let clusters = [(1, 1), (2, 1), (1, 4), (2, 2)];
        let count = if client.supports(Feature::Clusters) { clusters.len() } else { 1 };
        for (seed, &(down, across)) in (0..).zip(&clusters[..count]) {
            // Tiles this large make several bands out of few.
            let (rng, tiling) = (&mut Rng::new(seed), Tiling { m: 384, n: 320, down, across });
            (0..25).try_for_each(|_| case(client, rng, tiling))?;
        }
        Ok(())
    };
    common::each_device(run);
    common::on_devices(&DEVICES, run);
}

/// The corner and the ends of each cube's tile in a part of a matrix. A cluster has all its cubes,
/// also past the ends.
fn tiles(tiling: Tiling, batch: usize, [rows, columns]: [Range<usize>; 2]) -> Vec<[usize; 5]> {
    let starts = |range: &Range<usize>, side: usize, span: usize| {
        (range.start..range.start + range.len().next_multiple_of(span)).step_by(side)
    };
    let mut tiles = Vec::new();
    for row in starts(&rows, tiling.m, tiling.span()[0]) {
        let across = starts(&columns, tiling.n, tiling.span()[1]);
        tiles.extend(across.map(|column| [batch, row, column, rows.end, columns.end]));
    }
    tiles
}

fn visited(
    client: &ComputeClient,
    order: &TileOrder,
    sides: [usize; 2],
) -> Result<Vec<[usize; 5]>> {
    let visits = visits(client, (order, sides), (1, None), None)?.into_iter();
    Ok(visits.map(|it| [it.batch, it.row, it.column, it.ends[0], it.ends[1]]).collect())
}

fn side(rng: &mut Rng) -> usize {
    let any = rng.below(7000);
    rng.pick(&[0, 1, 3840, any, any, any])
}

#[test]
fn batches_have_each_tile_once() {
    for_tilings(|client, rng, tiling| {
        let (batch, [m, n]) =
            (rng.pick(&[&[][..], &[3], &[0], &[2, 1, 2]]), [side(rng), side(rng)]);
        let order = TileOrder::new(tiling, &[batch, &[m, n]].concat())?;
        let right =
            (0..batch.iter().product()).flat_map(|batch| tiles(tiling, batch, [0..m, 0..n]));
        let right = Vec::from_iter(right);
        assert_eq!(order.count() * tiling.cluster(), right.len());
        assert_eq!(visited(client, &order, [m, n])?, right, "{order:?}");
        Ok(())
    });
}

#[test]
fn groups_along_either_axis_have_each_tile_once() {
    for_tilings(|client, rng, tiling| {
        // There may be more groups than a cube has units.
        let (groups, axis) = (rng.pick(&[0, 1, 3, 6, 300]), rng.pick(&[Axis::Rows, Axis::Columns]));
        let sizes = (0..groups).map(|_| if rng.below(groups) < 4 { side(rng) } else { 0 });
        let sizes = Vec::from_iter(sizes);
        let mut sides = [rng.below(1500); 2];
        sides[axis as usize] = sizes.iter().sum::<usize>() + rng.pick(&[0, 0, 500]);

        let (mut right, mut start) = (Vec::new(), 0);
        for (group, size) in sizes.iter().enumerate() {
            let mut part = sides.map(|side| 0..side);
            part[axis as usize] = start..start + size;
            right.extend(tiles(tiling, group, part));
            start += size;
        }
        let values = Vec::from_iter(sizes.iter().map(|&size| size as f64));
        let tensor = upload_f64(client, rng.pick(&[DType::I32, DType::U16]), &values, &[groups])?;
        let order = TileOrder::grouped(client, tiling, sides, (&tensor, axis))?;
        assert_eq!(visited(client, &order, sides)?, right, "{sizes:?} in {sides:?}: {order:?}");
        Ok(())
    });
}

#[test]
fn tiles_go_down_a_band_and_bands_turn_back() -> Result<()> {
    let (client, sides) = (&cubecl::client("cpu")?, [3 * 1024, 2]);
    let order = TileOrder::new(Tiling::new(1024, 1), &sides)?;
    let mut visits = visits(client, (&order, sides), (1, None), Some(6))?;
    visits.sort_by_key(|it| it.cube);
    let places = Vec::from_iter(visits.iter().map(|it| (it.row / 1024, it.column)));
    assert_eq!(places, [(0, 0), (1, 0), (0, 1), (1, 1), (2, 1), (2, 0)]);
    Ok(())
}
