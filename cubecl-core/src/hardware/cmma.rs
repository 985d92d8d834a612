//! Cooperative matrices: the portable way to a device's matrix units.
//!
//! A [`Matrix`] belongs to a whole plane. Every unit of the plane must make each call together,
//! with the same arguments, and a cube must consist of whole planes. `DeviceInfo::cmma` lists the
//! shapes and types that a device has, and a launch that uses any other is an error.

use core::marker::PhantomData;

pub use cubecl_ir::cmma::Config;
use cubecl_ir::cmma::{self as ir, ALIGNMENT, Cmma, Role};
use cubecl_ir::{Binary, Compare, Constant, Memory, MemoryId, Op, Operand, Space};

use crate::lower::{Flow, Lowerer, Value};
use crate::{CubeType, Line, Numeric, cube};

/// The place of a matrix in `sums += a * b`.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixIdent {
    /// The first factor: `m` rows and `k` columns.
    A,
    /// The second factor: `k` rows and `n` columns.
    B,
    /// The sums: `m` rows and `n` columns.
    Accumulator,
}

/// How a matrix lies in the memory that it is loaded from or stored to.
#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixLayout {
    /// The elements of a row are neighbours.
    RowMajor,
    /// The elements of a column are neighbours.
    ColMajor,
}

/// A small matrix in the registers of a plane.
///
/// Which matrix a call means must be known at comptime, so index an array of them only with the
/// counters of unrolled loops.
#[cube]
#[derive(Debug)]
pub struct Matrix<T: Numeric> {
    /// The IR memory.
    id: u32,
    element: PhantomData<T>,
}

/// What a slice can hold for a [`Matrix<T>`] to be loaded from it: `T` or `Line<T>`.
pub trait Holds<T>: sealed::Sealed {}

impl<T: Numeric> Holds<T> for T {}
impl<T: Numeric> Holds<T> for Line<T> {}

mod sealed {
    pub trait Sealed {}
    impl<T: crate::Numeric> Sealed for T {}
    impl<T: crate::Numeric> Sealed for crate::Line<T> {}
}

#[cube(builtin)]
impl<T: Numeric> Matrix<T> {
    /// A matrix of zeros, for a product of `m × k` by `k × n`. All arguments are comptime values.
    pub fn new(ident: MatrixIdent, m: usize, n: usize, k: usize, layout: MatrixLayout) -> Self {
        Self { id: declare::<T>(ident, [m, n, k], layout), element: PhantomData }
    }
}

#[cube(builtin)]
fn declare<T: Numeric>(ident: MatrixIdent, shape: [usize; 3], layout: MatrixLayout) -> u32 {
    intrinsic!(|cx, args| {
        let role = match MatrixIdent::to_host(&args[0], cx)? {
            MatrixIdent::A => Role::A,
            MatrixIdent::B => Role::B,
            MatrixIdent::Accumulator => Role::Accumulator,
        };
        let mut shape = [0; 3];
        for (side, value) in shape.iter_mut().zip(args[1].parts()) {
            *side = match cx.known_size(value, "the shape of this matrix")? {
                size @ 1..=256 => size as u32,
                size => return cx.refuse(format!("no cooperative matrix has a side of {size}")),
            };
        }
        let row_major = MatrixLayout::to_host(&args[2], cx)? == MatrixLayout::RowMajor;
        let (ty, space) =
            (cx.dtype(T::TYPE)?, Space::Matrix(ir::Matrix { role, shape, row_major }));
        let id = cx.ir.memory(Memory { name: "matrix".into(), ty, space, atomic: false });
        cx.ir.emit(Op::Cmma(Cmma::Fill([id])), &[Constant::from_bits(ty, 0).into()], &[]);
        Ok(id.0.into())
    })
}

/// Sets every element.
#[cube(builtin)]
pub fn fill<T: Numeric>(matrix: &mut Matrix<T>, value: T) {
    intrinsic!(|cx, args| {
        let ((id, _), value) = (resolve(cx, &args[0])?, cx.scalar(&args[1])?);
        emit(cx, Cmma::Fill([id]), &[value])
    })
}

/// Reads a matrix from the start of a slice of shared memory or of a buffer.
///
/// `stride` is the distance in elements, not lines, from one row to the next, or for
/// [`MatrixLayout::ColMajor`] from one column to the next. The slice's start and the stride must be
/// multiples of 16 bytes, and a buffer must be passed as lines of 16 bytes or a multiple of that.
#[cube(builtin)]
pub fn load<T: Numeric, E: Holds<T>>(matrix: &mut Matrix<T>, from: &[E], stride: usize) {
    intrinsic!(|cx, args| transfer(cx, &args[0], &args[1], &args[2], false))
}

/// Writes an accumulator: the counterpart of [`load()`]. Its rows or columns must not overlap.
#[cube(builtin)]
pub fn store<T: Numeric, E: Holds<T>>(to: &mut [E], matrix: &Matrix<T>, stride: usize) {
    intrinsic!(|cx, args| transfer(cx, &args[1], &args[0], &args[2], true))
}

