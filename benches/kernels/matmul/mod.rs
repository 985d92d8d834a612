//! Matrix products, taking turns with cuBLAS or PyTorch where there is one.
//!
//! A product is named `TYPE BATCHxMxNxK`, and may go on with `tn`, `nt` or `tt` for transposed
//! operands, `bias gelu`, `tensor`, `row` or `block scales`, and `fast sums`. A last word `brief` times
//! it quickly and roughly.
//!
//! `CUBECL_BENCH_MATMUL` replaces the rows with its own, with `;` between them. Each is a product
//! and then any plans: `default`, `all` that are offered, a kernel's name for the first of those,
//! or a plan's text in which `|` separates values to try in every combination:
//!
//! ```text
//! CUBECL_BENCH_MATMUL='f32 1x4096x4096x4096 default tiled:m=64|128,k=8|16; bf16 1x16x4096x4096 nt all'
//! ```

mod check;
#[cfg(feature = "cuda")]
mod cublas;
mod layers;
mod plans;
mod product;
mod quantize;
mod turns;

use std::time::Instant;

use cubecl::{BackendKind, ComputeClient, DType, TensorHandle};

use crate::cold;
use crate::harness::{Measurement, Result, Suite, download, ensure, seeded};
use product::{Product, UNEVEN};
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

fn narrow_rows() -> Vec<String> {
    let mut rows = Vec::new();
    for shape in ["4096x4096x4096", "8192x8192x8192", "4096x7168x2048"] {
        let scales = [
            "tensor scales",
            "tensor scales fast sums",
            "row scales",
            "row scales fast sums",
            "block scales",
        ];
        rows.extend(scales.map(|scales| format!("e4m3 {shape} {scales}")));
    }
    for dtype in ["int4", "int8", "bf16"] {
        rows.extend([1, 16, 64].map(|m| format!("{dtype} weights {m}x14336x4096")));
    }
    rows.push(format!("grouped {UNEVEN}x2048x4096"));
    rows
}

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
            "int4 weights 1x14336x4096".into(),
        ];
    }
    let mut rows = Vec::new();
    for dtype in ["bf16", "f16"] {
        let plans = |shape| if shape == square { "default mma" } else { "" };
        rows.extend(SHAPES.map(|shape| format!("{dtype} {shape} {}", plans(shape))));
        rows.push(format!("{dtype} {square} bias gelu"));
    }
    rows.extend(["f32", "tf32"].map(|dtype| format!("{dtype} {square}")));
    let mut below = seeded(7);
    let shapes = [[(); 3]; 20].map(|shape| shape.map(|()| 64 + below(8192 - 63)));
    // Where a side is no multiple of 8, cuBLAS falls back on slow kernels and is easy to beat.
    for multiple in [1, 8] {
        rows.extend(shapes.map(|shape| {
            let [m, n, k] = shape.map(|side| side.next_multiple_of(multiple));
            format!("bf16 1x{m}x{n}x{k} random")
        }));
    }
    [rows, narrow_rows(), layers::rows()].concat()
}

pub fn rows(suite: &mut Suite) {
    let client = suite.client().clone();
    let custom = std::env::var("CUBECL_BENCH_MATMUL").ok();
    let rows = match &custom {
        Some(text) => {
            text.split(';').filter(|it| !it.trim().is_empty()).map(String::from).collect()
        }
        None => usual_rows(&client),
    };
    let mut arena = Arena::new(&client);
    let mut products = Vec::new();
    for row in &rows {
        match Product::parse(row) {
            Ok(parsed) => products.extend(suite.wants(&parsed.0.name).then_some(parsed)),
            Err(error) => suite.row(&format!("matmul {row}"), |_| Err(error)),
        }
    }
    arena.compile(&products);
    products.iter().for_each(|(product, plans)| arena.run(suite, product, plans));
    if custom.is_none() {
        quantize::rows(suite);
        for (name, dtype) in FIRST {
            cold::row(suite, name, |client| first_product(client, dtype));
        }
    }
}

const FIRST: [(&str, DType); 2] =
    [("first matmul, cold cache", DType::BF16), ("first f32 matmul, cold cache", DType::F32)];

/// From the call until the result is there.
fn first_product(client: &ComputeClient, dtype: DType) -> Result<Measurement> {
    let side = if client.info().is_gpu { 4096 } else { 64 };
    let one = match dtype {
        DType::F32 => TensorHandle::upload(client, &vec![1f32; side * side], &[side, side])?,
        _ => TensorHandle::upload(client, &vec![cubecl::bf16::ONE; side * side], &[side, side])?,
    };
    client.sync()?;
    let start = Instant::now();
    let out = cubecl::matmul::matmul(client, &one, &one)?;
    client.sync()?;
    let time = start.elapsed();
    let row = download(client, &out.slice(0, side - 1..)?)?;
    ensure(out.dtype() == dtype && row.iter().all(|&sum| sum == side as f64), "a sum is wrong")?;
    Ok(Measurement::new(time))
}
