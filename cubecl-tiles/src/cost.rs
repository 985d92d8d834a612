//! How long a kernel of warpgroups takes on an H100, to choose between tilings.
//!
//! A step takes as long as the slowest of its products, its loads from the L2 cache, and the wait for
//! its stage. All steps and write-outs overlap with the traffic to memory. The constants, in
//! microseconds, are fitted by least squares to about 7,000 timings of 450 products of seeded random
//! shapes, half of them on an H200 with its faster memory factored out. A typical estimate is 5% off.

use cubecl_runtime::DeviceInfo;

use crate::order::Tiling;
use crate::schedule::Cut;

/// One of the two operands of a [`Work`].
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// Its size in memory.
    pub bytes: f32,
    /// The bytes that a step loads for each row of the left operand, or each column of the right.
    pub step_bytes: usize,
    /// How many clusters' tiles need each part of it.
    pub readers: usize,
    /// The power of two that divides the address of each of its rows in memory.
    pub alignment: usize,
    /// Whether those rows run along the sum.
    pub is_along_sum: bool,
}

/// The output of a [`Work`].
#[derive(Clone, Copy, Debug)]
pub struct Written {
    /// Its size in memory.
    pub bytes: f32,
    /// The size of an element.
    pub element_bytes: usize,
    /// As in [`Operand`].
    pub alignment: usize,
    /// Whether it is column-major.
    pub is_transposed: bool,
    /// The columns of a [`Writer`](crate::Writer)'s slabs.
    pub slab: usize,
}

/// What a launch computes.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// How the output is cut.
    pub tiling: Tiling,
    /// The number of clusters' tiles.
    pub tiles: usize,
    /// The steps of each.
    pub steps: usize,
    /// The stages of the ring, from 2 on.
    pub stages: usize,
    /// The left and the right operand.
    pub operands: [Operand; 2],
    /// The output.
    pub written: Written,
    /// How many times as long a step keeps the warpgroups busy as its products alone would.
    pub slowdown: f32,
}

/// From the end of one launch until the next one's first stage is full, and more with clusters.
const START: f32 = 1.83;
const CLUSTER_START: f32 = 0.164;

/// The products of a tile of 128 × 256 with 128 bytes of each row, on an idle card, and more on a full
/// one, which lowers its clock.
const PRODUCTS: [f32; 2] = [0.5, 0.157];

/// Reading a left operand from shared memory takes as long as this many columns of products, and
/// reading a column as long as this share of one.
const SHARED_READS: [f32; 2] = [36.3, 0.524];

/// What a warpgroup loses in a step when no other fills its gaps.
const ALONE: f32 = 0.0131;

/// A thousand rows of 128 bytes from the L2 cache, when all multiprocessors ask. The right operand's
/// are cheaper, as neighbouring cubes ask for the same ones.
const LOADS: [f32; 2] = [1.54, 1.08];

/// A thousand such rows on an idle card, where only the multiprocessor limits them.
const OWN_LOADS: f32 = 0.57;

/// What rows cost more that straddle cache lines, and more again if they straddle sectors.
const STRADDLING: [f32; 2] = [0.301, 0.588];

/// What the cubes of a cluster lose in a step by waiting for each other, and more if they share both
/// operands.
const LOCKSTEP: [f32; 2] = [0.0587, 0.025];

/// From asking for a stage until it is full, on an idle card, and more on a full one.
const LATENCY: [f32; 2] = [0.668, 0.508];

/// Writing out 64 KiB from a cube; more for a column-major output; more for each halving of the slabs.
const WRITE_OUT: [f32; 3] = [1.43, 0.363, 0.143];

/// A megabyte from memory, and to it.
const READ: f32 = 0.326;
const WRITE: f32 = 0.325;

/// Until memory is at full speed.
const RAMP: f32 = 0.294;

/// What the left and the right operand cost more to read each time that their readers double, up to 8.
const REREAD: [f32; 2] = [0.184, 0.123];

/// What reading costs more for each megabyte that is under way at once.
const CROWDING: f32 = 0.00256;

/// What writing costs more for rows that straddle cache lines; for those that straddle sectors; and for
/// the latter in a column-major output.
const PARTIAL_WRITES: [f32; 3] = [0.152, 0.729, 0.935];

/// A last round that is nearly empty cannot keep memory busy. This share of it is then added, in work
/// that memory limits.
const TAIL: f32 = 0.525;

/// Adding up a cut tile; more for each further piece of 128 × 256 sums; more with helpers.
const HANDOVER: [f32; 3] = [1.71, 1.76, 1.64];

/// How far a tile's first piece should trail the others, and more for 128 × 256 sums.
const LEAD: [f32; 2] = [2.4, 3.0];

fn multiprocessors(device: &DeviceInfo) -> usize {
    // A device that only generates code plans as an H100 does.
    device.limits.multiprocessors.map_or(132, |count| count.max(1) as usize)
}

/// The time of things that overlap, but not perfectly. A greater `power` overlaps them better.
fn overlapped<const N: usize>(times: [f32; N], power: i32) -> f32 {
    let longest = times.into_iter().fold(f32::MIN_POSITIVE, f32::max);
    longest
        * times
            .map(|time| (time / longest).powi(power))
            .iter()
            .sum::<f32>()
            .powf(1.0 / power as f32)
}

/// `cost` if it `applies`.
fn when(applies: bool, cost: f32) -> f32 {
    if applies { cost } else { 0.0 }
}

