//! Keeps a GPU busy with one unit, which draws next to no power.

use std::time::{Duration, Instant};

use cubecl::BackendKind;
use cubecl::prelude::*;

/// An H100 sometimes needs more than 100 ms.
const WAKING: Duration = Duration::from_millis(400);

#[cube(launch)]
fn spin(state: &mut [u32], steps: u32) {
    let mut value = state[0];
    for step in 0..steps {
        value = value.wrapping_mul(value) ^ step;
    }
    state[0] = value;
}

/// Queues a fraction of a millisecond of work.
pub fn delay(client: &ComputeClient) -> cubecl::Result<()> {
    let grid = Grid::linear(1).with_units_per_cube(1);
    spin::launch(client, grid, &mut client.zeros::<u32>(1)?, 60_000)
}

/// A graphics driver lowers the clocks of a card that is mostly idle, and a row's few calls do not
/// raise them again. A CUDA context holds them up.
pub fn wake(client: &ComputeClient) -> cubecl::Result<()> {
    if client.info().is_gpu && client.info().backend == BackendKind::Wgpu {
        let start = Instant::now();
        while start.elapsed() < WAKING {
            (0..16).try_for_each(|_| delay(client))?;
            client.sync()?;
        }
    }
    Ok(())
}
