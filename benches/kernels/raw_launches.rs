//! Launches without CubeCL, to take turns with.

use std::time::Duration;

use cubecl::ComputeClient;

use crate::harness::Result;

pub trait Launches {
    /// The host's time to hand a batch to the device. It then waits for the batch.
    fn time_batch(&mut self) -> Result<Duration>;

    /// Checks what the batches did, and gives their name.
    fn finish(self: Box<Self>) -> Result<&'static str>;
}

/// Batches of `count` launches on the client's device, if it has a driver to compare with.
#[allow(unused_variables)]
pub fn open(client: &ComputeClient, count: usize) -> Result<Option<Box<dyn Launches>>> {
    #[cfg(feature = "cuda")]
    if let Ok(stream) = cubecl::cuda::stream(client) {
        return Ok(Some(Box::new(on_cuda::Empty::new(stream, count)?)));
    }
    #[cfg(feature = "wgpu")]
    if cubecl::wgpu::device(client).is_ok_and(|device| device.limits().max_immediate_size > 0) {
        return Ok(Some(Box::new(on_wgpu::Counting::new(client, count)?)));
    }
    Ok(None)
}

#[cfg(feature = "cuda")]
mod on_cuda {
    use std::ptr::null_mut;
    use std::sync::Arc;
    use std::time::{Duration, Instant};

    use cubecl::cuda::cudarc::driver::{CudaStream, sys};

    use super::{Launches, Result};

    /// `cuLaunchKernel` on a kernel with no parameters and no code.
    pub struct Empty {
        stream: Arc<CudaStream>,
        kernel: sys::CUfunction,
        count: usize,
    }

    impl Empty {
        pub fn new(stream: Arc<CudaStream>, count: usize) -> Result<Self> {
            let ptx = c".version 8.0\n.target sm_50\n.address_size 64\n.visible .entry empty() { ret; }\n";
            let (mut module, mut kernel) = (null_mut(), null_mut());
            stream.context().bind_to_thread()?;
            // SAFETY: both strings end in a zero. The module is never unloaded.
            unsafe {
                sys::cuModuleLoadData(&mut module, ptx.as_ptr().cast()).result()?;
                sys::cuModuleGetFunction(&mut kernel, module, c"empty".as_ptr()).result()?;
            }
            Ok(Self { stream, kernel, count })
        }
    }

    impl Launches for Empty {
        fn time_batch(&mut self) -> Result<Duration> {
            let (stream, none, start) = (self.stream.cu_stream(), null_mut(), Instant::now());
            for _ in 0..self.count {
                // SAFETY: the kernel takes no arguments, and is of the stream's context.
                unsafe {
                    sys::cuLaunchKernel(self.kernel, 1, 1, 1, 1, 1, 1, 0, stream, none, none)
                }
                .result()?;
            }
            let time = start.elapsed();
            self.stream.synchronize()?;
            Ok(time)
        }

        fn finish(self: Box<Self>) -> Result<&'static str> {
            Ok("cuLaunchKernel")
        }
    }
}

#[cfg(feature = "wgpu")]
mod on_wgpu {
    use std::time::{Duration, Instant};

    use cubecl::wgpu::wgpu;
    use cubecl::{Buffer, ComputeClient};

    use super::{Launches, Result};
    use crate::harness::ensure;

    const SOURCE: &str = "@group(0) @binding(0) var<storage, read_write> counter: array<u32>;
                          var<immediate> step: u32;
                          @compute @workgroup_size(1) fn main() { counter[0] += step; }";

    /// A kernel that counts, with a pipeline and a bind group that were made beforehand.
    pub struct Counting {
        client: ComputeClient,
        counter: Buffer<u32>,
        pipeline: wgpu::ComputePipeline,
        group: wgpu::BindGroup,
        count: usize,
        launched: usize,
    }

    impl Counting {
        pub fn new(client: &ComputeClient, count: usize) -> Result<Self> {
            let (device, mut counter) = (cubecl::wgpu::device(client)?, client.zeros(1)?);
            let buffer = cubecl::wgpu::export_buffer_mut(client, &mut counter)?.buffer;
            let source = wgpu::ShaderSource::Wgsl(SOURCE.into());
            let module =
                device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            });
            let resource = buffer.as_entire_binding();
            let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &pipeline.get_bind_group_layout(0),
                entries: &[wgpu::BindGroupEntry { binding: 0, resource }],
            });
            Ok(Self { client: client.clone(), counter, pipeline, group, count, launched: 0 })
        }
    }

    impl Launches for Counting {
        fn time_batch(&mut self) -> Result<Duration> {
            let device = cubecl::wgpu::device(&self.client)?;
            let (queue, start) = (cubecl::wgpu::queue(&self.client)?, Instant::now());
            let mut encoder = device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for _ in 0..self.count {
                pass.set_pipeline(&self.pipeline);
                pass.set_bind_group(0, &self.group, &[]);
                pass.set_immediates(0, &1u32.to_le_bytes());
                pass.dispatch_workgroups(1, 1, 1);
            }
            drop(pass);
            queue.submit([encoder.finish()]);
            let time = start.elapsed();
            device.poll(wgpu::PollType::wait_indefinitely())?;
            self.launched += self.count;
            Ok(time)
        }

        fn finish(self: Box<Self>) -> Result<&'static str> {
            let counted = self.client.download(&self.counter)?[0] as usize;
            ensure(counted == self.launched, format_args!("{counted} raw launches ran"))?;
            Ok("hand-written wgpu")
        }
    }
}
