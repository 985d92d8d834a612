//! Barriers and plane operations: all their units must reach them, and then they order accesses.

use std::collections::VecDeque;

use cubecl_ir::Sync;
use cubecl_runtime::{AccessKind, CheckKind};

use super::Checker;
use crate::mask::Mask;
use crate::program::{Action, Pc};
use crate::run::{Actor, Fault, Outcome, Site, View};

const AT_BARRIER: &str = "every unit of a cube must reach the same barrier, equally often";
const IN_PLANE: &str = "every unit of a plane must reach a plane operation together";

/// How many branches a cube remembers.
const MAX_BRANCHES: usize = 1024;

/// The branches at which a cube's units have diverged since its last barrier.
#[derive(Default)]
pub(super) struct Divergences {
    /// Each branch, with the first unit of its group and the lanes on either side. Latest first.
    branches: VecDeque<(Pc, usize, [Mask; 2])>,
    /// The first unit that had jumped past a barrier when others reached it, and its branch.
    bypassing: Option<(usize, Option<Pc>)>,
}

impl Divergences {
    pub fn clear(&mut self) {
        self.branches.clear();
        self.bypassing = None;
    }

    /// The branch at which a lane last diverged from some others of its group.
    fn branch(&self, first_unit: usize, lane: usize, others: Mask) -> Option<Pc> {
        let parts = |own: Mask, other: Mask| own.contains(lane) && !(other & others).is_empty();
        let mut branches = self.branches.iter().filter(|&&(_, first, _)| first == first_unit);
        branches.find(|&&(_, _, [a, b])| parts(a, b) || parts(b, a)).map(|&(pc, ..)| pc)
    }
}

impl Checker<'_> {
    pub(super) fn branch(&mut self, site: Site<'_>) {
        let taken = site.group.truth(site.step().inputs[0]);
        let sides = [taken, site.group.mask - taken];
        if !sides[0].is_empty() && !sides[1].is_empty() {
            let branches = &mut self.cubes[site.group.cube].divergences.branches;
            branches.truncate(MAX_BRANCHES - 1);
            branches.push_front((site.pc, site.group.first_unit, sides));
        }
    }

    pub(super) fn sync(&mut self, site: Site<'_>, sync: Sync) -> Outcome {
        let group = site.group;
        match sync {
            Sync::Plane => self.whole_planes(site)?,
            Sync::Fence => self.await_turn(site.view)?,
            Sync::Cube | Sync::Storage => {}
        }
        let cube = &mut self.cubes[group.cube];
        match sync {
            Sync::Fence => cube.clocks.fence(&mut self.sync.graph, group.units()),
            Sync::Plane => {
                for lanes in group.mask.planes(site.view.program.plane_size) {
                    let units = group.first_unit + lanes.start..group.first_unit + lanes.end;
                    cube.clocks.plane_barrier(&mut self.sync.graph, units);
                }
            }
            // In a split group, lanes at one step may be in different rounds of a loop.
            Sync::Cube | Sync::Storage if group.is_split => {}
            Sync::Cube | Sync::Storage => {
                if let Some(lane) = group.parked_lanes().first() {
                    let branch = cube.divergences.branch(group.first_unit, lane, group.mask);
                    cube.divergences.bypassing.get_or_insert((group.first_unit + lane, branch));
                }
            }
        }
        Ok(())
    }

    pub(super) fn whole_planes(&self, site: Site<'_>) -> Outcome {
        let (group, program) = (site.group, site.view.program);
        let existing = Mask::range(0..program.units - group.first_unit);
        for plane in group.mask.planes(program.plane_size) {
            let members = existing & Mask::range(plane);
            let first = (members & group.mask).first().unwrap_or(0);
            if let Some(lane) = (members - group.mask).first() {
                let (divergences, absent) =
                    (&self.cubes[group.cube].divergences, group.actor(lane));
                let branch = divergences.branch(group.first_unit, lane, members & group.mask);
                let note = format!("unit {} does not reach it; {IN_PLANE}", absent.unit);
                let branch = branch.map(|pc| Actor { pc, ..absent });
                return Err(divergence(site.view, branch, &[group.actor(first)], &note));
            }
            let differs = |&lane: &usize| site.input(0, lane) != site.input(0, first);
            if !site.step().inputs.is_empty()
                && let Some(lane) = members.lanes().find(differs)
            {
                let [a, b] = [first, lane].map(|lane| site.input(0, lane));
                let note =
                    format!("they pass {a} and {b}; only in `plane_shuffle` may they differ");
                let waits = [group.actor(first), group.actor(lane)];
                return Err(divergence(site.view, None, &waits, &note));
            }
        }
        Ok(())
    }

    /// Called when all units of a cube that are still running wait at barriers.
    pub(super) fn open_barrier(&mut self, view: View<'_>, cube: usize) -> Outcome {
        let waiting = view.groups().iter().filter(|group| group.cube == cube);
        let Some(first) = waiting.clone().min_by_key(|group| (group.pc, group.first_running()))
        else {
            return Ok(());
        };
        let (program, state) = (view.program, &mut self.cubes[cube]);
        let mut runs = (0..program.units).step_by(program.group_size);
        let missing = runs.find_map(|start| {
            let here =
                waiting.clone().filter(|group| (group.first_unit, group.pc) == (start, first.pc));
            let present = here.fold(Mask::NONE, |all, group| all | group.mask);
            let lane = (Mask::range(0..program.group_size.min(program.units - start)) - present)
                .first()?;
            Some((start + lane, state.divergences.branch(start, lane, present)))
        });
        let Some((unit, branch)) = missing.or(state.divergences.bypassing) else {
            let action = &program.steps[first.pc as usize].action;
            let orders_buffers = matches!(action, Action::Sync(Sync::Storage));
            state.clocks.cube_barrier(&mut self.sync.graph, orders_buffers);
            state.divergences.clear();
            return Ok(());
        };

        let mut waits = vec![first.waiter()];
        let mut holders = waiting.filter(|group| group.first_unit <= unit);
        let fate = match holders.find(|group| group.mask.contains(unit - group.first_unit)) {
            None => "leaves the kernel without it",
            Some(group) if group.pc == first.pc => "reaches it in a later round of a loop",
            Some(group) => {
                waits.push(Actor { unit, ..group.waiter() });
                "waits at another barrier"
            }
        };
        let branch = branch.map(|pc| Actor { cube, unit, pc });
        Err(divergence(view, branch, &waits, &format!("unit {unit} {fate}; {AT_BARRIER}")))
    }
}

/// A report of the branch that a missing unit took, if it is known, and of where units wait.
#[cold]
fn divergence(view: View<'_>, branch: Option<Actor>, waits: &[Actor], note: &str) -> Box<Fault> {
    let branch = branch.map(|by| view.describe(AccessKind::Branch, by));
    let waits = waits.iter().map(|&by| view.describe(AccessKind::Wait, by));
    view.report(CheckKind::Divergence, None, branch.into_iter().chain(waits).collect(), note)
}
