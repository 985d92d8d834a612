//! Matrix products that run beside a *warpgroup*: 128 units, from a multiple of 128 (`wgmma`).
//! They need `Feature::Wgmma`.
//!
//! All units of the warpgroup make each call together, with the same arguments. The types are those
//! of [`mma`](super::mma).
//!
//! Sums of `e4m3` and `e5m2` keep only 13 fraction bits, and every step cuts toward zero: a sum of
//! ones stops at 16384. For a long K, add the sums into `f32` of your own every 128 or so.

use core::marker::PhantomData;

use cubecl_ir::{Matrix, MemoryId, Op, Operand, Schedule, SharedOperand, Space, Swizzle};

use super::mma::{Fragment, Left, require_types, scalars};
use super::names::unnamed_memory;
use super::tile::Tile;
use super::view::{View, oriented};
use super::{count, effect, memory, require_whole};
use crate::hardware::plane::plane_broadcast;
use crate::hardware::position::constants::{CUBE_DIM, UNIT_POS};
use crate::lower::{Flow, Kind, Lowerer, Value};
use crate::{Numeric, cube};

/// The units of a warpgroup.
pub const UNITS: u32 = 128;

/// The rows of an [`Accumulator`].
pub const ROWS: usize = 64;

/// The sums of a warpgroup's products: [`ROWS`] rows, of which each of its planes holds 16.
///
/// They stay in the same registers for as long as they live, since the hardware writes them while
/// the units go on. Touch them only after a [`wait()`] that covers every product into them.
#[cube]
#[derive(Debug)]
pub struct Accumulator<S: Numeric> {
    memory: u32,
    columns: usize,
    element: PhantomData<S>,
}

/// What [`Accumulator::multiply_registers`] takes: a [`Left`], or an array of them that follow each
/// other along K.
#[cube(builtin)]
pub trait LeftOperand<T: Numeric>: sealed::Sealed {
    #[doc(hidden)]
    fn start(self, sums: u32, right: Tile<T>, accumulate: bool);
}

#[cube(builtin)]
impl<T: Numeric> LeftOperand<T> for Left<T> {
    fn start(self, sums: u32, right: Tile<T>, accumulate: bool) {
        start_words(sums, [self.unpermuted().words], right, accumulate);
    }
}

#[cube(builtin)]
impl<T: Numeric, const N: usize> LeftOperand<T> for [Left<T>; N] {
    fn start(self, sums: u32, right: Tile<T>, accumulate: bool) {
        start_words(sums, self.map(|left| left.unpermuted().words), right, accumulate);
    }
}

mod sealed {
    use super::{Left, Numeric};

    pub trait Sealed {}
    impl<T: Numeric> Sealed for Left<T> {}
    impl<T: Numeric, const N: usize> Sealed for [Left<T>; N] {}
}

/// `UNIT_POS / 32`, in a form that tells the compiler that the plane's units agree on it. The
/// warpgroup is a quarter of that.
#[cube(builtin)]
pub fn plane() -> usize {
    plane_broadcast(UNIT_POS / 32, 0).min((CUBE_DIM - 1) / 32) as usize
}

#[cube(builtin)]
fn allocate<S: Numeric>(columns: usize) -> u32 {
    intrinsic!(|cx, args| {
        require_whole(cx, "warpgroup", UNITS)?;
        let columns = count(cx, &args[0], "an accumulator's width")?;
        if !(16..=256).contains(&columns) || !columns.is_multiple_of(16) {
            return cx.refuse(format!(
                "an accumulator has a multiple of 16 columns, up to 256, and not {columns}"
            ));
        }
        let (ty, space) = (cx.dtype(S::TYPE)?, Space::Local { len: columns / 2, uninit: true });
        let sums = unnamed_memory(cx, "sums", ty, space);
        effect(cx, Op::Discard(sums), &[]).map(|_| sums.0.into())
    })
}

fn sums_memory(cx: &mut Lowerer, number: &Value) -> Flow<MemoryId> {
    let remedy = "its registers are fixed, so write two steps in each turn of the loop with the \
                  accumulators' roles exchanged, or use it inside each branch";
    memory(cx, number, "accumulator", remedy)
}

/// The memory of the sums, and the comptime index of one of their fragments.
fn fragment(cx: &mut Lowerer, args: &[Value]) -> Flow<(MemoryId, Operand)> {
    let (sums, index) =
        (sums_memory(cx, &args[0])?, count(cx, &args[1], "the index of a fragment")?);
    let fragments = cx.ir.kernel()[sums].static_len().unwrap_or(0) / 8;
    if index >= fragments {
        return cx.refuse(format!("fragment {index} is out of bounds: there are {fragments}"));
    }
    Ok((sums, cx.ir.address(index.into())))
}

