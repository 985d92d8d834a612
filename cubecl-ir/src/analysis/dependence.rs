//! Uniformity analysis: what may differ between the units of a cube.
//!
//! A difference starts at a *source*, such as the unit's position. It spreads to the values that are
//! computed from it (data dependence), and to whatever a branch on it decides (control dependence):
//! which instructions run, how often a loop turns, and so what the variables that they set hold.
//! With other sources, the same spreading finds what depends on other units.

use super::declarations;
use crate::{
    Effect, Inst, InstId, Kernel, Label, MemoryId, Op, Operand, Plane, Position, Space, Team,
};

/// Between which units of a cube something may differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Divergence {
    /// It is *uniform*.
    None,
    /// It is the same within each warpgroup.
    Warpgroups,
    /// It is the same within each plane.
    Planes,
    Units,
}

impl Divergence {
    /// The most by which units can diverge while each of these teams stays together.
    pub fn between(teams: Team) -> Self {
        match teams {
            Team::Unit => Self::Units,
            Team::Plane => Self::Planes,
            Team::Warpgroup => Self::Warpgroups,
            Team::Cube => Self::None,
        }
    }
}

pub(crate) struct Dependence {
    values: Vec<Divergence>,
    /// Whether and when each block or loop is left.
    labels: Vec<Divergence>,
    /// Whether each instruction is reached.
    control: Vec<Divergence>,
}

/// The divergence of an instruction's results, given that of its operands. It is not asked about
/// the loads of locals.
type Source<'a> = &'a dyn Fn(&Inst, &[Divergence]) -> Divergence;

impl Dependence {
    pub fn uniformity(kernel: &Kernel) -> Self {
        Self::new(kernel, &|inst, args| {
            let most = args.iter().copied().max().unwrap_or(Divergence::None);
            match inst.op {
                Op::Position(Position::Unit | Position::UnitInPlane) => Divergence::Units,
                Op::Position(Position::Plane) | Op::Plane(Plane::Reduce(_) | Plane::Ballot) => {
                    Divergence::Planes
                }
                Op::Plane(Plane::Shuffle) => args[1].max(Divergence::Planes),
                Op::UniformLoad(_) => Divergence::None,
                // A table does not count, since WGSL may give each unit its own copy.
                Op::Load(id) if kernel[id].space == (Space::Buffer { writable: false }) => most,
                _ if inst.op.is_pure() => most,
                _ => Divergence::Units,
            }
        })
    }

    /// Marks with [`Divergence::Units`] all that depends on the results of some operations.
    pub fn on(kernel: &Kernel, is_source: &dyn Fn(&Op) -> bool) -> Self {
        Self::new(kernel, &|inst, args| {
            let own = if is_source(&inst.op) { Divergence::Units } else { Divergence::None };
            args.iter().copied().fold(own, Ord::max)
        })
    }

    fn new(kernel: &Kernel, source: Source<'_>) -> Self {
        let none = |count: usize| vec![Divergence::None; count];
        let mut search = Search {
            kernel,
            source,
            found: Self {
                values: none(kernel.values.len()),
                labels: none(kernel.labels as usize),
                control: none(kernel.instruction_count()),
            },
            locals: none(kernel.memories.len()),
            declarations: declarations(kernel),
            scopes: vec![0; kernel.memories.len()],
            open: Vec::new(),
            changed: true,
        };
        // A loop carries a difference back to instructions that have been visited.
        while core::mem::take(&mut search.changed) {
            search.region(&kernel.body, None, Divergence::None);
        }
        search.found
    }

    pub fn of(&self, operand: Operand) -> Divergence {
        operand.value().map_or(Divergence::None, |value| self.values[value.index()])
    }

    /// How units may differ in whether and when they leave a block or loop.
    pub fn of_exits(&self, label: Label) -> Divergence {
        self.labels[label.index()]
    }

    /// How units may differ in whether they reach an instruction. One that panics does not count.
    pub fn of_control(&self, inst: &Inst) -> Divergence {
        self.control[inst.id.index()]
    }

