//! Matrices in shared memory, laid out for the matrix units, and copies into them that do not wait.
//!
//! Tiles work on every device. Their swizzle follows from their shape, so that reading down a
//! column meets no bank twice.

use core::marker::PhantomData;

use cubecl_ir::{Binary, Compare, DType, MemoryId, Op, Operand, Space, Swizzle, Transfer};

use super::view::{View, below, oriented};
use super::{count, effect, element_size, memory};
use crate::lower::{Flow, Kind, Lowerer, NO_WIDTH, Pointer, Value, shapes};
use crate::{Element, Line, cube};

/// A matrix in shared memory, or a block of one. Its shape is a comptime value.
///
/// This is a handle: its copies, blocks and transposes all mean the same elements. In memory it has
/// a multiple of 8 rows, of a multiple of 16 bytes each. It is fastest with a multiple of 128 bytes.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Tile<T: Element> {
    // The fields of a `View`, which reads and writes them.
    memory: u32,
    form: [u32; 5],
    start: u32,
    offset: u32,
    element: PhantomData<T>,
}

/// Tiles of one shape in one allocation, such as the stages of a pipeline.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Tiles<T: Element> {
    first: Tile<T>,
    count: usize,
}

pub(super) fn phantom() -> Value {
    Value::construct(shapes::PHANTOM_DATA, 0, Vec::new())
}

fn shape(cx: &mut Lowerer, args: &[Value]) -> Flow<[u32; 2]> {
    Ok([count(cx, &args[0], "a tile's height")?, count(cx, &args[1], "a tile's width")?])
}

#[cube(builtin)]
fn allocate<T: Element>(copies: usize, rows: usize, columns: usize, transposed: bool) -> Tile<T> {
    intrinsic!(|cx, args| {
        let copies = count(cx, &args[0], "the number of tiles")?;
        let shape = shape(cx, &args[1..])?;
        let transposed = count(cx, &args[3], "the layout of a tile")? != 0;
        Ok(View::allocate(cx, cx.dtype(T::TYPE)?, copies, shape, transposed)?.value())
    })
}

#[cube(builtin)]
fn nth<T: Element>(first: Tile<T>, copies: usize, index: usize) -> Tile<T> {
    intrinsic!(|cx, args| {
        let copies = count(cx, &args[1], "the number of tiles")?;
        let index = below(cx, &args[2], copies, "tile")?;
        Ok(View::of(cx, &args[0])?.copy(cx, index).value())
    })
}

#[cube(builtin)]
impl<T: Element> Tiles<T> {
    /// `count` row-major tiles. All three numbers are comptime values. The elements are unspecified
    /// until written.
    pub fn new(count: usize, rows: usize, columns: usize) -> Self {
        Self::with_layout(count, rows, columns, false)
    }

    /// As [`Tiles::new`], but column-major if `transposed`.
    pub fn with_layout(count: usize, rows: usize, columns: usize, transposed: bool) -> Self {
        Self { first: allocate::<T>(count, rows, columns, transposed), count }
    }

    /// One of the tiles.
    pub fn get(self, index: usize) -> Tile<T> {
        nth(self.first, self.count, index)
    }
}

/// The memory and index of the element that `args` name by tile, row and column.
fn element(cx: &mut Lowerer, args: &[Value]) -> Flow<(MemoryId, Operand)> {
    let view = View::of(cx, &args[0])?;
    let [rows, columns] = view.shape();
    let at = [below(cx, &args[1], rows, "row")?, below(cx, &args[2], columns, "column")?];
    let [row, column] = oriented(at, view.transposed);
    Ok((view.memory, view.run(cx, row, column, 1)))
}

/// The memory and index of the element that `args` name by tile and place in memory.
fn nth_element(cx: &mut Lowerer, args: &[Value]) -> Flow<(MemoryId, Operand)> {
    let view = View::of(cx, &args[0])?;
    if view.columns != view.chunk() || view.swizzle != Swizzle::None {
        return cx.refuse("only a tile whose rows in memory are 16 bytes can be used as a list");
    }
    let index = below(cx, &args[1], view.rows * view.columns, "element")?;
    let (first, index) = (view.corner(cx, 0, 0), cx.ir.cast(index, cx.ir.kernel().address));
    Ok((view.memory, cx.ir.binary(Binary::Add, first, index)))
}

/// As [`element`], for a line of this width.
fn line(cx: &mut Lowerer, args: &[Value], width: usize) -> Flow<(MemoryId, Operand)> {
    let view = View::of(cx, &args[0])?;
    if view.transposed {
        return cx.refuse("lines lie along the rows of a row-major tile; use its `transposed()`");
    }
    if !(view.chunk() as usize).is_multiple_of(width) {
        let chunk = view.chunk();
        return cx
            .refuse(format!("the width of a line in a tile must divide {chunk}, not be {width}"));
    }
    let row = below(cx, &args[1], view.rows, "row")?;
    let line = below(cx, &args[2], view.columns / width as u32, "line")?;
    Ok((view.memory, view.run(cx, row, line, width as u32)))
}

