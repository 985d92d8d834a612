//! A loaded kernel and its pipelines.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use cubecl_ir::{Message, ValidKernel};
use cubecl_runtime::backend::Module;
use cubecl_runtime::{Error, Result};
use wgpu::util::{BufferInitDescriptor, DeviceExt};

use super::{Context, bindings, lock, params};
use crate::compile;
use crate::wgsl::{self, Shader};

pub(super) struct Program {
    pub id: u64,
    pub name: String,
    pub shader: Shader,
    /// What [`Interface::table`](wgsl::Interface::table) holds, if anything.
    pub table: Option<wgpu::Buffer>,
    /// wgpu refuses one buffer bound both read-only and writable, even in disjoint ranges. Such a
    /// launch gets a pipeline in which more bindings are writable. The key says which are.
    pipelines: Mutex<Vec<(Vec<bool>, Pipeline)>>,
    context: Arc<Context>,
}

#[derive(Clone)]
pub(super) struct Pipeline {
    pub compute: wgpu::ComputePipeline,
    pub bindings: wgpu::BindGroupLayout,
}

impl Module for Program {
    fn added_messages(&self) -> &[Message] {
        &self.shader.added_messages
    }
}

impl Program {
    pub fn new(context: &Arc<Context>, kernel: &ValidKernel) -> Result<Self> {
        context.check()?;
        let name = kernel.name.clone();
        let shader = compile::on_large_stack(&name, || wgsl::generate(kernel, &context.abilities))?;
        let shared_limit = context.limits.max_compute_workgroup_storage_size.into();
        let sizes = [
            (
                "shared memory, with each array rounded up to 16 bytes,",
                [shader.shared_bytes, shared_limit],
                "use fewer or smaller shared arrays",
            ),
            (
                "scalar arguments",
                [4 * shader.interface.params.len() as u64, params::MAX_BYTES],
                "pass them in a buffer",
            ),
        ];
        if let Some((what, [requested, limit], remedy)) =
            sizes.into_iter().find(|(_, [requested, limit], _)| requested > limit)
        {
            let what = format!("the size in bytes of the {what} of kernel `{name}`");
            return Err(Error::LimitExceeded { what, requested, limit, remedy });
        }
        let (contents, usage) = (&*shader.interface.table, wgpu::BufferUsages::STORAGE);
        let upload = || {
            let descriptor = BufferInitDescriptor { label: Some(&name), contents, usage };
            context.device.create_buffer_init(&descriptor)
        };
        let upload = || context.capture(upload, |error| compile::failure(&name, error));
        let table = (!contents.is_empty()).then(upload).transpose()?;
        let (id, context) = (context.new_id(), context.clone());
        let program = Self { id, name, shader, table, pipelines: Mutex::default(), context };
        let declared = program.shader.interface.buffers.iter().map(|buffer| buffer.writable);
        program.pipeline(declared.collect())?;
        Ok(program)
    }

    /// The pipeline in which these bindings are writable.
    pub fn pipeline(&self, writable: Vec<bool>) -> Result<Pipeline> {
        let mut pipelines = lock(&self.pipelines);
        if let Some((_, pipeline)) = pipelines.iter().find(|(known, _)| *known == writable) {
            return Ok(pipeline.clone());
        }
        let pipeline = compile::on_large_stack(&self.name, || self.compile(&writable))?;
        pipelines.push((writable, pipeline.clone()));
        Ok(pipeline)
    }

    fn compile(&self, writable: &[bool]) -> Result<Pipeline> {
        let (name, source) = (&self.name, &self.shader.source);
        let mut module = compile::parse(name, source)?;
        let in_step = self.context.abilities.planes_run_in_step;
        compile::adapt_plane_barriers(&mut module, self.context.backend, in_step);
        for (_, global) in module.global_variables.iter_mut() {
            if let (naga::AddressSpace::Storage { access }, Some(at)) =
                (&mut global.space, &global.binding)
                && writable.get(at.binding as usize) == Some(&true)
            {
                *access |= naga::StorageAccess::STORE;
            }
        }
        let explain = |error| match compile::validate(name, source) {
            Err(detailed) => detailed,
            Ok(()) => compile::failure(name, error),
        };
        self.context.capture(|| self.create(module, writable), explain)
    }

    fn create(&self, module: naga::Module, writable: &[bool]) -> Pipeline {
        let (device, interface) = (&self.context.device, &self.shader.interface);
        let label = Some(&*self.name);
        let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
        // Division stays checked, as the IR lets a kernel divide by zero and discard the result.
        let checks = wgpu::ShaderRuntimeChecks {
            bounds_checks: false,
            force_loop_bounding: false,
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        // SAFETY: the IR has a check before each access that could be out of bounds, unless the
        // caller of an unsafe launch vouched for it, and a unit that fails one makes no further
        // access. A loop that is not known to end has a side effect, so no compiler assumes that it does.
        let module = unsafe {
            device.create_shader_module_trusted(
                wgpu::ShaderModuleDescriptor { label, source },
                checks,
            )
        };

        let cells = interface.buffers.iter().map(|buffer| buffer.cell_bytes);
        let slots =
            writable.iter().copied().zip(cells).chain(interface.reports.then_some((true, 4)));
        let slots = slots.chain(self.table.as_ref().map(|_| (false, 4)));
        let storage = |(writable, cell_bytes): (bool, u32)| {
            (wgpu::BufferBindingType::Storage { read_only: !writable }, cell_bytes.into())
        };
        let bindings = bindings::layout(device, slots.map(storage));
        let uniforms = (!interface.uses_immediates).then(|| params::layout(device));
        let groups = [Some(&bindings), uniforms.as_ref()];
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &groups[..1 + usize::from(uniforms.is_some())],
            immediate_size: if uniforms.is_some() { 0 } else { 4 * interface.params.len() as u32 },
        });
        let compute = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        Pipeline { compute, bindings }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.context.bindings.forget(self.id);
    }
}