    /// Whether a check or an `Abort` may stop some units of a team while others go on.
    pub fn splits(&self, stop: &Inst, team: Team) -> bool {
        let outcome = stop.args.first().map_or(Divergence::None, |&passes| self.of(passes));
        outcome.max(self.of_control(stop)) > Divergence::between(team)
    }
}

struct Search<'a> {
    kernel: &'a Kernel,
    source: Source<'a>,
    found: Dependence,
    locals: Vec<Divergence>,
    declarations: Vec<Option<InstId>>,
    /// For each local, the index in `open` of the region that declares it.
    scopes: Vec<usize>,
    open: Vec<Open>,
    changed: bool,
}

/// An enclosing region.
struct Open {
    label: Option<Label>,
    /// The divergence of its branch's condition, or of its label's exits.
    own: Divergence,
    /// That of reaching the present point of it.
    control: Divergence,
}

impl Search<'_> {
    fn region(&mut self, region: &[Inst], label: Option<Label>, own: Divergence) {
        let control = self.open.last().map_or(own, |outer| outer.control.max(own));
        let depth = self.open.len();
        self.open.push(Open { label, own, control });
        for inst in region {
            // A kernel promises that a whole team reaches such an instruction.
            let control = &mut self.open[depth].control;
            *control = Divergence::between(inst.op.team()).min(*control);
            self.found.control[inst.id.index()] = *control;
            self.inst(inst, depth);
        }
        self.open.pop();
    }

    fn inst(&mut self, inst: &Inst, depth: usize) {
        let args: smallvec::SmallVec<[_; 8]> =
            inst.args.iter().map(|&arg| self.found.of(arg)).collect();
        let most = args.iter().copied().max().unwrap_or(Divergence::None);
        let is_local =
            |id: MemoryId| matches!(self.kernel[id].space, Space::Local { .. } | Space::Matrix(_));
        let result = match (&inst.op, inst.op.effect()) {
            (&Op::Block(label, ref body) | &Op::Loop(label, ref body), _) => {
                // What follows may depend on it, so settle it now and not in another sweep.
                let mut assumed = None;
                while assumed.replace(self.found.of_exits(label)) != assumed {
                    self.region(body, Some(label), self.found.of_exits(label));
                }
                return;
            }
            (_, Effect::Nest) => {
                return inst.op.regions().for_each(|arm| self.region(arm, None, most));
            }
            (Op::Abort, _) => return,
            (exit, Effect::Exit) => return self.leave(exit),
            (&Op::Load(id), _) if is_local(id) => most.max(self.locals[id.index()]),
            (&Op::Store(id) | &Op::Discard(id), _) if is_local(id) => {
                if self.declarations[id.index()] == Some(inst.id) {
                    self.scopes[id.index()] = depth;
                }
                let branches = self.open[self.scopes[id.index()] + 1..].iter();
                return self.write(id, branches.map(|open| open.own).fold(most, Ord::max));
            }
            (op, _) => {
                let result = (self.source)(inst, &args);
                op.memories().filter(|&id| is_local(id)).for_each(|id| self.write(id, result));
                result
            }
        };
        inst.results.iter().for_each(|value| self.found.values[value.index()] = result);
    }

    fn write(&mut self, local: MemoryId, value: Divergence) {
        self.changed |= raise(&mut self.locals[local.index()], value);
    }

    /// An exit cuts short each region up to its target, in the units that the branches between choose.
    fn leave(&mut self, exit: &Op) {
        let mut taken = Divergence::None;
        for open in self.open.iter_mut().rev() {
            raise(&mut open.control, taken);
            if let Some(label) = open.label {
                self.changed |= raise(&mut self.found.labels[label.index()], taken);
                if exit.target() == Some(label) {
                    break;
                }
            }
            raise(&mut taken, open.own);
        }
    }
}

/// Gives whether that changed it.
fn raise(known: &mut Divergence, to: Divergence) -> bool {
    let rises = to > *known;
    *known = to.max(*known);
    rises
}
