//! Atomics.

use core::marker::PhantomData;

use cubecl_ir::{self as ir, DType, Op, Unary};

use crate::lower::{Flow, Lowerer, Type, Value};
use crate::mirror::element;
use crate::{CubeType, Int, Numeric, cube};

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

    /// Keeps the lesser value. A NaN is ignored.
    pub fn fetch_min(&self, value: T) -> T {
        if is_float::<T>() { self.update(|old| old.min(value)) } else { self.integer_min(value) }
    }

    /// Keeps the greater value. A NaN is ignored.
    pub fn fetch_max(&self, value: T) -> T {
        if is_float::<T>() { self.update(|old| old.max(value)) } else { self.integer_max(value) }
    }

    fn integer_min(&self, value: T) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::Min, args))
    }

    fn integer_max(&self, value: T) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::Max, args))
    }

    fn compare_and_swap(&self, current: T, new: T) -> T {
        intrinsic!(|cx, args| access(cx, ir::Atomic::CompareExchange, args))
    }

    /// Writes `new` if the value has the bits of `current`. Gives the old value, in `Ok` if so.
    pub fn compare_exchange(&self, current: T, new: T) -> Result<T, T> {
        let old = self.compare_and_swap(current, new);
        if have_same_bits(old, current) { Ok(old) } else { Err(old) }
    }

    /// The same as [`Atomic::compare_exchange`].
    pub fn compare_exchange_weak(&self, current: T, new: T) -> Result<T, T> {
        self.compare_exchange(current, new)
    }

    /// Replaces the value by a function of it, unless that gives `None`, and gives the old value,
    /// in `Ok` if it was replaced. The function runs again whenever another unit came first.
    pub fn try_update(&self, mut function: impl FnMut(T) -> Option<T>) -> Result<T, T> {
        let mut old = self.load();
        while let Some(new) = function(old) {
            match self.compare_exchange(old, new) {
                Ok(_) => return Ok(old),
                Err(found) => old = found,
            }
        }
        Err(old)
    }

    /// The same as [`Atomic::try_update`].
    pub fn fetch_update(&self, function: impl FnMut(T) -> Option<T>) -> Result<T, T> {
        self.try_update(function)
    }

    /// As [`Atomic::try_update`], with a function that always gives a value.
    pub fn update(&self, mut function: impl FnMut(T) -> T) -> T {
        let changed = |old| Some(function(old)).filter(|&new| !have_same_bits(new, old));
        self.try_update(changed).unwrap_or_else(|old| old)
    }
}

#[cube(builtin)]
fn is_float<T: Numeric>() -> bool {
    intrinsic!(|cx, _| Ok(cx.dtype(T::TYPE)?.is_float().into()))
}

#[cube(builtin)]
fn have_same_bits<T: Numeric>(a: T, b: T) -> bool {
    intrinsic!(|cx, args| {
        let (a, b, ty) = (cx.scalar(&args[0])?, cx.scalar(&args[1])?, cx.dtype(T::TYPE)?);
        let [a, b] =
            [a, b].map(|it| if ty.is_float() { cx.ir.bitcast(it, ty.to_unsigned()) } else { it });
        Ok(cx.ir.compare(ir::Compare::Eq, a, b).into())
    })
}

#[cube(builtin)]
impl<T: Int> Atomic<T> {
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
}
