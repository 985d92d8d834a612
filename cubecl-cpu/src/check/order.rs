//! Happens-before.
//!
//! Each cube has a clock that ticks at its barriers and fences, and an access is stamped with it.
//! Barriers then order accesses by one comparison. What a unit learns through fences and atomics is
//! a node of a graph, which is searched only when barriers do not settle the question.

use core::ops::Range;
use std::collections::{HashMap, HashSet, VecDeque};

use crate::program::{Pc, Program};

const UNIT_BITS: u32 = 10;
/// Times from this one on are those of loads that land on a barrier, which no program order covers.
const LANDINGS: u32 = 1 << 31;

/// Who made an access, where and when.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    /// The cube's index plus one, or 0 for no access.
    pub cube: u32,
    pub time: u32,
    pc_and_unit: u32,
}

impl Stamp {
    pub const NONE: Self = Self { cube: 0, time: 0, pc_and_unit: 0 };
    /// An access that precedes all others.
    pub const ANCIENT: Self = Self { cube: u32::MAX, time: 0, pc_and_unit: 0 };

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

/// A set of accesses that happen before something: a node of the [`Graph`], or nothing.
pub(super) type Knowledge = Option<u32>;

enum Node {
    /// What a unit had done by a fence, and what its plane and its cube had by their last barriers.
    Fence {
        times: [(Party, u32); 3],
        earlier: Knowledge,
    },
    Union(u32, u32),
}

/// Units of the cube with this number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Party {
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
    /// Each party's accesses before this time are known.
    times: HashMap<Party, u32>,
}

#[derive(Default)]
pub(super) struct Graph {
    nodes: Vec<Node>,
    searches: HashMap<u32, Search>,
    /// Some accesses that nodes were last found to cover.
    proven: [Option<(u32, Stamp)>; 16],
}

impl Graph {
    /// How many searches are kept for later questions.
    const SEARCHES: usize = 1 << 11;

    fn add(&mut self, node: Node) -> Knowledge {
        self.nodes.push(node);
        Some(self.nodes.len() as u32 - 1)
    }

    pub fn union(&mut self, a: Knowledge, b: Knowledge) -> Knowledge {
        let (Some(first), Some(second)) = (a, b) else { return a.or(b) };
        match (&self.nodes[first as usize], self.nodes.last()) {
            _ if first == second => a,
            // A unit that polls learns the same again and again.
            (&Node::Union(_, latest), _) if latest == second => a,
            // So do neighbouring units.
            (_, Some(&Node::Union(x, y))) if (x, y) == (first, second) => {
                Some(self.nodes.len() as u32 - 1)
            }
            _ => self.add(Node::Union(first, second)),
        }
    }

