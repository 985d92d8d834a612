//! A device that only generates code.

use core::time::Duration;
use std::sync::{Arc, Mutex};

use cubecl_ir::ValidKernel;

use crate::backend::{Backend, Dispatch, Event, Memory, Module, Readback, Span, Stream, Target};
use crate::client::Device;
use crate::kernels::report;
use crate::{ComputeClient, DeviceInfo, KernelReport, Result, lock};

/// Collects the code that kernels would have on a device, which need not be present.
///
/// Its client has that device's features and limits. Allocations take no memory, launches are
/// checked and run nothing, and downloads are errors.
pub struct Inspector {
    client: ComputeClient,
    backend: Arc<Offline>,
}

/// The code of one kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InspectedKernel {
    /// The Rust function's name.
    pub name: String,
    /// The intermediate representation, as text. Its form may change in any release.
    pub ir: String,
    /// The CUDA C++ or WGSL.
    pub source: String,
}

impl Inspector {
    pub(crate) fn new(target: Arc<dyn Target>) -> Self {
        let backend = Arc::new(Offline { target, kernels: Mutex::default() });
        let client = ComputeClient::new(Device::new(backend.clone(), true), Box::new(Nothing));
        Self { client, backend }
    }

    /// The client to launch kernels on.
    pub fn client(&self) -> &ComputeClient {
        &self.client
    }

    /// Each distinct kernel that has been launched, in the order of their first launches.
    pub fn kernels(&self) -> Vec<InspectedKernel> {
        let inspect = |(source, kernel): &(String, ValidKernel)| InspectedKernel {
            name: kernel.name.clone(),
            ir: (**kernel).to_string(),
            source: source.clone(),
        };
        lock(&self.backend.kernels).iter().map(inspect).collect()
    }

    /// Compiles each of [`Inspector::kernels`] with the device's compiler: to a cubin, for CUDA.
    pub fn compile(&self) -> Result<Vec<Vec<u8>>> {
        let Offline { target, kernels } = &*self.backend;
        lock(kernels).iter().map(|(source, it)| Ok(target.compile(it, source)?.binary)).collect()
    }

    /// Reports on each of [`Inspector::kernels`], which it compiles if the device has a compiler.
    pub fn reports(&self) -> Result<Vec<KernelReport>> {
        let Offline { target, kernels } = &*self.backend;
        let describe = |(source, kernel): &(String, ValidKernel)| {
            let compiled = target.compiler().map(|_| target.compile(kernel, source)).transpose()?;
            Ok(report(&**target, kernel, &compiled.unwrap_or_default().log))
        };
        lock(kernels).iter().map(describe).collect()
    }
}

struct Offline {
    target: Arc<dyn Target>,
    /// Each with its source.
    kernels: Mutex<Vec<(String, ValidKernel)>>,
}

impl Target for Offline {
    fn info(&self) -> &DeviceInfo {
        self.target.info()
    }

    fn source(&self, kernel: &ValidKernel) -> Result<String> {
        self.target.source(kernel)
    }
}

impl Backend for Offline {
    fn load(&self, kernel: &ValidKernel, _: &[u8]) -> Result<Box<dyn Module>> {
        let source = self.source(kernel)?;
        lock(&self.kernels).push((source, kernel.clone()));
        Ok(Box::new(Nothing))
    }

    fn allocate(&self, _: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Nothing))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Nothing))
    }

    fn launches_indirectly(&self) -> bool {
        true
    }
}

/// Each of the objects of a device that is not there.
struct Nothing;

impl Memory for Nothing {}

impl Module for Nothing {}

impl Event for Nothing {
    fn is_done(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn elapsed_since(&self, _: &dyn Event) -> Result<Duration> {
        Ok(Duration::ZERO)
    }
}

impl Stream for Nothing {
    fn launch(&mut self, _: &Dispatch<'_>) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, _: Span<'_>, _: &[u8]) -> Result<()> {
        Ok(())
    }

    /// Only the report buffer is read, and it has nothing to say.
    fn read(&mut self, from: Span<'_>) -> Result<Box<dyn Readback>> {
        Ok(Box::new(vec![0; from.len as usize]))
    }

    fn copy(&mut self, _: Span<'_>, _: Span<'_>) -> Result<()> {
        Ok(())
    }

    fn zero(&mut self, _: Span<'_>) -> Result<()> {
        Ok(())
    }

    fn record_event(&mut self, _: bool) -> Result<Box<dyn Event>> {
        Ok(Box::new(Self))
    }

    fn wait_for(&mut self, _: &dyn Event) -> Result<()> {
        Ok(())
    }
}
