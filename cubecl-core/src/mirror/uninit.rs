//! `MaybeUninit`. A kernel's is a tuple of its value, which starts out as zeros.

use core::mem::MaybeUninit;

use super::Clone;
use super::functions::{make, state};
use crate::lower::support::copy;
use crate::lower::{Flow, Kind, Lowerer, Type, Value};
use crate::{CubeType, cube};

impl<T: CubeType> CubeType for MaybeUninit<T> {
    fn to_kernel(&self, cx: &mut Lowerer) -> Flow {
        cx.refuse("a `MaybeUninit` cannot be a constant, which may hold no value; call `uninit` in the kernel")
    }

    fn describe(cx: &Lowerer, in_buffer: bool) -> Flow<Type> {
        Ok(Type::Node(Kind::Tuple, vec![(0, T::describe(cx, in_buffer)?)]))
    }
}

#[cube(mirror)]
impl<T: Copy> Clone for MaybeUninit<T> {
    const CUBE_COPIES: bool = true;

    fn clone(&self) -> Self {
        intrinsic!(copy)
    }
}

#[cube(extension = MaybeUninitMethods<T>: Sized)]
impl<T> MaybeUninit<T> {
    fn new(value: T) -> Self {
        make((value,))
    }

    fn uninit() -> Self
    where
        T: CubeType,
    {
        intrinsic!(|cx, _| Ok(Value::zeroed(&<MaybeUninit<T>>::describe(cx, false)?, 0)))
    }

    /// Only the host knows which variant of an enum is all zeros.
    fn zeroed() -> Self
    where
        T: CubeType,
    {
        intrinsic!(|cx, _| Ok(Value::zeroed(&<MaybeUninit<T>>::describe(cx, true)?, 0)))
    }

    fn write(&mut self, value: T) -> &mut T {
        let (place,) = state::<(T,), _>(self);
        *place = value;
        place
    }

    fn assume_init(self) -> T {
        make::<(T,), _>(self).0
    }

    fn assume_init_read(&self) -> T {
        state::<(T,), _>(self).0
    }

    fn assume_init_ref(&self) -> &T {
        &state::<(T,), _>(self).0
    }

    fn assume_init_mut(&mut self) -> &mut T {
        &mut state::<(T,), _>(self).0
    }
}
