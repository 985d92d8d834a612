//! `array`'s functions.

use crate::cube;
use crate::lower::{Kind, Value};
use crate::mirror::Clone;

#[cube(mirror)]
pub fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(element: F) -> [T; N] {
    intrinsic!(|cx, args| {
        let indices =
            (0..cx.array_len(N)? as u64).map(|index| vec![cx.ir.address(index).into()]).collect();
        Ok(Value::node(Kind::Array, cx.call_each(&args[0], indices)?))
    })
}

/// The last element is the value itself.
#[cube(mirror)]
pub fn repeat<T: Clone, const N: usize>(value: T) -> [T; N] {
    from_fn(|index| if index + 1 == N { value } else { <T as Clone>::clone(&value) })
}

#[cube(mirror)]
pub fn from_ref<T>(value: &T) -> &[T; 1] {
    super::make(crate::mirror::views::single(value))
}

#[cube(mirror)]
pub fn from_mut<T>(value: &mut T) -> &mut [T; 1] {
    super::make(from_ref::<T>(value))
}
