//! Evaluates a list of expressions on the host and on every device, and compares their scalars.

use cubecl::prelude::*;
use cubecl::{BackendKind, BufferElement, Feature};
use glam::*;
use num_complex::Complex;

use crate::harness::{has, output};
use common::each_device;

/// The numbers in a sample.
pub const INPUTS: usize = 40;
/// The most scalars in a result.
pub const SLOTS: usize = 16;
const SAMPLES: usize = 192;
/// The first samples of floats have many of these.
const EDGES: [f64; 8] = [0.0, -0.0, 1.0, -1.0, 0.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
const EDGE_SAMPLES: usize = 128;

/// How far a result may be from the host's.
#[derive(Clone, Copy, PartialEq)]
pub enum Match {
    Bits,
    /// The host's SIMD code may sum in another order, and treat zeros and NaNs otherwise.
    Simd,
    /// The result goes through a math library.
    Library,
}

#[cube]
pub trait Flatten {
    fn flatten<T: Numeric>(self, slots: &mut [T]);
}

#[cube]
impl<E: Element, const N: usize> Flatten for [E; N] {
    fn flatten<T: Numeric>(self, slots: &mut [T]) {
        #[unroll]
        for index in 0..N {
            slots[index] = T::cast_from(self[index]);
        }
    }
}

#[cube]
impl<A: Flatten, B: Flatten> Flatten for (A, B) {
    fn flatten<T: Numeric>(self, slots: &mut [T]) {
        self.0.flatten(slots);
        self.1.flatten(&mut slots[SLOTS / 2..]);
    }
}

#[cube]
impl<A: Flatten> Flatten for Option<A> {
    fn flatten<T: Numeric>(self, slots: &mut [T]) {
        match self {
            Some(value) => value.flatten(slots),
            None => slots[0] = T::from_int(77),
        }
    }
}

#[cube]
impl<E: Element> Flatten for Complex<E> {
    fn flatten<T: Numeric>(self, slots: &mut [T]) {
        [self.re, self.im].flatten(slots);
    }
}

macro_rules! flatten {
    ($(|$value:ident| $array:expr => $($ty:ident)*;)*) => {$($(
        #[cube]
        impl Flatten for $ty {
            fn flatten<T: Numeric>(self, slots: &mut [T]) {
                let $value = self;
                $array.flatten(slots);
            }
        }
    )*)*};
}

flatten! {
    |it| [it] => bool i32 u32 usize f32 f64;
    |it| [it.bitmask()] => BVec2 BVec3 BVec3A BVec4 BVec4A;
    |it| it.to_array() => Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 IVec2 IVec3 IVec4 UVec2 UVec3 UVec4 Quat DQuat;
    |it| it.to_cols_array() => Mat2 Mat3 Mat3A Mat4 DMat2 DMat3 DMat4 Affine2 Affine3A;
}

/// Makes a test of some statements on the slice `$x`, and of groups of expressions after them.
macro_rules! agree {
    ($name:ident, |$x:ident: $lane:ident| { $($setup:tt)* } $($how:ident [$($result:expr),* $(,)?])*) => {
        mod $name {
            use super::*;
            use crate::foreign::agreement::{Flatten, INPUTS, Match, SLOTS, compare};

            const RESULTS: &[(Match, &str)] = &[$($((Match::$how, stringify!($result)),)*)*];

            #[cube]
            #[allow(unused_assignments, clippy::op_ref)]
            fn evaluate($x: &[$lane], slots: &mut [$lane], has_library: bool) {
                $($setup)*
                let mut start = 0;
                $($(
                    if has_library || const { !matches!(Match::$how, Match::Library) } {
                        Flatten::flatten($result, &mut slots[start..]);
                    }
                    start += SLOTS;
                )*)*
            }

            #[cube(launch)]
            fn kernel(inputs: &[$lane], slots: &mut [$lane], #[comptime] has_library: bool) {
                let len = const { RESULTS.len() * SLOTS };
                if ABSOLUTE_POS < inputs.len() / INPUTS {
                    let sample = &inputs[ABSOLUTE_POS * INPUTS..][..INPUTS];
                    evaluate(sample, &mut slots[ABSOLUTE_POS * len..][..len], has_library);
                }
            }

            #[test]
            fn matches_the_host() {
                compare(RESULTS, evaluate, |client, inputs, slots, has_library| {
                    let grid = Grid::linear(inputs.len() / INPUTS);
                    kernel::launch(client, grid, inputs, slots, has_library)
                });
            }
        }
    };
}

fn is_float<T: Numeric>() -> bool {
    T::cast_from(0.5) != T::ZERO
}

/// Floats from -2 to 2, or integers that are small and not zero.
fn inputs<T: Numeric>() -> Vec<T> {
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    Vec::from_iter((0..SAMPLES * INPUTS).map(|index| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        let number = (state >> 11) as f64 / (1_u64 << 51) as f64 - 2.0;
        T::cast_from(match is_float::<T>() {
            true if index < EDGE_SAMPLES * INPUTS && state & 24 != 0 => EDGES[state as usize % 8],
            true => number,
            false if T::MIN == T::ZERO => number.abs() * 14.0 + 1.0,
            false => number * 14.0 + number.signum(),
        })
    }))
}

