//! Keeps a team from reaching an instruction of the matrix units without all its units.
//!
//! Such an instruction is undefined, hangs or ends the context if some have stopped. So wherever a
//! unit may have stopped without the rest of its team, they first make sure that all are there. A
//! plane counts its units. Larger teams meet at a barrier, which all pass, or which stays stuck until
//! all give up.

use super::panics::abort;
use crate::analysis::{Dependence, may_hold_before};
use crate::rewrite::Rewriter;
use crate::{
    Barrier, Binary, Compare, DType, Inst, Kernel, Matrix, Memory, MemoryId, Op, Operand, Plane,
    Position, Schedule, Space, Sync, Team, holds,
};

const WARPGROUP: u32 = 128;

pub(super) fn insert(kernel: &mut Kernel) {
    for team in [Team::Plane, Team::Cube, Team::Warpgroup] {
        if holds(&kernel.body, |op| quorum(op) == team)
            && holds(&kernel.body, |op| matches!(op, Op::Check(_) | Op::Abort))
        {
            insert_for(kernel, team);
        }
    }
}

/// Who must all be there for an operation.
fn quorum(op: &Op) -> Team {
    match op {
        Op::Cmma(_)
        | Op::Matrix(Matrix::Multiply(_) | Matrix::Load { .. } | Matrix::Store { .. }) => {
            Team::Plane
        }
        Op::Matrix(Matrix::WarpgroupFence | Matrix::WarpgroupMultiply { .. }) => Team::Warpgroup,
        // Registers can be claimed only once the other warpgroups have released them.
        Op::Schedule(Schedule::ReleaseRegisters(_) | Schedule::ClaimRegisters(_)) => Team::Cube,
        _ => Team::Unit,
    }
}

fn insert_for(kernel: &mut Kernel, team: Team) {
    let uniformity = Dependence::uniformity(kernel);
    let splits =
        |inst: &Inst| matches!(inst.op, Op::Check(_) | Op::Abort) && uniformity.splits(inst, team);
    let may_lack_units = may_hold_before(kernel, &|inst, may_lack| {
        // An `Abort` ends its own path, so the units that go on miss it where the arms meet.
        let mut arms = inst.op.regions().filter_map(|arm| arm.last());
        // An operation of this team or a larger one has been passed by all of the team, or by none.
        quorum(&inst.op) < team && (may_lack || splits(inst) || arms.any(splits))
    });
    Rewriter::run(kernel, |out, body| {
        let (mut meeting, mut prologue) = (None, Vec::new());
        let body = out.region(|out| {
            out.expand(body, &mut |out, inst| {
                if quorum(&inst.op) == team && may_lack_units[inst.id.index()] {
                    if team == Team::Plane {
                        count_units(out);
                    } else {
                        if meeting.is_none() {
                            prologue = out.region(|out| meeting = Some(Meeting::new(out, team)));
                        }
                        meeting.iter().for_each(|meeting| meeting.attend(out));
                    }
                }
                out.push(inst);
            });
        });
        out.extend(prologue);
        out.extend(body);
    });
}

fn count_units(out: &mut Rewriter<'_>) {
    let present = out.emit(Op::Plane(Plane::Ballot), &[true.into()], &[DType::U32; 4])[0];
    let lacks_units = out.compare(Compare::Ne, present.into(), u32::MAX);
    out.when(lacks_units, abort);
}

/// The barrier of a unit's team, and the variable that says whether its phase is odd.
struct Meeting {
    barriers: MemoryId,
    index: Operand,
    is_odd: MemoryId,
}

impl Meeting {
    fn new(out: &mut Rewriter<'_>, team: Team) -> Self {
        let units = out.kernel.units();
        let size = if team == Team::Cube { units } else { WARPGROUP };
        let space = Space::Shared { len: units.div_ceil(size), align: 8 };
        let memory = Memory { name: "rendezvous".into(), ty: DType::U64, space, atomic: false };
        let barriers = out.kernel.new_memory(memory);
        let unit = out.compute(Op::Position(Position::Unit), &[], DType::U32);
        // From a shuffle the assembler can tell that it is the same in the whole plane.
        let index = out.binary(Binary::Div, unit, size);
        let index = out.compute(Op::Plane(Plane::Shuffle), &[index, 0.into()], DType::U32);
        let (index, rank) =
            (out.cast(index, out.kernel.address), out.binary(Binary::Rem, unit, size));
        let leads = out.compare(Compare::Eq, rank, 0);
        out.when(leads, |out| {
            out.effect(Op::Barrier(Barrier::Init, barriers), &[index, size.into()])
        });
        out.effect(Op::Sync(Sync::Cube), &[]);
        Self { barriers, index, is_odd: out.variable_from("rendezvous_is_odd", false) }
    }

    fn attend(&self, out: &mut Rewriter<'_>) {
        let phase = out.get(self.is_odd);
        out.effect(Op::Barrier(Barrier::Arrive, self.barriers), &[self.index]);
        out.effect(Op::Barrier(Barrier::Wait, self.barriers), &[self.index, phase]);
        let next = out.not(phase);
        out.set(self.is_odd, next);
    }
}
