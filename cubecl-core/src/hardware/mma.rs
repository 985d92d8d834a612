//! Matrix products in the registers of a plane (`mma.sync`). They need `Feature::Mma`.
//!
//! A plane of 32 units multiplies a [`Left`] by a [`Right`] into a 16 by 16 [`Fragment`]. All its
//! units make each call together.
//!
//! | Input | Sums | [`depth()`] |
//! | --- | --- | --- |
//! | `f16`, `bf16` | `f32` | 16 |
//! | `f32`, cut to the 10 fraction bits of tf32 | `f32` | 8 |
//! | `i8` | `i32` | 32 |
//! | `e4m3`, `e5m2`, also one of each | `f32` | 32 |
//!
//! A plane widens 8-bit floats to `f16` in its registers, so their sums have all the digits of `f32`.

use core::marker::PhantomData;

use cubecl_ir::{DType, Feature, Matrix, Op, Operand, Packed, Position};
use half::f16;

pub use super::pair::Pair;
use super::pair::packed;
use super::tile::Tile;
use super::view::{View, div_rem, mul_add, oriented};
use super::{effect, element_size, require_whole};
use crate::hardware::line::reinterpret;
use crate::hardware::plane::plane_shuffle;
use crate::hardware::position::constants::UNIT_POS;
use crate::lower::{Flow, Kind, Lowerer, Value};
use crate::{Element, Line, Numeric, cube, select};

/// The columns of a [`Left`] and the rows of a [`Right`]: 32 bytes of `T`.
#[cube(builtin)]
pub fn depth<T: Element>() -> usize {
    32 / element_size::<T>()
}

/// The left operand of a product: 16 rows of [`depth()`] columns.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Left<T: Numeric> {
    pub(super) words: [u32; 4],
    /// Whether each unit holds 8 consecutive bytes of a row. The hardware expects two words that are
    /// 16 bytes apart, so it then sees K permuted, which is harmless if both operands agree.
    is_permuted: bool,
    element: PhantomData<T>,
}

/// The right operand of a product: [`depth()`] rows of 16 columns.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Right<T: Numeric> {
    words: [u32; 4],
    /// As in [`Left`], of a column.
    is_permuted: bool,
    element: PhantomData<T>,
}

/// A 16 by 16 matrix, of which each unit of a plane holds eight elements.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Fragment<S: Numeric> {
    /// This unit's elements. [`Fragment::position`] says which they are. Each even one is followed
    /// by its neighbour to the right.
    pub values: [S; 8],
}

/// Refuses types that the matrix units do not multiply.
pub(super) fn require_types(cx: &Lowerer, [input, right]: [DType; 2], sum: DType) -> Flow<()> {
    if !Matrix::are_factors(input, right) {
        return cx.refuse(format!(
            "matrix units do not multiply `{input}` by `{right}`: the operands have one type, or \
             are `e4m3` and `e5m2`"
        ));
    }
    match Matrix::sum_type(input) {
        Some(ty) if ty == sum => Ok(()),
        Some(ty) => cx.refuse(format!("products of `{input}` are summed in `{ty}`, not `{sum}`")),
        None => cx.refuse(format!(
            "matrix units take `e4m3`, `e5m2`, `f16`, `bf16`, `f32` or `i8`, not `{input}`"
        )),
    }
}

pub(super) fn scalars(cx: &mut Lowerer, array: &Value) -> Flow<Vec<Operand>> {
    array.parts().iter().map(|part| cx.scalar(part)).collect()
}

/// The address that this unit gives to `ldmatrix` or `stmatrix`, in chunks of 16 bytes. They move four
/// blocks of 8 rows, and lane `l` names row `l % 8` of block `l / 8`. Blocks are numbered down each
/// logical column first, or if `by_rows` along each row.
fn own_chunk(cx: &mut Lowerer, view: View, by_rows: bool) -> Flow<Operand> {
    require_whole(cx, "plane", 32)?;
    let unit = cx.ir.position(Position::Unit);
    let [_, lane] = div_rem(cx, unit, 32);
    let [block, row] = div_rem(cx, lane, 8);
    let [across, down] = div_rem(cx, block, 2);
    let [down, across] = oriented([down, across], view.transposed != by_rows);
    let row = mul_add(cx, down, 8, row);
    Ok(view.run(cx, row, across, view.chunk()))
}

