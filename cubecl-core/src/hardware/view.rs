//! A [`Tile`](super::tile::Tile) while a kernel is lowered.
//!
//! Rows and columns here are those in memory, whatever `transposed` says. A *chunk* is 16 bytes, and
//! a swizzle permutes the chunks within 32, 64 or 128 bytes of a row. The hardware wants rows of just
//! that width, so a wider tile is cut into vertical *panels*, which are stored one after another.

use cubecl_ir::{Binary, Compare, DType, MemoryId, Operand, Space, Swizzle};

use super::names::unnamed_memory;
use super::tile::Tile;
use super::{count, memory};
use crate::lower::cube_type::Shaped;
use crate::lower::{Flow, Kind, Lowerer, Value};

const SWIZZLES: [Swizzle; 4] =
    [Swizzle::None, Swizzle::Bytes32, Swizzle::Bytes64, Swizzle::Bytes128];

#[derive(Clone, Copy)]
pub(super) struct View {
    pub memory: MemoryId,
    pub ty: DType,
    pub swizzle: Swizzle,
    /// The rows of each panel.
    pub height: u32,
    pub rows: u32,
    pub columns: u32,
    pub transposed: bool,
    /// The chunk of the allocation at which the first row starts, at the left edge of a panel. That
    /// row is a multiple of 8, where the swizzle's pattern starts again.
    start: Operand,
    /// The chunks from there to the first column, for a block that is narrower than whole panels.
    offset: Operand,
}

/// `a * b + c`, on `u32`.
pub(super) fn mul_add(cx: &mut Lowerer, a: Operand, b: u32, c: Operand) -> Operand {
    let product = cx.ir.binary(Binary::Mul, a, b.into());
    cx.ir.binary(Binary::Add, product, c)
}

/// The quotient and remainder of a `u32`.
pub(super) fn div_rem(cx: &mut Lowerer, a: Operand, b: u32) -> [Operand; 2] {
    [Binary::Div, Binary::Rem].map(|op| cx.ir.binary(op, a, b.into()))
}

/// A `usize` that must be below `len`, as a `u32`. `what` names what it counts.
pub(super) fn below(cx: &mut Lowerer, index: &Value, len: u32, what: &str) -> Flow<Operand> {
    let (index, len) = (cx.scalar(index)?, cx.ir.address(len.into()));
    if cx.checks.bounds {
        let inside = cx.ir.compare(Compare::Lt, index, len);
        cx.check(inside, &format!("{what} {{}} is out of bounds: there are {{}}"), &[index, len])?;
    }
    Ok(cx.ir.cast(index, DType::U32))
}

impl View {
    /// Allocates `copies` tiles of this logical shape, and gives the first.
    pub fn allocate(
        cx: &mut Lowerer,
        ty: DType,
        copies: u32,
        shape: [u32; 2],
        transposed: bool,
    ) -> Flow<Self> {
        let [rows, columns] = oriented(shape, transposed);
        let row_bytes = u64::from(columns) * ty.size() as u64;
        let fits = |swizzle: &Swizzle| row_bytes.is_multiple_of(swizzle.span().into());
        let swizzle = SWIZZLES.into_iter().rfind(fits).unwrap_or(Swizzle::None);
        let len = copies.checked_mul(rows).and_then(|len| len.checked_mul(columns));
        let Some(len @ 1..) = len else {
            return cx
                .refuse(format!("{copies} tiles of {rows} by {columns} are empty or too large"));
        };
        let space = Space::Shared { len, align: swizzle.period() };
        let memory = unnamed_memory(cx, "tiles", ty, space);
        let (start, offset) = (0u32.into(), 0u32.into());
        Self { memory, ty, swizzle, height: rows, rows, columns, transposed, start, offset }
            .checked(cx)
    }

    fn checked(self, cx: &Lowerer) -> Flow<Self> {
        let (chunk, is_empty) = (self.chunk(), self.rows == 0 || self.columns == 0);
        if !is_empty && self.rows.is_multiple_of(8) && self.columns.is_multiple_of(chunk) {
            return Ok(self);
        }
        let ([rows, columns], [high, wide]) = (self.shape(), oriented([8, chunk], self.transposed));
        cx.refuse(format!(
            "a tile of `{}` cannot be {rows} by {columns}; make it a multiple of {high} by {wide}",
            self.ty
        ))
    }

    /// Reads the fields of a `Tile`.
    pub fn of(cx: &mut Lowerer, tile: &Value) -> Flow<Self> {
        let tile = cx.peel(tile.clone())?;
        let [id, form, start, offset, _] = tile.parts() else {
            return cx.refuse("this is no tile");
        };
        let remedy = "make the tiles with one `Tiles` and choose by `get`";
        let (memory, mut numbers) = (memory(cx, id, "tile", remedy)?, [0; 5]);
        for (number, value) in numbers.iter_mut().zip(form.parts()) {
            *number = count(cx, value, "the shape of this tile")?;
        }
        let [swizzle, height, rows, columns, transposed] = numbers;
        let (ty, swizzle) = (cx.ir.kernel()[memory].ty, SWIZZLES[swizzle as usize]);
        let (transposed, start, offset) = (transposed != 0, cx.scalar(start)?, cx.scalar(offset)?);
        Ok(Self { memory, ty, swizzle, height, rows, columns, transposed, start, offset })
    }

