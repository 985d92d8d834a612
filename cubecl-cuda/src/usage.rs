//! Reads the assembler's log, and works out how many cubes fit on a multiprocessor.

use cubecl_runtime::KernelReport;

/// What a multiprocessor of one architecture has.
#[derive(Clone, Copy)]
pub(crate) struct Multiprocessor {
    pub architecture: u32,
    /// The most shared memory of one cube.
    pub shared_kib: u64,
    pub units: u32,
    pub cubes: u32,
}

impl Multiprocessor {
    fn resident_cubes(self, units: u32, registers: u32, shared_bytes: u64) -> u32 {
        let planes = units.div_ceil(32).max(1);
        // Each of four partitions gives out its 16,384 registers to whole planes, 256 at a time.
        let by_registers = 4 * (16_384 / (32 * registers.max(1)).next_multiple_of(256)) / planes;
        // From sm_80 on, the driver keeps 1 KiB for each cube.
        let (reserved, step) = if self.architecture >= 80 { (1024, 128) } else { (0, 256) };
        let taken = (shared_bytes + reserved).next_multiple_of(step).max(1);
        let by_shared = ((self.shared_kib << 10) + reserved) / taken;
        self.cubes.min(self.units / 32 / planes).min(by_registers).min(by_shared as u32)
    }
}

/// Adds what the log of `ptxas -v` says. There is none if the driver assembles the kernel.
pub(crate) fn describe(log: &str, multiprocessor: Multiprocessor, report: &mut KernelReport) {
    let number_before = |words: &str| {
        log.split_once(words).and_then(|(before, _)| before.rsplit(' ').next()?.parse::<u64>().ok())
    };
    let used = log.split_once("Used ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    report.registers = used;
    report.spilled_bytes = number_before(" bytes spill stores");
    report.local_bytes = number_before(" bytes stack frame");
    report.resident_cubes =
        used.map(|used| multiprocessor.resident_cubes(report.units, used, report.shared_bytes));
    if let Some(bytes @ 1..) = report.spilled_bytes {
        report
            .warnings
            .push(format!("it runs out of registers, and spills {bytes} bytes to memory"));
    }
    report.serializes_products = log.contains(SERIALIZED);
    for warning in log.lines().filter_map(in_plain_words) {
        if !report.warnings.contains(&warning) {
            report.warnings.push(warning);
        }
    }
}

const SERIALIZED: &str = "wgmma.mma_async instructions are serialized due to ";

fn in_plain_words(line: &str) -> Option<String> {
    let (source, text) = line.split_once(": ")?;
    let without_function = |text: &'_ str| {
        let ends =
            [" in the function", " in function", " for the function"].map(|it| text.find(it));
        text[..ends.into_iter().flatten().min().unwrap_or(text.len())].to_owned()
    };
    Some(if let Some((_, cause)) = text.split_once(SERIALIZED) {
        let cause = without_function(cause);
        format!("each of a warpgroup's products waits for the one before, because of {cause}")
    } else if text.contains("warpgroup.wait is injected") {
        "a product's sums are used before `wgmma::wait` covers it, so the assembler adds a wait"
            .into()
    } else if text.contains("warpgroup.arrive is injected") {
        "a product's registers are written after its fence, so the assembler adds another".into()
    } else if text.contains("setmaxnreg") {
        "the warpgroups do not trade registers as `wgmma::specialize` asks".into()
    } else if text.contains("minnctapersm") {
        "a multiprocessor cannot hold the resident cubes that the grid asks for".into()
    } else if source.contains("warning") || text.contains("Potential Performance Loss") {
        without_function(text.trim())
    } else {
        return None;
    })
}