impl Work {
    /// How many clusters run at once.
    pub fn clusters(&self, device: &DeviceInfo) -> usize {
        // Larger clusters cannot use up the multiprocessors of each of the chip's sections.
        let (all, size) = (multiprocessors(device), self.tiling.cluster().max(1));
        (if size > 2 { all * 10 / 11 } else { all } / size).max(1)
    }

    /// The cut of its last round into up to `pieces` for each tile, if there is one.
    pub fn cut(&self, device: &DeviceInfo, pieces: usize) -> Option<Cut> {
        let lead = (LEAD[0] + LEAD[1] * self.area()) / self.step(1.0);
        Cut::new(self.tiles, self.steps, self.clusters(device), pieces, lead as usize)
    }

    /// How long it takes when it directly follows another launch.
    pub fn microseconds(&self, device: &DeviceInfo, cut: Option<Cut>) -> f32 {
        let (cluster, all) = (self.tiling.cluster(), multiprocessors(device) as f32);
        let (clusters, steps) = (self.clusters(device), self.steps as f32);
        let rounds = self.tiles.div_ceil(clusters);
        let path = (rounds as f32 - 1.0) * steps + cut.map_or(steps, |cut| cut.longest() as f32);
        // The multiprocessors that are at work on average.
        let busy = (self.tiles as f32 * cluster as f32 * steps / path.max(1.0)).min(all);
        let (step, traffic) = (self.step(busy / all), self.traffic(busy));
        let computing = path * step + rounds as f32 * self.write_out();
        let last_round = (self.tiles + clusters - rounds * clusters) as f32 / clusters as f32;
        let emptiness = when(rounds > 1 && cut.is_none(), (1.0 - 2.0 * last_round).max(0.0));
        let tail = TAIL * emptiness * steps * step * (traffic / computing).min(1.0).powi(2);
        let handover = cut.map_or(0.0, |cut| {
            let further = self.area() * (cut.pieces() - 1) as f32;
            HANDOVER[0] + HANDOVER[1] * further + when(cut.has_helpers(), HANDOVER[2])
        });
        let start = START + when(cluster > 1, CLUSTER_START);
        start + overlapped([computing, traffic], 4) + tail + handover
    }

    /// A cube's tile as a share of 128 × 256.
    fn area(&self) -> f32 {
        (self.tiling.m * self.tiling.n) as f32 / (128.0 * 256.0)
    }

    /// The bytes of each operand that a cube asks for in a step.
    fn requested(&self) -> [f32; 2] {
        let Tiling { m, n, down, across } = self.tiling;
        [(0, m / across), (1, n / down)]
            .map(|(side, rows)| (rows * self.operands[side].step_bytes) as f32)
    }

    /// `load` is the share of the multiprocessors that are at work.
    fn step(&self, load: f32) -> f32 {
        let Tiling { m, n, down, across } = self.tiling;
        let columns = (n as f32).max(SHARED_READS[0] + SHARED_READS[1] * n as f32);
        let products = self.area() * columns / n as f32 * (PRODUCTS[0] + PRODUCTS[1] * load)
            + when(m == 64, ALONE);
        let products = products * self.slowdown * self.operands[1].step_bytes as f32 / 128.0;

        let [left, right] = [(0, m), (1, n)].map(|(side, rows)| {
            let Operand { alignment, is_along_sum, .. } = self.operands[side];
            // Across the sum, a side that is no multiple of 64 is loaded in short rows.
            let short = when(!is_along_sum, (64 >> rows.trailing_zeros().min(6)) as f32 - 1.0);
            let factor = 1.0
                + when(alignment < 128, STRADDLING[0])
                + when(alignment < 32, STRADDLING[1])
                + short;
            self.requested()[side] / 128e3 * factor
        });
        let lockstep =
            when(down * across > 1, LOCKSTEP[0]) + when(down > 1 && across > 1, LOCKSTEP[1]);
        let latency = (LATENCY[0] + LATENCY[1] * load) / (self.stages.max(2) - 1) as f32;
        let shared_loads = (LOADS[0] * left + LOADS[1] * right) * load + lockstep;
        overlapped([products, shared_loads, OWN_LOADS * (left + right), latency], 6)
    }

    fn write_out(&self) -> f32 {
        let Written { element_bytes, is_transposed, slab, .. } = self.written;
        let narrowing = 128.0 / (element_bytes * slab) as f32 - 1.0;
        let each = WRITE_OUT[0] + when(is_transposed, WRITE_OUT[1]) + WRITE_OUT[2] * narrowing;
        (self.tiling.m * self.tiling.n.next_multiple_of(slab) * element_bytes) as f32 / 65536.0
            * each
    }

    /// The time that memory takes, with this many multiprocessors at work.
    fn traffic(&self, busy: f32) -> f32 {
        let (mut read, mut under_way) = (0.0, 0.0);
        for (side, operand) in self.operands.iter().enumerate() {
            let readers = operand.readers.max(1) as f32;
            read += operand.bytes / 1e6 * (1.0 + REREAD[side] * readers.min(8.0).log2());
            under_way += busy * self.stages as f32 * self.requested()[side] / readers / 1e6;
        }
        let reading = READ * read * (1.0 + CROWDING * under_way);
        let Written { bytes, alignment, is_transposed, .. } = self.written;
        let [lines, sectors, transposed] = PARTIAL_WRITES;
        let partial = when(alignment < 128, lines)
            + when(alignment < 32, sectors + when(is_transposed, transposed));
        reading + reading.min(RAMP) + WRITE * bytes / 1e6 * (1.0 + partial)
    }
}
