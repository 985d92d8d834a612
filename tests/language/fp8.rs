//! The 8-bit floats give the same bits on the host and on every device, and those are the right ones.

use cubecl::prelude::*;
use cubecl::{Error, Feature, Inspector, Result, TensorElement};

use common::{each_device, note};

const NAN: u8 = 0x7f;

trait Fp8: Float<Bits = u8> + TensorElement {}

impl Fp8 for e4m3 {}

impl Fp8 for e5m2 {}

/// A format as OCP defines it, without the library's conversions.
struct Model {
    /// The finite values from zero up, by their bits.
    finite: Vec<f64>,
    has_infinity: bool,
}

impl Model {
    fn of<F: Fp8>() -> Self {
        let has_infinity = F::DTYPE == DType::E5M2;
        let (steps, bias, count) = if has_infinity { (4, 15, 124) } else { (8, 7, 127) };
        let value = |bits: i32| {
            let (exponent, fraction) = (bits / steps, f64::from(bits % steps) / f64::from(steps));
            (f64::from(exponent.min(1)) + fraction) * 2f64.powi(exponent.max(1) - bias)
        };
        Self { finite: (0..count).map(value).collect(), has_infinity }
    }

    fn value(&self, bits: u8) -> f64 {
        let other = if self.has_infinity && bits & 0x7f == 0x7c { f64::INFINITY } else { f64::NAN };
        let size = self.finite.get(usize::from(bits & 0x7f)).copied().unwrap_or(other);
        if bits < 0x80 { size } else { -size }
    }

    fn nearest(&self, x: f64) -> u8 {
        let is_past = |low: usize| {
            let middle = (self.finite[low] + self.finite[low + 1]) / 2.0;
            x.abs() > middle || x.abs() == middle && low % 2 == 1
        };
        let size = (0..self.finite.len() - 1).filter(|&low| is_past(low)).count() as u8;
        let size = size + u8::from(x.is_infinite() && self.has_infinity);
        if x.is_nan() { NAN } else { size | u8::from(x.is_sign_negative()) << 7 }
    }

    /// Each value, each tie, the tie past the greatest value, and the extremes, with both signs.
    fn boundaries(&self) -> Vec<f64> {
        let (max, below) = (self.finite[self.finite.len() - 1], self.finite[self.finite.len() - 2]);
        let ties = self.finite.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0);
        let far =
            [max + (max - below) / 2.0, 1e9, 1e30, 1e300, 1e-30, 1e-300, f64::INFINITY, f64::NAN];
        self.finite.iter().copied().chain(ties).chain(far).flat_map(|x| [x, -x]).collect()
    }
}

fn all<F: Fp8>() -> Vec<F> {
    (0..=255).map(F::from_bits).collect()
}

fn bits<F: Fp8>(values: &[F]) -> Vec<u8> {
    values.iter().map(|value| value.to_bits()).collect()
}

#[cube(launch)]
fn convert<A: Numeric, B: Numeric>(from: &[Line<A>], to: &mut [Line<B>]) {
    if ABSOLUTE_POS < from.len() {
        to[ABSOLUTE_POS] = from[ABSOLUTE_POS].cast::<B>();
    }
}

/// The values converted by the host, and by the device singly and in lines, which CUDA does in pairs.
fn conversions<A, B>(client: &ComputeClient, values: &[A]) -> Result<[Vec<B>; 3]>
where
    A: Numeric + TensorElement,
    B: Numeric + TensorElement,
{
    let from = client.upload(&values.repeat(4))?;
    let on_device = |width| -> Result<Vec<B>> {
        let mut to = client.empty::<B>(4 * values.len())?;
        let grid = Grid::linear(4 * values.len() / width);
        convert::launch::<A, B>(client, grid, from.lines(width), to.lines_mut(width))?;
        Ok(client.download(&to)?.split_off(3 * values.len()))
    };
    Ok([values.iter().map(|&value| B::cast_from(value)).collect(), on_device(1)?, on_device(4)?])
}

fn check_widening<F: Fp8>(client: &ComputeClient) -> Result<()> {
    let model = Model::of::<F>();
    let expected = Vec::from_iter((0..=255).map(|bits| model.value(bits) as f32));
    for found in conversions::<F, f32>(client, &all())? {
        assert_eq!(format!("{found:?}"), format!("{expected:?}"));
    }
    for found in conversions::<F, f16>(client, &all())? {
        assert_eq!(format!("{found:?}"), format!("{expected:?}"));
    }
    for found in conversions::<F, i8>(client, &all())? {
        assert_eq!(found, Vec::from_iter(expected.iter().map(|&x| x as i8)));
    }
    // A copy keeps even a NaN's bits.
    for found in conversions::<F, F>(client, &all())? {
        assert_eq!(bits(&found), bits(&all::<F>()));
    }
    Ok(())
}

