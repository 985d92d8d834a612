//! Passes tiles' totals to later tiles within one launch.
//!
//! A row's tiles are the leaves of a tree in which each node has one plane's worth of children. The
//! tile that completes a node publishes its total, and a tile's carry is made of the earlier siblings
//! on its way to the root. So no chain of waits is longer than the tree is deep, and floats are
//! combined in an order that does not depend on timing.

use cubecl::prelude::*;
use cubecl_runtime::{DeviceInfo, Feature};

use crate::elementwise::AnyNumber;
use crate::plane_scan;

/// A slot holds 32 bits of a value and this mark, so one atomic access carries both without a fence.
const PUBLISHED: u64 = 1 << 32;

/// The shape of the trees.
#[cube(launch)]
#[derive(Clone, Copy)]
pub(super) struct RelayPlan {
    tiles: usize,
    #[comptime]
    children: usize,
    #[comptime]
    levels: usize,
    /// The slots of one value.
    #[comptime]
    words: usize,
}

impl RelayPlan {
    /// The plan, if the device can run it with cubes of `units` units.
    pub fn new(
        device: &DeviceInfo,
        dtype: DType,
        units: u32,
        rows: usize,
        tiles_per_row: usize,
    ) -> Option<Self> {
        let needs = [Feature::ForwardProgress, Feature::AtomicInt64, Feature::Planes];
        let children = device.limits.min_plane_size;
        let fits = children == device.limits.max_plane_size && (2..=units).contains(&children);
        (fits && needs.into_iter().all(|feature| device.supports(feature))).then(|| Self {
            tiles: rows * tiles_per_row,
            children: children as usize,
            levels: tiles_per_row.next_power_of_two().ilog2().div_ceil(children.ilog2()) as usize,
            words: dtype.size().div_ceil(4),
        })
    }

    /// The number of slots, which start as zeros. The first counts tickets.
    pub fn slots(&self) -> usize {
        1 + self.levels * self.tiles * self.words
    }
}

#[cube(launch)]
pub(super) struct Relay<'a> {
    pub slots: &'a [Atomic<u64>],
    pub plan: RelayPlan,
}

#[cube]
impl<'a> Relay<'a> {
    /// The cube's tile. Tiles go out in the order that cubes start, so none waits for one to come.
    pub fn take_ticket(&self) -> usize {
        let mut ticket = SharedMemory::<usize>::new(1);
        if UNIT_POS == 0 {
            ticket[0] = self.slots[0].fetch_add(1) as usize;
        }
        sync_cube();
        ticket[0]
    }

    /// Publishes a tile's total, and gives that of the tiles before it in its row.
    pub fn exchange<T: AnyNumber>(
        &self,
        tile: usize,
        tile_in_row: usize,
        total: T,
        identity: T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        let RelayPlan { tiles, children, levels, .. } = self.plan;
        let mut result = SharedMemory::<T>::new(1);
        if PLANE_POS == 0 {
            let lane = UNIT_POS_PLANE as usize;
            // The tile's ancestor at a level, and how many siblings come before that.
            let ancestor = |level: usize| {
                let index = tile_in_row >> (level as u32 * children.ilog2());
                (level * tiles + (tile - tile_in_row) + index, index % children)
            };
            let sibling = |level: usize| {
                let (node, earlier) = ancestor(level);
                node - earlier + lane.min(earlier)
            };
            if lane == 0 {
                self.publish(tile, total);
            }
            // One look at all levels at once finds most of what has been published.
            let mut seen = Array::<Option<T>>::new(levels);
            #[unroll]
            for level in 0..levels {
                seen[level] = self.peek(sibling(level));
            }

            let (mut carry, mut completes) = (identity, true);
            #[unroll]
            for level in 0..levels {
                let (earlier, mut value) = (ancestor(level).1, seen[level]);
                if lane >= earlier {
                    value = Some(identity);
                }
                while value.is_none() {
                    value = self.peek(sibling(level));
                }
                let scanned = plane_scan(value.unwrap_or(identity), &combine);
                carry = combine(plane_broadcast(scanned, children as u32 - 1), carry);
                completes &= earlier == children - 1;
                if level + 1 < levels && completes && lane == 0 {
                    self.publish(ancestor(level + 1).0, combine(carry, total));
                }
            }
            if lane == 0 {
                result[0] = carry;
            }
        }
        sync_cube();
        result[0]
    }

    fn publish<T: AnyNumber>(&self, node: usize, value: T) {
        let bits = u64::cast_from(value.to_bits());
        #[unroll]
        for word in 0..self.plan.words {
            let half = u64::from((bits >> (32 * word as u32)) as u32);
            self.slots[1 + node * self.plan.words + word].store(PUBLISHED | half);
        }
    }

    fn peek<T: AnyNumber>(&self, node: usize) -> Option<T> {
        let (mut bits, mut is_published) = (0u64, true);
        #[unroll]
        for word in 0..self.plan.words {
            let slot = self.slots[1 + node * self.plan.words + word].load();
            is_published &= slot >= PUBLISHED;
            bits |= u64::from(slot as u32) << (32 * word as u32);
        }
        is_published.then_some(T::from_bits(T::Bits::cast_from(bits)))
    }
}
