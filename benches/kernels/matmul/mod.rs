//! Matrix products, taking turns with cuBLAS where there is one.
//!
//! A product is named `TYPE BATCHxMxNxK`, and may go on with `tn`, `nt` or `tt` for transposed
//! operands, and `bias gelu`.
//!
//! `CUBECL_BENCH_MATMUL` replaces the rows with its own, with `;` between them. Each is a product
//! and then any plans: `default`, `all` that are offered, a kernel's name for the first of those,
//! or a plan's text in which `|` separates values to try in every combination:
//!
//! ```text
//! CUBECL_BENCH_MATMUL='f32 1x4096x4096x4096 default tiled:m=64|128,k=8|16; bf16 1x16x4096x4096 nt all'
//! ```

#[cfg(feature = "cuda")]
mod cublas;
mod product;
mod turns;

use std::process::Command;
use std::time::{Duration, Instant};

use cubecl::{BackendKind, ComputeClient, DType, TensorHandle};

use crate::harness::{Measurement, Result, Suite, ensure};
use product::Product;
use turns::Arena;

const SHAPES: [&str; 9] = [
    "1x1024x1024x1024",
    "1x2048x2048x2048",
    "1x4096x4096x4096",
    "1x8192x8192x8192",
    "1x4096x14336x4096",
    "64x1024x1024x1024",
    "1x16x4096x4096",
    "1x1x4096x4096",
    "1x4097x4099x4095",
];

fn usual_rows(client: &ComputeClient) -> Vec<String> {
    let square = SHAPES[2];
    if !client.info().is_gpu {
        return ["f32 1x256x256x256", "f32 1x32x1536x384", "f32 1x1x2048x2048"]
            .map(String::from)
            .into();
    }
    if client.info().backend != BackendKind::Cuda {
        return vec![
            format!("f32 {square}"),
            format!("f16 {square}"),
            format!("f16 {}", SHAPES[7]),
        ];
    }
    let mut rows = Vec::new();
    for dtype in ["bf16", "f16"] {
        let plans = |shape| if shape == square { "default mma" } else { "" };
        rows.extend(SHAPES.map(|shape| format!("{dtype} {shape} {}", plans(shape))));
        rows.push(format!("{dtype} {square} bias gelu"));
    }
    rows.extend(["f32", "tf32"].map(|dtype| format!("{dtype} {square}")));
    let mut state = 7u64;
    let mut side = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        64 + (state >> 33) % (8192 - 63)
    };
    let shapes: [_; 20] = core::array::from_fn(|_| [side(), side(), side()]);
    // Where a side is no multiple of 8, cuBLAS falls back on slow kernels and is easy to beat.
    for multiple in [1, 8] {
        rows.extend(shapes.map(|shape| {
            let [m, n, k] = shape.map(|side| side.next_multiple_of(multiple));
            format!("bf16 1x{m}x{n}x{k} random")
        }));
    }
    rows
}

pub fn rows(suite: &mut Suite) {
    let client = suite.client().clone();
    if std::env::var_os(COLD).is_some() {
        return suite.row(FIRST, first_product);
    }
    let custom = std::env::var("CUBECL_BENCH_MATMUL").ok();
    let rows = match &custom {
        Some(text) => {
            text.split(';').filter(|it| !it.trim().is_empty()).map(String::from).collect()
        }
        None => usual_rows(&client),
    };
    let mut arena = Arena::new(&client, if custom.is_some() { 5 } else { 11 });
    for row in rows {
        match Product::parse(&row) {
            Ok((product, plans)) if suite.wants(&product.name) => {
                arena.run(suite, &product, &plans)
            }
            Ok(_) => {}
            Err(error) => suite.row(&format!("matmul {row}"), |_| Err(error)),
        }
    }
    if custom.is_none() {
        suite.row(FIRST, |_| in_new_process());
    }
}

const FIRST: &str = "first matmul, cold cache";

/// Set in the process that measures [`FIRST`].
const COLD: &str = "CUBECL_BENCH_COLD_MATMUL";

fn in_new_process() -> Result<Measurement> {
    let cache = tempfile::tempdir()?;
    let mut command = Command::new(std::env::current_exe()?);
    command
        .arg(FIRST)
        .env(COLD, "1")
        .env("CUBECL_CACHE", cache.path())
        .env("CUDA_CACHE_DISABLE", "1");
    let output = String::from_utf8(command.output()?.stdout)?;
    let time = output.strip_prefix(FIRST).and_then(|rest| rest.split_whitespace().next());
    Ok(Measurement::new(Duration::from_secs_f64(time.ok_or("it failed")?.parse::<f64>()? / 1e6)))
}

/// From the call until the result is there.
fn first_product(client: &ComputeClient) -> Result<Measurement> {
    let side = if client.info().is_gpu { 4096 } else { 64 };
    let one = TensorHandle::upload(client, &vec![cubecl::bf16::ONE; side * side], &[side, side])?;
    client.sync()?;
    let start = Instant::now();
    let out = cubecl::matmul::matmul(client, &one, &one)?;
    client.sync()?;
    let time = start.elapsed();
    let row = product::download(client, &out.slice(0, side - 1..)?)?;
    ensure(
        out.dtype() == DType::BF16 && row.iter().all(|&sum| sum == side as f64),
        "a sum is wrong",
    )?;
    Ok(Measurement::new(time))
}