    fn covers(&mut self, root: u32, parties: [Party; 3], time: u32) -> bool {
        if self.searches.len() >= Self::SEARCHES {
            self.searches.clear();
        }
        let search = (self.searches.entry(root))
            .or_insert_with(|| Search { queue: [root].into(), ..Search::default() });
        let mut found = parties.iter().any(|party| search.times.get(party) > Some(&time));
        while !found && let Some(node) = search.queue.pop_front() {
            let next = match self.nodes[node as usize] {
                Node::Union(a, b) => [Some(b), Some(a)],
                Node::Fence { times, earlier } => {
                    for (party, until) in times {
                        found |= time < until && parties.contains(&party);
                        let known = search.times.entry(party).or_default();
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

/// A unit's part in passing knowledge on.
#[derive(Clone, Copy, Default)]
pub(super) struct Relay {
    /// What happens before the unit's next access.
    pub known: Knowledge,
    /// What its atomic reads have seen, and its next fence makes known.
    pub seen: Knowledge,
    /// What its atomic writes publish: everything up to its last fence.
    pub released: Knowledge,
}

/// The times of a cube's last barriers that ordered one kind of memory.
#[derive(Clone, Copy)]
pub(super) struct Barriers<'a> {
    number: u32,
    cube: u32,
    planes: &'a [u32],
    plane_shift: u32,
}

impl Barriers<'_> {
    /// How wide a barrier it would take to order two accesses: none, a plane's, a cube's, or more.
    #[inline(always)]
    pub fn distance(&self, a: Stamp, b: Stamp) -> u8 {
        match a.unit() ^ b.unit() {
            _ if a.cube != b.cube => 3,
            apart if apart.wrapping_shr(self.plane_shift) != 0 => 2,
            apart => (apart != 0) as u8,
        }
    }

    /// Whether program order or a barrier puts an access before what a unit does now.
    #[inline(always)]
    pub fn precedes(&self, earlier: Stamp, unit: usize) -> bool {
        let plane = unit.wrapping_shr(self.plane_shift);
        earlier.cube == self.number
            && (earlier.time < self.cube
                || earlier.unit() == unit && !earlier.is_landing()
                || earlier.unit().wrapping_shr(self.plane_shift) == plane
                    && plane < self.planes.len()
                    && earlier.time < self.planes[plane])
    }
}

/// The state of one cube's synchronisation.
#[derive(Default)]
pub(super) struct Clocks {
    /// The cube's index plus one.
    pub number: u32,
    /// The same for the first cube of its cluster.
    pub first_number: u32,
    time: u32,
    /// How many of the loads that it started have landed.
    landings: u32,
    /// The time of the last barrier that ordered shared memory, and buffers.
    shared_barrier: u32,
    buffer_barrier: u32,
    plane_barriers: Vec<u32>,
    plane_shift: u32,
    /// By unit. It is empty in a kernel without fences.
    pub relays: Vec<Relay>,
}

impl Clocks {
    pub fn start(&mut self, program: &Program, cube: u64, first_cube: u64, has_fences: bool) {
        let number = |index: u64| (index % u64::from(u32::MAX - 1)) as u32 + 1;
        (self.number, self.first_number) = (number(cube), number(first_cube));
        (self.time, self.landings, self.shared_barrier, self.buffer_barrier) = (0, 0, 0, 0);
        self.plane_shift = program.plane_size.ilog2();
        self.plane_barriers.clear();
        self.plane_barriers.resize(program.units.div_ceil(program.plane_size), 0);
        self.relays.clear();
        self.relays.resize(if has_fences { program.units } else { 0 }, Relay::default());
    }

    #[inline(always)]
    pub fn stamp(&self, pc: Pc, unit: usize) -> Stamp {
        Stamp { cube: self.number, time: self.time, pc_and_unit: pc << UNIT_BITS | unit as u32 }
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
        Barriers { number: self.number, cube, planes, plane_shift: self.plane_shift }
    }

    /// Whether fences and atomics put an access before what a unit does now.
    pub fn knows(&self, graph: &mut Graph, earlier: Stamp, unit: usize) -> bool {
        let known = self.relays.get(unit).and_then(|relay| relay.known);
        let Some(known) = known else { return false };
        // A tile's cells ask the same few questions over and over.
        let slot = self.plane(earlier.unit()) % graph.proven.len();
        if graph.proven[slot] == Some((known, earlier)) {
            return true;
        }
        let parties = match earlier.is_landing() {
            true => [Party::Landing(earlier.cube, earlier.time); 3],
            false => self.parties(earlier.cube, earlier.unit()),
        };
        let is_covered = graph.covers(known, parties, earlier.time);
        graph.proven[slot] = is_covered.then_some((known, earlier));
        is_covered
    }

    /// The stamp of a load as it lands, and the knowledge of that.
    pub fn landing(&mut self, graph: &mut Graph, start: Stamp) -> (Stamp, Knowledge) {
        self.landings += 1;
        let time = LANDINGS + self.landings % (LANDINGS - 1);
        let times = [(Party::Landing(self.number, time), u32::MAX); 3];
        (start.at(time), graph.add(Node::Fence { times, earlier: None }))
    }

    fn parties(&self, cube: u32, unit: usize) -> [Party; 3] {
        let plane = Party::Plane(cube, self.plane(unit) as u16);
        [Party::Unit(cube, unit as u16), plane, Party::Cube(cube)]
    }

    pub fn tick(&mut self) -> u32 {
        self.time = (self.time + 1).min(LANDINGS - 1);
        self.time
    }

    /// Everything that happens before a unit's next access, to hand to other units.
    ///
    /// Devices that have fences order all memory at every barrier, so any barrier counts here.
    pub fn release(&mut self, graph: &mut Graph, unit: usize) -> Knowledge {
        let [own, plane, cube] = self.parties(self.number, unit);
        let plane_barrier = self.plane_barriers[self.plane(unit)];
        let times = [(own, self.tick()), (plane, plane_barrier), (cube, self.shared_barrier)];
        graph.add(Node::Fence { times, earlier: self.relays[unit].known })
    }

    /// Puts what another unit released before this one's next access.
    pub fn acquire(&mut self, graph: &mut Graph, unit: usize, knowledge: Knowledge) {
        self.relays[unit].known = graph.union(self.relays[unit].known, knowledge);
    }

    pub fn fence(&mut self, graph: &mut Graph, units: impl Iterator<Item = usize> + Clone) {
        for unit in units.clone() {
            let seen = self.relays[unit].seen.take();
            self.acquire(graph, unit, seen);
        }
        for unit in units {
            self.relays[unit].released = self.release(graph, unit);
        }
    }

    pub fn cube_barrier(&mut self, graph: &mut Graph, orders_buffers: bool) {
        self.shared_barrier = self.tick();
        if orders_buffers {
            self.buffer_barrier = self.time;
        }
        self.pool(graph, 0..self.relays.len());
    }

    pub fn plane_barrier(&mut self, graph: &mut Graph, units: Range<usize>) {
        let plane = self.plane(units.start);
        self.plane_barriers[plane] = self.tick();
        let end = units.end.min(self.relays.len());
        self.pool(graph, units.start.min(end)..end);
    }

    /// Gives each of some units what any of them has.
    fn pool(&mut self, graph: &mut Graph, units: Range<usize>) {
        let relays = &mut self.relays[units];
        let mut union = |part: fn(&Relay) -> Knowledge| {
            let runs = relays.chunk_by(|a, b| part(a) == part(b));
            runs.fold(None, |all, run| graph.union(all, part(&run[0])))
        };
        let (known, seen) = (union(|relay| relay.known), union(|relay| relay.seen));
        let released = union(|relay| relay.released);
        relays.fill(Relay { known, seen, released });
    }
}
