//! Measures a row in a new process, whose kernel caches are empty.

use std::process::Command;
use std::time::Duration;

use cubecl::ComputeClient;

use crate::harness::{Measurement, Result, Suite};

/// Set in that process.
const COLD: &str = "CUBECL_BENCH_COLD";

/// As [`Suite::row`]. No other row's name may contain this one's.
pub fn row(
    suite: &mut Suite,
    name: &str,
    measure: impl FnOnce(&ComputeClient) -> Result<Measurement>,
) {
    if std::env::var_os(COLD).is_some() {
        suite.row(name, measure);
    } else {
        suite.row(name, |_| in_new_process(name));
    }
}

fn in_new_process(name: &str) -> Result<Measurement> {
    let cache = tempfile::tempdir()?;
    let mut command = Command::new(std::env::current_exe()?);
    command
        .arg(name)
        .env(COLD, "1")
        .env("CUBECL_CACHE", cache.path())
        .env("CUDA_CACHE_DISABLE", "1");

    let output = command.output()?;
    let [rows, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let time = rows.strip_prefix(name).and_then(|rest| rest.split_whitespace().next());
    let microseconds: f64 = time.ok_or(errors.trim())?.parse()?;
    Ok(Measurement::new(Duration::from_secs_f64(microseconds / 1e6)))
}