/// Refuses a tile that is not the shape of a left operand, a right operand or a fragment.
#[cube(builtin)]
fn require_shape<T: Element>(tile: Tile<T>, rows: usize, columns: usize) {
    intrinsic!(|cx, args| {
        let shape = [cx.known_size(&args[1], "")? as u32, cx.known_size(&args[2], "")? as u32];
        View::of(cx, &args[0])?.require_shape(cx, "this operand", shape).map(|()| Value::unit())
    })
}

#[cube(builtin)]
fn load_blocks<T: Element>(tile: Tile<T>, by_rows: bool) -> [u32; 4] {
    intrinsic!(|cx, args| {
        let view = View::of(cx, &args[0])?;
        let by_rows = cx.known(&args[1], "")?.bits() != 0;
        let chunk = own_chunk(cx, view, by_rows)?;
        let load = Matrix::Load { memory: view.memory, transposed: view.transposed };
        let words = cx.ir.emit(Op::Matrix(load), &[chunk], &[DType::U32; 4]);
        Ok(Value::node(Kind::Array, words.into_iter().map(Value::from).collect()))
    })
}

/// Stores a fragment of a 16-bit type at once, and says whether the device can.
#[cube(builtin)]
fn store_blocks<T: Element>(tile: Tile<T>, values: [T; 8]) -> bool {
    intrinsic!(|cx, args| {
        let view = View::of(cx, &args[0])?;
        if view.ty.size() != 2 || !cx.features.contains(Feature::StoreMatrix) {
            return Ok(false.into());
        }
        let words = reinterpret(cx, &args[1], DType::U32)?;
        let operands = [vec![own_chunk(cx, view, false)?], scalars(cx, &words)?].concat();
        let store = Matrix::Store { memory: view.memory, transposed: view.transposed };
        effect(cx, Op::Matrix(store), &operands).map(|_| true.into())
    })
}

/// The unit's *quad*, which is four consecutive lanes that share a row, and its lane in that.
#[cube(builtin)]
fn quad_and_lane() -> (usize, usize) {
    ((UNIT_POS % 32 / 4) as usize, (UNIT_POS % 4) as usize)
}

/// The two words of the 8 bytes that a unit holds of a row or a column.
#[cube(builtin)]
fn quarter<T: Numeric>(line: Line<T>) -> [u32; 2] {
    line.reinterpret::<u32>().to_array()
}

/// Deals the eight words of a quad's row out as the hardware expects them: lane `l` gives words `2l`
/// and `2l + 1`, and gets words `l` and `l + 4`.
#[cube(builtin)]
fn unpermute(even: u32, odd: u32) -> [u32; 2] {
    let (quad, lane) = quad_and_lane();
    [lane, lane + 4].map(|word| {
        let holder = (4 * quad + word / 2) as u32;
        select(word % 2 == 0, plane_shuffle(even, holder), plane_shuffle(odd, holder))
    })
}

/// A unit's words of a tile of 16 rows. They alternate between its two rows, as a left operand's do.
/// If `by_rows`, each row's two are neighbours, as a right operand's two of each column must be.
#[cube(builtin)]
fn operand_words<T: Numeric>(tile: Tile<T>, by_rows: bool) -> [u32; 4] {
    if element_size::<T>() == 2 || !tile.is_transposed() {
        return load_blocks(tile, by_rows);
    }
    // The hardware transposes only 16-bit elements.
    let ((quad, lane), per_word) = (quad_and_lane(), depth::<T>() / 8);
    core::array::from_fn(|word| {
        let (down, across) = if by_rows { (word / 2, word % 2) } else { (word % 2, word / 2) };
        let (row, column) = (quad + 8 * down, per_word * (lane + 4 * across));
        Line::from_fn(per_word, |at| tile.get(row, column + at)).reinterpret::<u32>()[0]
    })
}

/// Reads a row-major tile of 16 rows by 8 words in one instruction (`ldmatrix`), as for weights that
/// are then expanded in registers.
///
/// With `g = lane / 4` and `s = lane % 4`, a unit gets the words at `(g, s)`, `(g + 8, s)`,
/// `(g, s + 4)` and `(g + 8, s + 4)`.
#[cube(builtin)]
pub fn load_words(tile: Tile<u32>) -> [u32; 4] {
    require_shape(tile, 16, 8);
    require_row_major(tile);
    load_blocks(tile, false)
}

