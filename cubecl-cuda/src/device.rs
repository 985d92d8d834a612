//! Finds and opens cards.

use core::ffi::CStr;
use std::sync::Arc;

use cubecl_ir::ValidKernel;
use cubecl_runtime::backend::{Addressing, Backend, Memory, Module, Pinned, Stream, Target};
use cubecl_runtime::{DeviceInfo, Error, Result};
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{CudaContext, sys};

use crate::context::Context;
use crate::driver::{self, check};
use crate::resources::{CudaMemory, CudaModule, CudaPinned};
use crate::stream::CudaStream;
use crate::target::{CudaTarget, OLDEST_ARCHITECTURE, describe};

/// The cards that can be used, in the driver's order, which puts the fastest first. Their ids hold
/// the driver's numbers. If there are none, the error says why.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    let (usable, unusable): (Vec<_>, Vec<_>) = (0..count()?).map(examine).partition(Result::is_ok);
    let cards = if usable.is_empty() { unusable } else { usable };
    cards.into_iter().map(|card| Ok(card?.info().clone())).collect()
}

/// Opens the card that the driver gives this number, in its primary context: the one that the CUDA
/// runtime and cudarc use too.
pub fn open(index: usize) -> Result<Arc<dyn Backend>> {
    let count = count()?;
    if index >= count {
        let available = (0..count).map(id).collect();
        return Err(Error::UnknownDevice { name: id(index), available });
    }
    let target = examine(index)?;
    let mut previous = core::ptr::null_mut();
    // SAFETY: the driver was started, and the context that is put back was current a moment ago.
    let owner = unsafe {
        sys::cuCtxGetCurrent(&mut previous);
        let owner = CudaContext::new(index);
        sys::cuCtxSetCurrent(previous);
        owner
    };
    let owner = owner.map_err(|error| Error::Unavailable {
        name: id(index),
        reason: format!("its context cannot be created: {}", driver::explain(error.0)),
        hardware_present: true,
    })?;
    // SAFETY: the owner keeps the context alive.
    let context = unsafe { Context::new(owner.cu_ctx(), Some(owner)) };
    Ok(Arc::new(CudaDevice { target, context }))
}

fn id(index: usize) -> String {
    format!("cuda:{index}")
}

fn count() -> Result<usize> {
    driver::init()?;
    let mut count = 0;
    // SAFETY: the driver was started, and the pointer is to a local.
    check("cuDeviceGetCount", unsafe { sys::cuDeviceGetCount(&mut count) })?;
    Ok(count as usize)
}

/// Describes a card and finds its compiler, without creating a context.
pub(crate) fn examine(index: usize) -> Result<CudaTarget> {
    let version = driver::init()?;
    let (mut device, mut name, mut memory) = (0, [0u8; 256], 0);
    // SAFETY: the driver was started, and the pointers are to locals of the stated size.
    unsafe {
        check("cuDeviceGet", sys::cuDeviceGet(&mut device, index as i32))?;
        check("cuDeviceGetName", sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        check("cuDeviceTotalMem", sys::cuDeviceTotalMem_v2(&mut memory, device))?;
    }
    let attribute = |which| {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        let status = unsafe { sys::cuDeviceGetAttribute(&mut value, which, device) };
        check("cuDeviceGetAttribute", status).map(|()| value as u32)
    };
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
    let architecture = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
        + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    if architecture < OLDEST_ARCHITECTURE {
        let reason = format!(
            "the {name} is sm_{architecture}, and sm_{OLDEST_ARCHITECTURE} is the oldest that works. \
             The `wgpu` back end can drive it"
        );
        return Err(Error::Unavailable { name: id(index), reason, hardware_present: true });
    }
    let mut info = describe(id(index), name.into(), architecture);
    info.driver = format!("CUDA {version}");
    let limits = &mut info.limits;
    limits.max_shared_bytes =
        attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?.into();
    limits.multiprocessors = Some(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?);
    limits.total_memory_bytes = Some(memory as u64);
    (limits.max_buffer_bytes, limits.max_binding_bytes) = (memory as u64, memory as u64);
    let target = CudaTarget::new(info, architecture, Some(version));
    target.find_compiler()?;
    Ok(target)
}

pub(crate) struct CudaDevice {
    pub target: CudaTarget,
    pub context: Arc<Context>,
}

impl Target for CudaDevice {
    fn info(&self) -> &DeviceInfo {
        self.target.info()
    }

    fn source(&self, kernel: &ValidKernel) -> Result<String> {
        self.target.source(kernel)
    }

    fn compiler(&self) -> Option<&str> {
        self.target.compiler()
    }

    fn compile(&self, kernel: &ValidKernel, source: &str) -> Result<Vec<u8>> {
        self.target.compile(kernel, source)
    }
}

impl Backend for CudaDevice {
    fn load(&self, kernel: &ValidKernel, binary: &[u8]) -> Result<Box<dyn Module>> {
        let multiprocessors = self.info().limits.multiprocessors.unwrap_or(1);
        Ok(Box::new(CudaModule::load(&self.context, kernel, binary, multiprocessors)?))
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(CudaMemory::allocate(&self.context, bytes)?))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Option<Box<dyn Pinned>>> {
        Ok(Some(Box::new(CudaPinned::allocate(&self.context, bytes)?)))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CudaStream::new(&self.context)?))
    }

    fn addressing(&self) -> Option<&dyn Addressing> {
        Some(self)
    }
}
