//! Merging the states of the units that share an output, always in the same order.
//!
//! Sharers are numbered by `UNIT_POS` and meet by shuffles, which assumes that planes are full runs
//! of consecutive units. CUDA promises that. WGSL does not, so the wgpu back end has a test of it.

use cubecl::prelude::*;

use crate::Reduction;
use crate::plan::Tile;

/// A unit's states, and its way to the other sharers'.
#[cube]
pub struct States<S> {
    pub own: Array<S>,
    shared: SharedMemory<S>,
    tile: Tile,
}

#[cube]
impl<S: CubeType + Copy + Default> States<S> {
    pub fn new(tile: Tile, identity: S) -> Self {
        let shared = SharedMemory::<S>::new(tile.shared_states());
        let mut states = Self { own: Array::<S>::new(tile.states()), shared, tile };
        states.fill(identity);
        states
    }

    pub fn fill(&mut self, state: S) {
        #[unroll]
        for at in 0..self.tile.states() {
            self.own[at] = state;
        }
    }

    /// Where a group keeps one of this slot's states.
    fn place(&self, group: usize, at: usize) -> usize {
        (group * self.tile.states() + at) * self.tile.slots + self.tile.slot()
    }

    /// Gives each sharer the merged states of all. The whole cube must call it, with a barrier
    /// between two calls.
    pub fn merge<R: Reduction<State = S>>(&mut self, reduction: &R) {
        let tile = self.tile;
        #[unroll]
        for level in 0..tile.group().ilog2() {
            #[unroll]
            for at in 0..tile.states() {
                let other = plane_shuffle_xor(self.own[at], (tile.sharer_step() << level) as u32);
                self.own[at] = reduction.merge(self.own[at], other);
            }
        }
        if tile.shared_states() > 0 {
            self.merge_groups(reduction);
        }
    }

    /// Whether `holds` is true for any unit that must call [`merge`](Self::merge) when this one does.
    /// It is about a merged state, and the whole cube must call this.
    pub fn any(&self, holds: bool) -> bool {
        let tile = self.tile;
        if tile.shared_states() == 0 {
            return if tile.group() > 1 { plane_any(holds) } else { holds };
        }
        if tile.slots == 1 {
            return holds;
        }
        let found = SharedMemory::<Atomic<u32>>::new(1);
        if UNIT_POS == 0 {
            found[0].store(0);
        }
        sync_cube();
        if holds {
            found[0].store(1);
        }
        sync_cube();
        found[0].load() != 0
    }

    /// The first sharer's copy of a number from a merged state. Within a plane each sharer merges
    /// in its own order, so their copies may differ in the last bit.
    pub fn agreed<F: Float>(&self, number: F) -> F {
        let tile = self.tile;
        if tile.shared_states() > 0 || tile.group() == 1 {
            return number;
        }
        plane_shuffle(number, UNIT_POS_PLANE ^ (tile.sharer() * tile.sharer_step()) as u32)
    }

    /// The first sharer of each plane halves the groups in shared memory until one is left.
    fn merge_groups<R: Reduction<State = S>>(&mut self, reduction: &R) {
        let tile = self.tile;
        let (groups, group) = (tile.sharers / tile.group(), tile.sharer() / tile.group());
        let leads = tile.sharer() & (tile.group() - 1) == 0;
        #[unroll]
        for level in 0..groups.ilog2() + 1 {
            let left = groups >> level;
            if leads & (group < left) {
                #[unroll]
                for at in 0..tile.states() {
                    if level > 0 {
                        let other = self.shared[self.place(group + left, at)];
                        self.own[at] = reduction.merge(self.own[at], other);
                    }
                    let place = self.place(group, at);
                    self.shared[place] = self.own[at];
                }
            }
            sync_cube();
        }
        #[unroll]
        for at in 0..tile.states() {
            self.own[at] = self.shared[self.place(0, at)];
        }
    }
}
