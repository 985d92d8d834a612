//! How the work is shared among cubes and units.

use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Error, Result};

use crate::problem::Problem;

/// What a unit keeps in flight. With every unit resident, this fills the memory's pipeline.
const BYTES_IN_FLIGHT: usize = 64;
/// The least that the sharers of a row should read side by side.
const MIN_RUN_BYTES: usize = 64;
/// What a cube should read side by side across outputs.
const RUN_BYTES_ACROSS: usize = 512;
/// Rounding errors grow with the lines that one unit adds, so past this many the work is split.
const MAX_LINES_PER_UNIT: usize = 4096;
/// A split must have this many rounds of loads to be worth its partial result.
const MIN_ROUNDS_PER_SPLIT: usize = 4;
/// Two rows of this size stay in the cache of a multiprocessor.
const MAX_CACHED_ROW_BYTES: usize = 64 << 10;
const RESIDENT_UNITS_PER_MULTIPROCESSOR: usize = 2048;
const MAX_SHARED_BYTES: u64 = 32 << 10;
const MAX_UNROLL: usize = 16;

/// How a reduction's work is shared out. It changes the rounding of floats, and nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// One unit for each output, or for each line of them, which takes its elements in order.
    Naive,
    /// As many units and cubes for each output as fill the device. This is the default.
    Tuned(Tuning),
}

impl Default for Strategy {
    fn default() -> Self {
        Self::Tuned(Tuning::new())
    }
}

/// The numbers of [`Strategy::Tuned`]. Those not given follow from the problem and the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tuning {
    line_width: Option<usize>,
    units: Option<usize>,
    sharers: Option<usize>,
    loads: Option<usize>,
    batch: Option<usize>,
    splits: Option<usize>,
}

impl Tuning {
    /// No number is given.
    pub fn new() -> Self {
        Self::default()
    }

    /// The widest line to use: a power of two up to 16.
    #[must_use]
    pub fn max_line_width(self, width: usize) -> Self {
        Self { line_width: Some(width), ..self }
    }

    /// A power of two. Fewer are used if their states would not fit in shared memory.
    #[must_use]
    pub fn units_per_cube(self, units: u32) -> Self {
        Self { units: Some(units as usize), ..self }
    }

    /// The units of a cube that share an output: a power of two, of which at most all are used.
    #[must_use]
    pub fn units_per_output(self, units: u32) -> Self {
        Self { sharers: Some(units as usize), ..self }
    }

    /// The lines that a unit loads at once for one output, from 1 to 16.
    #[must_use]
    pub fn loads(self, loads: usize) -> Self {
        Self { loads: Some(loads), ..self }
    }

    /// The outputs, or lines of them, that a unit works on at once, from 1 to 16.
    #[must_use]
    pub fn outputs_per_unit(self, outputs: usize) -> Self {
        Self { batch: Some(outputs), ..self }
    }

    /// The cubes that share an output, from 1 to 65,536.
    #[must_use]
    pub fn cubes_per_output(self, cubes: usize) -> Self {
        Self { splits: Some(cubes), ..self }
    }

    /// The numbers for a kernel that needs each row twice.
    pub(crate) fn for_normalizing(self, problem: &Problem) -> Self {
        let mut tuning = self.outputs_per_unit(1);
        let row_bytes = problem.lines().saturating_mul(problem.line_bytes());
        if !problem.is_across && row_bytes > MAX_CACHED_ROW_BYTES && self.sharers.is_none() {
            // The largest cube, with all its registers, holds the row or has the cache to itself.
            tuning.sharers = Some(1024);
            tuning.loads = self.loads.or(Some((32 / problem.width).min(8)));
        }
        tuning
    }

    pub(crate) fn widest_line(self) -> usize {
        self.line_width.unwrap_or(usize::MAX)
    }
}

impl Strategy {
    pub(crate) fn tuning(self) -> Tuning {
        match self {
            Self::Naive => {
                Tuning::new().units_per_output(1).outputs_per_unit(1).cubes_per_output(1)
            }
            Self::Tuned(tuning) => tuning,
        }
    }

