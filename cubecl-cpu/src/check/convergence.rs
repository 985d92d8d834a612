//! Barriers and plane operations: all their units must reach them, and then they order accesses.

use cubecl_ir::Sync;
use cubecl_runtime::{Access, AccessKind, CheckKind};

use super::{Checker, Site};
use crate::mask::Mask;
use crate::program::Action;
use crate::run::{Outcome, Worker};

const AT_BARRIER: &str = "every unit of a cube must reach the same barrier, equally often";
const IN_PLANE: &str = "every unit of a plane must reach a plane operation together";

impl Checker<'_> {
    pub(super) fn sync(&mut self, site: Site<'_>, sync: Sync) -> Outcome {
        let group = site.group;
        if sync == Sync::Plane {
            self.whole_planes(site)?;
        }
        let cube = &mut self.cubes[group.cube];
        match sync {
            Sync::Fence => cube.clocks.fence(&mut self.graph, site.units()),
            Sync::Plane => {
                for lanes in group.mask.planes(site.worker.program.plane_size) {
                    let units = group.first_unit + lanes.start..group.first_unit + lanes.end;
                    cube.clocks.plane_barrier(&mut self.graph, units);
                }
            }
            // In a split group, lanes at one step may be in different rounds of a loop.
            Sync::Cube | Sync::Storage if group.is_split => {}
            Sync::Cube | Sync::Storage => {
                let bypassing = group.parked_lanes().first().map(|lane| group.first_unit + lane);
                cube.bypassing = cube.bypassing.or(bypassing);
            }
        }
        Ok(())
    }

    fn exit(&self, worker: &Worker<'_>, cube: usize, unit: usize) -> Option<Access> {
        let pc = (*self.cubes[cube].exits.get(unit)?)?;
        Some(worker.describe(AccessKind::Exit, pc, cube, unit))
    }

    pub(super) fn whole_planes(&self, site: Site<'_>) -> Outcome {
        let (group, program) = (site.group, site.worker.program);
        let existing = Mask::range(0..program.units - group.first_unit);
        for plane in group.mask.planes(program.plane_size) {
            let members = existing & Mask::range(plane);
            let first = (members & group.mask).first().unwrap_or(0);
            let mut accesses = Vec::new();
            let differs = |&lane: &usize| site.input(0, lane) != site.input(0, first);
            let note = if let Some(lane) = (members - group.mask).first() {
                let unit = group.first_unit + lane;
                accesses.extend(self.exit(site.worker, group.cube, unit));
                format!("unit {unit} does not reach it; {IN_PLANE}")
            } else if !site.step().inputs.is_empty()
                && let Some(lane) = members.lanes().find(differs)
            {
                accesses.push(site.access(AccessKind::Wait, lane));
                let [a, b] = [first, lane].map(|lane| site.input(0, lane));
                format!(
                    "they pass {a} and {b}; only `plane_shuffle` lets the units of a plane differ"
                )
            } else {
                continue;
            };
            accesses.insert(0, site.access(AccessKind::Wait, first));
            return Err(site.report(CheckKind::Divergence, accesses, note).into());
        }
        Ok(())
    }

    /// Called when all units of a cube that are still running wait at barriers.
    pub fn open_barrier(&mut self, worker: &Worker<'_>, cube: usize) -> Outcome {
        let mut waiting = worker.groups.iter().filter(|group| group.cube == cube);
        let Some(first) = waiting.clone().min_by_key(|group| (group.pc, group.first_running()))
        else {
            return Ok(());
        };
        let wait = |pc, unit| worker.describe(AccessKind::Wait, pc, cube, unit);
        let state = &self.cubes[cube];
        let (other, note) = if let Some(other) = waiting.find(|other| other.pc != first.pc) {
            (
                Some(wait(other.pc, other.first_running())),
                format!("these are two barriers; {AT_BARRIER}"),
            )
        } else if let Some(unit) = state.exits.iter().position(Option::is_some) {
            (self.exit(worker, cube, unit), format!("unit {unit} leaves without it; {AT_BARRIER}"))
        } else if let Some(unit) = state.bypassing {
            (None, format!("unit {unit} reaches it in a later round of a loop; {AT_BARRIER}"))
        } else {
            let action = &worker.program.steps[first.pc as usize].action;
            let orders_buffers = matches!(action, Action::Sync(Sync::Storage));
            self.cubes[cube].clocks.cube_barrier(&mut self.graph, orders_buffers);
            return Ok(());
        };
        let accesses = [wait(first.pc, first.first_running())].into_iter().chain(other).collect();
        Err(worker.report(CheckKind::Divergence, accesses, note).into())
    }
}
