//! Seeded inputs and assertions, for testing kernels against a reference in `f64`.
//!
//! Nothing here launches a kernel, so a fault in one cannot hide itself.
//!
//! ```
//! use cubecl::prelude::*;
//! use cubecl::std::testing::{Input, Tolerance, assert_close};
//!
//! # let client = cubecl::default_client()?;
//! let input = Input::new(DType::F16, &[3, 5]).seed(7).scrambled().upload(&client)?;
//! let mut output = Input::new(DType::F32, &[3, 5]).scrambled().poisoned().upload(&client)?;
//! cubecl::std::cast_into(&client, &input.tensor, &mut output.tensor)?;
//! assert_close(&output.download(&client)?, &input.values, Tolerance::EXACT);
//! # Ok::<(), cubecl::Error>(())
//! ```

mod close;
mod input;
mod rng;

pub use close::{Tolerance, assert_close};
use cubecl::prelude::*;
use cubecl_runtime::{Error, Result};
pub use input::{Distribution, Input, Sample};
pub use rng::Rng;

/// Evaluates an expression in which `$T` is the Rust type for a `DType`.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_type!($dtype, $T, $body, Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16,
            U32 u32, U64 u64, F16 f16, BF16 bf16, F32 f32, F64 f64, E4M3 e4m3, E5M2 e5m2)
    };
    ($dtype:expr, $T:ident, $body:expr, $($name:ident $ty:ty),*) => {
        match $dtype {
            $(DType::$name => {
                type $T = $ty;
                Ok($body)
            })*
            other => Err(Error::Unsupported(format!("the host has no type for {other}"))),
        }
    };
}

/// What a value becomes when it is converted to a type as `as` does.
pub fn round_to(dtype: DType, value: f64) -> f64 {
    with_type!(dtype, T => f64::cast_from(T::cast_from(value))).unwrap_or(value)
}

/// A contiguous tensor of these values, converted to `dtype` as `as` does.
pub fn upload_f64(
    client: &ComputeClient,
    dtype: DType,
    values: &[f64],
    shape: &[usize],
) -> Result<TensorHandle> {
    with_type!(dtype, T => {
        let values = Vec::from_iter(values.iter().map(|&value| T::cast_from(value)));
        TensorHandle::upload(client, &values, shape)?
    })
}

/// The elements of any view of any type, with the last axis counting fastest.
pub fn download_f64(client: &ComputeClient, tensor: &TensorHandle) -> Result<Vec<f64>> {
    with_type!(tensor.dtype(), T => {
        let extent = client.download(tensor.flat_extent().as_slice::<T>()?)?;
        let offsets = offsets(tensor.shape(), tensor.strides());
        offsets.into_iter().map(|offset| f64::cast_from(extent[offset])).collect()
    })
}

/// The offset of each element of a layout, with the last axis counting fastest.
pub fn offsets(shape: &[usize], strides: &[usize]) -> Vec<usize> {
    if shape.contains(&0) {
        return Vec::new();
    }
    shape.iter().zip(strides).fold(vec![0], |rows, (&size, &stride)| {
        rows.iter().flat_map(|row| (0..size).map(move |index| row + index * stride)).collect()
    })
}
