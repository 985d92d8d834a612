//! Copies of whole tiles between tensors and shared memory, which one unit starts and the hardware
//! carries out (TMA). They need `Feature::TensorMaps`.

use core::marker::PhantomData;

use cubecl_ir::{
    self as ir, Binary, Compare, DType, Matrix, Memory, MemoryId, Op, Operand, Position, Space,
    Transfer,
};
use cubecl_runtime::{Error, TensorHandle};
use smallvec::SmallVec;

use super::barrier::{self, Barrier};
use super::mma::scalars;
use super::tile::{Tile, Tiles, phantom};
use super::view::{View, div_rem, oriented};
use super::{count, effect, memory, require_whole};
use crate::launch::{Argument, Launch, declare_size};
use crate::lower::cube_type::Shaped;
use crate::lower::{Flow, Kind, Lowerer, Value};
use crate::{Element, cube};

const MAX_RANK: usize = 5;

/// A tensor whose last two axes are copied a [`Tile`] at a time, as a kernel's parameter.
///
/// Pass `&handle` for a `&TensorMap<T>`, and `&mut handle` for a `&mut TensorMap<T>`.
/// [`is_transposed`] says which tensors can be passed. The hardware's descriptors are derived from
/// the tiles in use.
///
/// Coordinates are listed outermost first. Any that come before the tensor's first axis are ignored,
/// so one kernel can serve several ranks.
#[cube]
#[derive(Debug)]
pub struct TensorMap<T: Element> {
    buffer: u32,
    /// The first of the parameters that hold the sizes and then the strides, in memory's order.
    params: u32,
    rank: usize,
    transposed: bool,
    sizes: [usize; MAX_RANK],
    element: PhantomData<T>,
}

/// The type of the coordinates that [`TensorMap::store`] takes: `u32`, `usize` or `i32`.
pub trait Coordinate: Element + sealed::Sealed {}

impl Coordinate for u32 {}
impl Coordinate for usize {}
impl Coordinate for i32 {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for u32 {}
    impl Sealed for usize {}
    impl Sealed for i32 {}
}

/// What [`TensorMap::is_transposed`] would be for a tensor that is passed to read or to write, or
/// the reason why it cannot be a [`TensorMap`].
///
/// It has 2 to 5 axes, none empty, and one of the last two is contiguous. Its start and its other
/// strides are multiples of 16 bytes. To be written, so is the length of the contiguous axis, as
/// the hardware would write past the end of any other.
pub fn is_transposed(tensor: &TensorHandle, writable: bool) -> Result<bool, Error> {
    orient(tensor, writable).map_err(|flaw| refusal("tensor", tensor, flaw))
}

#[cold]
fn refusal(name: &str, tensor: &TensorHandle, flaw: &str) -> Error {
    let (shape, strides, dtype) = (tensor.shape(), tensor.strides(), tensor.dtype());
    let message = format!(
        "a `{dtype}` tensor of shape {shape:?} with strides {strides:?} and offset {} cannot be a \
         tensor map: {flaw}",
        tensor.offset()
    );
    Error::invalid_argument(name, message)
}

fn orient(tensor: &TensorHandle, writable: bool) -> Result<bool, &'static str> {
    let (shape, strides, rank) = (tensor.shape(), tensor.strides(), tensor.rank());
    let size = tensor.dtype().size() as u64;
    let is_aligned = |elements: usize| (elements as u64).wrapping_mul(size).is_multiple_of(16);
    if !(2..=MAX_RANK).contains(&rank) {
        return Err("it needs 2 to 5 axes");
    }
    if shape.iter().any(|&len| len == 0 || len > i32::MAX as usize) {
        return Err("each axis needs 1 to 2147483647 elements");
    }
    if !tensor.binding().byte_range().start.is_multiple_of(16) {
        return Err("it must start at a multiple of 16 bytes");
    }
    let along = |inner: usize| {
        let mut steps = (0..rank).filter(|&axis| axis != inner && shape[axis] > 1);
        if strides[inner] != 1 && shape[inner] > 1 {
            Err("one of its last two axes must be contiguous")
        } else if !steps
            .all(|axis| is_aligned(strides[axis]) && strides[axis] as u64 * size < 1 << 40)
        {
            Err("its other strides must be multiples of 16 bytes, below 2^40; pad its rows")
        } else if writable && !is_aligned(shape[inner]) {
            Err("to be written, its contiguous axis must be a multiple of 16 bytes long")
        } else {
            Ok(inner != rank - 1)
        }
    };
    let is_transposed = strides[rank - 2] == 1 && strides[rank - 1] != 1;
    let [first, second] = oriented([rank - 1, rank - 2], is_transposed);
    along(first).or_else(|flaw| along(second).or(Err(flaw)))
}