#[cube(builtin)]
impl<T: Element> Tile<T> {
    /// One row-major tile, as in [`Tiles::new`].
    pub fn new(rows: usize, columns: usize) -> Self {
        allocate::<T>(1, rows, columns, false)
    }

    /// The number of rows.
    pub fn rows(self) -> usize {
        intrinsic!(|cx, args| {
            let [rows, _] = View::of(cx, &args[0])?.shape();
            Ok(cx.ir.address(rows.into()).into())
        })
    }

    /// The number of columns.
    pub fn columns(self) -> usize {
        self.transposed().rows()
    }

    /// The size of all elements, which is what loading the tile counts on a barrier.
    pub fn bytes(self) -> usize {
        self.rows() * self.columns() * element_size::<T>()
    }

    /// Whether it is column-major.
    pub fn is_transposed(self) -> bool {
        intrinsic!(|cx, args| Ok(View::of(cx, &args[0])?.transposed.into()))
    }

    /// The same elements with rows and columns exchanged. Nothing moves.
    pub fn transposed(self) -> Self {
        intrinsic!(|cx, args| { Ok(View::of(cx, &args[0])?.flipped().value()) })
    }

    /// Cuts the tile into blocks of `rows` by `columns`, which are comptime values that divide its
    /// own, and gives the one that is `down` blocks from the top and `across` from the left.
    pub fn block(self, down: usize, across: usize, rows: usize, columns: usize) -> Self {
        intrinsic!(|cx, args| {
            let shape = shape(cx, &args[3..])?;
            Ok(View::of(cx, &args[0])?.block(cx, [&args[1], &args[2]], shape)?.value())
        })
    }

    /// Reads an element.
    pub fn get(self, row: usize, column: usize) -> T {
        intrinsic!(|cx, args| {
            let (memory, index) = element(cx, args)?;
            Ok(cx.ir.load(memory, index, 1)[0].into())
        })
    }

    /// Writes an element.
    pub fn set(self, row: usize, column: usize, value: T) {
        intrinsic!(|cx, args| {
            let ((memory, index), value) = (element(cx, args)?, cx.scalar(&args[3])?);
            effect(cx, Op::Store(memory), &[index, value])
        })
    }

    /// Reads a tile as a list, in the order of memory. Its rows there must be 16 bytes, which are not
    /// swizzled.
    pub fn get_nth(self, index: usize) -> T {
        intrinsic!(|cx, args| {
            let (memory, index) = nth_element(cx, args)?;
            Ok(cx.ir.load(memory, index, 1)[0].into())
        })
    }

    /// Writes what [`Tile::get_nth`] reads.
    pub fn set_nth(self, index: usize, value: T) {
        intrinsic!(|cx, args| {
            let ((memory, index), value) = (nth_element(cx, args)?, cx.scalar(&args[2])?);
            effect(cx, Op::Store(memory), &[index, value])
        })
    }

    /// Reads the columns from `index * width` on, in a row-major tile. `width` is a comptime power
    /// of two, of at most 16 bytes.
    pub fn get_line(self, row: usize, index: usize, width: usize) -> Line<T> {
        intrinsic!(|cx, args| {
            let width = cx.known_size(&args[3], "the width of this line")?;
            let (memory, index) = line(cx, args, width)?;
            Ok(Value::line(cx.ir.load(memory, index, width)))
        })
    }

    /// Writes what [`Tile::get_line`] reads.
    pub fn set_line(self, row: usize, index: usize, value: Line<T>) {
        intrinsic!(|cx, args| {
            let lanes = args[3].parts().iter().map(|lane| cx.scalar(lane));
            let lanes = lanes.collect::<Flow<Vec<_>>>()?;
            if args[3].kind() != Some(&Kind::Line) {
                return cx.refuse(NO_WIDTH);
            }
            let (memory, index) = line(cx, args, lanes.len())?;
            effect(cx, Op::Store(memory), &[&[index], &lanes[..]].concat())
        })
    }

    /// Starts to set a line of the tile to the first `lanes` lanes of `source[at]`, followed by
    /// zeros. With no lanes, `at` may be out of bounds. See [`copy_async()`].
    pub fn copy_async(self, row: usize, index: usize, source: &[Line<T>], at: usize, lanes: usize) {
        intrinsic!(|cx, args| {
            let source = Source::new(cx, &args[3..])?;
            let (memory, index) = line(cx, args, source.width as usize)?;
            source.copy_to(cx, memory, index)
        })
    }
}

