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

/// Makes `subgroupBarrier` order workgroup memory in SPIR-V, where naga has it order none.
pub(crate) fn strengthen_plane_barriers(module: &mut Module) {
    fn visit(block: &mut Block) {
        for statement in block.iter_mut() {
            match statement {
                Statement::ControlBarrier(barrier) if *barrier == Barrier::SUB_GROUP => {
                    *barrier |= Barrier::WORK_GROUP;
                }
                Statement::If { accept, reject, .. } => {
                    [accept, reject].into_iter().for_each(visit)
                }
                Statement::Block(body) | Statement::Loop { body, .. } => visit(body),
                _ => {}
            }
        }
    }
    module.functions.iter_mut().for_each(|(_, function)| visit(&mut function.body));
    module.entry_points.iter_mut().for_each(|entry| visit(&mut entry.function.body));
}
