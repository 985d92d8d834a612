//! Scans along the contiguous axis, a cube to each tile.

use core::ops::Range;

use cubecl::prelude::*;
use cubecl::{Argument, Result};

use super::relay::{Relay, RelayLaunch, RelayPlan};
use super::{Identity, Job, Options, apply};
use crate::elementwise::{AnyNumber, Domain};
use crate::layout::{Divisor, Operand, View, ViewMut, max_line_width};
use crate::{Binary, cube_scan};

/// The most that a unit holds: in bytes of the accumulator's type, and in lines.
const UNIT_BYTES: usize = 256;
const MAX_STRIPES: usize = 16;
const MAX_UNITS: usize = 256;
/// Tiles stay small until there are this many, enough to fill a GPU.
const BUSY_TILES: usize = 256;
/// In a row of fewer tiles than this, larger ones leave too much of the last one empty.
const MANY_TILES: usize = 16;
/// How many tiles that wait for a relay are meant to share a multiprocessor.
const RESIDENT_TILES: usize = 4;
/// From this length on, wide lines save more time than a second launch costs.
const MIN_CUT_LEN: usize = 1 << 20;
/// Units and stripes that hold less than a line's worth of elements in one tile, on any device.
const REST_TILE: (u32, usize) = (2, Line::<u8>::MAX_SIZE / 2);

/// How rows are cut up. A tile is `stripes` stripes, and a stripe has one line for each unit.
#[cube(launch)]
#[derive(Clone, Copy)]
struct Tiles {
    count: usize,
    per_row: Divisor,
    row_lines: usize,
    #[comptime]
    stripes: usize,
    /// How many of the stripes wait for the carry in shared memory, and not in registers.
    #[comptime]
    parked: usize,
    #[comptime]
    is_exclusive: bool,
}

/// Tiles of one row are joined by `carries` or `relay`. Each tile's total includes its carry.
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
    let combine =
        |a: A, b: A| apply::<D, O, A>(&operation, Line::splat(a, 1), Line::splat(b, 1))[0];

    // For each line of the tile: first its total, then that of the lines before it. A gap after
    // every 32 spreads both ways of reading them over all banks.
    let mut sums = SharedMemory::<A>::new(tile_lines + tile_lines / 32);
    let place = |index: usize| index + index / 32;

    // Past the row's end, a unit loads the last line again, so that no branch separates the loads.
    let mut lines = Array::<I>::new_lined(stripes, width);
    #[unroll]
    for stripe in 0..stripes {
        lines[stripe] = input.read(first + index(stripe).min(len - 1) as usize);
    }
    let mut parked = SharedMemory::<I>::new_lined((tiles.parked * CUBE_DIM as usize).max(1), width);
    #[unroll]
    for stripe in 0..stripes {
        let total = lines[stripe].cast::<A>().reduce(combine);
        sums[place(index(stripe) as usize)] = select(index(stripe) < len, total, identity);
        if stripe < tiles.parked {
            parked[index(stripe) as usize] = lines[stripe];
        }
    }
    sync_cube();

    // Here a unit takes neighbouring lines, so the cube has only one value of each unit to scan.
    let mut own = sums[place(unit * stripes)];
    #[unroll]
    for step in 1..stripes {
        own = combine(own, sums[place(unit * stripes + step)]);
    }
    let scanned = cube_scan(own, identity, combine);

    let mut carry = identity;
    if let Some(mut output) = output {
        let mut before = scanned.exclusive;
        #[unroll]
        for step in 0..stripes {
            before = combine(
                before,
                core::mem::replace(&mut sums[place(unit * stripes + step)], before),
            );
        }
        carry = match (carries, relay) {
            (Some(carries), _) => carries[tile],
            (_, Some(relay)) => relay.exchange(tile, tile_in_row, scanned.total, identity, combine),
            _ => identity,
        };
        sync_cube();
        #[unroll]
        for stripe in 0..stripes {
            if index(stripe) < len {
                let start = combine(carry, sums[place(index(stripe) as usize)]);
                let is_parked = stripe < tiles.parked;
                let line = if is_parked { parked[index(stripe) as usize] } else { lines[stripe] };
                let mut within = line.cast::<A>();
                #[unroll]
                for lane in 1..width {
                    within[lane] = combine(within[lane - 1], within[lane]);
                }
                let inclusive = apply::<D, O, A>(&operation, Line::splat(start, width), within);
                let shifted = |lane| if lane == 0 { start } else { inclusive[lane - 1] };
                let line =
                    if tiles.is_exclusive { Line::from_fn(width, shifted) } else { inclusive };
                output.write(first + index(stripe) as usize, line.cast());
            }
        }
    }
    if let Some(totals) = totals
        && unit == 0
    {
        totals[tile] = combine(carry, scanned.total);
    }
}