    pub(crate) fn check(self, device: &DeviceInfo) -> Result<()> {
        let (tuning, max_units) = (self.tuning(), device.limits.max_units_per_cube as usize);
        let numbers = [
            ("max_line_width", tuning.line_width, Line::<u8>::MAX_SIZE, true),
            ("units_per_cube", tuning.units, max_units, true),
            ("units_per_output", tuning.sharers, max_units, true),
            ("loads", tuning.loads, MAX_UNROLL, false),
            ("outputs_per_unit", tuning.batch, MAX_UNROLL, false),
            ("cubes_per_output", tuning.splits, 1 << 16, false),
        ];
        for (name, number, most, is_power) in numbers {
            let number = number.unwrap_or(1);
            if !(1..=most).contains(&number) || is_power && !number.is_power_of_two() {
                let kind = if is_power { "a power of two " } else { "" };
                let message = format!("{number} is not {kind}from 1 to {most}");
                return Err(Error::invalid_argument(name, message));
            }
        }
        Ok(())
    }
}

/// What one cube does, which is part of a kernel's identity.
///
/// Its units form a table of slots by sharers. A slot has `batch` outputs, or lines of them. In
/// each round, each of its sharers loads `loads` lines for each.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub slots: usize,
    pub sharers: usize,
    pub batch: usize,
    pub loads: usize,
    pub width: usize,
    /// Whether neighbouring units, and the lanes of a line, have different outputs.
    pub is_across: bool,
    /// The number of neighbouring units that are sure to be in one plane.
    pub plane: usize,
}

#[cube]
impl Tile {
    pub fn units(&self) -> usize {
        self.slots * self.sharers
    }

    /// The outputs that a line adds to.
    pub fn lanes(&self) -> usize {
        if self.is_across { self.width } else { 1 }
    }

    /// The states that a unit holds.
    pub fn states(&self) -> usize {
        self.batch * self.lanes()
    }

    /// The lines of one output that a round takes.
    pub fn round(&self) -> usize {
        self.sharers * self.loads
    }

    /// The distance in units from one sharer to the next.
    pub fn sharer_step(&self) -> usize {
        if self.is_across { self.slots } else { 1 }
    }

    /// The number of a slot's sharers in one plane.
    pub fn group(&self) -> usize {
        (self.plane / self.sharer_step()).clamp(1, self.sharers)
    }

    /// The states that pass through shared memory.
    pub fn shared_states(&self) -> usize {
        let groups = self.sharers / self.group();
        if groups > 1 { groups * self.slots * self.states() } else { 0 }
    }

    pub fn slot(&self) -> usize {
        let unit = UNIT_POS as usize;
        if self.is_across { unit % self.slots } else { unit / self.sharers }
    }

    pub fn sharer(&self) -> usize {
        UNIT_POS as usize / self.sharer_step() % self.sharers
    }
}

/// A problem's tiles.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub tile: Tile,
    /// The number of tiles that cover the outputs.
    pub tiles: usize,
    /// The number of cubes that share each.
    pub splits: usize,
}

fn power_below(n: usize) -> usize {
    1 << n.max(1).ilog2()
}

/// The units that the device runs at once.
fn resident_units(device: &DeviceInfo) -> usize {
    // wgpu does not tell, and too many cubes cost less than too few.
    let guess = if device.is_gpu { 128 } else { 4 };
    device.limits.multiprocessors.unwrap_or(guess) as usize * RESIDENT_UNITS_PER_MULTIPROCESSOR
}

/// The numbers that suit a problem, before the device's limits and the user's choices.
struct Ideal {
    units: usize,
    sharers: usize,
    /// The most lines for a unit to load at once.
    in_flight: usize,
    /// The units to spread the work over, if there are few outputs.
    wave: usize,
}

