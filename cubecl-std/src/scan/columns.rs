//! Scans across the contiguous axis, a unit to each line of columns.

use cubecl::prelude::*;
use cubecl::{Argument, Result};

use super::{Identity, Job, apply};
use crate::Binary;
use crate::elementwise::{AnyNumber, Domain};
use crate::layout::{Divisor, Operand, View, ViewMut};

/// The lines that a unit loads before it uses the first.
const LOADS: usize = 8;
/// With fewer units than this, the axis is cut into pieces to keep a GPU's memory busy.
const BUSY_UNITS: usize = 1 << 16;
const MIN_PIECE_LEN: usize = 64;

/// The tensor as matrices of `len` rows, cut across into pieces.
#[cube(launch)]
#[derive(Clone, Copy)]
struct Pieces {
    units: usize,
    row_lines: Divisor,
    per_matrix: Divisor,
    len: usize,
    piece_len: usize,
    #[comptime]
    is_exclusive: bool,
}

/// Writes either `output` or each piece's total.
#[cube(launch)]
fn scan_columns<I: Element, A: AnyNumber, R: Element, D: Domain, O: Binary<D> + Identity>(
    input: View<'_, I>,
    mut output: Option<ViewMut<'_, R>>,
    totals: Option<&mut [Line<A>]>,
    carries: Option<&[Line<A>]>,
    pieces: Pieces,
    operation: O,
    #[define(I, A, R)] dtypes: [DType; 3],
) {
    if ABSOLUTE_POS >= pieces.units {
        return;
    }
    let (rest, column) = pieces.row_lines.div_rem(ABSOLUTE_POS);
    let (matrix, piece) = pieces.per_matrix.div_rem(rest);
    let line_at = |row: usize| (matrix * pieces.len + row) * pieces.row_lines.value() + column;
    let mut row = piece * pieces.piece_len;
    let end = (row + pieces.piece_len).min(pieces.len);
    let mut total = match carries {
        Some(carries) => carries[ABSOLUTE_POS],
        None => Line::splat(operation.identity::<A>(), input.line_size()),
    };
    while row < end {
        let lines: [_; LOADS] =
            core::array::from_fn(|step| input.read(line_at((row + step).min(end - 1))));
        #[unroll]
        for step in 0..LOADS {
            if row + step < end {
                let before = total;
                total = apply::<D, O, A>(&operation, total, lines[step].cast());
                if let Some(output) = &mut output {
                    let result = if pieces.is_exclusive { before } else { total };
                    output.write(line_at(row + step), result.cast());
                }
            }
        }
        row += LOADS;
    }
    if let Some(totals) = totals {
        totals[ABSOLUTE_POS] = total;
    }
}

impl<D: Domain, O: Binary<D> + Identity, A: Argument<O> + Copy> Job<'_, D, O, A> {
    /// `columns` is the number of elements in the axes inside the scanned one.
    pub(super) fn columns(&self, columns: usize) -> Result<()> {
        let (client, dtypes, len, count) = (self.client, self.dtypes(), self.len, self.input.len());
        let width = self.width(columns);
        let walkers = count / len / width;
        // Pieces cost a second read, so two are never worth it.
        let wanted = if walkers * 3 < BUSY_UNITS { BUSY_UNITS / walkers } else { 1 };
        let piece_len = len.div_ceil(wanted).max(MIN_PIECE_LEN);
        let per_matrix = len.div_ceil(piece_len);
        let units = walkers * per_matrix;
        let pieces = Pieces {
            units,
            row_lines: Divisor::new(columns / width, units),
            per_matrix: Divisor::new(per_matrix, units),
            len,
            piece_len,
            is_exclusive: self.options.is_exclusive,
        };

        let input = Operand::new(&self.input, 0..count, width)?;
        let launch = |output: Option<&mut Operand>,
                      totals: Option<&mut TensorHandle>,
                      carries: Option<&TensorHandle>| {
            scan_columns::launch::<D, O>(
                client,
                Grid::linear(units),
                input.view(),
                output.map(Operand::view_mut),
                totals.map(|totals| totals.lines_mut(width)),
                carries.map(|carries| carries.lines(width)),
                pieces,
                self.operation,
                dtypes,
            )
        };
        let shape = [count / len / columns, per_matrix, columns];
        let first_pass = |totals: &mut _| launch(None, Some(totals), None);
        let carries = (per_matrix > 1).then(|| self.carries(&shape, first_pass)).transpose()?;
        launch(Some(&mut Operand::new(&self.output, 0..count, width)?), None, carries.as_ref())
    }
}
