//! Random tensors, and random numbers inside kernels, from Philox4x32-10.
//!
//! A value depends on the [`Generator`]'s seed and offset and on the element's index, with the last
//! axis counting fastest. It does not depend on the device, the layout or the version of this crate.
//! `docs/random.md` defines each one.
//!
//! ```
//! use cubecl::prelude::*;
//! use cubecl::random::{Generator, random_bernoulli, random_normal};
//!
//! # let client = cubecl::default_client()?;
//! let mut generator = Generator::new(42);
//! let weights = random_normal(&client, &mut generator, DType::BF16, &[64, 64], 0.0, 0.02)?;
//! let mask = random_bernoulli(&client, &mut generator, DType::Bool, &[64], 0.9)?;
//! assert_eq!(generator.offset(), (64 * 64 + 64) / 4);
//! # Ok::<(), cubecl::Error>(())
//! ```

#![forbid(unsafe_code)]

extern crate cubecl_core as cubecl;

mod fill;
mod generator;
mod integers;
mod normal;
mod philox;
mod uniform;

pub use generator::Generator;
pub use integers::{
    random_bernoulli, random_bernoulli_into, random_bits, random_bits_into, random_integers,
    random_integers_into,
};
pub use normal::{random_normal, random_normal_into, to_normal};
pub use philox::{Philox, philox4x32};
pub use uniform::{random_uniform, random_uniform_into, to_uniform};
