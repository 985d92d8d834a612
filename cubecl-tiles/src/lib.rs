//! What tensor-core kernels share. Each computes its output a tile at a time, in *steps* along a
//! sum, from operands that pass through a ring of *stages* in shared memory.
//!
//! | Question | Answer |
//! | --- | --- |
//! | Which tile does a cube compute? | [`Tiling`], [`TileOrder`] |
//! | Which steps of it? | [`Schedule`], [`Cut`], [`Partials`] |
//! | Where do the operands come from? | [`Source`], [`Mapped`], [`Table`], [`Strip`] |
//! | How do loads overlap with products? | [`pipeline`] |
//! | How is a row of sums reduced or scaled? | [`rows`] |
//! | How do the sums reach the output? | [`Writer`] |
//! | Which tiling is the fastest? | [`cost`] |

#![forbid(unsafe_code)]

extern crate cubecl_core as cubecl;

pub mod cost;
mod groups;
mod matrix;
mod order;
mod partials;
pub mod pipeline;
#[doc(hidden)]
pub mod planning;
pub mod rows;
mod schedule;
mod source;
mod strip;
mod table;
mod writer;

pub use matrix::{Matrix, load_or_zero};
pub use order::{Axis, Corner, Order, OrderArgument, TileOrder, Tiling};
pub use partials::{Partials, PartialsArgument, Workspace};
pub use schedule::{Cut, Schedule, ScheduleArgument, Task};
pub use source::{Mapped, Source};
pub use strip::Strip;
pub use table::Table;
pub use writer::{Output, OutputArgument, Writer, lined_output, mapped_output, slab_bytes};
