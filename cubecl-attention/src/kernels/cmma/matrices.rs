//! The cooperative matrices of a plane, and the shared memory that they pass through.

use cubecl::cmma::{Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::{Layout, MOST_MATRICES, WIDTH};

/// Rows in shared memory.
#[cube]
pub(super) struct Staged<T: Numeric> {
    pub lines: SharedMemory<Line<T>>,
    /// The lines from one row to the next.
    pub pitch: usize,
    side: usize,
}

#[cube]
impl<T: Numeric> Staged<T> {
    /// `pitch` counts elements, and `width` is that of a line.
    pub fn new(layout: Layout, (rows, pitch): (usize, usize), width: usize) -> Self {
        let lines = SharedMemory::<T>::new_lined(rows * pitch / width, width);
        Self { lines, pitch: pitch / width, side: layout.side }
    }

    /// The first line of a matrix, where both indices count matrices.
    fn start(&self, (down, across): (usize, usize)) -> usize {
        down * self.side * self.pitch + across * (self.side / self.lines.line_size())
    }

    fn load_into(&self, matrix: &mut Matrix<T>, at: (usize, usize)) {
        cmma::load(matrix, &self.lines[self.start(at)..], self.pitch * self.lines.line_size());
    }

    pub fn load(&self, ident: MatrixIdent, layout: MatrixLayout, at: (usize, usize)) -> Matrix<T> {
        let mut matrix = Matrix::<T>::new(ident, self.side, self.side, self.side, layout);
        self.load_into(&mut matrix, at);
        matrix
    }

    pub fn store(&mut self, matrix: &Matrix<T>, at: (usize, usize)) {
        let (start, stride) = (self.start(at), self.pitch * self.lines.line_size());
        cmma::store(&mut self.lines[start..], matrix, stride);
    }
}

/// The matrices that cover some columns of a plane's rows.
#[cube]
pub(super) struct Matrices<T: Numeric> {
    layout: Layout,
    /// Column by column.
    all: [Option<Matrix<T>>; MOST_MATRICES],
    /// How many matrices lie to the left of these.
    pub first: usize,
    /// How many lie side by side.
    pub wide: usize,
}

#[cube]
impl<T: Numeric> Matrices<T> {
    /// An operand covers all `columns`, and sums only the plane's part of them.
    pub fn zeros(layout: Layout, ident: MatrixIdent, columns: usize) -> Self {
        let side = layout.side;
        let (first, wide) = match ident {
            MatrixIdent::Accumulator => layout.part(columns),
            _ => (0, columns.div_ceil(side)),
        };
        let all = core::array::from_fn(|index| match index < layout.tall() * wide {
            true => Some(Matrix::<T>::new(ident, side, side, side, MatrixLayout::RowMajor)),
            false => None,
        });
        Self { layout, all, first, wide }
    }

    fn get(&self, down: usize, across: usize) -> &Matrix<T> {
        self.all[across * self.layout.tall() + down].as_ref().unwrap()
    }

    fn get_mut(&mut self, down: usize, across: usize) -> &mut Matrix<T> {
        self.all[across * self.layout.tall() + down].as_mut().unwrap()
    }

    /// Reads one column of matrices from the plane's rows of a tile, where it is the column `from`.
    pub fn load(&mut self, across: usize, (tile, from): (&Staged<T>, usize)) {
        #[unroll]
        for down in 0..self.layout.tall() {
            let at = (self.layout.band() * self.layout.tall() + down, from);
            tile.load_into(self.get_mut(down, across), at);
        }
    }

    /// Writes one likewise.
    pub fn store(&self, across: usize, (tile, to): (&mut Staged<T>, usize)) {
        #[unroll]
        for down in 0..self.layout.tall() {
            tile.store(
                self.get(down, across),
                (self.layout.band() * self.layout.tall() + down, to),
            );
        }
    }
}

#[cube]
impl Matrices<f32> {
    /// Adds a product. `right` gives a matrix of the right operand by its row and column.
    pub fn multiply_add<T: Numeric>(
        &mut self,
        left: &Matrices<T>,
        right: impl Fn(usize, usize) -> Matrix<T>,
    ) {
        #[unroll]
        for index in 0..left.wide * self.wide {
            let (term, across) = (index / self.wide, index % self.wide);
            let right = right(term, self.first + across);
            #[unroll]
            for down in 0..self.layout.tall() {
                cmma::execute(left.get(down, term), &right, self.get_mut(down, across));
            }
        }
    }

    /// Replaces each line with `change(row, line, values)`, where rows count from the panel's first. Only
    /// by way of `scratch` can a unit tell which values it has. The plane calls it together.
    pub fn update(
        &mut self,
        scratch: &mut Staged<f32>,
        mut change: impl FnMut(usize, usize, Line<f32>) -> Line<f32>,
    ) {
        let (layout, lines) = (self.layout, self.layout.side / WIDTH);
        let count = layout.plane_rows() * lines;
        // No other plane writes scores there.
        let (own, _) = layout.part(layout.numbers.columns);
        #[unroll]
        for across in 0..self.wide {
            sync_plane();
            self.store(across, (scratch, own));
            sync_plane();
            for turn in 0..(count as u32).div_ceil(PLANE_DIM) {
                let index = (turn * PLANE_DIM + UNIT_POS_PLANE) as usize;
                if index < count {
                    let row = layout.band() * layout.plane_rows() + index / lines;
                    let slot = row * scratch.pitch + own * lines + index % lines;
                    scratch.lines[slot] = change(
                        row,
                        (self.first + across) * lines + index % lines,
                        scratch.lines[slot],
                    );
                }
            }
            sync_plane();
            self.load(across, (scratch, own));
        }
        sync_plane();
    }
}