/// The line that an asynchronous copy reads.
struct Source {
    memory: MemoryId,
    index: Operand,
    width: u32,
    lanes: Operand,
}

/// The memory of the line behind a reference, its index there in lines, and its width.
fn find_line(cx: &mut Lowerer, line: &Pointer) -> Flow<(MemoryId, Operand, u32)> {
    let width = cx.peek(line).parts().len() as u32;
    let found = cx.at_address(line, &mut |cx, memory, index| {
        let index = cx.ir.binary(Binary::Div, index, cx.ir.address(width.into()));
        Ok(Value::node(Kind::Tuple, vec![memory.0.into(), index.into()]))
    })?;
    let memory = memory(cx, &found.parts()[0], "memory", "start the copy in each branch")?;
    Ok((memory, cx.scalar(&found.parts()[1])?, width))
}

impl Source {
    /// From a slice, an index into it, and a number of lanes.
    fn new(cx: &mut Lowerer, args: &[Value]) -> Flow<Self> {
        let (slice, at, lanes) =
            (cx.slice_of(&args[0])?, cx.scalar(&args[1])?, cx.scalar(&args[2])?);
        if cx.checks.bounds {
            let len = cx.len(&slice)?;
            let inside = cx.ir.compare(Compare::Lt, at, len);
            // An index beyond the end is allowed with no lanes. Inside a branch on that, the builder
            // folds the usual `select(at < len, …, 0)` to zero, and the check vanishes.
            let beyond = |cx: &mut Lowerer| {
                cx.ir.assume(inside, false);
                let unread = cx.ir.compare(Compare::Eq, lanes, cx.ir.address(0));
                let message = "index out of bounds: the len is {} but the index is {}";
                cx.check(unread, message, &[len, at]).map(|()| Value::unit())
            };
            cx.branch(|cx, no| cx.exit_unless(inside, no), |_| Ok(Value::unit()), beyond)?;
        }
        let line = cx.element(&slice, at);
        let (memory, index, width) = find_line(cx, &line)?;
        let lanes = cx.ir.binary(Binary::Min, lanes, cx.ir.address(width.into()));
        Ok(Self { memory, index, width, lanes: cx.ir.cast(lanes, DType::U32) })
    }

    fn copy_to(self, cx: &mut Lowerer, to: MemoryId, index: Operand) -> Flow {
        let (source, target) = (&cx.ir.kernel()[self.memory], &cx.ir.kernel()[to]);
        if !matches!((&source.space, &target.space), (Space::Buffer { .. }, Space::Shared { .. })) {
            return cx.refuse("an asynchronous copy goes from a buffer to shared memory");
        }
        let bytes = self.width as usize * source.ty.size();
        if !matches!(bytes, 4 | 8 | 16) {
            return cx.refuse(format!("an asynchronous copy takes 4, 8 or 16 bytes, not {bytes}"));
        }
        let copy = Transfer::Copy { from: self.memory, to, len: self.width };
        effect(cx, Op::Transfer(copy), &[index, self.index, self.lanes])
    }
}

/// Starts to set a line of shared memory to the first `lanes` lanes of `source[at]`, followed by
/// zeros, without going through registers. With no lanes, `at` may be out of bounds.
///
/// The source is a buffer whose lines are 4, 8 or 16 bytes. The line is written once a
/// [`wait_copies()`] covers it, and other units see it after a `sync_cube` that follows that.
/// It needs `Feature::AsyncCopy`.
#[cube(builtin)]
pub fn copy_async<T: Element>(target: &mut Line<T>, source: &[Line<T>], at: usize, lanes: usize) {
    intrinsic!(|cx, args| {
        let (source, target) = (Source::new(cx, &args[1..])?, cx.dereference(&args[0])?);
        match find_line(cx, &target)? {
            (memory, index, width) if width == source.width => source.copy_to(cx, memory, index),
            (.., width) => {
                cx.refuse(format!("a line of {} cannot be copied to one of {width}", source.width))
            }
        }
    })
}

/// Makes a group of the copies that this unit has started since the last call.
#[cube(builtin)]
pub fn commit_copies() {
    intrinsic!(|cx, _| effect(cx, Op::Transfer(Transfer::CommitCopies), &[]))
}

/// Waits for this unit's groups of copies, except the latest `pending`, a comptime number.
#[cube(builtin)]
pub fn wait_copies(pending: usize) {
    intrinsic!(|cx, args| {
        let pending = count(cx, &args[0], "the number of pending groups")?;
        effect(cx, Op::Transfer(Transfer::WaitCopies(pending)), &[])
    })
}
