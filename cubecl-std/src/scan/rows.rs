//! Scans along the contiguous axis, a cube to each tile.

use cubecl::prelude::*;
use cubecl::{Argument, Result};

use super::relay::{Relay, RelayLaunch, RelayPlan};
use super::{Identity, Scan};
use crate::elementwise::{AnyNumber, Domain};
use crate::layout::{Divisor, Operand, View, ViewMut, max_line_width};
use crate::{Binary, cube_scan};

/// How rows are cut up. A tile is `stripes` stripes, and a stripe has one run for each unit.
#[cube(launch)]
#[derive(Clone, Copy)]
struct Tiles {
    count: usize,
    per_row: Divisor,
    /// The length of a row, in the views' lines: runs, or single elements if runs do not divide it.
    row_lines: usize,
    #[comptime]
    run: usize,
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
    let (Tiles { run, stripes, row_lines, .. }, width) = (tiles, input.line_size());
    let (row, tile_in_row) = tiles.per_row.div_rem(tile);
    let line_in_row = |stripe: usize, part: usize| {
        let index = (tile_in_row * stripes + stripe) * CUBE_DIM as usize + UNIT_POS as usize;
        index * (run / width) + part
    };
    let identity = operation.identity::<A>();
    let combine = |a: A, b: A| operation.call(Line::splat(a, 1), Line::splat(b, 1))[0];

    // Past the row's end, a unit loads the last line again, so that no branch separates the loads.
    let mut runs = Array::<A>::new_lined(stripes, run);
    #[unroll]
    for stripe in 0..stripes {
        #[unroll]
        for part in 0..run / width {
            let line = input.read(row * row_lines + line_in_row(stripe, part).min(row_lines - 1));
            #[unroll]
            for lane in 0..width {
                runs[stripe][part * width + lane] = A::cast_from(line[lane]);
            }
        }
    }
    #[unroll]
    for stripe in 0..stripes {
        #[unroll]
        for lane in 0..run {
            let is_inside = line_in_row(stripe, lane / width) < row_lines;
            let value = select(is_inside, runs[stripe][lane], identity);
            runs[stripe][lane] =
                if lane == 0 { value } else { combine(runs[stripe][lane - 1], value) };
        }
    }

    // All stripes are scanned at once, each in a lane.
    let ends = Line::from_fn(stripes, |stripe| runs[stripe][run - 1]);
    let scanned = cube_scan(ends, Line::splat(identity, stripes), |a, b| operation.call(a, b));
    let (mut starts, mut total) = (scanned.exclusive, scanned.total[0]);
    #[unroll]
    for stripe in 1..stripes {
        starts[stripe] = combine(total, starts[stripe]);
        total = combine(total, scanned.total[stripe]);
    }

    if let Some(totals) = totals {
        if UNIT_POS == 0 {
            totals[tile] = total;
        }
    } else if let Some(mut output) = output {
        if let Some(carries) = carries {
            starts = operation.call(Line::splat(carries[tile], stripes), starts);
        } else if let Some(relay) = relay {
            let carry = relay.exchange(tile, tile_in_row, total, identity, combine);
            starts = operation.call(Line::splat(carry, stripes), starts);
        }
        #[unroll]
        for stripe in 0..stripes {
            let mut results = operation.call(Line::splat(starts[stripe], run), runs[stripe]);
            if tiles.is_exclusive {
                let shifted = |lane| if lane == 0 { starts[stripe] } else { results[lane - 1] };
                results = Line::from_fn(run, shifted);
            }
            #[unroll]
            for part in 0..run / width {
                let line = Line::from_fn(width, |lane| results[part * width + lane]);
                if line_in_row(stripe, part) < row_lines {
                    output.write(row * row_lines + line_in_row(stripe, part), line.cast());
                }
            }
        }
    }
}

impl<D: Domain, O: Binary<D> + Identity, A: Argument<O> + Copy> Scan<'_, D, O, A> {
    /// The units of a cube, and the stripes of its tile.
    fn tile(&self, run: usize) -> (u32, usize) {
        let (limits, runs) = (&self.client.info().limits, self.len.div_ceil(run));
        let units = runs.div_ceil(4).next_power_of_two().clamp(32, 256);
        let units = units.min(limits.max_units_per_cube as usize);
        // A unit keeps its elements in registers, and without planes its totals in shared memory.
        let size = self.dtypes()[1].size();
        let sharers = units.div_ceil(limits.min_plane_size.max(1) as usize);
        let fitting = limits.max_shared_bytes as usize / 2 / (sharers * size);
        let stripes = runs.div_ceil(units).next_power_of_two().min(128 / (run * size.max(4)));
        (units as u32, stripes.min(fitting).max(1))
    }

    pub(super) fn rows(&self) -> Result<()> {
        let (client, dtypes, count) = (self.client, self.dtypes(), self.input.len());
        let run = max_line_width(dtypes[0]).min(max_line_width(dtypes[2]));
        let width = if self.len.is_multiple_of(run) { run } else { 1 };
        let (units, stripes) = self.options.tile.unwrap_or_else(|| self.tile(run));
        let (rows, per_row) = (count / self.len, self.len.div_ceil(units as usize * stripes * run));
        let tiles = Tiles {
            count: rows * per_row,
            per_row: Divisor::new(per_row, rows * per_row),
            row_lines: self.len / width,
            run,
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
