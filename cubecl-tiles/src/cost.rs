//! Cost.
#![allow(missing_docs)]
use crate::{Cut, Tiling};
use cubecl_runtime::DeviceInfo;
pub struct Work {
    pub tiles: usize,
    pub steps: usize,
    pub row_bytes: [usize; 2],
}
pub fn clusters(device: &DeviceInfo, tiling: Tiling) -> usize {
    let all = device.limits.multiprocessors.unwrap_or(132) as usize;
    ((if tiling.cluster() > 4 {
        112
    } else if tiling.cluster() > 2 {
        all * 10 / 11
    } else {
        all
    }) / tiling.cluster())
    .max(1)
}
fn step(tiling: Tiling, work: &Work) -> f32 {
    let area = (tiling.m * tiling.n * work.row_bytes[1]) as f32 / (128.0 * 128.0 * 256.0);
    (0.6 * area).max((tiling.m * work.row_bytes[0] + tiling.n * work.row_bytes[1]) as f32 / 60e3)
}
pub fn cut(
    device: &DeviceInfo,
    tiling: Tiling,
    work: &Work,
    pieces: usize,
    l: usize,
) -> Option<Cut> {
    let lead = (if l == 0 { 2.0 } else { l as f32 / 10.0 })
        * (0.8 + (tiling.m * tiling.n) as f32 / 32768.0)
        / step(tiling, work);
    Cut::new(work.tiles, work.steps, clusters(device, tiling), pieces, lead as usize)
}
pub fn microseconds(device: &DeviceInfo, tiling: Tiling, work: &Work, _cut: Option<Cut>) -> f32 {
    work.tiles.div_ceil(clusters(device, tiling)) as f32
        * (work.steps as f32 * step(tiling, work) + 1.0)
}
