//! What this machine has.

use std::sync::LazyLock;

/// The number of threads that a launch may use.
pub(crate) fn threads() -> usize {
    static THREADS: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *THREADS
}

/// The processor's name, where the system tells.
pub(crate) fn processor() -> Option<String> {
    field("/proc/cpuinfo", "model name")
}

/// The size of main memory, where the system tells.
pub(crate) fn memory_bytes() -> Option<u64> {
    let kibibytes: u64 = field("/proc/meminfo", "MemTotal")?.strip_suffix(" kB")?.parse().ok()?;
    kibibytes.checked_mul(1 << 10)
}

fn field(path: &str, name: &str) -> Option<String> {
    use std::io::{BufRead, BufReader};
    let mut lines = BufReader::new(std::fs::File::open(path).ok()?).lines().map_while(Result::ok);
    let line = lines.find(|line| line.starts_with(name))?;
    Some(line.split_once(':')?.1.trim().into())
}
