//! cuBLAS on the client's own stream and memory, to take turns with.

use std::ffi::{c_int, c_longlong, c_void};
use std::ptr::null_mut;

use cubecl::cuda::cudarc::driver::{CudaGraph, sys};
use cubecl::cuda::raw;
use cubecl::{Buffer, ComputeClient, DType, TensorHandle};
use libloading::Library;

use crate::harness::Result;

type Handle = *mut c_void;

/// `cublasGemmStridedBatchedEx`. Each matrix is an address, a type, a pitch and a batch stride.
#[rustfmt::skip]
type Gemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int, *const f32,
    u64, c_int, c_int, c_longlong, u64, c_int, c_int, c_longlong, *const f32,
    u64, c_int, c_int, c_longlong, c_int, c_int, c_int,
) -> c_int;

pub struct Cublas {
    client: ComputeClient,
    handle: Handle,
    gemm: Gemm,
    _workspace: Buffer<u8>,
}

fn succeed(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("cuBLAS gave status {status}").into()) }
}

/// A `[batch, rows, columns]` tensor as cuBLAS takes its transpose.
pub struct Matrices {
    is_transposed: c_int,
    address: u64,
    dtype: c_int,
    pitch: c_int,
    batch_stride: c_longlong,
}

impl Cublas {
    pub fn open(client: &ComputeClient) -> Result<Self> {
        let stream = raw::stream(client)?;
        cubecl::cuda::context(client)?.bind_to_thread()?;
        // As much as PyTorch gives it on Hopper.
        let workspace = client.empty::<u8>(32 << 20)?;
        let address = raw::with_address(client, &workspace, |address, _| address)?;
        // SAFETY: the signatures are those of `cublas_api.h`. The library is never unloaded, and
        // the stream and the workspace live as long as `self`.
        unsafe {
            let library =
                Library::new("libcublas.so.13").or_else(|_| Library::new("libcublas.so.12"))?;
            let library = Box::leak(Box::new(library));
            let create =
                library.get::<unsafe extern "C" fn(*mut Handle) -> c_int>("cublasCreate_v2")?;
            let set_stream = library
                .get::<unsafe extern "C" fn(Handle, Handle) -> c_int>("cublasSetStream_v2")?;
            let set_workspace = library.get::<unsafe extern "C" fn(Handle, u64, usize) -> c_int>(
                "cublasSetWorkspace_v2",
            )?;
            let mut handle = null_mut();
            succeed(create(&mut handle))?;
            succeed(set_stream(handle, stream))?;
            succeed(set_workspace(handle, address, workspace.len()))?;
            let gemm = *library.get::<Gemm>("cublasGemmStridedBatchedEx")?;
            Ok(Self { client: client.clone(), handle, gemm, _workspace: workspace })
        }
    }

    /// One of the last two strides must be 1.
    pub fn describe(&self, tensor: &TensorHandle) -> Result<Matrices> {
        let words = tensor.flat_extent().reinterpret(tensor.dtype().to_unsigned())?;
        let (dtype, address) = match tensor.dtype() {
            DType::F32 => {
                (0, raw::with_address(&self.client, words.as_slice::<u32>()?, |it, _| it)?)
            }
            half => (
                if half == DType::F16 { 2 } else { 14 },
                raw::with_address(&self.client, words.as_slice::<u16>()?, |it, _| it)?,
            ),
        };
        let strides = tensor.strides();
        Ok(Matrices {
            is_transposed: (strides[2] != 1).into(),
            address,
            dtype,
            pitch: strides[1].max(strides[2]).try_into()?,
            batch_stride: strides[0].try_into()?,
        })
    }

    /// Queues `out = a × b`, with sums in `f32`.
    ///
    /// # Safety
    ///
    /// The tensors must have these sizes, and outlive the work. The output must be row-major.
    pub unsafe fn multiply(
        &self,
        [batch, m, n, k]: [usize; 4],
        [a, b, out]: &[Matrices; 3],
        tf32: bool,
    ) -> Result<()> {
        let compute = if tf32 { 77 } else { 68 };
        // SAFETY: the caller vouches for the memory. cuBLAS is column-major, so it gets `bᵀ × aᵀ`.
        #[rustfmt::skip]
        let status = unsafe {
            (self.gemm)(
                self.handle, b.is_transposed, a.is_transposed, n as _, m as _, k as _, &1.0,
                b.address, b.dtype, b.pitch, b.batch_stride,
                a.address, a.dtype, a.pitch, a.batch_stride, &0.0,
                out.address, out.dtype, out.pitch, out.batch_stride, batch as _, compute, -1,
            )
        };
        succeed(status)
    }

    /// A graph of what `work` queues.
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
        let stream = cubecl::cuda::stream(&self.client)?;
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let outcome = work();
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let graph = stream.end_capture(flags)?;
        outcome?;
        Ok(graph.ok_or("cuBLAS queued nothing")?)
    }
}
