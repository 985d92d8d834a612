//! Each kind of `#[cube]` item, under strict lints.

#![forbid(unsafe_code)]
#![warn(missing_docs, unreachable_pub, unused_qualifications, clippy::pedantic)]

use cubecl::prelude::*;

/// A trait.
#[cube]
pub trait Shift {
    /// Its method.
    fn apply<F: Float>(&self, x: Line<F>) -> Line<F>;
}

/// A function that is also an operation.
#[cube(operation(Smooth: Shift))]
#[must_use]
pub fn smooth<F: Float>(x: Line<F>) -> Line<F> {
    x.erf() * 0.5
}

/// An enum.
#[cube(launch)]
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Gain {
    /// One.
    #[default]
    Unity,
    /// Any.
    Fixed(f32),
}

#[cube]
impl Gain {
    /// A method.
    #[must_use]
    pub fn value(self) -> f32 {
        match self {
            Self::Unity => 1.0,
            Self::Fixed(gain) => gain.erf(),
        }
    }
}

/// A struct with a twin.
#[cube(launch)]
pub struct Signal<'a, F: Float> {
    /// Its samples.
    pub samples: &'a mut [Line<F>],
    /// Its gain.
    pub gain: Gain,
}

/// A kernel.
#[cube(launch)]
pub fn amplify<F: Float, S: Shift>(signal: Signal<'_, F>, shift: S, #[comptime] turns: usize, #[define(F)] dtype: DType) {
    let Signal { samples, gain } = signal;
    #[unroll(turns < 4)]
    for turn in 0..turns {
        samples[ABSOLUTE_POS + turn] = shift.apply(samples[turn]) * gain.value();
    }
}