/// Exchanges the last two if `transposed`.
fn in_memory_order<T>(axes: &mut [T], transposed: bool) {
    if let ([.., rows, columns], true) = (axes, transposed) {
        core::mem::swap(rows, columns);
    }
}

fn bind<'a, T: Element>(
    tensor: &'a TensorHandle,
    writable: bool,
    name: &'static str,
    launch: &mut Launch<'a>,
) {
    let dtype = tensor.dtype();
    if let Some(taken) = launch.dtype(T::TYPE).filter(|&taken| taken != dtype) {
        launch.reject(
            name,
            format!(
                "the kernel takes elements of `{taken}`, and these are `{dtype}`; cast them first"
            ),
        );
    }
    let transposed = match orient(tensor, writable) {
        Ok(transposed) => transposed,
        Err(flaw) => return launch.inner.fail(refusal(name, tensor, flaw)),
    };
    launch.identify((tensor.rank() as u8, transposed));
    launch.inner.buffer(name, tensor.binding(), writable, 16);
    let mut axes: SmallVec<[_; MAX_RANK]> = tensor.shape().iter().zip(tensor.strides()).collect();
    in_memory_order(&mut axes, transposed);
    axes.iter().for_each(|&(&len, _)| launch.inner.address(name, len));
    for &(&len, &stride) in &axes[..axes.len() - 1] {
        // The stride of an axis of one element can be anything, but the driver checks it.
        launch.inner.address(name, if len == 1 { 16 } else { stride });
    }
}

fn declare(tensor: &TensorHandle, writable: bool, name: &str, cx: &mut Lowerer) -> Flow {
    let (rank, transposed) = (tensor.rank(), orient(tensor, writable) == Ok(true));
    let (ty, space) = (tensor.dtype(), Space::Buffer { writable });
    let buffer = cx.ir.memory(Memory { name: name.into(), ty, space, atomic: false });
    let params = cx.ir.kernel().params.len() as u32;
    let mut sizes: Vec<Value> =
        (0..rank).map(|axis| declare_size(cx, format!("{name}_shape_{axis}")).into()).collect();
    (0..rank - 1).for_each(|axis| _ = declare_size(cx, format!("{name}_stride_{axis}")));
    in_memory_order(&mut sizes, transposed);
    sizes.resize(MAX_RANK, cx.ir.address(1).into());
    let (rank, sizes) = (cx.ir.address(rank as u64).into(), Value::node(Kind::Array, sizes));
    let fields = vec![buffer.0.into(), params.into(), rank, transposed.into(), sizes, phantom()];
    Ok(cx.borrow_value(Value::construct(TensorMap::<u32>::SHAPE, 0, fields)))
}

macro_rules! arguments {
    ($($param:ty, $holder:ty, $writable:literal;)*) => {$(
        impl<M, T: Element> Argument<$param, M> for $holder {
            fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
                bind::<T>(self, $writable, name, launch);
            }

            fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
                declare(self, $writable, name, cx)
            }
        }
    )*};
}

arguments! {
    &TensorMap<T>, &TensorHandle, false;
    &mut TensorMap<T>, &mut TensorHandle, true;
}

/// The number of the IR's map for copying the panels of a tile. `args` are the tensor and the tile.
fn describe(cx: &mut Lowerer, args: &[Value]) -> Flow<(u32, View)> {
    let (tensor, view) = (cx.peel(args[0].clone())?, View::of(cx, &args[1])?);
    let (fields, what) = (tensor.parts(), "which tensor map this is");
    let buffer = memory(cx, &fields[0], "tensor map", "start the copy in each branch")?;
    let first = count(cx, &fields[1], what)?;
    let (rank, transposed) = (count(cx, &fields[2], what)?, count(cx, &fields[3], what)? != 0);
    if transposed != view.transposed {
        return cx.refuse("one of this tensor and this tile is row-major and the other column-major; make the tile with the tensor map's `tiles`");
    }
    view.require_panels(cx, "a tensor map")?;
    if view.rows > 256 {
        return cx.refuse(format!(
            "a tensor map copies at most 256 rows at once, not {}; copy each `block` of the tile",
            view.rows
        ));
    }
    let map = ir::TensorMap {
        buffer,
        shape: (first..first + rank).collect(),
        strides: (first + rank..first + 2 * rank - 1).collect(),
        extents: (2..rank).map(|_| 1).chain([view.rows, view.width()]).collect(),
        swizzle: view.swizzle,
    };
    let known = cx.ir.kernel().tensor_maps.iter().position(|known| *known == map);
    Ok((known.map_or_else(|| cx.ir.tensor_map(map), |index| index as u32), view))
}

