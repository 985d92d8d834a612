//! A CUDA stream.

use core::ffi::c_void;
use core::ptr::{from_ref, null_mut};
use std::sync::Arc;

use cubecl_runtime::backend::{Commands, Cubes, Dispatch, Event, Graph, Span, Stream, downcast};
use cubecl_runtime::{Error, Result};
use cudarc::driver::sys::{
    CUdeviceptr, CUlaunchAttribute, CUlaunchAttributeID, CUstream, CUstream_flags,
    CUstreamCaptureMode,
};
use smallvec::SmallVec;

use crate::context::{Context, Handle, call};
use crate::driver::{Driver, Status, Version};
use crate::resources::{CudaEvent, CudaGraph, CudaMemory, CudaModule};
use crate::tensor_map;

/// The first driver that can capture a dependent launch into a graph.
const DEPENDENT_LAUNCH_IN_GRAPHS: Version = Version { major: 12, minor: 3 };

pub(crate) struct CudaStream {
    context: Arc<Context>,
    pub raw: Handle<CUstream>,
    /// The stream as cudarc's, which frees it and can be handed out safely.
    pub owner: Option<Arc<cudarc::driver::CudaStream>>,
    /// Whether it is freed here: if not, that is up to `owner` or the application.
    is_ours: bool,
    /// Without this a dependent launch is an ordinary one, which waits for the previous kernel.
    may_overlap: bool,
    tensor_maps: tensor_map::Cache,
}

/// The generated code's `Report`.
#[repr(C)]
struct Report {
    words: CUdeviceptr,
    tag: [u32; 2],
}

impl CudaStream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let Some(owner) = &context.owner else { return Self::without_owner(context) };
        let mut made = None;
        context.run("cuStreamCreate", |_| match owner.new_stream() {
            Ok(stream) => {
                made = Some(stream);
                Status::SUCCESS
            }
            Err(error) => Status(error.0 as u32),
        })?;
        let raw = made.as_ref().map_or(null_mut(), |stream| stream.cu_stream());
        // SAFETY: it was just made in this context.
        Ok(unsafe { Self::adopt(context, raw, made) })
    }

    fn without_owner(context: &Arc<Context>) -> Result<Self> {
        let (mut raw, flags) = (null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the pointer is to a local, and the new stream lives until the result frees it.
        let mut stream = unsafe {
            call!(context, cuStreamCreate(&mut raw, flags))?;
            Self::adopt(context, raw, None)
        };
        stream.is_ours = true;
        Ok(stream)
    }

    /// # Safety
    /// `raw` is a stream of the context that lives as long as `owner`, or else as the result.
    pub unsafe fn adopt(
        context: &Arc<Context>,
        raw: CUstream,
        owner: Option<Arc<cudarc::driver::CudaStream>>,
    ) -> Self {
        let (context, tensor_maps) = (context.clone(), Default::default());
        Self { context, raw: Handle(raw), owner, is_ours: false, may_overlap: true, tensor_maps }
    }
}

#[inline]
pub(crate) fn address(span: Span<'_>) -> Result<CUdeviceptr> {
    Ok(downcast::<CudaMemory>(span.memory)?.address + span.offset)
}

/// The driver only reads through the pointers to a kernel's arguments.
fn argument<T>(value: &T) -> *mut c_void {
    from_ref(value).cast_mut().cast()
}

