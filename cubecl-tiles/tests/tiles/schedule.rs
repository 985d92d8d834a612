//! A `Schedule` gives each step of each tile to one task.

use cubecl::std::testing::Rng;
use cubecl::tiles::{Cut, TileOrder, Tiling};
use cubecl::{ComputeClient, Result};

use crate::visits::{DEVICES, visits};

/// Checks a seeded cut, and says whether it has helpers, if there is one.
fn check(client: &ComputeClient, rng: &mut Rng) -> Result<Option<bool>> {
    let mut up_to = |bounds: &[usize]| {
        let bound = rng.pick(bounds);
        rng.below(bound + 1)
    };
    let (clusters, steps) = (1 + up_to(&[4, 16, 140]), 1 + up_to(&[3, 20, 300]));
    let (tiles, pieces, lead) =
        (1 + up_to(&[clusters, 3 * clusters]), up_to(&[4, 40]), up_to(&[0, 3, 30]));
    let (cut, any) = (Cut::new(tiles, steps, clusters, pieces, lead), 1 + up_to(&[2 * clusters]));
    let resident = rng.pick(&[None, Some(clusters), Some(any)]);
    let context = format!(
        "{tiles} tiles of {steps} steps for {clusters}, in {pieces} with a lead of {lead}, on {resident:?}: {cut:?}"
    );
    let tiling = Tiling { down: rng.pick(&[1, 2]), ..Tiling::new(1, 1) };
    let sides = [tiling.down, tiles];
    let order = TileOrder::new(tiling, &sides)?;
    let visits = visits(client, (&order, sides), (steps, cut), resident)?;

    let by_tile = Vec::from_iter(visits.chunk_by(|a, b| (a.row, a.column) == (b.row, b.column)));
    assert_eq!(by_tile.len(), tiles * tiling.down, "{context}");
    for tasks in &by_tile {
        let end = tasks
            .iter()
            .try_fold(0, |next, it| (it.first == next && it.steps > 0).then_some(next + it.steps));
        assert_eq!(end, Some(steps), "{context}: {tasks:?}");
    }
    let Some(cut) = cut else { return Ok(None) };
    // A workspace is sized by these numbers, and a plan's time is estimated by them.
    let cut_tiles = Vec::from_iter(by_tile.iter().filter(|tasks| tasks.len() > 1));
    assert_eq!(cut_tiles.len(), cut.tiles() * tiling.down, "{context}");
    for tasks in cut_tiles {
        assert_eq!(tasks.len(), cut.pieces(), "{context}");
        assert_eq!(tasks.iter().map(|it| it.steps).max(), Some(cut.longest()), "{context}");
    }
    assert!(cut.pieces() <= pieces, "{context}");
    Ok(Some(cut.has_helpers()))
}

#[test]
fn each_step_of_each_tile_has_one_task() {
    let rng = &mut Rng::new(0);
    common::on_devices(&DEVICES, |client| {
        let kinds = (0..500).map(|_| check(client, rng)).collect::<Result<Vec<_>>>()?;
        for kind in [None, Some(false), Some(true)] {
            assert!(kinds.iter().filter(|&&it| it == kind).count() > 30, "too few are {kind:?}");
        }
        Ok(())
    });
}

#[test]
fn nothing_is_cut_without_a_gain() {
    // A whole last round, one piece, one step, no steps, no tiles and no clusters.
    for [tiles, steps, clusters, pieces] in
        [[8, 64, 4, 4], [5, 64, 4, 1], [5, 1, 4, 4], [5, 0, 4, 4], [0, 64, 4, 4], [5, 64, 0, 4]]
    {
        assert_eq!(Cut::new(tiles, steps, clusters, pieces, 0), None, "{tiles} of {steps} steps");
    }
}