/// `sums += a * b`. The order and rounding of the additions are the device's own.
#[cube(builtin)]
pub fn execute<T: Numeric, S: Numeric>(a: &Matrix<T>, b: &Matrix<T>, sums: &mut Matrix<S>) {
    intrinsic!(|cx, args| {
        let all = [resolve(cx, &args[0])?, resolve(cx, &args[1])?, resolve(cx, &args[2])?];
        let (roles, shapes) = (all.map(|(_, it)| it.role), all.map(|(_, it)| it.shape));
        if roles != [Role::A, Role::B, Role::Accumulator] {
            return cx.refuse(format!("`execute` takes [A, B, Accumulator], and not {roles:?}"));
        }
        if shapes != [shapes[0]; 3] {
            return cx.refuse(format!("these matrices differ in their [m, n, k]: {shapes:?}"));
        }
        emit(cx, Cmma::Execute(all.map(|(id, _)| id)), &[])
    })
}

fn emit(cx: &mut Lowerer, op: Cmma, args: &[Operand]) -> Flow {
    cx.ir.emit(Op::Cmma(op), args, &[]);
    Ok(Value::unit())
}

fn resolve(cx: &mut Lowerer, matrix: &Value) -> Flow<(MemoryId, ir::Matrix)> {
    let fields = cx.peel(matrix.clone())?;
    let id = cx.scalar(fields.parts().first().unwrap_or(&Value::Uninit))?;
    let id = id.constant().map(|id| MemoryId(id.bits() as u32));
    match id.and_then(|id| Some((id, cx.ir.kernel().matrix(id)?))) {
        Some(found) => Ok(found),
        None => cx.refuse(
            "which matrix this is depends on a run-time value; `#[unroll]` the loop that chooses \
             it, and change a matrix in place instead of assigning another to its variable",
        ),
    }
}

fn transfer(cx: &mut Lowerer, matrix: &Value, slice: &Value, stride: &Value, stores: bool) -> Flow {
    let ((id, matrix), stride) = (resolve(cx, matrix)?, cx.scalar(stride)?);
    if stores && matrix.role != Role::Accumulator {
        return cx.refuse("only an accumulator can be stored");
    }
    let slice = cx.slice_of(slice)?;
    let (lines, first) = (cx.len(&slice)?, cx.element(&slice, cx.ir.address(0)));
    let width = cx.peek(&first).parts().len().max(1);
    let len = cx.ir.binary(Binary::Mul, lines, cx.ir.address(width as u64));
    let granule = ALIGNMENT / cx.ir.kernel()[id].ty.size();
    cx.at_address(&first, &mut |cx, memory, start| {
        match cx.ir.kernel()[memory].space {
            Space::Shared { .. } => {}
            Space::Buffer { .. } if width.is_multiple_of(granule) => {}
            Space::Buffer { .. } => {
                return cx.refuse(format!(
                    "a buffer of matrices must be aligned: pass it as lines of {granule}, and not \
                     of {width}"
                ));
            }
            _ => return cx.refuse("a matrix moves to and from buffers and shared memory only"),
        }
        if cx.checks.bounds {
            if !width.is_multiple_of(granule) {
                check_alignment(cx, "start", start, granule)?;
            }
            check_alignment(cx, "stride", stride, granule)?;
            check_extent(cx, matrix, len, stride, stores)?;
        }
        let op = if stores { Cmma::Store([id, memory]) } else { Cmma::Load([id, memory]) };
        emit(cx, op, &[start, stride])
    })
}

fn check_alignment(cx: &mut Lowerer, what: &str, value: Operand, granule: usize) -> Flow<()> {
    let (zero, granule) = (cx.ir.address(0), cx.ir.address(granule as u64));
    let rest = cx.ir.binary(Binary::Rem, value, granule);
    let is_aligned = cx.ir.compare(Compare::Eq, rest, zero);
    let message = format!("the {what} of a matrix must be a multiple of {{}}, and is {{}}");
    cx.check(is_aligned, &message, &[granule, value])
}

fn check_extent(
    cx: &mut Lowerer,
    matrix: ir::Matrix,
    len: Operand,
    stride: Operand,
    stores: bool,
) -> Flow<()> {
    let (runs, run_len) = matrix.runs();
    let (gaps, run) = (cx.ir.address((runs - 1).max(1).into()), cx.ir.address(run_len.into()));
    if stores {
        let is_apart = cx.ir.compare(Compare::Le, run, stride);
        let message = "the stride of a stored matrix must be at least {}, and is {}";
        cx.check(is_apart, message, &[run, stride])?;
    }
    // Dividing the length cannot overflow, as multiplying the stride could.
    let has_one = cx.ir.compare(Compare::Le, run, len);
    let room = cx.ir.binary(Binary::Sub, len, run);
    let widest = cx.ir.binary(Binary::Div, room, gaps);
    let has_all = cx.ir.compare(Compare::Le, stride, widest);
    let fits = cx.ir.binary(Binary::And, has_one, has_all);
    let (rows, columns) = matrix.size();
    let message = format!(
        "a {rows} × {columns} matrix with stride {{}} is out of bounds for a slice of {{}} elements"
    );
    cx.check(fits, &message, &[stride, len])
}