/// `start + offset` as the hardware's `i32`, along an axis with `size` elements.
fn coordinate(
    cx: &mut Lowerer,
    start: Operand,
    offset: u32,
    size: Operand,
    stores: bool,
) -> Flow<Operand> {
    let ty = cx.ir.type_of(start);
    if !ty.is_signed_int() {
        // All boxes beyond the end are alike, and the end itself fits an `i32`. Clamping before the
        // sum keeps that from wrapping.
        let (size, offset) = (cx.ir.cast(size, ty), cx.ir.cast(offset.into(), ty));
        let start = cx.ir.binary(Binary::Min, start, size);
        let moved = cx.ir.binary(Binary::Add, start, offset);
        let moved = cx.ir.binary(Binary::Min, moved, size);
        return Ok(cx.ir.cast(moved, DType::I32));
    }
    // The builder tracks the ranges of unsigned values, so as `u32` the check can be proven away.
    let start = cx.ir.cast(start, DType::U32);
    let moved = cx.ir.binary(Binary::Add, start, offset.into());
    let signed = cx.ir.cast(moved, DType::I32);
    if stores {
        let is_inside = cx.ir.compare(Compare::Lt, moved, (1 << 31).into());
        cx.check(is_inside, "a tile is stored at the negative coordinate {}", &[signed])?;
    }
    Ok(signed)
}

/// Emits a transfer for each panel of a tile. `args` are the tensor, the tile and the coordinates,
/// and `between` goes between a panel's index and its coordinates.
///
/// The hardware answers a misaligned box, or a store at a negative coordinate, by ending the whole
/// context. So even an unchecked launch looks for those.
fn transfer(
    cx: &mut Lowerer,
    args: &[Value],
    between: &[Operand],
    op: impl Fn(u32, MemoryId) -> Transfer,
) -> Flow {
    let (map, view) = describe(cx, args)?;
    let (op, rank) = (op(map, view.memory), cx.ir.kernel().tensor_maps[map as usize].shape.len());
    let mut at = scalars(cx, &args[2])?;
    if at.len() < rank {
        return cx
            .refuse(format!("the tensor has {rank} axes, and there are {} coordinates", at.len()));
    }
    at.drain(..at.len() - rank);
    in_memory_order(&mut at, view.transposed);
    let tensor = cx.peel(args[0].clone())?;
    let mut sizes = scalars(cx, &tensor.parts()[4])?;
    in_memory_order(&mut sizes[..rank], view.transposed);

    let inner = cx.ir.cast(at[rank - 1], DType::U32);
    let [_, excess] = div_rem(cx, inner, view.chunk());
    let is_aligned = cx.ir.compare(Compare::Eq, excess, 0.into());
    let message = "a tile starts at {} along its contiguous axis, which is no multiple of {}";
    cx.check(is_aligned, message, &[at[rank - 1], view.chunk().into()])?;
    let stores = matches!(op, Transfer::StoreBox { .. });
    for column in (0..view.columns).step_by(view.width() as usize) {
        let mut corner = Vec::new();
        for axis in 0..rank {
            let offset = if axis == rank - 1 { column } else { 0 };
            corner.push(coordinate(cx, at[axis], offset, sizes[axis], stores)?);
        }
        let touches_tile = !matches!(op, Transfer::PrefetchBox(_));
        let index = touches_tile.then(|| view.corner(cx, 0, column));
        effect(cx, Op::Transfer(op), &[index.as_slice(), between, &corner].concat())?;
    }
    Ok(Value::unit())
}

fn load(cx: &mut Lowerer, args: &[Value], multicast: u16) -> Flow {
    let (barriers, barrier) = barrier::locate(cx, &args[3])?;
    transfer(cx, args, &[barrier], |map, to| Transfer::LoadBox { map, to, barriers, multicast })
}

#[cube(builtin)]
impl<T: Element> TensorMap<T> {
    /// The number of axes, which is a comptime value.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of elements along an axis.
    pub fn shape(&self, axis: usize) -> usize {
        self.sizes[..self.rank][axis]
    }

    /// Whether its matrices are column-major, which is a comptime value.
    pub fn is_transposed(&self) -> bool {
        self.transposed
    }

    /// As [`Tiles::new`], with the layout of this tensor.
    pub fn tiles(&self, count: usize, rows: usize, columns: usize) -> Tiles<T> {
        Tiles::<T>::with_layout(count, rows, columns, self.transposed)
    }