#[cube(builtin)]
fn require_row_major(tile: Tile<u32>) {
    intrinsic!(|cx, args| match View::of(cx, &args[0])?.transposed {
        true => cx.refuse("`load_words` reads a row-major tile, and this one is column-major"),
        false => Ok(Value::unit()),
    })
}

#[cube(builtin)]
impl<T: Numeric> Left<T> {
    /// Reads a tile of this shape, row-major or column-major.
    pub fn load(tile: Tile<T>) -> Self {
        require_shape(tile, 16, depth::<T>());
        Self { words: operand_words(tile, false), is_permuted: false, element: PhantomData }
    }

    /// An operand from registers. Units `4 * r` to `4 * r + 3` of the plane each give the next 8
    /// bytes of row `r` and of row `r + 8`.
    ///
    /// Multiplied by a [`Right::from_columns`], no data moves. Any other product first takes eight
    /// plane shuffles.
    pub fn from_rows(first: Line<T>, second: Line<T>) -> Self {
        let ([a, b], [c, d]) = (quarter(first), quarter(second));
        Self { words: [a, c, b, d], is_permuted: true, element: PhantomData }
    }

    /// A fragment of `f16` or `bf16` as the operand of a further product.
    pub fn from_fragment(fragment: Fragment<T>) -> Self {
        let words = Line::from(fragment.values).reinterpret::<u32>().to_array::<4>();
        Self { words, is_permuted: false, element: PhantomData }
    }

    /// An operand from its four registers. No data moves.
    ///
    /// With `g = lane / 4` and `c = 2 * (lane % 4)`, the pairs start at `(g, c)`, `(g + 8, c)`,
    /// `(g, c + 8)` and `(g + 8, c + 8)`, and each runs along its row.
    pub fn from_pairs(pairs: [Pair<T>; 4]) -> Self {
        Self { words: pairs.map(|pair| pair.to_bits()), is_permuted: false, element: PhantomData }
    }

    /// Undoes [`Left::from_pairs`]. After [`Left::load`], it gives the bits that the tile held.
    pub fn pairs(self) -> [Pair<T>; 4] {
        self.unpermuted().words.map(|word| Pair::from_bits(word))
    }

    /// The same registers as an operand of another type.
    pub fn reinterpret<U: Numeric>(self) -> Left<U> {
        Left { words: self.words, is_permuted: self.is_permuted, element: PhantomData }
    }

    /// The same matrix with K in the hardware's order.
    pub(super) fn unpermuted(self) -> Self {
        if !self.is_permuted {
            return self;
        }
        let [a, c, b, d] = self.words;
        let ([a, b], [c, d]) = (unpermute(a, b), unpermute(c, d));
        Self { words: [a, c, b, d], is_permuted: false, element: PhantomData }
    }
}

#[cube(builtin)]
impl<T: Numeric> Right<T> {
    /// Reads a tile of this shape, row-major or column-major.
    pub fn load(tile: Tile<T>) -> Self {
        require_shape(tile, depth::<T>(), 16);
        Self {
            words: operand_words(tile.transposed(), true),
            is_permuted: false,
            element: PhantomData,
        }
    }

    /// As [`Left::from_rows`], of columns `c` and `c + 8`.
    pub fn from_columns(first: Line<T>, second: Line<T>) -> Self {
        let ([a, b], [c, d]) = (quarter(first), quarter(second));
        Self { words: [a, b, c, d], is_permuted: true, element: PhantomData }
    }

    /// The same matrix with K in the hardware's order.
    fn unpermuted(self) -> Self {
        if !self.is_permuted {
            return self;
        }
        let [a, b, c, d] = self.words;
        let ([a, b], [c, d]) = (unpermute(a, b), unpermute(c, d));
        Self { words: [a, b, c, d], is_permuted: false, element: PhantomData }
    }
}

#[cube(builtin)]
fn multiply<T: Numeric, S: Numeric>(left: [u32; 4], right: [u32; 4], sums: [S; 8]) -> [S; 8] {
    intrinsic!(|cx, args| {
        let (input, sum) = (cx.dtype(T::TYPE)?, cx.dtype(S::TYPE)?);
        require_whole(cx, "plane", 32)?;
        let (left, right) = (scalars(cx, &args[0])?, scalars(cx, &args[1])?);
        let mut results = Vec::new();
        for (half, sums) in scalars(cx, &args[2])?.chunks(4).enumerate() {
            let operands = [&left, &right[2 * half..][..2], sums].concat();
            results.extend(cx.ir.emit(Op::Matrix(Matrix::Multiply(input)), &operands, &[sum; 4]));
        }
        Ok(Value::node(Kind::Array, results.into_iter().map(Value::from).collect()))
    })
}

