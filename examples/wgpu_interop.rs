//! Runs a kernel on an application's own wgpu device and buffer, and hands the result back to it.
//! Nothing is copied in between.

use cubecl::prelude::*;
use cubecl::wgpu::{self as interop, wgpu};
use wgpu::BufferUsages;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

#[cube(launch)]
fn square(input: &[f32], output: &mut [f32]) {
    if ABSOLUTE_POS < input.len() {
        output[ABSOLUTE_POS] = input[ABSOLUTE_POS] * input[ABSOLUTE_POS];
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // What the application has already.
    let adapter =
        pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: adapter.features() & interop::FEATURES,
        required_limits: adapter.limits(),
        ..Default::default()
    }))?;
    let theirs = device.create_buffer_init(&BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(&[1.0f32, 2.0, 3.0, 4.0]),
        usage: BufferUsages::STORAGE,
    });

    let client = interop::adopt(&device, &queue)?;
    let input = interop::adopt_buffer::<f32>(&client, &theirs, ..)?;
    let mut output = client.empty::<f32>(input.len())?;
    square::launch(&client, Grid::linear(input.len()), &input, &mut output)?;
    let ours = interop::export_buffer(&client, &output)?;

    // The application's own commands follow the kernel. These bring the result to the host.
    let size = ours.bytes.end - ours.bytes.start;
    let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
    let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    let staging = device.create_buffer(&descriptor);
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_buffer_to_buffer(&ours.buffer, ours.bytes.start, &staging, 0, size);
    encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., |_| ());
    queue.submit([encoder.finish()]);
    device.poll(wgpu::PollType::wait_indefinitely())?;

    // A kernel's panic is only heard through the client.
    client.sync()?;
    let mapped = staging.get_mapped_range(..)?;
    let squares: &[f32] = bytemuck::cast_slice(&mapped);
    assert_eq!(squares, [1.0, 4.0, 9.0, 16.0]);
    println!("{squares:?} on {}", client.info());
    Ok(())
}
