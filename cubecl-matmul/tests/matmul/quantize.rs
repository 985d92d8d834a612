//! Operands that are quantized on the device.

mod fp8;
mod weights;

use cubecl::{BackendKind, ComputeClient, Result};
use cubecl_std::testing::Rng;

use crate::case::Order::{self, Columns, PaddedColumns, PaddedRows, Rows, Scattered, Unaligned};

const ORDERS: [Order; 8] =
    [Rows, Rows, Columns, Columns, PaddedRows, PaddedColumns, Unaligned, Scattered];

/// Runs a test on each card, and on one CPU device. Nearly all of its time goes into compiling, which is
/// slowest for a software renderer.
#[track_caller]
fn on_cards_and(cpu: &str, mut test: impl FnMut(&ComputeClient) -> Result<()>) {
    common::each_device(|client| if client.info().is_gpu { test(client) } else { Ok(()) });
    common::on_devices(&[cpu], test);
}

/// Runs a test on each card and software renderer, where floats may differ, and on the checker without
/// planes.
#[track_caller]
fn on_each_back_end(mut test: impl FnMut(&ComputeClient) -> Result<()>) {
    common::each_device(|client| match client.info().backend {
        BackendKind::Cpu => Ok(()),
        _ => test(client),
    });
    common::on_devices(&["cpu-check:webgpu"], test);
}

/// Runs one seeded case on each device, and `count` on each card and on the checker.
#[track_caller]
fn for_cases(count: usize, case: impl Fn(&ComputeClient, &mut Rng) -> Result<()>) {
    let rng = &mut Rng::new(0);
    common::each_device(|client| {
        let is_quick = client.info().is_gpu || client.info().id == "cpu-check";
        (0..if is_quick { count } else { 1 }).try_for_each(|_| case(client, rng))
    });
    common::on_devices(&["cpu-check:plane=8,units=64,cubes=4x3x65535"], |client| case(client, rng));
}
