//! What a user's own kernel gets: memory speed, free abstractions, and quick lowering.

use std::hint::black_box;
use std::time::Instant;

use cubecl::prelude::*;
use cubecl::{BufferElement, Inspector};

use crate::harness::{Measurement, Pattern, Result, Suite, device_time, ensure, spot_check};

#[cube]
#[derive(Clone, Copy, Hash)]
enum Function {
    Copy,
    Erf,
    Gelu,
}

#[cube]
impl Function {
    fn apply(self, x: Line<f32>) -> Line<f32> {
        match self {
            Self::Copy => x,
            Self::Erf => x.erf(),
            Self::Gelu => x * ((x * core::f64::consts::FRAC_1_SQRT_2).erf() + 1.0) * 0.5,
        }
    }
}

/// Computes in `f32`, as PyTorch does. Each unit loads `LINES` lines before it uses the first.
#[cube(launch, fused_math)]
fn map<F: Float, const LINES: usize>(
    input: &[Line<F>],
    output: &mut [Line<F>],
    #[comptime] function: Function,
) {
    let first = CUBE_POS * CUBE_DIM as usize * LINES + UNIT_POS as usize;
    let positions: [usize; LINES] = core::array::from_fn(|line| first + line * CUBE_DIM as usize);
    let lines = positions.map(|position| input[position.min(input.len() - 1)]);
    #[unroll]
    for line in 0..LINES {
        if positions[line] < output.len() {
            output[positions[line]] = function.apply(lines[line].cast()).cast();
        }
    }
}

/// 16-bit lines hold twice the arithmetic for their bytes, so they want `LINES = 2` to hide it.
fn elementwise<F: Float + BufferElement, const LINES: usize>(
    client: &ComputeClient,
    function: Function,
) -> Result<Measurement> {
    let len = if client.info().is_gpu { 1 << 28 } else { 1 << 24 };
    let (pattern, width) = (Pattern::new(1, F::cast_from), 16 / size_of::<F>());
    let (input, mut output) = (pattern.upload(client, len)?, client.empty::<F>(len)?);
    let grid = Grid::linear(len / width / LINES);
    let time = device_time(client, || {
        map::launch::<F, LINES>(client, grid, input.lines(width), output.lines_mut(width), function)
    })?;
    spot_check(client, &output, |index, value| {
        let expected = function.apply(Line::splat(f32::cast_from(pattern.at(index)), 1))[0];
        (f32::cast_from(value) - expected).abs()
            <= f32::cast_from(F::EPSILON) * expected.abs() + 1e-6
    })?;
    Ok(time.bytes(2 * len * size_of::<F>()))
}

/// What the CPU device is measured against.
fn plain_loop() -> Result<Measurement> {
    let pattern = Pattern::new(1, |x| x);
    let input: Vec<f32> = (0..1 << 24).map(|index| pattern.at(index)).collect();
    let mut output = vec![0.0; input.len()];
    let times = (0..3).map(|_| {
        let start = Instant::now();
        for (result, &x) in output.iter_mut().zip(black_box(&input)) {
            *result = x * (libm::erff(x * core::f32::consts::FRAC_1_SQRT_2) + 1.0) * 0.5;
        }
        start.elapsed()
    });
    let time = times.min().unwrap_or_default();
    ensure(output[7] == Function::Gelu.apply(Line::splat(input[7], 1))[0], "the loop is not gelu")?;
    Ok(Measurement::new(time).bytes(2 * size_of_val(&input[..])))
}

/// A weighted mean of the positive values among some pairs, kept as a fraction.
#[cube]
#[derive(Clone, Copy, Default)]
struct Mean {
    total: f32,
    weight: f32,
}

#[cube]
impl core::ops::Add for Mean {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { total: self.total + other.total, weight: self.weight + other.weight }
    }
}

#[cube]
fn mean_of(pairs: impl Iterator<Item = (f32, f32)>, weigh: impl Fn(f32) -> f32) -> Option<f32> {
    let terms =
        pairs.map(|(value, weight)| Mean { total: value * weigh(weight), weight: weigh(weight) });
    let Mean { total, weight } = terms.fold(Mean::default(), |sum, term| sum + term);
    (weight > 0.0).then(|| total / weight)
}

/// A sliding weighted mean, with iterators, closures and structs.
#[cube(launch, fused_math)]
fn smooth_abstractly(values: &[f32], weights: &[f32], output: &mut [f32]) {
    if let Some(result) = output.get_mut(ABSOLUTE_POS) {
        let window = &values[ABSOLUTE_POS..][..weights.len()];
        *result =
            mean_of(window.iter().copied().zip(weights.iter().copied()), |weight| weight.abs())
                .unwrap_or(0.0);
    }
}

