//! How every kernel turns its sums into output: `epilogue(alpha × scales × sum + beta × out + bias)`.

use cubecl::mma::Fragment;
use cubecl::prelude::*;
use cubecl_tiles::rows::Broadcast;
use cubecl_tiles::{Corner, Matrix};

use crate::epilogue::{Epilogue, Position};
use crate::scales::Scales;

/// Alpha unless it is 1, and beta unless it is 0.
#[cube(launch)]
#[derive(Clone, Copy, Debug)]
pub(crate) enum Coefficients {
    I32(Option<i32>, Option<i32>),
    F32(Option<f32>, Option<f32>),
    F64(Option<f64>, Option<f64>),
}

impl Coefficients {
    /// Those that leave sums of this type as they are.
    pub fn plain(accumulator: DType) -> Self {
        match accumulator {
            DType::I32 => Self::I32(None, None),
            DType::F64 => Self::F64(None, None),
            _ => Self::F32(None, None),
        }
    }
}

#[cube]
impl Coefficients {
    pub fn has_beta(self) -> bool {
        matches!(self, Self::I32(_, Some(_)) | Self::F32(_, Some(_)) | Self::F64(_, Some(_)))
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
    /// M and N.
    pub sides: (usize, usize),
    pub coefficients: Coefficients,
    /// Those of A and of B that are the same all along K.
    pub scales: [Option<Scales<'a>>; 2],
    pub bias: Option<&'a Tensor<B>>,
    /// Whether the bias varies from row to row, and from column to column.
    #[comptime]
    pub bias_varies: (bool, bool),
    pub origin: Origin,
    #[comptime]
    pub has_epilogue: bool,
}

/// What one element of the output takes from memory.
#[cube]
#[derive(Clone, Copy)]
struct Inputs<O: Numeric, B: Numeric> {
    old: O,
    scales: [f32; 2],
    bias: B,
}

/// The same for a plane's 16 rows of a tile, as far as it can be fetched ahead of the product.
#[cube]
pub(crate) struct FetchedAhead<B: Numeric> {
    corner: Corner,
    scales: [Option<Broadcast<f32>>; 2],
    bias: Option<Broadcast<B>>,
}

/// The user's code does not inherit the kernel's math mode.
#[cube(strict_math)]
fn strictly<E: Epilogue, F: Float>(epilogue: &E, value: F, at: Position) -> F {
    epilogue.apply(value, at)
}

/// The element that is this far from a corner.
#[cube]
pub(crate) fn position(corner: Corner, row: usize, column: usize) -> Position {
    let corner = corner.moved(row, column);
    Position::new(corner.batch as usize, corner.row as usize, corner.column as usize)
}

#[cube(fused_math)]
impl<B: Numeric> Finish<'_, B> {
    /// Finishes sums that run along a row from `at`, and stores those that lie within `matrix`.
    ///
    /// The width of `out` must divide the number of sums, and their first column.
    pub fn store<A: Numeric, O: Numeric, E: Epilogue>(
        &self,
        epilogue: &E,
        (out, matrix): (&mut Tensor<Line<O>>, Matrix),
        at: Position,
        sums: Line<A>,
    ) {
        let width = out.line_size();
        #[unroll]
        for piece in 0..sums.size() / width {
            let (first, column) = (piece * width, at.column + piece * width);
            let index = matrix.index(at.row, column) / width;
            if matrix.contains(at.row, column) & (index < out.len()) {
                let reads = self.coefficients.has_beta();
                let old = if reads { out[index] } else { Line::splat(O::ZERO, width) };
                out[index] = Line::from_fn(width, |lane| {
                    let at = Position::new(at.batch, at.row, column + lane);
                    self.element(epilogue, at, sums[first + lane], old[lane])
                });
            }
        }
    }

    /// One element of the output. `old` is what that held, and is ignored if beta is 0.
    fn element<A: Numeric, O: Numeric, E: Epilogue>(
        &self,
        epilogue: &E,
        at: Position,
        sum: A,
        old: O,
    ) -> O {
        let scales = [self.scale_at(0, at), self.scale_at(1, at)];
        self.apply(epilogue, (at, true), sum, Inputs { old, scales, bias: self.bias_at(at) })
    }

    /// Starts to fetch what [`Finish::fragment`] needs, for the 16 rows and `columns` from a corner on.
    pub fn fetch_ahead(&self, corner: Corner, columns: usize) -> FetchedAhead<B> {
        let scales = [0, 1].map(|side| {
            let varies_by_column = side == 1 && self.scales[side]?.encoding.rows != 0;
            Some(broadcast(corner, columns, varies_by_column, |at| self.scale_at(side, at)))
        });
        let (by_row, by_column) = self.bias_varies;
        let bias = self.bias.filter(|_| !(by_row && by_column));
        let bias = bias.map(|_| broadcast(corner, columns, by_column, |at| self.bias_at(at)));
        FetchedAhead { corner, scales, bias }
    }

    /// The output for an accumulator's fragment, which may lie past the edges if `is_guarded`, or if
    /// there is no epilogue.
    pub fn fragment<A: Numeric, O: Numeric, E: Epilogue>(
        &self,
        epilogue: &E,
        ahead: &FetchedAhead<B>,
        (index, sums): (usize, Fragment<A>),
        old: Fragment<O>,
        is_guarded: bool,
    ) -> Fragment<O> {
        let scales = [0, 1].map(|side| ahead.scales[side].as_ref().map(|it| it.fragment(index)));
        let bias = ahead.bias.as_ref().map(|it| it.fragment(index));
        let (rows, columns) = ahead.corner.limits(self.sides);
        let values = core::array::from_fn(|own| {
            let (row, column) = Fragment::<A>::position(own);
            let at = position(ahead.corner, row, 16 * index + column);
            let scales = scales.map(|scales| scales.map_or(1.0, |it| it.values[own]));
            let bias = bias.map_or_else(|| self.bias_at(at), |it| it.values[own]);
            let is_inside = !is_guarded || (at.row < rows) & (at.column < columns);
            self.apply(
                epilogue,
                (at, is_inside),
                sums.values[own],
                Inputs { old: old.values[own], scales, bias },
            )
        });
        Fragment { values }
    }

    /// Whether some of the 16 rows and `columns` from a corner on must be kept from the epilogue.
    pub fn needs_guard(&self, corner: Corner, columns: usize) -> bool {
        let (limits, last) = (corner.limits(self.sides), position(corner, 15, columns - 1));
        self.has_epilogue && (last.row >= limits.0) | (last.column >= limits.1)
    }

    fn apply<A: Numeric, O: Numeric, E: Epilogue>(
        &self,
        epilogue: &E,
        (at, is_inside): (Position, bool),
        sum: A,
        inputs: Inputs<O, B>,
    ) -> O {
        let seen = self.as_caller_sees(at);
        match self.coefficients {
            _ if !is_inside => O::ZERO,
            Coefficients::I32(alpha, beta) => O::cast_from(self.combine(alpha, sum, beta, inputs)),
            Coefficients::F32(alpha, beta) => {
                O::cast_from(strictly(epilogue, self.combine(alpha, sum, beta, inputs), seen))
            }
            Coefficients::F64(alpha, beta) => {
                O::cast_from(strictly(epilogue, self.combine(alpha, sum, beta, inputs), seen))
            }
        }
    }

    fn combine<S: Numeric, A: Numeric, O: Numeric>(
        &self,
        alpha: Option<S>,
        sum: A,
        beta: Option<S>,
        inputs: Inputs<O, B>,
    ) -> S {
        let mut value = S::cast_from(sum);
        #[unroll]
        for side in 0..2 {
            if self.scales[side].is_some() {
                value *= S::cast_from(inputs.scales[side]);
            }
        }
        if let Some(alpha) = alpha {
            // As in BLAS, an alpha of 0 ignores the operands, even if they hold NaN.
            value = select(alpha == S::ZERO, S::ZERO, value) * alpha;
        }
        if let Some(beta) = beta {
            value += beta * S::cast_from(inputs.old);
        }
        if self.bias.is_some() {
            value += S::cast_from(inputs.bias);
        }
        value
    }

    /// The scale of A or of B at a position, which may lie past the edges.
    fn scale_at(&self, side: usize, at: Position) -> f32 {
        let row = if side == 0 { at.row } else { at.column };
        self.scales[side].map_or(1.0, |scales| f32::from_bits(scales.word(at.batch, row, 0)))
    }

    /// The same for the bias.
    fn bias_at(&self, at: Position) -> B {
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

/// Values that vary either by column or by row.
#[cube]
fn broadcast<T: Numeric>(
    corner: Corner,
    columns: usize,
    by_column: bool,
    value: impl Fn(Position) -> T,
) -> Broadcast<T> {
    match by_column {
        true => Broadcast::columns(columns, |column| value(position(corner, 0, column))),
        false => Broadcast::rows(|row| value(position(corner, row, 0))),
    }
}
