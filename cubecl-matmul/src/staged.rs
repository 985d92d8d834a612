//! Scales that vary along K, on their way through the stages to a tile's fragments.

use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl_tiles::{Table, rows};

use crate::scales::Scales;

/// Stepwise scales on their way through the stages, beside their operand.
#[cube]
#[derive(Clone, Copy)]
pub(crate) struct Staged<'a> {
    scales: Scales<'a>,
    pub table: Table<u32>,
    /// The rows and terms of a stage, and those that share an entry of its table.
    side: usize,
    depth: usize,
    rows: usize,
    terms: usize,
}

#[cube]
impl<'a> Staged<'a> {
    /// For stages of `side` rows and `depth` terms, which `units` units load together.
    pub fn new(
        scales: Scales<'a>,
        stages: usize,
        (side, depth): (usize, usize),
        units: usize,
    ) -> Self {
        let encoding = scales.encoding;
        let table = Table::<u32>::new(stages, encoding.table_len(side, depth), units);
        let (rows, terms) = (encoding.rows_within(side), encoding.terms_within(depth));
        Self { scales, table, side, depth, rows, terms }
    }

    pub fn bits(&self) -> Option<usize> {
        self.scales.encoding.bits
    }

    /// How many consecutive terms of a stage share their scales.
    pub fn terms(&self) -> usize {
        self.terms
    }

    /// Whether the rows of a fragment have scales of their own.
    pub fn is_per_row(&self) -> bool {
        self.rows == 1
    }

    /// Starts to load those of a step, for the tile that starts at the row `first`.
    pub fn fetch(&self, batch: u32, first: u32, step: u32) -> Array<u32> {
        let across = self.side / self.rows;
        self.table.fetch(|index| {
            let row = first + (index % across * self.rows) as u32;
            let term = step * self.depth as u32 + (index / across * self.terms) as u32;
            self.scales.word(batch as usize, row as usize, term as usize)
        })
    }

    /// The words for a term of a stage, in some `rows` of its `fragment`th 16.
    pub fn get<const N: usize>(
        &self,
        stage: usize,
        fragment: usize,
        rows: [usize; N],
        term: usize,
    ) -> [u32; N] {
        let start = term / self.terms * (self.side / self.rows);
        match self.is_per_row() {
            true => rows.map(|row| self.table.get(stage, start + 16 * fragment + row)),
            false => [self.table.get(stage, start + 16 * fragment / self.rows); N],
        }
    }
}

/// The products of the scales of A and of B in a stage, for the fragment of a tile that is this many
/// down and across.
#[cube]
pub(crate) fn factors<S: Numeric>(
    scales: [Option<Staged<'_>>; 2],
    stage: usize,
    (down, across): (usize, usize),
) -> Fragment<S> {
    let one = 1f32.to_bits();
    let left = scales[0].map_or([one; 2], |it| it.get(stage, down, rows::own_rows(), 0));
    let right = scales[1].map_or([one; 4], |it| it.get(stage, across, rows::own_columns(), 0));
    rows::zip(rows::from_rows(left), rows::from_columns(right), |left, right| {
        S::cast_from(f32::from_bits(left) * f32::from_bits(right))
    })
}

/// `totals + sums × factors`
#[cube(fused_math)]
pub(crate) fn add_scaled<S: Numeric>(
    totals: Fragment<S>,
    sums: Fragment<S>,
    factors: Fragment<S>,
) -> Fragment<S> {
    Fragment {
        values: core::array::from_fn(|at| totals.values[at] + sums.values[at] * factors.values[at]),
    }
}