/// Whether the factors are 8-bit floats. It refuses types that do not go together.
#[cube(builtin)]
fn are_fp8<T: Numeric, U: Numeric, S: Numeric>() -> bool {
    intrinsic!(|cx, _| {
        let factors = [cx.dtype(T::TYPE)?, cx.dtype(U::TYPE)?];
        require_types(cx, factors, cx.dtype(S::TYPE)?).map(|()| factors[0].is_fp8().into())
    })
}

/// Two 8-bit floats as two `f16`.
#[cube(builtin)]
fn widen<T: Numeric>(pair: u16) -> u32 {
    intrinsic!(|cx, args| packed(cx, Packed::Widen(cx.dtype(T::TYPE)?), args))
}

/// `sums + left * right`
#[cube(builtin)]
fn product<T: Numeric, U: Numeric, S: Numeric>(
    left: Left<T>,
    right: Right<U>,
    mut sums: [S; 8],
) -> [S; 8] {
    if !are_fp8::<T, U, S>() {
        return multiply::<T, S>(left.words, right.words, sums);
    }
    // Each word becomes the two that an `f16` operand has of a row or a column. That permutes K, in
    // both operands alike.
    let left = left.words.map(|word| [widen::<T>(word as u16), widen::<T>((word >> 16) as u16)]);
    let right = right.words.map(|word| [widen::<U>(word as u16), widen::<U>((word >> 16) as u16)]);
    #[unroll]
    for step in 0..2 {
        let ([a, b], [c, d]) = (left[2 * step], left[2 * step + 1]);
        let ([e, f], [g, h]) = (right[step], right[step + 2]);
        sums = multiply::<f16, S>([a, c, b, d], [e, f, g, h], sums);
    }
    sums
}

#[cube(builtin)]
impl<S: Numeric> Fragment<S> {
    /// A matrix with this value everywhere.
    pub fn new(value: S) -> Self {
        Self { values: [value; 8] }
    }

    /// The row and column of `values[index]`.
    pub fn position(index: usize) -> (usize, usize) {
        let (quad, lane) = quad_and_lane();
        (quad + 8 * (index / 2 % 2), 8 * (index / 4) + 2 * lane + index % 2)
    }

    /// Adds `left * right`. They have one type, or are `e4m3` and `e5m2`.
    pub fn multiply_add<T: Numeric>(&mut self, left: Left<T>, right: Right<impl Numeric>) {
        let agree = left.is_permuted == right.is_permuted;
        let (left, right) =
            if agree { (left, right) } else { (left.unpermuted(), right.unpermuted()) };
        self.values = product(left, right, self.values);
    }

    /// Applies a function to each element, with its row and column.
    pub fn map<U: Numeric>(self, mut function: impl FnMut(S, usize, usize) -> U) -> Fragment<U> {
        let values = core::array::from_fn(|index| {
            let (row, column) = Self::position(index);
            function(self.values[index], row, column)
        });
        Fragment { values }
    }

    /// Converts each element as `as` does.
    pub fn cast<U: Numeric>(self) -> Fragment<U> {
        Fragment { values: self.values.map(|value| U::cast_from(value)) }
    }

    /// Reads a tile of 16 by 16.
    pub fn load(tile: Tile<S>) -> Self {
        require_shape(tile, 16, 16);
        Self::new(S::ZERO).map(|_, row, column| tile.get(row, column))
    }

    /// Writes a tile of 16 by 16, with one `stmatrix` where the device and the type allow it.
    pub fn store(self, tile: Tile<S>) {
        require_shape(tile, 16, 16);
        if store_blocks(tile, self.values) {
            return;
        }
        #[unroll]
        for pair in 0..4 {
            let (row, column) = Self::position(2 * pair);
            let (first, second) = (self.values[2 * pair], self.values[2 * pair + 1]);
            if tile.is_transposed() {
                tile.set(row, column, first);
                tile.set(row, column + 1, second);
            } else {
                tile.set_line(row, column / 2, Line::from([first, second]));
            }
        }
    }
}
