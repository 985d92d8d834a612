//! Fits a program's values into few columns, so that they stay in the cache.
//!
//! A register is reserved for one run of steps, which covers every step at which any lane may still
//! need it. Lanes that sit out wait further on, so a step may overwrite all lanes of a fresh value.

use core::cmp::Reverse;
use core::ops::Range;
use std::collections::BinaryHeap;

use super::{Action, Pc, Step};
use crate::mask::MAX_LANES;
use crate::registers::{CHUNK, Column, Layout, Reg};

/// Groups get narrower if their registers would take more than this.
const REGISTER_BUDGET: usize = 1 << 20;

/// A register before allocation.
pub(super) struct Virtual {
    pub wide: bool,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Written by one step.
    Value,
    /// Written by any number of moves.
    Variable,
    /// Part of an array. These come first, and keep their numbers.
    Element,
    Constant(u64),
}

/// The steps of one region.
pub(super) struct Scope {
    /// The outermost scope is its own parent.
    pub parent: usize,
    pub steps: Range<Pc>,
    pub is_loop: bool,
}

/// The first and the last step that need a register.
#[derive(Clone, Copy)]
struct LiveRange {
    first: Pc,
    last: Pc,
}

/// Renumbers the steps' registers, and gives their layout and the number of lanes.
pub(super) fn allocate(
    steps: &mut Vec<Step>,
    registers: &[Virtual],
    scopes: &[Scope],
    step_scopes: &[usize],
    units: usize,
    plane_size: usize,
) -> (Layout, usize) {
    let early_ranges = live_ranges(steps, registers, scopes, step_scopes);
    let removed = read_variables_in_place(steps, registers, &early_ranges);
    let live_ranges = live_ranges(steps, registers, scopes, step_scopes);
    let (numbers, physical) = assign(registers, &live_ranges);
    for (pc, step) in (0..).zip(steps.iter_mut()) {
        let last_use =
            |register: Reg| live_ranges[register as usize].map_or(pc, |range| range.last);
        if let (Action::Move { live_until }, &[output]) = (&mut step.action, &*step.outputs) {
            *live_until = last_use(output);
        }
        for (index, &input) in step.inputs.iter().enumerate().take(u32::BITS as usize) {
            let is_owned = matches!(registers[input as usize].kind, Kind::Value | Kind::Variable);
            if is_owned && last_use(input) == pc && !step.inputs[index + 1..].contains(&input) {
                step.expiring |= 1 << index;
            }
        }
        for register in step.inputs.iter_mut().chain(&mut step.outputs) {
            *register = numbers[*register as usize];
        }
    }
    remove(steps, &removed);
    lay_out(&physical, units, plane_size)
}

fn live_ranges(
    steps: &[Step],
    registers: &[Virtual],
    scopes: &[Scope],
    step_scopes: &[usize],
) -> Vec<Option<LiveRange>> {
    let mut live_ranges = vec![None; registers.len()];
    for (pc, step) in (0..).zip(steps) {
        for &register in step.inputs.iter().chain(&step.outputs) {
            live_ranges[register as usize].get_or_insert(LiveRange { first: pc, last: pc }).last =
                pc;
        }
    }
    // The outermost loop around a step that begins at or after `from`.
    let outer_loop = |pc: Pc, from: Pc| {
        let (mut index, mut found) = (step_scopes[pc as usize], pc..pc + 1);
        while index != 0 && scopes[index].steps.start >= from {
            if scopes[index].is_loop {
                found = scopes[index].steps.clone();
            }
            index = scopes[index].parent;
        }
        found
    };
    for (register, range) in (0..).zip(&mut live_ranges) {
        let Some(LiveRange { first, last }) = range else { continue };
        let starts_afresh = steps[*first as usize].outputs.contains(&register)
            && scopes[step_scopes[*first as usize]].steps.contains(last);
        // Unless each use follows the first write, a value may be carried round any loop.
        *last = outer_loop(*last, if starts_afresh { *first + 1 } else { 0 }).end - 1;
        if !starts_afresh {
            *first = outer_loop(*first, 0).start;
        }
    }
    live_ranges
}

