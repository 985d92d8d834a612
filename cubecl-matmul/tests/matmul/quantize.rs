//! Operands that are quantized on the device.

mod fp8;
mod weights;

use cubecl::{ComputeClient, Result};

use crate::case::Order::{self, Columns, PaddedColumns, PaddedRows, Rows, Scattered, Unaligned};

const ORDERS: [Order; 8] =
    [Rows, Rows, Columns, Columns, PaddedRows, PaddedColumns, Unaligned, Scattered];

/// Runs a test on each device, and on the checker without planes and with small cubes.
#[track_caller]
fn everywhere(mut test: impl FnMut(&ComputeClient) -> Result<()>) {
    common::each_device(&mut test);
    common::on_devices(&["cpu-check:webgpu", "cpu-check:plane=8,units=64"], test);
}
