//! The main loop, and the adding up of the units' sums.

use cubecl::mma::{self, Fragment, Left, Right};
use cubecl::prelude::*;
use cubecl::schedule::{start_next_launch, wait_for_previous_launch};
use cubecl_tiles::Matrix;

use super::Skinny;
use crate::epilogue::{Epilogue, Position};
use crate::finish::Finish;
use crate::matrices::{Fetched, Major, fit};
use crate::packed;
use crate::scales::Scales;

/// How an operand is stored, taken with K along its columns.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    pub major: Major,
    pub is_narrow: bool,
    /// Whether packed weights are `f16`, and not `bf16`.
    pub is_f16: bool,
}

/// A unit's block of an operand in registers, with K along its columns. Past the edges it is zeros.
#[cube]
struct Block<'a, I: Numeric> {
    data: &'a [Line<I>],
    matrix: Matrix,
    form: Form,
    lines: Fetched<I>,
    /// The rows and columns of a line.
    line: (usize, usize),
    rows: usize,
    columns: usize,
    /// The terms that an element holds.
    codes: usize,
    /// Stepwise scales, the matrix that they are taken from, and the word of each row.
    scales: Option<Scales<'a>>,
    batch: usize,
    words: Array<u32>,
}

#[cube]
impl<'a, I: Numeric> Block<'a, I> {
    fn new(
        (data, matrix, form): (&'a [Line<I>], Matrix, Form),
        (scales, batch): (Option<Scales<'a>>, usize),
        (rows, terms): (usize, usize),
    ) -> Self {
        let codes = scales.and_then(|it| it.encoding.bits).map_or(1, packed::codes_per_half);
        let (width, columns) = (data.line_size(), terms / codes);
        let lines = Fetched::<I>::new(rows * columns / width, width);
        let line = if form.major == Major::Row { (1, width) } else { (width, 1) };
        let (data, words) = (&data[..fit(data.len(), form.is_narrow)], Array::<u32>::new(rows));
        Self { data, matrix, form, lines, line, rows, columns, codes, scales, batch, words }
    }

    /// Starts to load the block whose corner is here.
    fn load(&mut self, row: usize, term: usize) {
        if let Some(scales) = self.scales {
            #[unroll]
            for index in 0..self.rows {
                self.words[index] = scales.word(self.batch, row + index, term);
            }
        }
        let (matrix, is_narrow, (down, along)) = (self.matrix, self.form.is_narrow, self.line);
        let column = term / self.codes;
        let (narrow, width) = (|index: usize| fit(index, is_narrow), down * along);
        let start = matrix.index(row, column) / width;
        let row_step = if down > 1 { 1 } else { matrix.row_stride / width };
        let column_step = if along > 1 { 1 } else { matrix.column_stride / width };
        #[unroll]
        for slot in 0..self.rows * self.columns / width {
            let (i, j) = (slot / (self.columns / along), slot % (self.columns / along));
            let is_inside = (narrow(row + i * down) < narrow(matrix.rows))
                & (narrow(column + j * along) < narrow(matrix.columns));
            self.lines.load(
                slot,
                self.data,
                narrow(start + i * row_step + j * column_step),
                is_inside,
            );
        }
    }

    fn at(&self, row: usize, column: usize) -> I {
        let (down, along) = self.line;
        self.lines
            .get(row / down * (self.columns / along) + column / along, row % down + column % along)
    }

    fn value<A: Numeric>(&self, row: usize, term: usize) -> A {
        let Some(Scales { encoding, .. }) = self.scales else {
            return A::cast_from(self.at(row, term));
        };
        let stored = self.at(row, encoding.bits.map_or(term, |bits| packed::locate(term, bits).0));
        A::cast_from(encoding.decode(stored, term, self.words[row], self.form.is_f16))
    }
}

/// Adds the product of a unit's blocks to its sums.
#[cube]
fn multiply<L: Numeric, R: Numeric, A: Numeric>(
    plan: Skinny,
    left: &Block<'_, L>,
    right: &Block<'_, R>,
    sums: &mut [A],
) {
    #[unroll]
    for k in 0..plan.unit_k {
        #[unroll]
        for index in 0..sums.len() {
            let (row, column) = (index / plan.unit_n, index % plan.unit_n);
            sums[index] += left.value::<A>(row, k) * right.value::<A>(column, k);
        }
    }
}

/// As [`multiply()`], for a plane. The matrix unit does not care which row, column or term is
/// which, so each unit passes its blocks as they are, two rows and two columns at a time.
#[cube]
fn multiply_together<L: Numeric, R: Numeric, A: Numeric>(
    plan: Skinny,
    left: &Block<'_, L>,
    right: &Block<'_, R>,
    sums: &mut [A],
) {
    let (depth, pairs_n) = (mma::depth::<L>() / 4, plan.unit_n / 2);
    #[unroll]
    for pair in 0..plan.unit_m() / 2 * pairs_n {
        let (i, j) = (pair / pairs_n * 2, pair % pairs_n * 2);
        // A unit gets the sums of the columns that two neighbouring groups of units loaded.
        let place = |index: usize| {
            (i + index / 2 % 2) * plan.sums_n() + index % 2 * plan.unit_n + j + index / 4
        };
        let mut fragment = Fragment { values: core::array::from_fn(|index| sums[place(index)]) };
        #[unroll]
        for step in 0..plan.unit_k / depth {
            let row = |i: usize| Line::from_fn(depth, |k| left.at(i, step * depth + k));
            let column = |j: usize| Line::from_fn(depth, |k| right.at(j, step * depth + k));
            fragment.multiply_add(
                Left::from_rows(row(i), row(i + 1)),
                Right::from_columns(column(j), column(j + 1)),
            );
        }
        #[unroll]
        for index in 0..8 {
            sums[place(index)] = fragment.values[index];
        }
    }
}

/// Adds up the sums of `count` groups of `size` units, into those of group 0.
#[cube]
fn add_groups<A: Numeric>(
    sums: &mut Array<A>,
    group: usize,
    count: usize,
    member: usize,
    size: usize,
) {
    let units = count * size;
    let mut handed = SharedMemory::<A>::new(sums.len() * units);
    // Each round leaves a quarter of the groups. A group hands over once, so its slots are its own.
    #[unroll]
    for round in 0..count.ilog2().div_ceil(2) {
        let before = count >> (2 * round);
        let after = (before / 4).max(1);
        if group >= after && group < before {
            #[unroll]
            for index in 0..sums.len() {
                handed[index * units + group * size + member] = sums[index];
            }
        }
        sync_cube();
        if group < after {
            #[unroll]
            for other in 1..before / after {
                #[unroll]
                for index in 0..sums.len() {
                    sums[index] += handed[index * units + (other * after + group) * size + member];
                }
            }
        }
    }
}

#[cube(launch, fused_math)]
#[allow(clippy::too_many_arguments)]
pub(super) fn skinny<L: Numeric, R: Numeric, A: Numeric, O: Numeric, B: Numeric, E: Epilogue>(
    a: &Tensor<Line<L>>,
    b: &Tensor<Line<R>>,
    scales: [Option<Scales<'_>>; 2],
    out: &mut Tensor<Line<O>>,
    finish: Finish<'_, B>,
    epilogue: E,
    batches: usize,
    #[comptime] numbers: (Skinny, Form, Form),
    #[define(L, R, A, O, B)] _dtypes: [DType; 5],
) {
    let (plan, a_form, b_form) = numbers;
    let (down, across) =
        (finish.sides.0.div_ceil(plan.m).max(1), finish.sides.1.div_ceil(plan.n).max(1));
    let batch = CUBE_POS / down / across;
    if batch >= batches {
        terminate!();
    }
    // Neighbouring units read neighbouring lines of B.
    let (unit, units_n, units_k) = (UNIT_POS as usize, plan.units_n(), plan.units_k());
    let (own_k, own_n) = match b_form.major {
        _ if plan.mma != 0 => (unit / 32 * 4 + unit % 4, unit / 4 % 8),
        Major::Column => (unit / units_n, unit % units_n),
        Major::Row => (unit % units_k, unit / units_k),
    };
    let first_row =
        CUBE_POS % down * plan.m + if plan.mma == 0 { 0 } else { own_n * plan.unit_m() };
    let first_column = CUBE_POS / down % across * plan.n;
    let (a, b) = (
        (&a[..], Matrix::of(a, batch), a_form),
        (&b[..], Matrix::of(b, batch).transposed(), b_form),
    );
    let mut left = Block::new(a, (scales[0], batch), (plan.unit_m(), plan.unit_k));
    let mut right = Block::new(b, (scales[1], batch), (plan.unit_n, plan.unit_k));
    let terms = left.matrix.columns * left.codes;

    let mut sums = Array::<A>::new(plan.unit_m() * plan.sums_n());
    #[unroll]
    for index in 0..sums.len() {
        sums[index] = A::ZERO;
    }
    let column = first_column + own_n * plan.unit_n;
    wait_for_previous_launch();
    // Loading a step ahead keeps the compiler from waiting for some loads before it starts others.
    right.load(column, own_k * plan.unit_k);
    left.load(first_row, own_k * plan.unit_k);
    for step in 0..terms.div_ceil(units_k * plan.unit_k) {
        if plan.mma == 0 {
            multiply(plan, &left, &right, &mut sums);
        } else {
            multiply_together(plan, &left, &right, &mut sums);
        }
        let k = ((step + 1) * units_k + own_k) * plan.unit_k;
        right.load(column, k);
        left.load(first_row, k);
    }
    start_next_launch();

    let (group, member, size, place) = match plan.mma {
        0 => (own_k, own_n, units_n, own_n),
        _ => (unit / 32, unit % 32, 32, unit % 4),
    };
    add_groups(&mut sums, group, plan.units / size, member, size);
    if group == 0 {
        let matrix = Matrix::of(out, batch);
        #[unroll]
        for row in 0..plan.unit_m() {
            let at = Position::new(batch, first_row + row, first_column + place * plan.sums_n());
            finish.store(
                &epilogue,
                (out, matrix),
                at,
                Line::from_fn(plan.sums_n(), |column| sums[row * plan.sums_n() + column]),
            );
        }
    }
}