impl<D: Domain, O: Binary<D> + Identity, A: Argument<O> + Copy> Job<'_, D, O, A> {
    /// The units of a cube, and the stripes of its tile.
    fn tile(&self, width: usize) -> (u32, usize) {
        let (limits, lines) = (&self.client.info().limits, self.len / width);
        let units = lines.div_ceil(4).next_power_of_two().clamp(32, MAX_UNITS);
        let units = units.min(limits.max_units_per_cube as usize);
        let size = self.dtypes()[1].size().max(4);
        let shared = limits.max_shared_bytes as usize / 2 / (units * size);
        let busy = (self.input.len() / width / units / BUSY_TILES).clamp(4, MAX_STRIPES);
        let most = (1 << busy.ilog2()).min(UNIT_BYTES / (width * size)).min(shared).max(1);
        (units as u32, lines.div_ceil(units).next_power_of_two().min(most))
    }

    /// The stripes of a tile that waits for a relay, and how many of them are parked.
    ///
    /// While a cube waits for its carry it loads nothing, so speed depends on how many tiles a
    /// multiprocessor can hold. It holds most if they are split between both kinds of memory.
    /// Registers hold the accumulator's type, so twice as much of a narrower input can be parked.
    fn relayed(&self, units: u32, stripes: usize, width: usize) -> (usize, usize) {
        let dtype = self.input.dtype();
        if width != max_line_width(dtype) {
            return (stripes, 0);
        }
        let stripe_len = units as usize * width;
        let room = self.client.info().limits.max_shared_bytes as usize / RESIDENT_TILES;
        let (room, half) = (room / (stripe_len * dtype.size()), stripes / 2);
        let is_long = self.options.tile.is_none() && self.len >= MANY_TILES * stripes * stripe_len;
        if !is_long || dtype.size() >= 4 || stripes > room {
            return (stripes, half.min(room));
        }
        // Spare shared memory takes more, as registers allow no further tile.
        let more = stripes + stripes / 4;
        let fills = self.resident_tiles(units, more + half, more) == RESIDENT_TILES;
        if fills { (more + half, more) } else { (stripes + half, stripes) }
    }

    /// How many tiles of the widest lines fit a multiprocessor's shared memory.
    fn resident_tiles(&self, units: u32, stripes: usize, parked: usize) -> usize {
        let [input, sum, _] = self.dtypes();
        let lines = parked * max_line_width(input) * input.size();
        let bytes = units as usize * (lines + stripes * sum.size() * 33 / 32);
        self.client.info().limits.max_shared_bytes as usize / bytes
    }

    /// A single long row that wide lines do not divide is cut after the last whole one.
    pub(super) fn rows(&self) -> Result<()> {
        let whole = self.len - self.len % self.width(0);
        let is_long = self.len >= MIN_CUT_LEN || self.options.tile.is_some();
        if self.input.len() > self.len || whole == self.len || !is_long {
            return self.tiles(None, false).map(drop);
        }
        let total = self.part(0..whole, self.options.tile)?.tiles(None, true)?;
        self.part(whole..self.len, Some(REST_TILE))?.tiles(total.as_ref(), false).map(drop)
    }

    /// The scan of a range of the only row.
    fn part(&self, range: Range<usize>, tile: Option<(u32, usize)>) -> Result<Self> {
        let cut = |tensor: &TensorHandle| tensor.reshape(&[self.len])?.slice(0, range.clone());
        let (input, output) = (cut(&self.input)?, cut(&self.output)?);
        let options = Options { tile, ..self.options };
        Ok(Self { input, output, len: range.len(), options, ..*self })
    }

    /// Scans the rows, and gives the last one's total if that is wanted. Only rows of one tile can
    /// have `starts`.
    fn tiles(
        &self,
        starts: Option<&TensorHandle>,
        wants_total: bool,
    ) -> Result<Option<TensorHandle>> {
        let (client, dtypes, count) = (self.client, self.dtypes(), self.input.len());
        let width = self.width(self.len);
        let (units, stripes) = self.options.tile.unwrap_or_else(|| self.tile(width));
        let rows = count / self.len;
        let per_row = |stripes: usize| self.len.div_ceil(units as usize * stripes * width);
        let relay = |stripes| {
            let plan = RelayPlan::new(client.info(), dtypes[1], units, rows, per_row(stripes));
            plan.filter(|_| per_row(stripes) > 1 && !self.options.is_multi_pass)
        };
        let (stripes, parked) =
            relay(stripes).map_or((stripes, 0), |_| self.relayed(units, stripes, width));
        let (per_row, relay) = (per_row(stripes), relay(stripes));
        let tiles = Tiles {
            count: rows * per_row,
            per_row: Divisor::new(per_row, rows * per_row),
            row_lines: self.len / width,
            stripes,
            parked,
            is_exclusive: self.options.is_exclusive,
        };

        let mut grid = Grid::linear_cubes(tiles.count, CubeDim::new_1d(units));
        // The compiler would otherwise spend the registers of the last tile on hiding latency.
        let is_own_plan = self.options.tile.is_none();
        if is_own_plan
            && parked > 0
            && self.resident_tiles(units, stripes, parked) == RESIDENT_TILES
        {
            grid = grid.with_resident_cubes(RESIDENT_TILES as u32);
        }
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
        let output = Some(&mut Operand::new(&self.output, 0..count, width)?);
        let totals = wants_total.then(|| TensorHandle::empty(client, dtypes[1], &[tiles.count]));
        let mut totals = totals.transpose()?;
        match relay {
            _ if per_row == 1 => launch(output, totals.as_mut(), starts, None)?,
            Some(plan) => {
                let slots = &mut client.zeros(plan.slots())?;
                launch(output, totals.as_mut(), None, Some(RelayLaunch { slots, plan }))?
            }
            None => {
                let first_pass = |totals: &mut _| launch(None, Some(totals), None, None);
                let carries = self.carries(&[rows, per_row], first_pass)?;
                launch(output, totals.as_mut(), Some(&carries), None)?
            }
        }
        totals.map(|totals| totals.slice(0, tiles.count - 1..)).transpose()
    }
}
