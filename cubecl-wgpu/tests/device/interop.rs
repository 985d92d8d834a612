//! An application's device and buffers.

use std::any::TypeId;

use cubecl_ir::{Binary, DType, Position};
use cubecl_runtime::launch::{Binding, Launch};
use cubecl_runtime::{ComputeClient, CubeCount, CubeDim, Error, Feature, Grid, Result};
use cubecl_wgpu::Profile;
use cubecl_wgpu::interop::{self, wgpu};
use wgpu::BufferUsages as Usages;
use wgpu::util::DeviceExt;

use crate::harness::*;

const ALL: Usages = Usages::STORAGE.union(Usages::COPY_SRC).union(Usages::COPY_DST);

/// A device as an application would make it, with wgpu's defaults.
struct Application {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Application {
    fn new() -> Option<Self> {
        has_device().then(|| {
            let client = cubecl_runtime::interop::client(
                cubecl_wgpu::open_as(0, Profile::Baseline).unwrap(),
            )
            .unwrap();
            Self {
                device: interop::device(&client).unwrap(),
                queue: interop::queue(&client).unwrap(),
            }
        })
    }

    fn client(&self) -> ComputeClient {
        interop::adopt(&self.device, &self.queue).unwrap()
    }

    fn buffer(&self, values: &[u32], usage: Usages) -> wgpu::Buffer {
        let contents = bytemuck::cast_slice(values);
        self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents,
            usage,
        })
    }

    fn read(&self, exported: &interop::Exported) -> Vec<u32> {
        let (start, len) = (exported.bytes.start, exported.bytes.end - exported.bytes.start);
        let staging = self.buffer(&vec![0; len as usize / 4], Usages::MAP_READ | Usages::COPY_DST);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&exported.buffer, start, &staging, 0, len);
        self.queue.submit([encoder.finish()]);
        staging.map_async(wgpu::MapMode::Read, .., Result::unwrap);
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        words(&staging.get_mapped_range(..).unwrap())
    }
}

/// Doubles two words.
fn double(client: &ComputeClient, from: Binding, to: Binding) -> Result<()> {
    let grid = Grid::new(CubeCount::new_1d(1), CubeDim::new_1d(2));
    let mut launch = Launch::new(client, grid, TypeId::of::<Application>(), "double");
    launch.buffer("from", from, false, 4);
    launch.buffer("to", to, true, 4);
    launch.submit(&|_, _| {
        let mut b = builder(2);
        let [from, to] = [false, true].map(|writable| buffer(&mut b, DType::U32, writable));
        let unit = b.position(Position::Unit);
        let value = get(&mut b, from, unit);
        let doubled = b.binary(Binary::Mul, value, 2.into());
        b.store(to, unit, &[doubled]);
        Ok(b.finish())
    })
}

#[test]
fn buffers_go_both_ways_without_copies() -> Result<()> {
    let Some(app) = Application::new() else { return Ok(()) };
    let client = app.client();
    assert!(!client.supports(Feature::Planes));
    let theirs = app.buffer(&[1, 2, 3, 4, 5], ALL);
    let from = interop::adopt_buffer::<u32>(&client, &theirs, 4..12)?;
    let mut ours = client.zeros::<u32>(3)?;
    double(&client, from.binding(), ours.slice_mut(1..).binding())?;
    assert_eq!(app.read(&interop::export_buffer(&client, ours.slice(1..))?), [4, 6]);

    let exported = interop::export_buffer_mut(&client, &mut ours)?;
    app.queue.write_buffer(&exported.buffer, exported.bytes.start, &9u32.to_le_bytes());
    app.queue.submit([]);
    assert_eq!(client.download(&ours)?, [9, 4, 6]);

    // Two ranges of one buffer, adopted apart.
    let to = interop::adopt_tensor(&client, &theirs, 12, DType::U32, &[2], &[1])?;
    double(&client, from.binding(), to.binding())?;
    assert_eq!(interop::export_tensor(&client, &to)?.buffer, theirs);
    assert_eq!(
        client.download(&interop::adopt_buffer::<u32>(&client, &theirs, ..)?)?,
        [1, 2, 3, 4, 6]
    );
    Ok(())
}

