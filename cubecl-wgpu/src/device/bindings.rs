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

#[derive(Clone)]
pub(super) struct Bound {
    pub pipeline: wgpu::ComputePipeline,
    pub group: wgpu::BindGroup,
}

impl Bindings {
    /// Lets go of what keeps a program or an allocation alive.
    pub fn forget(&self, id: u64) {
        lock(&self.0).retain(|key, _| !key.contains(&id));
    }
}

/// The arguments of a launch as bindings. It is kept between launches for its vectors.
#[derive(Default)]
pub(super) struct Binder {
    key: Vec<u64>,
    /// Where each argument starts within its binding, in bytes.
    pub offsets: Vec<u64>,
}

impl Binder {
    pub fn bind(
        &mut self,
        context: &Context,
        program: &Program,
        dispatch: &Dispatch,
    ) -> Result<Bound> {
        let report: &Allocation = downcast(dispatch.report)?;
        self.key.clear();
        self.offsets.clear();
        self.key.extend([program.id, report.id]);
        for binding in &program.shader.interface.buffers {
            let span = &dispatch.buffers[binding.argument];
            let allocation = Allocation::of(span)?;
            let start = window_start(context, span)?;
            self.key.extend([allocation.id, start]);
            self.offsets.push(if span.len == 0 { 0 } else { span.offset - start });
        }
        if let Some(bound) = lock(&context.bindings.0).get(&self.key[..]) {
            return Ok(bound.clone());
        }
        let bound = create(context, program, dispatch, report)?;
        let mut cache = lock(&context.bindings.0);
        if cache.len() >= CAPACITY {
            cache.clear();
        }
        cache.insert(self.key[..].into(), bound.clone());
        Ok(bound)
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

fn create(
    context: &Context,
    program: &Program,
    dispatch: &Dispatch,
    report: &Allocation,
) -> Result<Bound> {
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
    slots.extend(interface.reports.then_some((report, 0, true)));

    let mut entries = Vec::new();
    for (binding, (allocation, offset, _)) in (0..).zip(slots) {
        let size = (allocation.size - offset).min(context.info.limits.max_binding_bytes) / 4 * 4;
        let range =
            wgpu::BufferBinding { buffer: &allocation.buffer, offset, size: size.try_into().ok() };
        entries
            .push(wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) });
    }
    let descriptor =
        wgpu::BindGroupDescriptor { label: None, layout: &pipeline.bindings, entries: &entries };
    let group = context.capture(
        || context.device.create_bind_group(&descriptor),
        |error| Error::Launch { kernel: program.name.clone(), message: error.to_string() },
    )?;
    Ok(Bound { pipeline: pipeline.compute, group })
}

/// With its least size given, a binding that is too small fails its own launch and not the batch.
pub(super) fn layout_entry(
    binding: u32,
    ty: wgpu::BufferBindingType,
    least_size: u64,
) -> wgpu::BindGroupLayoutEntry {
    let has_dynamic_offset = ty == wgpu::BufferBindingType::Uniform;
    let min_binding_size = least_size.try_into().ok();
    let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size };
    wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
}
