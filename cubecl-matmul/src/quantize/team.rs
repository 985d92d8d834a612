//! Reductions among a few units of a cube.

use cubecl::prelude::*;
use cubecl_runtime::DeviceInfo;

/// How many values a unit combines after one barrier.
const RADIX: usize = 16;

/// The largest power of two, up to `wanted`, that a cube's units can number.
pub(super) fn units(device: &DeviceInfo, wanted: usize) -> usize {
    1 << wanted.min(device.limits.max_units_per_cube as usize).ilog2()
}

/// Combines the values of units that are a multiple of `stride` apart, within each `team` consecutive
/// ones, and gives each the result. Both are comptime powers of two, and the order must not matter to
/// `combine`. The whole cube calls it together.
#[cube]
pub(super) fn reduce<T: CubeType + Copy>(
    mut value: T,
    (stride, team): (usize, usize),
    combine: impl Fn(T, T) -> T,
) -> T {
    let plane = plane_dim_bounds().map_or(1, |(least, _)| least as usize).clamp(stride, team);
    #[unroll]
    for bit in stride.ilog2()..plane.ilog2() {
        value = combine(value, plane_shuffle_xor(value, 1 << bit));
    }
    #[unroll]
    for round in 0..(team / plane).ilog2().div_ceil(RADIX.ilog2()) {
        let (unit, apart) = (UNIT_POS as usize, plane << (round * RADIX.ilog2()));
        let mut values = SharedMemory::new_like(CUBE_DIM as usize, value);
        values[unit] = value;
        sync_cube();
        #[unroll]
        for other in 1..RADIX.min(team / apart) {
            value = combine(value, values[unit ^ (other * apart)]);
        }
    }
    value
}
