//! What can be wrong with an access to memory, and the remedy that a report gives for each.

use cubecl_ir::Space;
use cubecl_runtime::AccessKind::{Read, Write};
use cubecl_runtime::{Access, CheckKind};

use super::shadow::Race;
use crate::run::{Fault, MemoryAccess, View};

/// A [`Race`] here is the earlier access that is involved.
#[derive(Clone, Copy)]
pub(super) enum Violation {
    Race(Race),
    /// A race whose later access is the start of a copy or a product.
    RaceAtStart(Race),
    /// The earlier access is still in flight.
    InFlight(Race),
    /// A copy or a product reads what a unit wrote, with no proxy fence between them.
    Unfenced(Race),
    /// The store that gives an atomic its first value does not happen before this access.
    UnorderedInit(Race),
    Unwritten,
    /// The cluster has ended with this copy in flight.
    Unawaited,
    /// A dependent launch touches a buffer before it has waited for the previous launch.
    TooEarly,
}

impl Violation {
    #[cold]
    pub fn report(self, view: View<'_>, access: MemoryAccess, element: usize) -> Box<Fault> {
        use CheckKind::{DataRace, MissingFence, MissingWait, UninitializedRead};
        let (kind, earlier) = match self {
            Self::Race(earlier) | Self::RaceAtStart(earlier) => (DataRace, Some(earlier)),
            Self::InFlight(earlier) => (MissingWait, Some(earlier)),
            Self::Unfenced(earlier) => (MissingFence, Some(earlier)),
            Self::UnorderedInit(earlier) => (UninitializedRead, Some(earlier)),
            Self::Unwritten => (UninitializedRead, None),
            Self::Unawaited | Self::TooEarly => (MissingWait, None),
        };
        let recall = |Race(kind, at)| view.describe_in(at.cube_index(), kind, at.unit(), at.pc());
        let own = view.describe(access.kind, access.by);
        let accesses = Vec::from_iter(earlier.map(recall).into_iter().chain([own]));
        let note = self.remedy(&accesses, &view.program.kernel[access.memory].space);
        view.report(kind, Some((access.memory, element)), accesses, note)
    }

    fn remedy(self, accesses: &[Access], space: &Space) -> &'static str {
        let (a, b) = (&accesses[0], &accesses[accesses.len() - 1]);
        let is_one_line = (a.file, a.line) == (b.file, b.line);
        match (self, space) {
            (Self::Race(Race(_, at)) | Self::RaceAtStart(Race(_, at)), _) if at.is_landing() => {
                "this unit has not waited for the phase in which the load lands"
            }
            (Self::Race(_), _) if a.cube != b.cube => {
                "nothing orders different cubes: use atomics, a second launch, or fences around an atomic"
            }
            (Self::Race(_), _) if is_one_line && a.kind == b.kind => {
                "let one unit write each element, use atomics, or put a barrier between the writes"
            }
            (Self::Race(_), _) if is_one_line => {
                "to update one element from several units, use `Atomic`; to read a neighbour's, \
                 put a barrier between the read and the write"
            }
            (Self::Race(_), Space::Shared { .. }) => {
                "put `sync_cube()` between them; not even the units of a plane run in step"
            }
            (Self::Race(_), _) => {
                "put `sync_storage()` between them; `sync_cube()` orders only shared memory"
            }
            (Self::RaceAtStart(_), _) => {
                "nothing orders them: put a barrier between the first and the start of the second"
            }
            (Self::InFlight(Race(Write, _)), _) => {
                "the copy may not have landed: `wait_copies` or wait at its barrier first"
            }
            (Self::InFlight(_), _) => {
                "it may still be being read: `wgmma::wait` or `wait_stores` first"
            }
            (Self::Unfenced(_), _) => {
                "the unit that wrote it must call `tma::fence()`, before the barrier between the two"
            }
            (Self::UnorderedInit(_), _) => {
                "nothing orders the store of its first value before this access"
            }
            (Self::Unwritten, Space::Buffer { .. }) => {
                "a buffer from `empty` has no values: write it first, or use `zeros`"
            }
            (Self::Unwritten, Space::Shared { .. }) => {
                "shared memory starts without values: write it first, with a barrier before others read it"
            }
            (Self::Unwritten, _) => {
                "an `Array` or an `Accumulator` starts without values: write it first"
            }
            (Self::Unawaited, _) if b.kind == Read => {
                "the cube ends while this store is in flight; call `commit_stores()` and `wait_stores(0)`"
            }
            (Self::Unawaited, _) => {
                "the cube ends while this load is in flight; wait at its barrier"
            }
            (Self::TooEarly, _) => {
                "the previous launch may still run: `wait_for_previous_launch()` first"
            }
        }
    }
}
