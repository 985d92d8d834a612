//! Runs a program: clusters of cubes on threads, and within each, groups of units in turn.

mod access;
mod barrier;
mod blocks;
mod execute;
mod flight;
mod fp8_sums;
mod group;
mod observer;
mod plane;
mod product;
mod report;
mod threads;
mod transfer;
mod view;
mod warpgroup;
mod worker;

use core::sync::atomic::AtomicU32;

use cubecl_ir::MessageId;
use cubecl_runtime::Error;

use crate::program::Program;
use crate::storage::Elements;

pub(crate) use barrier::BarrierId;
pub(crate) use blocks::{CHUNK_BYTES, PLANE};
pub(crate) use group::{Group, State};
pub(crate) use observer::{Actor, AsyncAccess, Event, MemoryAccess, Observer};
pub(crate) use product::{FragmentLayout, Product};
pub(crate) use threads::run;
pub(crate) use view::{Site, View};
pub(crate) use warpgroup::TF32_MASK;
use worker::Worker;

/// What the threads of one launch share.
pub(crate) struct Launch<'a> {
    pub program: &'a Program,
    pub cube_count: [u32; 3],
    pub buffers: &'a [Elements<'a>],
    pub scalars: &'a [u64],
    pub report: &'a [AtomicU32],
    pub tag: [u32; 2],
}

/// Why a launch ended early.
pub(crate) enum Fault {
    Panic { message: MessageId, cube: [u32; 3], unit: u32, args: Vec<u64> },
    Error(Error),
}

impl<E: Into<Error>> From<E> for Box<Fault> {
    fn from(error: E) -> Self {
        Self::new(Fault::Error(error.into()))
    }
}

pub(crate) type Outcome<T = ()> = Result<T, Box<Fault>>;

impl Launch<'_> {
    pub fn clusters(&self) -> u64 {
        let cubes = self.cube_count.iter().fold(1u64, |all, &n| all.saturating_mul(n.into()));
        cubes / self.program.cluster_size as u64
    }

    /// The coordinates of the cube with this index, where x counts fastest.
    pub fn position(&self, cube: u64) -> [u32; 3] {
        let [width, height, _] = self.cube_count.map(u64::from);
        [cube % width, cube / width % height, cube / width / height].map(|at| at as u32)
    }
}
