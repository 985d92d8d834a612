//! A unit's runs of consecutive elements, in registers.

use core::marker::PhantomData;

use cubecl::prelude::*;

/// The elements of a run: one load of 16-bit floats.
pub(super) const RUN: usize = 8;

/// They are kept as words, as narrow lanes would take a register each.
#[cube]
pub(super) struct Runs<T: Numeric> {
    words: Array<Line<u32>>,
    element: PhantomData<T>,
}

#[cube]
impl<T: Numeric> Runs<T> {
    /// `index` gives the element of `input` that is some lanes into a run. The lines are no wider than a run.
    pub fn load(input: &[Line<T>], count: usize, index: impl Fn(usize, usize) -> usize) -> Self {
        let (width, zeros) = (input.line_size(), Line::splat(T::ZERO, RUN).reinterpret::<u32>());
        let (mut words, mut is_inside) = (Array::<u32>::new_lined(count, zeros.size()), true);
        let index = |run: usize, line: usize| index(run, line * width) / width;
        #[unroll]
        for slot in 0..count * RUN / width {
            is_inside &= index(slot / (RUN / width), slot % (RUN / width)) < input.len();
        }
        // With a branch for each load, the first would have to arrive before the next starts.
        if is_inside {
            #[unroll]
            for run in 0..count {
                let mut all = Line::splat(T::ZERO, RUN);
                #[unroll]
                for line in 0..RUN / width {
                    let loaded = input[index(run, line)];
                    #[unroll]
                    for lane in 0..width {
                        all[line * width + lane] = loaded[lane];
                    }
                }
                words[run] = all.reinterpret();
            }
        } else {
            #[unroll]
            for run in 0..count {
                words[run] = zeros;
            }
        }
        Self { words, element: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn words(&self, run: usize) -> Line<u32> {
        self.words[run]
    }

    pub fn get(&self, run: usize) -> Line<T> {
        self.words[run].reinterpret()
    }
}

/// Combines the lanes of a line.
#[cube]
pub(super) fn fold<T: Numeric>(line: Line<T>, combine: impl Fn(T, T) -> T) -> T {
    let mut all = line[0];
    #[unroll]
    for lane in 1..line.size() {
        all = combine(all, line[lane]);
    }
    all
}