/// Makes the users of a copy of a variable use the variable, where it cannot change meanwhile.
/// Gives the steps that have become idle.
fn read_variables_in_place(
    steps: &mut [Step],
    registers: &[Virtual],
    live_ranges: &[Option<LiveRange>],
) -> Vec<bool> {
    let mut next_write = vec![Pc::MAX; registers.len()];
    let mut names: Vec<_> = (0..registers.len() as Reg).collect();
    let mut removed = vec![false; steps.len()];
    for (pc, step) in steps.iter_mut().enumerate().rev() {
        let (Action::Move { .. }, &[from], &[to]) = (&step.action, &*step.inputs, &*step.outputs)
        else {
            continue;
        };
        if registers[to as usize].kind == Kind::Variable {
            next_write[to as usize] = pc as Pc;
        } else if live_ranges[to as usize]
            .is_some_and(|range| range.last < next_write[from as usize])
        {
            names[to as usize] = from;
            (step.inputs, step.outputs, removed[pc]) = (Box::default(), Box::default(), true);
        }
    }
    for input in steps.iter_mut().flat_map(|step| &mut step.inputs) {
        *input = names[*input as usize];
    }
    removed
}

/// Gives each virtual register a number, and says what is behind each number.
fn assign<'a>(
    registers: &'a [Virtual],
    live_ranges: &[Option<LiveRange>],
) -> (Vec<Reg>, Vec<&'a Virtual>) {
    let (mut numbers, mut physical) = (vec![0; registers.len()], Vec::new());
    let mut waiting = Vec::new();
    for (index, register) in registers.iter().enumerate() {
        match (register.kind, live_ranges[index]) {
            (Kind::Element, _) | (Kind::Constant(_), Some(_)) => {
                numbers[index] = physical.len() as Reg;
                physical.push(register);
            }
            (_, Some(range)) => waiting.push((range.first, range.last, index)),
            (_, None) => {}
        }
    }
    waiting.sort_unstable();
    let (mut free, mut busy) = ([Vec::new(), Vec::new()], BinaryHeap::<Reverse<(Pc, Reg)>>::new());
    for (first, last, index) in waiting {
        while let Some(&Reverse((_, number))) = busy.peek().filter(|next| next.0.0 < first) {
            free[usize::from(physical[number as usize].wide)].push(number);
            busy.pop();
        }
        numbers[index] = free[usize::from(registers[index].wide)].pop().unwrap_or_else(|| {
            physical.push(&registers[index]);
            physical.len() as Reg - 1
        });
        busy.push(Reverse((last, numbers[index])));
    }
    (numbers, physical)
}

fn remove(steps: &mut Vec<Step>, removed: &[bool]) {
    let mut kept = 0;
    let mut renumbered = Vec::with_capacity(removed.len());
    for &removed in removed {
        renumbered.push(kept);
        kept += Pc::from(!removed);
    }
    let mut removed = removed.iter();
    steps.retain(|_| removed.next() == Some(&false));
    for step in steps {
        if let Action::Branch(pc)
        | Action::Jump(pc)
        | Action::Repeat { head: pc, .. }
        | Action::Move { live_until: pc } = &mut step.action
        {
            *pc = renumbered[*pc as usize];
        }
    }
}

fn lay_out(registers: &[&Virtual], units: usize, plane_size: usize) -> (Layout, usize) {
    let varying = registers.iter().filter(|register| !matches!(register.kind, Kind::Constant(_)));
    let lane_bytes: usize = varying.map(|register| if register.wide { 8 } else { 4 }).sum();
    let narrowest = plane_size.max(CHUNK);
    let mut lanes = MAX_LANES;
    while lanes > narrowest && lanes * lane_bytes > REGISTER_BUDGET {
        lanes /= 2;
    }
    let lanes = lanes.min(units.max(1).next_multiple_of(narrowest));

    let mut layout = Layout { chunks: lanes / CHUNK, ..Layout::default() };
    for (number, register) in (0..).zip(registers) {
        let size = &mut layout.bank_sizes[usize::from(register.wide)];
        layout.columns.push(Column { start: *size, wide: register.wide, varying: false });
        if let Kind::Constant(bits) = register.kind {
            layout.constants.push((number, bits));
            *size += 1;
        } else {
            *size += layout.chunks as u32;
        }
    }
    (layout, lanes)
}
