//! Tensors with broadcasting, fused elementwise operations and reverse-mode gradients.
//!
//! ```
//! use cubecl_tensor::Tensor;
//!
//! # fn run(client: &cubecl_runtime::ComputeClient) -> cubecl_runtime::Result<()> {
//! let x = Tensor::upload(client, &[1.0f32, 2.0, 3.0], &[3])?.with_grad()?;
//! let loss = x.mul(&x)?.add(1.0)?.sum()?;
//! assert_eq!(loss.item::<f32>()?, 17.0);
//! assert_eq!(loss.backward()?.get(&x)?.download::<f32>()?, [2.0, 4.0, 6.0]);
//! # Ok(()) }
//! ```

// `tensor` is the type, `value` holds or computes its elements, and `fusion` decides when. `autodiff`
// keeps the graph, and `window` the layouts of its views. Each other module is a family of
// operations, with every gradient beside its operation.

#![forbid(unsafe_code)]

extern crate cubecl_core as cubecl;

mod arithmetic;
mod autodiff;
mod creation;
mod fusion;
mod indexing;
mod logic;
mod math;
mod normalization;
mod operand;
mod product;
mod reduction;
mod shape;
mod tensor;
mod value;
mod window;

pub use autodiff::Gradients;
pub use operand::Operand;
pub use tensor::Tensor;

/// A shape or its strides.
type Axes = smallvec::SmallVec<[usize; 6]>;