#[test]
fn all_256_values_widen_exactly() {
    each_device(check_widening::<e4m3>);
    each_device(check_widening::<e5m2>);
}

fn check_rounding_of<A: Numeric + TensorElement, F: Fp8>(
    client: &ComputeClient,
    values: impl IntoIterator<Item = A>,
) -> Result<()> {
    let (model, values) = (Model::of::<F>(), Vec::from_iter(values));
    for found in conversions::<A, F>(client, &values)? {
        for (&value, found) in values.iter().zip(found) {
            let expected = model.nearest(f64::cast_from(value));
            assert_eq!(found.to_bits(), expected, "{value:?} of {} as {}", A::DTYPE, F::DTYPE);
        }
    }
    Ok(())
}

fn check_rounding<F: Fp8>(client: &ComputeClient) -> Result<()> {
    let edges = Model::of::<F>().boundaries();
    let floats = edges.iter().map(|&x| x as f32).flat_map(|x| [x.next_down(), x, x.next_up()]);
    check_rounding_of::<_, F>(client, floats)?;
    let halves = edges.iter().map(|&x| bf16::from_f64(x).to_bits());
    let halves = halves.flat_map(|bits| [bits.wrapping_sub(1), bits, bits.wrapping_add(1)]);
    check_rounding_of::<_, F>(client, halves.map(bf16::from_bits))?;
    check_rounding_of::<_, F>(client, all::<e4m3>().into_iter().filter(|x| !x.is_nan()))?;
    check_rounding_of::<_, F>(client, all::<e5m2>().into_iter().filter(|x| !x.is_nan()))?;
    let integers = edges.iter().flat_map(|&x| [-1, 0, 1].map(|by| (x as i64).saturating_add(by)));
    check_rounding_of::<_, F>(client, integers.clone().map(|x| x as i32))?;
    if client.supports(Feature::Int64) {
        check_rounding_of::<_, F>(client, integers.clone())?;
        check_rounding_of::<_, F>(client, integers.map(|x| x as u64))?;
    }
    if client.supports(Feature::Float64) {
        // By way of the nearest `f32`, the neighbours of a tie would round as the tie does.
        check_rounding_of::<_, F>(
            client,
            edges.iter().flat_map(|&x| [x.next_down(), x, x.next_up()]),
        )?;
    }
    Ok(())
}

#[test]
fn conversions_round_once_and_saturate_at_every_boundary() {
    each_device(check_rounding::<e4m3>);
    each_device(check_rounding::<e5m2>);
}

const RESULTS: usize = 12;

#[cube]
fn results<F: Float>(a: F, b: F, c: F) -> [F; RESULTS] {
    let flags = a.is_finite() as u32 + 2 * a.is_infinite() as u32 + 4 * a.is_nan() as u32;
    let order = (a < b) as u32 + 2 * (a == b) as u32 + 4 * a.is_normal() as u32;
    let limits = [F::MAX, F::INFINITY, F::EPSILON, F::MIN_POSITIVE];
    [
        a + b,
        a - b,
        a * b,
        a / b,
        a.mul_add(b, c),
        -a,
        a.abs().sqrt(),
        a.abs().max(b.abs()),
        [a, b, c].into_iter().sum(),
        F::cast_from(flags),
        F::cast_from(order),
        limits[order as usize % 4],
    ]
}

#[cube(launch)]
fn compute<F: Float>(values: &[F], output: &mut [F], #[define(F)] _dtype: DType) {
    let [a, b, c] = operands(ABSOLUTE_POS).map(|at| values[at]);
    for (at, result) in results(a, b, c).into_iter().enumerate() {
        output[RESULTS * ABSOLUTE_POS + at] = result;
    }
}

/// Every pair of values, with a third that varies.
#[cube]
fn operands(case: usize) -> [usize; 3] {
    [case / 256, case % 256, case * 73 / 64 % 256]
}

