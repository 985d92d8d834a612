//! Sentence embeddings from `sentence-transformers/all-MiniLM-L6-v2`, on `cubecl::tensor`.

#![forbid(unsafe_code)]

mod config;
mod encoder;
mod error;
#[cfg(feature = "text")]
mod hub;
#[cfg(feature = "text")]
mod model;
#[cfg(feature = "text")]
mod weights;

pub use config::Config;
pub use encoder::{Encoder, Step, Weights};
pub use error::{Error, Result};
#[cfg(feature = "text")]
pub use hub::Hub;
#[cfg(feature = "text")]
pub use model::{Model, rank};
