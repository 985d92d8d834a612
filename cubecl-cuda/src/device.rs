//! Finds and opens cards.

use core::ffi::CStr;
use std::sync::Arc;

use cubecl_ir::ValidKernel;
use cubecl_runtime::backend::{
    Addressing, Backend, Compiled, Memory, Module, Pinned, Stream, Target,
};
use cubecl_runtime::{DeviceInfo, Error, KernelReport, Result};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUdevice_attribute::*;

use crate::context::{Context, Restore};
use crate::driver::{self, Status};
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
    // cudarc makes its new context current.
    let _restore = Restore::new(driver::init()?);
    let owner = CudaContext::new(index).map_err(|error| Error::Unavailable {
        name: id(index),
        reason: format!("its context cannot be created: {}", Status(error.0 as u32)),
        hardware_present: true,
    })?;
    // SAFETY: the owner keeps the context alive.
    let context = unsafe { Context::new(owner.cu_ctx(), Some(owner))? };
    Ok(Arc::new(CudaDevice { target, context }))
}

fn id(index: usize) -> String {
    format!("cuda:{index}")
}

fn count() -> Result<usize> {
    let (driver, mut count) = (driver::init()?, 0);
    // SAFETY: the pointer is to a local.
    unsafe { (driver.cuDeviceGetCount)(&mut count) }.check("cuDeviceGetCount")?;
    Ok(count as usize)
}

/// Describes a card and finds its compiler, without creating a context.
pub(crate) fn examine(index: usize) -> Result<CudaTarget> {
    let driver = driver::init()?;
    let (mut device, mut name, mut memory) = (0, [0u8; 256], 0);
    // SAFETY: the pointers are to locals of the stated size.
    unsafe {
        (driver.cuDeviceGet)(&mut device, index as i32).check("cuDeviceGet")?;
        (driver.cuDeviceGetName)(name.as_mut_ptr().cast(), 255, device).check("cuDeviceGetName")?;
        (driver.cuDeviceTotalMem_v2)(&mut memory, device).check("cuDeviceTotalMem")?;
    }
    let attribute = |which| {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        let status = unsafe { (driver.cuDeviceGetAttribute)(&mut value, which, device) };
        status.check("cuDeviceGetAttribute").map(|()| value as u32)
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
    info.driver = format!("CUDA {}", driver.version);
    let limits = &mut info.limits;
    limits.max_shared_bytes =
        attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?.into();
    limits.multiprocessors = Some(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?);
    limits.total_memory_bytes = Some(memory as u64);
    (limits.max_buffer_bytes, limits.max_binding_bytes) = (memory as u64, memory as u64);
    let target = CudaTarget::new(info, architecture, Some(driver.version));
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

    fn compile(&self, kernel: &ValidKernel, source: &str) -> Result<Compiled> {
        self.target.compile(kernel, source)
    }

    fn describe(&self, kernel: &ValidKernel, log: &str, report: &mut KernelReport) {
        self.target.describe(kernel, log, report);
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