#[test]
fn an_export_keeps_its_memory_to_itself() -> Result<()> {
    let Some(app) = Application::new() else { return Ok(()) };
    let client = app.client();
    let exported = interop::export_buffer_mut(&client, &mut client.upload(&[1u32, 2])?)?;
    let next = client.upload(&[3u32, 4])?;
    client.sync()?;
    app.queue.write_buffer(&exported.buffer, exported.bytes.start, &9u32.to_le_bytes());
    app.queue.submit([]);
    client.trim_memory()?;
    assert_eq!((client.download(&next)?, app.read(&exported)), (vec![3, 4], vec![9, 2]));
    assert_eq!(client.memory_usage().cached_bytes, 0);
    Ok(())
}

#[test]
fn unfit_objects_are_refused_and_the_client_goes_on() -> Result<()> {
    let (Some(app), Some(other)) = (Application::new(), Application::new()) else { return Ok(()) };
    let client = app.client();
    let refuses = |result: Result<()>, cause: &str| {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    };
    let adopt = |buffer: &wgpu::Buffer, bytes| {
        interop::adopt_buffer::<u32>(&client, buffer, bytes).map(drop)
    };
    let good = app.buffer(&[1, 2], ALL);
    refuses(adopt(&good, 0..12), "0..12 are not within its 8 bytes");
    refuses(adopt(&good, 0..6), "whole number of elements");
    refuses(adopt(&good, 2..6), "multiple of 4");
    refuses(adopt(&app.buffer(&[1], Usages::UNIFORM), 0..4), "STORAGE");
    refuses(adopt(&other.buffer(&[1], ALL), 0..4), "Device");
    refuses(interop::adopt_tensor(&client, &good, 0, DType::U32, &[2], &[2]).map(drop), "0..12");
    refuses(interop::adopt(&app.device, &other.queue).map(drop), "another device");

    let sealed = interop::adopt_buffer::<u32>(&client, &app.buffer(&[1, 2], Usages::STORAGE), ..)?;
    refuses(client.download(&sealed).map(drop), "COPY_SRC");
    let output = client.zeros::<u32>(2)?;
    double(&client, sealed.binding(), output.binding())?;
    assert_eq!(client.download(&output)?, [2, 4]);
    Ok(())
}

#[test]
fn a_lost_device_gives_errors() -> Result<()> {
    for work_is_queued in [false, true] {
        let Some(app) = Application::new() else { return Ok(()) };
        let client = app.client();
        let (from, to) = (client.upload(&[1u32, 2])?, client.zeros::<u32>(2)?);
        double(&client, from.binding(), to.binding())?;
        if !work_is_queued {
            client.sync()?;
        }
        app.device.destroy();
        assert!(matches!(client.download(&to), Err(Error::DeviceLost(_))));
        assert!(matches!(double(&client, from.binding(), to.binding()), Err(Error::DeviceLost(_))));
        assert!(matches!(client.upload(&[0u8; 1 << 16]), Err(Error::DeviceLost(_))));
        assert!(matches!(client.sync(), Err(Error::DeviceLost(_))));
    }
    Ok(())
}

#[test]
fn work_that_wgpu_drops_is_never_taken_for_done() -> Result<()> {
    let Some(app) = Application::new() else { return Ok(()) };
    let (client, theirs) = (app.client(), app.buffer(&[1, 2], ALL));
    let (from, to) = (interop::adopt_buffer::<u32>(&client, &theirs, ..)?, client.zeros::<u32>(2)?);
    double(&client, from.binding(), to.binding())?;
    theirs.destroy();
    let error = client.download(&to).unwrap_err();
    assert!(matches!(&error, Error::DeviceLost(reason) if reason.contains("destroyed")), "{error}");
    Ok(())
}
