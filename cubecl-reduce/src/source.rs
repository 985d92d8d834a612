//! How a unit reads its share of the input.

use cubecl::prelude::*;
use cubecl_runtime::TensorLines;
use cubecl_std::layout::{Axis, Layout};

use crate::Reduction;
use crate::plan::Tile;
use crate::problem::Problem;

/// A [`Problem`]'s layout, as a kernel sees it.
#[cube(launch)]
pub struct Addressing {
    kept: Layout,
    /// `None` if an output's lines lie side by side.
    reduced: Option<Layout>,
    indices: Option<Layout>,
    outputs: usize,
    lines: usize,
}

/// The input of a kernel.
#[cube(launch)]
pub struct Source<'a, T: Element> {
    data: &'a [Line<T>],
    addressing: Addressing,
}

impl Problem {
    /// The argument for a [`Source`].
    pub fn source(&self) -> SourceLaunch<TensorLines<'_>, Addressing> {
        let is_dense = matches!(*self.reduced, [Axis { strides: [1], .. }]);
        let addressing = Addressing {
            kept: Layout::from_axes(&self.kept),
            reduced: (!is_dense).then(|| Layout::from_axes(&self.reduced)),
            indices: self.indices.as_deref().map(Layout::from_axes),
            outputs: self.outputs(),
            lines: self.lines(),
        };
        SourceLaunch { data: self.input.lines(self.width), addressing }
    }
}

/// One round of one unit: `tile.loads` positions, which are `tile.sharers` apart.
#[cube]
#[derive(Clone, Copy)]
pub struct Round {
    first: usize,
    spacing: usize,
    end: usize,
    /// Whether all of them are before the end. It is a constant, so whole rounds test nothing.
    is_whole: bool,
}

#[cube]
impl Round {
    /// The only round of a unit, if one covers all `end` positions. There is at least one.
    pub fn only(tile: Tile, end: usize, is_whole: bool) -> Self {
        Self { first: tile.sharer(), spacing: tile.sharers, end, is_whole }
    }

    /// Calls `work` for this unit's rounds below `end`, in the cube `split` of `splits`.
    #[allow(unsafe_code)]
    pub fn each(tile: Tile, split: usize, splits: usize, end: usize, mut work: impl FnMut(Self)) {
        let (mut first, spacing) = (split * tile.round() + tile.sharer(), tile.sharers);
        while first + (tile.loads - 1) * spacing < end {
            // SAFETY: a plan has at least one split, and `Problem` keeps `end` below half of
            // `usize::MAX`, which no plan's stride reaches. So `first` passes `end` without wrapping.
            unsafe { cubecl::hint::assume_loop_ends() };
            work(Self { first, spacing, end, is_whole: true });
            first += splits * tile.round();
        }
        if tile.loads > 1 && first < end {
            work(Self { first, spacing, end, is_whole: false });
        }
    }

    pub fn has(self, load: usize) -> bool {
        self.is_whole || self.first + load * self.spacing < self.end
    }

    /// A position before the end: the last one, for a load that the round does not have.
    pub fn position(self, load: usize) -> usize {
        let position = self.first + load * self.spacing;
        if self.is_whole { position } else { position.min(self.end - 1) }
    }
}

#[cube]
impl<'a, T: Element> Source<'a, T> {
    /// See [`Problem::outputs`].
    pub fn outputs(&self) -> usize {
        self.addressing.outputs
    }

    /// See [`Problem::lines`].
    pub fn lines(&self) -> usize {
        self.addressing.lines
    }

    /// The lines of a round over [`Source::lines`], for this unit's outputs from `first_output` on.
    /// All are loaded before any is used. Outputs past the last repeat it.
    #[allow(unsafe_code)]
    pub fn load(&self, tile: Tile, first_output: usize, round: Round) -> Array<Line<T>> {
        let mut lines = Array::<T>::new_lined(tile.batch * tile.loads, tile.width);
        #[unroll]
        for member in 0..tile.batch {
            let output = (first_output + member * tile.slots).min(self.outputs() - 1);
            let start = self.addressing.kept.offset(output);
            #[unroll]
            for load in 0..tile.loads {
                let offset = match &self.addressing.reduced {
                    Some(layout) => layout.offset(round.position(load)),
                    None => round.position(load),
                };
                // SAFETY: the output and the position are within their layouts, which together are
                // the tensor's, and `data` is all that its strides reach.
                let line = unsafe { *self.data.get_unchecked(start + offset) };
                lines[member * tile.loads + load] = line;
            }
        }
        lines
    }

    /// Adds what [`Source::load`] gave to the unit's states.
    pub fn add<R: Reduction>(
        &self,
        reduction: &R,
        tile: Tile,
        round: Round,
        lines: &[Line<T>],
        states: &mut [R::State],
    ) {
        let mut added = Array::<R::State>::new(tile.states());
        #[unroll]
        for at in 0..tile.states() {
            added[at] = states[at];
        }
        #[unroll]
        for load in 0..tile.loads {
            let position = round.position(load);
            #[unroll]
            for element in 0..tile.batch * tile.width {
                let (member, lane) = (element / tile.width, element % tile.width);
                let value =
                    <R::Value as Element>::cast_from(lines[member * tile.loads + load][lane]);
                let (at, place) = match tile.is_across {
                    true => (element, position),
                    false => (member, position * tile.width + lane),
                };
                added[at] = match &self.addressing.indices {
                    None => reduction.add(added[at], value, place),
                    // The indices do not rise, which only `merge` allows.
                    Some(indices) => {
                        let alone =
                            reduction.add(reduction.identity(), value, indices.offset(place));
                        reduction.merge(added[at], alone)
                    }
                };
            }
            // A branch here would draw the load in after it, to wait for memory on its own.
            #[unroll]
            for at in 0..tile.states() {
                states[at] = select(round.has(load), added[at], states[at]);
            }
        }
    }
}