/// Its twin, indexed by hand.
#[cube(launch, fused_math)]
fn smooth_by_hand(values: &[f32], weights: &[f32], output: &mut [f32]) {
    if ABSOLUTE_POS < output.len() {
        let window = &values[ABSOLUTE_POS..][..weights.len()];
        let (mut total, mut weight) = (0.0, 0.0);
        let mut index = 0;
        while index < weights.len() {
            total += window[index] * weights[index].abs();
            weight += weights[index].abs();
            index += 1;
        }
        output[ABSOLUTE_POS] = if weight > 0.0 { total / weight } else { 0.0 };
    }
}

fn smoothing(client: &ComputeClient, abstractly: bool) -> Result<Measurement> {
    const TAPS: usize = 32;
    let len = if client.info().is_gpu { 1 << 26 } else { 1 << 20 };
    let pattern = Pattern::new(2, |x| x);
    let (values, weights) = (pattern.upload(client, len + TAPS)?, pattern.upload(client, TAPS)?);
    let mut output = client.empty::<f32>(len)?;
    let time = device_time(client, || match abstractly {
        true => {
            smooth_abstractly::launch(client, Grid::linear(len), &values, &weights, &mut output)
        }
        false => smooth_by_hand::launch(client, Grid::linear(len), &values, &weights, &mut output),
    })?;
    spot_check(client, &output, |index, value| {
        let pairs = (0..TAPS).map(|tap| (pattern.at(index + tap), pattern.at(tap)));
        mean_of(pairs, f32::abs).is_some_and(|expected| (value - expected).abs() < 1e-5)
    })?;
    Ok(time)
}

/// Reverses `N` values by way of an array, with every turn unrolled.
#[cube(launch, fused_math)]
fn unrolled<const N: usize>(input: &[f32], output: &mut [f32]) {
    let mut values = [0.0; N];
    #[unroll]
    for index in 0..N {
        values[N - 1 - index] = input[index].erf();
    }
    #[unroll]
    for (index, value) in values.into_iter().enumerate() {
        output[index] = value;
    }
}

type Launch = fn(&ComputeClient, &Buffer<f32>, &mut Buffer<f32>) -> cubecl::Result<()>;

/// From a launch to the kernel's source, without the vendor's compiler. WGSL is also parsed and
/// validated by naga.
fn lowering(target: &str, samples: usize, launch: Launch) -> Result<Measurement> {
    let mut times = Vec::new();
    for _ in 0..samples {
        let inspector = Inspector::new(target)?;
        let client = inspector.client();
        let (input, mut output) = (client.empty(4)?, client.empty(4)?);
        let start = Instant::now();
        launch(client, &input, &mut output)?;
        times.push(start.elapsed());
        ensure(inspector.kernels()[0].source.contains("erf"), "the source has no erf")?;
    }
    times.sort();
    Ok(Measurement::new(times[samples / 2]))
}

pub fn rows(suite: &mut Suite) {
    suite.row("copy (kernel)", |client| elementwise::<f32, 1>(client, Function::Copy));
    for (name, function) in [("erf", Function::Erf), ("gelu", Function::Gelu)] {
        suite.row(&format!("{name} f32"), |client| elementwise::<f32, 1>(client, function));
        suite.row(&format!("{name} bf16"), |client| elementwise::<bf16, 2>(client, function));
    }
    if !suite.client().info().is_gpu {
        suite.row("gelu f32 / plain Rust loop", |_| plain_loop());
    }
    suite.row("smooth / by hand", |client| smoothing(client, false));
    suite.row("smooth / iterators", |client| smoothing(client, true));
    let gelu: Launch = |client, input, output| {
        let (input, output) = (input.lines(4), output.lines_mut(4));
        map::launch::<f32, 1>(client, Grid::linear(1), input, output, Function::Gelu)
    };
    if cfg!(feature = "wgpu") {
        suite.row("lower gelu to WGSL", |_| lowering("wgsl", 51, gelu));
    }
    if cfg!(feature = "cuda") {
        suite.row("lower gelu to CUDA", |_| lowering("cuda", 51, gelu));
        let short: Launch = |client, a, b| unrolled::launch::<1024>(client, Grid::linear(1), a, b);
        let long: Launch = |client, a, b| unrolled::launch::<16384>(client, Grid::linear(1), a, b);
        suite.row("lower 2048 unrolled turns to CUDA", |_| lowering("cuda", 3, short));
        suite.row("lower 32768 unrolled turns to CUDA", |_| lowering("cuda", 3, long));
    }
}
