//! Collects commands into batches, and submits a batch at each event.
//!
//! The streams of a device share its one queue, which runs submissions in order.

use core::any::Any;
use std::sync::Arc;

use cubecl_runtime::backend::{Cubes, Dispatch, Event, Readback, Span, Stream, downcast};
use cubecl_runtime::{Error, Result};
use wgpu::{BufferUsages, CommandEncoder, ComputePass};

use super::bindings::Binder;
use super::event::{Clock, Submission};
use super::module::Program;
use super::params::{self, Uniforms};
use super::staging::{Download, Uploads};
use super::{Allocation, Context};

/// A batch is submitted once it uploads this much, so that the device copies while the host stages.
const UPLOAD_BATCH_BYTES: u64 = 1 << 20;

pub(super) struct Commands {
    context: Arc<Context>,
    batches: Batches,
    /// The submission that the latest batch is part of.
    submitted: u64,
    binder: Binder,
    params: Vec<[u8; 4]>,
    uniforms: Option<Uniforms>,
    uploads: Uploads,
}

#[derive(Default)]
struct Batches {
    current: Option<Batch>,
    clock: Clock,
}

impl Batches {
    fn open(&mut self, context: &Arc<Context>) -> Result<&mut Batch> {
        context.check()?;
        match &mut self.current {
            Some(batch) => Ok(batch),
            none => {
                let create = || context.device.create_command_encoder(&Default::default());
                let mut encoder = context.call("starting a batch", create)?;
                self.clock.start_batch(context, &mut encoder)?;
                Ok(none.insert(Batch { pass: None, encoder }))
            }
        }
    }
}

/// wgpu holds back the errors of its commands until it is submitted.
struct Batch {
    /// Consecutive launches share a pass.
    pass: Option<ComputePass<'static>>,
    encoder: CommandEncoder,
}

impl Batch {
    fn encoder(&mut self) -> &mut CommandEncoder {
        self.pass = None;
        &mut self.encoder
    }
}

impl Commands {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            batches: Batches::default(),
            submitted: 0,
            binder: Binder::default(),
            params: Vec::new(),
            uniforms: None,
            uploads: Uploads::default(),
        }
    }

    fn encoder(&mut self) -> Result<&mut CommandEncoder> {
        self.batches.open(&self.context).map(Batch::encoder)
    }

    fn submit(&mut self) -> Result<()> {
        let context = &*self.context;
        let Some(mut batch) = self.batches.current.take() else { return context.check() };
        let submit = || {
            self.batches.clock.end_batch(batch.encoder());
            self.uploads.send(context, batch.encoder());
            self.uniforms.iter_mut().for_each(|uniforms| uniforms.send(&context.queue));
            context.queue.submit([batch.encoder.finish()]);
            context.latest_submission()
        };
        // The batch's commands were accepted and will never run, so nothing later can be trusted.
        self.submitted =
            context.call("submitting a batch", submit).map_err(|error| match error {
                Error::DeviceLost(_) => error,
                _ => context.lose(format_args!("wgpu refused a batch of commands: {error}")),
            })?;
        Ok(())
    }

    fn submit_large_upload(&mut self) -> Result<()> {
        if self.uploads.bytes() >= UPLOAD_BATCH_BYTES { self.submit() } else { Ok(()) }
    }

    /// Puts the parameters in the uniform buffer, and gives its group and their offset.
    fn push_uniforms(&mut self) -> Result<(wgpu::BindGroup, u32)> {
        if self.uniforms.as_ref().is_some_and(Uniforms::is_full) {
            self.submit()?;
        }
        self.batches.open(&self.context)?;
        let uniforms = match &mut self.uniforms {
            Some(uniforms) => uniforms,
            none => none.insert(Uniforms::new(&self.context)?),
        };
        Ok((uniforms.group.clone(), uniforms.push(self.params.as_flattened())))
    }
}

impl Stream for Commands {
    fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        let program: &Program = downcast(dispatch.module)?;
        let interface = &program.shader.interface;
        self.binder.prepare(&self.context, program, dispatch)?;
        params::encode(&mut self.params, interface, dispatch, &self.binder.offsets);
        let uniforms = (!interface.uses_immediates).then(|| self.push_uniforms()).transpose()?;
        let Batch { pass, encoder } = self.batches.open(&self.context)?;
        let pass = pass.get_or_insert_with(|| {
            self.binder.start_pass();
            encoder.begin_compute_pass(&Default::default()).forget_lifetime()
        });
        self.binder.bind(&self.context, program, dispatch, pass)?;
        match uniforms {
            Some((group, offset)) => pass.set_bind_group(1, &group, &[offset]),
            None => pass.set_immediates(0, self.params.as_flattened()),
        }
        match &dispatch.cubes {
            &Cubes::Direct([x, y, z]) => pass.dispatch_workgroups(x, y, z),
            Cubes::Indirect(count) => {
                let buffer = Allocation::usable(count, BufferUsages::INDIRECT)?;
                pass.dispatch_workgroups_indirect(buffer, count.offset);
            }
        }
        Ok(())
    }

    fn write(&mut self, to: Span<'_>, data: &[u8]) -> Result<()> {
        let target = Allocation::usable(&to, BufferUsages::COPY_DST)?;
        let encoder = self.batches.open(&self.context)?.encoder();
        let (staged, offset) = self.uploads.stage(&self.context, data)?;
        encoder.copy_buffer_to_buffer(staged, offset, target, to.offset, to.len);
        self.submit_large_upload()
    }

    fn write_staged(&mut self, to: Span<'_>, staged: Box<dyn Any>) -> Result<()> {
        let target = Allocation::usable(&to, BufferUsages::COPY_DST)?;
        let staged: &wgpu::Buffer = downcast(&*staged)?;
        self.encoder()?.copy_buffer_to_buffer(staged, 0, target, to.offset, to.len);
        self.uploads.add(staged.clone());
        self.submit_large_upload()
    }

    fn read(&mut self, from: Span<'_>) -> Result<Box<dyn Readback>> {
        let source = Allocation::usable(&from, BufferUsages::COPY_SRC)?;
        let download = Download::new(&self.context, from.len)?;
        download.queue(self.encoder()?, source, from.offset);
        Ok(Box::new(download))
    }

    fn copy(&mut self, from: Span<'_>, to: Span<'_>) -> Result<()> {
        let source = Allocation::usable(&from, BufferUsages::COPY_SRC)?;
        let target = Allocation::usable(&to, BufferUsages::COPY_DST)?;
        if source == target {
            return Err(Error::invalid_argument(
                "to",
                "wgpu cannot copy within one `wgpu::Buffer`",
            ));
        }
        self.encoder()?.copy_buffer_to_buffer(source, from.offset, target, to.offset, to.len);
        Ok(())
    }

    fn zero(&mut self, span: Span<'_>) -> Result<()> {
        let target = Allocation::usable(&span, BufferUsages::COPY_DST)?;
        self.encoder()?.clear_buffer(target, span.offset, Some(span.len));
        Ok(())
    }

    fn record_event(&mut self, timed: bool) -> Result<Box<dyn Event>> {
        let timed =
            timed && self.context.device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        let mut times = None;
        if timed {
            self.batches.open(&self.context)?;
            times = Some(self.batches.clock.mark(&self.context)?);
        }
        self.submit()?;
        Ok(Box::new(Submission { context: self.context.clone(), index: self.submitted, times }))
    }

    fn wait_for(&mut self, _event: &dyn Event) -> Result<()> {
        self.context.check()
    }
}
