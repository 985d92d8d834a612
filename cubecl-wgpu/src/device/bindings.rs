//! Bind groups, which cost more to make than a launch does.
//!
//! A binding covers as much of its buffer as it can, and the shader is told where the argument
//! starts. So all the views of a buffer share one bind group.

use std::sync::Mutex;

use cubecl_runtime::backend::{Dispatch, Span, downcast};
use cubecl_runtime::{Error, Result};
use hashbrown::HashMap;

use super::module::Program;
use super::{Allocation, Context, lock};

/// The cache is emptied when it has this many entries.
const CAPACITY: usize = 1024;

/// The key is the id of a program and of a report buffer, then the id and start of each binding.
#[derive(Default)]
pub(super) struct Bindings(Mutex<HashMap<Box<[u64]>, Bound>>);

struct Bound {
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
}

impl Bindings {
    fn insert(&self, key: &[u64], bound: Bound) {
        let mut cache = lock(&self.0);
        if cache.len() >= CAPACITY {
            cache.clear();
        }
        cache.insert(key.into(), bound);
    }

    /// Lets go of what keeps a program or an allocation alive.
    pub fn forget(&self, id: u64) {
        lock(&self.0).retain(|key, _| !key.contains(&id));
    }
}

/// The arguments of a launch as bindings. It is kept between launches for its vectors.
#[derive(Default)]
pub(super) struct Binder {
    key: Vec<u64>,
    /// The key of what the open pass has bound.
    bound: Vec<u64>,
    /// Where each argument starts within its binding, in bytes.
    pub offsets: Vec<u64>,
}

impl Binder {
    pub fn prepare(
        &mut self,
        context: &Context,
        program: &Program,
        dispatch: &Dispatch,
    ) -> Result<()> {
        self.key.clear();
        self.offsets.clear();
        self.key.extend([program.id, downcast::<Allocation>(dispatch.report)?.id]);
        for binding in &program.shader.interface.buffers {
            let span = &dispatch.buffers[binding.argument];
            let start = window_start(context, span)?;
            self.key.extend([Allocation::of(span)?.id, start]);
            self.offsets.push(if span.len == 0 { 0 } else { span.offset - start });
        }
        Ok(())
    }

    pub fn start_pass(&mut self) {
        self.bound.clear();
    }

    /// Sets the pipeline and bind group of the prepared launch, unless the pass has them.
    pub fn bind(
        &mut self,
        context: &Context,
        program: &Program,
        dispatch: &Dispatch,
        pass: &mut wgpu::ComputePass,
    ) -> Result<()> {
        if self.key == self.bound {
            return Ok(());
        }
        let mut set = |bound: &Bound| {
            pass.set_pipeline(&bound.pipeline);
            pass.set_bind_group(0, &bound.group, &[]);
        };
        let is_cached = lock(&context.bindings.0).get(&self.key[..]).map(&mut set).is_some();
        if !is_cached {
            let bound = create(context, program, dispatch)?;
            set(&bound);
            context.bindings.insert(&self.key, bound);
        }
        core::mem::swap(&mut self.key, &mut self.bound);
        Ok(())
    }
}

/// Where the binding for a span starts in its buffer.
fn window_start(context: &Context, span: &Span) -> Result<u64> {
    let limit = context.info.limits.max_binding_bytes;
    let end = span.offset + span.len;
    if end <= limit || span.len == 0 {
        return Ok(0);
    }
    let alignment = u64::from(context.limits.min_storage_buffer_offset_alignment).max(16);
    let start = span.offset / alignment * alignment;
    if end - start <= limit {
        return Ok(start);
    }
    Err(Error::LimitExceeded {
        what: format!("an argument's size in bytes, from the multiple of {alignment} before it,"),
        requested: end - start,
        limit,
        remedy: "align its start, or pass it in parts",
    })
}

fn create(context: &Context, program: &Program, dispatch: &Dispatch) -> Result<Bound> {
    let interface = &program.shader.interface;
    let mut slots = Vec::new();
    for binding in &interface.buffers {
        let span = &dispatch.buffers[binding.argument];
        slots.push((Allocation::of(span)?, window_start(context, span)?, binding.writable));
    }
    let is_written = |allocation: &Allocation| {
        slots.iter().any(|&(other, _, writable)| writable && other.buffer == allocation.buffer)
    };
    let pipeline = program.pipeline(slots.iter().map(|slot| is_written(slot.0)).collect())?;
    slots.extend(interface.reports.then_some((downcast(dispatch.report)?, 0, true)));

    let ranges = slots.into_iter().map(|(allocation, offset, _)| {
        let size = (allocation.size - offset).min(context.info.limits.max_binding_bytes) / 4 * 4;
        (&allocation.buffer, offset, size)
    });
    let ranges = ranges.chain(program.table.iter().map(|table| (table, 0, table.size())));
    let group = context.capture(
        || group(&context.device, &pipeline.bindings, ranges),
        |error| Error::Launch { kernel: program.name.clone(), message: error.to_string() },
    )?;
    Ok(Bound { pipeline: pipeline.compute, group })
}

/// Binds ranges of buffers in order, each given by its offset and size.
pub(super) fn group<'a>(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    ranges: impl IntoIterator<Item = (&'a wgpu::Buffer, u64, u64)>,
) -> wgpu::BindGroup {
    let entries = (0..).zip(ranges).map(|(binding, (buffer, offset, size))| {
        let range = wgpu::BufferBinding { buffer, offset, size: size.try_into().ok() };
        wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) }
    });
    let entries = &Vec::from_iter(entries);
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
}

/// A layout of buffers, each with its least size. With that given, a binding that is too small fails
/// its own launch and not the batch.
pub(super) fn layout(
    device: &wgpu::Device,
    slots: impl IntoIterator<Item = (wgpu::BufferBindingType, u64)>,
) -> wgpu::BindGroupLayout {
    let entries = (0..).zip(slots).map(|(binding, (ty, least_size))| {
        let has_dynamic_offset = ty == wgpu::BufferBindingType::Uniform;
        let min_binding_size = least_size.try_into().ok();
        let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size };
        let visibility = wgpu::ShaderStages::COMPUTE;
        wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None }
    });
    let entries = &Vec::from_iter(entries);
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
}