/// Whether two results are within some steps, of the largest scalar or of 1.
fn are_close<T: Numeric>(actual: &[T], expected: &[T], steps: f64) -> bool {
    let [actual, expected] =
        [actual, expected].map(|all| Vec::from_iter(all.iter().map(|&x| f64::cast_from(x))));
    let epsilon = if size_of::<T>() == 8 { f64::EPSILON } else { f32::EPSILON.into() };
    let scale = expected.iter().filter(|x| x.is_finite()).fold(1.0, |most, x| x.abs().max(most));
    actual.iter().zip(&expected).all(|(a, e)| {
        a.to_bits() == e.to_bits()
            || a.is_nan() && e.is_nan()
            || (a - e).abs() < steps * epsilon * scale
    })
}

pub fn compare<T: Numeric + BufferElement>(
    results: &[(Match, &str)],
    host: fn(&[T], &mut [T], bool),
    launch: fn(&ComputeClient, &Buffer<T>, &mut Buffer<T>, bool) -> cubecl::Result<()>,
) {
    let (inputs, len) = (inputs::<T>(), results.len() * SLOTS);
    let mut expected = vec![T::ZERO; SAMPLES * len];
    inputs.chunks(INPUTS).zip(expected.chunks_mut(len)).for_each(|(x, slots)| host(x, slots, true));
    each_device(|client| {
        let is_cpu = client.info().backend == BackendKind::Cpu;
        if size_of::<T>() == 8 && !has(client, Feature::Float64, "a test of `f64`") {
            return Ok(());
        }
        let has_library = size_of::<T>() < 8 || has(client, Feature::Float64Math, "math on `f64`");
        let uploaded = client.upload(&inputs)?;
        let actual =
            output(client, expected.len(), |slots| launch(client, &uploaded, slots, has_library))?;
        let mut wrong = std::collections::BTreeMap::new();
        for (index, (actual, expected)) in
            actual.chunks(SLOTS).zip(expected.chunks(SLOTS)).enumerate()
        {
            let (sample, (how, text)) = (index / results.len(), results[index % results.len()]);
            let has_edges = is_float::<T>() && sample < EDGE_SAMPLES;
            let steps = match how {
                Match::Bits => 0.0,
                Match::Simd if !has_edges => 8.0,
                // Only the CPU device has the host's library, which decides the special cases.
                // Near a pole, `tan` magnifies a step of its cosines a hundredfold.
                Match::Library if has_library && !has_edges || is_cpu => 256.0,
                _ => continue,
            };
            if !are_close(actual, expected, steps) {
                let report = || format!("{actual:?} is not {expected:?}, in sample {sample}");
                wrong.entry(text).or_insert_with(report);
            }
        }
        assert!(wrong.is_empty(), "on {}: {wrong:#?}", client.info().id);
        Ok(())
    });
}
