//! Calls another crate's `#[cube]` items, under a name of its own too.

#![warn(clippy::pedantic)]

use cubecl::prelude::*;
use quiet::{Gain, SignalLaunch, Smooth, smooth as soften};

#[cube(launch)]
fn kernel(values: &mut [Line<f32>]) {
    values[0] = soften(quiet::smooth::<f32>(values[0])) * Gain::default().value();
}

fn main() -> cubecl::Result<()> {
    let client = cubecl::default_client()?;
    let mut values = client.zeros::<f32>(4)?;
    kernel::launch(&client, Grid::linear(1), values.lines_mut(4))?;
    let signal = SignalLaunch { samples: values.lines_mut(4), gain: Gain::Unity };
    quiet::amplify::launch::<Smooth>(&client, Grid::linear(1), signal, Smooth, 1, DType::F32)
}
