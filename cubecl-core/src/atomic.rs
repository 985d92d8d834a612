//! Atomics.

use core::marker::PhantomData;

use cubecl_ir::{self as ir, DType, Op, Unary};

use crate::lower::{Flow, Lowerer, Type, Value};
use crate::{CubeType, Int, Numeric, cube, element};

/// A number in a buffer or in shared memory that units update indivisibly.
///
/// `T` is `u32`, `i32` or `f32`, or on devices with `Feature::AtomicInt64` a 64-bit integer. Every
/// access is relaxed: `sync_cube`, `sync_storage` and `fence` order others around it. The `fetch_`
/// methods and `swap` give the old value.
#[derive(Debug)]
pub struct Atomic<T>(PhantomData<T>);

impl<T: Numeric> CubeType for Atomic<T> {
    fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
        match element::describe::<T>(cx, in_buffer)? {
            ty if ty == DType::F32 || ty.is_int() && ty.size() >= 4 => Ok(Type::Atomic(ty)),
            ty => cx.refuse(format!(
                "there is no `Atomic<{ty}>`; use `f32`, or an integer of 32 or 64 bits"
            )),
        }
    }
}

fn access(cx: &mut Lowerer, op: ir::Atomic, args: &[Value]) -> Flow {
    let target = cx.dereference(&args[0])?;
    let values: Vec<_> = args[1..].iter().map(|value| cx.scalar(value)).collect::<Flow<_>>()?;
    cx.at_address(&target, &mut |cx, memory, index| {
        let results = [cx.ir.kernel()[memory].ty];
        let results = &results[..usize::from(op != ir::Atomic::Store)];
        let results =
            cx.ir.emit(Op::Atomic(op, memory), &[&[index], &values[..]].concat(), results);
        Ok(results.first().map_or_else(Value::unit, |&old| old.into()))
    })
}

#[cube(builtin)]
impl<T: Numeric> Atomic<T> {
    /// Reads the value.
    pub fn load(&self) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::Load, args))
    }

    /// Writes the value.
    pub fn store(&self, value: T) {
        intrinsic!(|cx, args| access(cx, ir::Atomic::Store, args))
    }

    /// Replaces the value.
    pub fn swap(&self, value: T) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::Swap, args))
    }

    /// Adds to the value. Integers wrap.
    pub fn fetch_add(&self, value: T) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::Add, args))
    }

    /// Subtracts from the value. Integers wrap.
    pub fn fetch_sub(&self, value: T) -> T {
        intrinsic!(|cx, args| {
            let negated = cx.unary(Unary::Neg, &args[1..])?;
            access(cx, ir::Atomic::Add, &[args[0].clone(), negated])
        })
    }
}

#[cube(builtin)]
impl<T: Int> Atomic<T> {
    /// Keeps the lesser value.
    pub fn fetch_min(&self, value: T) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::Min, args))
    }

    /// Keeps the greater value.
    pub fn fetch_max(&self, value: T) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::Max, args))
    }

    /// Applies `&`.
    pub fn fetch_and(&self, value: T) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::And, args))
    }

    /// Applies `|`.
    pub fn fetch_or(&self, value: T) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::Or, args))
    }

    /// Applies `^`.
    pub fn fetch_xor(&self, value: T) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::Xor, args))
    }

    /// Writes `new` if the value is `current`. Gives the old value, in `Ok` if it was.
    pub fn compare_exchange(&self, current: T, new: T) -> Result<T, T> {
        let old = self.compare_and_swap(current, new);
        if old == current { Ok(old) } else { Err(old) }
    }

    /// Writes `new` if the value is `current`, and gives the old value.
    pub fn compare_and_swap(&self, current: T, new: T) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::CompareExchange, args))
    }
}