#[cube(builtin)]
fn read<S: Numeric>(sums: u32, index: usize) -> [S; 8] {
    intrinsic!(|cx, args| {
        let (sums, index) = fragment(cx, args)?;
        let values = cx.ir.load(sums, index, 8).into_iter().map(Value::from);
        Ok(Value::node(Kind::Array, values.collect()))
    })
}

#[cube(builtin)]
fn write<S: Numeric>(sums: u32, index: usize, values: [S; 8]) {
    intrinsic!(|cx, args| {
        let ((sums, index), values) = (fragment(cx, args)?, scalars(cx, &args[2])?);
        effect(cx, Op::Store(sums), &[vec![index], values].concat())
    })
}

/// The descriptor of a tile whose logical columns run along K.
fn operand(cx: &Lowerer, view: View) -> Flow<SharedOperand> {
    if view.swizzle == Swizzle::None {
        return cx.refuse(
            "a warpgroup multiplies tiles whose contiguous axis is a multiple of 32 bytes",
        );
    }
    if view.transposed {
        if view.ty.size() != 2 {
            return cx.refuse(format!(
                "a warpgroup multiplies `{}` only with the left tile row-major and the right one \
                 column-major",
                view.ty
            ));
        }
        view.require_panels(cx, "a warpgroup's product")?;
    }
    let panel = view.transposed.then_some(view.height * view.width());
    Ok(SharedOperand { memory: view.memory, swizzle: view.swizzle, panel })
}

/// Starts a product as one commit group, with one instruction for each step along K. `args` are the
/// sums' memory, the two operands, and whether to accumulate. The left operand is a tile, or if
/// `in_registers` an array with the words of each step.
fn start(cx: &mut Lowerer, args: &[Value], in_registers: bool) -> Flow {
    let (sums, mut accumulate) = (sums_memory(cx, &args[0])?, cx.scalar(&args[3])?);
    let columns = 2 * cx.ir.kernel()[sums].static_len().unwrap_or(0);
    let right = View::of(cx, &args[2])?;
    let left = if in_registers { None } else { Some(View::of(cx, &args[1])?) };
    let (input, step) = (left.map_or(right.ty, |left| left.ty), 2 * right.chunk());
    require_types(cx, [input, right.ty], cx.ir.kernel()[sums].ty)?;
    let depth = match in_registers {
        true => step * args[1].parts().len() as u32,
        false => right.shape()[0].next_multiple_of(step),
    };
    right.require_shape(cx, "the right operand", [depth, columns])?;
    let right = right.flipped();
    if let Some(left) = left {
        left.require_shape(cx, "the left operand", [ROWS as u32, depth])?;
    }
    let (a, b) = (left.map(|left| operand(cx, left)).transpose()?, operand(cx, right)?);

    let steps = args[1].parts().iter().filter(|_| in_registers);
    let words = steps.map(|step| scalars(cx, step)).collect::<Flow<Vec<_>>>()?;
    // The fence must follow every write of an operand's registers. A value without a name may be
    // printed where it is used, which is after the fence.
    words.iter().flatten().for_each(|&word| cx.ir.name(word, "left"));
    effect(cx, Op::Matrix(Matrix::WarpgroupFence), &[])?;
    for k in (0..depth).step_by(step as usize) {
        let corner = |cx: &mut Lowerer, view: View| {
            let [row, column] = oriented([0, k], view.transposed);
            vec![view.corner(cx, row, column)]
        };
        let left = match left {
            Some(left) => corner(cx, left),
            None => words[(k / step) as usize].clone(),
        };
        let operands = [vec![accumulate], left, corner(cx, right)].concat();
        effect(cx, Op::Matrix(Matrix::WarpgroupMultiply { input, sums, a, b }), &operands)?;
        accumulate = true.into();
    }
    effect(cx, Op::Matrix(Matrix::WarpgroupCommit), &[])
}

#[cube(builtin)]
fn start_tiles<T: Numeric, U: Numeric>(sums: u32, left: Tile<T>, right: Tile<U>, accumulate: bool) {
    intrinsic!(|cx, args| start(cx, args, false))
}

#[cube(builtin)]
fn start_words<T: Numeric, const N: usize>(
    sums: u32,
    left: [[u32; 4]; N],
    right: Tile<T>,
    accumulate: bool,
) {
    intrinsic!(|cx, args| start(cx, args, true))
}

