//! Reports of faults, which the interpreter and its observer both make.

use cubecl_ir::MemoryId;
use cubecl_runtime::{Access, AccessKind, CheckKind, CheckReport};

use super::{Actor, Fault, Group, MemoryAccess, State, View};
use crate::program::Pc;

/// The most steps that a report of a deadlock names.
const MAX_WAITS: usize = 4;

/// A memory and the index of an element in it.
type Address = (MemoryId, usize);

impl View<'_> {
    pub fn describe(self, kind: AccessKind, by: Actor) -> Access {
        self.describe_in(self.worker.first_cube + by.cube as u64, kind, by.unit, by.pc)
    }

    /// As [`View::describe`], for the cube with this index in the launch, which may have ended.
    pub fn describe_in(self, cube: u64, kind: AccessKind, unit: usize, pc: Pc) -> Access {
        let at = self.program.steps[pc as usize].location;
        Access::new(kind, at.file, at.line, self.worker.launch.position(cube), unit as u32)
    }

    #[cold]
    pub fn report(
        self,
        kind: CheckKind,
        at: Option<Address>,
        accesses: Vec<Access>,
        note: &str,
    ) -> Box<Fault> {
        let mut report = CheckReport::new(kind, &self.program.kernel.name);
        report.variable = at.map(|(memory, _)| self.program.kernel[memory].name.clone());
        report.element = at.map(|(_, element)| element as u64);
        (report.accesses, report.note) = (accesses, note.into());
        report.into()
    }

    /// A report on one access to an element.
    #[cold]
    pub fn fault(self, kind: CheckKind, to: MemoryAccess, at: usize, note: &str) -> Box<Fault> {
        self.report(kind, Some((to.memory, at)), vec![self.describe(to.kind, to.by)], note)
    }

    #[cold]
    pub(super) fn out_of_bounds(self, access: MemoryAccess, element: u64) -> Box<Fault> {
        let note = format!("it has {} elements", self.len(access.memory));
        self.fault(CheckKind::OutOfBounds, access, element as usize, &note)
    }

    /// A report with one unit for each step at which groups are stuck, beginning with the groups in
    /// the state `first`. `awaited` gives the step and the element that a group waits on, if those
    /// are known, and `note` explains such waits.
    #[cold]
    pub fn deadlock(
        self,
        first: State,
        awaited: impl Fn(&Group) -> Option<(Pc, Address)>,
        note: impl FnOnce(&[(Actor, Address)]) -> String,
    ) -> Box<Fault> {
        let mut groups = Vec::from_iter(self.groups());
        groups.sort_by_key(|group| (group.state != first, group.cube, group.first_running()));
        let (mut stuck, mut waits) = (Vec::<Actor>::new(), Vec::new());
        for group in groups {
            let (pc, address) = awaited(group).unzip();
            let by = Actor { pc: pc.unwrap_or(group.pc), ..group.waiter() };
            if stuck.len() < MAX_WAITS && stuck.iter().all(|other| other.pc != by.pc) {
                stuck.push(by);
                waits.extend(address.map(|address| (by, address)));
            }
        }
        let accesses = stuck.into_iter().map(|by| self.describe(AccessKind::Wait, by)).collect();
        self.report(CheckKind::Deadlock, waits.first().map(|wait| wait.1), accesses, &note(&waits))
    }
}
