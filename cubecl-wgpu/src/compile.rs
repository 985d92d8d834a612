//! From WGSL text to naga's form of it.

use cubecl_runtime::{Error, Result};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{Barrier, Block, Module, Statement};

/// naga recurses on nested code, with frames that overflow a thread's usual stack in a debug build.
const STACK_BYTES: usize = 64 << 20;

pub(crate) fn failure(kernel: &str, message: impl ToString) -> Error {
    Error::Compile { kernel: kernel.into(), message: message.to_string() }
}

/// Runs a step of a kernel's compilation. A panic in it is an error too.
pub(crate) fn on_large_stack<T: Send>(
    kernel: &str,
    step: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("cubecl-wgsl".into());
        let thread = builder.stack_size(STACK_BYTES).spawn_scoped(scope, step);
        let outcome = thread.map_err(|error| failure(kernel, error))?.join();
        outcome.unwrap_or_else(|_| Err(failure(kernel, "the shader compiler panicked")))
    })
}

pub(crate) fn parse(kernel: &str, source: &str) -> Result<Module> {
    naga::front::wgsl::parse_str(source).map_err(|e| failure(kernel, e.emit_to_string(source)))
}

/// Checks the rules that hold on every device. Unlike wgpu's, the error shows the offending line.
pub(crate) fn validate(kernel: &str, source: &str) -> Result<()> {
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    match validator.validate(&parse(kernel, source)?) {
        Ok(_) => Ok(()),
        Err(error) => Err(failure(kernel, error.emit_to_string(source))),
    }
}

/// Makes `subgroupBarrier` order workgroup memory, which of naga's writers only Metal's has it do.
pub(crate) fn adapt_plane_barriers(module: &mut Module, backend: wgpu::Backend, in_step: bool) {
    fn replace(block: &mut Block, with: &Statement) {
        for statement in block.iter_mut() {
            match statement {
                Statement::ControlBarrier(Barrier::SUB_GROUP) => *statement = with.clone(),
                Statement::If { accept, reject, .. } => {
                    replace(accept, with);
                    replace(reject, with);
                }
                Statement::Block(body) | Statement::Loop { body, .. } => replace(body, with),
                _ => {}
            }
        }
    }
    let with = &match backend {
        // A fence is all that such lanes need. HLSL has no barrier for a wave, and lavapipe's loses
        // the planes that wait at it once another has returned.
        _ if in_step => Statement::MemoryBarrier(Barrier::WORK_GROUP),
        wgpu::Backend::Vulkan => {
            Statement::ControlBarrier(Barrier::SUB_GROUP | Barrier::WORK_GROUP)
        }
        _ => return,
    };
    module.functions.iter_mut().for_each(|(_, function)| replace(&mut function.body, with));
    module.entry_points.iter_mut().for_each(|entry| replace(&mut entry.function.body, with));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plane_barrier_needs_no_barrier_feature_on_directx() {
        let source = "fn wait() { loop { subgroupBarrier(); break; } }
            @compute @workgroup_size(1) fn main() { if true { subgroupBarrier(); } wait(); }";
        let mut module = parse("test", source).unwrap();
        let mut validator = Validator::new(ValidationFlags::all(), Capabilities::SUBGROUP);
        assert!(validator.validate(&module).is_err());
        adapt_plane_barriers(&mut module, wgpu::Backend::Dx12, true);
        validator.validate(&module).unwrap();
    }
}
