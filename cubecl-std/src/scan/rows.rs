//! Scans along the contiguous axis, a cube to each tile.

use cubecl::prelude::*;
use cubecl::{Argument, Result};

use super::relay::{Relay, RelayLaunch, RelayPlan};
use super::{Identity, Scan};
use crate::elementwise::{AnyNumber, Domain};
use crate::layout::{Divisor, Operand, View, ViewMut};
use crate::{Binary, cube_scan};

/// A unit's lines stay in registers, this many bytes of them.
const UNIT_BYTES: usize = 256;
const MAX_STRIPES: usize = 16;
const MAX_UNITS: usize = 256;

/// How rows are cut up. A tile is `stripes` stripes, and a stripe has one line for each unit.
#[cube(launch)]
#[derive(Clone, Copy)]
struct Tiles {
    count: usize,
    per_row: Divisor,
    row_lines: usize,
    #[comptime]
    stripes: usize,
    #[comptime]
    is_exclusive: bool,
}

/// Writes either `output` or each tile's total. Tiles of one row are joined by `carries` or `relay`.
#[cube(launch)]
fn scan_tiles<I: Element, A: AnyNumber, R: Element, D: Domain, O: Binary<D> + Identity>(
    input: View<'_, I>,
    output: Option<ViewMut<'_, R>>,
    totals: Option<&mut [A]>,
    carries: Option<&[A]>,
    relay: Option<Relay<'_>>,
    tiles: Tiles,
    operation: O,
    #[define(I, A, R)] dtypes: [DType; 3],
) {
    if CUBE_POS >= tiles.count {
        return;
    }
    let tile = match &relay {
        Some(relay) => relay.take_ticket(),
        None => CUBE_POS,
    };
    let (stripes, width, unit) = (tiles.stripes, input.line_size(), UNIT_POS as usize);
    let tile_lines = stripes * CUBE_DIM as usize;
    let (row, tile_in_row) = tiles.per_row.div_rem(tile);
    let first = row * tiles.row_lines + tile_in_row * tile_lines;
    let len = (tiles.row_lines - tile_in_row * tile_lines).min(tile_lines) as u32;
    let index = |stripe: usize| stripe as u32 * CUBE_DIM + UNIT_POS;
    let identity = operation.identity::<A>();
    let combine = |a: A, b: A| operation.call(Line::splat(a, 1), Line::splat(b, 1))[0];

    // For each line of the tile: first its total, then that of the lines before it. A gap after
    // every 32 spreads both ways of reading them over all banks.
    let mut sums = SharedMemory::<A>::new(tile_lines + tile_lines / 32);
    let place = |index: usize| index + index / 32;

    // Past the row's end, a unit loads the last line again, so that no branch separates the loads.
    let mut lines = Array::<A>::new_lined(stripes, width);
    #[unroll]
    for stripe in 0..stripes {
        lines[stripe] = input.read(first + index(stripe).min(len - 1) as usize).cast();
    }
    #[unroll]
    for stripe in 0..stripes {
        #[unroll]
        for lane in 1..width {
            lines[stripe][lane] = combine(lines[stripe][lane - 1], lines[stripe][lane]);
        }
        let total = select(index(stripe) < len, lines[stripe][width - 1], identity);
        sums[place(index(stripe) as usize)] = total;
    }
    sync_cube();

    // Here a unit takes neighbouring lines, so the cube has only one value of each unit to scan.
    let mut own = sums[place(unit * stripes)];
    #[unroll]
    for step in 1..stripes {
        own = combine(own, sums[place(unit * stripes + step)]);
    }
    let scanned = cube_scan(own, identity, combine);

    if let Some(totals) = totals {
        if unit == 0 {
            totals[tile] = scanned.total;
        }
    } else if let Some(mut output) = output {
        let mut before = scanned.exclusive;
        #[unroll]
        for step in 0..stripes {
            before = combine(
                before,
                core::mem::replace(&mut sums[place(unit * stripes + step)], before),
            );
        }
        let carry = match (carries, relay) {
            (Some(carries), _) => carries[tile],
            (_, Some(relay)) => relay.exchange(tile, tile_in_row, scanned.total, identity, combine),
            _ => identity,
        };
        sync_cube();
        #[unroll]
        for stripe in 0..stripes {
            if index(stripe) < len {
                let start = combine(carry, sums[place(index(stripe) as usize)]);
                let inclusive = operation.call(Line::splat(start, width), lines[stripe]);
                let shifted = |lane| if lane == 0 { start } else { inclusive[lane - 1] };
                let line =
                    if tiles.is_exclusive { Line::from_fn(width, shifted) } else { inclusive };
                output.write(first + index(stripe) as usize, line.cast());
            }
        }
    }
}

impl<D: Domain, O: Binary<D> + Identity, A: Argument<O> + Copy> Scan<'_, D, O, A> {
    /// The units of a cube, and the stripes of its tile.
    fn tile(&self, width: usize) -> (u32, usize) {
        let (limits, lines) = (&self.client.info().limits, self.len / width);
        let units = lines.div_ceil(4).next_power_of_two().clamp(32, MAX_UNITS);
        let units = units.min(limits.max_units_per_cube as usize);
        let size = self.dtypes()[1].size().max(4);
        let shared = limits.max_shared_bytes as usize / 2 / (units * size);
        let most = MAX_STRIPES.min(UNIT_BYTES / (width * size)).min(shared).max(1);
        (units as u32, lines.div_ceil(units).next_power_of_two().min(most))
    }

    pub(super) fn rows(&self) -> Result<()> {
        let (client, dtypes, count) = (self.client, self.dtypes(), self.input.len());
        let width = self.width(self.len);
        let (units, stripes) = self.options.tile.unwrap_or_else(|| self.tile(width));
        let (rows, per_row) =
            (count / self.len, self.len.div_ceil(units as usize * stripes * width));
        let tiles = Tiles {
            count: rows * per_row,
            per_row: Divisor::new(per_row, rows * per_row),
            row_lines: self.len / width,
            stripes,
            is_exclusive: self.options.is_exclusive,
        };

        let grid = Grid::linear_cubes(tiles.count, CubeDim::new_1d(units));
        let input = Operand::new(&self.input, 0..count, width)?;
        let launch =
            |output: Option<&mut Operand>,
             totals: Option<&mut TensorHandle>,
             carries: Option<&TensorHandle>,
             relay: Option<RelayLaunch<&mut Buffer<u64>, RelayPlan>>| {
                let (input, output) = (input.view(), output.map(Operand::view_mut));
                let operation = self.operation;
                scan_tiles::launch::<D, O>(
                    client, grid, input, output, totals, carries, relay, tiles, operation, dtypes,
                )
            };
        let output = &mut Operand::new(&self.output, 0..count, width)?;
        let relay = RelayPlan::new(client.info(), dtypes[1], units, rows, per_row);
        match relay.filter(|_| !self.options.is_multi_pass) {
            _ if per_row == 1 => launch(Some(output), None, None, None),
            Some(plan) => {
                let slots = &mut client.zeros(plan.slots())?;
                launch(Some(output), None, None, Some(RelayLaunch { slots, plan }))
            }
            None => {
                let first_pass = |totals: &mut _| launch(None, Some(totals), None, None);
                launch(Some(output), None, Some(&self.carries(&[rows, per_row], first_pass)?), None)
            }
        }
    }
}
