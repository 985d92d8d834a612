//! Happens-before, by epochs and vector clocks.
//!
//! Each cube has one clock, which ticks at its barriers and fences. An access is recorded as an
//! [`Epoch`]: its unit and that time. Whether a barrier has come since is then one comparison.
//!
//! Fences, atomics and barriers in shared memory need [`VectorClock`]s. An entry for each unit of a
//! launch would be too large to copy, so a clock is a node of a graph of releases and joins, which is
//! searched only when the comparison fails.

use core::ops::Range;
use std::collections::{HashMap, HashSet, VecDeque};

use crate::program::{Pc, Program};

const UNIT_BITS: u32 = 10;
/// Times from this one on number the loads that land on a barrier. Such a write is ordered only by
/// waiting for the barrier's phase, even for the unit that started it.
const LANDINGS: u32 = 1 << 31;

/// Who made an access, where and when.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Epoch {
    /// The cube's id, which is its index plus one, or 0 for no access.
    pub cube: u32,
    pub time: u32,
    pc_and_unit: u32,
}

impl Epoch {
    pub const NONE: Self = Self { cube: 0, time: 0, pc_and_unit: 0 };
    /// An access that precedes all others.
    pub const INITIAL: Self = Self { cube: u32::MAX, time: 0, pc_and_unit: 0 };

    #[inline(always)]
    pub fn unit(self) -> usize {
        (self.pc_and_unit % (1 << UNIT_BITS)) as usize
    }

    #[inline(always)]
    pub fn by_later_unit(self, units: usize) -> Self {
        Self { pc_and_unit: self.pc_and_unit.wrapping_add(units as u32), ..self }
    }

    /// The same unit at another time.
    pub fn at(self, time: u32) -> Self {
        Self { time, ..self }
    }

    #[inline(always)]
    pub fn is_landing(self) -> bool {
        self.time >= LANDINGS
    }

    pub fn pc(self) -> Pc {
        self.pc_and_unit >> UNIT_BITS
    }

    pub fn cube_index(self) -> u64 {
        u64::from(self.cube) - 1
    }
}

/// The accesses that happen before some point: a node of the [`ClockGraph`], or `None` for none.
pub(super) type VectorClock = Option<u32>;

enum Node {
    /// What a unit had done by a release, what its plane and its cube had by their last barriers,
    /// and all that the unit had acquired `earlier`.
    Release {
        times: [(Scope, u32); 3],
        earlier: VectorClock,
    },
    Join(u32, u32),
}

/// Whose accesses an entry of a vector clock covers. The first field is the id of a cube.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope {
    Unit(u32, u16),
    Plane(u32, u16),
    Cube(u32),
    /// The load with this time.
    Landing(u32, u32),
}

/// A breadth-first search from one node, which goes on where it last stopped.
#[derive(Default)]
struct Search {
    queue: VecDeque<u32>,
    visited: HashSet<u32>,
    /// The entries found so far: each scope's accesses before this time are covered.
    times: HashMap<Scope, u32>,
}

#[derive(Default)]
pub(super) struct ClockGraph {
    nodes: Vec<Node>,
    searches: HashMap<u32, Search>,
    /// A cache of the latest clocks and epochs for which `covers` was true.
    proven: [Option<(u32, Epoch)>; 16],
}

impl ClockGraph {
    /// How many searches are kept for later questions.
    const SEARCHES: usize = 1 << 11;

    fn add(&mut self, node: Node) -> VectorClock {
        self.nodes.push(node);
        Some(self.nodes.len() as u32 - 1)
    }

    pub fn join(&mut self, a: VectorClock, b: VectorClock) -> VectorClock {
        let (Some(first), Some(second)) = (a, b) else { return a.or(b) };
        match (&self.nodes[first as usize], self.nodes.last()) {
            _ if first == second => a,
            // A unit that polls acquires the same clock again and again, which needs no new node.
            (&Node::Join(_, latest), _) if latest == second => a,
            // Neighbouring units mostly repeat the latest join.
            (_, Some(&Node::Join(x, y))) if (x, y) == (first, second) => {
                Some(self.nodes.len() as u32 - 1)
            }
            _ => self.add(Node::Join(first, second)),
        }
    }