    /// The `Tile`.
    pub fn value(self) -> Value {
        let form =
            [self.swizzle as u32, self.height, self.rows, self.columns, self.transposed.into()];
        let form = Value::node(Kind::Array, form.map(Value::from).into());
        let (start, offset) = (self.start.into(), self.offset.into());
        let fields = vec![self.memory.0.into(), form, start, offset, super::tile::phantom()];
        Value::construct(Tile::<u32>::SHAPE, 0, fields)
    }

    /// The rows and columns that the program sees.
    pub fn shape(self) -> [u32; 2] {
        oriented([self.rows, self.columns], self.transposed)
    }

    /// The same elements with the logical rows and columns exchanged.
    pub fn flipped(self) -> Self {
        Self { transposed: !self.transposed, ..self }
    }

    /// The elements in a chunk.
    pub fn chunk(self) -> u32 {
        16 / self.ty.size() as u32
    }

    /// The elements in a row of a panel.
    pub fn width(self) -> u32 {
        self.swizzle.span() / self.ty.size() as u32
    }

    fn chunks_per_row(self) -> u32 {
        self.swizzle.span() / 16
    }

    /// The tile that is `index` tiles further on in the allocation.
    pub fn copy(self, cx: &mut Lowerer, index: Operand) -> Self {
        Self {
            start: mul_add(cx, index, self.rows * (self.columns / self.chunk()), self.start),
            ..self
        }
    }

    /// The block at these indices, when the tile is cut into blocks of a logical shape.
    pub fn block(self, cx: &mut Lowerer, at: [&Value; 2], shape: [u32; 2]) -> Flow<Self> {
        let [rows, columns] = oriented(shape, self.transposed);
        let mut block = Self { rows, columns, ..self }.checked(cx)?;
        let whole = self.shape();
        if !(self.rows.is_multiple_of(rows) && self.columns.is_multiple_of(columns)) {
            return cx.refuse(format!("blocks of {shape:?} do not divide a tile of {whole:?}"));
        }
        let down = below(cx, at[0], whole[0] / shape[0], "block row")?;
        let across = below(cx, at[1], whole[1] / shape[1], "block column")?;
        let [down, across] = oriented([down, across], self.transposed);
        block.start = mul_add(cx, down, rows * self.chunks_per_row(), self.start);
        if columns.is_multiple_of(self.width()) {
            block.start = mul_add(cx, across, columns / self.chunk() * self.height, block.start);
        } else {
            block.offset = mul_add(cx, across, columns / self.chunk(), self.offset);
        }
        Ok(block)
    }

    /// Where a chunk of a row is, with or without the swizzle.
    fn locate(self, cx: &mut Lowerer, row: Operand, chunk: Operand, swizzled: bool) -> Operand {
        let per_row = self.chunks_per_row();
        let chunk = cx.ir.binary(Binary::Add, self.offset, chunk);
        let [panel, mut chunk] = div_rem(cx, chunk, per_row);
        if swizzled {
            let [_, in_period] = div_rem(cx, row, 8);
            let [shift, _] = div_rem(cx, in_period, 8 / per_row);
            chunk = cx.ir.binary(Binary::Xor, chunk, shift);
        }
        let in_panel = mul_add(cx, row, per_row, chunk);
        let panel = mul_add(cx, panel, self.height * per_row, self.start);
        cx.ir.binary(Binary::Add, panel, in_panel)
    }

    /// The index in the memory of run `run` of a row, in runs of `len` elements, at most a chunk.
    pub fn run(self, cx: &mut Lowerer, row: Operand, run: Operand, len: u32) -> Operand {
        let per_chunk = self.chunk() / len;
        let [chunk, within] = div_rem(cx, run, per_chunk);
        let chunk = self.locate(cx, row, chunk, true);
        let index = mul_add(cx, chunk, per_chunk, within);
        cx.ir.cast(index, cx.ir.kernel().address)
    }

    /// The index of an element before the swizzle, for the hardware that applies it itself.
    pub fn corner(self, cx: &mut Lowerer, row: u32, column: u32) -> Operand {
        let chunk = self.locate(cx, row.into(), (column / self.chunk()).into(), false);
        let chunk = cx.ir.cast(chunk, cx.ir.kernel().address);
        cx.ir.binary(Binary::Mul, chunk, cx.ir.address(self.chunk().into()))
    }

    /// Refuses a tile of another logical shape. `what` names its role.
    pub fn require_shape(self, cx: &Lowerer, what: &str, [rows, columns]: [u32; 2]) -> Flow<()> {
        match self.shape() {
            shape if shape == [rows, columns] => Ok(()),
            [high, wide] => cx.refuse(format!(
                "{what} must be {rows} by {columns}, and this tile is {high} by {wide}; take a \
                 `block` of it"
            )),
        }
    }

    /// Refuses a block that starts or ends inside a panel. `what` names what needs that.
    pub fn require_panels(self, cx: &Lowerer, what: &str) -> Flow<()> {
        if self.columns.is_multiple_of(self.width()) {
            return Ok(());
        }
        cx.refuse(format!(
            "{what} needs a multiple of {} elements along this tile's contiguous axis, not {}",
            self.width(),
            self.columns
        ))
    }
}

/// A row and a column, exchanged if `transposed`.
pub(super) fn oriented<T>([row, column]: [T; 2], transposed: bool) -> [T; 2] {
    if transposed { [column, row] } else { [row, column] }
}