    /// Hints that tiles of this one's shape will be copied.
    pub fn prefetch(&self, like: Tile<T>) {
        intrinsic!(|cx, args| {
            let (map, _) = describe(cx, args)?;
            effect(cx, Op::Transfer(Transfer::Prefetch(map)), &[])
        })
    }

    /// Starts to bring into the L2 cache what a [`TensorMap::load`] of a tile of this one's shape would
    /// read, for when that must wait for a free stage. It changes no result.
    pub fn prefetch_elements<const N: usize>(&self, like: Tile<T>, at: [i32; N]) {
        intrinsic!(|cx, args| transfer(cx, args, &[], |map, _| Transfer::PrefetchBox(map)))
    }

    /// Starts to fill a tile with the elements from the coordinates `at` on, and with zeros where
    /// those are outside the tensor. Along the contiguous axis `at` is a multiple of 16 bytes.
    ///
    /// The tile's `bytes()` count on the barrier when they have landed.
    pub fn load<const N: usize>(&self, tile: Tile<T>, at: [i32; N], barrier: Barrier) {
        intrinsic!(|cx, args| load(cx, args, 0))
    }

    /// As [`TensorMap::load`], into the same tile and onto the same barrier in every cube of the
    /// cluster, while reading the tensor once.
    pub fn load_multicast<const N: usize>(&self, tile: Tile<T>, at: [i32; N], barrier: Barrier) {
        intrinsic!(|cx, args| match cx.ir.kernel().settings.cluster_size {
            1 => load(cx, args, 0),
            size => load(cx, args, (1 << size) - 1),
        })
    }

    /// As [`TensorMap::load_multicast`], into those cubes whose ranks are the set bits of `ranks`, a
    /// comptime value.
    pub fn load_multicast_to<const N: usize>(
        &self,
        tile: Tile<T>,
        at: [i32; N],
        barrier: Barrier,
        ranks: u32,
    ) {
        intrinsic!(|cx, args| {
            let size = cx.ir.kernel().settings.cluster_size;
            match count(cx, &args[4], "the set of ranks")? {
                1 if size == 1 => load(cx, args, 0),
                ranks @ 1.. if ranks >> size == 0 => load(cx, args, ranks as u16),
                ranks => cx.refuse(format!("{ranks:#b} is no set of ranks in a cluster of {size}")),
            }
        })
    }

    /// Starts to write a tile from the coordinates `at` on, leaving out what is beyond the tensor's
    /// end. Along the contiguous axis `at` is a multiple of 16 bytes.
    ///
    /// Prefer unsigned coordinates. The hardware cannot store at a negative one, so an `i32` is
    /// checked, and a check among warpgroups' products slows them.
    ///
    /// The units that wrote the tile must have called [`fence()`], and then met this one at a
    /// barrier. Before the tile changes or the cube ends, a [`wait_stores()`] must cover the store.
    pub fn store<const N: usize>(&mut self, tile: Tile<T>, at: [impl Coordinate; N]) {
        intrinsic!(|cx, args| transfer(cx, args, &[], |map, from| Transfer::StoreBox { map, from }))
    }
}

/// True in one unit of the plane, and always in the same. All 32 call it together.
///
/// The assembler knows such a unit to be alone, so it starts its copies in fewer instructions than
/// after `plane_elect` or a test of `UNIT_POS`.
#[cube(builtin)]
pub fn elect() -> bool {
    intrinsic!(|cx, _| {
        require_whole(cx, "plane", 32)?;
        let lane = cx.ir.position(Position::UnitInPlane);
        let is_first = cx.ir.compare(Compare::Eq, lane, 0.into());
        Ok(cx.ir.emit(Op::Matrix(Matrix::Elect), &[is_first], &[DType::Bool])[0].into())
    })
}

/// Lets later stores and warpgroup products see what this unit has written to tiles.
#[cube(builtin)]
pub fn fence() {
    intrinsic!(|cx, _| effect(cx, Op::Transfer(Transfer::Fence), &[]))
}

/// Makes a group of the stores that this unit has started since the last call.
#[cube(builtin)]
pub fn commit_stores() {
    intrinsic!(|cx, _| effect(cx, Op::Transfer(Transfer::CommitStores), &[]))
}

/// Waits until this unit's groups of stores have read their tiles, except the latest `pending`, a
/// comptime number.
#[cube(builtin)]
pub fn wait_stores(pending: usize) {
    intrinsic!(|cx, args| {
        let pending = count(cx, &args[0], "the number of pending groups")?;
        effect(cx, Op::Transfer(Transfer::WaitStores(pending)), &[])
    })
}
