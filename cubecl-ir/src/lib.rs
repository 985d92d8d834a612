//! The intermediate representation of CubeCL kernels.
//!
//! A [`Kernel`] is one function with everything inlined. Its values are immutable scalars; what
//! changes lives in a [`Memory`] and is reached by explicit loads and stores, which move up to 16
//! neighbouring elements at once. That is all that remains of lines, structs, enums, references
//! and closures. Control flow is a tree of regions with exits to any enclosing label.
//!
//! [`Op`] specifies each operation, [`Op::properties`] says what passes need to know of it, and
//! [`eval`] is the reference for the pure ones. A back end takes only the [`ValidKernel`] that
//! [`validate`] returns, and has [`legalize`] rewrite it into what the target can do.

#![forbid(unsafe_code)]

mod analysis;
mod asynchronous;
mod builder;
pub mod cmma;
mod constant;
mod copy;
mod dtype;
pub mod eval;
mod features;
mod fp8;
mod kernel;
pub mod legalize;
mod matrix;
mod message;
mod op;
mod packed;
pub mod passes;
mod print;
mod properties;
mod rewrite;
mod shared;
pub mod text;
mod validate;

pub use asynchronous::*;
pub use builder::{Builder, Checkpoint, Edge};
pub use constant::Constant;
pub use dtype::DType;
pub use features::{Feature, Features};
pub use fp8::{e4m3, e5m2};
pub use kernel::*;
pub use matrix::*;
pub use message::{Format, Message, Piece};
pub use op::*;
pub use packed::Packed;
pub use properties::{Effect, Properties, Team};
pub use shared::{Aliasing, SharedLayout};
pub use validate::{ValidKernel, ValidationError, validate};