    /// Whether the clock `root` is later than `time` for any of these scopes.
    fn covers(&mut self, root: u32, scopes: [Scope; 3], time: u32) -> bool {
        if self.searches.len() >= Self::SEARCHES {
            self.searches.clear();
        }
        let search = (self.searches.entry(root))
            .or_insert_with(|| Search { queue: [root].into(), ..Search::default() });
        let mut found = scopes.iter().any(|scope| search.times.get(scope) > Some(&time));
        while !found && let Some(node) = search.queue.pop_front() {
            let next = match self.nodes[node as usize] {
                Node::Join(a, b) => [Some(b), Some(a)],
                Node::Release { times, earlier } => {
                    for (scope, until) in times {
                        found |= time < until && scopes.contains(&scope);
                        let known = search.times.entry(scope).or_default();
                        *known = until.max(*known);
                    }
                    [earlier, None]
                }
            };
            let unvisited = next.into_iter().flatten().filter(|&node| search.visited.insert(node));
            search.queue.extend(unvisited);
        }
        found
    }
}

/// A unit's vector clocks.
#[derive(Clone, Copy, Default)]
pub(super) struct UnitClocks {
    /// What happens before the unit's next access.
    pub current: VectorClock,
    /// What its atomic reads have observed. Its next fence acquires that.
    pub observed: VectorClock,
    /// What its atomic writes release: everything up to its last fence.
    pub released: VectorClock,
}

/// The times of a cube's last barriers that ordered one kind of memory.
#[derive(Clone, Copy)]
pub(super) struct Barriers<'a> {
    id: u32,
    cube: u32,
    planes: &'a [u32],
    plane_shift: u32,
}

impl Barriers<'_> {
    /// How wide a barrier it would take to order two accesses: none, a plane's, a cube's, or more.
    #[inline(always)]
    pub fn distance(&self, a: Epoch, b: Epoch) -> u8 {
        match a.unit() ^ b.unit() {
            _ if a.cube != b.cube => 3,
            apart if apart.wrapping_shr(self.plane_shift) != 0 => 2,
            apart => (apart != 0) as u8,
        }
    }

    /// Whether program order or a barrier puts an access before what a unit does now.
    #[inline(always)]
    pub fn precedes(&self, earlier: Epoch, unit: usize) -> bool {
        let plane = unit.wrapping_shr(self.plane_shift);
        earlier.cube == self.id
            && (earlier.time < self.cube
                || earlier.unit() == unit && !earlier.is_landing()
                || earlier.unit().wrapping_shr(self.plane_shift) == plane
                    && plane < self.planes.len()
                    && earlier.time < self.planes[plane])
    }
}

/// The state of one cube's synchronisation.
#[derive(Default)]
pub(super) struct CubeClocks {
    /// As [`Epoch::cube`].
    pub id: u32,
    /// The id of the first cube of its cluster.
    pub first_id: u32,
    time: u32,
    /// How many of the loads that it started have landed.
    landings: u32,
    /// The time of the last barrier that ordered shared memory, and buffers.
    shared_barrier: u32,
    buffer_barrier: u32,
    plane_barriers: Vec<u32>,
    plane_shift: u32,
    /// By unit. It is empty in a kernel without fences.
    pub units: Vec<UnitClocks>,
}

impl CubeClocks {
    pub fn start(&mut self, program: &Program, cube: u64, first_cube: u64, has_fences: bool) {
        let id = |index: u64| (index % u64::from(u32::MAX - 1)) as u32 + 1;
        (self.id, self.first_id) = (id(cube), id(first_cube));
        (self.time, self.landings, self.shared_barrier, self.buffer_barrier) = (0, 0, 0, 0);
        self.plane_shift = program.plane_size.ilog2();
        self.plane_barriers.clear();
        self.plane_barriers.resize(program.units.div_ceil(program.plane_size), 0);
        self.units.clear();
        self.units.resize(if has_fences { program.units } else { 0 }, UnitClocks::default());
    }

    #[inline(always)]
    pub fn epoch(&self, pc: Pc, unit: usize) -> Epoch {
        Epoch { cube: self.id, time: self.time, pc_and_unit: pc << UNIT_BITS | unit as u32 }
    }

    #[inline(always)]
    fn plane(&self, unit: usize) -> usize {
        unit.wrapping_shr(self.plane_shift)
    }