fn check_arithmetic<F: Fp8>() {
    let (model, values) = (Model::of::<F>(), all::<F>());
    let mut expected = Vec::new();
    for case in 0..1 << 16 {
        let [a, b, c] = operands(case).map(|at| values[at]);
        expected.extend(results(a, b, c).map(F::to_bits));
        if case % 7 == 0 {
            let [a, b] = [a, b].map(|x| model.value(x.to_bits()));
            let basic = [a + b, a - b, a * b, a / b].map(|x| model.nearest(x));
            assert_eq!(expected[RESULTS * case..][..4], basic, "{a} and {b}");
        }
    }
    each_device(|client| {
        let input = TensorHandle::upload(client, &values, &[256])?;
        let mut output = TensorHandle::empty(client, F::DTYPE, &[expected.len()])?;
        compute::launch(client, Grid::linear(1 << 16), &input, &mut output, F::DTYPE)?;
        let found = bits(&client.download(output.as_slice::<F>()?)?);
        let wrong = (0..found.len()).find(|&at| found[at] != expected[at]);
        let show = |at| (operands(at / RESULTS), at % RESULTS, found[at], expected[at]);
        assert_eq!(wrong.map(show), None, "{}", F::DTYPE);
        Ok(())
    });
}

#[test]
fn arithmetic_on_every_pair_gives_the_hosts_bits() {
    check_arithmetic::<e4m3>();
    check_arithmetic::<e5m2>();
}

#[test]
fn the_limits_are_those_of_the_formats() {
    let limits = [e4m3::MAX, e4m3::MIN, e4m3::INFINITY, e4m3::EPSILON, e4m3::MIN_POSITIVE];
    assert_eq!(limits.map(f32::from), [448.0, -448.0, 448.0, 0.125, 1.0 / 64.0]);
    let limits = [e5m2::MAX, e5m2::MIN, e5m2::INFINITY, e5m2::EPSILON, e5m2::MIN_POSITIVE];
    assert_eq!(limits.map(f32::from), [57344.0, -57344.0, f32::INFINITY, 0.25, 1.0 / 16384.0]);
    assert!(e4m3::MAX.is_finite() && !e4m3::MAX.is_infinite() && e5m2::INFINITY.is_infinite());
    // The product is a tie, which the addend decides although an `f32` sum loses it.
    let [a, b] = [192.0, 24.0].map(e5m2::from_f32);
    assert_eq!((a * b).to_f32(), 4096.0);
    assert_eq!(a.mul_add(b, e5m2::from_bits(1)).to_f32(), 5120.0);
}

/// The types' own methods, and their way through shared memory and words.
#[cube(launch)]
fn reverse(words: &[u32], output: &mut [f32], scale: e5m2) {
    let (mut shared, at) = (SharedMemory::<e4m3>::new(4), UNIT_POS as usize);
    shared[at] = Line::from([words[0]]).reinterpret::<e4m3>()[at];
    sync_cube();
    let limit = e4m3::from_f64(comptime!(1.0625 + 1e-12));
    let value = shared[3 - at].min(e4m3::from_f32(100.0)).max(limit);
    output[at] = e4m3::from_bits(value.to_bits() | 0x80).to_f32() * f32::from(scale);
}

#[test]
fn the_types_own_methods_work_in_kernels() {
    each_device(|client| {
        let (words, mut output) = (client.upload(&[0x7e40_0144])?, client.empty(4)?);
        let grid = Grid::new(CubeCount::new_1d(1), CubeDim::new_1d(4));
        reverse::launch(client, grid, &words, &mut output, e5m2::from_f32(-2.0))?;
        assert_eq!(client.download(&output)?, [192.0, 4.0, 2.25, 6.0]);
        Ok(())
    });
}

#[test]
fn cuda_converts_lines_in_pairs_on_every_architecture() {
    for target in ["cuda:sm_75", "cuda:sm_80", "cuda:sm_89", "cuda:sm_120"] {
        let compiled = Inspector::new(target).and_then(|inspector| {
            let (client, grid) = (inspector.client(), Grid::linear(1));
            let (mut a, mut b) = (client.empty::<e4m3>(4)?, client.empty::<e5m2>(4)?);
            convert::launch::<e4m3, e5m2>(client, grid, a.lines(4), b.lines_mut(4))?;
            convert::launch::<e5m2, e4m3>(client, grid, b.lines(4), a.lines_mut(4))?;
            for kernel in inspector.kernels() {
                let (_, body) = kernel.source.split_once("__global__").unwrap();
                assert!(body.matches("narrow_").count() == 2 && body.contains("widen_"), "{body}");
            }
            inspector.compile()
        });
        match compiled {
            Err(error @ (Error::Unavailable { .. } | Error::UnknownDevice { .. })) => {
                note(format_args!("fp8 was not compiled for {target}: {error}"));
            }
            compiled => assert_eq!(compiled.unwrap().len(), 2),
        }
    }
}
