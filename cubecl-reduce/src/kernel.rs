//! The kernel of every reduction, and its launch.
//!
//! Where there are too few outputs to fill the device, several cubes share each tile of them, and
//! each writes its partial results. These are merged in a fixed order by the cube that takes the
//! last ticket or, where cubes cannot hand data to each other, by a second launch.

use cubecl::Argument;
use cubecl::prelude::*;
use cubecl_runtime::{Feature, Result};
use cubecl_std::layout::{Divisor, Operand, ViewMut};

use crate::merge::States;
use crate::plan::{Plan, Tile};
use crate::problem::{Abilities, Problem};
use crate::source::{Round, Source};
use crate::{Reduction, Strategy};

/// The lines of partial results that a unit loads at once.
const PARTIAL_LOADS: usize = 4;

/// What a launch does.
#[cube(launch)]
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// All the work.
    Only,
    /// From the input to partial results.
    First,
    /// From those to the output.
    Second,
}

/// The cubes of a launch. The tile counts fastest.
#[cube(launch)]
#[derive(Clone, Copy)]
struct Cubes {
    tiles: Divisor,
    splits: usize,
    count: usize,
    pass: Pass,
}

/// True, in the whole cube, if it is the last of `count` to get here. It then sees what the others
/// wrote before.
#[cube]
fn arrives_last(ticket: &Atomic<u32>, count: usize) -> bool {
    let mut taken = SharedMemory::<u32>::new(1);
    sync_storage();
    if UNIT_POS == 0 {
        fence();
        taken[0] = ticket.fetch_add(1);
        fence();
    }
    sync_storage();
    taken[0] as usize == count - 1
}

/// Where a split keeps one of this slot's states.
#[cube]
fn partial_place(tile: Tile, first_split: usize, split: usize, at: usize) -> usize {
    ((first_split + split) * tile.states() + at) * tile.slots + tile.slot()
}

/// Merges the partial results of the `splits` from `first_split` on.
#[cube]
#[allow(unsafe_code)]
fn gather<R: Reduction>(
    reduction: &R,
    tile: Tile,
    partials: &[R::State],
    (first_split, splits): (usize, usize),
    states: &mut States<R::State>,
) {
    states.fill(reduction.identity());
    let loads = (PARTIAL_LOADS / tile.states()).max(2);
    Round::each(Tile { loads, ..tile }, 0, 1, splits, |round: Round| {
        #[unroll]
        for element in 0..loads * tile.states() {
            let (load, at) = (element / tile.states(), element % tile.states());
            let place = partial_place(tile, first_split, round.position(load), at);
            // SAFETY: `Job::run` allocates every state of every slot for each split of each tile.
            let partial = unsafe { *partials.get_unchecked(place) };
            let partial = select(round.has(load), partial, reduction.identity());
            states.own[at] = reduction.merge(states.own[at], partial);
        }
    });
    states.merge(reduction);
}

#[cube(launch)]
#[allow(clippy::too_many_arguments)]
fn reduce<T: Element, O: Element, R: Reduction>(
    input: Source<'_, T>,
    mut output: ViewMut<'_, O>,
    partials: Option<&mut [R::State]>,
    tickets: Option<&[Atomic<u32>]>,
    reduction: R,
    cubes: Cubes,
    #[comptime] tile: Tile,
    #[define(T, O)] dtypes: [DType; 2],
) {
    if CUBE_POS >= cubes.count {
        return;
    }
    let (split, index, splits) = match &partials {
        Some(_) => {
            let (split, index) = cubes.tiles.div_rem(CUBE_POS);
            (split, index, cubes.splits)
        }
        None => (0, CUBE_POS, 1),
    };
    let first_output = index * (tile.batch * tile.slots) + tile.slot();
    let mut states = States::new(tile, reduction.identity());
    if cubes.pass != Pass::Second {
        Round::each(tile, split, splits, input.lines(), |round: Round| {
            let lines = input.load(tile, first_output, round);
            input.add(&reduction, tile, round, &lines, &mut states.own);
        });
        states.merge(&reduction);
    }

    if let Some(partials) = partials {
        if cubes.pass != Pass::Second && tile.sharer() == 0 {
            #[unroll]
            for at in 0..tile.states() {
                partials[partial_place(tile, index * splits, split, at)] = states.own[at];
            }
        }
        let finishes = match tickets {
            Some(tickets) => arrives_last(&tickets[index], splits),
            None => cubes.pass == Pass::Second,
        };
        if !finishes {
            return;
        }
        gather(&reduction, tile, partials, (index * splits, splits), &mut states);
    }

    let len = input.lines() * (tile.width / tile.lanes());
    #[unroll]
    for member in 0..tile.batch {
        let at = first_output + member * tile.slots;
        if tile.sharer() == 0 && at < output.len() {
            let results = Line::from_fn(tile.lanes(), |lane| {
                reduction.finish(states.own[member * tile.lanes() + lane], len)
            });
            output.write(at, results.cast::<O>());
        }
    }
}

/// A reduction whose arguments have been checked.
pub struct Job<'a> {
    pub(crate) client: &'a ComputeClient,
    pub(crate) input: &'a TensorHandle,
    /// In rising order.
    pub(crate) axes: &'a [usize],
    /// It has an element, and the input's shape but for size 1 along the axes.
    pub(crate) output: TensorHandle,
    /// Whether the caller chose the output's type.
    pub(crate) is_dtype_named: bool,
    pub(crate) strategy: Strategy,
}

impl Job<'_> {
    /// The number of elements for each result.
    pub(crate) fn len(&self) -> usize {
        self.input.len() / self.output.len()
    }

    fn plan(&self, ignores_index: bool, state_bytes: usize) -> Result<(Problem, Plan, Operand)> {
        let (device, tuning) = (self.client.info(), self.strategy.tuning());
        let width = tuning.widest_line();
        let abilities = Abilities { ignores_index, width_along: width, width_across: width };
        let problem = Problem::new(device, self.input, self.axes, abilities)?;
        let plan = Plan::new(device, &problem, state_bytes, tuning);
        let output = self.output.permute(&problem.order)?;
        Ok((problem, plan, Operand::new(&output, 0..output.len(), plan.tile.lanes())?))
    }

    pub(crate) fn run<R: Reduction + Argument<R> + Clone>(self, reduction: &R) -> Result<()> {
        let client = self.client;
        let (problem, Plan { tile, tiles, splits }, mut output) =
            self.plan(R::IGNORES_INDEX, size_of::<R::State>())?;
        let count = tiles.saturating_mul(splits);
        let (mut partials, mut tickets) = (None, None);
        let mut passes = &[Pass::Only][..];
        if splits > 1 {
            let len = count.saturating_mul(tile.slots * tile.states());
            partials = Some(client.empty::<R::State>(len)?);
            match client.supports(Feature::DeviceFence) {
                true => tickets = Some(client.zeros::<u32>(tiles)?),
                false => passes = &[Pass::First, Pass::Second],
            }
        }
        passes.iter().try_for_each(|&pass| {
            let count = if pass == Pass::Second { tiles } else { count };
            reduce::launch::<R>(
                client,
                Grid::linear_cubes(count, CubeDim::new_1d(tile.units() as u32)),
                problem.source(),
                output.view_mut(),
                partials.as_mut(),
                tickets.as_mut(),
                reduction.clone(),
                Cubes { tiles: Divisor::new(tiles, count), splits, count, pass },
                tile,
                [self.input.dtype(), self.output.dtype()],
            )
        })
    }
}
