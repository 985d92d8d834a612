//! One recorded command.

use std::sync::Arc;

use super::Reading;
use super::counter::Shift;
use crate::backend::{Cubes, Dispatch, Memory, Stream};
use crate::grid::Count;
use crate::kernels::Loaded;
use crate::launch::{self, Argument};
use crate::memory::{Allocation, Region};
use crate::queue::Mode;
use crate::{ComputeClient, Result};

pub(crate) enum Command {
    Launch {
        kernel: Arc<Loaded>,
        count: Count<Allocation>,
        buffers: Vec<(Allocation, Mode)>,
        scalars: Vec<u64>,
        moving: Vec<MovingScalar>,
    },
    Copy {
        from: Allocation,
        to: Allocation,
    },
    Zero(Allocation),
}

/// Two scalars that hold a counter's reading, which each replay moves on.
pub(crate) struct MovingScalar {
    index: usize,
    recorded: u64,
    shift: Arc<Shift>,
}

impl Command {
    pub fn launch(
        kernel: Arc<Loaded>,
        count: Count<Allocation>,
        buffers: &[Argument],
        scalars: &[u64],
        readings: &[(usize, Reading)],
    ) -> Self {
        let buffers = buffers.iter().map(|&(region, mode)| (region.to_owned(), mode)).collect();
        let moving = readings.iter().filter_map(|&(index, reading)| {
            Some(MovingScalar { index, recorded: reading.recorded, shift: reading.shift()? })
        });
        Self::Launch { kernel, count, buffers, scalars: scalars.into(), moving: moving.collect() }
    }

    pub(super) fn run(&self, client: &ComputeClient) -> Result<()> {
        match self {
            Self::Launch { kernel, count, scalars, moving, .. } => {
                let mut scalars = scalars.clone();
                for MovingScalar { index, recorded, shift } in moving {
                    scalars[*index..][..2].copy_from_slice(&launch::words(shift.apply(*recorded)));
                }
                launch::dispatch(client, kernel, count.borrowed(), &self.uses(), &scalars)
            }
            Self::Copy { from, to } => client.copy_bytes(from.region(), to.region()),
            Self::Zero(to) => client.zero_bytes(to.region()),
        }
    }

    /// Whether it is the same at each replay, and so can be in a graph.
    pub(super) fn is_fixed(&self) -> bool {
        match self {
            Self::Launch { count: Count::Indirect(_), .. } => false,
            Self::Launch { moving, .. } => moving.is_empty(),
            Self::Copy { .. } | Self::Zero(_) => true,
        }
    }

    /// Queues a fixed command on a stream that is being captured.
    pub(super) fn capture(&self, stream: &mut dyn Stream, report: &dyn Memory) -> Result<()> {
        match self {
            Self::Launch { kernel, count: Count::Direct(count), buffers, scalars, .. } => {
                let spans =
                    Vec::from_iter(buffers.iter().map(|(buffer, _)| buffer.region().span()));
                let cubes = Cubes::Direct(*count);
                let mut dispatch = Dispatch::new(&*kernel.module, cubes, &spans, scalars, report);
                dispatch.tag = kernel.info.captured_tag();
                stream.launch(&dispatch)
            }
            Self::Launch { .. } => unreachable!("an indirect launch is not fixed"),
            Self::Copy { from, to } => {
                stream.copy(Region { len: to.len, ..from.region() }.span(), to.region().span())
            }
            Self::Zero(to) => stream.zero(to.region().span()),
        }
    }

    pub(super) fn uses(&self) -> Vec<Argument<'_>> {
        match self {
            Self::Launch { buffers, .. } => {
                buffers.iter().map(|(buffer, mode)| (buffer.region(), *mode)).collect()
            }
            Self::Copy { from, to } => {
                vec![(from.region(), Mode::Read), (to.region(), Mode::Overwrite)]
            }
            Self::Zero(to) => vec![(to.region(), Mode::Overwrite)],
        }
    }
}
