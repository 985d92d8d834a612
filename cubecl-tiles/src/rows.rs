//! Rows and columns of the fragments that a plane holds side by side.
//!
//! A unit has a part of two of the 16 rows, and four neighbouring units share each.

use cubecl::mma::Fragment;
use cubecl::prelude::*;

/// The unit's two rows.
#[cube]
pub fn own_rows() -> [usize; 2] {
    [0, 2].map(|index| Fragment::<f32>::position(index).0)
}

/// The unit's four columns of each fragment.
#[cube]
pub fn own_columns() -> [usize; 4] {
    [0, 1, 4, 5].map(|index| Fragment::<f32>::position(index).1)
}

/// The fragment with one value all along each of [`own_rows()`].
#[cube]
pub fn from_rows<T: Numeric>(values: [T; 2]) -> Fragment<T> {
    Fragment { values: core::array::from_fn(|index| values[index / 2 % 2]) }
}

/// The fragment with one value all down each of [`own_columns()`].
#[cube]
pub fn from_columns<T: Numeric>(values: [T; 4]) -> Fragment<T> {
    Fragment { values: core::array::from_fn(|index| values[index / 4 * 2 + index % 2]) }
}

/// Combines two fragments element by element.
#[cube]
pub fn zip<A: Numeric, B: Numeric, T: Numeric>(
    a: Fragment<A>,
    b: Fragment<B>,
    combine: impl Fn(A, B) -> T,
) -> Fragment<T> {
    Fragment { values: core::array::from_fn(|index| combine(a.values[index], b.values[index])) }
}

/// Folds the unit's part of each of its rows into `totals`. [`reduce()`] then completes them.
#[cube]
pub fn fold<T: Numeric>(
    mut totals: [T; 2],
    fragment: Fragment<T>,
    combine: impl Fn(T, T) -> T,
) -> [T; 2] {
    #[unroll]
    for index in 0..8 {
        totals[index / 2 % 2] = combine(totals[index / 2 % 2], fragment.values[index]);
    }
    totals
}

/// Combines the values of the four units that share each row, by a commutative function, and gives
/// each of them the result. The plane calls it together.
#[cube]
pub fn reduce<T: Numeric>(parts: [T; 2], combine: impl Fn(T, T) -> T) -> [T; 2] {
    // Shuffles keep their order, so taking both rows at each distance lets their waits overlap.
    let step = |parts: [T; 2], distance: u32| {
        let others = parts.map(|part| plane_shuffle_xor(part, distance));
        [0, 1].map(|row| combine(parts[row], others[row]))
    };
    step(step(parts, 1), 2)
}

/// Four neighbouring elements of the unit's first or second row, with their row and first column.
/// Stored as a line they fill whole sectors of memory, as the unit's own pairs do not. The plane calls
/// it together.
#[cube]
pub fn run_of_four<T: Numeric>(fragment: Fragment<T>, half: usize) -> (usize, usize, Line<T>) {
    // An even unit trades its right pair for its odd neighbour's left one.
    let (is_odd, (row, column)) = (UNIT_POS % 2 == 1, Fragment::<T>::position(2 * half));
    let [left, right] = [0, 4].map(|start| [0, 1].map(|at| fragment.values[start + 2 * half + at]));
    let traded = [0, 1].map(|at| plane_shuffle_xor(select(is_odd, left[at], right[at]), 1));
    let run = Line::from_fn(4, |at| match at {
        0 | 1 => select(is_odd, traded[at], left[at]),
        _ => select(is_odd, right[at - 2], traded[at - 2]),
    });
    (row, column / 4 * 4 + UNIT_POS as usize % 2 * 8, run)
}

/// A value for each row, or for each column, of a plane's sums, held in few registers. Fetching it
/// before a product hides the wait for memory.
#[cube]
pub enum Broadcast<T: Numeric> {
    /// Those of the unit's two rows.
    Rows([T; 2]),
    /// That of the unit's own column among each 32.
    Columns(Array<T>),
}

#[cube]
impl<T: Numeric> Broadcast<T> {
    /// Fetches the `value` of each of 16 rows.
    pub fn rows(value: impl Fn(usize) -> T) -> Self {
        Self::Rows(own_rows().map(value))
    }

    /// Fetches the `value` of each of a comptime number of columns, rounded up to a multiple of 32.
    pub fn columns(count: usize, value: impl Fn(usize) -> T) -> Self {
        let mut values = Array::<T>::new(count.div_ceil(32));
        #[unroll]
        for index in 0..values.len() {
            values[index] = value(32 * index + UNIT_POS as usize % 32);
        }
        Self::Columns(values)
    }

    /// The values beside an accumulator's fragment of this comptime index. The plane calls it together.
    pub fn fragment(&self, index: usize) -> Fragment<T> {
        match self {
            Self::Rows(values) => from_rows(*values),
            Self::Columns(values) => {
                from_columns(own_columns().map(|column| {
                    plane_shuffle(values[index / 2], (index % 2 * 16 + column) as u32)
                }))
            }
        }
    }
}