impl Ideal {
    fn new(device: &DeviceInfo, problem: &Problem, loads: Option<usize>) -> Self {
        let (outputs, lines, line_bytes) =
            (problem.outputs(), problem.lines(), problem.line_bytes());
        let resident = resident_units(device);
        let shares_columns = problem.is_across && outputs < resident;
        let (bytes, wave) = match (shares_columns, problem.width) {
            (false, _) => (BYTES_IN_FLIGHT, resident),
            // The addresses take registers, so not all units are resident. Several waves hide that.
            (true, 1) => (BYTES_IN_FLIGHT, 4 * resident),
            // With a state for each lane only half are, and each has to load twice as much.
            (true, _) => (2 * BYTES_IN_FLIGHT, resident / 2),
        };
        let in_flight = loads.unwrap_or((bytes / line_bytes).min(MAX_UNROLL));
        let busy_sharers = lines.div_ceil(in_flight).next_power_of_two();
        let (units, sharers) = if shares_columns {
            let side_by_side = problem.kept.last().map_or(1, |axis| axis.size).next_power_of_two();
            let slots = side_by_side.min((RUN_BYTES_ACROSS / line_bytes).min(128));
            let sharers = busy_sharers.min(512 / slots);
            (slots * sharers, sharers)
        } else if problem.is_across || lines.saturating_mul(line_bytes) <= MIN_RUN_BYTES / 2 {
            (1, 1)
        } else {
            let fewest = (MIN_RUN_BYTES / line_bytes).min(power_below(lines / 2));
            let sharers = busy_sharers.clamp(fewest, 512);
            (sharers, sharers)
        };
        Self { units: units.max(128), sharers, in_flight, wave }
    }
}

impl Plan {
    pub fn new(device: &DeviceInfo, problem: &Problem, state_bytes: usize, tuning: Tuning) -> Self {
        let (outputs, lines) = (problem.outputs(), problem.lines());
        let Ideal { units, sharers, in_flight, wave } = Ideal::new(device, problem, tuning.loads);
        let most = power_below(device.limits.max_units_per_cube as usize);
        let mut units = tuning.units.unwrap_or(units.max(tuning.sharers.unwrap_or(1)).min(most));
        let mut sharers = tuning.sharers.unwrap_or(sharers);
        let shared_bytes = device.limits.max_shared_bytes.min(MAX_SHARED_BYTES) as usize;

        let tile = loop {
            sharers = sharers.min(units);
            // Few counts of loads make few kernels.
            let needed = lines.div_ceil(sharers).max(1);
            let needed = if needed <= 4 { needed } else { needed.next_power_of_two() };
            let loads = tuning.loads.unwrap_or(needed.min(in_flight));
            // Short rows need company to keep enough in flight.
            let is_short = loads * problem.line_bytes() < BYTES_IN_FLIGHT / 2;
            let spare_outputs = if is_short { outputs.saturating_mul(sharers) / wave } else { 1 };
            let batch = power_below((in_flight / loads).min(spare_outputs).min(4));
            let tile = Tile {
                slots: units / sharers,
                sharers,
                batch: tuning.batch.unwrap_or(batch),
                loads,
                width: problem.width,
                is_across: problem.is_across,
                plane: device.limits.min_plane_size.max(1) as usize,
            };
            // The rest is for the ticket, and for aligning each field of the state.
            if tile.shared_states() * state_bytes + 1024 <= shared_bytes || sharers == 1 {
                break tile;
            }
            (units, sharers) = (units / 2, sharers / 2);
        };

        let tiles = outputs.div_ceil(tile.slots * tile.batch);
        let worthwhile = lines / (tile.round() * MIN_ROUNDS_PER_SPLIT);
        let one_wave = (wave / tile.units() / tiles).min(worthwhile);
        let accurate = lines.div_ceil(tile.sharers * MAX_LINES_PER_UNIT).min(1 << 16);
        // Whole waves, so that the last is not nearly empty.
        let splits = accurate.max(1).next_multiple_of(one_wave.max(1));
        Self { tile, tiles, splits: tuning.splits.unwrap_or(splits) }
    }
}
