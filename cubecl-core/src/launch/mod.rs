//! What `name::launch` does: binds the arguments, and lowers the kernel if it is new.

#![allow(missing_docs)]

mod argument;
pub mod compose;
pub(crate) mod counter;
mod input;
mod views;

use core::any::TypeId;
use core::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use argument::declare_size;
pub use argument::{AnyElement, Argument, SameElement};
use cubecl_ir::{Builder, DType, Location, Settings, passes};
use cubecl_runtime::{ComputeClient, DeviceInfo, Error, Grid, Result};
pub use input::{
    ByEquality, ByHashAlone, ByParts, Comptime, HashesBits, HashesValue, Input, runtime,
};
use smallvec::SmallVec;

use crate::lower::{Checks, Flow, Lowerer, Stop, Value, panic_message};
use crate::mirror::element::ScalarType;

/// Lowering recurses as deep as calls and expressions nest, so it gets a stack of its own. Only
/// the part that is used takes memory.
const LOWERING_STACK_BYTES: usize = 256 << 20;

/// One launch of a `#[cube(launch)]` function.
pub struct Kernel<'a> {
    /// The function and its type arguments.
    pub id: TypeId,
    /// Its const arguments.
    pub constants: &'a [u128],
    pub name: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub definitions: &'a [Definition],
    pub lower: fn(&mut Lowerer, Vec<Value>) -> Flow,
    pub inputs: &'a [(&'static str, &'a dyn Input)],
}

/// The type that a `#[define]` parameter chose.
pub struct Definition {
    pub name: &'static str,
    /// The trait that the type parameter is bound by.
    pub bound: &'static str,
    pub dtype: DType,
}

/// A launch whose arguments are being bound.
pub struct Launch<'a> {
    pub(crate) inner: cubecl_runtime::launch::Launch<'a>,
    pub(crate) defined: SmallVec<[DType; 8]>,
}

impl Launch<'_> {
    #[inline]
    pub(crate) fn identify(&mut self, part: impl Hash) {
        part.hash(self.inner.identity());
    }

    pub(crate) fn dtype(&self, ty: ScalarType) -> Option<DType> {
        ty.resolve(self.inner.info().address, &self.defined)
    }

    #[cold]
    pub(crate) fn reject(&mut self, name: &str, message: String) {
        self.inner.fail(Error::invalid_argument(name, message));
    }
}

#[inline]
pub fn identify_variant(launch: &mut Launch, variant: usize) {
    launch.identify(variant as u32);
}

impl Kernel<'_> {
    pub fn launch(&self, client: &ComputeClient, grid: Grid, checked: bool) -> Result<()> {
        let defined = self.definitions.iter().map(|definition| definition.dtype).collect();
        // Built in place, as moving it would copy 2 KiB.
        let mut launch = Launch {
            inner: cubecl_runtime::launch::Launch::new(client, grid, self.id, self.name),
            defined,
        };
        let settings = grid.settings(client.info())?;
        launch.identify((checked, settings));
        self.constants.iter().for_each(|&constant| launch.inner.identity().write_u128(constant));
        for &Definition { name, bound, dtype } in self.definitions {
            let fits = match bound {
                "Float" => dtype.is_float(),
                "Int" => dtype.is_int(),
                "Numeric" => dtype != DType::Bool,
                _ => true,
            };
            if !fits {
                launch.reject(
                    name,
                    format!("`{}` needs a type that is `{bound}`, and `{dtype}` is not", self.name),
                );
            }
        }
        self.inputs.iter().for_each(|(name, input)| input.bind(name, &mut launch));
        launch.inner.submit(&|device, cube_dim| {
            std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().stack_size(LOWERING_STACK_BYTES);
                match thread.spawn_scoped(scope, || self.lower(device, cube_dim, settings, checked))
                {
                    Ok(thread) => {
                        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    }
                    // Without threads, as in a browser, the caller's stack has to do.
                    Err(_) => self.lower(device, cube_dim, settings, checked),
                }
            })
        })
    }

    /// The `clone` and `drop` of a comptime value run anywhere in here, and may panic.
    fn lower(
        &self,
        device: &DeviceInfo,
        cube_dim: [u32; 3],
        settings: Settings,
        checked: bool,
    ) -> Result<cubecl_ir::Kernel> {
        let lower = AssertUnwindSafe(|| self.write_ir(device, cube_dim, settings, checked));
        catch_unwind(lower).unwrap_or_else(|payload| {
            let (kernel, message) = (self.name.into(), panic_message(&*payload));
            Err(Error::KernelRefused { kernel, message, file: self.file, line: self.line })
        })
    }

    fn write_ir(
        &self,
        device: &DeviceInfo,
        cube_dim: [u32; 3],
        settings: Settings,
        checked: bool,
    ) -> Result<cubecl_ir::Kernel> {
        let mut ir = Builder::new(self.name, cube_dim, device.address);
        ir.location = Location { file: self.file, line: self.line };
        ir.set_settings(settings);
        let checks = Checks {
            bounds: checked || device.always_check_bounds,
            unchecked_bounds: device.always_check_bounds,
            address_overflow: device.report_usize_overflow && device.address == DType::U32,
        };
        let mut cx = Lowerer::new(
            ir,
            checks,
            self.definitions.iter().map(|definition| definition.dtype).collect(),
        );
        cx.features = device.features;
        cx.plane_dims = [device.limits.min_plane_size, device.limits.max_plane_size];
        let outcome = cx.block(|cx, _| {
            let args = self
                .inputs
                .iter()
                .map(|(name, input)| input.declare(name, cx))
                .collect::<Flow<_>>()?;
            (self.lower)(cx, args)
        });
        if let Err(Stop::Refused(refusal)) = outcome {
            let (message, Location { file, line }) = *refusal;
            return Err(Error::KernelRefused { kernel: self.name.into(), message, file, line });
        }
        let mut kernel = cx.ir.finish();
        kernel
            .memories
            .iter_mut()
            .filter(|memory| memory.name.is_empty())
            .for_each(|memory| memory.name = "memory".into());
        crate::schedule::guard_dependent_launch(&mut kernel);
        passes::tidy(&mut kernel);
        Ok(kernel)
    }
}
