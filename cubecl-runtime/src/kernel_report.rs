//! What a kernel takes of a device, and what may slow it down.

use core::fmt;

use cubecl_ir::{Feature, Op, Piece, SharedLayout, ValidKernel, walk};

use crate::DeviceInfo;

/// What a kernel takes of a device, and what may slow it down. Its [`Display`](fmt::Display) form is
/// for people.
///
/// What only a compiler knows is `None` where the back end's does not tell, as on wgpu and the CPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelReport {
    /// The Rust function's name.
    pub name: String,
    /// The units of a cube.
    pub units: u32,
    /// The registers of each unit.
    pub registers: Option<u32>,
    /// The bytes that the code stores to memory for lack of registers.
    pub spilled_bytes: Option<u64>,
    /// The bytes of each unit that are in memory: spills, and arrays that are indexed at run time.
    pub local_bytes: Option<u64>,
    /// The shared memory of a cube.
    pub shared_bytes: u64,
    /// How many cubes a multiprocessor runs at once.
    pub resident_cubes: Option<u32>,
    /// Whether the assembler makes each of a warpgroup's products wait for the one before.
    pub serializes_products: bool,
    /// The assembler's warnings, in plain words.
    pub warnings: Vec<String>,
    /// The checks that the kernel still makes as it runs, in the order of its code.
    pub checks: Vec<RemainingCheck>,
}

/// A check that could not be proved while a kernel was lowered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RemainingCheck {
    /// The Rust file.
    pub file: &'static str,
    /// The line in it.
    pub line: u32,
    /// What its panic would say, with `{}` for each value.
    pub message: String,
    /// How many copies of it there are, as calls are inlined and loops unrolled.
    pub copies: usize,
}

impl KernelReport {
    /// What the IR alone tells.
    pub(crate) fn new(kernel: &ValidKernel, device: &DeviceInfo) -> Self {
        let (mut copies, mut order) = (vec![0; kernel.messages.len()], Vec::new());
        walk(&kernel.body, &mut |inst| {
            if let Op::Check(id) = inst.op {
                order.extend((copies[id.index()] == 0).then_some(id));
                copies[id.index()] += 1;
            }
        });
        let checks = order.into_iter().map(|id| {
            let pieces = kernel[id].pieces.iter();
            let pieces =
                pieces.map(|piece| if let Piece::Text(text) = piece { text } else { "{}" });
            let (location, copies) = (kernel[id].location, copies[id.index()]);
            RemainingCheck {
                file: location.file,
                line: location.line,
                message: pieces.collect(),
                copies,
            }
        });
        Self {
            name: kernel.name.clone(),
            units: kernel.units(),
            shared_bytes: SharedLayout::new(kernel, device.aliasing).bytes(),
            checks: checks.collect(),
            ..Self::default()
        }
    }

    /// What to tell a user who has not asked. In a kernel with warpgroups, a spill or a serialised
    /// product can halve the speed.
    pub(crate) fn unasked_warning(&self, kernel: &ValidKernel) -> Option<String> {
        /// A few counters and addresses, which the assembler spills before any sums.
        const HARMLESS_BYTES: u64 = 128;
        let is_slowed = self.serializes_products || self.spilled_bytes > Some(HARMLESS_BYTES);
        (is_slowed && kernel.needs().contains(Feature::Wgmma)).then(|| {
            let warnings = self.warnings.join("; ");
            format!(
                "cubecl: kernel `{}` may be slow: {warnings}. CUBECL_REPORT=1 says more",
                self.name
            )
        })
    }
}

impl fmt::Display for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}`, in cubes of {} units", self.name, self.units)?;
        let figures = [
            ("registers", self.registers.map(u64::from), "for each unit"),
            ("spills", self.spilled_bytes, "bytes"),
            ("local memory", self.local_bytes, "bytes for each unit"),
            ("shared memory", Some(self.shared_bytes), "bytes"),
            ("resident cubes", self.resident_cubes.map(u64::from), "on each multiprocessor"),
        ];
        for (what, figure, unit) in figures {
            figure.map_or(Ok(()), |figure| write!(f, "\n  {what}: {figure} {unit}"))?;
        }
        self.warnings.iter().try_for_each(|warning| write!(f, "\n  warning: {warning}"))?;
        for RemainingCheck { file, line, message, copies } in &self.checks {
            let times = if *copies > 1 { format!(", {copies} times") } else { String::new() };
            write!(f, "\n  check at {file}:{line}{times}: {}", message.escape_debug())?;
        }
        Ok(())
    }
}
