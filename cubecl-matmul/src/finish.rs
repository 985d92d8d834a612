//! How every kernel turns its sums into output: `epilogue(alpha × sum + beta × out + bias)`.

use cubecl::prelude::*;

use crate::epilogue::{Epilogue, Position};
use crate::matrices::Matrix;

/// Alpha unless it is 1, and beta unless it is 0.
#[cube(launch)]
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scales {
    I32(Option<i32>, Option<i32>),
    F32(Option<f32>, Option<f32>),
    F64(Option<f64>, Option<f64>),
}

impl Scales {
    /// Those that leave sums of this type as they are.
    pub fn plain(accumulator: DType) -> Self {
        match accumulator {
            DType::I32 => Self::I32(None, None),
            DType::F64 => Self::F64(None, None),
            _ => Self::F32(None, None),
        }
    }
}

/// How the caller sees the product that a kernel computes.
#[cube(launch)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    /// The caller's M. The kernel's may include batch axes.
    pub rows: usize,
    #[comptime]
    pub is_transposed: bool,
}

/// All of the last step but the user's epilogue. `Job::finish` gives its launch argument.
#[cube(launch)]
pub(crate) struct Finish<'a, B: Numeric> {
    /// M and N, which a repacked output may exceed.
    pub sides: (usize, usize),
    pub scales: Scales,
    pub bias: Option<&'a Tensor<B>>,
    /// Whether the bias varies from row to row, and from column to column.
    #[comptime]
    pub bias_varies: (bool, bool),
    pub origin: Origin,
}

/// The user's code does not inherit the kernel's math mode.
#[cube(strict_math)]
fn strictly<E: Epilogue, F: Float>(epilogue: &E, value: F, at: Position) -> F {
    epilogue.apply(value, at)
}

#[cube(fused_math)]
impl<B: Numeric> Finish<'_, B> {
    /// Finishes sums that run along a row from `at`, and stores those that lie within `out`.
    ///
    /// The width of `out` must divide the number of sums, and their first column.
    pub fn store<A: Numeric, O: Numeric, E: Epilogue>(
        &self,
        epilogue: &E,
        out: &mut Tensor<Line<O>>,
        at: Position,
        sums: Line<A>,
    ) {
        let (matrix, width) = (Matrix::of(out, at.batch), out.line_size());
        #[unroll]
        for piece in 0..sums.size() / width {
            let at = Position::new(at.batch, at.row, at.column + piece * width);
            let index = matrix.index(at.row, at.column) / width;
            if matrix.contains(at.row, at.column) & (index < out.len()) {
                let sums = Line::from_fn(width, |lane| sums[piece * width + lane]);
                let old =
                    if self.reads_output() { out[index] } else { Line::splat(O::ZERO, width) };
                out[index] = self.apply(epilogue, at, sums, old);
            }
        }
    }

    /// The output for sums that run along a row from `at`, for a kernel that stores it itself.
    ///
    /// `old` is what the output held, and is ignored if beta is 0. Sums may lie past the edges.
    pub fn apply<A: Numeric, O: Numeric, E: Epilogue>(
        &self,
        epilogue: &E,
        at: Position,
        sums: Line<A>,
        old: Line<O>,
    ) -> Line<O> {
        Line::from_fn(sums.size(), |lane| {
            let at = Position::new(at.batch, at.row, at.column + lane);
            self.element(epilogue, at, sums[lane], old[lane], self.bias_at(at))
        })
    }

    /// One lane of [`Finish::apply`], for a kernel that fetches the bias itself.
    pub fn element<A: Numeric, O: Numeric, E: Epilogue>(
        &self,
        epilogue: &E,
        at: Position,
        sum: A,
        old: O,
        bias: B,
    ) -> O {
        let (rows, columns) = self.sides;
        let inside = Position::new(at.batch, at.row.min(rows - 1), at.column.min(columns - 1));
        let seen = self.as_caller_sees(inside);
        match self.scales {
            Scales::I32(alpha, beta) => O::cast_from(self.combine(alpha, sum, beta, old, bias)),
            Scales::F32(alpha, beta) => {
                O::cast_from(strictly(epilogue, self.combine(alpha, sum, beta, old, bias), seen))
            }
            Scales::F64(alpha, beta) => {
                O::cast_from(strictly(epilogue, self.combine(alpha, sum, beta, old, bias), seen))
            }
        }
    }

    fn reads_output(&self) -> bool {
        match self.scales {
            Scales::I32(_, beta) => beta.is_some(),
            Scales::F32(_, beta) => beta.is_some(),
            Scales::F64(_, beta) => beta.is_some(),
        }
    }

    fn combine<S: Numeric, A: Numeric, O: Numeric>(
        &self,
        alpha: Option<S>,
        sum: A,
        beta: Option<S>,
        old: O,
        bias: B,
    ) -> S {
        let mut value = S::cast_from(sum);
        if let Some(alpha) = alpha {
            // As in BLAS, an alpha of 0 ignores the operands, even if they hold NaN.
            value = select(alpha == S::ZERO, S::ZERO, value) * alpha;
        }
        if let Some(beta) = beta {
            value += beta * S::cast_from(old);
        }
        if self.bias.is_some() {
            value += S::cast_from(bias);
        }
        value
    }

    /// The bias at a position, which may lie past the edges.
    pub fn bias_at(&self, at: Position) -> B {
        let Some(bias) = self.bias else { return B::ZERO };
        // Leaving out an axis of stride 0 lets the compiler share loads between sums.
        let row = if self.bias_varies.0 { at.row } else { 0 };
        let column = if self.bias_varies.1 { at.column } else { 0 };
        let index = Matrix::of(bias, at.batch).index(row, column);
        if index < bias.len() { bias[index] } else { B::ZERO }
    }

    fn as_caller_sees(&self, at: Position) -> Position {
        let (row, column, rows) = if self.origin.is_transposed {
            (at.column, at.row, self.sides.1)
        } else {
            (at.row, at.column, self.sides.0)
        };
        let (row, rows) = (at.batch * rows + row, self.origin.rows.max(1));
        Position::new(row / rows, row % rows, column)
    }
}