    #[inline(always)]
    pub fn barriers(&self, is_shared: bool) -> Barriers<'_> {
        let (cube, planes) = match is_shared {
            true => (self.shared_barrier, &self.plane_barriers[..]),
            false => (self.buffer_barrier, &[][..]),
        };
        Barriers { id: self.id, cube, planes, plane_shift: self.plane_shift }
    }

    /// Whether fences and atomics put an access before what a unit does now.
    pub fn happens_before(&self, graph: &mut ClockGraph, earlier: Epoch, unit: usize) -> bool {
        let clock = self.units.get(unit).and_then(|own| own.current);
        let Some(clock) = clock else { return false };
        // The cells of a tile mostly have the same few epochs.
        let slot = self.plane(earlier.unit()) % graph.proven.len();
        if graph.proven[slot] == Some((clock, earlier)) {
            return true;
        }
        let scopes = match earlier.is_landing() {
            true => [Scope::Landing(earlier.cube, earlier.time); 3],
            false => self.scopes(earlier.cube, earlier.unit()),
        };
        let is_covered = graph.covers(clock, scopes, earlier.time);
        graph.proven[slot] = is_covered.then_some((clock, earlier));
        is_covered
    }

    /// The epoch of a load as it lands, and a clock that covers only that load.
    pub fn landing(&mut self, graph: &mut ClockGraph, start: Epoch) -> (Epoch, VectorClock) {
        self.landings += 1;
        let time = LANDINGS + self.landings % (LANDINGS - 1);
        let times = [(Scope::Landing(self.id, time), u32::MAX); 3];
        (start.at(time), graph.add(Node::Release { times, earlier: None }))
    }

    fn scopes(&self, cube: u32, unit: usize) -> [Scope; 3] {
        let plane = Scope::Plane(cube, self.plane(unit) as u16);
        [Scope::Unit(cube, unit as u16), plane, Scope::Cube(cube)]
    }

    pub fn tick(&mut self) -> u32 {
        self.time = (self.time + 1).min(LANDINGS - 1);
        self.time
    }

    /// A clock of everything that happens before a unit's next access, for other units to acquire.
    ///
    /// Devices that have fences order all memory at every barrier, so any barrier counts here.
    pub fn release(&mut self, graph: &mut ClockGraph, unit: usize) -> VectorClock {
        let [own, plane, cube] = self.scopes(self.id, unit);
        let plane_barrier = self.plane_barriers[self.plane(unit)];
        let times = [(own, self.tick()), (plane, plane_barrier), (cube, self.shared_barrier)];
        graph.add(Node::Release { times, earlier: self.units[unit].current })
    }

    /// Puts what another unit released before this one's next access.
    pub fn acquire(&mut self, graph: &mut ClockGraph, unit: usize, clock: VectorClock) {
        self.units[unit].current = graph.join(self.units[unit].current, clock);
    }

    pub fn fence(&mut self, graph: &mut ClockGraph, units: impl Iterator<Item = usize> + Clone) {
        for unit in units.clone() {
            let observed = self.units[unit].observed.take();
            self.acquire(graph, unit, observed);
        }
        for unit in units {
            self.units[unit].released = self.release(graph, unit);
        }
    }

    pub fn cube_barrier(&mut self, graph: &mut ClockGraph, orders_buffers: bool) {
        self.shared_barrier = self.tick();
        if orders_buffers {
            self.buffer_barrier = self.time;
        }
        self.join_units(graph, 0..self.units.len());
    }

    pub fn plane_barrier(&mut self, graph: &mut ClockGraph, units: Range<usize>) {
        let plane = self.plane(units.start);
        self.plane_barriers[plane] = self.tick();
        let end = units.end.min(self.units.len());
        self.join_units(graph, units.start.min(end)..end);
    }

    /// Gives each of some units the join of all their clocks, as a barrier among them does.
    fn join_units(&mut self, graph: &mut ClockGraph, units: Range<usize>) {
        let units = &mut self.units[units];
        let mut join = |part: fn(&UnitClocks) -> VectorClock| {
            let runs = units.chunk_by(|a, b| part(a) == part(b));
            runs.fold(None, |all, run| graph.join(all, part(&run[0])))
        };
        let (current, observed) = (join(|unit| unit.current), join(|unit| unit.observed));
        let released = join(|unit| unit.released);
        units.fill(UnitClocks { current, observed, released });
    }
}
