//! Keeps a warpgroup from going on without a unit that panicked.
//!
//! A warpgroup's instruction hangs or ends the context if some of its units have exited. So wherever
//! a panic may precede one, the units first meet at a barrier. Either all pass it, or it stays stuck
//! and all give up. A kernel without such a path is left as it is.

use std::borrow::Cow;

use cubecl_ir::{
    Barrier, Binary, Compare, Constant, DType, Inst, Kernel, Matrix, Memory, MemoryId, Op, Operand,
    Position, Region, Schedule, Space, Sync, Unary, holds,
};

const WARPGROUP: u32 = 128;

/// The kernel that is generated in place of this one.
pub(crate) fn with_rendezvous(kernel: &Kernel) -> Cow<'_, Kernel> {
    if !holds(&kernel.body, |op| team(op).is_some()) || !may_panic(&kernel.body) {
        return Cow::Borrowed(kernel);
    }
    let mut kernel = kernel.clone();
    let mut body = core::mem::take(&mut kernel.body);
    let mut pass = Pass { kernel, meetings: Vec::new(), prologue: Vec::new() };
    pass.region(&mut body, false);
    if !pass.prologue.is_empty() {
        pass.prologue.push(effect(Op::Sync(Sync::Cube), &[]));
    }
    pass.prologue.append(&mut body);
    Cow::Owned(Kernel { body: pass.prologue, ..pass.kernel })
}

/// Who must all be there for an operation.
#[derive(Clone, Copy, PartialEq)]
enum Team {
    Warpgroup,
    /// Registers can be claimed only once the other warpgroups have released them.
    Cube,
}

fn team(op: &Op) -> Option<Team> {
    match op {
        Op::Matrix(Matrix::WarpgroupFence | Matrix::WarpgroupMultiply { .. }) => {
            Some(Team::Warpgroup)
        }
        Op::Schedule(Schedule::ReleaseRegisters(_) | Schedule::ClaimRegisters(_)) => {
            Some(Team::Cube)
        }
        _ => None,
    }
}

fn may_panic(region: &[Inst]) -> bool {
    holds(region, |op| matches!(op, Op::Check(_)))
}

fn effect(op: Op, args: &[Operand]) -> Inst {
    Inst::new(op, args, Default::default())
}

/// The barrier of a unit's team, and the variable that says whether its phase is odd.
#[derive(Clone, Copy)]
struct Meeting {
    team: Team,
    barriers: MemoryId,
    index: Operand,
    odd: MemoryId,
}

struct Pass {
    kernel: Kernel,
    meetings: Vec<Meeting>,
    prologue: Region,
}

impl Pass {
    /// `at_risk` says that a unit may have panicked since the last meeting.
    fn region(&mut self, region: &mut Region, mut at_risk: bool) {
        for mut inst in core::mem::take(region) {
            if let Some(team) = team(&inst.op).filter(|_| at_risk) {
                self.meet(team, region);
                at_risk = false;
            }
            let panics = may_panic(core::slice::from_ref(&inst));
            let on_entry = at_risk || (panics && matches!(inst.op, Op::Loop(..)));
            inst.op.regions_mut().for_each(|inner| self.region(inner, on_entry));
            at_risk |= panics;
            region.push(inst);
        }
    }

    fn compute(&mut self, out: &mut Region, op: Op, args: &[Operand], ty: DType) -> Operand {
        let (mut inst, result) = (effect(op, args), self.kernel.new_value(ty));
        inst.results.push(result);
        out.push(inst);
        result.into()
    }

    fn first(&self) -> Operand {
        Constant::from_bits(self.kernel.address, 0).into()
    }

    fn meet(&mut self, team: Team, out: &mut Region) {
        let known = self.meetings.iter().find(|meeting| meeting.team == team).copied();
        let Meeting { barriers, index, odd, .. } = known.unwrap_or_else(|| self.prepare(team));
        let phase = self.compute(out, Op::Load(odd), &[self.first()], DType::Bool);
        out.push(effect(Op::Barrier(Barrier::Arrive, barriers), &[index]));
        out.push(effect(Op::Barrier(Barrier::Wait, barriers), &[index, phase]));
        let next = self.compute(out, Op::Unary(Unary::Not), &[phase], DType::Bool);
        out.push(effect(Op::Store(odd), &[self.first(), next]));
    }

    fn prepare(&mut self, team: Team) -> Meeting {
        let (units, address) = (self.kernel.units(), self.kernel.address);
        let size = if team == Team::Cube { units } else { WARPGROUP };
        let mut memory = |name: &str, ty, space| {
            self.kernel.new_memory(Memory { name: name.into(), ty, space, atomic: false })
        };
        let space = Space::Shared { len: units.div_ceil(size), align: 8 };
        let barriers = memory("rendezvous", DType::U64, space);
        let odd = memory("rendezvous_is_odd", DType::Bool, Space::Local { len: 1, uninit: false });

        let out = &mut core::mem::take(&mut self.prologue);
        let unit = self.compute(out, Op::Position(Position::Unit), &[], DType::U32);
        let [index, seat] = [Binary::Div, Binary::Rem]
            .map(|op| self.compute(out, Op::Binary(op), &[unit, size.into()], DType::U32));
        let index = self.compute(out, Op::Cast(address), &[index], address);
        let leads = self.compute(out, Op::Compare(Compare::Eq), &[seat, 0.into()], DType::Bool);
        let then = vec![effect(Op::Barrier(Barrier::Init, barriers), &[index, size.into()])];
        out.push(effect(Op::If { then, otherwise: Vec::new() }, &[leads]));
        out.push(effect(Op::Store(odd), &[self.first(), false.into()]));
        self.prologue.append(out);
        self.meetings.push(Meeting { team, barriers, index, odd });
        self.meetings[self.meetings.len() - 1]
    }
}
