//! Tensors whose values the host knows.

use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};

use super::{Rng, download_f64, offsets, round_to, upload_f64};

/// The elements of storage after an [`Input`]'s last.
const MARGIN: usize = 16;

/// What an [`Input`]'s values are, before they are converted to its type.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Distribution {
    /// Evenly spread from the first number to the second.
    Uniform(f64, f64),
    /// Normal, with a mean and a standard deviation.
    Normal(f64, f64),
    /// Integers from the first to the second, both included.
    Integers(i64, i64),
    /// One value.
    Constant(f64),
    /// 0, 1, 2 and so on.
    Counting,
    /// These values, over and over.
    Values(Vec<f64>),
}

impl Distribution {
    fn draw(&self, index: usize, rng: &mut Rng) -> f64 {
        match *self {
            Self::Uniform(low, high) => low + (high - low) * rng.unit(),
            Self::Normal(mean, deviation) => {
                let radius = (-2.0 * (1.0 - rng.unit()).ln()).sqrt();
                mean + deviation * radius * (core::f64::consts::TAU * rng.unit()).cos()
            }
            Self::Integers(low, high) => {
                low as f64 + (rng.unit() * (high as f64 - low as f64 + 1.0)).floor()
            }
            Self::Constant(value) => value,
            Self::Counting => index as f64,
            Self::Values(ref values) => {
                index.checked_rem(values.len()).map_or(0.0, |at| values[at])
            }
        }
    }
}

/// A value that shows in any result that it reaches.
fn poison(dtype: DType) -> f64 {
    round_to(dtype, if dtype.is_float() { f64::NAN } else { 113.0 })
}

/// Describes a seeded tensor. The storage between and around its elements holds poison: NaN, or
/// 113 in an integer type.
#[derive(Clone, Debug)]
pub struct Input {
    dtype: DType,
    shape: Vec<usize>,
    strides: Option<Vec<usize>>,
    offset: usize,
    is_scrambled: bool,
    distribution: Distribution,
    seed: u64,
}

impl Input {
    /// A contiguous tensor: of floats from −1 to 1, or of integers from −9 or 0 to 9.
    pub fn new(dtype: DType, shape: &[usize]) -> Self {
        let distribution = match dtype {
            DType::Bool => Distribution::Integers(0, 1),
            _ if dtype.is_float() => Distribution::Uniform(-1.0, 1.0),
            _ => Distribution::Integers(if dtype.is_signed_int() { -9 } else { 0 }, 9),
        };
        let shape = shape.into();
        Self { dtype, shape, strides: None, offset: 0, is_scrambled: false, distribution, seed: 0 }
    }

    /// Chooses the values, and the layout if it is [`scrambled`](Input::scrambled).
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Gives it these strides, which may repeat elements.
    #[must_use]
    pub fn strides(self, strides: &[usize]) -> Self {
        Self { strides: Some(strides.into()), ..self }
    }

    /// Puts its first element this far into the storage.
    #[must_use]
    pub fn offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// Lets the seed choose the strides and the offset: the axes may be in any order, padded or
    /// spaced out, aligned or not. No element is repeated.
    #[must_use]
    pub fn scrambled(self) -> Self {
        Self { is_scrambled: true, ..self }
    }

    /// Draws the values from this distribution.
    #[must_use]
    pub fn distribution(self, distribution: Distribution) -> Self {
        Self { distribution, ..self }
    }

    /// Fills it with poison too, as suits an output.
    #[must_use]
    pub fn poisoned(self) -> Self {
        let poison = poison(self.dtype);
        self.distribution(Distribution::Constant(poison))
    }

    /// The strides and the offset.
    fn layout(&self) -> (Vec<usize>, usize) {
        let rank = self.shape.len();
        let rng = &mut Rng::new(!self.seed);
        let mut vary =
            |choices: &[usize]| if self.is_scrambled { rng.pick(choices) } else { choices[0] };
        let (offset, mut step) = (self.offset + vary(&[0, 0, 16, 1, 6]), vary(&[1, 1, 1, 1, 1, 2]));
        let paddings = Vec::from_iter((0..rank).map(|_| vary(&[0, 0, 0, 16, 1])));
        let is_permuted = vary(&[0, 1]) == 1;
        let order = if is_permuted { rng.permutation(rank) } else { (0..rank).rev().collect() };
        let mut strides = vec![0; rank];
        for axis in order {
            strides[axis] = step;
            step = step.saturating_mul(self.shape[axis].max(1)).saturating_add(paddings[axis]);
        }
        (self.strides.clone().unwrap_or(strides), offset)
    }

    /// Makes the tensor on a device.
    pub fn upload(&self, client: &ComputeClient) -> Result<Sample> {
        let (dtype, shape, (strides, offset)) = (self.dtype, &self.shape, self.layout());
        let extent = TensorHandle::empty_strided(client, dtype, shape, &strides)?.extent();
        let len = offset.saturating_add(extent + MARGIN);
        // The device refuses an absurd size with an error, where the host would abort.
        TensorHandle::empty(client, dtype, &[len])?;

        let (mut storage, mut rng) = (vec![poison(dtype); len], Rng::new(self.seed));
        let places = Vec::from_iter(offsets(shape, &strides).iter().map(|place| offset + place));
        for (index, &place) in places.iter().enumerate() {
            storage[place] = round_to(dtype, self.distribution.draw(index, &mut rng));
        }
        let values = places.iter().map(|&place| storage[place]).collect();
        let storage = upload_f64(client, dtype, &storage, &[len])?;
        Ok(Sample { tensor: storage.as_strided(shape, &strides, offset)?, values, storage, places })
    }
}

/// A tensor that an [`Input`] made.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The tensor.
    pub tensor: TensorHandle,
    /// What its elements were at first, exactly, with the last axis counting fastest.
    pub values: Vec<f64>,
    storage: TensorHandle,
    places: Vec<usize>,
}

impl Sample {
    /// What its elements are now. It is an error if the storage around them has changed.
    pub fn download(&self, client: &ComputeClient) -> Result<Vec<f64>> {
        let mut storage = download_f64(client, &self.storage)?;
        let values = self.places.iter().map(|&place| storage[place]).collect();
        let poison = poison(self.storage.dtype());
        self.places.iter().for_each(|&place| storage[place] = poison);
        match storage.iter().position(|&x| x != poison && !(x.is_nan() && poison.is_nan())) {
            None => Ok(values),
            Some(place) => {
                let (value, tensor) = (storage[place], &self.tensor);
                let message =
                    format!("{value} was written at {place}, which is outside {tensor:?}");
                Err(Error::invalid_argument("tensor", message))
            }
        }
    }
}
