//! The kernel language of CubeCL: what a `#[cube]` function can use, and how it is lowered.
//!
//! | Module | Job |
//! | --- | --- |
//! | `lower` | Runs a function's tree on symbolic values, which emits IR |
//! | `mirror` | std's numbers, traits and methods as kernels have them |
//! | `launch` | A kernel's arguments, its identity, and its way to the runtime |
//! | `hardware` | What a device has and a host has not: positions, memories, lines, planes and matrix units |

#![deny(unsafe_code)]

// Generated code names the crate that users depend on.
extern crate self as cubecl;

mod hardware;
mod launch;
mod lower;
mod mirror;

pub use cubecl_macros::cube;
pub use cubecl_runtime::{ComputeClient, Grid, Result};
pub use hardware::atomic::Atomic;
pub use hardware::containers::{Array, SharedMemory, Tensor, TensorIndex};
pub use hardware::line::{IntoLine, Lanes, Line, LineSlice, select_many};
pub use hardware::{barrier, cmma, hint, mma, schedule, tile, tma, wgmma};
pub use launch::counter::{Counter, Reading};
pub use launch::{Argument, compose};
pub use lower::cube_type::{CubeType, select};
pub use mirror::element::Element;
pub use mirror::number::{Float, Int, Numeric};

/// The crate `glam`, whose vectors, matrices and quaternions work in kernels.
#[cfg(feature = "glam")]
pub mod glam {
    #[doc(no_inline)]
    pub use ::glam::*;

    pub use crate::mirror::glam::functions::*;
}

/// The crate `num-complex`, whose `Complex` works in kernels.
#[cfg(feature = "num-complex")]
pub mod num_complex {
    #[doc(no_inline)]
    pub use ::num_complex::*;

    pub use crate::mirror::complex::functions::*;
}

/// What kernels, and the code that launches them, use most.
pub mod prelude {
    pub use cubecl_runtime::{
        Buffer, ComputeClient, CubeCount, CubeDim, DType, Grid, TensorHandle, bf16, e4m3, e5m2, f16,
    };

    pub use crate::hardware::plane::*;
    pub use crate::hardware::position::constants::*;
    pub use crate::hardware::sync::*;
    // Only the companions, for those who import the functions from their own crates.
    #[cfg(feature = "num-complex")]
    pub use crate::mirror::complex::functions::*;
    #[cfg(feature = "glam")]
    pub use crate::mirror::glam::functions::*;
    pub use crate::{
        Array, Atomic, CubeType, Element, Float, Int, Lanes, Line, LineSlice, Numeric,
        SharedMemory, Tensor, cmma, comptime, cube, select, select_many, terminate,
    };
}

/// Evaluates Rust on the host while the kernel is lowered, and gives the result as a constant.
///
/// The code can be anything, and can use the kernel's comptime values: `#[comptime]` parameters
/// and fields, variables that hold constants, the counters of unrolled loops, `CUBE_DIM`, and the
/// `size()`, `line_size()`, `rank()` and constant `len()` of run-time values. A panic in it makes
/// the launch an error.
#[macro_export]
macro_rules! comptime {
    ($($code:tt)*) => {{ $($code)* }};
}

/// Ends the unit, from any depth of calls.
#[macro_export]
macro_rules! terminate {
    () => {
        ::core::panic!("`terminate!` only runs in a kernel")
    };
}

/// What generated code calls. None of it is API.
#[doc(hidden)]
pub mod __private {
    pub use cubecl_macros::{
        macros_in_kernels_need_cube_on_their_definitions, only_cube_functions_can_be_called,
    };

    pub use crate::hardware::position::position;
    pub use crate::launch::{
        AnyElement, ByEquality, ByHashAlone, ByParts, Comptime, Definition, HashesBits,
        HashesValue, Input, Kernel, Launch, SameElement, identify_variant, runtime,
    };
    pub use crate::lower::cube_type::Shaped;
    pub use crate::lower::probe::*;
    pub use crate::lower::support::*;
    pub use crate::lower::{Flow, Lowerer, Type, Value};
    pub use crate::mirror::number::Defined;

    /// Std's traits and functions as kernels have them.
    pub mod mirror {
        pub use crate::mirror::*;
    }

    /// The traits whose methods a lowering calls.
    pub mod in_scope {
        pub use crate::lower::probe::{
            AnyType as _, ForeignProbe as _, ForeignValue as _, FunctionValue as _,
            IsImported as _, LeftFirst as _, Opaque as _, Peel as _, RightFirst as _,
            Transparent as _, UnitValue as _, UnsizedStep as _, WhenNeither as _, WhenSync as _,
            WhenUnwindSafe as _, WithSamples as _, WithoutSamples as _,
        };
        pub use crate::mirror::in_scope::*;
    }

    /// The names in a function's tree.
    pub mod tree {
        pub use core::option::Option::{None, Some};

        pub use crate::lower::syntax::*;
    }
}
