//! Reductions and scans across the units of a cube, with planes of any size or without.
//!
//! They assume that planes are runs of consecutive units, of which only the last may be partly
//! filled. CUDA promises that. WGSL does not, so the wgpu back end has a test of it.

use cubecl::prelude::*;

/// What [`cube_scan`] gives each unit.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Scanned<T: CubeType> {
    /// The combination of the values of the units before this one.
    pub exclusive: T,
    /// The same with this unit's value.
    pub inclusive: T,
    /// The combination of all units' values.
    pub total: T,
}

/// Combines the values of the plane's units up to this one, with any associative function.
/// Every unit of the plane must reach it together.
#[cube]
pub fn plane_scan<T: CubeType + Copy>(mut value: T, combine: impl Fn(T, T) -> T) -> T {
    let (_, most) = plane_dim_bounds().expect("the device has no planes");
    #[unroll]
    for step in 0..most.ilog2() {
        if 1 << step < PLANE_DIM {
            let earlier = plane_shuffle_up(value, 1 << step);
            if UNIT_POS_PLANE >= 1 << step {
                value = combine(earlier, value);
            }
        }
    }
    value
}

/// Combines the values of all units of the cube, and gives each unit the result.
///
/// The function must be associative, and need not be commutative: its first argument comes from the
/// earlier units. The value can be a number, a line or a `#[cube]` struct. Every unit must reach the
/// call, as with `sync_cube`. Results repeat bit for bit for a given size of cube and plane.
#[cube]
pub fn cube_reduce<T: CubeType + Copy>(value: T, combine: impl Fn(T, T) -> T) -> T {
    // The total does not depend on the identity.
    cube_scan(value, value, combine).total
}

/// Combines the values of the cube's units in the order of `UNIT_POS`; see [`cube_reduce`].
/// `identity` is the first unit's exclusive result.
#[cube]
pub fn cube_scan<T: CubeType + Copy>(
    value: T,
    identity: T,
    combine: impl Fn(T, T) -> T,
) -> Scanned<T> {
    let scanned = match plane_dim_bounds() {
        Some((least, _)) => scan_by_planes(value, identity, combine, least),
        None => scan_in_memory(value, identity, combine),
    };
    // In a loop, the next turn overwrites the shared memory.
    sync_cube();
    scanned
}

#[cube]
fn scan_by_planes<T: CubeType + Copy>(
    value: T,
    identity: T,
    combine: impl Fn(T, T) -> T,
    least_plane_dim: u32,
) -> Scanned<T> {
    let most_planes = CUBE_DIM.div_ceil(least_plane_dim);
    let mut totals = SharedMemory::new_like(most_planes as usize, value);
    let mut inclusive = plane_scan(value, &combine);
    let mut exclusive = plane_shuffle_up(inclusive, 1);
    if UNIT_POS_PLANE == PLANE_DIM - 1 || UNIT_POS == CUBE_DIM - 1 {
        totals[PLANE_POS as usize] = inclusive;
    }
    sync_cube();

    let mut total = totals[0];
    let mut before = identity;
    #[unroll(most_planes <= 32)]
    for plane in 1..most_planes {
        if plane * PLANE_DIM < CUBE_DIM {
            if plane == PLANE_POS {
                before = total;
            }
            total = combine(total, totals[plane as usize]);
        }
    }
    if PLANE_POS > 0 {
        inclusive = combine(before, inclusive);
    }
    if UNIT_POS_PLANE == 0 {
        exclusive = before;
    } else if PLANE_POS > 0 {
        exclusive = combine(before, exclusive);
    }
    Scanned { exclusive, inclusive, total }
}

#[cube]
fn scan_in_memory<T: CubeType + Copy>(
    value: T,
    identity: T,
    combine: impl Fn(T, T) -> T,
) -> Scanned<T> {
    let (unit, units) = (UNIT_POS as usize, CUBE_DIM as usize);
    let mut values = SharedMemory::new_like(units, value);
    let mut inclusive = value;
    values[unit] = inclusive;
    sync_cube();
    #[unroll]
    for step in 0..units.next_power_of_two().ilog2() {
        if unit >= 1 << step {
            inclusive = combine(values[unit - (1 << step)], inclusive);
        }
        sync_cube();
        values[unit] = inclusive;
        sync_cube();
    }
    let exclusive = if unit > 0 { values[unit - 1] } else { identity };
    Scanned { exclusive, inclusive, total: values[units - 1] }
}
