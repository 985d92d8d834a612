//! One turn of a group.

use core::sync::atomic::{Ordering::SeqCst, fence};

use cubecl_ir::{Constant, Matrix, MessageId, Position, Sync};
use cubecl_runtime::backend::report::write_print;

use super::group::{Group, State};
use super::worker::Worker;
use super::{Event, Fault, Outcome, plane};
use crate::lanes::{Call, Function};
use crate::mask::Mask;
use crate::program::{Action, Pc, Step};
use crate::registers::{CHUNK, Column, Reg, View, each};

/// A turn ends after this many rounds of loops, so that no group keeps the others from running.
const FUEL: u32 = 1 << 12;
/// What a round costs if the loop may be waiting for other units.
const POLL_COST: u32 = 1 << 6;

impl Worker<'_> {
    /// Runs a group until it is done, has to wait, or has used up its turn.
    pub(super) fn execute(&mut self, group: &mut Group) -> Outcome {
        let (steps, mut fuel) = (&self.program.steps[..], FUEL);
        loop {
            if group.pc == group.next_parked {
                group.reconverge();
            }
            let step = &steps[group.pc as usize];
            group.pc = group.pc.wrapping_add(1);
            match step.action {
                Action::Compute(ref function) => compute(group, step, function),
                Action::Move { live_until } => assign(group, step.outputs[0], step, 0, live_until),
                Action::Param(index) => {
                    let ty = self.program.kernel.params[index as usize].ty;
                    let value = Constant::from_bits(ty, self.launch.scalars[index as usize]);
                    group.registers.splat(step.outputs[0], value.bits());
                }
                Action::Position(position) => self.position(group, position, step.outputs[0]),
                Action::Load(memory) => self.load(group, step, memory)?,
                Action::Store(memory) => self.store(group, step, memory)?,
                Action::Atomic(op, memory, update) => {
                    self.atomic(group, step, op, memory, update)?
                }
                Action::Sync(Sync::Fence) => fence(SeqCst),
                Action::Sync(Sync::Cube | Sync::Storage) | Action::SyncCluster => {
                    self.suspend(group, group.mask, State::AtBarrier);
                    return Ok(());
                }
                Action::Sync(Sync::Plane) | Action::Plane(..) => {
                    if !self.converge(group) {
                        return Ok(());
                    }
                    if let Action::Plane(op, combine) = step.action {
                        plane::exchange(group, step, op, combine, self.program.plane_size);
                    }
                }
                Action::Multiply(ref product) => product.run(group, step, &mut self.scratch),
                Action::Matrix(Matrix::Load { memory, transposed }) => {
                    self.move_blocks::<false>(group, step, memory, transposed)?
                }
                Action::Matrix(Matrix::Store { memory, transposed }) => {
                    self.move_blocks::<true>(group, step, memory, transposed)?
                }
                Action::Matrix(op) => self.warpgroup(group, step, op)?,
                Action::Transfer(op) => self.transfer(group, step, op)?,
                Action::Barrier(op, memory) => {
                    if !self.barrier(group, step, (op, memory))? {
                        return Ok(());
                    }
                }
                Action::Branch(to) => group.jump(group.mask - group.truth(step.inputs[0]), to),
                Action::Jump(to) => group.jump(group.mask, to),
                Action::Repeat { head, polls } => {
                    group.pc = head;
                    fuel = fuel.saturating_sub(if polls { POLL_COST } else { 1 });
                    if fuel == 0 {
                        self.give_way(group, polls);
                        return Ok(());
                    }
                }
                Action::Exit => {
                    let run = group.first_unit / self.program.group_size;
                    let live = &mut self.cubes[group.cube].live[run];
                    *live = *live - group.mask;
                    group.resume();
                    if group.state == State::Done {
                        return Ok(());
                    }
                }
                Action::Check(message) => {
                    let failed = group.mask - group.truth(step.inputs[0]);
                    if !failed.is_empty() {
                        return Err(self.panic(group, step, message, failed.first().unwrap_or(0)));
                    }
                }
                Action::Watch(watch) => self.notify(Event::Watch(watch, group))?,
                Action::Print(message) => {
                    for lane in group.mask.lanes() {
                        let args = arguments(group, &step.inputs, lane);
                        write_print(self.launch.report, self.launch.tag, message, &args);
                    }
                }
            }
        }
    }

    /// Makes some running lanes wait at the step just begun. The others become a group of their own.
    pub(super) fn suspend(&mut self, group: &mut Group, lanes: Mask, state: State) {
        group.pc -= 1;
        self.groups.extend(group.keep_only(lanes));
        group.state = state;
    }

    /// Whether a plane operation can go ahead. If not, lanes wait for the rest of their planes.
    fn converge(&mut self, group: &mut Group) -> bool {
        if !group.is_split || core::mem::replace(&mut group.state, State::Ready) == State::Diverged
        {
            return true;
        }
        let live = self.cubes[group.cube].live[group.first_unit / self.program.group_size];
        let elsewhere = live - group.mask - group.parked_lanes();
        let incomplete = group.mask & elsewhere.whole_planes(self.program.plane_size);
        if !incomplete.is_empty() {
            self.suspend(group, incomplete, State::Converging);
        }
        incomplete.is_empty()
    }

    /// Ends a turn in a loop. Lanes that stay there may be waiting for the parked ones.
    fn give_way(&mut self, group: &mut Group, polls: bool) {
        let now = Some((group.pc, group.mask));
        if core::mem::replace(&mut group.last_yield, now) == now {
            self.groups.extend(group.keep_only(group.mask));
            if polls {
                std::thread::yield_now();
            }
        }
    }

    fn position(&self, group: &Group, position: Position, output: Reg) {
        let plane_size = self.program.plane_size as u32;
        let (shift, keep) = match position {
            Position::Unit => (0, u32::MAX),
            Position::Plane => (plane_size.ilog2(), u32::MAX),
            Position::UnitInPlane => (0, plane_size - 1),
            Position::PlaneDim => return group.registers.splat(output, plane_size.into()),
            Position::Cube(axis) => {
                let at = self.cubes[group.cube].position[usize::from(axis)];
                return group.registers.splat(output, at.into());
            }
            Position::CubeCount(axis) => {
                let count = self.launch.cube_count[usize::from(axis)];
                return group.registers.splat(output, count.into());
            }
        };
        let output = View::new(&group.registers.banks, group.registers.define(output, true));
        each!(chunk in group.chunks.clone() => {
            let (first, mut lanes) = ((group.first_unit + chunk * CHUNK) as u32, [0; CHUNK]);
            each!(lane in 0..CHUNK => lanes[lane] = first.wrapping_add(lane as u32).wrapping_shr(shift) & keep);
            output.chunk(chunk).0.set(lanes);
        });
    }

    #[cold]
    fn panic(&self, group: &Group, step: &Step, message: MessageId, lane: usize) -> Box<Fault> {
        let (cube, unit) = (self.cubes[group.cube].position, (group.first_unit + lane) as u32);
        let args = arguments(group, &step.inputs[1..], lane);
        Box::new(Fault::Panic { message, cube, unit, args })
    }
}

fn arguments(group: &Group, registers: &[Reg], lane: usize) -> Vec<u64> {
    registers.iter().map(|&register| group.registers.get(register, lane)).collect()
}

#[inline(always)]
fn compute(group: &Group, step: &Step, function: &Function) {
    let registers = &group.registers;
    let (mut inputs, mut varying) = ([Column::default(); 3], false);
    each!(input in 0..step.inputs.len() => {
        inputs[input] = registers.column(step.inputs[input]);
        varying |= inputs[input].varying;
    });
    let output = registers.define(step.outputs[0], varying);
    let chunks = if varying { group.chunks.start..group.chunks.end } else { 0..1 };
    function(&Call { banks: &registers.banks, inputs, output, chunks });
}

/// Gives the running lanes of a register the value of one of the step's inputs.
#[inline(always)]
pub(super) fn assign(group: &Group, to: Reg, step: &Step, input: usize, live_until: Pc) {
    let (registers, from) = (&group.registers, step.inputs[input]);
    if group.next_parked <= live_until {
        registers.blend(to, registers, from, &group.mask);
    } else if step.expiring >> input & 1 == 1 {
        registers.swap(to, from);
    } else {
        registers.copy(to, from, group.chunks.start..group.chunks.end);
    }
}
