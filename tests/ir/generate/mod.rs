//! Random valid kernels that have one right result.
//!
//! Each unit owns a slot of every writable memory, and touches the others' only between barriers.
//! Barriers and plane operations stand only where the whole cube is together. Whatever the IR leaves
//! unspecified is kept out of the results. Each unit folds the values it computes into a digest.

mod control;
mod cooperation;
mod memory;
mod values;

use cubecl_ir::{Compare, Constant, DType, Label, MemoryId, Op, Operand, Param, Position};
use cubecl_runtime::{DeviceInfo, Feature};

use crate::accuracy;
use crate::case::Case;
use crate::writer::Writer;

/// The buffer that takes the results of approximate operations. Nothing else depends on them.
pub const APPROXIMATE: MemoryId = MemoryId(0);
const DIGESTS: MemoryId = MemoryId(1);

/// SplitMix64.
pub struct Rng(pub u64);

impl Rng {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ x >> 31
    }

    pub fn below(&mut self, end: u32) -> u32 {
        (self.next() % u64::from(end)) as u32
    }

    pub fn one_in(&mut self, n: u32) -> bool {
        self.below(n) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize].clone()
    }
}

/// A value in scope.
#[derive(Clone, Copy)]
struct Known {
    operand: Operand,
    /// Whether it is the same in all units of a cube.
    uniform: bool,
}

/// A block or loop that encloses the current point.
#[derive(Clone, Copy)]
struct Open {
    label: Label,
    is_loop: bool,
    /// Whether it may hold barriers, so that a cube must leave it together.
    together: bool,
}

struct Generator<'a> {
    rng: Rng,
    w: Writer,
    device: &'a DeviceInfo,
    types: Vec<DType>,
    buffers: Vec<Vec<Constant>>,
    known: Vec<Known>,
    slots: Vec<memory::Slots>,
    atomics: Vec<cooperation::Counters>,
    open: Vec<Open>,
    /// Whether all units of a cube reach the current point together.
    together: bool,
    /// Whether the kernel has no more barriers, so that any unit may return.
    may_return: bool,
    has_planes: bool,
    /// How many more statements to write.
    budget: u32,
    /// The units of a cube, and of the launch.
    units: u32,
    all_units: u32,
    /// The unit's index in its cube, and its cube's first index in the launch.
    unit: Operand,
    base: Operand,
    /// The unit's index in the launch.
    global: Operand,
    /// True in the only unit that prints and panics.
    is_speaker: Operand,
    digest: MemoryId,
}

/// The kernel with this seed, for a device.
pub fn generate(seed: u64, device: &DeviceInfo) -> Case {
    let mut rng = Rng(seed);
    let units = rng.pick(&[1, 3, 8, 20, 32, 33, 64, 100, 256, 300]);
    let units = units.min(device.limits.max_units_per_cube);
    let cubes = if units > 64 { [1, 2, 1] } else { rng.pick(&[[1; 3], [3, 1, 1], [2, 1, 2]]) };
    let mut w = Writer::new(units, device.address);
    if units.is_multiple_of(4) && rng.one_in(2) {
        w.kernel.cube_dim = [units / 4, 2, 2];
    }
    let limits = &device.limits;
    let mut generator = Generator {
        w,
        device,
        types: accuracy::types(device),
        buffers: Vec::new(),
        known: Vec::new(),
        slots: Vec::new(),
        atomics: Vec::new(),
        open: Vec::new(),
        together: true,
        may_return: false,
        has_planes: device.supports(Feature::Planes)
            && limits.min_plane_size == limits.max_plane_size,
        budget: 10 + rng.below(60),
        rng,
        units,
        all_units: units * cubes.iter().product::<u32>(),
        unit: 0.into(),
        base: 0.into(),
        global: 0.into(),
        is_speaker: false.into(),
        digest: DIGESTS,
    };
    let scalars = generator.kernel();
    Case { kernel: generator.w.kernel, cubes, buffers: generator.buffers, scalars }
}

impl Generator<'_> {
    /// Writes the kernel, and gives its scalar arguments.
    fn kernel(&mut self) -> Vec<Constant> {
        self.declare_buffers();
        self.positions();
        let scalars = (0..self.rng.below(5)).map(|index| self.parameter(index)).collect();
        self.digest = self.w.variable(0);
        self.declare_others();

        let tail = self.budget / 3;
        while self.budget > tail {
            self.statement(0);
        }
        (self.together, self.may_return) = (false, true);
        while self.budget > 0 {
            self.statement(0);
        }
        self.write_digest();
        scalars
    }

    fn positions(&mut self) {
        let mut cube = Operand::from(0);
        for axis in (0..3).rev() {
            let [at, count] =
                [Position::Cube, Position::CubeCount].map(|of| self.w.position(of(axis)));
            cube = self.w.affine(count, cube, at);
        }
        self.unit = self.w.position(Position::Unit);
        self.base = self.w.affine(cube, self.units, 0);
        self.global = self.w.affine(cube, self.units, self.unit);
        self.is_speaker = self.w.compare(Compare::Eq, self.global, self.rng.below(self.all_units));
        self.learn(cube, true);
        self.learn(self.unit, false);
        self.learn(self.global, false);
    }

    fn parameter(&mut self, index: u32) -> Constant {
        let ty = self.any_type();
        self.w.kernel.params.push(Param { name: format!("p{index}"), ty });
        let value = self.w.emit(Op::Param(index), &[], &[ty])[0];
        self.learn(value, true);
        self.constant(ty)
    }

    fn write_digest(&mut self) {
        let digest = self.w.get(self.digest);
        self.w.store(DIGESTS, self.global, &[digest]);
    }

    fn statement(&mut self, depth: u32) {
        self.budget = self.budget.saturating_sub(1);
        match self.rng.below(24) {
            0..4 => self.load(),
            4..7 => self.store(),
            7 => self.declare_local(),
            8 => self.approximate(),
            9 => self.atomic(),
            10 => self.speak(),
            11..16 if depth < 5 => self.construct(depth + 1),
            16..18 if self.together => self.exchange(),
            18..20 if self.together && self.has_planes => self.plane(),
            _ => self.compute(),
        }
    }

    /// Prints, or checks something that is mostly true.
    fn speak(&mut self) {
        let shown: Vec<_> = (0..self.rng.below(4))
            .map(|_| {
                let ty = self.any_type();
                let value = self.value(ty);
                self.canonical(value)
            })
            .collect();
        if self.rng.one_in(2) {
            let message = self.w.message(&shown);
            self.w.when(self.is_speaker, |w| w.effect(Op::Print(message), &shown));
        } else {
            let chance = self.below(8, false);
            let holds = self.w.compare(Compare::Ne, chance, 5);
            let holds = self.w.select(self.is_speaker, holds, true.into());
            let message = self.w.message(&shown);
            self.w.effect(Op::Check(message), &[&[holds], &shown[..]].concat());
        }
    }
}