impl Stream for CudaStream {
    fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        let module = downcast::<CudaModule>(dispatch.module)?;
        let Cubes::Direct(cubes) = dispatch.cubes else {
            return Err(Error::Unsupported("CUDA takes a cube count only from the host".into()));
        };
        let mut buffers = SmallVec::<[CUdeviceptr; 32]>::new();
        for &span in dispatch.buffers {
            buffers.push(address(span)?);
        }
        let mut maps = SmallVec::<[_; 4]>::new();
        for recipe in &module.tensor_maps {
            maps.push(self.tensor_maps.get(&self.context, recipe, &buffers, dispatch.scalars)?);
        }
        let words = downcast::<CudaMemory>(dispatch.report)?.address;
        let report = Report { words, tag: dispatch.tag };
        // The driver copies as many bytes of each as the kernel declares: a scalar's low ones, and
        // nothing of a report that it does not take.
        let mut arguments = SmallVec::<[*mut c_void; 128]>::new();
        arguments.extend(buffers.iter().chain(dispatch.scalars).map(argument));
        arguments.extend(maps.iter().map(argument));
        arguments.push(argument(&report));
        let mut config = module.config(cubes, self.raw.0);
        // SAFETY: it is plain data, and zero is the id of an attribute that is ignored.
        let mut overlap: CUlaunchAttribute = unsafe { core::mem::zeroed() };
        if module.dependent_launch && self.may_overlap {
            overlap.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            overlap.value.programmaticStreamSerializationAllowed = 1;
            (config.attrs, config.numAttrs) = (&raw mut overlap, 1);
        }
        let (function, arguments) = (module.function.0, arguments.as_mut_ptr());
        // SAFETY: the runtime passes the kernel's own buffers and scalars, and keeps them alive.
        let launch = |driver: &Driver| unsafe {
            (driver.cuLaunchKernelEx)(&config, function, arguments, null_mut())
        };
        self.context.launch("cuLaunchKernelEx", launch).map_err(|error| match error {
            Error::Driver { message, .. } => Error::Launch { kernel: module.name.clone(), message },
            _ => error,
        })
    }

    fn write(&mut self, to: Span<'_>, data: &[u8]) -> Result<()> {
        let must_wait = self.context.reads_host_in_place()
            || self.context.knows(data.as_ptr() as CUdeviceptr)?;
        // SAFETY: the driver stages what the card cannot read in place, and the rest is waited for.
        unsafe {
            self.write_pinned(Span { len: to.len.min(data.len() as u64), ..to }, data.as_ptr())?;
            if must_wait { call!(self.context, cuStreamSynchronize(self.raw.0)) } else { Ok(()) }
        }
    }

    unsafe fn write_pinned(&mut self, to: Span<'_>, from: *const u8) -> Result<()> {
        let (to, bytes) = (address(to)?, to.len as usize);
        // SAFETY: the span is in bounds, and the caller vouches for the host's side.
        unsafe { call!(self.context, cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, self.raw.0)) }
    }

    unsafe fn read_pinned(&mut self, from: Span<'_>, to: *mut u8) -> Result<()> {
        let (from, bytes) = (address(from)?, from.len as usize);
        // SAFETY: the span is in bounds, and the caller vouches for the host's side.
        unsafe { call!(self.context, cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, self.raw.0)) }
    }

    fn copy(&mut self, from: Span<'_>, to: Span<'_>) -> Result<()> {
        let (from, to, bytes) = (address(from)?, address(to)?, to.len as usize);
        // SAFETY: both spans are in bounds.
        unsafe { call!(self.context, cuMemcpyDtoDAsync_v2(to, from, bytes, self.raw.0)) }
    }

    fn zero(&mut self, span: Span<'_>) -> Result<()> {
        let (to, bytes) = (address(span)?, span.len as usize);
        // SAFETY: the span is in bounds.
        unsafe { call!(self.context, cuMemsetD8Async(to, 0, bytes, self.raw.0)) }
    }

    fn record_event(&mut self, timed: bool) -> Result<Box<dyn Event>> {
        // SAFETY: the stream is alive and belongs to the context.
        Ok(Box::new(unsafe { CudaEvent::record(&self.context, self.raw.0, timed)? }))
    }

    fn wait_for(&mut self, event: &dyn Event) -> Result<()> {
        let event = downcast::<CudaEvent>(event)?;
        // SAFETY: the stream and the event are alive.
        unsafe { call!(self.context, cuStreamWaitEvent(self.raw.0, event.raw.0, 0)) }
    }

    fn capture(&mut self, commands: &mut Commands<'_>) -> Result<Option<Box<dyn Graph>>> {
        // A stream of its own leaves this one usable, even if it is the application's default
        // stream. The relaxed mode lets other threads go on allocating.
        let (context, mut recorder) = (&self.context, Self::without_owner(&self.context)?);
        recorder.may_overlap = context.driver.version >= DEPENDENT_LAUNCH_IN_GRAPHS;
        // A launch that failed for want of a current context would invalidate the capture.
        let (_current, _capturing) = (context.enter()?, context.capturing());
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is alive.
        unsafe { call!(context, cuStreamBeginCapture_v2(recorder.raw.0, mode))? };
        let recorded = commands(&mut recorder);
        let (mut graph, mut executable) = (null_mut(), null_mut());
        // SAFETY: the graph is used only if the driver gave one, and the executable is a copy.
        unsafe {
            let ended = call!(context, cuStreamEndCapture(recorder.raw.0, &mut graph));
            let instantiated = recorded.and(ended).and_then(|()| {
                call!(context, cuGraphInstantiateWithFlags(&mut executable, graph, 0))
            });
            if !graph.is_null() {
                context.release(|driver| (driver.cuGraphDestroy)(graph));
            }
            instantiated?;
        }
        Ok(Some(Box::new(CudaGraph { context: context.clone(), raw: Handle(executable) })))
    }

    fn replay(&mut self, graph: &dyn Graph) -> Result<()> {
        let graph = downcast::<CudaGraph>(graph)?;
        // SAFETY: the runtime keeps alive what the graph's commands use.
        let launch = |driver: &Driver| unsafe { (driver.cuGraphLaunch)(graph.raw.0, self.raw.0) };
        self.context.launch("cuGraphLaunch", launch)
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.take() {
            self.context.drop_inside(owner);
        } else if self.is_ours {
            // SAFETY: nothing else frees it.
            self.context.release(|driver| unsafe { (driver.cuStreamDestroy_v2)(self.raw.0) });
        }
    }
}