#[cube(builtin)]
impl<S: Numeric> Accumulator<S> {
    /// Sums with a comptime number of columns: a multiple of 16, up to 256. They are unspecified
    /// until they are set, or a product that does not accumulate has replaced them.
    pub fn new(columns: usize) -> Self {
        Self { memory: allocate::<S>(columns), columns, element: PhantomData }
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Starts to add `left * right` to the sums, or if not `accumulate` to replace them by it.
    ///
    /// The tiles have one type, or are `e4m3` and `e5m2`.
    /// They are [`ROWS`] by K and K by [`Accumulator::columns`], where K is a multiple of
    /// [`depth`](super::mma::depth()). Those of `f16` and `bf16` may have either layout; for other
    /// types K is their contiguous axis. They must not change until a [`wait()`] covers the product,
    /// and what units stored in them needs a [`fence`](super::tma::fence()).
    pub fn multiply<T: Numeric>(
        &mut self,
        left: Tile<T>,
        right: Tile<impl Numeric>,
        accumulate: bool,
    ) {
        start_tiles(self.memory, left, right, accumulate);
    }

    /// As [`Accumulator::multiply`], where each plane passes its 16 rows of the left operand.
    ///
    /// K is one [`depth`](super::mma::depth()) for each [`Left`]. However many there are, they count
    /// as one product for [`wait()`].
    pub fn multiply_registers<T: Numeric>(
        &mut self,
        left: impl LeftOperand<T>,
        right: Tile<T>,
        accumulate: bool,
    ) {
        left.start(self.memory, right, accumulate);
    }

    /// The plane's 16 rows, in the 16 columns from `16 * index` on. The index is a comptime value.
    pub fn fragment(&self, index: usize) -> Fragment<S> {
        Fragment { values: read::<S>(self.memory, index) }
    }

    /// Replaces what [`Accumulator::fragment`] gives.
    pub fn set_fragment(&mut self, index: usize, fragment: Fragment<S>) {
        write(self.memory, index, fragment.values);
    }

    /// The row and column of `self.fragment(fragment).values[index]`.
    pub fn position(&self, fragment: usize, index: usize) -> (usize, usize) {
        let (row, column) = Fragment::<S>::position(index);
        (16 * (UNIT_POS % UNITS / 32) as usize + row, 16 * fragment + column)
    }
}

/// Waits for the products that the warpgroup has started, except the latest `pending`, a comptime
/// number. Each call of [`Accumulator::multiply`] or [`Accumulator::multiply_registers`] is one.
#[cube(builtin)]
pub fn wait(pending: usize) {
    intrinsic!(|cx, args| {
        let pending = count(cx, &args[0], "the number of pending products")?;
        effect(cx, Op::Matrix(Matrix::WarpgroupWait(pending)), &[])
    })
}

/// The registers of a multiprocessor.
const REGISTERS: u32 = 64 << 10;

/// Runs `producer` in the cube's first warpgroup, and `consumer` in the others, with the index of
/// the plane among theirs.
///
/// The first keeps `registers` registers for each unit, a comptime multiple of 8 from 24 on, and the
/// others share what that frees (`setmaxnreg`). All units of the cube call this together, once. Such
/// a cube has a multiprocessor to itself.
#[cube(builtin)]
pub fn specialize(registers: usize, producer: impl FnOnce(), consumer: impl FnOnce(usize)) {
    let plane = plane();
    if plane < 4 {
        reallocate_registers(registers, false);
        producer();
    } else {
        reallocate_registers(registers, true);
        consumer(plane - 4);
    }
}

#[cube(builtin)]
fn reallocate_registers(kept: usize, is_consumer: bool) {
    intrinsic!(|cx, args| {
        require_whole(cx, "warpgroup", UNITS)?;
        let (kept, units) =
            (count(cx, &args[0], "the number of registers")?, cx.ir.kernel().units());
        if kept < 24 || !kept.is_multiple_of(8) {
            return cx
                .refuse(format!("a unit keeps a multiple of 8 registers from 24 on, not {kept}"));
        }
        // With at most two warpgroups, each unit already has the limit of 255 registers.
        let (groups, initial) = (units / UNITS, REGISTERS / units / 8 * 8);
        if groups <= 2 || kept >= initial {
            return Ok(Value::unit());
        }
        let change = match cx.known(&args[1], "")?.bits() {
            0 => Schedule::ReleaseRegisters(kept),
            _ => Schedule::ClaimRegisters((groups * initial - kept) / (groups - 1) / 8 * 8),
        };
        effect(cx, Op::Schedule(change), &[])
    })
}
